"""The loop that grows one tree, run by all threads at once.

Every thread keeps its own copy of the nodes and takes the same decisions, so there is no leader to
wait for. A step costs two meetings:

    split own shard's rows → sum the smaller child ┃ → subtract, search own columns ┃ → choose

A step splits the best leaf, or level-wise as many leaves of one level as the pool has room for.
On one machine `wire` is None, and Numba leaves out the code that depends on it.
"""

from typing import NamedTuple

from boostjit._jit import Array, Record, inline, kernel
from boostjit._parallel import wait_at_barrier
from boostjit.data.binning.storage import ByColumn, ByRow
from boostjit.sampling.features import FeatureSample
from boostjit.tree import frontier
from boostjit.tree.histogram.allreduce import Wire
from boostjit.tree.histogram.build import Histograms, fill_histograms
from boostjit.tree.histogram.quantize import QuantizedGradients
from boostjit.tree.histogram.slots import release_slot
from boostjit.tree.params import TreeParams
from boostjit.tree.partition import Partition, fill_root, split_rows
from boostjit.tree.records import DERIVED, NONE, SUMMED, sibling_of
from boostjit.tree.speculation import adopt_trial, start_trials
from boostjit.tree.split.constraints import Constraints, allow_features, bound_children
from boostjit.tree.split.search import Scratch, find_split


class Growth(NamedTuple):
    """The state of a tree in the making. The first axis of each array is the thread."""

    nodes: Array  # OPEN_NODEs
    proposals: Array  # for each node, the best SPLIT among the thread's columns
    categories: Array  # the categories that each proposal sends left
    heap: Array
    slot_owners: Array
    order: Array  # the nodes in the order that they were split; split k makes nodes 2k+1, 2k+2


@inline
def _open(nodes: Array, node: int, parent: int, grad: int, hess: int, count: int) -> None:
    new, old = nodes[node], nodes[max(parent, 0)]
    new.grad, new.hess, new.count, new.parent = grad, hess, count, parent
    new.depth, new.low, new.high = old.depth + 1, old.low, old.high
    new.finder = new.slot = new.left = NONE


@inline
def _may_split(nodes: Array, node: int, params: TreeParams) -> bool:
    return nodes[node].count >= 2 * params.min_rows and nodes[node].depth < params.max_depth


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


@inline
def _open_children(
    nodes: Array, split: Record, left: int, owners: Array, params: TreeParams
) -> None:
    """Open both children, and settle where their histograms will come from."""
    parent, right = nodes[split.parent], left + 1
    grad, hess, count = split.left_grad, split.left_hess, split.left_count
    _open(nodes, left, split.parent, grad, hess, count)
    _open(nodes, right, split.parent, parent.grad - grad, parent.hess - hess, parent.count - count)
    parent.left, large = left, left if 2 * count > parent.count else right
    if parent.slot != NONE and _may_split(nodes, large, params):
        nodes[large].source, nodes[sibling_of(large)].source = DERIVED, SUMMED
        nodes[large].slot, owners[parent.slot] = parent.slot, large
    else:
        release_slot(owners, nodes, split.parent)
        for child in range(left, right + 1):
            nodes[child].source = SUMMED if _may_split(nodes, child, params) else NONE


@kernel
def grow(
    rank: int,
    growth: Growth,
    histograms: Histograms,
    partition: Partition,
    by_column: ByColumn,
    by_row: ByRow,
    gradients: QuantizedGradients,
    marks: Array,
    draw: FeatureSample,
    constraints: Constraints,
    scratch: Scratch,
    params: TreeParams,
    wire: Wire | None,
) -> None:
    """Grow a tree on a bag's rows and the features drawn; `growth.order` ends in NONE."""
    nodes, heap, owners = growth.nodes[rank], growth.heap[rank], growth.slot_owners[rank]
    threads, columns, allowed = len(growth.nodes), by_row.columns, scratch.allowed[rank]
    first, stop = histograms.column_starts[rank], histograms.column_starts[rank + 1]
    features = by_column.features[columns[first].first_feature : columns[stop].first_feature]
    for slot in range(len(owners)):
        owners[slot] = NONE
    fill_root(rank, partition, marks, True)
    _open(nodes, 0, NONE, gradients.grad, gradients.hess, gradients.count)
    root = nodes[0]
    root.depth, root.low, root.high, root.source = 0, -params.max_step, params.max_step, SUMMED
    growth.order[rank, 0] = NONE

    first_new, num_nodes, waiting = 0, 1, 0
    while num_nodes < 2 * params.max_leaves - 1:
        end = num_nodes
        if wire is not None:
            end = start_trials(
                rank, wire.first_trial, first_new, num_nodes, nodes, heap[:waiting],
                growth.proposals, growth.categories, partition, by_column, params,
            )  # fmt: skip
        pairs = gradients.pairs
        if not fill_histograms(
            rank, first_new, end, nodes, owners, histograms, by_row, partition, pairs, wire
        ):
            return
        for node in range(first_new, num_nodes):
            proposal = growth.proposals[rank, node]
            proposal.feature, proposal.parent = NONE, node
            if _may_split(nodes, node, params):
                allow_features(allowed, nodes, node, growth.proposals, draw, constraints)
                find_split(
                    rank, proposal, growth.categories[rank, node], nodes[node],
                    histograms.histogram_pool[nodes[node].slot], features, columns, allowed,
                    constraints.directions, scratch, params, gradients.scale,
                )  # fmt: skip
        if not wait_at_barrier(histograms.signals, threads):
            return
        for node in range(first_new, num_nodes):
            if _choose(nodes, node, growth.proposals):
                frontier.push(heap, waiting, nodes, node, params.levelwise)
                waiting += 1
            else:
                release_slot(owners, nodes, node)
        if waiting == 0:
            return

        first_new, depth = num_nodes, nodes[heap[0]].depth
        room = len(owners) // 2 if params.levelwise else 1
        if wire is None:  # histograms should still be in the cache when they are searched
            room = min(room, 2)
        for _ in range(min(room, waiting, params.max_leaves - 1 - num_nodes // 2)):
            if nodes[heap[0]].depth != depth:
                break
            parent = frontier.pop(heap, waiting, nodes, params.levelwise)
            waiting -= 1
            split = growth.proposals[nodes[parent].finder, parent]
            categories = growth.categories[nodes[parent].finder, parent]
            _open_children(nodes, split, num_nodes, owners, params)
            is_divided = False
            if wire is not None:
                bounds = partition.bounds[rank]
                is_divided = adopt_trial(wire.first_trial, num_nodes, nodes, owners, bounds)
            if not is_divided:
                split_rows(rank, partition, by_column, split, categories, num_nodes)
            direction = constraints.directions[split.feature]
            bound_children(nodes, num_nodes, direction, params, gradients.scale)
            growth.order[rank, num_nodes // 2] = parent
            num_nodes += 2
        growth.order[rank, num_nodes // 2] = NONE
