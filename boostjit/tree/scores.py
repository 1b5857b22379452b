"""Adding a new tree to the raw scores of binned rows, without walking it row by row."""

import numpy as np

from boostjit._jit import Array, kernel, u64
from boostjit._jit.intrinsics import prefetch
from boostjit._parallel import ThreadPool
from boostjit.data.binning.storage import ByColumn
from boostjit.sampling.rows import OUT_OF_BAG
from boostjit.tree.partition import Partition, fill_root, make_partition, split_rows
from boostjit.tree.tree import LEAF

_ROWS_PER_THREAD = 20_000
_WINDOW = 1 << 15  # rows whose scores fit in a core's own cache
_ROWS_AHEAD = 32


@kernel
def add_leaf_values(shard: int, partition: Partition, nodes: Array, raw: Array) -> None:
    """Add each leaf's value to its rows' scores. This uses up the partition's bounds."""
    rows, bounds = partition.rows, partition.bounds[shard]
    window = max(_WINDOW, 64 * len(nodes)) * len(partition.bounds)
    for limit in range(window, len(raw) + window, window):
        for node in range(len(nodes)):
            if nodes[node].left == LEAF:
                at, stop, value = u64(bounds[node, 0]), u64(bounds[node, 1]), nodes[node].value
                while at < stop and rows[at] < limit:
                    prefetch(raw, u64(rows[min(at + u64(_ROWS_AHEAD), stop - u64(1))]))
                    raw[rows[at]] += value
                    at += u64(1)
                bounds[node, 0] = at


@kernel
def label_rows(shard: int, partition: Partition, nodes: Array, leaf_of_row: Array) -> None:
    rows, bounds = partition.rows, partition.bounds[shard]
    for node in range(len(nodes)):
        if nodes[node].left == LEAF:
            for at in range(u64(bounds[node, 0]), u64(bounds[node, 1])):
                leaf_of_row[rows[at]] = node


@kernel
def _replay(
    shard: int, partition: Partition, data: ByColumn, marks: Array, splits: Array, categories: Array
) -> None:
    fill_root(shard, partition, marks, False)
    for k in range(len(splits)):
        split_rows(shard, partition, data, splits[k], categories[k], 2 * k + 1)


class RowRouter:
    """Takes rows that a tree wasn't grown on through its splits: validation and out-of-bag rows."""

    def __init__(self, data: ByColumn, threads: int) -> None:
        num_rows = data.narrow.shape[1]
        self._data = data
        self._shards = max(1, min(threads, num_rows // _ROWS_PER_THREAD))
        self._partition = make_partition(data, self._shards, 1)
        self._no_rows = np.full(num_rows, OUT_OF_BAG, np.uint8)

    def add_tree(
        self,
        nodes: Array,
        splits: tuple[Array, Array],
        raw: Array,
        pool: ThreadPool,
        skip: Array | None = None,
    ) -> None:
        """Update the `raw` scores of all rows but those in the bag whose marks are `skip`."""
        skipped = self._no_rows if skip is None else skip
        if len(nodes) > self._partition.bounds.shape[1]:
            bounds = np.zeros((self._shards, 2 * len(nodes), 2), np.int64)
            self._partition = self._partition._replace(bounds=bounds)

        def follow(shard: int) -> None:
            _replay(shard, self._partition, self._data, skipped, *splits)
            add_leaf_values(shard, self._partition, nodes, raw)

        pool.run(self._shards, follow)
