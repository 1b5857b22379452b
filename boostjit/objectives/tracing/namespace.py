"""A copy of the user's function that calls our implementations in the place of libraries'.

NumPy hands most calls on a traced array over to us by itself. `len`, `math.log`, `np.ones(n)` and
much of SciPy don't, so the copy's globals, and those of its helpers, hold replacements.
"""

import builtins
import functools
import sys
from collections.abc import Callable, Hashable
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

from boostjit.objectives.compiler import introspection
from boostjit.objectives.compiler.callables import Compilable, unwrap
from boostjit.objectives.special import lookup
from boostjit.objectives.tracing import (  # noqa: F401 (they register)
    linear_algebra,
    products,
    statistics,
)
from boostjit.objectives.tracing.array import (
    IMPLEMENTATIONS,
    Traced,
    as_traced,
    call,
    holds_traced,
    implements,
)
from boostjit.objectives.tracing.elementwise import astype, where
from boostjit.objectives.tracing.graph import Column, GroupSize, Scores, postorder
from boostjit.objectives.tracing.recording import UnsupportedError, count_to
from boostjit.objectives.tracing.shapes import ALLOCATING, concatenate

_NUMBER_TYPES = (float, int, np.float64, np.float32, np.int64, np.int32, np.intp)


def traceable_copy(function: Any) -> Any:
    """Return a copy of `function` that can be run on traced arrays."""
    return _Copier().adapt(function)


class _Copier:
    def __init__(self) -> None:
        self._copies: dict[int, tuple[Any, Any]] = {}  # by id: the original, and its copy
        self._builtins = vars(builtins) | _BUILTINS | {"__import__": self._import}
        self._builtins |= {
            name: self.adapt(vars(builtins)[name]) for name in ("float", "int", "pow")
        }

    def adapt(self, value: Any) -> Any:
        """Return what the copy sees in the place of a global or of a module's attribute."""
        if isinstance(value, np.ufunc):  # it hands over by itself, and keeps methods like `outer`
            return value
        if not _implementation_key(value):
            value = lookup.equivalent(value)
        if isinstance(value, lookup.Distribution):
            methods = {name: self.adapt(method) for name, method in value.methods.items()}
            return lookup.Distribution(value.__name__, methods)
        if isinstance(value, ModuleType):
            return _Module(value, self.adapt)
        if value is np.r_:
            return _Joiner(value, lambda items: concatenate(items, None))
        if value is np.c_:
            return _Joiner(value, functools.partial(call, np.column_stack))
        if not callable(value) or not isinstance(value, Hashable):
            return indexable(value)
        if value in _NUMBER_TYPES:
            return _NumberType(value)
        if key := _implementation_key(value):
            return functools.partial(_call_if_traced, key, value)
        return self._adapt_callable(value)

    def _adapt_callable(self, value: Any) -> Any:
        if isinstance(value, Compilable | Dispatcher):
            return self.adapt(unwrap(value))
        if isinstance(value, functools.partial):
            return functools.partial(self.adapt(value.func), *value.args, **value.keywords)
        if introspection.is_from_library(value):
            return value
        if isinstance(value, MethodType):
            return MethodType(self.adapt(value.__func__), value.__self__)
        return self._copy_function(value) if isinstance(value, FunctionType) else value

    def _copy_function(self, function: Any) -> Any:
        if id(function) in self._copies:
            return self._copies[id(function)][1]
        code = function.__code__
        cells = tuple(CellType() for _ in code.co_freevars)
        new_globals = function.__globals__ | {"__builtins__": self._builtins}
        copy = FunctionType(code, new_globals, function.__name__, function.__defaults__, cells)
        copy.__kwdefaults__ = function.__kwdefaults__
        # Record the copy before following its references, which may lead back to it.
        self._copies[id(function)] = (function, copy)
        for name in set(introspection.global_names(code)) & set(function.__globals__):
            new_globals[name] = self.adapt(function.__globals__[name])
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self.adapt(original.cell_contents)
        return copy

    def _import(self, *args: Any, **keywords: Any) -> Any:
        return self.adapt(builtins.__import__(*args, **keywords))


class _ConstantArray(np.ndarray):
    """An ordinary array that a traced one can index. NumPy has no protocol for that."""

    def __getitem__(self, key: Any) -> Any:
        return as_traced(self)[key] if holds_traced(key) else super().__getitem__(key)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array.view(_ConstantArray) if array.ndim else array[()]


def indexable(value: Any) -> Any:
    """Return an ordinary array in a form that a traced one can index, and all else unchanged."""
    return value.view(_ConstantArray) if type(value) is np.ndarray else value


class _Module:
    """A module whose attributes are adapted as they are read."""

    def __init__(self, module: ModuleType, adapt: Callable[[Any], Any]) -> None:
        self.__module = module
        self.__adapt = adapt

    def __getattr__(self, name: str) -> Any:
        return self.__adapt(getattr(self.__module, name))


