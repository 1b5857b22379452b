"""Rounds that stay in compiled code give the model and the metrics of the loop in Python."""

import math

import numpy as np
import pytest
import tables

import boostjit as bj
from boostjit.gbdt.compiled_rounds import CompiledRounds

X, Y = tables.mixed_frame(6000)
ROUNDS = 30


@bj.loss(link="log")
def claims(y, raw, exposure, scale=1.0):
    return scale * (exposure * math.exp(raw) - y * raw)


# name: the parameters, the Dataset's arguments, and the fewest rounds that must be compiled
CASES = {
    "plain": ({}, {"label": Y}, 20),
    "changing scales": ({"learning_rate": 0.5}, {"label": 1e3 * (X["a"] > 0)}, 0),
    "sampling": ({"subsample": 0.6, "colsample_bytree": 0.7}, {"label": Y}, 20),
    "weights": ({"objective": "binary"}, {"label": Y > 1, "weight": np.arange(len(Y)) % 3}, 20),
    "large steps": ({"objective": "binary"}, {"label": np.quantile(Y, 0.99) < Y}, 5),
    "own loss": ({"objective": claims}, {"label": Y**2, "extra": {"exposure": 1 + X["count"]}}, 20),
    "target encoding": ({"categorical_encoding": "target"}, {"label": Y}, 20),
}


def train(params, dataset, *, validates):
    data = bj.Dataset(X, **dataset)
    sets = [data, data.subset(range(3000))] if validates else []
    history = {}
    model = bj.train(params, data, ROUNDS, sets, callbacks=[bj.record_evaluation(history)])
    return model.dump_model()["tree_info"], history


@pytest.mark.parametrize("validates", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_compiling_rounds_changes_nothing(case, validates, monkeypatch):
    params, dataset, min_compiled = CASES[case]
    run = CompiledRounds.run
    batches = []

    def recorded(*args):
        batches.append(run(*args))
        return batches[-1]

    monkeypatch.setattr(CompiledRounds, "run", recorded)
    compiled = train(params | {"num_threads": 3}, dataset, validates=validates)
    assert sum(map(len, batches)) >= min_compiled
    monkeypatch.setattr(CompiledRounds, "run", lambda *_: [])
    assert train(params | {"num_threads": 1}, dataset, validates=validates) == compiled


def test_a_callback_sees_the_scores_of_its_own_round():
    data = bj.Dataset(X, Y)
    errors = []

    def compare(env):
        [(_, _, l2, _)] = env.model.eval_train()
        errors.append(l2 - np.mean((env.model.predict(X) - Y) ** 2))

    bj.train({}, data, 12, callbacks=[compare])
    np.testing.assert_allclose(errors, np.zeros(12), atol=1e-12)


def test_training_goes_on_after_rounds_that_ran_ahead():
    model = bj.train({}, bj.Dataset(X, Y), 11, keep_training_booster=True)
    model.rollback_one_iter()
    model.update()
    model.update()
    np.testing.assert_allclose(model.predict(X), bj.train({}, bj.Dataset(X, Y), 12).predict(X))


def test_a_loss_with_a_text_parameter_trains():
    @bj.objective
    def named(y, raw, kind="square"):
        return (raw - y if kind == "square" else 0.0), 1.0

    data = bj.Dataset(X, Y)
    expected = bj.train({}, data, 5).predict(X)
    np.testing.assert_allclose(bj.train({"objective": named}, data, 5).predict(X), expected)


def test_divergence_is_still_noticed():
    with pytest.warns(UserWarning, match="has diverged"):
        bj.train({"learning_rate": 2.1}, bj.Dataset(X, Y), 200)
