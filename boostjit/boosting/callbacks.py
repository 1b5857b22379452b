"""The protocol of callbacks, and those that log, record, schedule parameters and save the model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from boostjit._errors import InputError, InputTypeError
from boostjit._log import log_info
from boostjit._warn import warn
from boostjit.boosting.callback_state import callback_state
from boostjit.formats.files import FileInUseError, FilePath
from boostjit.params import check_integer

Callback = Callable[["CallbackEnv"], object]


class CallbackEnv(NamedTuple):
    """What a callback receives, with LightGBM's fields.

    A callback runs after each round, unless its attribute `before_iteration` is true. Callbacks
    with a lower attribute `order` run first.

    Attributes
    ----------
    model : Booster or CVBooster
        The model in training.
    params : dict
        Its parameters.
    iteration : int
        The current round, counted from 0.
    begin_iteration : int
        The first round of this training.
    end_iteration : int
        One more than its last round.
    evaluation_result_list : list of tuple, or None
        `(set name, metric name, value, higher_is_better)` for each set and metric, to which `cv`
        adds the standard deviation. None before the round.

    Examples
    --------
    >>> rounds = []
    >>> data = bj.Dataset(*bj.datasets.load_tips())
    >>> model = bj.train({}, data, 3, callbacks=[lambda env: rounds.append(env.iteration)])
    >>> rounds
    [0, 1, 2]
    """

    model: Any
    params: dict[str, Any]
    iteration: int
    begin_iteration: int
    end_iteration: int
    evaluation_result_list: Any


class EarlyStopException(Exception):
    """Raise this in a callback to end training.

    Parameters
    ----------
    best_iteration : int
        The best round, counted from 0.
    best_score : list of tuple
        That round's `evaluation_result_list`.

    Examples
    --------
    >>> def stop_at_five(env):
    ...     if env.iteration == 4:
    ...         raise bj.EarlyStopException(env.iteration, env.evaluation_result_list)
    >>> bj.train({}, bj.Dataset(*bj.datasets.load_tips()), callbacks=[stop_at_five]).best_iteration
    5
    """

    def __init__(self, best_iteration: int, best_score: Any) -> None:
        super().__init__(best_iteration, best_score)
        self.best_iteration = best_iteration
        self.best_score = best_score


def list_callbacks(given: Iterable[Callback] | Callback | None) -> list[Callback]:
    """Return a new list from None, one callback or several."""
    return [given] if callable(given) else list(given or ())


def describe_result(value: Sequence[Any], show_stdv: bool = True) -> str:
    """Return one item of `evaluation_result_list` as text, in LightGBM's form."""
    dataset_name, metric_name, metric_value, _, *stdv = value
    suffix = f" + {stdv[0]:g}" if stdv and show_stdv else ""
    return f"{dataset_name}'s {metric_name}: {metric_value:g}{suffix}"


def describe_round(iteration: int, results: Sequence[Any], show_stdv: bool = True) -> str:
    """Return a round's results as one line, in LightGBM's form."""
    parts = [describe_result(result, show_stdv) for result in results]
    return "\t".join([f"[{iteration + 1}]", *parts])


@dataclass
class _LogEvaluation:
    period: int
    show_stdv: bool
    order: int = 10
    reads_only_results = True

    def __call__(self, env: CallbackEnv) -> None:
        is_due = self.period > 0 and (env.iteration + 1) % self.period == 0
        if is_due and env.evaluation_result_list:
            log_info(describe_round(env.iteration, env.evaluation_result_list, self.show_stdv))


def log_evaluation(period: int = 1, show_stdv: bool = True) -> Callback:
    """Make a callback that prints the metrics.

    Parameters
    ----------
    period : int, default=1
        Print every so many rounds. 0 or less prints nothing.
    show_stdv : bool, default=True
        In `cv`, also print the standard deviation over the folds.

    Returns
    -------
    callable
        An item for the `callbacks` of `train`, `cv` or `fit`.

    Examples
    --------
    >>> data = bj.Dataset(*bj.datasets.load_tips())
    >>> model = bj.train({}, data, 5, valid_sets=[data], callbacks=[bj.log_evaluation(5)])
    [5]	training's l2: ...
    """
    return _LogEvaluation(check_integer(period, "period"), show_stdv)


@dataclass
class _RecordEvaluation:
    record: dict[str, Any]
    order: int = 20
    reads_only_results = True

    def __call__(self, env: CallbackEnv) -> None:
        if env.iteration == env.begin_iteration:
            self.record.clear()
        for dataset_name, metric_name, value, _, *stdv in env.evaluation_result_list:
            series = self.record.setdefault(dataset_name, {})
            if stdv:
                series.setdefault(f"{metric_name}-mean", []).append(value)
                series.setdefault(f"{metric_name}-stdv", []).append(stdv[0])
            else:
                series.setdefault(metric_name, []).append(value)


