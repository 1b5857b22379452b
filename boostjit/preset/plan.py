"""The presets: choosing settings and a number of rounds from the data.

A holdout search chooses `num_leaves`, `feature_fraction_bynode`, `min_data_in_leaf` and the *total
rate*: the number of rounds times the learning rate. A few models with a lower learning rate, which
differ in their bins and samples, are then trained on all rows and averaged. With `preset="best"`
they also differ in kind, and in derived columns. A distribution with several parameters goes
through this in stages.
"""

from collections.abc import Mapping
from dataclasses import replace
from time import monotonic
from typing import Any, NamedTuple

from boostjit._cached import cached_property
from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.dataset import Dataset
from boostjit.data.training_data import TrainingData
from boostjit.encoding.encoder import with_derived
from boostjit.forest.forest import Forest
from boostjit.gbdt.trainer import RoundTrainer
from boostjit.params import change_settings
from boostjit.preset import schedule as schedules
from boostjit.preset import tuning
from boostjit.preset.averaging import Member, make_average
from boostjit.preset.budget import TimeBudget
from boostjit.preset.derive.finder import with_derived_columns
from boostjit.preset.folds import NUM_FOLDS, Folds
from boostjit.preset.holdout import HoldoutSearch, RunSpec
from boostjit.preset.members import MANY_CLASSES, MemberSearch, list_candidates
from boostjit.preset.out_of_fold import OutOfFold
from boostjit.preset.schedule import Schedule
from boostjit.preset.stage_loss import NEGLIGIBLE_SHARE, StageLoss
from boostjit.preset.staged_trainer import StagedTrainer, count_rounds
from boostjit.preset.stages import RoundLimit, StagedPlan, plan_stages
from boostjit.preset.tuning import ENCODING, CoordinateSearch, FreeSettings, empty_forest

_MIN_ROWS_FOR_FOLDS = 2 * NUM_FOLDS

# Shares of the time that is left, under a `time_budget`.
_SETTINGS_SHARE = 0.4
_BEST_SETTINGS_SHARE = 0.25
_MEMBERS_SHARE = 0.35
_OUT_OF_FOLD_SHARE = 0.3


class Plan(NamedTuple):
    """What the preset decided."""

    schedule: Schedule  # of a staged plan, that of its first stage
    rounds: int  # of all members together
    # The remaining fields are only valid for the plan's own data.
    init_forest: Forest  # what all members start from
    staged: StagedPlan | None = None  # for a distribution with several parameters
    out_of_fold: Array | None = None  # (outputs, rows of positive weight): a distribution's scores

    @property
    def params(self) -> dict[str, Any]:
        """The parameters that it chose."""
        return self.schedule.params


def make_plan(
    config: TrainConfig,
    params: Mapping[str, Any],
    dataset: Dataset,
    init_forest: Forest | None,
    num_boost_round: int | None,
    budget: TimeBudget,
    shared: Plan | None = None,
) -> Plan:
    """Choose what the user's `params` leave open. A given number of rounds means one member.

    With `shared`, the plan of another fold, the result has as many rounds as that.
    """
    has_given_rounds = num_boost_round is not None or config.settings.num_iterations is not None
    limit = None
    if has_given_rounds:
        limit = RoundLimit(config.count_rounds(num_boost_round), averages=False)
    planner = _Planner(config, params, dataset, init_forest, budget)
    if shared is None:
        return planner.plan(limit)
    if shared.staged is not None:
        return planner.plan(limit or RoundLimit(shared.rounds, averages=True))
    return Plan(shared.schedule, shared.rounds, planner.forest_for(shared.schedule))


def make_trainer(plan: Plan, config: TrainConfig, dataset: Dataset) -> RoundTrainer:
    """Return a trainer that carries out a plan."""
    settings = change_settings(config.settings, plan.params | {"num_iterations": plan.rounds})
    config = replace(config, settings=settings)
    if plan.staged is not None:
        return StagedTrainer(config, plan.staged, dataset, plan.init_forest)
    return make_average(config, plan.schedule.members, dataset, plan.init_forest)


