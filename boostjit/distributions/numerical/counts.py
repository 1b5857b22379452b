"""Cutting the counts into panels, from 0 upward, until each row's probabilities are negligible.

The loss is only ever evaluated at whole numbers, and at none that is needlessly large: it may well
have a loop over the count.
"""

from dataclasses import dataclass

import numpy as np

from boostjit._jit import Array
from boostjit.distributions.numerical import panels
from boostjit.distributions.numerical.density import MIN_FLOOR_DROP, Density
from boostjit.distributions.numerical.panels import Axis, Panels, Partition
from boostjit.distributions.numerical.polynomials import EXACT_RULE, MAX_RULE
from boostjit.distributions.numerical.tails import Tail

_ALL_EXACT_BELOW = 128  # no smaller count is interpolated, so any of them may be inflated
_NEGLIGIBLE_DROP = 35.0  # in a panel's log total, below the row's largest
_MAX_PEAK_COUNT = 2.0**17
# A tail that still matters beyond this count, and this many times beyond the bulk, is a power law.
_MIN_TAIL_START = 2.0**24
_TAIL_START_IN_BULKS = 1024


@dataclass
class _CountAxis(Axis):
    """The count k covers the coordinates from k to k + 1."""

    density: Density
    centre: Array

    def label(self, position: Array, rows: Array | slice = slice(None)) -> Array:
        return position

    def position(self, y: Array) -> Array:
        return np.asarray(np.floor(y) + 1)

    def evaluate(self, position: Array, rows: Array | slice = slice(None)) -> tuple[Array, Array]:
        possible = position.clip(0, self.density.support.upper)
        return position, np.where(position == possible, self.density.log(possible, rows), -np.inf)


def partition(density: Density, order: int) -> Partition:
    """Cut the supports so that the moment of this order is accurate."""
    num_rows = density.num_rows
    axis = _CountAxis(density, np.zeros(num_rows))
    last_peak = _last_likely_peak(density)
    largest = np.full((2, num_rows), -np.inf)  # of the panels' log totals
    bulk = np.zeros(num_rows)  # the end of the most probable panel
    tail_start = np.zeros(num_rows)  # stays 0 for a row without such a tail
    parts = []
    rows = np.arange(num_rows)
    end = 0
    while len(rows):
        rule = EXACT_RULE if end < _ALL_EXACT_BELOW else end.bit_length() - 1
        ones = np.ones(len(rows), np.int64)
        part = panels.evaluate(axis, rows, ones * float(end), ones * 2.0**rule, ones * rule, order)
        end += 2**rule
        bulk[rows[part.log_total[0] > largest[0, rows]]] = end
        largest[:, rows] = np.maximum(largest[:, rows], part.log_total)

        is_floor = _is_floor(part, largest[0, rows])
        parts.append(part._replace(log_scale=np.where(is_floor, -np.inf, part.log_scale)))
        is_finished = (is_floor | _is_negligible(part, largest[:, rows])) & (end >= last_peak[rows])
        limit = np.clip(_TAIL_START_IN_BULKS * bulk[rows], _MIN_TAIL_START, 2.0**MAX_RULE)
        tail_start[rows[~is_finished & (end >= limit)]] = end
        rows = rows[~is_finished & (end < limit) & (end <= density.support.upper)]

    finished = panels.refine(axis, panels.join(parts), order)
    return Partition(axis, finished, Tail.empty(num_rows), _fit_tail(density, tail_start))


def _last_likely_peak(density: Density) -> Array:
    """Return the count up to which a further peak is likely, as of a mixture's other component."""
    means = density.predictions()
    if density.objective.link is None:
        means = np.vstack([means, np.exp(means)])
    largest = means.max(axis=0)
    for column in density.extra.values():  # it may be an exposure, or a number of trials
        largest = np.fmax(largest, column * np.maximum(1, means.max(axis=0)))
    return np.asarray(np.fmin(2 * largest, _MAX_PEAK_COUNT))


def _is_negligible(part: Panels, largest: Array) -> Array:
    is_small = (part.log_total < largest - _NEGLIGIBLE_DROP).all(axis=0)
    is_falling = part.values[-1] <= part.values[-2]
    return np.asarray(is_small & is_falling)


def _is_floor(part: Panels, largest: Array) -> Array:
    """Find the panels that hold only a guard against log(0), as in −log(pmf + 1e-12)."""
    is_low = part.log_scale - np.log(part.width) < largest - MIN_FLOOR_DROP
    return np.asarray((part.values == 1).all(axis=0) & is_low)


def _fit_tail(density: Density, start: Array) -> Tail:
    if not start.any():
        return Tail.empty(len(start))
    tail = Tail.fit(density, np.zeros(len(start)), start, is_unbounded=True)
    return tail._replace(log_mass=np.where(start > 0, tail.log_mass, -np.inf))
