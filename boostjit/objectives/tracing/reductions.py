"""Sums, extremes and running totals of traced arrays."""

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
from boostjit.objectives.tracing.graph import Combine, Element, Loop, ScanKind, positions
from boostjit.objectives.tracing.indexing import arange, take_along_axis
from boostjit.objectives.tracing.layout import (
    broadcast,
    dense,
    masked_value,
    read,
    scan,
    size_of,
)
from boostjit.objectives.tracing.primitives import ONE, apply
from boostjit.objectives.tracing.recording import require
from boostjit.objectives.tracing.shapes import swap_axes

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
    a: Any, axis: Any, keepdims: bool, combine: Combine = Combine.ADD, passes_hessian: bool = True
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
    buffer = Loop.of(shape, array.domain, target, value, combine, passes_hessian)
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
        # The elements that equal the maximum share its gradient. Its hessian isn't passed on: in
        # `raw - raw.max()` it cancels with terms that `codegen` leaves out.
        is_largest = array == as_number_if_single(reduce(array, axis, True, Combine.MAX))
        total = reduce(_where(is_largest, array, 0.0), axis, keepdims, passes_hessian=False)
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
