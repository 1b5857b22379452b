"""Values to bin numbers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from boostjit._jit import Array, kernel, u64
from boostjit._parallel import ThreadPool
from boostjit.data.binning.edges import NO_DEFAULT, Bins
from boostjit.data.binning.lookup import BinLookup, find_bins_of, make_bin_lookup
from boostjit.data.values import DenseValues, SparseValues, Values

_FEATURES_PER_TASK = 32
_ROWS_PER_TASK = 2048


class BinnedFeature(NamedTuple):
    """One feature's bin in every row, or only in the `rows` where it isn't `default`."""

    bins: Array
    rows: Array | None
    default: int
    num_bins: int  # counts the missing bin only if some row is in it


def bin_features(values: Values, all_bins: list[Bins], pool: ThreadPool) -> list[BinnedFeature]:
    lookup = make_bin_lookup([bins.edges for bins in all_bins])
    if isinstance(values, SparseValues):
        return values.map_features(lambda f: _bin_sparse(values, lookup, f, all_bins[f]), pool)
    dtype = _dtype_for(max(bins.missing for bins in all_bins))
    X_binned = np.empty((len(all_bins), values.num_rows), dtype)
    _bin_dense(values, lookup, X_binned, pool)

    def describe(start: int, stop: int) -> list[BinnedFeature]:
        return [_without_default(X_binned[f], all_bins[f]) for f in range(start, stop)]

    groups = pool.map_ranges(describe, len(all_bins), 1 + 2**20 // max(1, values.num_rows))
    return [feature for group in groups for feature in group]


def _dtype_for(highest_bin: int) -> DTypeLike:
    return np.uint8 if highest_bin < 256 else np.uint16


def _bin_dense(values: DenseValues, lookup: BinLookup, X_binned: Array, pool: ThreadPool) -> None:
    def bin_rows(start: int, stop: int) -> None:
        found = np.empty(stop - start, np.uint32)
        for first in range(0, len(X_binned), _FEATURES_PER_TASK):
            features = np.arange(first, min(first + _FEATURES_PER_TASK, len(X_binned)))
            block = values.read(features, slice(start, stop))
            _bin_block(lookup, first, block, found, X_binned[first:], start)

    pool.map_ranges(bin_rows, values.num_rows, _ROWS_PER_TASK)


def _without_default(column: Array, bins: Bins) -> BinnedFeature:
    num_bins = max(bins.missing, int(column.max(initial=0)) + 1)
    if bins.default == NO_DEFAULT:
        return BinnedFeature(column, None, NO_DEFAULT, num_bins)
    rows = np.flatnonzero(column != bins.default)
    num_bins = max(num_bins, bins.default + 1)
    return BinnedFeature(column[rows], rows.astype(np.uint32), bins.default, num_bins)


def _bin_sparse(values: SparseValues, lookup: BinLookup, feature: int, bins: Bins) -> BinnedFeature:
    rows, stored, unstored = values.entries(feature)
    column = np.empty(len(stored), _dtype_for(bins.missing))
    _bin_block(lookup, feature, stored[None], np.empty(len(stored), np.uint32), column[None], 0)
    default = int(bins.edges.searchsorted(unstored))
    if not (kept := column != default).all():
        rows, column = rows[kept], column[kept]
    rows = rows.view(np.uint32) if rows.dtype == np.int32 else rows.astype(np.uint32)
    num_bins = max(bins.missing, int(column.max(initial=default)) + 1)
    return BinnedFeature(column, rows, default, num_bins)


@kernel
def _bin_block(
    lookup: BinLookup, first: int, block: Array, found: Array, X_binned: Array, start: int
) -> None:
    """Bin `block`, whose features begin at number `first`, into the rows from `start` on."""
    for f in range(len(block)):
        find_bins_of(lookup, first + f, block[f], found)
        out = X_binned[f, start:]
        for i in range(u64(len(found))):
            out[i] = found[i]
