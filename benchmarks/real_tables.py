"""Training time on real tables, as a notebook would train on them. `real_sets` reads the folder."""

import argparse
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import engines
import lightgbm as lgb
import numpy as np
import pandas as pd
import real_sets
from engines import ROUNDS, THREADS
from measuring import median_seconds, print_header, print_row, timed
from workloads import Split, tall

import boostjit as bj

# The tables of docs/performance.md. A folder that has none of them is used whole.
TABLES = [
    "concrete", "credit_scoring", "spam", "satellite", "california",
    "credit_default", "adult", "diamonds", "bemtpl97", "flights",
]  # fmt: skip
OBJECTIVES = {
    "regression": "regression",
    "binary": "binary",
    "multiclass": "multiclass",
    "count": "poisson",
}
PEERS = {
    "LightGBM": engines.lightgbm,
    "LightGBM, quantized": engines.lightgbm_quantized,
    "XGBoost": engines.xgboost,
    "bonsai-gbt": engines.bonsai,
    "hessboost": engines.hessboost,
}
QUIET = {"num_threads": THREADS, "verbose": -1}
SHARED = {"multi_strategy": "multi_output_tree"}
PATIENCE = 20
_SMALL_ROWS = 10_000
_MAX_QUICK_CV_ROWS = 60_000
_MANY_CLASSES = 7
_MAX_ROUNDS = 2000


def _load(options: argparse.Namespace, entry: dict) -> tuple[Split, dict[str, Any]]:
    X, y, _ = real_sets.load(options.folder, entry)
    train, test = real_sets.split_rows(len(y), seed=0)
    train = np.random.default_rng(0).permutation(train)
    params: dict[str, Any] = {"objective": OBJECTIVES[entry["task"]]}
    if entry["task"] == "multiclass":
        params["num_class"] = int(y.max()) + 1
    return Split(X.iloc[train], y[train], X.iloc[test], y[test]), params


def _tables(options: argparse.Namespace) -> Iterator[tuple[str, Split, dict[str, Any], int]]:
    """Yield each table's name, rows, parameters and number of repeats."""
    by_name = {entry["name"]: entry for entry in real_sets.entries(options.folder, *OBJECTIVES)}
    for name in options.tables or [each for each in TABLES if each in by_name] or by_name:
        data, params = _load(options, by_name[name])
        yield name, data, params, options.repeats + 2 * (len(data.y) < _SMALL_ROWS)


def _as_numbers(table: pd.DataFrame) -> np.ndarray:
    codes = {name: table[name].cat.codes for name in table.select_dtypes("category")}
    return np.ascontiguousarray(table.assign(**codes), np.float32)


def _print_with_mean(rows: Iterator[list[Any]], first_ratio: int) -> None:
    """Print the rows, and the geometric means of their columns from `first_ratio` on."""
    ratios = []
    for row in rows:
        print_row(*row)
        ratios.append(row[first_ratio:])
    means = [
        statistics.geometric_mean(filter(None, column)) if any(column) else None
        for column in zip(*ratios, strict=True)
    ]
    print_row("Geometric mean", *[""] * (first_ratio - 1), *means)


def _with_early_stopping(library: Any, params: dict[str, Any], data: Split) -> None:
    """Train with a patience that never runs out, so that both libraries train equally long."""
    train = library.Dataset(data.X, data.y)
    valid = library.Dataset(data.X_test, data.y_test, reference=train)
    stopping = library.early_stopping(ROUNDS, verbose=False)
    library.train(params | QUIET, train, ROUNDS, [valid], callbacks=[stopping])


def frames(options: argparse.Namespace) -> None:
    columns = ["Table", "Rows × columns", "boostjit, ms", "Speed-up", "With early stopping"]
    print_header(
        "DataFrames, against LightGBM", [*columns, "Two threads ÷ one", "Loss ÷ LightGBM's"]
    )

    def rows() -> Iterator[list[Any]]:
        for name, data, params, repeats in _tables(options):
            jobs = {
                "ours": partial(engines.boostjit, params, data.X, data.y),
                "theirs": partial(engines.lightgbm, params, data.X, data.y),
                "ours, stopping": partial(_with_early_stopping, bj, params, data),
                "theirs, stopping": partial(_with_early_stopping, lgb, params, data),
                "one thread": partial(
                    engines.boostjit, params | {"num_threads": 1}, data.X, data.y
                ),
            }
            jobs["ours, stopping"]()  # compiles
            ours, theirs = (_loss(jobs[key](), params, data) for key in ("ours", "theirs"))
            seconds = median_seconds(jobs, repeats)
            yield [
                name,
                "{:,} × {}".format(*data.X.shape),
                round(1000 * seconds["ours"]),
                seconds["theirs"] / seconds["ours"],
                seconds["theirs, stopping"] / seconds["ours, stopping"],
                seconds["one thread"] / seconds["ours"],
                ours / theirs,
            ]

    _print_with_mean(rows(), first_ratio=3)


def _loss(predict: Callable[[Any], np.ndarray], params: dict[str, Any], data: Split) -> float:
    return engines.held_out_loss(params["objective"], predict(data.X_test), data.y_test)


