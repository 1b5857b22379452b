"""Compilable copies of a user's function and of everything that it refers to.

Numba freezes globals and closures when it compiles, so in a notebook it would keep using a
constant or a helper that has since been changed. Each fit therefore takes a new snapshot. Its
fingerprint says whether existing machine code still applies.

Copying also lets us adapt the code without touching the user's objects: helpers are compiled too,
the functions of `math` and NumPy are swapped for replacements that take dual numbers, and SciPy's
objects for our equivalents.
"""

import builtins
import contextlib
import functools
import hashlib
import numbers
from collections.abc import Callable, Hashable
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.dufunc import DUFunc

from boostjit import math as bj_math
from boostjit._jit.decorators import compile_lazily
from boostjit.objectives.autodiff import REPLACEMENTS
from boostjit.objectives.autodiff.registry import RULES
from boostjit.objectives.autodiff.sequences import each_output
from boostjit.objectives.compiler import generators, introspection
from boostjit.objectives.compiler.callables import Compilable, as_function
from boostjit.objectives.compiler.equivalents import EQUIVALENTS
from boostjit.objectives.compiler.integers import IntegerCompiler, PowerMode, representable
from boostjit.objectives.special import lookup

# Our functions that Numba has overloads for. Their Python bodies must not be copied.
_OVERLOADED_FUNCTIONS = {each_output, *(getattr(bj_math, name) for name in bj_math.__all__)}
_OVERLOADED_FUNCTIONS.remove(bj_math.soft_rank)
# Python's built-in functions that have an entry in `REPLACEMENTS`, or that have a side effect.
_NOTED_BUILTINS = ("abs", "max", "min", "pow", "round", "print")
# Numba's `astype` takes NumPy's types, but not Python's.
_ASTYPE_DTYPES = {"float": np.float64, "int": np.int64, "bool": np.bool_}
# Submodules that their package may import only on first use, so that `vars` lacks them.
_LAZY_MODULES = {"numpy": ("random", "linalg"), "scipy": ("special", "stats", "linalg")}


