"""Evaluating metrics on the validation sets after each round."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._warn import warn
from boostjit.config import TrainConfig
from boostjit.data.dataset import Dataset, contents_of
from boostjit.data.targets import Targets
from boostjit.data.training_data import TrainingData
from boostjit.gbdt.trainer import RoundTrainer
from boostjit.metrics.custom import list_functions, wrap_metric
from boostjit.metrics.spec import EvalSet, MetricSpec, Scorer
from boostjit.objectives.bound import errors_in_round
from boostjit.objectives.optional_columns import warn_if_column_is_missing


class Result(NamedTuple):
    """One metric on one set: an item of `CallbackEnv.evaluation_result_list`."""

    dataset_name: str
    metric_name: str
    metric_value: float
    maximize: bool

    @property
    def metric_std_dev(self) -> None:
        """None, since only `cv` has one. LightGBM's callbacks read it."""

    def is_cv_result(self) -> bool:
        return False


class _BoundMetric(NamedTuple):
    dataset_name: str
    scorer: Scorer
    scores: Array  # the set's live raw scores


def collect_metrics(config: TrainConfig, feval: Any) -> list[MetricSpec]:
    """Return the metrics that the parameters name, followed by those in `feval`."""
    # As in LightGBM, a LightGBM-style metric gets the raw scores of a LightGBM-style objective.
    sees_raw_scores = config.objective.is_lightgbm_style
    custom = [wrap_metric(each, sees_raw_scores=sees_raw_scores) for each in list_functions(feval)]
    return [*config.metrics, *custom]


class Evaluator:
    """Evaluates every metric on every set, at the trainer's current scores.

    On a cluster, a set is None on a worker that has none of its rows.
    """

    def __init__(
        self, trainer: RoundTrainer, sets: Mapping[str, Dataset | None], metrics: list[MetricSpec]
    ) -> None:
        self._trainer = trainer
        self._metrics: list[_BoundMetric] = []
        for name, dataset in sets.items():
            self._add_set(name, dataset, metrics)

    def _add_set(self, name: str, dataset: Dataset | None, metrics: list[MetricSpec]) -> None:
        forest = self._trainer.forest
        if dataset is not None and forest.uses_offset and dataset.get_init_score() is None:
            warn(
                f"The training set has an init_score, but {name!r} has none, so it is scored "
                "without that offset. Give it one too."
            )
        rows = EvalSet(
            dataset=dataset,
            targets=Targets(np.empty(0)) if dataset is None else TrainingData(dataset).targets,
            link=forest.link,
            has_declared_link=self._trainer.config.objective.link is not None,
            pool=self._trainer.pool,
            objective=self._trainer.config.objective,
        )
        if dataset is not None:
            warn_if_column_is_missing(forest.optional_column, rows.targets.extra, repr(name))
        for metric in metrics:
            scorer = metric.bind(rows)
            if metric.works_on_groups and dataset is not None and not rows.targets.has_groups:
                self._warn_if_trained_with_groups(name, metric)
            if dataset is None:
                scores = np.empty((forest.num_outputs, 0))
            else:
                scores = self._trainer.scores_of(dataset)
            self._metrics.append(_BoundMetric(name, scorer, scores))

    def _warn_if_trained_with_groups(self, name: str, metric: MetricSpec) -> None:
        if contents_of(self._trainer.dataset).row_values.has_groups:
            warn(
                f"The training set has groups, but {name!r} has none, so `{metric.name}` scores it "
                "as one group. Give it a group_id too (eval_group_id in an estimator's fit)."
            )

    def evaluate(self) -> list[Result]:
        """Return the results by set and then by metric. A repeated name gets a suffix like "_2"."""
        if not self._metrics:
            return []
        results: dict[tuple[str, str], Result] = {}
        with errors_in_round(self._trainer.forest.num_rounds):
            for dataset_name, scorer, scores in self._metrics:
                for score in scorer(scores):
                    name = score.name
                    copies = 1
                    while (dataset_name, name) in results:
                        copies += 1
                        name = f"{score.name}_{copies}"
                    result = Result(dataset_name, name, score.value, score.higher_is_better)
                    results[dataset_name, name] = result
        return list(results.values())
