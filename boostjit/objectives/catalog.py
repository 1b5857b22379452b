"""The built-in objectives by name, and what each asks of its labels and parameters."""

import difflib
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import SINGLE_WORKER, Communicator
from boostjit.data.targets import Targets, read_only
from boostjit.objectives.builtin import classification, ranking, regression, survival
from boostjit.objectives.objective import Objective


class Labels(NamedTuple):
    description: str
    are_valid: Callable[[Array], Array]


BINARY = Labels("0 or 1", lambda y: (y == 1) | (y == (0 if (y == 0).any() else -1)))
PROBABILITIES = Labels("from 0 to 1", lambda y: (y >= 0) & (y <= 1))
NOT_NEGATIVE = Labels("0 or more", lambda y: y >= 0)
POSITIVE = Labels("above 0", lambda y: y > 0)


class Builtin(NamedTuple):
    objective: Objective
    aliases: str
    metric: str | None = None  # None: the loss itself
    labels: Labels | None = None


_BUILTINS = (
    Builtin(
        regression.regression,
        "regression_l2 l2 mean_squared_error mse reg:squarederror reg:linear",
        "l2",
    ),
    Builtin(regression.regression_l1, "l1 mean_absolute_error mae reg:absoluteerror", "l1"),
    Builtin(regression.huber, "", "huber"),
    Builtin(regression.fair, "", "fair"),
    Builtin(regression.mape, "mean_absolute_percentage_error", "mape"),
    Builtin(regression.quantile, "reg:quantileerror", "quantile"),
    Builtin(regression.multi_quantile, ""),
    Builtin(regression.poisson, "count:poisson", "poisson", NOT_NEGATIVE),
    Builtin(regression.gamma, "reg:gamma", "gamma", NOT_NEGATIVE),
    Builtin(regression.tweedie, "reg:tweedie", "tweedie", NOT_NEGATIVE),
    Builtin(regression.gaussian, ""),
    Builtin(classification.binary, "binary:logistic", "binary_logloss", BINARY),
    Builtin(classification.cross_entropy, "xentropy reg:logistic", "cross_entropy", PROBABILITIES),
    Builtin(classification.focal, "", None, BINARY),
    Builtin(classification.multiclass, "softmax multi:softprob", "multi_logloss"),
    Builtin(classification.multiclassova, "multiclass_ova ova ovr", "multi_logloss"),
    Builtin(survival.aft, "", None, POSITIVE),
    Builtin(survival.cox, ""),
    Builtin(ranking.lambdarank, "rank:ndcg", "ndcg"),
)
RMSE_NAMES = ("rmse", "l2_root", "root_mean_squared_error")  # the same loss, another metric
_BY_FUNCTION = {builtin.objective.function: builtin for builtin in _BUILTINS}
_BY_NAME = {
    name: builtin.objective
    for builtin in _BUILTINS
    for name in (builtin.objective.name, *builtin.aliases.split())
} | dict.fromkeys(RMSE_NAMES, regression.regression)

PARAMETER_ALIASES = {
    "unbalance": "is_unbalance",
    "unbalanced_sets": "is_unbalance",
    "quantile_alpha": "alpha",
}
PARAMETER_DEFAULTS = {
    name: value for builtin in _BUILTINS for name, value in builtin.objective.params.items()
}


def _ascend_inside(values: Any) -> Any:
    return np.ndim(values) == 1 and len(values) > 0 and (np.diff([0, *values, 1]) > 0).all()


_ABOVE_ZERO = "a number above 0", lambda value: 0 < value < np.inf
_FLAG = "True or False", lambda value: value in (True, False)
_VALID_PARAMETERS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "quantile.alpha": ("a number between 0 and 1", lambda value: 0 < value < 1),
    "focal.alpha": ("a number between 0 and 1", lambda value: 0 < value < 1),
    "gamma": ("a number of at least 0", lambda value: 0 <= value < np.inf),
    "quantiles": ("ascending numbers between 0 and 1", _ascend_inside),
    "tweedie_variance_power": ("at least 1 and below 2", lambda value: 1 <= value < 2),
    "label_gain": ("a list of numbers", lambda value: np.isfinite(value).all() and len(value)),
    "is_unbalance": _FLAG,
    "lambdarank_norm": _FLAG,
}


