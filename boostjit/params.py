"""Training parameters: their names, defaults and valid values."""

import difflib
import json
import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from boostjit import _foreign_params as foreign
from boostjit._parallel import available_cores

MAX_LEAVES = 131_072
MAX_BINS = 65_535
MAX_OUTPUTS = 1000

# A parser returns the value in its standard form, or raises ValueError with what it expects.
_Parser = Callable[[Any], Any]


def _real(low: float = 0.0, high: float = math.inf, *, above: bool = False) -> _Parser:
    expected = f"a number {'above' if above else 'of at least'} {low:g}"
    expected += f" and at most {high:g}" if high < math.inf else ""

    def parse(value: Any) -> float:
        number = _as_number(value)
        if not (math.isfinite(number) and low <= number <= high) or (above and number == low):
            raise ValueError(expected)
        return number

    return parse


def _integer(low: float = -math.inf, high: float = math.inf) -> _Parser:
    expected = "a whole number" + (f" of at least {low}" if low > -math.inf else "")
    expected += f" and at most {high}" if high < math.inf else ""

    def parse(value: Any) -> int:
        number = _as_number(value)
        if not (number.is_integer() and low <= number <= high):
            raise ValueError(expected)
        return int(value if isinstance(value, numbers.Integral) else number)

    return parse


def _as_number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool | np.bool_) else float(value)
    except (TypeError, ValueError):
        return math.nan


def _choice(*names: str, **synonyms: str) -> _Parser:
    def parse(value: Any) -> str:
        name = synonyms.get(str(value).lower(), str(value).lower())
        if name not in names:
            raise ValueError(" or ".join(map(repr, names)))
        return name

    return parse


def _flag(value: Any) -> bool:
    text = str(value).lower()
    if text not in ("true", "false", "1", "0"):
        raise ValueError("True or False")
    return text in ("true", "1")


def _list_of(parse_item: _Parser) -> _Parser:
    def parse(value: Any) -> tuple[Any, ...]:
        items = value.split(",") if isinstance(value, str) else np.atleast_1d(value).tolist()
        try:
            return tuple(map(parse_item, items))
        except ValueError as expected:
            raise ValueError(f"a list in which each item is {expected}") from None

    return parse


def _anything(value: Any) -> Any:
    return value


def _metric_names(value: Any) -> tuple[str, ...]:
    names = value.split(",") if isinstance(value, str) else value
    names = sorted(names, key=str) if isinstance(names, set | frozenset) else names
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise ValueError("a metric's name or a list of names (pass a function as feval=)")
    return tuple(name.strip() for name in names if name.strip())


def _directions(value: Any) -> tuple[tuple[Any, int], ...]:
    """Return (feature, direction) pairs. In a list, which must cover all features, that is None."""
    try:
        if hasattr(value, "items"):
            return tuple((name, _integer(-1, 1)(direction)) for name, direction in value.items())
        value = (value.strip("()[] ,") or []) if isinstance(value, str) else value
        return tuple((None, direction) for direction in _list_of(_integer(-1, 1))(value))
    except ValueError:
        raise ValueError("a list with -1, 0 or 1 for each feature, or a dict of them") from None


def _feature_sets(value: Any) -> tuple[tuple[Any, ...], ...]:
    try:
        if isinstance(value, str):  # LightGBM writes "[0,1],[2,3]", and XGBoost encloses that
            value = json.loads(value if value.replace(" ", "").startswith("[[") else f"[{value}]")
        if not any(isinstance(members, str) for members in value):
            return tuple(tuple(members) for members in value)
    except (TypeError, ValueError):
        pass
    raise ValueError("a list of lists of features")


def _setting(default: Any, parse: _Parser, aliases: str = "") -> Any:
    return field(default=default, metadata={"parse": parse, "aliases": aliases.split()})


_SHARE = _real(0, 1, above=True)


