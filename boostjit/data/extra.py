"""Validating the columns of `extra`, and noting which of them hold booleans or integers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from boostjit._errors import InputTypeError
from boostjit._jit import Array
from boostjit._warn import warn
from boostjit.data.columns import MAX_EXACT_INTEGER, Column, DictionaryColumn
from boostjit.data.containers import as_column, as_frame, frame_column
from boostjit.data.table import unique_names
from boostjit.data.targets import per_row, warn_if_misaligned


def read_extra(given: Any, num_rows: int, index: Any = None) -> dict[str, Any]:
    """Return the fields of `RowValues` that describe `extra`. `index` is the table's, if any."""
    extra = {}
    kinds = {}
    for name, values in _named_columns(given, index).items():
        extra[name] = per_row(values, f"extra {name!r}", num_rows)
        kinds[name] = _find_kind(name, values, extra[name])
    return {
        "extra": extra,
        "boolean_extra": frozenset(name for name in kinds if kinds[name] == "boolean"),
        "integer_extra": frozenset(name for name in kinds if kinds[name] == "integer"),
    }


def repeat_numbers(given: Any, num_rows: int) -> Any:
    """Return `extra` with each single number repeated for all rows."""
    if not isinstance(given, Mapping):
        return given
    return {
        name: np.full(num_rows, each) if np.isscalar(each) else each for name, each in given.items()
    }


def _named_columns(given: Any, index: Any) -> dict[str, Any]:
    if given is None:
        return {}
    if named := as_frame(given):
        warn_if_misaligned(given, "extra", index)
        frame, names = named
        return {name: frame_column(frame, p) for p, name in enumerate(unique_names(names))}
    if not isinstance(given, Mapping):
        raise InputTypeError("`extra` must be a DataFrame, or a dict from names to per-row values.")
    for name in given:
        warn_if_misaligned(given[name], f"extra[{name!r}]", index)
    return {str(name): given[name] for name in given}


def _find_kind(name: str, values: Any, floats: Array) -> str:
    """Return "boolean" or "integer" if `floats` holds such values exactly, and else "floating"."""
    column = _as_flat_column(values)
    if isinstance(column, DictionaryColumn):
        column = np.asarray(column.values)[column.codes[column.codes >= 0]]
    kind = infer_dtype(column)
    if kind == "integer" and (np.abs(floats) >= MAX_EXACT_INTEGER).any():
        _warn_if_merged(name, column, floats)
        return "floating"
    is_complete = not np.isnan(floats).any()
    return kind if kind in ("boolean", "integer") and is_complete else "floating"


def _as_flat_column(values: Any) -> Column:
    """Convert one value for each row to a `Column`, also from a table with a single column."""
    if named := as_frame(values):
        return frame_column(named[0], 0)
    column = values if isinstance(values, DictionaryColumn) else as_column(values)
    return column.ravel() if isinstance(column, np.ndarray) else column


def _warn_if_merged(name: str, integers: Column, floats: Array) -> None:
    if pd.Series(floats).nunique() < pd.Series(integers).nunique():
        warn(
            f"extra[{name!r}] has integers too large for a float, so different ones become equal. "
            "If they are identifiers, number them from 0 with pd.factorize(column)[0]."
        )
