"""Sums, extremes and other NumPy functions of a row's scores, as tuples, lists or vectors."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload, overload_method

from boostjit import math as stable
from boostjit._jit.decorators import compile_lazily
from boostjit.objectives.autodiff.dual import REAL, dual
from boostjit.objectives.autodiff.registry import STAND_INS
from boostjit.objectives.autodiff.vectors import (
    VectorType,
    empty_vector,
    holds_duals,
    is_sequence,
    uniform,
    vector,
)

Body = Callable[..., Any]

_exp, _log1p, _max, _min = (STAND_INS[f] for f in (math.exp, math.log1p, max, min))
_maximum, _minimum, _multiply = (STAND_INS[f] for f in (np.maximum, np.minimum, np.multiply))
_MERGED = {"jit_options": {"forceinline": True, "error_model": "numpy"}, "strict": False}


def _logsumexp(values: Any) -> Any:
    items = uniform(values)
    top, highest = 0, items[0]
    for k in range(1, len(items)):
        if items[k] > highest:
            top, highest = k, items[k]
    # Leaving the largest term out of the sum keeps a tiny remainder from being rounded away.
    rest = 0.0
    for k in range(len(items)):
        rest += 0.0 if k == top else _exp(items[k] - highest)
    return highest + _log1p(rest) if -math.inf < highest < math.inf else highest + 0.0


@overload(stable.logsumexp, **_MERGED)
def _compiled_logsumexp(values: Any) -> Any:
    return _logsumexp if is_sequence(values) else None


def _fold(combine: Body) -> Body:
    def reduce(values: Any) -> Any:
        items = uniform(values)
        result = items[0]
        for k in range(1, len(items)):
            result = combine(result, items[k])
        return result

    return reduce


def _sum(values: Any) -> Any:
    total = 0.0
    for value in uniform(values):
        total += value
    return total


def _place_of(is_better: Body) -> Body:
    def find(values: Any) -> int:
        items, best = uniform(values), 0
        for k in range(1, len(items)):
            if is_better(items[k], items[best]):
                best = k
        return best

    return find


def _to_vector(values: Any) -> Any:
    items = uniform(values)
    out = empty_vector(len(items))
    for k in range(len(items)):
        out[k] = items[k]
    return out


def _cumsum(values: Any) -> Any:
    out = _multiply(values, 1.0)
    for k in range(1, len(out)):
        out[k] = out[k - 1] + out[k]
    return out


def _compiled(body: Body) -> Body:
    return compile_lazily(body, forceinline=True, no_cpython_wrapper=True, _nrt=True)


def _stand_in(original: Any, choose: Callable[..., Body | None]) -> Any:
    """Define a stand-in that takes its code from `choose`, given the arguments' types."""

    def function(*args: Any, **keywords: Any) -> Any:
        return original(*args, **keywords)

    function.__name__ = function.__qualname__ = original.__name__
    overload(function, **_MERGED)(choose)
    STAND_INS[original] = function
    return function


def _reduction(original: Any, body: Body) -> Any:
    inner = _compiled(body)

    def choose(values: Any, axis: Any = None) -> Body:
        if axis not in (None, types.none) and not isinstance(axis, types.Omitted):
            return lambda values, axis=None: original(values, axis=axis)
        if values == dual or isinstance(values, REAL):  # code that was written for whole arrays
            return lambda values, axis=None: inner((values,))
        if is_sequence(values) and not isinstance(values, types.Array):
            return lambda values, axis=None: inner(values)
        return lambda values, axis=None: original(values)

    overload_method(VectorType, original.__name__, **_MERGED)(lambda values: body)
    return _stand_in(original, choose)


_np_sum = _reduction(np.sum, _sum)
_reduction(np.mean, lambda values: _np_sum(values) / len(values))
_reduction(np.prod, _fold(operator.mul))
_reduction(np.max, _fold(_max))
_reduction(np.min, _fold(_min))
_reduction(np.argmax, _place_of(operator.gt))
_reduction(np.argmin, _place_of(operator.lt))
_reduction(np.cumsum, _cumsum)


def _teach_builtin(function: Any, body: Body) -> None:
    overload(function, **_MERGED)(lambda values: body if holds_duals(values) else None)


_teach_builtin(sum, _sum)
_teach_builtin(max, _fold(_max))
_teach_builtin(min, _fold(_min))


def _dot(a: Any, b: Any) -> Body:
    if is_sequence(a) and is_sequence(b):
        return lambda a, b: _np_sum(_multiply(a, b))
    return lambda a, b: np.dot(a, b)


_stand_in(np.dot, _dot)
overload(operator.matmul, **_MERGED)(
    lambda a, b: _dot(a, b) if vector in (a, b) and is_sequence(a) and is_sequence(b) else None
)


def _converter(original: Any) -> None:
    to_vector = _compiled(_to_vector)

    def choose(values: Any, dtype: Any = None) -> Body:
        if values == vector and original is np.asarray:
            return lambda values, dtype=None: values
        if holds_duals(values):
            return lambda values, dtype=None: to_vector(values)
        if dtype is None:
            return lambda values, dtype=None: original(values)
        return lambda values, dtype=None: original(values, dtype)

    _stand_in(original, choose)


_converter(np.array)
_converter(np.asarray)
overload_method(VectorType, "copy", **_MERGED)(lambda values: _to_vector)


def _clip(a: Any, a_min: Any = None, a_max: Any = None) -> Body:
    if a_max in (None, types.none):
        return lambda a, a_min=None, a_max=None: _maximum(a, a_min)
    if a_min in (None, types.none):
        return lambda a, a_min=None, a_max=None: _minimum(a, a_max)
    return lambda a, a_min=None, a_max=None: _minimum(_maximum(a, a_min), a_max)


def _finfo(kind: Any) -> Body:
    if isinstance(kind, types.Function):  # Numba doesn't know `float` as a dtype here
        return lambda kind: np.finfo(np.float64)
    return lambda kind: np.finfo(kind)


_stand_in(np.clip, _clip)
_stand_in(np.finfo, _finfo)
