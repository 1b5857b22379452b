"""Validating what a `Distribution` is built from, and what its methods are given."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from boostjit._errors import InputError, InputTypeError
from boostjit._jit import Array
from boostjit.data.targets import per_row
from boostjit.distributions import catalog
from boostjit.distributions.blocks import ScoredRows
from boostjit.objectives.catalog import builtin_of, check_columns, with_optional_column
from boostjit.objectives.optional_columns import EVENT
from boostjit.objectives.spec import ObjectiveSpec


def score_rows(
    objective: ObjectiveSpec, raw: Array, extra: Mapping[str, Array], num_threads: int
) -> ScoredRows:
    """Pair raw scores of shape (outputs, rows) with the columns that the objective reads."""
    catalog.require_distribution(objective, "predict_distribution")
    objective = with_optional_column(objective, extra)
    columns = {}
    for name in objective.extra_names:
        if name == EVENT:  # a distribution is that of the uncensored label
            columns[name] = np.ones(raw.shape[1])
        elif name in extra:
            columns[name] = extra[name]
        else:
            raise InputError(
                f"`{objective.name}` reads the column {name!r}, so its distribution depends on "
                f"that too. Pass extra={{{name!r}: ...}}."
            )
    if builtin_of(objective.source):
        check_columns(objective, columns)
    return ScoredRows(objective.source, raw, columns, num_threads)


def pair_with_labels(rows: ScoredRows, y: Any) -> tuple[ScoredRows, Array]:
    """Return as many rows as labels, by repeating a single label or a single row."""
    if np.ndim(y) == 0:
        return rows, np.repeat(per_row([y], "label y", 1), rows.num_rows)
    if rows.num_rows == 1:
        rows = rows.take(np.zeros(len(y), np.intp))
    return rows, per_row(y, "label y", rows.num_rows)


def read_levels(q: Any, num_rows: int) -> Array:
    """Return the probabilities `q` in the shape (rows, levels)."""
    try:
        levels = np.atleast_1d(np.asarray(q, np.float64))
    except (TypeError, ValueError):
        raise InputTypeError(f"q must be a probability or a list of them, not {q!r}.") from None
    is_valid = (levels >= 0) & (levels <= 1)
    if not is_valid.all():
        raise InputError(f"q must be from 0 to 1, not {levels[~is_valid][0]:g}.")
    if levels.shape[:-1] not in ((), (1,), (num_rows,)):
        raise InputError(
            f"q has the shape {levels.shape}. Give a number, a list, or a list for each of the "
            f"{num_rows} rows."
        )
    return np.broadcast_to(levels, (num_rows, levels.shape[-1]))


def read_seed(random_state: Any) -> int:
    """Return a seed that is drawn from `random_state`."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**62, dtype=np.int64))
    try:
        return int(np.random.default_rng(random_state).integers(2**62))
    except (TypeError, ValueError):
        raise InputError(
            f"random_state must be an integer of 0 or more, or a Generator, not {random_state!r}."
        ) from None


def read_rows(selection: Any, num_rows: int) -> slice | Array:
    """Return a slice or the positions for an index into the rows. NumPy checks their range."""
    if isinstance(selection, slice):
        return selection
    rows = np.array([selection] if isinstance(selection, numbers.Integral) else selection)
    if rows.ndim != 1 or (rows.dtype.kind not in "iub" and rows.size):
        raise InputTypeError(
            f"Select rows by a position, a slice, a list of positions or a mask, not {selection!r}."
            " The parameters are in `params`."
        )
    if rows.dtype != bool:
        return rows.astype(np.intp)
    if len(rows) != num_rows:
        raise IndexError(f"The mask has {len(rows)} values, but there are {num_rows} rows.")
    return np.flatnonzero(rows)
