"""A user's loss trains as a built-in does: same start, weights, link and metrics."""

import math

import numpy as np
import pytest
from sklearn import metrics

import boostjit as bj

rng = np.random.default_rng(0)
X = rng.normal(size=(1000, 3))
Y = 100 + 3 * X[:, 0] + X[:, 1] ** 2 + rng.normal(size=1000)
IS_HIGH, CLASSES = (Y > 102) * 1.0, np.digitize(Y, [99, 103])
WEIGHT = np.where(X[:, 2] > 1, 20.0, 1.0)


@bj.loss
def square(y, raw):
    return 0.5 * (y - raw) ** 2


@bj.loss(link="logit")
def log_loss(y, raw):
    return bj.math.softplus(raw) - y * raw


@bj.objective(link="logit")
def bce(y, raw):
    p = bj.math.sigmoid(raw)
    return p - y, p * (1 - p)


@bj.loss(link="log")
def claims(y, raw, exposure):
    return exposure * math.exp(raw) - y * raw


@bj.loss
def late(y, raw, gamma=2):
    return (gamma if y > raw else 1) * (y - raw) ** 2


def predictions(objective, y, params=None, rounds=10, **fields):
    params = {"objective": objective} | (params or {})
    return bj.train(params, bj.Dataset(X, y, **fields), rounds).predict(X)


@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize(
    ("custom", "builtin", "y"),
    [(square, "regression", Y), (log_loss, "binary", IS_HIGH), (bce, "binary", IS_HIGH)],
)
def test_a_copy_of_a_builtin_predicts_the_same(custom, builtin, y, weight):
    got = predictions(custom, y, weight=weight)
    np.testing.assert_allclose(got, predictions(builtin, y, weight=weight), rtol=1e-12)
    assert np.average(got, weights=weight) == pytest.approx(np.average(y, weights=weight), rel=0.02)


def test_weights_count_as_repeated_rows():
    rows, params = np.repeat(np.arange(1000), WEIGHT.astype(int)), {"min_data_in_leaf": 1}
    coarse = X.round()
    weighted = bj.train(params, bj.Dataset(coarse, Y, weight=WEIGHT), 5, fobj=late)
    repeated = bj.train(params, bj.Dataset(coarse[rows], Y[rows]), 5, fobj=late)
    np.testing.assert_allclose(weighted.predict(coarse), repeated.predict(coarse), rtol=1e-6)


def test_training_starts_from_the_best_constant():
    start = predictions(late, Y, {"learning_rate": 1e-12}, 1)[0]
    assert np.sum(np.where(start < Y, 2, 1) * (Y - start)) == pytest.approx(0, abs=1e-5)
    from_zero = predictions(late, Y, {"learning_rate": 1e-12, "boost_from_average": False}, 1)
    np.testing.assert_allclose(from_zero, 0, atol=1e-9)


def test_an_offset_replaces_the_intercept_unless_both_are_asked_for():
    data, offset = bj.Dataset(X, Y, init_score=X[:, 0]), X[:, 0]
    params = {"objective": square, "learning_rate": 1e-12}
    alone = bj.train(params, data, 1)
    both = bj.train(params | {"boost_from_average": True}, data, 1)
    np.testing.assert_allclose(alone.predict(X, init_score=offset), offset, atol=1e-9)
    np.testing.assert_allclose(both.predict(X, init_score=offset), offset + (Y - offset).mean())
    with pytest.warns(UserWarning, match="init_score"):
        alone.predict(X)


def test_a_column_follows_its_rows():
    exposure = np.random.default_rng(1).uniform(0.1, 2, 1000)
    counts = np.random.default_rng(2).poisson(exposure * np.exp(X[:, 0] / 2))
    rows, params = np.arange(1, 1000, 2), {"boost_from_average": True, "subsample": 0.7}
    by_column = bj.Dataset(X, counts, extra={"exposure": exposure}).subset(rows)
    by_offset = bj.Dataset(X[rows], counts[rows], init_score=np.log(exposure[rows]))
    undamped = bj.objectives.poisson.with_params(poisson_max_delta_step=1e-12)
    np.testing.assert_allclose(
        bj.train(params, by_column, 10, fobj=claims).predict(X),
        bj.train(params, by_offset, 10, fobj=undamped).predict(X, init_score=np.zeros(1000)),
        rtol=1e-6,
    )


def test_early_stopping_watches_the_loss_itself():
    loss = late.with_params(gamma=20)
    model = bj.train(
        {"objective": loss, "learning_rate": 0.5},
        bj.Dataset(X[:500], Y[:500]),
        valid_sets=[bj.Dataset(X[500:], Y[500:])],
        callbacks=[bj.early_stopping(5, verbose=False)],
    )
    expected = np.mean(list(map(loss, Y[500:], model.predict(X[500:]))))
    assert model.best_score == {"valid_0": {"late": pytest.approx(expected)}}
    assert model.best_iteration == model.history["valid_0 late"].idxmin() < 50


@pytest.mark.parametrize("loss", [log_loss, bj.loss(log_loss)], ids=["link", "no link"])
def test_a_builtin_metric_gets_probabilities(loss):
    data = bj.Dataset(X, IS_HIGH)
    model = bj.train({"objective": loss, "metric": "binary_logloss"}, data, 5, valid_sets=[data])
    expected = metrics.log_loss(IS_HIGH, bj.math.sigmoid(model.predict(X, raw_score=True)))
    assert model.best_score["training"]["binary_logloss"] == pytest.approx(expected)


def test_one_output_for_each_class():
    loss = bj.loss(
        lambda y, raw: bj.math.logsumexp(raw) - raw[int(y)], outputs="classes", link="softmax"
    )
    # The built-in's hessians are K/(K − 1) times as large.
    builtin = predictions("multiclass", CLASSES, {"learning_rate": 0.15}, 3)
    np.testing.assert_allclose(predictions(loss, CLASSES, rounds=3), builtin, rtol=1e-4)


def test_one_output_for_each_column_of_the_label():
    loss = bj.loss(lambda y, raw: (y[0] - raw[0]) ** 2 + (y[1] - raw[1]) ** 2, outputs="labels")
    apart = np.c_[predictions("regression", Y), predictions("regression", X[:, 2])]
    np.testing.assert_allclose(predictions(loss, np.c_[Y, X[:, 2]]), apart, atol=1e-9)
    np.testing.assert_allclose(predictions("regression", np.c_[Y, X[:, 2]]), apart, atol=1e-9)


def test_a_pair_of_labels_for_one_output():
    loss = bj.loss(lambda y, raw: (y[0] - raw) ** 2 + (y[1] - raw) ** 2)
    np.testing.assert_allclose(predictions(loss, np.c_[Y - 1, Y + 1]), predictions(square, Y))


def test_a_group_objective_sees_one_group_at_a_time():
    @bj.group_objective
    def centred(y, raw, scale):
        return raw - y - (raw - y).mean(), scale

    def whole(preds, data):
        residual = (preds - Y).reshape(-1, 10)
        return (residual - residual.mean(axis=1, keepdims=True)).ravel(), WEIGHT

    got = predictions(centred, Y, group=[10] * 100, extra={"scale": WEIGHT})
    np.testing.assert_allclose(got, predictions(whole, Y), atol=1e-7)
