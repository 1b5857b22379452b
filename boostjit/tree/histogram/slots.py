"""The slots of the histogram pool, whose size is capped by `histogram_pool_size`.

A leaf keeps its histogram so that its larger child's can be computed by subtraction. Evicting it
costs time, and never changes the tree. `slot_owners` holds each slot's node, or NONE if it is free.
"""

from boostjit._jit import Array, Record, helper, inline
from boostjit.tree.records import NONE

MIN_SLOTS = 2  # one for each child of a split


@helper
def take_slot(slot_owners: Array, nodes: Array, node: int, first_new: int) -> None:
    """Give `node` a free slot, or else evict the histogram that is cheapest to build again.

    That is the one with the fewest rows. The nodes from `first_new` on are never evicted.
    """
    chosen = NONE
    for slot in range(len(slot_owners)):
        owner = slot_owners[slot]
        if owner == NONE:
            chosen = slot
            break
        if owner >= first_new:
            continue
        if chosen == NONE or nodes[owner].count < nodes[slot_owners[chosen]].count:
            chosen = slot
    if slot_owners[chosen] != NONE:
        nodes[slot_owners[chosen]].slot = NONE
    slot_owners[chosen] = node
    nodes[node].slot = chosen


@inline
def release_slot(slot_owners: Array, node: Record) -> None:
    """Free the slot of `node`, if it has one."""
    if node.slot != NONE:
        slot_owners[node.slot] = NONE
        node.slot = NONE
