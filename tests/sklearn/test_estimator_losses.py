"""Custom losses in estimators, and the tools that people use them with."""

import copy
import functools
import os
import pickle
import subprocess
import sys
import threading

import joblib
import numpy as np
import optuna
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import boostjit as bj

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 3))
Y = X[:, 0] + rng.normal(0, 0.7, 400)
WEIGHT = rng.uniform(0.5, 2, 400)
WORDS = np.array(["high", "low", "middle"])[np.digitize(Y, [-1, 0])]
FLAGS = np.where(Y > 0, "yes", "no")
ROUNDS = {"n_estimators": 10}


@bj.loss
def late(y, raw, gamma=2.0):
    r = y - raw
    return gamma * r * r if r > 0 else r * r


@bj.loss
def scaled(y, raw, scale):
    return scale * 0.5 * (y - raw) ** 2


def logistic(y_true, y_pred):
    p = 1 / (1 + np.exp(-y_pred))
    return p - y_true, p * (1 - p)


def softmax(y_true, y_pred):
    p = np.exp(y_pred) / np.exp(y_pred).sum(axis=1, keepdims=True)
    return p - np.eye(3)[y_true.astype(int)], 1.5 * p * (1 - p)


def square(y_true, y_pred, weight=None, factor=1.0):
    scale = np.full(len(y_true), factor) if weight is None else factor * weight
    return scale * (y_pred - y_true), scale


def test_a_loss_without_a_link_gives_probabilities_and_labels():
    @bj.loss
    def by_hand(y, raw):
        return bj.math.softplus(raw) - y * raw

    model = bj.BoostJITClassifier(objective=by_hand, **ROUNDS).fit(X, FLAGS)
    builtin = bj.BoostJITClassifier(**ROUNDS).fit(X, FLAGS)
    assert_allclose(model.predict_proba(X), builtin.predict_proba(X), atol=1e-6)
    assert_array_equal(model.predict(X), builtin.predict(X))
    assert_array_equal(model.booster_.predict(X), model.predict_proba(X)[:, 1])
    assert by_hand.link is None


def test_a_loss_of_classes_without_a_link_gets_a_softmax():
    @bj.loss(outputs="classes")
    def by_hand(y, raw):
        return bj.math.logsumexp(raw) - raw[int(y)]

    model = bj.BoostJITClassifier(objective=by_hand, **ROUNDS).fit(X, WORDS, eval_set=(X, WORDS))
    of_truth = model.predict_proba(X)[np.arange(400), np.searchsorted(model.classes_, WORDS)]
    assert_allclose(model.best_score_["training"]["by_hand"], -np.log(of_truth).mean())


@pytest.mark.parametrize(("function", "y"), [(logistic, FLAGS), (softmax, WORDS)])
def test_an_array_function_gets_a_link_and_its_metrics_get_raw_scores(function, y):
    def largest(y_true, y_pred):
        return "largest", y_pred.max(), False

    fit = {"eval_set": (X, y), "eval_metric": largest}
    model = bj.BoostJITClassifier(objective=function, **ROUNDS).fit(X, y, **fit)
    builtin = bj.BoostJITClassifier(boost_from_average=False, **ROUNDS).fit(X, y, **fit)
    with pytest.warns(UserWarning, match="already probabilities"):
        assert_allclose(model.predict_proba(X), builtin.predict_proba(X), atol=1e-6)
    loaded = bj.Booster(model_str=model.booster_.model_to_string())
    assert_allclose(loaded.predict(X), builtin.booster_.predict(X), atol=1e-6)
    (name, log_loss), (_, seen) = model.best_score_["training"].items()
    assert_allclose(log_loss, builtin.best_score_["training"][name], atol=1e-6)
    assert_allclose(seen, model.decision_function(X).max())
    assert_allclose(builtin.best_score_["training"]["largest"], builtin.booster_.predict(X).max())
    assert clone(model).fit(X, y, init_model=model).n_estimators_ == 20


