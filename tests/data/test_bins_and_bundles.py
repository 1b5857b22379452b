import tracemalloc

import numpy as np
import pytest
import scipy.sparse
import tables

import boostjit as bj
from boostjit._parallel import ThreadPool
from boostjit.data import sparse


def edges_of(x, **params):
    data = bj.Dataset(x[:, None], x, params=params)
    return data._bin_with_own_params().bins[0].edges


@pytest.mark.parametrize("seed", range(20))
def test_bins_respect_their_limits(seed):
    rng = np.random.default_rng(seed)
    x = np.round(rng.standard_t(2, 3000) * 10 ** rng.uniform(0, 3)) * (rng.random(3000) < 0.8)
    max_bin, least = int(rng.choice([4, 16, 255, 1000])), int(rng.choice([1, 3, 20]))
    edges = edges_of(x, max_bin=max_bin, min_data_in_bin=least)
    counts, zero = np.bincount(np.searchsorted(edges, x)), np.searchsorted(edges, 0)
    assert len(edges) <= max_bin
    assert counts[zero] == (x == 0).sum()
    assert (np.delete(counts, [zero - 1, zero]) >= least).all()
    values = np.unique(x)
    assert np.isin(edges[:-1], (values[1:] + values[:-1]) / 2).all()


def test_bins_are_about_equally_full():
    x = np.random.default_rng(0).lognormal(size=100_000)
    counts = np.bincount(np.searchsorted(edges_of(x), x))
    assert len(counts) == 255
    assert np.ptp(counts) <= 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_more_than_255_bins_resolve_more_values(dtype):
    x = np.repeat(np.arange(1000, dtype=dtype), 5)[:, None]
    params = {"max_bin": 1023, "num_leaves": 1000, "min_data_in_leaf": 1, "learning_rate": 1}
    model = bj.train(params, bj.Dataset(x, x[:, 0]), 1)
    np.testing.assert_allclose(model.predict(x), x[:, 0], atol=1e-6)


def test_thousands_of_levels_are_split_natively():
    rng = np.random.default_rng(0)
    level, effect = rng.integers(3000, size=90_000), rng.choice([-1.0, 1.0], 3000)
    data = bj.Dataset(level[:, None], effect[level], categorical_feature=[0])
    model = bj.train({"learning_rate": 0.5, "max_cat_threshold": 2000}, data, 10)
    np.testing.assert_array_equal(np.sign(model.predict(np.arange(3000)[:, None])), effect)


@pytest.mark.parametrize("missing_label", [0.0, 1.0])
def test_missing_values_learn_their_direction(missing_label):
    x = np.tile([1.0, 2.0, np.nan], 50)
    y = np.where(np.isnan(x), missing_label, x - 1)
    model = bj.train({"num_leaves": 2, "learning_rate": 1}, bj.Dataset(x[:, None], y), 1)
    np.testing.assert_allclose(model.predict(x[:, None]), y, atol=1e-12)


@pytest.mark.parametrize("dense", [False, True])
def test_one_hot_fields_get_a_column_each(dense):
    X, y = tables.one_hot(20_000, fields=6, levels=50)
    data = bj.Dataset(X.toarray() if dense else X, y)
    assert len(data.bundles) <= 12
    assert sorted(name for bundle in data.bundles for name in bundle) == sorted(
        f"Column_{k}" for k in range(300)
    )


def test_features_that_overlap_in_one_row_are_not_bundled():
    X = np.zeros((20_000, 2))
    X[:60, 0] = X[59:120, 1] = 1
    y = X @ [10.0, -10.0]
    data = bj.Dataset(X, y, params={"bin_construct_sample_cnt": 5000})
    model = bj.train({}, data, 20, valid_sets=[data])
    assert len(data.bundles) == 2
    assert model.best_score["training"]["l2"] == pytest.approx(np.mean((model.predict(X) - y) ** 2))
    assert len(bj.Dataset(X, y, params={"max_conflict_rate": 1e-3}).bundles) == 1


def test_sparse_input_is_never_made_dense():
    rng = np.random.default_rng(0)
    rows, columns = 50_000, 5000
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
    monkeypatch.setattr(sparse, "_ENTRIES_PER_THREAD", 1)
    matrix = tables.scattered(1001)[0].astype(dtype)
    if value is not None:
        matrix.data[:] = value
    if columns != "in order":
        matrix.indices[:] = (
            matrix.indices // 2 if columns == "repeated" else matrix.shape[1] - 1 - matrix.indices
        )
    with ThreadPool(5) as pool:
        ours, theirs = sparse.to_columns(matrix, pool), matrix.tocsc()
    theirs.sum_duplicates()
    for own, other in zip(ours, (theirs.indptr, theirs.indices, theirs.data), strict=True):
        np.testing.assert_array_equal(own, other)
