"""Finding constant raw scores at which a likelihood is finite, where the usual guesses fail.

A density underflows if its scale starts at 1 and the labels are in thousands, and a formula that
divides by a shape parameter has no value at 0.
"""

import functools
import itertools
import math
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit.objectives.links import Link
from boostjit.objectives.losses import RowLoss

# Not 0.1: a power of −1/0.1 is defined for negative numbers, which hides the edge of a support.
_SMALL_SCORES = (0.0, 0.07, -0.07)
_NUM_SWEEPS = 3
_MAX_OUTPUTS = 16  # the search's time grows with their square
_HUGE_LOSS = 1e100
# An output whose steps change the mean loss by less than this has no effect.
_NEGLIGIBLE_CHANGE = 1e-4


class _Cost(NamedTuple):
    """How bad a start is. The fields are compared in this order."""

    share_not_finite: float  # of the rows
    num_idle_outputs: int  # without any effect, as in a mixture's component that fits no row
    mean_loss: float


class FiniteStartSearch:
    """Gives each output the best of a few values that suit a location, a scale or a shape.

    `offset` has the shape (outputs, rows), and `mean` averages the rows' values over all workers.
    """

    def __init__(
        self, loss: RowLoss, link: Link, offset: Array, mean: Callable[[Array], float]
    ) -> None:
        self._loss = loss
        self._link = link
        self._offset = offset
        self._mean = mean
        self._costs: dict[bytes, _Cost] = {}

    def run(self, guess: Array, fixed_outputs: Collection[int]) -> Array:
        """Return a start with a finite loss on all rows, or `guess` if none is found."""
        if not self._loss.uses_autodiff or not 1 < len(guess) <= _MAX_OUTPUTS:
            return guess
        free = [output for output in range(len(guess)) if output not in fixed_outputs]
        locations, scales = self._typical_values
        with_one_scale = min(_starts(guess, free, locations, scales), key=self._cost)
        with_all_scales = min((_with_score(guess, free, each) for each in scales), key=self._cost)
        improved = [self._improve(start, free) for start in (with_one_scale, with_all_scales)]
        best = min(improved, key=self._cost)
        return guess if self._cost(best).share_not_finite or self._ignores_link(best) else best

    @functools.cached_property
    def _typical_values(self) -> tuple[list[float], ...]:
        """The labels' mean and standard deviation, each with its logarithm if it has one."""
        label = self._loss.targets.label
        first_column = label if label.ndim == 1 else label[:, 0]
        finite = np.where(np.isfinite(first_column), first_column, 0.0)
        centre = self._mean(finite)
        deviation = math.sqrt(self._mean((finite - centre) ** 2))
        return tuple([each, math.log(each)] if each > 0 else [each] for each in (centre, deviation))

    def _improve(self, start: Array, free: list[int]) -> Array:
        """Lower the cost by coordinate descent, over a few typical values for each output."""
        locations, scales = self._typical_values
        off_centre = (locations[0] - scales[0], locations[0] + scales[0])
        scores = (*_SMALL_SCORES, *locations, *scales, *off_centre)
        for output in free * _NUM_SWEEPS:
            changed = [_with_score(start, [output], each) for each in scores]
            start = min([start, *changed], key=self._cost)
        return start

    def _ignores_link(self, start: Array) -> bool:
        """Return whether a linked output must be positive, as if it were the prediction."""
        linked = [output for output, name in enumerate(self._link) if name != "identity"]
        negated = (_with_score(start, [output], -0.1) for output in linked)
        return any(self._cost(each).share_not_finite == 1 for each in negated)

    def _values(self, start: Array) -> Array:
        return self._loss.values(self._offset + start[:, None])

    def _cost(self, start: Array) -> _Cost:
        key = start.tobytes()
        if key not in self._costs:
            self._costs[key] = self._compute_cost(start)
        return self._costs[key]

    def _compute_cost(self, start: Array) -> _Cost:
        values = self._values(start)
        is_finite = np.abs(values) < _HUGE_LOSS
        share_not_finite = self._mean(~is_finite)
        num_idle = 0
        if not share_not_finite:
            num_idle = sum(self._is_idle(start, output, values) for output in range(len(start)))
        return _Cost(share_not_finite, num_idle, self._mean(np.where(is_finite, values, 0.0)))

    def _is_idle(self, start: Array, output: int, values: Array) -> bool:
        """Return whether neither a step of 1 nor one on the labels' scale changes the loss."""
        _, scales = self._typical_values
        for step in (1.0, scales[0] / 100):
            moved = self._values(_with_score(start, [output], start[output] + step))
            if self._mean(np.fmin(np.abs(moved - values), 1.0)) > _NEGLIGIBLE_CHANGE:
                return False
        return True


def _starts(
    guess: Array, free: list[int], locations: list[float], scales: list[float]
) -> Iterator[Array]:
    """Yield starts with a location first, one output as a scale, and the others small."""
    first = [output for output in free if output == 0]
    yield guess
    for small, location in itertools.product(_SMALL_SCORES, (0.0, *locations)):
        start = _with_score(_with_score(guess, free, small), first, location)
        yield start
        for output, scale in itertools.product(free, scales):
            yield _with_score(start, [output], scale)


def _with_score(start: Array, outputs: list[int], score: float) -> Array:
    changed = start.copy()
    changed[outputs] = score
    return changed
