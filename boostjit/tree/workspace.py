"""Allocating the buffers that trees are grown in, and dividing the work among threads."""

import numpy as np

from boostjit._cached import cached_property
from boostjit._jit import Array, aligned_zeros
from boostjit._parallel import Communicator, ThreadPool
from boostjit.data.binning.binned import BinnedData
from boostjit.data.binning.storage import NARROW_CELLS, TILE_COLUMNS, ByColumn
from boostjit.params import Settings
from boostjit.tree import speculation
from boostjit.tree.histogram.build import Histograms
from boostjit.tree.histogram.cells import CELL
from boostjit.tree.histogram.slots import MIN_SLOTS
from boostjit.tree.params import UNLIMITED, TreeParams
from boostjit.tree.partition import make_partition
from boostjit.tree.records import GROWING_NODE, NONE, PROGRESS, SPLIT, Growth
from boostjit.tree.split.search import make_search_buffers

_DEFAULT_POOL_MEGABYTES = 1024
_FRONTIER_PADDING = 8  # entries that keep one thread's heap off the cache lines of the next one's
# Histograms of more leaves than this would have left the cache by the time they are searched.
_MAX_LOCAL_BATCH_SIZE = 2

# What a column costs a thread beside its cells, in units of one cell.
_COST_OF_A_FEATURE = 8
_COST_OF_A_DENSE_COLUMN = 48
# A node is built row-parallel if its cell updates are this many times the cells of all threads.
_MIN_UPDATES_PER_CELL = 8


class Workspace:
    """The buffers for growing one tree at a time, with fixed numbers of threads and planes."""

    def __init__(
        self,
        data: BinnedData,
        settings: Settings,
        params: TreeParams,
        pool: ThreadPool,
        num_threads: int,
        num_planes: int,
    ) -> None:
        self.num_threads = num_threads
        self.num_planes = num_planes
        self._by_column = by_column = data.by_column
        self._allowed_features: Array | None = None

        histogram_shape = (num_planes, int(by_column.columns["first_cell"][-1]))
        max_slots = _max_slots(settings, histogram_shape, pool.comm)
        max_categories = max_left_categories(by_column, settings)
        self.growth = _make_growth(params, num_threads, max_slots, max_categories, pool.comm)
        self.partition = make_partition(by_column, num_threads, self.growth.nodes.shape[1])
        self.buffers = make_search_buffers(by_column, num_threads, num_planes)

        num_slots = self.growth.slot_owners.shape[1]
        min_parallel_rows = _min_parallel_rows(data, num_threads)
        num_shards = num_threads if min_parallel_rows < UNLIMITED else 0
        self.histograms = Histograms(
            histogram_pool=aligned_zeros((num_slots, *histogram_shape), CELL),
            shard_histograms=aligned_zeros((2, num_shards, *histogram_shape), CELL),
            column_starts=_divide_columns(by_column, num_threads),
            min_parallel_rows=min_parallel_rows,
            is_used=np.ones(len(by_column.columns) - 1, np.bool_),
            barrier=pool.barrier,
        )

    @cached_property
    def small_cells(self) -> Array:
        """Each thread's tile of cells for coarse gradients."""
        return aligned_zeros((self.num_threads, TILE_COLUMNS * NARROW_CELLS), np.int64)

    def use_features(self, allowed: Array) -> None:
        """Build histograms only for the columns that hold an `allowed` feature."""
        if allowed is self._allowed_features:
            return
        self._allowed_features = allowed
        allowed_by_column = allowed[self._by_column.features["index"]]
        first_features = self._by_column.columns["first_feature"][:-1]
        self.histograms.is_used[:] = np.logical_or.reduceat(allowed_by_column, first_features)


def _max_slots(settings: Settings, histogram_shape: tuple[int, int], comm: Communicator) -> int:
    """Return how many histograms fit in `histogram_pool_size` on every worker.

    The number of slots decides which histograms are built, so all workers need the same.
    """
    megabytes = settings.histogram_pool_size
    if megabytes <= 0:
        megabytes = _DEFAULT_POOL_MEGABYTES
    num_planes, num_cells = histogram_shape
    num_slots = megabytes * 2**20 / CELL.itemsize / num_planes / num_cells
    return min(comm.allgather(int(min(num_slots, UNLIMITED))))


def max_left_categories(data: ByColumn, settings: Settings) -> int:
    """Return the most categories that a split can send left."""
    categorical_bins = data.features["num_bins"][data.features["categorical"]]
    return min(settings.max_cat_threshold, int(categorical_bins.max(initial=1)))


def _make_growth(
    params: TreeParams, num_threads: int, max_slots: int, max_categories: int, comm: Communicator
) -> Growth:
    """Allocate the state of a growing tree, with capacity for any speculative splits."""
    num_nodes = 2 * params.max_leaves - 1
    num_slots = params.max_leaves
    first_speculative = NONE
    if comm.size > 1 and speculation.is_worthwhile(params) and max_slots >= 2 * num_slots:
        # Each node may have two speculative children, one of them with a histogram.
        first_speculative = num_nodes
        num_nodes *= 3
        num_slots *= 2
    num_slots = max(MIN_SLOTS, min(num_slots, max_slots))

    batch_size = num_slots // 2 if params.levelwise else 1  # each child may need a slot
    if comm.size == 1:  # on a cluster, it matters more that a large batch saves allreduces
        batch_size = min(batch_size, _MAX_LOCAL_BATCH_SIZE)

    return Growth(
        nodes=aligned_zeros((num_threads, num_nodes), GROWING_NODE),
        best_splits=aligned_zeros((num_threads, num_nodes), SPLIT),
        best_categories=np.zeros((num_threads, num_nodes, max_categories), np.int32),
        frontier=np.zeros((num_threads, params.max_leaves + _FRONTIER_PADDING), np.int64),
        slot_costs=np.zeros((num_threads, 2 * num_slots), np.int64),
        slot_owners=np.zeros((num_threads, num_slots), np.int64),
        progress=aligned_zeros((num_threads,), PROGRESS),
        batch_size=batch_size,
        first_speculative=first_speculative,
    )


def _divide_columns(data: ByColumn, num_threads: int) -> Array:
    """Return the bounds of one range of columns per thread, each about as slow to process."""
    num_features = np.diff(data.columns["first_feature"])
    cost = data.columns["num_codes"][:-1] + _COST_OF_A_FEATURE * num_features
    cost[: len(data.narrow) + len(data.wide)] += _COST_OF_A_DENSE_COLUMN
    midpoints = np.cumsum(cost) - cost / 2
    return np.searchsorted(midpoints, np.linspace(0, cost.sum(), num_threads + 1))


def _min_parallel_rows(data: BinnedData, num_threads: int) -> int:
    """Return the size from which a node's histogram is built row-parallel.

    A row-parallel build reads each row only once, but costs each thread a whole histogram. It gains
    nothing where all columns are dense and each thread has whole tiles of its own.
    """
    by_row = data.by_row
    has_own_tiles = by_row.num_narrow >= 2 * TILE_COLUMNS * num_threads
    has_sparse_columns = len(by_row.row_cells) > 0
    if num_threads == 1 or (has_own_tiles and not has_sparse_columns):
        return UNLIMITED
    min_updates = _MIN_UPDATES_PER_CELL * num_threads * data.num_codes
    return min_updates * by_row.num_rows // max(1, data.num_updates)
