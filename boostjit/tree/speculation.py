"""Fewer exchanges for leaf-wise growth on a cluster, with the same tree.

A waiting leaf's best split is known, and only its turn is not. So whenever machines must meet
anyway, they also make a *trial* of the next best leaves: divide the rows, and sum the smaller
child. If such a leaf's turn comes, its children take over from the trial and need no exchange. If
it never comes, the leaf's rows have only changed their order.

Leaf p's trial children are the nodes `first_trial + 2p` and the next, beyond all real ones.
"""

from boostjit._jit import Array, helper, inline
from boostjit.data.binning.storage import ByColumn
from boostjit.tree.params import TreeParams
from boostjit.tree.partition import Partition, split_rows
from boostjit.tree.records import NONE, SUMMED

_MAX_LEAVES = 1024  # trials are found by scanning, which is quadratic in the leaves


def suits(params: TreeParams) -> bool:
    """Level-wise growth already takes a whole level for each exchange."""
    return not params.levelwise and params.max_leaves <= _MAX_LEAVES


@helper
def start_trials(
    rank: int,
    first_trial: int,
    first_new: int,
    num_nodes: int,
    nodes: Array,
    waiting: Array,
    proposals: Array,
    categories: Array,
    partition: Partition,
    by_column: ByColumn,
    params: TreeParams,
) -> int:
    """Mark trial nodes as SUMMED, if some new node is. Return where the nodes to fill end."""
    if first_trial == NONE or SUMMED not in (nodes[first_new].source, nodes[num_nodes - 1].source):
        return num_nodes
    for node in range(num_nodes, len(nodes)):
        nodes[node].source = NONE
        if num_nodes == 1:  # forget the last tree's trials
            nodes[node].slot = nodes[node].parent = NONE

    # About half of the splits to come will be of leaves that don't exist yet.
    places = (params.max_leaves - 1 - num_nodes // 2) // 2
    for leaf in waiting:
        left, split = first_trial + 2 * leaf, proposals[nodes[leaf].finder, leaf]
        fewer = min(split.left_count, nodes[leaf].count - split.left_count)
        is_last = (
            nodes[leaf].count - fewer < 2 * params.min_rows
            or nodes[leaf].depth + 1 >= params.max_depth
        )
        if nodes[left].parent == leaf or is_last or _place(nodes, waiting, leaf) >= places:
            continue
        split_rows(rank, partition, by_column, split, categories[nodes[leaf].finder, leaf], left)
        small = nodes[left + (2 * split.left_count > nodes[leaf].count)]
        nodes[left].parent, small.source, small.count = leaf, SUMMED, fewer
    return len(nodes)


@inline
def _place(nodes: Array, waiting: Array, leaf: int) -> int:
    better = 0
    for other in waiting:
        better += nodes[other].gain > nodes[leaf].gain
    return better


@helper
def adopt_trial(first_trial: int, left: int, nodes: Array, owners: Array, bounds: Array) -> bool:
    """Give two new children the rows and the histogram of their parent's trial, if it had one."""
    parent = nodes[left].parent
    trial = first_trial + 2 * parent
    if first_trial == NONE or nodes[trial].parent != parent:
        return False
    for side in range(2):
        child, slot = left + side, nodes[trial + side].slot
        bounds[child, 0], bounds[child, 1] = bounds[trial + side, 0], bounds[trial + side, 1]
        if slot != NONE:
            nodes[child].source, nodes[child].slot, owners[slot] = NONE, slot, child
    return True
