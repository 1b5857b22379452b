"""One column of any dtype, read as numbers or as categories."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from boostjit._jit import Array

_NUMBERS = {"integer", "floating", "mixed-integer-float", "integer-na", "boolean", "decimal"}
_MOMENTS = {"datetime", "datetime64", "date"}
_DURATIONS = {"timedelta", "timedelta64"}


def is_categorical_dtype(column: Any) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def as_numbers(column: Any) -> Array | None:
    """Return a column's values with NaN for missing, times in seconds; None if it holds text."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return np.asarray(column)
    column = pd.Series(column, copy=False)
    if is_categorical_dtype(column):
        values = as_numbers(column.cat.categories)
        return None if values is None else np.append(values, np.nan)[column.cat.codes.to_numpy()]
    present = column.notna().to_numpy()
    if not present.any():
        return np.full(len(column), np.nan)
    kind = infer_dtype(column if present.all() else column[present], skipna=True)
    if kind in _NUMBERS:
        if column.dtype == object:
            column = column.where(present, np.nan)
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    if kind in _MOMENTS:
        return _seconds(pd.to_datetime(column, utc=True).to_numpy("datetime64[us]"), present)
    if kind in _DURATIONS:
        return _seconds(pd.to_timedelta(column).to_numpy("timedelta64[us]"), present)
    if kind == "complex":
        raise ValueError(f"Column {column.name!r} is complex. Split it into two real columns.")
    return None


def _seconds(microseconds: Array, present: Array) -> Array:
    return np.where(present, microseconds.view(np.int64) / 1e6, np.nan)


def factorize(column: Any) -> tuple[Array, Array]:
    """Return each row's position among the column's distinct values (-1: missing), and those.

    The values are int64, float64 or Python strings, so that they compare across containers.
    """
    if is_categorical_dtype(column):
        positions, values = column.cat.codes.to_numpy(), column.cat.categories
    else:
        if isinstance(column.dtype, np.dtype) and column.dtype.kind == "f":
            column = np.asarray(column, np.float64)
        try:
            positions, values = pd.factorize(column)
        except TypeError:
            raise TypeError(
                f"Column {column.name!r} holds lists or other containers, but each argument must "
                "be a string or a number. Spread them over several columns."
            ) from None
    if len(values) and infer_dtype(values) == "integer" and abs(values).max() < 2**63:
        return positions, np.asarray(values, np.int64)  # identifiers may not fit a float
    numbers = as_numbers(values)
    if numbers is not None:
        return positions, numbers.astype(np.float64)
    return positions, np.array([str(value) for value in values], dtype=object)
