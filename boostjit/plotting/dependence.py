"""The plot of one feature's SHAP values against its values."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from boostjit.boosting.conversion import as_booster
from boostjit.data.schema import feature_positions
from boostjit.display.axes import (
    Axes,
    add_legend,
    decorate_axes,
    figsize_for_rows,
    label_rows,
    new_axes,
)
from boostjit.display.colors import BLUE, GREY, ORANGE
from boostjit.display.text import format_value, shorten
from boostjit.plotting.beeswarm import beeswarm_offsets
from boostjit.plotting.shap_values import ShapValues

_NUMERIC_FIGSIZE = (6.4, 3.8)
_MAX_MEAN_POINTS = 30  # on the line of a numeric feature's mean SHAP value
_MAX_CATEGORIES = 20
_CATEGORY_ROW_HEIGHT = 0.28  # in inches
_DOT_STYLE = {"s": 10, "color": BLUE, "alpha": 0.45, "linewidths": 0}
_MEAN_MARKER_STYLE = {"color": ORANGE, "markersize": 16, "markeredgewidth": 2.5}


def plot_dependence(
    booster: Any,
    data: Any,
    feature: str | int,
    ax: Axes | None = None,
    *,
    output: int | str | None = None,
    figsize: tuple[float, float] | None = None,
) -> Axes:
    """Plot a feature's SHAP values against its values, with their mean.

    The scatter around the mean comes from interactions with other features. If the feature has
    categories, the 20 most frequent get a line of dots each.

    Parameters
    ----------
    booster : Booster or fitted estimator
        The model to explain.
    data : array-like, DataFrame, sparse matrix, Series or Dataset
        The rows to explain, with all of the model's features. Of more than 2,000 rows, a sample is
        drawn.
    feature : str or int
        The name or the position of the feature.
    ax : matplotlib Axes, default=None
        Where to draw. None makes a new figure.
    output : int or str, default=None
        The output to explain: its name, or its position, such as that of a class. None is allowed
        only if the model has a single output.
    figsize : tuple of (float, float), default=None
        The width and height of a new figure, in inches. None chooses a size that suits the feature.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> X, y = bj.datasets.load_tips()
    >>> model = bj.train({}, bj.Dataset(X, y))
    >>> ax = bj.plot_dependence(model, X, "tip")
    >>> ax.get_xlabel()
    'tip'
    """
    model = as_booster(booster, "booster")
    [position] = feature_positions([feature], tuple(model.feature_name()), "feature")
    shap = ShapValues(model, data, output)
    feature_info = shap.schema.features[position]
    if feature_info.categorical or feature_info.categories is not None:
        return _plot_categories(shap, position, ax, figsize)
    return _plot_numeric(shap, position, ax, figsize)


def _plot_numeric(
    shap: ShapValues, feature: int, ax: Axes | None, figsize: tuple[float, float] | None
) -> Axes:
    """Plot a dot for each row and a line through their means, and return the axes."""
    contributions = shap.contributions(feature)
    original = shap.original_values(feature)
    encoded = shap.encoded_values(feature)
    if ax is None:
        ax = new_axes(figsize or _NUMERIC_FIGSIZE)

    is_finite = np.isfinite(encoded)
    if is_finite.any():
        is_date = original.dtype.kind == "M"
        values = original.to_numpy("datetime64[us]") if is_date else encoded
        points = pd.DataFrame({"value": values, "contribution": contributions})[is_finite]
        ax.scatter(points["value"], points["contribution"], **_DOT_STYLE)
        means = _binned_means(points)
        ax.plot(means["value"], means["contribution"], color=ORANGE, linewidth=2, label="mean")
        if is_date:
            ax.tick_params(axis="x", labelrotation=30)

    is_missing = np.isnan(encoded)
    if is_missing.any():
        missing_mean = contributions[is_missing].mean()
        ax.axhline(missing_mean, color=GREY, linestyle="--", label="mean if missing")

    add_legend(ax)
    decorate_axes(
        ax,
        xlabel=shorten(shap.schema.names[feature]),
        ylabel=f"Contribution to the {shap.score_name}",
        grid="both",
    )
    return ax


def _binned_means(points: pd.DataFrame) -> pd.DataFrame:
    """Return the mean point for each distinct value, or for each quantile bin if there are many."""
    bins = points["value"]
    if bins.nunique() > _MAX_MEAN_POINTS:
        bins = np.ceil(bins.rank(pct=True) * _MAX_MEAN_POINTS)
    return points.groupby(bins.to_numpy()).mean()


def _plot_categories(
    shap: ShapValues, feature: int, ax: Axes | None, figsize: tuple[float, float] | None
) -> Axes:
    """Plot a line of dots for each frequent category, with their mean, and return the axes."""
    contributions = shap.contributions(feature)
    values = shap.original_values(feature).tolist()
    categories = np.array([_format_category(value) for value in values], object)
    points = pd.DataFrame(
        {
            "category": categories,
            "contribution": contributions,
            "code": shap.encoded_values(feature),
        }
    )
    by_category = points.groupby("category")
    most_frequent = by_category.size().nlargest(_MAX_CATEGORIES).index
    # Ordered categories are split like numbers and keep their order. Others are sorted by mean.
    sort_key = "contribution" if shap.schema.features[feature].categorical else "code"
    means = by_category.mean().loc[most_frequent].sort_values(sort_key)["contribution"]
    shown = list(means.index)

    if ax is None:
        ax = new_axes(figsize or figsize_for_rows(shown, _CATEGORY_ROW_HEIGHT))
    for row, category in enumerate(shown):
        dots = contributions[categories == category]
        ax.scatter(dots, row + beeswarm_offsets(dots, max_offset=0.3), **_DOT_STYLE)
    ax.plot(means.to_numpy(), range(len(shown)), "|", label="mean", **_MEAN_MARKER_STYLE)
    label_rows(ax, shown)
    add_legend(ax)

    title = shorten(shap.schema.names[feature])
    if len(shown) < by_category.ngroups:
        title += f" ({len(shown)} most frequent of {by_category.ngroups:,})"
    decorate_axes(ax, title=title, xlabel=f"Contribution to the {shap.score_name}", grid="x")
    return ax


def _format_category(value: Any) -> str:
    return "missing" if pd.isna(value) else format_value(value)
