"""The estimator for classification."""

from __future__ import annotations

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit._warn import warn
from boostjit.boosting.predict_options import asks_for_other_output
from boostjit.params import parsers
from boostjit.params.help import DocEntry
from boostjit.sklearn.callers import is_read_by_sklearn
from boostjit.sklearn.class_objectives import (
    is_ordinal,
    objective_params_for_classes,
    resolve_class_metric,
)
from boostjit.sklearn.docstrings import (
    FIT_ARGUMENTS,
    PREDICT_ARGUMENTS,
    document_estimator,
    document_method,
)
from boostjit.sklearn.functions import is_array_function
from boostjit.sklearn.labels import (
    MAX_CLASSES_SHOWN,
    class_probabilities,
    class_weight_for_batch,
    decision_scores,
    find_classes,
    find_grades,
    known_classes,
    likeliest_class,
)
from boostjit.sklearn.model import LGBMModel
from boostjit.sklearn.parameters import pop_param
from boostjit.sklearn.sets import FitData, collect_eval_data

_CLASSIFIER_ARGUMENTS = FIT_ARGUMENTS | {
    "y": DocEntry("array-like of shape (n_samples,)", "The class labels, of any type."),
    "classes": DocEntry(
        "array-like of shape (n_classes,)",
        "All classes that any batch will have. The first call needs it if its batch lacks some, "
        "and later calls can't change it. None means the classes of the first batch.",
    ),
}


