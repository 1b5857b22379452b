"""`multi_strategy="multi_output_tree"`: one set of splits, and each output's own leaf values."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import tables

import boostjit as bj

SHARED = {"multi_strategy": "multi_output_tree"}
X, Y = tables.mixed_frame(3000)
COLUMNS = np.column_stack([Y, 1e3 * X["a"] ** 2, -X["count"]])
CLASSES = np.digitize(Y, np.quantile(Y, np.arange(1, 8) / 8))
WEIGHT = np.random.default_rng(0).integers(4, size=len(Y)).astype(float)
QUANTILES = (0.1, 0.5, 0.75)


@bj.loss(outputs=3)
def robust(y, raw):
    return sum(np.log1p((y[k] - raw[k]) ** 2) for k in range(3))


CASES = {
    "classes": ({"objective": "multiclass"}, CLASSES),
    "columns": ({}, COLUMNS),
    "quantiles": ({"objective": "multi_quantile", "quantiles": QUANTILES}, Y),
    "own loss": ({"objective": robust}, COLUMNS / [1, 1e3, 1]),
    "distribution": ({"objective": "gaussian"}, Y),
}


def first_round(params, label, **dataset):
    params = params | SHARED | {"learning_rate": 1.0, "boost_from_average": False}
    model = bj.train(params, bj.Dataset(X, label, **dataset), 1)
    return model.predict(X, raw_score=True), model.predict(X, pred_leaf=True)[:, 0]


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
def test_each_leaf_holds_the_penalised_mean_of_each_column(weight):
    raw, leaves = first_round({"lambda_l2": 3.0}, COLUMNS, weight=weight)
    weight = np.ones(len(Y)) if weight is None else weight
    sums = pd.DataFrame(COLUMNS * weight[:, None]).groupby(leaves).transform("sum").to_numpy()
    np.testing.assert_allclose(raw, sums / (np.bincount(leaves, weight)[leaves, None] + 3.0))


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
def test_each_leaf_holds_the_quantiles_of_its_labels(weight):
    raw, leaves = first_round(CASES["quantiles"][0], Y, weight=weight)
    repeats = np.ones(len(Y), int) if weight is None else weight.astype(int)
    for leaf in np.unique(leaves):
        rows = leaves == leaf
        expected = np.quantile(Y[rows].repeat(repeats[rows]), QUANTILES, method="inverted_cdf")
        np.testing.assert_allclose(raw[rows][0], expected)


@pytest.mark.parametrize("sampling", [{}, {"subsample": 0.7}, {"boosting": "goss"}], ids=str)
@pytest.mark.parametrize("case", CASES)
def test_splits_are_shared_and_scores_are_the_models_on_any_threads(case, sampling):
    params, label = CASES[case]
    params = params | SHARED | sampling | {"learning_rate": 0.4}
    data = bj.Dataset(X, label)
    sets = [data, bj.Dataset(X, label)]
    model, other = (bj.train(params | {"num_threads": n}, data, 5, sets) for n in (1, 3))
    assert model.dump_model()["tree_info"] == other.dump_model()["tree_info"]
    leaves = model.predict(X, pred_leaf=True).reshape(len(X), 5, -1)
    assert (leaves == leaves[:, :, :1]).all()
    assert leaves.any()

    # A new run predicts its scores from the trees.
    again = bj.train(params | {"learning_rate": 1e-300}, data, 1, sets, init_model=model)
    for name, scores in model.best_score.items():
        assert scores == pytest.approx(again.best_score[name])


@pytest.mark.parametrize("case", CASES)
def test_the_held_out_loss_is_near_that_of_separate_trees(case):
    params, label = CASES[case]
    data = bj.Dataset(X[:2000], label[:2000])
    valid = bj.Dataset(X[2000:], label[2000:])

    def best_loss(params):
        params = params | {"num_leaves": 12, "learning_rate": 0.2, "early_stopping_round": 15}
        model = bj.train(params | {"verbose": -1}, data, 150, [valid])
        return next(iter(model.best_score["valid_0"].values()))

    separate = best_loss(params)
    assert best_loss(params | SHARED) < separate + 0.15 * abs(separate)


def test_the_model_is_an_ordinary_one():
    model = bj.train(CASES["classes"][0] | SHARED, bj.Dataset(X, CLASSES), 4)
    raw = model.predict(X, raw_score=True)
    contributions = model.predict(X, pred_contrib=True).reshape(len(X), 8, -1)
    np.testing.assert_allclose(contributions.sum(axis=2), raw, atol=1e-10)
    exported = lgb.Booster(model_str=model.to_lightgbm())
    np.testing.assert_allclose(exported.predict(X, raw_score=True), raw, atol=1e-10)
    reloaded = bj.Booster(model_str=model.model_to_string())
    np.testing.assert_array_equal(reloaded.predict(X, raw_score=True), raw)


@pytest.mark.parametrize("case", ["columns", "quantiles", "own loss"])
def test_limits_on_leaf_values_hold_for_every_output(case):
    params, label = CASES[case]
    limits = {"monotone_constraints": {"a": 1}, "max_delta_step": 0.5}
    model = bj.train(params | SHARED | limits, bj.Dataset(X, label), 6)
    grid = [model.predict(X[:50].assign(a=a), raw_score=True) for a in np.linspace(-3, 3, 15)]
    assert np.diff(grid, axis=0).min() >= 0 < np.ptp(grid, axis=0).max()
    assert (
        model.trees_to_dataframe()
        .query("tree_index >= 3 and split_gain.isna()")["value"]
        .abs()
        .max()
        <= 0.05
    )


def test_one_output_is_trained_as_ever():
    data = bj.Dataset(X, Y)
    np.testing.assert_array_equal(
        bj.train(SHARED, data, 3).predict(X), bj.train({}, data, 3).predict(X)
    )


def test_an_output_cannot_have_a_shape_of_its_own():
    params = SHARED | {"output_params": {0: {"num_leaves": 4}}}
    with pytest.raises(ValueError, match=r"share their splits.* num_leaves"):
        bj.train(params, bj.Dataset(X, COLUMNS), 1)


@pytest.mark.parametrize("slope", [0.0, 1.0])
def test_a_distribution_doesnt_fit_the_noise(slope):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(4000, 6))
    label = slope * features[:, 0] + rng.normal(size=4000)
    model = bj.train(SHARED | {"objective": "gaussian"}, bj.Dataset(features[:2000], label[:2000]))
    low, high = model.predict_distribution(features[2000:]).interval(0.9)
    assert np.mean((low < label[2000:]) & (label[2000:] < high)) == pytest.approx(0.9, abs=0.03)
    assert np.mean(high - low) == pytest.approx(2 * 1.645, rel=0.06)
