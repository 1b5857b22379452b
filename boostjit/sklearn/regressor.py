"""The regressor."""

from typing import Any, Self

from sklearn.base import RegressorMixin

from boostjit.sklearn.base import Estimator
from boostjit.sklearn.sets import Rows, eval_rows


class BoostJITRegressor(RegressorMixin, Estimator):
    """Gradient-boosted trees for numbers, with the arguments of `LGBMRegressor`.

    Example:
        >>> @bj.loss
        ... def late(y, raw, k=10.0):
        ...     r = y - raw
        ...     return k * r * r if r > 0 else r * r
        >>> X, y = bj.datasets.load_tips()
        >>> model = bj.BoostJITRegressor(objective=late).set_params(objective__k=3.0).fit(X, y)
        >>> model.predict(X).shape
        (244,)
    """

    _default_objective, _default_metric = "regression", "l2"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        eval_set: Any = None,
        eval_names: Any = None,
        eval_sample_weight: Any = None,
        eval_init_score: Any = None,
        eval_metric: Any = None,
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
        """Train, and return this estimator. Arguments mean what they do in `Dataset` and `train`.

        Args:
            eval_set: A list of pairs `(X, y)` to score after each round. `eval_X` and `eval_y`
                are another way to give one pair or, as tuples, several. The other arguments that
                begin with `eval_` are lists with an item for each pair.
            eval_metric: Metrics beside the objective's: names, decorated functions, or functions
                of the arrays `(y_true, y_pred)` that return `(name, value, higher_is_better)`.
            extra: Per-row columns for the loss. To have them follow folds, pass a DataFrame.
        """
        return self._fit(
            Rows(X, y, sample_weight, self.class_weight, init_score, None, extra),
            eval_rows(
                eval_set,
                eval_X,
                eval_y,
                sample_weight=eval_sample_weight,
                init_score=eval_init_score,
                extra=eval_extra,
            ),
            eval_names=eval_names,
            eval_metric=eval_metric,
            callbacks=callbacks,
            init_model=init_model,
            feature_name=feature_name,
            categorical_feature=categorical_feature,
        )

    def partial_fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        init_score: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        extra: Any = None,
    ) -> Self:
        """Learn from one more batch of rows, and return this estimator.

        The batch moves the existing leaves and adds up to `n_estimators` rounds. At `max_trees`,
        the weakest rounds make way. No rows are kept.

        >>> X, y = bj.datasets.load_tips()
        >>> model = bj.BoostJITRegressor(n_estimators=20, max_trees=30)
        >>> [model.partial_fit(X[at::3], y[at::3]).n_estimators_ for at in range(3)]
        [20, 30, 30]
        """
        rows = Rows(X, y, sample_weight, self.class_weight, init_score, None, extra)
        return self._partial_fit(
            rows, None, feature_name=feature_name, categorical_feature=categorical_feature
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
