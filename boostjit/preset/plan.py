"""`preset="accurate"`: choosing settings and a number of rounds from the data.

A holdout search chooses `num_leaves`, `feature_fraction_bynode`, `min_data_in_leaf` and the *total
rate*: the number of rounds times the learning rate. A few models with a lower learning rate, which
differ in their bins and samples, are then trained on all rows and averaged. A distribution with
several parameters goes through this in stages.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from boostjit._jit import Array
from boostjit.config import TrainConfig
from boostjit.data.dataset import Dataset
from boostjit.data.training_data import TrainingData
from boostjit.forest.forest import Forest
from boostjit.gbdt.trainer import RoundTrainer, Trainer
from boostjit.params import change_settings
from boostjit.preset import tuning
from boostjit.preset.averaging import AveragedTrainer
from boostjit.preset.holdout import NUM_FOLDS, HoldoutSearch
from boostjit.preset.out_of_fold import ONLY_IMPOSSIBLE_ROWS, OutOfFold, StageLoss
from boostjit.preset.staged_trainer import StagedTrainer, count_rounds
from boostjit.preset.stages import RoundLimit, StagedPlan, plan_stages
from boostjit.preset.tuning import ENCODING, FreeSettings, Schedule, empty_forest

_MIN_ROWS_FOR_FOLDS = 2 * NUM_FOLDS


class Plan(NamedTuple):
    """What the preset decided."""

    params: dict[str, Any]  # those that it chose
    members: list[dict[str, Any]]  # how each averaged model differs from those
    rounds: int  # of all members together
    # The remaining fields are only valid for the plan's own data.
    init_forest: Forest | None  # what all members start from
    staged: StagedPlan | None = None  # for a distribution with several parameters
    out_of_fold: Array | None = None  # (outputs, rows of positive weight): a distribution's scores


def make_plan(
    config: TrainConfig,
    params: Mapping[str, Any],
    dataset: Dataset,
    init_forest: Forest | None,
    num_boost_round: int | None,
    shared: Plan | None = None,
) -> Plan:
    """Choose what the user's `params` leave open. A given number of rounds means one member.

    With `shared`, the plan of another fold, the result has as many rounds as that.
    """
    if shared is not None and shared.staged is None:
        return Plan(shared.params, shared.members, shared.rounds, init_forest=None)
    has_given_rounds = num_boost_round is not None or config.settings.num_iterations is not None
    limit = RoundLimit(config.count_rounds(num_boost_round), False) if has_given_rounds else None
    if limit is None and shared is not None:
        limit = RoundLimit(shared.rounds, averages=True)
    free = FreeSettings(config.settings, params)
    data = TrainingData(dataset).compacted()
    if init_forest is None:
        init_forest = empty_forest(replace(config, settings=free.apply(ENCODING)), data)

    num_outputs = init_forest.num_outputs
    has_trees = len(config.objective.constant_outputs(num_outputs)) < num_outputs
    if not (config.objective.support and has_trees and data.num_rows >= _MIN_ROWS_FOR_FOLDS):
        return Plan(*_choose_schedule(config, free, data, init_forest, limit), init_forest)
    if num_outputs == 1:
        schedule = _choose_schedule(config, free, data, init_forest, limit)
        scores = _predict_out_of_fold(config, free, data, init_forest, schedule)
        return Plan(*schedule, init_forest, out_of_fold=scores)
    staged = plan_stages(config, params, data, init_forest, limit)
    first = staged.stages[0].schedule
    rounds = count_rounds(staged) if limit is None else limit.rounds
    return Plan(
        free.select(first.params), first.members, rounds, init_forest, staged, staged.out_of_fold
    )


def make_trainer(
    plan: Plan, config: TrainConfig, dataset: Dataset, init_forest: Forest | None
) -> RoundTrainer:
    """Return a trainer that carries out a plan."""
    settings = change_settings(config.settings, plan.params | {"num_iterations": plan.rounds})
    config = replace(config, settings=settings)
    init_forest = plan.init_forest or init_forest or empty_forest(config, TrainingData(dataset))
    if plan.staged is not None:
        return StagedTrainer(config, plan.staged, dataset, init_forest)
    if len(plan.members) == 1:
        return Trainer(config, dataset, init_forest)
    members = [change_settings(settings, variation) for variation in plan.members]
    return AveragedTrainer(config, members, dataset, init_forest)


def _choose_schedule(
    config: TrainConfig,
    free: FreeSettings,
    data: TrainingData,
    init_forest: Forest,
    limit: RoundLimit | None,
) -> Schedule:
    """Plan a training in which all outputs are boosted together."""
    num_outputs = init_forest.num_outputs
    has_classes = num_outputs > 1 and config.is_classification(data.targets.label)
    initial = tuning.initial_settings(data, len(init_forest.columns.features), has_classes)
    chosen, total_rate = tuning.choose_tree_settings(
        lambda: HoldoutSearch(config, data, init_forest).run, free, data, initial, has_classes
    )
    if limit is not None:
        return tuning.schedule_for_rounds(free, chosen, total_rate, limit.rounds)
    return tuning.make_schedule(free, chosen, total_rate, data.num_rows, num_outputs)


def _predict_out_of_fold(
    config: TrainConfig,
    free: FreeSettings,
    data: TrainingData,
    init_forest: Forest,
    schedule: Schedule,
) -> Array | None:
    """Cross-validate a quick copy of a model with one output, and return its raw scores."""
    groups = data.targets.group
    if groups is not None and len(groups) < NUM_FOLDS:
        return None
    rounds = schedule.rounds / len(schedule.members)
    total_rate = rounds * free.apply(schedule.params).learning_rate
    search_rounds = max(1, round(total_rate / tuning.total_rate_for(1)))
    state = OutOfFold(config, data, init_forest)
    state.accept(
        state.run(
            StageLoss((0,), ONLY_IMPOSSIBLE_ROWS),
            free.for_search(schedule.params),
            search_rounds,
            NUM_FOLDS,
        )
    )
    return state.scores
