"""Two small public data sets that ship with boostjit, so that examples download nothing."""

import math
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

__all__ = ["load_breast_cancer", "load_tips", "split"]


def _load(name: str, target: str) -> tuple[pd.DataFrame, pd.Series]:
    with (files(__name__) / f"{name}.csv").open("rb") as file:
        table = pd.read_csv(file)
    return table, table.pop(target)


def load_tips() -> tuple[pd.DataFrame, pd.Series]:
    """Return `(X, y)` for 244 restaurant bills, where `y` is `total_bill`.

    From P. G. Bryant and M. A. Smith, Practical Data Analysis: Case Studies in Business
    Statistics (Irwin, 1995), as distributed with plotly.

    >>> X, y = bj.datasets.load_tips()
    >>> list(X)
    ['tip', 'sex', 'smoker', 'day', 'time', 'size']
    """
    X, y = _load("tips", "total_bill")
    return X.astype(dict.fromkeys(["sex", "smoker", "day", "time"], "category")), y


def load_breast_cancer() -> tuple[pd.DataFrame, pd.Series]:
    """Return `(X, y)` for 569 breast masses, where `y` is 1 for benign and 0 for malignant.

    Breast Cancer Wisconsin (Diagnostic), by W. H. Wolberg, W. N. Street and O. L. Mangasarian
    (UCI Machine Learning Repository, 1995), as distributed with scikit-learn.

    >>> bj.datasets.load_breast_cancer()[0].shape
    (569, 30)
    """
    return _load("breast_cancer", "target")


def split(X: Any, y: Any, seed: int = 0) -> tuple[Any, Any, Any, Any]:
    """Return `X_train, X_test, y_train, y_test`, as scikit-learn's default `train_test_split` does.

    >>> [len(part) for part in bj.datasets.split(*bj.datasets.load_tips())]
    [183, 61, 183, 61]
    """
    X, y = (each if hasattr(each, "shape") else np.asarray(each) for each in (X, y))
    if X.shape[0] != y.shape[0]:
        raise ValueError(f"X has {X.shape[0]} rows and y has {y.shape[0]}. They must be the same.")
    order = np.random.RandomState(seed).permutation(y.shape[0])
    test, train = np.split(order, [math.ceil(len(order) / 4)])
    X, y = getattr(X, "iloc", X), getattr(y, "iloc", y)
    return X[train], X[test], y[train], y[test]
