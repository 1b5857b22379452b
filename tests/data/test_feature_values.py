"""How feature values are read: unseen categories, NaN, infinity, large numbers, zeros and text."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import boostjit as bj

EXACT = {"learning_rate": 1.0}  # one round then gives each leaf its rows' mean


def fit_once(X, y, **options):
    return bj.train(EXACT, bj.Dataset(X, y, **options), 1)


def column(values, counts):
    return np.repeat(values, counts)[:, None]


@pytest.mark.parametrize("counts", [(90, 30), (30, 90)])
def test_an_unseen_category_follows_the_heavier_child(counts):
    model = fit_once(column(["a", "b"], counts), np.repeat([0, 1], counts))
    np.testing.assert_allclose(model.predict([["new"], [None]]), np.argmax(counts), atol=1e-6)


def test_an_unseen_category_follows_the_missing_ones():
    model = fit_once(column(["a", "b", None], [90, 60, 30]), np.repeat([0, 1, 7], [90, 60, 30]))
    np.testing.assert_allclose(model.predict([["new"], [None]]), 7)


@pytest.mark.parametrize("counts", [(90, 30), (30, 90)])
def test_a_first_nan_follows_the_heavier_child(counts):
    model = fit_once(column([0.0, 1.0], counts), np.repeat([0, 1], counts))
    np.testing.assert_allclose(model.predict([[np.nan]]), np.argmax(counts), atol=1e-6)


def test_infinity_is_ordered_and_nan_is_missing():
    X = column([-np.inf, 0, 1, np.inf, np.nan], 30)
    for y in (np.isnan(X[:, 0]), X[:, 0] == np.inf, X[:, 0] == -np.inf):
        np.testing.assert_allclose(fit_once(X, y).predict(X), y, atol=1e-6)


@pytest.mark.parametrize("dtype", ["int64", "float64", "datetime64[s]"])
def test_large_features_are_told_apart(dtype):
    y = np.repeat([0, 1], 30)
    X = (1_700_000_000 + y[:, None]).astype(dtype)
    for table in (X, pd.DataFrame(X).assign(other=np.float32(0))):
        np.testing.assert_allclose(fit_once(table, y).predict(table), y, atol=1e-6)


def test_stored_zeros_are_zeros():
    dense = column([0.0, 0.0, 1.0, np.nan], 30)
    X = sp.csr_matrix(dense + column([9, 0, 0, 0], 30))
    X.data[X.data == 9] = 0
    y = np.repeat([0, 0, 1, 2], 30)
    np.testing.assert_allclose(fit_once(X, y).predict(X), y, atol=1e-6)
    np.testing.assert_array_equal(fit_once(dense, y).predict(X), fit_once(X, y).predict(dense))
    assert X.nnz == 90


@pytest.mark.parametrize(
    ("values", "example"),
    [
        ([f"{k},5" for k in range(100)], "'0,5'"),
        ([*range(50), *["n/a"] * 50], "but holds text such as 'n/a'"),
        (["1", "2"] * 49 + ["?", "?"], r"'\?'"),
        ([str(k / 7) for k in range(100)], "stored as text, such as '0.0'"),
    ],
)
def test_text_that_is_nearly_numbers_gets_a_warning(values, example):
    X = pd.DataFrame({"price": values})
    with pytest.warns(UserWarning, match=f"'price' is nearly all numbers.*{example}") as caught:
        bj.Dataset(X).construct()
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_categories_by_choice_get_no_warning():
    X = pd.DataFrame({"zip": ["01234", "99999"] * 50, "grade": ["1", "2", "A", "B2"] * 25})
    bj.Dataset(X.astype({"zip": "category"})).construct()
    bj.Dataset(X, categorical_feature=["zip"]).construct()
