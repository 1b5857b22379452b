"""The callback that ends training when validation stops improving."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from boostjit.boosting.callbacks import Callback, CallbackEnv, EarlyStopException, describe_round
from boostjit.params import whole_number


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
                "Early stopping needs a validation set and a metric. Pass valid_sets=; an "
                "objective without a loss of its own also needs feval= or params['metric']."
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
                    print(describe_round(best.iteration, best.results))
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
    patience = whole_number(stopping_rounds, "stopping_rounds")
    return _EarlyStopping(patience, first_metric_only, verbose, min_delta)