def objective_named(name: str) -> Objective:
    if name.lower() in _BY_NAME:
        return _BY_NAME[name.lower()]
    nearest = difflib.get_close_matches(name.lower(), _BY_NAME, n=1, cutoff=0.0)[0]
    raise ValueError(
        f"Unknown objective {name!r}. Did you mean {nearest!r}? "
        "You can write any other with @bj.loss."
    )


def builtin_of(objective: Any) -> Builtin | None:
    return _BY_FUNCTION.get(objective.function) if isinstance(objective, Objective) else None


def check_parameters(owner: str, params: dict[str, Any]) -> None:
    """Check the parameters of a built-in objective or metric."""
    for name, value in params.items():
        rule = _VALID_PARAMETERS.get(f"{owner}.{name}") or _VALID_PARAMETERS.get(name, _ABOVE_ZERO)
        try:
            is_valid = bool(rule[1](value))
        except (TypeError, ValueError):
            is_valid = False
        if not is_valid:
            raise ValueError(f"Parameter {name!r} of {owner!r} must be {rule[0]}, not {value!r}.")


def require_labels(targets: Targets, labels: Labels, owner: str) -> None:
    assert targets.label is not None
    valid = labels.are_valid(targets.label)
    if not valid.all():
        row = int(valid.argmin())
        number = row if targets.row_numbers is None else targets.row_numbers[row]
        raise ValueError(
            f"{owner!r} needs labels that are {labels.description}, but row {number} has "
            f"{targets.label[row]:g}. Recode the labels, or choose another objective or metric."
        )


def require_relevance(targets: Targets, label_gain: Any, owner: str) -> None:
    if targets.group is None:
        raise ValueError(f"{owner!r} needs the queries' sizes. Pass them as Dataset(..., group=).")
    description = f"whole numbers from 0 to {len(label_gain) - 1} (see label_gain)"
    require_labels(
        targets, Labels(description, lambda y: np.isin(y, range(len(label_gain)))), owner
    )


def adapt(
    objective: Objective, targets: Targets, comm: Communicator = SINGLE_WORKER
) -> tuple[Objective, Targets]:
    """Check a built-in against its data, and settle whatever depends on that data."""
    builtin = builtin_of(objective)
    if builtin is None:
        return objective, targets
    label, params = targets.label, objective.params
    assert label is not None
    if label.ndim == 2:
        if builtin.objective is regression.regression:
            return regression.multi_regression, targets
        raise ValueError(
            f"{objective.name!r} needs one label per row, not a label of shape {label.shape}."
        )
    check_parameters(objective.name, params)
    if builtin.labels:
        require_labels(targets, builtin.labels, objective.name)
    if "label_gain" in params:
        require_relevance(targets, params["label_gain"], objective.name)
    if "event" in objective._arguments and not np.isin(targets.extra.get("event", 0), (0, 1)).all():
        raise ValueError("extra['event'] must be 1 where the event was observed and 0 elsewhere.")

    if builtin.objective is survival.cox and targets.weight is not None:
        weighted = survival.weighted_cox.with_params()
        weighted.name = objective.name
        return weighted, replace(targets, extra={**targets.extra, "weight": targets.weight})
    if params.get("is_unbalance"):
        if params["scale_pos_weight"] != 1:
            raise ValueError("is_unbalance and scale_pos_weight both weigh the classes. Keep one.")
        sizes = np.maximum(1, comm.allreduce(np.bincount(label > 0, minlength=2)))
        weight = (sizes.max() / sizes)[(label > 0).astype(np.intp)]
        weight *= 1.0 if targets.weight is None else targets.weight
        return objective, replace(targets, weight=read_only(weight))
    return objective, targets
