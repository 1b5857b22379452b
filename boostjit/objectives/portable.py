"""Decorated functions as values, which can be compared, copied and sent to another process.

Plain pickle stores a function by its name, which fails for a lambda, for a notebook's functions,
and for any function whose name now belongs to its decorated form.
"""

import copy
import importlib
import io
import pickle
from types import FunctionType
from typing import Any, Self

import cloudpickle
import numpy as np

from boostjit.objectives.compiler.snapshot import Compilable, Snapshot


class Portable(Compilable):
    def __reduce__(self) -> tuple[Any, ...]:
        buffer = io.BytesIO()
        _Pickler(buffer).dump(self)
        return pickle.loads, (buffer.getvalue(),)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        other = copy.copy(self)
        vars(other).update(copy.deepcopy(vars(self), memo))
        return other

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return _are_alike(vars(self), vars(other))

    def __hash__(self) -> int:
        return hash(self.function.__name__)


def _are_alike(one: Any, other: Any) -> bool:
    """Functions are alike if they would compile to the same code."""
    if one is other:
        return True
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_are_alike(one[k], other[k]) for k in one)
    if isinstance(one, FunctionType) and isinstance(other, FunctionType):
        return Snapshot(one, scalar=False).fingerprint == Snapshot(other, scalar=False).fingerprint
    if isinstance(one, Portable):
        return one == other
    return np.array_equal(one, other)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Portable):  # in this same pickle, since functions may form a cycle
            return object.__new__, (type(value),), vars(value)
        if isinstance(value, FunctionType) and (value.__module__ or "").startswith("boostjit."):
            place = value.__module__, value.__name__
            if isinstance(getattr(importlib.import_module(place[0]), place[1], None), Portable):
                return _builtin_function, place
        return super().reducer_override(value)


def _builtin_function(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name).function