@pytest.mark.parametrize("form", [lambda f: f, bj.jit, lambda f: functools.partial(f, factor=2.0)])
def test_an_array_function_may_ask_for_the_weights(form):
    model = bj.BoostJITRegressor(objective=form(square), **ROUNDS).fit(X, Y, WEIGHT)
    builtin = bj.BoostJITRegressor(boost_from_average=False, **ROUNDS).fit(X, Y, WEIGHT)
    assert_allclose(model.predict(X), builtin.predict(X), atol=1e-5)
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).fit(X, Y, WEIGHT).predict(X), model.predict(X)
    )


def test_a_default_is_never_replaced_by_the_weights():
    seen = set()

    def with_default(y, raw, gamma=2):
        seen.add(gamma)
        return raw - y, np.ones_like(raw)

    with pytest.warns(UserWarning, match="takes no weight"):
        bj.BoostJITRegressor(objective=with_default, **ROUNDS).fit(X, Y, WEIGHT)
    assert seen == {2}
    model = bj.BoostJITRegressor(objective=late, **ROUNDS).fit(X, Y, WEIGHT)
    native = bj.train({"objective": late.with_params(gamma=2)}, bj.Dataset(X, Y, weight=WEIGHT), 10)
    assert_array_equal(model.predict(X), native.predict(X))


def test_a_rankers_functions_may_ask_for_the_groups():
    def objective(y_true, y_pred, weight, group):
        assert group.tolist() == [100, 300]
        return y_pred - y_true, np.ones_like(y_pred)

    @bj.jit
    def metric(y_true, y_pred, weight, group):
        return "queries", len(group), True

    sets = {"eval_set": [(X[:30], Y[:30] > 0)], "eval_group": [[10] * 3], "eval_at": 2}
    model = bj.BoostJITRanker(objective=objective, **ROUNDS)
    model.fit(X, Y > 0, group=[100, 300], eval_metric=metric, **sets)
    assert model.best_score_["valid_0"].keys() == {"ndcg@2", "queries"}
    assert model.best_score_["valid_0"]["queries"] == 3


def test_the_form_for_train_is_explained():
    with pytest.raises(TypeError, match=r"must take \(y_true, y_pred\)"):
        bj.BoostJITRegressor(objective=lambda preds, data: None).fit(X, Y)


def test_early_stopping_watches_the_loss():
    model = bj.BoostJITRegressor(objective=late, validation_fraction=0.3).fit(X, Y)
    assert list(model.evals_result_["validation"]) == ["late"]
    assert model.best_iteration_ == np.argmin(model.evals_result_["validation"]["late"]) + 1


def test_a_losss_parameters_are_nested_ones():
    model = bj.BoostJITRegressor(objective=late, objective__gamma=5.0, **ROUNDS)
    assert clone(model).get_params()["objective__gamma"] == 5
    assert clone(model).fit(X, Y).objective_.params == {"gamma": 5}
    assert model.set_params(objective__gamma=7.0).objective.params == {"gamma": 7}
    assert clone(model).get_params()["objective__gamma"] == 7
    assert late.params == {"gamma": 2}
    model.set_params(objective__alpha=0.9, objective="quantile")
    assert 0.8 < (model.fit(X, Y).predict(X) > Y).mean() < 0.95
    with pytest.raises(ValueError, match="Invalid parameter 'objective__k'"):
        model.set_params(objective__k=1)


