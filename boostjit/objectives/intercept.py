"""Finding the intercept: the constant raw scores at which the gradients sum to zero.

The sums are exact, so the result is the same however the rows are divided among workers.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.objectives.bound import LossError
from boostjit.objectives.exact_sums import exact_mean, exact_sums
from boostjit.objectives.links import Link, raw_score_for
from boostjit.objectives.losses import GradientSums, RowLoss

_TOLERANCE = 1e-12  # for |Σ grad| over Σ|grad|
# Several outputs are solved by coordinate descent. It stops early, since trees correct the rest.
_MAX_SWEEPS = 20
_SWEEP_TOLERANCE = 1e-6
_MAX_ITERATIONS = 200  # of each phase of the root search
_NUDGES = (1e-3, -1e-3, 1e-2, -1e-2, 0.1, -0.1)  # tried for an output that has no gradient

_SumsAt = Callable[[float], GradientSums]


def find_intercept(
    loss: RowLoss, link: Link, offset: Array, has_output_per_class: bool, pool: ThreadPool
) -> Array:
    """Return each output's best constant, on top of `offset`, of shape (outputs, rows)."""
    return _InterceptSearch(loss, link, offset, has_output_per_class, pool).run()


class _InterceptSearch:
    def __init__(
        self, loss: RowLoss, link: Link, offset: Array, has_output_per_class: bool, pool: ThreadPool
    ) -> None:
        self._loss = loss
        self._link = link
        self._offset = offset
        self._has_output_per_class = has_output_per_class
        self._pool = pool
        self._comm = pool.comm
        self._raw = offset.copy()
        self._grad = np.empty_like(offset)
        self._hess = np.empty_like(offset)

    def run(self) -> Array:
        """Start from the labels' mean, which is exact for most built-ins, and refine if needed."""
        intercept = self._guess(self._mean)
        all_sums = self._sums_at(intercept)
        if not all(map(_is_root, all_sums)):
            # With a loss that isn't convex, the starting point decides which minimum is found.
            guesses = [intercept, self._guess(self._comm.median), np.zeros(len(self._link))]
            intercept = min(guesses, key=self._cost)
            all_sums = self._sums_at(intercept)
        for output, sums in enumerate(all_sums):
            if not sums.is_finite:
                raise self._loss.non_finite_error(self._raw, self._grad[output], self._hess[output])

        flat_outputs = [output for output, sums in enumerate(all_sums) if sums.abs_grad == 0]
        intercept = self._descend(intercept, all_sums)
        for output in flat_outputs if self._loss.uses_autodiff else ():
            intercept = self._leave_flat_point(intercept, output)
        return intercept

    def _descend(self, intercept: Array, all_sums: list[GradientSums]) -> Array:
        """Solve for one output at a time, starting from `intercept`, whose sums are `all_sums`."""
        for sweep in range(_MAX_SWEEPS if len(self._link) > 1 else 1):
            tolerance = _SWEEP_TOLERANCE if sweep else _TOLERANCE
            previous = intercept.copy()
            for output, sums in enumerate(all_sums):
                if not _is_root(sums, tolerance):
                    intercept[output] = self._solve_output(output, float(intercept[output]))
            if np.allclose(intercept, previous, rtol=_SWEEP_TOLERANCE, atol=0):
                break
            all_sums = self._sums_at(intercept)
        return intercept

    def _leave_flat_point(self, intercept: Array, output: int) -> Array:
        """Move an output that has no gradient on any row, if a nearby constant is better.

        That happens where a loss squares the output, or has a branch for the limit at 0, as the
        generalized extreme value distribution does for its shape. No tree could move it.
        """
        if self._sums_at(intercept)[output].abs_grad > 0:
            return intercept
        unit = np.arange(len(intercept)) == output
        nudged = min([intercept + nudge * unit for nudge in _NUDGES], key=self._cost)
        if self._cost(nudged) >= self._cost(intercept):
            return intercept
        all_sums = self._sums_at(nudged)
        return min(nudged, self._descend(nudged.copy(), all_sums), key=self._cost)

    def _solve_output(self, output: int, start: float) -> float:
        """Move one output's constant to its root, with the other outputs held fixed."""
        in_label_units = self._link[output] in ("identity", "sorted")
        scale = self._label_scale() if in_label_units else 1.0
        root = _find_root(partial(self._sums_along, output), start, scale, self._loss.name)
        np.add(self._offset[output], root, out=self._raw[output])
        return root

    def _sums_at(self, intercept: Array) -> list[GradientSums]:
        np.add(self._offset, intercept[:, None], out=self._raw)
        return self._exact_sums(range(len(intercept)))

    def _sums_along(self, output: int, constant: float) -> GradientSums:
        np.add(self._offset[output], constant, out=self._raw[output])
        return self._exact_sums(range(output, output + 1))[0]

    def _exact_sums(self, outputs: range) -> list[GradientSums]:
        rounded = self._loss.derivatives(self._raw, self._grad, self._hess, outputs, self._pool)
        return list(map(self._make_exact, outputs, rounded))

    def _make_exact(self, output: int, sums: GradientSums) -> GradientSums:
        if not sums.is_finite:
            return sums
        grad, abs_grad = exact_sums(self._grad[output], self._comm)
        abs_hess = exact_sums(self._hess[output], self._comm)[1] if sums.abs_hess else 0.0
        return sums._replace(grad=grad, abs_grad=abs_grad, abs_hess=abs_hess)

    def _mean(self, values: Array) -> float:
        return exact_mean(values, self._loss.targets.weight, self._comm)

    def _guess(self, centre: Callable[[Array], float]) -> Array:
        """Return the raw scores that predict the class frequencies, or the labels' `centre`."""
        label = self._loss.targets.label
        if self._has_output_per_class and label.ndim == 1:
            predictions = self._class_frequencies()
        else:
            predictions = [centre(column) for column in np.atleast_2d(label.T)]
        if len(predictions) != len(self._link):
            # Quantiles are all locations. Of a distribution's parameters, the first often is one.
            location = predictions[0]
            predictions = [
                location if output == 0 or name == "sorted" else 0.0
                for output, name in enumerate(self._link)
            ]
        return np.array(list(map(raw_score_for, self._link, predictions)))

    def _class_frequencies(self) -> list[float]:
        label = self._loss.targets.label
        weight = self._loss.targets.weight
        num_classes = len(self._link)
        if weight is None:
            totals = self._comm.allreduce(np.bincount(label.astype(np.intp), minlength=num_classes))
        else:
            totals = np.array(
                [exact_sums(weight[label == k], self._comm)[0] for k in range(num_classes)]
            )
        return list(np.maximum(totals / totals.sum(), 1e-15).tolist())

    def _cost(self, intercept: Array) -> float:
        """Return the mean loss, or how far the gradients are from zero if they are hand-written."""
        all_sums = self._sums_at(intercept)
        if not all(sums.is_finite for sums in all_sums):
            return math.inf
        if not self._loss.uses_autodiff:
            return sum(map(_imbalance, all_sums))
        mean_loss = self._mean(self._loss.values(self._offset + intercept[:, None]))
        return mean_loss if math.isfinite(mean_loss) else math.inf

    def _label_scale(self) -> float:
        """Return 1, or less for tiny labels, since a root's precision is relative to this."""
        magnitudes = np.abs(np.atleast_2d(self._loss.targets.label.T)).max(axis=0)
        return min(1.0, 1e6 * exact_mean(magnitudes, None, self._comm) or 1.0)


