"""The one interface through which any kind of metric is evaluated, on one machine or many."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import Communicator, ThreadPool
from boostjit.data.dataset import Dataset
from boostjit.data.targets import Targets
from boostjit.metrics.metric import Metric
from boostjit.objectives.function import function_spec
from boostjit.objectives.links import Link, apply_inverse_link
from boostjit.objectives.spec import ObjectiveSpec


class MetricValue(NamedTuple):
    name: str
    value: float
    higher_is_better: bool


# Takes the raw scores of all of a set's rows, of shape (outputs, rows).
Scorer = Callable[[Array], list[MetricValue]]


@dataclass(frozen=True)
class EvalSet:
    """This worker's rows of a set to evaluate on, with the link of the model to evaluate."""

    dataset: Dataset | None  # None on a worker that has none of the set's rows
    targets: Targets  # of the rows of positive weight
    link: Link
    has_declared_link: bool  # False if the objective declared none
    pool: ThreadPool
    objective: ObjectiveSpec | None = None  # the model's, for the metrics of its distribution

    @property
    def num_outputs(self) -> int:
        return len(self.link)

    def with_link(self, name: str) -> "EvalSet":
        return replace(self, link=(name,) * self.num_outputs)

    def used_scores(self, raw: Array) -> Array:
        """Return the raw scores of the rows of positive weight."""
        rows = self.targets.row_numbers
        return raw if rows is None else np.ascontiguousarray(raw[:, rows])

    def predictions(self, raw: Array) -> Array:
        """Return the predictions for the rows of positive weight."""
        return apply_inverse_link(self.link, self.used_scores(raw))


class Reduction(enum.Enum):
    """How a metric's value over all workers' rows is obtained. All the ways are exact."""

    # Each worker scores its own rows, and the values are averaged, weighted by `total_weight`.
    WEIGHTED_MEAN = enum.auto()
    # The scorer itself communicates. Every worker calls it, even one without rows.
    COLLECTIVE = enum.auto()
    # The metric needs all rows on one machine, so a cluster refuses it.
    UNSUPPORTED = enum.auto()


class MetricSpec(ABC):
    """A metric with its parameter values, not yet bound to data."""

    name: str

    @property
    @abstractmethod
    def reduction(self) -> Reduction:
        """How it is reduced over workers. There is no default, since a wrong one is silent."""

    @abstractmethod
    def make_scorer(self, rows: EvalSet) -> Scorer:
        """Validate the metric against `rows`, and return a function that scores them."""

    @property
    def params(self) -> dict[str, Any]:
        return {}

    @property
    def works_on_groups(self) -> bool:
        return False

    @property
    def variant(self) -> Hashable:
        """Whatever tells apart two metrics of the same name and parameters."""
        return None

    def total_weight(self, rows: EvalSet) -> float:
        """Return the denominator of a `WEIGHTED_MEAN` metric's value on this worker's rows."""
        return float(rows.targets.weight_or_ones().sum())

    def bind(self, rows: EvalSet) -> Scorer:
        """Return a function that gives the metric over all workers' rows."""
        comm = rows.pool.comm
        if comm.size == 1 or self.reduction is Reduction.COLLECTIVE:
            return self.make_scorer(rows)
        assert self.reduction is Reduction.WEIGHTED_MEAN
        if rows.dataset is None:
            return _mean_over_workers(lambda raw: [], 0.0, comm)
        return _mean_over_workers(self.make_scorer(rows), self.total_weight(rows), comm)


class DecoratedMetricSpec(MetricSpec):
    """A metric that `@bj.metric` or `@bj.group_metric` made."""

    def __init__(self, metric: Metric) -> None:
        self.name = metric.name
        self._function = function_spec(metric)
        self._higher_is_better = metric.higher_is_better

    @property
    def params(self) -> dict[str, Any]:
        return self._function.params

    @property
    def variant(self) -> Hashable:
        return self._function.function


def _mean_over_workers(local_scorer: Scorer, local_weight: float, comm: Communicator) -> Scorer:
    def score(raw: Array) -> list[MetricValue]:
        gathered = comm.allgather((local_scorer(raw), local_weight))
        by_worker = [scores for scores, weight in gathered if weight]
        weights = [weight for _, weight in gathered if weight]
        values = [[each.value for each in scores] for scores in by_worker]
        means = np.average(values, axis=0, weights=weights).tolist()
        return [each._replace(value=mean) for each, mean in zip(by_worker[0], means, strict=True)]

    return score
