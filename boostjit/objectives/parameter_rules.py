"""The values that the parameters of the built-in objectives and metrics may take."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from boostjit._errors import InputError


class _ParameterRule(NamedTuple):
    description: str
    is_valid: Callable[[Any], Any]


def _are_ascending_quantiles(values: Any) -> Any:
    return np.ndim(values) == 1 and len(values) > 0 and (np.diff([0, *values, 1]) > 0).all()


_ABOVE_ZERO = _ParameterRule("a number above 0", lambda value: 0 < value < np.inf)
_FRACTION = _ParameterRule("a number between 0 and 1", lambda value: 0 < value < 1)
_COLUMN = _ParameterRule("given as a column, in Dataset(..., extra=)", lambda value: value == 1)
_FLAG = _ParameterRule("True or False", lambda value: value in (True, False))
# By "owner.parameter" or by "parameter". Any other parameter must be above zero.
_PARAMETER_RULES = {
    "quantile.alpha": _FRACTION._replace(
        description="a number between 0 and 1 (for several, use 'multi_quantile')"
    ),
    "focal.alpha": _FRACTION,
    "gamma": _ParameterRule("a number of at least 0", lambda value: 0 <= value < np.inf),
    "quantiles": _ParameterRule("ascending numbers between 0 and 1", _are_ascending_quantiles),
    "tweedie_variance_power": _ParameterRule(
        "at least 1 and below 2", lambda value: 1 <= value < 2
    ),
    "label_gain": _ParameterRule(
        "a list of numbers", lambda value: np.isfinite(value).all() and len(value)
    ),
    "is_unbalance": _FLAG,
    "multi_error_top_k": _ParameterRule(
        "a whole number of at least 1", lambda value: value >= 1 and value % 1 == 0
    ),
    "event": _COLUMN,
    "exposure": _COLUMN,
    "class_weights": _ParameterRule("left out", lambda value: value is None),
    "lambdarank_norm": _FLAG,
    "lambdarank_normalization": _FLAG,
    "lambdarank_score_normalization": _FLAG,
    "lambdarank_num_pair_per_sample": _ParameterRule(
        "at least 1", lambda value: 1 <= value < 2**63
    ),
}


def check_parameters(owner: str, params: dict[str, Any]) -> None:
    """Validate the parameters of the built-in objective or metric called `owner`."""
    for name, value in params.items():
        rule = _PARAMETER_RULES.get(f"{owner}.{name}") or _PARAMETER_RULES.get(name, _ABOVE_ZERO)
        try:
            is_valid = bool(rule.is_valid(value))
        except (TypeError, ValueError):
            is_valid = False
        if not is_valid:
            raise InputError(
                f"Parameter {name!r} of {owner!r} must be {rule.description}, not {value!r}."
            )
