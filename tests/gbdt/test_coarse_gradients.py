"""`use_quantized_grad`: exact sums of rounded gradients, and nearly the same loss."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import tables

import boostjit as bj
from boostjit._parallel import ThreadPool
from boostjit.gbdt.coarse_gradients import CoarseGradientSource
from boostjit.params import Settings
from boostjit.sampling.rows import all_rows
from boostjit.tree.histogram.quantize import FloatGradients

pytestmark = pytest.mark.slow  # the tree's kernel is compiled a second time
COARSE = {"use_quantized_grad": True, "verbose": -1}
X, Y = tables.mixed_frame(40_000)


def trees(params, X, y, rounds=3):
    return bj.train(params, bj.Dataset(X, y), rounds).dump_model()["tree_info"]


def every_kind_of_column(num_rows):
    """Return two tiles of narrow columns, a wide one and some sparse ones."""
    rng = np.random.default_rng(0)
    sparse = scipy.sparse.random(num_rows, 12, 0.1, random_state=0).toarray()
    table = pd.DataFrame(np.hstack([rng.normal(size=(num_rows, 40)), sparse]))
    return table.assign(wide=pd.Categorical(rng.integers(400, size=num_rows)))


@pytest.mark.parametrize("num_threads", [1, 3])
@pytest.mark.parametrize("params", [{}, {"subsample": 0.7, "colsample_bytree": 0.8}], ids=str)
def test_gradients_that_need_no_rounding_give_the_exact_tree(params, num_threads):
    table = every_kind_of_column(70_000)
    signal = table[0] + table[35] + 5 * table[45] + np.sin(table["wide"].astype(int))
    y = np.clip(np.round(40 * signal), -127, 127)
    params = params | {"boost_from_average": False, "num_threads": num_threads}
    coarse = params | COARSE | {"num_grad_quant_bins": 254, "stochastic_rounding": False}

    def first_tree(params):
        return bj.train(params, bj.Dataset(table, y), 1).trees_to_dataframe()

    pd.testing.assert_frame_equal(first_tree(coarse), first_tree(params), rtol=1e-9)


def test_rounding_has_no_bias_and_stays_within_a_step():
    grad = np.repeat([-1.0, -0.3, 0.1, 0.85], 50_000)
    hess = np.repeat([0.0, 0.02, 0.7, 2.0], 50_000)
    floats = FloatGradients(grad, hess, np.abs(grad).sum(), hess.sum())
    source = CoarseGradientSource(None, Settings(), ThreadPool(1))
    pairs, scale, totals = source._round(floats, all_rows(len(grad)), 7, ThreadPool(1))
    assert (scale.grad_unit, scale.hess_unit) == (0.5, 0.5)
    assert totals.tolist() == [pairs["grad"].sum(), pairs["hess"].sum(), len(grad)]
    for name, exact in ("grad", grad), ("hess", hess):
        errors = (0.5 * pairs[name][0] - exact).reshape(4, -1)
        assert np.abs(errors).max() < 0.5
        assert np.abs(errors.mean(axis=1)).max() < 0.004


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"objective": "binary", "boosting": "goss", "learning_rate": 0.6},
        {"objective": "multiclass"},
        {"objective": "quantile", "quant_train_renew_leaf": True},
        {"objective": bj.loss(lambda y, raw: np.log1p((y - raw) ** 2))},
    ],
    ids=["l2", "goss", "classes", "searched leaves", "own loss"],
)
def test_threads_change_nothing(params):
    y = tables.labels_for(params.get("objective"), Y)
    one, many = (trees(params | COARSE | {"num_threads": n}, X, y) for n in (1, 3))
    assert one == many != trees(params, X, y)


def test_row_counts_are_exact_and_renewed_leaves_hold_their_rows_mean():
    params = COARSE | {"quant_train_renew_leaf": True, "learning_rate": 1, "min_data_in_leaf": 700}
    model = bj.train(params, bj.Dataset(X, Y), 1)
    by_leaf = pd.Series(Y).groupby(model.predict(X, pred_leaf=True).ravel())
    counts = model.trees_to_dataframe().query("split_gain.isna()")["count"]
    assert sorted(counts) == sorted(by_leaf.size())
    assert counts.min() >= 700
    np.testing.assert_allclose(model.predict(X), by_leaf.transform("mean"))


def test_the_loss_is_close_to_lightgbms():
    rng = np.random.default_rng(1)
    features, signal = tables.numbers(100_000)
    y = signal + rng.logistic(size=len(signal)) > 0

    def loss(library, params):
        data = library.Dataset(features[:50_000], y[:50_000])
        model = library.train({"objective": "binary", "verbose": -1} | params, data)
        p = model.predict(features[50_000:])
        return -np.log(np.where(y[50_000:], p, 1 - p)).mean()

    assert loss(bj, COARSE) < 1.005 * loss(lgb, {})


@pytest.mark.parametrize("alpha", [0.1, 0.95])
def test_a_gradient_that_rounds_to_zero_still_moves_its_leaf(alpha):
    def pinball_loss(params):
        model = bj.train(params | {"objective": "quantile", "alpha": alpha}, bj.Dataset(X, Y), 40)
        error = Y - model.predict(X)
        return np.mean(np.maximum(alpha * error, (alpha - 1) * error))

    assert pinball_loss(COARSE | {"stochastic_rounding": False}) < 1.03 * pinball_loss({})


def test_a_distribution_keeps_its_exact_gradients():
    params = {"objective": "gaussian"}
    assert trees(params | COARSE, X, Y) == trees(params, X, Y)
