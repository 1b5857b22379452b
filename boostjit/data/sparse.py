"""Kernels over SciPy's CSR matrices of floats. `table` has checked their indices."""

from typing import Any

import numpy as np

from boostjit._jit import Array, Team, kernel, u64

_ENTRIES_PER_THREAD = 500_000


def holds_floats(matrix: Any) -> bool:
    return matrix.format == "csr" and matrix.dtype in (np.float32, np.float64)


def _row_bounds(matrix: Any, start: int, stop: int) -> Array:
    size = min(len(matrix.data), len(matrix.indices))
    return np.asarray(matrix.indptr[start : stop + 1].clip(0, size), np.int64)


def to_columns(matrix: Any, team: Team) -> Any:
    """Return a CSC copy, made by several threads where that pays."""
    num_rows, num_columns = matrix.shape
    parts = min(team.size, matrix.nnz // max(_ENTRIES_PER_THREAD, 8 * num_columns))
    if parts < 2 or not holds_floats(matrix):
        return matrix.tocsc(copy=True)
    from scipy import sparse

    bounds, cuts = _row_bounds(matrix, 0, num_rows), np.arange(parts + 1) * num_rows // parts
    counts = np.zeros((parts, num_columns), np.int64)
    team.map(
        lambda p: _count(bounds, cuts[p], cuts[p + 1], matrix.indices, counts[p]), range(parts)
    )
    starts = np.append(0, counts.sum(axis=0).cumsum())
    places = starts[:-1] + counts.cumsum(axis=0) - counts
    rows, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], matrix.dtype)

    def move(p: int) -> None:
        _move(bounds, cuts[p], cuts[p + 1], matrix.indices, matrix.data, places[p], rows, values)

    team.map(move, range(parts))
    return sparse.csc_matrix((values, rows, starts), matrix.shape)


@kernel
def _count(bounds: Array, start: int, stop: int, columns: Array, counts: Array) -> None:
    for row in range(start, stop):
        for entry in range(u64(bounds[row]), u64(bounds[row + 1])):
            counts[u64(columns[entry])] += 1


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
            rows[place], values[place], places[column] = row, data[entry], place + u64(1)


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
