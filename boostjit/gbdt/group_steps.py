"""Safeguarding the steps of a group loss's tree.

A group's rows interact, but their hessians hold only the diagonal. So each tree's steps are tried
on the loss. The trial is free, since the next round needs the gradients at the new scores anyway.

    Along the steps, the loss curves           The leaves get
    -----------------------------------------  ---------------------------------------------------
    about as the hessians predict              Newton's steps, as they are
    far more, as under a strong penalty        a joint Newton step, which allows for interactions
    far less, as under a penalty on roughness  their steps times one factor, from a line search
    not at all: there are no hessians          the same
    abruptly, at a kink that blocks them       steps along the kink, from a bundle method
"""

import math
from collections.abc import Callable

import numpy as np

from boostjit._cached import cached_property
from boostjit._jit import Array, summing_kernel, u64
from boostjit._parallel import ThreadPool
from boostjit.gbdt.bundle import find_bundle_step
from boostjit.gbdt.group_gradients import GroupGradients
from boostjit.gbdt.scale_search import find_scale
from boostjit.gbdt.scores import TreeWithRows, node_of_each_row
from boostjit.objectives.groups.loss import AutodiffGroupLoss, Evaluation
from boostjit.tree.histogram.quantize import FloatGradients
from boostjit.tree.tree import Tree

# Newton's steps are kept if the loss's curvature along them, over the predicted one, is in between.
_MIN_CURVATURE = 1 / 3
_MAX_CURVATURE = 3.0
_ROUNDING = 1e-13  # of the total loss
_NO_SLOPE = 1e-12  # as a share of what it would be if no rows' gradients cancelled
_MAX_HALVINGS = 60

_MAX_ITERATIONS = 6  # of conjugate gradients
_REMAINING_GAIN = 0.1  # they stop once this share of their gain is all that is left to get
_PROBE_LENGTH = 1e-4  # as a share of Newton's step, to measure curvature over
_MAX_DISAGREEMENT = 5.0  # between the curvatures over a probe and over the whole step
_SUFFICIENT_FALL = 0.25  # as a share of the fall that the slope promises
_MIN_JOINT_LENGTH = 0.05  # as a share of the way to the minimum along the joint step

# A kink blocks the steps if a search cuts them to this share, and the slope changes abruptly there.
_BLOCKED_SHARE = 0.25
_KINK_BISECTIONS = 6
_MIN_KINK = 0.5  # the slope's change after those, as a share of the slope at the start


