"""The built-in objectives by name, the labels that each accepts, and their variants."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit._parallel import SINGLE_WORKER, Communicator
from boostjit.data.targets import Targets, read_only
from boostjit.objectives.builtin import (
    classification,
    continuous,
    discrete,
    ranking,
    regression,
    scaled,
    survival,
)
from boostjit.objectives.links import Link, scaled_logit
from boostjit.objectives.objective import Objective, objective_spec
from boostjit.objectives.parameter_rules import check_parameters
from boostjit.objectives.spec import DecoratedSpec, ObjectiveSpec
from boostjit.params import MAX_OUTPUTS, parsers
from boostjit.params.spelling import did_you_mean


class LabelRule(NamedTuple):
    """Which labels an objective or a metric accepts."""

    description: str
    are_valid: Callable[[Array], Array]


def _are_binary(label: Array) -> Array:
    """Accept 0 and 1, or else −1 and 1."""
    negative = 0 if (label == 0).any() else -1
    return np.asarray((label == 1) | (label == negative))


BINARY = LabelRule("0 or 1", _are_binary)
PROBABILITIES = LabelRule("from 0 to 1", lambda y: (y >= 0) & (y <= 1))
NOT_NEGATIVE = LabelRule("0 or more", lambda y: y >= 0)
POSITIVE = LabelRule("above 0", lambda y: y > 0)
PROPORTIONS = LabelRule("strictly between 0 and 1", lambda y: (y > 0) & (y < 1))
COUNTS = LabelRule("whole numbers of 0 or more", lambda y: (y >= 0) & (y == np.floor(y)))
RELEVANCE = LabelRule("whole numbers from 0 to 1000", lambda y: np.isin(y, range(1001)))


class Builtin(NamedTuple):
    """A built-in objective's entry in the catalog."""

    objective: Objective
    aliases: str = ""  # separated by spaces
    metric: str | None = None  # the default metric; None means the loss itself
    labels: LabelRule | None = None
    optional_column: str | None = None  # a parameter that a column of `extra` replaces, if present
    step_factor: float = 1.0  # of the learning rate, unless `output_params` sets an output's own
    stump_outputs: tuple[int, ...] = ()  # their trees have one split, unless `output_params` says


# As LightGBM damps Poisson's steps, so that a learning rate carries over between count families.
_COUNT_STEP_FACTOR = 0.5


