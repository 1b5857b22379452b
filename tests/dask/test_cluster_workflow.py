"""Validation, callbacks and prediction on a cluster."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
import tables
from clusters import UNEVEN, assert_same, place, spread

import boostjit as bj
from boostjit.metrics import catalog


def both(client, params, training, validation, rounds=4, callbacks=list, **options):
    """The first worker has no validation rows, and the last has nothing else."""

    def dataset(rows):
        return bj.Dataset(rows["X"], rows["y"], weight=rows.get("weight"))

    data = dataset(training)
    alone = bj.train(
        params, data, rounds, [data, dataset(validation)], callbacks=callbacks(), **options
    )
    placed = spread(client, training, (0.2, 0.7), [0, 1, 0])
    sets = [(placed["X"], placed["y"]), spread(client, validation, (0.1, 0.1, 0.6), [1, 0, 1, 2])]
    model = bj.dask.train(
        client,
        params,
        num_boost_round=rounds,
        valid_sets=sets,
        callbacks=callbacks(),
        **options,
        **placed,
    )
    return model, alone


def assert_same_history(model, alone):
    assert list(model.history) == list(alone.history) != []
    np.testing.assert_allclose(model.history, alone.history, rtol=1e-12)


def two_sets(objective="regression", weighted=False):
    for seed in range(2):
        X, y = tables.mixed_frame(1000, seed)
        weight = {"weight": np.random.default_rng(seed).integers(4, size=1000) / 3}
        yield {"X": X, "y": tables.labels_for(objective, y)} | (weight if weighted else {})


@pytest.mark.slow
@pytest.mark.parametrize("weighted", [False, True])
def test_metrics_are_those_of_one_machine(client, weighted):
    params = {
        "objective": "binary",
        "metric": ["auc", "average_precision", "rmse", "r2"],
        "num_leaves": 4,
    }
    assert_same_history(*both(client, params, *two_sets("binary", weighted)))


@pytest.mark.parametrize("metric", ["auc", "average_precision"])
def test_labels_for_an_area_are_checked_over_all_workers(client, metric):
    X, grades = tables.mixed_frame(600, 0)[0], np.repeat([0.0, 1.0, 2.0], 200)

    def history(y):
        data = spread(client, {"X": X, "y": y}, (1 / 3,))
        sets = [(data["X"], data["y"])]
        params = {"metric": metric}
        return bj.dask.train(client, params, num_boost_round=2, valid_sets=sets, **data).history

    data = bj.Dataset(X, grades)
    alone = bj.train({"metric": metric}, data, 2, [data])
    np.testing.assert_allclose(history(grades), alone.history, rtol=1e-12)  # a worker has no 0
    with pytest.raises(ValueError, match="Recode them"):
        history(grades.clip(0, 1) + 1)  # each worker has one class


@pytest.mark.slow
@pytest.mark.parametrize("objective", ["binary", "multiclass", "gamma"])
def test_every_builtin_metric(client, objective):
    """A new metric that isn't a mean over rows fails here, until it declares its reduction."""
    kinds = {"softmax": "multiclass", "logit": "binary", "softplus": "binary", None: "gamma"}
    others = {"rmse": "gamma", "r2": "gamma", "auc_mu": "multiclass"}
    others |= {"auc": "binary", "average_precision": "binary"}
    others |= dict.fromkeys(["ndcg", "map", "nll", "crps"], "tested with its own objectives")
    names = [
        metric.name
        for metric in catalog.METRICS
        if (others.get(metric.name) or kinds[metric.link]) == objective
    ]
    params = {"objective": objective, "metric": names}
    assert_same_history(*both(client, params, *two_sets(objective, weighted=True)))


@pytest.mark.slow
def test_own_losses_and_metrics(client):
    @bj.loss
    def late(y, raw):
        return (3 if y > raw else 1) * (y - raw) ** 2

    close = bj.metric(lambda y, prediction: abs(y - prediction) < 1, higher_is_better=True)
    sets = two_sets(weighted=True)
    assert_same_history(*both(client, {"objective": late}, *sets, feval=[close, late]))


