"""What must not change the model, and what integer sums must not lose."""

import numpy as np
import pytest
import tables

import boostjit as bj

DATA = {
    "mixed": lambda: tables.mixed_frame(70_000),
    "wide": lambda: tables.numbers(4000, 300),
    "one-hot": lambda: tables.one_hot(70_000),
    "scattered": lambda: tables.scattered(40_000, 200),
}
OPTIONS = {
    "plain": {},
    "levelwise": {"grow_policy": "levelwise", "max_bin": 1000, "max_depth": 5},
    "goss": {"boosting": "goss", "learning_rate": 0.5, "objective": "binary"},
    "sampled": {"subsample": 0.6, "colsample_bytree": 0.7, "colsample_bynode": 0.7},
    "searched": {"objective": "quantile"},
    "classes": {"objective": "multiclass", "subsample": 0.8},
}


def text_of(params, X, y, rounds=4, **dataset):
    y = tables.labels_for(params.get("objective"), y)
    return bj.train(params, bj.Dataset(X, y, **dataset), rounds).model_to_string()


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("data", DATA)
def test_threads_and_bundling_change_nothing(data, options):
    X, y = DATA[data]()
    variants = {"num_threads": 2}, {"num_threads": 5}, {"enable_bundle": False, "num_threads": 1}
    expected = text_of(OPTIONS[options] | {"num_threads": 1}, X, y)
    assert [text_of(OPTIONS[options] | each, X, y) == expected for each in variants] == [True] * 3


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("policy", ["leafwise", "levelwise"])
def test_a_small_histogram_pool_changes_nothing(policy, threads):
    X, y = tables.mixed_frame(60_000)
    params = {"grow_policy": policy, "num_leaves": 60, "num_threads": threads}
    assert text_of(params | {"histogram_pool_size": 1e-6}, X, y) == text_of(params, X, y)


@pytest.mark.parametrize("make", [tables.one_hot, tables.scattered])
def test_sparse_input_gives_the_model_of_its_dense_form(make):
    X, y = make()
    assert text_of({}, X, y) == text_of({}, X.toarray(), y)


def test_every_leaf_has_its_minimum_of_rows_under_skewed_weights():
    X, y = tables.numbers()
    weight = np.random.default_rng(0).lognormal(0, 4, len(y))
    leaves = bj.train({}, bj.Dataset(X, y, weight=weight), 10).predict(X, pred_leaf=True)
    assert min(np.bincount(column).min() for column in leaves.T) >= 20


@pytest.mark.parametrize("heavy", [1e6, 1e12])
def test_light_rows_keep_their_precision_beside_heavy_ones(heavy):
    rng = np.random.default_rng(0)
    group = rng.integers(4, size=50_000)
    y = np.where(group == 0, 0, group + rng.normal(size=len(group)))
    weight = np.where(group == 0, heavy, rng.uniform(0.5, 1.5, len(group)))
    data = bj.Dataset(group[:, None], y, weight=weight)
    model = bj.train({"learning_rate": 1, "boost_from_average": False}, data, 1)
    means = np.bincount(group, weight * y) / np.bincount(group, weight)
    np.testing.assert_allclose(model.predict(np.arange(4)[:, None]), means, rtol=1e-3)


def test_one_huge_label_leaves_the_others_readable():
    group = np.arange(10_000) % 5
    y = np.where(np.arange(10_000) == 0, 1e7, group * 1.0)
    params = {"learning_rate": 1, "boost_from_average": False}
    predictions = bj.train(params, bj.Dataset(group[:, None], y), 1).predict([[1], [2], [3], [4]])
    np.testing.assert_allclose(predictions, [1, 2, 3, 4], rtol=1e-9)


@pytest.mark.parametrize("factor", [2.0**-100, 2.0**100])
def test_the_scale_of_labels_and_weights_only_scales_the_model(factor):
    X, y = tables.numbers()
    params = {"min_sum_hessian_in_leaf": 0}
    expected = bj.train(params, bj.Dataset(X, y), 5).predict(X)
    scaled = bj.train(params, bj.Dataset(X, y * factor), 5)
    weighted = bj.train(params, bj.Dataset(X, y, weight=np.full(len(y), factor)), 5)
    np.testing.assert_allclose(scaled.predict(X) / factor, expected, atol=1e-9)
    np.testing.assert_allclose(weighted.predict(X), expected, atol=1e-9)
