"""Reading one column of any dtype as numbers or as categories.

Functions that take a `name` use it only to name the column in error messages.
"""

import datetime
import decimal
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from boostjit._errors import InputError, InputTypeError
from boostjit._jit import Array

# A 1-D NumPy array, a pandas array of nullable numbers or of text, or a `DictionaryColumn`.
Column = Any

# Groups of NumPy's `dtype.kind`.
NUMERIC_KINDS = "biuf"  # bool, signed and unsigned integer, float
TIME_KINDS = "mM"  # timedelta, datetime
_TEXT_KINDS = "SUT"  # bytes, fixed-width and variable-width strings

_TIME_TYPES = (
    datetime.date,
    datetime.time,
    datetime.timedelta,
    np.datetime64,
    np.timedelta64,
    pd.Period,
)

# In an array that holds only strings, pandas 2 ignores everything after a string's first NUL.
_CUTS_STRINGS_SHORT = len(pd.unique(np.array(["\0a", "\0b"], object))) == 1

MAX_EXACT_INTEGER = 2**53  # a float64 holds every integer up to this one exactly

# If a dictionary has over this many categories for each row, the unused ones are dropped first.
_MAX_CATEGORIES_PER_ROW = 8


@dataclass(slots=True)
class DictionaryColumn:
    """A dictionary-encoded column, like a pandas `Categorical`."""

    codes: Array  # (rows,) signed integers: each row's position in `values`, or -1 if missing
    values: Any  # (values,) array or pandas Index: the dictionary
    declared: bool = True  # whether the user's dtype is categorical, rather than plain text
    ordered: bool = False  # whether the user's dtype says that `values` are in order
    is_order_known: bool = True  # False if the orders of Arrow's chunks don't add up to one

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Any:
        """Return one row's value (None if it is missing), or several rows as such a column."""
        codes = self.codes[rows]
        if isinstance(rows, int):
            return None if codes < 0 else self.values[codes]
        return DictionaryColumn(
            codes, self.values, self.declared, self.ordered, self.is_order_known
        )


def is_declared_categorical(column: Column) -> bool:
    """Return whether the user gave the column a categorical dtype."""
    return isinstance(column, DictionaryColumn) and column.declared


def holds_categories(column: Column, name: str) -> bool:
    """Return whether a column has a categorical or text dtype, or objects that aren't numbers."""
    if isinstance(column, DictionaryColumn) or isinstance(column.dtype, pd.StringDtype):
        return True
    if column.dtype.kind in NUMERIC_KINDS or column.dtype.kind in TIME_KINDS:
        return False
    return as_numbers(column, name) is None


def holds_times(column: Column) -> bool:
    """Return whether a column that `as_numbers` can read holds times rather than numbers."""
    values = column.values if isinstance(column, DictionaryColumn) else column
    if values.dtype.kind != "O":
        return values.dtype.kind in TIME_KINDS
    first_present = next((value for value in values if not pd.isna(value)), None)
    return isinstance(first_present, _TIME_TYPES)


def is_all_missing(column: Column) -> bool:
    """Return whether a column that isn't dictionary-encoded has no value at all."""
    return bool(pd.isna(column[:1]).all() and pd.isna(column).all())  # one row mostly settles it


def as_numbers(column: Column, name: str) -> Array | None:
    """Return a column as a numeric array, or None if it holds text.

    Missing values become NaN, and times become seconds. A numeric NumPy array is not copied.
    """
    if isinstance(column, DictionaryColumn):
        return _coded_as_numbers(column, name)
    kind = column.dtype.kind
    if kind in NUMERIC_KINDS:
        if isinstance(column, np.ndarray):
            return column
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    if kind in TIME_KINDS:
        return _times_as_seconds(column)
    if len(column) and isinstance(column[0], str):
        return None

    objects = np.asarray(column, object)
    is_present = pd.notna(objects)
    present_values = _objects_as_numbers(objects[is_present], name)
    if present_values is None:
        return None
    values = np.full(len(objects), np.nan)
    values[is_present] = present_values
    return values


def _coded_as_numbers(column: DictionaryColumn, name: str) -> Array | None:
    codes, values = factorize(column, name)
    if values.dtype != object:
        return np.asarray(np.append(values, np.nan)[codes])  # code -1 selects the NaN
    # The dictionary holds text, which doesn't matter if every row is missing.
    return None if (codes >= 0).any() else np.full(len(column), np.nan)


def _times_as_seconds(times: Array) -> Array:
    """Convert datetime64 or timedelta64 values to float seconds.

    Whole seconds and fractions are converted separately, so that every unit rounds alike.
    """
    whole_seconds = times.astype(f"{times.dtype.kind}8[s]")
    fractions = (times - whole_seconds) / np.timedelta64(1, "s")
    return np.asarray(whole_seconds.view(np.int64) + fractions)


