"""The arguments of `fit` as Datasets to train and to validate on."""

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit.data.dataset import Dataset
from boostjit.data.targets import warn_if_misaligned
from boostjit.sklearn.labels import class_numbers, weigh_classes


class Rows(NamedTuple):
    """One set of rows, as the caller gave it."""

    X: Any
    y: Any
    sample_weight: Any = None
    class_weight: Any = None
    init_score: Any = None
    group: Any = None
    extra: Any = None

    def to_dataset(self, classes: Array | None, **options: Any) -> Dataset:
        data = Dataset(
            self.X,
            self.y if classes is None else class_numbers(self.y, classes),
            weight=self.sample_weight,
            group=self.group,
            init_score=self.init_score,
            extra=self.extra,
            **options,
        )
        if classes is not None:
            warn_if_misaligned(self.y, "label", data._table.index)
        if self.class_weight is not None:
            data.set_weight(weigh_classes(self.class_weight, self.y, data.get_weight()))
        return data

    def repeats(self, training: "Rows") -> bool:
        """Tell whether these are the training rows, with no per-row values of their own."""
        others = zip(self[2:], training[2:], strict=True)
        is_same = self.X is training.X and self.y is training.y
        return is_same and all(mine is None or mine is theirs for mine, theirs in others)


def eval_rows(eval_set: Any, eval_X: Any, eval_y: Any, **per_set: Any) -> list[Rows]:
    """Each of `per_set` is a list with an item for each set, or a dict from sets' positions."""
    if eval_X is not None or eval_y is not None:
        tables, labels = (each if type(each) is tuple else (each,) for each in (eval_X, eval_y))
        if eval_set is not None or eval_X is None or eval_y is None or len(tables) != len(labels):
            raise ValueError("Give either eval_set, or both eval_X and eval_y for each set.")
        eval_set = list(zip(tables, labels, strict=True))
    is_one_pair = isinstance(eval_set, tuple) and not all(type(p) is tuple for p in eval_set)
    pairs = [eval_set] if is_one_pair else [] if eval_set is None else list(eval_set)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise TypeError("eval_set must be a list of pairs, such as [(X_valid, y_valid)].")
    columns = {name: _by_position(given, name, len(pairs)) for name, given in per_set.items()}
    return [
        Rows(X, y, **{name: given.get(at) for name, given in columns.items()})
        for at, (X, y) in enumerate(pairs)
    ]


def _by_position(given: Any, name: str, count: int) -> Mapping[int, Any]:
    given = (
        {} if given is None else dict(enumerate(given)) if type(given) in (list, tuple) else given
    )
    if not isinstance(given, Mapping) or not all(at in range(count) for at in given):
        raise ValueError(f"eval_{name} must be a list with an item for each of the {count} sets.")
    return given


def hold_out(data: Dataset, fraction: Any, seed: int, stratify: bool) -> tuple[Dataset, Dataset]:
    """Split at random into rows to train on and rows to validate on. Groups stay whole."""
    if not isinstance(fraction, numbers.Real) or not 0 < float(fraction) < 1:
        raise ValueError(f"validation_fraction must lie between 0 and 1, not {fraction!r}.")
    rows = data._rows_to_use()
    data = data if rows is None else data.subset(rows)
    sizes = data.get_group()
    count = data.num_data() if sizes is None else len(sizes)
    strata = np.asarray(data.get_label(), np.intp) if stratify else np.zeros(count, np.intp)

    order = np.random.default_rng(seed % 2**64).permutation(count)
    is_held = np.zeros(count, bool)
    for stratum in range(strata.max() + 1):
        members = order[strata[order] == stratum]
        wanted = max(1, round(float(fraction) * len(members)))
        is_held[members[: min(wanted, len(members) - 1)]] = True  # training keeps every class
    if not is_held.any():
        raise ValueError(
            "There are too few rows or groups to hold any out. Remove validation_fraction."
        )
    is_held = is_held if sizes is None else np.repeat(is_held, sizes)
    return data.subset(~is_held), data.subset(is_held)
