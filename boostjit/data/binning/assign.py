"""Assigning every value of every feature to its bin."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from boostjit._jit import Array, kernel, u64
from boostjit._parallel import ThreadPool
from boostjit.data.binning.edges import NO_DEFAULT, Bins
from boostjit.data.binning.lookup import BinLookup, look_up_bins, make_bin_lookup
from boostjit.data.values import DenseValues, SparseValues, Values

# Dense values are read and binned in blocks of about this size.
_FEATURES_PER_BLOCK = 32
_VALUES_PER_BLOCK = 2**16
# About how many values a thread takes at a time, when it works on whole columns.
_VALUES_PER_TASK = 2**20


class BinnedFeature(NamedTuple):
    """One feature's bin in each row. Rows in the default bin, if there is one, are left out."""

    bins: Array  # (stored rows,) uint8 or uint16: the bin of each stored row
    rows: Array | None  # (stored rows,) uint32, ascending; None if every row is stored
    default_bin: int  # the bin of the rows that are left out; NO_DEFAULT if `rows` is None
    num_bins: int  # includes the missing bin only if some row is in it


def bin_features(values: Values, all_bins: list[Bins], pool: ThreadPool) -> list[BinnedFeature]:
    """Return every feature's binned values, given each feature's `Bins`."""
    lookup = make_bin_lookup([bins.edges for bins in all_bins])
    if isinstance(values, SparseValues):
        return values.map_features(
            lambda feature: _bin_sparse_feature(values, lookup, feature, all_bins[feature]), pool
        )

    dtype = _smallest_dtype(max(bins.missing_bin for bins in all_bins))
    X_binned = np.empty((len(all_bins), values.num_rows), dtype)
    _bin_dense_values(values, lookup, X_binned, pool)

    def drop_default_rows(start: int, stop: int) -> list[BinnedFeature]:
        return [_drop_default_rows(X_binned[f], all_bins[f]) for f in range(start, stop)]

    groups = pool.map_ranges(drop_default_rows, len(all_bins), columns_per_task(values.num_rows))
    return [feature for group in groups for feature in group]


def columns_per_task(num_rows: int) -> int:
    """Return how many whole columns of `num_rows` rows a thread should take at a time."""
    return 1 + _VALUES_PER_TASK // max(1, num_rows)


def _smallest_dtype(highest_bin: int) -> DTypeLike:
    return np.uint8 if highest_bin < 256 else np.uint16


def _bin_dense_values(
    values: DenseValues, lookup: BinLookup, X_binned: Array, pool: ThreadPool
) -> None:
    """Fill `X_binned`, of shape (features, rows), with the bin of every value."""
    num_features = len(X_binned)

    def bin_rows(start: int, stop: int) -> None:
        buffer = np.empty(stop - start, np.uint32)
        for first in range(0, num_features, _FEATURES_PER_BLOCK):
            features = np.arange(first, min(first + _FEATURES_PER_BLOCK, num_features))
            block = values.read(features, slice(start, stop))
            _bin_block(lookup, first, block, buffer, X_binned[first:], start)

    rows_per_block = _VALUES_PER_BLOCK // min(num_features, _FEATURES_PER_BLOCK)
    pool.map_ranges(bin_rows, values.num_rows, rows_per_block)


def _drop_default_rows(row_bins: Array, bins: Bins) -> BinnedFeature:
    """Build a `BinnedFeature` from a feature's bin in every row."""
    num_bins = max(bins.missing_bin, int(row_bins.max(initial=0)) + 1)
    if bins.default_bin == NO_DEFAULT:
        return BinnedFeature(row_bins, rows=None, default_bin=NO_DEFAULT, num_bins=num_bins)
    rows = np.flatnonzero(row_bins != bins.default_bin)
    return BinnedFeature(
        bins=row_bins[rows],
        rows=rows.astype(np.uint32),
        default_bin=bins.default_bin,
        num_bins=max(num_bins, bins.default_bin + 1),
    )


def _bin_sparse_feature(
    values: SparseValues, lookup: BinLookup, feature: int, bins: Bins
) -> BinnedFeature:
    """Bin one column of a sparse matrix. Its default bin is always that of the implicit value."""
    rows, stored_values, implicit_value = values.entries(feature)
    row_bins = np.empty(len(rows), _smallest_dtype(bins.missing_bin))
    buffer = np.empty(len(rows), np.uint32)
    _bin_block(lookup, feature, stored_values[np.newaxis], buffer, row_bins[np.newaxis], 0)

    default_bin = int(bins.edges.searchsorted(implicit_value))
    is_non_default = row_bins != default_bin
    if not is_non_default.all():
        rows = rows[is_non_default]
        row_bins = row_bins[is_non_default]
    rows = rows.view(np.uint32) if rows.dtype == np.int32 else rows.astype(np.uint32)
    num_bins = max(bins.missing_bin, int(row_bins.max(initial=default_bin)) + 1)
    return BinnedFeature(row_bins, rows, default_bin, num_bins)


@kernel
def _bin_block(
    lookup: BinLookup, first_feature: int, block: Array, buffer: Array, out: Array, first_row: int
) -> None:
    """Write the bin of `block[f, i]`, of feature `first_feature + f`, to `out[f, first_row + i]`.

    `buffer` is uint32 scratch space with one item for each row of the block.
    """
    for f in range(len(block)):
        look_up_bins(lookup, first_feature + f, block[f], buffer)
        row_bins = out[f, first_row:]
        for i in range(u64(len(buffer))):
            row_bins[i] = buffer[i]