class GroupSteps:
    """Changes the steps of one tree in place. They don't yet include the learning rate.

    `constrain` makes the steps obey `max_delta_step` and the monotone constraints again.
    """

    def __init__(
        self,
        loss: AutodiffGroupLoss,
        grown: TreeWithRows,
        gradients: GroupGradients,
        learning_rate: float,
        constrain: Callable[[], None],
        pool: ThreadPool,
    ) -> None:
        assert isinstance(gradients.values, FloatGradients)
        self._loss = loss
        self._grown = grown
        self._steps = grown.tree.nodes["value"]
        self._start = gradients.evaluation
        self._is_at_kink = gradients.is_mixed
        self._tree_grad = gradients.values.grad
        self._tree_hess = gradients.values.hess  # in units of `gradients.unit`
        self._unit = gradients.unit
        self._has_hessians = gradients.has_hessians
        self._learning_rate = learning_rate
        self._constrain = constrain
        self._pool = pool
        self._measure()

    def safeguard(self, previous: Tree | None, *, always_searches: bool) -> None:
        """Make the steps lower the loss. `previous` is the last round's tree."""
        if self._is_at_kink:
            slope, curvature = self._sums_along(self._tree_grad, self._tree_hess)
            self._follow_kink(_shrinkage(slope, curvature))
            return
        if abs(self._slope) <= _NO_SLOPE * self._start.sums.abs_grad * np.abs(self._steps).max():
            return  # as when a tree without splits shifts all scores, and the loss ignores that
        shrinkage = _shrinkage(self._slope, self._curvature)
        if self._has_hessians and not always_searches:
            ratio = self._true_curvature(self._try()) / self._curvature
            highest = min(_MAX_CURVATURE, 1.5 / self._learning_rate)
            if _MIN_CURVATURE <= ratio <= highest:
                return
            if highest < ratio < math.inf and self._take_joint_step(ratio):
                return
        last_size = 0.0 if previous is None else np.abs(previous.nodes["value"]).max()
        first_guess = last_size / self._learning_rate / np.abs(self._steps).max()
        factor = self._search(first_guess or 1.0)
        if self._is_blocked_by_kink(factor):
            self._follow_kink(shrinkage)
        else:
            self._set_safe_steps(self._steps * (factor * np.float32(shrinkage)))

    # Trying the steps

    def _measure(self) -> None:
        """Find the steps' change of each score, and the loss's predicted shape along that."""
        self._direction = np.zeros(len(self._start.scores))
        self._grown.add_to_training_scores(self._steps, self._direction)
        self._slope, curvature = self._sums_along(self._start.grad, self._tree_hess)
        self._curvature = self._unit * curvature

    def _sums_along(self, grad: Array, hess: Array) -> tuple[float, float]:
        """Return Σ grad·step and Σ hess·step² over all workers' rows."""
        sums = self._pool.map_ranges(
            lambda start, stop: _sum_along(grad, hess, self._direction, start, stop), len(grad)
        )
        slope, curvature = self._pool.comm.allreduce(np.sum(sums, axis=0))
        return float(slope), float(curvature)

    def _moved(self, factor: float) -> Array:
        change = self._direction * factor
        return np.asarray(np.add(change, self._start.scores, out=change))

    def _try(self) -> Evaluation | None:
        """Evaluate the loss where the next round would begin. None means that it isn't finite."""
        trial = self._loss.evaluate(self._moved(self._learning_rate), self._pool)
        return trial if trial.is_finite else None

    def _slope_at(self, factor: float) -> float:
        trial = self._loss.evaluate(self._moved(factor), self._pool)
        return self._sums_along(trial.grad, trial.hess)[0]

    def _rise_to(self, trial: Evaluation) -> float:
        """Return how much higher the loss is at the result of `_try`."""
        if self._loss.has_jumps:
            slope, _ = self._sums_along(trial.grad, trial.hess)
            return self._learning_rate * (self._slope + slope) / 2
        return trial.total - self._start.total - _ROUNDING * abs(self._start.total)

    def _true_curvature(self, trial: Evaluation | None) -> float:
        """Return the loss's mean curvature on the way to the result of `_try`."""
        if trial is None:
            return math.inf
        length = self._learning_rate
        slope, _ = self._sums_along(trial.grad, trial.hess)
        from_slopes = (slope - self._slope) / length
        # The slopes alone would miss a rise between them, if the loss isn't convex.
        from_values = 2 * (self._rise_to(trial) / length - self._slope) / length
        return max(from_slopes, from_values)

    def _set_steps(self, steps: Array) -> None:
        self._steps[:] = steps
        self._constrain()
        self._measure()

    def _set_safe_steps(self, steps: Array) -> None:
        """Set the steps, and halve them until they don't raise the loss."""
        self._set_steps(steps)
        for _ in range(_MAX_HALVINGS):
            trial = self._try()
            if trial is not None and self._rise_to(trial) <= 0:
                return
            self._set_steps(self._steps / 2)
        self._steps[:] = 0.0

    @cached_property
    def _node_of_row(self) -> Array:
        return node_of_each_row(self._grown, len(self._direction))

    def _sum_by_leaf(self, values: Array) -> Array:
        return self._pool.comm.allreduce(np.bincount(self._node_of_row, values, len(self._steps)))

    def _evaluate_change(self, change: Array) -> Evaluation:
        """Evaluate the loss with `change`, of shape (nodes,), added to the leaves' rows."""
        return self._loss.evaluate(self._start.scores + change[self._node_of_row], self._pool)

    # One factor for all steps

    def _search(self, first_guess: float) -> float:
        def fall_at(factor: float) -> float:
            if self._loss.has_jumps:
                return -factor * self._slope_at(factor / 2)
            return self._start.total - self._loss.total(self._moved(factor), self._pool)

        negligible = _ROUNDING * abs(self._start.total)
        return find_scale(fall_at, first_guess, self._slope, negligible, self._loss.name)

    # Steps along a kink

    @property
    def _expected_factor(self) -> float:
        return 1.0 if self._has_hessians else self._loss.typical_step

    def _is_blocked_by_kink(self, factor: float) -> bool:
        """Tell whether a kink is why the search found no larger factor than this."""
        if self._loss.has_jumps or self._slope >= 0:
            return False
        if not 0 < factor <= _BLOCKED_SHARE * self._expected_factor:
            return factor == 0
        # Close in on the minimum, at which a smooth loss has the same slope on both sides.
        slopes = {0.0: self._slope, 2 * factor: self._slope_at(2 * factor)}
        low, high = slopes
        for _ in range(_KINK_BISECTIONS):
            middle = (low + high) / 2
            slopes[middle] = self._slope_at(middle)
            low, high = (middle, high) if slopes[middle] < 0 else (low, middle)
            if not slopes[high] - slopes[low] > _MIN_KINK * -self._slope:
                return False
        return True

    def _follow_kink(self, shrinkage: float) -> None:
        """Find the steps by a bundle method, and leave its gradients for the next tree."""
        diagonal = self._unit * self._sum_by_leaf(self._tree_hess)
        length = self._learning_rate * shrinkage * self._expected_factor
        step_sizes = np.divide(length, diagonal, out=np.zeros(len(diagonal)), where=diagonal > 0)
        found = find_bundle_step(self._start, self._evaluate_change, self._sum_by_leaf, step_sizes)
        self._set_safe_steps(found.change / self._learning_rate)
        if len(found.shares) > 1:
            scores = self._moved(self._learning_rate)
            self._loss.mix_gradients(scores, found.evaluations, found.shares, self._pool)

    # A joint Newton step for all leaves

    def _take_joint_step(self, curvature_ratio: float) -> bool:
        """Solve for the leaves together. Keep the result if it lowers the loss as it should."""
        diagonal = self._unit * self._sum_by_leaf(self._tree_hess)
        probe_size = _PROBE_LENGTH * np.abs(self._steps[diagonal > 0]).max()

        def multiply(vector: Array) -> Array:
            """Multiply by the mean of the leaves' hessian matrix and the tree's own diagonal.

            That mean bounds the step in directions along which the loss is flat.
            """
            length = probe_size / np.abs(vector).max()
            change = self._evaluate_change(length * vector).grad - self._start.grad
            return np.asarray((self._sum_by_leaf(change) / length + diagonal * vector) / 2)

        separate_steps = self._steps.copy()
        product = multiply(separate_steps)
        if separate_steps @ product > _MAX_DISAGREEMENT * curvature_ratio * self._curvature:
            return False  # the loss has kinks, and no hessian matrix describes it
        solution = _conjugate_gradients(multiply, diagonal, separate_steps, product)
        self._set_steps(np.where(diagonal > 0, solution, separate_steps))
        trial = self._try()
        wanted_rise = _SUFFICIENT_FALL * self._slope * self._learning_rate
        has_fallen = trial is not None and self._rise_to(trial) <= wanted_rise < 0
        # A probe that crossed a kink may also have made the step far too short.
        if has_fallen and self._true_curvature(trial) > _MIN_JOINT_LENGTH * -self._slope:
            return True
        self._set_steps(separate_steps)
        return False


