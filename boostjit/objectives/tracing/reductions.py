"""Sums, extremes and running totals of traced arrays, and the products of matrices."""

import functools
import operator
from collections.abc import Callable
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
from boostjit.objectives.tracing.elementwise import astype, stop_gradient, where
from boostjit.objectives.tracing.graph import Combine, Constant, Element, Loop, ScanKind, positions
from boostjit.objectives.tracing.indexing import arange, gather, take_along_axis
from boostjit.objectives.tracing.layout import (
    broadcast,
    dense,
    masked_value,
    read,
    require_same_length,
    scan,
    size_of,
)
from boostjit.objectives.tracing.primitives import ONE, apply
from boostjit.objectives.tracing.recording import UnsupportedError, require
from boostjit.objectives.tracing.shapes import swap_axes, transpose

_where = where  # the reductions have an argument of that name

# The reductions that all others are made of


def _reduced_axes(array: Traced, axis: Any) -> set[int]:
    """Return the axes of the array's domain that an `axis` argument means."""
    given = [] if axis is None else list(np.atleast_1d(axis))
    if any(not -array.ndim <= each < array.ndim for each in given):
        raise ValueError(f"axis {axis} is out of bounds for an array of {array.ndim} dimension(s)")
    if axis is None or array.mask is not None:
        return set(range(len(array.domain)))
    return {int(each) % array.ndim for each in given}


def reduce(
    a: Any, axis: Any, keepdims: bool, combine: Combine = Combine.ADD, has_curvature: bool = True
) -> Traced:
    """Return the sum along some axes, or the maximum without its gradient."""
    array = as_traced(a)
    if not array.ndim:
        return array.copy() if combine is Combine.ADD else stop_gradient(array)
    reduced = _reduced_axes(array, axis)
    kept = [k for k in range(len(array.domain)) if k not in reduced]
    value = masked_value(array, combine)
    shape = tuple(array.domain[k] for k in kept)
    target = tuple(positions(len(array.domain))[k] for k in kept)
    buffer = Loop.of(shape, array.domain, target, value, combine, has_curvature)
    if not keepdims:
        return read(buffer, array.dtype)
    domain = tuple(array.domain[k] if k in kept else ONE for k in range(array.ndim))
    return Traced(domain, Element.of(buffer, target), array.dtype)


def as_number_if_single(result: Traced) -> Traced:
    """Return a result with `keepdims` as a number if it is one, so that a selection stays lazy."""
    return result if result.value.axes else Traced((), result.value, result.dtype)


def count(array: Traced, axis: Any, keepdims: bool = False, where: Any = True) -> Traced:
    """Return how many elements a reduction combines."""
    if where is not True:
        return _sum(broadcast(where, array)[0], axis, keepdims=keepdims)
    lengths = tuple(array.domain[k] for k in sorted(_reduced_axes(array, axis)))
    return integer(size_of(Traced(lengths, array.value, INT, array.mask)))


