"""A row's labels and scores in plain Python, where code may treat them as tuples or as arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np


class JoinsLikeTuple:
    """Makes `+` on an array join it to a tuple, or to a part of a row of another length."""

    def _joins(self: Any, other: Any) -> bool:
        is_part_of_row = isinstance(other, JoinsLikeTuple) and np.ndim(other) == 1  # type: ignore[arg-type]
        is_other_length = is_part_of_row and len({1, self.size, other.size}) == 3
        return self.ndim == 1 and (isinstance(other, tuple) or is_other_length)

    def _like_self(self: Any, items: list[Any]) -> Any:
        return np.array(items, self.dtype).view(type(self))

    def __add__(self: Any, other: Any) -> Any:
        return self._like_self([*self, *other]) if self._joins(other) else np.add(self, other)

    def __radd__(self: Any, other: Any) -> Any:
        return self._like_self([*other, *self]) if self._joins(other) else np.add(other, self)

    __iadd__ = __add__


class RowArray(JoinsLikeTuple, np.ndarray):
    """A row as an array. Its slices are RowArrays too, but what is computed from it isn't."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]


class _RowTuple(tuple):
    """A row as a tuple, except that `2 * raw` doubles its items and not its length."""

    def __mul__(self, other: Any) -> Any:
        return np.multiply(self, other)

    __rmul__ = __mul__

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _RowTuple(item) if isinstance(index, slice) else item


def call_with_arrays(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """Call `function(y, score, ...)` with NumPy's arrays and numbers in the place of Python's."""

    def convert(row: Any) -> Any:
        if isinstance(row, tuple | list):
            return np.array(row, np.float64).view(RowArray)
        return np.float64(row) if isinstance(row, float) else row

    return function(*map(convert, args[:2]), *args[2:], **keywords)


def call_with_rows(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """Call `function(y, score, ...)`, and again with arrays if it can't take tuples."""
    rows = [_RowTuple(row) if isinstance(row, tuple | list) else row for row in args[:2]]
    try:
        return function(*rows, *args[2:], **keywords)
    except (TypeError, AttributeError, ValueError):
        if not any(isinstance(row, tuple | float) for row in rows):
            raise
    return call_with_arrays(function, *args, **keywords)
