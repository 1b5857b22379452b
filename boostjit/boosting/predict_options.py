"""The parameters that LightGBM's `predict` takes as further keywords."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from boostjit._errors import InputError, InputTypeError
from boostjit.data.table import Table
from boostjit.objectives import catalog
from boostjit.params import MAIN_NAMES, foreign, parsers
from boostjit.params.spelling import did_you_mean


class PredictOptions(NamedTuple):
    """The options of `predict` that keywords can set, under LightGBM's names or their aliases."""

    start_iteration: int = 0
    num_iteration: int | None = None
    raw_score: bool = False
    pred_leaf: bool = False
    pred_contrib: bool = False
    num_threads: int | None = None
    predict_disable_shape_check: bool = False
    pred_early_stop: bool = False
    pred_early_stop_freq: int = 10
    pred_early_stop_margin: float = 10.0


_THREAD_NAMES = " ".join(name for name, main in MAIN_NAMES.items() if main == "num_threads")
# Each option's keywords, and the parser of its value.
_OPTION_TABLE = {
    "start_iteration": ("start_iteration_predict", parsers.integer()),
    "num_iteration": ("num_iteration_predict", parsers.integer()),
    "raw_score": ("predict_raw_score is_predict_raw_score predict_rawscore", parsers.BOOLEAN),
    "pred_leaf": ("predict_leaf_index is_predict_leaf_index leaf_index", parsers.BOOLEAN),
    "pred_contrib": ("predict_contrib is_predict_contrib contrib", parsers.BOOLEAN),
    "num_threads": (_THREAD_NAMES, parsers.integer()),
    "predict_disable_shape_check": ("predict_disable_shape_check", parsers.BOOLEAN),
    "pred_early_stop": ("pred_early_stop", parsers.BOOLEAN),
    "pred_early_stop_freq": ("pred_early_stop_freq", parsers.integer(1)),
    "pred_early_stop_margin": ("pred_early_stop_margin", parsers.real(0)),
}
_OPTION_OF_KEYWORD = {
    keyword: option
    for option, (keywords, _) in _OPTION_TABLE.items()
    for keyword in keywords.split()
}
_OUTPUT_OPTIONS = ("raw_score", "pred_leaf", "pred_contrib")
# Frameworks pass a model's whole `params` on to `predict`, where these can't change anything.
_TRAINING_NAMES = frozenset(
    [
        *MAIN_NAMES,
        *foreign.IGNORED,
        *foreign.UNSUPPORTED,
        *catalog.PARAMETER_DEFAULTS,
        *catalog.PARAMETER_ALIASES,
    ]
)
# XGBoost's arguments, and what to write in their place.
_XGBOOST_ARGUMENTS = {
    "output_margin": "raw_score",
    "pred_contribs": "pred_contrib",
    "iteration_range": "start_iteration and num_iteration",
    "ntree_limit": "num_iteration",
    "base_margin": "init_score",
}


def apply_keywords(
    options: PredictOptions, keywords: Mapping[str, Any], trained_with: Collection[str]
) -> PredictOptions:
    """Return `options` with the values that `keywords` give. None counts as not given.

    `trained_with` names the model's own parameters, which may include those of a user's loss.
    """
    keyword_of: dict[str, str] = {}  # the one that set an option
    for keyword, given in keywords.items():
        option = _OPTION_OF_KEYWORD.get(keyword)
        if option is None and keyword not in _TRAINING_NAMES and keyword not in trained_with:
            raise _unknown_keyword(keyword)
        if option is None or given is None:
            continue
        value = _parse(option, keyword, given)
        current = getattr(options, option)
        if _is_lightgbm_default(option, value) or value == current:
            continue
        if current == PredictOptions._field_defaults[option]:
            options = options._replace(**{option: value})
            keyword_of[option] = keyword
        elif option != "num_threads":  # which doesn't change the result, so the first one counts
            raise InputError(
                f"{keyword_of.get(option, option)}={current!r} and {keyword}={given!r} set the "
                "same option of predict. Keep one of them."
            )
    return options


def asks_for_other_output(keywords: Mapping[str, Any]) -> bool:
    """Tell whether keywords of `predict` ask for raw scores, leaves or SHAP values by any name."""
    for keyword, given in keywords.items():
        option = _OPTION_OF_KEYWORD.get(keyword, "")
        if option in _OUTPUT_OPTIONS and given is not None and _parse(option, keyword, given):
            return True
    return bool(keywords.get("pred_interactions"))


def _is_lightgbm_default(option: str, value: Any) -> bool:
    """Tell whether a value is LightGBM's default, which counts as not given."""
    default = -1 if option == "num_iteration" else PredictOptions._field_defaults[option]
    return bool(value == default)


def _parse(option: str, keyword: str, given: Any) -> Any:
    _, parser = _OPTION_TABLE[option]
    try:
        return parser.parse(given)
    except ValueError as expected:
        raise InputError(f"{keyword} must be {expected}, not {given!r}.") from None


def _unknown_keyword(keyword: str) -> InputTypeError:
    if keyword in _XGBOOST_ARGUMENTS:
        advice = f"It is XGBoost's; use {_XGBOOST_ARGUMENTS[keyword]}."
    elif keyword == "extra":
        advice = (
            "Predictions don't depend on a loss's columns, and are for an exposure of 1. For "
            "expected counts, use predict_distribution(data, extra=...).mean()."
        )
    else:
        known = [*_OPTION_TABLE, *_OPTION_OF_KEYWORD, "pred_interactions", "init_score"]
        advice = did_you_mean(keyword, known) or "Remove it."
    return InputTypeError(f"predict got the unknown keyword {keyword!r}. {advice}")


def with_num_columns(table: Table, num_columns: int) -> Table:
    """Return a matrix without its surplus columns, or with zeros for absent ones, as in LightGBM.

    A frame is returned as it is, since its columns are matched by name.
    """
    if table.is_frame or table.names is not None or table.num_columns == num_columns:
        return table
    if table.is_sparse:
        matrix = table.source.copy()
        matrix.resize((matrix.shape[0], num_columns))
    else:
        num_absent = max(0, num_columns - table.num_columns)
        matrix = np.pad(table.source[:, :num_columns], ((0, 0), (0, num_absent)))
    return Table(matrix, rows=table.rows)
