"""Values to bin numbers."""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, Team, kernel, u64
from boostjit._jit.intrinsics import less_mask
from boostjit.data.bins import NO_DEFAULT, Bins
from boostjit.data.values import DenseValues, SparseValues, Values

_FEATURES_PER_TASK = 32
_ROWS_PER_TASK = 4096


class BinnedFeature(NamedTuple):
    """One feature's bin in every row, or only in the `rows` where it isn't `default`."""

    bins: Array
    rows: Array | None
    default: int
    num_bins: int  # counts the missing bin only if some row is in it


def bin_features(values: Values, all_bins: list[Bins], team: Team) -> list[BinnedFeature]:
    if isinstance(values, SparseValues):
        return [_bin_sparse(values, f, bins) for f, bins in enumerate(all_bins)]
    X_binned = _bin_dense(values, all_bins, team)

    def describe(start: int, stop: int) -> list[BinnedFeature]:
        return [_without_default(X_binned[f], all_bins[f]) for f in range(start, stop)]

    groups = team.map_ranges(describe, len(all_bins), 1 + 2**20 // max(1, values.num_rows))
    return [feature for group in groups for feature in group]


def _bin_dense(values: DenseValues, all_bins: list[Bins], team: Team) -> Array:
    X_binned = np.empty((len(all_bins), values.num_rows), np.uint16)
    edges = np.concatenate([bins.edges for bins in all_bins])
    bounds = np.cumsum([0] + [len(bins.edges) for bins in all_bins])

    def bin_rows(start: int, stop: int) -> None:
        for first in range(0, len(all_bins), _FEATURES_PER_TASK):
            features = np.arange(first, min(first + _FEATURES_PER_TASK, len(all_bins)))
            block = values.read(features, slice(start, stop))
            _bin_block(block, edges, bounds[first:], X_binned[first:], start)

    team.map_ranges(bin_rows, values.num_rows, _ROWS_PER_TASK)
    return X_binned


def _without_default(column: Array, bins: Bins) -> BinnedFeature:
    num_bins = max(bins.missing, int(column.max(initial=0)) + 1)
    if bins.default == NO_DEFAULT:
        return BinnedFeature(column, None, NO_DEFAULT, num_bins)
    rows = np.flatnonzero(column != bins.default)
    num_bins = max(num_bins, bins.default + 1)
    return BinnedFeature(column[rows], rows.astype(np.uint32), bins.default, num_bins)


def _bin_sparse(values: SparseValues, feature: int, bins: Bins) -> BinnedFeature:
    rows, stored, unstored = values.entries(feature)
    block = np.append(stored, unstored)[None]
    binned = np.empty(block.shape, np.uint16)
    _bin_block(block, bins.edges, np.array([0, len(bins.edges)]), binned, 0)
    column, default = binned[0, :-1], int(binned[0, -1])
    kept = column != default
    num_bins = max(bins.missing, int(binned.max()) + 1)
    return BinnedFeature(column[kept], rows[kept].astype(np.uint32), default, num_bins)


@kernel
def _bin_block(block: Array, edges: Array, bounds: Array, X_binned: Array, start: int) -> None:
    """Bisect all rows in lockstep: there is no branch to mispredict and no load to wait for."""
    count = u64(block.shape[1])
    for f in range(len(block)):
        values, out = block[f], X_binned[f, start:]
        num_edges = bounds[f + 1] - bounds[f]
        for i in range(count):
            out[i] = 0
        size = num_edges
        while size > 1:
            half = size // 2
            probe = u64(bounds[f] + half - 1)
            for i in range(count):
                out[i] += half & less_mask(edges[probe + out[i]], values[i])
            size -= half
        for i in range(count):
            out[i] = num_edges if np.isnan(values[i]) else out[i]
