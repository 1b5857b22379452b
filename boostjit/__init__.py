"""Gradient-boosted trees compiled by Numba, where your own loss is first class.

>>> @bj.loss
... def late(y, raw, k=10.0):
...     r = y - raw
...     return k * r * r if r > 0 else r * r
>>> X, y = bj.datasets.load_tips()
>>> model = bj.train({"objective": late}, bj.Dataset(X, y))
>>> bool((model.predict(X) > y).mean() > 0.7)
True
"""

from importlib import import_module as _import_module
from typing import Any as _Any

from boostjit import _compat, datasets, math, objectives
from boostjit.boosting.booster import Booster
from boostjit.boosting.callbacks import (
    EarlyStopException,
    checkpoint,
    log_evaluation,
    record_evaluation,
    reset_parameter,
)
from boostjit.boosting.compare import compare
from boostjit.boosting.cv import CVBooster, cv
from boostjit.boosting.early_stopping import early_stopping
from boostjit.boosting.interrupts import last_interrupted
from boostjit.boosting.live_plot import live_plot
from boostjit.boosting.neighbors import Neighbors
from boostjit.boosting.train import train
from boostjit.data.dataset import Dataset
from boostjit.metrics.metric import group_metric, metric
from boostjit.objectives.array_style import jit
from boostjit.objectives.objective import group_loss, group_objective, loss, objective
from boostjit.plotting import (
    plot_calibration,
    plot_contributions,
    plot_dependence,
    plot_distribution,
    plot_importance,
    plot_metric,
    plot_tree,
)

__version__ = "0.1.0"

_compat.register_old_modules()

__all__ = [
    "Booster",
    "CVBooster",
    "Dataset",
    "EarlyStopException",
    "Neighbors",
    "checkpoint",
    "compare",
    "cv",
    "datasets",
    "early_stopping",
    "group_loss",
    "group_metric",
    "group_objective",
    "jit",
    "last_interrupted",
    "live_plot",
    "log_evaluation",
    "loss",
    "math",
    "metric",
    "objective",
    "objectives",
    "plot_calibration",
    "plot_contributions",
    "plot_dependence",
    "plot_distribution",
    "plot_importance",
    "plot_metric",
    "plot_tree",
    "record_evaluation",
    "reset_parameter",
    "train",
]

# These need scikit-learn, so they are imported on first use, and `import *` leaves them out.
_ESTIMATORS = {
    prefix + kind
    for prefix in ("BoostJIT", "LGBM")
    for kind in ("Classifier", "Ranker", "Regressor")
}


def __getattr__(name: str) -> _Any:
    if name in ("dask", "sklearn"):
        return _import_module(f"boostjit.{name}")
    if name in _ESTIMATORS:
        return getattr(_import_module("boostjit.sklearn"), name)
    raise AttributeError(f"module 'boostjit' has no attribute {name!r}")
