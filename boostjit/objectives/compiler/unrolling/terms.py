"""Terms: numbers that record what is computed from them."""

import functools
import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from boostjit.objectives.compiler import numpy_formulas
from boostjit.objectives.compiler.errors import FLOAT_INDEX, Mistake
from boostjit.objectives.compiler.unrolling.graph import (
    BOOLEAN_RULES,
    Node,
    mean_of_rows,
    rule_of,
    sum_of_rows,
)
from boostjit.objectives.compiler.unrolling.paths import current_path

# These give an integer if all their operands are integers.
_INTEGER_FUNCTIONS = {
    *(np.add, np.subtract, np.multiply, np.floor_divide, np.mod, np.negative, np.positive),
    *(np.absolute, np.maximum, np.minimum, np.sign, np.square, max, min),
}


def _operator(function: Any, *, reflected: bool = False) -> Callable[..., Any]:
    if reflected:
        return lambda self, other: function(other, self)
    return lambda self, *other: function(self, *other)


class Term:
    """A number whose value isn't known until the compiled code runs.

    `kind` is the type that it would have in Python: `float`, `int` or `bool`.
    """

    ndim = 0

    def __init__(self, node: Node, kind: type = float) -> None:
        self.node = node
        self.kind = kind

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        if any(map(_runs_ufuncs_itself, inputs)):
            return NotImplemented
        return run_ufunc(ufunc, method, inputs, keywords)

    __add__ = _operator(np.add)
    __sub__ = _operator(np.subtract)
    __mul__ = _operator(np.multiply)
    __truediv__ = _operator(np.divide)
    __floordiv__ = _operator(np.floor_divide)
    __mod__ = _operator(np.mod)
    __pow__ = _operator(np.power)
    __radd__ = _operator(np.add, reflected=True)
    __rsub__ = _operator(np.subtract, reflected=True)
    __rmul__ = _operator(np.multiply, reflected=True)
    __rtruediv__ = _operator(np.divide, reflected=True)
    __rfloordiv__ = _operator(np.floor_divide, reflected=True)
    __rmod__ = _operator(np.mod, reflected=True)
    __rpow__ = _operator(np.power, reflected=True)
    __and__ = __rand__ = _operator(np.bitwise_and)
    __or__ = __ror__ = _operator(np.bitwise_or)
    __xor__ = __rxor__ = _operator(np.bitwise_xor)
    __lt__ = _operator(np.less)
    __le__ = _operator(np.less_equal)
    __gt__ = _operator(np.greater)
    __ge__ = _operator(np.greater_equal)
    __eq__ = _operator(np.equal)
    __ne__ = _operator(np.not_equal)
    __neg__ = _operator(np.negative)
    __pos__ = _operator(np.positive)
    __abs__ = _operator(np.absolute)
    __invert__ = _operator(np.invert)

    def __bool__(self) -> bool:
        return current_path.get().is_true(self.node)

    def __index__(self) -> int:
        return current_path.get().index(self.as_index().node)

    def __float__(self) -> float:
        raise Mistake("A value of the row is passed to code that needs a plain number.")

    def __floor__(self) -> "Term":
        return Term(np.floor(self).node, int)

    def __ceil__(self) -> "Term":
        return Term(np.ceil(self).node, int)

    def __trunc__(self) -> "Term":
        return self.astype(int)

    def __round__(self, ndigits: int | None = None) -> Any:
        if ndigits is None:
            return Term(apply(np.rint, self).node, int)
        return numpy_formulas.around(self, ndigits)

    def __format__(self, specification: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return "…"  # as in the message of an exception that the function raises

    def as_index(self) -> "Term":
        """Return this term, which must be an integer."""
        if self.kind is float:
            raise Mistake(*FLOAT_INDEX)
        return self

    def astype(self, dtype: Any) -> "Term":
        dtype_kind = np.dtype(dtype).kind
        if dtype_kind == "b":
            return self if self.kind is bool else self != 0
        if dtype_kind in "iu":
            return Term(apply(np.trunc, self).node if self.kind is float else self.node, int)
        return Term(self.node)

    def clip(self, min: Any = None, max: Any = None) -> Any:
        return numpy_formulas.clip(self, min, max)

    def sum(self, axis: None = None, dtype: None = None, out: None = None) -> Any:
        return apply(sum_of_rows, self)

    def mean(self, axis: None = None, dtype: None = None, out: None = None) -> Any:
        return apply(mean_of_rows, self)

    def conjugate(self) -> "Term":
        return self

    item = conjugate


def _runs_ufuncs_itself(value: Any) -> bool:
    """Return whether this is one of the arrays of `arrays`."""
    method = getattr(type(value), "__array_ufunc__", None)
    return method not in (None, np.ndarray.__array_ufunc__, Term.__array_ufunc__)


def node_of(number: Any) -> Node:
    """Return the node of a term or of a plain number."""
    if isinstance(number, Term):
        return number.node
    if not isinstance(number, numbers.Real | np.bool_):
        raise TypeError(f"a {type(number).__name__} is used as a number")
    return current_path.get().graph.constant(number)


def kind_of(number: Any) -> type:
    if isinstance(number, Term):
        return number.kind
    if isinstance(number, bool | np.bool_):
        return bool
    return int if isinstance(number, numbers.Integral) else float


def _on_booleans(logical_function: Any) -> Callable[..., Any]:
    def bitwise(*operands: Any) -> Any:
        if any(kind_of(each) is not bool for each in operands):
            raise Mistake(
                "`&`, `|`, `^` or `~` is used on a number.",
                "Put each comparison in parentheses, as in (y > 0) & (y < 1).",
            )
        return apply(logical_function, *operands)

    return bitwise


# Functions that are recorded as others.
_REWRITES: dict[Any, Callable[..., Any]] = {
    np.greater: lambda x, y: apply(np.less, y, x),
    np.greater_equal: lambda x, y: apply(np.less_equal, y, x),
    np.not_equal: lambda x, y: apply(np.logical_not, apply(np.equal, x, y)),
    np.logical_xor: lambda x, y: apply(np.logical_not, x) != apply(np.logical_not, y),
    np.bitwise_and: _on_booleans(np.logical_and),
    np.bitwise_or: _on_booleans(np.logical_or),
    np.bitwise_xor: _on_booleans(np.logical_xor),
    np.invert: _on_booleans(np.logical_not),
    np.conjugate: lambda x: x,
    math.isnan: np.isnan,
    math.isinf: np.isinf,
    math.isfinite: np.isfinite,
}


def is_elementwise(function: Any) -> bool:
    """Return whether `apply` can record this function."""
    return function in _REWRITES or rule_of(function) is not None


def apply(function: Any, *operands: Any) -> Any:
    """Return `function(*operands)` for single numbers. The result is a term if an operand is."""
    if function is np.where and not isinstance(operands[0], Term):
        return operands[1] if operands[0] else operands[2]
    if not any(isinstance(each, Term) for each in operands):
        return function(*operands)
    if function in _REWRITES:
        return _REWRITES[function](*operands)
    if rule_of(function) is None:
        raise Mistake(f"`{function.__name__}` isn't available in compiled code.")

    graph = current_path.get().graph
    nodes = [node_of(each) for each in operands]
    if function is np.where:
        return Term(graph.select(*nodes), _widest_kind(operands[1:]))
    if function is np.power and nodes[1] is graph.constant(2):
        return apply(np.square, operands[0])  # the general power is slow to compile
    if function in BOOLEAN_RULES:
        return Term(graph.node(function, *nodes), bool)
    is_integer = function in _INTEGER_FUNCTIONS and _widest_kind(operands) is not float
    return Term(graph.node(function, *nodes), int if is_integer else float)


def _widest_kind(operands: tuple[Any, ...]) -> type:
    return max(map(kind_of, operands), key=(bool, int, float).index)


def objects(value: Any) -> Any:
    """Return a number, a sequence or an array as a plain NumPy array of objects."""
    return np.asarray(value, dtype=object)


def run_ufunc(function: Any, method: str, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Run a ufunc's method, such as "reduce", with `apply`. Arrays come back as plain arrays."""
    if method == "__call__" and not keywords and all(map(_is_number, inputs)):
        return apply(function, *inputs)
    keywords = {name: each for name, each in keywords.items() if name not in ("dtype", "casting")}
    if function is np.matmul:
        return np.matmul(*map(objects, inputs))
    if method == "reduce" and function.identity is not None:
        keywords.setdefault("initial", function.identity)
    num_inputs = len(inputs) if method == "__call__" else function.nin
    ufunc = np.frompyfunc(functools.partial(apply, function), num_inputs, 1, identity=None)
    return getattr(ufunc, method)(*map(objects, inputs), **keywords)


def _is_number(value: Any) -> bool:
    return isinstance(value, Term | numbers.Real | np.bool_)