def _implementation_key(function: Any) -> Any:
    """Return the key of a library's function in `IMPLEMENTATIONS`, or None if it has none."""
    if not callable(function) or not isinstance(function, Hashable):
        return None
    if function in IMPLEMENTATIONS:
        return function
    name = getattr(function, "__name__", "")
    for module in ("scipy.special", "scipy.stats", "scipy.linalg"):
        key = f"{module}.{name}"
        if key in IMPLEMENTATIONS and getattr(sys.modules.get(module), name, None) is function:
            return key
    return None


def _call_if_traced(key: Any, original: Any, /, *args: Any, **keywords: Any) -> Any:
    if holds_traced([*args, *keywords.values()]) or original in ALLOCATING:
        return call(key, *args, **keywords)
    return indexable(original(*args, **keywords))


@implements("ufunc")
def _apply_ufunc(
    ufunc: Any, method: str, *args: Any, out: Any = None, dtype: Any = None, **keywords: Any
) -> Any:
    if method == "outer":
        first, second = map(as_traced, args)
        return _apply_ufunc(ufunc, "__call__", first[(..., *[None] * second.ndim)], second)
    if method != "__call__":
        return call((ufunc, method), *args, **keywords)
    condition = keywords.pop("where", True)
    if lookup.special_name(ufunc):
        result = traceable_copy(lookup.equivalent(ufunc))(*map(as_traced, args), **keywords)
    else:
        result = call(ufunc, *args, **keywords)
    result = astype(result, dtype)
    if out is None and condition is True:
        return result
    if out is None or not isinstance(out[0], Traced):
        raise UnsupportedError(
            "The result can't be written to that array. Start from np.zeros or np.zeros_like, or "
            "write `a = a + b`."
        )
    return out[0].assign(where(condition, result, out[0]))


class _NumberType:
    """A type such as `float`, which converts a traced number, and still serves as a dtype."""

    def __init__(self, original: Any) -> None:
        self._original = original
        self.dtype = np.dtype(original)

    def __call__(self, value: Any = 0) -> Any:
        return astype(value, self.dtype) if isinstance(value, Traced) else self._original(value)

    def __instancecheck__(self, value: Any) -> bool:
        if isinstance(value, Traced):
            return not value.ndim and value.dtype == self.dtype
        return isinstance(value, self._original)


class _Joiner:
    """`np.r_` or `np.c_`."""

    def __init__(self, original: Any, join: Callable[[Any], Traced]) -> None:
        self._original = original
        self._join = join

    def __getitem__(self, items: Any) -> Any:
        if not holds_traced(items):
            return self._original[items]
        return self._join(items if isinstance(items, tuple) else (items,))


def _len(value: Any) -> Any:
    return value.shape[0] if isinstance(value, Traced) and value.ndim else len(value)


def _range(*args: Any) -> Any:
    if not holds_traced(args) or len(args) > 2:
        return range(*args)
    start, stop = args if len(args) == 2 else (0, *args)
    length = as_traced(stop - start).value
    if not any(isinstance(node, Column | GroupSize | Scores) for node in postorder([length])):
        return range(*args)  # it has only parameters, which the tracer then makes constants
    return (start + number for number in count_to(length))


def _sum(values: Any, start: Any = 0) -> Any:
    return start + values.sum(0) if isinstance(values, Traced) else sum(values, start)


def _extreme(original: Any, of_array: Any, of_two: Any) -> Callable[..., Any]:
    """Build `max` or `min`, which would otherwise branch on each comparison."""

    def extreme(*args: Any, **keywords: Any) -> Any:
        if len(args) == 1 and isinstance(args[0], Traced) and not keywords:
            return of_array(args[0])
        items = list(args[0]) if len(args) == 1 else args
        if keywords or not holds_traced(items):
            return original(items, **keywords)
        if any(as_traced(item).ndim for item in items):
            raise UnsupportedError("max and min compare numbers. Use np.maximum or np.minimum.")
        return functools.reduce(lambda a, b: where(np.isnan(b), a, of_two(a, b)), items)

    return extreme


def _of_array(original: Any, replacement: Any) -> Callable[..., Any]:
    return lambda values: replacement(values) if isinstance(values, Traced) else original(values)


def _sorted(values: Any, *, key: Any = None, reverse: bool = False) -> Any:
    if isinstance(values, Traced) and key is None:
        return np.sort(values)[:: -1 if reverse else 1]
    return sorted(values, key=key, reverse=reverse)


_BUILTINS = {
    "len": _len,
    "range": _range,
    "sum": _sum,
    "max": _extreme(max, np.max, np.maximum),
    "min": _extreme(min, np.min, np.minimum),
    "any": _of_array(any, np.any),
    "all": _of_array(all, np.all),
    "sorted": _sorted,
    "print": lambda *args, **keywords: None,
}
