"""The loop that grows one tree, run by all threads at once.

Every thread keeps its own copy of the nodes and takes the same decisions, so there is no leader to
wait for. A split costs two meetings:

    split own shard's rows → sum the smaller child ┃ → subtract, search own columns ┃ → choose
"""

from typing import NamedTuple

from boostjit._jit import Array, helper, inline, kernel, wait_for_team
from boostjit.data.storage import ByColumn, ByRow
from boostjit.sampling.features import FeatureDraw
from boostjit.tree import frontier, histogram
from boostjit.tree.constraints import Constraints, allow_features, bound_children
from boostjit.tree.fixed_point import Quantized
from boostjit.tree.partition import Partition, fill_root, split_rows
from boostjit.tree.pool import release_slot, take_slot
from boostjit.tree.records import NONE, Rules
from boostjit.tree.split import Scratch, find_split


class Histograms(NamedTuple):
    pool: Array  # (slots, planes, cells); each thread works in its own columns of a slot
    private: Array  # (threads, planes, cells), for sums over a thread's own shard
    column_starts: Array  # thread t owns the columns from column_starts[t] to column_starts[t + 1]
    min_rows_to_shard: int  # nodes with fewer rows are divided among threads by column
    wanted: Array  # the columns that this tree may split on
    signals: Array


class Growth(NamedTuple):
    """The state of a tree in the making. The first axis of each array is the thread."""

    nodes: Array  # OPEN_NODEs
    proposals: Array  # for each node, the best SPLIT among the thread's columns
    levels: Array  # the categories that each proposal sends left
    heap: Array
    slot_owners: Array
    order: Array  # the nodes in the order that they were split; split k makes nodes 2k+1, 2k+2


@helper
def _sum_node(
    rank: int,
    node: int,
    nodes: Array,
    histograms: Histograms,
    data: ByRow,
    partition: Partition,
    pairs: Array,
) -> bool:
    """Fill this thread's columns of the node's histogram, from all shards.

    This is the only place where sums cross between shards, and so also the place for sums from
    other machines.
    """
    threads, columns, wanted = len(partition.bounds), data.columns, histograms.wanted
    first, stop = histograms.column_starts[rank], histograms.column_starts[rank + 1]
    total, bounds = histograms.pool[nodes[node].slot], partition.bounds
    by_shard = nodes[node].count >= histograms.min_rows_to_shard
    if by_shard:
        rows = partition.rows[bounds[rank, node, 0] : bounds[rank, node, 1]]
        histogram.clear(histograms.private[rank], columns, 0, len(wanted))
        histogram.accumulate(histograms.private[rank], data, pairs, rows, wanted, 0, len(wanted))
    if not wait_for_team(histograms.signals, threads):
        return False
    histogram.clear(total, columns, first, stop)
    for shard in range(threads):
        if by_shard:
            histogram.add(total, histograms.private[shard], columns, first, stop)
        else:
            rows = partition.rows[bounds[shard, node, 0] : bounds[shard, node, 1]]
            histogram.accumulate(total, data, pairs, rows, wanted, first, stop)
    return True


@inline
def _open(nodes: Array, node: int, parent: int, grad: int, hess: int, count: int) -> None:
    new, old = nodes[node], nodes[max(parent, 0)]
    new.grad, new.hess, new.count, new.parent = grad, hess, count, parent
    new.depth, new.low, new.high = old.depth + 1, old.low, old.high
    new.finder = new.slot = new.left = NONE


@inline
def _may_split(nodes: Array, node: int, rules: Rules) -> bool:
    return nodes[node].count >= 2 * rules.min_rows and nodes[node].depth < rules.max_depth


@inline
def _choose(nodes: Array, node: int, proposals: Array) -> bool:
    """Note the best of all threads' proposals in the node. Return whether there is any."""
    finder = NONE
    for rank in range(len(proposals)):
        one, other = proposals[rank, node], proposals[max(finder, 0), node]
        if one.feature != NONE and (
            finder == NONE
            or one.gain > other.gain
            or (one.gain == other.gain and one.feature < other.feature)
        ):
            finder = rank
            nodes[node].gain = one.gain
    nodes[node].finder = finder
    return finder != NONE


