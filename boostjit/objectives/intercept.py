"""The constant that training starts from: where the gradients sum to zero.

Its sums are exact, so that it is the same however the rows are spread over machines.
"""

import math
from collections.abc import Callable

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import Communicator, ThreadPool
from boostjit.objectives.bound import LossError
from boostjit.objectives.exact_sums import exact_mean, exact_sums
from boostjit.objectives.links import Link, raw_score_for
from boostjit.objectives.losses import GradientSums, RowLoss

_BALANCED = 1e-12  # of Σ|grad|
# Outputs that depend on each other are solved in turn. The trees soon mend what is left.
_SWEEPS, _SETTLED = 20, 1e-6
_MAX_STEPS = 200


def _is_balanced(totals: GradientSums, tolerance: float = _BALANCED) -> bool:
    return totals.is_finite and abs(totals.grad) <= tolerance * totals.abs_grad


def _imbalance(totals: GradientSums) -> float:
    return abs(totals.grad) / (totals.abs_grad or 1)


def find_intercept(
    loss: RowLoss, link: Link, offset: Array, by_class: bool, pool: ThreadPool
) -> Array:
    """Return each output's best constant, on top of `offset`, which has the shape of the scores."""
    raw, grad, hess = offset.copy(), np.empty_like(offset), np.empty_like(offset)
    everything, comm = range(loss.num_outputs), pool.comm

    def totals_of(outputs: range) -> list[GradientSums]:
        rounded = loss.derivatives(raw, grad, hess, outputs, pool)
        return [
            _made_exact(each, grad[k], hess[k], comm)
            for k, each in zip(outputs, rounded, strict=True)
        ]

    def totals_at(constants: Array) -> list[GradientSums]:
        np.add(offset, constants[:, None], out=raw)
        return totals_of(everything)

    constants = _first_guess(loss, link, by_class, exact_mean, comm)
    totals = totals_at(constants)
    if not all(map(_is_balanced, totals)):
        guesses = [
            constants,
            _first_guess(loss, link, by_class, _median, comm),
            np.zeros(len(link)),
        ]
        constants = _best_guess(loss, guesses, offset, totals_at, comm)
        totals = totals_at(constants)
    for output in everything:
        if not totals[output].is_finite:
            raise loss.non_finite_error(raw, grad[output], hess[output])

    for sweep in range(_SWEEPS if len(link) > 1 else 1):
        unsettled = [
            k for k in everything if not _is_balanced(totals[k], _SETTLED if sweep else _BALANCED)
        ]
        before = constants.copy()
        for k in unsettled:

            def along(constant: float, k: int = k) -> GradientSums:
                np.add(offset[k], constant, out=raw[k])
                return totals_of(range(k, k + 1))[0]

            stride = _first_stride(loss, comm) if link[k] in ("identity", "sorted") else 1.0
            constants[k] = _find_root(along, float(constants[k]), stride, loss.name)
            np.add(offset[k], constants[k], out=raw[k])
        if np.allclose(constants, before, rtol=_SETTLED, atol=0):
            break
        totals = totals_at(constants)
    return constants


def _made_exact(totals: GradientSums, grad: Array, hess: Array, comm: Communicator) -> GradientSums:
    if not totals.is_finite:
        return totals
    total, size = exact_sums(grad, comm)
    curvature = exact_sums(hess, comm)[1] if totals.abs_hess else 0.0
    return totals._replace(grad=total, abs_grad=size, abs_hess=curvature)


def _median(values: Array, weight: Array | None, comm: Communicator) -> float:
    return comm.median(values)


