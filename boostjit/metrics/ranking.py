"""NDCG and mean average precision, as means over queries."""

from collections.abc import Sequence

import numpy as np

from boostjit._jit import Array
from boostjit.data.targets import Targets


class Queries:
    """The queries of a set, which can be scored at several cut-offs.

    As in LightGBM, a query without a relevant row scores 1. A query's weight is the mean of its
    rows' weights.
    """

    def __init__(
        self, targets: Targets, label_gain: Sequence[float], cutoffs: Sequence[int]
    ) -> None:
        sizes = targets.group
        assert sizes is not None
        self._cutoffs = cutoffs
        self._starts = np.cumsum(sizes) - sizes
        self._query_of_row = np.repeat(np.arange(len(sizes)), sizes)
        # Each row's position within its query, from 0.
        self._position = np.arange(targets.num_rows) - self._starts[self._query_of_row]
        self._weight = None if targets.weight is None else self._sum(targets.weight) / sizes
        self._is_relevant = (targets.label > 0.5).astype(np.float64)
        self._gain = np.asarray(label_gain, np.float64)[targets.label.astype(np.intp)]
        self._ideal_dcg = self._dcg(self._gain)

    def ndcg(self, scores: Array) -> list[float]:
        """Return the normalised discounted cumulative gain at each cut-off."""
        return list(map(self._mean_ratio, self._dcg(scores), self._ideal_dcg))

    def mean_average_precision(self, scores: Array) -> list[float]:
        """Return the mean average precision at each cut-off."""
        is_relevant = self._sorted_by(scores, self._is_relevant)
        hits = is_relevant.cumsum()
        hits_before_query = (hits - is_relevant)[self._starts]
        hits -= hits_before_query[self._query_of_row]
        precision = is_relevant * hits / (self._position + 1)
        num_relevant = self._sum(is_relevant)
        return [
            self._mean_ratio(self._sum_top(precision, cutoff), np.minimum(num_relevant, cutoff))
            for cutoff in self._cutoffs
        ]

    def _dcg(self, scores: Array) -> list[Array]:
        """Return each query's discounted cumulative gain, for each cut-off."""
        discounted = self._sorted_by(scores, self._gain) / np.log2(self._position + 2)
        return [self._sum_top(discounted, cutoff) for cutoff in self._cutoffs]

    def _sorted_by(self, scores: Array, values: Array) -> Array:
        """Sort `values` within each query, by descending score."""
        return np.asarray(values[np.lexsort((-scores, self._query_of_row))])

    def _sum(self, values: Array) -> Array:
        return np.add.reduceat(values, self._starts)

    def _sum_top(self, values: Array, cutoff: int) -> Array:
        return self._sum(values * (self._position < cutoff))

    def _mean_ratio(self, achieved: Array, ideal: Array) -> float:
        ratio = np.divide(achieved, ideal, out=np.ones(len(achieved)), where=ideal > 0)
        return float(np.average(ratio, weights=self._weight))
