"""Recording the graph of a row function."""

import builtins
import enum
import warnings
from collections.abc import Callable, Hashable
from types import EllipsisType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from boostjit.objectives.compiler.errors import BadResult, Mistake, Untraceable
from boostjit.objectives.compiler.loops import ArgumentLayout
from boostjit.objectives.compiler.snapshot import Snapshot
from boostjit.objectives.compiler.unrolling import functions, library
from boostjit.objectives.compiler.unrolling.arrays import Selection, TermRow, wrap
from boostjit.objectives.compiler.unrolling.graph import INPUT, Node, needed_nodes
from boostjit.objectives.compiler.unrolling.paths import Explorer, current_path
from boostjit.objectives.compiler.unrolling.terms import Term, node_of, objects
from boostjit.objectives.compiler.unrolling.totals import check_totals
from boostjit.objectives.special import lookup

# Values that a snapshot doesn't copy, but that can't change either.
_UNCHANGING_TYPES = (range, slice, frozenset, EllipsisType, enum.Enum, np.dtype, np.finfo)
# The modules of others could change unnoticed, since no fingerprint covers an import's result.
_IMPORTABLE_PACKAGES = ("numpy", "scipy", "boostjit", "math", "operator", "functools", "itertools")
_INDEX_HELPERS = (np.r_, np.c_, np.s_)


class Trace(NamedTuple):
    """The graph of a function."""

    result: Any  # a node, or nested tuples of nodes
    error: Node  # 0, or the position in `errors` of the exception to raise, counted from 1
    errors: list[Exception]
    nodes: list[Node]  # all that those need, with operands first
    is_complete: bool  # false if it covers only the small values of a count or an index


class Variable(NamedTuple):
    """An argument whose values are read at run time."""

    shape: tuple[int, ...] = ()


class Call(NamedTuple):
    """All that a graph depends on, besides the function."""

    label_width: int  # or 0 for a number
    score_width: int
    arguments: tuple[Any, ...]  # each of the others: a `Variable`, or its fixed value
    is_column: tuple[bool, ...]


def describe_call(layout: ArgumentLayout, arguments: tuple[Any, ...]) -> Call:
    """Describe a call with these columns and parameters.

    Strings, booleans and integers are fixed, since they tend to decide branches and shapes.
    """

    def describe(value: Any, is_column: bool) -> Any:
        if is_column or isinstance(value, float):
            return Variable()
        return Variable(value.shape) if isinstance(value, np.ndarray) else value

    described = tuple(map(describe, arguments, layout.is_column))
    return Call(layout.label_width, layout.score_width, described, layout.is_column)


def trace(function: Any, call: Call) -> Trace:
    """Record the graph of `function`. An exception that shows a mistake in it is raised."""
    copy = _TracingSnapshot(function, per_row=True).function

    def run() -> Any:
        y = _row(0, call.label_width)
        scores = _row(1, call.score_width)
        further = [
            _input(position, each.shape) if isinstance(each, Variable) else each
            for position, each in enumerate(call.arguments, 2)
        ]
        result = copy(y, scores, *further)
        is_one_number = isinstance(result, np.ndarray) and result.size == 1
        return _as_nodes(result.item() if is_one_number else result)

    explorer = Explorer(run)
    # The filters of warnings belong to the whole process, so only one thread may change them.
    with global_compiler_lock, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        result, error = explorer.explore()
    nodes = needed_nodes([error, *_flatten(result)])
    check_totals(nodes, (True, True, *call.is_column))
    return Trace(result, error, explorer.errors, nodes, explorer.is_complete)


def _input(position: int, shape: tuple[int, ...]) -> Any:
    """Return the terms of the function's argument at `position`."""
    graph = current_path.get().graph
    items = [Term(graph.node(INPUT, detail=(position, k))) for k in range(int(np.prod(shape)))]
    return wrap(objects(items).reshape(shape))


