"""Moving one output by the same amount on all rows, to where the loss is lowest.

The sums are exact, so the result is the same however the rows are divided among workers.
"""

import contextlib
import math
from collections.abc import Callable

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.objectives.bound import LossError
from boostjit.objectives.exact_sums import exact_mean
from boostjit.objectives.links import Link
from boostjit.objectives.losses import RowLoss

_MAX_NEWTON_STEPS = 10
_MAX_HALVINGS = 30
_MAX_DOUBLINGS = 4
_MAX_LINKED_STEP = 1.0  # of an output that has a link, such as a logarithm
_STATIONARY = 1e-6  # for |mean gradient| over mean |gradient|
# A step is the last if the loss fell by what its quadratic model predicts, within this share.
_MODEL_ERROR = 0.01
# A long step that lowers the mean loss by less than this share is on a plateau, such as that of a
# Student's t with very many degrees of freedom. Following it would only end in an overflow.
_PLATEAU_GAIN = 1e-6
_LONG_STEP = 0.25


class ConstantSearch:
    """Finds the shift of one output that minimises a loss, by safeguarded Newton steps.

    `is_allowed`, if given, rules out some scores whatever their loss.
    """

    def __init__(
        self,
        loss: RowLoss,
        weight: Array | None,
        link: Link,
        pool: ThreadPool,
        is_allowed: Callable[[Array], bool] | None = None,
    ) -> None:
        self._loss = loss
        self._weight = weight
        self._link = link
        self._pool = pool
        self._is_allowed = is_allowed

    def best_shift(self, scores: Array, output: int) -> float:
        """Return what to add to `output` of `scores`, which are (outputs, rows) and stay as is."""
        trial = scores.copy()

        def move_to(shift: float) -> Array:
            np.add(scores[output], shift, out=trial[output])
            return trial

        shift = 0.0
        with np.errstate(all="ignore"):
            for _ in range(_MAX_NEWTON_STEPS):
                step, is_last = self._next_step(move_to, shift, output)
                shift += step
                if is_last:
                    break
        return shift

    def _next_step(
        self, move_to: Callable[[float], Array], shift: float, output: int
    ) -> tuple[float, bool]:
        """Return a step from `shift` that lowers the loss, or 0, and whether it ends the search."""
        grads, hessians = self._derivatives(move_to(shift), output)
        grad = self._mean(grads)
        if not abs(grad) > _STATIONARY * self._mean(np.abs(grads)):
            return 0.0, True
        hess = self._mean(hessians)
        step = -grad / abs(hess) if abs(hess) > 0 else -math.copysign(1.0, grad)
        if self._link[output] not in ("identity", "sorted"):
            step = min(max(step, -_MAX_LINKED_STEP), _MAX_LINKED_STEP)
        losses = self._losses(move_to(shift))
        is_inside = np.isfinite(losses)  # a row that has left the support mustn't block all steps
        start_loss = self._mean(np.where(is_inside, losses, 0.0))

        def gain_of(step: float) -> float:
            if self._is_allowed and not self._is_allowed(move_to(shift + step)):
                return -math.inf
            if self._loss.has_loss:
                moved_losses = self._losses(move_to(shift + step))
                return start_loss - self._mean(np.where(is_inside, moved_losses, 0.0))
            middle, end = (
                self._mean(self._derivatives(move_to(shift + share * step), output)[0])
                for share in (0.5, 1.0)
            )
            return -step * (grad + 4 * middle + end) / 6  # Simpson's rule

        gain = gain_of(step)
        if hess > 0 and abs(gain / (-grad * step / 2) - 1) < _MODEL_ERROR:
            return step, True
        step, gain = _lengthen(gain_of, step, gain) if gain > 0 else _shorten(gain_of, step)
        if gain > _PLATEAU_GAIN * abs(start_loss):
            return step, False
        return (step if abs(step) < _LONG_STEP else 0.0), True

    def _derivatives(self, scores: Array, output: int) -> tuple[Array, Array]:
        grad, hess = self._loss.derivatives_or_nan(scores, range(output, output + 1))
        return grad[output], hess[output]

    def _losses(self, scores: Array) -> Array:
        """Return each row's loss. All are NaN if the loss raises, or if it isn't known."""
        if self._loss.has_loss:
            with contextlib.suppress(LossError):
                return self._loss.values(scores)
        return np.full(scores.shape[1], np.nan)

    def _mean(self, values: Array) -> float:
        return exact_mean(values, self._weight, self._pool.comm)


def _lengthen(gain_of: Callable[[float], float], step: float, gain: float) -> tuple[float, float]:
    """Double a step for as long as that gains much more, and return it with its gain."""
    for _ in range(_MAX_DOUBLINGS):
        longer = gain_of(2 * step)
        if not longer > 1.5 * gain:
            break
        step *= 2
        gain = longer
    return step, gain


def _shorten(gain_of: Callable[[float], float], step: float) -> tuple[float, float]:
    """Halve a step until it lowers the loss, and return it with its gain, or else zeros."""
    for _ in range(_MAX_HALVINGS):
        step /= 2
        gain = gain_of(step)
        if gain > 0:
            return step, gain
    return 0.0, 0.0
