"""Calling the functions of NumPy, SciPy and `math` on terms."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from boostjit.objectives.compiler.errors import NUMBER_AS_ARRAY, REDUCTION_NAMES, Mistake
from boostjit.objectives.compiler.unrolling.arrays import elementwise, has_terms, unwrap, wrap
from boostjit.objectives.compiler.unrolling.functions import BUILTINS, SCIPY_VERSIONS, VERSIONS
from boostjit.objectives.compiler.unrolling.terms import Term, is_elementwise, objects

# These change their first argument, so they must get the array itself and not a plain copy.
_IN_PLACE_FUNCTIONS = (np.fill_diagonal, np.put, np.copyto)
# On a single number, these reductions give what a loss for whole arrays means for one row.
_HARMLESS_REDUCTIONS = ("sum", "mean", "prod", "max", "min", "any", "all", "dot")


class _LibraryFunction:
    """A library's function, which now takes terms, and returns arrays that can hold them."""

    def __init__(self, original: Any) -> None:
        self._original = original
        self._version = own_version(original)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        original = self._original
        writes = original in _IN_PLACE_FUNCTIONS or "out" in keywords
        if not writes and not has_terms([*args, *keywords.values()]):
            plain_keywords = {name: unwrap(each) for name, each in keywords.items()}
            return wrap(original(*unwrap(args), **plain_keywords))

        if args and isinstance(args[0], Term) and _needs_an_array(original):
            raise Mistake(*NUMBER_AS_ARRAY)
        if original in (np.sum, np.mean) and isinstance(args[0], Term):
            return original(objects(args[0]), *args[1:], **keywords)  # `verification` checks it
        if not writes and original is not np.block:  # that reads the depth of its lists
            args = tuple(map(_as_argument, args))
            keywords = {name: _as_argument(each) for name, each in keywords.items()}
        if self._version is not None:
            return wrap(self._version(*args, **keywords))
        if is_elementwise(original) and not keywords:
            return elementwise(original, *args)
        return wrap(original(*args, **keywords))

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._original, name)  # such as `np.logaddexp.reduce`
        return _LibraryFunction(attribute) if callable(attribute) else attribute


def for_terms(function: Any) -> Any:
    """Return what a traced function calls in the place of a library's function or class."""
    if isinstance(function, type):
        if issubclass(function, np.floating):
            return BUILTINS["float"]
        return BUILTINS["int"] if issubclass(function, np.integer) else function
    package = (getattr(function, "__module__", None) or "").partition(".")[0]
    is_numerical = isinstance(function, np.ufunc) or package in ("numpy", "scipy")
    if is_numerical or is_elementwise(function) or function in VERSIONS:
        return _LibraryFunction(function)
    return function


def with_array_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a version of `function` that takes lists and tuples as arrays, as SciPy's do."""

    def convert(value: Any) -> Any:
        return wrap(objects(value)) if isinstance(value, list | tuple) else value

    def call(*args: Any, **keywords: Any) -> Any:
        converted = {name: convert(each) for name, each in keywords.items()}
        return function(*map(convert, args), **converted)

    return call


def vectorized(function: Callable[..., Any]) -> Callable[..., Any]:
    """Do what `np.vectorize` does."""
    return lambda *args: wrap(np.frompyfunc(function, len(args), 1)(*map(objects, args)))


def own_version(function: Any) -> Callable[..., Any] | None:
    """Return our version of a library's function, if we have one."""
    for (module, name), version in SCIPY_VERSIONS.items():
        if module in sys.modules and function is getattr(sys.modules[module], name):
            return version
    return VERSIONS.get(function)


def _needs_an_array(function: Any) -> bool:
    name = getattr(function, "__name__", None)
    return name in (*REDUCTION_NAMES, "sort", "argsort") and name not in _HARMLESS_REDUCTIONS


def _as_argument(value: Any) -> Any:
    """Return a sequence with terms as an array if its items have one shape, and others plain."""
    if not has_terms(value):
        return unwrap(value)
    if not isinstance(value, tuple | list):
        return wrap(value)
    items = [_as_argument(each) for each in value]
    is_array = len({np.shape(each) for each in items}) == 1
    return wrap(objects(items)) if is_array else items
