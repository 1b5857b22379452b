"""Kernels over SciPy's CSR matrices of floats. `table` has checked their indices."""

from typing import Any, NamedTuple

import numpy as np

from boostjit._jit import Array, kernel, u64
from boostjit._parallel import ThreadPool

_ENTRIES_PER_THREAD = 500_000


class Columns(NamedTuple):
    """A matrix in CSC form. Within a column the rows ascend, and none comes twice."""

    starts: Array
    rows: Array
    values: Array


def holds_floats(matrix: Any) -> bool:
    return matrix.format == "csr" and matrix.dtype in (np.float32, np.float64)


def _row_bounds(matrix: Any, start: int, stop: int) -> Array:
    size = min(len(matrix.data), len(matrix.indices))
    return np.asarray(matrix.indptr[start : stop + 1].clip(0, size), np.int64)


def _tidied(matrix: Any) -> Columns:
    matrix.sum_duplicates()
    return Columns(matrix.indptr, matrix.indices, matrix.data)


def to_columns(matrix: Any, pool: ThreadPool) -> Columns:
    """Return a copy by column, made by several threads where that pays."""
    num_rows, num_columns = matrix.shape
    parts = min(pool.size, matrix.nnz // max(_ENTRIES_PER_THREAD, 8 * num_columns))
    if not parts or not holds_floats(matrix):
        return _tidied(matrix.tocsc(copy=True))
    from scipy import sparse

    bounds, cuts = _row_bounds(matrix, 0, num_rows), np.arange(parts + 1) * num_rows // parts
    counts = np.zeros((parts, num_columns), np.int64)
    in_order = pool.map(
        lambda p: _count(bounds, cuts[p], cuts[p + 1], matrix.indices, counts[p]), range(parts)
    )
    starts = np.append(0, counts.sum(axis=0).cumsum())
    places = starts[:-1] + counts.cumsum(axis=0) - counts
    # Where all values are the same, as with indicators, copying them would double the memory.
    is_uniform = all(in_order) and matrix.data.min() == matrix.data.max()
    rows = np.empty(starts[-1], np.int32)
    values = np.empty(0 if is_uniform else len(rows), matrix.dtype)

    def move(p: int) -> None:
        _move(bounds, cuts[p], cuts[p + 1], matrix.indices, matrix.data, places[p], rows, values)

    pool.map(move, range(parts))
    if not all(in_order):
        return _tidied(sparse.csc_matrix((values, rows, starts), matrix.shape))
    if is_uniform:
        values = np.broadcast_to(matrix.data[0], len(rows))
    return Columns(starts, rows, values)


@kernel
def _count(bounds: Array, start: int, stop: int, columns: Array, counts: Array) -> bool:
    """Count each column's entries. Return whether the columns ascend in every row."""
    in_order = True
    for row in range(start, stop):
        previous = -1
        for entry in range(u64(bounds[row]), u64(bounds[row + 1])):
            counts[u64(columns[entry])] += 1
            in_order &= columns[entry] > previous
            previous = columns[entry]
    return in_order


@kernel
def _move(
    bounds: Array,
    start: int,
    stop: int,
    columns: Array,
    data: Array,
    places: Array,
    rows: Array,
    values: Array,
) -> None:
    for row in range(start, stop):
        for entry in range(u64(bounds[row]), u64(bounds[row + 1])):
            column = u64(columns[entry])
            place = u64(places[column])
            rows[place], places[column] = row, place + u64(1)
            if len(values):
                values[place] = data[entry]


def to_block(matrix: Any, start: int, stop: int, places: Array, count: int) -> Array:
    """Return rows as a dense block (`count`, rows). Column c goes to `places[c]`, unless -1."""
    block = np.zeros((count, stop - start), matrix.dtype)
    _scatter(_row_bounds(matrix, start, stop), matrix.indices, matrix.data, places, block)
    return block


@kernel
def _scatter(bounds: Array, columns: Array, values: Array, places: Array, out: Array) -> None:
    for row in range(len(bounds) - 1):
        for entry in range(bounds[row], bounds[row + 1]):
            if places[columns[entry]] >= 0:
                out[places[columns[entry]], row] += values[entry]
