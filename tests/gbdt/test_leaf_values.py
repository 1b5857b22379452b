"""Leaf values: Newton's step where that is safe, and a line search where it isn't."""

import math

import lightgbm as lgb
import numpy as np
import pytest
from sklearn.metrics import mean_pinball_loss

import boostjit as bj

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (4000, 3))
TRUTH = 300 * (np.sin(2 * X[:, 0]) + X[:, 1])
Y = TRUTH + 100 * rng.normal(size=4000)
WEIGHT = rng.exponential(size=4000)
SIDE = (X[:, :1] > 0) * 1.0  # one possible split
STUMP = {"learning_rate": 1.0, "boost_from_average": False}


@bj.loss
def pinball(y, raw, q=0.5):
    return max(q * (y - raw), (q - 1) * (y - raw))


@bj.objective
def pinball_gradient(y, raw, q=0.5):
    return (raw >= y) - q, 0.0


@bj.loss(link="log")
def poisson(y, raw):
    return math.exp(raw) - y * raw


def held_out(params, y=Y, weight=None, library=bj, rounds=60):
    data = library.Dataset(X[:2000], y[:2000], weight=None if weight is None else weight[:2000])
    params = {"num_leaves": 8, "verbose": -1, "num_threads": 1} | params
    return library.train(params, data, rounds).predict(X[2000:])


def leaves(params, y=Y, weight=None):
    return bj.train(STUMP | params, bj.Dataset(SIDE, y, weight=weight), 1).predict([[0.0], [1.0]])


def by_side(values):
    return np.bincount(SIDE[:, 0].astype(int), values)


def ratio_to_lightgbm(loss, q, params, y=Y, weight=None):
    ours = held_out(params | {"objective": loss.with_params(q=q)}, y, weight)
    theirs = held_out(params | {"objective": "quantile", "alpha": q}, y, weight, lgb)
    return np.divide(*(mean_pinball_loss(y[2000:], p, alpha=q) for p in (ours, theirs)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "params", "weight"),
    [
        (pinball, {}, None),
        (pinball_gradient, {}, None),
        (pinball, {}, WEIGHT),
        (pinball, {"lambda_l2": 10}, None),
        (pinball, {"lambda_l1": 1}, None),
        (pinball, {"bagging_fraction": 0.5, "bagging_freq": 1}, None),
        (pinball, {"data_sample_strategy": "goss"}, None),
    ],
)
def test_a_hand_written_pinball_loss_matches_lightgbms_builtin(loss, params, weight):
    ratios = [ratio_to_lightgbm(loss, q, params, weight=weight) for q in (0.1, 0.5, 0.9)]
    assert np.mean(ratios) < 1.02


@pytest.mark.parametrize(("sign", "q"), [(1, 0.1), (-1, 0.9)])
def test_the_best_constant_may_be_the_most_common_label(sign, q):
    y = np.maximum(0, Y)
    ours = sign * held_out({"objective": pinball.with_params(q=q)}, sign * y, rounds=200)
    theirs = held_out({"objective": "quantile", "alpha": 0.1}, y, library=lgb, rounds=200)
    losses = [mean_pinball_loss(y[2000:], p, alpha=0.1) for p in (ours, theirs)]
    assert losses[0] < 1.02 * losses[1]


@pytest.mark.parametrize("unit", [2.0**-20, 2.0**20])
def test_units_do_not_matter(unit):
    found = held_out({"objective": pinball}, Y * unit, rounds=10) / unit
    np.testing.assert_allclose(found, held_out({"objective": pinball}, rounds=10), atol=1e-6)


def test_scores_need_not_be_in_the_labels_units():
    loss = bj.loss(lambda y, raw: abs(math.log(y) - raw), link="log")
    through_link = 300 * np.log(held_out({"objective": loss}, 1e12 * np.exp(Y / 300)) / 1e12)
    errors = [np.abs(p - Y[2000:]).mean() for p in (through_link, held_out({"objective": pinball}))]
    assert errors[0] < 1.02 * errors[1]


