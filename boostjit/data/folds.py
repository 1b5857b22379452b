"""Which rows each fold of a cross-validation trains and tests on."""

from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit.config import TrainConfig
from boostjit.data.dataset import Dataset
from boostjit.objectives.objective import Objective
from boostjit.params import whole_number

Fold = tuple[Array, Array]


def is_classification(config: TrainConfig, label: Array) -> bool:
    objective = config.objective if isinstance(config.objective, Objective) else None
    if label.ndim > 1:
        return False
    if (config.settings.num_class or 1) > 1 or (objective and objective.outputs == "classes"):
        return True
    may_be_binary = objective is None or objective.link in ("logit", None)
    return may_be_binary and bool(np.isin(label, (0, 1)).all() or np.isin(label, (-1, 1)).all())


def make_folds(
    data: Dataset, folds: Any, nfold: int, strata: Array | None, shuffle: bool, seed: int
) -> list[Fold]:
    """Groups are always kept whole. `strata` are the classes to spread evenly, if there are any."""
    sizes = data.get_group()
    group_of_row = None if sizes is None else np.repeat(np.arange(len(sizes)), sizes)
    if hasattr(folds, "split") and not isinstance(folds, str):
        groups = {} if group_of_row is None else {"groups": group_of_row}
        folds = folds.split(np.zeros((data.num_data(), 1)), data.get_label(), **groups)
    if folds is not None and not isinstance(folds, str):
        return _check_given(folds, data.num_data())
    if folds not in (None, "time"):
        raise ValueError(f"folds must be 'time', a splitter or (train, test) pairs, not {folds!r}.")

    count, units = (data.num_data(), "rows") if sizes is None else (len(sizes), "groups")
    parts = whole_number(nfold, "nfold") + (folds == "time")
    if not 2 <= parts <= count:
        raise ValueError(f"nfold is {nfold}. It must be at least 2, and fit the {count} {units}.")
    order = np.arange(count)
    if shuffle and folds is None:
        order = np.random.RandomState(whole_number(seed, "seed") % 2**32).permutation(count)
    part_of = np.empty(count, np.intp)
    if strata is not None and sizes is None and folds is None:
        order = order[np.argsort(strata[order], kind="stable")]
        # Dealing in turn gives each fold its share of a class; sorting keeps that share in one run.
        turns = np.arange(count) % parts
        part_of[order] = turns[np.lexsort((turns, strata[order]))]
    else:
        part_of[order] = np.arange(count) * parts // count
    part_of = part_of if group_of_row is None else part_of[group_of_row]
    if folds == "time":
        return [
            (np.flatnonzero(part_of < k), np.flatnonzero(part_of == k)) for k in range(1, parts)
        ]
    return [(np.flatnonzero(part_of != k), np.flatnonzero(part_of == k)) for k in range(parts)]


def _check_given(folds: Any, num_rows: int) -> list[Fold]:
    def positions(rows: Any) -> Array:
        rows = np.asarray(rows)
        return (
            np.flatnonzero(rows)
            if rows.shape == (num_rows,) and rows.dtype == bool
            else np.sort(rows)
        )

    try:
        pairs = [(positions(train), positions(test)) for train, test in folds]
    except (TypeError, ValueError):
        pairs = []
    if not pairs:
        raise ValueError(
            "folds must be 'time', a scikit-learn splitter, or pairs of (train, test) row "
            "positions. For a splitter that needs groups, pass splitter.split(X, y, groups)."
        )
    return pairs
