"""How a feature's categories looked in the training table, before they were normalized.

A model knows its frequent categories as sorted numbers or text. LightGBM matches a table's own
objects, and numbers them as pandas does, so an export needs to know what those were.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from boostjit._jit import Array
from boostjit.data.columns import Column, DictionaryColumn
from boostjit.params import MAX_BINS

PlainValue: TypeAlias = str | int | float  # what JSON can hold; a bool is an int


class CategorySource(NamedTuple):
    """The categories of a training column, as plain data."""

    # All of them, rare and unused ones included. Empty if there are too many, or any isn't plain.
    values: tuple[PlainValue, ...] = ()
    is_declared_order: bool = False  # whether the column's dtype lists them in this order
    other_type: str | None = None  # the type of one that isn't plain, such as "Interval"


def describe_categories(column: Column, normalized: Array) -> CategorySource:
    """Describe the categories of a column, whose values `factorize` gave as `normalized`."""
    originals = column
    is_declared_order = False
    if isinstance(column, DictionaryColumn):
        originals = column.values
        is_declared_order = column.ordered or isinstance(originals, pd.Index)
    if is_declared_order:
        originals = originals[: MAX_BINS + 1]
    elif infer_dtype(originals) == "string":
        originals = normalized[: MAX_BINS + 1]  # the same text, without a pass over all rows

    objects = np.asarray(originals)
    if objects.dtype == object and set(map(type, objects)) == {str} and len(objects) <= MAX_BINS:
        return CategorySource(tuple(dict.fromkeys(objects)), is_declared_order)  # a fast path

    distinct = pd.Series(objects, dtype=object).dropna().drop_duplicates()
    values = [_without_numpy_type(value) for value in distinct]
    for value in values:
        if not isinstance(value, PlainValue):
            return CategorySource(other_type=type(value).__name__)
    if len(originals) > MAX_BINS:
        return CategorySource()
    return CategorySource(tuple(values), is_declared_order)


def _without_numpy_type(value: Any) -> Any:
    """Return a NumPy number, bool or string as Python's, and any other value as it is."""
    is_plain = isinstance(value, np.generic) and value.dtype.kind in "biufU"
    return np.asarray(value).item() if is_plain else value
