"""The decorators that make a function of a row, or of a group, a metric."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from boostjit.objectives.function import DecoratedFunction, with_options


class Metric(DecoratedFunction):
    """What `@bj.metric` returns. It stays callable as the plain function.

    Attributes
    ----------
    name : str
        The function's name, under which its values are reported.
    function : callable
        The undecorated function.
    higher_is_better : bool
        The direction for early stopping.
    """

    def __init__(self, function: Any, higher_is_better: bool) -> None:
        super().__init__(function, "prediction")
        self.higher_is_better = bool(higher_is_better)


class GroupMetric(Metric):
    """What `@bj.group_metric` returns: a `Metric` whose function takes one group's arrays."""


def metric(function: Callable[..., Any] | None = None, *, higher_is_better: bool = False) -> Any:
    """Make a metric from a function of one row. Its value is the weighted mean over the rows.

    Parameters
    ----------
    function : callable, default=None
        `function(y, prediction, ...)` returns one number. The prediction comes after the link, and
        is a tuple if the model has several outputs. Further arguments are parameters or columns of
        `extra`, as in `bj.loss`. None returns a decorator with the other option set.
    higher_is_better : bool, default=False
        Whether early stopping looks for the highest value, and not the lowest.

    Returns
    -------
    Metric
        A value for `feval`, `eval_metric` or `compare`'s `metrics`.

    Examples
    --------
    >>> @bj.metric(higher_is_better=True)
    ... def within_five(y, prediction):
    ...     return abs(y - prediction) < 5
    >>> data = bj.Dataset(*bj.datasets.load_tips())
    >>> model = bj.train({}, data, valid_sets=[data], feval=within_five)
    >>> list(model.best_score["training"])
    ['l2', 'within_five']
    """
    return with_options(function, lambda f: Metric(f, higher_is_better))


def group_metric(
    function: Callable[..., Any] | None = None, *, higher_is_better: bool = False
) -> Any:
    """Make a metric from a function of one group's arrays. Its value is the mean over the groups.

    Parameters
    ----------
    function : callable, default=None
        `function(y, prediction, ...)` returns one number, in the NumPy style of `bj.group_loss`.
        Other code, such as pandas or scikit-learn, runs uncompiled.
        The predictions come after the link. A Dataset without groups is one group. None returns a
        decorator with the other option set.
    higher_is_better : bool, default=False
        Whether early stopping looks for the highest value, and not the lowest.

    Returns
    -------
    Metric
        A value for `feval`, `eval_metric` or `compare`'s `metrics`.

    Examples
    --------
    >>> @bj.group_metric
    ... def wape(y, prediction):
    ...     return np.sum(np.abs(y - prediction)) / np.sum(np.abs(y))
    >>> data = bj.Dataset(*bj.datasets.load_tips())
    >>> model = bj.train({}, data, valid_sets=[data], feval=wape)
    >>> list(model.best_score["training"])
    ['l2', 'wape']
    """
    return with_options(function, lambda f: GroupMetric(f, higher_is_better))