@pytest.mark.parametrize("unit", [0.1, 3, 1e4])
def test_hessians_that_almost_vanish(unit):
    log_cosh = bj.loss(lambda y, raw: bj.math.log_cosh(y - raw))
    errors = [
        np.abs(held_out({"objective": loss}, Y * unit) / unit - TRUTH[2000:]).mean()
        for loss in (log_cosh, pinball)
    ]
    assert errors[0] < 1.2 * errors[1]


@pytest.mark.parametrize("weight", [np.ones(4000), WEIGHT * np.exp(Y / 200)])
def test_a_leaf_moves_to_about_its_weighted_median(weight):
    medians = []
    for rows in (SIDE[:, 0] == 0, SIDE[:, 0] == 1):
        below = weight[rows][Y[rows].argsort()].cumsum()
        medians.append(np.sort(Y[rows])[below.searchsorted(below[-1] / 2)])
    # Interpolated between two trials a factor of 2 apart. Weights move these medians by over 40%.
    np.testing.assert_allclose(leaves({"objective": pinball}, weight=weight), medians, rtol=0.1)


def test_penalties_shrink_searched_steps():
    free = leaves({"objective": pinball})
    rows = by_side(np.ones(4000))
    abs_grad = np.abs(by_side(np.sign(Y) / 2))
    shrunk = leaves({"objective": pinball, "lambda_l2": 500, "lambda_l1": 100})
    np.testing.assert_allclose(shrunk, free * rows / (rows + 500) * (1 - 100 / abs_grad), rtol=1e-6)
    np.testing.assert_allclose(leaves({"objective": pinball, "max_delta_step": 5}), [-5, 5])


def test_an_ordinary_loss_keeps_newtons_trees():
    params, y = {"objective": "binary"}, (Y > 0) * 1.0
    np.testing.assert_array_equal(
        held_out(params, y), held_out(params | {"leaf_step": "newton"}, y)
    )


def test_a_step_that_would_raise_the_loss_is_searched():
    counts = np.where(SIDE[:, 0], 30.0, 0.5)
    newton = leaves({"objective": poisson, "leaf_step": "newton"}, counts)
    np.testing.assert_allclose(np.log(newton), [-0.5, 29])
    safe = leaves({"objective": poisson}, counts)
    assert safe[0] == newton[0]
    assert abs(safe[1] - 30) < 29 / 2


def test_search_on_a_square_loss_is_newtons_step():
    found = leaves({"leaf_step": "search", "lambda_l2": 300, "lambda_l1": 1e4}, weight=WEIGHT)
    total = by_side(WEIGHT * Y)
    np.testing.assert_allclose(found, (total - 1e4 * np.sign(total)) / (by_side(WEIGHT) + 300))


def test_a_search_stays_inside_the_losses_domain():
    counts = np.random.default_rng(1).poisson(np.exp(TRUTH / 150))
    found = held_out({"objective": bj.loss(lambda y, raw: raw - y * math.log(raw))}, counts)
    assert np.corrcoef(found, np.exp(TRUTH[2000:] / 150))[0, 1] > 0.95


def test_searched_leaves_are_the_same_on_any_number_of_threads():
    data = bj.Dataset(np.tile(X, (20, 1)), np.random.default_rng(1).normal(np.tile(Y, 20)))
    params = {"objective": pinball, "subsample": 0.8}
    one, three = (bj.train(params | {"num_threads": n}, data, 3).predict(X) for n in (1, 3))
    np.testing.assert_array_equal(one, three)


def test_a_step_that_cannot_be_taken_is_an_error():
    with pytest.raises(ValueError, match="No hessian"):
        leaves({"objective": pinball, "leaf_step": "newton"})
    with pytest.raises(ValueError, match="tried at other scores"):
        leaves({"objective": lambda preds, data: (preds, preds), "leaf_step": "search"})
