"""The loss that one stage of a distribution's training minimises."""

from typing import NamedTuple

from boostjit.objectives.binding import BoundObjective
from boostjit.objectives.catalog import builtin_of
from boostjit.objectives.contamination import ContaminatedLoss
from boostjit.objectives.losses import RowLoss
from boostjit.objectives.tied import TiedLoss

# A share of outliers so small that it only keeps the loss finite outside the support.
NEGLIGIBLE_SHARE = 1e-30


class StageLoss(NamedTuple):
    """What a stage minimises, and over which outputs."""

    outputs: tuple[int, ...]
    outlier_share: float  # see `ContaminatedLoss`
    followers: tuple[int, ...] = ()  # they get copies of the trees of the only one of `outputs`

    @property
    def moved_outputs(self) -> list[int]:
        return [*self.outputs, *self.followers]

    def adapt(self, objective: BoundObjective) -> BoundObjective:
        """Return the objective with this loss, and with all other outputs held."""
        held = tuple(k for k in range(objective.num_outputs) if k not in self.outputs)
        has_fixed_support = (
            builtin_of(objective.spec.source) is not None
            or objective.spec.support == "count"
            or set(self.outputs) <= set(objective.traits.quadratic_outputs)
        )
        if self.followers:
            return objective._replace(loss=self.tied_loss(objective), held_outputs=held)
        if not held or (has_fixed_support and self.outlier_share == NEGLIGIBLE_SHARE):
            return objective._replace(held_outputs=held)
        return objective._replace(loss=self.contaminate(objective), held_outputs=held)

    def contaminate(self, objective: BoundObjective) -> RowLoss:
        """Return the loss in which outliers follow the distribution without any trees."""
        assert isinstance(objective.loss, RowLoss)
        return ContaminatedLoss(objective.loss, objective.initial_scores(), self.outlier_share)

    def tied_loss(self, objective: BoundObjective) -> RowLoss:
        """Return the loss of a first stage in which the followers move with the output."""
        [leader] = self.outputs
        start = objective.initial_scores()[leader]
        return TiedLoss(self.contaminate(objective), leader, self.followers, start)
