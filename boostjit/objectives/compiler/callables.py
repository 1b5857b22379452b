"""Methods and partial functions, rewritten as the plain functions that Numba needs."""

import functools
import inspect
from types import FunctionType, MethodType
from typing import Any


def as_function(value: Any) -> Any:
    """Return a function that does what `value` does, or else `value` itself."""
    if isinstance(value, functools.partial):
        return _forward(value, value.func, value.args)
    if isinstance(value, MethodType) and isinstance(value.__func__, FunctionType):
        return _forward(value, value.__func__, (value.__self__,))
    return value


def _forward(value: Any, target: Any, leading: tuple[Any, ...]) -> Any:
    """Write a function with the signature of `value`, which calls `target(*leading, ...)`."""
    arguments = list(inspect.signature(value).parameters.values())
    if any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in arguments):
        return value
    namespace = {f"_bound_{i}": each for i, each in enumerate(leading)}
    passed = [f"{a.name}={a.name}" if a.kind == a.KEYWORD_ONLY else a.name for a in arguments]
    bare = inspect.Signature([a.replace(default=a.empty, annotation=a.empty) for a in arguments])
    source = f"def function{bare}: return _target({', '.join([*namespace, *passed])})"
    namespace |= {"_target": target, "__name__": "__main__"}
    exec(source, namespace)

    function = namespace["function"]
    optional = [each for each in arguments if each.default is not each.empty]
    function.__defaults__ = tuple(a.default for a in optional if a.kind != a.KEYWORD_ONLY)
    function.__kwdefaults__ = {a.name: a.default for a in optional if a.kind == a.KEYWORD_ONLY}
    name = getattr(target, "__name__", "partial")
    function.__name__ = type(leading[0]).__name__ if name == "__call__" else name
    function.__doc__ = target.__doc__
    return function


def unwrap(value: Any) -> Any:
    """Return the plain function behind what a user hands to a decorator."""
    value = getattr(value, "py_func", value)  # a Numba function's source
    if isinstance(inspect.getattr_static(type(value), "__call__", None), FunctionType):
        value = value.__call__
    return as_function(value)
