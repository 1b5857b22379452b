"""Bagging, GOSS and feature sampling."""

from types import SimpleNamespace

import lightgbm
import numpy as np
import pytest
import tables

import boostjit as bj
from boostjit._parallel import ThreadPool
from boostjit.params import Settings
from boostjit.sampling.rows import RowSampler


def roots(model):
    return model.trees_to_dataframe().query("node_depth == 1")


def test_subsample_works_without_a_frequency_and_follows_the_seed():
    data = bj.Dataset(*tables.numbers(10_000))
    first, again, other = (
        roots(bj.train({"subsample": 0.3, "seed": seed}, data, 6))["count"].tolist()
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert len(set(first)) > 1
    np.testing.assert_allclose(first, 3000, rtol=0.06)


def test_bagging_freq_keeps_a_bag_for_some_rounds():
    model = bj.train({"subsample": 0.5, "bagging_freq": 3}, bj.Dataset(*tables.numbers()), 6)
    counts = roots(model)["count"].tolist()
    assert counts == counts[:1] * 3 + counts[3:4] * 3
    assert counts[0] != counts[3]


@pytest.mark.parametrize("objective", ["regression", "quantile"])
def test_goss_keeps_its_shares_and_the_total_weight_even_when_all_rows_tie(objective):
    params = {"boosting": "goss", "learning_rate": 0.25, "objective": objective}
    found = roots(bj.train(params, bj.Dataset(*tables.numbers(50_000)), 8))
    assert found["count"].tolist()[:4] == [50_000] * 4
    np.testing.assert_allclose(found["count"][4:], 15_000, rtol=0.03)
    np.testing.assert_allclose(found["weight"], 50_000, rtol=0.04)


def test_goss_is_as_good_as_lightgbms():
    (X, y), (X_test, y_test) = tables.numbers(30_000), tables.numbers(20_000, seed=1)
    params = {"data_sample_strategy": "goss", "verbose": -1, "num_threads": 1}
    ours, theirs = (
        np.mean((library.train(params, library.Dataset(X, y)).predict(X_test) - y_test) ** 2)
        for library in (bj, lightgbm)
    )
    assert ours < 1.02 * theirs


@pytest.mark.parametrize(
    ("name", "same", "different"),
    [
        ("colsample_bytree", ["tree_index"], []),
        ("colsample_bylevel", ["tree_index", "node_depth"], ["tree_index"]),
        ("colsample_bynode", ["node_index"], ["tree_index", "node_depth"]),
    ],
)
def test_columns_are_drawn_where_the_parameter_says(name, same, different):
    X = np.random.default_rng(0).random((3000, 10))
    model = bj.train({name: 0.2}, bj.Dataset(X, X.sum(axis=1)), 40)
    splits = model.trees_to_dataframe().dropna(subset="split_feature").assign(all=0)
    assert splits.groupby(same)["split_feature"].nunique().max() <= 2
    assert splits.groupby(["all", *different])["split_feature"].nunique().max() > 2
    assert model.feature_importance().all()


def test_each_class_is_bagged_at_its_own_rate():
    X, y = tables.numbers(10_000)
    is_rare = y > np.quantile(y, 0.9)
    params = {"objective": "binary", "neg_bagging_fraction": 0.2, "num_leaves": 2}
    counts = roots(bj.train(params, bj.Dataset(X, is_rare), 4))["count"]
    np.testing.assert_allclose(counts, 1000 + 0.2 * 9000, rtol=0.05)
    counts = roots(bj.train(params | {"pos_subsample": 0.5}, bj.Dataset(X, ~is_rare), 4))["count"]
    np.testing.assert_allclose(counts, 0.2 * 1000 + 0.5 * 9000, rtol=0.05)
    with pytest.raises(ValueError, match="labels of 0 and 1"):
        bj.train({"neg_bagging_fraction": 0.2}, bj.Dataset(X, y))
    with pytest.raises(ValueError, match="take the place of bagging_fraction"):
        bj.train(params | {"subsample": 0.5}, bj.Dataset(X, is_rare))


@pytest.mark.parametrize(
    ("options", "needs_gradients"),
    [({"bagging_fraction": 0.5}, False), ({"data_sample_strategy": "goss"}, True)],
    ids=str,
)
def test_a_later_draw_leaves_an_earlier_sample_as_it_was(options, needs_gradients):
    sampler = RowSampler(Settings(**options), SimpleNamespace(label=np.zeros(1000)))
    assert sampler.needs_gradients == needs_gradients
    grad = np.random.default_rng(0).normal(size=(1, 1000)) if needs_gradients else None
    first = sampler.draw(20, grad, None, ThreadPool(1))
    marks = first.marks.copy()
    second = sampler.draw(21, grad, None, ThreadPool(1))
    np.testing.assert_array_equal(first.marks, marks)
    assert (second.marks != marks).any()
