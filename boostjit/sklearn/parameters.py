"""An estimator's parameters: those that it names, any others, and those of its objective."""

import inspect
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from boostjit.objectives.catalog import objective_named
from boostjit.objectives.objective import Objective
from boostjit.sklearn import pickling

_NESTED = "objective__"
_NOT_FOR_THE_ENGINE = ("class_weight", "importance_type", "validation_fraction", "max_trees")


class Parameters(BaseEstimator):
    def __init__(
        self,
        *,
        boosting_type: str | None = None,
        num_leaves: int | None = None,
        max_depth: int | None = None,
        learning_rate: float | None = None,
        n_estimators: int | None = None,
        subsample_for_bin: int | None = None,
        objective: Any = None,
        class_weight: Any = None,
        min_split_gain: float | None = None,
        min_child_weight: float | None = None,
        min_child_samples: int | None = None,
        subsample: float | None = None,
        subsample_freq: int | None = None,
        colsample_bytree: float | None = None,
        reg_alpha: float | None = None,
        reg_lambda: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        importance_type: str = "split",
        validation_fraction: float | None = None,
        preset: str | None = None,
        max_trees: int | None = None,
        **kwargs: Any,
    ) -> None:
        """None means "not given", which leaves a parameter to its aliases or to its default.

        Args:
            objective: A name, a decorated loss, or a function of the arrays `(y_true, y_pred)`.
                A loss's parameter `k` is the estimator's `objective__k`.
            class_weight: "balanced", or a dict from labels to weights. Multiplies `sample_weight`.
            importance_type: What `feature_importances_` holds: "split" or "gain".
            validation_fraction: The share of rows to hold out for early stopping, which waits for
                `early_stopping_rounds`, or 10.
            preset: "accurate" chooses the parameters that aren't given, from the data.
            max_trees: The most trees that `partial_fit` keeps. By default, enough for 1,000
                rounds, or as many as `fit` made if that is more.
            kwargs: Any other parameter of `bj.train`.
        """
        self.boosting_type = boosting_type
        self.num_leaves = num_leaves
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.n_estimators = n_estimators
        self.subsample_for_bin = subsample_for_bin
        self.objective = objective
        self.class_weight = class_weight
        self.min_split_gain = min_split_gain
        self.min_child_weight = min_child_weight
        self.min_child_samples = min_child_samples
        self.subsample = subsample
        self.subsample_freq = subsample_freq
        self.colsample_bytree = colsample_bytree
        self.reg_alpha = reg_alpha
        self.reg_lambda = reg_lambda
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.importance_type = importance_type
        self.validation_fraction = validation_fraction
        self.preset = preset
        self.max_trees = max_trees
        self._others = kwargs  # scikit-learn allows no public attribute beyond the named ones

    def __getattr__(self, name: str) -> Any:
        others = self.__dict__.get("_others", ())
        return others[name] if name in others else super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__.get("_others", ()):
            self._others = self._others | {name: value}  # a new dict, since copies share the old
        else:
            super().__setattr__(name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; with `deep`, also the objective's, as `objective__name`."""
        params = super().get_params(deep) | self._own_params()
        if deep and isinstance(self.objective, Objective):
            return {_NESTED + k: value for k, value in self.objective.params.items()} | params
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, and return this estimator. They are checked by `fit`."""
        known = self.get_params(deep=False)
        if any(name.startswith(_NESTED) for name in params):
            params = _with_nested_applied(known | params)
            self._others = {name: self._others[name] for name in self._others if name in params}
        self._others = self._others | {k: value for k, value in params.items() if k not in known}
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def _own_params(self) -> dict[str, Any]:
        """Return all parameters but those that a subclass has added."""
        return {name: getattr(self, name) for name in _NAMED} | self._others

    def _given_params(self) -> dict[str, Any]:
        """Return the parameters that were given and are meant for `train`."""
        params = self._own_params()
        for name, value in params.items():
            if isinstance(value, pickling.Lost):
                raise ValueError(
                    f"This estimator's {name} didn't survive pickling ({value.reason}). It still "
                    f"predicts; to fit it again, call set_params({name}=...)."
                )
        if isinstance(self.random_state, np.random.RandomState):
            params["random_state"] = self.random_state.randint(2**31 - 1)
        elif isinstance(self.random_state, np.random.Generator):
            params["random_state"] = self.random_state.integers(2**31 - 1)
        return {
            name: value
            for name, value in _with_nested_applied(params).items()
            if value is not None and name not in _NOT_FOR_THE_ENGINE
        }

    def __getstate__(self) -> dict[str, Any]:
        return pickling.pack(super().__getstate__()) | {"_others": pickling.pack(self._others)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(
            pickling.unpack(state) | {"_others": pickling.unpack(state["_others"])}
        )


_NAMED = tuple(
    name
    for name, argument in inspect.signature(Parameters.__init__).parameters.items()
    if argument.kind == argument.KEYWORD_ONLY
)


def _with_nested_applied(params: dict[str, Any]) -> dict[str, Any]:
    """Return `params` with each `objective__name` moved into a copy of the objective."""
    nested = {k.removeprefix(_NESTED): v for k, v in params.items() if k.startswith(_NESTED)}
    if not nested:
        return params
    objective = params["objective"]
    objective = objective_named(objective) if isinstance(objective, str) else objective
    known = objective.params if isinstance(objective, Objective) else {}
    for name in nested.keys() - known:
        raise ValueError(
            f"Invalid parameter {_NESTED + name!r}: the objective, {objective!r}, has no {name!r}. "
            "A parameter is an argument with a default, in a function decorated with @bj.loss or "
            "@bj.objective."
        )
    others = {name: value for name, value in params.items() if not name.startswith(_NESTED)}
    return others | {"objective": objective.with_params(**nested)}
