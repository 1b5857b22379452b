"""The kinds of built-in metric, each with its reduction over workers. `catalog` lists them."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit._parallel import Communicator
from boostjit.data.targets import Targets
from boostjit.metrics import auc, pointwise
from boostjit.metrics.custom import RowMetric
from boostjit.metrics.distributional import as_point_model, has_parameters, point_predictions
from boostjit.metrics.metric import Metric
from boostjit.metrics.ranking import Queries
from boostjit.metrics.spec import EvalSet, MetricSpec, MetricValue, Reduction, Scorer
from boostjit.objectives import catalog
from boostjit.objectives.builtin.ranking import LABEL_GAIN
from boostjit.objectives.parameter_rules import check_parameters
from boostjit.objectives.spec import require_classes
from boostjit.params import parsers


@dataclass(frozen=True)
class BuiltinMetric(MetricSpec):
    """A metric that `params["metric"]` can name."""

    name: str
    aliases: str  # separated by spaces

    def configured(self, params: Mapping[str, Any], eval_at: tuple[int, ...]) -> Self:
        """Return this metric with those of `params` that are its own, and with these cut-offs."""
        return self

    @property
    def scores_one_number(self) -> bool:
        """Whether it needs one prediction for each label."""
        return True

    @property
    def quantile(self) -> float | None:
        """Which quantile of a distribution it scores. None means the mean."""
        return None

    def bind(self, rows: EvalSet) -> Scorer:
        rows.targets.require_finite_label(self.name)
        if not (self.scores_one_number and has_parameters(rows)):
            return super().bind(rows)
        score = super().bind(as_point_model(rows))
        return lambda raw: score(point_predictions(rows, raw, self.quantile))

    def _require_one_output(self, rows: EvalSet) -> None:
        if rows.num_outputs > 1 or rows.targets.label.ndim > 1:
            raise self._shape_error(rows)

    def _shape_error(self, rows: EvalSet) -> ValueError:
        return InputError(
            f"The metric {self.name!r} needs one prediction for each label, but the model has "
            f"{rows.num_outputs} output(s) and the label has the shape "
            f"{rows.targets.label.shape}. Use a metric for classes, or write one with @bj.metric."
        )

    def _require_classes(self, rows: EvalSet) -> None:
        is_per_class = rows.objective is not None and rows.objective.has_output_per_class
        if rows.num_outputs == 1 or (has_parameters(rows) and not is_per_class):
            raise InputError(f"The metric {self.name!r} needs a model with one output per class.")
        require_classes(rows.targets.label, rows.num_outputs)


@dataclass(frozen=True)
class PointwiseMetric(BuiltinMetric):
    """The weighted mean of a function of one row."""

    function: Metric
    link: str | None = None  # assumed if the objective declares none
    labels: catalog.LabelRule | None = None

    reduction = Reduction.WEIGHTED_MEAN

    @property
    def params(self) -> dict[str, Any]:
        return self.function.params

    @property
    def scores_one_number(self) -> bool:
        return self.link != "softmax"

    @property
    def quantile(self) -> float | None:
        return self.params["alpha"] if self.name == "quantile" else None

    def configured(self, params: Mapping[str, Any], eval_at: tuple[int, ...]) -> Self:
        own = {name: params[name] for name in self.params if name in params}
        return replace(self, function=self.function.with_params(**own))

    def make_scorer(self, rows: EvalSet) -> Scorer:
        check_parameters(self.name, self.params)
        if self.link and not rows.has_declared_link:
            rows = rows.with_link(self.link)
        if self.link == "softmax":
            self._require_classes(rows)
        elif rows.num_outputs > 1 or rows.targets.label.ndim > 1:
            return self._make_flattened_scorer(rows)
        if self.labels:
            catalog.require_labels(rows.targets, self.labels, self.name)
        mean = RowMetric(self.function).make_scorer(rows)
        top_k = self.params.get("multi_error_top_k", 1)
        name = self.name if top_k == 1 else f"{self.name}@{top_k:g}"
        return lambda raw: [MetricValue(name, mean(raw)[0].value, False)]

    def _make_flattened_scorer(self, rows: EvalSet) -> Scorer:
        """Score a model with an output for each column of a 2-D label, as if on one long column."""
        label = rows.targets.label
        if label.shape[1:] != (rows.num_outputs,) or len(set(rows.link)) > 1:
            raise self._shape_error(rows)
        weight = rows.targets.weight
        if weight is not None:
            weight = np.tile(weight, rows.num_outputs)
        targets = Targets(label.T.ravel(), weight)
        score = self.make_scorer(EvalSet(rows.dataset, targets, ("identity",), True, rows.pool))
        return lambda raw: score(rows.predictions(raw).reshape(1, -1))


class ExposureMetric(PointwiseMetric):
    """The plain mean of a function of one row, which takes the row's weight as its exposure."""

    def total_weight(self, rows: EvalSet) -> float:
        return rows.targets.num_rows

    def make_scorer(self, rows: EvalSet) -> Scorer:
        self._require_one_output(rows)
        targets = catalog.weights_as_exposure(rows.targets)
        extra = {"exposure": targets.weight_or_ones(), **targets.extra}
        return super().make_scorer(replace(rows, targets=replace(targets, extra=extra)))


