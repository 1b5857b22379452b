"""What the estimators for Dask share: their client, training on the cluster, and `to_local`."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import distributed
import numpy as np
from sklearn.base import clone

from boostjit._errors import InputError, InputTypeError
from boostjit._jit import Array
from boostjit.boosting.callbacks import list_callbacks, record_evaluation
from boostjit.dask import labels
from boostjit.dask.partitions import require_collection
from boostjit.dask.prediction import empty_partition, predict
from boostjit.dask.training import train
from boostjit.params import parse_settings, select_params
from boostjit.sklearn.model import LGBMModel
from boostjit.sklearn.parameters import EstimatorParameters
from boostjit.sklearn.sets import FitData


class DaskModel(LGBMModel):
    """The base of the estimators for Dask, which comes before a local estimator's class.

    That class's `fit` collects the arguments as always, and only `_fit` and `_predict` differ.
    """

    _local_class: ClassVar[type[LGBMModel]]

    def __init__(self, *, client: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.client = client

    @property
    def client_(self) -> Any:
        """The client that was given, or else the current one."""
        self._fitted_booster()  # raises NotFittedError before `fit`
        try:
            return self.client or distributed.get_client()
        except ValueError:  # `hasattr` and `dir` expect an AttributeError
            raise AttributeError("There is no client. Start one, or set `client`.") from None

    def to_local(self) -> Any:
        """Return an ordinary estimator with the same parameters and the same fitted model.

        Returns
        -------
        BoostJITRegressor, BoostJITClassifier or BoostJITRanker
            An estimator for tables in memory, which needs no Dask.

        Examples
        --------
        >>> bj.DaskLGBMRegressor(num_leaves=7).to_local()
        BoostJITRegressor(num_leaves=7)
        """
        local: Any = self._local_class()
        local.__dict__.update({key: value for key, value in vars(self).items() if key != "client"})
        return local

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
        training.require_labels()
        for each in (training, *validation):
            require_collection(each.X, "X")
            require_collection(each.y, "y")
            if each.sample_weight is not None:
                require_collection(each.sample_weight, "sample_weight")
        if self.validation_fraction is not None:
            raise InputError(
                "validation_fraction doesn't work on a cluster. Split the rows yourself, and pass "
                "those held out as eval_set."
            )
        classes = self._find_classes(training.y, init_model)
        objective, params, feval = self._train_arguments(classes, fit_params, eval_metric)
        settings = parse_settings(select_params(params, "early_stopping_round"))
        if settings.early_stopping_round > 0 and not validation:
            raise InputError("Early stopping needs an eval_set in fit.")

        train_set = self._to_collections(training, classes)
        valid_sets = [
            train_set if each.is_same_as(training) else self._to_collections(each, classes)
            for each in validation
        ]
        evals_result: dict[str, dict[str, list[float]]] = {}
        self.booster_ = train(
            self.client,
            params,
            **train_set,
            valid_sets=valid_sets,
            valid_names=eval_names,
            feval=feval,
            init_model=init_model,
            callbacks=[*list_callbacks(callbacks), record_evaluation(evals_result)],
            feature_name=training.feature_name,
            categorical_feature=training.categorical_feature,
        )
        self._set_fit_results(objective, evals_result, classes)
        no_rows = empty_partition(training.X, self.n_features_in_)
        self._set_feature_names_in(training._replace(X=no_rows))
        return self

    def _to_collections(self, data: FitData, classes: Array | None) -> dict[str, Any]:
        """Return a set as the arguments of `bj.dask.train`."""
        weight = data.sample_weight
        if data.class_weight is not None:
            weight = labels.weighted_by_class(self.client, data.class_weight, data.y, weight)
        return {
            "X": data.X,
            "y": data.y if classes is None else labels.encoded(data.y, classes),
            "weight": weight,
            "init_score": data.init_score,
            "group": data.group,
            "group_id": data.group_id,
            "extra": data.extra,
        }

    def _partial_fit(self, batch: FitData, classes: Array | None) -> Self:
        raise InputTypeError(
            "partial_fit doesn't work on a cluster. Call it on to_local(), or continue with "
            "fit(..., init_model=model)."
        )

    def _predict(self, X: Any, *, num_threads: int | None = None, **options: Any) -> Any:
        """Return a Dask array. Each task uses one thread, whatever `num_threads` is."""
        return predict(self.client, self._fitted_booster(), X, **options)

    def _map_predictions(self, function: Any, predictions: Any) -> Any:
        example = function(np.ones((1, *predictions.shape[1:])))
        chunks = (predictions.chunks[0], *((size,) for size in example.shape[1:]))
        return predictions.map_blocks(
            function,
            chunks=chunks,
            drop_axis=[1] if predictions.ndim > example.ndim else [],
            new_axis=[1] if predictions.ndim < example.ndim else None,
            meta=example[:0],
        )

    def _score_on_client(self, metric: Any, X: Any, y: Any, weight: Any, **options: Any) -> float:
        """Fetch the labels, the predictions and the weights, and return their metric."""
        # One at a time, since Dask reorders the results if it computes arrays with DataFrames.
        y, predictions, weight = (
            each.compute(scheduler=self.client) if hasattr(each, "compute") else each
            for each in (y, self.predict(X, **options), weight)
        )
        return float(metric(y, predictions, sample_weight=weight))

    def __sklearn_clone__(self) -> Self:
        """Return an unfitted copy on the same client, which can't be copied."""
        params = self.get_params(deep=False)
        client = params.pop("client")
        return type(self)(client=client, **clone(params, safe=False))

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"client": None}


def _signature_with_client() -> inspect.Signature:
    *named, others = inspect.signature(EstimatorParameters.__init__).parameters.values()
    client = inspect.signature(DaskModel.__init__).parameters["client"]
    return inspect.Signature([*named, client, others])


# scikit-learn reads an estimator's parameters and their defaults from this signature.
DaskModel.__init__.__signature__ = _signature_with_client()  # type: ignore[attr-defined]
