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
    """Draw a curve for each row, or for a few counts, bars side by side."""
    has_bars = forecast.is_discrete and len(values) <= _MAX_COUNTS_WITH_BARS
    width = 0.8 / forecast.num_rows
    for row, (name, color) in enumerate(zip(forecast.row_names, COLOR_CYCLE, strict=False)):
        shift = (row + 0.5) * width - 0.4 if has_bars else 0
        if has_bars:
            ax.bar(values + shift, density[:, row], width, color=color, alpha=0.7)
            add_swatch(ax, f"row {name}", color, alpha=0.7)
        else:
            ax.plot(values, density[:, row], color=color, label=f"row {name}")
            ax.fill_between(values, density[:, row], color=color, alpha=0.12, linewidth=0)
        if forecast.has_labels:
            ax.axvline(forecast.label[row] + shift, color=color, linestyle=":")
    if forecast.has_labels:
        ax.plot([], [], color=GREY, linestyle=":", label="label")
    if forecast.is_discrete:
        ax.locator_params(axis="x", integer=True)
    ax.set_ylim(bottom=0)
    add_legend(ax)
    ylabel = "Probability" if forecast.is_discrete else "Density"
    decorate_axes(ax, xlabel="Label", ylabel=ylabel, grid="y")
    return ax