def test_early_stopping_and_checkpoints(client, tmp_path):
    def callbacks():
        return [bj.early_stopping(3, verbose=False), bj.checkpoint(tmp_path / "model.json", 2)]

    model, alone = both(client, {"learning_rate": 0.9}, *two_sets(), 10**6, callbacks)
    assert model.best_iteration == alone.best_iteration == model.current_iteration() > 0
    assert model.dump_model() == alone.dump_model()
    assert_same_history(model, alone)
    assert bj.Booster(model_file=tmp_path / "model.json").dump_model() == model.dump_model()


def test_callbacks_change_parameters_in_step(client):
    def shrink(env):
        assert env.model.current_iteration() == env.iteration + 1
        env.model.reset_parameter({"num_leaves": 9 - env.iteration})

    def callbacks():
        return [bj.reset_parameter(learning_rate=lambda i: 0.5**i), shrink]

    model, alone = both(client, {}, *two_sets(), callbacks=callbacks)
    assert model.dump_model() == alone.dump_model()
    assert [tree["num_leaves"] for tree in model.dump_model()["tree_info"]] == [31, 9, 8, 7]


@pytest.mark.slow
@pytest.mark.parametrize("objective", ["lambdarank", "cox"])
def test_whole_groups_in_each_partition(client, objective):
    rng = np.random.default_rng(0)
    groups = [rng.integers(1, 30, count) for count in (20, 0, 45, 7)]
    sizes = np.array([each.sum() for each in groups])
    X, y = tables.numbers(sizes.sum())
    per_row = {"weight": rng.integers(4, size=len(y)) / 2}
    if objective == "cox":
        y, per_row["extra"] = np.exp(y), {"event": rng.integers(2, size=len(y))}
    else:
        y = np.digitize(y, [0, 1, 2])
    params = {"objective": objective} | ({} if objective == "cox" else {"metric": "ndcg,map"})
    data = bj.Dataset(X, y, group=np.concatenate(groups), **per_row)
    placed = spread(client, {"X": X, "y": y, **per_row}, sizes.cumsum()[:-1] / len(y))
    placed["group"] = place(client, groups)
    model = bj.dask.train(client, params, num_boost_round=5, valid_sets=[placed], **placed)
    alone = bj.train(params, data, 5, [data])
    assert model.dump_model() == alone.dump_model()
    assert_same_history(model, alone)


@pytest.mark.slow
def test_a_group_objective_is_safeguarded_as_on_one_machine(client):
    def error_and_total(y, raw):
        return np.sum((raw - y) ** 2) + np.sum(raw - y) ** 2

    def derivatives(y, raw):
        return 2 * (raw - y) + 2 * np.sum(raw - y), np.full(len(y), 4.0)

    X, y = tables.numbers(1200)
    groups = [np.full(count, 100) for count in (3, 9)]
    placed = spread(client, {"X": X, "y": y + 1}, [0.25])
    placed["group"] = place(client, groups)
    params = {"objective": bj.group_objective(loss=error_and_total)(derivatives)}
    model = bj.dask.train(client, params, num_boost_round=15, **placed)
    assert_same(model, bj.train(params, bj.Dataset(X, y + 1, group=[100] * 12), 15))

    params = {"objective": bj.group_objective(derivatives)}
    with pytest.warns(UserWarning, match="has diverged"):
        bj.dask.train(client, params, num_boost_round=15, **placed)


def test_lazy_collections(client):
    X, y = tables.mixed_frame()
    table = dd.from_pandas(X.assign(y=y, w=1 + (y > 0)), 5)
    table, kept = table[table["a"] > -1], X["a"] > -1
    model = bj.dask.train(client, {}, table[list(X)], table["y"], 3, weight=table["w"])
    assert_same(model, bj.train({}, bj.Dataset(X[kept], y[kept], weight=1 + (y[kept] > 0)), 3))

    X, y = tables.numbers()
    model = bj.dask.train(client, {}, da.from_array(X, (700, 4)), da.from_array(y, 300), 3)
    assert_same(model, bj.train({}, bj.Dataset(X, y), 3))