_BUILTINS = (
    Builtin(
        regression.regression,
        "regression_l2 l2 mean_squared_error mse reg:squarederror reg:linear",
        "l2",
    ),
    Builtin(regression.regression_l1, "l1 mean_absolute_error mae reg:absoluteerror", "l1"),
    Builtin(regression.huber, metric="huber"),
    Builtin(regression.fair, metric="fair"),
    Builtin(regression.mape, "mean_absolute_percentage_error", "mape"),
    Builtin(regression.quantile, "reg:quantileerror", "quantile"),
    Builtin(regression.multi_quantile),
    Builtin(regression.poisson, "count:poisson", "poisson", NOT_NEGATIVE),
    Builtin(regression.gamma, "reg:gamma", "gamma", NOT_NEGATIVE),
    Builtin(regression.tweedie, "reg:tweedie", "tweedie", NOT_NEGATIVE),
    Builtin(regression.gaussian),
    Builtin(continuous.student_t),
    Builtin(continuous.lognormal, labels=POSITIVE),
    Builtin(continuous.gamma_distribution, labels=POSITIVE),
    Builtin(continuous.beta, labels=PROPORTIONS),
    Builtin(continuous.weibull, labels=POSITIVE, optional_column="event"),
    Builtin(
        discrete.negative_binomial,
        labels=COUNTS,
        optional_column="exposure",
        step_factor=_COUNT_STEP_FACTOR,
    ),
    # Zeros say little about which of the two outputs caused them, so deep trees for both overfit.
    Builtin(
        discrete.zero_inflated_poisson,
        labels=COUNTS,
        optional_column="exposure",
        step_factor=_COUNT_STEP_FACTOR,
        stump_outputs=(1,),
    ),
    Builtin(discrete.ordinal),
    Builtin(classification.binary, "binary:logistic", "binary_logloss", BINARY),
    Builtin(classification.cross_entropy, "xentropy reg:logistic", "cross_entropy", PROBABILITIES),
    Builtin(
        classification.cross_entropy_lambda,
        "xentlambda",
        "cross_entropy_lambda",
        PROBABILITIES,
        optional_column="exposure",
    ),
    Builtin(classification.focal, labels=BINARY),
    Builtin(classification.multiclass, "softmax multi:softprob", "multi_logloss"),
    Builtin(classification.multiclassova, "multiclass_ova ova ovr", "multi_logloss"),
    Builtin(survival.aft, labels=POSITIVE),
    Builtin(survival.cox),
    Builtin(ranking.lambdarank, "rank:ndcg", "ndcg"),
    Builtin(ranking.rank_pairwise, "rank:pairwise", "ndcg"),
    Builtin(ranking.rank_xendcg, "xendcg xe_ndcg xe_ndcg_mart xendcg_mart", "ndcg", RELEVANCE),
)
RMSE_NAMES = ("rmse", "l2_root", "root_mean_squared_error")  # the same loss, another metric
_BY_FUNCTION = {builtin.objective.function: builtin for builtin in _BUILTINS}
# What a built-in switches to if it is given class weights, and if it is given `sigmoid`.
_WEIGHTED_VARIANTS = {classification.multiclassova: classification.weighted_multiclassova}
_SCALED_VARIANTS = {
    classification.binary: scaled.scaled_binary,
    classification.multiclassova: scaled.scaled_multiclassova,
    ranking.lambdarank: scaled.scaled_lambdarank,
}
_BY_FUNCTION |= {
    variant.function: _BY_FUNCTION[plain.function]
    for plain, variant in (*_WEIGHTED_VARIANTS.items(), *_SCALED_VARIANTS.items())
}
_BY_NAME = {
    name: builtin.objective
    for builtin in _BUILTINS
    for name in (builtin.objective.name, *builtin.aliases.split())
} | dict.fromkeys(RMSE_NAMES, regression.regression)

# Other libraries' objectives that are spelt much like one of ours, but are other losses.
_LOOKALIKES = ("reg:squaredlogerror", "binary:logitraw")

# As in LightGBM, these names stand for no metric, or for an objective that is given as a function.
_NO_NAME = ("none", "null", "na", "custom")
NO_FUNCTION_MESSAGE = (
    "The objective is 'custom' or 'none', which stands for a function of your own, but no function "
    "was given. Pass it as the objective, or as fobj= to train, cv or update; or name a built-in "
    "objective. A model file holds no code, so refit needs objective= again."
)

PARAMETER_ALIASES = {
    "unbalance": "is_unbalance",
    "unbalanced_sets": "is_unbalance",
    "quantile_alpha": "alpha",
}
CLASS_WEIGHT_PARAMETERS = ("is_unbalance", "scale_pos_weight")
PARAMETER_DEFAULTS: dict[str, Any] = {
    name: value
    for builtin in _BUILTINS
    for name, value in builtin.objective.params.items()
    if name != builtin.optional_column
} | {"sigmoid": 1.0, "multi_error_top_k": 1, "auc_mu_weights": ()}


def is_no_name(value: Any) -> bool:
    """Tell whether `value` is one of the names that select no built-in objective or metric."""
    return isinstance(value, str) and value.lower() in _NO_NAME


def objective_named(name: str) -> Objective:
    """Return the built-in objective with this name or alias."""
    key = name.strip().lower()
    if key in _BY_NAME:
        return _BY_NAME[key]
    if is_no_name(key):
        raise InputError(NO_FUNCTION_MESSAGE)
    suggestion = None if key in _LOOKALIKES else did_you_mean(key, _BY_NAME)
    names = ", ".join(builtin.objective.name for builtin in _BUILTINS)
    advice = suggestion or f"The built-in ones are {names}."
    raise InputError(f"Unknown objective {name!r}. {advice} You can write any other with @bj.loss.")


