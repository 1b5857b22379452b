"""Creating, reshaping and joining traced arrays."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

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
from boostjit.objectives.tracing.elementwise import astype, common_dtype, where
from boostjit.objectives.tracing.graph import Constant, Expr, Shape, positions
from boostjit.objectives.tracing.indexing import arange, gather
from boostjit.objectives.tracing.layout import (
    broadcast,
    dense,
    require_same_length,
    size_of,
    value_at,
)
from boostjit.objectives.tracing.primitives import ONE, ZERO, apply, larger
from boostjit.objectives.tracing.recording import UnsupportedError

# The functions that return a traced array even for plain arguments, since it may be assigned to.
ALLOCATING = (np.zeros, np.ones, np.empty, np.full)

# Lengths


def _as_number(length: Expr) -> Any:
    return int(length.value) if isinstance(length, Constant) else integer(length)


def as_length(value: Any) -> Expr:
    length = as_traced(value)
    if length.dtype == FLOAT or length.ndim:
        raise UnsupportedError("A length must be one integer. Use int().")
    return length.value


def _as_shape(shape: Any) -> Shape:
    return tuple(map(as_length, shape if isinstance(shape, tuple | list) else (shape,)))


@implements(np.shape)
def _shape(a: Any) -> tuple[Any, ...]:
    array = as_traced(a)
    return tuple(map(_as_number, array.domain if array.mask is None else (size_of(array),)))


@implements(np.size)
def _size(a: Any, axis: int | None = None) -> Any:
    return _as_number(size_of(as_traced(a))) if axis is None else _shape(a)[axis]


implements(np.ndim)(lambda a: as_traced(a).ndim)

# New arrays


@implements(np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.copy)
def _array(a: Any, dtype: Any = None, **_: Any) -> Traced:
    return astype(a, dtype)


@implements(np.full)
def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Traced:
    return broadcast(astype(fill_value, dtype), Traced(_as_shape(shape), ZERO, FLOAT))[0]


@implements(np.full_like)
def _full_like(a: Any, fill_value: Any, dtype: Any = None) -> Traced:
    return broadcast(astype(fill_value, dtype or as_traced(a).dtype), a)[0]


implements(np.zeros, np.empty)(lambda shape, dtype=float: _full(shape, 0, dtype))
implements(np.ones)(lambda shape, dtype=float: _full(shape, 1, dtype))
implements(np.zeros_like, np.empty_like)(lambda a, dtype=None: _full_like(a, 0, dtype))
implements(np.ones_like)(lambda a, dtype=None: _full_like(a, 1, dtype))
implements(np.broadcast_to)(lambda array, shape: _full(shape, array))
implements(np.broadcast_arrays)(broadcast)


@implements(np.arange)
def _arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Traced:
    if stop is None:
        return _arange(0, start, step, dtype)
    length = np.ceil((as_traced(stop) - start) / step).value
    return astype(start + step * arange(larger(length, 0)), dtype)


@implements(np.linspace)
def _linspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True) -> Any:
    num_steps = np.maximum(as_traced(num) - int(endpoint), 1)
    return start + arange(as_length(num)) * ((stop - start) / num_steps)


# Matrices


def _diagonal_offsets(shape: Shape) -> Traced:
    """Return the matrix of each element's column minus its row."""
    row, column = positions(2)
    return Traced(shape, apply(op.SUBTRACT, column, row), INT)


@implements(np.eye, np.identity)
def _eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Traced:
    return astype(_diagonal_offsets(_as_shape((N, N if M is None else M))) == k, dtype)


@implements(np.tri)
def _tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Traced:
    return astype(_diagonal_offsets(_as_shape((N, N if M is None else M))) <= k, dtype)


@implements(np.tril)
def _tril(m: Any, k: Any = 0) -> Traced:
    return where(_diagonal_offsets(dense(m).domain[-2:]) <= k, m, False)


