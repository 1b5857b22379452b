"""Turning a `params` dict into `Settings`: each value is checked, and then their combination."""

from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from typing import Any

from boostjit._errors import InputError
from boostjit.params import foreign, parsers
from boostjit.params.aliases import MAIN_NAMES, merge_params, select_params
from boostjit.params.settings import Settings, resolve_num_threads
from boostjit.params.spelling import did_you_mean
from boostjit.params.tree_settings import MAX_LEAVES

_PARSERS = {setting.name: setting.metadata["parser"].parse for setting in fields(Settings)}

# As in XGBoost, a level-wise tree is limited by its depth rather than by its number of leaves.
_LEVELWISE_DEFAULTS = {"max_depth": 6, "num_leaves": MAX_LEAVES}
_NO_BAGGING: dict[str, Any] = dict.fromkeys(
    ("bagging_fraction", "pos_bagging_fraction", "neg_bagging_fraction"), 1.0
)
# The settings that may differ between outputs. The rows' sample and the bins are shared.
_OUTPUT_SETTINGS = (
    {setting.name for setting in fields(Settings) if setting.metadata["section"] == "trees"}
    | {"max_cat_to_onehot", "max_cat_threshold", "min_data_per_group", "cat_smooth", "cat_l2"}
    | {"feature_fraction", "feature_fraction_bylevel", "feature_fraction_bynode", "learning_rate"}
) - {"output_params"}


def parse_settings(params: Mapping[str, Any], loss_names: Collection[str] = ()) -> Settings:
    """Return the settings that `params` gives, or raise a ValueError that names the mistake.

    The parameters of the objective and of the metrics must have been removed. Their names,
    `loss_names`, are among those suggested for a misspelt one.
    """
    values = _parse_values(params, loss_names)
    if values.get("grow_policy") == "levelwise":
        values = _LEVELWISE_DEFAULTS | values
    return _resolve(Settings(**values))


def change_settings(settings: Settings, params: Mapping[str, Any]) -> Settings:
    """Return a validated copy of `settings` with the values that `params` gives."""
    values = _parse_values(merge_params(params))
    if settings.boosting == "goss" and "boosting" in values:  # undo what the old value implied
        values.setdefault("data_sample_strategy", "bagging")
    return _resolve(replace(settings, **values))


def apply_output_params(settings: Settings, params: Mapping[str, Any]) -> Settings:
    """Return a copy of `settings` with one output's parsed entry of `output_params`."""
    values = dict(params)
    if values.get("grow_policy") == "levelwise":
        for name, default in _LEVELWISE_DEFAULTS.items():
            if getattr(settings, name) == getattr(Settings, name):
                values.setdefault(name, default)
    return replace(settings, **values)


def _parse_output_entry(output: Any, pairs: Any) -> tuple[Any, tuple[tuple[str, Any], ...]]:
    """Return one output's entry of `output_params`, parsed and under the main names."""
    params = merge_params(dict(pairs))
    try:
        values = _parse_values(params)
    except ValueError as error:
        raise InputError(f"In output_params[{output!r}]: {error}") from None
    for key in params:
        if key in MAIN_NAMES and MAIN_NAMES[key] not in _OUTPUT_SETTINGS:
            raise InputError(
                f"{key!r} is shared by all outputs, so move it out of output_params[{output!r}]. "
                "An output can have its own learning rate, constraints, feature fractions, and "
                "limits and penalties of trees."
            )
    return output, tuple(values.items())


def prediction_threads(params: Mapping[str, Any], requested: int | None) -> int:
    """Return the number of threads to predict with: as `requested`, or else as in `params`."""
    if requested is None:
        values = _parse_values(select_params(params, "num_threads"))
    else:
        values = _parse_values({"num_threads": requested})
    return resolve_num_threads(values.get("num_threads", Settings.num_threads))


