"""The built-in metrics by name."""

import difflib
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from boostjit.metrics import pointwise
from boostjit.metrics.metric import Metric
from boostjit.objectives.builtin.ranking import LABEL_GAIN
from boostjit.objectives.catalog import BINARY, NOT_NEGATIVE, POSITIVE, PROBABILITIES, Labels

SWITCHED_OFF = ("none", "null", "na", "custom")


class BuiltinMetric(NamedTuple):
    name: str
    aliases: str
    rows: Metric | None = None  # None for the metrics of `ordering`
    link: str | None = None  # assumed when the objective names none
    labels: Labels | None = None
    finish: Callable[[float], float] = float

    @property
    def params(self) -> dict[str, Any]:
        if self.rows is not None:
            return self.rows.params
        return {"label_gain": LABEL_GAIN} if self.name in ("ndcg", "map") else {}


_METRICS = (
    BuiltinMetric("l2", "mean_squared_error mse regression_l2 regression", pointwise.l2),
    BuiltinMetric("rmse", "root_mean_squared_error l2_root", pointwise.l2, finish=math.sqrt),
    BuiltinMetric("r2", "", pointwise.l2),
    BuiltinMetric("l1", "mean_absolute_error mae regression_l1", pointwise.l1),
    BuiltinMetric("huber", "", pointwise.huber),
    BuiltinMetric("fair", "", pointwise.fair),
    BuiltinMetric("quantile", "", pointwise.quantile),
    BuiltinMetric("mape", "mean_absolute_percentage_error", pointwise.mape),
    BuiltinMetric("poisson", "", pointwise.poisson, None, NOT_NEGATIVE),
    BuiltinMetric("gamma", "", pointwise.gamma, None, NOT_NEGATIVE),
    BuiltinMetric("gamma_deviance", "", pointwise.gamma_deviance, None, POSITIVE),
    BuiltinMetric("tweedie", "", pointwise.tweedie, None, NOT_NEGATIVE),
    BuiltinMetric("binary_logloss", "binary logloss", pointwise.binary_logloss, "logit", BINARY),
    BuiltinMetric("binary_error", "error", pointwise.binary_error, "logit", BINARY),
    BuiltinMetric("cross_entropy", "xentropy", pointwise.cross_entropy, "logit", PROBABILITIES),
    BuiltinMetric("kullback_leibler", "kldiv", pointwise.kullback_leibler, "logit", PROBABILITIES),
    BuiltinMetric(
        "multi_logloss",
        "multiclass softmax multiclassova multiclass_ova ova ovr mlogloss",
        pointwise.multi_logloss,
        "softmax",
    ),
    BuiltinMetric("multi_error", "merror", pointwise.multi_error, "softmax"),
    BuiltinMetric("auc", ""),
    BuiltinMetric("auc_mu", "", link="softmax"),
    BuiltinMetric("average_precision", "aucpr"),
    BuiltinMetric("ndcg", "lambdarank"),
    BuiltinMetric("map", "mean_average_precision"),
)
_BY_NAME = {name: each for each in _METRICS for name in (each.name, *each.aliases.split())}


def metric_named(name: str) -> BuiltinMetric:
    if name.lower() in _BY_NAME:
        return _BY_NAME[name.lower()]
    nearest = difflib.get_close_matches(name.lower(), _BY_NAME, n=1, cutoff=0.0)[0]
    raise ValueError(
        f"Unknown metric {name!r}. Did you mean {nearest!r}? "
        "You can write any other with @bj.metric."
    )
