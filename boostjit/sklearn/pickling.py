"""Pickling the functions that an estimator holds, lambdas and a notebook's included.

A fitted estimator predicts without them, so one that can't travel must not hold it back.
"""

import copy
import pickle
from dataclasses import dataclass
from typing import Any

import cloudpickle


@dataclass
class Lost:
    """Stands in for a function that didn't survive pickling."""

    reason: str


@dataclass
class _Parcel:
    content: Any

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return _load, (cloudpickle.dumps(self.content),)
        except Exception as error:
            return Lost, (repr(error),)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return copy.deepcopy(self.content, memo)


def _load(pickled: bytes) -> Any:
    try:
        return pickle.loads(pickled)
    except Exception as error:
        return Lost(repr(error))


def _holds_function(value: Any) -> bool:
    return callable(value) or (isinstance(value, list | tuple) and any(map(callable, value)))


def pack(state: dict[str, Any]) -> dict[str, Any]:
    return {k: _Parcel(value) if _holds_function(value) else value for k, value in state.items()}


def unpack(state: dict[str, Any]) -> dict[str, Any]:
    """Only `copy.copy` leaves parcels unopened."""
    return {k: value.content if isinstance(value, _Parcel) else value for k, value in state.items()}
