"""LightGBM's `pred_early_stop`: skipping the later rounds for rows whose class is clear."""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.data.table import Table
from boostjit.forest import predicting
from boostjit.forest.forest import Forest

# As in LightGBM, any other objective's predictions stay exact.
_OBJECTIVES = ("binary", "multiclass", "multiclassova", "lambdarank", "rank_xendcg")


class MarginRule(NamedTuple):
    """When a row skips the remaining rounds."""

    period: int  # the number of rounds between checks
    margin: float  # the lead of its best class over the next, in raw scores, that it must exceed


def raw_scores(
    forest: Forest, trees: range, table: Table, start: Array, pool: ThreadPool, stop: MarginRule
) -> Array:
    """Return what `predicting.raw_scores` does, with each row's rounds ending as `stop` says."""
    # Some of a random forest's rounds don't add up to a part of its score.
    if forest.objective_name not in _OBJECTIVES or forest.is_averaged:
        return predicting.raw_scores(forest, trees, table, start, pool)
    forest.predictor()  # packs all trees once, and not each batch on every call
    rows = np.arange(table.num_rows)
    batch_size = stop.period * forest.num_outputs
    # The loop runs even without trees, so that the table is checked.
    for first in range(0, max(1, len(trees)), batch_size):
        scores = np.ascontiguousarray(start[:, rows])
        batch = trees[first : first + batch_size]
        predicting.raw_scores(forest, batch, table.take(rows), scores, pool)
        start[:, rows] = scores
        rows = rows[_margins(scores) <= stop.margin]
        if not len(rows):
            break
    return start


def _margins(scores: Array) -> Array:
    """Return each row's lead of the best class. A single score s stands for s against −s."""
    if len(scores) == 1:
        return np.asarray(2 * np.abs(scores[0]))
    second, best = np.partition(scores, -2, axis=0)[-2:]
    return np.asarray(best - second)
