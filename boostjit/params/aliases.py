"""Merging and selecting the entries of `params` dicts, in which a setting may have any alias."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from boostjit._errors import InputTypeError
from boostjit.params.settings import Settings

# The main name of the setting that each accepted name stands for. A main name maps to itself.
MAIN_NAMES = {
    name: setting.name
    for setting in fields(Settings)
    for name in (setting.name, *setting.metadata["aliases"])
}

# Aliases that are also likely names for a loss's parameters: XGBoost's for `lambda_l1` and
# `min_gain_to_split`, and LightGBM's short ones for `feature_contri`.
_AMBIGUOUS_ALIASES = ("alpha", "gamma", "fc", "fp")
# Version 0.1 didn't have these settings, so there a loss could take a parameter of the same name.
# It still does, and the setting then needs another alias.
NEWER_SETTINGS = frozenset(
    """
    path_smooth extra_trees extra_seed linear_tree linear_lambda feature_contri monotone_penalty
    drop_rate max_drop skip_drop uniform_drop xgboost_dart_mode drop_seed bagging_by_query
    max_bin_by_feature use_missing zero_as_missing reg_sqrt time_budget
    """.split()  # noqa: SIM905
)


def select_params(params: Mapping[str, Any], *main_names: str) -> dict[str, Any]:
    """Return the entries of `params` that give one of these settings, under any alias.

    >>> from boostjit.params import select_params
    >>> select_params({"eta": 0.3, "n_jobs": 2, "max_bin": 63}, "learning_rate", "max_bin")
    {'eta': 0.3, 'max_bin': 63}
    """
    return {key: value for key, value in params.items() if MAIN_NAMES.get(key) in main_names}


def select_settings(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the entries of `params` that are settings whatever the objective is."""
    return {
        key: value
        for key, value in params.items()
        if key in MAIN_NAMES and key not in _AMBIGUOUS_ALIASES
    }


def merge_params(*layers: Mapping[str, Any] | None) -> dict[str, Any]:
    """Combine dicts of parameters, of which a later one overrides an earlier one under any alias.

    A value of None means "not given": it overrides nothing, and is left out.

    >>> from boostjit.params import merge_params
    >>> merge_params({"eta": 0.3, "max_bin": 63}, {"learning_rate": 0.1, "max_bin": None})
    {'max_bin': 63, 'learning_rate': 0.1}
    """
    merged: dict[str, Any] = {}
    for layer in layers:
        if layer is None:
            continue
        if not isinstance(layer, Mapping):
            raise InputTypeError(f"params must be a dict, not {type(layer).__name__}.")
        given = {key: value for key, value in layer.items() if value is not None}
        overridden = {_merge_key(key) for key in given}
        kept = {key: value for key, value in merged.items() if _merge_key(key) not in overridden}
        merged = kept | given
    return merged


def _merge_key(key: str) -> str:
    """Return a name that two keys share if one of them overrides the other."""
    return key if key in _AMBIGUOUS_ALIASES else MAIN_NAMES.get(key, key)
