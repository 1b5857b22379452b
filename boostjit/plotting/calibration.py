"""The plots of how well a model's probabilities, quantiles and intervals match held-out labels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit.display.axes import Axes, add_legend, decorate_axes, new_axes
from boostjit.display.colors import BLUE, COLOR_CYCLE, GREY, ORANGE
from boostjit.params import check_integer
from boostjit.plotting.forecast import Forecast

_WIDE_FIGSIZE = (6.4, 3.8)
_SQUARE_FIGSIZE = (4.8, 4.6)
_COVERAGES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_NOISE_Z = 1.96  # the grey bands hold 95% of a calibrated model's results
_NOISE_STYLE = {"color": GREY, "alpha": 0.2, "linewidth": 0}
_IDEAL_STYLE = {"color": GREY, "linestyle": "--", "linewidth": 1, "label": "calibrated"}
_LINE_STYLE = {"marker": "o", "markersize": 4, "clip_on": False}


def plot_calibration(
    model: Any,
    X: Any,
    y: Any,
    ax: Axes | None = None,
    *,
    kind: str | None = None,
    bins: int = 10,
    extra: Any = None,
    init_score: Any = None,
    objective: Any = None,
    figsize: tuple[float, float] | None = None,
) -> Axes:
    """Plot how well a model's uncertainty matches held-out labels.

    A calibrated model follows the dashed line. The grey band is the noise to expect with so many
    rows.

    Parameters
    ----------
    model : Booster or fitted estimator
        A classifier, or a model with a distribution, quantiles or conformal intervals.
    X : array-like, DataFrame, sparse matrix or Dataset of shape (rows, features)
        Rows that the model was neither trained nor conformalized on.
    y : array-like of shape (rows,) or (rows, labels)
        Their labels.
    ax : matplotlib Axes, default=None
        Where to draw. None makes a new figure.
    kind : {"reliability", "coverage", "quantiles", "pit"}, default=None
        "reliability" sets a classifier's probabilities against the classes' frequencies.
        "coverage" shows the share of labels inside the intervals, and "quantiles" the share below
        each predicted quantile. "pit" is a histogram of the predicted CDF at the labels, which is
        U-shaped if the distributions are too narrow. None takes the first that suits the model,
        but "coverage" only for a conformalized one.
    bins : int, default=10
        The number of bins, for "reliability" and "pit".
    extra : dict or DataFrame, default=None
        Per-row columns for the loss, by name, such as "exposure" or "event".
    init_score : array-like of shape (rows,) or (rows, outputs), default=None
        An offset for each row's raw score, as in training. None takes a Dataset's own.
    objective : callable, default=None
        Your own loss again, for a model from a file.
    figsize : tuple of (float, float), default=None
        The width and height of a new figure, in inches. None chooses a size that suits the kind.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> X, X_test, y, y_test = bj.datasets.split(*bj.datasets.load_tips())
    >>> model = bj.train({"objective": "gaussian"}, bj.Dataset(X, y), 20)
    >>> bj.plot_calibration(model, X_test, y_test).get_title()
    'PIT histogram'
    """
    if check_integer(bins, "bins") < 2:
        raise InputError(f"bins must be at least 2, not {bins}.")
    forecast = Forecast(model, X, y, extra, init_score, objective)
    kind = _choose_kind(forecast, kind)

    def axes(default_figsize: tuple[float, float]) -> Axes:
        return new_axes(figsize or default_figsize) if ax is None else ax

    # Each result is computed before its figure is made, so that an error leaves no empty figure.
    if kind == "pit":
        density = _pit_density(forecast, bins)
        return _draw_pit(density, forecast.num_rows, axes(_WIDE_FIGSIZE))
    if kind == "reliability":
        curves = _reliability_curves(forecast, bins)
        return _draw_reliability(curves, forecast.num_rows / bins, axes(_SQUARE_FIGSIZE))
    curves = _coverage_curves(forecast) if kind == "coverage" else _quantile_curves(forecast)
    return _draw_shares(kind, curves, forecast.num_rows, axes(_SQUARE_FIGSIZE))


def _choose_kind(forecast: Forecast, kind: str | None) -> str:
    """Return the kind that is asked for, if it suits the model, or else the best one."""
    has_exact_labels = not forecast.is_censored.any()
    suits = {
        "reliability": forecast.is_classifier,
        "quantiles": forecast.quantile_levels is not None,
        "pit": forecast.has_distribution,
        "coverage": has_exact_labels and (forecast.is_conformalized or forecast.has_distribution),
    }
    kinds = [name for name in suits if suits[name]]
    if not kinds:
        raise forecast.no_uncertainty_error()
    if kind is None:
        return "coverage" if forecast.is_conformalized and suits["coverage"] else kinds[0]
    if kind not in kinds:
        choices = " or ".join(map(repr, kinds))
        raise InputError(f"For this model and these rows, kind must be {choices}, not {kind!r}.")
    return kind


# A curve's points (x, y), by its name in the legend.
_Curves = dict[str, tuple[Array, Array]]


def _pit_density(forecast: Forecast, bins: int) -> Array:
    """Return the histogram of the predicted CDF at the labels, scaled to a mean of 1.

    A count, or a censored time, stands for a range of the CDF, and is spread evenly over it.
    """
    distribution = forecast.distribution
    label = forecast.label
    at_label = distribution.cdf(label)
    low = distribution.cdf(label - 1) if forecast.is_discrete else at_label
    high = np.where(forecast.is_censored, 1.0, at_label)
    width = np.maximum(high - low, 1e-12)
    inner_edges = np.arange(1, bins) / bins
    below_edges = [((edge - low) / width).clip(0, 1).mean() for edge in inner_edges]
    return np.asarray(np.diff([0, *below_edges, 1]) * bins)


def _draw_pit(density: Array, num_rows: int, ax: Axes) -> Axes:
    bins = len(density)
    left_edges = np.arange(bins) / bins
    ax.bar(left_edges, density, 1 / bins, align="edge", color=BLUE, alpha=0.8, edgecolor="white")
    noise = _NOISE_Z * np.sqrt((bins - 1) / num_rows)
    ax.fill_between([0, 1], max(0, 1 - noise), 1 + noise, **_NOISE_STYLE)
    ax.axhline(1, **_IDEAL_STYLE | {"color": ORANGE, "linewidth": 1.5})
    add_legend(ax)
    decorate_axes(
        ax,
        title="PIT histogram",
        xlabel="Predicted CDF at the label",
        ylabel="Density",
        xlim=(0, 1),
    )
    ax.margins(y=0.2)  # a fixed limit would clip another panel that shares this axis
    return ax


def _coverage_curves(forecast: Forecast) -> _Curves:
    """Return the share of labels inside the conformal intervals, and the distribution's own."""

    def curve(interval: Callable[[float], Any], most: float) -> tuple[Array, Array]:
        coverages = np.array([each for each in _COVERAGES if each <= most])
        label = forecast.label
        shares = [
            ((low <= label) & (label <= high)).mean() for low, high in map(interval, coverages)
        ]
        return coverages, np.array(shares)

    curves = {}
    if forecast.is_conformalized:
        curves["conformal"] = curve(forecast.interval, forecast.max_coverage)
    if forecast.has_distribution:
        curves["distribution"] = curve(forecast.distribution.interval, 1.0)
    return curves