@dataclass(frozen=True)
class Settings:
    """Validated parameters under their main names. docs/parameters.md explains each."""

    objective: Any = _setting(None, _anything, "objective_type app application loss")  # noqa: RUF009
    metric: tuple[str, ...] = _setting((), _metric_names, "metrics metric_types eval_metric")
    eval_at: tuple[int, ...] = _setting(
        (1, 2, 3, 4, 5), _list_of(_integer(1)), "ndcg_eval_at ndcg_at map_eval_at map_at"
    )
    preset: str | None = _setting(None, _choice("accurate"))
    num_iterations: int | None = _setting(
        None,
        _integer(1),
        "num_iteration n_iter num_tree num_trees num_round num_rounds nrounds num_boost_round "
        "n_estimators max_iter",
    )
    early_stopping_round: int = _setting(
        0, _integer(), "early_stopping_rounds early_stopping n_iter_no_change"
    )
    early_stopping_min_delta: float = _setting(0.0, _real())
    first_metric_only: bool = _setting(False, _flag)
    learning_rate: float = _setting(0.1, _real(above=True), "shrinkage_rate eta")
    num_class: int | None = _setting(None, _integer(1, MAX_OUTPUTS), "num_classes")
    leaf_step: str = _setting("auto", _choice("auto", "newton", "search"))
    boost_from_average: bool | None = _setting(None, _flag)

    grow_policy: str = _setting(
        "leafwise", _choice("leafwise", "levelwise", lossguide="leafwise", depthwise="levelwise")
    )
    num_leaves: int = _setting(
        31, _integer(2, MAX_LEAVES), "num_leaf max_leaves max_leaf max_leaf_nodes"
    )
    max_depth: int = _setting(-1, _integer())
    min_data_in_leaf: int = _setting(
        20, _integer(0), "min_data_per_leaf min_data min_child_samples min_samples_leaf"
    )
    min_sum_hessian_in_leaf: float = _setting(
        1e-3, _real(), "min_sum_hessian_per_leaf min_sum_hessian min_hessian min_child_weight"
    )
    min_gain_to_split: float = _setting(0.0, _real(), "min_split_gain min_split_loss gamma")
    lambda_l1: float = _setting(0.0, _real(), "reg_alpha l1_regularization alpha")
    lambda_l2: float = _setting(0.0, _real(), "reg_lambda lambda l2_regularization")
    max_delta_step: float = _setting(0.0, _real(-math.inf), "max_tree_output max_leaf_output")

    categorical_feature: Any = _setting(  # noqa: RUF009
        None, _anything, "cat_feature categorical_column cat_column categorical_features"
    )
    categorical_encoding: str | None = _setting(None, _choice("partition", "target", "auto"))
    max_cat_to_onehot: int = _setting(4, _integer(1))
    max_cat_threshold: int = _setting(32, _integer(1))
    min_data_per_group: int = _setting(100, _integer(1))
    cat_smooth: float = _setting(10.0, _real())
    cat_l2: float = _setting(10.0, _real())

    boosting: str = _setting("gbdt", _anything, "boosting_type boost booster")
    data_sample_strategy: str = _setting("bagging", _choice("bagging", "goss"))
    bagging_fraction: float = _setting(1.0, _SHARE, "sub_row subsample bagging")
    pos_bagging_fraction: float = _setting(1.0, _SHARE, "pos_sub_row pos_subsample pos_bagging")
    neg_bagging_fraction: float = _setting(1.0, _SHARE, "neg_sub_row neg_subsample neg_bagging")
    bagging_freq: int = _setting(1, _integer(), "subsample_freq")
    top_rate: float = _setting(0.2, _real(0, 1))
    other_rate: float = _setting(0.1, _SHARE)
    feature_fraction: float = _setting(1.0, _SHARE, "sub_feature colsample_bytree")
    feature_fraction_bylevel: float = _setting(1.0, _SHARE, "colsample_bylevel")
    feature_fraction_bynode: float = _setting(1.0, _SHARE, "sub_feature_bynode colsample_bynode")

    monotone_constraints: tuple[tuple[Any, int], ...] = _setting(
        (), _directions, "mc monotone_constraint monotonic_cst"
    )
    interaction_constraints: tuple[tuple[Any, ...], ...] = _setting((), _feature_sets)

    max_bin: int = _setting(255, _integer(2, MAX_BINS), "max_bins")
    min_data_in_bin: int = _setting(3, _integer(1))
    bin_construct_sample_cnt: int = _setting(200_000, _integer(1), "subsample_for_bin")
    enable_bundle: bool = _setting(True, _flag, "is_enable_bundle bundle")
    max_conflict_rate: float = _setting(0.0, _real(0, 1))

    seed: int = _setting(0, _integer(), "random_seed random_state")
    bagging_seed: int = _setting(3, _integer(), "bagging_fraction_seed")
    feature_fraction_seed: int = _setting(2, _integer())
    data_random_seed: int = _setting(1, _integer(), "data_seed")

    num_threads: int = _setting(0, _integer(high=4096), "num_thread nthread nthreads n_jobs")
    histogram_pool_size: float = _setting(-1.0, _real(-math.inf), "hist_pool_size")
    verbosity: int = _setting(1, _integer(), "verbose")

    @property
    def bags_by_class(self) -> bool:
        return min(self.pos_bagging_fraction, self.neg_bagging_fraction) < 1

    @property
    def thread_count(self) -> int:
        """`num_threads`, where 0 and -1 mean all cores, -2 all but one, and so on."""
        return _threads_for(self.num_threads)


