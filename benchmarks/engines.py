"""One training function ("engine") for each library, all at the same settings.

An engine trains a model and returns its `predict`, or None if the library can't run that workload.
Libraries are imported on first use, so that a process which measures one doesn't load the others.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

Params = dict[str, Any]
Predict = Callable[[Any], np.ndarray]
THREADS, ROUNDS = 2, 100


def _leaves(params: Params) -> int:
    is_levelwise = params.get("grow_policy") == "levelwise"
    return 2 ** params["max_depth"] if is_levelwise else params.get("num_leaves", 31)


def boostjit(params: Params, X: Any, y: np.ndarray, rounds: int = ROUNDS) -> Predict:
    import boostjit as bj

    return bj.train(
        {"num_threads": THREADS, "verbose": -1} | params, bj.Dataset(X, y), rounds
    ).predict


def lightgbm(params: Params, X: Any, y: np.ndarray, rounds: int = ROUNDS) -> Predict:
    import lightgbm as lgb

    # With num_leaves = 2 ** max_depth, leaf-wise growth makes the level-wise tree.
    options = {"num_threads": THREADS, "verbose": -1} | params | {"num_leaves": _leaves(params)}
    options.pop("grow_policy", None)
    model = lgb.train(options, lgb.Dataset(X, y), rounds)
    return lambda rows, **kwargs: model.predict(rows, num_threads=options["num_threads"], **kwargs)


def lightgbm_quantized(params: Params, X: Any, y: np.ndarray, rounds: int = ROUNDS) -> Predict:
    return lightgbm(params | {"use_quantized_grad": True}, X, y, rounds)


def xgboost(params: Params, X: Any, y: np.ndarray, rounds: int = ROUNDS) -> Predict | None:
    import xgboost as xgb

    if "data_sample_strategy" in params:
        return None
    names = {
        "binary": "binary:logistic",
        "regression": "reg:squarederror",
        "multiclass": "multi:softprob",
    }
    options = {
        "objective": names[params["objective"]],
        "num_class": params.get("num_class", 0),
        "tree_method": "hist",
        "grow_policy": "depthwise" if "grow_policy" in params else "lossguide",
        "max_depth": params.get("max_depth", 0),
        "max_leaves": _leaves(params),
        "eta": 0.1,
        "lambda": 0,
        "max_bin": 255,
        "nthread": THREADS,
    }
    data = xgb.QuantileDMatrix(X, y, max_bin=255, nthread=THREADS, enable_categorical=True)
    return xgb.train(options, data, rounds).inplace_predict


def scikit_learn(params: Params, X: Any, y: np.ndarray, rounds: int = ROUNDS) -> Predict | None:
    from sklearn import ensemble
    from threadpoolctl import threadpool_limits

    # It takes neither sparse input nor more than 255 categories.
    if "data_sample_strategy" in params or not isinstance(X, np.ndarray):
        return None
    is_regression = params["objective"] == "regression"
    kind = getattr(
        ensemble, "HistGradientBoosting" + ("Regressor" if is_regression else "Classifier")
    )
    model = kind(
        max_iter=rounds,
        max_leaf_nodes=_leaves(params),
        max_depth=params.get("max_depth"),
        early_stopping=False,
    )
    with threadpool_limits(THREADS):
        model.fit(X, y)
    return model.predict if is_regression else model.predict_proba


def catboost(params: Params, X: Any, y: np.ndarray, rounds: int = ROUNDS) -> Predict | None:
    import catboost as cb

    if "data_sample_strategy" in params:
        return None
    options = {"grow_policy": "Lossguide", "max_leaves": _leaves(params), "depth": 16}
    if "grow_policy" in params:
        options = {"grow_policy": "Depthwise", "depth": params["max_depth"]}
    is_regression = params["objective"] == "regression"
    model = (cb.CatBoostRegressor if is_regression else cb.CatBoostClassifier)(
        iterations=rounds,
        learning_rate=0.1,
        min_data_in_leaf=20,
        bootstrap_type="No",
        thread_count=THREADS,
        verbose=False,
        allow_writing_files=False,
        **options,
    )
    categories = list(X.select_dtypes("category")) if isinstance(X, pd.DataFrame) else None
    model.fit(X, y, cat_features=categories)
    return model.predict if is_regression else model.predict_proba


def held_out_loss(objective: str, predictions: np.ndarray, y: np.ndarray) -> float:
    """Return the root mean squared error, or the log loss."""
    if objective == "regression":
        return float(np.sqrt(np.mean((predictions - y) ** 2)))
    if predictions.ndim == 1:
        predictions = np.column_stack([1 - predictions, predictions])
    return float(-np.log(predictions[np.arange(len(y)), y.astype(int)].clip(1e-15)).mean())
