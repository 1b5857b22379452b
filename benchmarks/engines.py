"""One training function ("engine") for each library, all at the same settings.

An engine trains a model and returns its `predict`, or None if the library can't run that workload.
Libraries are imported on first use, so that a process which measures one doesn't load the others.
"""

from collections.abc import Callable
from importlib.util import find_spec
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


def _xgboost_options(params: Params) -> Params:
    names = {
        "poisson": "count:poisson",
        "binary": "binary:logistic",
        "regression": "reg:squarederror",
        "multiclass": "multi:softprob",
    }
    classes = {"num_class": params["num_class"]} if "num_class" in params else {}
    return classes | {
        "objective": names[params["objective"]],
        "tree_method": "hist",
        "grow_policy": "depthwise" if "grow_policy" in params else "lossguide",
        "max_depth": params.get("max_depth", 0),
        "max_leaves": _leaves(params),
        "eta": 0.1,
        "lambda": 0,
        "max_bin": 255,
        "nthread": THREADS,
    }


def xgboost(params: Params, X: Any, y: np.ndarray, rounds: int = ROUNDS) -> Predict | None:
    import xgboost as xgb

    if "data_sample_strategy" in params:
        return None
    data = xgb.QuantileDMatrix(X, y, max_bin=255, nthread=THREADS, enable_categorical=True)
    return xgb.train(_xgboost_options(params), data, rounds).inplace_predict


def hessboost(params: Params, X: Any, y: np.ndarray, rounds: int = ROUNDS) -> Predict | None:
    if find_spec("hessboost") is None:
        return None
    import hessboost as hb

    return hb.train(_xgboost_options(params), hb.DMatrix(X, label=y), rounds).predict


def bonsai(params: Params, X: Any, y: np.ndarray, rounds: int = ROUNDS) -> Predict | None:
    if find_spec("bonsai") is None:
        return None
    from bonsai import BonsaiClassifier, BonsaiRegressor

    options = {
        "n_iters": rounds,
        "learning_rate": 0.1,
        "max_leaves": _leaves(params),
        "max_depth": _leaves(params),
        "n_threads": THREADS,
        "params": {"tree.lambda_l2": 0.0, "tree.min_child_hess": 1e-3},
    }
    if params["objective"] in ("binary", "multiclass"):
        return BonsaiClassifier(**options).fit(X, y).predict_proba
    objective = "mse" if params["objective"] == "regression" else params["objective"]
    return BonsaiRegressor(objective=objective, **options).fit(X, y).predict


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
    """Return the root mean squared error, the Poisson deviance or the log loss."""
    if objective == "poisson":
        return float(2 * np.mean(y * np.log(np.maximum(y, 1) / predictions) - y + predictions))
    if objective == "regression":
        return float(np.sqrt(np.mean((predictions - y) ** 2)))
    if predictions.ndim == 1:
        predictions = np.column_stack([1 - predictions, predictions])
    return float(-np.log(predictions[np.arange(len(y)), y.astype(int)].clip(1e-15)).mean())
