"""The regressor's methods for prediction intervals."""

from __future__ import annotations

from typing import Any, Self

from boostjit.params.help import DocEntry
from boostjit.sklearn.base import BaseBoostJIT
from boostjit.sklearn.docstrings import FIT_ARGUMENTS, PREDICT_ARGUMENTS, document_method

_INTERVAL_ARGUMENTS = PREDICT_ARGUMENTS | {
    "extra": FIT_ARGUMENTS["extra"],
    "coverage": DocEntry("float", "The probability that an interval holds its row's target."),
}
_CONFORMALIZE_ARGUMENTS = _INTERVAL_ARGUMENTS | {
    "X": DocEntry(
        "{array-like, dataframe, sparse matrix} of shape (n_samples, n_features)",
        "Rows like those to come, which were used neither in training nor in early stopping.",
    ),
    "y": DocEntry("array-like of shape (n_samples,) or (n_samples, n_targets)", "Their targets."),
}


class IntervalMixin(BaseBoostJIT):
    @document_method(_CONFORMALIZE_ARGUMENTS)
    def conformalize(self, X: Any, y: Any, *, extra: Any = None, init_score: Any = None) -> Self:
        """Store the model's errors on held-out rows, for `predict_interval`.

        `fit` and `partial_fit` discard them.

        Parameters
        ----------
        {parameters}

        Returns
        -------
        self
            This estimator.

        Examples
        --------
        >>> X, X_held_out, y, y_held_out = bj.datasets.split(*bj.datasets.load_tips())
        >>> model = bj.BoostJITRegressor(n_estimators=20).fit(X, y)
        >>> model.conformalize(X_held_out, y_held_out) is model
        True
        """
        table = self._validate_table(X)
        self.booster_ = self._fitted_booster().conformalize(
            table, y, extra=extra, init_score=init_score
        )
        return self

    @document_method(_INTERVAL_ARGUMENTS)
    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, extra: Any = None, init_score: Any = None
    ) -> Any:
        """Predict an interval for each row's target: conformal, or else the distribution's own.

        Parameters
        ----------
        {parameters}

        Returns
        -------
        ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The lower and upper ends, as from `Booster.predict_interval`.

        Examples
        --------
        >>> X, X_held_out, y, y_held_out = bj.datasets.split(*bj.datasets.load_tips())
        >>> model = bj.BoostJITRegressor(n_estimators=20).fit(X, y)
        >>> model.conformalize(X_held_out, y_held_out).predict_interval(X[:3]).shape
        (3, 2)
        """
        table = self._validate_table(X)
        return self._fitted_booster().predict_interval(
            table, coverage, extra=extra, init_score=init_score
        )