@implements(np.triu)
def _triu(m: Any, k: Any = 0) -> Traced:
    return where(_diagonal_offsets(dense(m).domain[-2:]) >= k, m, False)


implements(np.tril_indices)(lambda n, k=0, m=None: _tri(n, m, k, BOOL).nonzero())
implements(np.triu_indices)(lambda n, k=0, m=None: (~_tri(n, m, k - 1, BOOL)).nonzero())
implements(np.triu_indices_from)(
    lambda a, k=0: (~_tri(a.shape[0], a.shape[1], k - 1, BOOL)).nonzero()
)


@implements(np.fill_diagonal)
def _fill_diagonal(a: Traced, val: Any) -> None:
    a.assign(where(_diagonal_offsets(a.domain) == 0, astype(val, a.dtype), a))


@implements(np.diagonal)
def _diagonal(a: Any) -> Traced:
    matrix = dense(a)
    rows, columns = matrix.domain
    index = arange(op.smaller(rows, columns))
    return gather(matrix, index, index)


@implements(np.diag)
def _diag(v: Any) -> Traced:
    array = dense(v)
    if array.ndim == 2:
        return _diagonal(array)
    return where(_diagonal_offsets(array.domain * 2) == 0, array, False)


# Reshaping


@implements(np.ravel)
def _ravel(a: Any) -> Traced:
    array = as_traced(a)
    if array.ndim > 1:  # as a selection, it needs no arithmetic on positions
        return Traced(array.domain, array.value, array.dtype, ONE)
    return array.copy() if array.ndim else array[None]


@implements(np.reshape)
def _reshape(a: Any, shape: Any) -> Traced:
    lengths = _as_shape(shape)
    flat = _ravel(a)
    unknown = op.constant(-1)
    known = size_of(Traced(tuple(each for each in lengths if each is not unknown), ZERO, FLOAT))
    rest = size_of(flat) if known is ONE else apply(op.FLOOR_DIVIDE, size_of(flat), known)
    domain = tuple(rest if each is unknown else each for each in lengths)
    require_same_length(size_of(flat), size_of(Traced(domain, ZERO, FLOAT)))
    if len(domain) == 1:
        return flat
    position: Expr = ZERO
    for length, index in zip(domain, positions(len(domain)), strict=True):
        if length is not ONE:
            start = ZERO if position is ZERO else apply(op.MULTIPLY, position, length)
            position = apply(op.ADD, start, index)
    return Traced(domain, value_at(dense(flat), [position]), flat.dtype)


@implements(np.transpose)
def transpose(a: Any, axes: Sequence[int] | None = None) -> Traced:
    array = as_traced(a)
    if array.ndim < 2:
        return array.copy()
    order = [axis % array.ndim for axis in axes or reversed(range(array.ndim))]
    index = [positions(array.ndim)[order.index(axis)] for axis in range(array.ndim)]
    domain = tuple(array.domain[axis] for axis in order)
    return Traced(domain, value_at(array, index), array.dtype)


