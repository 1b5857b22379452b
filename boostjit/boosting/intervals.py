"""The methods of `Booster` for prediction intervals."""

from __future__ import annotations

import numbers
from typing import Any, Self

import numpy as np

from boostjit._errors import InputError, InputTypeError
from boostjit._jit import Array
from boostjit._warn import warn
from boostjit.boosting.distribution import DistributionMixin, objective_of
from boostjit.boosting.model import ModelState
from boostjit.conformal.calibrating import calibrate, make_predicted, require_regression
from boostjit.conformal.scores import DistributionScore
from boostjit.conformal.training_rows import are_training_rows
from boostjit.data.dataset import Dataset
from boostjit.data.extra import read_extra, repeat_numbers
from boostjit.data.table import Table, as_table
from boostjit.data.targets import Targets, finite_per_row, warn_if_misaligned
from boostjit.distributions.catalog import has_distribution
from boostjit.forest.forest import Forest
from boostjit.objectives.optional_columns import warn_if_column_is_missing
from boostjit.objectives.spec import ObjectiveSpec


class IntervalMixin(DistributionMixin):
    def conformalize(
        self,
        data: Any,
        label: Any,
        *,
        extra: Any = None,
        init_score: Any = None,
        objective: Any = None,
    ) -> Self:
        """Return a model that has stored its errors on held-out rows, for `predict_interval`.

        The rows must be like those to come, and unused in training and in early stopping. Each
        counts once. A coverage of 0.9 needs at least 9 of them, and is steady from some hundreds.

        Parameters
        ----------
        data : DataFrame, array-like or sparse matrix of shape (rows, features)
            The held-out rows.
        label : array-like of shape (rows,) or (rows, labels)
            Their labels.
        extra : dict or DataFrame, default=None
            Per-row columns for the loss, by name, such as "exposure" or "event".
        init_score : array-like of shape (rows,) or (rows, outputs), default=None
            An offset for each row's raw score, as in training.
        objective : callable, default=None
            Your own loss again, for a model from a file that has a distribution or quantiles.

        Returns
        -------
        Booster
            A new model with the same predictions, and without training data. This one is unchanged.

        Examples
        --------
        >>> X, X_held_out, y, y_held_out = bj.datasets.split(*bj.datasets.load_tips())
        >>> model = bj.train({}, bj.Dataset(X, y), 20).conformalize(X_held_out, y_held_out)
        >>> model.predict_interval(X[:3], coverage=0.8).shape
        (3, 2)
        """
        table = _read_table(data, "conformalize")
        targets = read_held_out(table, label, extra)
        forest = self._state.select_rounds()
        warn_if_column_is_missing(forest.optional_column, targets.extra, "the held-out rows")
        # Only the loss tells whether several plain outputs are quantiles.
        may_be_quantiles = targets.label.ndim == 1 and forest.link[:2] == ("identity", "identity")
        needs_loss = forest.support or may_be_quantiles
        find_objective = objective_of if needs_loss else objective_if_known
        spec = find_objective(self._state, objective)
        raw = self._raw_scores(table, init_score)
        calibration = calibrate(spec, forest.link, raw, targets, forest.intercept)
        if are_training_rows(forest, table):
            warn(
                "These rows include those that the model was trained on, so its errors are too "
                "small, and intervals will cover too little. Conformalize on held-out rows."
            )
        if calibration.num_censored:
            warn(
                f"{calibration.num_censored:,} of these {targets.num_rows:,} rows are censored, "
                "since their extra['event'] is 0. To keep their guarantee, intervals start low, "
                "and may have no upper end. predict_distribution(...).interval gives narrower "
                "ones, without a guarantee."
            )
        state = self._state.copy()
        if spec is not None:  # a model from an earlier release may not know its support
            state.forest.support = spec.support
        state.set_calibration(calibration)
        model = object.__new__(type(self))
        model._set_state(state)
        return model

    def predict_interval(
        self,
        data: Any,
        coverage: float = 0.9,
        *,
        extra: Any = None,
        init_score: Any = None,
        objective: Any = None,
    ) -> Any:
        """Predict, for each row, an interval that holds its label with some probability.

        For a conformalized model, that probability is at least `coverage`, on average over rows
        that are like the held-out ones. Any other model gives its distribution's own interval,
        which is too narrow if the model is overfitted.

        Parameters
        ----------
        data : DataFrame, array-like or sparse matrix of shape (rows, features)
            The rows to predict.
        coverage : float, default=0.9
            The probability, between 0 and 1. Each tail gets half of the rest.
        extra : dict or DataFrame, default=None
            Per-row columns for the loss, by name, such as "exposure".
        init_score : array-like of shape (rows,) or (rows, outputs), default=None
            An offset for each row's raw score, as in training.
        objective : callable, default=None
            Your own density again, for a model from a file. A conformalized model needs it only if
            its rows' distributions differ in more than location and scale.

        Returns
        -------
        ndarray of shape (rows, 2)
            The lower and upper ends, which belong to the interval. For a 2-D label, the shape is
            (rows, labels, 2), and each label is covered separately.

        Examples
        --------
        >>> X, X_held_out, y, y_held_out = bj.datasets.split(*bj.datasets.load_tips())
        >>> model = bj.train({}, bj.Dataset(X, y), 20).conformalize(X_held_out, y_held_out)
        >>> low, high = model.predict_interval(X_held_out, coverage=0.9).T
        >>> bool(((low <= y_held_out) & (y_held_out <= high)).mean() >= 0.9)
        True
        """
        coverage = _check_coverage(coverage)
        table = _read_table(data, "predict_interval")
        forest = self._state.forest
        calibration = self._state.current_calibration()
        if calibration is None:
            _require_own_intervals(forest, objective_if_known(self._state, objective))
            distribution = self.predict_distribution(
                table, extra=extra, init_score=init_score, objective=objective
            )
            return np.column_stack(distribution.interval(coverage))

        needs_loss = isinstance(calibration.score, DistributionScore)
        spec = objective_of(self._state, objective) if needs_loss else None
        columns = _read_columns(table, extra)["extra"]
        predicted = make_predicted(spec, forest.link, self._raw_scores(table, init_score), columns)
        return calibration.intervals(predicted, coverage)

    def _raw_scores(self, table: Table, init_score: Any) -> Array:
        """Return the raw scores, of shape (outputs, rows). Intervals must not lack an offset."""
        if init_score is None and self._state.forest.uses_offset:
            raise InputError(
                "The model was trained with init_score, and its intervals would be wrong without "
                "that offset. Pass init_score= for these rows too."
            )
        raw = self.predict(table, raw_score=True, init_score=init_score)
        return np.ascontiguousarray(np.atleast_2d(raw.T))


