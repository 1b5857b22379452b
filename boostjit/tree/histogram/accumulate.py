"""Sums of gradients, hessians and rows for every code of a range of columns.

A histogram is an array of CELLs of shape (planes, cells); see `fixed_point` and `data.storage`.
"""

from boostjit._jit import Array, helper, inline, u64
from boostjit._jit.intrinsics import add_pair, anchored, load_word, prefetch
from boostjit.data.binning.storage import NARROW_CELLS, TILE_COLUMNS, ByRow

_ROWS_AHEAD = 24
_BATCH = 256


@helper
def clear(histogram: Array, columns: Array, first: int, stop: int) -> None:
    for plane in range(len(histogram)):
        cells = histogram[plane]
        for column in range(first, stop):
            start = u64(columns[column].first_cell)
            for cell in range(start, start + u64(columns[column].num_codes)):
                cells[cell].grad = 0
                cells[cell].hess = 0


@inline
def _add_signed(
    histogram: Array, other: Array, sign: int, columns: Array, first: int, stop: int
) -> None:
    for plane in range(len(histogram)):
        cells, others = histogram[plane], other[plane]
        for column in range(first, stop):
            start = u64(columns[column].first_cell)
            for cell in range(start, start + u64(columns[column].num_codes)):
                cells[cell].grad += sign * others[cell].grad
                cells[cell].hess += sign * others[cell].hess


@helper
def add(histogram: Array, other: Array, columns: Array, first: int, stop: int) -> None:
    _add_signed(histogram, other, 1, columns, first, stop)


@helper
def subtract(histogram: Array, other: Array, columns: Array, first: int, stop: int) -> None:
    _add_signed(histogram, other, -1, columns, first, stop)


@inline
def end_of_tile(data: ByRow, column: int, stop: int) -> int:
    """Return where the tile of `column` ends. The last takes in the columns that aren't narrow."""
    end = column - column % TILE_COLUMNS + TILE_COLUMNS
    return min(end, stop) if end < data.num_narrow else stop


@helper
def accumulate(
    histogram: Array, data: ByRow, pairs: Array, rows: Array, wanted: Array, first: int, stop: int
) -> None:
    """Add `rows` to the columns from `first` to `stop`. Those not `wanted` may be skipped."""
    first_wide, first_sparse = data.num_narrow, data.num_narrow + data.wide.shape[1]
    for plane in range(len(histogram)):
        cells, plane_pairs = histogram[plane], pairs[plane]
        for tile in range(first - first % TILE_COLUMNS, min(stop, first_wide), TILE_COLUMNS):
            mask = 0
            for column in range(max(tile, first), min(tile + TILE_COLUMNS, stop, first_wide)):
                mask |= wanted[column] << (column - tile)
            if mask:
                width = TILE_COLUMNS if tile + TILE_COLUMNS < first_wide else data.last_tile_bytes
                codes = data.tiles[tile * data.num_rows :]
                _add_tile(cells[tile * NARROW_CELLS :], codes, width, mask, plane_pairs, rows)
        low, high = max(first, first_wide), min(stop, first_sparse)
        if low < high:
            _add_wide(cells, data, low, high, plane_pairs, rows)
        if stop > first_sparse and len(data.row_cells):
            low, high = data.columns[first].first_cell, data.columns[stop].first_cell
            _add_sparse(cells, data, low, high, plane_pairs, rows)


@inline
def _add_bytes(cells: Array, first: int, word: int, wanted: int, grad: int, hess: int) -> None:
    for byte in range(8):
        if (wanted >> byte) & 1:
            code = (word >> u64(8 * byte)) & u64(0xFF)
            add_pair(cells, u64((first + byte) * NARROW_CELLS) + code, grad, hess)


@inline
def _add_word(cells: Array, first: int, word: int, mask: int, grad: int, hess: int) -> None:
    wanted = (mask >> first) & 0xFF
    if wanted == 0xFF:  # as a constant, it leaves no tests in the loop
        _add_bytes(cells, first, word, 0xFF, grad, hess)
    elif wanted:
        _add_bytes(cells, first, word, wanted, grad, hess)


@inline
def _load_row(codes: Array, width: int, pairs: Array, row: int) -> tuple[int, ...]:
    at = row * u64(width)
    first, second = load_word(codes, at), load_word(codes, at + u64(8))
    third, fourth = load_word(codes, at + u64(16)), load_word(codes, at + u64(24))
    return pairs[row].grad, pairs[row].hess, first, second, third, fourth


@helper
def _add_tile(cells: Array, codes: Array, width: int, mask: int, pairs: Array, rows: Array) -> None:
    """The loop that training spends most of its time in.

    A row is loaded before the stores of the row before it. Some processors hold a load back until
    every earlier store's address is known, which makes a byte-by-byte loop three times slower.
    """
    last = len(rows) - 1
    if last < 0:
        return
    upcoming = _load_row(codes, width, pairs, u64(rows[0]))
    for i in range(len(rows)):
        ahead = u64(rows[u64(min(i + _ROWS_AHEAD, last))])
        prefetch(codes, ahead * u64(width))
        prefetch(pairs, ahead)
        grad, hess, first, second, third, fourth = upcoming
        upcoming = _load_row(codes, width, pairs, u64(rows[u64(min(i + 1, last))]))
        tile = anchored(cells, ahead)
        _add_word(tile, 0, first, mask, grad, hess)
        _add_word(tile, 8, second, mask, grad, hess)
        _add_word(tile, 16, third, mask, grad, hess)
        _add_word(tile, 24, fourth, mask, grad, hess)


@inline
def _add_wide(cells: Array, data: ByRow, first: int, stop: int, pairs: Array, rows: Array) -> None:
    """Go a column at a time through a batch of rows, which has been fetched as a whole."""
    for start in range(0, len(rows), _BATCH):
        batch = rows[start : start + _BATCH]
        for i in range(u64(len(batch))):
            prefetch(data.wide, u64(batch[i]) * u64(data.wide.shape[1]))
            prefetch(pairs, u64(batch[i]))
        for column in range(u64(first), u64(stop)):
            own, at = cells[data.columns[column].first_cell :], column - u64(data.num_narrow)
            for i in range(u64(len(batch))):
                row = u64(batch[i])
                add_pair(own, u64(data.wide[row, at]), pairs[row].grad, pairs[row].hess)


@inline
def _add_sparse(cells: Array, data: ByRow, low: int, high: int, pairs: Array, rows: Array) -> None:
    """Add to those of the rows' cells that lie from `low` to `high`."""
    last = len(rows) - 1
    for i in range(len(rows)):
        prefetch(data.row_starts, u64(rows[u64(min(i + 2 * _ROWS_AHEAD, last))]))
        ahead = u64(rows[u64(min(i + _ROWS_AHEAD, last))])
        prefetch(data.row_cells, u64(data.row_starts[ahead]))
        prefetch(pairs, ahead)
        row = u64(rows[u64(i)])
        grad, hess = pairs[row].grad, pairs[row].hess
        for entry in range(u64(data.row_starts[row]), u64(data.row_starts[row + u64(1)])):
            if low <= data.row_cells[entry] < high:
                add_pair(cells, u64(data.row_cells[entry]), grad, hess)
