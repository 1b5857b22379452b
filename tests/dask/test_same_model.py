"""A cluster gives one machine's model, to the last bit of its file."""

import math

import numpy as np
import pandas as pd
import pytest
import tables
from clusters import UNEVEN, assert_same, place, spread, start_cluster, train_both

import boostjit as bj

slow = pytest.mark.slow


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"grow_policy": "levelwise", "max_depth": 7, "min_data_in_leaf": 3},
        {"subsample": 0.6, "colsample_bytree": 0.7, "colsample_bynode": 0.8},
        {"boosting": "goss", "learning_rate": 0.5},
        pytest.param({"num_leaves": 100, "min_data_in_leaf": 2, "max_depth": 9}, marks=slow),
        pytest.param({"histogram_pool_size": 0.1}, marks=slow),
        pytest.param({"bin_construct_sample_cnt": 300, "enable_bundle": False}, marks=slow),
        pytest.param(
            {"max_bin": 1000, "min_data_in_bin": 1, "lambda_l1": 1, "lambda_l2": 2}, marks=slow
        ),
        {"monotone_constraints": {"a": 1}, "interaction_constraints": [[0, 1], [2, 3, 4]]},
        {"objective": "binary", "is_unbalance": True},
        {"objective": "multiclass", "num_threads": 2},
        pytest.param({"extra_trees": True, "feature_contri": {"a": 0.5}}, marks=slow),
        pytest.param({"path_smooth": 30}, marks=slow),
        pytest.param({"boosting": "rf", "subsample": 0.6}, marks=slow),
        pytest.param({"boosting": "dart", "drop_rate": 0.7, "skip_drop": 0}, marks=slow),
        pytest.param({"zero_as_missing": True, "max_bin_by_feature": {"a": 5}}, marks=slow),
        pytest.param({"use_missing": False, "reg_sqrt": True}, marks=slow),
        pytest.param({"objective": "poisson"}, marks=slow),
        pytest.param({"objective": "tweedie"}, marks=slow),
        pytest.param({"objective": "huber"}, marks=slow),
        pytest.param({"objective": "fair", "leaf_step": "newton"}, marks=slow),
    ],
    ids=lambda params: "-".join(map(str, next(iter(params.items())))) if params else "plain",
)
def test_options(client, params):
    X, y = tables.mixed_frame()
    assert_same(*train_both(client, params, X, tables.labels_for(params.get("objective"), y)))


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=slow) for seed in range(2, 20))])
def test_any_partitioning_with_weights(client, seed):
    rng = np.random.default_rng(seed)
    X, y = tables.mixed_frame(int(rng.integers(500, 3000)), seed)
    cuts = np.sort(rng.random(rng.integers(1, 9)).round(1 + seed % 3))
    weight = rng.lognormal(0, 2, len(y)) * (rng.random(len(y)) < 0.8)
    weight[: len(y) // 5] = 0
    objective = ("regression", "binary", "multiclass")[seed % 3]
    params = {"objective": objective, "subsample": 0.7, "seed": seed, "leaf_step": "newton"}
    params |= {"num_leaves": int(rng.integers(2, 70)), "min_data_in_leaf": int(rng.integers(1, 20))}
    homes = rng.integers(3, size=len(cuts) + 1).tolist()
    y = tables.labels_for(objective, y)
    assert_same(*train_both(client, params, X, y, 4, cuts, homes, weight=weight))


@pytest.mark.parametrize("make", [tables.numbers, tables.one_hot, tables.scattered])
def test_arrays_dense_and_sparse(client, make):
    assert_same(*train_both(client, {"min_data_in_leaf": 5}, *make()))


def test_linear_leaves_are_refused(client):
    with pytest.raises(ValueError, match="linear_tree can't be trained on a cluster"):
        train_both(client, {"linear_tree": True}, *tables.numbers(100))


def test_one_worker_with_all_rows_and_one_with_a_single_row(client):
    X, y = tables.mixed_frame(1000)
    assert_same(*train_both(client, {}, X, y, cuts=(0.5,), homes=[1, 1]))
    assert_same(*train_both(client, {"subsample": 0.5}, X, y, cuts=(0.001,), homes=[0, 2]))


def test_workers_that_bundle_differently_and_see_other_classes(client):
    rng = np.random.default_rng(0)
    X = np.eye(12)[rng.integers(12, size=1500)] * rng.integers(1, 4, (1500, 1))
    X[1000:] += rng.random((500, 12)) < 0.2
    X[:100, 3] = np.nan
    y = np.where(np.arange(1500) < 500, X[:, 0] > 0, X[:, 1:5].argmax(axis=1)).astype(float)
    assert bj.Dataset(X[:500]).bundles != bj.Dataset(X[1000:]).bundles
    assert_same(*train_both(client, {"objective": "multiclass"}, X, y, cuts=(1 / 3, 2 / 3)))


def test_categories_that_differ_between_partitions(client):
    rng = np.random.default_rng(0)
    code = np.sort(rng.integers(30, size=1200))
    text = np.where(np.arange(1200) < 200, None, np.char.add("t", (code % 7).astype(str)))
    X = pd.DataFrame(
        {"code": code * 10, "name": code.astype(str), "text": pd.Series(text, dtype=object)}
    )
    X.loc[:199, "name"] = None
    X.loc[[300, 500, 700], "name"] = "rare on each worker"
    X["size"] = pd.Categorical.from_codes(code % 3, ["small", "medium", "large"], ordered=True)
    y = np.sin(code) + (X["name"] == "rare on each worker") * 5 + rng.normal(size=1200)
    declared = {"code": "category", "name": "category"}
    pieces = [X[start : start + 200].astype(declared) for start in range(0, 1200, 200)]
    homes = [0, 1, 2, 1, 2, 1]
    params = {"min_data_per_group": 5, "min_data_in_leaf": 2, "cat_smooth": 1}
    labels = spread(client, y.to_numpy(), np.arange(1, 6) / 6)
    model = bj.dask.train(client, params, place(client, pieces, homes), labels, 5)
    assert_same(model, bj.train(params, bj.Dataset(X.astype(declared), y), 5))
    assert "rare on each worker" in model.model_to_string()


@pytest.mark.slow
def test_a_notebook_loss_with_extra_and_an_offset(client):
    floor = 0.01

    @bj.loss(link="log")
    def claims(y, raw, exposure, k=1.0):
        return k * ((exposure + floor) * math.exp(raw) - y * raw)

    X, y = tables.numbers()
    per_row = {"extra": {"exposure": np.exp(X[:, 4] / 3)}, "init_score": X[:, 5] / 10}
    params = {"objective": claims.with_params(k=2.0), "boost_from_average": True}
    assert_same(*train_both(client, params, X, np.exp(y / 3), **per_row))


def test_hessians_that_need_wide_cells(client):
    X, y = tables.numbers()
    weight = np.where(np.arange(len(y)) < 3, 1e15, 1.0)
    assert_same(*train_both(client, {}, X, y, weight=weight))


def test_going_on_from_a_model_with_new_categories(client):
    X, y = tables.mixed_frame()
    params, known = {"subsample": 0.7}, X["city"].cat.codes < 20
    first = bj.train(params, bj.Dataset(X[known], y[known]), 3)
    placed = spread(client, {"X": X, "y": y}, UNEVEN)
    model = bj.dask.train(client, params, num_boost_round=3, init_model=first, **placed)
    assert_same(model, bj.train(params, bj.Dataset(X, y), 3, init_model=first))
    assert first.current_iteration() == 3


@pytest.mark.parametrize(
    "objective",
    [
        "quantile",
        *(
            pytest.param(name, marks=slow)
            for name in ("l1", "gaussian", "student_t", "multi_quantile")
        ),
    ],
)
def test_searched_leaves_start_alike_and_are_as_good(client, objective):
    X, y = tables.numbers()
    model, alone = train_both(client, {"objective": objective}, X, y, 20)
    assert np.array_equal(model._state.forest.intercept, alone._state.forest.intercept)
    np.testing.assert_allclose(model.predict(X, 0, 1), alone.predict(X, 0, 1), rtol=1e-9)
    data = bj.Dataset(X, y)
    own, other = (
        bj.train({"objective": objective, "learning_rate": 1e-12}, data, 1, [data], init_model=each)
        for each in (model, alone)
    )
    assert own.best_score["training"] == pytest.approx(other.best_score["training"], rel=0.02)


@slow
def test_two_columns_of_labels(client):
    X, y = tables.numbers()
    assert_same(*train_both(client, {}, X, np.column_stack([y, X[:, 0] ** 2])))


@slow
def test_frames_of_sparse_columns_with_a_short_partition(client):
    matrix, y = tables.scattered(1000, 20, 0.1)
    X = pd.DataFrame(matrix.toarray()).astype(pd.SparseDtype(float, 0))
    assert_same(*train_both(client, {"min_data_in_leaf": 5}, X, y, cuts=(0.05, 0.5)))


@slow
@pytest.mark.parametrize(
    "params", [{"boosting": "goss", "learning_rate": 0.5}, {"grow_policy": "levelwise"}]
)
def test_many_rows_and_several_threads_on_each_worker(client, params):
    X, y = tables.numbers(250_000, 12)
    assert_same(*train_both(client, params | {"num_threads": 2}, X, y))


@slow
@pytest.mark.parametrize(
    "options",
    [
        {"workers": 2, "security": True},
        {"workers": 4, "processes": False, "protocol": "inproc", "host": None},
        {"workers": 7, "processes": False, "protocol": "tcp"},
    ],
    ids=["tls", "four in one process", "seven in one process"],
)
def test_other_clusters(options):
    X, y = tables.numbers(5000, 40)
    with start_cluster(**options) as client:
        for params in ({}, {"grow_policy": "levelwise"}):
            assert_same(*train_both(client, params, X, y, 3, np.arange(1, 9) / 9))