def _mean_squared_error(name: str, rows: EvalSet) -> Callable[[Array], float]:
    """Return a function of the raw scores that gives the mean over all workers' rows."""
    score = PointwiseMetric(name, "", pointwise.l2).bind(rows)
    return lambda raw: score(raw)[0].value


class RootMeanSquaredError(BuiltinMetric):
    """The square root of the mean squared error, taken after the workers' means are averaged."""

    reduction = Reduction.COLLECTIVE

    def make_scorer(self, rows: EvalSet) -> Scorer:
        mean_squared_error = _mean_squared_error(self.name, rows)
        return lambda raw: [MetricValue(self.name, math.sqrt(mean_squared_error(raw)), False)]


class RSquared(BuiltinMetric):
    """The coefficient of determination. A constant label scores 1 if it is hit exactly, else 0."""

    reduction = Reduction.COLLECTIVE

    def make_scorer(self, rows: EvalSet) -> Scorer:
        mean_squared_error = _mean_squared_error(self.name, rows)
        if rows.targets.label.ndim > 1:  # the columns' means differ
            raise InputError("The metric 'r2' needs one label per row, not a 2-D label. Use 'l2'.")
        variance = _label_variance(rows.targets, rows.pool.comm)

        def score(raw: Array) -> list[MetricValue]:
            error = mean_squared_error(raw)
            value = 1 - error / variance if variance else float(error == 0)
            return [MetricValue(self.name, value, True)]

        return score


@dataclass(frozen=True)
class BinaryCurveMetric(BuiltinMetric):
    """AUC or average precision, which tell the labels above 0 from the rest."""

    area: Callable[[Array, Array, Array, Communicator], float]

    reduction = Reduction.COLLECTIVE

    def make_scorer(self, rows: EvalSet) -> Scorer:
        self._require_one_output(rows)
        comm = rows.pool.comm
        low, high = _label_range(rows.targets.label, comm)
        if low < high and (low > 0) == (high > 0):  # every model would get the best score
            raise InputError(
                f"The metric {self.name!r} tells labels above 0 from the rest, but these run from "
                f"{low:g} to {high:g}. Recode them as 0 and 1."
            )
        is_positive = rows.targets.label > 0
        weight = rows.targets.weight_or_ones()

        def score(raw: Array) -> list[MetricValue]:
            value = self.area(rows.used_scores(raw)[0], is_positive, weight, comm)
            return [MetricValue(self.name, value, True)]

        return score


