"""The engine's view of a `@bj.group_loss`."""

from dataclasses import replace
from typing import Any

from boostjit._jit import Array
from boostjit.data.dataset import Dataset
from boostjit.data.targets import Targets
from boostjit.objectives.function import FunctionSpec
from boostjit.objectives.groups.function import GroupFunction
from boostjit.objectives.groups.loss import AutodiffGroupLoss
from boostjit.objectives.groups.plain import WEIGHT, without_weight_parameter
from boostjit.objectives.losses import Loss
from boostjit.objectives.spec import DecoratedSpec


class GroupLossSpec(DecoratedSpec):
    """An objective whose function returns one group's loss, and is differentiated automatically."""

    works_on_groups = True

    def __init__(self, source: Any, function: FunctionSpec, link: Any) -> None:
        function = without_weight_parameter(function)
        super().__init__(source, function, function, link, None)
        self.extra_names = tuple(name for name in self.extra_names if name != WEIGHT)

    def make_loss(self, targets: Targets, num_outputs: int, dataset: Dataset | None = None) -> Loss:
        return AutodiffGroupLoss(self.bind(targets))

    def make_value_function(self, targets: Targets, num_outputs: int) -> GroupFunction:
        return self.bind(targets)

    def bind(self, targets: Targets) -> GroupFunction:
        return GroupFunction(self._function, targets, differentiates=True)

    def read_arrays(self, y: Any, raw: Any, extra: dict[str, Any]) -> tuple[Targets, Array]:
        targets, scores = super().read_arrays(y, raw, extra)
        columns = dict(targets.extra)
        return replace(targets, weight=columns.pop(WEIGHT, None), extra=columns), scores
