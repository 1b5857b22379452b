"""Metrics that are the mean over groups of a `@bj.group_metric` or a `@bj.group_loss`."""

import itertools
import numbers
from collections.abc import Callable

import numpy as np

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit._parallel import SINGLE_WORKER, ThreadPool
from boostjit._warn import warn
from boostjit.data.targets import Targets
from boostjit.metrics.metric import GroupMetric
from boostjit.metrics.spec import (
    DecoratedMetricSpec,
    EvalSet,
    MetricValue,
    Reduction,
    Scorer,
)
from boostjit.objectives.bound import LossError
from boostjit.objectives.compiler.errors import CompileError
from boostjit.objectives.groups.function import GroupFunction
from boostjit.objectives.groups.jitter import row_noise
from boostjit.objectives.groups.plain import columns_of, hidden_warnings, without_weight_parameter
from boostjit.objectives.groups.rows import FunctionOnGroups

# Ties are broken by noise of this size, relative to the largest score.
_TIE_BREAK = 1e-9


class PythonGroupFunction(FunctionOnGroups):
    """A function that can't be compiled, and is called on each group in turn."""

    def values(self, scores: Array, pool: ThreadPool) -> Array:
        """Return each group's unweighted value at `scores`, of shape (rows,)."""
        # The function gets parts of copies, which it may change.
        arrays = [self.targets.label.copy(), scores.copy()]
        columns = {name: each.copy() for name, each in columns_of(self._spec, self.targets).items()}
        values = np.empty(len(self.group_weights))
        with hidden_warnings():
            for group, (start, stop) in enumerate(itertools.pairwise(self.bounds)):
                parts = [array[start:stop] for array in arrays]
                keywords = {name: column[start:stop] for name, column in columns.items()}
                values[group] = self._call(group, parts, keywords)
        return values

    def _call(self, group: int, arrays: list[Array], columns: dict[str, Array]) -> float:
        try:
            result = self._spec.function(*arrays, **columns, **self._spec.params)
        except Exception as error:
            raise self._python_error(error, group) from error
        if np.ndim(result) or not isinstance(result, numbers.Real | np.bool_ | np.ndarray):
            raise LossError(
                f"`{self.name}` must return one number, but gave {result!r:.60} on "
                f"{self.describe_group(group)}."
            )
        return float(result)


_AnyGroupFunction = GroupFunction | PythonGroupFunction


class GroupMeanMetric(DecoratedMetricSpec):
    """The mean of a `@bj.group_metric` function over the groups."""

    reduction = Reduction.COLLECTIVE
    works_on_groups = True

    def __init__(self, metric: GroupMetric) -> None:
        super().__init__(metric)
        self._function = without_weight_parameter(self._function)

    def make_scorer(self, rows: EvalSet) -> Scorer:
        mean = GroupMean(self.name, rows, lambda: self._bind(rows.targets))
        return lambda raw: [
            MetricValue(self.name, mean(rows.predictions(raw)), self._higher_is_better)
        ]

    def _bind(self, targets: Targets) -> _AnyGroupFunction:
        try:
            return GroupFunction(self._function, targets, differentiates=False)
        except CompileError:  # a metric needs no derivatives, so any Python will do
            return PythonGroupFunction(self._function, targets)


class GroupMean:
    """Computes a function's weighted mean over all workers' groups, apart from undefined ones."""

    def __init__(self, name: str, rows: EvalSet, bind: Callable[[], _AnyGroupFunction]) -> None:
        if rows.num_outputs > 1:
            raise InputError(
                f"`{name}` takes one score for each row, but the model has {rows.num_outputs} "
                "outputs. Use @bj.metric, or a LightGBM-style feval."
            )
        self._pool = rows.pool
        self._function = None if rows.dataset is None else bind()
        self._is_verified = False
        self._has_warned = False

    def __call__(self, scores: Array) -> float:
        totals = np.zeros(2)  # of the weighted values, and of the weights
        if self._function is not None:
            values = self._values(self._function, scores[0])
            is_defined = ~np.isnan(values)
            weights = self._function.group_weights[is_defined]
            totals[:] = (weights * values[is_defined]).sum(), weights.sum()
        total, weight = self._pool.comm.allreduce(totals)
        return float(total / weight) if weight else np.nan

    def _values(self, function: _AnyGroupFunction, scores: Array) -> Array:
        """Return each group's value. Where equal scores make it 0/0, ties are broken at random."""
        if isinstance(function, GroupFunction) and not self._is_verified:
            function.verify(scores)
            self._is_verified = True
        values = function.values(scores, self._pool)
        if np.isnan(values).any():
            size = _TIE_BREAK * (np.abs(scores).max() or 1.0)
            untied = scores + size * row_noise(len(scores), SINGLE_WORKER)
            values = np.where(np.isnan(values), function.values(untied, self._pool), values)
        groups = np.flatnonzero(np.isnan(values))
        if len(groups) and not self._has_warned:
            if isinstance(function, GroupFunction):
                function.raise_python_errors(groups, scores)
            self._has_warned = True
            warn(
                f"The metric `{function.name}` is NaN on {len(groups):,} of {len(values):,} "
                f"groups, such as {function.describe_group(groups[0])}. Its mean leaves them out."
            )
        return values
