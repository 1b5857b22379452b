"""Labels, weights and other per-row values."""

import numpy as np
import pytest

import boostjit as bj


@pytest.fixture(scope="module")
def tips():
    return bj.datasets.load_tips()


def test_large_labels_are_told_apart():
    X = np.repeat([0, 1], 30)[:, None]
    y = 1_700_000_000 + X[:, 0]
    model = bj.train({"learning_rate": 1.0}, bj.Dataset(X, y), 1)
    np.testing.assert_allclose(model.predict(X), y, rtol=0, atol=1e-5)


@pytest.mark.parametrize(("objective", "label"), [("l2", 7.5), ("binary", 0), ("binary", 1)])
def test_a_constant_label_gives_that_constant(objective, label):
    X = np.arange(100.0)[:, None]
    model = bj.train({"objective": objective}, bj.Dataset(X, np.full(100, label)), 5)
    assert model.predict(X).tolist() == pytest.approx([label] * 100, abs=1e-6)


@pytest.mark.parametrize("what", ["label", "weight", "init_score"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_per_row_value_is_named_with_its_row(what, bad):
    values = {"label": np.ones(5)} | {what: [1, 1, bad, 1, bad]}
    with pytest.raises(ValueError, match=rf"(?i)The {what} is {bad} in row 2"):
        bj.train({}, bj.Dataset(np.zeros((5, 1)), **values))


@pytest.mark.parametrize("params", [{}, {"subsample": 0.5}, {"max_bin": 7}])
def test_rows_of_weight_zero_are_as_good_as_absent(tips, params):
    X, y = tips
    weight = np.random.default_rng(0).integers(0, 3, len(y))
    kept = weight > 0
    with_them = bj.train(params, bj.Dataset(X, y, weight=weight), 10)
    without = bj.train(params, bj.Dataset(X[kept], y[kept], weight=weight[kept]), 10)
    np.testing.assert_array_equal(with_them.predict(X), without.predict(X))


@pytest.mark.parametrize("what", ["label", "weight", "init_score", "extra"])
def test_an_index_in_another_order_gets_a_warning(tips, what):
    X, y = tips
    values = y.sort_values()
    with pytest.warns(UserWarning, match=f"The {what}.* in another order") as caught:
        bj.Dataset(X, **{what: {"e": values} if what == "extra" else values})
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_an_unrelated_index_gets_no_warning(tips):
    X, y = tips
    bj.Dataset(X[::2], y[::2].reset_index(drop=True))
    bj.Dataset(X[::-1], y[::-1])
    bj.Dataset(X.set_index(["day", "time"]), y)
