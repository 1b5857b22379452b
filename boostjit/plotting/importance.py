"""Feature importance."""

from typing import Any

import numpy as np

from boostjit.boosting.conversion import as_booster
from boostjit.display.axes import (
    Axes,
    Pair,
    finish,
    name_rows,
    new_axes,
    size_for_rows,
)
from boostjit.display.text import BLUE, show_number

_MOST_THAT_FIT = 50


def plot_importance(
    booster: Any,
    ax: Axes = None,
    height: float = 0.7,
    xlim: Pair | None = None,
    ylim: Pair | None = None,
    title: str | None = "Feature importance",
    xlabel: str | None = "@importance_type@",
    ylabel: str | None = None,
    importance_type: str = "auto",
    max_num_features: int | None = None,
    ignore_zero: bool = True,
    figsize: Pair | None = None,
    dpi: float | None = None,
    grid: bool = True,
    precision: int | None = 3,
) -> Axes:
    """Plot a bar for each feature, the most important on top, and return the axes.

    Args:
        booster: A Booster or a fitted estimator.
        importance_type: "split" or "gain". By default the estimator's own, or "split".
        max_num_features: How many to show; by default up to 50, and with 0 all.
        ignore_zero: Leave out the features that no tree uses.

    Example:
        >>> model = bj.train({}, bj.Dataset(*bj.datasets.load_tips()))
        >>> bj.plot_importance(model, importance_type="gain").get_yticklabels()[-1].get_text()
        'tip'
    """
    model = as_booster(booster, "booster")
    if importance_type == "auto":
        importance_type = getattr(booster, "importance_type", None) or "split"
    values, names = model.feature_importance(importance_type), model.feature_name()
    ranked = [at for at in np.argsort(-values, kind="stable") if values[at] > 0 or not ignore_zero]
    if not ranked:
        raise ValueError("The model has no splits, so no feature has any importance.")
    limit = _MOST_THAT_FIT if max_num_features is None else max_num_features
    shown = ranked[: limit if limit > 0 else None][::-1]
    if title and max_num_features is None and len(shown) < len(ranked):
        title += f" (top {len(shown)} of {len(ranked):,})"

    rows = [names[at] for at in shown]
    ax = new_axes(figsize or size_for_rows(rows, 0.24), dpi) if ax is None else ax
    bars = ax.barh(range(len(shown)), values[shown], height, color=BLUE)
    labels = [show_number(value, 0 if value >= 1000 else precision) for value in values[shown]]
    ax.bar_label(bars, labels, padding=3, fontsize="small")
    ax.margins(x=0.04 + 0.022 * len(labels[-1]))  # room for the longest bar's label
    name_rows(ax, rows)
    if xlabel == "@importance_type@":
        xlabel = "Number of splits" if importance_type == "split" else "Total gain"
    xlabel = xlabel and xlabel.replace("@importance_type@", importance_type)
    return finish(ax, title, xlabel, ylabel, xlim, ylim, "x" if grid else None)
