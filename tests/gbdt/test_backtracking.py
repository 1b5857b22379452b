"""Group objectives with a known loss: no tree may raise it."""

import numpy as np
import pytest

import boostjit as bj
from boostjit.objectives.bound import BoundFunction

NUM_ROWS = 2000
rng = np.random.default_rng(0)
X = rng.normal(size=(NUM_ROWS, 4))
Y = 2 * X[:, 0] + X[:, 1] ** 2 + rng.normal(size=NUM_ROWS)


def error_and_total(y, raw):
    error = raw - y
    return np.sum(error**2) + np.sum(error) ** 2


@bj.group_objective(loss=error_and_total)
def with_totals(y, raw):
    error = raw - y
    return 2 * error + 2 * np.sum(error), np.full(len(y), 4.0)


def losses_by_round(model, group_size):
    groups = np.arange(NUM_ROWS).reshape(-1, group_size)
    scores = [np.zeros(NUM_ROWS)]
    scores += [model.predict(X, num_iteration=n + 1) for n in range(model.current_iteration())]
    return np.array([sum(error_and_total(Y[g], raw[g]) for g in groups) for raw in scores])


def survival(seed, weighted):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(NUM_ROWS, 4))
    time = np.exp(features[:, 0] + rng.normal(size=NUM_ROWS))
    event = rng.random(NUM_ROWS) < 0.7
    weight = rng.lognormal(0, 3, NUM_ROWS) if weighted else None
    return features, bj.Dataset(features, time, weight=weight, extra={"event": event})


@pytest.mark.slow
@pytest.mark.parametrize("group_size", [50, 500])
@pytest.mark.parametrize("params", [{}, {"learning_rate": 1.0}, {"lambda_l2": 5.0}])
def test_the_loss_falls_in_every_round(group_size, params):
    data = bj.Dataset(X, Y, group=[group_size] * (NUM_ROWS // group_size))
    losses = losses_by_round(bj.train({"objective": with_totals} | params, data, 30), group_size)
    assert (np.diff(losses) < 0).all()


@pytest.mark.parametrize(
    ("params", "weight"),
    [
        ({}, None),
        ({"bagging_fraction": 0.5, "bagging_freq": 1}, None),
        ({"boosting": "goss"}, None),
        ({"monotone_constraints": [1, 0, 0, 0]}, None),
        ({}, rng.lognormal(size=NUM_ROWS)),
    ],
)
def test_interacting_rows_are_fitted(params, weight):
    data = bj.Dataset(X, Y, weight=weight, group=[50] * 40)
    model = bj.train({"objective": with_totals} | params, data)
    assert np.sqrt(np.mean((model.predict(X) - Y) ** 2)) < 1.1  # the noise is 1


def test_refit_is_safeguarded_too():
    model = bj.train({"objective": with_totals}, bj.Dataset(X, Y, group=[5] * 400))
    refitted = model.refit(X, Y, decay_rate=0.0, group=[50] * 40)
    assert np.sqrt(np.mean((refitted.predict(X) - Y) ** 2)) < 1.2


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("min_data_in_leaf", "weighted"), [(1, False), (20, True), (5, True)])
def test_cox_scores_stay_moderate(seed, min_data_in_leaf, weighted):
    features, data = survival(seed, weighted)
    model = bj.train({"objective": "cox", "min_data_in_leaf": min_data_in_leaf}, data)
    raw = model.predict(features, raw_score=True)
    assert np.abs(raw).max() < 20
    assert np.corrcoef(raw, features[:, 0])[0, 1] < -0.5


def test_safe_steps_are_newtons_and_cost_one_extra_pass(monkeypatch):
    features, data = survival(0, weighted=False)
    newton = bj.train({"objective": "cox", "leaf_step": "newton"}, data, 20)

    passes = []
    run = BoundFunction.run
    monkeypatch.setattr(BoundFunction, "run", lambda *args: passes.append(run(*args)))
    checked = bj.train({"objective": "cox"}, data, 20)
    np.testing.assert_array_equal(checked.predict(features), newton.predict(features))
    assert len(passes) == 21
