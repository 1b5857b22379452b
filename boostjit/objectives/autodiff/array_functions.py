"""Functions that take all of a row's raw scores: reductions, `np.dot`, `np.array` and others.

The scores may be a tuple, a row view, a list or a vector. As usual with Numba's `@overload`, a
function named `_overload_*` or `choose_implementation` gets the types of the arguments, and returns
the code to compile for them, or None if it doesn't apply.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload, overload_method

from boostjit import math as bj_math
from boostjit._jit.decorators import compile_lazily
from boostjit.objectives.autodiff.dual import is_number
from boostjit.objectives.autodiff.registry import REPLACEMENTS
from boostjit.objectives.autodiff.row_view import RowViewType
from boostjit.objectives.autodiff.vectors import (
    VectorType,
    empty_vector,
    holds_duals,
    homogeneous,
    is_sequence,
    vector,
)

# A Python function for Numba to compile.
Implementation = Callable[..., Any]

# Options of `@overload` for code that is inlined into its caller.
_INLINED = {"strict": False, "jit_options": {"forceinline": True, "error_model": "numpy"}}

# The code below must call replacements, since the originals don't take dual numbers.
_exp = REPLACEMENTS[math.exp]
_log1p = REPLACEMENTS[math.log1p]
_max = REPLACEMENTS[max]
_min = REPLACEMENTS[min]
_np_maximum = REPLACEMENTS[np.maximum]
_np_minimum = REPLACEMENTS[np.minimum]
_np_multiply = REPLACEMENTS[np.multiply]


# Implementations for sequences


def _logsumexp(values: Any) -> Any:
    """Return log(Σ exp(value)), with the largest value factored out so that nothing overflows."""
    items = homogeneous(values)
    argmax = 0
    largest = items[0]
    for k in range(1, len(items)):
        if items[k] > largest:
            argmax = k
            largest = items[k]

    # Leave the largest term out of the sum, so that tiny other terms aren't rounded away.
    others = 0.0
    for k in range(len(items)):
        others += 0.0 if k == argmax else _exp(items[k] - largest)
    if -math.inf < largest < math.inf:
        return largest + _log1p(others)
    return largest + 0.0  # as a float, even if the values are integers


def _sum(values: Any) -> Any:
    total = 0.0
    for value in homogeneous(values):
        total += value
    return total


def _mean(values: Any) -> Any:
    return _np_sum(values) / len(values)


def _cumsum(values: Any) -> Any:
    out = _np_multiply(values, 1.0)  # a copy: a vector if the values are dual, and else an array
    for k in range(1, len(out)):
        out[k] = out[k - 1] + out[k]
    return out


def _to_vector(values: Any) -> Any:
    items = homogeneous(values)
    out = empty_vector(len(items))
    for k in range(len(items)):
        out[k] = items[k]
    return out


def _reduce_with(combine: Callable[[Any, Any], Any]) -> Implementation:
    """Build the equivalent of `functools.reduce(combine, values)`."""

    def reduce(values: Any) -> Any:
        items = homogeneous(values)
        result = items[0]
        for k in range(1, len(items)):
            result = combine(result, items[k])
        return result

    return reduce


def _index_of_best(is_better: Callable[[Any, Any], Any]) -> Implementation:
    """Build an argmax or an argmin. Of equal items, the first wins."""

    def find(values: Any) -> int:
        items = homogeneous(values)
        best = 0
        for k in range(1, len(items)):
            if is_better(items[k], items[best]):
                best = k
        return best

    return find


# Registration


def _compile_inlined(implementation: Implementation) -> Implementation:
    return compile_lazily(implementation, forceinline=True, no_cpython_wrapper=True, _nrt=True)


def _add_replacement(original: Any, choose_implementation: Callable[..., Implementation]) -> None:
    """Add a replacement for `original` to `REPLACEMENTS`, and overload it."""

    def replacement(*args: Any, **keywords: Any) -> Any:
        return original(*args, **keywords)

    # Error messages show this name.
    replacement.__name__ = replacement.__qualname__ = original.__name__
    overload(replacement, **_INLINED)(choose_implementation)
    REPLACEMENTS[original] = replacement


def _replace_reduction(original: Any, implementation: Implementation) -> None:
    """Replace a function such as `np.sum`, and give vectors the method of the same name.

    Arrays of plain numbers, and calls with an `axis`, are left to Numba.
    """
    compiled = _compile_inlined(implementation)

    def choose_implementation(values: Any, axis: Any = None) -> Implementation:
        if axis not in (None, types.none) and not isinstance(axis, types.Omitted):
            return lambda values, axis=None: original(values, axis=axis)
        if is_number(values):  # the loss was written for whole arrays, but gets one row
            return lambda values, axis=None: compiled((values,))
        if is_sequence(values) and not isinstance(values, types.Array):
            return lambda values, axis=None: compiled(values)
        return lambda values, axis=None: original(values)

    overload_method(VectorType, original.__name__, **_INLINED)(lambda values: implementation)
    _add_replacement(original, choose_implementation)


def _overload_python_reduction(function: Any, implementation: Implementation) -> None:
    """Make Python's `sum`, `max` or `min` compile for a row view, or for dual numbers."""

    @overload(function, **_INLINED)
    def choose_implementation(values: Any) -> Implementation | None:
        return implementation if holds_duals(values) or isinstance(values, RowViewType) else None


