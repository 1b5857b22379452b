"""A proximal bundle method: the steps of a tree's leaves, for a loss that is at a kink.

Under a penalty such as `abs(gap)`, the best models have a gap of exactly 0. The gradient from
either side of that kink points across it, so no step along one lowers the loss. A bundle method
collects tangent planes from both sides, and finds the mix of their gradients that points along it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit.objectives.groups.loss import Evaluation

_MAX_TRIALS = 12
_SUFFICIENT_FALL = 0.7  # as a share of the fall that the planes promise
_RIDGE = 1e-12  # keeps the equations solvable where two planes are the same


class BundleStep(NamedTuple):
    """The best change that was tried, and the mix of gradients to grow the next tree on."""

    change: Array  # (nodes,)
    evaluations: list[Evaluation]
    shares: Array  # (evaluations,): they are above 0, and sum to 1


def find_bundle_step(
    start: Evaluation,
    evaluate: Callable[[Array], Evaluation],
    sum_by_leaf: Callable[[Array], Array],
    step_sizes: Array,
) -> BundleStep:
    """Roughly minimise `loss(change) + Σ change² / (2 · step_sizes)`, of shape (nodes,).

    `evaluate` takes a change of the leaves' values, and `start` is its result for no change.
    """
    evaluations = [start]
    leaf_grads = [sum_by_leaf(start.grad)]
    errors = [0.0]  # how far each plane lies below the loss at the start
    best_change = np.zeros(len(step_sizes))
    best_fall = 0.0
    for _ in range(_MAX_TRIALS):
        planes = np.array(leaf_grads)
        shares = _minimise_on_simplex((planes * step_sizes) @ planes.T, np.array(errors))
        change = -step_sizes * (shares @ planes)
        promised_fall = np.min(errors - planes @ change)
        trial = evaluate(change)
        if not trial.is_finite:
            step_sizes = step_sizes / 4
            continue
        fall = start.total - trial.total
        if fall > best_fall:
            best_change = change
            best_fall = fall
        if fall >= _SUFFICIENT_FALL * promised_fall:
            break
        evaluations.append(trial)
        leaf_grads.append(sum_by_leaf(trial.grad))
        # If the loss isn't convex, a plane may lie above it.
        errors.append(abs(fall + leaf_grads[-1] @ change))
    used = np.flatnonzero(shares)
    return BundleStep(best_change, [evaluations[k] for k in used], shares[used])


def _minimise_on_simplex(matrix: Array, linear: Array) -> Array:
    """Minimise `x @ matrix @ x / 2 + linear @ x` for x ≥ 0 with a sum of 1, by active sets."""
    scale = matrix.trace() or 1.0
    matrix = matrix / scale + _RIDGE * np.eye(len(linear))
    linear = linear / scale
    x = np.eye(len(linear))[0]
    is_free = x > 0
    for _ in range(4 * len(x)):
        target = np.zeros(len(x))
        target[is_free] = _minimise_with_sum_1(matrix[np.ix_(is_free, is_free)], linear[is_free])
        if (target < 0).any():  # go as far as the first element that reaches 0, and fix it there
            reach = np.divide(x, x - target, out=np.full(len(x), np.inf), where=target < 0)
            x = np.maximum(x + reach.min() * (target - x), 0.0)
            is_free[reach.argmin()] = False
            continue
        x = target
        steepest = np.argmin(matrix @ x + linear)
        if is_free[steepest]:
            break
        is_free[steepest] = True
    return np.asarray(x)


def _minimise_with_sum_1(matrix: Array, linear: Array) -> Array:
    ones = np.ones((1, len(linear)))
    equations = np.block([[matrix, ones.T], [ones, 0.0]])
    return np.linalg.solve(equations, np.append(-linear, 1.0))[:-1]
