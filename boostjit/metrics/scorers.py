"""Metrics of every kind, bound to one set of rows and called with its raw scores."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.data.dataset import Dataset
from boostjit.data.targets import Targets
from boostjit.metrics import ordering
from boostjit.metrics.catalog import BuiltinMetric
from boostjit.metrics.metric import Metric
from boostjit.objectives import catalog
from boostjit.objectives.array_style import prepare_array_function
from boostjit.objectives.bound import BoundFunction, LossError, describe_row
from boostjit.objectives.compiler.loops import value_loop
from boostjit.objectives.links import Link, apply_link, by_row
from boostjit.objectives.objective import Objective, group_bounds, require_classes


class Score(NamedTuple):
    name: str
    value: float
    higher_is_better: bool


Scorer = Callable[[Array], list[Score]]


@dataclass(frozen=True)
class Subject:
    """What is being scored. All but LightGBM-style functions skip the rows of weight 0."""

    data: Dataset
    targets: Targets
    link: Link
    has_link: bool  # False if the objective named none
    pool: ThreadPool

    def scored(self, raw: Array) -> Array:
        rows = self.targets.row_numbers
        return raw if rows is None else np.ascontiguousarray(raw[:, rows])

    def mean(self, name: str, function: BoundFunction, scores: Array, what: str) -> float:
        values, weight = np.empty((1, scores.shape[1])), self.targets.weight
        function.compile()
        self.pool.map_ranges(
            lambda *part: function.run(scores, values, values, 0, *part), scores.shape[1]
        )
        with np.errstate(all="ignore"):
            mean = values.mean() if weight is None else (values * weight).sum() / weight.sum()
        if math.isnan(mean):
            where = describe_row(self.targets, scores, int(np.isfinite(values).argmin()), what)
            raise LossError(f"The metric `{name}` is NaN at {where}.")
        return float(mean)


def row_scorer(metric: Metric, subject: Subject) -> Scorer:
    width = len(subject.link)
    function = BoundFunction(metric, value_loop, subject.targets, width if width > 1 else 0)

    def score(raw: Array) -> list[Score]:
        predictions = apply_link(subject.link, subject.scored(raw))
        value = subject.mean(metric.name, function, predictions, "prediction")
        return [Score(metric.name, value, metric.higher_is_better)]

    return score


def loss_scorer(objective: Objective, subject: Subject) -> Scorer | None:
    """Return the objective's own loss as a metric, if it has one."""
    name = objective.name
    objective, targets = catalog.adapt(objective, subject.targets)
    subject = replace(subject, targets=targets)  # with any weights that the objective adds
    assert targets.label is not None
    if objective.outputs == "classes" and targets.label.ndim == 1:
        require_classes(targets.label, len(subject.link))
    function = objective._bind_values(targets, len(subject.link))
    if function is None:
        return None

    def by_rows(raw: Array) -> list[Score]:
        return [Score(name, subject.mean(name, function, subject.scored(raw), "raw score"), False)]

    def by_groups(raw: Array) -> list[Score]:
        raw, totals = subject.scored(raw), np.empty((1, len(group_bounds(targets)) - 1))
        function.run(raw, totals, totals, 0, 0, totals.size)
        size = targets.extra["weight"].sum() if "weight" in objective._arguments else raw.shape[1]
        return [Score(name, float(totals.sum() / size), False)]

    return by_groups if objective._kind == "group" else by_rows


def builtin_scorer(
    metric: BuiltinMetric, params: dict[str, Any], cutoffs: tuple[int, ...], subject: Subject
) -> Scorer:
    targets, width = subject.targets, len(subject.link)
    assert targets.label is not None
    params = {name: params.get(name, default) for name, default in metric.params.items()}
    catalog.check_parameters(metric.name, params)
    if metric.link and not subject.has_link:
        subject = replace(subject, link=(metric.link,) * width)
    if metric.link == "softmax":
        if width == 1:
            raise ValueError(f"The metric {metric.name!r} needs a model with one output per class.")
        require_classes(targets.label, width)
    elif width > 1 or targets.label.ndim > 1:
        return _flattened_scorer(metric, params, subject)
    if metric.labels:
        catalog.require_labels(targets, metric.labels, metric.name)
    if metric.rows is None:
        return _ordering_scorer(metric.name, params, cutoffs, subject)
    rows = row_scorer(metric.rows.with_params(**params), subject)
    if metric.name == "r2":
        return _r2_scorer(rows, targets.label, targets.weight)
    return lambda raw: [Score(metric.name, metric.finish(rows(raw)[0].value), False)]


