"""What all estimators share: calling `train`, predicting, and the fitted attributes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit.boosting.booster import Booster
from boostjit.boosting.callbacks import list_callbacks, record_evaluation
from boostjit.boosting.online import learn_online
from boostjit.boosting.train import name_sets, train
from boostjit.data.containers import as_frame
from boostjit.data.dataset import Dataset
from boostjit.data.table import Table, as_table
from boostjit.objectives import catalog
from boostjit.objectives.objective import Objective, objective_spec
from boostjit.params import merge_params, parse_settings, parsers, select_params
from boostjit.sklearn.docstrings import PREDICT_ARGUMENTS, document_method
from boostjit.sklearn.functions import adapt_for_train
from boostjit.sklearn.parameters import EstimatorParameters, pop_param
from boostjit.sklearn.sets import FitData, build_train_set, hold_out

DEFAULT_PATIENCE = 10  # rounds without improvement on the rows of `validation_fraction`


class BaseBoostJIT(EstimatorParameters):
    """The base class of the estimators.

    A subclass's `fit` and `partial_fit` collect their arguments into `FitData`, and call `_fit`
    and `_partial_fit`. Throughout, `classes` holds a classifier's labels in the model's order,
    and is None for the other estimators. The classifier overrides the methods that depend on them.
    """

    _default_objective: ClassVar[str]
    _default_metric: ClassVar[str]  # for an objective that has no loss to evaluate

    def _fit(
        self,
        training: FitData,
        validation: list[FitData],
        *,
        eval_names: Any,
        eval_metric: Any,
        callbacks: Any,
        init_model: Any,
        fit_params: Mapping[str, Any] | None = None,
    ) -> Self:
        """Train a model. If that fails, the estimator is left as it was.

        `fit_params` are training parameters that were given to `fit`. The estimator's own
        override them.
        """
        training.require_labels()
        classes = self._find_classes(training.y, init_model)
        objective, params, feval = self._train_arguments(classes, fit_params, eval_metric)
        train_set = build_train_set(training, classes, params["objective"])
        callbacks = list_callbacks(callbacks)

        settings = parse_settings(select_params(params, "seed", "early_stopping_round"))
        held_out = None
        if self.validation_fraction is not None:
            stratify = classes is not None
            train_set, held_out = hold_out(
                train_set, self.validation_fraction, settings.seed, stratify
            )
            params = _with_early_stopping(params, callbacks)
        elif settings.early_stopping_round > 0 and not validation:
            raise InputError("Early stopping needs validation_fraction=, or an eval_set in fit.")

        eval_sets = [
            train_set if each.is_same_as(training) else each.to_dataset(classes)
            for each in validation
        ]
        valid_sets = _name_valid_sets(train_set, eval_sets, eval_names, held_out)

        evals_result: dict[str, dict[str, list[float]]] = {}
        self.booster_ = self._call_train(
            params,
            train_set,
            valid_sets=list(valid_sets.values()),
            valid_names=list(valid_sets),
            feval=feval,
            init_model=init_model,
            callbacks=[*callbacks, record_evaluation(evals_result)],
        )
        self._set_fit_results(objective, evals_result, classes)
        self._set_feature_names_in(training)
        return self

    def _call_train(self, *args: Any, **keywords: Any) -> Booster:
        """Call `train`. The classes of `install_as_lightgbm` call it by way of their module."""
        return train(*args, **keywords)

    def _partial_fit(self, batch: FitData, classes: Array | None) -> Self:
        """Update the model with one batch. If that fails, the estimator is left as it was."""
        objective, params, _ = self._train_arguments(classes, fit_params=None, eval_metric=None)
        settings = parse_settings(select_params(params, "early_stopping_round"))
        if self.validation_fraction is not None or settings.early_stopping_round > 0:
            raise InputError(
                "partial_fit holds out rows by itself, and doesn't stop early. Remove "
                "validation_fraction and early_stopping_rounds."
            )

        init_model = self.booster_ if self.__sklearn_is_fitted__() else None
        if init_model is not None:
            self._validate_table(batch.X)
        train_set = build_train_set(batch, classes, params["objective"])
        self.booster_ = learn_online(params, train_set, init_model, self.max_trees)
        self._set_fit_results(objective, {}, classes)
        if init_model is None:
            self._set_feature_names_in(batch)
        return self

    def _train_arguments(
        self, classes: Array | None, fit_params: Mapping[str, Any] | None, eval_metric: Any
    ) -> tuple[Any, dict[str, Any], list[Any]]:
        """Return the objective for `objective_`, and the `params` and `feval` for `train`."""
        params = merge_params(fit_params, self._given_params())
        given = parsers.single(pop_param(params, "objective"))
        objective = given or self._choose_objective(classes)
        params |= self._objective_params(objective, classes, params)
        metric_names, metric_functions = self._choose_metrics(params, eval_metric)
        params["metric"] = metric_names
        return objective, params, metric_functions

    def _set_fit_results(
        self, objective: Any, evals_result: dict[str, Any], classes: Array | None
    ) -> None:
        """Set the fitted attributes that every kind of fit has, beside `booster_`."""
        self.objective_ = objective
        self.evals_result_ = evals_result
        if classes is not None:
            self._set_classes(classes)

    def _set_classes(self, classes: Array) -> None:
        self.classes_ = classes

    def _find_classes(self, y: Any, init_model: Any) -> Array | None:
        """Return the classes of the model that `fit` is about to train."""
        return None

    def _choose_objective(self, classes: Array | None) -> str:
        """Return the objective to use if none is given."""
        return self._default_objective

    def _objective_params(
        self, objective: Any, classes: Any, params: dict[str, Any]
    ) -> dict[str, Any]:
        """Return the parameters that pass `objective` to `train`.

        An override may remove from `params` the entries that its result replaces.
        """
        return {"objective": adapt_for_train(objective)}

    def _resolve_metric_name(self, name: Any, params: dict[str, Any]) -> Any:
        """Return the name under which `train` knows this metric."""
        return name

    def _choose_metrics(
        self, params: dict[str, Any], eval_metric: Any
    ) -> tuple[list[str], list[Any]]:
        """Remove the metrics from `params`, and return the names and the functions to evaluate.

        As in LightGBM, `eval_metric` adds to those in `params`. If `params` names none, the
        objective's own metric is used.
        """
        given = _as_metric_list(pop_param(params, "metric"))
        if all(callable(metric) for metric in given):
            given += self._metrics_of_objective(params["objective"])
        metrics = _as_metric_list(eval_metric) + given
        names = [self._resolve_metric_name(each, params) for each in metrics if not callable(each)]
        functions = [adapt_for_train(each) for each in metrics if callable(each)]
        return names, functions

    def _metrics_of_objective(self, objective: Any) -> list[str]:
        """Return a list with the name of the objective's default metric, if it has one."""
        if isinstance(objective, str):
            if objective.lower() in catalog.RMSE_NAMES:
                return ["rmse"]
            objective = catalog.objective_named(objective)
        if not isinstance(objective, Objective):
            return [self._default_metric]
        builtin = catalog.builtin_of(objective)
        if builtin or objective_spec(objective).has_loss:
            return [(builtin and builtin.metric) or objective.name]
        # A custom regression objective without a loss gets no metric, because stopping early on
        # the squared error would defeat its purpose.
        return [] if self._default_metric == "l2" else [self._default_metric]

    def _set_feature_names_in(self, training: FitData) -> None:
        """Set `feature_names_in_` if the caller named the features, and otherwise remove it."""
        self.__dict__.pop("feature_names_in_", None)
        frame = as_frame(training.X)
        column_names = frame[1] if frame else None
        if column_names is not None and all(isinstance(name, str) for name in column_names):
            self.feature_names_in_ = np.array(column_names, object)
        elif not isinstance(training.feature_name, str | None):
            self.feature_names_in_ = np.array(self.feature_name_, object)

    def _validate_table(self, X: Any) -> Table:
        """Return `X` as a Table. Unnamed columns must be as many as in training."""
        num_features = self.n_features_in_
        table = as_table(X)
        if table.names is None and table.num_columns != num_features:
            raise InputError(
                f"X has {table.num_columns} features, but {type(self).__name__} is expecting "
                f"{num_features} features as input."
            )
        return table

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
        """Predict each row's target, or for a ranker its score.

        Parameters
        ----------
        {parameters}

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predictions, after the objective's link function. A ranker's scores order the
            rows of a query, with the most relevant highest. With `raw_score`, `pred_leaf` or
            `pred_contrib`, the result is what that argument describes.

        Examples
        --------
        >>> X, y = bj.datasets.load_tips()
        >>> model = bj.BoostJITRegressor(n_estimators=10).fit(X, y)
        >>> model.predict(X).shape
        (244,)
        >>> model.predict(X, pred_leaf=True).shape
        (244, 10)
        """
        return self._predict(
            X,
            start_iteration=start_iteration,
            num_iteration=num_iteration,
            raw_score=raw_score,
            pred_leaf=pred_leaf,
            pred_contrib=pred_contrib,
            init_score=init_score,
            num_threads=num_threads,
            **kwargs,
        )

    def _predict(self, X: Any, *, num_threads: int | None = None, **options: Any) -> Any:
        """Return what `Booster.predict` does. The estimators for Dask return it lazily."""
        booster = self._fitted_booster()
        table = X if options.get("predict_disable_shape_check") else self._validate_table(X)
        if num_threads is None and not select_params(options, "num_threads"):
            num_threads = self.n_jobs
        return booster.predict(table, num_threads=num_threads, **options)

    def _map_predictions(self, function: Callable[[Array], Array], predictions: Any) -> Any:
        """Apply a function of rows to the result of `_predict`."""
        return function(predictions)

    def _fitted_booster(self) -> Booster:
        """Return `booster_`, or raise scikit-learn's NotFittedError."""
        # Call scikit-learn's check only to raise, since it is slow next to predicting one row.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self.booster_

    @property
    def best_iteration_(self) -> int:
        """The number of rounds that early stopping chose, or 0."""
        return int(self._fitted_booster().best_iteration)

    @property
    def best_score_(self) -> dict[str, dict[str, float]]:
        """The metrics of the best round, or of the last, by validation set and then by name."""
        return dict(self._fitted_booster().best_score)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's number of splits or total gain, as `importance_type` says."""
        return np.asarray(self._fitted_booster().feature_importance(self.importance_type))

    @property
    def feature_name_(self) -> list[str]:
        """The features' names, whether given or generated."""
        return list(self._fitted_booster().feature_name())

    @property
    def n_features_in_(self) -> int:
        """The number of features."""
        return int(self._fitted_booster().num_feature())

    @property
    def n_estimators_(self) -> int:
        """The number of rounds in the model."""
        return int(self._fitted_booster().current_iteration())

    @property
    def fitted_(self) -> bool:
        """True. Like the other fitted attributes, it doesn't exist before `fit`."""
        return self._fitted_booster() is not None

    n_features_ = n_features_in_
    n_iter_ = n_estimators_

    def __sklearn_is_fitted__(self) -> bool:
        return "booster_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags


