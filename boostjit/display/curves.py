"""Learning curves as SVG text, for `live_plot`.

Writing the SVG directly takes a millisecond or two for each frame, where matplotlib takes 100.
"""

import html
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from boostjit._jit import Array
from boostjit.display.colors import COLOR_CYCLE
from boostjit.display.text import shorten

# One metric's value in each round, by the name of the dataset.
MetricCurves: TypeAlias = Mapping[str, Sequence[float]]

# The layout of a panel, in pixels from its top left corner.
_PANEL_WIDTH = 420
_PANEL_HEIGHT = 250  # without the legend
_PLOT_LEFT = 68
_PLOT_RIGHT = 396
_PLOT_TOP = 28
_PLOT_BOTTOM = 206
_TITLE_Y = 16
_X_TICKS_Y = _PLOT_BOTTOM + 18
_LEGEND_Y = _PLOT_BOTTOM + 38  # of the first entry, and of the x axis's label
_LEGEND_ROW_HEIGHT = 19

_PANELS_PER_ROW = 2
_MAX_TITLE_LENGTH = 38  # in characters
_MAX_LEGEND_NAME_LENGTH = 22  # in characters
_MAX_TICK_INTERVALS = 6
_MAX_POINTS_PER_CURVE = 300
_MAX_MAGNITUDE = 1e300  # larger values could overflow the axis's range

# An image can't know the page's theme, and this grey is legible on light and dark ones.
_TEXT_COLOR = "#808080"


class _Points(NamedTuple):
    """The points of a curve that are drawn."""

    rounds: Array  # (points,) int64
    values: Array  # (points,) float64: the metric in those rounds


class _Limits(NamedTuple):
    """The limits of a panel's axes, which map data to pixels."""

    x: tuple[float, float]  # the rounds at the left and the right edge
    y: tuple[float, float]  # the metric's values at the bottom and the top edge

    def x_pixel(self, rounds: Array | float) -> Array:
        return np.round(np.interp(rounds, self.x, (_PLOT_LEFT, _PLOT_RIGHT)), 1)

    def y_pixel(self, values: Array | float) -> Array:
        return np.round(np.interp(values, self.y, (_PLOT_BOTTOM, _PLOT_TOP)), 1)


def draw_curves(curves: Mapping[str, MetricCurves], first_round: int) -> str:
    """Return an SVG image with a panel for each metric.

    `curves[metric][dataset]` has a value for each round, starting at round `first_round`.
    """
    num_legend_rows = max(map(len, curves.values()))
    panel_height = _PANEL_HEIGHT + _LEGEND_ROW_HEIGHT * num_legend_rows
    panels = []
    for index, (metric, metric_curves) in enumerate(curves.items()):
        row, column = divmod(index, _PANELS_PER_ROW)
        corner = f"{column * _PANEL_WIDTH},{row * panel_height}"
        elements = "".join(_draw_panel(metric, metric_curves, first_round))
        panels.append(f'<g transform="translate({corner})">{elements}</g>')

    width = _PANEL_WIDTH * min(len(curves), _PANELS_PER_ROW)
    height = panel_height * math.ceil(len(curves) / _PANELS_PER_ROW)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="14" '
        f'fill="{_TEXT_COLOR}">{"".join(panels)}</svg>'
    )


def _draw_panel(metric: str, curves: MetricCurves, first_round: int) -> Iterator[str]:
    """Yield the SVG elements of one metric's panel: its title, axes, curves and legend."""
    points = {name: _downsample(values, first_round) for name, values in curves.items()}
    num_rounds = max(map(len, curves.values()))
    drawn_values = np.concatenate([curve.values for curve in points.values()])
    limits = _Limits(x=(first_round - 1, first_round + num_rounds), y=_y_limits(drawn_values))

    title = shorten(metric, _MAX_TITLE_LENGTH)
    yield _draw_text(_PLOT_LEFT, _TITLE_Y, title, 'font-weight="bold" font-size="15"')
    yield from _draw_axes(limits)
    for index, (name, values) in enumerate(curves.items()):
        color = COLOR_CYCLE[index % len(COLOR_CYCLE)]
        stroke = f'fill="none" stroke="{color}" stroke-width="2"'
        yield _draw_line(points[name], limits, stroke)
        yield from _draw_legend_entry(index, name, values[-1], stroke)


