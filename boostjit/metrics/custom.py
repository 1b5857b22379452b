"""Metrics from the user's functions: `@bj.metric`s, losses and LightGBM-style functions."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from boostjit._errors import InputError, InputTypeError
from boostjit._jit import Array
from boostjit.metrics.groups import GroupMean, GroupMeanMetric
from boostjit.metrics.metric import GroupMetric, Metric
from boostjit.metrics.spec import (
    DecoratedMetricSpec,
    EvalSet,
    MetricSpec,
    MetricValue,
    Reduction,
    Scorer,
)
from boostjit.objectives import catalog
from boostjit.objectives.array_style import function_name, prepare_array_function
from boostjit.objectives.bound import BoundFunction, LossError
from boostjit.objectives.builtin.classification import cross_entropy_lambda
from boostjit.objectives.compiler.loops import value_loop
from boostjit.objectives.describing import describe_row
from boostjit.objectives.groups.spec import GroupLossSpec
from boostjit.objectives.links import apply_inverse_link, to_user_layout
from boostjit.objectives.objective import Objective, objective_spec
from boostjit.objectives.spec import ObjectiveSpec, require_classes
from boostjit.objectives.verification.cases import Scale


def list_functions(feval: Any) -> list[Any]:
    """Return the `feval` argument as a list of functions."""
    given = feval if isinstance(feval, Sequence) else [feval]
    functions = [each for each in given if each is not None]
    if not all(map(callable, functions)):
        raise InputTypeError(
            "feval takes a function or a list of them. Built-in metrics go in params['metric']."
        )
    return functions


def wrap_metric(function: Callable[..., Any], *, sees_raw_scores: bool = False) -> MetricSpec:
    """Return the spec for a user's function. `sees_raw_scores` applies to a LightGBM-style one."""
    if isinstance(function, GroupMetric):
        return GroupMeanMetric(function)
    if isinstance(function, Metric):
        return RowMetric(function)
    if isinstance(function, Objective):
        return loss_metric(objective_spec(function))
    return ArrayMetric(function, sees_raw_scores)


def loss_metric(objective: ObjectiveSpec) -> "LossMetric":
    """Return an objective's own loss as a metric."""
    is_group_loss = isinstance(objective, GroupLossSpec)
    return GroupLossMetric(objective) if is_group_loss else LossMetric(objective)


class RowMetric(DecoratedMetricSpec):
    """The weighted mean of a `@bj.metric` function over the rows."""

    reduction = Reduction.WEIGHTED_MEAN

    def make_scorer(self, rows: EvalSet) -> Scorer:
        score_width = rows.num_outputs if rows.num_outputs > 1 else 0
        scale = Scale(rows.link, is_prediction=True)
        function = BoundFunction(self._function, value_loop, rows.targets, score_width, scale)

        def score(raw: Array) -> list[MetricValue]:
            value = _mean_over_rows(self.name, function, rows, rows.predictions(raw), "prediction")
            return [MetricValue(self.name, value, self._higher_is_better)]

        return score


class LossMetric(MetricSpec):
    """An objective's own loss: its weighted mean over the rows, or its groups' total per row."""

    reduction = Reduction.WEIGHTED_MEAN

    def __init__(self, objective: ObjectiveSpec) -> None:
        self.name = objective.name
        self.objective = objective

    @property
    def params(self) -> dict[str, Any]:
        return self.objective.params

    @property
    def works_on_groups(self) -> bool:
        return self.objective.works_on_groups

    @property
    def variant(self) -> Hashable:
        return id(self.objective.source.function)

    def total_weight(self, rows: EvalSet) -> float:
        if self.objective.source.function is cross_entropy_lambda.function:
            return rows.targets.num_rows  # its weights are exposures
        if not self.works_on_groups:
            return super().total_weight(rows)
        objective, targets = catalog.adapt(self.objective, rows.targets)
        if "weight" in objective.extra_names:
            return float(targets.extra["weight"].sum())
        return targets.num_rows

    def make_scorer(self, rows: EvalSet) -> Scorer:
        if not self.objective.has_loss:
            raise InputError(f"`{self.name}` has no loss to score with. Attach one with loss=.")
        objective, targets = catalog.adapt(self.objective, rows.targets)
        weighted_rows = replace(rows, targets=targets)  # with any weights that the objective adds
        if objective.has_output_per_class and targets.label.ndim == 1:
            require_classes(targets.label, rows.num_outputs)
        function = objective.make_value_function(targets, rows.num_outputs)
        assert isinstance(function, BoundFunction)
        total_weight = self.total_weight(rows)

        def score(raw: Array) -> list[MetricValue]:
            # With `reg_sqrt`, the loss is measured on the labels' own scale.
            raw = rows.predictions(raw) if rows.link[0] == "sqrt" else rows.used_scores(raw)
            if self.works_on_groups:
                value = float(function.values(raw).sum() / total_weight)
            else:
                value = _mean_over_rows(self.name, function, weighted_rows, raw, "raw score")
            return [MetricValue(self.name, value, False)]

        return score


class GroupLossMetric(LossMetric):
    """The mean of a `@bj.group_loss` over the groups."""

    reduction = Reduction.COLLECTIVE
    objective: GroupLossSpec

    def make_scorer(self, rows: EvalSet) -> Scorer:
        mean = GroupMean(self.name, rows, lambda: self.objective.bind(rows.targets))
        return lambda raw: [MetricValue(self.name, mean(rows.used_scores(raw)), False)]


class ArrayMetric(MetricSpec):
    """A LightGBM-style `f(preds, data)`. It sees all rows, zero-weight ones too."""

    reduction = Reduction.UNSUPPORTED

    def __init__(self, function: Callable[..., Any], sees_raw_scores: bool) -> None:
        self.name = function_name(function)
        self._function = function
        self._sees_raw_scores = sees_raw_scores

    @property
    def variant(self) -> Hashable:
        return id(self._function)

    def make_scorer(self, rows: EvalSet) -> Scorer:
        link = rows.with_link("identity").link if self._sees_raw_scores else rows.link
        function = prepare_array_function(self._function, Scale(link, is_prediction=True))

        def score(raw: Array) -> list[MetricValue]:
            assert rows.dataset is not None
            returned = function(to_user_layout(apply_inverse_link(link, raw)), rows.dataset)
            return self._read_scores(returned if isinstance(returned, list) else [returned])

        return score

    def _read_scores(self, returned: list[Any]) -> list[MetricValue]:
        try:
            return [
                MetricValue(str(name), float(value), bool(higher))
                for name, value, higher in returned
            ]
        except (TypeError, ValueError):
            raise LossError(
                f"The metric `{self.name}` must return (name, value, higher_is_better), "
                "or a list of those."
            ) from None


def _mean_over_rows(
    name: str, function: BoundFunction, rows: EvalSet, scores: Array, score_name: str
) -> float:
    """Return the weighted mean of `function`, or raise an error that names a row if it is NaN."""
    values = np.empty((1, scores.shape[1]))

    def compute_block(start: int, stop: int) -> None:
        function.run(scores, values, values, 0, start, stop)

    function.compile()
    rows.pool.map_ranges(compute_block, scores.shape[1])
    weight = rows.targets.weight
    with np.errstate(all="ignore"):
        mean = values.mean() if weight is None else (values * weight).sum() / weight.sum()
    if math.isnan(mean):
        where = describe_row(rows.targets, scores, int(np.isfinite(values).argmin()), score_name)
        raise LossError(f"The metric `{name}` is NaN at {where}.")
    return float(mean)
