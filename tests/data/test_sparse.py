"""Sparse input stays sparse, and is transposed as SciPy would do it."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
import tables

import boostjit as bj
from boostjit._parallel import ThreadPool
from boostjit.data import sparse


def test_sparse_input_is_never_made_dense():
    rng = np.random.default_rng(0)
    rows = 50_000
    columns = 5000
    places = rng.integers(rows, size=200_000), rng.integers(columns, size=200_000)
    X = scipy.sparse.csr_matrix((np.ones(200_000), places), (rows, columns))
    bj.train({"verbose": -1}, bj.Dataset(X[:500], np.arange(500.0)), 1).predict(X[:500])
    tracemalloc.start()
    bj.train({}, bj.Dataset(X, X @ rng.normal(size=columns)), 2).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows * columns / 5


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("value", [None, 2.0, np.nan])
@pytest.mark.parametrize("columns", ["in order", "reversed", "repeated"])
def test_threads_transpose_a_sparse_matrix_as_scipy_does(dtype, value, columns, monkeypatch):
    monkeypatch.setattr(sparse, "_MIN_ENTRIES_PER_THREAD", 1)
    matrix = tables.scattered(1001)[0].astype(dtype)
    if value is not None:
        matrix.data[:] = value
    if columns != "in order":
        matrix.indices[:] = (
            matrix.indices // 2 if columns == "repeated" else matrix.shape[1] - 1 - matrix.indices
        )
    with ThreadPool(5) as pool:
        ours = sparse.to_csc(matrix, pool)
    theirs = matrix.tocsc()
    theirs.sum_duplicates()
    for own, other in zip(ours, (theirs.indptr, theirs.indices, theirs.data), strict=True):
        np.testing.assert_array_equal(own, other)
