"""What the three estimators share: the way from `fit` to `train`, and the fitted attributes."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from boostjit._jit import Array
from boostjit._warn import warn
from boostjit.boosting.callbacks import record_evaluation
from boostjit.boosting.online import learn_online
from boostjit.boosting.train import name_sets, train
from boostjit.data.containers import as_frame
from boostjit.data.dataset import Dataset
from boostjit.data.table import Table, as_table
from boostjit.objectives import catalog
from boostjit.objectives.function import DecoratedFunction
from boostjit.objectives.objective import Objective
from boostjit.params import MAIN_NAMES, Settings, merge_params, parse_settings
from boostjit.sklearn.functions import LabelFirst
from boostjit.sklearn.parameters import Parameters
from boostjit.sklearn.sets import Rows, hold_out

DEFAULT_PATIENCE = 10


class Estimator(Parameters):
    _default_objective: ClassVar[str]
    _default_metric: ClassVar[str]  # for an objective that has no loss to score with

    def _fit(
        self,
        rows: Rows,
        eval_rows: list[Rows],
        *,
        eval_names: Any,
        eval_metric: Any,
        callbacks: Any,
        init_model: Any,
        fit_params: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Self:
        """`options` are the training Dataset's. Nothing is stored until training has ended."""
        classes = self._find_classes(_label_of(rows), init_model)
        objective, params = self._train_params(classes, fit_params)
        params["metric"], feval = self._choose_metrics(params, eval_metric)

        data, held_out = _training_set(rows, classes, params, options), None
        callbacks = [callbacks] if callable(callbacks) else list(callbacks or ())
        settings = _settings(params, "seed", "early_stopping_round")
        if self.validation_fraction is not None:
            stratify = classes is not None
            data, held_out = hold_out(data, self.validation_fraction, settings.seed, stratify)
            has_own = any(hasattr(each, "stopping_rounds") for each in callbacks)
            patience = None if has_own else DEFAULT_PATIENCE
            params = merge_params({"early_stopping_round": patience, "verbosity": 0}, params)
        elif settings.early_stopping_round > 0 and not eval_rows:
            raise ValueError("Early stopping needs validation_fraction=, or an eval_set in fit.")

        sets = [data if each.repeats(rows) else each.to_dataset(classes) for each in eval_rows]
        named = name_sets(data, sets, eval_names)
        if held_out is not None:
            named["held out" if "validation" in named else "validation"] = held_out

        results: dict[str, dict[str, list[float]]] = {}
        callbacks.append(record_evaluation(results))
        self.booster_ = train(
            params,
            data,
            valid_sets=list(named.values()),
            valid_names=list(named),
            feval=feval,
            init_model=init_model,
            callbacks=callbacks,
        )
        self.objective_, self.evals_result_ = objective, results
        self._note_names(rows.X, options["feature_name"])
        if classes is not None:
            self.classes_ = classes
        return self

    def _partial_fit(self, rows: Rows, classes: Array | None, **options: Any) -> Self:
        """Nothing is stored until the batch has been learnt."""
        objective, params = self._train_params(classes, None)
        params["metric"] = self._choose_metrics(params, None)[0]
        patience = _settings(params, "early_stopping_round").early_stopping_round
        if self.validation_fraction is not None or patience > 0:
            raise ValueError(
                "partial_fit holds out rows by itself, and doesn't stop early. Remove "
                "validation_fraction and early_stopping_rounds."
            )
        earlier = self.booster_ if self.__sklearn_is_fitted__() else None
        if earlier is not None:
            self._table_like_training(rows.X)
        data = _training_set(rows, classes, params, options)
        self.booster_ = learn_online(params, data, earlier, self.max_trees)
        self.objective_, self.evals_result_ = objective, {}
        if earlier is None:
            self._note_names(rows.X, options["feature_name"])
        if classes is not None:
            self.classes_ = classes
        return self

    def _train_params(
        self, classes: Array | None, fit_params: Mapping[str, Any] | None
    ) -> tuple[Any, dict[str, Any]]:
        """Return the objective as the caller knows it, and the parameters for `train`."""
        params = merge_params(fit_params, self._given_params())
        objective = take(params, "objective") or self._choose_objective(classes)
        params |= self._objective_params(objective, classes, params)
        return objective, params

    def _table_like_training(self, X: Any) -> Table:
        expected, table = self.n_features_in_, as_table(X)
        if table.names is None and table.num_columns != expected:
            raise ValueError(
                f"X has {table.num_columns} features, but {type(self).__name__} is expecting "
                f"{expected} features as input."
            )
        return table

    def _find_classes(self, y: Any, init_model: Any) -> Array | None:
        return None

    def _choose_objective(self, classes: Array | None) -> str:
        return self._default_objective

    def _objective_params(
        self, objective: Any, classes: Any, params: dict[str, Any]
    ) -> dict[str, Any]:
        """Return the parameters that give `train` the objective."""
        return {"objective": _for_train(objective)}

    def _choose_metrics(
        self, params: dict[str, Any], eval_metric: Any
    ) -> tuple[list[str], list[Any]]:
        """Return the names and the functions. As in LightGBM, `eval_metric` adds to the others."""
        given = _as_list(take(params, "metric"))
        if all(map(callable, given)):
            given += self._own_metric(params)
        chosen = _as_list(eval_metric) + given
        names = [self._metric_name(each, params) for each in chosen if not callable(each)]
        return names, [_for_train(each) for each in chosen if callable(each)]

    def _own_metric(self, params: dict[str, Any]) -> list[str]:
        objective = params["objective"]
        if isinstance(objective, str):
            if objective.lower() in catalog.RMSE_NAMES:
                return ["rmse"]
            objective = catalog.objective_named(objective)
        if not isinstance(objective, Objective):
            return [self._default_metric]
        builtin = catalog.builtin_of(objective)
        if builtin or objective._kind == "loss" or objective._loss:
            return [(builtin and builtin.metric) or objective.name]
        # Stopping on the square error would undo the point of a regression loss of one's own.
        return [] if self._default_metric == "l2" else [self._default_metric]

    def _metric_name(self, name: Any, params: dict[str, Any]) -> Any:
        return name

    def _note_names(self, X: Any, feature_name: Any) -> None:
        self.__dict__.pop("feature_names_in_", None)
        named = as_frame(X)
        if named and all(isinstance(label, str) for label in named[1]):
            self.feature_names_in_ = np.array(named[1], object)
        elif not isinstance(feature_name, str | None):
            self.feature_names_in_ = np.array(self.feature_name_, object)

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
        """Return what `Booster.predict` does. Names are checked with any `validate_features`."""
        table = self._table_like_training(X)
        return self.booster_.predict(
            table,
            start_iteration,
            num_iteration,
            raw_score,
            pred_leaf,
            pred_contrib,
            init_score=init_score,
            num_threads=self.n_jobs if num_threads is None else num_threads,
        )

    def _fitted(self) -> Any:
        if not self.__sklearn_is_fitted__():  # scikit-learn's own check is slow beside one row
            check_is_fitted(self)
        return self.booster_

    @property
    def best_iteration_(self) -> int:
        """The number of rounds that early stopping chose, or else 0."""
        return int(self._fitted().best_iteration)

    @property
    def best_score_(self) -> dict[str, dict[str, float]]:
        """The metrics of the best round, or of the last, by validation set and then by name."""
        return dict(self._fitted().best_score)

    @property
    def feature_importances_(self) -> Array:
        """Each feature's number of splits or total gain, as `importance_type` says."""
        return np.asarray(self._fitted().feature_importance(self.importance_type))

    @property
    def feature_name_(self) -> list[str]:
        """The features' names."""
        return list(self._fitted().feature_name())

    @property
    def n_features_in_(self) -> int:
        """The number of features."""
        return int(self._fitted().num_feature())

    @property
    def n_estimators_(self) -> int:
        """The number of rounds in the model."""
        return int(self._fitted().current_iteration())

    n_features_, n_iter_ = n_features_in_, n_estimators_

    def __sklearn_is_fitted__(self) -> bool:
        return "booster_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags


