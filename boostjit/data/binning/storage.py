"""Binned data as kernels read it: by column to route rows, and by row to build histograms.

A stored column holds a *code* for each row. For a plain feature the code is the bin. Features
with a default bin leave it out, and share code 0 for "all at their default":

    code       0      1   2   3      4   5
    meaning    –     ── feature a ── ─ b ─      a has 4 bins, b has 3

A histogram has one cell for each code of each column. Columns come in three kinds, in this order:
narrow (a byte a row), wide (two bytes), and sparse (only the rows whose code isn't 0).
"""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, aligned_zeros, kernel
from boostjit._parallel import ThreadPool
from boostjit.data.binning.assign import BinnedFeature
from boostjit.data.binning.bundles import NARROW_CODES, SPARSE_SHARE
from boostjit.data.binning.edges import NO_DEFAULT, Bins
from boostjit.data.schema import Schema

TILE_COLUMNS = 32
# A constant distance lets the histogram loop address cells with no loads. It is a little over
# 256, so that the first cells of all columns don't compete for the same sets of the cache.
NARROW_CELLS = NARROW_CODES + 4
_MIN_SPARSE_COLUMNS = 8  # fewer don't repay a second pass over the rows

FEATURE = np.dtype(
    [
        ("index", np.int64),  # in the schema
        ("column", np.int64),
        ("first_code", np.int64),
        ("num_bins", np.int64),
        ("missing_bin", np.int64),  # equals num_bins if no row is missing
        ("default_bin", np.int64),
        ("categorical", np.bool_),
    ],
    align=True,
)
COLUMN = np.dtype(
    [(name, np.int64) for name in ("first_cell", "num_codes", "first_feature", "first_entry")]
)


class ByColumn(NamedTuple):
    features: Array  # FEATURE records, ordered by column
    columns: Array  # COLUMN records, and one more that marks the end
    narrow: Array  # (columns, rows)
    wide: Array  # (columns, rows)
    entry_rows: Array  # of the sparse columns, ascending within each
    entry_codes: Array


class ByRow(NamedTuple):
    columns: Array
    num_rows: int
    num_narrow: int
    tiles: Array  # narrow codes, 32 columns at a time, each tile row-major
    last_tile_bytes: int  # per row: a power of two, so that no row straddles cache lines
    wide: Array  # (rows, columns)
    row_starts: Array  # the sparse columns in CSR form; empty if there are none
    row_cells: Array


def store_by_column(
    features: list[BinnedFeature],
    bundles: list[list[int]],
    all_bins: list[Bins],
    schema: Schema,
    num_rows: int,
    pool: ThreadPool,
) -> ByColumn:
    narrow, wide, sparse = _sort_by_kind(features, bundles, num_rows)
    entries = [_entries([features[f] for f in bundle]) for bundle in sparse]

    feature_records: list[tuple[int, ...]] = []
    column_records, cell, entry = [], 0, 0
    for column, bundle in enumerate(narrow + wide + sparse):
        members = [features[f] for f in bundle]
        *first_codes, num_codes = _code_bounds(members)
        column_records.append((cell, num_codes, len(feature_records), entry))
        for f, member, code in zip(bundle, members, first_codes, strict=True):
            bins = member.num_bins, all_bins[f].missing, member.default
            feature_records.append((f, column, code, *bins, schema.features[f].categorical))
        cell += NARROW_CELLS if column < len(narrow) else num_codes
        if column >= len(narrow) + len(wide):
            entry += len(entries[column - len(narrow) - len(wide)][0])
    column_records.append((cell, 0, len(feature_records), entry))
    if cell >= 2**32:
        raise ValueError(
            f"The features have {cell:,} bins in all; the limit is 2³². Lower max_bin."
        )

    return ByColumn(
        np.array(feature_records, FEATURE),
        np.array(column_records, COLUMN),
        _dense_codes(features, narrow, np.zeros((len(narrow), num_rows), np.uint8), pool),
        _dense_codes(features, wide, np.zeros((len(wide), num_rows), np.uint16), pool),
        np.concatenate([np.empty(0, np.uint32)] + [rows for rows, _ in entries]),
        np.concatenate([np.empty(0, np.uint16)] + [codes for _, codes in entries]),
    )


