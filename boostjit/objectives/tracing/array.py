"""The symbolic array that the user's function gets in the place of a NumPy array.

Its operators and methods look up the implementation of the NumPy function of the same meaning.
The other modules of this package register those with `implements`.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar

import numpy as np

from boostjit.objectives.tracing.graph import Constant, Element, Expr, Shape, Table, positions
from boostjit.objectives.tracing.primitives import constant
from boostjit.objectives.tracing.recording import UnsupportedError, count_to, decide, loop_error

BOOL = np.dtype(bool)
INT = np.dtype(np.int64)
FLOAT = np.dtype(np.float64)

Function = TypeVar("Function", bound=Callable[..., Any])

# By the function that each stands for. A ufunc's method is a pair, such as (np.add, "reduce"),
# and a function of SciPy is its name, since SciPy may not be installed.
IMPLEMENTATIONS: dict[Any, Callable[..., Any]] = {}

# The methods of an array that do what NumPy's function of the same name does.
_METHODS = {
    *("sum", "mean", "var", "std", "prod", "min", "max", "argmin", "argmax", "any", "all", "dot"),
    *("cumsum", "cumprod", "argsort", "searchsorted", "nonzero", "take", "clip", "round", "copy"),
    *("ravel", "squeeze", "diagonal", "trace"),
}


def implements(*originals: Any) -> Callable[[Function], Function]:
    """Register a function as what `originals` do when they are given a traced array."""

    def register(implementation: Function) -> Function:
        IMPLEMENTATIONS.update(dict.fromkeys(originals, implementation))
        return implementation

    return register


def call(original: Any, *args: Any, **keywords: Any) -> Any:
    """Call the implementation of `original`."""
    if original not in IMPLEMENTATIONS:
        parts = original if isinstance(original, tuple) else (original,)
        name = ".".join(getattr(part, "__name__", str(part)) for part in parts)
        raise UnsupportedError(f"`{name}` isn't supported on a group's arrays.")
    return IMPLEMENTATIONS[original](*args, **keywords)


def _operator(function: Any) -> Callable[..., "Traced"]:
    return lambda *operands: call(function, *operands)


def _binary_operators(function: Any) -> tuple[Callable[..., "Traced"], ...]:
    """Build the methods for `a + b`, `b + a` and `a += b`."""

    def in_place(self: "Traced", other: Any) -> "Traced":
        result: Traced = call(function, self, other)
        return self.assign(result) if self.ndim else result  # NumPy's numbers are immutable

    return _operator(function), lambda self, other: call(function, other, self), in_place


class Traced:
    """An array or a number, as the expression that gives its element at each position of `domain`.

    With a `mask`, it is a *selection*: the 1-D array of the elements where the mask is true. That
    lets `pairs[better].mean()` run without storing the pairs.
    """

    __array_priority__ = 1000
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, domain: Shape, value: Expr, dtype: Any, mask: Expr | None = None) -> None:
        self.domain = domain
        self.value = value
        self.dtype = dtype
        self.mask = mask

    def with_value(self, value: Expr, dtype: Any = None) -> "Traced":
        return Traced(self.domain, value, self.dtype if dtype is None else dtype, self.mask)

    def assign(self, other: "Traced") -> "Traced":
        """Take the contents of `other`, for all who refer to this array."""
        vars(self).update(vars(other))
        return self

    # NumPy's attributes and methods

    @property
    def ndim(self) -> int:
        return len(self.domain) if self.mask is None else 1

    @property
    def shape(self) -> Any:
        return call(np.shape, self)

    @property
    def size(self) -> Any:
        return call(np.size, self)

    @property
    def T(self) -> Any:
        return call(np.transpose, self)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        return call("astype", self, dtype)

    def reshape(self, *shape: Any) -> Any:
        return call(np.reshape, self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Any:
        return call(np.transpose, self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self) -> Any:
        return call(np.ravel, self)

    def item(self) -> Any:
        return call(np.ravel, self)[0] if self.ndim else self

    def sort(self, *args: Any, **keywords: Any) -> None:
        self.assign(call(np.sort, self, *args, **keywords))

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return lambda *args, **keywords: call(getattr(np, name), self, *args, **keywords)
        if hasattr(np.ndarray, name) and not name.startswith("_"):
            raise UnsupportedError(f"`.{name}` isn't supported on a group's arrays.")
        raise AttributeError(f"A group's values are NumPy arrays, which have no `.{name}`")

    # Operators

    __add__, __radd__, __iadd__ = _binary_operators(np.add)
    __sub__, __rsub__, __isub__ = _binary_operators(np.subtract)
    __mul__, __rmul__, __imul__ = _binary_operators(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _binary_operators(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary_operators(np.floor_divide)
    __mod__, __rmod__, __imod__ = _binary_operators(np.mod)
    __pow__, __rpow__, __ipow__ = _binary_operators(np.power)
    __matmul__, __rmatmul__, __imatmul__ = _binary_operators(np.matmul)
    __and__, __rand__, __iand__ = _binary_operators(np.bitwise_and)
    __or__, __ror__, __ior__ = _binary_operators(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _binary_operators(np.bitwise_xor)
    __neg__ = _operator(np.negative)
    __pos__ = _operator(np.positive)
    __abs__ = _operator(np.absolute)
    __invert__ = _operator(np.invert)
    __lt__ = _operator(np.less)
    __le__ = _operator(np.less_equal)
    __gt__ = _operator(np.greater)
    __ge__ = _operator(np.greater_equal)
    __eq__ = _operator(np.equal)  # type: ignore[assignment]
    __ne__ = _operator(np.not_equal)  # type: ignore[assignment]
    __getitem__ = _operator(operator.getitem)
    __setitem__ = _operator(operator.setitem)
    __round__ = _operator(round)

    # NumPy's protocols, by which its functions hand a call over to us

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **keywords: Any) -> Any:
        return call("ufunc", ufunc, method, *args, **keywords)

    def __array_function__(self, function: Any, _types: Any, args: Any, keywords: Any) -> Any:
        return call(function, *args, **keywords)

    def __array__(self, *args: Any, **keywords: Any) -> NoReturn:
        raise UnsupportedError("That function or object can't take a group's arrays.")

    # Conversions to Python's own types, which need the value while the function is being traced

    def __bool__(self) -> bool:
        if self.ndim:
            raise UnsupportedError(
                "`if`, `and` and `or` need one number, but this is an array. Use np.where, & and "
                "|, or .any() and .all()."
            )
        return decide(self.value)

    def __float__(self) -> float:
        if self.ndim or not isinstance(self.value, Constant):
            raise UnsupportedError(
                "A plain number is needed here, but this value differs from group to group. Use "
                "NumPy's functions on it, and keep it in NumPy's arrays."
            )
        return self.value.value

    def __index__(self) -> int:
        if self.dtype == FLOAT or self.ndim or not isinstance(self.value, Constant):
            raise UnsupportedError(
                "A fixed integer is needed here, but this value differs from group to group. To "
                "index a list with it, make the list an np.array."
            )
        return int(self.value.value)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a single number has no length")
        length = self.shape[0]
        if isinstance(length, Traced):
            raise loop_error("over rows")
        return int(length)

    def __iter__(self) -> Iterator["Traced"]:
        if not self.ndim:
            raise TypeError("a single number can't be iterated over")
        return (self[k] for k in count_to(as_traced(self.shape[0]).value))

    def __contains__(self, item: Any) -> bool:
        return bool((self == item).any())

    def __format__(self, _spec: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return f"<{self.ndim}-D {self.dtype} of a group>"


def as_traced(value: Any) -> Traced:
    """Return a number, an array or a list of those as a traced array."""
    if isinstance(value, Traced):
        return value
    if holds_traced(value):
        stacked: Traced = call(np.stack, value)
        return stacked
    array = np.asarray(value, float if type(value) is int and abs(value) >= 2**63 else None)
    if array.dtype.kind not in "biuf":
        raise UnsupportedError(
            f"A group's arrays hold numbers, and can't be combined with {value!r:.40}."
        )
    return table(array) if array.ndim else Traced((), constant(array), simple_dtype(array.dtype))


def table(array: np.ndarray, name: str = "") -> Traced:
    """Return values that are the same for all groups, and are passed at run time."""
    shape = tuple(map(constant, array.shape))
    buffer = Table.of(shape, name, array.astype(np.float64).tobytes())
    return Traced(shape, Element.of(buffer, positions(array.ndim)), simple_dtype(array.dtype))


def integer(expr: Expr) -> Traced:
    return Traced((), expr, INT)


def simple_dtype(dtype: Any) -> Any:
    """Return which of BOOL, INT and FLOAT stands for a NumPy type."""
    kind = np.dtype(dtype).kind
    if kind not in "biuf":
        raise UnsupportedError(f"A group's arrays hold real numbers, not {np.dtype(dtype)}.")
    return {"b": BOOL, "f": FLOAT}.get(kind, INT)


def holds_traced(value: Any) -> bool:
    """Tell whether this is a traced array, or a list, tuple or slice with one inside."""
    if isinstance(value, slice):
        return holds_traced([value.start, value.stop, value.step])
    if isinstance(value, list | tuple):
        return any(map(holds_traced, value))
    return isinstance(value, Traced)
