"""The slots of the histogram pool, whose size is capped by `histogram_pool_size`.

A leaf keeps its histogram so that its larger child's can be computed by subtraction. Evicting it
costs time, and never changes the tree.

Each slot has a cost of being taken: 0 if it is free, the number of rows to accumulate again if a
leaf on the frontier owns it, and UNLIMITED while it is locked for a new leaf. `costs` is a
tournament tree, so that finding the cheapest of n slots takes log n steps. Slot s is at position
n + s, and each position p from 1 to n − 1 holds the minimum of the positions 2p and 2p + 1.
"""

from boostjit._jit import Array, Record, helper, inline
from boostjit.tree.params import UNLIMITED
from boostjit.tree.records import NONE

MIN_SLOTS = 2  # one for each child of a split

_FREE = 0
_LOCKED = UNLIMITED


@inline
def free_all_slots(costs: Array) -> None:
    for position in range(len(costs)):
        costs[position] = _FREE


@helper
def take_slot(costs: Array, owners: Array, nodes: Array, node: int) -> None:
    """Lock a free slot for `node`, or else evict the histogram that is cheapest to build again."""
    position = 1
    while position < len(owners):
        position = 2 * position + (costs[2 * position] != costs[position])
    slot = position - len(owners)
    if costs[position] != _FREE:
        nodes[owners[slot]].slot = NONE
    nodes[node].slot = slot
    _set_cost(costs, slot, _LOCKED)


@inline
def lock_slot(costs: Array, node: Record) -> None:
    """Keep the histogram in the slot of `node` from being evicted."""
    _set_cost(costs, node.slot, _LOCKED)


@inline
def unlock_slot(costs: Array, owners: Array, leaf: Record, node: int) -> None:
    """Let the histogram of `leaf`, whose index is `node`, be evicted while the leaf waits."""
    owners[leaf.slot] = node
    _set_cost(costs, leaf.slot, leaf.count)


@inline
def release_slot(costs: Array, node: Record) -> None:
    """Free the slot of `node`, if it has one."""
    if node.slot != NONE:
        _set_cost(costs, node.slot, _FREE)
        node.slot = NONE


@helper
def _set_cost(costs: Array, slot: int, cost: int) -> None:
    position = len(costs) // 2 + slot
    costs[position] = cost
    while position > 1:
        cost = min(cost, costs[position ^ 1])  # with its sibling's
        position >>= 1
        costs[position] = cost
