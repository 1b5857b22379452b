"""The classifier."""

import copy
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from boostjit._jit import Array
from boostjit.objectives import catalog
from boostjit.objectives.function import DecoratedFunction
from boostjit.objectives.objective import Objective
from boostjit.sklearn.base import Estimator, take
from boostjit.sklearn.functions import LabelFirst
from boostjit.sklearn.labels import find_classes, weights_for_batch
from boostjit.sklearn.sets import Rows, eval_rows


class BoostJITClassifier(ClassifierMixin, Estimator):
    """Gradient-boosted trees for classes, with the arguments of `LGBMClassifier`.

    Labels may be of any type; losses and metrics see their positions in `classes_`. A loss that
    names no link is taken to work on logits, or on a softmax's scores if it has one per class.

    Example:
        >>> X, y = bj.datasets.load_breast_cancer()
        >>> model = bj.BoostJITClassifier().fit(X, y.map({0: "malignant", 1: "benign"}))
        >>> model.predict(X[:1]).tolist(), model.predict_proba(X[:1]).shape
        (['malignant'], (1, 2))
    """

    _default_metric = "logloss"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        eval_set: Any = None,
        eval_names: Any = None,
        eval_sample_weight: Any = None,
        eval_class_weight: Any = None,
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
        """Train, and return this estimator. See `BoostJITRegressor.fit` for the arguments."""
        return self._fit(
            Rows(X, y, sample_weight, self.class_weight, init_score, None, extra),
            eval_rows(
                eval_set,
                eval_X,
                eval_y,
                sample_weight=eval_sample_weight,
                init_score=eval_init_score,
                extra=eval_extra,
                class_weight=eval_class_weight,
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
        classes: Any = None,
        sample_weight: Any = None,
        *,
        init_score: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        extra: Any = None,
    ) -> Self:
        """Learn from one more batch of rows. See `BoostJITRegressor.partial_fit`.

        Args:
            classes: All classes of the stream. Needed in the first call, if its batch lacks any.
        """
        known = getattr(self, "classes_", None)
        if known is None:
            known = find_classes(y if classes is None else classes)
        elif classes is not None and not np.array_equal(find_classes(classes), known):
            raise ValueError(f"`classes` must stay as in the first call: {known[:20].tolist()}.")
        weights = weights_for_batch(self.class_weight, y, known)
        rows = Rows(X, y, sample_weight, weights, init_score, None, extra)
        return self._partial_fit(
            rows, known, feature_name=feature_name, categorical_feature=categorical_feature
        )

    def predict(
        self,
        X: Any,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        validate_features: bool = False,
        *,
        init_score: Any = None,
        num_threads: int | None = None,
    ) -> Any:
        """Return each row's likeliest class, or else the scores, leaves or SHAP values."""
        options = raw_score, start_iteration, num_iteration, pred_leaf, pred_contrib
        result = self.predict_proba(X, *options, init_score=init_score, num_threads=num_threads)
        return result if raw_score or pred_leaf or pred_contrib else self.classes_[result.argmax(1)]

    def predict_proba(
        self,
        X: Any,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        validate_features: bool = False,
        *,
        init_score: Any = None,
        num_threads: int | None = None,
    ) -> Any:
        """Return probabilities, of shape (rows, classes), or else what `predict` does."""
        options = raw_score, start_iteration, num_iteration, pred_leaf, pred_contrib
        result = super().predict(X, *options, init_score=init_score, num_threads=num_threads)
        if raw_score or pred_leaf or pred_contrib or result.ndim == 2:
            return result
        positive = result.clip(0, 1)  # a regression objective may overshoot
        return np.column_stack([1 - positive, positive])

    def decision_function(
        self,
        X: Any,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        validate_features: bool = False,
        *,
        init_score: Any = None,
    ) -> Array:
        """Return raw scores: one per class, or with two classes one in favour of the second."""
        raw = super().predict(X, True, start_iteration, num_iteration, init_score=init_score)
        return np.asarray(raw[:, 1] - raw[:, 0] if raw.shape[1:] == (2,) else raw)

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        self._fitted()
        return len(self.classes_)

    def _find_classes(self, y: Any, init_model: Any) -> Array:
        known = getattr(init_model, "classes_", None)
        return find_classes(y) if known is None else np.asarray(known)

    def _choose_objective(self, classes: Any) -> str:
        return "binary" if len(classes) == 2 else "multiclass"

    def _objective_params(
        self, objective: Any, classes: Any, params: dict[str, Any]
    ) -> dict[str, Any]:
        asked, count = take(params, "num_class"), len(classes)
        if callable(objective) and not isinstance(objective, DecoratedFunction):
            if count > 2 or asked == 2:
                return {"objective": LabelFirst(objective, "softmax"), "num_class": count}
            return {"objective": LabelFirst(objective, "logit")}
        loss = catalog.objective_named(objective) if isinstance(objective, str) else objective
        if not isinstance(loss, Objective):
            return {"objective": objective}  # for `train` to explain
        by_class = loss.outputs not in (None, 1)
        if count > 2 and not by_class:
            raise ValueError(
                f"`{loss.name}` has one output, which tells two classes apart, but y has {count}. "
                "Use 'multiclass', or a loss with outputs='classes'."
            )
        if by_class and loss.link not in (None, "softmax", "logit"):
            raise ValueError(f"`{loss.name}` doesn't predict classes. Use it in BoostJITRegressor.")
        if loss.link is None and not catalog.builtin_of(loss):
            objective = copy.copy(loss)
            objective.link = "softmax" if by_class else "logit"
        return {"objective": objective, "num_class": count if by_class else None}

    def _metric_name(self, name: Any, params: dict[str, Any]) -> Any:
        """Let one name serve two classes and many, as LightGBM does."""
        for kind in ("logloss", "error"):
            is_own = name == getattr(params["objective"], "name", None)
            if name in (kind, f"binary_{kind}", f"multi_{kind}") and not is_own:
                return f"multi_{kind}" if params.get("num_class") else f"binary_{kind}"
        return name
