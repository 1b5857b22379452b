"""Built-in metrics that depend on the order of the predictions."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from boostjit._jit import Array
from boostjit.data.targets import Targets


def _by_threshold(targets: Targets, prediction: Array) -> tuple[Array, Array]:
    """Return the weight of positives and negatives at each distinct prediction, highest first."""
    assert targets.label is not None
    order = np.argsort(-prediction)
    ranked = prediction[order]
    starts = np.flatnonzero(np.append(True, ranked[1:] != ranked[:-1]))
    weight = np.ones(len(order)) if targets.weight is None else targets.weight[order]
    is_positive = targets.label[order] > 0
    return np.add.reduceat(weight * is_positive, starts), np.add.reduceat(
        weight * ~is_positive, starts
    )


def auc(targets: Targets, prediction: Array) -> float:
    """The chance that a positive outranks a negative. With one class only, it is 1."""
    positives, negatives = _by_threshold(targets, prediction)
    pairs = positives.sum() * negatives.sum()
    return float((negatives * (positives.cumsum() - positives / 2)).sum() / pairs) if pairs else 1.0


def auc_mu(targets: Targets, raw: Array) -> float:
    """The mean AUC of all pairs of classes that occur, each by the difference of its two scores."""
    label, weight = targets.label, targets.weight
    assert label is not None
    members = {int(each): np.flatnonzero(label == each) for each in np.unique(label)}
    areas = []
    for first, second in combinations(members, 2):
        rows = np.append(members[first], members[second])
        pair = Targets(label[rows] == first, None if weight is None else weight[rows])
        areas.append(auc(pair, raw[first, rows] - raw[second, rows]))
    return float(np.mean(areas or 1.0))


def average_precision(targets: Targets, prediction: Array) -> float:
    positives, negatives = _by_threshold(targets, prediction)
    if not positives.any():
        return 1.0
    precision = positives.cumsum() / (positives + negatives).cumsum()
    return float((positives * precision).sum() / positives.sum())


class Queries:
    """Ranking metrics. A query with nothing relevant scores 1, and weighs its rows' mean weight."""

    def __init__(
        self, targets: Targets, label_gain: Sequence[float], cutoffs: Sequence[int]
    ) -> None:
        assert targets.label is not None and targets.group is not None  # noqa: PT018
        sizes = targets.group
        self._cutoffs, self._starts = cutoffs, np.cumsum(sizes) - sizes
        self._query = np.repeat(np.arange(len(sizes)), sizes)
        self._rank = np.arange(len(self._query)) - self._starts[self._query]
        self._weight = None if targets.weight is None else self._sum(targets.weight) / sizes
        self._relevant = (targets.label > 0.5).astype(np.float64)
        self._gain = np.asarray(label_gain, np.float64)[targets.label.astype(np.intp)]
        self._best_dcg = self._dcg(self._gain)

    def _sum(self, values: Array) -> Array:
        return np.add.reduceat(values, self._starts)

    def _ranked(self, values: Array, prediction: Array) -> Array:
        return np.asarray(values[np.lexsort((-prediction, self._query))])

    def _dcg(self, prediction: Array) -> list[Array]:
        discounted = self._ranked(self._gain, prediction) / np.log2(self._rank + 2)
        return [self._sum(discounted * (self._rank < cutoff)) for cutoff in self._cutoffs]

    def _mean_share(self, reached: Array, possible: Array) -> float:
        share = np.divide(reached, possible, out=np.ones(len(reached)), where=possible > 0)
        return float(np.average(share, weights=self._weight))

    def ndcg(self, prediction: Array) -> list[float]:
        return list(map(self._mean_share, self._dcg(prediction), self._best_dcg))

    def mean_average_precision(self, prediction: Array) -> list[float]:
        relevant = self._ranked(self._relevant, prediction)
        hits = relevant.cumsum()
        hits -= (hits - relevant)[self._starts][self._query]
        precision, total = relevant * hits / (self._rank + 1), self._sum(relevant)
        return [
            self._mean_share(
                self._sum(precision * (self._rank < cutoff)), np.minimum(total, cutoff)
            )
            for cutoff in self._cutoffs
        ]
