"""Our versions of the functions that can't take terms, or that would branch on each of them.

Most of NumPy needs none: it moves objects around, or does its arithmetic through their operators.
"""

import builtins
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from boostjit import math as bj_math
from boostjit.objectives.autodiff import primitives
from boostjit.objectives.compiler import numpy_formulas
from boostjit.objectives.compiler.errors import NUMBER_AS_ARRAY, Mistake
from boostjit.objectives.compiler.unrolling import linalg
from boostjit.objectives.compiler.unrolling.arrays import (
    Selection,
    along_axis,
    convert,
    elementwise,
    has_terms,
    map_items,
    where,
    wrap,
)
from boostjit.objectives.compiler.unrolling.graph import without_derivatives
from boostjit.objectives.compiler.unrolling.terms import Term, apply, objects
from boostjit.objectives.special import functions as special

# Python's built-in functions


def _conversion(python_type: type) -> type:
    """Build a version of `float` or `int` that takes terms, and still serves as a dtype."""

    class Meta(type):
        def __call__(cls, *args: Any) -> Any:
            if len(args) == 1 and has_terms(args[0]):
                return convert(objects(args[0]).item(), python_type)
            return python_type(*args)

        def __instancecheck__(cls, value: Any) -> bool:
            return (
                value.kind is python_type if type(value) is Term else isinstance(value, python_type)
            )

    return Meta(python_type.__name__, (), {"dtype": np.dtype(python_type)})


def _extreme(function: Any) -> Callable[..., Any]:
    """Build a version of `max` or `min` that doesn't branch."""

    def extreme(*args: Any, **keywords: Any) -> Any:
        if keywords:
            return function(*args, **keywords)
        if len(args) == 1 and isinstance(args[0], Selection):
            return getattr(args[0], function.__name__)()
        items = list(args[0] if len(args) == 1 else args)
        if len(items) > 1 and all(np.ndim(each) == 0 for each in items):
            return apply(function, *items)
        return function(items)

    return extreme


def _sum(items: Any, start: Any = 0) -> Any:
    return start + items.sum() if isinstance(items, Selection) else sum(items, start)


def _sorted(items: Any, *, key: Any = None, reverse: bool = False) -> list[Any]:
    items = list(items)
    if key is not None or not all(isinstance(each, Term | float | int) for each in items):
        return sorted(items, key=key, reverse=reverse)
    return list(np.sort(wrap(objects(items)))[:: -1 if reverse else 1])


BUILTINS: dict[str, Any] = {
    "float": _conversion(float),
    "int": _conversion(int),
    "max": _extreme(builtins.max),
    "min": _extreme(builtins.min),
    "sum": _sum,
    "sorted": _sorted,
    "len": lambda items: items.size if isinstance(items, Selection) else len(items),
}


# Softmax and its relatives


def _as_array(values: Any) -> Any:
    """Return the argument of a function that makes no sense for a single number."""
    array = wrap(objects(values))
    if np.ndim(array) == 0:
        raise Mistake(*NUMBER_AS_ARRAY)
    return array


def _shift(array: Any, axis: Any) -> Any:
    """Return a constant to subtract from `array`, so that its exponentials can't overflow."""
    largest = elementwise(without_derivatives, array.max(axis=axis, keepdims=True))
    return where(np.isfinite(largest), largest, 0.0)


def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    array = a.filled(-math.inf) if isinstance(a, Selection) and b is None else _as_array(a)
    if b is not None:
        array, b = wrap(tuple(np.broadcast_arrays(objects(array), objects(b))))
    shift = _shift(array, axis)
    terms = np.exp(array - shift) if b is None else b * np.exp(array - shift)
    result = np.log(terms.sum(axis=axis, keepdims=True)) + shift
    return result if keepdims else wrap(np.squeeze(objects(result), axis))


def log_softmax(x: Any, axis: Any = None) -> Any:
    shifted = _as_array(x) - _shift(_as_array(x), axis)
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))


def softmax(x: Any, axis: Any = None) -> Any:
    terms = np.exp(_as_array(x) - _shift(_as_array(x), axis))
    return terms / terms.sum(axis=axis, keepdims=True)


def _entropy(pk: Any, qk: Any = None) -> Any:
    p = _as_array(pk) / _as_array(pk).sum()
    q = 1.0 if qk is None else _as_array(qk) / _as_array(qk).sum()
    divergence = (elementwise(primitives.xlogy, p, p) - elementwise(primitives.xlogy, p, q)).sum()
    return -divergence if qk is None else divergence


# NumPy


def _array(values: Any, dtype: Any = None, *, copy: Any = True, ndmin: int = 0) -> Any:
    array = np.array(values, dtype=object, ndmin=ndmin)
    if any(np.ndim(each) for each in array.flat):
        raise ValueError("the items of an array must have the same shape")
    return array if dtype is None else map_items(lambda item: convert(item, dtype), array)


