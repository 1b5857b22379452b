"""The metrics `nll` and `crps`, which judge a whole predictive distribution."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit.distributions import pointwise
from boostjit.distributions.blocks import ScoredRows
from boostjit.distributions.catalog import require_distribution, support_of
from boostjit.metrics.builtin import BuiltinMetric
from boostjit.metrics.censoring import CensoringCurve
from boostjit.metrics.distributional import distributions_of, weighted_mean
from boostjit.metrics.spec import EvalSet, MetricValue, Reduction, Scorer
from boostjit.objectives import catalog
from boostjit.objectives.optional_columns import EVENT
from boostjit.objectives.spec import ObjectiveSpec


def reads_censoring(objective: ObjectiveSpec, extra: Mapping[str, Array]) -> bool:
    """Tell whether the objective is trained on censored labels, given these columns."""
    return EVENT in catalog.with_optional_column(objective, extra).extra_names


@dataclass(frozen=True)
class ScoringRule(BuiltinMetric):
    """The weighted mean of a score of each row's distribution and label."""

    # Whether `extra["event"]` marks censored rows even if the objective doesn't read it.
    assumes_censoring: bool = False

    reduction = Reduction.WEIGHTED_MEAN
    scores_one_number = False

    @abstractmethod
    def _score_rows(self, distributions: ScoredRows, label: Array, is_censored: Array) -> Array:
        """Return each row's score. A censored row's true label is above `label`."""

    @abstractmethod
    def _check_counts(self, rows: EvalSet) -> None:
        """Refuse labels that this rule can't score under a discrete distribution."""

    def make_scorer(self, rows: EvalSet) -> Scorer:
        assert rows.objective is not None
        require_distribution(rows.objective, f"The metric {self.name!r}")
        label = rows.targets.label
        if label.ndim > 1:
            raise InputError(f"The metric {self.name!r} needs one label per row, not a 2-D label.")
        if support_of(rows.objective, rows.num_outputs).is_discrete:
            self._check_counts(rows)
        is_censored = self._find_censored(rows)

        def score(raw: Array) -> list[MetricValue]:
            values = self._score_rows(distributions_of(rows, raw), label, is_censored)
            return [MetricValue(self.name, weighted_mean(self.name, values, rows, raw), False)]

        return score

    def _find_censored(self, rows: EvalSet) -> Array:
        assert rows.objective is not None
        extra = rows.targets.extra
        may_be_censored = self.assumes_censoring or reads_censoring(rows.objective, extra)
        if not (may_be_censored and rows.targets.num_rows):
            return np.zeros(rows.targets.num_rows, bool)
        if EVENT not in extra or not np.isin(extra[EVENT], (0, 1)).all():
            raise InputError(
                f"The metric {self.name!r} needs extra['event'] for `{rows.objective.name}`: 1 "
                "where the event was observed, and 0 where the row was censored."
            )
        return np.asarray(extra[EVENT] == 0)


class NegativeLogLikelihood(ScoringRule):
    """Minus the log density at the label, or for a censored row, minus the log survival."""

    def _score_rows(self, distributions: ScoredRows, label: Array, is_censored: Array) -> Array:
        values = np.empty(len(label))
        for mask, function in ((~is_censored, pointwise.logpdf), (is_censored, pointwise.logsf)):
            values[mask] = -function(distributions.take(np.flatnonzero(mask)), label[mask])
        return values

    def _check_counts(self, rows: EvalSet) -> None:
        catalog.require_labels(rows.targets, catalog.COUNTS, self.name)


@dataclass(frozen=True)
class RankedProbabilityScore(ScoringRule):
    """The continuous ranked probability score."""

    censoring: CensoringCurve | None = None  # of all workers' rows, if any of them is censored

    def bind(self, rows: EvalSet) -> Scorer:
        comm = rows.pool.comm
        is_censored = self._find_censored(rows)
        if self.censoring is not None or not any(comm.allgather(bool(is_censored.any()))):
            return super().bind(rows)
        local = (rows.targets.label, is_censored, rows.targets.weight_or_ones())
        columns = map(np.concatenate, zip(*comm.allgather(local), strict=True))
        return replace(self, censoring=CensoringCurve.estimate(*columns)).bind(rows)

    def _score_rows(self, distributions: ScoredRows, label: Array, is_censored: Array) -> Array:
        if self.censoring is None:
            return pointwise.crps(distributions, label)
        return self.censoring.crps(distributions, label, is_censored)

    def _check_counts(self, rows: EvalSet) -> None:
        if self.censoring is not None:
            raise InputError("The metric 'crps' can't score censored counts. Use 'nll'.")
