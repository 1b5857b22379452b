"""One column of any dtype, read as numbers or as categories."""

import datetime
import decimal
import numbers
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from boostjit._jit import Array

# A NumPy array, one of pandas' arrays of nullable numbers or of text, or a `Coded`.
Column = Any

# Also as people write them: "1,5", "1 200.50", "$3", "15%".
_WRITTEN_NUMBER = re.compile(r"\s*[-+−]?[$€£]?(\d[\d,.' ]*|[.,]\d+)([eE][-+]?\d+)?\s*[%$€£]?\s*")
_TIMES = datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64, pd.Period


@dataclass(slots=True)
class Coded:
    """A column stored as positions in `values`, with -1 for missing."""

    codes: Array
    values: Any
    declared: bool = True  # the caller's dtype says "categories", not just "text"
    ordered: bool = False

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Any:
        codes = self.codes[rows]
        if isinstance(rows, int):
            return None if codes < 0 else self.values[codes]
        return Coded(codes, self.values, self.declared, self.ordered)


def is_declared_categorical(column: Column) -> bool:
    return isinstance(column, Coded) and column.declared


def holds_categories(column: Column, name: str) -> bool:
    if isinstance(column, Coded) or isinstance(column.dtype, pd.StringDtype):
        return True
    return column.dtype.kind not in "biufmM" and as_numbers(column, name) is None


def holds_times(column: Column) -> bool:
    """Tell times from numbers, in a column that `as_numbers` can read."""
    values = column.values if isinstance(column, Coded) else column
    if values.dtype.kind != "O":
        return values.dtype.kind in "mM"
    return isinstance(next((each for each in values if not pd.isna(each)), None), _TIMES)


def as_numbers(column: Column, name: str) -> Array | None:
    """Return a column's values with NaN for missing, times in seconds; None if it holds text."""
    if isinstance(column, Coded):
        positions, values = factorize(column, name)
        if values.dtype == object:
            return None if (positions >= 0).any() else np.full(len(column), np.nan)
        return np.asarray(np.append(values, np.nan)[positions])
    kind = column.dtype.kind
    if kind in "biuf":
        if isinstance(column, np.ndarray):
            return column
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    if kind in "mM":
        whole = column.astype(f"{kind}8[s]")  # in two parts, so that every unit rounds alike
        return np.asarray(whole.view(np.int64) + (column - whole) / np.timedelta64(1, "s"))
    if len(column) and isinstance(column[0], str):
        return None
    objects = np.asarray(column, object)
    present = pd.notna(objects)
    found = _objects_as_numbers(objects[present], name)
    if found is None:
        return None
    values = np.full(len(objects), np.nan)
    values[present] = found
    return values


def _objects_as_numbers(objects: Array, name: str) -> Any:
    types = set(map(type, objects))

    def all_are(*classes: type) -> bool:
        return all(issubclass(each, classes) for each in types)

    if types and all_are(datetime.timedelta, np.timedelta64):  # NumPy's counts as an integer
        return as_numbers(pd.to_timedelta(objects).to_numpy(), name)
    if all_are(numbers.Real, decimal.Decimal, np.bool_):
        try:
            return objects.astype(np.float64)
        except OverflowError:
            raise ValueError(f"Column {name!r} has a number too large for a float.") from None
    if all_are(pd.Period):
        return _objects_as_numbers(np.array([each.start_time for each in objects]), name)
    if all_are(datetime.date, np.datetime64):
        return as_numbers(pd.to_datetime(objects, utc=True).tz_convert(None).to_numpy(), name)
    if all_are(datetime.time):
        return [3600 * t.hour + 60 * t.minute + t.second + t.microsecond / 1e6 for t in objects]
    if all_are(numbers.Complex):
        raise ValueError(f"Complex data not supported. Split {name!r} into two real columns.")
    return None


def factorize(column: Column, name: str) -> tuple[Array, Array]:
    """Return each row's position among the column's values (-1: missing), and those values.

    They are int64, float64 or Python strings, so that they compare across containers. Two
    spellings of one value, such as 1 and "1" in a mixed column, may leave it there twice.
    """
    if isinstance(column, Coded):
        return _factorize_coded(column, name)
    if column.dtype.kind in "fmM":
        column = np.asarray(as_numbers(column, name), np.float64)
    elif isinstance(column, np.ndarray):
        if column.dtype.kind in "SUT":
            column = column.astype(object)
        elif not column.dtype.isnative:
            column = column.astype(column.dtype.newbyteorder())
    try:
        positions, values = pd.factorize(column)
    except (TypeError, ValueError):
        raise TypeError(
            f"Column {name!r} holds lists or other containers, but each argument must be a string "
            "or a number. Spread them over several columns."
        ) from None
    values = np.asarray(values)
    kind = infer_dtype(values) if len(values) else "empty"
    if kind == "string":
        return positions, values
    if kind == "integer" and values.min() >= -(2**63) and values.max() < 2**63:
        return positions, values.astype(np.int64)  # identifiers may not fit a float
    found = as_numbers(values, name)
    if kind == "integer" and len(np.unique(np.asarray(found, np.float64))) < len(values):
        raise ValueError(f"Column {name!r} has categories too large to tell apart. Make them text.")
    return positions, as_text(values) if found is None else found.astype(np.float64)


def _factorize_coded(column: Coded, name: str) -> tuple[Array, Array]:
    codes, values = column.codes, column.values
    if len(codes) < len(values) // 8:  # a few rows of a column with many categories
        used, codes = np.unique(np.append(codes, -1), return_inverse=True)
        codes, values = codes[:-1] - 1, values[used[1:]]
    positions, values = factorize(np.asarray(values), name)
    if len(values) == len(positions):
        return codes, values
    return np.append(positions, -1)[codes], values


def as_text(values: Array) -> Array:
    """Return the values as strings, in such a way that 1 and 1.0 stay equal."""

    def text(value: Any) -> str:
        if isinstance(value, bytes):
            return value.decode(errors="backslashreplace")
        is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
        return str(int(value) if is_whole else value)

    return np.array([text(value) for value in values.tolist()], object)


def are_written_numbers(texts: Array) -> Array:
    return np.array([_WRITTEN_NUMBER.fullmatch(text[:40]) is not None for text in texts], bool)