def _asarray(values: Any, dtype: Any = None) -> Any:
    return values if dtype is None and isinstance(values, np.ndarray) else _array(values, dtype)


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return _array(np.full(shape, objects(fill_value)), dtype)


def _filled_like(fill_value: float) -> Callable[..., Any]:
    return lambda a, dtype=None: np.full(np.shape(a), fill_value, dtype)


def _where(condition: Any, *choices: Any) -> Any:
    return where(condition, *choices) if choices else np.nonzero(objects(condition))


def _isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    is_near = np.abs(np.subtract(a, b)) <= atol + rtol * np.abs(b)
    return np.equal(a, b) | (is_near & np.isfinite(b))


def _nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    result = numpy_formulas.nan_to_num(where, x, nan, posinf, neginf)
    if copy or not isinstance(x, np.ndarray):
        return result
    x[...] = result
    return x


def _average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(a, axis=axis)
    total = along_axis(np.sum, weights, axis if np.ndim(weights) > 1 else None)
    if axis is None or np.ndim(weights) > 1:
        return np.sum(np.multiply(a, weights), axis=axis) / total
    return along_axis(lambda row: np.sum(row * weights), a, axis) / total


def _median(a: Any, axis: Any = None) -> Any:
    def middle(row: Any) -> Any:
        ordered = np.sort(row)
        return (ordered[(len(row) - 1) // 2] + ordered[len(row) // 2]) / 2

    return along_axis(middle, _as_array(a), axis)


def _corrcoef(x: Any, y: Any = None) -> Any:
    rows = _as_array(x if y is None else [x, y])
    deviations = rows - rows.mean(axis=1, keepdims=True)
    directions = deviations / np.sqrt((deviations**2).sum(axis=1, keepdims=True))
    return directions @ directions.T


def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    is_before = np.less if side == "left" else np.less_equal
    return map_items(lambda value: is_before(_as_array(a), value).sum(), v)


def _interp(x: Any, xp: Any, fp: Any) -> Any:
    result = where(x < xp[0], fp[0], fp[-1])
    for k in range(1, len(xp)):
        slope = np.divide(fp[k] - fp[k - 1], xp[k] - xp[k - 1])
        result = where((x >= xp[k - 1]) & (x < xp[k]), fp[k - 1] + slope * (x - xp[k - 1]), result)
    return result


def _delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    if not isinstance(obj, Term):
        return np.delete(objects(arr), obj, axis)
    places = wrap(np.arange(len(arr)))
    return _as_array(arr)[places != places[obj]]


VERSIONS: dict[Any, Callable[..., Any]] = {
    **linalg.NUMPY_FUNCTIONS,
    np.array: _array,
    np.asarray: _asarray,
    np.full: _full,
    np.full_like: lambda a, fill_value, dtype=None: _full(np.shape(a), fill_value, dtype),
    np.zeros_like: _filled_like(0.0),
    np.empty_like: _filled_like(0.0),
    np.ones_like: _filled_like(1.0),
    np.where: _where,
    np.select: functools.partial(numpy_formulas.select, where),
    np.clip: numpy_formulas.clip,
    np.round: lambda a, decimals=0: map_items(lambda item: round(item, decimals), a),
    np.isclose: _isclose,
    np.isposinf: lambda x: x == math.inf,
    np.isneginf: lambda x: x == -math.inf,
    np.nan_to_num: _nan_to_num,
    np.nansum: lambda a, axis=None: np.sum(where(np.isnan(a), 0.0, a), axis=axis),
    np.nanmean: lambda a: _as_array(a)[~np.isnan(a)].mean(),
    np.count_nonzero: lambda a, axis=None: (_as_array(a) != 0).sum(axis=axis),
    np.average: _average,
    np.median: _median,
    np.corrcoef: _corrcoef,
    np.searchsorted: _searchsorted,
    np.digitize: lambda x, bins: _searchsorted(bins, x, "right"),
    np.interp: _interp,
    np.take: lambda a, indices: _as_array(a).ravel()[indices],
    np.delete: _delete,
    math.fsum: _sum,
    bj_math.logsumexp: lambda values: logsumexp(values, axis=0),
}
# These of Python's functions are written in terms of others, as SciPy's are.
REWRITTEN: dict[Any, Any] = {math.factorial: special.factorial, math.comb: special.comb}

# By their module and name in SciPy.
SCIPY_VERSIONS: dict[tuple[str, str], Any] = {
    ("scipy.special", "logsumexp"): logsumexp,
    ("scipy.special", "log_softmax"): log_softmax,
    ("scipy.special", "softmax"): softmax,
    ("scipy.stats", "entropy"): _entropy,
    **{("scipy.linalg", name): version for name, version in linalg.SCIPY_FUNCTIONS.items()},
}