def _parse_values(params: Mapping[str, Any], loss_names: Collection[str] = ()) -> dict[str, Any]:
    """Return the parsed value of each setting in `params`, under its main name."""
    values: dict[str, Any] = {}
    key_of: dict[str, str] = {}  # the alias that each setting was given under
    for key, given in params.items():
        name = MAIN_NAMES.get(key)
        if name is None:
            _check_foreign_param(key, given, loss_names)
            continue
        if key == "max_leaves" and parsers.spells(given, 0):  # XGBoost's way to say "no limit"
            given = MAX_LEAVES
        try:
            value = _PARSERS[name](given)
        except ValueError as expected:
            raise InputError(f"Parameter {key!r} must be {expected}, not {given!r}.") from None
        if name == "output_params":
            value = tuple(_parse_output_entry(*entry) for entry in value)
        if name in values and not parsers.are_equal(values[name], value):
            raise InputError(
                f"{key_of[name]}={values[name]!r} and {key}={given!r} set the same parameter. "
                "Keep one of them."
            )
        values[name] = value
        key_of[name] = key
    return values


def _check_foreign_param(key: Any, value: Any, loss_names: Collection[str]) -> None:
    """Raise a ValueError unless this parameter, which is not a setting, can safely be ignored."""
    if key in foreign.UNSUPPORTED:
        foreign.require_switched_off(key, value)
    elif key not in foreign.IGNORED:
        known = [*MAIN_NAMES, *loss_names, *foreign.IGNORED, *foreign.UNSUPPORTED]
        advice = did_you_mean(str(key), known) or "Remove it, or look it up in docs/parameters.md."
        raise InputError(f"Unknown parameter {key!r}. {advice}")


def _resolve(settings: Settings) -> Settings:
    """Apply what one setting implies for another, and refuse those that can't be combined."""
    settings = _resolve_sampling(settings)
    _check_preset(settings)
    if settings.boosting == "rf" and not _has_random_trees(settings):
        raise InputError(
            "With boosting='rf' and no sampling, all trees would be the same. Set "
            "bagging_fraction or feature_fraction below 1."
        )
    return settings


def _resolve_sampling(settings: Settings) -> Settings:
    """Apply `boosting="goss"`, and refuse ways of sampling rows that can't be combined."""
    if settings.boosting == "goss":
        settings = replace(settings, data_sample_strategy="goss")
    if settings.data_sample_strategy == "goss":
        if settings.bagging_freq <= 0:  # LightGBM's way to switch bagging off
            settings = replace(settings, **_NO_BAGGING)
        if settings.top_rate + settings.other_rate > 1:
            raise InputError("top_rate and other_rate are shares of all rows: keep their sum ≤ 1.")
        if settings.bagging_fraction < 1 or settings.bags_by_class:
            raise InputError("GOSS and bagging both choose the rows. Remove GOSS or `subsample`.")
    if settings.bags_by_class and settings.bagging_fraction < 1:
        raise InputError(
            "pos_bagging_fraction and neg_bagging_fraction take the place of bagging_fraction "
            "(`subsample`). Remove it, or them."
        )
    if settings.bags_by_class and settings.bagging_by_query:
        raise InputError("A query has both classes, so bagging_by_query needs bagging_fraction.")
    return settings


def _check_preset(settings: Settings) -> None:
    if settings.boosting in ("dart", "rf") and settings.preset:
        raise InputError(
            f"The preset averages plain boosted models, so it can't use boosting="
            f"{settings.boosting!r}. Remove one of the two."
        )
    if settings.time_budget is not None and not settings.preset:
        raise InputError(
            "time_budget bounds a preset's work. Add preset='accurate' or preset='best'."
        )


def _has_random_trees(settings: Settings) -> bool:
    fractions = (
        settings.bagging_fraction,
        settings.feature_fraction,
        settings.feature_fraction_bylevel,
        settings.feature_fraction_bynode,
    )
    samples_rows = settings.bags_by_class or settings.data_sample_strategy == "goss"
    return min(fractions) < 1 or samples_rows or settings.extra_trees
