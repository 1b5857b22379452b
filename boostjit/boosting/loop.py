"""Rounds and callbacks, for `train` and `cv` alike."""

import numbers
from collections.abc import Callable, Iterable
from typing import Any

from boostjit.boosting.callbacks import Callback, CallbackEnv, EarlyStopException
from boostjit.boosting.early_stopping import early_stopping
from boostjit.params import Settings
from boostjit.progress.report import Progress

DEFAULT_ROUNDS = 100


def count_rounds(settings: Settings, num_boost_round: Any) -> int:
    """As in LightGBM, a number of rounds among the parameters wins."""
    if settings.num_iterations is not None:
        return settings.num_iterations
    if num_boost_round is None:
        return DEFAULT_ROUNDS
    if not isinstance(num_boost_round, numbers.Integral) or int(num_boost_round) < 1:
        raise ValueError(
            f"num_boost_round must be a whole number of at least 1, not {num_boost_round!r}."
        )
    return int(num_boost_round)


def gather_callbacks(given: Iterable[Callback] | None, settings: Settings) -> list[Callback]:
    callbacks = [given] if callable(given) else list(given or ())
    if not all(map(callable, callbacks)):
        raise TypeError("callbacks must be a list of functions, such as [bj.early_stopping(30)].")
    if settings.early_stopping_round > 0:
        callbacks.append(
            early_stopping(
                settings.early_stopping_round,
                settings.first_metric_only,
                settings.verbosity > 0,
                settings.early_stopping_min_delta,
            )
        )
    return sorted(callbacks, key=lambda callback: getattr(callback, "order", 0))


def run_rounds(
    model: Any,
    params: dict[str, Any],
    rounds: range,
    advance: Callable[[], list[Any]],
    callbacks: list[Callback],
    progress: Progress,
) -> list[Any]:
    """Call `advance` for each round. Set `best_iteration`, and return that round's results."""
    before = [each for each in callbacks if getattr(each, "before_iteration", False)]
    after = [each for each in callbacks if not getattr(each, "before_iteration", False)]
    results: list[Any] = []
    progress.begin(len(rounds))
    try:
        for iteration in rounds:
            for callback in before:
                callback(CallbackEnv(model, params, iteration, rounds.start, rounds.stop, None))
            results = advance()
            for callback in after:
                callback(CallbackEnv(model, params, iteration, rounds.start, rounds.stop, results))
            progress.count_round(results)
    except EarlyStopException as stop:
        model.best_iteration = stop.best_iteration + 1
        return list(stop.best_score or ())
    finally:
        states, model._callback_state = model._callback_state, {}
        for state in states.values():
            if hasattr(state, "close"):  # such as a live plot, which has a last frame to draw
                state.close()
    return results