def record_evaluation(eval_result: dict[str, Any]) -> Callback:
    """Make a callback that records each round's metrics in a dict. See also `Booster.history`.

    Parameters
    ----------
    eval_result : dict
        It is emptied when training starts, and then filled with lists by set and by metric.

    Returns
    -------
    callable
        An item for the `callbacks` of `train`, `cv` or `fit`.

    Examples
    --------
    >>> data, record = bj.Dataset(*bj.datasets.load_tips()), {}
    >>> model = bj.train({}, data, 5, valid_sets=[data], callbacks=[bj.record_evaluation(record)])
    >>> len(record["training"]["l2"])
    5
    """
    if not isinstance(eval_result, dict):
        raise InputTypeError("record_evaluation needs a dict to fill.")
    return _RecordEvaluation(eval_result)


@dataclass
class _ResetParameter:
    schedules: dict[str, Any]
    order: int = 10
    before_iteration: bool = True

    def __call__(self, env: CallbackEnv) -> None:
        position = env.iteration - env.begin_iteration
        num_rounds = env.end_iteration - env.begin_iteration
        values = {}
        for name, schedule in self.schedules.items():
            if not callable(schedule) and len(schedule) != num_rounds:
                raise InputError(f"{name} lists {len(schedule)} values for {num_rounds} rounds.")
            values[name] = schedule(position) if callable(schedule) else schedule[position]
        env.model.reset_parameter(values)


def reset_parameter(**schedules: Sequence[Any] | Callable[[int], Any]) -> Callback:
    """Make a callback that changes parameters before each round.

    Parameters
    ----------
    **schedules : list or callable, optional
        For each parameter, a list with a value for each round, or a function of the round, which
        is counted from 0.

    Returns
    -------
    callable
        An item for the `callbacks` of `train`, `cv` or `fit`.

    Examples
    --------
    >>> decay = bj.reset_parameter(learning_rate=lambda i: 0.2 * 0.99**i)
    >>> model = bj.train({}, bj.Dataset(*bj.datasets.load_tips()), callbacks=[decay])
    """
    for name, schedule in schedules.items():
        if not (callable(schedule) or isinstance(schedule, Sized)) or isinstance(schedule, str):
            raise InputTypeError(
                f"{name} must be a list with a value for each round, or a function."
            )
    return _ResetParameter(schedules)


@dataclass
class _Checkpoint:
    path: FilePath
    period: int
    order: int = 25

    def __call__(self, env: CallbackEnv) -> None:
        if hasattr(env.model, "boosters"):
            raise InputError("checkpoint saves one model, so it works with train but not with cv.")
        callback_state(env.model).on_end[id(self)] = self._save_if_stopped_early
        num_rounds = env.iteration + 1
        if num_rounds % self.period == 0 or num_rounds == env.end_iteration:
            self.save(env.model)

    def _save_if_stopped_early(self, model: Any) -> None:
        if model.best_iteration > 0:
            self.save(model)

    def save(self, model: Any) -> None:
        try:
            model.save_model(self.path)
        except FileInUseError as error:
            warn(
                f"A checkpoint was skipped, and the file keeps its older content. {error}. No "
                "round is lost: the next checkpoint has them all, and so has the returned model."
            )


def save_checkpoints(model: Any, callbacks: list[Callback]) -> None:
    """Save a model that has changed since its last round, to the files of any checkpoints."""
    for callback in callbacks:
        if isinstance(callback, _Checkpoint):
            callback.save(model)


def checkpoint(path: FilePath, period: int = 100) -> Callback:
    """Make a callback that saves the model regularly, and when training ends.

    Parameters
    ----------
    path : str or path
        The file to write. To continue from it, pass it as `init_model`.
    period : int, default=100
        Save every so many rounds.

    Returns
    -------
    callable
        An item for the `callbacks` of `train` or `fit`.

    Examples
    --------
    >>> data = bj.Dataset(*bj.datasets.load_tips())
    >>> model = bj.train({}, data, 20, callbacks=[bj.checkpoint("model.json", 10)])
    >>> bj.train({}, data, 5, init_model="model.json").current_iteration()
    25
    """
    if check_integer(period, "period") < 1:
        raise InputError(f"period must be at least 1, not {period}.")
    if not Path(path).parent.is_dir():
        raise FileNotFoundError(f"The folder {str(Path(path).parent)!r} doesn't exist. Create it.")
    return _Checkpoint(path, period)
