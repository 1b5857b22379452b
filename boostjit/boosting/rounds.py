"""Running rounds with their callbacks, for `train`, `cv` and `bj.dask.train` alike."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from boostjit._errors import InputTypeError
from boostjit._warn import warn
from boostjit.boosting.callback_state import callback_state, end_callbacks
from boostjit.boosting.callbacks import Callback, CallbackEnv, list_callbacks
from boostjit.boosting.early_stopping import early_stopping
from boostjit.boosting.lightgbm_callbacks import stop_exceptions, translate_callback
from boostjit.boosting.session import TrainingSession
from boostjit.params import Settings
from boostjit.progress.report import Progress

_FEW_ROUNDS = 30
_OUT_OF_TIME = (
    "time_budget ran out after only a few rounds, so the model has learnt little. Compiling and "
    "preparing the rows count too. Raise time_budget, or run again if this was a first fit."
)


def collect_callbacks(given: Iterable[Callback] | None, settings: Settings) -> list[Callback]:
    """Return the user's callbacks and any that the parameters imply, in the order to call them."""
    callbacks = list_callbacks(given)
    if not all(map(callable, callbacks)):
        raise InputTypeError(
            "callbacks must be a list of functions, such as [bj.early_stopping(30)]."
        )
    callbacks = [translate_callback(each) for each in callbacks]
    if settings.early_stopping_round > 0:
        callbacks.append(
            early_stopping(
                settings.early_stopping_round,
                first_metric_only=settings.first_metric_only,
                verbose=settings.verbosity > 0,
                min_delta=settings.early_stopping_min_delta,
            )
        )
    return sorted(callbacks, key=lambda callback: getattr(callback, "order", 0))


def runs_before_round(callback: Callback) -> bool:
    return bool(getattr(callback, "before_iteration", False))


def need_only_results(callbacks: list[Callback]) -> bool:
    """Tell whether all callbacks are known neither to look at the model nor to change it."""
    return all(getattr(each, "reads_only_results", False) for each in callbacks)


def run_rounds(
    model: Any,
    advance: Callable[[], list[Any]],
    rounds: range,
    *,
    params: dict[str, Any],
    train_set_name: str | None,
    callbacks: list[Callback],
    progress: Progress,
    sessions: Sequence[TrainingSession],
) -> list[Any]:
    """Call `advance` once for each round, between the callbacks. Return the last round's results.

    If a callback stops early, set the model's `best_iteration`, and return that round's results.
    `sessions` are those that train the model.
    """
    before = [each for each in callbacks if runs_before_round(each)]
    after = [each for each in callbacks if not runs_before_round(each)]
    results: list[Any] = []
    budget = sessions[0].budget
    callback_state(model).train_set_name = train_set_name
    num_rounds = rounds.stop - rounds.start  # `len` overflows for a huge number of rounds
    progress.begin(num_rounds)
    try:
        for iteration in rounds:
            for callback in before:
                callback(CallbackEnv(model, params, iteration, rounds.start, rounds.stop, None))
            results = advance()
            is_out_of_time = budget.is_used_up
            num_done = iteration + 1 - rounds.start
            if is_out_of_time and num_done < min(_FEW_ROUNDS, num_rounds / 2):
                warn(_OUT_OF_TIME)
            # Callbacks must be able to tell that this round is the last.
            stop = iteration + 1 if is_out_of_time else rounds.stop
            for callback in after:
                callback(CallbackEnv(model, params, iteration, rounds.start, stop, results))
            progress.count_round(results)
            if is_out_of_time:
                break
    except stop_exceptions() as early:
        model.best_iteration = early.best_iteration + 1
        for session in sessions:
            session.restore_best_round(model.best_iteration)
        return list(early.best_score or ())
    finally:
        end_callbacks(model)
    return results