def _sort_by_kind(
    features: list[BinnedFeature], bundles: list[list[int]], num_rows: int
) -> tuple[list[list[int]], ...]:
    is_sparse = [sum(len(features[f].bins) for f in b) < SPARSE_SHARE * num_rows for b in bundles]
    enough_sparse = sum(is_sparse) >= _MIN_SPARSE_COLUMNS
    narrow, wide, sparse = [], [], []
    for bundle, rare in zip(bundles, is_sparse, strict=True):
        if rare and enough_sparse:
            sparse.append(bundle)
        elif features[bundle[0]].num_bins > NARROW_CODES:
            wide.append(bundle)
        else:
            narrow.append(bundle)
    return narrow, wide, sparse


def _code_bounds(members: list[BinnedFeature]) -> list[int]:
    """Return each feature's first code in their column, and then the number of codes."""
    if members[0].default == NO_DEFAULT:
        return [0, members[0].num_bins]
    bounds = [1]
    for member in members:
        bounds.append(bounds[-1] + member.num_bins - 1)
    return bounds


def _codes(members: list[BinnedFeature]) -> list[Array]:
    return [
        member.bins.astype(np.uint16) - (member.bins > member.default) + np.uint16(first_code)
        for member, first_code in zip(members, _code_bounds(members), strict=False)
    ]


def _dense_codes(
    features: list[BinnedFeature], bundles: list[list[int]], out: Array, pool: ThreadPool
) -> Array:
    def fill(start: int, stop: int) -> None:
        for column in range(start, stop):
            members = [features[f] for f in bundles[column]]
            if members[0].rows is None:
                out[column] = members[0].bins
                continue
            for member, codes in zip(members, _codes(members), strict=True):
                out[column][member.rows] = codes

    pool.map_ranges(fill, len(bundles), 1 + 2**20 // max(1, out.shape[1]))
    return out


def _entries(members: list[BinnedFeature]) -> tuple[Array, Array]:
    rows = np.concatenate([member.rows for member in members if member.rows is not None])
    codes = np.concatenate(_codes(members))
    if len(members) == 1:
        return rows, codes
    rows, first = np.unique(rows, return_index=True)
    return rows, codes[first]


def store_by_row(stored: ByColumn, pool: ThreadPool) -> ByRow:
    num_narrow, num_rows = stored.narrow.shape
    full_tiles = max(0, num_narrow - 1) // TILE_COLUMNS
    last_bytes = 1 << (num_narrow - full_tiles * TILE_COLUMNS - 1).bit_length() if num_narrow else 0
    # A row is always loaded as a whole tile's width, so the last one needs room behind it.
    size = num_rows * (full_tiles * TILE_COLUMNS + last_bytes) + TILE_COLUMNS
    tiles = aligned_zeros((size,), np.uint8)

    def transpose(start: int, stop: int) -> None:
        for first in range(0, num_narrow, TILE_COLUMNS):
            width = TILE_COLUMNS if first < full_tiles * TILE_COLUMNS else last_bytes
            tile = tiles[first * num_rows :][: num_rows * width].reshape(num_rows, width)
            block = stored.narrow[first : first + TILE_COLUMNS, start:stop]
            tile[start:stop, : len(block)] = block.T

    pool.map_ranges(transpose, num_rows, 8192)

    row_starts, row_cells = np.empty(0, np.int64), np.empty(len(stored.entry_rows), np.uint32)
    if len(row_cells):
        row_starts = np.zeros(num_rows + 1, np.int64)
        np.cumsum(np.bincount(stored.entry_rows, minlength=num_rows), out=row_starts[1:])
        _transpose_entries(stored, row_starts.copy(), row_cells)
    wide = np.ascontiguousarray(stored.wide.T)
    return ByRow(
        stored.columns, num_rows, num_narrow, tiles, last_bytes, wide, row_starts, row_cells
    )


@kernel
def _transpose_entries(stored: ByColumn, next_free: Array, row_cells: Array) -> None:
    columns = stored.columns
    for column in range(len(columns) - 1):
        for entry in range(columns[column].first_entry, columns[column + 1].first_entry):
            row = stored.entry_rows[entry]
            row_cells[next_free[row]] = columns[column].first_cell + stored.entry_codes[entry]
            next_free[row] += 1
