"""The metrics of `compare`, each of which must mean the same for every candidate."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from boostjit._errors import InputTypeError
from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit._warn import warn
from boostjit.boosting.booster import Booster
from boostjit.boosting.compare_columns import ScoreMeaning, find_meaning
from boostjit.boosting.compare_distributions import (
    is_other_family,
    with_scoring_rules,
    with_shared_censoring,
)
from boostjit.boosting.model import state_of
from boostjit.config import TrainConfig
from boostjit.data.dataset import Dataset, contents_of
from boostjit.data.targets import Targets
from boostjit.data.training_data import TrainingData
from boostjit.display.text import format_call
from boostjit.distributions.catalog import predicts_parameters
from boostjit.metrics.builtin import BuiltinMetric
from boostjit.metrics.catalog import metric_named
from boostjit.metrics.custom import ArrayMetric, LossMetric, wrap_metric
from boostjit.metrics.distributional import as_point_model, has_parameters, point_predictions
from boostjit.metrics.scoring_rules import ScoringRule
from boostjit.metrics.spec import EvalSet, MetricSpec, MetricValue
from boostjit.objectives import catalog
from boostjit.objectives.links import apply_inverse_link
from boostjit.objectives.optional_columns import EVENT

OTHER_COLUMNS = ("rounds", "fit_time")
# For each link, a metric that favours no candidate's own loss.
_NEUTRAL_METRICS = {"identity": "l2", "logit": "binary_logloss", "softmax": "multi_logloss"}


class SharedMetrics:
    """The `requested` metrics, or else all candidates' own, without duplicates."""

    def __init__(
        self, requested: Any, configs: list[TrainConfig], targets: Targets, has_classes: bool
    ) -> None:
        self._targets = targets
        self._assumed_link = _assume_link(configs, targets.label, has_classes)
        # A candidate's own metric needn't suit the others, but a requested one must.
        self._must_suit_all = requested is not None
        if requested is None:
            metrics = [metric for config in configs for metric in config.metrics]
            if not any(isinstance(metric, BuiltinMetric) for metric in metrics):
                metrics.insert(0, metric_named(_NEUTRAL_METRICS[self._assumed_link]))
            metrics = with_scoring_rules(metrics, configs)
        else:
            metrics = _parse_requested(requested, configs)
        metrics = with_shared_censoring(metrics, configs, targets)
        distinct = {(each.name, repr(each.params), each.variant): each for each in metrics}
        self._metrics = list(distinct.values())
        # A metric that occurs with several parameter values shows them in its title.
        settings = {(name, params) for name, params, _ in distinct}
        self._num_settings = Counter(name for name, _ in settings)

    def evaluate(
        self, config: TrainConfig, models: list[Booster], tests: Iterable[Dataset]
    ) -> list[dict[str, float]]:
        """Return every metric of one candidate on each fold, by the title of its column."""
        meaning = find_meaning(config.objective, self._targets)
        applicable = [self._applies(metric, meaning, config) for metric in self._metrics]
        return [
            self._evaluate_fold(config, model, test, applicable)
            for model, test in zip(models, tests, strict=True)
        ]

    def _applies(self, metric: MetricSpec, meaning: ScoreMeaning, config: TrainConfig) -> bool:
        """Tell whether to show `metric` for a model whose scores have this meaning."""
        if isinstance(metric, LossMetric):
            if is_other_family(metric.objective, config.objective):
                return False
            return find_meaning(metric.objective, self._targets).can_score(meaning)
        if isinstance(metric, ScoringRule):
            return True
        if predicts_parameters(config.objective) and EVENT not in meaning.columns:
            return True  # the distribution's mean allows for the columns
        if not meaning.columns or not isinstance(metric, BuiltinMetric):
            return True  # the user's own function may allow for the columns
        if self._must_suit_all:
            warn(
                f"The metric {metric.name!r} compares predictions with the labels, but "
                f"`{config.objective.name}` also reads {sorted(meaning.columns)} from `extra`. If "
                "that is an exposure, an offset or censoring, this score misleads: use a "
                "@bj.metric that reads it too."
            )
        return self._must_suit_all

    def _evaluate_fold(
        self, config: TrainConfig, model: Booster, test: Dataset, applicable: list[bool]
    ) -> dict[str, float]:
        table = contents_of(test).table
        raw = model.predict(table, raw_score=True, init_score=test.get_init_score())
        raw = np.array(raw.T, order="C", ndmin=2)
        values: dict[str, float] = {}
        with ThreadPool(config.settings.thread_count) as pool:
            rows = EvalSet(
                dataset=test,
                targets=TrainingData(test).targets,
                link=state_of(model).forest.link,
                has_declared_link=config.objective.link is not None,
                pool=pool,
                objective=config.objective,
            )
            for metric, applies in zip(self._metrics, applicable, strict=True):
                params = metric.params if self._num_settings[metric.name] > 1 else {}
                scores = self._score(metric, rows, raw) if applies else _no_score(metric)
                for score in scores:
                    title = format_call(score.name, params)
                    while title in values or title in OTHER_COLUMNS:
                        title += "'"
                    values[title] = score.value
        return values

    def _score(self, metric: MetricSpec, rows: EvalSet, raw: Array) -> list[MetricValue]:
        # A LightGBM-style metric expects the raw scores of an objective without a link.
        if not rows.has_declared_link and not isinstance(metric, ArrayMetric):
            rows = rows.with_link(self._assumed_link)
        if isinstance(metric, LossMetric):
            return self._score_loss(metric, rows, raw)
        try:
            scorer = metric.bind(rows)
        except ValueError:  # it doesn't suit this model's outputs
            if self._must_suit_all:
                raise
            return _no_score(metric)
        return scorer(raw)

    def _score_loss(self, metric: LossMetric, rows: EvalSet, raw: Array) -> list[MetricValue]:
        """Evaluate a loss, or return NaN if this model's raw scores mean something else."""
        loss = metric.objective
        num_class = len(raw) if loss.has_output_per_class and len(raw) > 1 else None
        num_outputs = loss.count_outputs(rows.targets, num_class)
        link = (
            catalog.link_of(loss, num_outputs) if loss.link else (self._assumed_link,) * num_outputs
        )
        if link == ("identity",) and has_parameters(rows) and not loss.support:
            return metric.bind(as_point_model(rows))(point_predictions(rows, raw))
        if num_outputs == len(raw) and set(link) == {"identity"}:
            # Such a loss reads predictions, from any model.
            raw = apply_inverse_link(rows.link, raw)
        elif link != rows.link:
            return _no_score(metric)
        return metric.bind(rows)(raw)


