"""The regressor's methods for a model that predicts a distribution."""

from __future__ import annotations

from typing import Any

from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from boostjit.boosting.distribution import distribution_rows, objective_of
from boostjit.boosting.model import state_of
from boostjit.distributions.blocks import ScoredRows
from boostjit.distributions.catalog import predicts_parameters
from boostjit.distributions.distribution import Distribution
from boostjit.distributions.pointwise import mean_or_median
from boostjit.objectives.optional_columns import EXPOSURE, warn_if_column_is_missing
from boostjit.sklearn.base import BaseBoostJIT


class DistributionMixin(RegressorMixin, BaseBoostJIT):
    def predict_distribution(
        self, X: Any, *, extra: Any = None, init_score: Any = None
    ) -> Distribution:
        """Predict the distribution of each row's target.

        The objective must be a built-in distribution, `multi_quantile`, or a loss that declares its
        `support`.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_samples, n_features)
            The rows to predict.
        extra : dict or DataFrame, default=None
            The per-row columns that the loss reads, such as "exposure".
        init_score : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            An offset for each row's raw score, as in `fit`.

        Returns
        -------
        Distribution
            It has `mean`, `std`, `ppf`, `cdf`, `rvs`, `crps` and more, as in `scipy.stats`.

        Examples
        --------
        >>> X, y = bj.datasets.load_tips()
        >>> model = bj.BoostJITRegressor(objective="lognormal", n_estimators=10).fit(X, y)
        >>> model.predict_distribution(X).mean().shape
        (244,)
        """
        return Distribution(self._distribution_rows(X, extra, init_score))

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        extra: Any = None,
        init_score: Any = None,
    ) -> float:
        """Return the coefficient of determination, R². A distribution is judged by its mean.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_samples, n_features)
            The rows to predict.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Their weights.
        extra : dict or DataFrame, default=None
            The per-row columns that a distribution reads, such as "exposure".
        init_score : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            An offset for each row's raw score, as in `fit`.

        Returns
        -------
        float
            1 for a perfect model, and 0 for one that is only as good as the mean of `y`.

        Examples
        --------
        >>> X, y = bj.datasets.load_tips()
        >>> model = bj.BoostJITRegressor(objective="lognormal", n_estimators=30).fit(X, y)
        >>> bool(model.score(X, y) > 0.5)
        True
        """
        if self._predicts_parameters():
            rows = self._distribution_rows(X, extra, init_score)
            if state_of(self.booster_).forest.optional_column == EXPOSURE:
                warn_if_column_is_missing(EXPOSURE, rows.extra, "`score`")
            predictions = mean_or_median(rows)
        elif init_score is None:  # a subclass's `predict` may take only X
            predictions = self.predict(X)
        else:
            predictions = self.predict(X, init_score=init_score)
        return float(r2_score(y, predictions, sample_weight=sample_weight))

    def _distribution_rows(self, X: Any, extra: Any, init_score: Any) -> ScoredRows:
        table = self._validate_table(X)
        return distribution_rows(self.booster_, table, extra, init_score, num_threads=self.n_jobs)

    def _predicts_parameters(self) -> bool:
        """Tell whether `predict` returns a distribution's parameters, and not the target."""
        state = state_of(self._fitted_booster())
        if state.forest.support is None and state.forest.num_outputs == 1:
            return False
        try:
            return predicts_parameters(objective_of(state))
        except ValueError:  # a pickle has lost the user's loss
            if state.forest.support:
                raise
            return False
