"""Metrics over a validation set whose rows lie on several workers. None is an approximation."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import Communicator
from boostjit.config import TrainConfig
from boostjit.data.dataset import Dataset
from boostjit.data.targets import Targets
from boostjit.gbdt.evaluation import Evaluator, scorers_for
from boostjit.gbdt.trainer import Trainer
from boostjit.metrics.catalog import BuiltinMetric
from boostjit.metrics.scorers import Score, Scorer, require_both_sides
from boostjit.objectives import catalog
from boostjit.objectives.objective import Objective


class _Rows(NamedTuple):
    """A worker's rows of a set, which may be none."""

    targets: Targets
    label: Array
    weight: Array


def measures_of(config: TrainConfig, functions: list[Any]) -> list[Any]:
    """Return what `scorers_for` makes a scorer of, in its order."""
    objective = config.objective
    has_own = config.scores_own_loss and isinstance(objective, Objective) and objective._has_loss
    return [*([objective] if has_own else []), *config.metrics, *functions]


class ClusterEvaluator(Evaluator):
    """A set is None on a worker that has none of its rows."""

    def __init__(
        self, trainer: Trainer, sets: dict[str, Dataset | None], functions: list[Any]
    ) -> None:
        super().__init__(trainer, {}, None)
        measures, comm = measures_of(trainer.config, functions), trainer.pool.comm
        means = tuple(map(_mean_behind, trainer.config.metrics))
        for name, data in sets.items():
            if data is None:
                targets, raw = Targets(np.empty(0)), np.empty((trainer.forest.num_outputs, 0))
                own: list[Any] = [None] * len(measures)
            else:
                targets, raw = data._weighted_targets(), trainer.scores_of(data)
                own = scorers_for(replace(trainer.config, metrics=means), trainer, data, functions)
            assert targets.label is not None
            weight = np.ones(len(targets.label)) if targets.weight is None else targets.weight
            rows = _Rows(targets, targets.label, weight)
            for measure, scorer in zip(measures, own, strict=True):
                self._scorers.append((name, _shared(measure, scorer, rows, comm), raw))


def _mean_behind(metric: BuiltinMetric) -> BuiltinMetric:
    """Whatever a metric does to a mean comes after the workers' means are averaged."""
    return metric._replace(name="l2" if metric.name == "r2" else metric.name, finish=float)


def _shared(measure: Any, own: Scorer | None, rows: _Rows, comm: Communicator) -> Scorer:
    if not isinstance(measure, BuiltinMetric):
        return _averaged(own, _weight_of(measure, rows) if own else 0.0, float, comm)
    if measure.name in ("auc", "average_precision"):
        require_both_sides(_extremes(rows.label, comm), measure.name)
    if measure.name in ("auc", "average_precision", "auc_mu"):
        return lambda raw: [Score(measure.name, _ordering(measure.name, rows, raw, comm), True)]
    mean = _averaged(own, _weight_of(measure, rows) if own else 0.0, measure.finish, comm)
    if measure.name != "r2":
        return mean
    variance = _variance(rows, comm)
    return lambda raw: [
        Score("r2", 1 - error / variance if variance else float(error == 0), True)
        for _, error, _ in mean(raw)
    ]


def _averaged(
    own: Scorer | None, weight: float, finish: Callable[[float], float], comm: Communicator
) -> Scorer:
    def score(raw: Array) -> list[Score]:
        parts = [part for part in comm.allgather((own(raw) if own else [], weight)) if part[1]]
        lists, weights = zip(*parts, strict=True)
        means = np.average([[each.value for each in scores] for scores in lists], 0, weights)
        return [s._replace(value=finish(mean)) for s, mean in zip(lists[0], means, strict=True)]

    return score


def _weight_of(measure: Any, rows: _Rows) -> float:
    """Return what a worker's value of `measure` was divided by."""
    if isinstance(measure, BuiltinMetric) and measure.rows is None:
        sizes = rows.targets.group
        assert sizes is not None
        return float((rows.weight / np.repeat(sizes, sizes)).sum())
    if isinstance(measure, Objective) and measure._kind == "group":
        measure, targets = catalog.adapt(measure, rows.targets)
        is_weighted = "weight" in measure._arguments
        return float(targets.extra["weight"].sum() if is_weighted else len(rows.label))
    return float(rows.weight.sum())


def _extremes(label: Array, comm: Communicator) -> Array:
    """Return the lowest and the highest label of each worker that has any."""
    return np.concatenate(comm.allgather([label.min(), label.max()] if label.size else []))


def _variance(rows: _Rows, comm: Communicator) -> float:
    label, weight = rows.label, rows.weight
    if label.ndim > 1:
        raise ValueError("The metric 'r2' needs one label per row, not a 2-D label. Use 'l2'.")
    if not np.ptp(_extremes(label, comm)):
        return 0.0
    total, whole = comm.allreduce(np.array([(weight * label).sum(), weight.sum()]))
    return float(sum(comm.allgather((weight * (label - total / whole) ** 2).sum())) / whole)


def _ordering(name: str, rows: _Rows, raw: Array, comm: Communicator) -> float:
    label, weight, numbers = rows.label, rows.weight, rows.targets.row_numbers
    raw = raw if numbers is None else raw[:, numbers]
    if name != "auc_mu":
        return _area(name, raw[0], label > 0, weight, comm)
    classes = np.unique(np.concatenate(comm.allgather(np.unique(label)))).astype(int)
    areas = []
    for first, second in combinations(classes, 2):
        pair = np.flatnonzero((label == first) | (label == second))
        lead = raw[first, pair] - raw[second, pair]
        areas.append(_area("auc", lead, label[pair] == first, weight[pair], comm))
    return float(np.mean(areas or 1.0))


def _area(name: str, scores: Array, is_positive: Array, weight: Array, comm: Communicator) -> float:
    """Each worker takes a range of scores, and is sent the classes' weights at each score in it."""
    own = _merge(np.array([-scores, weight * is_positive, weight * ~is_positive]))
    marks = np.sort(np.concatenate(comm.allgather(own[0, :: 1 + own.shape[1] // 64])))
    borders = marks[np.arange(1, comm.size) * len(marks) // comm.size]
    dealt = comm.alltoall(np.split(own, own[0].searchsorted(borders), axis=1))
    _, positives, negatives = _merge(np.concatenate(dealt, axis=1))

    totals = np.array(comm.allgather((positives.sum(), negatives.sum())))
    above, (all_positives, all_negatives) = totals[: comm.rank].sum(axis=0), totals.sum(axis=0)
    hits, misses = above[0] + positives.cumsum(), above[1] + negatives.cumsum()
    if name == "auc":
        terms, whole = negatives * (hits - positives / 2), all_positives * all_negatives
    else:
        terms, whole = positives * hits / (hits + misses), all_positives
    return float(sum(comm.allgather(terms.sum())) / whole) if whole else 1.0


def _merge(table: Array) -> Array:
    """Sort columns by their first row, and add up the other rows where that is equal."""
    keys, positions = np.unique(table[0], return_inverse=True)
    return np.array([keys, *(np.bincount(positions, row, len(keys)) for row in table[1:])])