def take(params: dict[str, Any], name: str) -> Any:
    """Remove a parameter under all its aliases, and return its value."""
    keys = [key for key in params if MAIN_NAMES.get(key) == name]
    values = [params.pop(key) for key in keys]
    if any(value != values[0] for value in values):
        raise ValueError(f"{' and '.join(keys)} set the same parameter. Keep one of them.")
    return values[0] if values else None


def _settings(params: dict[str, Any], *names: str) -> Settings:
    return parse_settings({k: value for k, value in params.items() if MAIN_NAMES.get(k) in names})


def _as_list(metrics: Any) -> list[Any]:
    if isinstance(metrics, str):
        return [name.strip() for name in metrics.split(",") if name.strip()]
    if isinstance(metrics, set | frozenset):
        return sorted(metrics, key=str)
    return list(metrics) if isinstance(metrics, list | tuple) else [metrics] * (metrics is not None)


def _for_train(function: Any) -> Any:
    takes_arrays = callable(function) and not isinstance(function, DecoratedFunction)
    return LabelFirst(function) if takes_arrays else function


def _label_of(rows: Rows) -> Any:
    if rows.y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    return rows.y


def _training_set(
    rows: Rows, classes: Array | None, params: dict[str, Any], options: dict[str, Any]
) -> Dataset:
    _label_of(rows)
    _require_extra_to_fit(rows)
    data = rows.to_dataset(classes, **options)
    _warn_if_weights_are_lost(params["objective"], data)
    return data


def _require_extra_to_fit(rows: Rows) -> None:
    if not isinstance(rows.extra, Mapping):
        return
    count = as_table(rows.X).num_rows
    for name, values in rows.extra.items():
        if hasattr(values, "__len__") and len(values) > count:
            raise ValueError(
                f"extra[{name!r}] has {len(values)} rows, but X has {count}. scikit-learn doesn't "
                "split a dict among folds: pass `extra` as a DataFrame."
            )


def _warn_if_weights_are_lost(objective: Any, data: Dataset) -> None:
    weight = data.get_weight()
    is_blind = isinstance(objective, LabelFirst) and objective.num_arrays < 3
    if is_blind and weight is not None and not np.isin(weight, (0, 1)).all():
        warn(
            f"`{objective.__name__}` takes no weight, so training ignores the weights. Give it a "
            "third argument, or write it with @bj.loss, which has them applied."
        )
