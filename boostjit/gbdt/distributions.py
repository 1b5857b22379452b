"""Boosting all parameters of a declared distribution together, without fitting the noise.

The parameters feed each other's errors. Where the location overfits, the scale shrinks, which gives
those rows more weight in the location's next tree. Three changes to the gradients damp this:

- A split must be statistically significant. Under pure noise its gain is about χ² with one degree
  of freedom, times Σ grad² / Σ hess, and a node takes the best of many.
- A location in which the loss is quadratic follows the natural gradient, where the scale cancels.
- A location without positive hessians, such as Laplace's, gets its squared gradients instead, which
  estimate the Fisher information. Rows with a large scale have small gradients, and with the usual
  surrogate hessians no split among them would be significant.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import Communicator
from boostjit.gbdt.gradients import GradientSource, OutputGradients, RoundGradients
from boostjit.objectives.binding import BoundObjective
from boostjit.objectives.exact_sums import exact_mean, exact_sums
from boostjit.objectives.locations import find_locations
from boostjit.objectives.losses import RowLoss
from boostjit.params import Settings
from boostjit.tree.histogram.quantize import FloatGradients

# The best of m splits on noise seldom exceeds this times log(m). A scale or a shape needs more,
# since it is fitted to residuals that the location has shrunk.
_LOCATION_FACTOR = 2.6
_OTHER_FACTOR = 3.2


def adjust_for_distribution(
    source: GradientSource,
    objective: BoundObjective,
    settings: Settings,
    num_columns: int,
    comm: Communicator,
) -> GradientSource:
    """Return `source`, with its gradients adjusted if they are of a density's parameters."""
    has_parameters = objective.spec.support and objective.num_outputs > 1 and objective.tree_outputs
    if has_parameters and settings.leaf_step == "auto":
        num_rows = comm.total_rows(objective.loss.targets.num_rows)
        num_splits = num_columns * min(num_rows, settings.max_bin)
        # The usual surrogate hessians do for a count, whose gradient doesn't shrink as its scale
        # grows, and for a random forest, whose trees all see one scale.
        uses_fisher = objective.spec.support != "count" and settings.boosting != "rf"
        return _DistributionGradients(source, objective, num_splits, comm, uses_fisher=uses_fisher)
    return source


class _DistributionGradients:
    """A gradient source that adjusts another's gradients, for a density with several parameters."""

    def __init__(
        self,
        source: GradientSource,
        objective: BoundObjective,
        num_splits: int,
        comm: Communicator,
        *,
        uses_fisher: bool,
    ) -> None:
        assert isinstance(objective.loss, RowLoss)
        self._source = source
        self._loss = objective.loss
        self._comm = comm
        self._uses_fisher = uses_fisher
        self._num_rows = comm.total_rows(self._loss.targets.num_rows)
        self._log_splits = math.log(max(num_splits, 1))
        targets = self._loss.targets
        start = objective.initial_scores()
        self._initial_loss = self._mean_loss(start)
        # All workers follow the one with the most rows.
        own_locations = find_locations(objective, start)
        _, self._locations = max(comm.allgather((targets.num_rows, own_locations)))
        self._quadratic = set(self._locations) & set(objective.traits.quadratic_outputs)

    def compute(self, scores: Array, iteration: int) -> RoundGradients:
        gradients = self._source.compute(scores, iteration)
        unexplained = self._unexplained_share(scores)

        def for_output(output: int) -> OutputGradients:
            own = gradients.for_output(output)
            is_location = output in self._locations
            has_hessians = gradients.sums[output].has_usable_hessians(self._num_rows)
            if output in self._quadratic:
                own = self._natural(own)
            elif is_location and self._uses_fisher and not has_hessians:
                own = self._with_fisher_information(own)
            factor = _LOCATION_FACTOR * unexplained if is_location else _OTHER_FACTOR
            assert isinstance(own.values, FloatGradients)
            return replace(own, default_min_gain=self._min_gain(factor, own.values))

        min_shared_gain = partial(self._min_gain, _LOCATION_FACTOR)
        return gradients._replace(for_output=for_output, min_shared_gain=min_shared_gain)

    def _unexplained_share(self, scores: Array) -> float:
        """Return 1 − R², as generalised to a likelihood.

        The more the features have explained, the likelier a further split is to be real.
        """
        gain = self._initial_loss - self._mean_loss(scores)
        return math.exp(-2 * gain) if gain > 0 else 1.0

    def _min_gain(self, factor: float, values: FloatGradients) -> float:
        """Return a gain that the best split on pure noise seldom exceeds."""
        squares, _ = exact_sums(np.square(values.grad), self._comm)
        mean_noise_gain = squares / values.abs_hess if values.abs_hess else 0.0
        return factor * self._log_splits * mean_noise_gain

    def _natural(self, gradients: OutputGradients) -> OutputGradients:
        """Give each row the same hessian, apart from its weight, and keep its Newton step."""
        assert isinstance(gradients.values, FloatGradients)
        grad, hess, _, total = gradients.values
        weight = self._loss.targets.weight_or_ones()
        even = weight * (total / exact_sums(weight, self._comm)[0])
        grad = grad * (even / hess)
        return replace(
            gradients, values=FloatGradients(grad, even, exact_sums(grad, self._comm)[1], total)
        )

    def _with_fisher_information(self, gradients: OutputGradients) -> OutputGradients:
        """Make the hessians proportional to the squared gradients, and keep their total."""
        values = gradients.values
        assert isinstance(values, FloatGradients)
        squares = np.square(values.grad) / self._loss.targets.weight_or_ones()
        total, _ = exact_sums(squares, self._comm)
        if not 0 < total < math.inf:
            return gradients
        return replace(gradients, values=values._replace(hess=squares / total * values.abs_hess))

    def _mean_loss(self, scores: Array) -> float:
        return exact_mean(self._loss.values(scores), self._loss.targets.weight, self._comm)
