"""Finding each value's bin among a feature's edges, faster than by a plain binary search.

The range of a feature's edges is divided into buckets of equal width. A value's bucket is found by
one multiplication, and gives a short window of bins to search. For most features that leaves one
or two rounds of bisection instead of eight. The mapping from values to buckets is monotone in
floating point too, so the result is exact.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, Record, helper, inline, kernel, u64
from boostjit._jit.intrinsics import less_mask

_BUCKETS_PER_EDGE = 8
# Edges that span less than this all go in one bucket, since the scale could overflow.
_MIN_SPAN = 1e-300

# One feature's buckets.
_GRID = np.dtype(
    [
        ("first_edge", np.int64),  # where its edges start in `BinLookup.edges`
        ("num_edges", np.int64),  # including the last, which is infinity
        ("first_bucket", np.int64),  # where its buckets start in `BinLookup.window_starts`
        ("window_size", np.int64),  # the most bins that any one bucket overlaps
        ("origin", np.float64),  # the value at which bucket 0 starts
        ("scale", np.float64),  # buckets per unit of value
        ("last_bucket", np.float64),  # the highest bucket's index
    ]
)


class BinLookup(NamedTuple):
    """The bin edges of several features, indexed for `look_up_bins`."""

    grids: Array  # (features,) _GRID
    edges: Array  # (all edges,) float64: the features' edges, concatenated
    window_starts: Array  # (all buckets,) uint32: the first bin of each bucket's search window


def make_bin_lookup(all_edges: Sequence[Array]) -> BinLookup:
    """Build the lookup for each feature's edges, which must ascend and end in infinity."""
    num_edges = np.array([len(edges) for edges in all_edges], np.int64)
    grids = np.zeros(len(all_edges), _GRID)
    grids["num_edges"] = num_edges
    grids["first_edge"] = np.cumsum(num_edges) - num_edges
    grids["first_bucket"] = grids["first_edge"] * _BUCKETS_PER_EDGE
    edges = np.concatenate([np.empty(0), *all_edges])
    window_starts = np.zeros(len(edges) * _BUCKETS_PER_EDGE, np.uint32)
    lookup = BinLookup(grids, edges, window_starts)
    _fill_buckets(lookup)
    return lookup


@inline
def _bucket_of(grid: Record, value: float) -> int:
    """Return a value's bucket, clipped to the grid. NaN goes to bucket 0."""
    position = (value - grid.origin) * grid.scale
    position = position if position > 0 else 0.0
    position = position if position < grid.last_bucket else grid.last_bucket
    return np.int32(position)  # type: ignore[return-value]


@kernel
def _fill_buckets(lookup: BinLookup) -> None:
    """Compute each feature's scale and window size, and where each bucket's window starts."""
    for grid in lookup.grids:
        edges = lookup.edges[grid.first_edge :]
        window_starts = lookup.window_starts[grid.first_bucket :]
        num_inner_edges = grid.num_edges - 1  # all but the last
        num_buckets = grid.num_edges * _BUCKETS_PER_EDGE

        # Without a usable span the scale stays 0, which puts every value in bucket 0.
        span = edges[num_inner_edges - 1] - edges[0] if num_inner_edges > 1 else 0.0
        if _MIN_SPAN < span < np.inf:
            grid.origin = edges[0]
            grid.scale = num_buckets / span
            grid.last_bucket = num_buckets - 1

        edge = 0
        grid.window_size = 1
        for bucket in range(num_buckets):
            window_starts[bucket] = edge
            while edge < num_inner_edges and _bucket_of(grid, edges[edge]) == bucket:
                edge += 1
            grid.window_size = max(grid.window_size, edge - window_starts[bucket] + 1)

        # All windows have the same size, so move back those that would end past the last bin.
        for bucket in range(num_buckets):
            window_starts[bucket] = min(window_starts[bucket], grid.num_edges - grid.window_size)


@helper
def look_up_bins(lookup: BinLookup, feature: int, values: Array, out: Array) -> None:
    """Write the bin of each of one feature's `values` to `out`. NaN gets the missing bin.

    Each round of the bisection is a loop over all values, so there is no branch to mispredict and
    no load that has to wait for the one before it.
    """
    grid = lookup.grids[feature]
    edges = lookup.edges[grid.first_edge :]
    window_starts = lookup.window_starts[grid.first_bucket :]
    count = u64(len(values))

    if grid.num_edges == 2:
        # A fast path for indicators, of which sparse data has thousands.
        edge = edges[0]
        for i in range(count):
            out[i] = 2 if np.isnan(values[i]) else values[i] > edge
        return

    for i in range(count):
        out[i] = _bucket_of(grid, values[i])
    for i in range(count):
        out[i] = window_starts[out[i]]

    # The bin of `values[i]` is among the `window_size` bins from `out[i]` on.
    window_size = grid.window_size
    missing_bin = grid.num_edges
    while window_size > 1:
        half = window_size // 2
        for i in range(count):
            out[i] += half & less_mask(edges[u64(half - 1) + out[i]], values[i])
        window_size -= half

    for i in range(count):
        out[i] = missing_bin if np.isnan(values[i]) else out[i]