def _replace_array_constructor(original: Any) -> None:
    """Replace `np.array` or `np.asarray`, so that it makes a vector from dual numbers."""
    to_vector = _compile_inlined(_to_vector)

    def choose_implementation(values: Any, dtype: Any = None) -> Implementation:
        if values == vector and original is np.asarray:
            return lambda values, dtype=None: values
        if holds_duals(values):
            return lambda values, dtype=None: to_vector(values)
        if dtype is None:
            return lambda values, dtype=None: original(values)
        return lambda values, dtype=None: original(values, dtype)

    _add_replacement(original, choose_implementation)


@overload(bj_math.logsumexp, **_INLINED)
def _overload_logsumexp(values: Any) -> Implementation | None:
    return _logsumexp if is_sequence(values) else None


@overload_method(VectorType, "copy", **_INLINED)
def _overload_copy(values: Any) -> Implementation:
    return _to_vector


def _overload_dot(a: Any, b: Any) -> Implementation:
    if is_sequence(a) and is_sequence(b):
        return lambda a, b: _np_sum(_np_multiply(a, b))
    return lambda a, b: np.dot(a, b)


@overload(operator.matmul, **_INLINED)
def _overload_matmul(a: Any, b: Any) -> Implementation | None:
    if vector in (a, b) and is_sequence(a) and is_sequence(b):
        return _overload_dot(a, b)
    return None


def _overload_clip(a: Any, a_min: Any = None, a_max: Any = None) -> Implementation:
    if a_max in (None, types.none):
        return lambda a, a_min=None, a_max=None: _np_maximum(a, a_min)
    if a_min in (None, types.none):
        return lambda a, a_min=None, a_max=None: _np_minimum(a, a_max)
    return lambda a, a_min=None, a_max=None: _np_minimum(_np_maximum(a, a_min), a_max)


def _overload_finfo(dtype: Any) -> Implementation:
    if isinstance(dtype, types.Function):  # in `np.finfo(float)`, Numba sees a function
        return lambda dtype: np.finfo(np.float64)
    return lambda dtype: np.finfo(dtype)


_replace_reduction(np.sum, _sum)
_np_sum = REPLACEMENTS[np.sum]
_replace_reduction(np.mean, _mean)
_replace_reduction(np.prod, _reduce_with(operator.mul))
_replace_reduction(np.max, _reduce_with(_np_maximum))
_replace_reduction(np.min, _reduce_with(_np_minimum))
_replace_reduction(np.argmax, _index_of_best(operator.gt))
_replace_reduction(np.argmin, _index_of_best(operator.lt))
_replace_reduction(np.cumsum, _cumsum)

_overload_python_reduction(sum, _sum)
_overload_python_reduction(max, _reduce_with(_max))
_overload_python_reduction(min, _reduce_with(_min))

_replace_array_constructor(np.array)
_replace_array_constructor(np.asarray)

_add_replacement(np.dot, _overload_dot)
_add_replacement(np.clip, _overload_clip)
_add_replacement(np.finfo, _overload_finfo)
