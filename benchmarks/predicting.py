"""Benchmarks of prediction and SHAP values.

LightGBM predicts with the same trees as boostjit, and XGBoost with its own trees of the same size.
"""

import argparse
from functools import partial

import engines
import lightgbm
import numpy as np
from measuring import median_seconds, print_header, print_row
from workloads import BINARY, REGRESSION, normal, trips

import boostjit as bj


def _predict_repeatedly(predict: engines.Predict, rows: object, calls: int) -> None:
    for _ in range(calls):
        predict(rows)


def prediction(options: argparse.Namespace) -> None:
    print_header(
        "Prediction", ["Case", "boostjit, µs per row", "Speed-up over LightGBM", "Over XGBoost"]
    )
    numbers, table = normal(100_000, 28), trips(100_000)
    numbers.X[np.random.default_rng(0).random(numbers.X.shape) < 0.05] = np.nan
    for name, data, params in ("numbers", numbers, BINARY), ("categories", table, REGRESSION):
        for leaves in (31, 255):
            sized, X, y = params | {"num_leaves": leaves}, data.X[:60_000], data.y[:60_000]
            model = bj.train(sized | {"num_threads": engines.THREADS}, bj.Dataset(X, y))
            lightgbm_model = lightgbm.Booster(model_str=model.to_lightgbm())
            predictors = [
                model.predict,
                partial(lightgbm_model.predict, num_threads=engines.THREADS),
                engines.xgboost(sized, X, y),
            ]
            cases = [("batch", data.X, 1, predictors)]
            if leaves == 31:
                explainers = [partial(each, pred_contrib=True) for each in predictors[:2]]
                cases += [("one row", X[:1], 200, predictors), ("SHAP", X[:2000], 1, explainers)]
            for case, rows, calls, functions in cases:
                functions[0](rows)
                jobs = {
                    str(k): partial(_predict_repeatedly, function, rows, calls)
                    for k, function in enumerate(functions)
                }
                ours, *theirs = median_seconds(jobs, options.repeats).values()
                ratios = [seconds / ours for seconds in theirs] + [None] * (2 - len(theirs))
                print_row(
                    f"{name}, {leaves} leaves, {case}", 1e6 * ours / calls / len(rows), *ratios
                )
