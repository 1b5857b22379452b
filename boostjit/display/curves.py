"""Learning curves as SVG text. A frame takes a millisecond or two, where matplotlib takes 100."""

import html
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from boostjit._jit import Array
from boostjit.display.text import COLOURS, shorten

_WIDTH, _HEIGHT, _PANELS_PER_ROW = 420, 250, 2
_LEFT, _RIGHT, _TOP, _BOTTOM = 68, 396, 28, 206  # of the area for curves, within a panel
_LEGEND_ROW = 19
_INK = "#808080"  # an image can't know the page's theme, and this is legible on both
_MAX_POINTS = 300

Curves = Mapping[str, Mapping[str, Sequence[float]]]  # by metric, and then by set


def draw_curves(curves: Curves, first_round: int) -> str:
    """Return an SVG image with a panel for each metric."""
    height = _HEIGHT + _LEGEND_ROW * max(map(len, curves.values()))
    panels = []
    for at, (metric, by_set) in enumerate(curves.items()):
        row, column = divmod(at, _PANELS_PER_ROW)
        shapes = "".join(_panel(metric, by_set, first_round))
        panels.append(f'<g transform="translate({column * _WIDTH},{row * height})">{shapes}</g>')
    width = _WIDTH * min(len(curves), _PANELS_PER_ROW)
    height *= math.ceil(len(curves) / _PANELS_PER_ROW)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="14" fill="{_INK}">'
        f"{''.join(panels)}</svg>"
    )


def _panel(metric: str, by_set: Mapping[str, Sequence[float]], first_round: int) -> Iterator[str]:
    count = max(map(len, by_set.values()))
    points = {name: _thinned(values, first_round) for name, values in by_set.items()}
    values = np.concatenate([y for _, y in points.values()])
    low, high = (values.min(), values.max()) if len(values) else (0.0, 1.0)
    margin = 0.04 * max(high - low, 1e-4 * abs(high)) or 0.5
    x_range, y_range = (first_round - 1, first_round + count), (low - margin, high + margin)

    def place(x: Array | float, y: Array | float) -> tuple[Array, Array]:
        across, down = (
            np.interp(x, x_range, (_LEFT, _RIGHT)),
            np.interp(y, y_range, (_BOTTOM, _TOP)),
        )
        return np.round(across, 1), np.round(down, 1)

    yield _text(_LEFT, 16, shorten(metric, 38), 'font-weight="bold" font-size="15"')
    for tick in _ticks(*y_range):
        level = place(0, tick)[1]
        yield f'<path d="M{_LEFT} {level}H{_RIGHT}" stroke="{_INK}" stroke-opacity=".25"/>'
        yield _text(_LEFT - 6, level + 4, f"{tick:.6g}", 'text-anchor="end"')
    for tick in _ticks(*x_range, smallest_step=1):
        yield _text(place(tick, 0)[0], _BOTTOM + 18, f"{tick:,.0f}", 'text-anchor="middle"')
    yield _text(_RIGHT, _BOTTOM + 38, "round", 'text-anchor="end"')
    for at, (name, (rounds, scores)) in enumerate(points.items()):
        pen = f'fill="none" stroke="{COLOURS[at % len(COLOURS)]}" stroke-width="2"'
        corners = " ".join(map("{},{}".format, *(axis.tolist() for axis in place(rounds, scores))))
        yield f'<polyline points="{corners}" {pen} stroke-linejoin="round"/>'
        y = _BOTTOM + 38 + _LEGEND_ROW * at
        yield f'<path d="M{_LEFT} {y - 4}h18" {pen}/>'
        yield _text(_LEFT + 24, y, f"{shorten(name, 22)}: {by_set[name][-1]:.5g}")


def _thinned(values: Sequence[float], first_round: int) -> tuple[Array, Array]:
    """Return the rounds and the finite values of some points, the first and the last among them."""
    chosen = np.linspace(0, len(values) - 1, min(len(values), _MAX_POINTS)).round().astype(int)
    scores = np.array([values[at] for at in chosen.tolist()], float)
    finite = np.abs(scores) < 1e300
    return first_round + chosen[finite], scores[finite]


def _ticks(low: float, high: float, smallest_step: float = 0.0) -> list[float]:
    rough = max((high - low) / 6, smallest_step)
    power = 10 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= rough)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _text(x: Array | float, y: Array | float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{html.escape(text)}</text>'
