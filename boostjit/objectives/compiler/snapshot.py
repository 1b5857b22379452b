"""Private, compilable copies of a user's function, as it is right now.

Numba freezes globals and closures when it compiles, so in a notebook it would go on using a
constant or a helper that has since been changed. Each fit therefore takes a new snapshot of all
that the function refers to. Its fingerprint says whether earlier machine code still applies.
"""

import argparse
import builtins
import contextlib
import dis
import enum
import functools
import hashlib
import numbers
import sys
from collections.abc import Callable, Hashable, Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.dufunc import DUFunc

from boostjit import math as stable
from boostjit._jit.decorators import compile_lazily
from boostjit.objectives.autodiff import STAND_INS, sequences
from boostjit.objectives.compiler.callables import as_function

# Numba has its own versions of these packages' functions, or else they are beyond it.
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
_DTYPES = {"float": np.float64, "int": np.int64, "bool": np.bool_}  # Numba's astype needs these
_KNOWN_TO_NUMBA = {sequences.each_output, *(getattr(stable, name) for name in stable.__all__)}


class Compilable:
    """The base of decorated functions, so that one can call another."""

    function: Callable[..., Any]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


@functools.lru_cache(maxsize=1024)
def _globals_in(code: CodeType) -> tuple[str, ...]:
    names = [each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += _globals_in(constant)
    return tuple(dict.fromkeys(names))


def _code_signature(code: CodeType) -> tuple[Any, ...]:
    constants = [_code_signature(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    variables = code.co_names, code.co_varnames, code.co_freevars, code.co_argcount
    return code.co_code, code.co_exceptiontable, constants, variables


class Snapshot:
    """`function` is the copy, a lazy Numba dispatcher; `files` holds its and its helpers' sources.

    With `scalar` the code works on one row, and gets the stand-ins for `math` and NumPy.
    """

    def __init__(self, function: Any, *, scalar: bool, **options: Any) -> None:
        self._scalar = scalar
        self._digest = hashlib.sha256(repr((scalar, options)).encode())
        self._copies: dict[int, Any] = {}
        self._originals: list[Any] = []  # while one lives, its id is its own
        self.files: set[str] = set()
        self.function = self._copy_function(function, options)
        self.fingerprint = self._digest.hexdigest()

    def _note(self, *facts: Any) -> None:
        self._digest.update(repr(facts).encode())

    def _copy_function(self, function: Any, options: dict[str, Any]) -> Any:
        if id(function) in self._copies:
            self._note("again", list(self._copies).index(id(function)))
            return self._copies[id(function)]
        self._originals.append(function)
        code = function.__code__
        self.files.add(code.co_filename)
        self._note(_code_signature(code))
        names = tuple(dict.fromkeys(_names_in(code)))
        cells = tuple(CellType() for _ in code.co_freevars)
        namespace = {"__builtins__": builtins, "__name__": function.__module__ or "__main__"}

        # Numba has no keyword-only arguments. They directly follow the others in a code object.
        num_arguments = code.co_argcount + code.co_kwonlyargcount
        defaults = list(function.__defaults__ or ())
        for name in code.co_varnames[code.co_argcount : num_arguments]:
            defaults.append((function.__kwdefaults__ or {}).get(name))
        code = code.replace(co_argcount=num_arguments, co_kwonlyargcount=0)
        copy = FunctionType(code, namespace, function.__name__, None, cells)
        if self._copies or not self._scalar:  # a row function's parameters arrive at run time
            copy.__defaults__ = tuple(self._copy(default, names) for default in defaults) or None
        merged = {"no_cpython_wrapper": True, "forceinline": self._scalar}
        compiled = compile_lazily(copy, **{"_nrt": True, "boundscheck": True} | merged | options)
        self._copies[id(function)] = compiled

        for name in _globals_in(code):
            if name in function.__globals__:
                self._note(name)
                namespace[name] = self._copy(function.__globals__[name], names)
            elif self._scalar and name in ("abs", "max", "min", "pow", "round"):
                namespace[name] = STAND_INS[getattr(builtins, name)]
            elif "astype" in names and not self._scalar and name in _DTYPES:
                namespace[name] = _DTYPES[name]
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self._copy(original.cell_contents, names)
        return compiled

    def _copy(self, value: Any, names: tuple[str, ...]) -> Any:
        """Copy a value that code refers to. Of an object, only the attributes in `names` matter."""
        value = self._unwrap(value)
        if isinstance(value, numbers.Number | str | bytes | np.generic | None):
            self._note(type(value), value)
        elif isinstance(value, np.ndarray) and value.dtype != object:
            value = np.array(value, order="C")
            self._note(value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest())
        elif isinstance(value, tuple):
            self._note(len(value), getattr(value, "_fields", None))
            return getattr(value, "_make", tuple)([self._copy(item, names) for item in value])
        elif isinstance(value, FunctionType) and not _is_left_to_numba(value):
            return self._copy_function(value, {})
        elif _is_namespace(value):
            return self._copy_namespace(value, names)
        else:
            self._note(type(value), id(value))
            self._originals.append(value)
            if self._scalar and callable(value) and isinstance(value, Hashable):
                return STAND_INS.get(value, value)
        return value

    def _unwrap(self, value: Any) -> Any:
        if isinstance(value, Compilable):
            return value.function
        if isinstance(value, Dispatcher):
            return value.py_func
        if self._scalar and isinstance(value, DUFunc):
            return value._dispatcher.py_func
        if self._scalar and isinstance(value, np.vectorize):
            return value.pyfunc
        if isinstance(value, list) and value:
            with contextlib.suppress(ValueError):  # if it is ragged
                return np.array(value) if np.array(value).dtype.kind in "biuf" else value
        is_library_method = isinstance(value, MethodType) and _is_from_library(value)
        return value if is_library_method else as_function(value)

    def _copy_namespace(self, value: Any, names: tuple[str, ...]) -> Any:
        """Return a module in the place of an object, since Numba can read its attributes."""
        if id(value) not in self._copies:
            self._originals.append(value)
            title = getattr(value, "__name__", type(value).__name__)
            # Under NumPy's name, Numba would rewrite `np.array([...])` and bypass its stand-in.
            self._copies[id(value)] = ModuleType("np" if value is np and self._scalar else title)
        copy = self._copies[id(value)]
        self._note("namespace", list(self._copies).index(id(value)))
        if isinstance(value, ModuleType):
            # `vars` doesn't trigger the lazy imports and deprecation warnings that `dir` would.
            present = {*vars(value), *(("random", "linalg") if value is np else ())}
        else:
            present, names = set(dir(value)), (*names, *_names_in_methods(value))
        for name in names:
            if name in present and name not in vars(copy) and not name.startswith("__"):
                self._note(name)
                setattr(copy, name, None)  # a method leads back to its object
                setattr(copy, name, self._copy(getattr(value, name, None), names))
        return copy


def _names_in_methods(value: Any) -> Iterator[str]:
    """Yield the attributes that the object's methods may read from `self`."""
    for kind in (value if isinstance(value, type) else type(value)).__mro__:
        for name, member in vars(kind).items():
            member = getattr(member, "__func__", member)
            if isinstance(member, FunctionType) and (name == "__call__" or name[:2] != "__"):
                yield from _names_in(member.__code__)


def _is_from_library(value: Any) -> bool:
    return (getattr(value, "__module__", None) or "").split(".")[0] in _LIBRARIES


def _is_left_to_numba(function: FunctionType) -> bool:
    return function in _KNOWN_TO_NUMBA or _is_from_library(function)


def _is_namespace(value: Any) -> bool:
    """Tell whether this is a module, or a user's class or object that only holds attributes."""
    if isinstance(value, ModuleType | SimpleNamespace | argparse.Namespace):
        return True
    kind = value if isinstance(value, type) else type(value)
    package = kind.__module__.split(".")[0]
    is_own = package not in sys.stdlib_module_names and package not in (*_LIBRARIES, "boostjit")
    has_meaning = issubclass(kind, tuple | enum.Enum | BaseException)
    return is_own and not has_meaning and not _is_from_library(type(kind))
