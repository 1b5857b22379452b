"""How one feature's contribution depends on its value."""

from typing import Any

import numpy as np
import pandas as pd

from boostjit._jit import Array
from boostjit.boosting.conversion import as_booster
from boostjit.data.schema import feature_positions
from boostjit.display.axes import (
    GREY,
    NAME_LENGTH,
    Axes,
    Pair,
    add_legend,
    finish,
    name_rows,
    new_axes,
    size_for_rows,
)
from boostjit.display.text import BLUE, ORANGE, shorten, show_value
from boostjit.plotting.explanation import Explanation, swarm

_LEVELS_SHOWN, _STRETCHES = 20, 30
_DOTS = {"s": 10, "color": BLUE, "alpha": 0.45, "linewidths": 0}


def plot_dependence(
    booster: Any,
    data: Any,
    feature: str | int,
    ax: Axes = None,
    *,
    output: int | None = None,
    figsize: Pair | None = None,
) -> Axes:
    """Plot a feature's SHAP values against its values, with their mean, and return the axes.

    The scatter around the mean comes from interactions with other features. The 20 most frequent
    categories get a line each. The other arguments are those of `plot_contributions`.

    Args:
        feature: Its name or its position.

    Example:
        >>> X, y = bj.datasets.load_tips()
        >>> bj.plot_dependence(bj.train({}, bj.Dataset(X, y)), X, "tip").get_xlabel()
        'tip'
    """
    [position] = feature_positions(
        [feature], tuple(as_booster(booster, "booster").feature_name()), "feature"
    )
    explanation = Explanation(booster, data, output)
    described, effects = explanation.schema.features[position], explanation.contributions(position)
    name = shorten(described.name, NAME_LENGTH)
    meaning = f"Contribution to the {explanation.scale}"
    column, numbers = explanation.column(position), explanation.numbers(position)
    if described.categories is None and not described.categorical:
        ax = new_axes(figsize or (6.4, 3.8)) if ax is None else ax
        _by_number(ax, column, numbers, effects)
        return finish(ax, None, name, meaning, grid="both")

    categories = np.array(
        ["missing" if pd.isna(v) else show_value(v) for v in column.tolist()], object
    )
    rows = pd.DataFrame({"level": categories, "effect": effects, "number": numbers}).groupby(
        "level"
    )
    frequent = rows.mean().loc[rows.size().nlargest(_LEVELS_SHOWN).index]
    means = frequent.sort_values("effect" if described.categorical else "number")["effect"]
    ax = new_axes(figsize or size_for_rows(list(means.index), 0.28)) if ax is None else ax
    for row, level in enumerate(means.index):
        values = effects[categories == level]
        ax.scatter(values, row + swarm(values, 0.3), **_DOTS)
    ax.plot(means.values, range(len(means)), "|", color=ORANGE, ms=16, mew=2.5, label="mean")
    name_rows(ax, list(means.index))
    add_legend(ax)
    if len(means) < rows.ngroups:
        name += f" ({len(means)} most frequent of {rows.ngroups:,})"
    return finish(ax, name, meaning, None, grid="x")


def _by_number(ax: Axes, column: pd.Series, numbers: Array, effects: Array) -> None:
    finite, missing = np.isfinite(numbers), np.isnan(numbers)
    if finite.any():
        is_date = column.dtype.kind == "M"
        values = column.to_numpy("datetime64[us]") if is_date else numbers
        points = pd.DataFrame({"value": values, "effect": effects})[finite]
        ax.scatter(points["value"], points["effect"], **_DOTS)
        stretch = points["value"]
        if stretch.nunique() > _STRETCHES:
            stretch = np.ceil(stretch.rank(pct=True) * _STRETCHES)
        means = points.groupby(stretch.to_numpy()).mean()
        ax.plot(means["value"], means["effect"], color=ORANGE, linewidth=2, label="mean")
        if is_date:
            ax.tick_params(axis="x", labelrotation=30)
    if missing.any():
        ax.axhline(effects[missing].mean(), color=GREY, linestyle="--", label="mean if missing")
    add_legend(ax)
