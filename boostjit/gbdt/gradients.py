"""A round's gradients and hessians, with its sample of rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.gbdt.hessians import HessianPolicy
from boostjit.objectives.losses import GradientSums, Loss
from boostjit.objectives.one_vs_rest import OneVsRest
from boostjit.sampling.rows import RowSample, RowSampler
from boostjit.tree.histogram.quantize import FloatGradients
from boostjit.tree.learner import TreeGradients

_NO_GRADIENTS = GradientSums(0.0, 0.0, 0.0, 0.0, 0.0)


@dataclass(slots=True)
class OutputGradients(TreeGradients):
    """What one output's tree is grown on, and what its line search needs."""

    output: int
    scores: Array  # (outputs, rows): the raw scores at which the gradients were computed
    # The loss's own weighted gradients and hessians, (rows,) each, if every leaf is to get a line
    # search. The tree itself may be grown on surrogate hessians.
    for_line_search: tuple[Array, Array] | None
    one_vs_rest: OneVsRest | None = None  # a cheaper form of the loss, if it has many classes
    # What to compute the leaves' Newton steps from, if not from `values`.
    exact_values: FloatGradients | None = field(default=None, kw_only=True)


class RoundGradients(NamedTuple):
    """The gradients of all outputs in one round."""

    sums: list[GradientSums]  # for each output; zeros for one without a tree
    grad: Array | None  # (outputs, rows), weighted; None if they were never stored as floats
    # Whether each output's gradients depend on the trees of the outputs before it. If so, they
    # must be asked for in order, each time after the previous output's scores were updated.
    is_sequential: bool
    for_output: Callable[[int], OutputGradients]
    hess: Array | None = None  # the loss's own, beside `grad`, where the source has several outputs
    sample: RowSample | None = None  # likewise
    # Gives the `default_min_gain` of a tree that is grown on a mix of the outputs' gradients.
    min_shared_gain: Callable[[FloatGradients], float] | None = None


class GradientSource(Protocol):
    def compute(self, scores: Array, iteration: int) -> RoundGradients:
        """Compute the gradients at `scores`, of shape (outputs, rows), and sample the rows."""


class BufferedGradientSource:
    """Computes the gradients into float arrays. This works for every objective.

    With `snapshot_scores`, the line searches of a round that isn't sequential all see the scores as
    they were at its start. The trees then don't depend on each other, and can grow concurrently.
    `outputs` are those that get a tree; None means all.
    """

    def __init__(
        self,
        loss: Loss,
        policy: HessianPolicy,
        row_sampler: RowSampler,
        pool: ThreadPool,
        *,
        snapshot_scores: bool = True,
        make_one_vs_rest: Callable[[Array], OneVsRest] | None = None,
        outputs: Sequence[int] | None = None,
    ) -> None:
        self._outputs = range(loss.num_outputs) if outputs is None else outputs
        self._loss = loss
        self._policy = policy
        self._row_sampler = row_sampler
        self._pool = pool
        self._snapshot_scores = snapshot_scores
        self._make_one_vs_rest = make_one_vs_rest
        self._grad = np.zeros((loss.num_outputs, loss.targets.num_rows))
        self._hess = np.zeros(self._grad.shape)

    def compute(self, scores: Array, iteration: int) -> RoundGradients:
        num_outputs = len(scores)
        sums = self._compute_all(scores)
        uses_surrogate = any(map(self._policy.needs_surrogate, sums))
        hess_for_sampling = None if uses_surrogate else self._hess
        sample = self._row_sampler.draw(iteration, self._grad, hess_for_sampling, self._pool)

        # A line search works at the current scores, so it must see earlier outputs' trees.
        searches_all_leaves = uses_surrogate or self._policy.always_searches
        is_sequential = num_outputs == 1 or searches_all_leaves
        one_vs_rest = None
        if self._snapshot_scores and not is_sequential:
            scores = scores.copy()
            one_vs_rest = self._make_one_vs_rest(scores) if self._make_one_vs_rest else None

        def for_output(output: int) -> OutputGradients:
            if is_sequential and output > self._outputs[0]:
                [sums[output]] = self._compute_derivatives(scores, range(output, output + 1))
            grad = self._grad[output]
            hess = self._hess[output]
            chosen = self._policy.choose(hess, sums[output])
            return OutputGradients(
                values=FloatGradients(grad, chosen.hess, sums[output].abs_grad, chosen.total),
                sample=sample,
                penalty_scale=chosen.penalty_scale,
                output=output,
                scores=scores,
                for_line_search=(grad, hess) if chosen.needs_line_search else None,
                one_vs_rest=one_vs_rest,
            )

        return RoundGradients(sums, self._grad, is_sequential, for_output, self._hess, sample)

    def _compute_all(self, scores: Array) -> list[GradientSums]:
        if len(self._outputs) == len(scores):
            return self._compute_derivatives(scores, range(len(scores)))
        sums = [_NO_GRADIENTS] * len(scores)
        for output in self._outputs:
            [sums[output]] = self._compute_derivatives(scores, range(output, output + 1))
        return sums

    def _compute_derivatives(self, scores: Array, outputs: range) -> list[GradientSums]:
        return self._loss.finite_derivatives(scores, self._grad, self._hess, outputs, self._pool)
