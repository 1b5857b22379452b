"""Rewriting methods, partial functions and other callables as the plain functions Numba needs."""

import functools
import inspect
from collections.abc import Callable
from inspect import Parameter
from types import FunctionType, MethodType
from typing import Any


class Compilable:
    """The base class of decorated functions, which lets one of them call another."""

    function: Callable[..., Any]


def unwrap(value: Any) -> Any:
    """Return the plain function behind what a user passes to a decorator.

    Anything that has none is returned unchanged, for the caller to reject.
    """
    value = getattr(value, "py_func", value)  # the Python function of a Numba dispatcher
    if isinstance(inspect.getattr_static(type(value), "__call__", None), FunctionType):
        value = value.__call__
    return as_function(value)


def as_function(value: Any) -> Any:
    """Return a decorated or partial function, or a bound method, as a plain function.

    All else is returned unchanged.
    """
    if isinstance(value, Compilable):
        return _with_defaults(value.function, getattr(value, "params", {}))
    if isinstance(value, functools.partial):
        if isinstance(value.func, Compilable):  # its own signature lacks the values of with_params
            value = functools.partial(as_function(value.func), *value.args, **value.keywords)
        return _make_wrapper(value, value.func, value.args)
    if isinstance(value, MethodType) and isinstance(value.__func__, FunctionType):
        return _make_wrapper(value, value.__func__, (value.__self__,))
    return value


def _with_defaults(function: Any, params: dict[str, Any]) -> Any:
    """Return `function` with these values as its defaults. It is copied if any of them is new."""
    parameters = inspect.signature(function, follow_wrapped=False).parameters
    if all(value is parameters[name].default for name, value in params.items()):
        return function
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    for attribute in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(copy, attribute, getattr(function, attribute))
    changed = [
        each.replace(default=params.get(name, each.default)) for name, each in parameters.items()
    ]
    _set_defaults(copy, changed)
    return copy


def _set_defaults(function: Any, parameters: list[Parameter]) -> None:
    optional = [each for each in parameters if each.default is not Parameter.empty]
    function.__defaults__ = tuple(
        each.default for each in optional if each.kind != Parameter.KEYWORD_ONLY
    )
    function.__kwdefaults__ = {
        each.name: each.default for each in optional if each.kind == Parameter.KEYWORD_ONLY
    }


def _make_wrapper(original: Any, target: Any, bound_args: tuple[Any, ...]) -> Any:
    """Build a function with the signature of `original`, which calls `target(*bound_args, ...)`.

    Return `original` itself if it takes `*args` or `**kwargs`.
    """
    parameters = list(inspect.signature(original).parameters.values())
    if any(each.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD) for each in parameters):
        return original
    wrapper = _define_wrapper(parameters, target, bound_args)

    # The keywords that a partial function binds appear in its signature as defaults.
    _set_defaults(wrapper, parameters)

    name = getattr(target, "__name__", "partial")
    if name == "__call__":
        name = type(bound_args[0]).__name__
    wrapper.__name__ = name
    wrapper.__doc__ = target.__doc__
    return wrapper


def _define_wrapper(parameters: list[Parameter], target: Any, bound_args: tuple[Any, ...]) -> Any:
    """Define the wrapper, without defaults, by executing its source.

    Only source text can give a function's code arbitrary parameter names. `target` and
    `bound_args` become the wrapper's globals, where a snapshot finds them.
    """
    bound_globals = {f"_bound_{position}": value for position, value in enumerate(bound_args)}
    forwarded = [
        f"{each.name}={each.name}" if each.kind == Parameter.KEYWORD_ONLY else each.name
        for each in parameters
    ]
    call_arguments = ", ".join([*bound_globals, *forwarded])
    signature = inspect.Signature([Parameter(each.name, each.kind) for each in parameters])

    namespace = bound_globals | {"_target": target, "__name__": "__main__"}
    exec(f"def function{signature}: return _target({call_arguments})", namespace)
    return namespace["function"]
