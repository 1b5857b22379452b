"""Private, compilable copies of a user's function, as it is right now.

Numba freezes globals and closures when it compiles, so in a notebook it would go on using a
constant or a helper that has since been changed. Each fit therefore takes a new snapshot of all
that the function refers to. Its fingerprint says whether earlier machine code still applies.
"""

import builtins
import dataclasses
import dis
import functools
import hashlib
import numbers
from collections.abc import Callable, Hashable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.dufunc import DUFunc

from boostjit import math as stable
from boostjit._jit.decorators import compile_lazily
from boostjit.objectives.autodiff import STAND_INS, sequences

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
        self.files: set[str] = set()
        self.function = self._copy_function(function, options)
        self.fingerprint = self._digest.hexdigest()

    def _note(self, *facts: Any) -> None:
        self._digest.update(repr(facts).encode())

    def _copy_function(self, function: Any, options: dict[str, Any]) -> Any:
        if id(function) in self._copies:
            self._note("again", list(self._copies).index(id(function)))
            return self._copies[id(function)]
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
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self._copy(original.cell_contents, names)
        return compiled

    def _copy(self, value: Any, names: tuple[str, ...], within: tuple[int, ...] = ()) -> Any:
        """Copy a value that code refers to. Of a module, only the attributes in `names` matter."""
        if isinstance(value, Compilable):
            value = value.function
        if isinstance(value, Dispatcher):
            value = value.py_func
        if self._scalar and isinstance(value, DUFunc):
            value = value._dispatcher.py_func

        if isinstance(value, numbers.Number | str | bytes | np.generic | None):
            self._note(type(value), value)
        elif isinstance(value, np.ndarray) and value.dtype != object:
            value = np.array(value, order="C")
            self._note(value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest())
        elif isinstance(value, list) and value and all(isinstance(v, numbers.Real) for v in value):
            return self._copy(np.array(value), names)
        elif isinstance(value, tuple):
            self._note(len(value), getattr(value, "_fields", None))
            items = [self._copy(item, names, within) for item in value]
            return getattr(value, "_make", tuple)(items)
        elif isinstance(value, FunctionType) and not _is_left_to_numba(value):
            return self._copy_function(value, {})
        elif _is_namespace(value) and id(value) not in within:
            return self._copy_namespace(value, names, (*within, id(value)))
        else:
            self._note(type(value), id(value))
            self._copies.setdefault(id(value), value)  # while it lives, its id is its own
            if self._scalar and callable(value) and isinstance(value, Hashable):
                return STAND_INS.get(value, value)
        return value

    def _copy_namespace(self, value: Any, names: tuple[str, ...], within: tuple[int, ...]) -> Any:
        copy = ModuleType(getattr(value, "__name__", type(value).__name__))
        # `vars` doesn't trigger the lazy imports and deprecation warnings that `getattr` would.
        present = vars(value) if hasattr(value, "__dict__") else dir(value)
        for name in names:
            if name in present or (value is np and name in ("random", "linalg")):
                self._note(name)
                setattr(copy, name, self._copy(getattr(value, name), names, within))
        return copy


def _is_left_to_numba(function: FunctionType) -> bool:
    return function in _KNOWN_TO_NUMBA or (function.__module__ or "").split(".")[0] in _LIBRARIES


def _is_namespace(value: Any) -> bool:
    is_record = dataclasses.is_dataclass(value) and not isinstance(value, type)
    return is_record or isinstance(value, ModuleType | SimpleNamespace)