def _first_guess(
    loss: RowLoss, link: Link, by_class: bool, centre: Callable[..., float], comm: Communicator
) -> Array:
    """Return the scores that predict the labels' centre, which is exact for most built-ins."""
    label, weight = loss.targets.label, loss.targets.weight
    assert label is not None
    if by_class and label.ndim == 1:
        if weight is None:
            shares = comm.allreduce(np.bincount(label.astype(np.intp), minlength=len(link)))
        else:
            shares = np.array([exact_sums(weight[label == k], comm)[0] for k in range(len(link))])
        centres = np.maximum(shares / shares.sum(), 1e-15).tolist()
    else:
        centres = [centre(column, weight, comm) for column in np.atleast_2d(label.T)]
    if len(centres) != len(link):  # of a distribution's parameters, the first is often a location
        centres = [centres[0] if k == 0 or name == "sorted" else 0.0 for k, name in enumerate(link)]
    return np.array([raw_score_for(*pair) for pair in zip(link, centres, strict=True)])


def _best_guess(
    loss: RowLoss,
    guesses: list[Array],
    offset: Array,
    totals_at: Callable[[Array], list[GradientSums]],
    comm: Communicator,
) -> Array:
    """Choose where to search from. With a loss that isn't convex, that decides what is found."""

    def badness(guess: Array) -> float:
        totals = totals_at(guess)
        if not all(each.is_finite for each in totals):
            return math.inf
        if not loss.is_automatic:
            return sum(map(_imbalance, totals))
        value = exact_mean(loss.values(offset + guess[:, None]), loss.targets.weight, comm)
        return value if math.isfinite(value) else math.inf

    return min(guesses, key=badness)


def _first_stride(loss: RowLoss, comm: Communicator) -> float:
    """Return 1, or less for tiny labels, since a root is only found to a share of the stride."""
    assert loss.targets.label is not None
    sizes = np.abs(np.atleast_2d(loss.targets.label.T)).max(axis=0)
    return min(1.0, 1e6 * exact_mean(sizes, None, comm) or 1.0)


def _find_root(
    totals_at: Callable[[float], GradientSums], start: float, stride: float, name: str
) -> float:
    """Walk downhill in growing steps until the gradient changes sign, and then close in."""
    first = totals_at(start)
    if _is_balanced(first):
        return start
    step = abs(first.grad) / first.abs_hess if first.abs_hess else math.inf
    step = -math.copysign(min(step, max(stride, abs(start))), first.grad)
    near, near_grad = start, first.grad
    for attempt in range(_MAX_STEPS):
        far = near + step
        totals = totals_at(far)
        # With one class only, the gradient fades away without ever changing its sign.
        has_faded = totals.abs_grad + totals.abs_hess < 1e-15 * min(1.0, first.abs_grad)
        if _is_balanced(totals) or has_faded:
            return far
        if not totals.is_finite or (totals.grad > 0) != (first.grad > 0):
            break
        near, near_grad = far, totals.grad
        step *= 2 if attempt < 20 else 16
    else:
        raise _no_minimum(name)

    far_grad = totals.grad if totals.is_finite else math.nan
    for attempt in range(_MAX_STEPS):
        # Secant steps finish smooth losses quickly; every third step halves, for the others.
        middle = near + (far - near) * near_grad / (near_grad - far_grad)
        if attempt % 3 == 2 or not min(near, far) < middle < max(near, far):
            middle = 0.5 * near + 0.5 * far
        if middle in (near, far) or abs(far - near) < 1e-17 * abs(step):
            break
        totals = totals_at(middle)
        if _is_balanced(totals):
            return middle
        if totals.is_finite and (totals.grad > 0) == (first.grad > 0):
            near, near_grad = middle, totals.grad
        else:
            far, far_grad = middle, totals.grad if totals.is_finite else math.nan
    if math.isnan(far_grad):
        raise _no_minimum(name)
    # At a kink, take the side where the gradients disagree more: on the other, no split may gain.
    return min(near, far, key=lambda side: _imbalance(totals_at(side)))


def _no_minimum(name: str) -> LossError:
    return LossError(
        f"`{name}` keeps falling as the score moves one way, so no constant minimises it. Check "
        "its sign and that the labels vary, or start from 0 with boost_from_average=False."
    )