def test_extra_and_weights_are_routed_through_pipelines_and_folds():
    options = {"boost_from_average": False, **ROUNDS}
    with sklearn.config_context(enable_metadata_routing=True):
        model = bj.BoostJITRegressor(objective=scaled, **options)
        model.set_fit_request(extra=True, sample_weight=True)
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), model)
        routed = {"extra": pd.DataFrame({"scale": WEIGHT[::-1]}), "sample_weight": WEIGHT}
        predictions = cross_val_predict(pipeline, X, Y, cv=2, params=routed)
    for train, test in KFold(2).split(X):
        by_hand = bj.BoostJITRegressor(**options).fit(
            X[train], Y[train], (WEIGHT * WEIGHT[::-1])[train]
        )
        assert_allclose(predictions[test], by_hand.predict(X[test]), atol=1e-5)
    with pytest.raises(ValueError, match="pass `extra` as a DataFrame"):
        cross_val_predict(model, X, Y, params={"extra": {"scale": WEIGHT}})


def test_a_validation_set_has_its_own_extra():
    model = bj.BoostJITRegressor(objective=scaled, **ROUNDS)
    sets = {"eval_set": [(X[:50], Y[:50])], "eval_extra": [{"scale": WEIGHT[-50:]}]}
    model.fit(X, Y, extra={"scale": WEIGHT}, **sets)
    expected = scaled(Y[:50], model.predict(X[:50]), WEIGHT[-50:]).mean()
    assert_allclose(model.best_score_["valid_0"]["scaled"], expected)


@pytest.mark.slow
def test_a_search_in_two_processes_over_a_notebooks_loss():
    notebook = {"__name__": "__main__", "bj": bj}
    cell = """
def square(r):
    return r * r

@bj.loss
def tilted(y, raw, k=10.0):
    return square(y - raw) * (k if y > raw else 1.0)
"""
    exec(cell, notebook)
    model = bj.BoostJITRegressor(objective=notebook["tilted"], **ROUNDS)
    grid = {"objective__k": [0.1, 1.0, 10.0]}
    search = GridSearchCV(model, grid, cv=2, n_jobs=2, error_score="raise").fit(X, Y)
    assert search.best_params_ == {"objective__k": 1.0}
    assert search.best_estimator_.objective.params == {"k": 1.0}


def test_optuna_prunes_from_a_callback():
    def score(trial):
        def prune(env):
            trial.report(env.evaluation_result_list[0][2], env.iteration)
            if trial.should_prune():
                raise optuna.TrialPruned

        rate = trial.suggest_float("rate", 1e-4, 1)
        model = bj.BoostJITRegressor(objective=late, learning_rate=rate, **ROUNDS)
        model.fit(X[:300], Y[:300], eval_set=[(X[300:], Y[300:])], callbacks=[prune])
        return model.best_score_["valid_0"]["late"]

    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(1, 2))
    for rate in (0.1, 1e-4):
        study.enqueue_trial({"rate": rate})
    study.optimize(score, 2)
    outcomes = [(trial.state.name, len(trial.intermediate_values)) for trial in study.trials]
    assert outcomes == [("COMPLETE", 10), ("PRUNED", 3)]


@pytest.mark.slow
def test_a_pickled_estimator_predicts_in_a_fresh_process(tmp_path):
    objectives = [lambda y, raw: (raw - y, np.ones_like(y)), late, square]
    models = [bj.BoostJITRegressor(objective=each, **ROUNDS).fit(X, Y) for each in objectives]
    joblib.dump((models, X, Y, [model.predict(X) for model in models]), tmp_path / "models")
    script = """
import joblib, sys
models, X, Y, expected = joblib.load(sys.argv[1])
assert all((model.predict(X) == each).all() for model, each in zip(models, expected))
assert (models[0].fit(X, Y).predict(X) == expected[0]).all()
models[2].fit(X, Y)  # its function is in a module that isn't here
"""
    command = [sys.executable, "-c", script, os.fspath(tmp_path / "models")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "objective didn't survive pickling" in done.stderr


def test_a_function_that_cant_be_pickled_is_left_behind_but_copies_keep_it():
    lock = threading.Lock()
    model = bj.BoostJITRegressor(objective=lambda y, raw: lock and square(y, raw), **ROUNDS).fit(
        X, Y
    )
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    assert copy.copy(model).objective is copy.deepcopy(model).objective is model.objective
