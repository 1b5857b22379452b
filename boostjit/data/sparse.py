"""Fast conversions of SciPy's CSR matrices of floats: to CSC form, and to dense blocks.

The kernels don't check column indices, because `table.as_table` has already done so.
"""

from typing import Any, NamedTuple

import numpy as np

from boostjit._jit import Array, kernel, u64
from boostjit._parallel import ThreadPool

# A transposition uses at most one thread for this many entries.
_MIN_ENTRIES_PER_THREAD = 500_000
# Each thread also needs this many entries per column, since it keeps a counter for every column.
_MIN_ENTRIES_PER_THREAD_AND_COLUMN = 8


class CscArrays(NamedTuple):
    """A matrix in canonical CSC form: within a column the rows ascend, and none is repeated."""

    starts: Array  # (columns + 1,) integers: where each column's entries start
    rows: Array  # (entries,) int32 or int64: each entry's row
    values: Array  # (entries,) in the matrix's dtype: each entry's value; may be read-only


def is_float_csr(matrix: Any) -> bool:
    """Return whether this module's kernels can read a sparse matrix."""
    return matrix.format == "csr" and matrix.dtype in (np.float32, np.float64)


def to_csc(matrix: Any, pool: ThreadPool) -> CscArrays:
    """Return a copy of any sparse matrix in CSC form, using threads if it is large enough."""
    num_columns = matrix.shape[1]
    min_entries = max(_MIN_ENTRIES_PER_THREAD, _MIN_ENTRIES_PER_THREAD_AND_COLUMN * num_columns)
    num_threads = min(pool.size, matrix.nnz // min_entries)
    if num_threads == 0 or not is_float_csr(matrix):
        return _canonical_arrays(matrix.tocsc(copy=True))
    return _transpose_csr(matrix, num_threads, pool)


def _transpose_csr(matrix: Any, num_threads: int, pool: ThreadPool) -> CscArrays:
    """Convert CSR to CSC by a counting sort, in which each thread takes one range of rows."""
    num_rows, num_columns = matrix.shape
    indptr = _clipped_indptr(matrix, 0, num_rows)
    row_bounds = np.arange(num_threads + 1) * num_rows // num_threads
    counts = np.zeros((num_threads, num_columns), np.int64)

    def count(thread: int) -> bool:
        start, stop = row_bounds[thread : thread + 2]
        return _count_entries(indptr, matrix.indices, start, stop, counts[thread])

    is_canonical = all(pool.map(count, range(num_threads)))

    # Within a column, each thread's entries follow those of the threads before it.
    starts = np.append(0, counts.sum(axis=0).cumsum())
    next_free = starts[:-1] + counts.cumsum(axis=0) - counts
    # If all values are the same, as with indicators, don't copy them: it would double the memory.
    is_constant = is_canonical and matrix.data.min() == matrix.data.max()
    rows = np.empty(starts[-1], np.int32)
    values = np.empty(0 if is_constant else len(rows), matrix.dtype)

    def copy(thread: int) -> None:
        start, stop = row_bounds[thread : thread + 2]
        _copy_entries(
            indptr, matrix.indices, matrix.data, start, stop, next_free[thread], rows, values
        )

    pool.map(copy, range(num_threads))

    if not is_canonical:  # there may be duplicate entries to add up
        from scipy import sparse

        return _canonical_arrays(sparse.csc_matrix((values, rows, starts), matrix.shape))
    if is_constant:
        values = np.broadcast_to(matrix.data[0], len(rows))
    return CscArrays(starts, rows, values)


def _canonical_arrays(csc_matrix: Any) -> CscArrays:
    """Sort a CSC matrix's entries and add up duplicates, in place, and return its arrays."""
    csc_matrix.sum_duplicates()
    return CscArrays(csc_matrix.indptr, csc_matrix.indices, csc_matrix.data)


def _clipped_indptr(matrix: Any, start: int, stop: int) -> Array:
    """Return `indptr` for a range of rows as int64, clipped so that kernels stay in bounds."""
    num_entries = min(len(matrix.data), len(matrix.indices))
    return np.asarray(matrix.indptr[start : stop + 1].clip(0, num_entries), np.int64)


@kernel
def _count_entries(indptr: Array, indices: Array, start: int, stop: int, counts: Array) -> bool:
    """Count each column's entries in a range of rows.

    Return whether the column indices strictly ascend in each of those rows.
    """
    is_canonical = True
    for row in range(start, stop):
        previous_column = -1
        for entry in range(u64(indptr[row]), u64(indptr[row + 1])):
            counts[u64(indices[entry])] += 1
            is_canonical &= indices[entry] > previous_column
            previous_column = indices[entry]
    return is_canonical


@kernel
def _copy_entries(
    indptr: Array,
    indices: Array,
    data: Array,
    start: int,
    stop: int,
    next_free: Array,
    out_rows: Array,
    out_values: Array,
) -> None:
    """Copy each entry of a range of rows to position `next_free[column]`, and advance that.

    If `out_values` is empty, only the rows are written.
    """
    for row in range(start, stop):
        for entry in range(u64(indptr[row]), u64(indptr[row + 1])):
            column = u64(indices[entry])
            position = u64(next_free[column])
            out_rows[position] = row
            next_free[column] = position + u64(1)
            if len(out_values):
                out_values[position] = data[entry]


def to_dense_block(
    matrix: Any, start: int, stop: int, positions: Array, num_features: int
) -> Array:
    """Return a range of a CSR matrix's rows as a dense array of shape (num_features, rows).

    The matrix's column c is written to `block[positions[c]]`, or skipped if that position is -1.
    """
    block = np.zeros((num_features, stop - start), matrix.dtype)
    indptr = _clipped_indptr(matrix, start, stop)
    _scatter_entries(indptr, matrix.indices, matrix.data, positions, block)
    return block


@kernel
def _scatter_entries(
    indptr: Array, indices: Array, data: Array, positions: Array, block: Array
) -> None:
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            position = positions[indices[entry]]
            if position >= 0:
                block[position, row] += data[entry]  # duplicate entries add up, as in SciPy