def builtin_of(objective: Any) -> Builtin | None:
    """Return the catalog's entry for a built-in `Objective`, and None for anything else."""
    return _BY_FUNCTION.get(objective.function) if isinstance(objective, Objective) else None


def up_to_date(objective: Objective) -> Objective:
    """Return a built-in from an older release's pickle with the `support` that it has now."""
    builtin = builtin_of(objective)
    if builtin is None or builtin.objective.support is None or "support" in vars(objective):
        return objective
    return builtin.objective.with_params(**objective.params)


def variant_for(objective: ObjectiveSpec, params: Mapping[str, Any]) -> ObjectiveSpec:
    """Return the variant of a built-in that `params` asks for, or else `objective`."""
    builtin = builtin_of(objective.source)
    if builtin is None:
        return objective
    given = {PARAMETER_ALIASES.get(key, key): value for key, value in params.items()}

    def changes(name: str) -> bool:
        value = given.get(name)
        return not parsers.is_empty(value) and not parsers.spells(value, PARAMETER_DEFAULTS[name])

    variant = _SCALED_VARIANTS.get(builtin.objective) if changes("sigmoid") else None
    if variant is None and any(map(changes, CLASS_WEIGHT_PARAMETERS)):
        variant = _WEIGHTED_VARIANTS.get(builtin.objective)
    if variant is None:
        return objective
    variant = copy.copy(variant.with_params(**objective.params))
    variant.__name__ = variant.name = objective.name
    return objective_spec(variant)


def link_of(objective: ObjectiveSpec, num_outputs: int) -> Link:
    """Return each output's link, with the factor `sigmoid` if a built-in classifier has one."""
    if objective.link == "logit" and "sigmoid" in objective.params and builtin_of(objective.source):
        return (scaled_logit(objective.params["sigmoid"]),) * num_outputs
    return objective.link_for(num_outputs)


def require_labels(targets: Targets, rule: LabelRule, owner: str) -> None:
    """Refuse labels that break `rule`, and name the first such row."""
    is_valid = rule.are_valid(targets.label)
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise InputError(
            f"{owner!r} needs labels that are {rule.description}, but row "
            f"{targets.row_number(row)} has {targets.label[row]:g}. Recode the labels, or choose "
            "another objective or metric."
        )


def _require_queries(targets: Targets, owner: str) -> None:
    if targets.group is None:
        raise InputError(
            f"{owner!r} needs the queries' sizes, as Dataset(..., group=), or each row's query, "
            "as group_id=."
        )


def require_relevance(targets: Targets, label_gain: Any, owner: str) -> None:
    """Refuse ranking data without queries, or with labels that `label_gain` doesn't cover."""
    _require_queries(targets, owner)
    description = f"whole numbers from 0 to {len(label_gain) - 1} (see label_gain)"
    rule = LabelRule(description, lambda y: np.isin(y, range(len(label_gain))))
    require_labels(targets, rule, owner)


def adapt(
    objective: ObjectiveSpec, targets: Targets, comm: Communicator = SINGLE_WORKER
) -> tuple[ObjectiveSpec, Targets]:
    """Validate a built-in against its data, and return the variant and the weights to train with.

    Any other objective is returned as it is.
    """
    builtin = builtin_of(objective.source)
    if builtin is None:
        return objective, targets
    targets.require_finite_label(objective.name)
    if targets.label.ndim == 2:
        if builtin.objective is regression.regression:
            return objective_spec(regression.multi_regression), targets
        raise InputError(
            f"{objective.name!r} needs one label per row, not a label of shape "
            f"{targets.label.shape}."
        )
    if builtin.objective is classification.cross_entropy_lambda:
        targets = weights_as_exposure(targets)
    objective = with_optional_column(objective, targets.extra)
    _validate(builtin, objective, targets)

    if builtin.objective is survival.cox and targets.weight is not None:
        weighted_cox = copy.copy(survival.weighted_cox)
        weighted_cox.name = objective.name
        extra = {**targets.extra, "weight": targets.weight}
        return objective_spec(weighted_cox), replace(targets, extra=extra)
    if "class_weights" in objective.params:
        class_weights = _one_vs_all_weights(objective.params, targets, comm)
        return objective_spec(objective.source.with_params(class_weights=class_weights)), targets
    if objective.params.get("is_unbalance"):
        return objective, replace(targets, weight=_balanced_weights(targets, comm))
    return objective, targets


