"""Metrics from `@bj.metric` functions and from losses."""

import math

import numpy as np
import pytest

import boostjit as bj

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 2))
COUNTS, COST = rng.poisson(np.exp(X[:, 0])), rng.uniform(1, 2, 400)
WEIGHT = rng.integers(3, size=400)


@bj.metric(higher_is_better=True)
def near(y, prediction, cost, within=1.0):
    return cost * (abs(y - prediction) < within)


def train(feval, objective="poisson", y=COUNTS, **options):
    data = bj.Dataset(X, y, weight=WEIGHT, extra={"cost": COST})
    params = {"objective": objective, "metric": "none"}
    return bj.train(
        params, data, 10, valid_sets=[data], valid_names=["all"], feval=feval, **options
    )


def test_a_metric_is_a_weighted_mean_of_predictions_with_columns_and_parameters():
    model = train([near, near.with_params(within=0.5)])
    error = np.abs(COUNTS - model.predict(X))
    expected = [np.average(COST * (error < limit), weights=WEIGHT) for limit in (1, 0.5)]
    assert model.best_score["all"] == pytest.approx({"near": expected[0], "near_2": expected[1]})


def test_a_metrics_direction_reaches_callbacks():
    seen = []
    train(near, callbacks=[lambda env: seen.append(env.evaluation_result_list[0][3])])
    assert seen == [True] * 10


def test_several_outputs_come_as_a_tuple():
    y = np.minimum(COUNTS, 2)
    model = train(bj.metric(lambda y, p: np.argmax(p) == y), "multiclass", y)
    expected = np.average(model.predict(X).argmax(axis=1) == y, weights=WEIGHT)
    assert model.best_score["all"]["lambda"] == pytest.approx(expected)


def test_a_loss_as_a_metric_sees_raw_scores():
    model = train(bj.objectives.poisson)
    raw = model.predict(X, raw_score=True)
    expected = np.average(np.exp(raw) - COUNTS * raw, weights=WEIGHT)
    assert model.best_score["all"]["poisson"] == pytest.approx(expected)


def test_a_nan_names_its_row():
    row = np.flatnonzero((COUNTS == 3) & (WEIGHT > 0))[0]
    with pytest.raises(ValueError, match=rf"round 1: .*NaN at row {row} \(label 3, prediction"):
        train(bj.metric(lambda y, p: math.nan if y == 3 else 0.0))