class _Planner:
    def __init__(
        self,
        config: TrainConfig,
        params: Mapping[str, Any],
        dataset: Dataset,
        init_forest: Forest | None,
        budget: TimeBudget,
    ) -> None:
        self._params = params
        self._budget = budget
        self._free = FreeSettings(config.settings, params)
        self._data = TrainingData(dataset).compacted()
        self._config = config
        start = monotonic()
        encoded = replace(config, settings=self._free.apply(ENCODING))
        self._forest = init_forest or empty_forest(encoded, self._data)
        budget.setup_seconds = (monotonic() - start) / 2  # a guess, until a trainer has been timed

    @cached_property
    def _folds(self) -> Folds:
        return Folds(self._config, self._data, self._forest, self._budget)

    @cached_property
    def _search(self) -> HoldoutSearch:
        return HoldoutSearch(self._folds)

    def plan(self, limit: RoundLimit | None) -> Plan:
        objective = self._config.objective
        num_outputs = self._forest.num_outputs
        has_trees = len(objective.constant_outputs(num_outputs)) < num_outputs
        has_folds = self._data.num_rows >= _MIN_ROWS_FOR_FOLDS
        is_distribution = bool(objective.support) and has_trees and has_folds
        if is_distribution and num_outputs > 1:
            staged = plan_stages(self._folds, self._params, limit)
            first = staged.stages[0].schedule
            first = first._replace(params=self._free.select(first.params))
            rounds = count_rounds(staged) if limit is None else limit.rounds
            return Plan(first, rounds, self.forest_for(first), staged, staged.out_of_fold)

        schedule = self._choose_schedule(limit)
        scores = self._predict_out_of_fold(schedule) if is_distribution else None
        forest = self.forest_for(schedule)
        schedule = schedules.fit_to_budget(schedule, self._free, self._budget)
        return Plan(schedule, schedule.rounds, forest, out_of_fold=scores)

    def forest_for(self, schedule: Schedule) -> Forest:
        """Return the forest to start from, with the derived columns that the members use."""
        if not schedule.derived or self._forest.trees:
            return self._forest
        with ThreadPool(self._config.settings.thread_count) as pool:
            forest = with_derived_columns(self._config, self._data.dataset, self._forest, pool)
        found = forest.encoder.derived if forest.encoder else ()
        used = [column for column in found if column.group in schedule.derived]
        return replace(forest, encoder=with_derived(forest.encoder, forest.schema, used))

    def _choose_schedule(self, limit: RoundLimit | None) -> Schedule:
        """Plan a training in which all outputs are boosted together."""
        free = self._free
        num_rows = self._data.num_rows
        num_outputs = self._forest.num_outputs
        has_classes = num_outputs > 1 and self._config.is_classification(self._data.targets.label)
        num_classes = num_outputs if has_classes else 0
        chosen = tuning.initial_settings(self._data, self._forest.columns, num_classes)
        total_rate = tuning.total_rate_without_search(num_rows)
        is_best = self._config.settings.preset == "best"
        self._budget.allow_search(_BEST_SETTINGS_SHARE if is_best else _SETTINGS_SHARE)
        if num_rows >= tuning.MIN_ROWS_TO_SEARCH and self._budget.may_start(1):
            tuned = CoordinateSearch(self._search.run, free, chosen, self._budget)
            if not is_best or num_classes < MANY_CLASSES:
                tuning.search_leaves(tuned, num_rows)
            # Among many members, some try other regularization. Large data affords only a few.
            tunes_first = not is_best or num_rows > tuning.LARGE_DATA_ROWS
            if tunes_first:
                tuning.search_regularization(tuned, has_classes)
            if is_best and (varied := self._choose_varied_schedule(tuned, num_classes, limit)):
                return varied
            if not tunes_first:
                tuning.search_regularization(tuned, has_classes)
            chosen = tuned.params
            total_rate = tuning.total_rate_for(tuned.outcome.rounds)
        if limit is not None:
            return schedules.schedule_for_rounds(free, chosen, total_rate, limit.rounds)
        return schedules.make_schedule(free, chosen, total_rate, num_rows, num_outputs)

    def _choose_varied_schedule(
        self, tuned: CoordinateSearch, num_classes: int, limit: RoundLimit | None
    ) -> Schedule | None:
        """Choose the members of `preset="best"`, or return None if the data shows no signal."""
        free = self._free
        num_rows = self._data.num_rows
        self._budget.allow_search(_MEMBERS_SHARE)
        candidates = list_candidates(free, tuned.params, num_rows, num_classes)
        members = MemberSearch(self._search, free, tuned, candidates)
        if limit is None:
            num_outputs = self._forest.num_outputs
            varied = schedules.make_varied_schedule(
                free, tuned.params, members, num_rows, num_outputs
            )
            return varied[0] if varied else None
        picks = members.select(1)
        if not picks:
            return None
        [(candidate, outcome)] = picks
        total_rate = tuning.total_rate_for(outcome.rounds, candidate.search_rate)
        params = tuned.params | candidate.params
        single = schedules.schedule_for_rounds(free, params, total_rate, limit.rounds)
        return single._replace(members=[Member({}, limit.rounds, candidate.derived)])

    def _predict_out_of_fold(self, schedule: Schedule) -> Array | None:
        """Cross-validate a quick copy of a model with one output, and return its raw scores."""
        groups = self._data.targets.group
        self._budget.allow_search(_OUT_OF_FOLD_SHARE)
        has_too_few_groups = groups is not None and len(groups) < NUM_FOLDS
        if has_too_few_groups or not self._budget.may_start(NUM_FOLDS):
            return None
        first = schedule.members[0]
        params = schedule.params | first.params
        total_rate = first.rounds * self._free.apply(params).learning_rate
        search_rounds = max(1, round(total_rate / tuning.total_rate_for(1)))
        spec = RunSpec(self._free.for_search(params), first.derived)
        state = OutOfFold(self._folds)
        state.accept(state.run(StageLoss((0,), NEGLIGIBLE_SHARE), spec, search_rounds, NUM_FOLDS))
        return state.scores
