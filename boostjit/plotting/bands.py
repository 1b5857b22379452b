"""`plot_distribution` as nested intervals around each row's median or mean."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit.display.axes import Axes, add_legend, add_swatch, decorate_axes, label_rows
from boostjit.display.colors import BLUE, GREY, ORANGE
from boostjit.plotting.forecast import Forecast
from boostjit.plotting.rows import describe_rows, sample_in_order

_COVERAGES = (0.9, 0.5)
_MEDIAN_COVERAGE = 1e-6  # so narrow an interval is the median, for a conformalized model too
_MAX_QUANTILE_PAIRS = 3
_BAND_ALPHA = 0.3


class Bands(NamedTuple):
    """Nested intervals around a middle value. All arrays have the shape (rows,)."""

    middle: Array
    middle_name: str
    ends: dict[str, tuple[Array, Array]]  # by name, the widest first


def choose_bands(forecast: Forecast) -> Bands:
    """Return conformal intervals, or else the quantiles, or else the distribution's intervals."""
    levels = forecast.quantile_levels
    if levels is not None and not forecast.is_conformalized:
        return _quantile_bands(levels, forecast.quantiles())
    if not (forecast.is_conformalized or forecast.has_distribution):
        raise forecast.no_uncertainty_error()

    middle = forecast.interval(_MEDIAN_COVERAGE)[0]
    if middle.ndim == 2:
        raise InputError("This model predicts several labels. Plot predict_interval's result.")
    kind = "conformal interval" if forecast.is_conformalized else "interval"
    coverages = [each for each in _COVERAGES if each <= forecast.max_coverage]
    ends = {f"{each:.0%} {kind}": forecast.interval(each) for each in coverages}
    if forecast.is_discrete and forecast.has_distribution:  # many rows have the same median
        return Bands(forecast.distribution.mean(), "mean", ends)
    return Bands(middle, "median", ends)


def _quantile_bands(levels: tuple[float, ...], quantiles: Array) -> Bands:
    """Return the quantile nearest to the median, and up to three pairs from the outside in."""
    middle = int(np.argmin(np.abs(np.array(levels) - 0.5)))
    num_pairs = len(levels) // 2
    stride = max(1, math.ceil(num_pairs / _MAX_QUANTILE_PAIRS))
    ends = {}
    for low in range(0, num_pairs, stride):
        name = f"quantiles {levels[low]:.3g} to {levels[-1 - low]:.3g}"
        ends[name] = (quantiles[:, low], quantiles[:, -1 - low])
    return Bands(quantiles[:, middle], f"quantile {levels[middle]:.3g}", ends)


def draw_fan(forecast: Forecast, bands: Bands, ax: Axes) -> Axes:
    """Draw the rows side by side, in the order of their middle value."""
    tie_breakers = [high for _, high in bands.ends.values()]
    rows = sample_in_order(np.lexsort([*tie_breakers, bands.middle]))
    x = np.arange(len(rows))
    ax.plot(x, bands.middle[rows], color=BLUE, label=bands.middle_name, drawstyle="steps-mid")
    top = _highest_finite(forecast, bands)
    for depth, (name, (low, high)) in enumerate(bands.ends.items()):
        ends = (low[rows], np.minimum(high[rows], top))
        ax.fill_between(x, *ends, step="mid", color=BLUE, alpha=_BAND_ALPHA, linewidth=0)
        _add_band_to_legend(name, depth, ax)
    for name, (shown, style) in _label_markers(forecast, rows, "^").items():
        ax.plot(x[shown], forecast.label[rows][shown], markersize=3, label=name, **style)
    if forecast.is_discrete:
        ax.locator_params(axis="y", integer=True)
    add_legend(ax)
    decorate_axes(
        ax,
        xlabel=f"{describe_rows(len(rows), len(bands.middle))}, sorted by {bands.middle_name}",
        ylabel="Label",
        xlim=(0, len(rows) - 1),
        grid="y",
    )
    return ax


def draw_bars(forecast: Forecast, bands: Bands, ax: Axes) -> Axes:
    """Draw a horizontal bar for each row, with the first row at the top."""
    rows = np.arange(forecast.num_rows)
    y = rows[::-1]
    middle_style = {"markersize": 16, "markeredgewidth": 2.5, "label": bands.middle_name}
    ax.plot(bands.middle, y, "|", color=BLUE, **middle_style)
    top = _highest_finite(forecast, bands)
    for depth, (name, (low, high)) in enumerate(bands.ends.items()):
        ax.barh(y, np.minimum(high, top) - low, 0.5, low, color=BLUE, alpha=_BAND_ALPHA)
        _add_band_to_legend(name, depth, ax)
    for name, (shown, style) in _label_markers(forecast, rows, ">").items():
        ax.plot(forecast.label[shown], y[shown], markersize=5, label=name, **style)
    ax.use_sticky_edges = False
    label_rows(ax, forecast.row_names[::-1])
    add_legend(ax, beside=True)
    decorate_axes(ax, xlabel="Label", ylabel="Row", grid="x")
    return ax


def _label_markers(
    forecast: Forecast, rows: Array, arrow: str
) -> dict[str, tuple[Array, dict[str, Any]]]:
    """Return, by name, a mask of `rows` and its style. Censored labels point to later times."""
    if not forecast.has_labels:
        return {}
    is_censored = forecast.is_censored[rows]
    markers = {
        "label": (~is_censored, {"marker": "o", "color": ORANGE, "linestyle": ""}),
        "censored": (is_censored, {"marker": arrow, "color": GREY, "linestyle": ""}),
    }
    return {name: marker for name, marker in markers.items() if marker[0].any()}


def _highest_finite(forecast: Forecast, bands: Bands) -> float:
    """Return where to cut off an interval that has no upper end."""
    labels = forecast.label if forecast.has_labels else np.empty(0)
    values = np.hstack([bands.middle, labels, *(high for _, high in bands.ends.values())])
    return float(values[np.isfinite(values)].max())


def _add_band_to_legend(name: str, depth: int, ax: Axes) -> None:
    alpha = 1 - (1 - _BAND_ALPHA) ** (depth + 1)  # it lies on top of the wider bands
    add_swatch(ax, name, BLUE, alpha)
