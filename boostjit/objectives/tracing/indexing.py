"""Indexing traced arrays by integers, slices, masks and arrays of positions, and assigning so."""

import operator
from typing import Any, NamedTuple

import numpy as np

from boostjit.objectives.tracing import primitives as op
from boostjit.objectives.tracing.array import (
    BOOL,
    FLOAT,
    INT,
    Traced,
    as_traced,
    implements,
    integer,
)
from boostjit.objectives.tracing.elementwise import astype, where
from boostjit.objectives.tracing.graph import (
    Combine,
    Constant,
    Element,
    Expr,
    Position,
    Scan,
    ScanKind,
    positions,
)
from boostjit.objectives.tracing.layout import (
    broadcast,
    dense,
    require_same_length,
    scatter,
    value_at,
)
from boostjit.objectives.tracing.primitives import ONE, ZERO, apply, larger, smaller
from boostjit.objectives.tracing.recording import UnsupportedError, require


class _Range(NamedTuple):
    """The positions that a slice selects."""

    start: Expr
    step: int
    length: Expr

    def at(self, position: Expr) -> Expr:
        return apply(op.ADD, apply(op.MULTIPLY, position, self.step), self.start)


def gather(array: Traced, *index: Traced) -> Traced:
    """Return `array[index]` for a dense array and positions that are known to be in range."""
    arrays = broadcast(*index)
    return arrays[0].with_value(value_at(array, [each.value for each in arrays]), array.dtype)


def arange(length: Expr) -> Traced:
    return Traced((length,), Position.of(0), INT)


@implements(operator.getitem)
def _getitem(array: Any, key: Any) -> Traced:
    items = [_as_index(item) for item in (key if isinstance(key, tuple) else (key,))]
    array = as_traced(array)
    if len(items) == 1 and _is_mask(items[0]) and items[0].ndim == array.ndim:
        return select(array, items[0])

    array = dense(array)
    items = _with_one_item_per_axis(items, array.ndim)
    lengths = iter(array.domain)
    resolved: list[Any] = [
        None if item is None else _resolve(item, next(lengths)) for item in items
    ]
    if resolved and all(isinstance(item, Traced) for item in resolved):
        return gather(array, *resolved)
    return _index_with_slices(array, resolved)


def _as_index(item: Any) -> Any:
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    index = as_traced(item)
    if index.dtype == FLOAT:
        raise UnsupportedError(
            "The index holds floats, as labels always do. For a mask, compare them, as in "
            "x[y == 1]. For positions, use .astype(int) or int()."
        )
    return index


def _is_mask(item: Any) -> bool:
    return isinstance(item, Traced) and item.dtype == BOOL


def select(array: Traced, mask: Traced) -> Traced:
    """Return the elements where `mask`, which has the same shape, is true."""
    if (array.domain, array.mask) != (mask.domain, mask.mask):
        array = dense(array)
        mask = dense(mask)
        for lengths in zip(array.domain, mask.domain, strict=True):
            require_same_length(*lengths)
    combined = mask.value if array.mask in (None, ONE) else apply(op.AND, array.mask, mask.value)
    return Traced(array.domain, array.value, array.dtype, combined)


def _with_one_item_per_axis(items: list[Any], ndim: int) -> list[Any]:
    """Return an index with whole slices in the place of `...`, and for the axes that it omits."""
    num_missing = ndim - sum(item is not None and item is not Ellipsis for item in items)
    if num_missing < 0:
        raise IndexError(f"too many indices for an array of {ndim} dimension(s)")
    gap = next((k for k, item in enumerate(items) if item is Ellipsis), len(items))
    return [*items[:gap], *[slice(None)] * num_missing, *items[gap + 1 :]]


def _resolve(item: Any, length: Expr) -> Any:
    """Return one axis's index as a `_Range`, or as an array of positions from 0."""
    if isinstance(item, slice):
        return _slice_range(item, length)
    if _is_mask(item):
        if item.ndim != 1:
            raise UnsupportedError("A mask must have one axis, or as many as the array.")
        return select(arange(length), item)
    if _is_always_in_range(item, length):
        return item
    is_in_range = (item >= -integer(length)) & (item < integer(length))
    require(is_in_range.all().value, "the index is out of bounds")
    return where(item < 0, item + integer(length), item)


def _is_always_in_range(index: Traced, length: Expr) -> bool:
    """Recognise the results of `nonzero` and `argsort`, which need no check at run time."""
    value = index.value
    if isinstance(value, Position):
        return index.domain[-1 - value.axis] is length
    if isinstance(value, Element) and isinstance(value.buffer, Scan):
        return value.buffer.kind is ScanKind.ARGSORT and value.buffer.shape[-1] is length
    return False


