"""What each feature adds to predictions."""

from typing import Any

import numpy as np
import pandas as pd

from boostjit._optional import require
from boostjit.display.axes import GREY, Axes, Pair, finish, name_rows, new_axes, size_for_rows
from boostjit.display.text import BLUE, ORANGE, count_of, shorten, show_number, show_value
from boostjit.params import check_integer
from boostjit.plotting.explanation import Explanation, swarm


def plot_contributions(
    booster: Any,
    data: Any,
    ax: Axes = None,
    *,
    max_num_features: int = 12,
    output: int | None = None,
    figsize: Pair | None = None,
) -> Axes:
    """Plot SHAP values, the most telling feature on top, and return the axes.

    One row gets a waterfall from the average raw score to its own. Several get a dot each, on
    every feature's line, coloured by the feature's value; of more than 2,000, a sample is drawn.

    Args:
        booster: A Booster or a fitted estimator.
        data: A table, or one row of it.
        output: Which one to explain, if the model has several: a class's position, for example.

    Example:
        >>> X, y = bj.datasets.load_tips()
        >>> model = bj.train({}, bj.Dataset(X, y))
        >>> bj.plot_contributions(model, X).get_yticklabels()[-1].get_text()
        'size'
    """
    if check_integer(max_num_features, "max_num_features") < 1:
        raise ValueError(f"max_num_features must be at least 1, not {max_num_features}.")
    explanation = Explanation(booster, data, output)
    ranked = np.argsort(-explanation.sizes, kind="stable").tolist()
    shown = ranked[:max_num_features][::-1]
    # With room for a value beside each name, and for the other features' line.
    rows = [explanation.schema.names[feature] + " " * 10 for feature in shown] + [""]
    ax = new_axes(figsize or size_for_rows(rows, 0.3)) if ax is None else ax
    if explanation.num_rows == 1:
        return _waterfall(ax, explanation, shown, ranked[max_num_features:])
    return _dots(ax, explanation, shown)


def _waterfall(ax: Axes, explanation: Explanation, shown: list[int], others: list[int]) -> Axes:
    names, steps = [], explanation.totals[shown]
    for feature in shown:
        [value] = explanation.column(feature).tolist()
        text = "missing" if pd.isna(value) else shorten(show_value(value), 20)
        names.append(f"{shorten(explanation.schema.names[feature], 35)} = {text}")
    if others:
        names.insert(0, count_of(len(others), "other feature"))
        steps = np.append(explanation.totals[others].sum(), steps)
    ends = explanation.base + np.cumsum(steps)
    colours = [ORANGE if step > 0 else BLUE for step in steps]
    ax.barh(range(len(steps)), steps, 0.7, left=ends - steps, color=colours)
    for row, (step, end) in enumerate(zip(steps, ends, strict=True)):
        text, right = "+" * int(step > 0) + show_number(step), max(end, end - step)
        ax.annotate(
            text, (right, row), (4, 0), textcoords="offset points", va="center", size="small"
        )
    ax.vlines(
        ends[:-1], np.arange(len(steps) - 1) - 0.35, np.arange(1, len(steps)) + 0.35, GREY, lw=0.7
    )
    ax.use_sticky_edges = False
    low, high = min(explanation.base, ends.min()), max(explanation.base, ends.max())
    span = (high - low) or 1.0
    name_rows(ax, names)
    title = f"From the average, {show_number(explanation.base)}, to {show_number(ends[-1])}"
    limits = low - 0.04 * span, high + 0.2 * span
    return finish(ax, title, explanation.scale.capitalize(), None, limits, grid="x")


def _dots(ax: Axes, explanation: Explanation, shown: list[int]) -> Axes:
    colors = require("matplotlib.colors", "plots")
    palette = colors.LinearSegmentedColormap.from_list("values", [BLUE, "#b07fb0", ORANGE])
    style = {"cmap": palette.with_extremes(bad=GREY), "vmin": 0, "vmax": 1, "plotnonfinite": True}
    for row, feature in enumerate(shown):
        values = explanation.contributions(feature)
        ranks = pd.Series(explanation.numbers(feature)).rank()
        shade = ((ranks - ranks.min()) / (ranks.max() - ranks.min() or 1)).to_numpy(copy=True)
        if explanation.schema.features[feature].categorical:
            shade[:] = np.nan
        dots = ax.scatter(values, row + swarm(values), 9, shade, linewidths=0, **style)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    scale = ax.figure.colorbar(dots, ax=ax, ticks=[0, 1], aspect=35, pad=0.02)
    scale.set_ticklabels(["low", "high"])
    scale.set_label("Value (grey: category or missing)", size="small", labelpad=-14)
    scale.outline.set_visible(False)
    name_rows(ax, [explanation.schema.names[feature] for feature in shown])
    return finish(ax, None, f"Contribution to the {explanation.scale}", None, grid="x")
