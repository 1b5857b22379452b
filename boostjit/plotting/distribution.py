"""The plot of what a model predicts for each row's label, with its uncertainty."""

from __future__ import annotations

from typing import Any

from boostjit.display.axes import Axes, decorate_axes, figsize_for_rows, new_axes
from boostjit.display.colors import COLOR_CYCLE
from boostjit.plotting.bands import choose_bands, draw_bars, draw_fan
from boostjit.plotting.class_probabilities import draw_classes, most_likely_classes
from boostjit.plotting.densities import compute_densities, draw_densities
from boostjit.plotting.forecast import Forecast

_TITLE = "Predicted distribution"
_FIGSIZE = (6.4, 3.8)
_FEW_ROWS = len(COLOR_CYCLE)  # so many rows are drawn one by one
_ROW_HEIGHT = 0.4  # in inches


def plot_distribution(
    model: Any,
    X: Any,
    y: Any = None,
    ax: Axes | None = None,
    *,
    extra: Any = None,
    init_score: Any = None,
    objective: Any = None,
    figsize: tuple[float, float] | None = None,
) -> Axes:
    """Plot the predicted distribution of each row's label.

    Up to six rows get a density each, or the probability of each count. More rows, and models that
    only have quantiles or conformal intervals, get intervals around the median. For a classifier,
    each row's probabilities are stacked.

    Parameters
    ----------
    model : Booster or fitted estimator
        A classifier, or a model with a distribution, quantiles or conformal intervals.
    X : array-like, DataFrame, sparse matrix, Series or Dataset
        The rows to predict. Of more than 300, a sample is drawn.
    y : array-like of shape (rows,), default=None
        The rows' labels, to mark beside a regression model's predictions. None marks none.
    ax : matplotlib Axes, default=None
        Where to draw. None makes a new figure.
    extra : dict or DataFrame, default=None
        Per-row columns for the loss, by name, such as "exposure".
    init_score : array-like of shape (rows,) or (rows, outputs), default=None
        An offset for each row's raw score, as in training. None takes a Dataset's own, or else 0,
        which for a count is an exposure of 1.
    objective : callable, default=None
        Your own loss again, for a model from a file.
    figsize : tuple of (float, float), default=None
        The width and height of a new figure, in inches. None chooses a size that suits the rows.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> X, y = bj.datasets.load_tips()
    >>> model = bj.train({"objective": "gaussian"}, bj.Dataset(X, y), 20)
    >>> bj.plot_distribution(model, X[:3]).get_ylabel()
    'Density'
    """
    forecast = Forecast(model, X, y, extra, init_score, objective)
    has_few_rows = forecast.num_rows <= _FEW_ROWS

    def axes(has_named_rows: bool) -> Axes:
        size = figsize_for_rows(forecast.row_names, _ROW_HEIGHT) if has_named_rows else _FIGSIZE
        return new_axes(figsize or size) if ax is None else ax

    # Each result is computed before its figure is made, so that an error leaves no empty figure.
    if forecast.is_classifier and not forecast.is_conformalized:
        probabilities, names = most_likely_classes(*forecast.class_probabilities())
        row_names = forecast.row_names if has_few_rows else None
        drawn = draw_classes(probabilities, names, row_names, axes(has_named_rows=has_few_rows))
    elif has_few_rows and forecast.has_distribution and forecast.quantile_levels is None:
        values, density = compute_densities(forecast)
        drawn = draw_densities(forecast, values, density, axes(has_named_rows=False))
    else:
        draw = draw_bars if has_few_rows else draw_fan
        drawn = draw(forecast, choose_bands(forecast), axes(has_named_rows=has_few_rows))
    decorate_axes(drawn, title=f"{_TITLE}, at an offset of 0" if forecast.lacks_offset else _TITLE)
    return drawn