@pytest.mark.slow
def test_parquet_files_with_text_and_a_frame_of_extra(client, tmp_path):
    X, y = tables.mixed_frame()
    X, y, extra = X.astype({"city": str}), np.exp(y / 3), {"event": (X["count"] > 0) * 1}
    dd.from_pandas(X.assign(y=y, **extra), 6).to_parquet(tmp_path)
    table, params = dd.read_parquet(tmp_path), {"objective": "aft", "leaf_step": "newton"}
    model = bj.dask.train(client, params, table[list(X)], table["y"], 3, extra=table[["event"]])
    assert_same(model, bj.train(params, bj.Dataset(X, y, extra=extra), 3))
    lazy = bj.dask.predict(client, model, table[list(X)])
    np.testing.assert_array_equal(client.compute(lazy).result(), model.predict(X))


@pytest.mark.parametrize("params", [{}, {"grow_policy": "levelwise", "max_depth": 5}], ids=str)
def test_several_leaves_share_an_exchange(client, params):
    X, y = tables.numbers(5000)
    placed, trips = spread(client, {"X": X, "y": y}, (0.5,)), []

    def count(env):
        trips.append(env.model._session.trainer.last_report.round_trips)

    model = bj.dask.train(client, params, num_boost_round=4, callbacks=[count], **placed)
    assert min(tree["num_leaves"] for tree in model.dump_model()["tree_info"]) > 27
    assert np.diff(trips).mean() < 22


def test_rows_stay_on_their_workers(client):
    def received(dask_worker):
        return dask_worker.state.transfer_incoming_count_total

    X, y = tables.numbers()
    placed = spread(client, {"X": X, "y": y}, UNEVEN, [0, 1, 2, 2, 2, 1])
    before = client.run(received)
    bj.dask.train(client, {}, num_boost_round=2, **placed)
    assert client.run(received) == before


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"raw_score": True, "start_iteration": 1, "num_iteration": 1},
        pytest.param({"pred_leaf": True}, marks=pytest.mark.slow),
        pytest.param({"pred_contrib": True}, marks=pytest.mark.slow),
    ],
    ids=str,
)
@pytest.mark.parametrize("make", [tables.mixed_frame, tables.one_hot])
def test_prediction(client, make, options):
    X, y = make()
    model = bj.train(
        {"objective": "multiclass"}, bj.Dataset(X, tables.labels_for("multiclass", y)), 3
    )
    placed = spread(client, X, UNEVEN)
    lazy = bj.dask.predict(client, model, placed, **options)
    expected = model.predict(X, **options)
    found = client.compute(lazy).result()
    if isinstance(expected, list):
        found, expected = found.toarray(), np.hstack([each.toarray() for each in expected])
    assert (lazy.shape[1:], lazy.dtype) == (expected.shape[1:], expected.dtype)
    np.testing.assert_array_equal(found, expected)


def test_a_prediction_keeps_its_persisted_rows_alive(client):
    X, y = tables.numbers()
    model = bj.train({}, bj.Dataset(X, y), 3)
    lazy = bj.dask.predict(None, model, client.persist(da.from_array(X, 600)))
    np.testing.assert_array_equal(client.compute(lazy).result(), model.predict(X))


def test_prediction_accepts_a_number_of_threads():
    X, y = tables.numbers(300)
    model = bj.train({}, bj.Dataset(X, y), 3)
    lazy = bj.dask.predict(None, model, da.from_array(X, 100), num_threads=2)
    np.testing.assert_array_equal(lazy.compute(scheduler="sync"), model.predict(X))


def test_prediction_with_offsets_and_missing_columns(client):
    X, y = tables.mixed_frame()
    model, table = bj.train({}, bj.Dataset(X, y, init_score=y / 2), 3), dd.from_pandas(X, 2)
    lazy = bj.dask.predict(client, model, table, init_score=da.from_array(y / 2, 1000))
    np.testing.assert_array_equal(client.compute(lazy).result(), model.predict(X, init_score=y / 2))
    with (
        pytest.warns(UserWarning, match="lack their offset"),
        pytest.raises(ValueError, match="'a'"),
    ):
        bj.dask.predict(client, model, table.drop(columns="a"))


@pytest.mark.slow
def test_without_a_client_a_local_cluster_serves_the_call():
    X, y = tables.numbers()
    model = bj.dask.train(None, {}, da.from_array(X, 500), da.from_array(y, 500), 3)
    assert_same(model, bj.train({}, bj.Dataset(X, y), 3))