def _row(position: int, width: int) -> Any:
    return _input(position, (width,)).view(TermRow) if width else _input(position, ())


def _as_nodes(result: Any) -> Any:
    if isinstance(result, np.ndarray) and result.ndim == 0:
        result = result.item()
    if isinstance(result, tuple | list | np.ndarray | Selection):
        return tuple(map(_as_nodes, result))
    try:
        return node_of(result)
    except TypeError:
        raise BadResult(f"must return a number on every path, not {result!r}.") from None


def _flatten(result: Any) -> list[Node]:
    if isinstance(result, Node):
        return [result]
    return [node for item in result for node in _flatten(item)]


class _Table(dict):
    """A dict that a term can be looked up in."""

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, Term):
            key = next((each for each in self if key == each), repr(key))
        return super().__getitem__(key)

    def __contains__(self, key: Any) -> bool:
        return any(key == each for each in self)

    def get(self, key: Any, default: Any = None) -> Any:
        return next((value for each, value in self.items() if key == each), default)


class _TracingSnapshot(Snapshot):
    """A copy of a function that runs in Python, on terms."""

    def _prepare(self, copy: FunctionType, jit_options: dict[str, Any]) -> Callable[..., Any]:
        if "random" in self.names:
            raise Untraceable("it draws random numbers")
        # A function reads its built-ins when it is created, so new ones need a new function.
        own_builtins = functions.BUILTINS | {"__import__": self._import}
        copy.__globals__["__builtins__"] = vars(builtins) | own_builtins
        copy = FunctionType(
            copy.__code__, copy.__globals__, copy.__name__, copy.__defaults__, copy.__closure__
        )
        return library.with_array_arguments(copy) if lookup.is_equivalent(copy) else copy

    def _import(self, name: str, *args: Any) -> Any:
        """Run an `import` inside the function, and return a copy of the module."""
        if name.partition(".")[0] not in _IMPORTABLE_PACKAGES:
            raise Untraceable(f"it imports {name}")
        return self._copy_value(__import__(name, *args), tuple(self.names))

    def _copy_array(self, array: np.ndarray) -> Any:
        copy = objects(array)
        copy.flags.writeable = False  # one run mustn't change what the next sees
        return wrap(copy)

    def _copy_container(self, items: Any, names: tuple[str, ...]) -> Any:
        copy = super()._copy_container(items, names)
        return _Table(copy) if isinstance(copy, dict) else copy

    def _copy_value(self, value: Any, names: tuple[str, ...]) -> Any:
        copy = super()._copy_value(value, names)
        return library.vectorized(copy) if isinstance(value, np.vectorize) else copy

    def _unwrap(self, value: Any) -> Any:
        return value if isinstance(value, list) else super()._unwrap(value)

    def _replace_scipy(self, value: Any) -> Any:
        if callable(value) and isinstance(value, Hashable):
            if library.own_version(value) is not None:
                return value
            value = functions.REWRITTEN.get(value, value)
        return super()._replace_scipy(value)

    def _substitute(self, library_function: Any) -> Any:
        if library_function is print:
            raise Untraceable("it prints (to debug it, call it on one row)")
        if library_function in (max, min):
            return functions.BUILTINS[library_function.__name__]
        if type(library_function).__module__.startswith("scipy.stats."):
            name = getattr(library_function, "name", type(library_function).__name__)
            raise Mistake(f"The distribution `{name}` isn't available in compiled code.")
        owner = getattr(library_function, "__self__", None)
        if not isinstance(owner, ModuleType | np.ufunc | None):
            self._keep(owner)
        return library.for_terms(library_function)

    def _keep(self, value: Any) -> Any:
        """Refuse an object that could change unnoticed, since a graph would hold its old values."""
        is_helper = any(value is each for each in _INDEX_HELPERS)
        if is_helper or isinstance(value, _UNCHANGING_TYPES):
            return value
        raise Untraceable(f"it uses a {type(value).__name__} from outside")