def peers(options: argparse.Namespace) -> None:
    print_header("Categories as numbers: time ÷ boostjit's", ["Table", *PEERS, "The fastest"])

    def rows() -> Iterator[list[Any]]:
        for name, data, params, repeats in _tables(options):
            X = _as_numbers(data.X)
            jobs = {
                library: partial(engine, params, X, data.y)
                for library, engine in {"boostjit": engines.boostjit, **PEERS}.items()
                if engine(params, X, data.y, 2) is not None
            }
            seconds = median_seconds(jobs, repeats)
            ratios = [
                seconds[peer] / seconds["boostjit"] if peer in jobs else None for peer in PEERS
            ]
            yield [name, *ratios, min(filter(None, ratios))]

    _print_with_mean(rows(), first_ratio=1)


def _cross_validate(library: Any, params: dict[str, Any], data: Split) -> None:
    has_classes = params["objective"] in ("binary", "multiclass")
    library.cv(params | QUIET, library.Dataset(data.X, data.y), ROUNDS, stratified=has_classes)


def cross_validation(options: argparse.Namespace) -> None:
    print_header("Five-fold cv, against lgb.cv", ["Table", "boostjit, ms", "Speed-up"])

    def rows() -> Iterator[list[Any]]:
        for name, data, params, repeats in _tables(options):
            if options.quick and len(data.y) > _MAX_QUICK_CV_ROWS:
                continue
            _with_early_stopping(bj, params, data)  # compiles
            jobs = {
                each.__name__: partial(_cross_validate, each, params, data) for each in (bj, lgb)
            }
            ours, theirs = median_seconds(jobs, repeats).values()
            yield [name, round(1000 * ours), theirs / ours]

    _print_with_mean(rows(), first_ratio=2)


def _held_out_losses(library: Any, params: dict[str, Any], data: Split) -> np.ndarray:
    """Return the loss after each round, until it has stopped falling."""
    train = library.Dataset(data.X, data.y)
    valid = library.Dataset(data.X_test, data.y_test, reference=train)
    history: dict[str, Any] = {}
    patience = 3 * PATIENCE if "multi_strategy" in params else PATIENCE  # it needs more rounds
    callbacks = [
        library.early_stopping(patience, verbose=False),
        library.record_evaluation(history),
    ]
    library.train(params | QUIET, train, _MAX_ROUNDS, [valid], callbacks=callbacks)
    return np.array(history["valid_0"]["multi_logloss"])


def many_outputs(options: argparse.Namespace) -> None:
    columns = [
        "Table",
        "Classes",
        "LightGBM's best round",
        "Rounds to its loss",
        "Time ÷ LightGBM's",
    ]
    print_header("Shared trees on many classes", [*columns, "Best loss ÷ LightGBM's"])
    for entry in real_sets.entries(options.folder, "multiclass"):
        data, params = _load(options, entry)
        if params["num_class"] < _MANY_CLASSES:
            continue
        theirs = _held_out_losses(lgb, params, data)
        ours = _held_out_losses(bj, params | SHARED, data)
        their_rounds = int(theirs.argmin()) + 1
        rounds = ratio = None
        if ours.min() <= theirs.min():
            rounds = int((ours <= theirs.min()).argmax()) + 1
            jobs = {
                "ours": partial(engines.boostjit, params | SHARED, data.X, data.y, rounds),
                "theirs": partial(engines.lightgbm, params, data.X, data.y, their_rounds),
            }
            seconds = median_seconds(jobs, options.repeats)
            ratio = seconds["ours"] / seconds["theirs"]
        row = [entry["name"], params["num_class"], their_rounds, rounds, ratio]
        print_row(*row, float(ours.min() / theirs.min()))


def many_quantiles(options: argparse.Namespace) -> None:
    print_header("19 quantiles on shared trees", ["Table", "Time ÷ one quantile's"])
    many = SHARED | {"objective": "multi_quantile", "quantiles": np.arange(1, 20) / 20}

    def rows() -> Iterator[list[Any]]:
        for name, data, params, repeats in _tables(options):
            if params["objective"] != "regression":
                continue
            jobs = {
                "many": partial(engines.boostjit, many, data.X, data.y),
                "one": partial(engines.boostjit, {"objective": "quantile"}, data.X, data.y),
            }
            for job in jobs.values():
                job(2)
            seconds = median_seconds(jobs, repeats)
            yield [name, seconds["many"] / seconds["one"]]

    _print_with_mean(rows(), first_ratio=1)


def quantized(options: argparse.Namespace) -> None:
    columns = ["Gradients", "boostjit, s", "Speed-up", "Loss ÷ LightGBM's"]
    print_header("Quantized gradients on tall, against LightGBM's default", columns)
    data = tall()
    exact = {"objective": "binary"}
    coarse = exact | {"use_quantized_grad": True}
    cases = {
        "LightGBM": (engines.lightgbm, exact),
        "Exact": (engines.boostjit, exact),
        "Quantized": (engines.boostjit, coarse),
        "Quantized, leaves renewed": (engines.boostjit, coarse | {"quant_train_renew_leaf": True}),
    }
    seconds: dict[str, list[float]] = {name: [] for name in cases}
    losses = {}
    for _ in range(options.repeats):
        for name, (engine, params) in cases.items():
            engine(params, data.X[:20_000], data.y[:20_000], 3)
            duration, predict = timed(engine, params, data.X, data.y)
            seconds[name].append(duration)
            losses[name] = _loss(predict, params, data)
    baseline = statistics.median(seconds.pop("LightGBM"))
    for name, durations in seconds.items():
        own = statistics.median(durations)
        print_row(name, own, baseline / own, f"{losses[name] / losses['LightGBM']:.4f}")
