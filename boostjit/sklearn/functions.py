"""Functions of `(y_true, y_pred[, weight[, group]])`, as the engine's `(preds, data)`."""

import inspect
from collections.abc import Callable
from typing import Any

from numba.core.dispatcher import Dispatcher

from boostjit._cached import cached_property
from boostjit._jit import Array
from boostjit.data.dataset import Dataset
from boostjit.objectives.array_style import Jitted, jit

_OPTIONAL_NAMES = (
    {"w", "weight", "weights", "sample_weight", "sample_weights"},
    {"group", "groups"},
)
_DATASET_NAMES = {"dataset", "data", "train_data", "eval_data", "dtrain", "train_set"}


class LabelFirst:
    """An objective or a metric in the form that LightGBM's estimators take."""

    def __init__(self, function: Callable[..., Any], assumed_link: str = "identity") -> None:
        self.function, self.assumed_link = function, assumed_link
        self.__name__ = getattr(function, "__name__", type(function).__name__)
        self.num_arrays = _count_arrays(function, self.__name__)

    def __call__(self, preds: Array, data: Dataset) -> Any:
        function, defaults = self._prepared
        arrays = data.get_label(), preds, data.get_weight(), data.get_group()
        return function(*arrays[: self.num_arrays], *defaults)

    @cached_property
    def _prepared(self) -> tuple[Callable[..., Any], list[Any]]:
        if not isinstance(self.function, Jitted | Dispatcher):
            return self.function, []
        rest = list(inspect.signature(self.function).parameters.values())[self.num_arrays :]
        return jit(self.function).frozen(), [each.default for each in rest]  # it needs them all

    def __reduce__(self) -> tuple[Any, ...]:
        return LabelFirst, (self.function, self.assumed_link)


def _count_arrays(function: Callable[..., Any], name: str) -> int:
    """An argument with a default keeps it, unless that is None and its name asks for an array."""
    arguments = [
        each
        for each in inspect.signature(function).parameters.values()
        if each.kind not in (each.KEYWORD_ONLY, each.VAR_KEYWORD)
    ]
    if any(each.kind == each.VAR_POSITIONAL for each in arguments):
        return max(2, len(arguments) - 1)
    count = max(2, sum(each.default is each.empty for each in arguments))
    if len(arguments) < 2 or count > 4 or arguments[1].name in _DATASET_NAMES:
        raise TypeError(
            f"In an estimator, `{name}` must take (y_true, y_pred), and then may take weight and "
            "group. The form (preds, data) is for bj.train."
        )
    for each, names in zip(arguments[count:], _OPTIONAL_NAMES[count - 2 :], strict=False):
        if each.default is not None or each.name not in names:
            break
        count += 1
    return count
