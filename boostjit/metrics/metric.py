"""The decorator that makes a row function a metric."""

from collections.abc import Callable
from typing import Any

from boostjit.objectives.function import DecoratedFunction, with_options


class Metric(DecoratedFunction):
    """What `@bj.metric` returns. It stays callable as the plain function."""

    def __init__(self, function: Any, higher_is_better: bool) -> None:
        super().__init__(function, "prediction")
        self.higher_is_better = bool(higher_is_better)


def metric(function: Callable[..., Any] | None = None, *, higher_is_better: bool = False) -> Any:
    """Make a metric from one row's label and prediction. Its value is the weighted mean over rows.

    The prediction comes after the link, and is a tuple if the model has several outputs. Further
    arguments are parameters or columns of `extra`, as in `bj.loss`.

    Example:
        >>> @bj.metric(higher_is_better=True)
        ... def within_five(y, prediction):
        ...     return abs(y - prediction) < 5
        >>> data = bj.Dataset(*bj.datasets.load_tips())
        >>> model = bj.train({}, data, valid_sets=[data], feval=within_five)
        >>> list(model.best_score["training"])
        ['l2', 'within_five']
    """
    return with_options(function, lambda f: Metric(f, higher_is_better))
