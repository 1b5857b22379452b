"""Numbering a model's categories as LightGBM will, for an export.

LightGBM takes plain numbers as they are. It looks up the values of a pandas category column in a
JSON list, and takes their positions; what it doesn't find there is missing. Its own `refit` and
continued training replace that list by the categories of the new table. So the list is written as
the training table had it, if that is known.
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from boostjit._jit import Array
from boostjit._warn import warn
from boostjit.data.category_source import PlainValue
from boostjit.data.schema import Feature
from boostjit.formats.lightgbm_format import unsupported

# A bitset has a bit for every code up to the split's highest, so high codes make large files.
_MAX_CATEGORY_CODE = 2**24 - 1

_INTERVAL_OR_TUPLE = re.compile(r"[(\[].+, .+[)\]]")
_SECONDS_PER_HOUR = 3600
_SECONDS_PER_DAY = 86_400
_USE_TEXT = "with .cat.rename_categories(str) or .astype(str), in training and for LightGBM"


class Numbering(NamedTuple):
    """How LightGBM knows one feature's categories."""

    codes: Array  # (categories,) int64: the integer for each of the feature's categories
    listed: list[PlainValue] | None  # the column's entry in `pandas_categorical`, if it has one


def number_categories(feature: Feature, *, is_used: bool) -> Numbering | None:
    """Return the numbering of a feature's categories, or None if it has none.

    Raise ValueError if LightGBM couldn't recognize them. It needn't, unless a split uses them.
    """
    if feature.categories is None:
        return None
    if feature.from_numbers:
        return Numbering(_numbers_as_codes(feature.name, feature.categories), listed=None)

    listed = _source_values(feature, is_used)
    codes = np.full(len(feature.categories), -1)
    if listed and len(codes):
        own_codes = feature.encode(np.array(listed, object))
        positions = np.flatnonzero(~np.isnan(own_codes))
        codes[own_codes[positions].astype(np.int64)] = positions
        if (codes >= 0).sum() < len(positions):
            raise unsupported(
                f"the categories of {feature.name!r}, where a number and its text are one "
                f"category. Convert the column {_USE_TEXT}"
            )
    is_unlisted = codes < 0  # such as those that continued training added
    codes[is_unlisted] = len(listed) + np.arange(is_unlisted.sum())
    return Numbering(codes, listed + feature.categories[is_unlisted].tolist())


def _numbers_as_codes(name: str, categories: Array) -> Array:
    is_in_range = (categories >= 0) & (categories <= _MAX_CATEGORY_CODE)
    if not is_in_range.all() or (categories % 1).any():
        raise unsupported(
            f"the categories of {name!r}: as plain numbers they must be whole, from 0 to "
            f"{_MAX_CATEGORY_CODE:,}. Train with that column as a pandas category"
        )
    return categories.astype(np.int64)


def _source_values(feature: Feature, is_used: bool) -> list[PlainValue]:
    """Return the training column's categories in pandas' order, or none if they are unknown."""
    source = feature.source
    if source is None:
        if is_used:
            _warn_if_converted(feature)
        return []
    if source.other_type and is_used:
        raise unsupported(
            f"the categories of {feature.name!r}, which are {source.other_type} objects: it holds "
            f"only numbers and text. Convert the column {_USE_TEXT}"
        )
    if source.is_declared_order:
        return list(source.values)
    return list(pd.Categorical(pd.Series(source.values, dtype=object)).categories.tolist())


def _warn_if_converted(feature: Feature) -> None:
    """Warn about categories from a model file that probably stand for other objects."""
    categories = feature.categories
    assert categories is not None
    if len(categories) == 0:
        return
    if categories.dtype == object and all(map(_INTERVAL_OR_TUPLE.fullmatch, categories)):
        objects = "intervals or tuples"
        form = "text"
    elif categories.dtype.kind == "f" and _are_whole_hours(categories):
        objects = "dates or durations"
        form = "seconds"
    else:
        return
    warn(
        f"The categories of {feature.name!r} look like {objects}, which a model file holds as "
        f"{form}, such as {categories[:1].tolist()[0]!r}. LightGBM takes any other form for "
        f"missing values, so give it that column's categories as {form}."
    )


def _are_whole_hours(seconds: Array) -> bool:
    if not np.isfinite(seconds).all() or np.abs(seconds).max() < _SECONDS_PER_DAY:
        return False
    return not (seconds % _SECONDS_PER_HOUR).any()