@implements(np.sum)
def _sum(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Traced:
    array = astype(a, dtype or np.result_type(INT, as_traced(a).dtype))
    return reduce(array if where is True else _where(where, array, 0), axis, keepdims)


@implements(np.max, np.amax)
def _max(
    a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Any:
    array = as_traced(a)
    if initial is None:
        require(count(array, axis).value, "an empty array has no maximum or minimum")
    if where is not True:
        array = _where(where, array, -np.inf)
    largest = reduce(array, axis, keepdims, Combine.MAX)
    if array.value.has_gradient:
        # The elements that equal the maximum share its gradient. Its curvature isn't passed on: in
        # `raw - raw.max()` it cancels with terms that `derivatives` leaves out.
        is_largest = array == as_number_if_single(reduce(array, axis, True, Combine.MAX))
        total = reduce(_where(is_largest, array, 0.0), axis, keepdims, has_curvature=False)
        mean = total / _sum(is_largest, axis, keepdims=keepdims)
        largest = largest.with_value(apply(op.WITH_GRADIENT, largest.value, mean.value))
    return largest if initial is None else np.maximum(largest, initial)


@implements(np.min, np.amin)
def _min(a: Any, axis: Any = None, *, initial: Any = None, **options: Any) -> Traced:
    array = as_traced(a)
    negated = _max(-1 * array, axis, initial=None if initial is None else -initial, **options)
    return astype(-negated, np.result_type(array.dtype, as_traced(initial or False).dtype))


# Reductions that others express


@implements(np.mean)
def _mean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Any:
    total = _sum(a, axis, keepdims=keepdims, where=where)
    return total / count(as_traced(a), axis, keepdims, where)


@implements(np.prod)
def _prod(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _product_from_sums(as_traced(a), lambda x: _sum(x, axis, keepdims=keepdims))


def _product_from_sums(array: Traced, add_up: Callable[[Any], Traced]) -> Any:
    """Return a product from the sum of logarithms. A factor of 0 keeps its gradient."""
    is_zero = array == 0
    magnitude = np.exp(add_up(np.log(_where(is_zero, 1.0, abs(array)))))
    sign = 1 - 2 * (add_up(array < 0) % 2)
    num_zeros = add_up(is_zero)
    zero = _where(num_zeros == 1, add_up(_where(is_zero, array, 0.0)), 0.0)
    product = sign * magnitude * _where(num_zeros == 0, 1.0, zero)
    return product if array.dtype == FLOAT else astype(np.rint(product), INT)


@implements(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Traced:
    return _sum(astype(a, BOOL), axis, keepdims=keepdims)


@implements(np.any)
def _any(a: Any, axis: Any = None, *, keepdims: bool = False) -> Traced:
    return _count_nonzero(a, axis, keepdims=keepdims) > 0


@implements(np.all)
def _all(a: Any, axis: Any = None, *, keepdims: bool = False) -> Traced:
    return ~_any(~astype(a, BOOL), axis, keepdims=keepdims)


@implements(np.argmax)
def _argmax(a: Any, axis: int | None = None) -> Traced:
    array = stop_gradient(swap_axes(a, axis, -1) if axis is not None else as_traced(a).ravel())
    array = dense(array)
    is_largest = (array == _max(array, -1, keepdims=True)) | np.isnan(array)
    return astype(_min(_where(is_largest, arange(array.domain[-1]), np.inf), -1), INT)


implements(np.argmin)(lambda a, axis=None: _argmax(-1 * as_traced(a), axis))
implements(np.ptp)(lambda a, axis=None, **more: _max(a, axis, **more) - _min(a, axis, **more))
implements(np.trace)(lambda a: _sum(a.diagonal()))
implements(np.allclose)(lambda *args, **keywords: _all(np.isclose(*args, **keywords)))


# Running totals


def along_axis(function: Callable[[Traced], Traced], a: Any, axis: int | None) -> Traced:
    """Apply a function of the last axis to another one, or for None to the flattened array."""
    if axis is None:
        return function(dense(as_traced(a).ravel()))
    _reduced_axes(as_traced(a), axis)  # for its check
    return swap_axes(function(dense(swap_axes(a, axis, -1))), axis, -1)


@implements(np.cumsum)
def _cumsum(a: Any, axis: int | None = None, dtype: Any = None) -> Traced:
    array = astype(a, dtype or np.result_type(INT, as_traced(a).dtype))
    return along_axis(lambda x: scan(x, ScanKind.CUMSUM, x.dtype), array, axis)


@implements(np.cumprod)
def _cumprod(a: Any, axis: int | None = None) -> Traced:
    return along_axis(lambda x: _product_from_sums(x, lambda y: _cumsum(y, -1)), a, axis)


@implements((np.maximum, "accumulate"))
def _running_max(array: Any, axis: int = 0) -> Traced:
    def of_last_axis(x: Traced) -> Traced:
        return take_along_axis(x, scan(stop_gradient(x), ScanKind.RUNNING_ARGMAX, INT))

    return along_axis(of_last_axis, array, axis)


implements((np.minimum, "accumulate"))(lambda array, axis=0: -_running_max(-array, axis))
implements((np.add, "accumulate"))(lambda array, axis=0: _cumsum(array, axis))
implements((np.multiply, "accumulate"))(lambda array, axis=0: _cumprod(array, axis))

for _ufunc, _reduction in {
    np.add: _sum,
    np.multiply: _prod,
    np.maximum: _max,
    np.minimum: _min,
    np.logical_or: _any,
    np.logical_and: _all,
}.items():
    implements((_ufunc, "reduce"))(
        lambda array, axis=0, reduction=_reduction, **more: reduction(array, axis, **more)
    )


# Products of vectors and matrices


@implements(np.matmul, np.dot)
def _dot(a: Any, b: Any) -> Any:
    left = as_traced(a)
    right = as_traced(b)
    if not (left.ndim and right.ndim):
        return left * right
    if max(left.ndim, right.ndim) > 2:
        raise UnsupportedError("@ and np.dot take at most two axes. Use np.einsum.")
    if (left.domain, left.mask) != (right.domain, right.mask) or left.ndim == 2:
        left = dense(left)
        right = dense(right)
        require_same_length(left.domain[-1], right.domain[0])
    if right.ndim == 1:
        return _sum(left * right, -1)
    return _sum(left[..., None] * right, -2)


implements(np.vdot)(lambda a, b: _dot(as_traced(a).ravel(), as_traced(b).ravel()))
implements(np.inner)(lambda a, b: _dot(a, transpose(b)))
implements(np.outer)(lambda a, b: as_traced(a).ravel()[:, None] * as_traced(b).ravel())


@implements(np.convolve)
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    values = dense(a)
    window = dense(v)
    if isinstance(values.domain[0], Constant):  # the inner loop is over the window
        values, window = window, values
    length = integer(values.domain[0])
    width = integer(window.domain[0])
    shorter = np.minimum(length, width)
    num_skipped = {"full": 0, "same": (shorter - 1) // 2, "valid": shorter - 1}[mode]
    num_dropped = {"full": 0, "same": shorter - 1, "valid": 2 * (shorter - 1)}[mode]
    place = arange((length + width - 1 - num_dropped).value) + num_skipped
    source = place[:, None] - arange(width.value)
    is_inside = (source >= 0) & (source < length)
    return _sum(where(is_inside, gather(values, source) * window, 0), 1)


@implements(np.einsum)
def _einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Traced:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if "." in subscripts or any(len(set(term)) < len(term) for term in terms):
        raise UnsupportedError("np.einsum is supported without `...` and without diagonals.")
    letters = sorted(set(inputs) - {","})
    if not arrow:
        output = "".join(letter for letter in letters if inputs.count(letter) == 1)
    order = [*output, *(letter for letter in letters if letter not in output)]

    def aligned(term: str, operand: Any) -> Traced:
        array = transpose(operand, [term.index(letter) for letter in order if letter in term])
        return array[tuple(slice(None) if letter in term else None for letter in order)]

    product = functools.reduce(operator.mul, map(aligned, terms, operands))
    return _sum(product, tuple(range(len(output), len(order))))
