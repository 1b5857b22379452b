"""Cutting a continuous support into panels.

The coordinate is one in which a power law's tail is an exponential, so a few panels reach far:
log(y), logit(y), or on the real line asinh((y − mode) / width).
"""

import contextlib
from dataclasses import dataclass, replace

import numpy as np

from boostjit._jit import Array
from boostjit.distributions.numerical import modes, panels
from boostjit.distributions.numerical.density import MIN_FLOOR_DROP, Density
from boostjit.distributions.numerical.panels import Axis, Partition
from boostjit.distributions.numerical.polynomials import CONTINUOUS_RULE
from boostjit.distributions.numerical.tails import Tail
from boostjit.objectives.bound import LossError

# The first panels end at the sinh of these numbers of peak widths from the mode.
_STEPS = np.array([-8, -3.5, -2, -1, 0, 1, 2, 3.5, 8])[:, None]
# A loss with this many outputs may be a mixture. Further panels then bring a far peak into view.
_MIN_MIXTURE_OUTPUTS = 3
_MIXTURE_STEPS = np.array([-18, -13, 13, 18])[:, None]
_MIN_COMPONENT_DISTANCE = 2.0  # in the coordinate; nearer the mode, the points are dense anyway
_DECADES = 10.0 ** np.arange(-6, 10)
_REAL_GRID = np.concatenate([[-1e30, 0, 1e30], _DECADES, -_DECADES])
_LOG_GRID = np.arange(-24.0, 26.0, 2.0)

# The tails start this far out. Much further, a density that is computed before its logarithm is
# taken would underflow, and so hide a moment that diverges.
_REAL_REACH = 1e30  # in peak widths
_LOG_REACH = 80.0  # in the coordinate, or else
_LOG_REACH_IN_WIDTHS = 40.0
_LOG_LIMITS = (-700.0, 300.0)  # the label's square must be finite
_LOGIT_LIMITS = (-700.0, 21.0)  # beyond that, 1 − y has too few digits

_NEGLIGIBLE_DROP = 50.0  # in log density below the mode; a point any lower starts no panel


@dataclass
class _RealAxis(Axis):
    density: Density
    centre: Array
    scale: Array

    def label(self, position: Array, rows: Array | slice = slice(None)) -> Array:
        return np.asarray(self.centre[rows] + self.scale[rows] * np.sinh(position))

    def position(self, y: Array) -> Array:
        return np.asarray(np.arcsinh((y - self.centre) / self.scale))

    def evaluate(self, position: Array, rows: Array | slice = slice(None)) -> tuple[Array, Array]:
        # One exponential serves for both sinh and cosh, which would take most of the time.
        growth = np.exp(position)
        rising = self.scale[rows] / 2 * growth
        falling = self.scale[rows] / 2 / growth
        y = self.centre[rows] + (rising - falling)
        return y, self.density.log(y, rows) + np.log(rising + falling)


@dataclass
class _LogAxis(Axis):
    density: Density
    centre: Array
    limits = _LOG_LIMITS

    def label(self, position: Array, rows: Array | slice = slice(None)) -> Array:
        return np.asarray(np.exp(position))

    def position(self, y: Array) -> Array:
        return np.asarray(np.log(y))

    def evaluate(self, position: Array, rows: Array | slice = slice(None)) -> tuple[Array, Array]:
        y = self.label(position)
        return y, self.density.log(y, rows) + position


class _LogitAxis(_LogAxis):
    limits = _LOGIT_LIMITS

    def label(self, position: Array, rows: Array | slice = slice(None)) -> Array:
        return np.asarray(1 / (1 + np.exp(-position)))

    def position(self, y: Array) -> Array:
        return np.asarray(np.log(y / (1 - y)))

    def evaluate(self, position: Array, rows: Array | slice = slice(None)) -> tuple[Array, Array]:
        y = self.label(position)
        return y, self.density.log(y, rows) + np.log(y * (1 - y))


def partition(density: Density, order: int, cut_label: Array | None) -> Partition:
    """Cut the supports so that the moment of this order is accurate, or either side of a label."""
    density = _with_floor(density)
    is_real = density.support.lower == -np.inf
    axis, breaks, edges = _cut_real_line(density) if is_real else _cut_logarithmically(density)

    cut = None if cut_label is None else axis.position(cut_label)
    all_breaks = np.vstack([edges, breaks] if cut is None else [edges, breaks, cut])
    all_breaks = np.sort(np.fmin(np.fmax(all_breaks, edges[0]), edges[1]), axis=0)
    widths = np.diff(all_breaks, axis=0)
    number, row = np.nonzero(widths > 0)
    rule = np.full(len(row), CONTINUOUS_RULE)
    first = panels.evaluate(axis, row, all_breaks[number, row], widths[number, row], rule, order)

    lower = _fit_tail(axis, density.support.lower, edges[0], inward=1)
    upper = _fit_tail(axis, density.support.upper, edges[1], inward=-1)
    finished = panels.refine(axis, first, order, cut)
    return Partition(axis, finished, lower, upper, _has_high_floor(axis))


def _cut_real_line(density: Density) -> tuple[Axis, Array, Array]:
    """Return the axis, the inner ends of the first panels, and the two edges of the tails."""
    likely = np.nan_to_num(density.likely_modes()).clip(-_REAL_REACH, _REAL_REACH)
    others = np.nan_to_num(_other_probes(density)).clip(-_REAL_REACH, _REAL_REACH)
    mode, width, likely = _find_peak(density.log, likely, others, _REAL_GRID)
    axis = _RealAxis(density, mode, width)
    steps = np.tile(_steps_for(density), len(mode))
    breaks = np.vstack([steps, axis.position(likely), _far_components(axis, density)])
    reach = np.arcsinh(_REAL_REACH * np.maximum(1, 1 / width))
    return axis, breaks, np.array([-reach, reach])


