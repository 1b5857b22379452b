"""The frontier: the leaves that wait to be split, as a binary heap of node indices.

The growth policy is the order of this heap. Level-wise growth also takes several leaves from it
at a time.
"""

from boostjit._jit import Array, helper, inline


@inline
def _comes_first(nodes: Array, node: int, other: int, levelwise: bool) -> bool:
    """Order leaves by depth if growth is level-wise, then by highest gain, then by age."""
    if levelwise and nodes[node].depth != nodes[other].depth:
        return nodes[node].depth < nodes[other].depth
    if nodes[node].gain != nodes[other].gain:
        return nodes[node].gain > nodes[other].gain
    return node < other


@helper
def push(heap: Array, size: int, nodes: Array, node: int, levelwise: bool) -> None:
    """Add `node` to a heap of `size` entries."""
    position = size
    while position > 0:
        parent = (position - 1) >> 1
        if not _comes_first(nodes, node, heap[parent], levelwise):
            break
        heap[position] = heap[parent]
        position = parent
    heap[position] = node


@helper
def pop(heap: Array, size: int, nodes: Array, levelwise: bool) -> int:
    """Remove and return the first node of a heap of `size` entries."""
    first = heap[0]
    size -= 1
    last = heap[size]
    position = 0
    child = 1
    while child < size:
        if child + 1 < size and _comes_first(nodes, heap[child + 1], heap[child], levelwise):
            child += 1
        if _comes_first(nodes, last, heap[child], levelwise):
            break
        heap[position] = heap[child]
        position = child
        child = 2 * child + 1
    heap[position] = last
    return first
