"""The plot of the mean prediction against one feature."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit.boosting.conversion import as_booster
from boostjit.boosting.model import state_of
from boostjit.data.columns import as_numbers
from boostjit.data.schema import feature_positions
from boostjit.display.axes import (
    Axes,
    add_legend,
    decorate_axes,
    figsize_for_rows,
    label_rows,
    new_axes,
)
from boostjit.display.colors import COLOR_CYCLE, GREY
from boostjit.display.text import format_value, shorten
from boostjit.forest.forest import Forest
from boostjit.objectives.links import without_factors
from boostjit.plotting.feature_grid import FeatureGrid, make_grid, predict_on_grid
from boostjit.plotting.rows import read_table

_NUMERIC_FIGSIZE = (6.4, 3.8)
_CATEGORY_ROW_HEIGHT = 0.28  # in inches
_MAX_INDIVIDUAL_ROWS = 100  # more curves would only hide each other
_MAX_MARKED_POINTS = 15  # up to this many distinct numbers get a dot each
_INDIVIDUAL_STYLE = {"linewidth": 0.6, "alpha": 0.25, "zorder": 1}


class _Curve(NamedTuple):
    """What is drawn for one output."""

    label: str
    color: str
    mean: Array  # (points,) in the order of `FeatureGrid.all_rows`
    individual: Array  # (points, rows to draw)


def plot_partial_dependence(
    model: Any,
    X: Any,
    feature: str | int,
    ax: Axes | None = None,
    *,
    individual: bool = False,
    output: int | str | None = None,
    raw_score: bool = False,
    figsize: tuple[float, float] | None = None,
) -> Axes:
    """Plot the mean prediction when a feature is set to each of its values, in all rows.

    A number or a time takes up to 60 of its values, without the outer 1% if it has more. Of
    categories, the 20 most frequent are shown. If some rows lack the feature, so is "missing". A
    model that was trained with an `init_score` is shown at an offset of 0.

    Parameters
    ----------
    model : Booster or fitted estimator
        The model to explain.
    X : array-like, DataFrame, sparse matrix or Dataset
        The rows, with all of the model's features. Of more than 1,000, a sample is averaged.
    feature : str or int
        The name or the position of the feature.
    ax : matplotlib Axes, default=None
        Where to draw. None makes a new figure.
    individual : bool, default=False
        Also draw the curves of up to 100 rows (individual conditional expectation).
    output : int or str, default=None
        The name or the position of the output to show. None shows all, if there are at most 6.
    raw_score : bool, default=False
        Show the scores before the link, instead of predictions or probabilities.
    figsize : tuple of (float, float), default=None
        The width and height of a new figure, in inches. None chooses a size that suits the feature.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on. Their first lines are the outputs' means.

    Examples
    --------
    >>> X, y = bj.datasets.load_tips()
    >>> model = bj.train({}, bj.Dataset(X, y))
    >>> ax = bj.plot_partial_dependence(model, X, "tip", individual=True)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('tip', 'Prediction')
    """
    booster = as_booster(model, "model")
    forest = state_of(booster).forest
    [position] = feature_positions([feature], forest.schema.names, "feature")
    outputs = _choose_outputs(forest, output)
    table = read_table(X)
    grid = make_grid(booster, table, position)
    predictions = predict_on_grid(booster, table, grid, raw_score)

    labels = _output_labels(model, forest)
    num_drawn = _MAX_INDIVIDUAL_ROWS if individual else 0
    curves = []
    for index, color in zip(outputs, COLOR_CYCLE, strict=False):
        values = predictions[:, :, index]
        label = labels[index] if len(outputs) > 1 else "mean"
        curves.append(_Curve(label, color, values.mean(axis=1), values[:, :num_drawn]))

    name = shorten(forest.schema.names[position])
    quantity = _quantity(forest, outputs, raw_score, individual)
    if len(outputs) < forest.num_outputs:
        quantity += f" ({shorten(labels[outputs[0]])})"
    if grid.num_categories is None:
        ax = _plot_numbers(grid, curves, ax, figsize)
        is_date = _holds_dates(grid.values.iloc[grid.rows])
        if forest.schema.features[position].is_time and not is_date:
            name += " (seconds)"
        decorate_axes(ax, xlabel=name, ylabel=quantity, grid="both")
    else:
        ax = _plot_categories(grid, curves, ax, figsize)
        if len(grid.rows) < grid.num_categories:
            name += f" ({len(grid.rows)} most frequent of {grid.num_categories:,})"
        decorate_axes(ax, title=name, xlabel=quantity, grid="both")
    has_missing_line = grid.num_categories is None and grid.missing_row is not None
    if len(curves) > 1 or individual or has_missing_line:
        # Among the categories' dots, the legend's would look like results.
        add_legend(ax, beside=grid.num_categories is not None)
    return ax


def _choose_outputs(forest: Forest, output: int | str | None) -> list[int]:
    if output is not None:
        return [forest.find_output(output)]
    if forest.num_outputs > len(COLOR_CYCLE):
        raise InputError(
            f"The model has {forest.num_outputs} outputs, too many for one plot. Choose one, as "
            "with output=0."
        )
    return list(range(forest.num_outputs))


def _output_labels(model: Any, forest: Forest) -> list[str]:
    """Return what the plot calls each output: a classifier's class, or the output's name."""
    classes = getattr(model, "classes_", ())
    # The outputs of ordered grades are in their own order, which needn't be that of `classes_`.
    if len(classes) == forest.num_outputs and forest.link[0] != "cumulative_logit":
        return [format_value(each) for each in classes]
    return list(forest.all_output_names)


def _quantity(forest: Forest, outputs: list[int], raw_score: bool, individual: bool) -> str:
    """Return the label of the axis that shows the predictions."""
    links = {without_factors(forest.link)[index] for index in outputs}
    is_probability = links <= {"logit", "softmax", "cumulative_logit"} and not forest.support
    quantity = "raw score" if raw_score else "probability" if is_probability else "prediction"
    return quantity.capitalize() if individual else f"Mean {quantity}"


def _plot_numbers(
    grid: FeatureGrid, curves: list[_Curve], ax: Axes | None, figsize: tuple[float, float] | None
) -> Axes:
    """Draw each curve over the feature's values, and a dashed line for missing ones."""
    if ax is None:
        ax = new_axes(figsize or _NUMERIC_FIGSIZE)
    x = _positions_on_axis(grid.values.iloc[grid.rows])
    num_points = len(x)
    marker = "o" if num_points <= _MAX_MARKED_POINTS else ""
    for curve in curves:
        style = {"color": curve.color, "linewidth": 2.2, "marker": marker, "markersize": 4}
        ax.plot(x, curve.mean[:num_points], label=curve.label, **style)
    for curve in curves:
        if curve.individual.size:
            _plot_individual(x, curve.individual[:num_points], curve.color, len(curves), ax)
        if grid.missing_row is not None:
            ax.axhline(curve.mean[-1], color=curve.color, linestyle="--", linewidth=1.2)
    if grid.missing_row is not None:  # one entry in the legend for all outputs
        color = curves[0].color if len(curves) == 1 else GREY
        ax.plot(x[:0], [], color=color, linestyle="--", linewidth=1.2, label="if missing")
    if x.dtype.kind == "M":
        ax.tick_params(axis="x", labelrotation=30)
    return ax


