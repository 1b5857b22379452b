"""Histogram arithmetic on a range of columns: clearing, adding, subtracting and accumulating rows.

A histogram is an array of shape (planes, cells), with a cell for each code of each column. See
cells.py for a cell, and data/binning/storage.py for codes, tiles and the three kinds of column.
Every function here works on the columns from `first` up to `stop`.
"""

from typing import TypeAlias

from boostjit._jit import Array, helper, inline, u64
from boostjit._jit.intrinsics import load_word, prefetch, prevent_hoisting
from boostjit.data.binning.storage import NARROW_CELLS, TILE_COLUMNS, ByRow
from boostjit.tree.histogram.coarse import ROWS_PER_FLUSH, add_to_cell, flush, load_addend
from boostjit.tree.histogram.vectors import (
    CellValue,
    add_cells,
    load_cell,
    store_cell,
    subtract_cells,
)

_PREFETCH_DISTANCE = 24  # in rows
_WIDE_BATCH_SIZE = 256  # in rows
_ALL_BYTES = 0xFF  # a mask with a bit for each byte of a word

_Addend: TypeAlias = CellValue | int  # see `load_addend`


@helper
def clear(histogram: Array, columns: Array, first: int, stop: int) -> None:
    """Set the cells of `histogram` to zero."""
    for plane in range(len(histogram)):
        cells = histogram[plane]
        for column in range(first, stop):
            start = u64(columns[column].first_cell)
            for cell in range(start, start + u64(columns[column].num_codes)):
                cells[cell].grad = 0
                cells[cell].packed = 0


@helper
def add(histogram: Array, other: Array, columns: Array, first: int, stop: int) -> None:
    """Add `other` to `histogram`."""
    _add_with_sign(histogram, other, 1, columns, first, stop)


@helper
def subtract(histogram: Array, other: Array, columns: Array, first: int, stop: int) -> None:
    """Subtract `other` from `histogram`."""
    _add_with_sign(histogram, other, -1, columns, first, stop)


@inline
def _add_with_sign(
    histogram: Array, other: Array, sign: int, columns: Array, first: int, stop: int
) -> None:
    for plane in range(len(histogram)):
        cells = histogram[plane]
        other_cells = other[plane]
        for column in range(first, stop):
            start = u64(columns[column].first_cell)
            for cell in range(start, start + u64(columns[column].num_codes)):
                own = load_cell(cells, cell)
                others = load_cell(other_cells, cell)
                result = add_cells(own, others) if sign > 0 else subtract_cells(own, others)
                store_cell(cells, cell, result)


@inline
def end_of_tile(num_narrow: int, column: int, stop: int) -> int:
    """Return where the tile of `column` ends, at `stop` at the latest.

    The last tile takes in the columns that aren't narrow.
    """
    end = column - column % TILE_COLUMNS + TILE_COLUMNS
    return end if end < num_narrow and end < stop else stop


@helper
def accumulate(
    thread: int,
    histogram: Array,
    small_cells: Array | None,
    data: ByRow,
    pairs: Array,
    rows: Array,
    is_used: Array,
    first: int,
    stop: int,
) -> None:
    """Add the gradient `pairs` of `rows` to the cells of their codes.

    A column whose `is_used` is False may be skipped. For coarse pairs, `small_cells` has a tile of
    zeros for each thread.
    """
    columns = data.columns
    first_wide = data.num_narrow
    first_sparse = first_wide + data.wide.shape[1]
    stop_narrow = min(stop, first_wide)
    for plane in range(len(histogram)):
        cells = histogram[plane]
        plane_pairs = pairs[plane]

        for tile in range(first - first % TILE_COLUMNS, stop_narrow, TILE_COLUMNS):
            mask = 0
            for column in range(max(tile, first), min(tile + TILE_COLUMNS, stop_narrow)):
                mask |= is_used[column] << (column - tile)
            if mask:
                is_last_tile = tile + TILE_COLUMNS >= first_wide
                row_bytes = data.last_tile_bytes if is_last_tile else TILE_COLUMNS
                codes = data.tiles[tile * data.num_rows :]
                tile_cells = cells[tile * NARROW_CELLS :]
                if small_cells is None:
                    _accumulate_tile(tile_cells, codes, row_bytes, mask, plane_pairs, rows)
                else:
                    own = small_cells[thread]
                    for start in range(0, len(rows), ROWS_PER_FLUSH):
                        batch = rows[start : start + ROWS_PER_FLUSH]
                        _accumulate_tile(own, codes, row_bytes, mask, plane_pairs, batch)
                        flush(own, tile_cells, columns[tile : tile + TILE_COLUMNS], mask)

        wide_start = max(first, first_wide)
        wide_stop = min(stop, first_sparse)
        if wide_start < wide_stop:
            _accumulate_wide(cells, data, wide_start, wide_stop, plane_pairs, rows)

        if stop > first_sparse and len(data.row_cells):
            first_cell = columns[first].first_cell
            stop_cell = columns[stop].first_cell
            _accumulate_sparse(cells, data, first_cell, stop_cell, plane_pairs, rows)