def objective_if_known(state: ModelState, given: Any) -> ObjectiveSpec | None:
    """Return a model's objective, or None if a file has only its name and none is given."""
    try:
        return objective_of(state, given)
    except ValueError:
        if given is not None:
            raise
        return None


def _require_own_intervals(forest: Forest, objective: ObjectiveSpec | None) -> None:
    """Refuse a model that has no intervals unless it is conformalized."""
    if forest.support or (objective is not None and has_distribution(objective)):
        return
    require_regression(objective, forest.link, label=np.empty(0))
    raise InputError(
        "This model predicts no distribution, so its intervals come from its errors on held-out "
        "rows. First call model = model.conformalize(X_held_out, y_held_out)."
    )


def read_held_out(table: Table, label: Any, extra: Any) -> Targets:
    """Return the validated labels and columns of some rows."""
    if table.num_rows == 0:
        raise InputError("The data has no rows. It needs at least one.")
    warn_if_misaligned(label, "label", table.index)
    values = finite_per_row(label, "label", table.num_rows, several=True)
    if values is None:
        raise InputError("The label is None. Give the held-out rows' labels.")
    return Targets(values, **_read_columns(table, extra))


def _read_columns(table: Table, extra: Any) -> dict[str, Any]:
    return read_extra(repeat_numbers(extra, table.num_rows), table.num_rows, table.index)


def _read_table(data: Any, method: str) -> Table:
    if isinstance(data, Dataset):
        raise InputTypeError(f"{method} takes the table itself, not a Dataset.")
    return as_table(data)


def _check_coverage(coverage: Any) -> float:
    if not isinstance(coverage, numbers.Real) or not 0 < float(coverage) < 1:
        raise InputError(
            f"coverage must be one number between 0 and 1, such as 0.9, not {coverage!r}."
        )
    return float(coverage)
