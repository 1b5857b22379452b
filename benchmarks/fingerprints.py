"""A checksum of the model text for each of a broad grid of options.

A change that should leave every model as it is must leave this output as it is. Run it on both
checkouts, on one machine, and compare:

    PYTHONPATH=<checkout> python benchmarks/fingerprints.py > <name>.txt
"""

import hashlib
import math
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

import boostjit as bj

Case = tuple[str, Callable[[], Any]]

ROUNDS = 12
RNG = np.random.default_rng(0)


def make_table(num_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a table with missing values, categories and indicators, and a label for it."""
    X = pd.DataFrame(RNG.normal(size=(num_rows, 5)), columns=list("abcde"))
    X["few"] = pd.Categorical(RNG.integers(4, size=num_rows))
    X["many"] = pd.Categorical(RNG.integers(60, size=num_rows))
    hot = RNG.integers(12, size=num_rows)
    for value in range(12):
        X[f"hot_{value}"] = (hot == value).astype(float)
    signal = 2 * X["a"] + X["b"] ** 2 + np.sin(X["many"].astype(int)) + X["hot_3"]
    X.loc[RNG.random(num_rows) < 0.1, "b"] = np.nan
    return X, signal.to_numpy() + RNG.normal(size=num_rows)


X, Y = make_table(3000)
TALL_X, TALL_Y = make_table(90_000)
WEIGHT = RNG.uniform(0, 3, len(Y)) * (RNG.random(len(Y)) > 0.1)
CLASSES = np.digitize(Y, np.quantile(Y, [0.3, 0.6, 0.98]))
EVENT = {"event": RNG.random(len(Y)) < 0.7}
GROUP = [20] * (len(Y) // 20)


@bj.loss
def cauchy(y, raw, scale=1.0):
    return math.log1p(((y - raw) / scale) ** 2)


@bj.group_objective(loss=lambda y, raw: np.sum((raw - y) ** 2))
def centred(y, raw):
    return (raw - y) - (raw - y).mean(), np.ones_like(raw)


@bj.metric(higher_is_better=True)
def is_close(y, prediction):
    return abs(y - prediction) < 1


def array_l2(preds, data):
    return preds - data.get_label(), np.ones_like(preds)


def array_bias(preds, data):
    return "bias", float(np.mean(preds - data.get_label())), False


# name: the objective's parameters, and the Dataset's per-row values
OBJECTIVES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "l2": ({"metric": ["rmse", "r2", "l1"]}, {"label": Y}),
    "l1": ({"objective": "l1"}, {"label": Y}),
    "huber": ({"objective": "huber"}, {"label": Y}),
    "poisson": ({"objective": "poisson"}, {"label": np.abs(Y).round()}),
    "tweedie": ({"objective": "tweedie"}, {"label": np.maximum(Y, 0) ** 3}),
    "binary": ({"objective": "binary", "metric": "auc,aucpr,logloss"}, {"label": CLASSES == 3}),
    "unbalanced": ({"objective": "binary", "is_unbalance": True}, {"label": CLASSES == 3}),
    "multiclass": ({"objective": "multiclass", "metric": "auc_mu,mlogloss"}, {"label": CLASSES}),
    "quantiles": ({"objective": "multi_quantile"}, {"label": Y}),
    "gaussian": ({"objective": "gaussian"}, {"label": Y}),
    "two labels": ({}, {"label": np.column_stack([Y, -(Y**2)])}),
    "aft": ({"objective": "aft"}, {"label": np.exp(Y / 3), "extra": EVENT}),
    "cox": ({"objective": "cox"}, {"label": np.exp(Y / 3), "extra": EVENT}),
    "ranking": (
        {"objective": "lambdarank", "metric": "ndcg,map"},
        {"label": CLASSES, "group": GROUP},
    ),
    "cauchy": ({"objective": cauchy}, {"label": Y}),
    "group": ({"objective": centred}, {"label": Y, "group": GROUP}),
    "array": ({"objective": array_l2, "metric": "l2"}, {"label": Y}),
    "compiled array": ({"objective": bj.jit(array_l2)}, {"label": Y}),
}
OPTIONS: dict[str, dict[str, Any]] = {
    "defaults": {},
    "level-wise": {"grow_policy": "levelwise", "max_depth": 4},
    "bagging": {"subsample": 0.6, "feature_fraction": 0.7, "feature_fraction_bynode": 0.6},
    "goss": {"data_sample_strategy": "goss", "learning_rate": 0.3},
    "penalties": {"lambda_l1": 0.5, "lambda_l2": 3, "max_delta_step": 0.8, "min_split_gain": 0.1},
    "constraints": {
        "monotone_constraints": {"a": 1, "b": -1},
        "interaction_constraints": [["a", "b"], ["many", "c", "hot_3"]],
    },
    "bins": {"max_bin": 600, "min_data_in_bin": 1, "histogram_pool_size": 0.01},
    "target encoding": {"categorical_encoding": "target"},
    "search": {"leaf_step": "search"},
    "newton": {"leaf_step": "newton", "learning_rate": 0.5},
}


def train(params: dict[str, Any], rows: dict[str, Any], **options: Any) -> bj.Booster:
    data = bj.Dataset(X, **rows)
    valid_sets = [data, data.subset(np.arange(1000))]
    return bj.train(params, data, ROUNDS, valid_sets=valid_sets, **options)


def continued(params: dict[str, Any], rows: dict[str, Any]) -> bj.Booster:
    decay = bj.reset_parameter(learning_rate=lambda i: 0.2 * 0.9**i, num_leaves=lambda i: 4 + i)
    return train(params, rows, init_model=train(params, rows), callbacks=[decay])


def updated(params: dict[str, Any], rows: dict[str, Any]) -> bj.Booster:
    model = train(params, rows, keep_training_booster=True)
    model.rollback_one_iter().update()
    return model


def refitted(params: dict[str, Any], rows: dict[str, Any]) -> bj.Booster:
    return train(params, rows).refit(X[::-1].reset_index(drop=True), decay_rate=0.4, **rows)


def cross_validated(params: dict[str, Any], rows: dict[str, Any]) -> list[Any]:
    result = bj.cv(params, bj.Dataset(X, **rows), ROUNDS, nfold=3, return_cvbooster=True)
    return [*result.pop("cvbooster").boosters, result]


def online(estimator: Any, label: np.ndarray) -> bj.Booster:
    for start in range(0, len(X), 1000):
        estimator.partial_fit(X[start : start + 1000], label[start : start + 1000])
    return estimator.booster_


def compared() -> str:
    candidates = {"l2": "l2", "cauchy": cauchy, "median": "l1", "array": array_l2}
    return bj.compare(candidates, bj.Dataset(X, Y), nfold=2).drop(columns="fit_time").to_csv()


def on_a_cluster() -> list[bj.Booster]:
    import dask.dataframe as dd
    from distributed import Client

    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    models = []
    with Client(n_workers=1, threads_per_worker=2, processes=False, **local) as client:
        for name in ("l1", "binary", "multiclass", "gaussian"):
            params, rows = OBJECTIVES[name]
            pair = dd.from_pandas(X, 3), dd.from_pandas(pd.Series(rows["label"]), 3)
            models.append(bj.dask.train(client, params, *pair, ROUNDS))
    return models


def grid() -> Iterator[Case]:
    for name, (params, rows) in OBJECTIVES.items():
        weighted = rows | {"weight": WEIGHT}
        for option, changes in OPTIONS.items():
            yield f"{name}, {option}", partial(train, params | changes, rows)
        for option in ("defaults", "goss", "constraints", "target encoding"):
            both = params | OPTIONS[option]
            yield f"{name}, {option}, weighted", partial(train, both, weighted)
            yield f"{name}, {option}, refit", partial(refitted, both, weighted)
        yield f"{name}, one thread", partial(train, params | {"num_threads": 1}, rows)
        yield f"{name}, continued", partial(continued, params, weighted)
        yield f"{name}, update", partial(updated, params, rows)
        yield f"{name}, cv", partial(cross_validated, params, rows)


def workflows() -> Iterator[Case]:
    for option, changes in OPTIONS.items():
        data = bj.Dataset(TALL_X, TALL_Y > 1)
        yield f"tall, {option}", partial(bj.train, {"objective": "binary"} | changes, data, 6)
    one_hot = sparse.random(5000, 300, 0.02, "csr", random_state=0)
    yield "sparse", partial(bj.train, {}, bj.Dataset(one_hot, one_hot @ np.arange(300.0)), ROUNDS)
    skewed = {"label": Y, "weight": np.where(X["a"] > 0, 1e12, 0.7)}
    yield "skewed weights", partial(train, {}, skewed)
    yield "offset", partial(train, {}, {"label": Y, "init_score": X["c"]})
    yield "feval", partial(train, {}, {"label": Y}, feval=[is_close, array_bias, cauchy])
    yield "early stopping", partial(train, {"eta": 1.9, "early_stopping_round": 2}, {"label": Y})
    for name in ("l2", "multiclass", "array"):
        params, rows = OBJECTIVES[name]
        data = bj.Dataset(X[:400], rows["label"][:400])
        preset = params | {"preset": "accurate"}
        yield f"{name}, preset", partial(bj.train, preset, data, valid_sets=[data])
        yield f"{name}, preset, cv", partial(cross_validated, preset, rows)
    small = {"n_estimators": 8, "max_trees": 60}
    monotone = {"monotone_constraints": {"a": 1}, "categorical_encoding": "target"}
    yield "online", partial(online, bj.BoostJITRegressor(**small, **monotone), Y)
    yield "online, l1", partial(online, bj.BoostJITRegressor(**small, objective="l1"), Y)
    yield "online, classes", partial(online, bj.BoostJITClassifier(**small), CLASSES)
    stopping = bj.BoostJITClassifier(validation_fraction=0.2, class_weight="balanced")
    yield "estimator", lambda: stopping.fit(X, CLASSES).booster_
    yield "compare", compared
    yield "cluster", on_a_cluster


def describe(result: Any) -> str:
    """Return a model's text with its predictions, or anything else as it prints."""
    if isinstance(result, list):
        return "".join(map(describe, result))
    if not isinstance(result, bj.Booster):
        return repr(result)
    text = result.model_to_string()
    if result.num_feature() == X.shape[1]:
        text += repr(result.predict(X, raw_score=True).tobytes())
        text += repr(result.predict(X[:20], pred_contrib=True).tobytes())
    return text


def main() -> None:
    warnings.simplefilter("ignore")
    wanted = sys.argv[1] if len(sys.argv) > 1 else ""
    for name, run in (*grid(), *workflows()):
        if wanted not in name:
            continue
        try:
            outcome = hashlib.sha256(describe(run()).encode()).hexdigest()[:16]
        except ValueError as error:  # some options don't suit some objectives
            outcome = f"refused ({type(error).__name__})"
        print(f"{name}: {outcome}", flush=True)


if __name__ == "__main__":
    main()
