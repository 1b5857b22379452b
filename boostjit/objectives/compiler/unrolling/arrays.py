"""Arrays of terms, which can be indexed by terms too."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from boostjit.objectives.compiler import numpy_formulas
from boostjit.objectives.compiler.rows import JoinsLikeTuple
from boostjit.objectives.compiler.unrolling.graph import LOOKUP
from boostjit.objectives.compiler.unrolling.paths import current_path
from boostjit.objectives.compiler.unrolling.terms import (
    Term,
    apply,
    kind_of,
    node_of,
    objects,
    run_ufunc,
)

# A longer array of constants is read from memory, and not by comparing the index with each place.
_MAX_ITEMS_TO_COMPARE = 8


def has_terms(value: Any) -> bool:
    """Return whether a term is anywhere in `value`."""
    if isinstance(value, np.ndarray):
        return value.dtype == object and any(isinstance(each, Term) for each in value.flat)
    if isinstance(value, tuple | list):
        return any(map(has_terms, value))
    if isinstance(value, slice):
        return has_terms((value.start, value.stop, value.step))
    return isinstance(value, Term | Selection)


def wrap(value: Any) -> Any:
    """Return an array, or each of a tuple or list, as a `TermArray`, which can hold any term."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufO":
        return objects(value).view(TermArray) if value.ndim else objects(value)[()]
    if type(value) in (tuple, list):
        return type(value)(map(wrap, value))
    return value


def unwrap(value: Any) -> Any:
    """Return a `TermArray` that holds no terms, or each of a tuple or list, as a plain array."""
    if isinstance(value, TermArray) and not has_terms(value):
        return np.array(value.tolist(), None if value.size else int).reshape(value.shape)
    if type(value) in (tuple, list):
        return type(value)(map(unwrap, value))
    return value


def elementwise(function: Any, *inputs: Any) -> Any:
    """Apply a function that has a rule to each item, with NumPy's broadcasting."""
    selections = [each for each in inputs if isinstance(each, Selection)]
    if selections and all(map(selections[0].lines_up_with, inputs)):
        whole = [each.whole if isinstance(each, Selection) else each for each in inputs]
        return Selection(elementwise(function, *whole), selections[0].mask)
    return wrap(run_ufunc(function, "__call__", inputs, {}))


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    return elementwise(np.where, condition, if_true, if_false)


