"""Filling the histograms of new nodes, by all threads together."""

from typing import NamedTuple

from boostjit._jit import Array, helper
from boostjit._parallel import wait_at_barrier
from boostjit.data.binning.storage import ByRow
from boostjit.tree.histogram import accumulate as histogram
from boostjit.tree.histogram.allreduce import Wire, exchange_sums
from boostjit.tree.histogram.slots import take_slot
from boostjit.tree.partition import Partition
from boostjit.tree.records import DERIVED, SUMMED, sibling_of


class Histograms(NamedTuple):
    histogram_pool: Array  # (slots, planes, cells); each thread works in its own columns of a slot
    # (2, threads, planes, cells), for sums over a thread's own shard. Nodes take turns at the two,
    # so that a quick thread never overwrites what a slow one is still reading.
    private: Array
    column_starts: Array  # thread t owns the columns from column_starts[t] to column_starts[t + 1]
    min_rows_to_shard: int  # nodes with fewer rows are divided among threads by column
    wanted: Array  # the columns that this tree may split on
    signals: Array


@helper
def fill_histograms(
    rank: int,
    first_node: int,
    stop_node: int,
    nodes: Array,
    owners: Array,
    histograms: Histograms,
    data: ByRow,
    partition: Partition,
    pairs: Array,
    wire: Wire | None,
) -> bool:
    """Fill this thread's columns for a range of nodes. Return False if the team was aborted."""
    threads, columns, wanted = len(partition.bounds), data.columns, histograms.wanted
    first, stop = histograms.column_starts[rank], histograms.column_starts[rank + 1]
    histogram_pool, bounds, turn = histograms.histogram_pool, partition.bounds, 0
    for node in range(first_node, stop_node):
        if nodes[node].source != SUMMED:
            continue
        take_slot(owners, nodes, node, first_node)
        total, by_shard = (
            histogram_pool[nodes[node].slot],
            nodes[node].count >= histograms.min_rows_to_shard,
        )
        if by_shard:
            own = histograms.private[turn % 2, rank]
            rows = partition.rows[bounds[rank, node, 0] : bounds[rank, node, 1]]
            histogram.clear(own, columns, 0, len(wanted))
            histogram.accumulate(own, data, pairs, rows, wanted, 0, len(wanted))
        if (by_shard or turn == 0) and not wait_at_barrier(histograms.signals, threads):
            return False
        low = first
        while low < stop:  # a tile at a time, whose cells stay in the cache
            high = histogram.end_of_tile(data, low, stop)
            histogram.clear(total, columns, low, high)
            for shard in range(threads):
                if by_shard:
                    histogram.add(total, histograms.private[turn % 2, shard], columns, low, high)
                else:
                    rows = partition.rows[bounds[shard, node, 0] : bounds[shard, node, 1]]
                    histogram.accumulate(total, data, pairs, rows, wanted, low, high)
            low = high
        turn += 1 if by_shard else 2

    if wire is not None:  # noqa: SIM102 (Numba drops only a plain test for None from the code)
        if not exchange_sums(rank, threads, histograms.signals, wire, nodes, first_node, stop_node):
            return False
    for node in range(first_node, stop_node):
        if nodes[node].source == DERIVED:
            sibling = histogram_pool[nodes[sibling_of(node)].slot]
            histogram.subtract(histogram_pool[nodes[node].slot], sibling, columns, first, stop)
    return True
