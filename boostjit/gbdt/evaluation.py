"""Scoring the validation sets after each round."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from boostjit._warn import warn
from boostjit.config import TrainConfig
from boostjit.data.dataset import Dataset
from boostjit.metrics import scorers
from boostjit.metrics.metric import Metric
from boostjit.objectives.bound import naming_the_round
from boostjit.objectives.objective import Objective
from boostjit.preset.averaging import Learner


class Result(NamedTuple):
    """An item of `CallbackEnv.evaluation_result_list`."""

    dataset_name: str
    metric_name: str
    metric_value: float
    maximize: bool


class Evaluator:
    def __init__(
        self, trainer: Learner, sets: dict[str, Dataset], feval: Any, *, first_only: bool = False
    ) -> None:
        self.trainer = trainer
        functions, count = as_functions(feval), 1 if first_only else None
        for name, data in sets.items():
            if trainer.forest.uses_offset and data.get_init_score() is None:
                warn(
                    f"The training set has an init_score, but {name!r} has none, so it is scored "
                    "without that offset. Give it one too."
                )
        self._scorers = [
            (name, scorer, trainer.scores_of(data))
            for name, data in sets.items()
            for scorer in scorers_for(trainer.config, trainer, data, functions)[:count]
        ]

    def evaluate(self) -> list[Result]:
        if not self._scorers:
            return []
        results: dict[tuple[str, str], Result] = {}
        with naming_the_round(self.trainer.forest.num_rounds):
            for name, scorer, raw in self._scorers:
                for score in scorer(raw):
                    title, copies = score.name, 1
                    while (name, title) in results:  # two metrics of one name must both be seen
                        copies += 1
                        title = f"{score.name}_{copies}"
                    results[name, title] = Result(name, title, score.value, score.higher_is_better)
        return list(results.values())


def as_functions(feval: Any) -> list[Any]:
    functions = [] if feval is None else list(feval) if isinstance(feval, Sequence) else [feval]
    if not all(map(callable, functions)):
        raise TypeError(
            "feval takes a function or a list of them. Built-in metrics go in params['metric']."
        )
    return functions


def scorers_for(
    config: TrainConfig, trainer: Learner, data: Dataset, functions: list[Any]
) -> list[scorers.Scorer]:
    objective = config.objective
    has_link = isinstance(objective, Objective) and objective.link is not None
    subject = scorers.Subject(
        data, data._weighted_targets(), trainer.forest.link, has_link, trainer.pool
    )
    found: list[scorers.Scorer | None] = []
    if config.scores_own_loss and isinstance(objective, Objective):
        found.append(scorers.loss_scorer(objective, subject))
    for metric in config.metrics:
        found.append(
            scorers.builtin_scorer(metric, config.metric_params, config.settings.eval_at, subject)
        )
    for function in functions:
        if isinstance(function, Metric):
            found.append(scorers.row_scorer(function, subject))
        elif isinstance(function, Objective):
            found.append(scorers.loss_scorer(function, subject))
            if found[-1] is None:
                raise ValueError(
                    f"`{function.name}` has no loss to score with. Attach one with loss=."
                )
        elif isinstance(objective, Objective):
            found.append(scorers.array_scorer(function, subject))
        else:  # as in LightGBM, such a metric sees the raw scores of such an objective
            unlinked = replace(subject, link=("identity",) * len(subject.link))
            found.append(scorers.array_scorer(function, unlinked))
    return [scorer for scorer in found if scorer is not None]
