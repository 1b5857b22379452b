"""Splitting rows for cross-validation, early stopping and target encoding.

Every splitter keeps a Dataset's groups whole. It therefore assigns *units*: the groups if there
are any, and otherwise the rows.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._jit.random import uniforms
from boostjit.data.dataset import Dataset
from boostjit.params import check_integer


class Fold(NamedTuple):
    train: Array  # ascending row positions
    test: Array


class _Units(NamedTuple):
    num_rows: int
    group_sizes: Array | None

    @property
    def size(self) -> int:
        return self.num_rows if self.group_sizes is None else len(self.group_sizes)

    def to_rows(self, values: Array) -> Array:
        """Turn a value for each unit into a value for each row."""
        return values if self.group_sizes is None else np.repeat(values, self.group_sizes)


def make_folds(
    dataset: Dataset,
    folds: Any = None,
    nfold: int = 5,
    *,
    strata: Array | None = None,
    shuffle: bool = True,
    seed: int = 0,
) -> list[Fold]:
    """Return the folds that `cv`'s arguments describe. `strata` are classes to balance, if any."""
    units = _Units(dataset.num_data(), dataset.get_group())
    if folds is None:
        return _k_fold(units, nfold, strata, shuffle, seed)
    if isinstance(folds, str):
        if folds != "time":
            raise ValueError(
                f"folds must be 'time', a splitter or (train, test) pairs, not {folds!r}."
            )
        return _time_ordered(units, nfold)
    if hasattr(folds, "split"):
        folds = _run_splitter(folds, units, dataset.get_label())
    return _validate_pairs(folds, units.num_rows)


def _k_fold(
    units: _Units, nfold: int, strata: Array | None, shuffle: bool, seed: int
) -> list[Fold]:
    num_parts = _count_parts(units, nfold)
    order = np.arange(units.size)
    if shuffle:
        order = np.random.RandomState(check_integer(seed, "seed") % 2**32).permutation(units.size)

    part_of_unit = np.empty(units.size, np.intp)
    if strata is not None and units.group_sizes is None:
        order = order[np.argsort(strata[order], kind="stable")]
        # Round-robin assignment gives each fold its share of each class. Sorting within the class
        # then makes that share contiguous, as it should be without shuffling.
        parts = np.arange(units.size) % num_parts
        part_of_unit[order] = parts[np.lexsort((parts, strata[order]))]
    else:
        part_of_unit[order] = _equal_parts(units.size, num_parts)

    part = units.to_rows(part_of_unit)
    return [Fold(np.flatnonzero(part != k), np.flatnonzero(part == k)) for k in range(num_parts)]


def _time_ordered(units: _Units, nfold: int) -> list[Fold]:
    """Cut the rows into `nfold` + 1 parts, and test each but the first on all those before it."""
    num_parts = _count_parts(units, nfold, extra_parts=1)
    part = units.to_rows(_equal_parts(units.size, num_parts))
    return [Fold(np.flatnonzero(part < k), np.flatnonzero(part == k)) for k in range(1, num_parts)]


def _count_parts(units: _Units, nfold: int, extra_parts: int = 0) -> int:
    num_parts = check_integer(nfold, "nfold") + extra_parts
    if not 2 <= num_parts <= units.size:
        kind = "rows" if units.group_sizes is None else "groups"
        raise ValueError(
            f"nfold is {nfold}. It must be at least 2, and fit the {units.size} {kind}."
        )
    return num_parts


def _equal_parts(size: int, num_parts: int) -> Array:
    return np.arange(size) * num_parts // size


def _run_splitter(splitter: Any, units: _Units, label: Array | None) -> Any:
    """Call a scikit-learn splitter, which needs the number of rows but no features."""
    placeholder = np.zeros((units.num_rows, 1))
    if units.group_sizes is None:
        return splitter.split(placeholder, label)
    return splitter.split(placeholder, label, groups=units.to_rows(np.arange(units.size)))


def _validate_pairs(pairs: Any, num_rows: int) -> list[Fold]:
    def as_positions(rows: Any) -> Array:
        rows = np.asarray(rows)
        is_mask = rows.shape == (num_rows,) and rows.dtype == bool
        return np.flatnonzero(rows) if is_mask else np.sort(rows)

    try:
        folds = [Fold(as_positions(train), as_positions(test)) for train, test in pairs]
    except (TypeError, ValueError):
        raise ValueError(
            "folds must be 'time', a scikit-learn splitter, or pairs of (train, test) row "
            "positions. For a splitter that needs groups, pass splitter.split(X, y, groups)."
        ) from None
    if not folds and isinstance(pairs, Iterator):
        raise ValueError(
            "folds is an empty iterator, probably used up by an earlier call. To use the same "
            "folds twice, keep them in a list: folds = list(splitter.split(X, y))."
        )
    if not folds:
        raise ValueError(
            "folds is empty. It needs at least one pair of (train, test) row positions."
        )
    return folds


def holdout_split(dataset: Dataset, fraction: float, seed: int, *, stratify: bool) -> Fold:
    """Hold out a random `fraction` of the units, or of each class. It may hold out none."""
    units = _Units(dataset.num_data(), dataset.get_group())
    strata = np.asarray(dataset.get_label(), np.intp) if stratify else np.zeros(units.size, np.intp)
    order = np.random.default_rng(seed % 2**64).permutation(units.size)
    is_held_out = np.zeros(units.size, bool)
    for stratum in range(strata.max() + 1):
        members = order[strata[order] == stratum]
        count = max(1, round(fraction * len(members)))
        count = min(count, len(members) - 1)  # training keeps every class
        is_held_out[members[:count]] = True
    is_test = units.to_rows(is_held_out)
    return Fold(np.flatnonzero(~is_test), np.flatnonzero(is_test))


def assign_folds(num_rows: int, group_sizes: Array | None, num_folds: int, key: int) -> Array:
    """Return a random fold number for each row. Groups are ignored if there are too few."""
    has_enough_groups = group_sizes is not None and len(group_sizes) >= num_folds
    units = _Units(num_rows, group_sizes if has_enough_groups else None)
    return units.to_rows(np.argsort(uniforms(key, units.size)) % num_folds)
