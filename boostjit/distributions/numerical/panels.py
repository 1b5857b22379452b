"""Evaluating a density on panels, and halving them until their polynomials are accurate."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, kernel
from boostjit.distributions.numerical import polynomials
from boostjit.distributions.numerical.density import Density
from boostjit.distributions.numerical.polynomials import CONTINUOUS_RULE, EXACT_RULE
from boostjit.distributions.numerical.tails import Tail

# A panel may have the larger of these errors: as a share of its own integral, which keeps the
# tails' quantiles accurate, and as a share of its row's largest one.
_LOG_OWN_TOLERANCE = np.log(1e-8)
_LOG_ROW_TOLERANCE = np.log(1e-11)
_MAX_HALVINGS = 60
_MAX_PEAK_HALVINGS = 30
_MAX_PANELS = 400  # of a row; with a noisy loss, halving would never end
_MIN_RELATIVE_WIDTH = 1e-15  # the points of a narrower panel can't be told apart
_STEEP_DROP = 2.0  # in the log density, between a peak and the next point


class Axis(ABC):
    """The coordinate in which a block's panels are cut. The last axis of an array is `rows`."""

    density: Density
    centre: Array  # (rows,): a label near the bulk, about which moments are taken

    @abstractmethod
    def label(self, position: Array, rows: Array | slice = slice(None)) -> Array:
        """Return the labels at these coordinates."""

    @abstractmethod
    def position(self, y: Array) -> Array:
        """Return the coordinates below which lies all the probability of labels up to `y`."""

    @abstractmethod
    def evaluate(self, position: Array, rows: Array | slice = slice(None)) -> tuple[Array, Array]:
        """Return the labels at these coordinates, and the log density of the coordinate."""


class Panels(NamedTuple):
    """Panels of any of a block's rows. The last axis of each array is the panels."""

    row: Array
    left: Array  # the coordinate of its start
    width: Array
    rule: Array  # the number of its quadrature rule; see `polynomials`
    labels: Array  # (points, panels)
    values: Array  # (points, panels): the density times the width, divided by exp(log_scale)
    log_scale: Array
    # Both are (2, panels): of the probability, and of the moment that is to be accurate too.
    log_total: Array
    log_error: Array
    # Whether the points show a steep peak. Its top, between them, may be higher by any factor.
    has_peak: Array

    def take(self, panels: Array) -> "Panels":
        return Panels(*(each.take(panels, axis=-1) for each in self))


class Partition(NamedTuple):
    """A block's supports, cut into finished panels and two tails."""

    axis: Axis
    panels: Panels
    lower: Tail
    upper: Tail
    is_doubtful: Array | bool = False  # by row: whether the density looks improper in other ways


def join(parts: list[Panels]) -> Panels:
    return Panels(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))


def evaluate(axis: Axis, row: Array, left: Array, width: Array, rule: Array, order: int) -> Panels:
    """Evaluate new panels. `order` is that of the moment that is to be accurate, or 0."""
    fractions = polynomials.rules().fractions.T.take(rule, axis=1)
    labels, log_density = axis.evaluate(left + width * fractions, row)
    labels = labels[1:-1]
    highest = log_density[1:-1].max(axis=0)
    values = np.exp(log_density[1:-1] - np.where(highest > -np.inf, highest, 0.0))
    log_scale = highest + np.log(width)

    integrands = [values]
    if order:
        integrands.append(values * np.abs(labels - axis.centre[row]) ** order)
    totals = [np.abs(polynomials.totals(rule, each)) for each in integrands]
    errors = [polynomials.errors(rule, each) for each in integrands]
    log_total = np.log([totals[0], totals[-1]]) + log_scale
    log_error = np.log([errors[0], errors[-1]]) + log_scale
    has_peak = np.zeros(len(row), bool)
    _mark_steep_peaks(log_density, has_peak)
    return Panels(row, left, width, rule, labels, values, log_scale, log_total, log_error, has_peak)


@kernel
def _mark_steep_peaks(log_density: Array, has_peak: Array) -> None:
    """Look for a point that is above both neighbours, and far above one.

    A fall to −inf on one side only is no peak, but the end of the density's support.
    """
    for point in range(1, len(log_density) - 1):
        for panel in range(len(has_peak)):
            rise = log_density[point, panel] - log_density[point - 1, panel]
            fall = log_density[point, panel] - log_density[point + 1, panel]
            if rise > 0 and fall > 0:
                drop = max(rise, fall) if rise + fall < np.inf else min(rise, fall)
                has_peak[panel] |= drop > _STEEP_DROP


def refine(axis: Axis, first: Panels, order: int, cut: Array | None = None) -> Panels:
    """Halve panels until all are accurate, and return them in order of row and coordinate.

    With `cut`, a coordinate for each row, each side of it is accurate relative to its own total.
    """
    parts = [first]
    # A peak that is found later changes what is negligible, so each pass judges all panels. It
    # leaves out the points' arrays, which are too large to copy that often.
    current = _without_points(first)
    numbers = np.arange(len(first.row))  # of the current panels, among those of `parts`
    num_evaluated = len(numbers)
    for halvings in range(_MAX_HALVINGS):
        to_halve = _is_inaccurate(current, len(axis.centre), cut)
        if halvings < _MAX_PEAK_HALVINGS:
            to_halve |= current.has_peak
        to_halve &= _can_be_halved(current)
        if not to_halve.any():
            break
        halves = _halve(axis, current.take(np.flatnonzero(to_halve)), order)
        parts.append(halves)
        current = join([current.take(np.flatnonzero(~to_halve)), _without_points(halves)])
        numbers = np.concatenate([numbers[~to_halve], num_evaluated + np.arange(len(halves.row))])
        num_evaluated += len(halves.row)
    return join(parts).take(numbers[np.lexsort((current.left, current.row))])


def _without_points(panels: Panels) -> Panels:
    return panels._replace(labels=panels.labels[:0], values=panels.values[:0])


def largest_by(group: Array, values: Array, num_groups: int) -> Array:
    """Return each group's largest value, or −inf."""
    largest = np.full(num_groups, -np.inf)
    np.maximum.at(largest, group, values)
    return largest


def _is_inaccurate(panels: Panels, num_rows: int, cut: Array | None) -> Array:
    side = 2 * panels.row
    if cut is not None:
        side += panels.left >= cut[panels.row]
    is_inaccurate = np.zeros(len(side), bool)
    for log_total, log_error in zip(panels.log_total, panels.log_error, strict=True):
        negligible = largest_by(side, log_total, 2 * num_rows) + _LOG_ROW_TOLERANCE
        is_inaccurate |= log_error > np.maximum(log_total + _LOG_OWN_TOLERANCE, negligible[side])
    return is_inaccurate


def _can_be_halved(panels: Panels) -> Array:
    is_wide = panels.width > _MIN_RELATIVE_WIDTH * np.abs(panels.left)
    is_below_limit = np.bincount(panels.row)[panels.row] < _MAX_PANELS
    return np.asarray(is_wide & is_below_limit & (panels.rule != EXACT_RULE))


def _halve(axis: Axis, panels: Panels, order: int) -> Panels:
    width = panels.width / 2
    left = np.concatenate([panels.left, panels.left + width])
    rule = np.maximum(panels.rule - 1, CONTINUOUS_RULE)
    return evaluate(axis, np.tile(panels.row, 2), left, np.tile(width, 2), np.tile(rule, 2), order)
