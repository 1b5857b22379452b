"""Applying a new tree to binned rows, a leaf at a time rather than a row at a time.

The rows that the tree was grown on are already partitioned by leaf. Other rows (validation sets
and out-of-bag rows) are *routed*: the tree's splits are repeated on a partition of their own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostjit._jit import Array, kernel, u64
from boostjit._jit.intrinsics import prefetch
from boostjit._parallel import ThreadPool
from boostjit.data.binning.storage import ByColumn
from boostjit.sampling.rows import OUT_OF_BAG, RowSample
from boostjit.tree.partition import Partition, fill_root, make_partition, split_rows
from boostjit.tree.tree import LEAF, Tree

# Fewer rows than these don't repay waking a thread.
_MIN_ROUTED_ROWS_PER_THREAD = 20_000
_MIN_ROWS_FOR_THREADS = 40_000

_BLOCK_ROWS = 1 << 15  # rows whose raw scores fit in a core's own cache
_MIN_BLOCK_ROWS_PER_NODE = 64  # with fewer, visiting every node would cost more than the rows
_PREFETCH_DISTANCE = 32  # in rows


@dataclass(slots=True)
class _RoutingBuffers:
    """The buffers for routing one set of rows."""

    rows: ByColumn  # held so that no other object can take its id
    partition: Partition
    empty_bag: Array  # (rows,) uint8: marks that are all OUT_OF_BAG, so that no row is skipped


class RowRouter:
    """Applies one learner's trees to sets of binned rows, and keeps the buffers for each set."""

    def __init__(self, pool: ThreadPool) -> None:
        self._pool = pool
        self._buffers: dict[int, _RoutingBuffers] = {}  # by the id of the rows

    def leaf_of_row(self, tree: Tree, partition: Partition) -> Array:
        """Return each row's node in `partition`, or `len(tree.nodes)` if it is in none."""
        leaves = np.full(len(partition.rows), len(tree.nodes), np.uint32)
        self._for_each_shard(
            partition, _label_rows, partition.rows, partition.bounds, tree.nodes, leaves
        )
        return leaves

    def add_to_partitioned(
        self, tree: Tree, values: Array, partition: Partition, raw: Array
    ) -> None:
        """Add each leaf's value to the raw scores of the rows that `partition` has in it."""
        remaining = partition.bounds[:, : len(values)].copy()
        self._for_each_shard(
            partition, _add_leaf_values, partition.rows, remaining, tree.nodes, values, raw
        )

    def route_and_add(
        self,
        tree: Tree,
        splits: Array,
        values: Array,
        rows: ByColumn,
        raw: Array,
        skip: RowSample | None = None,
    ) -> None:
        """Route `rows` through `splits`, and add each leaf's value to the raw scores of its rows.

        The in-bag rows of `skip` are left out.
        """
        buffers = self._buffers_for(rows, len(values))
        partition = buffers.partition
        marks = buffers.empty_bag if skip is None else skip.marks

        def update_shard(shard: int) -> None:
            _route_rows(shard, partition, rows, marks, splits, tree.nodes, tree.categories)
            _add_leaf_values(shard, partition.rows, partition.bounds, tree.nodes, values, raw)

        self._pool.run(len(partition.bounds), update_shard)

    def _buffers_for(self, rows: ByColumn, num_nodes: int) -> _RoutingBuffers:
        """Return the buffers of `rows`, with capacity for a tree of `num_nodes` nodes."""
        buffers = self._buffers.get(id(rows))
        if buffers is None:
            num_rows = rows.narrow.shape[1]
            num_shards = max(1, min(self._pool.size, num_rows // _MIN_ROUTED_ROWS_PER_THREAD))
            buffers = self._buffers[id(rows)] = _RoutingBuffers(
                rows=rows,
                partition=make_partition(rows, num_shards, num_nodes),
                empty_bag=np.full(num_rows, OUT_OF_BAG, np.uint8),
            )
        num_shards, capacity, _ = buffers.partition.bounds.shape
        if num_nodes > capacity:
            bounds = np.zeros((num_shards, 2 * num_nodes, 2), np.int64)
            buffers.partition = buffers.partition._replace(bounds=bounds)
        return buffers

    def _for_each_shard(
        self, partition: Partition, function: Callable[..., None], *args: Any
    ) -> None:
        """Call `function(shard, *args)` for each shard, on threads if there are enough rows."""
        num_shards = len(partition.bounds)
        if len(partition.rows) >= _MIN_ROWS_FOR_THREADS:
            self._pool.run(num_shards, function, *args)
        else:
            for shard in range(num_shards):
                function(shard, *args)


@kernel
def _route_rows(
    shard: int,
    partition: Partition,
    data: ByColumn,
    marks: Array,
    splits: Array,
    nodes: Array,
    categories: Array,
) -> None:
    """Partition the shard's out-of-bag rows by a tree's `splits`, `nodes` and `categories`."""
    fill_root(shard, partition, marks, False)
    for k in range(len(splits)):
        left_categories = categories[nodes[splits[k].parent].first_category :]
        split_rows(shard, partition, data, splits[k], left_categories, 2 * k + 1)


@kernel
def _add_leaf_values(
    shard: int, rows: Array, remaining: Array, nodes: Array, values: Array, raw: Array
) -> None:
    """Add each leaf's value to the raw scores of its rows in one shard.

    All leaves are visited for one block of rows before the next block, so that the scores stay in
    the cache. `remaining` starts as the bounds of a partition, and is advanced past the rows done.
    """
    bounds = remaining[shard]
    block_size = max(_BLOCK_ROWS, _MIN_BLOCK_ROWS_PER_NODE * len(nodes)) * len(remaining)
    for block_stop in range(block_size, len(raw) + block_size, block_size):
        for node in range(len(nodes)):
            if nodes[node].left != LEAF:
                continue
            position = u64(bounds[node, 0])
            stop = u64(bounds[node, 1])
            value = values[node]
            while position < stop and rows[position] < block_stop:
                ahead = min(position + u64(_PREFETCH_DISTANCE), stop - u64(1))
                prefetch(raw, u64(rows[ahead]))
                raw[rows[position]] += value
                position += u64(1)
            bounds[node, 0] = position


@kernel
def _label_rows(shard: int, rows: Array, bounds: Array, nodes: Array, leaf_of_row: Array) -> None:
    """Write each leaf's node to `leaf_of_row` for its rows in one shard."""
    for node in range(len(nodes)):
        if nodes[node].left == LEAF:
            for position in range(u64(bounds[shard, node, 0]), u64(bounds[shard, node, 1])):
                leaf_of_row[rows[position]] = node