@helper
def _accumulate_tile(
    cells: Array, codes: Array, row_bytes: int, mask: int, pairs: Array, rows: Array
) -> None:
    """Accumulate those of a tile's narrow columns that have a bit in `mask`, which isn't 0."""
    if len(rows) == 0:
        return
    while not mask & 1:
        mask >>= 1
        cells = cells[NARROW_CELLS:]
        codes = codes[1:]
    # Each call is inlined, so the first gets a loop that never looks beyond two words.
    if mask < 1 << 16 and not mask & (mask + 1):
        _accumulate_rows(cells, codes, row_bytes, mask & 0xFFFF, False, pairs, rows)
    else:
        _accumulate_rows(cells, codes, row_bytes, mask, True, pairs, rows)


@inline
def _accumulate_rows(
    cells: Array, codes: Array, row_bytes: int, mask: int, has_gaps: bool, pairs: Array, rows: Array
) -> None:
    """Accumulate the columns in `mask`. Without `has_gaps`, its first 0 is their end.

    Training spends most of its time in this loop. Each row is loaded, as four words of eight codes,
    before the stores of the previous row. Some processors hold a load back until the address of
    every earlier store is known, which makes a byte-by-byte loop three times slower.
    """
    last = len(rows) - 1
    next_row = _load_row(cells, codes, row_bytes, pairs, u64(rows[0]))
    for i in range(len(rows)):
        row_ahead = u64(rows[u64(min(i + _PREFETCH_DISTANCE, last))])
        prefetch(codes, row_ahead * u64(row_bytes))
        prefetch(pairs, row_ahead)
        addend, word_0, word_1, word_2, word_3 = next_row
        next_row = _load_row(cells, codes, row_bytes, pairs, u64(rows[u64(min(i + 1, last))]))
        tile_cells = prevent_hoisting(cells, row_ahead)
        _add_word(tile_cells, 0, word_0, mask, has_gaps, addend)
        _add_word(tile_cells, 8, word_1, mask, has_gaps, addend)
        _add_word(tile_cells, 16, word_2, mask, has_gaps, addend)
        _add_word(tile_cells, 24, word_3, mask, has_gaps, addend)


@inline
def _load_row(
    cells: Array, codes: Array, row_bytes: int, pairs: Array, row: int
) -> tuple[_Addend, int, int, int, int]:
    """Return what a row adds to `cells`, and then its codes in a tile as four words."""
    start = row * u64(row_bytes)
    word_0 = load_word(codes, start)
    word_1 = load_word(codes, start + u64(8))
    word_2 = load_word(codes, start + u64(16))
    word_3 = load_word(codes, start + u64(24))
    return load_addend(pairs, row, cells), word_0, word_1, word_2, word_3


@inline
def _add_word(
    cells: Array, first: int, word: int, mask: int, has_gaps: bool, addend: _Addend
) -> None:
    """Add one row to the eight columns from `first` on, whose codes are the bytes of `word`."""
    byte_mask = (mask >> first) & _ALL_BYTES
    if byte_mask == _ALL_BYTES:  # passed as a constant, the mask leaves no tests in the loop
        _add_bytes(cells, first, word, _ALL_BYTES, has_gaps, addend)
    elif byte_mask:
        _add_bytes(cells, first, word, byte_mask, has_gaps, addend)


@inline
def _add_bytes(
    cells: Array, first: int, word: int, byte_mask: int, has_gaps: bool, addend: _Addend
) -> None:
    for byte in range(8):
        if (byte_mask >> byte) & 1:
            code = (word >> u64(8 * byte)) & u64(0xFF)
            add_to_cell(cells, u64((first + byte) * NARROW_CELLS) + code, addend)
        elif not has_gaps:
            return


@inline
def _accumulate_wide(
    cells: Array, data: ByRow, first: int, stop: int, pairs: Array, rows: Array
) -> None:
    """Accumulate wide columns: prefetch a batch of rows, then go through it a column at a time."""
    for start in range(0, len(rows), _WIDE_BATCH_SIZE):
        batch = rows[start : start + _WIDE_BATCH_SIZE]
        for i in range(u64(len(batch))):
            prefetch(data.wide, u64(batch[i]) * u64(data.wide.shape[1]))
            prefetch(pairs, u64(batch[i]))
        for column in range(u64(first), u64(stop)):
            column_cells = cells[data.columns[column].first_cell :]
            wide_column = column - u64(data.num_narrow)
            for i in range(u64(len(batch))):
                row = u64(batch[i])
                code = u64(data.wide[row, wide_column])
                add_to_cell(column_cells, code, load_addend(pairs, row, cells))


@inline
def _accumulate_sparse(
    cells: Array, data: ByRow, first_cell: int, stop_cell: int, pairs: Array, rows: Array
) -> None:
    """Accumulate the rows' sparse entries whose cells lie from `first_cell` up to `stop_cell`."""
    last = len(rows) - 1
    for i in range(len(rows)):
        # Prefetch in two stages, since the address of a row's entries must be loaded first.
        prefetch(data.row_starts, u64(rows[u64(min(i + 2 * _PREFETCH_DISTANCE, last))]))
        row_ahead = u64(rows[u64(min(i + _PREFETCH_DISTANCE, last))])
        prefetch(data.row_cells, u64(data.row_starts[row_ahead]))
        prefetch(pairs, row_ahead)

        row = u64(rows[u64(i)])
        addend = load_addend(pairs, row, cells)
        for entry in range(u64(data.row_starts[row]), u64(data.row_starts[row + u64(1)])):
            cell = data.row_cells[entry]
            if first_cell <= cell < stop_cell:
                add_to_cell(cells, u64(cell), addend)
