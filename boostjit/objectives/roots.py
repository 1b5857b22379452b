"""Finding the constant raw score at which one output's gradients sum to zero."""

import math
from collections.abc import Callable
from typing import NamedTuple

from boostjit._jit import Array
from boostjit._parallel import Communicator
from boostjit.objectives.bound import LossError
from boostjit.objectives.exact_sums import exact_sums
from boostjit.objectives.losses import GradientSums

ROOT_TOLERANCE = 1e-12  # for |Σ grad| over Σ|grad|
_MAX_ITERATIONS = 200  # of each phase of the search

SumsAt = Callable[[float], GradientSums]


def is_root(sums: GradientSums, tolerance: float = ROOT_TOLERANCE) -> bool:
    return sums.is_finite and abs(sums.grad) <= tolerance * sums.abs_grad


def imbalance(sums: GradientSums) -> float:
    """Return 0 if the rows' gradients cancel, up to 1 if they all have the same sign."""
    return abs(sums.grad) / (sums.abs_grad or 1)


def make_sums_exact(
    sums: GradientSums, grad: Array, hess: Array, comm: Communicator
) -> GradientSums:
    """Recompute one output's `sums`, so that they don't depend on which worker holds a row."""
    if not sums.is_finite:
        return sums
    total, abs_grad = exact_sums(grad, comm)
    abs_hess = exact_sums(hess, comm)[1] if sums.abs_hess else 0.0
    return sums._replace(grad=total, abs_grad=abs_grad, abs_hess=abs_hess)


class _Point(NamedTuple):
    score: float
    grad: float  # NaN where the derivatives aren't finite

    @classmethod
    def of(cls, score: float, sums: GradientSums) -> "_Point":
        return cls(score, sums.grad if sums.is_finite else math.nan)

    def is_on_side_of(self, other: "_Point") -> bool:
        """Tell whether the gradient is finite here, and has the same sign as at `other`."""
        return not math.isnan(self.grad) and (self.grad > 0) == (other.grad > 0)


def find_root(sums_at: SumsAt, start: float, scale: float, name: str) -> float:
    """Bracket the gradient's root with growing steps downhill, and then narrow the bracket."""
    initial = sums_at(start)
    if is_root(initial):
        return start
    newton_step = abs(initial.grad) / initial.abs_hess if initial.abs_hess else math.inf
    step = -math.copysign(min(newton_step, max(scale, abs(start))), initial.grad)
    near = _Point(start, initial.grad)
    for iteration in range(_MAX_ITERATIONS):
        score = near.score + step
        sums = sums_at(score)
        # With only one class, the gradient vanishes without ever changing its sign.
        has_vanished = sums.abs_grad + sums.abs_hess < 1e-15 * min(1.0, initial.abs_grad)
        if is_root(sums) or has_vanished:
            return score
        far = _Point.of(score, sums)
        if not far.is_on_side_of(near):
            return _narrow_bracket(sums_at, near, far, 1e-17 * abs(step), name)
        near = far
        step *= 2 if iteration < 20 else 16
    raise _no_minimum(name)


def _narrow_bracket(
    sums_at: SumsAt, near: _Point, far: _Point, min_width: float, name: str
) -> float:
    """Find the root between two points by regula falsi, with every third step a bisection.

    Regula falsi is quick on smooth losses, and bisection guarantees progress on the others.
    """
    for iteration in range(_MAX_ITERATIONS):
        width = far.score - near.score
        score = near.score + width * near.grad / (near.grad - far.grad)
        is_inside = min(near.score, far.score) < score < max(near.score, far.score)
        if iteration % 3 == 2 or not is_inside:
            score = 0.5 * near.score + 0.5 * far.score
        if score in (near.score, far.score) or abs(width) < min_width:
            break
        sums = sums_at(score)
        if is_root(sums):
            return score
        middle = _Point.of(score, sums)
        if middle.is_on_side_of(near):
            near = middle
        else:
            far = middle
    if math.isnan(far.grad):
        raise _no_minimum(name)
    # The gradient jumps here, at a kink. Take the side where the rows' gradients cancel best,
    # since on the other side they may all be equal, and then no split has any gain.
    return min(near.score, far.score, key=lambda score: imbalance(sums_at(score)))


def _no_minimum(name: str) -> LossError:
    return LossError(
        f"`{name}` keeps falling as the score moves one way, so no constant minimises it. Check "
        "its sign and that the labels vary, or start from 0 with boost_from_average=False."
    )
