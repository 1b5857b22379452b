"""Arithmetic, comparisons and other elementwise functions of traced arrays."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from boostjit.math import softplus
from boostjit.objectives.autodiff import primitives  # noqa: F401 (it adds to RULES)
from boostjit.objectives.autodiff.registry import RULES
from boostjit.objectives.compiler import numpy_formulas
from boostjit.objectives.tracing import primitives as op
from boostjit.objectives.tracing.array import (
    BOOL,
    FLOAT,
    IMPLEMENTATIONS,
    INT,
    Traced,
    as_traced,
    implements,
    simple_dtype,
)
from boostjit.objectives.tracing.graph import Constant, Primitive
from boostjit.objectives.tracing.layout import broadcast, computed_once
from boostjit.objectives.tracing.recording import UnsupportedError

_SQUARE_ROOT = Primitive(np.sqrt, RULES[np.sqrt])
_POWER = Primitive(np.power, RULES[np.power])
_LOGADDEXP = Primitive(np.logaddexp, RULES[np.logaddexp])
_SOFTPLUS = Primitive(softplus, RULES[softplus])
_MAX_EXPANDED_POWER = 4


def elementwise(primitive: Primitive, dtype: Any, *values: Any) -> Traced:
    """Apply a primitive to each element. A `dtype` of None means that of the arguments."""
    arrays = broadcast(*values)
    if any(array.value.reads_scores for array in arrays):
        # What depends on the data alone is stored in the first round, for all later ones.
        arrays = [array if array.value.reads_scores else computed_once(array) for array in arrays]
    value = op.apply(primitive, *(array.value for array in arrays))
    return arrays[0].with_value(value, common_dtype(*arrays) if dtype is None else dtype)


def common_dtype(*values: Any) -> Any:
    return np.result_type(*(as_traced(value).dtype for value in values))


def _register(primitive: Primitive, dtype: Any, *originals: Any) -> None:
    implements(*originals)(functools.partial(elementwise, primitive, dtype))


# Smooth functions follow the rules of row losses. Those with kinks or integer results are
# registered again below.
for _function, _rule in RULES.items():
    _register(Primitive(_function, _rule), FLOAT, _function)

_register(op.DIVIDE, FLOAT, np.divide)
_register(op.LESS, BOOL, np.less)
_register(op.LESS_EQUAL, BOOL, np.less_equal)
_register(op.EQUAL, BOOL, np.equal)
_register(op.AND, BOOL, np.logical_and)
_register(op.OR, BOOL, np.logical_or)
_register(op.NOT, BOOL, np.logical_not)
_register(op.FLOOR, None, np.floor)
_register(op.CEIL, None, np.ceil)
_register(op.TRUNC, None, np.trunc)
_register(op.RINT, FLOAT, np.rint)
_register(op.FLOOR, INT, math.floor)
_register(op.CEIL, INT, math.ceil)
_register(op.TRUNC, INT, math.trunc)
_register(op.FLOOR_DIVIDE, None, np.floor_divide)
_register(Primitive(np.mod, RULES[np.mod]), None, np.mod)

# Functions that others express. Each argument is a traced array.
_FORMULAS: dict[Any, Callable[..., Any]] = {
    np.positive: lambda x: x.copy(),
    np.square: lambda x: x * x,
    np.greater: lambda a, b: b < a,
    np.greater_equal: lambda a, b: b <= a,
    np.not_equal: lambda a, b: ~(a == b),
    np.logical_xor: lambda a, b: (a == 0) != (b == 0),
    np.isnan: lambda x: x != x,
    np.isinf: lambda x: abs(x) == np.inf,
    np.isfinite: lambda x: abs(x) < np.inf,
    np.sign: lambda x: stop_gradient(where(x > 0, 1, where(x < 0, -1, x))),
    np.heaviside: lambda x, at_zero: where(x == 0, at_zero, 1.0 * (x > 0)),
    np.copysign: lambda x, sign: where(sign < 0, -1.0, 1.0) * abs(x),
    np.fmax: lambda a, b: where(np.isnan(a) | _is_below(a, b), b, a),
    np.fmin: lambda a, b: where(np.isnan(a) | _is_below(b, a), b, a),
    np.maximum: lambda a, b: where(np.isnan(b) | _is_below(a, b), b, a),
    np.minimum: lambda a, b: where(np.isnan(b) | _is_below(b, a), b, a),
    np.absolute: lambda x: x.copy() if x.dtype == BOOL else where(_is_below(x, 0), -x, x),
    np.fabs: lambda x: abs(1.0 * x),
}
for _function, _formula in _FORMULAS.items():
    IMPLEMENTATIONS[_function] = lambda *args, formula=_formula: formula(*map(as_traced, args))
for _name in ("isnan", "isinf", "isfinite", "fabs", "copysign"):
    IMPLEMENTATIONS[getattr(math, _name)] = IMPLEMENTATIONS[getattr(np, _name)]


def _is_below(a: Any, b: Any) -> Traced:
    return elementwise(op.IS_BELOW, BOOL, a, b)


def stop_gradient(x: Traced) -> Traced:
    """Return the same values, with derivatives of 0."""
    return elementwise(op.STOP_GRADIENT, None, x) if x.value.has_gradient else x


def where(condition: Any, if_true: Any, if_false: Any) -> Traced:
    return elementwise(op.WHERE, common_dtype(if_true, if_false), condition, if_true, if_false)


@implements(np.add)
def _add(a: Any, b: Any) -> Traced:
    return elementwise(op.OR if common_dtype(a, b) == BOOL else op.ADD, None, a, b)


@implements(np.multiply)
def _multiply(a: Any, b: Any) -> Traced:
    return elementwise(op.MULTIPLY, None, a, b)


@implements(np.subtract)
def _subtract(a: Any, b: Any) -> Traced:
    _refuse_booleans(a, b)
    return elementwise(op.SUBTRACT, None, a, b)


@implements(np.negative)
def _negative(x: Any) -> Traced:
    _refuse_booleans(x)
    return elementwise(op.NEGATIVE, None, x)


def _refuse_booleans(*values: Any) -> None:
    if common_dtype(*values) == BOOL:
        raise UnsupportedError("NumPy has no minus for booleans. Use ~, or .astype(float).")


@implements(np.logaddexp)
def _logaddexp(a: Any, b: Any) -> Traced:
    # The usual logistic loss then needs one exponential for the derivatives by both of a pair.
    for first, second in (broadcast(a, b), broadcast(b, a)):
        if first.value is op.ZERO:
            return elementwise(_SOFTPLUS, FLOAT, second)
    return elementwise(_LOGADDEXP, FLOAT, a, b)


@implements(np.power, pow)
def _power(base: Any, exponent: Any) -> Traced:
    base = as_traced(base)
    exponent = as_traced(exponent)
    dtype = np.result_type(INT, common_dtype(base, exponent))
    is_fixed = isinstance(exponent.value, Constant) and not exponent.ndim
    if is_fixed and float(exponent) == 0.5:
        return elementwise(_SQUARE_ROOT, FLOAT, base)
    if is_fixed and float(exponent) in range(1, _MAX_EXPANDED_POWER + 1):
        return functools.reduce(_multiply, [astype(base, dtype)] * int(float(exponent)))
    result = elementwise(_POWER, dtype, base, exponent)
    # The power comes from exp and log, and an integer must be exact. 10**-k is no integer.
    return where(exponent < 0, result, np.rint(result)) if dtype == INT else result


def _logical(function: Any) -> Callable[..., Traced]:
    def implementation(*values: Any) -> Traced:
        if common_dtype(*values) != BOOL:
            raise UnsupportedError(
                "&, |, ^ and ~ need booleans. Compare first, in brackets: (y == 1) & (raw > 0). "
                "For a column of 0 and 1, write column == 1, or pass it as booleans."
            )
        result: Traced = IMPLEMENTATIONS[function](*values)
        return result

    return implementation


implements(np.bitwise_and)(_logical(np.logical_and))
implements(np.bitwise_or)(_logical(np.logical_or))
implements(np.bitwise_xor)(_logical(np.logical_xor))
implements(np.invert)(_logical(np.logical_not))


@implements("astype")
def astype(value: Any, dtype: Any) -> Traced:
    array = as_traced(value)
    dtype = array.dtype if dtype is None else simple_dtype(dtype)
    if dtype == BOOL and array.dtype != BOOL:
        return array != 0
    if dtype == INT and array.dtype == FLOAT:
        return elementwise(op.TRUNC, INT, array)
    return array.with_value(array.value, dtype)


@implements(np.clip)
def _clip(a: Any, *bounds: Any, **named_bounds: Any) -> Any:
    return numpy_formulas.clip(as_traced(a), *bounds, **named_bounds)


@implements(np.round, np.around)
def _round(a: Any, decimals: Any = 0) -> Any:
    return numpy_formulas.around(as_traced(a), decimals)


@implements(round)
def _python_round(number: Any, ndigits: Any = None) -> Any:
    return astype(_round(number), INT) if ndigits is None else _round(number, ndigits)


@implements(np.nan_to_num)
def _nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Traced:
    array = as_traced(x)
    result: Traced = numpy_formulas.nan_to_num(where, array, nan, posinf, neginf)
    return result if copy or not array.ndim else array.assign(astype(result, array.dtype))


@implements(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    b = as_traced(b)
    return (b == a) | (np.isfinite(b) & (abs(a - 1.0 * b) <= atol + rtol * abs(b)))


implements(np.select)(functools.partial(numpy_formulas.select, where))