def _r2_scorer(squared_error: Scorer, label: Array, weight: Array | None) -> Scorer:
    """A constant label scores 1 if it is hit exactly, and else 0."""
    deviations = label - np.average(label, weights=weight)
    variance = float(np.average(deviations**2, weights=weight)) if np.ptp(label) else 0.0

    def score(raw: Array) -> list[Score]:
        error = squared_error(raw)[0].value
        return [Score("r2", 1 - error / variance if variance else float(error == 0), True)]

    return score


def _flattened_scorer(metric: BuiltinMetric, params: dict[str, Any], subject: Subject) -> Scorer:
    """Score a model with an output for each column of a 2-D label, as if on one long column."""
    label, weight, width = subject.targets.label, subject.targets.weight, len(subject.link)
    assert label is not None
    if metric.rows is None or label.shape[1:] != (width,) or len(set(subject.link)) > 1:
        raise ValueError(
            f"The metric {metric.name!r} needs one prediction for each label, but the model has "
            f"{width} output(s) and the label has the shape {label.shape}. Use a metric for "
            "classes, or write one with @bj.metric."
        )
    if metric.name == "r2":  # the columns' means differ
        raise ValueError("The metric 'r2' needs one label per row, not a 2-D label. Use 'l2'.")
    long = Targets(label.T.ravel(), None if weight is None else np.tile(weight, width))
    inner = builtin_scorer(
        metric, params, (), Subject(subject.data, long, ("identity",), True, subject.pool)
    )
    return lambda raw: inner(apply_link(subject.link, subject.scored(raw)).reshape(1, -1))


def _ordering_scorer(
    name: str, params: dict[str, Any], cutoffs: tuple[int, ...], subject: Subject
) -> Scorer:
    if name == "auc_mu":
        return lambda raw: [
            Score(name, ordering.auc_mu(subject.targets, subject.scored(raw)), True)
        ]
    if name in ("auc", "average_precision"):
        if subject.pool.comm.size == 1:  # a cluster checks all its workers' labels together
            assert subject.targets.label is not None
            require_both_sides(subject.targets.label, name)
        function = getattr(ordering, name)
        return lambda raw: [Score(name, function(subject.targets, subject.scored(raw)[0]), True)]
    catalog.require_relevance(subject.targets, params["label_gain"], name)
    queries = ordering.Queries(subject.targets, params["label_gain"], cutoffs)
    at_cutoffs = queries.ndcg if name == "ndcg" else queries.mean_average_precision
    return lambda raw: [
        Score(f"{name}@{cutoff}", value, True)
        for cutoff, value in zip(cutoffs, at_cutoffs(subject.scored(raw)[0]), strict=True)
    ]


def require_both_sides(label: Array, name: str) -> None:
    """With classes such as 1 and 2, every model would get the best score."""
    low, high = label.min(), label.max()
    if low < high and (low > 0) == (high > 0):
        raise ValueError(
            f"The metric {name!r} tells labels above 0 from the rest, but these run from {low:g} "
            f"to {high:g}. Recode them as 0 and 1."
        )


def array_scorer(function: Callable[..., Any], subject: Subject) -> Scorer:
    """Call a LightGBM-style `f(preds, data)`."""
    name, function = prepare_array_function(function)

    def score(raw: Array) -> list[Score]:
        result = function(by_row(apply_link(subject.link, raw)), subject.data)
        try:
            results = result if isinstance(result, list) else [result]
            return [
                Score(str(title), float(value), bool(higher)) for title, value, higher in results
            ]
        except (TypeError, ValueError):
            raise LossError(
                f"The metric `{name}` must return (name, value, higher_is_better), "
                "or a list of those."
            ) from None

    return score
