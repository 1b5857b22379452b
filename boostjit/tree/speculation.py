"""Speculative splits: fewer allreduces for leaf-wise growth on a cluster, with the same tree.

A leaf on the frontier has its best split, and only waits for its turn. So whenever the workers need
an allreduce anyway, they also split the next best leaves *speculatively*: they partition the rows
and build the smaller child's histogram. If such a leaf's turn comes, its children adopt that work
and need no allreduce. If it never comes, the leaf's rows have only changed their order.

The speculative children of leaf p are the nodes `first_speculative + 2p` and the next, which lie
beyond all real nodes. The left one's `parent` is p once the speculative split has been made.
"""

from boostjit._jit import Array, Record, helper, inline
from boostjit.data.binning.storage import ByColumn
from boostjit.tree.params import TreeParams
from boostjit.tree.partition import Partition, split_rows
from boostjit.tree.records import BUILT, NONE, Growth

_MAX_LEAVES = 1024  # the next best leaves are found by scanning, which is quadratic in the leaves


def is_worthwhile(params: TreeParams) -> bool:
    """Tell whether such trees gain from speculation.

    Level-wise trees don't: they already need only one allreduce for a whole level.
    """
    return not params.levelwise and params.max_leaves <= _MAX_LEAVES


def discard_speculative_splits(growth: Growth) -> None:
    """Forget the speculative splits of the previous tree."""
    if growth.first_speculative != NONE:
        speculative_nodes = growth.nodes[:, growth.first_speculative :]
        speculative_nodes["parent"] = NONE
        speculative_nodes["slot"] = NONE


@helper
def make_speculative_splits(
    thread: int, growth: Growth, partition: Partition, data: ByColumn, params: TreeParams
) -> None:
    """Split the best leaves of the frontier speculatively, if the new leaves need an allreduce.

    Each smaller child is marked as BUILT, so its histogram joins that allreduce.
    """
    nodes = growth.nodes[thread]
    progress = growth.progress[thread]
    new_left = progress.first_new  # leaf-wise growth makes one pair of leaves at a time
    needs_allreduce = nodes[new_left].source == BUILT or nodes[new_left + 1].source == BUILT
    if growth.first_speculative == NONE or not needs_allreduce:
        return
    for node in range(progress.num_nodes, len(nodes)):
        nodes[node].source = NONE
    progress.build_stop = len(nodes)

    # Take as many leaves as half the remaining splits. The rest will be of leaves yet to be made.
    remaining_splits = params.max_leaves - 1 - progress.num_nodes // 2
    num_chosen = remaining_splits // 2
    frontier = growth.frontier[thread, : progress.frontier_size]
    for leaf in frontier:
        node = nodes[leaf]
        left = growth.first_speculative + 2 * leaf
        split = growth.best_splits[node.best_thread, leaf]
        if nodes[left].parent == leaf or _has_final_children(node, split, params):
            continue
        if _count_better(nodes, frontier, node.gain) >= num_chosen:
            continue
        categories = growth.best_categories[node.best_thread, leaf]
        split_rows(thread, partition, data, split, categories, left)
        nodes[left].parent = leaf
        right_count = node.count - split.left_count
        smaller = left + 1 if split.left_count > right_count else left
        nodes[smaller].source = BUILT
        nodes[smaller].count = min(split.left_count, right_count)


@inline
def _has_final_children(node: Record, split: Record, params: TreeParams) -> bool:
    """Tell whether neither child of `split` could be split, so that neither needs a histogram."""
    larger_count = max(split.left_count, node.count - split.left_count)
    return larger_count < 2 * params.min_rows or node.depth + 1 >= params.max_depth


@inline
def _count_better(nodes: Array, leaves: Array, gain: float) -> int:
    count = 0
    for leaf in leaves:
        count += nodes[leaf].gain > gain
    return count


@helper
def adopt_speculative_split(thread: int, growth: Growth, bounds: Array, left: int) -> bool:
    """Give two new leaves the rows and the histogram of their parent's speculative children.

    `bounds` are those of the thread's shard. Return False if the parent has no such children.
    """
    nodes = growth.nodes[thread]
    parent = nodes[left].parent
    speculative_left = growth.first_speculative + 2 * parent
    if growth.first_speculative == NONE or nodes[speculative_left].parent != parent:
        return False
    for side in range(2):
        child = left + side
        speculative = speculative_left + side
        bounds[child, 0] = bounds[speculative, 0]
        bounds[child, 1] = bounds[speculative, 1]
        slot = nodes[speculative].slot
        if slot != NONE:
            nodes[child].source = NONE
            nodes[child].slot = slot
    return True