def _objects_as_numbers(objects: Array, name: str) -> Any:
    """Convert Python objects, none missing, to numbers.

    Return None unless they are all real numbers, or all times of one kind.
    """
    types = set(map(type, objects))

    def all_are(*classes: type) -> bool:
        return all(issubclass(each, classes) for each in types)

    # Durations come before numbers, because np.timedelta64 counts as an integer.
    if types and all_are(datetime.timedelta, np.timedelta64):
        return as_numbers(pd.to_timedelta(objects).to_numpy(), name)
    if all_are(numbers.Real, decimal.Decimal, np.bool_):
        try:
            return objects.astype(np.float64)
        except OverflowError:
            raise InputError(f"Column {name!r} has a number too large for a float.") from None
    if all_are(pd.Period):
        return _objects_as_numbers(np.array([period.start_time for period in objects]), name)
    if all_are(datetime.date, np.datetime64):
        return as_numbers(pd.to_datetime(objects, utc=True).tz_convert(None).to_numpy(), name)
    if all_are(datetime.time):
        return [3600 * t.hour + 60 * t.minute + t.second + t.microsecond / 1e6 for t in objects]
    if all_are(numbers.Complex):
        raise InputError(f"Complex data not supported. Split {name!r} into two real columns.")
    return None


def factorize(column: Column, name: str) -> tuple[Array, Array]:
    """Return `(codes, values)` such that row i holds `values[codes[i]]`; code -1 means missing.

    The values are int64, float64 or Python strings, so that they compare equal across containers.
    They need not be distinct: 1 and "1" in a mixed column both become "1".
    """
    if isinstance(column, DictionaryColumn):
        return _factorize_dictionary(column, name)
    column = _as_hashable(column, name)
    try:
        codes, values = find_distinct(column)
    except (TypeError, ValueError):
        raise InputTypeError(
            f"Column {name!r} holds lists or other containers, but each argument must be a string "
            "or a number. Spread them over several columns."
        ) from None
    return codes, _normalize_categories(np.asarray(values), name)


def find_distinct(values: Column) -> tuple[Array, Any]:
    """Return what `pandas.factorize` does, but tell all different strings apart."""
    is_python_text = isinstance(values.dtype, pd.StringDtype) and values.dtype.storage == "python"
    if not (_CUTS_STRINGS_SHORT and (values.dtype == object or is_python_text)):
        codes, distinct = pd.factorize(values)
        return codes, distinct
    # With one value that isn't a string, pandas compares Python objects.
    codes, distinct = pd.factorize(np.append(np.asarray(values, object), np.array([None])))
    return codes[:-1], distinct


def _factorize_dictionary(column: DictionaryColumn, name: str) -> tuple[Array, Array]:
    """Factorize only a column's dictionary, and translate the rows' codes to match."""
    codes = column.codes
    dictionary = column.values
    if len(codes) < len(dictionary) // _MAX_CATEGORIES_PER_ROW:
        # Keep only the values in use. The appended -1 makes sure that "missing" sorts first.
        used, inverse = np.unique(np.append(codes, -1), return_inverse=True)
        codes = inverse[:-1] - 1
        dictionary = dictionary[used[1:]]
    new_codes, values = factorize(np.asarray(dictionary), name)
    if len(values) == len(dictionary):  # none was missing or repeated, so the codes still apply
        return codes, values
    return recode(codes, new_codes), values


def _as_hashable(column: Column, name: str) -> Column:
    """Return a column in a dtype that `pandas.factorize` accepts, with times as seconds."""
    kind = column.dtype.kind
    if kind == "f" or kind in TIME_KINDS:
        return np.asarray(as_numbers(column, name), np.float64)
    if isinstance(column, np.ndarray):
        if kind in _TEXT_KINDS:
            return column.astype(object)
        if not column.dtype.isnative:
            return column.astype(column.dtype.newbyteorder())
    return column


def _normalize_categories(values: Array, name: str) -> Array:
    """Convert distinct values of any type to int64, float64 or Python strings."""
    inferred_type = infer_dtype(values) if len(values) else "empty"
    if inferred_type == "string":
        return values
    are_integers = inferred_type == "integer"
    if are_integers and values.min() >= -(2**63) and values.max() < 2**63:
        return values.astype(np.int64)  # not float64, which can't hold all large identifiers
    numeric = as_numbers(values, name)
    if are_integers and len(np.unique(np.asarray(numeric, np.float64))) < len(values):
        raise InputError(f"Column {name!r} has categories too large to tell apart. Make them text.")
    return as_text(values) if numeric is None else numeric.astype(np.float64)


def as_text(values: Array) -> Array:
    """Return the values as an object array of strings, in which both 1 and 1.0 become "1"."""

    def to_string(value: Any) -> str:
        if isinstance(value, bytes):
            return value.decode(errors="backslashreplace")
        is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
        return str(int(value) if is_whole else value)

    return np.array([to_string(value) for value in values.tolist()], object)


def recode(codes: Array, new_codes: Array) -> Array:
    """Return `new_codes[codes]`, in which the code -1 of a missing value stays -1."""
    return np.asarray(np.append(new_codes, -1)[codes])


def count_rows(codes: Array, num_values: int) -> Array:
    """Return how many rows of a factorized column have each value."""
    # Shift the codes by one, to count the missing rows at index 0 and then drop them.
    return np.bincount(np.add(codes, 1, dtype=np.intp), minlength=num_values + 1)[1:]
