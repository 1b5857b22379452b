"""Plots of trained models. matplotlib is imported when the first one is drawn."""

from boostjit.plotting.contributions import plot_contributions
from boostjit.plotting.dependence import plot_dependence
from boostjit.plotting.importance import plot_importance
from boostjit.plotting.metric import plot_metric
from boostjit.plotting.tree import plot_tree

__all__ = ["plot_contributions", "plot_dependence", "plot_importance", "plot_metric", "plot_tree"]
