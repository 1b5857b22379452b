"""The buffers that trees are grown in, and how threads share them."""

import numpy as np

from boostjit._jit import Array, aligned_zeros
from boostjit._parallel import ThreadPool
from boostjit.data.binning.binned import BinnedData
from boostjit.data.binning.storage import TILE_COLUMNS, ByColumn
from boostjit.params import Settings
from boostjit.tree import speculation
from boostjit.tree.grow import Growth
from boostjit.tree.histogram.build import Histograms
from boostjit.tree.histogram.quantize import CELL
from boostjit.tree.histogram.slots import MIN_SLOTS
from boostjit.tree.params import UNLIMITED, TreeParams
from boostjit.tree.partition import make_partition
from boostjit.tree.records import NONE, OPEN_NODE, SPLIT
from boostjit.tree.split.search import Scratch

_DEFAULT_POOL_MEGABYTES = 1024


class Workspace:
    """Room for one tree at a time, on so many threads, with cells of so many planes."""

    def __init__(
        self,
        data: BinnedData,
        settings: Settings,
        params: TreeParams,
        pool: ThreadPool,
        threads: int,
        planes: int,
    ) -> None:
        self.threads, self.planes = threads, planes
        self._stored = stored = data.by_column
        num_cells, leaves = int(stored.columns["first_cell"][-1]), params.max_leaves
        megabytes = settings.histogram_pool_size
        cap = (megabytes if megabytes > 0 else _DEFAULT_POOL_MEGABYTES) * 2**20
        # The number of slots decides which nodes are summed, so all machines need the same.
        room = min(pool.comm.allgather(int(cap / CELL.itemsize / planes / num_cells)))
        has_trials = pool.comm.size > 1 and speculation.suits(params) and room >= 2 * leaves
        self.first_trial = 2 * leaves - 1 if has_trials else NONE
        num_nodes = (2 * leaves - 1) * (3 if has_trials else 1)  # each may have two trial children
        slots = max(MIN_SLOTS, min(leaves * (1 + has_trials), room))

        self.partition = make_partition(stored, threads, num_nodes)
        min_rows_to_shard = _min_rows_to_shard(data, threads)
        self.histograms = Histograms(
            aligned_zeros((slots, planes, num_cells), CELL),
            aligned_zeros((2, threads * (min_rows_to_shard < UNLIMITED), planes, num_cells), CELL),
            _share_columns(stored, threads),
            min_rows_to_shard,
            np.ones(len(stored.columns) - 1, np.bool_),
            pool.barrier,
        )
        self._allowed: Array | None = None

        bins = stored.features["num_bins"]
        categories = min(
            settings.max_cat_threshold, int(bins[stored.features["categorical"]].max(initial=1))
        )
        most_bins = int(bins.max()) // 8 * 8 + 16
        # The padding keeps one thread's entries off the cache lines of the next thread's.
        self.growth = Growth(
            aligned_zeros((threads, num_nodes), OPEN_NODE),
            aligned_zeros((threads, num_nodes), SPLIT),
            np.zeros((threads, num_nodes, categories), np.int32),
            np.zeros((threads, leaves + 8), np.int64),
            np.zeros((threads, slots), np.int64),
            np.zeros((threads, leaves + 8), np.int64),
        )
        self.scratch = Scratch(
            aligned_zeros((threads, planes, most_bins), CELL),
            np.zeros((threads, 2, categories), np.int64),
            np.zeros((threads, 2, categories)),
            aligned_zeros((threads, planes, most_bins), CELL),
            aligned_zeros((threads, most_bins), np.int64),
            np.zeros((threads, len(stored.features) + 64), np.bool_),
        )

    def want(self, allowed: Array) -> None:
        """Sum only the columns that hold an `allowed` feature."""
        if allowed is not self._allowed:
            self._allowed, stored = allowed, self._stored
            self.histograms.wanted[:] = np.logical_or.reduceat(
                allowed[stored.features["index"]], stored.columns["first_feature"][:-1]
            )


def _share_columns(stored: ByColumn, threads: int) -> Array:
    """Cut the columns into one range per thread, each about as slow to sum and search."""
    cost = stored.columns["num_codes"][:-1] + 8 * np.diff(stored.columns["first_feature"])
    cost[: len(stored.narrow) + len(stored.wide)] += 128
    middles = np.cumsum(cost) - cost / 2
    return np.searchsorted(middles, np.linspace(0, cost.sum(), threads + 1))


def _min_rows_to_shard(data: BinnedData, threads: int) -> int:
    """Dividing a node by shard reads each row once, but costs each thread a whole histogram."""
    rows = data.by_row
    has_tile_each = rows.num_narrow >= 2 * TILE_COLUMNS * threads
    if threads == 1 or (has_tile_each and not len(rows.row_cells)):
        return UNLIMITED
    return 8 * threads * data.num_codes * rows.num_rows // max(1, data.num_updates)
