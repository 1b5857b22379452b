"""The leaves that wait to be split, as a binary heap. The growth policy is only their order."""

from boostjit._jit import Array, helper, inline


@inline
def _comes_first(nodes: Array, one: int, other: int, levelwise: bool) -> bool:
    if levelwise and nodes[one].depth != nodes[other].depth:
        return nodes[one].depth < nodes[other].depth
    if nodes[one].gain != nodes[other].gain:
        return nodes[one].gain > nodes[other].gain
    return one < other


@helper
def push(heap: Array, size: int, nodes: Array, node: int, levelwise: bool) -> None:
    """Add `node` to a heap of `size` entries."""
    at = size
    while at > 0 and _comes_first(nodes, node, heap[(at - 1) >> 1], levelwise):
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at] = node


@helper
def pop(heap: Array, size: int, nodes: Array, levelwise: bool) -> int:
    """Remove and return the first node of a heap of `size` entries."""
    first, moved = heap[0], heap[size - 1]
    at, child = 0, 1
    while child < size - 1:
        if child + 2 < size and _comes_first(nodes, heap[child + 1], heap[child], levelwise):
            child += 1
        if _comes_first(nodes, moved, heap[child], levelwise):
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = moved
    return first
