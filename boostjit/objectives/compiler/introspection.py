"""Finding the names that code uses, and telling a user's objects from a library's."""

import argparse
import dis
import enum
import functools
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

# Packages whose functions are never copied. Numba either has its own implementations of them, or
# couldn't compile their source anyway.
_LIBRARIES = {
    "numpy",
    "numba",
    "scipy",
    "pandas",
    "sklearn",
    "random",
    "statistics",
    "torch",
    "jax",
}


def used_names(code: CodeType) -> Iterator[str]:
    """Yield the names of the globals and attributes that `code` and its inner functions use."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from used_names(constant)


@functools.lru_cache(maxsize=1024)
def global_names(code: CodeType) -> tuple[str, ...]:
    """Return the names of the globals that `code` and its inner functions read, each once."""
    names = [each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += global_names(constant)
    return tuple(dict.fromkeys(names))


def names_used_by_methods(value: Any) -> Iterator[str]:
    """Yield the names that the methods of an object or a class may read from `self`.

    Of the special methods, only `__call__` counts.
    """
    own_class = value if isinstance(value, type) else type(value)
    for base in own_class.__mro__:
        for name, member in vars(base).items():
            function = getattr(member, "__func__", member)  # unwraps class and static methods
            is_callable_by_loss = name == "__call__" or not name.startswith("__")
            if isinstance(function, FunctionType) and is_callable_by_loss:
                yield from used_names(function.__code__)


def describe_code(code: CodeType) -> tuple[Any, ...]:
    """Return the parts of `code` that decide what it computes: not its file or line numbers."""
    constants = [
        describe_code(constant) if isinstance(constant, CodeType) else constant
        for constant in code.co_consts
    ]
    return (
        code.co_code,
        code.co_exceptiontable,
        constants,
        code.co_names,
        code.co_varnames,
        code.co_freevars,
        code.co_argcount,
    )


def is_from_library(value: Any) -> bool:
    """Return whether a function, method or class is defined in one of `_LIBRARIES`."""
    module = getattr(value, "__module__", None) or ""
    return is_library(module.split(".")[0])


def is_library(package: str) -> bool:
    return package in _LIBRARIES


def is_namespace(value: Any) -> bool:
    """Return whether this is a module, or a user's class or object that only holds attributes."""
    if isinstance(value, ModuleType | SimpleNamespace | argparse.Namespace):
        return True
    own_class = value if isinstance(value, type) else type(value)
    package = own_class.__module__.split(".")[0]
    if package in sys.stdlib_module_names or package in _LIBRARIES or package == "boostjit":
        return False
    # Numba understands named tuples, enums and exceptions, and classes that a library's metaclass
    # made, such as a jitclass.
    if issubclass(own_class, tuple | enum.Enum | BaseException):
        return False
    return not is_from_library(type(own_class))
