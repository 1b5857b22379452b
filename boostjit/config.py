"""A dict of parameters, sorted into the objective, the metrics and the engine's settings."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostjit.metrics.catalog import SWITCHED_OFF, BuiltinMetric, metric_named
from boostjit.metrics.metric import Metric
from boostjit.objectives import catalog
from boostjit.objectives.objective import Objective
from boostjit.params import MAIN_NAMES, Settings, merge_params, parse_settings


@dataclass(frozen=True)
class TrainConfig:
    objective: Objective | Callable[..., Any]  # a plain callable is LightGBM-style
    settings: Settings
    metrics: tuple[BuiltinMetric, ...]
    scores_own_loss: bool
    metric_params: dict[str, Any]


def parse_config(params: Mapping[str, Any] | None, fobj: Any = None) -> TrainConfig:
    params = merge_params(params)
    choices = parse_settings(
        {k: v for k, v in params.items() if MAIN_NAMES.get(k) in ("objective", "metric")}
    )
    objective = _choose_objective(choices.objective, fobj)
    builtin = catalog.builtin_of(objective)
    default_metric = builtin.metric if builtin else None
    if isinstance(choices.objective, str) and choices.objective.lower() in catalog.RMSE_NAMES:
        default_metric = default_metric and "rmse"

    names = choices.metric or ((default_metric,) if default_metric else ())
    own = objective.name if isinstance(objective, Objective) and not default_metric else None
    metrics = [
        metric_named(name) for name in names if name != own and name.lower() not in SWITCHED_OFF
    ]

    loss_params = _take_loss_params(params, objective, metrics)
    if isinstance(objective, Objective):
        mine = {name: value for name, value in loss_params.items() if name in objective.params}
        objective = objective.with_params(**mine)
        loss_params = (objective.params if default_metric else {}) | loss_params
    return TrainConfig(
        objective,
        parse_settings(params),
        tuple({metric.name: metric for metric in metrics}.values()),
        scores_own_loss=own is not None and (not names or own in names),
        metric_params=loss_params,
    )


def _choose_objective(named: Any, fobj: Any) -> Objective | Callable[..., Any]:
    if isinstance(named, str) and named.lower() in SWITCHED_OFF:
        named = None
    if fobj is not None and named is not None and fobj is not named:
        if not isinstance(named, str):
            raise ValueError("There are two objectives, in params and in fobj. Keep one.")
        warnings.warn(f"fobj takes the place of objective={named!r}.", stacklevel=4)
    chosen = fobj if fobj is not None else "regression" if named is None else named
    if isinstance(chosen, str):
        if chosen.startswith("<"):  # as a model's file notes a function
            raise ValueError(
                f"The model was trained with the function {chosen}, and its file holds no code. "
                "Pass that function again, as the objective."
            )
        return catalog.objective_named(chosen)
    if isinstance(chosen, Metric) or not callable(chosen):
        raise TypeError(
            f"The objective must be a name, a function made with @bj.loss or @bj.objective, or a "
            f"LightGBM-style function, not {chosen!r}."
        )
    return chosen


def _take_loss_params(
    params: dict[str, Any], objective: Any, metrics: list[BuiltinMetric]
) -> dict[str, Any]:
    """Remove and return the parameters that belong to the objective or to a metric."""
    own = objective.params if isinstance(objective, Objective) else {}
    of_metrics = {name for metric in metrics for name in metric.params}
    builtin = catalog.builtin_of(objective)
    taken = {}
    for key in list(params):
        name = key if key in own else catalog.PARAMETER_ALIASES.get(key, key)
        is_lightgbm_alpha = key == "alpha" and builtin and builtin.metric in ("quantile", "huber")
        if key in own and key in MAIN_NAMES and not is_lightgbm_alpha:
            alias = next(
                (a for a, main in MAIN_NAMES.items() if main == MAIN_NAMES[key] and a not in own),
                key,
            )
            raise ValueError(
                f"{key!r} is both a parameter of `{objective.name}` and one of the engine's. "
                f"For the loss, use {objective.name}.with_params({key}={params[key]!r}); for the "
                f"engine, {alias!r}."
            )
        if name in own or name in of_metrics:
            value = params.pop(key)
            taken[name] = _from_text(value) if builtin or name not in own else value
        elif name in catalog.PARAMETER_DEFAULTS and key not in MAIN_NAMES:
            value = _from_text(params.pop(key))
            if not np.array_equal(value, catalog.PARAMETER_DEFAULTS[name]):
                raise ValueError(
                    f"Parameter {key!r} belongs to an objective or metric that isn't in use, so it "
                    "would have no effect. Remove it; to weigh classes, give the rows weights."
                )
    return taken


def _from_text(value: Any) -> Any:
    """LightGBM's parameters may be written as text: "true", "0.5", "0,1,3"."""
    if not isinstance(value, str):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    try:
        return tuple(map(float, value.split(","))) if "," in value else float(value)
    except ValueError:
        return value
