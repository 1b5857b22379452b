"""Applying the user's parameters on top of those that a model was trained with."""

import contextlib
from collections.abc import Collection, Mapping
from typing import Any

from boostjit.metrics.catalog import metric_named
from boostjit.objectives import catalog
from boostjit.objectives.loss_params import is_xgboost_l1
from boostjit.objectives.objective import Objective, objective_spec
from boostjit.params import merge_params, parse_settings, select_params


def override_params(saved: Mapping[str, Any], *layers: Mapping[str, Any] | None) -> dict[str, Any]:
    """Merge like `merge_params`, but drop the parameters of an objective that is replaced.

    Otherwise a quantile's `alpha` would stay behind, and be read as the L1 penalty.
    """
    changes = merge_params(*layers)
    of_old_objective = _objective_param_names(saved)
    # Beside XGBoost's `quantile_alpha`, an `alpha` is the L1 penalty, and no alias of it.
    name_of = {
        key: "lambda_l1" if is_xgboost_l1(key, saved) else catalog.PARAMETER_ALIASES.get(key, key)
        for key in (*saved, *changes)
    }
    dropped = {name_of[key] for key in changes if name_of[key] in of_old_objective}
    if select_params(changes, "objective"):
        of_metrics = _metric_param_names(merge_params(saved, changes))
        dropped |= set(of_old_objective) - {*_objective_param_names(changes), *of_metrics}
    kept = {
        key: value for key, value in saved.items() if key in changes or name_of[key] not in dropped
    }
    return merge_params(kept, changes)


def _objective_param_names(params: Mapping[str, Any]) -> Collection[str]:
    """Return the parameters that the objective in `params` takes, if they are known."""
    objective = next(iter(select_params(params, "objective").values()), None)
    if isinstance(objective, str):
        try:
            objective = catalog.objective_named(objective)
        except ValueError:
            return ()
    if not isinstance(objective, Objective):
        return ()
    return catalog.variant_for(objective_spec(objective), params).params


def _metric_param_names(params: Mapping[str, Any]) -> set[str]:
    """Return the parameters of the built-in metrics that `params` names."""
    names: set[str] = set()
    for metric in parse_settings(select_params(params, "metric")).metric:
        with contextlib.suppress(ValueError):  # a loss's name, or "None"
            names.update(metric_named(metric).params)
    return names
