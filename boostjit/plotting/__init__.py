"""Plots of trained models. matplotlib is imported when the first one is drawn."""

from boostjit.plotting.calibration import plot_calibration
from boostjit.plotting.contributions import plot_contributions
from boostjit.plotting.dependence import plot_dependence
from boostjit.plotting.distribution import plot_distribution
from boostjit.plotting.importance import plot_importance
from boostjit.plotting.metric import plot_metric
from boostjit.plotting.tree import plot_tree

__all__ = [
    "plot_calibration",
    "plot_contributions",
    "plot_dependence",
    "plot_distribution",
    "plot_importance",
    "plot_metric",
    "plot_tree",
]
