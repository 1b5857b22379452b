"""Warning of a training that diverges or stalls, or of an output that never moves.

Where a loss is known, the leaf values are safeguarded and scores don't run away. This module covers
the rest: LightGBM-style functions, group objectives without a loss, `leaf_step="newton"`, and
learning rates that are too high for any loss.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import Communicator
from boostjit._warn import warn
from boostjit.gbdt.gradients import RoundGradients
from boostjit.gbdt.hessians import HessianPolicy
from boostjit.objectives.binding import BoundObjective
from boostjit.objectives.groups.loss import AutodiffGroupLoss
from boostjit.objectives.links import LARGE_LOGARITHM, are_logarithms
from boostjit.objectives.losses import RowLoss
from boostjit.objectives.spec import ObjectiveSpec

# A score has run away if it exceeds all labels and starting scores by this factor. It must also be
# larger than any sensible logit or logarithm, since that is what an undeclared link may mean.
_RUNAWAY_FACTOR = 10.0
_OVERFLOWING_LOGARITHM = 700.0
# Growth of Σ|grad| since the first round, which shows that the scores get worse and not better.
_GROWN = 1.5
_GROWN_FAR = 100.0  # runaway scores then need not be large numbers
_EXPLODED = 1e5  # this shows divergence at any scores
# Runaway rows have overshot if their gradients point back, by this share of a typical first one.
_OVERSHOT = 0.5
_ROUNDS_TO_START_MOVING = 3
# Training has stalled if, once the learning rates add up to 5, all rows still pull one way and the
# scores are below this share of the mean label.
_RATE_TO_REACH_LABELS = 5.0
_STALLED_SHARE = 2e-3
# The scores may be meant to be logarithms, so the rows must still pull that way at this multiple.
_STALL_PROBE_FACTOR = 100.0


class _Start(NamedTuple):
    """What the first round was like, over all workers."""

    abs_grad: float  # Σ|grad| over rows and outputs
    mean_abs_grad: float
    scale: float  # the largest score or, unless scores are logarithms, label


class TrainingMonitor:
    """Reads each round's gradients, and gives each warning at most once."""

    def __init__(
        self, objective: BoundObjective, policy: HessianPolicy, comm: Communicator
    ) -> None:
        self._objective = objective
        self._is_safeguarded = policy.is_safeguarded
        # The line search of a group loss lowers it in every round, however large the scores get.
        is_group_loss = isinstance(objective.loss, AutodiffGroupLoss)
        self._cannot_diverge = policy.is_safeguarded and is_group_loss
        self._comm = comm
        self._start: _Start | None = None
        self._num_rounds = 0
        self._total_rate = 0.0  # the sum of the earlier rounds' learning rates
        self._has_diverged = False
        # Classes and label columns may rightly be fitted from the start.
        is_distribution = objective.traits.is_distribution
        self._still_outputs: Sequence[int] = objective.tree_outputs if is_distribution else ()

    def expect_fixed_scores(self) -> None:
        """Don't look for divergence or stalls, since every round starts from the same scores."""
        self._cannot_diverge = True

    def watches(self, objective: ObjectiveSpec) -> bool:
        """Compare objectives by name, since a loop may define its function anew each round."""
        return objective.name == self._objective.spec.name

    def check(self, gradients: RoundGradients, scores: Array, learning_rate: float) -> None:
        """Inspect a round's gradients, which were computed at `scores`."""
        self._num_rounds += 1
        if self._still_outputs:
            self._check_still_outputs(gradients)
        if self._has_diverged or self._cannot_diverge:
            return
        abs_grad = sum(sums.abs_grad for sums in gradients.sums)
        if self._start is None:
            self._start = self._measure_start(abs_grad, scores) if abs_grad else None
            return
        growth = abs_grad / self._start.abs_grad
        if self._total_rate < _RATE_TO_REACH_LABELS <= self._total_rate + learning_rate:
            self._check_stall(gradients, scores, growth)
        self._total_rate += learning_rate
        if self._is_safeguarded and learning_rate <= 1 and growth <= _GROWN:
            return  # the usual case, which reads no rows
        largest = max(self._comm.allgather(_largest(scores)))
        if self._is_diverging(self._start, gradients, scores, growth, largest):
            self._has_diverged = True
            warn(
                f"Training with `{self._objective.spec.name}` has diverged: after "
                f"{self._num_rounds - 1} round(s), raw scores reach {largest:.3g}. "
                + self._cure(learning_rate)
            )

    def max_usual_abs_grad(self, learning_rate: float) -> float:
        """Return the Σ|grad| up to which `check` only counts the round, or 0 if it never does."""
        if self._cannot_diverge:
            return np.inf
        if self._start is None or self._still_outputs:
            return 0.0
        is_safe = self._is_safeguarded and learning_rate <= 1
        return _GROWN * self._start.abs_grad if is_safe else 0.0

    def count_usual_rounds(self, count: int, learning_rate: float) -> None:
        """Do what `check` would for rounds within `max_usual_abs_grad`."""
        self._num_rounds += count
        self._total_rate += count * learning_rate

    def _measure_start(self, abs_grad: float, scores: Array) -> _Start:
        scale = _largest(scores)
        if not are_logarithms(self._objective.link).all():
            scale = max(scale, _largest(self._objective.loss.targets.bounded_label))
        count = len(scores) * self._comm.total_rows(scores.shape[1])
        return _Start(abs_grad, abs_grad / count, max(self._comm.allgather(scale)))

    def _is_diverging(
        self, start: _Start, gradients: RoundGradients, scores: Array, growth: float, largest: float
    ) -> bool:
        # With several outputs, a mean's gradients rightly explode as a fitted variance shrinks.
        has_one_output = len(scores) == 1
        # So do a redescending loss's, as rows come into its range, but never beyond the labels.
        exceeds_labels = growth * start.mean_abs_grad > start.scale
        if has_one_output and growth > _EXPLODED and exceeds_labels:
            return True
        if set(self._objective.link) == {"log"} and largest > _OVERFLOWING_LOGARITHM:
            return True
        limit = _RUNAWAY_FACTOR * start.scale
        if not (has_one_output and growth > _GROWN_FAR):
            limit = max(limit, LARGE_LOGARITHM)
        if largest <= limit:
            return False
        if growth > _GROWN:
            return True
        # Newton's step runs away where negative hessians cancel positive ones.
        if not self._is_safeguarded and any(sums.has_negative_hess for sums in gradients.sums):
            return True
        # The gradients of a robust loss are bounded, so only their direction shows divergence.
        is_runaway = np.abs(scores) > limit
        overshoot = self._grad_at(gradients, scores)[is_runaway] * np.sign(scores[is_runaway])
        return self._comm.mean(overshoot) > _OVERSHOT * start.mean_abs_grad

    def _grad_at(self, gradients: RoundGradients, scores: Array) -> Array:
        if gradients.grad is not None:
            return gradients.grad
        loss = self._objective.loss
        assert isinstance(loss, RowLoss)  # its gradients were quantized as they were computed
        grad, _ = loss.derivatives_or_nan(scores, range(len(scores)))
        return grad * loss.weight if len(loss.weight) else grad

    def _cure(self, learning_rate: float) -> str:
        spec = self._objective.spec
        if learning_rate > 1:
            return f"Lower learning_rate, which is {learning_rate:g}, to 1 or less."
        cure = "Lower learning_rate, or limit the steps with max_delta_step or lambda_l2."
        if spec.is_lightgbm_style:
            return (
                f"{cure} Check the gradient's sign, and that hessians are positive and not too "
                "small. Or write the loss with @bj.loss, whose steps are checked."
            )
        if spec.works_on_groups and not spec.has_loss:
            return f"{cure} With @bj.group_objective(loss=...), every step is checked."
        return f"{cure} Leave leaf_step at 'auto', and test a custom objective with its check()."

    def _check_stall(self, gradients: RoundGradients, scores: Array, growth: float) -> None:
        """Warn if unchecked steps are so short that the scores won't even reach the labels."""
        sums = gradients.sums[0]
        is_one_sided = abs(sums.grad) > 0.9 * sums.abs_grad
        is_unchanged = abs(growth - 1) < 0.01
        if self._is_safeguarded or not (is_one_sided and is_unchanged):
            return
        largest = max(self._comm.allgather(_largest(scores)))
        mean_label = self._comm.mean(np.abs(self._objective.loss.targets.bounded_label))
        if largest >= _STALLED_SHARE * mean_label:
            return
        far_score = -np.sign(sums.grad) * _STALL_PROBE_FACTOR * largest
        if self._total_grad_at(far_score) * sums.grad > 0:
            warn(
                f"Training with `{self._objective.spec.name}` has stalled: after "
                f"{self._num_rounds - 1} rounds, raw scores reach only {largest:.3g}, while labels "
                f"are about {mean_label:.3g}. Its hessians are too large for these labels. Scale "
                "the labels down, or write the loss with @bj.loss, which finds its own steps."
            )

    def _total_grad_at(self, score: float) -> float:
        """Return all workers' total gradient at a constant score, or NaN if the function fails."""
        try:
            with np.errstate(all="ignore"):
                total = self._objective.loss.total_grad_at(score)
        except Exception:
            total = np.nan
        return float(sum(self._comm.allgather(total)))

    def _check_still_outputs(self, gradients: RoundGradients) -> None:
        """Warn of outputs whose gradient is 0 on every row, other than at a strict minimum."""
        sums = gradients.sums
        self._still_outputs = [
            output
            for output in self._still_outputs
            if sums[output].abs_grad == 0 and sums[output].abs_hess == sums[output].negative_hess
        ]
        if self._num_rounds < _ROUNDS_TO_START_MOVING:
            return
        spec = self._objective.spec
        for output in self._still_outputs:
            name = f" ({spec.output_names[output]!r})" if spec.output_names else ""
            warn(
                f"Output {output}{name} of `{spec.name}` has never moved, since its gradient is 0 "
                f"on every row. Check that the loss uses raw[{output}], also in any branch for "
                "its starting value, or start it elsewhere with init= or init_score."
            )
        self._still_outputs = ()


def _largest(values: Array) -> float:
    """Return the largest magnitude, without a temporary array."""
    return max(float(values.max(initial=0)), -float(values.min(initial=0)))
