"""Functions that `train` and `cv` call around each round."""

from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from boostjit.formats.files import FilePath
from boostjit.params import whole_number

Callback = Callable[["CallbackEnv"], object]


class CallbackEnv(NamedTuple):
    """What a callback receives, with LightGBM's fields. `iteration` counts from 0.

    Each result is `(set, metric, value, higher_is_better)`; `cv` adds the standard deviation.
    A callback runs after the round unless its `before_iteration` is true, and earlier if its
    `order` is lower.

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
    """Raise this in a callback to end training. `best_iteration` counts from 0.

    >>> def stop_at_five(env):
    ...     if env.iteration == 4:
    ...         raise bj.EarlyStopException(env.iteration, env.evaluation_result_list)
    >>> bj.train({}, bj.Dataset(*bj.datasets.load_tips()), callbacks=[stop_at_five]).best_iteration
    5
    """

    def __init__(self, best_iteration: int, best_score: Any) -> None:
        super().__init__(best_iteration, best_score)
        self.best_iteration, self.best_score = best_iteration, best_score


def describe_round(iteration: int, results: Sequence[Any], show_stdv: bool = True) -> str:
    texts = [
        f"{name}'s {metric}: {value:g}" + (f" + {spread[0]:g}" if spread and show_stdv else "")
        for name, metric, value, _, *spread in results
    ]
    return "\t".join([f"[{iteration + 1}]", *texts])


@dataclass
class _LogEvaluation:
    period: int
    show_stdv: bool
    order: int = 10

    def __call__(self, env: CallbackEnv) -> None:
        if (
            self.period > 0
            and env.evaluation_result_list
            and (env.iteration + 1) % self.period == 0
        ):
            print(describe_round(env.iteration, env.evaluation_result_list, self.show_stdv))


def log_evaluation(period: int = 1, show_stdv: bool = True) -> Callback:
    """Print the metrics every `period` rounds.

    >>> data = bj.Dataset(*bj.datasets.load_tips())
    >>> model = bj.train({}, data, 5, valid_sets=[data], callbacks=[bj.log_evaluation(5)])
    [5]	training's l2: ...
    """
    return _LogEvaluation(whole_number(period, "period"), show_stdv)


@dataclass
class _RecordEvaluation:
    record: dict[str, Any]
    order: int = 20

    def __call__(self, env: CallbackEnv) -> None:
        if env.iteration == env.begin_iteration:
            self.record.clear()
        for name, metric, value, _, *spread in env.evaluation_result_list:
            series = (
                {f"{metric}-mean": value, f"{metric}-stdv": spread[0]}
                if spread
                else {metric: value}
            )
            for key, number in series.items():
                self.record.setdefault(name, {}).setdefault(key, []).append(number)


def record_evaluation(eval_result: dict[str, Any]) -> Callback:
    """Fill a dict with each round's metrics, by set and then by name. See also `Booster.history`.

    >>> data, record = bj.Dataset(*bj.datasets.load_tips()), {}
    >>> model = bj.train({}, data, 5, valid_sets=[data], callbacks=[bj.record_evaluation(record)])
    >>> len(record["training"]["l2"])
    5
    """
    if not isinstance(eval_result, dict):
        raise TypeError("record_evaluation needs a dict to fill.")
    return _RecordEvaluation(eval_result)


@dataclass
class _ResetParameter:
    schedules: dict[str, Any]
    order: int = 10
    before_iteration: bool = True

    def __call__(self, env: CallbackEnv) -> None:
        position, count = (
            env.iteration - env.begin_iteration,
            env.end_iteration - env.begin_iteration,
        )
        values = {}
        for name, schedule in self.schedules.items():
            if not callable(schedule) and len(schedule) != count:
                raise ValueError(f"{name} lists {len(schedule)} values for {count} rounds.")
            values[name] = schedule(position) if callable(schedule) else schedule[position]
        env.model.reset_parameter(values)


def reset_parameter(**schedules: Sequence[Any] | Callable[[int], Any]) -> Callback:
    """Set parameters before each round: from a list, or from a function of the round, from 0.

    >>> decay = bj.reset_parameter(learning_rate=lambda i: 0.2 * 0.99**i)
    >>> model = bj.train({}, bj.Dataset(*bj.datasets.load_tips()), callbacks=[decay])
    """
    for name, schedule in schedules.items():
        if not (callable(schedule) or isinstance(schedule, Sized)) or isinstance(schedule, str):
            raise TypeError(f"{name} must be a list with a value for each round, or a function.")
    return _ResetParameter(schedules)


class _LastSave(NamedTuple):
    """Closed when training ends, since only then is it known whether it stopped early."""

    model: Any
    path: FilePath

    def close(self) -> None:
        if self.model.best_iteration > 0:
            self.model.save_model(self.path)


@dataclass
class _Checkpoint:
    path: FilePath
    period: int
    order: int = 25

    def __call__(self, env: CallbackEnv) -> None:
        if hasattr(env.model, "boosters"):
            raise ValueError("checkpoint saves one model, so it works with train but not with cv.")
        env.model._callback_state[id(self)] = _LastSave(env.model, self.path)
        if (env.iteration + 1) % self.period == 0 or env.iteration + 1 == env.end_iteration:
            env.model.save_model(self.path)


def checkpoint(path: FilePath, period: int = 100) -> Callback:
    """Save the model every `period` rounds, and as it ends up. Go on with `init_model=path`.

    >>> data = bj.Dataset(*bj.datasets.load_tips())
    >>> model = bj.train({}, data, 20, callbacks=[bj.checkpoint("model.json", 10)])
    >>> bj.train({}, data, 5, init_model="model.json").current_iteration()
    25
    """
    if whole_number(period, "period") < 1:
        raise ValueError(f"period must be at least 1, not {period}.")
    if not Path(path).parent.is_dir():
        raise FileNotFoundError(f"The folder {str(Path(path).parent)!r} doesn't exist. Create it.")
    return _Checkpoint(path, period)