@kernel
def grow(
    rank: int,
    growth: Growth,
    histograms: Histograms,
    partition: Partition,
    by_column: ByColumn,
    by_row: ByRow,
    gradients: Quantized,
    marks: Array,
    draw: FeatureDraw,
    constraints: Constraints,
    scratch: Scratch,
    rules: Rules,
) -> None:
    """Grow a tree on a bag's rows and the features drawn; `growth.order` ends in NONE."""
    nodes, heap, owners = growth.nodes[rank], growth.heap[rank], growth.slot_owners[rank]
    threads, columns, pool = len(growth.nodes), by_row.columns, histograms.pool
    first, stop = histograms.column_starts[rank], histograms.column_starts[rank + 1]
    features = by_column.features[columns[first].first_feature : columns[stop].first_feature]
    for slot in range(len(owners)):
        owners[slot] = NONE
    fill_root(rank, partition, marks, True)
    _open(nodes, 0, NONE, gradients.grad, gradients.hess, gradients.count)
    nodes[0].depth, nodes[0].low, nodes[0].high = 0, -rules.max_step, rules.max_step

    parent, num_splits, waiting = NONE, 0, 0
    while True:
        growth.order[rank, num_splits] = NONE
        if num_splits + 1 >= rules.max_leaves:
            return
        # The new nodes: the root at first, and later the two children of `parent`.
        left, right = max(0, 2 * num_splits - 1), 2 * num_splits
        small, large = (left, right) if nodes[left].count <= nodes[right].count else (right, left)
        if _may_split(nodes, large, rules):
            inherits = parent != NONE and nodes[parent].slot != NONE
            if inherits:
                nodes[large].slot, owners[nodes[parent].slot] = nodes[parent].slot, large
            for node in range(left, right + 1):
                if node == large and inherits:
                    continue
                take_slot(owners, nodes, node, left + right - node)
                if not _sum_node(rank, node, nodes, histograms, by_row, partition, gradients.pairs):
                    return
                if not inherits and not wait_for_team(histograms.signals, threads):
                    return  # a second sum would overwrite `private` while it is being read
            if inherits:
                histogram.subtract(
                    pool[nodes[large].slot], pool[nodes[small].slot], columns, first, stop
                )

            for node in range(left, right + 1):
                proposal = growth.proposals[rank, node]
                proposal.feature, proposal.parent = NONE, node
                if _may_split(nodes, node, rules):
                    allowed = scratch.allowed[rank]
                    allow_features(allowed, nodes, node, growth.proposals, draw, constraints)
                    find_split(
                        rank, proposal, growth.levels[rank, node], nodes[node],
                        pool[nodes[node].slot], features, columns, allowed,
                        constraints.directions, scratch, rules, gradients.scale,
                    )  # fmt: skip
            if not wait_for_team(histograms.signals, threads):
                return
            for node in range(left, right + 1):
                if _choose(nodes, node, growth.proposals):
                    frontier.push(heap, waiting, nodes, node, rules.levelwise)
                    waiting += 1
                else:
                    release_slot(owners, nodes, node)
        elif parent != NONE:
            release_slot(owners, nodes, parent)

        if waiting == 0:
            return
        parent = frontier.pop(heap, waiting, nodes, rules.levelwise)
        waiting -= 1
        old, left = nodes[parent], 2 * num_splits + 1
        split = growth.proposals[old.finder, parent]
        split_rows(rank, partition, by_column, split, growth.levels[old.finder, parent], left)
        grad, hess, count = split.left_grad, split.left_hess, split.left_count
        _open(nodes, left, parent, grad, hess, count)
        _open(nodes, left + 1, parent, old.grad - grad, old.hess - hess, old.count - count)
        bound_children(nodes, left, constraints.directions[split.feature], rules, gradients.scale)
        old.left, growth.order[rank, num_splits] = left, parent
        num_splits += 1
