"""Applying a new tree to binned rows, a leaf at a time rather than a row at a time.

The rows that the tree was grown on are already partitioned by leaf. Other rows (validation sets
and out-of-bag rows) are *routed*: the tree's splits are repeated on a partition of their own.
"""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, inline, thread_kernel, u64
from boostjit._jit.calls import ThreadCall
from boostjit._jit.intrinsics import prefetch
from boostjit._parallel import ThreadPool
from boostjit._parallel.throttle import ThreadThrottle
from boostjit.data.binning.storage import ByColumn
from boostjit.sampling.rows import OUT_OF_BAG, RowSample
from boostjit.tree.partition import Partition, fill_root, make_partition, split_rows
from boostjit.tree.tree import LEAF, Tree

_MIN_ROUTED_ROWS_PER_THREAD = 1000

_BLOCK_ROWS = 1 << 15  # rows whose raw scores fit in a core's own cache
_MIN_BLOCK_ROWS_PER_NODE = 64  # with fewer, visiting every node would cost more than the rows
_PREFETCH_DISTANCE = 32  # in rows


class RoutedTree(NamedTuple):
    """A tree and what it adds to the scores. Its arrays may be longer than it needs."""

    nodes: Array  # (nodes,) NODE
    splits: Array  # (splits,) SPLIT, in the order in which they were made
    categories: Array  # (any,) int32
    values: Array  # (nodes,) float64


class _Route(NamedTuple):
    """The buffers and calls for routing one set of rows."""

    rows: ByColumn  # held so that no other object can take its id
    partition: Partition
    empty_bag: Array  # (rows,) uint8: marks that are all OUT_OF_BAG, so that no row is skipped
    route: ThreadCall
    add: ThreadCall


class RowRouter:
    """Applies one learner's trees to sets of binned rows, and keeps the buffers for each set.

    Its `bind_*` methods return calls, to be made in order. They are valid until the next such
    method is called for the same rows.
    """

    def __init__(self, pool: ThreadPool, throttle: ThreadThrottle, max_nodes: int) -> None:
        self._pool = pool
        self._throttle = throttle
        self._max_nodes = max_nodes
        self._routes: dict[int, _Route] = {}  # by the id of the rows
        self._add_call = ThreadCall(_add_leaf_values)
        self._label_call = ThreadCall(_label_rows)

    def run(self, calls: list[ThreadCall]) -> None:
        for call in calls:
            self._pool.call(call)

    def leaf_of_row(self, tree: Tree, partition: Partition) -> Array:
        """Return each row's node in `partition`, or `len(tree.nodes)` if it is in none."""
        leaves = np.full(len(partition.rows), len(tree.nodes), np.uint32)
        self._pool.call(self._label_call.bind(len(partition.bounds), partition, tree.nodes, leaves))
        return leaves

    def bind_training_rows(
        self, tree: RoutedTree, partition: Partition, rows: ByColumn, sample: RowSample, raw: Array
    ) -> list[ThreadCall]:
        """Prepare to add the tree to the scores of `rows`, whose `sample` is in `partition`."""
        add = self._add_call.bind(len(partition.bounds), partition, tree.nodes, tree.values, raw)
        if sample.is_partial:
            return [add, *self.bind_routed_rows(tree, rows, raw, skip=sample)]
        return [add]

    def bind_routed_rows(
        self, tree: RoutedTree, rows: ByColumn, raw: Array, skip: RowSample | None = None
    ) -> list[ThreadCall]:
        """Prepare to add the tree to the scores of any `rows`, except the in-bag ones of `skip`."""
        _, partition, empty_bag, route, add = self._route_for(rows)
        marks = empty_bag if skip is None else skip.marks
        num_shards = len(partition.bounds)
        return [
            route.bind(num_shards, partition, rows, marks, tree),
            add.bind(num_shards, partition, tree.nodes, tree.values, raw),
        ]

    def _route_for(self, rows: ByColumn) -> _Route:
        num_rows = rows.narrow.shape[1]
        num_shards = max(1, min(self._throttle.threads, num_rows // _MIN_ROUTED_ROWS_PER_THREAD))
        route = self._routes.get(id(rows))
        if route is None or len(route.partition.bounds) != num_shards:
            route = self._routes[id(rows)] = _Route(
                rows=rows,
                partition=make_partition(rows, num_shards, self._max_nodes),
                empty_bag=np.full(num_rows, OUT_OF_BAG, np.uint8),
                route=ThreadCall(_route_rows),
                add=ThreadCall(_add_leaf_values),
            )
        return route


@inline
def _count_nodes(nodes: Array) -> int:
    """Return the size of the tree at the start of `nodes`."""
    num_nodes = 1
    node = 0
    while node < num_nodes:
        num_nodes = max(num_nodes, nodes[node].left + 2)
        node += 1
    return num_nodes


@thread_kernel
def _route_rows(
    shard: int, partition: Partition, data: ByColumn, marks: Array, tree: RoutedTree
) -> None:
    """Partition the shard's out-of-bag rows by the tree's splits."""
    fill_root(shard, partition, marks, False)
    for k in range(_count_nodes(tree.nodes) >> 1):
        split = tree.splits[k]
        left_categories = tree.categories[tree.nodes[split.parent].first_category :]
        split_rows(shard, partition, data, split, left_categories, 2 * k + 1)


@thread_kernel
def _add_leaf_values(
    shard: int, partition: Partition, nodes: Array, values: Array, raw: Array
) -> None:
    """Add each leaf's value to the raw scores of its rows in one shard.

    All leaves are visited for one block of rows before the next block, so that the scores stay in
    the cache.
    """
    rows = partition.rows
    bounds = partition.bounds[shard]
    cursors = partition.cursors[shard]
    num_nodes = _count_nodes(nodes)
    block_size = max(_BLOCK_ROWS, _MIN_BLOCK_ROWS_PER_NODE * num_nodes) * len(partition.bounds)
    for block_start in range(0, len(raw), block_size):
        block_stop = block_start + block_size
        for node in range(num_nodes):
            if nodes[node].left != LEAF:
                continue
            position = u64(cursors[node] if block_start else bounds[node, 0])
            stop = u64(bounds[node, 1])
            value = values[node]
            while position < stop and rows[position] < block_stop:
                ahead = min(position + u64(_PREFETCH_DISTANCE), stop - u64(1))
                prefetch(raw, u64(rows[ahead]))
                raw[rows[position]] += value
                position += u64(1)
            cursors[node] = position


@thread_kernel
def _label_rows(shard: int, partition: Partition, nodes: Array, leaf_of_row: Array) -> None:
    """Write each leaf's node to `leaf_of_row` for its rows in one shard."""
    bounds = partition.bounds[shard]
    for node in range(len(nodes)):
        if nodes[node].left == LEAF:
            for position in range(u64(bounds[node, 0]), u64(bounds[node, 1])):
                leaf_of_row[partition.rows[position]] = node