_PARSERS = {each.name: each.metadata["parse"] for each in fields(Settings)}
MAIN_NAMES = {
    alias: each.name
    for each in fields(Settings)
    for alias in (each.name, *each.metadata["aliases"])
}


def merge_params(*layers: Mapping[str, Any] | None) -> dict[str, Any]:
    """Combine dicts of parameters. A later one overrides an earlier one under any alias.

    A value of None means "not given".
    """
    merged: dict[str, Any] = {}
    for layer in layers:
        if not isinstance(layer, Mapping | None):
            raise TypeError(f"params must be a dict, not {type(layer).__name__}.")
        given = {key: value for key, value in (layer or {}).items() if value is not None}
        overridden = {_identity(key) for key in given}
        merged = {k: v for k, v in merged.items() if _identity(k) not in overridden} | given
    return merged


def _identity(key: str) -> str:
    return key if key in ("alpha", "gamma") else MAIN_NAMES.get(key, key)  # these may be a loss's


def _standardize(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the given parameters, checked, under their main names."""
    values: dict[str, Any] = {}
    spelling: dict[str, str] = {}
    for key, given in params.items():
        name = MAIN_NAMES.get(key)
        if name is None:
            _check_foreign(key, given)
            continue
        if key == "max_leaves" and given == 0:  # XGBoost's way to say "no limit"
            given = MAX_LEAVES
        try:
            value = _PARSERS[name](given)
        except ValueError as expected:
            raise ValueError(f"Parameter {key!r} must be {expected}, not {given!r}.") from None
        if name in values and values[name] != value:
            raise ValueError(
                f"{spelling[name]}={values[name]!r} and {key}={given!r} set the same parameter. "
                "Keep one of them."
            )
        values[name], spelling[name] = value, key
    return values


def _check_foreign(key: Any, value: Any) -> None:
    if key in foreign.WITHOUT_EFFECT:
        return
    if key in foreign.NOT_BUILT:
        if not foreign.is_switched_off(key, value):
            raise ValueError(
                f"Parameter {key}={value!r} asks for something that boostjit doesn't have. "
                + foreign.ADVICE.get(key, "Remove it.")
            )
        return
    known = [*MAIN_NAMES, *foreign.WITHOUT_EFFECT, *foreign.NOT_BUILT]
    nearest = difflib.get_close_matches(str(key).lower(), known, n=1, cutoff=0.0)[0]
    raise ValueError(f"Unknown parameter {key!r}. Did you mean {nearest!r}?")


def parse_settings(params: Mapping[str, Any]) -> Settings:
    """Check the engine's parameters, one by one and then as a whole."""
    values = _standardize(params)
    if values.get("grow_policy") == "levelwise":
        values = {"max_depth": 6, "num_leaves": MAX_LEAVES} | values
    return _check_together(Settings(**values))


def change_settings(settings: Settings, params: Mapping[str, Any]) -> Settings:
    return _check_together(replace(settings, **_standardize(merge_params(params))))


def _check_together(settings: Settings) -> Settings:
    if settings.boosting == "goss":
        settings = replace(settings, data_sample_strategy="goss")
    elif settings.boosting not in ("gbdt", "gbrt", "gbtree"):
        raise ValueError(
            f"boosting={settings.boosting!r} is not built into boostjit. Use 'gbdt' or 'goss'."
        )
    if settings.data_sample_strategy == "goss":
        if settings.top_rate + settings.other_rate > 1:
            raise ValueError("top_rate and other_rate are shares of all rows: keep their sum ≤ 1.")
        if settings.bagging_fraction < 1 or settings.bags_by_class:
            raise ValueError("GOSS and bagging both choose the rows. Remove GOSS or `subsample`.")
    if settings.bags_by_class and settings.bagging_fraction < 1:
        raise ValueError(
            "pos_bagging_fraction and neg_bagging_fraction take the place of bagging_fraction "
            "(`subsample`). Remove it, or them."
        )
    return settings


def _threads_for(requested: int) -> int:
    return requested if requested > 0 else max(1, available_cores() + min(0, requested + 1))


def count_threads(params: Mapping[str, Any], requested: int | None) -> int:
    """Return the threads to predict with: as `requested`, or else as in `params`."""
    if requested is None:
        given = {
            key: value for key, value in params.items() if MAIN_NAMES.get(key) == "num_threads"
        }
    else:
        given = {"num_threads": requested}
    return _threads_for(_standardize(given).get("num_threads", 0) if given else 0)


def whole_number(value: Any, name: str) -> int:
    if not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    return int(value)
