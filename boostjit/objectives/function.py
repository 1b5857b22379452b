"""What decorated losses and metrics share: a signature, read as columns and parameters."""

import copy
import inspect
import numbers
from collections.abc import Callable
from types import FunctionType
from typing import Any, Self

import numpy as np

from boostjit.objectives.compiler.callables import unwrap
from boostjit.objectives.portable import Portable

_LABEL_NAMES = {"t", "y_true", "ytrue", "label", "labels", "target", "targets", "actual"}
_DATASET_NAMES = {"data", "dataset", "train_data", "eval_data", "dtrain", "train_set"}
_SCORE_NAMES = {"raw", "pred", "preds", "y_pred", "ypred", "prediction", "predictions", "margin"}


class DecoratedFunction(Portable):
    """After the label and the score, an argument with a default is a parameter. One without is a
    column of the Dataset's `extra`."""

    def __init__(self, function: Any, score_name: str) -> None:
        if isinstance(function, Portable):
            function = function.function
        function = unwrap(function)
        if not isinstance(function, FunctionType):
            raise TypeError(
                f"Expected a function written with def or lambda, not {type(function).__name__}. "
                "Options go by keyword, as in link='log', and parameters through with_params()."
            )
        self.function = function
        self.__name__ = self.name = function.__name__.strip("<>")
        self.__doc__, self.__wrapped__ = function.__doc__, function
        arguments = list(inspect.signature(function, follow_wrapped=False).parameters.values())
        _check_signature(self.name, arguments, score_name)
        self._arguments = tuple(argument.name for argument in arguments[2:])
        self._params = {a.name: a.default for a in arguments[2:] if a.default is not a.empty}

    @property
    def params(self) -> dict[str, Any]:
        """The tunable parameters and their values."""
        return dict(self._params)

    def with_params(self, **params: Any) -> Self:
        """Return a copy with other values for tunable parameters. That compiles nothing anew.

        >>> bj.objectives.quantile.with_params(alpha=0.1).params
        {'alpha': 0.1}
        """
        for name in params:
            if name not in self._params:
                known = ", ".join(self._params) or "none"
                raise TypeError(
                    f"`{self.name}` has no parameter {name!r} (it has: {known}). "
                    "A parameter is an argument with a default value."
                )
        changed = copy.copy(self)
        changed._params = self._params | params
        return changed

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        by_position = self._arguments[: max(0, len(args) - 2)]
        params = {name: value for name, value in self._params.items() if name not in by_position}
        return self.function(*args, **(params | keywords))

    def __repr__(self) -> str:
        params = ", ".join(f"{name}={value!r}" for name, value in self._params.items())
        return f"<{type(self).__name__.lower()} {self.name}({params})>"

    def _runtime_values(self, *, keep_integers: bool) -> dict[str, Any]:
        return {n: self._runtime_value(n, keep_integers=keep_integers) for n in self._params}

    def _runtime_value(self, name: str, *, keep_integers: bool) -> Any:
        """Return a parameter in a type that other values of it will share."""
        value = self._params[name]
        if isinstance(value, bool | np.bool_ | str | None):
            return bool(value) if isinstance(value, np.bool_) else value
        if isinstance(value, numbers.Real):
            return (
                int(value)
                if keep_integers and isinstance(value, numbers.Integral)
                else float(value)
            )
        try:
            array = np.array(value, np.float64, order="C")
        except (TypeError, ValueError):
            raise TypeError(
                f"Parameter {name!r} of `{self.name}` must be a number, a string or a sequence of "
                f"numbers, not {type(value).__name__}."
            ) from None
        array.flags.writeable = False
        return array


def _check_signature(name: str, arguments: list[inspect.Parameter], score_name: str) -> None:
    right_form = f"def {name}(y, {score_name})"
    starred = any(a.kind in (a.VAR_POSITIONAL, a.VAR_KEYWORD) for a in arguments)
    if len(arguments) < 2 or starred or arguments[1].kind == arguments[1].KEYWORD_ONLY:
        raise TypeError(f"`{name}` must name each of its arguments, and begin as `{right_form}`.")
    first, second = arguments[0].name, arguments[1].name
    if second in _DATASET_NAMES:
        raise TypeError(
            f"`{name}({first}, {second})` looks like a LightGBM-style function of whole arrays. "
            f"Pass it undecorated or through bj.jit, or write it for one row as `{right_form}`."
        )
    if second in _LABEL_NAMES or first in _SCORE_NAMES:
        raise TypeError(
            f"`{name}({first}, {second})` seems to have its arguments swapped. The label comes "
            f"first and the score second: `{right_form}`."
        )


def with_options(function: Callable[..., Any] | None, build: Callable[[Any], Any]) -> Any:
    """Let a decorator be used both bare and with options."""
    return build if function is None else build(function)
