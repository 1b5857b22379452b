"""Finding each value's bin among a feature's edges.

An even grid over the edges says where to start, which for most features leaves one or two steps of
bisection instead of eight. The grid is monotone in floating point too, so the result is exact.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, Record, helper, inline, kernel, u64
from boostjit._jit.intrinsics import less_mask

_SQUARES_PER_EDGE = 8

_GRID = np.dtype(
    [
        *((name, np.int64) for name in ("first_edge", "num_edges", "first_square", "window")),
        *((name, np.float64) for name in ("origin", "density", "last_square")),
    ]
)


class BinLookup(NamedTuple):
    grids: Array  # one for each feature; `window` is the most bins that one square touches
    edges: Array
    starts: Array  # for each square, the first bin of its window


def make_bin_lookup(all_edges: Sequence[Array]) -> BinLookup:
    """Each feature's edges must ascend, and end in infinity."""
    grids = np.zeros(len(all_edges), _GRID)
    grids["num_edges"] = sizes = np.array([len(edges) for edges in all_edges], np.int64)
    grids["first_edge"] = np.cumsum(sizes) - sizes
    grids["first_square"] = grids["first_edge"] * _SQUARES_PER_EDGE
    edges = np.concatenate([np.empty(0), *all_edges])
    lookup = BinLookup(grids, edges, np.zeros(len(edges) * _SQUARES_PER_EDGE, np.uint32))
    _lay_grids(lookup)
    return lookup


@inline
def _square(grid: Record, value: float) -> int:
    position = (value - grid.origin) * grid.density
    position = position if position > 0 else 0.0  # NaN too
    return np.int32(position if position < grid.last_square else grid.last_square)  # type: ignore[return-value]


@kernel
def _lay_grids(lookup: BinLookup) -> None:
    for grid in lookup.grids:
        edges, starts = lookup.edges[grid.first_edge :], lookup.starts[grid.first_square :]
        inner, squares = grid.num_edges - 1, grid.num_edges * _SQUARES_PER_EDGE
        if inner > 1 and 1e-300 < edges[inner - 1] - edges[0] < np.inf:
            grid.origin, grid.last_square = edges[0], squares - 1
            grid.density = squares / (edges[inner - 1] - edges[0])
        below, grid.window = 0, 1
        for square in range(squares):
            starts[square] = below
            while below < inner and _square(grid, edges[below]) == square:
                below += 1
            grid.window = max(grid.window, below - starts[square] + 1)
        for square in range(squares):
            starts[square] = min(starts[square], grid.num_edges - grid.window)


@helper
def find_bins_of(lookup: BinLookup, feature: int, values: Array, out: Array) -> None:
    """Bisect all rows in lockstep: there is no branch to mispredict and no load to wait for."""
    grid, count = lookup.grids[feature], u64(len(values))
    edges, starts = lookup.edges[grid.first_edge :], lookup.starts[grid.first_square :]
    if grid.num_edges == 2:  # an indicator, of which sparse data has thousands
        edge = edges[0]
        for i in range(count):
            out[i] = 2 if np.isnan(values[i]) else values[i] > edge
        return
    for i in range(count):
        out[i] = _square(grid, values[i])
    for i in range(count):
        out[i] = starts[out[i]]
    size, missing = grid.window, grid.num_edges
    while size > 1:
        half = size // 2
        for i in range(count):
            out[i] += half & less_mask(edges[u64(half - 1) + out[i]], values[i])
        size -= half
    for i in range(count):
        out[i] = missing if np.isnan(values[i]) else out[i]
