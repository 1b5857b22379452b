"""Slots for the histograms of leaves, under a cap on memory.

A leaf keeps its histogram so that its larger child can be had by subtraction. Losing it costs
time, and never changes the tree.
"""

from boostjit._jit import Array, helper, inline
from boostjit.tree.records import NONE

MIN_SLOTS = 2


@helper
def take_slot(owners: Array, nodes: Array, node: int, first_new: int) -> None:
    """Give `node` a free slot, or else that of the older leaf with the fewest rows."""
    chosen = NONE
    for slot in range(len(owners)):
        if owners[slot] == NONE:
            chosen = slot
            break
        if owners[slot] < first_new and (
            chosen == NONE or nodes[owners[slot]].count < nodes[owners[chosen]].count
        ):
            chosen = slot
    if owners[chosen] != NONE:
        nodes[owners[chosen]].slot = NONE
    owners[chosen], nodes[node].slot = node, chosen


@inline
def release_slot(owners: Array, nodes: Array, node: int) -> None:
    if nodes[node].slot != NONE:
        owners[nodes[node].slot] = NONE
        nodes[node].slot = NONE
