"""Running the user's function on traced arrays, once for each path through its `if` statements."""

import dis
import numbers
import traceback
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from boostjit.objectives.compiler import introspection
from boostjit.objectives.compiler.errors import CompileError, describe_line, error_at
from boostjit.objectives.function import FunctionSpec
from boostjit.objectives.tracing import primitives as op
from boostjit.objectives.tracing.array import FLOAT, Traced, as_traced, simple_dtype, table
from boostjit.objectives.tracing.graph import Column, Expr, Scores
from boostjit.objectives.tracing.layout import read
from boostjit.objectives.tracing.namespace import indexable, traceable_copy
from boostjit.objectives.tracing.recording import Recording, UnsupportedError, current

_MAX_PATHS = 256
# What goes wrong inside these says nothing about the user's code.
_ARRAY_LIBRARIES = {"pandas", "polars", "scipy", "sklearn", "statsmodels", "torch", "jax"}
_LIBRARY_ADVICE = "Write it in NumPy, with np.bincount(key, weights=x) for totals by key."


def trace(
    spec: FunctionSpec,
    label_width: int,
    dtypes: Mapping[str, Any],
    largest: Callable[[Expr], float],
    advice: str,
) -> Expr:
    """Return the function's result, or raise a `CompileError` that ends with `advice`.

    The result is NaN for a group on which Python would raise an error.

    The first columns are the label's: `label_width` of them, or one if that is 0. They are followed
    by the arguments that `dtypes` names. `largest` is as in `Recording`.
    """
    function = traceable_copy(spec.function)

    def run(params: Mapping[str, Any]) -> Any:
        labels = [read(Column.of(number), FLOAT) for number in range(label_width or 1)]
        columns = {
            name: read(Column.of(number), simple_dtype(dtype))
            for number, (name, dtype) in enumerate(dtypes.items(), len(labels))
        }
        y = as_traced(labels).T if label_width else labels[0]
        return function(y, read(Scores.of(), FLOAT), **columns, **params)

    def with_variable_params() -> Any:
        return run({name: _as_variable(name, value) for name, value in spec.params.items()})

    try:
        # A parameter that only enters arithmetic is passed at run time. One that is needed as a
        # plain number, as in range(k), becomes part of the code.
        return _Explorer(with_variable_params, largest).follow({})
    except Exception:
        try:
            params = {name: indexable(value) for name, value in spec.params.items()}
            return _Explorer(lambda: run(params), largest).follow({})
        except Exception as error:
            raise _compile_error(spec.name, error, advice) from None


def _as_variable(name: str, value: Any) -> Any:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return table(np.asarray(value), name) if is_number else indexable(value)


class _Explorer:
    """Follows both outcomes of each condition, and joins the results as `where` does."""

    def __init__(self, run: Callable[[], Any], largest: Callable[[Expr], float]) -> None:
        self._run = run
        self._largest = largest
        self._num_paths = 0

    def follow(self, branches: dict[Expr, bool]) -> Expr:
        """Return what the function computes, given the outcomes of its first conditions."""
        recording = Recording(dict(branches), self._largest)
        result = self._run_once(recording)
        conditions = list(recording.branches)
        for depth in reversed(range(len(branches), len(conditions))):
            earlier = {each: recording.branches[each] for each in conditions[:depth]}
            other = self.follow(earlier | {conditions[depth]: False})
            result = op.apply(op.WHERE, conditions[depth], result, other)
        return result

    def _run_once(self, recording: Recording) -> Expr:
        self._num_paths += 1
        if self._num_paths > _MAX_PATHS:
            raise UnsupportedError(
                f"Its `if` statements make over {_MAX_PATHS} paths. Use np.where for some of them."
            )
        token = current.set(recording)
        try:
            with np.errstate(all="ignore"):
                value = _as_number(self._run())
        except Exception as error:
            if recording.error is None and recording.branches and _is_raised_on_purpose(error):
                return op.constant(np.nan)
            # A library may have replaced our error by one of its own.
            raise (recording.error or error).with_traceback(error.__traceback__) from None
        finally:
            current.reset(token)
        if recording.error is not None:
            raise recording.error
        for requirement in dict.fromkeys(recording.requirements):
            value = op.apply(op.WHERE, requirement, value, np.nan)
        return value


def _as_number(result: Any) -> Expr:
    if isinstance(result, Traced) and result.ndim:
        raise UnsupportedError("It returns an array. Return one number, such as its sum or mean.")
    if not isinstance(result, Traced | numbers.Real | np.bool_):
        raise UnsupportedError(
            f"It must return one number on every path, not {type(result).__name__}."
        )
    return as_traced(result).value


def _is_raised_on_purpose(error: Exception) -> bool:
    """Tell whether an error comes from the user's own `raise` or `assert`."""
    entry = error.__traceback__
    while entry is not None and entry.tb_next is not None:
        entry = entry.tb_next
    if entry is None or not _is_users(entry.tb_frame):
        return False
    return dis.opname[entry.tb_frame.f_code.co_code[entry.tb_lasti]] == "RAISE_VARARGS"


def _package(frame: Any) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]


def _is_users(frame: Any) -> bool:
    package = _package(frame)
    return package != "boostjit" and not introspection.is_library(package)


def users_line(error: BaseException) -> tuple[str, str]:
    """Return where in the user's code an error arose, and that line. Both may be empty."""
    frames = traceback.walk_tb(error.__traceback__)
    for frame, line_number in reversed([each for each in frames if _is_users(each[0])]):
        return describe_line(frame.f_code.co_filename, line_number)
    return "", ""


def _library_called(error: Exception) -> str:
    """Return which of `_ARRAY_LIBRARIES` the user's failing line called, if any."""
    library = ""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if _is_users(frame):
            library = ""
        elif not library and _package(frame) in _ARRAY_LIBRARIES:
            library = _package(frame)
    return library


def _compile_error(name: str, error: Exception, advice: str) -> CompileError:
    location, source = users_line(error)
    cause = (
        str(error) if isinstance(error, UnsupportedError) else f"{type(error).__name__}: {error}."
    )
    if library := _library_called(error):
        cause = f"This function of {library} can't take a group's arrays. {_LIBRARY_ADVICE}"
    return error_at(name, location, source, f"{cause} {advice}")