@dataclass(frozen=True)
class AucMu(BuiltinMetric):
    """The mean AUC over all pairs of classes."""

    costs: Any = ()  # auc_mu_weights

    reduction = Reduction.COLLECTIVE
    scores_one_number = False

    @property
    def params(self) -> dict[str, Any]:
        return {"auc_mu_weights": self.costs}

    def configured(self, params: Mapping[str, Any], eval_at: tuple[int, ...]) -> Self:
        return replace(self, costs=params.get("auc_mu_weights", self.costs))

    def _cost_matrix(self, num_classes: int) -> Array | None:
        if parsers.is_empty(self.costs):
            return None
        try:
            costs = np.array(self.costs, np.float64).reshape(num_classes, num_classes)
        except (TypeError, ValueError):
            costs = np.zeros((num_classes, num_classes))
        is_own = np.eye(num_classes, dtype=bool)
        if not (((costs > 0) & (costs < np.inf)) | is_own).all():
            raise InputError(
                f"auc_mu_weights must list the {num_classes} × {num_classes} costs of taking one "
                "class for another, row by row. All but the diagonal must be above 0."
            )
        return np.where(is_own, 0.0, costs)

    def make_scorer(self, rows: EvalSet) -> Scorer:
        self._require_classes(rows)
        weight = rows.targets.weight_or_ones()
        costs = self._cost_matrix(rows.num_outputs)

        def score(raw: Array) -> list[MetricValue]:
            is_ordinal = rows.link[0] == "cumulative_logit"  # its raw scores aren't the classes'
            scores = rows.predictions(raw) if is_ordinal else rows.used_scores(raw)
            value = auc.auc_mu(scores, rows.targets.label, weight, rows.pool.comm, costs)
            return [MetricValue(self.name, value, True)]

        return score


@dataclass(frozen=True)
class RankingMetric(BuiltinMetric):
    """The weighted mean over queries of a ranking metric, at each of several cut-offs."""

    at_cutoffs: Callable[[Queries, Array], list[float]]
    label_gain: Any = LABEL_GAIN
    eval_at: tuple[int, ...] = ()

    reduction = Reduction.WEIGHTED_MEAN
    works_on_groups = True

    @property
    def params(self) -> dict[str, Any]:
        return {"label_gain": self.label_gain}

    @property
    def variant(self) -> Hashable:
        return self.eval_at

    def configured(self, params: Mapping[str, Any], eval_at: tuple[int, ...]) -> Self:
        return replace(self, label_gain=params.get("label_gain", self.label_gain), eval_at=eval_at)

    def total_weight(self, rows: EvalSet) -> float:
        sizes = rows.targets.group
        assert sizes is not None
        return float((rows.targets.weight_or_ones() / np.repeat(sizes, sizes)).sum())

    def make_scorer(self, rows: EvalSet) -> Scorer:
        check_parameters(self.name, self.params)
        self._require_one_output(rows)
        catalog.require_relevance(rows.targets, self.label_gain, self.name)
        queries = Queries(rows.targets, self.label_gain, self.eval_at)

        def score(raw: Array) -> list[MetricValue]:
            values = self.at_cutoffs(queries, rows.used_scores(raw)[0])
            return [
                MetricValue(f"{self.name}@{cutoff}", value, True)
                for cutoff, value in zip(self.eval_at, values, strict=True)
            ]

        return score


def _label_range(label: Array, comm: Communicator) -> tuple[float, float]:
    """Return the lowest and the highest label on any worker."""
    local_extremes = [label.min(), label.max()] if label.size else []
    extremes = np.concatenate(comm.allgather(local_extremes))
    return extremes.min(), extremes.max()


def _label_variance(targets: Targets, comm: Communicator) -> float:
    """Return the weighted variance of all workers' labels, which is exactly 0 for a constant."""
    low, high = _label_range(targets.label, comm)
    if low == high:
        return 0.0
    weight = targets.weight_or_ones()
    total, total_weight = comm.allreduce(np.array([(weight * targets.label).sum(), weight.sum()]))
    squares = weight * (targets.label - total / total_weight) ** 2
    return float(sum(comm.allgather(squares.sum())) / total_weight)