def _plot_individual(x: Array, y: Array, color: str, num_outputs: int, ax: Axes) -> None:
    """Draw a thin line for each row. With one output, the legend tells them from the mean."""
    lines = ax.plot(x, y, color=color, **_INDIVIDUAL_STYLE)
    if num_outputs == 1:
        lines[0].set_label("single rows")


def _holds_dates(values: pd.Series) -> bool:
    return pd.api.types.infer_dtype(values) in ("datetime64", "datetime", "date")


def _positions_on_axis(values: pd.Series) -> Array:
    """Return dates as dates, and all else as the numbers that the model reads."""
    if _holds_dates(values):
        return np.asarray(pd.to_datetime(values, utc=True).to_numpy("datetime64[us]"))
    return np.asarray(as_numbers(values.to_numpy(), "feature"), float)


def _plot_categories(
    grid: FeatureGrid, curves: list[_Curve], ax: Axes | None, figsize: tuple[float, float] | None
) -> Axes:
    """Draw a row for each category, and one at the bottom for missing values."""
    num_shown = len(grid.rows)
    order = np.arange(num_shown)
    if not grid.is_ordered:
        order = np.argsort(curves[0].mean[:num_shown], kind="stable")
    names = [format_value(value) for value in grid.values.iloc[grid.rows[order]].tolist()]
    if grid.missing_row is not None:
        order = np.append(num_shown, order)
        names.insert(0, "missing")

    if ax is None:
        ax = new_axes(figsize or figsize_for_rows(names, _CATEGORY_ROW_HEIGHT))
    y = np.arange(len(order))
    for curve in curves:
        ax.plot(curve.mean[order], y, "o", color=curve.color, label=curve.label)
    for curve in curves:
        if curve.individual.size:
            _plot_individual(curve.individual[order], y, curve.color, len(curves), ax)
    label_rows(ax, names)
    return ax
