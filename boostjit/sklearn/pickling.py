"""Pickling the functions that an estimator holds, including lambdas and those of a notebook.

A fitted estimator predicts without them. So a function that can't be pickled or unpickled is
replaced by `Lost`, and the rest of the estimator survives.

Saved pickles refer to `Lost` and `_load` by name.
"""

import copy
import pickle
from dataclasses import dataclass
from typing import Any

import cloudpickle


@dataclass
class Lost:
    """A placeholder for a function that didn't survive pickling."""

    reason: str  # the repr of the exception that pickling or unpickling raised


@dataclass
class _CloudPickled:
    """A wrapper whose content is pickled by cloudpickle. Unpickling returns the bare content."""

    content: Any  # a function, or a list or tuple that holds one

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return _load, (cloudpickle.dumps(self.content),)
        except Exception as error:
            return Lost, (repr(error),)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        """Copy the content without pickling it, so that a copy never loses a function."""
        return copy.deepcopy(self.content, memo)


def wrap_functions(state: dict[str, Any]) -> dict[str, Any]:
    """Return `state` with each value that holds a function wrapped for cloudpickle."""
    return {
        name: _CloudPickled(value) if _holds_function(value) else value
        for name, value in state.items()
    }


def unwrap_functions(state: dict[str, Any]) -> dict[str, Any]:
    """Return `state` without wrappers.

    Unpickling and `copy.deepcopy` remove them by themselves, but `copy.copy` doesn't.
    """
    return {
        name: value.content if isinstance(value, _CloudPickled) else value
        for name, value in state.items()
    }


def _load(pickled: bytes) -> Any:
    """Return the unpickled content of a `_CloudPickled`, or `Lost` if that fails."""
    try:
        return pickle.loads(pickled)
    except Exception as error:
        return Lost(repr(error))


def _holds_function(value: Any) -> bool:
    if isinstance(value, list | tuple) and any(map(callable, value)):
        return True
    return callable(value)
