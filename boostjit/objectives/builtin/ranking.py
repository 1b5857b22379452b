"""Objectives for ordering the rows of a query."""

import math

import numpy as np

from boostjit._jit import Array
from boostjit.math import sigmoid
from boostjit.objectives.objective import group_objective

LABEL_GAIN = tuple(2.0**relevance - 1 for relevance in range(31))


@group_objective(link="identity")
def lambdarank(
    y: Array,
    raw: Array,
    lambdarank_truncation_level: int = 30,
    lambdarank_norm: bool = True,
    label_gain: tuple[float, ...] = LABEL_GAIN,
) -> tuple[Array, Array]:
    """A log loss on each pair of rows, weighted by what swapping them would do to NDCG.

    `lambdarank_norm` rescales gradients and hessians alike, so `check()` passes only without it.
    """
    size, top = len(y), min(len(y), int(lambdarank_truncation_level))
    grad, hess, gain, discount = np.zeros(size), np.zeros(size), np.empty(size), np.empty(size)
    for i in range(size):
        gain[i], discount[i] = label_gain[int(y[i])], 1 / math.log2(i + 2)
    ideal, ranking = np.argsort(-gain, kind="mergesort"), np.argsort(-raw, kind="mergesort")
    best_dcg = 0.0
    for i in range(top):
        best_dcg += gain[ideal[i]] * discount[i]
    scores_differ = raw[ranking[0]] != raw[ranking[-1]]

    total = 0.0
    for i in range(top if best_dcg > 0 else 0):
        for j in range(i + 1, size):
            one, other = ranking[i], ranking[j]
            if y[one] == y[other]:
                continue
            better, worse = (one, other) if y[one] > y[other] else (other, one)
            lead = raw[better] - raw[worse]
            stake = (gain[better] - gain[worse]) * (discount[i] - discount[j]) / best_dcg
            if lambdarank_norm and scores_differ:
                stake /= 0.01 + abs(lead)
            misordered = sigmoid(-lead)
            grad[better] -= stake * misordered
            grad[worse] += stake * misordered
            hess[better] += stake * misordered * (1 - misordered)
            hess[worse] += stake * misordered * (1 - misordered)
            total += 2 * stake * misordered
    # Without this, long queries would outweigh short ones.
    factor = math.log2(1 + total) / total if lambdarank_norm and total > 0 else 1.0
    return grad * factor, hess * factor