def _quantile_curves(forecast: Forecast) -> _Curves:
    shares = (forecast.label[:, None] <= forecast.quantiles()).mean(axis=0)
    return {"predicted quantiles": (np.array(forecast.quantile_levels), shares)}


def _draw_shares(kind: str, curves: _Curves, num_rows: int, ax: Axes) -> Axes:
    _draw_against_diagonal(curves, num_rows, 1.0, ax)
    if kind == "coverage":
        xlabel = "Coverage asked for"
        ylabel = "Share of labels inside the interval"
    else:
        xlabel = "Quantile level"
        ylabel = "Share of labels at or below the quantile"
    decorate_axes(ax, title=kind.capitalize(), xlabel=xlabel, ylabel=ylabel)
    return ax


def _reliability_curves(forecast: Forecast, bins: int) -> _Curves:
    """Return a curve for each class, or for the likeliest one if they outnumber the colors."""
    probabilities, names = forecast.class_probabilities()
    is_class = forecast.class_indicators()
    if len(names) > len(COLOR_CYCLE):
        rows = np.arange(forecast.num_rows)
        likeliest = probabilities.argmax(axis=1)
        points = _binned_means(probabilities[rows, likeliest], is_class[rows, likeliest], bins)
        return {f"likeliest of {len(names):,} classes": points}
    # The first of two classes only mirrors the second.
    shown = [1] if len(names) == 2 and not forecast.is_multilabel else range(len(names))
    return {names[k]: _binned_means(probabilities[:, k], is_class[:, k], bins) for k in shown}


def _binned_means(probability: Array, is_class: Array, bins: int) -> tuple[Array, Array]:
    """Return the mean probability and the class's frequency in bins of about equal size."""
    edges = np.quantile(probability, np.arange(1, bins) / bins)
    _, bin_of_row, sizes = np.unique(
        edges.searchsorted(probability), return_inverse=True, return_counts=True
    )
    return np.bincount(bin_of_row, probability) / sizes, np.bincount(bin_of_row, is_class) / sizes


def _draw_reliability(curves: _Curves, rows_per_bin: float, ax: Axes) -> Axes:
    highest = max(np.max(points) for points in curves.values())  # a rare class stays near 0
    _draw_against_diagonal(curves, rows_per_bin, min(1.0, 1.15 * highest) or 1.0, ax)
    decorate_axes(
        ax, title="Reliability", xlabel="Predicted probability", ylabel="Observed frequency"
    )
    return ax


def _draw_against_diagonal(curves: _Curves, rows_per_point: float, end: float, ax: Axes) -> None:
    """Draw curves of observed against predicted shares, from 0 to `end`."""
    shares = np.linspace(0, end, 101)
    noise = _NOISE_Z * np.sqrt(shares * (1 - shares) / max(1.0, rows_per_point))
    low = np.maximum(shares - noise, 0)
    high = np.minimum(shares + noise, end)
    ax.fill_between(shares, low, high, **_NOISE_STYLE)
    for (name, points), color in zip(curves.items(), COLOR_CYCLE, strict=False):
        ax.plot(*points, color=color, label=name, **_LINE_STYLE)
    ax.plot([0, end], [0, end], zorder=1, **_IDEAL_STYLE)
    add_legend(ax)
    ax.margins(0)  # fixed limits would clip another panel that shares these axes
    decorate_axes(ax, grid="both")
