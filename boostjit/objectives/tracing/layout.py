"""How traced arrays are laid out: broadcasting them together, and storing them in buffers."""

import functools
from collections.abc import Sequence
from typing import Any

from boostjit.objectives.tracing.array import Traced, as_traced
from boostjit.objectives.tracing.graph import (
    Buffer,
    Combine,
    Constant,
    Element,
    Expr,
    Loop,
    Position,
    Scan,
    ScanKind,
    Shape,
    positions,
)
from boostjit.objectives.tracing.primitives import (
    DIVIDE,
    EQUAL,
    FLOOR,
    MULTIPLY,
    ONE,
    OR,
    SUBTRACT,
    WHERE,
    ZERO,
    apply,
    substitute,
)
from boostjit.objectives.tracing.recording import require

# Positions and buffers


def value_at(array: Traced, index: Sequence[Expr]) -> Expr:
    """Return the element of `array` at `index`, which has an item for each axis of its domain."""
    return substitute(array.value, dict(enumerate(reversed(index))))


def read(buffer: Buffer, dtype: Any) -> Traced:
    return Traced(buffer.shape, Element.of(buffer, positions(len(buffer.shape))), dtype)


def store(array: Traced) -> Buffer:
    """Return a buffer that holds the elements of a dense array."""
    index = positions(len(array.domain))
    value = array.value
    if isinstance(value, Element) and value.index == index and value.buffer.shape == array.domain:
        return value.buffer
    return Loop.of(array.domain, array.domain, index, value, Combine.SET)


def computed_once(array: Traced) -> Traced:
    """Return the same array, read from a buffer if it is costly and one axis is enough for that."""
    if array.value.is_cheap or len(array.value.axes) != 1:
        return array
    [axis] = array.value.axes
    value = substitute(array.value, {axis: Position.of(0)})
    buffer = store(Traced((array.domain[-1 - axis],), value, array.dtype))
    return array.with_value(Element.of(buffer, (Position.of(axis),)))


def masked_value(array: Traced, combine: Combine) -> Expr:
    """Return the array's element, or where its mask is false a value that `combine` ignores."""
    if array.mask is None:
        return array.value
    return apply(WHERE, array.mask, array.value, combine.identity)


def scatter(values: Traced, target: Expr, length: Expr, combine: Combine = Combine.ADD) -> Traced:
    """Return the 1-D array that collects each of `values` at its position `target`."""
    value = masked_value(values, combine)
    return read(Loop.of((length,), values.domain, (target,), value, combine), values.dtype)


def scan(array: Traced, kind: ScanKind, dtype: Any) -> Traced:
    """Return the result of a scan along the last axis of a dense array."""
    return read(Scan.of(array.domain, kind, store(array)), dtype)


def size_of(array: Traced) -> Expr:
    """Return the number of elements."""
    if array.mask is None or array.mask is ONE:
        return functools.reduce(functools.partial(apply, MULTIPLY), [ONE, *array.domain])
    return Element.of(Loop.of((), array.domain, (), array.mask, Combine.ADD), ())


def unravel(position: Expr, shape: Shape) -> list[Expr]:
    """Return the index in an array of this shape of the element at a flat `position`."""
    index: list[Expr] = []
    for length in reversed(shape[1:]):
        quotient = apply(FLOOR, apply(DIVIDE, position, length))
        index.insert(0, apply(SUBTRACT, position, apply(MULTIPLY, quotient, length)))
        position = quotient
    return [position, *index] if shape else []


def dense(value: Any) -> Traced:
    """Return a value as a traced array without a mask. A selection is copied together."""
    array = as_traced(value)
    if array.mask is None:
        return array
    whole = Traced(array.domain, array.value, array.dtype)
    index = unravel(Position.of(0), array.domain)
    flat = Traced((size_of(whole),), value_at(whole, index), array.dtype)
    if array.mask is ONE:
        return flat
    mask = flat.with_value(value_at(whole.with_value(array.mask), index))
    target = apply(SUBTRACT, scan(mask, ScanKind.CUMSUM, mask.dtype).value, 1.0)
    return scatter(Traced(flat.domain, flat.value, flat.dtype, mask.value), target, size_of(array))


# Broadcasting


def broadcast(*values: Any) -> list[Traced]:
    """Return the values as traced arrays that all have the same domain and mask."""
    arrays = [as_traced(value) for value in values]
    layouts = {(array.domain, array.mask) for array in arrays if array.ndim}
    if len(layouts) <= 1:
        domain, mask = layouts.pop() if layouts else ((), None)
        return [Traced(domain, array.value, array.dtype, mask) for array in arrays]

    arrays = [dense(array) for array in arrays]
    ndim = max(array.ndim for array in arrays)
    shapes = [(ONE,) * (ndim - array.ndim) + array.domain for array in arrays]
    domain = tuple(functools.reduce(_broadcast_length, each) for each in zip(*shapes, strict=True))
    return [_stretch(array, domain) for array in arrays]


def _broadcast_length(one: Expr, other: Expr) -> Expr:
    if one is other or other is ONE:
        return one
    if one is ONE:
        return other
    has_single = apply(OR, apply(EQUAL, one, 1.0), apply(EQUAL, other, 1.0))
    require(apply(OR, apply(EQUAL, one, other), has_single), "the arrays differ in length")
    fixed = [length for length in (one, other) if isinstance(length, Constant)]
    return fixed[0] if fixed else apply(WHERE, apply(EQUAL, one, 1.0), other, one)


def _stretch(array: Traced, domain: Shape) -> Traced:
    """Return a dense array on a domain that it broadcasts to."""
    if array.domain == domain:
        return array
    array = computed_once(array)  # or each element would be computed once for each pair
    by_axis = {
        axis: apply(WHERE, apply(EQUAL, length, 1.0), ZERO, Position.of(axis))
        for axis, length in enumerate(reversed(array.domain))
        if length is not domain[-1 - axis]
    }
    return Traced(domain, substitute(array.value, by_axis), array.dtype)


def require_same_length(one: Expr, other: Expr) -> None:
    if one is not other:
        require(apply(EQUAL, one, other), "the arrays differ in length")
