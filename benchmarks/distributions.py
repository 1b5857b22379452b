"""Predictive distributions against CatBoost's MultiQuantile and NGBoost, and for claim counts.

    python benchmarks/distributions.py FOLDER [--sets NAME ...] [--rows N] [--splits N]
                                              [--engines NAME ...] [--threads N] [--cache FILE]

real_sets.py describes the folder. Each split trains on a random 80% of a set and tests on the rest.

On the regression sets every engine predicts the 19 quantiles from 5% to 95%, which are sorted if
they cross. CRPS is twice their mean pinball loss: one rule for all, which asks no engine for tails
that it doesn't model. Coverage is that of the outer two, and "interval" that of
`predict_interval`. CatBoost's mean is the mean of its quantiles. Times are CPU seconds from the
table in memory to the model, with kernels compiled.

The count sets are used whole, with their exposure as an offset. Their score is the negative log
likelihood per held-out row.

The peers are slow. With `--cache`, their results are kept in a CSV file for the next run.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import real_sets

import boostjit as bj

LEVELS = np.arange(1, 20) / 20
PEERS = ("catboost", "ngboost")
COUNT_FAMILIES = ("poisson", "negative_binomial", "zero_inflated_poisson")


class Forecast(NamedTuple):
    mean: np.ndarray  # (rows,)
    quantiles: np.ndarray | None = None  # (rows, levels)
    interval: np.ndarray | None = None  # (rows, 2): from `predict_interval`, at 90%


Predict = Callable[[pd.DataFrame], Forecast]


def l2_preset(X, y, threads) -> Predict:
    params = {"preset": "accurate", "num_threads": threads, "verbosity": -1}
    model = bj.train(params, bj.Dataset(X, y))
    return lambda table: Forecast(model.predict(table))


def gaussian_with(**params):
    def fit(X, y, threads) -> Predict:
        all_params = {"objective": "gaussian", "num_threads": threads, "verbosity": -1} | params
        model = bj.train(all_params, bj.Dataset(X, y))

        def predict(table):
            distribution = model.predict_distribution(table)
            interval = model.predict_interval(table, coverage=0.9)
            return Forecast(distribution.mean(), distribution.ppf(LEVELS), interval)

        return predict

    return fit


def catboost(X, y, threads) -> Predict:
    import catboost as cb

    categorical = list(X.select_dtypes("category"))

    def as_text(table):  # CatBoost takes no NaN among categories
        return table.assign(**{c: table[c].astype(object).fillna("missing") for c in categorical})

    model = cb.CatBoostRegressor(
        loss_function="MultiQuantile:alpha=" + ",".join(map(str, LEVELS)),
        thread_count=threads,
        verbose=False,
        allow_writing_files=False,
    )
    model.fit(as_text(X), y, cat_features=categorical)

    def predict(table):
        quantiles = np.sort(model.predict(as_text(table)), axis=1)
        return Forecast(quantiles.mean(axis=1), quantiles)

    return predict


def ngboost(X, y, threads) -> Predict:
    from ngboost import NGBRegressor

    categorical = list(X.select_dtypes("category"))
    medians = X.drop(columns=categorical).median()

    def as_numbers(table):  # NGBoost takes neither categories nor missing values
        codes = {column: table[column].cat.codes for column in categorical}
        return table.assign(**codes).fillna(medians).to_numpy(float)

    model = NGBRegressor(verbose=False, random_state=0).fit(as_numbers(X), y)

    def predict(table):
        normal = model.pred_dist(as_numbers(table))
        return Forecast(normal.mean(), np.column_stack([normal.ppf(level) for level in LEVELS]))

    return predict


ENGINES = {
    "L2 preset": l2_preset,
    "gaussian": gaussian_with(),
    "gaussian preset": gaussian_with(preset="accurate"),
    "catboost": catboost,
    "ngboost": ngboost,
}


def score(forecast: Forecast, y: np.ndarray) -> dict[str, float]:
    scores = {"RMSE": np.sqrt(np.mean((y - forecast.mean) ** 2))}
    if forecast.quantiles is not None:
        errors = y[:, None] - forecast.quantiles
        scores["CRPS"] = 2 * np.mean(np.maximum(LEVELS * errors, (LEVELS - 1) * errors))
        scores["coverage"] = np.mean((errors[:, 0] >= 0) & (errors[:, -1] <= 0))
    if forecast.interval is not None:
        low, high = forecast.interval.T
        scores["interval"] = np.mean((low <= y) & (y <= high))
    return scores


def measure_regression(engine: str, X, y, split: int, threads: int) -> dict[str, float]:
    train, test = real_sets.split_rows(len(y), split)
    table = X.iloc[train]
    start = time.process_time()
    predict = ENGINES[engine](table, y[train], threads)
    seconds = time.process_time() - start
    return score(predict(X.iloc[test]), y[test]) | {"CPU s": seconds}


def regression_results(options, entries) -> pd.DataFrame:
    """Return a row for each set, split and engine."""
    has_cache = options.cache is not None and options.cache.exists()
    cached = pd.read_csv(options.cache).to_dict("records") if has_cache else []
    records = []
    for entry in entries:
        X, y, _ = real_sets.load(options.folder, entry, options.rows)
        for split in range(options.splits):
            for engine in options.engines:
                key = {"set": entry["name"], "rows": len(y), "split": split, "engine": engine}
                record = next((each for each in cached if key.items() <= each.items()), None)
                if record is None:
                    record = key | measure_regression(engine, X, y, split, options.threads)
                    if options.cache is not None and engine in PEERS:
                        cached.append(record)
                        pd.DataFrame(cached).to_csv(options.cache, index=False)
                records.append(record)
    return pd.DataFrame(records)


def report_regression(results: pd.DataFrame) -> None:
    means = results.drop(columns=["rows", "split"]).groupby(["set", "engine"], sort=False).mean()
    print("Means over the splits", means.to_string(float_format="{:.5g}".format), sep="\n")
    by_engine = means.unstack("engine")
    ratios = {
        f"{column} over {other}'s": by_engine[column, "gaussian preset"] / by_engine[column, other]
        for column, other in [
            ("RMSE", "L2 preset"),
            ("CRPS", "catboost"),
            ("CRPS", "ngboost"),
            ("CPU s", "catboost"),
        ]
        if {"gaussian preset", other} <= set(results["engine"])
    }
    if ratios:
        table = pd.DataFrame(ratios)
        table.loc["geometric mean"] = np.exp(np.log(table).mean())
        print("\ngaussian with the preset", table.round(3).to_string(), sep="\n")


def count_results(options, entries) -> pd.DataFrame:
    """Return a row for each set, split, family and preset."""
    records = []
    for entry in entries:
        X, y, extra = real_sets.load(options.folder, entry, options.count_rows)
        offset = np.log(extra["exposure"])
        for split in range(options.splits):
            train, test = real_sets.split_rows(len(y), split)
            data = bj.Dataset(X.iloc[train], y[train], init_score=offset[train])
            for preset in (None, "accurate"):
                for family in COUNT_FAMILIES:
                    params = {"objective": family, "preset": preset, "verbosity": -1}
                    model = bj.train(params | {"num_threads": options.threads}, data)
                    counts = model.predict_distribution(X.iloc[test], init_score=offset[test])
                    key = {"set": entry["name"], "preset": preset or "none", "family": family}
                    records.append(key | {"nll": -counts.logpmf(y[test]).mean()})
    return pd.DataFrame(records)


def report_counts(results: pd.DataFrame) -> None:
    means = results.pivot_table("nll", ["set", "preset"], "family", sort=False)
    print("\nHeld-out negative log likelihood", means.round(5).to_string(), sep="\n")


def compile_kernels(engines, threads):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(300), "c": pd.Categorical(rng.integers(30, size=300))})
    for engine in engines:
        if engine not in PEERS:
            ENGINES[engine](X, rng.normal(size=300), threads)(X)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--sets", nargs="+", metavar="NAME")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--rows", type=int, default=10_000, help="at most, of a regression set")
    parser.add_argument("--count-rows", type=int, help="at most, of a count set")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--cache", type=Path, metavar="FILE")
    options = parser.parse_args()

    def chosen(task):
        entries = real_sets.entries(options.folder, task)
        return [entry for entry in entries if not options.sets or entry["name"] in options.sets]

    if not chosen("regression") and not chosen("count"):
        parser.error("the index has no such regression or count set")
    if chosen("regression"):
        compile_kernels(options.engines, options.threads)
        report_regression(regression_results(options, chosen("regression")))
    if chosen("count"):
        report_counts(count_results(options, chosen("count")))


if __name__ == "__main__":
    main()
