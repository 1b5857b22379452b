"""Functions that `train` and `cv` call around each round."""

import math
import numbers
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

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


def _describe(iteration: int, results: Sequence[Any], show_stdv: bool = True) -> str:
    texts = [
        f"{name}'s {metric}: {value:g}" + (f" + {spread[0]:g}" if spread and show_stdv else "")
        for name, metric, value, _, *spread in results
    ]
    return "\t".join([f"[{iteration + 1}]", *texts])


def _whole_number(value: Any, name: str) -> int:
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    return int(value)


class _Best(NamedTuple):
    value: float  # negated where higher is better
    iteration: int
    results: Any


class _EarlyStopping:
    order = 30

    def __init__(
        self, patience: int, first_metric_only: bool, verbose: bool, min_delta: Any
    ) -> None:
        self.stopping_rounds, self.first_metric_only, self.verbose = (
            patience,
            first_metric_only,
            verbose,
        )
        self._deltas = list(min_delta) if isinstance(min_delta, Sequence) else [min_delta]
        if any(not delta >= 0 for delta in self._deltas):
            raise ValueError("min_delta must be 0 or more.")

    def _watched(self, env: CallbackEnv) -> dict[int, float]:
        """Return the positions of the results that can stop training, each with its min_delta."""
        results = env.evaluation_result_list
        if not results:
            raise ValueError(
                "Early stopping needs a validation set and a metric. Pass valid_sets=; an objective "
                "without a loss of its own also needs feval= or params['metric']."
            )
        metrics = list(dict.fromkeys(result[1] for result in results))
        deltas = (self._deltas or [0.0]) * (len(metrics) if len(self._deltas) <= 1 else 1)
        if len(deltas) != len(metrics):
            raise ValueError(f"min_delta must be one number, or one for each of {metrics}.")
        return {
            position: deltas[metrics.index(metric)]
            for position, (name, metric, *_) in enumerate(results)
            if name != env.model._train_data_name
            and (metric == metrics[0] or not self.first_metric_only)
        }

    def __call__(self, env: CallbackEnv) -> None:
        if self.stopping_rounds <= 0:
            return
        watched, results = self._watched(env), env.evaluation_result_list
        # Kept with the model, so that one callback can serve several fits, even at the same time.
        bests: dict[int, _Best] = env.model._callback_state.setdefault(id(self), {})
        if not watched and env.iteration == env.begin_iteration:
            warnings.warn("Early stopping is off: only the training set is scored.", stacklevel=4)
        for position, delta in watched.items():
            value = -results[position][2] if results[position][3] else results[position][2]
            best = bests.get(position)
            if best is None or value < best.value - delta or math.isnan(best.value):
                best = bests[position] = _Best(value, env.iteration, results)
            is_stale = env.iteration - best.iteration >= self.stopping_rounds
            if is_stale or env.iteration == env.end_iteration - 1:
                if self.verbose:
                    print("Stopped early." if is_stale else "Ran all rounds.", "The best one was:")
                    print(_describe(best.iteration, best.results))
                raise EarlyStopException(best.iteration, best.results)


def early_stopping(
    stopping_rounds: int,
    first_metric_only: bool = False,
    verbose: bool = True,
    min_delta: float | Sequence[float] = 0.0,
) -> Callback:
    """Stop when some validation metric hasn't improved by `min_delta` for `stopping_rounds`.

    The model is cut back to its `best_iteration`, unless `keep_training_booster` is set.

    >>> X, X_valid, y, y_valid = bj.datasets.split(*bj.datasets.load_tips())
    >>> model = bj.train({}, bj.Dataset(X, y), 500, valid_sets=[bj.Dataset(X_valid, y_valid)],
    ...                  callbacks=[bj.early_stopping(10, verbose=False)])
    >>> model.best_iteration < 500
    True
    """
    patience = _whole_number(stopping_rounds, "stopping_rounds")
    return _EarlyStopping(patience, first_metric_only, verbose, min_delta)


class _LogEvaluation(NamedTuple):
    period: int
    show_stdv: bool
    order: int = 10

    def __call__(self, env: CallbackEnv) -> None:
        if (
            self.period > 0
            and env.evaluation_result_list
            and (env.iteration + 1) % self.period == 0
        ):
            print(_describe(env.iteration, env.evaluation_result_list, self.show_stdv))


def log_evaluation(period: int = 1, show_stdv: bool = True) -> Callback:
    """Print the metrics every `period` rounds.

    >>> data = bj.Dataset(*bj.datasets.load_tips())
    >>> model = bj.train({}, data, 5, valid_sets=[data], callbacks=[bj.log_evaluation(5)])
    [5]	training's l2: ...
    """
    return _LogEvaluation(_whole_number(period, "period"), show_stdv)


class _RecordEvaluation(NamedTuple):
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