def _no_score(metric: MetricSpec) -> list[MetricValue]:
    return [MetricValue(metric.name, math.nan, False)]


def _assume_link(configs: list[TrainConfig], label: Array, has_classes: bool) -> str:
    """Return the link to apply for an objective that declares none."""
    if not has_classes:
        return "identity"
    if label.max() > 1 or any(config.objective.link == "softmax" for config in configs):
        return "softmax"
    return "logit"


def _parse_requested(requested: Any, configs: list[TrainConfig]) -> list[MetricSpec]:
    items = requested.split(",") if isinstance(requested, str) else requested
    metrics: list[MetricSpec] = []
    for item in items if isinstance(items, Sequence) else [items]:
        if isinstance(item, str):
            metrics += _metrics_named(item.strip(), configs)
        elif callable(item):
            metrics.append(wrap_metric(item))
        else:
            raise InputTypeError(f"A metric must be a name or a function, not {item!r}.")
    return metrics


def _metrics_named(name: str, configs: list[TrainConfig]) -> list[MetricSpec]:
    """Return the candidates' own metrics of this name, or else the built-in one."""
    own = [metric for config in configs for metric in config.metrics if metric.name == name]
    if name == "nll" and any(config.objective.support for config in configs):
        own = []  # a density of that name would score only its own candidate
    first = configs[0]
    return own or [metric_named(name).configured(first.metric_params, first.settings.eval_at)]
