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
from boostjit import basic as basic
from boostjit import callback as callback
from boostjit import compat as compat
from boostjit import engine as engine
from boostjit._log import register_logger
from boostjit.as_lightgbm import install as _install
from boostjit.as_lightgbm.install import install_as_lightgbm
from boostjit.boosting.booster import Booster
from boostjit.boosting.callbacks import (
    EarlyStopException,
    checkpoint,
    log_evaluation,
    record_evaluation,
    reset_parameter,
)
from boostjit.boosting.compare import compare
from boostjit.boosting.cv import cv
from boostjit.boosting.cv_booster import CVBooster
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
    create_tree_digraph,
    plot_calibration,
    plot_contributions,
    plot_dependence,
    plot_distribution,
    plot_importance,
    plot_metric,
    plot_partial_dependence,
    plot_split_value_histogram,
    plot_tree,
)

__version__ = "0.2.0"

_compat.register_old_modules()

__all__ = [
    "Booster",
    "CVBooster",
    "Dataset",
    "EarlyStopException",
    "Neighbors",
    "checkpoint",
    "compare",
    "create_tree_digraph",
    "cv",
    "datasets",
    "early_stopping",
    "group_loss",
    "group_metric",
    "group_objective",
    "install_as_lightgbm",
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
    "plot_partial_dependence",
    "plot_split_value_histogram",
    "plot_tree",
    "record_evaluation",
    "register_logger",
    "reset_parameter",
    "train",
]

# These need scikit-learn, so they are imported on first use, and `import *` leaves them out.
_KINDS = ("Classifier", "Ranker", "Regressor")
_MODULE_OF_ESTIMATOR = {
    **{f"BoostJIT{kind}": "boostjit.sklearn" for kind in _KINDS},
    **{f"LGBM{kind}": "boostjit.sklearn" for kind in (*_KINDS, "Model")},
    **{f"DaskLGBM{kind}": "boostjit.dask" for kind in _KINDS},
}


def __getattr__(name: str) -> _Any:
    if name in ("dask", "sklearn"):
        return _import_module(f"boostjit.{name}")
    if name not in _MODULE_OF_ESTIMATOR:
        raise AttributeError(f"module 'boostjit' has no attribute {name!r}")
    if name.startswith("LGBM") and _install.is_installed():
        # Frameworks recognize these subclasses by their names.
        return getattr(_import_module("lightgbm.sklearn"), name)
    return getattr(_import_module(_MODULE_OF_ESTIMATOR[name]), name)