def _slice_range(item: slice, length: Expr) -> _Range:
    step = 1 if item.step is None else operator.index(item.step)
    if step == 0:
        raise ValueError("slice step cannot be zero")
    start = None if item.start is None else _as_index(item.start).value
    stop = None if item.stop is None else _as_index(item.stop).value
    if start is None and stop is None and abs(step) == 1:
        return _Range(ZERO if step == 1 else apply(op.SUBTRACT, length, 1), step, length)

    # Give x[1:] and x[:-1] the same expression as their length, so that they need no broadcasting.
    skips_start = start is None or (isinstance(start, Constant) and start.value >= 0)
    skips_end = stop is None or (isinstance(stop, Constant) and stop.value < 0)
    if step == 1 and skips_start and skips_end:
        num_skipped = apply(op.SUBTRACT, start or ZERO, stop or ZERO)
        return _Range(start or ZERO, 1, larger(apply(op.SUBTRACT, length, num_skipped), 0))

    lowest = ZERO if step > 0 else op.constant(-1)
    highest = apply(op.ADD, length, lowest)

    def clipped(bound: Expr) -> Expr:
        from_start = apply(op.WHERE, apply(op.LESS, bound, 0), apply(op.ADD, bound, length), bound)
        return smaller(larger(from_start, lowest), highest)

    ends = (lowest, highest) if step > 0 else (highest, lowest)
    first = ends[0] if start is None else clipped(start)
    last = ends[1] if stop is None else clipped(stop)
    count = apply(op.CEIL, apply(op.DIVIDE, apply(op.SUBTRACT, last, first), step))
    return _Range(first, step, larger(count, 0))


def _index_with_slices(array: Traced, items: list[Any]) -> Traced:
    """Index by a mix of `_Range`s, arrays of positions, and None for new axes."""
    places = [k for k, item in enumerate(items) if isinstance(item, Traced)]
    arrays = broadcast(*(dense(items[k]) for k in places))
    gathered_shape = arrays[0].domain if arrays else ()
    others = [item for item in items if not isinstance(item, Traced)]
    # As in NumPy, the arrays' axes take their place if they are adjacent, and else come first.
    are_adjacent = bool(places) and places[-1] - places[0] < len(places)
    split = places[0] if are_adjacent else 0

    lengths = [ONE if item is None else item.length for item in others]
    domain = (*lengths[:split], *gathered_shape, *lengths[split:])
    result_index = list(positions(len(domain)))
    gathered_index = result_index[split : split + len(gathered_shape)]
    del result_index[split : split + len(gathered_shape)]

    from_arrays = (value_at(each, gathered_index) for each in arrays)
    from_ranges = (item.at(at) for item, at in zip(others, result_index, strict=True) if item)
    index = [
        next(from_arrays if isinstance(item, Traced) else from_ranges)
        for item in items
        if item is not None
    ]
    return Traced(domain, value_at(array, index), array.dtype)


@implements(operator.setitem)
def _setitem(array: Traced, key: Any, values: Any) -> None:
    old = dense(array)
    values = astype(values, old.dtype)
    index: Any = None if isinstance(key, tuple) else _as_index(key)
    if _is_mask(index) and index.ndim == old.ndim:
        chosen = select(old, index)
        if not values.ndim or (values.domain, values.mask) == (chosen.domain, chosen.mask):
            assert chosen.mask is not None
            array.assign(old.with_value(apply(op.WHERE, chosen.mask, values.value, old.value)))
            return
    if old.ndim != 1:
        raise UnsupportedError("An array of several axes can only be assigned to through a mask.")

    target, values = broadcast(dense(arange(old.domain[0])[key]).ravel(), dense(values).ravel())
    target = dense(target)
    # Where a position is repeated, its last value stays.
    source = scatter(arange(target.domain[0]), target.value, old.domain[0], Combine.MAX)
    array.assign(where(source >= 0, gather(dense(values), source), old))


@implements((np.add, "at"))
def _add_at(array: Traced, index: Any, values: Any) -> None:
    if not isinstance(array, Traced) or array.ndim != 1:
        raise UnsupportedError("np.add.at needs a 1-D array from np.zeros as its first argument.")
    length = dense(array).domain[0]
    target, values = broadcast(arange(length)[index], astype(values, array.dtype))
    array += scatter(values, target.value, length)


@implements(np.nonzero)
def _nonzero(a: Any) -> tuple[Traced, ...]:
    mask = astype(dense(a), BOOL)
    return tuple(Traced(mask.domain, each, INT, mask.value) for each in positions(mask.ndim))


@implements(np.flatnonzero)
def _flatnonzero(a: Any) -> Traced:
    return _nonzero(as_traced(a).ravel())[0]


@implements(np.where)
def _where(condition: Any, *choices: Any) -> Any:
    return where(condition, *choices) if choices else _nonzero(condition)


@implements(np.take)
def _take(a: Any, indices: Any, axis: int | None = None) -> Any:
    array = as_traced(a)
    if axis is None:
        return array.ravel()[indices]
    return array[(*[slice(None)] * (axis % array.ndim), indices)]


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int = -1) -> Traced:
    indices = dense(indices)
    index = list(positions(indices.ndim))
    index[axis] = indices.value
    array = dense(arr)
    return indices.with_value(value_at(array, index), array.dtype)