def _shrinkage(slope: float, curvature: float) -> float:
    """Return how much shorter than Newton's the penalties made the steps. That must stay so."""
    return min(1.0, curvature / -slope) if slope < 0 else 1.0


def _conjugate_gradients(
    multiply: Callable[[Array], Array], diagonal: Array, steps: Array, product: Array
) -> Array:
    """Roughly solve `multiply(x) = diagonal * steps`, with `diagonal` as the preconditioner.

    `product` is `multiply(steps)`.
    """
    right_side = diagonal * steps
    inverse = np.divide(1.0, diagonal, out=np.zeros(len(diagonal)), where=diagonal > 0)
    solution = np.zeros(len(diagonal))
    residual = right_side.copy()
    direction = steps
    remaining = residual @ direction
    for _ in range(_MAX_ITERATIONS):
        curvature = direction @ product
        if not 0 < curvature < math.inf:
            break
        solution += remaining / curvature * direction
        residual -= remaining / curvature * product
        last_remaining = remaining
        remaining = residual @ (inverse * residual)
        if remaining <= _REMAINING_GAIN * (right_side @ solution):
            break
        direction = inverse * residual + remaining / last_remaining * direction
        product = multiply(direction)
    return solution


@summing_kernel
def _sum_along(grad: Array, hess: Array, step: Array, start: int, stop: int) -> tuple[float, float]:
    slope = 0.0
    curvature = 0.0
    for row in range(u64(start), u64(stop)):
        slope += grad[row] * step[row]
        curvature += hess[row] * step[row] * step[row]
    return slope, curvature
