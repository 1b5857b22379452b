"""What callbacks remember during one training run.

The state belongs to the model and not to the callback, so that one callback can serve several
fits, even at the same time. `CallbackEnv` has exactly LightGBM's fields, so it is found by model.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary


@dataclass
class CallbackState:
    """The state of all of a run's callbacks. The dicts' keys are the callbacks' ids."""

    train_set_name: str | None = None  # early stopping ignores this set
    values: dict[int, Any] = field(default_factory=dict)
    # Called with the model when the run ends, for whatever reason.
    on_end: dict[int, Callable[[Any], None]] = field(default_factory=dict)


_states: WeakKeyDictionary[Any, CallbackState] = WeakKeyDictionary()


def callback_state(model: Any) -> CallbackState:
    """Return the state of the run that is training `model`, a Booster or a CVBooster."""
    if model not in _states:
        _states[model] = CallbackState()
    return _states[model]


def end_callbacks(model: Any) -> None:
    """Let the callbacks of a run finish their work, and forget their state."""
    for on_end in _states.pop(model, CallbackState()).on_end.values():
        on_end(model)
