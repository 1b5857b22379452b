"""Choosing the metrics of `compare` where some candidates predict distributions."""

from dataclasses import replace

from boostjit.config import TrainConfig
from boostjit.data.targets import Targets
from boostjit.distributions.catalog import has_distribution, predicts_parameters
from boostjit.metrics.catalog import metric_named
from boostjit.metrics.custom import LossMetric
from boostjit.metrics.scoring_rules import ScoringRule, reads_censoring
from boostjit.metrics.spec import MetricSpec
from boostjit.objectives.catalog import builtin_of
from boostjit.objectives.spec import ObjectiveSpec

# Programs read the column with these objectives' own loss, so it stays unless a candidate has
# another family of distributions.
_WITH_OWN_COLUMN = ("gaussian", "multi_quantile")


def with_scoring_rules(metrics: list[MetricSpec], configs: list[TrainConfig]) -> list[MetricSpec]:
    """Add `nll` and `crps` if they apply, in the place of a column for each family's own loss."""
    families = [config.objective for config in configs if predicts_parameters(config.objective)]
    if not families:
        return metrics
    rules: list[MetricSpec] = [metric_named("nll"), metric_named("crps")]
    if all(family.name in _WITH_OWN_COLUMN and builtin_of(family.source) for family in families):
        return metrics + rules
    return rules + [metric for metric in metrics if not _is_density(metric)]


def _is_density(metric: MetricSpec) -> bool:
    return isinstance(metric, LossMetric) and has_distribution(metric.objective)


def with_shared_censoring(
    metrics: list[MetricSpec], configs: list[TrainConfig], targets: Targets
) -> list[MetricSpec]:
    """Score all candidates on censored labels if any is trained on them."""
    if not any(reads_censoring(config.objective, targets.extra) for config in configs):
        return metrics
    return [
        replace(metric, assumes_censoring=True) if isinstance(metric, ScoringRule) else metric
        for metric in metrics
    ]


def is_other_family(loss: ObjectiveSpec, model: ObjectiveSpec) -> bool:
    """Tell whether `loss` would misread the model's parameters, though their links may agree."""
    if loss.support is None or not predicts_parameters(model):
        return False
    return loss.source.function is not model.source.function