def _cut_logarithmically(density: Density) -> tuple[Axis, Array, Array]:
    """Do what `_cut_real_line` does, for positive labels or proportions."""
    axis_class = _LogAxis if density.support.upper == np.inf else _LogitAxis
    axis = axis_class(density, np.zeros(density.num_rows))
    low, high = axis.limits

    def log_density(position: Array, rows: Array | slice) -> Array:
        inside = position.clip(low, high)
        return np.where(position == inside, axis.evaluate(inside, rows)[1], -np.inf)

    def locate(y: Array) -> Array:
        return np.nan_to_num(axis.position(y)).clip(low, high)

    likely = locate(density.likely_modes())
    grid = np.append(_LOG_GRID, axis.limits).clip(low, high)
    mode, width, likely = _find_peak(log_density, likely, locate(_other_probes(density)), grid)
    axis.centre = axis.label(mode)
    breaks = np.vstack([mode + width * np.sinh(_steps_for(density)), likely])
    reach = np.maximum(_LOG_REACH, _LOG_REACH_IN_WIDTHS * width)
    return axis, breaks, np.array([mode - reach, mode + reach]).clip(low, high)


def _far_components(axis: Axis, density: Density) -> Array:
    """Return the coordinates of peaks that are a gap away from the first output, or else 0.

    A mixture is often written that way, to keep its components in order.
    """
    if len(density.raw) < _MIN_MIXTURE_OUTPUTS:
        return np.empty((0, density.num_rows))
    location, *others = density.predictions()
    gaps = np.vstack([others, np.exp(density.raw[1:])])
    positions = np.nan_to_num(
        axis.position(location + np.vstack([gaps, -gaps])), posinf=0, neginf=0
    )
    is_high = density.log(axis.label(positions)) > density.log(axis.centre) - _NEGLIGIBLE_DROP
    return np.where(is_high & (np.abs(positions) > _MIN_COMPONENT_DISTANCE), positions, 0.0)


def _steps_for(density: Density) -> Array:
    may_be_mixture = len(density.raw) >= _MIN_MIXTURE_OUTPUTS
    return np.vstack([_STEPS, _MIXTURE_STEPS]) if may_be_mixture else _STEPS


def _other_probes(density: Density) -> Array:
    """Return labels that may lie within a narrow support, as a location plus a scale does."""
    location, *others = density.predictions()
    shifts = [*others, *density.extra.values()]
    return np.array(
        [
            *density.raw,
            *(location + factor * shift for shift in shifts for factor in (-0.5, 0.5, 1)),
            *(location * column for column in density.extra.values()),
            *((location + other) / 2 for other in others),
        ]
    )


def _find_peak(
    log_density: modes.LogDensity, likely: Array, others: Array, grid: Array
) -> tuple[Array, Array, Array]:
    """Return a mode, its width, and `likely`, with the mode in place of improbable points."""
    probes = np.vstack([likely, others, np.tile(grid[:, None], likely.shape[1])])
    values = log_density(probes, slice(None))
    mode, height = modes.find_mode(log_density, probes, values)
    matters = values[: len(likely)] > height - _NEGLIGIBLE_DROP
    return mode, modes.find_width(log_density, mode, height), np.where(matters, likely, mode)


def _with_floor(density: Density) -> Density:
    """Find a constant that the density never falls below, as in −log(pdf + 1e-12).

    It only guards the logarithm, but over an unbounded support it would have no finite integral.
    """
    log_floor = np.full(density.num_rows, -np.inf)
    for bound in (density.support.lower, density.support.upper):
        if np.isinf(bound):
            far = np.sign(bound) * np.tile([[_REAL_REACH], [_REAL_REACH / 1e3]], density.num_rows)
            outer, inner = density.log(far)
            log_floor = np.where(outer == inner, np.maximum(log_floor, outer), log_floor)
    return replace(density, log_floor=log_floor) if (log_floor > -np.inf).any() else density


def _has_high_floor(axis: Axis) -> Array | bool:
    log_floor = axis.density.log_floor
    return log_floor is not None and log_floor > axis.density.log(axis.centre) - MIN_FLOOR_DROP


def _fit_tail(axis: Axis, bound: float, edge: Array, *, inward: int) -> Tail:
    if np.isinf(bound):
        anchor = axis.centre if isinstance(axis, _RealAxis) else np.zeros(len(edge))
        return Tail.fit(axis.density, anchor, axis.label(edge), is_unbounded=True)
    tail = Tail.fit(axis.density, np.full(len(edge), bound), axis.label(edge), is_unbounded=False)
    with contextlib.suppress(LossError):  # a loss may refuse the bound itself
        return tail._replace(log_atom=_find_atom(axis.density, bound, inward))
    return tail


def _find_atom(density: Density, bound: float, inward: int) -> Array:
    """Return the logarithm of a point mass at the bound, as of a zero-inflated amount, or −inf.

    It shows as a value of the loss that doesn't continue those at the nearest other labels.
    """
    step = np.nextafter(bound, bound + inward) - bound
    at_bound, first, second = density.log(np.tile(bound + step * np.c_[:3], density.num_rows))
    continues = np.abs(at_bound - first) <= 1e-3 + 4 * np.abs(first - second)
    return np.where(continues & (first > -np.inf), -np.inf, at_bound)