class Snapshot:
    """A copy of a function, with the current values of its globals, closure and helpers.

    `per_row` says that the function works on one row, and not on arrays. It is then inlined into
    its loop, and calls the replacements of `math` and NumPy. `integer_powers` keeps the powers of
    integers as integers. `jit_options` are Numba's options for the function itself, not for its
    helpers.
    """

    function: Any  # the copy: a Numba dispatcher that has compiled nothing yet
    fingerprint: str  # a hash of all the code and values that were copied
    source_files: set[str]  # the paths of the function's and its helpers' source
    names: set[str]  # the names of all the globals and attributes that the code uses
    library_functions: set[Any]  # the callables that it refers to, and that aren't copied
    has_compiled_helpers: bool  # whether the user has compiled any helper, as with `@njit`
    prefers_unrolling: bool  # whether it uses SciPy or generators, which `unrolling` does best

    def __init__(
        self, function: Any, *, per_row: bool, integer_powers: bool = False, **jit_options: Any
    ) -> None:
        self.power_mode = PowerMode(integer_powers)
        self._per_row = per_row
        self._digest = hashlib.sha256(repr((per_row, integer_powers, jit_options)).encode())
        # The copies of functions and namespaces, by the id of the original.
        self._copies: dict[int, Any] = {}
        # Every object whose id is used. Keeping it alive stops another from getting the same id.
        self._originals: list[Any] = []
        # The plain functions of decorated ones, by the id of the decorated function.
        self._undecorated: dict[int, Any] = {}
        self.source_files = set()
        self.names = set()
        self.library_functions = set()
        self.has_compiled_helpers = False
        self.prefers_unrolling = False
        self.function = self._copy_function(function, jit_options)
        self.fingerprint = self._digest.hexdigest()

    def _add_to_fingerprint(self, *items: Any) -> None:
        self._digest.update(repr(items).encode())

    def _position_of(self, original: Any) -> int:
        """Return the position of an object among those copied. Unlike its id, it is repeatable."""
        return list(self._copies).index(id(original))

    def _copy_value(self, value: Any, names: tuple[str, ...]) -> Any:
        """Return a copy of a value that code refers to, and add it to the fingerprint.

        `names` holds the names that the code uses. Of an object, only those attributes are copied.
        """
        equivalent = self._replace_scipy(value)
        self.prefers_unrolling |= equivalent is not value
        value = self._unwrap(equivalent)
        if isinstance(value, numbers.Number | str | bytes | np.generic | None):
            self._add_to_fingerprint(type(value), value)
            return representable(value)
        if isinstance(value, np.ndarray) and value.dtype != object:
            return self._copy_array(value)
        if isinstance(value, tuple):
            return self._copy_tuple(value, names)
        if self._per_row and isinstance(value, dict | list):
            return self._copy_container(value, names)
        if isinstance(value, FunctionType) and not _is_left_to_numba(value):
            return self._copy_function(value, {})
        if isinstance(value, lookup.Distribution):
            return self._copy_distribution(value)
        if introspection.is_namespace(value):
            return self._copy_namespace(value, names)

        # Anything else isn't copied, and counts as unchanged for as long as it is the same object.
        self._add_to_fingerprint(type(value), id(value))
        self._originals.append(value)
        if callable(value) and isinstance(value, Hashable):
            self.library_functions.add(value)
            return self._substitute(value)
        return self._keep(value)

    def _keep(self, value: Any) -> Any:
        """Return what the copy gets in the place of an object that can't be copied."""
        return value

    def _replace_scipy(self, value: Any) -> Any:
        """Return our equivalent of a function or distribution of SciPy's, and all else unchanged.

        The result is copied in its place. If that is SciPy's own function, `_substitute` gets it.
        """
        return lookup.equivalent(value)

    def _substitute(self, library_function: Any) -> Any:
        """Return the function that the copy calls in the place of a library's."""
        if self._per_row:
            return REPLACEMENTS.get(library_function, library_function)
        return library_function

    def _unwrap(self, value: Any) -> Any:
        """Return a wrapped function as a plain one, and a list of numbers as an array."""
        if isinstance(value, Dispatcher | DUFunc):
            self.has_compiled_helpers = True
        if isinstance(value, Compilable):
            self._originals.append(value)
            return self._undecorated.setdefault(id(value), as_function(value))
        if isinstance(value, BuiltinFunctionType):
            return EQUIVALENTS.get(value, value)
        if isinstance(value, Dispatcher):
            return value.py_func
        if self._per_row and isinstance(value, DUFunc):
            # Numba has no public way from a `@vectorize` function to its Python function.
            return value._dispatcher.py_func  # noqa: SLF001
        if self._per_row and isinstance(value, np.vectorize):
            return value.pyfunc
        if isinstance(value, list) and value:
            with contextlib.suppress(ValueError):  # the list is ragged
                array = np.array(value)
                return array if array.dtype.kind in "biuf" else value
        if isinstance(value, MethodType) and introspection.is_from_library(value):
            return value
        return as_function(value)

    def _copy_array(self, array: np.ndarray) -> np.ndarray:
        copy = np.array(array, order="C")
        self._add_to_fingerprint(copy.dtype, copy.shape, hashlib.sha256(copy.tobytes()).digest())
        return copy

    def _copy_tuple(self, items: tuple[Any, ...], names: tuple[str, ...]) -> tuple[Any, ...]:
        """Return a tuple of copies. A named tuple keeps its class."""
        self._add_to_fingerprint(len(items), getattr(items, "_fields", None))
        make_tuple = getattr(items, "_make", tuple)
        return make_tuple([self._copy_value(item, names) for item in items])

    def _copy_container(self, items: Any, names: tuple[str, ...]) -> Any:
        """Return a dict or a list of copies."""
        if id(items) in self._copies:
            self._add_to_fingerprint("again", self._position_of(items))
            return self._copies[id(items)]
        self._originals.append(items)
        is_dict = isinstance(items, dict)
        keys = list(items) if is_dict else range(len(items))
        self._add_to_fingerprint(keys)
        copy = self._copies[id(items)] = dict(items) if is_dict else list(items)
        for key in keys:
            copy[key] = self._copy_value(items[key], names)
        return copy

    def _copy_distribution(self, distribution: lookup.Distribution) -> lookup.Distribution:
        """Return a copy with all the methods, since it may be passed to a helper that uses any."""
        self._add_to_fingerprint(distribution.__name__)
        methods = {name: self._copy_value(each, ()) for name, each in distribution.methods.items()}
        return lookup.Distribution(distribution.__name__, methods)

    def _copy_function(self, function: Any, jit_options: dict[str, Any]) -> Any:
        """Return a dispatcher for a copy of `function` that has its own globals and closure."""
        if id(function) in self._copies:
            self._add_to_fingerprint("again", self._position_of(function))
            return self._copies[id(function)]
        self._originals.append(function)
        if not lookup.is_equivalent(function):  # an error there is reported at the user's line
            self.source_files.add(function.__code__.co_filename)
        self._add_to_fingerprint(introspection.describe_code(function.__code__))
        names = tuple(dict.fromkeys(introspection.used_names(function.__code__)))
        self.names.update(names)

        code = function.__code__
        if generators.has_generators(code):
            self.prefers_unrolling = True
            code = generators.without_generators(code)
        copy = _copy_code(function, code)
        # The defaults of a row function itself are its parameters. They are passed at run time,
        # and stay out of the fingerprint, so that a new value compiles nothing.
        is_helper = bool(self._copies)
        if is_helper or not self._per_row:
            defaults = [self._copy_value(default, names) for default in _all_defaults(function)]
            copy.__defaults__ = tuple(defaults) or None

        dispatcher = self._prepare(copy, jit_options)
        # Record the copy before following its references, which may lead back to it.
        self._copies[id(function)] = dispatcher

        copy.__globals__.update(self._copy_globals(function, names))
        cells = zip(copy.__closure__ or (), function.__closure__ or (), strict=True)
        for cell, original_cell in cells:
            cell.cell_contents = self._copy_value(original_cell.cell_contents, names)
        return dispatcher

    def _prepare(self, copy: FunctionType, jit_options: dict[str, Any]) -> Callable[..., Any]:
        """Return what the other copies call in the place of this function: a dispatcher."""
        options = {
            "_nrt": True,  # a user's code may allocate
            "boundscheck": True,
            "no_cpython_wrapper": True,
            "forceinline": self._per_row,
        }
        pipeline = functools.partial(IntegerCompiler, self.power_mode)
        return compile_lazily(copy, pipeline=pipeline, **(options | jit_options))

    def _copy_globals(self, function: Any, names: tuple[str, ...]) -> dict[str, Any]:
        """Return copies of the globals that `function` reads, and overrides of some built-ins."""
        copies = {}
        for name in introspection.global_names(function.__code__):
            if name in function.__globals__:
                self._add_to_fingerprint(name)
                copies[name] = self._copy_value(function.__globals__[name], names)
            elif name in _NOTED_BUILTINS:
                self.library_functions.add(getattr(builtins, name))
                copies[name] = self._substitute(getattr(builtins, name))
            elif not self._per_row and name in _ASTYPE_DTYPES and "astype" in names:
                copies[name] = _ASTYPE_DTYPES[name]
        return copies

    def _copy_namespace(self, value: Any, names: tuple[str, ...]) -> ModuleType:
        """Return a new module with copies of the attributes of `value` that are in `names`.

        Numba can read a module's attributes, but not those of an arbitrary object. Functions that
        use the same object share one copy, and each adds the attributes that it needs.
        """
        if id(value) not in self._copies:
            self._originals.append(value)
            self._copies[id(value)] = ModuleType(self._name_for_namespace(value))
        copy = self._copies[id(value)]
        self._add_to_fingerprint("namespace", self._position_of(value))

        if isinstance(value, ModuleType):
            # `vars` doesn't trigger the lazy imports and deprecation warnings that `dir` would.
            available = {*vars(value), *_LAZY_MODULES.get(value.__name__, ())}
        else:
            available = set(dir(value))
            names = (*names, *introspection.names_used_by_methods(value))

        for name in names:
            if name in available and name not in vars(copy) and not name.startswith("__"):
                self._add_to_fingerprint(name)
                # Set a placeholder first, because a method leads back to its object.
                setattr(copy, name, None)
                setattr(copy, name, self._copy_value(getattr(value, name, None), names))
        return copy

    def _name_for_namespace(self, value: Any) -> str:
        if value is np and self._per_row:
            # Under the name "numpy", Numba would rewrite `np.array([...])` and skip our version.
            return "np"
        return getattr(value, "__name__", type(value).__name__)


