"""A round's gradients for a group loss, in units that don't depend on the loss's scale."""

from dataclasses import dataclass

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.gbdt.gradients import OutputGradients, RoundGradients
from boostjit.gbdt.hessians import HessianPolicy
from boostjit.objectives.groups.loss import AutodiffGroupLoss, Evaluation
from boostjit.objectives.losses import GradientSums
from boostjit.sampling.rows import RowSampler
from boostjit.tree.histogram.quantize import FloatGradients

# Hessians count as absent if Newton's step would be this long.
_NO_CURVATURE = 1e30


@dataclass(slots=True, kw_only=True)
class GroupGradients(OutputGradients):
    """What a group loss's tree is grown on, and what safeguarding its steps needs."""

    evaluation: Evaluation
    is_mixed: bool  # whether the tree is grown on a mix of the gradients around a kink
    unit: float  # what the loss's derivatives were divided by
    has_hessians: bool  # false if the loss is piecewise linear


class GroupGradientSource:
    """Divides the gradients and hessians by the mean hessian, or without one by the mean gradient.

    Multiplying the loss by a constant then changes no tree, whatever the penalties are.
    """

    def __init__(
        self, loss: AutodiffGroupLoss, policy: HessianPolicy, sampler: RowSampler, pool: ThreadPool
    ) -> None:
        self._loss = loss
        self._policy = policy
        self._row_sampler = sampler
        self._pool = pool
        self._grad = np.empty((1, loss.targets.num_rows))
        self._hess = np.empty_like(self._grad)

    def compute(self, scores: Array, iteration: int) -> RoundGradients:
        evaluation = self._loss.start_round(scores, self._pool)
        self._loss.require_finite(evaluation)
        mixed = self._loss.mixed_gradients(scores[0], self._pool)
        _, _, grad, hess, sums = mixed or evaluation
        has_curvature = sums.abs_hess * _NO_CURVATURE > sums.abs_grad
        unit = (sums.abs_hess if has_curvature else sums.abs_grad) / self._policy.total_weight
        unit = _rounded(unit) or 1.0
        np.divide(grad, unit, out=self._grad[0])
        np.multiply(hess, has_curvature / unit, out=self._hess[0])
        scaled = GradientSums(*(each / unit for each in sums))
        if not has_curvature:
            scaled = scaled._replace(abs_hess=0.0, negative_hess=0.0)

        chosen = self._policy.choose(self._hess[0], scaled)
        hess_for_sampling = None if self._policy.needs_surrogate(scaled) else self._hess
        gradients = GroupGradients(
            values=FloatGradients(self._grad[0], chosen.hess, scaled.abs_grad, chosen.total),
            sample=self._row_sampler.draw(iteration, self._grad, hess_for_sampling, self._pool),
            penalty_scale=None,
            output=0,
            scores=scores,
            for_line_search=None,
            evaluation=evaluation,
            is_mixed=mixed is not None,
            unit=unit,
            has_hessians=has_curvature,
        )
        return RoundGradients([sums], grad[None], True, lambda _: gradients)


def _rounded(value: float) -> float:
    """Round to 24 bits, so that the order in which workers' sums were added makes no difference."""
    mantissa, exponent = np.frexp(value)
    return float(np.ldexp(np.float32(mantissa), exponent, dtype=float))
