"""`plot_distribution` for a few rows: their densities, or the probabilities of their counts."""

from __future__ import annotations

import numpy as np

from boostjit._jit import Array
from boostjit.display.axes import Axes, add_legend, add_swatch, decorate_axes
from boostjit.display.colors import COLOR_CYCLE, GREY
from boostjit.plotting.forecast import Forecast

_CURVE_POINTS = 300
_CURVE_LEVELS = [0.003, 0.997]  # a curve spans these quantiles
_MAX_COUNTS_WITH_BARS = 20
_MAX_COUNTS_WITH_STEMS = 120  # more would merge into one area, and are drawn as one
_MIN_STEM_SHARE = 1e-3  # of a row's highest stem
_COUNT_WIDTH = 0.8  # on the x axis, for all rows' bars or stems of one count


def compute_densities(forecast: Forecast) -> tuple[Array, Array]:
    """Return some labels, and each row's density there, of shape (labels, rows)."""
    distribution = forecast.distribution
    ends = distribution.ppf(_CURVE_LEVELS)
    # Each row gets its own share of the points, or a narrow curve would fall between them.
    values = np.unique(np.linspace(ends[:, 0], ends[:, 1], _CURVE_POINTS))
    values = np.union1d(values, np.linspace(values[0], values[-1], _CURVE_POINTS))
    if forecast.is_discrete:
        values = np.unique(values.round())
    rows = np.tile(np.arange(forecast.num_rows), len(values))
    density = np.exp(distribution[rows].logpdf(np.repeat(values, forecast.num_rows)))
    return values, density.reshape(len(values), -1)


def draw_densities(forecast: Forecast, values: Array, density: Array, ax: Axes) -> Axes:
    """Draw a curve for each row. Counts get bars or stems side by side, or if many, steps."""
    is_side_by_side = forecast.is_discrete and len(values) <= _MAX_COUNTS_WITH_STEMS
    width = _COUNT_WIDTH / forecast.num_rows
    for row, (name, color) in enumerate(zip(forecast.row_names, COLOR_CYCLE, strict=False)):
        shift = (row + 0.5) * width - _COUNT_WIDTH / 2 if is_side_by_side else 0
        x = values + shift
        y = density[:, row]
        label = f"row {name}"
        if not is_side_by_side:
            _draw_curve(x, y, label, color, ax, has_steps=forecast.is_discrete)
        elif len(values) <= _MAX_COUNTS_WITH_BARS:
            ax.bar(x, y, width, color=color, alpha=0.7)
            add_swatch(ax, label, color, alpha=0.7)
        else:
            _draw_stems(x, y, label, color, ax)
        if forecast.has_labels:
            ax.axvline(forecast.label[row] + shift, color=color, linestyle=":")
    if forecast.has_labels:
        ax.plot([], [], color=GREY, linestyle=":", label="label")
    if forecast.is_discrete:
        ax.locator_params(axis="x", integer=True)
    ax.set_ylim(bottom=0, auto=None)  # later plots on shared axes may still raise the top
    add_legend(ax)
    ylabel = "Probability" if forecast.is_discrete else "Density"
    decorate_axes(ax, xlabel="Label", ylabel=ylabel, grid="y")
    return ax


def _draw_curve(x: Array, y: Array, label: str, color: str, ax: Axes, *, has_steps: bool) -> None:
    ax.plot(x, y, color=color, label=label, drawstyle="steps-mid" if has_steps else "default")
    ax.fill_between(x, y, step="mid" if has_steps else None, color=color, alpha=0.12, linewidth=0)


def _draw_stems(x: Array, y: Array, label: str, color: str, ax: Axes) -> None:
    is_visible = y >= _MIN_STEM_SHARE * y.max()  # the others' dots would crowd the axis
    ax.vlines(x[is_visible], 0, y[is_visible], color=color, linewidth=1.2, alpha=0.7)
    ax.plot(x[is_visible], y[is_visible], "o", color=color, markersize=3, label=label)
