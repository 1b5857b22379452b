"""Comparing, copying and pickling decorated functions by value.

Plain pickle stores a function by its name. That fails for a lambda, for a notebook's functions,
and for any function whose name refers to its decorated form.
"""

import copy
import importlib
import io
import pickle
from types import FunctionType
from typing import Any, Self

import cloudpickle
import numpy as np

from boostjit.objectives.compiler.callables import Compilable
from boostjit.objectives.compiler.snapshot import Snapshot


class Portable(Compilable):
    """The base class of decorated functions that can be compared, copied and pickled.

    Two are equal if they have the same type and attributes, and their functions would compile to
    the same code. Copies share the function.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle this object with cloudpickle, whichever pickler the caller uses."""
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
        return _are_equal(_compared_attributes(self), _compared_attributes(other))

    def __hash__(self) -> int:
        return hash(self.function.__name__)


def _compared_attributes(value: Any) -> dict[str, Any]:
    """Return the attributes that decide equality.

    The docstring is left out, so that a built-in from another release's pickle equals this one's.
    So are the options that such a pickle may lack, if they are unset or belong to a built-in.
    """
    attributes = {name: each for name, each in vars(value).items() if name != "__doc__"}
    is_builtin = _is_decorated_builtin(value.function)
    for name in ("init", "constant", "support"):
        if is_builtin or not attributes.get(name):
            attributes.pop(name, None)
    return attributes


def _are_equal(one: Any, other: Any) -> bool:
    """Return whether two attributes are equal. Functions are compared by their fingerprints."""
    if one is other:
        return True
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_are_equal(one[key], other[key]) for key in one)
    if isinstance(one, FunctionType) and isinstance(other, FunctionType):
        return (
            Snapshot(one, per_row=False).fingerprint == Snapshot(other, per_row=False).fingerprint
        )
    if isinstance(one, Portable):
        return one == other
    return np.array_equal(one, other)


class _Pickler(cloudpickle.Pickler):
    """A pickler that stores a user's functions by value, and boostjit's own by name."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Portable):
            # Store its attributes in this same pickle. `__reduce__` would start another one, and
            # never finish for functions that refer to each other.
            return object.__new__, (type(value),), vars(value)
        if isinstance(value, FunctionType) and _is_decorated_builtin(value):
            return _builtin_function, (value.__module__, value.__name__)
        return super().reducer_override(value)


def _is_decorated_builtin(function: FunctionType) -> bool:
    """Return whether this is one of boostjit's functions whose name refers to a `Portable`."""
    if not (function.__module__ or "").startswith("boostjit."):
        return False
    module = importlib.import_module(function.__module__)
    return isinstance(getattr(module, function.__name__, None), Portable)


def _builtin_function(module: str, name: str) -> Any:
    """Return the plain function of a built-in objective or metric. Pickles call this by name."""
    return getattr(importlib.import_module(module), name).function