def _with_early_stopping(params: dict[str, Any], callbacks: list[Any]) -> dict[str, Any]:
    """Return `params` with silent early stopping, unless they or a callback say otherwise."""
    has_stopping_callback = any(hasattr(callback, "stopping_rounds") for callback in callbacks)
    patience = None if has_stopping_callback else DEFAULT_PATIENCE
    return merge_params({"early_stopping_round": patience, "verbosity": 0}, params)


def _name_valid_sets(
    train_set: Dataset, eval_sets: list[Dataset], eval_names: Any, held_out: Dataset | None
) -> dict[str, Dataset]:
    """Return all validation sets by name: the caller's, and then the held-out rows."""
    valid_sets = name_sets(train_set, eval_sets, eval_names)
    if held_out is not None:
        name = "held out" if "validation" in valid_sets else "validation"
        valid_sets[name] = held_out
    return valid_sets


def _as_metric_list(metrics: Any) -> list[Any]:
    """Return a new list from None, one metric, comma-separated names or a collection of those."""
    if metrics is None:
        return []
    if isinstance(metrics, str):
        return [name.strip() for name in metrics.split(",") if name.strip()]
    if isinstance(metrics, set | frozenset):
        metrics = sorted(metrics, key=str)
    if isinstance(metrics, list | tuple | np.ndarray):
        return [metric for item in metrics for metric in _as_metric_list(item)]
    return [metrics]
