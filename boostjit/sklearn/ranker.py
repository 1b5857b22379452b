"""The ranker."""

from typing import Any, Self

from boostjit.sklearn.base import Estimator
from boostjit.sklearn.sets import Rows, eval_rows


class BoostJITRanker(Estimator):
    """Gradient-boosted trees that order each query's rows, with the arguments of `LGBMRanker`.

    Example:
        >>> X = np.random.default_rng(0).random((200, 2))
        >>> model = bj.BoostJITRanker().fit(X, X[:, 0] > 0.5, group=[10] * 20)
        >>> model.predict([[0.1, 0.5], [0.9, 0.5]]).argsort().tolist()
        [0, 1]
    """

    _default_objective, _default_metric = "lambdarank", "ndcg"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        group: Any = None,
        eval_set: Any = None,
        eval_names: Any = None,
        eval_sample_weight: Any = None,
        eval_init_score: Any = None,
        eval_group: Any = None,
        eval_metric: Any = None,
        eval_at: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        callbacks: Any = None,
        init_model: Any = None,
        *,
        extra: Any = None,
        eval_extra: Any = None,
        eval_X: Any = None,
        eval_y: Any = None,
    ) -> Self:
        """Train, and return this estimator. See `BoostJITRegressor.fit` for the other arguments.

        Args:
            group: The sizes of the queries, whose rows are consecutive.
            eval_group: A list of such sizes, with an item for each validation set.
            eval_at: The cut-offs of NDCG and MAP; 1 to 5 by default.
        """
        if group is None:
            raise ValueError("A ranker needs the queries' sizes. Pass them as fit(..., group=).")
        validation = eval_rows(
            eval_set,
            eval_X,
            eval_y,
            sample_weight=eval_sample_weight,
            init_score=eval_init_score,
            extra=eval_extra,
            group=eval_group,
        )
        if any(each.group is None for each in validation):
            raise ValueError("Each validation set needs its queries' sizes, in eval_group.")
        return self._fit(
            Rows(X, y, sample_weight, self.class_weight, init_score, group, extra),
            validation,
            eval_names=eval_names,
            eval_metric=eval_metric,
            callbacks=callbacks,
            init_model=init_model,
            feature_name=feature_name,
            categorical_feature=categorical_feature,
            fit_params={"eval_at": eval_at},
        )

    def partial_fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        group: Any = None,
        *,
        init_score: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        extra: Any = None,
    ) -> Self:
        """Learn from one more batch of whole queries. See `BoostJITRegressor.partial_fit`."""
        if group is None:
            raise ValueError("A ranker needs the queries' sizes. Pass them as group=.")
        rows = Rows(X, y, sample_weight, self.class_weight, init_score, group, extra)
        return self._partial_fit(
            rows, None, feature_name=feature_name, categorical_feature=categorical_feature
        )