@implements(np.swapaxes)
def swap_axes(a: Any, axis1: int, axis2: int) -> Traced:
    order = list(range(as_traced(a).ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transpose(a, order)


@implements(np.expand_dims)
def _expand_dims(a: Any, axis: int) -> Any:
    array = as_traced(a)
    return array[(*[slice(None)] * (axis % (array.ndim + 1)), None)]


@implements(np.squeeze)
def _squeeze(a: Any) -> Any:
    array = dense(a)
    return array[tuple(0 if length is ONE else slice(None) for length in array.domain)]


@implements(np.flip)
def _flip(m: Any, axis: int | None = None) -> Any:
    array = as_traced(m)
    axes = range(array.ndim) if axis is None else [axis % array.ndim]
    return array[tuple(slice(None, None, -1 if k in axes else 1) for k in range(array.ndim))]


@implements(np.roll)
def _roll(a: Any, shift: Any) -> Traced:
    array = dense(a)
    if array.ndim != 1:
        raise UnsupportedError("np.roll is supported for 1-D arrays only.")
    [length] = array.domain
    return gather(array, (arange(length) - shift) % integer(length))


implements(np.atleast_1d)(lambda a: a if as_traced(a).ndim else as_traced(a)[None])

# Repeating


@implements(np.repeat)
def _repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    array = dense(_ravel(a) if axis is None else a)
    count = integer(as_length(repeats))
    length = integer(array.domain[axis or 0]) * count
    return np.take(array, arange(length.value) // count, axis or 0)


@implements(np.tile)
def _tile(A: Any, reps: Any) -> Any:
    counts = _as_shape(reps)
    array: Any = dense(A)
    array = array[(*[None] * (len(counts) - array.ndim), ...)]
    for axis, count in enumerate(counts, array.ndim - len(counts)):
        length = array.domain[axis]
        if count is not ONE:
            place = arange(apply(op.MULTIPLY, length, count))
            array = np.take(array, place % integer(length), axis)
    return array


@implements(np.meshgrid)
def _meshgrid(x: Any, y: Any, *, indexing: str = "xy") -> list[Traced]:
    if indexing == "xy":
        return broadcast(_ravel(x)[None], _ravel(y)[:, None])
    return broadcast(_ravel(x)[:, None], _ravel(y)[None])


# Joining


@implements(np.concatenate)
def concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Traced:
    parts = [dense(_ravel(each) if axis is None else each) for each in arrays]
    if any(part.ndim != parts[0].ndim or not part.ndim for part in parts):
        raise ValueError("the arrays to join must have the same number of axes, at least one")
    return functools.reduce(functools.partial(_join, axis or 0), parts)


def _join(axis: int, first: Traced, second: Traced) -> Traced:
    axis %= first.ndim
    domain = list(first.domain)
    for other_axis in set(range(first.ndim)) - {axis}:
        require_same_length(domain[other_axis], second.domain[other_axis])
    domain[axis] = apply(op.ADD, first.domain[axis], second.domain[axis])

    index = list(positions(first.ndim))
    is_in_first = apply(op.LESS, index[axis], first.domain[axis])
    index[axis] = apply(op.SUBTRACT, index[axis], first.domain[axis])
    value = apply(op.WHERE, is_in_first, first.value, value_at(second, index))
    return Traced(tuple(domain), value, common_dtype(first, second))


@implements(np.stack)
def _stack(arrays: Sequence[Any], axis: int = 0) -> Traced:
    return concatenate([_expand_dims(each, axis) for each in arrays], axis)


def _join_at_least(ndim: int, new_axis: int, axis: int) -> Callable[..., Traced]:
    """Build a function like `np.vstack`, which first gives each array at least `ndim` axes."""

    def padded(value: Any) -> Traced:
        array = as_traced(value)
        return array if array.ndim >= ndim else padded(_expand_dims(array, new_axis))

    return lambda tup: concatenate([padded(each) for each in tup], axis)


implements(np.hstack)(_join_at_least(1, 0, -1))
implements(np.vstack)(_join_at_least(2, 0, 0))
implements(np.column_stack)(_join_at_least(2, -1, 1))
implements(np.append)(lambda arr, values, axis=None: concatenate([arr, values], axis))


@implements(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Traced:
    array = swap_axes(a, axis, -1)

    def as_end(value: Any) -> Traced:
        end = as_traced(value)
        return swap_axes(end, axis, -1) if end.ndim else _full((*array.shape[:-1], 1), end)

    before = [] if prepend is None else [as_end(prepend)]
    after = [] if append is None else [as_end(append)]
    array = concatenate([*before, array, *after], -1)
    for _ in range(n):
        later = array[..., 1:]
        earlier = array[..., :-1]
        array = later != earlier if array.dtype == BOOL else later - earlier
    return swap_axes(array, axis, -1)
