"""Telling the parameters of the objective and the metrics from the engine's settings.

Both kinds share one `params` dict. The hard case is `alpha`, which in LightGBM belongs to the
quantile and Huber losses, and in XGBoost is the L1 penalty.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from boostjit._errors import InputError
from boostjit._warn import warn
from boostjit.objectives import catalog
from boostjit.objectives.spec import ObjectiveSpec
from boostjit.params import MAIN_NAMES, foreign, parsers, select_params
from boostjit.params.aliases import NEWER_SETTINGS

_LIGHTGBM_DEFAULT_ALPHA = 0.9


class SplitParams(NamedTuple):
    """A `params` dict in two parts."""

    loss: dict[str, Any]  # those of the objective or a metric, under the names that they have there
    engine: dict[str, Any]  # all others, as they were given


def split_params(
    params: Mapping[str, Any], objective: ObjectiveSpec, of_metrics: Collection[str]
) -> SplitParams:
    """Separate the parameters of `objective`, and those that `of_metrics` names, from the rest.

    A parameter of a built-in objective that isn't in use is refused, unless it has its default.
    """
    is_builtin = catalog.builtin_of(objective.source) is not None
    split = SplitParams(loss={}, engine={})
    key_of: dict[str, str] = {}  # the alias that each of `split.loss` was given under
    for key, given in params.items():
        name = key if key in objective.params else catalog.PARAMETER_ALIASES.get(key, key)
        is_in_use = name in objective.params or name in of_metrics
        if is_in_use and not is_xgboost_l1(key, params):
            _refuse_ambiguous(key, given, objective)
            is_users_own = name in objective.params and not is_builtin
            value = given if is_users_own else _parse_builtin_value(name, given)
            if name in split.loss and not np.array_equal(split.loss[name], value):
                raise InputError(
                    f"{key_of[name]}={params[key_of[name]]!r} and {key}={given!r} set the same "
                    "parameter. Keep one of them."
                )
            split.loss[name] = value
            key_of[name] = key
        elif key not in MAIN_NAMES and name in catalog.PARAMETER_DEFAULTS:
            _require_default(key, name, params)
        elif not _is_lightgbm_leftover(key, params):
            split.engine[key] = given
    return split


def warn_if_alpha_is_misread(engine_params: Mapping[str, Any], lambda_l1: float) -> None:
    """Warn if the L1 penalty comes from `alpha` alone, in what may be a script for LightGBM."""
    is_from_alpha = list(select_params(engine_params, "lambda_l1")) == ["alpha"]
    if is_from_alpha and lambda_l1 > 0 and not foreign.has_xgboost_names(engine_params):
        warn(
            f"alpha={lambda_l1:g} is the L1 penalty here, as in XGBoost, whereas LightGBM ignores "
            "it with this objective. If it is left over from a quantile or Huber loss, remove it. "
            "For the penalty, call it lambda_l1 or reg_alpha."
        )


def _parse_builtin_value(name: str, given: Any) -> Any:
    """Return a built-in's parameter from any of the forms that LightGBM takes."""
    is_list = np.ndim(catalog.PARAMETER_DEFAULTS.get(name, 0)) > 0
    if not is_list:
        return parsers.from_text(parsers.single(given))
    value = parsers.from_text(given)
    return (value,) if isinstance(value, float) else value


def is_xgboost_l1(key: str, params: Mapping[str, Any]) -> bool:
    """Tell whether `key` is an `alpha` that stands beside XGBoost's own name for the quantile."""
    return key == "alpha" and "quantile_alpha" in params and foreign.has_xgboost_objective(params)


def _is_lightgbm_leftover(key: str, params: Mapping[str, Any]) -> bool:
    """Tell whether `key` is LightGBM's `alpha`, unused, beside the L1 penalty by another name."""
    if key != "alpha" or len(select_params(params, "lambda_l1")) == 1:
        return False
    has_default = parsers.spells(params[key], _LIGHTGBM_DEFAULT_ALPHA)
    if has_default and not foreign.has_xgboost_objective(params):
        return True
    return foreign.is_lightgbm_listing(params)


def _require_default(key: str, name: str, params: Mapping[str, Any]) -> None:
    """Refuse a value for a parameter of a built-in that isn't in use."""
    if parsers.is_empty(params[key]) or foreign.is_lightgbm_listing(params):
        return
    has_default = parsers.spells(params[key], catalog.PARAMETER_DEFAULTS[name])
    if not has_default or key == "quantile_alpha":  # XGBoost gives that one no default
        weighs_classes = name in catalog.CLASS_WEIGHT_PARAMETERS
        advice = "Remove it, and give the rows weights." if weighs_classes else "Remove it."
        raise InputError(
            f"Parameter {key!r} belongs to an objective or metric that isn't in use, so it "
            f"would have no effect. {advice}"
        )


def _refuse_ambiguous(key: str, value: Any, objective: ObjectiveSpec) -> None:
    """Refuse a key that may name a parameter of the objective, but also something else."""
    builtin = catalog.builtin_of(objective.source)
    has_other_alpha = builtin and builtin.metric != "quantile" and "alpha" in objective.params
    if key == "quantile_alpha" and has_other_alpha:
        raise InputError(
            f"'quantile_alpha' would set the `alpha` of `{objective.name}`, which is no quantile. "
            "Remove it, or use the objective 'quantile'."
        )
    if key not in objective.params or key not in MAIN_NAMES or MAIN_NAMES[key] in NEWER_SETTINGS:
        return
    if key == "alpha" and builtin and builtin.metric in ("quantile", "huber"):
        return  # there it is the objective's, as in LightGBM
    aliases = (alias for alias, main in MAIN_NAMES.items() if main == MAIN_NAMES[key])
    free_alias = next((alias for alias in aliases if alias not in objective.params), key)
    raise InputError(
        f"{key!r} is both a parameter of `{objective.name}` and one of the engine's. "
        f"For the loss, use {objective.name}.with_params({key}={value!r}); for the "
        f"engine, {free_alias!r}."
    )
