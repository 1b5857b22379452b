"""The groups of rows that a user's function is evaluated on, compiled or not."""

import numpy as np

from boostjit.data.targets import Targets
from boostjit.objectives.bound import LossError
from boostjit.objectives.function import FunctionSpec
from boostjit.objectives.groups.plain import WEIGHT
from boostjit.objectives.tracing.tracer import users_line


class FunctionOnGroups:
    """A user's function with the groups that it is evaluated on. Without groups, all rows are one.

    Attributes
    ----------
    bounds : int64 array of shape (groups + 1,)
        Each group's first row, and then the end.
    group_weights : array of shape (groups,)
        How much each group counts: the mean weight of its rows, or 1 if the function takes those.
    """

    def __init__(self, spec: FunctionSpec, targets: Targets) -> None:
        self.name = spec.name
        self.takes_weights = WEIGHT in spec.arguments
        self.targets = targets
        self._spec = spec
        sizes = np.array([targets.num_rows]) if targets.group is None else targets.group
        self.bounds = np.concatenate([[0], np.cumsum(sizes)])
        self.group_weights = np.ones(len(sizes))
        if targets.weight is not None and not self.takes_weights:
            self.group_weights = np.add.reduceat(targets.weight, self.bounds[:-1]) / sizes

    def describe_group(self, group: int) -> str:
        first_row = self.targets.row_number(self.bounds[group])
        size = self.bounds[group + 1] - self.bounds[group]
        return f"the group of {size:,} row(s) that begins at row {first_row}"

    def _python_error(self, error: Exception, group: int) -> LossError:
        location, source = users_line(error)
        return LossError(
            f"`{self.name}` raised {type(error).__name__} ({error}) on "
            f"{self.describe_group(group)}{location}{source and f': {source}'}"
        )
