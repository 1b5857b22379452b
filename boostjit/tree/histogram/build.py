"""Building the histograms of new leaves, by all threads together.

Each thread ends up with the sums of its own range of columns, which it goes on to search. It gets
them in one of two ways:

- column-parallel: it accumulates the rows of all shards, for its own columns only;
- row-parallel: it accumulates its own shard for all columns, in a histogram of its own, and then
  adds up its columns of all threads' histograms. This reads each row once, and suits large nodes.
"""

from typing import NamedTuple

from boostjit._jit import Array, inline
from boostjit._parallel import wait_at_barrier
from boostjit.data.binning.storage import ByRow
from boostjit.tree.histogram.accumulate import accumulate, add, clear, end_of_tile, subtract
from boostjit.tree.histogram.allreduce import AllreduceHandle, allreduce_histograms
from boostjit.tree.histogram.slots import take_slot
from boostjit.tree.partition import Partition
from boostjit.tree.records import BUILT, SUBTRACTED, Growth, sibling_of


class Histograms(NamedTuple):
    """The histograms of a growing tree, and how threads share the work on them."""

    histogram_pool: Array  # (slots, planes, cells) CELL: each thread writes only its own columns
    # (2, threads, planes, cells) CELL, for row-parallel builds. Successive nodes alternate between
    # the two sets, so that a fast thread never overwrites what a slow one is still reading.
    shard_histograms: Array
    column_starts: Array  # (threads + 1,) int64: where each thread's range of columns starts
    min_parallel_rows: int  # nodes with at least this many rows are built row-parallel
    is_used: Array  # (columns,) bool: whether this tree may split on a feature of the column
    barrier: Array  # the thread pool's


@inline
def build_histograms(
    thread: int,
    growth: Growth,
    histograms: Histograms,
    partition: Partition,
    data: ByRow,
    pairs: Array,
    small_cells: Array | None,
    allreduce: AllreduceHandle | None,
) -> bool:
    """Compute this thread's columns of the new leaves' histograms, summed over all workers.

    Return False if the thread pool was aborted or the allreduce failed.
    """
    nodes = growth.nodes[thread]
    first_node = growth.progress[thread].first_new
    stop_node = growth.progress[thread].build_stop
    num_threads = len(growth.nodes)
    histogram_pool = histograms.histogram_pool
    is_used = histograms.is_used
    bounds = partition.bounds
    columns = data.columns
    first_column = histograms.column_starts[thread]
    stop_column = histograms.column_starts[thread + 1]

    shard_set = 0
    has_waited = False
    for node in range(first_node, stop_node):
        if nodes[node].source != BUILT:
            continue
        take_slot(growth.slot_costs[thread], growth.slot_owners[thread], nodes, node)
        is_row_parallel = nodes[node].count >= histograms.min_parallel_rows
        if is_row_parallel:
            shard_set = 1 - shard_set
            own = histograms.shard_histograms[shard_set, thread]
            rows = partition.rows[bounds[thread, node, 0] : bounds[thread, node, 1]]
            clear(own, columns, 0, len(is_used))
            accumulate(thread, own, small_cells, data, pairs, rows, is_used, 0, len(is_used))

        # Wait for the other shards: for their histograms, or else once for their rows to be split.
        if (is_row_parallel or not has_waited) and not wait_at_barrier(
            histograms.barrier, num_threads
        ):
            return False
        has_waited = True

        # Go through all shards for one tile at a time, so that its cells stay in the cache.
        histogram = histogram_pool[nodes[node].slot]
        first = first_column
        while first < stop_column:
            stop = end_of_tile(data.num_narrow, first, stop_column)
            clear(histogram, columns, first, stop)
            for shard in range(num_threads):
                if is_row_parallel:
                    part = histograms.shard_histograms[shard_set, shard]
                    add(histogram, part, columns, first, stop)
                else:
                    rows = partition.rows[bounds[shard, node, 0] : bounds[shard, node, 1]]
                    accumulate(
                        thread, histogram, small_cells, data, pairs, rows, is_used, first, stop
                    )
            first = stop

    if allreduce is not None:  # noqa: SIM102 (Numba prunes only a plain test for None)
        if not allreduce_histograms(thread, growth, histograms.barrier, allreduce):
            return False

    for node in range(first_node, stop_node):
        if nodes[node].source == SUBTRACTED:
            histogram = histogram_pool[nodes[node].slot]  # so far, it is the parent's
            sibling = histogram_pool[nodes[sibling_of(node)].slot]
            subtract(histogram, sibling, columns, first_column, stop_column)
    return True