@document_estimator(default_objective='"binary" for two classes, else "multiclass"')
class BoostJITClassifier(ClassifierMixin, LGBMModel):
    """Gradient-boosted trees for classification, with the arguments of `LGBMClassifier`.

    Labels may be of any type; losses and metrics see their positions in `classes_`. A loss that
    names no link is taken to work on logits, or on a softmax's scores if it has one per class.
    For `objective="ordinal"`, the labels are numbers or an ordered `pd.Categorical`.

    The defaults below are those in force. The signature shows None for most of them, which means
    "not given", and leaves a parameter to its aliases, to the preset or to this default.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    n_classes_ : int
        The number of classes.
    {attributes}

    Other Parameters
    ----------------
    {other_parameters}

    Examples
    --------
    >>> X, y = bj.datasets.load_breast_cancer()
    >>> model = bj.BoostJITClassifier().fit(X, y.map({0: "malignant", 1: "benign"}))
    >>> model.classes_.tolist()
    ['benign', 'malignant']
    >>> model.predict(X[:1]).tolist()
    ['malignant']
    """

    _grades: Array | None = None  # with `ordinal`, the classes from the lowest to the highest
    _default_metric = "logloss"
    # Whether `predict_proba` has yet to say that, unlike LightGBM's, it applies the link.
    _is_link_warning_pending = False

    @document_method(_CLASSIFIER_ARGUMENTS)
    def fit(  # type: ignore[override]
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
        group_id: Any = None,
        eval_group_id: Any = None,
    ) -> Self:
        """Train the model on `X` and `y`, which must have at least two classes.

        Parameters
        ----------
        {parameters}

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> X, X_valid, y, y_valid = bj.datasets.split(*bj.datasets.load_breast_cancer())
        >>> model = bj.BoostJITClassifier(n_estimators=10)
        >>> model = model.fit(X, y, eval_set=[(X_valid, y_valid)], eval_metric="auc")
        >>> bool(model.best_score_["valid_0"]["auc"] > 0.9)
        True
        """
        training = FitData(
            X,
            y,
            sample_weight=sample_weight,
            class_weight=self.class_weight,
            init_score=init_score,
            extra=extra,
            group_id=group_id,
            feature_name=feature_name,
            categorical_feature=categorical_feature,
        )
        validation = collect_eval_data(
            eval_set,
            eval_X,
            eval_y,
            sample_weight=eval_sample_weight,
            init_score=eval_init_score,
            extra=eval_extra,
            group_id=eval_group_id,
            class_weight=eval_class_weight,
        )
        self._fit(
            training,
            validation,
            eval_names=eval_names,
            eval_metric=eval_metric,
            callbacks=callbacks,
            init_model=init_model,
        )
        self._is_link_warning_pending = is_array_function(self.objective_)
        return self

    @document_method(_CLASSIFIER_ARGUMENTS)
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
        group_id: Any = None,
    ) -> Self:
        """Update the model with one more batch of rows.

        The batch updates the existing leaves and adds up to `n_estimators` rounds. At `max_trees`,
        the rounds whose values vary least are dropped. No rows are kept.

        Parameters
        ----------
        {parameters}

        Returns
        -------
        self
            The updated estimator.

        Examples
        --------
        >>> X, y = bj.datasets.load_breast_cancer()
        >>> model = bj.BoostJITClassifier(n_estimators=5)
        >>> model.partial_fit(X[:300], y[:300], classes=[0, 1]).n_estimators_
        5
        >>> model.partial_fit(X[300:], y[300:]).n_estimators_
        10
        """
        known = known_classes(self)
        if known is None:
            known = self._find_classes(y if classes is None else classes, init_model=None)
        elif classes is not None and not np.array_equal(find_classes(classes), self.classes_):
            shown = known[:MAX_CLASSES_SHOWN].tolist()
            raise InputError(f"`classes` must stay as in the first call: {shown}.")
        batch = FitData(
            X,
            y,
            sample_weight=sample_weight,
            class_weight=class_weight_for_batch(self.class_weight, y, known),
            init_score=init_score,
            extra=extra,
            group_id=group_id,
            feature_name=feature_name,
            categorical_feature=categorical_feature,
        )
        return self._partial_fit(batch, classes=known)

    @document_method(PREDICT_ARGUMENTS)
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
        **kwargs: Any,
    ) -> Any:
        """Predict each row's most probable class.

        Parameters
        ----------
        {parameters}

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`. With `raw_score`, `pred_leaf` or `pred_contrib`, the result is
            what that argument describes.

        Examples
        --------
        >>> X, y = bj.datasets.load_breast_cancer()
        >>> model = bj.BoostJITClassifier(n_estimators=10).fit(X, y)
        >>> model.predict(X[18:21]).tolist()
        [0, 1, 1]
        """
        result = super().predict(
            X,
            raw_score=raw_score,
            start_iteration=start_iteration,
            num_iteration=num_iteration,
            pred_leaf=pred_leaf,
            pred_contrib=pred_contrib,
            init_score=init_score,
            num_threads=num_threads,
            **kwargs,
        )
        if raw_score or pred_leaf or pred_contrib or asks_for_other_output(kwargs):
            return result
        return self._map_predictions(partial(likeliest_class, self.classes_, self._grades), result)

    @document_method(PREDICT_ARGUMENTS)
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
        **kwargs: Any,
    ) -> Any:
        """Predict each row's probability of each class.

        Parameters
        ----------
        {parameters}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`. With `raw_score`, `pred_leaf` or
            `pred_contrib`, the result is what that argument describes.

        Examples
        --------
        >>> X, y = bj.datasets.load_breast_cancer()
        >>> model = bj.BoostJITClassifier(n_estimators=10).fit(X, y)
        >>> model.predict_proba(X).shape
        (569, 2)
        """
        result = super().predict(
            X,
            raw_score=raw_score,
            start_iteration=start_iteration,
            num_iteration=num_iteration,
            pred_leaf=pred_leaf,
            pred_contrib=pred_contrib,
            init_score=init_score,
            num_threads=num_threads,
            **kwargs,
        )
        if raw_score or pred_leaf or pred_contrib or asks_for_other_output(kwargs):
            return result
        if self._is_link_warning_pending and not is_read_by_sklearn():
            self._is_link_warning_pending = False
            warn(
                "predict_proba returns probabilities, also with a custom objective, where LightGBM "
                "returns raw scores. They are already probabilities, so apply no sigmoid or "
                "softmax to them. For raw scores, pass raw_score=True."
            )
        return self._map_predictions(partial(class_probabilities, grades=self._grades), result)

    @document_method(PREDICT_ARGUMENTS)
    def decision_function(
        self,
        X: Any,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        validate_features: bool = False,
        *,
        init_score: Any = None,
    ) -> np.ndarray:
        """Return each row's raw scores, before they are turned into probabilities.

        Parameters
        ----------
        {parameters}

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, one score in favour of `classes_[1]`. Otherwise a score per class.

        Examples
        --------
        >>> X, y = bj.datasets.load_breast_cancer()
        >>> model = bj.BoostJITClassifier(n_estimators=10).fit(X, y)
        >>> (model.decision_function(X[18:21]) > 0).tolist()
        [False, True, True]
        """
        result = super().predict(
            X,
            raw_score=self._grades is None,
            start_iteration=start_iteration,
            num_iteration=num_iteration,
            init_score=init_score,
        )
        return self._map_predictions(partial(decision_scores, self._grades), result)

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        self._fitted_booster()  # raises NotFittedError before `fit`
        return len(self.classes_)

    def _find_classes(self, y: Any, init_model: Any) -> Array:
        # Continued training keeps the classes of `init_model`, even those that `y` lacks.
        known = known_classes(init_model)
        if known is not None:
            return known
        return find_grades(y) if self._is_ordinal() else find_classes(y)

    def _is_ordinal(self) -> bool:
        return is_ordinal(parsers.single(pop_param(self._given_params(), "objective")))

    def _set_classes(self, classes: Array) -> None:
        # scikit-learn's scorers take it for granted that `classes_` is sorted.
        self._grades = classes if self._is_ordinal() else None
        self.classes_ = classes if self._grades is None else find_classes(classes)

    def _choose_objective(self, classes: Any) -> str:
        return "binary" if len(classes) == 2 else "multiclass"

    def _objective_params(
        self, objective: Any, classes: Any, params: dict[str, Any]
    ) -> dict[str, Any]:
        given_num_class = pop_param(params, "num_class")
        return objective_params_for_classes(objective, len(classes), given_num_class)

    def _resolve_metric_name(self, name: Any, params: dict[str, Any]) -> Any:
        return resolve_class_metric(name, params)
