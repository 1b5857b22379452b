"""Held-out loss of boostjit's objectives, as a ratio to LightGBM's or XGBoost's. Lower is better.

    python benchmarks/loss_quality.py FOLDER [--splits 3] [--only pinball mae]

`real_sets.py` describes the folder. Each ratio is of the losses summed over the splits.
"""

import argparse
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import lightgbm as lgb
import numpy as np
import pandas as pd
import real_sets
import xgboost as xgb
from scipy import stats
from sklearn import metrics

import boostjit as bj

MAX_ROWS = 60_000
ROUNDS = 100
SURVIVAL = {
    "grow_policy": "depthwise",
    "max_depth": 3,
    "eta": 0.1,
    "lambda": 1.0,
    "min_child_weight": 1.0,
}
# Each is tried with the 0.9 pinball loss, and given to both libraries.
VARIANTS = {
    "weights": {},
    "lambda": {"lambda_l2": 10.0},
    "alpha": {"lambda_l1": 1.0},
    "bagging": {"bagging_fraction": 0.5, "bagging_freq": 1},
    "goss": {"data_sample_strategy": "goss"},
}


class Subset(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    extra: dict[str, np.ndarray]


# Trains on the first subset, and returns boostjit's and the baseline's loss on the second.
Comparison = Callable[[Subset, Subset], list[float]]


@bj.loss
def pinball(y, raw, q=0.5):
    return max(q * (y - raw), (q - 1) * (y - raw))


@bj.loss
def mae(y, raw):
    return abs(y - raw)


@bj.loss(link="log")
def claims(y, raw, exposure):
    return exposure * math.exp(raw) - y * raw


@bj.loss(outputs="classes", link="softmax")
def softmax(y, raw):
    return bj.math.logsumexp(raw) - raw[int(y)]


def fit(library, params, subset, **fields):
    return library.train(
        params | {"verbose": -1}, library.Dataset(subset.X, subset.y, **fields), ROUNDS
    )


def quantile_comparison(objective, baseline, q, variant=None) -> Comparison:
    def compare(train, test):
        settings, rng = VARIANTS.get(variant, {}), np.random.default_rng(0)
        weight = rng.exponential(size=len(train.y)) if variant == "weights" else None
        models = [
            fit(bj, settings | {"objective": objective}, train, weight=weight),
            fit(lgb, settings | baseline, train, weight=weight),
        ]
        return [metrics.mean_pinball_loss(test.y, m.predict(test.X), alpha=q) for m in models]

    return compare


def pinball_comparison(q, variant=None) -> Comparison:
    baseline = {"objective": "quantile", "alpha": q}
    return quantile_comparison(pinball.with_params(q=q), baseline, q, variant)


def multiclass_comparison(objective) -> Comparison:
    def compare(train, test):
        baseline = {"objective": "multiclass", "num_class": int(train.y.max()) + 1}
        models = fit(bj, {"objective": objective}, train), fit(lgb, baseline, train)
        return [metrics.log_loss(test.y, model.predict(test.X)) for model in models]

    return compare


def poisson_comparison(hand_written, damping=0.7) -> Comparison:
    """Compare Poisson losses. LightGBM scales its steps by e^-damping; a `@bj.loss` doesn't."""

    def compare(train, test):
        exposure, params = train.extra["exposure"], {"objective": "poisson"}
        rate = train.y.sum() / exposure.sum()
        offset = np.log(exposure * rate)
        baseline = params | {"poisson_max_delta_step": damping}
        theirs = rate * fit(lgb, baseline, train, init_score=offset).predict(test.X)
        if hand_written:
            ours = fit(bj, {"objective": claims}, train, extra=train.extra).predict(test.X)
        else:
            model = fit(bj, params, train, init_score=offset)
            ours = model.predict(test.X, init_score=np.full(len(test.y), np.log(rate)))
        exposure = test.extra["exposure"]
        return [metrics.mean_poisson_deviance(test.y, exposure * p) for p in (ours, theirs)]

    return compare


def ranking_comparison(train, test):
    """Return 1 / NDCG@10 for both libraries, so that lower is better, as for the other losses."""
    sizes = np.unique(train.extra["group"], return_counts=True)[1]
    queries = [test.extra["group"] == query for query in np.unique(test.extra["group"])]
    queries = [rows for rows in queries if rows.sum() > 1]
    losses = []
    for library in (bj, lgb):
        score = fit(library, {"objective": "lambdarank"}, train, group=sizes).predict(test.X)
        ndcg = [metrics.ndcg_score([2 ** test.y[q] - 1], [score[q]], k=10) for q in queries]
        losses.append(1 / np.mean(ndcg))
    return losses


def aft_loss(time, event, raw):
    z = np.log(time) - raw
    return -np.where(event, stats.norm.logpdf(z), stats.norm.logsf(z)).mean()


def cox_loss(time, event, raw):
    at_risk = (time >= time[event, None]) @ np.exp(raw)
    return (np.log(at_risk) - raw[event]).mean()


def survival_comparison(name) -> Comparison:
    def read(subset):
        X = subset.X.apply(
            lambda column: column.cat.codes if column.dtype == "category" else column
        )
        return X.to_numpy(float), np.maximum(subset.y, 1), subset.extra["event"] > 0

    def compare(train, test):
        (X, time, event), (X_test, *outcome) = read(train), read(test)
        params = SURVIVAL | {"objective": name, "min_data_in_leaf": 1}
        ours = bj.train(params, bj.Dataset(X, time, extra={"event": event}), ROUNDS)
        if name == "cox":
            data, start = xgb.DMatrix(X, np.where(event, time, -time)), {}
        else:
            upper = np.where(event, time, np.inf)
            data = xgb.DMatrix(X, label_lower_bound=time, label_upper_bound=upper)
            start = {"base_score": np.median(time)}
        theirs = xgb.train(SURVIVAL | start | {"objective": f"survival:{name}"}, data, ROUNDS)
        scores = (
            ours.predict(X_test, raw_score=True),
            theirs.predict(xgb.DMatrix(X_test), output_margin=True),
        )
        return [(cox_loss if name == "cox" else aft_loss)(*outcome, raw) for raw in scores]

    return compare


def default_comparison(objective, loss) -> Comparison:
    def compare(train, test):
        models = (fit(library, {"objective": objective}, train) for library in (bj, lgb))
        return [loss(test.y, model.predict(test.X)) for model in models]

    return compare


def comparisons() -> Iterator[tuple[str, str, Comparison]]:
    yield (
        "default regression",
        "regression",
        default_comparison("regression", metrics.root_mean_squared_error),
    )
    yield "default binary", "binary", default_comparison("binary", metrics.log_loss)
    for q in (0.1, 0.5, 0.9):
        yield f"pinball {q}", "regression", pinball_comparison(q)
    yield "mae", "regression", quantile_comparison(mae, {"objective": "l1"}, 0.5)
    for variant in VARIANTS:
        yield f"{variant}, pinball 0.9", "regression", pinball_comparison(0.9, variant)
    yield "multiclass, built-in", "multiclass", multiclass_comparison("multiclass")
    yield "multiclass, @bj.loss", "multiclass", multiclass_comparison(softmax)
    yield "poisson, built-in", "count", poisson_comparison(hand_written=False)
    yield "poisson, @bj.loss", "count", poisson_comparison(hand_written=True)
    yield "poisson, both undamped", "count", poisson_comparison(hand_written=True, damping=1e-9)
    yield "lambdarank", "ranking", ranking_comparison
    yield "aft", "survival", survival_comparison("aft")
    yield "cox", "survival", survival_comparison("cox")


def ratio(comparison: Comparison, whole: Subset, splits: int) -> float:
    totals = np.zeros(2)
    for seed in range(splits):
        subsets = [
            Subset(whole.X.iloc[rows], whole.y[rows], {k: v[rows] for k, v in whole.extra.items()})
            for rows in real_sets.split_rows(len(whole.y), seed, whole.extra.get("group"))
        ]
        totals += comparison(*subsets)
    return totals[0] / totals[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", help="holds index.json and the sets")
    parser.add_argument("--splits", type=int, default=3, help="tripled for under 5,000 rows")
    parser.add_argument("--only", nargs="+", default=[""], help="beginnings of the rows' titles")
    options = parser.parse_args()
    sets: dict[str, Subset] = {}
    for title, task, comparison in comparisons():
        if not title.startswith(tuple(options.only)):
            continue
        ratios = {}
        for entry in real_sets.entries(options.folder, task):
            name = entry["name"]
            if name not in sets:
                sets[name] = Subset(*real_sets.load(options.folder, entry, MAX_ROWS))
            splits = options.splits * (3 if len(sets[name].y) < 5000 else 1)
            ratios[name] = ratio(comparison, sets[name], splits)
        if ratios:
            each = ", ".join(f"{name} {value:.3f}" for name, value in ratios.items())
            print(f"{title:24} {stats.gmean(list(ratios.values())):.3f}  ({each})", flush=True)


if __name__ == "__main__":
    main()