def _draw_axes(limits: _Limits) -> Iterator[str]:
    """Yield the horizontal grid lines, the tick labels and the label of the x axis."""
    grid_stroke = f'stroke="{_TEXT_COLOR}" stroke-opacity=".25"'
    for tick in _choose_ticks(*limits.y):
        y = limits.y_pixel(tick)
        yield f'<path d="M{_PLOT_LEFT} {y}H{_PLOT_RIGHT}" {grid_stroke}/>'
        yield _draw_text(_PLOT_LEFT - 6, y + 4, f"{tick:.6g}", 'text-anchor="end"')
    for tick in _choose_ticks(*limits.x, min_spacing=1):
        yield _draw_text(limits.x_pixel(tick), _X_TICKS_Y, f"{tick:,.0f}", 'text-anchor="middle"')
    yield _draw_text(_PLOT_RIGHT, _LEGEND_Y, "round", 'text-anchor="end"')


def _draw_line(points: _Points, limits: _Limits, stroke: str) -> str:
    xs = limits.x_pixel(points.rounds).tolist()
    ys = limits.y_pixel(points.values).tolist()
    vertices = " ".join(f"{x},{y}" for x, y in zip(xs, ys, strict=True))
    return f'<polyline points="{vertices}" {stroke} stroke-linejoin="round"/>'


def _draw_legend_entry(row: int, name: str, last_value: float, stroke: str) -> Iterator[str]:
    """Yield a short line in a curve's style, and then its name with its latest value."""
    y = _LEGEND_Y + _LEGEND_ROW_HEIGHT * row
    label = f"{shorten(name, _MAX_LEGEND_NAME_LENGTH)}: {last_value:.5g}"
    yield f'<path d="M{_PLOT_LEFT} {y - 4}h18" {stroke}/>'
    yield _draw_text(_PLOT_LEFT + 24, y, label)


def _draw_text(x: Array | float, y: Array | float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{html.escape(text)}</text>'


def _downsample(values: Sequence[float], first_round: int) -> _Points:
    """Return evenly spaced points of a curve, from its first round to its last.

    Points whose value is NaN, infinite or too large to draw are left out.
    """
    num_points = min(len(values), _MAX_POINTS_PER_CURVE)
    indices = np.linspace(0, len(values) - 1, num_points).round().astype(int)
    sampled = np.array([values[index] for index in indices.tolist()], float)
    is_drawable = np.abs(sampled) < _MAX_MAGNITUDE
    return _Points(rounds=first_round + indices[is_drawable], values=sampled[is_drawable])


def _y_limits(values: Array) -> tuple[float, float]:
    """Return limits that enclose `values` with a margin. They differ even for a flat curve."""
    low = values.min() if len(values) else 0.0
    high = values.max() if len(values) else 1.0
    span = max(high - low, 1e-4 * abs(high))
    margin = 0.04 * span
    if margin == 0:
        margin = 0.5
    return low - margin, high + margin


def _choose_ticks(low: float, high: float, min_spacing: float = 0.0) -> list[float]:
    """Return ticks between `low` and `high`, spaced by 1, 2 or 5 times a power of ten."""
    min_spacing = max((high - low) / _MAX_TICK_INTERVALS, min_spacing)
    power_of_ten = 10 ** math.floor(math.log10(min_spacing))
    candidates = [factor * power_of_ten for factor in (1, 2, 5, 10, 20)]
    spacing = next(candidate for candidate in candidates if candidate >= min_spacing)
    multiples = range(math.ceil(low / spacing), math.floor(high / spacing) + 1)
    return [multiple * spacing for multiple in multiples]