def _is_root(sums: GradientSums, tolerance: float = _TOLERANCE) -> bool:
    return sums.is_finite and abs(sums.grad) <= tolerance * sums.abs_grad


def _imbalance(sums: GradientSums) -> float:
    """Return 0 if the rows' gradients cancel, up to 1 if they all have the same sign."""
    return abs(sums.grad) / (sums.abs_grad or 1)


class _Point(NamedTuple):
    score: float
    grad: float  # NaN where the derivatives aren't finite

    @classmethod
    def of(cls, score: float, sums: GradientSums) -> "_Point":
        return cls(score, sums.grad if sums.is_finite else math.nan)

    def is_on_side_of(self, other: "_Point") -> bool:
        """Tell whether the gradient is finite here, and has the same sign as at `other`."""
        return not math.isnan(self.grad) and (self.grad > 0) == (other.grad > 0)


def _find_root(sums_at: _SumsAt, start: float, scale: float, name: str) -> float:
    """Bracket the gradient's root with growing steps downhill, and then narrow the bracket."""
    initial = sums_at(start)
    if _is_root(initial):
        return start
    newton_step = abs(initial.grad) / initial.abs_hess if initial.abs_hess else math.inf
    step = -math.copysign(min(newton_step, max(scale, abs(start))), initial.grad)
    near = _Point(start, initial.grad)
    for iteration in range(_MAX_ITERATIONS):
        score = near.score + step
        sums = sums_at(score)
        # With only one class, the gradient vanishes without ever changing its sign.
        has_vanished = sums.abs_grad + sums.abs_hess < 1e-15 * min(1.0, initial.abs_grad)
        if _is_root(sums) or has_vanished:
            return score
        far = _Point.of(score, sums)
        if not far.is_on_side_of(near):
            return _narrow_bracket(sums_at, near, far, 1e-17 * abs(step), name)
        near = far
        step *= 2 if iteration < 20 else 16
    raise _no_minimum(name)


def _narrow_bracket(
    sums_at: _SumsAt, near: _Point, far: _Point, min_width: float, name: str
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
        if _is_root(sums):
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
    return min(near.score, far.score, key=lambda score: _imbalance(sums_at(score)))


def _no_minimum(name: str) -> LossError:
    return LossError(
        f"`{name}` keeps falling as the score moves one way, so no constant minimises it. Check "
        "its sign and that the labels vary, or start from 0 with boost_from_average=False."
    )