def weights_as_exposure(targets: Targets) -> Targets:
    """Return the targets as `cross_entropy_lambda` reads them: with weights only as exposures."""
    if targets.weight is None:
        return targets
    return replace(targets, weight=None, extra={**targets.extra, "exposure": targets.weight})


def with_optional_column(objective: ObjectiveSpec, extra: Mapping[str, Array]) -> ObjectiveSpec:
    """Return a built-in that reads its optional column, if `extra` has it, or else `objective`."""
    builtin = builtin_of(objective.source)
    name = builtin.optional_column if builtin else None
    if name is None or name not in extra or not isinstance(objective, DecoratedSpec):
        return objective
    return objective.with_column(name)


def check_columns(objective: ObjectiveSpec, extra: Mapping[str, Array]) -> None:
    """Validate those columns of `extra` that a built-in objective reads."""
    if "event" in objective.extra_names and "event" not in extra:
        raise InputError(
            f"`{objective.name}` reads the column 'event', which this data lacks. Pass "
            "extra={'event': ...}, with 1 where the event was observed and 0 for a censored row."
        )
    if "event" in objective.extra_names and not np.isin(extra["event"], (0, 1)).all():
        raise InputError("extra['event'] must be 1 where the event was observed and 0 elsewhere.")
    if "exposure" in objective.extra_names:
        exposure = extra["exposure"]
        is_valid = (exposure > 0) & (exposure < np.inf)
        if not is_valid.all():
            raise InputError(
                f"extra['exposure'] must be finite and above 0, not {exposure[~is_valid][0]:g}. "
                "Drop the rows without exposure."
            )


def _validate(builtin: Builtin, objective: ObjectiveSpec, targets: Targets) -> None:
    check_parameters(objective.name, objective.params)
    if objective.params.get("is_unbalance") and objective.params["scale_pos_weight"] != 1:
        raise InputError("is_unbalance and scale_pos_weight both weigh the classes. Keep one.")
    if builtin.metric == "ndcg":
        _require_queries(targets, objective.name)
    if builtin.labels:
        require_labels(targets, builtin.labels, objective.name)
    if "label_gain" in objective.params:
        require_relevance(targets, objective.params["label_gain"], objective.name)
    check_columns(objective, targets.extra)


def _balanced_weights(targets: Targets, comm: Communicator) -> Array:
    """Return the rows' weights, with the rarer class scaled up to the size of the other."""
    is_positive = targets.label > 0
    class_sizes = np.maximum(1, comm.allreduce(np.bincount(is_positive, minlength=2)))
    weight = (class_sizes.max() / class_sizes)[is_positive.astype(np.intp)]
    if targets.weight is not None:
        weight *= targets.weight
    return read_only(weight)


def _one_vs_all_weights(params: dict[str, Any], targets: Targets, comm: Communicator) -> Array:
    """Return for every possible class the weights of the other classes' rows and of its own."""
    if not params["is_unbalance"]:
        return np.tile([1.0, params["scale_pos_weight"]], (MAX_OUTPUTS, 1))
    # Labels that aren't classes are reported once the number of classes is known.
    classes = targets.label.clip(0, MAX_OUTPUTS - 1).astype(np.intp)
    own_sizes = comm.allreduce(np.bincount(classes, minlength=MAX_OUTPUTS))
    sizes = np.column_stack([own_sizes.sum() - own_sizes, own_sizes])
    sizes[sizes.min(axis=1) == 0] = 1  # with only one side, there is nothing to balance
    return np.asarray(sizes.max(axis=1, keepdims=True) / sizes)