class TermArray(np.ndarray):
    """An array of objects, each a term or a plain number."""

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        (out,) = keywords.pop("out", (None,))
        is_wanted = keywords.pop("where", True)
        if method == "reduce" and is_wanted is not True:
            inputs = (where(is_wanted, inputs[0], keywords.get("initial", ufunc.identity)),)
        result = wrap(run_ufunc(ufunc, method, inputs, keywords))
        if out is None:
            return result
        out[...] = result if method == "reduce" else where(is_wanted, result, out)
        return out

    def __getitem__(self, index: Any) -> Any:
        if not has_terms(index):
            return super().__getitem__(unwrap(index))
        if (mask := self._mask_for(index)) is not None:
            return Selection(self, mask)
        indices = index if isinstance(index, tuple) else (index,)
        if isinstance(indices[0], Term) and indices[0].kind is not bool:
            item = self._take(indices[0])
            return item[indices[1:]] if len(indices) > 1 else item
        return super().__getitem__(_known_index(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, Term) and self.ndim == 1:
            mask = np.arange(len(self)) == _checked_position(index, len(self))
        else:
            mask = self._mask_for(index) if has_terms(index) else None
        if mask is not None and Selection(self, mask).lines_up_with(value):
            self[...] = where(mask, value.whole if isinstance(value, Selection) else value, self)
        else:
            super().__setitem__(_known_index(index), objects(value)[()])

    def _mask_for(self, index: Any) -> Any:
        """Return a mask or a slice as a mask, and None for any other index."""
        if isinstance(index, slice) and index.step is None and self.ndim == 1:
            places = wrap(np.arange(len(self)))
            start, stop = (_from_start(each, len(self)) for each in (index.start, index.stop))
            if start is None or stop is None:
                return places < stop if start is None else places >= start
            return (places >= start) & (places < stop)
        is_mask = isinstance(index, np.ndarray) and _holds_booleans(index)
        return wrap(index) if is_mask and index.shape == self.shape else None

    def _take(self, index: Term) -> Any:
        """Return `self[index]`, without a path for each value of the index."""
        position = _checked_position(index, len(self))
        if self.ndim == 1 and len(self) > _MAX_ITEMS_TO_COMPARE and not has_terms(self):
            table = unwrap(self)
            node = current_path.get().graph.node(
                LOOKUP, position.node, detail=table.astype(np.float64).tobytes()
            )
            return Term(node, kind_of(table[0]))
        item = self[0]
        for k in range(1, len(self)):
            item = where(position == k, self[k], item)
        return item

    def astype(self, dtype: Any, *args: Any, **keywords: Any) -> Any:
        if np.dtype(dtype) == object:
            return self.copy()
        return map_items(lambda item: convert(item, dtype), self)

    def clip(self, min: Any = None, max: Any = None, out: None = None) -> Any:  # type: ignore[override]
        return numpy_formulas.clip(self, min, max)

    def round(self, decimals: int = 0, out: None = None) -> Any:  # type: ignore[override]
        return numpy_formulas.around(self, decimals)

    def argmax(self, axis: Any = None, out: None = None) -> Any:  # type: ignore[override]
        return along_axis(_place_of_largest, self, axis)

    def argmin(self, axis: Any = None, out: None = None) -> Any:  # type: ignore[override]
        return (-self).argmax(axis)

    def sort(self, axis: int = -1, *args: Any, **keywords: Any) -> None:  # type: ignore[override]
        """Sort in place by exchanging neighbours, which needs no branch."""
        items = wrap(np.moveaxis(objects(self), axis, 0))
        for end in range(len(items), 1, -1):
            for k in range(1, end):
                is_swapped = items[k] < items[k - 1]
                smaller = where(is_swapped, items[k], items[k - 1])
                items[k] = where(is_swapped, items[k - 1], items[k])
                items[k - 1] = smaller


class TermRow(JoinsLikeTuple, TermArray):
    """A row's labels or scores, or a slice of them."""


class Selection(NDArrayOperatorsMixin):
    """The items of `whole` where `mask` is true, such as `raw[y == 1]`.

    Its length isn't known. Elementwise functions and reductions work on the whole array, and leave
    out the other items at the end. All else needs a path for each value of the mask.
    """

    def __init__(self, whole: Any, mask: Any) -> None:
        self.whole = wrap(whole.copy())
        self.mask = wrap(mask)

    def lines_up_with(self, other: Any) -> bool:
        """Return whether `other` is a number, or a selection by the same mask."""
        if not isinstance(other, Selection):
            return np.ndim(other) == 0
        return list(map(node_of, self.mask.flat)) == list(map(node_of, other.mask.flat))

    def filled(self, filler: float) -> Any:
        """Return the whole array, with `filler` in the place of the items that aren't selected."""
        return where(self.mask, self.whole, filler)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return objects(self.whole)[_known_index(self.mask)]

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        keywords.pop("out", None)
        if method == "__call__" and ufunc is not np.matmul:
            return elementwise(ufunc, *inputs)
        return wrap(run_ufunc(ufunc, method, inputs, keywords))

    @property
    def size(self) -> Any:
        return self.mask.sum()

    def sum(self, *args: Any, **keywords: Any) -> Any:
        return self.filled(0).sum()

    def prod(self, *args: Any, **keywords: Any) -> Any:
        return self.filled(1).prod()

    def mean(self, *args: Any, **keywords: Any) -> Any:
        return self.sum() / self.size

    def max(self, *args: Any, **keywords: Any) -> Any:
        return self.filled(-math.inf).max()

    def min(self, *args: Any, **keywords: Any) -> Any:
        return self.filled(math.inf).min()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # NumPy probes for such names
            raise AttributeError(name)
        return getattr(wrap(objects(self)), name)

    def __getitem__(self, index: Any) -> Any:
        return wrap(objects(self))[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(objects(self))

    def __len__(self) -> int:
        return len(objects(self))


def convert(number: Any, dtype: Any) -> Any:
    """Return a term or a plain number as `dtype`."""
    return number.astype(dtype) if isinstance(number, Term) else np.dtype(dtype).type(number)


def map_items(function: Callable[[Any], Any], array: Any) -> Any:
    return wrap(np.frompyfunc(function, 1, 1)(objects(array)))


def along_axis(function: Callable[[Any], Any], array: Any, axis: int | None) -> Any:
    """Reduce `array` along an axis, or all of it, with a function of a 1-D array."""
    rows = objects(array).ravel() if axis is None else np.moveaxis(objects(array), axis, -1)
    results = np.empty(rows.shape[:-1], object)
    for place in np.ndindex(results.shape):
        results[place] = function(wrap(rows[place]))
    return wrap(results)


def _place_of_largest(items: Any) -> Any:
    place = 0
    largest = items[0]
    for k in range(1, len(items)):
        place = apply(np.where, items[k] > largest, k, place)
        largest = np.maximum(largest, items[k])
    return place


def _holds_booleans(array: Any) -> bool:
    return array.size > 0 and all(kind_of(each) is bool for each in array.flat)


def _from_start(index: Any, length: int) -> Any:
    """Return an index that may count from the end as one that counts from the start."""
    if isinstance(index, Term):
        return apply(np.where, index.as_index() < 0, index + length, index)
    return index + length if index is not None and index < 0 else index


def _checked_position(index: Term, length: int) -> Term:
    position: Term = _from_start(index, length)
    if not (position >= 0) & (position < length):
        raise IndexError("index out of range")
    return position


def _known_index(index: Any) -> Any:
    """Return an index with the values that its terms have on the current path."""
    if isinstance(index, tuple):
        return tuple(map(_known_index, index))
    if isinstance(index, slice) or not has_terms(index):
        return unwrap(index)
    items = objects(index)
    known = bool if _holds_booleans(items) else operator.index
    return np.array([known(each) for each in items.flat]).reshape(items.shape)[()]