def _is_left_to_numba(function: FunctionType) -> bool:
    is_overloaded = function in _OVERLOADED_FUNCTIONS or function in RULES
    return is_overloaded or introspection.is_from_library(function)


def _copy_code(function: Any, code: CodeType) -> FunctionType:
    """Return `function` with this code, empty globals and closure cells, and no defaults.

    Keyword-only arguments become ordinary ones, because Numba has none. In a code object they
    directly follow the others, so only the counts change.
    """
    code = _with_representable_constants(code)
    code = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
    empty_globals = {"__builtins__": builtins, "__name__": function.__module__ or "__main__"}
    empty_cells = tuple(CellType() for _ in code.co_freevars)
    return FunctionType(code, empty_globals, name=function.__name__, closure=empty_cells)


def _with_representable_constants(constant: Any) -> Any:
    """Return code, or one of its constants, with floats in the place of integers like `10**20`."""
    if isinstance(constant, CodeType):
        return constant.replace(co_consts=_with_representable_constants(constant.co_consts))
    if isinstance(constant, tuple):
        return tuple(map(_with_representable_constants, constant))
    return representable(constant)


def _all_defaults(function: Any) -> list[Any]:
    """Return the positional defaults, then the default or None of each keyword-only argument."""
    code = function.__code__
    keyword_only = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
    keyword_defaults = function.__kwdefaults__ or {}
    return [*(function.__defaults__ or ()), *map(keyword_defaults.get, keyword_only)]
