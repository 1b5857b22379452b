"""A group loss on a set of rows, with its automatic derivatives."""

import math
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.objectives.groups.function import GroupFunction
from boostjit.objectives.groups.jitter import Jitter
from boostjit.objectives.losses import NO_WEIGHTS, GradientSums, Loss, reduce_sums, weigh_and_sum
from boostjit.objectives.tracing.program import Outputs


class Evaluation(NamedTuple):
    """The weighted loss and its derivatives at some scores. The arrays have the shape (rows,)."""

    scores: Array
    total: float  # over all workers; NaN if any group's loss is undefined
    grad: Array
    hess: Array
    sums: GradientSums

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.total) and self.sums.is_finite


class AutodiffGroupLoss(Loss):
    """The sum over groups of a function that `@bj.group_loss` differentiates.

    Attributes
    ----------
    factors : array of shape (groups,)
        What each group's loss is multiplied by. It is 0 for a group that is left out.
    jitter : Jitter or None
        What is added to the scores before the function sees them.
    has_jumps : bool
        Whether the loss jumps as scores pass one another, as LambdaRank's does. Its gradient knows
        nothing of that, so steps are judged by the gradient alone.
    typical_step : float
        How large a tree's steps may be expected to be, where no hessians tell.
    """

    def __init__(self, function: GroupFunction) -> None:
        super().__init__(function.name, function.targets, 1)
        self.function = function
        self.factors = function.group_weights
        self.jitter: Jitter | None = None
        self.has_jumps = False
        self.typical_step = 1.0
        if len(self.weight) and not function.takes_weights:
            self.weight = np.repeat(self.factors, np.diff(function.bounds))
        self._jitter_range = 0.0
        self._offsets: Array | None = None
        self._last: Evaluation | None = None
        self._mixed: Evaluation | None = None

    def leave_out(self, is_left_out: Array) -> None:
        self.factors = np.where(is_left_out, 0.0, self.factors)
        self._last = None

    def start_round(self, raw: Array, pool: ThreadPool) -> Evaluation:
        """Fix the jitter until the next call, and evaluate at `raw`, of shape (1, rows)."""
        if self.jitter is not None:
            new_range = self.jitter.range_at(raw[0], pool.comm)
            if new_range != self._jitter_range:
                self._jitter_range = new_range
                self._offsets = new_range * self.jitter.noise
                self._last = None
        # A line search usually ends where the next round begins.
        return _if_at(self._last, raw[0], pool) or self.evaluate(raw[0].copy(), pool)

    def mix_gradients(
        self, scores: Array, sides: list[Evaluation], shares: Array, pool: ThreadPool
    ) -> None:
        """Record a mix of the derivatives from the sides of a kink that `scores` are at."""
        grad = np.einsum("k,ki", shares, [side.grad for side in sides])
        hess = np.einsum("k,ki", shares, [side.hess for side in sides])
        self._mixed = Evaluation(scores, sides[0].total, grad, hess, _sums(grad, hess, pool))

    def mixed_gradients(self, scores: Array, pool: ThreadPool) -> Evaluation | None:
        """Return what `mix_gradients` last recorded, if that was for these scores."""
        self._mixed = _if_at(self._mixed, scores, pool)
        return self._mixed

    def _jittered(self, scores: Array) -> Array:
        return scores if self._offsets is None else scores + self._offsets

    def total(self, scores: Array, pool: ThreadPool) -> float:
        """Return the weighted sum of all workers' groups' losses."""
        return self._add_up(self.function.values(self._jittered(scores), pool), pool)

    def _add_up(self, values: Array, pool: ThreadPool) -> float:
        with np.errstate(all="ignore"):
            local = np.sum(values * self.factors, where=self.factors > 0)
        return float(sum(pool.comm.allgather(local)))

    def evaluate(self, scores: Array, pool: ThreadPool) -> Evaluation:
        """Return the loss and its derivatives at `scores`, which must not be changed afterwards."""
        outputs = Outputs(np.empty(len(self.factors)), np.empty(len(scores)), np.empty(len(scores)))
        self.function.run(self._jittered(scores), self.factors, outputs, pool)
        sums = _sums(outputs.grad, outputs.hess, pool)
        total = self._add_up(outputs.values, pool)
        self._last = Evaluation(scores, total, outputs.grad, outputs.hess, sums)
        return self._last

    def derivatives(
        self, raw: Array, grad: Array, hess: Array, outputs: range, pool: ThreadPool
    ) -> list[GradientSums]:
        evaluation = self.start_round(raw, pool)
        grad[0] = evaluation.grad
        hess[0] = evaluation.hess
        return [evaluation.sums]

    def require_finite(self, evaluation: Evaluation) -> None:
        """Raise a `LossError` that names a group or a row, if the loss can't be trained on."""
        if not evaluation.is_finite:
            scores = self._jittered(evaluation.scores)
            self.function.require_finite(scores, self.factors)
            raise self.non_finite_error(scores[None], evaluation.grad, evaluation.hess)


def _if_at(evaluation: Evaluation | None, scores: Array, pool: ThreadPool) -> Evaluation | None:
    """Return the evaluation if it was made at these scores on all workers, and otherwise None."""
    if evaluation is None:
        return None
    is_same = all(pool.comm.allgather(np.array_equal(evaluation.scores, scores)))
    return evaluation if is_same else None


def _sums(grad: Array, hess: Array, pool: ThreadPool) -> GradientSums:
    def sum_block(start: int, stop: int) -> Array:
        return weigh_and_sum(grad[None], hess[None], NO_WEIGHTS, range(1), start, stop)

    [sums] = reduce_sums(pool.map_ranges(sum_block, len(grad)), pool)
    return sums
