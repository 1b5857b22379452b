"""Planning the stages in which the preset fits a distribution.

This is coordinate descent on the out-of-fold loss. The first stage fits the location, with the
other outputs constant. Each later one boosts one output, given the out-of-fold values of the rest,
and is kept if it lowers that loss by more than noise would.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from boostjit._jit import Array
from boostjit.config import TrainConfig
from boostjit.forest.forest import Forest
from boostjit.gbdt.outputs import own_params
from boostjit.objectives.locations import find_locations
from boostjit.params import Settings, apply_output_params
from boostjit.preset import schedule as schedules
from boostjit.preset import tuning
from boostjit.preset.folds import NUM_FOLDS, Folds
from boostjit.preset.holdout import (
    CUT_SHORT_FACTOR,
    MAX_SEARCH_ROUNDS,
    HoldoutSearch,
    Outcome,
    RunSpec,
)
from boostjit.preset.members import MemberSearch, Pick, list_candidates
from boostjit.preset.out_of_fold import OutOfFold, ShiftPath, Trial
from boostjit.preset.schedule import Schedule
from boostjit.preset.stage_loss import NEGLIGIBLE_SHARE, StageLoss
from boostjit.preset.tuning import FreeSettings

_MAX_SWEEPS = 2
# Later stages allow for this share of outliers. Otherwise a few rows would decide a normal
# distribution's scale, and make it too wide for all the others.
_OUTLIER_SHARE = 0.005
_TRIALS_TO_AVERAGE = 3
# Shares of the time that is left, under a `time_budget`.
_SEARCH_SHARE = 0.15
_LOCATION_SHARE = 0.3
_LATER_STAGE_SHARE = 0.15
_FINAL_LOCATION_SHARE = 0.75
_LONG_RUN = 80  # a later stage that needs this many rounds tries larger trees
# The data says less about a scale or a shape than about a location, so their trees start small.
_SMALL_TREES = {"num_leaves": tuning.LEAF_COUNTS[0], "min_data_in_leaf": 40}


class Stage(NamedTuple):
    """Some rounds of trees for some outputs, given the others."""

    loss: StageLoss
    settings: Settings  # the user's, for these outputs
    schedule: Schedule
    from_trees: Array  # (outputs, rows): what earlier stages' trees add out of fold
    path: ShiftPath


class StagedPlan(NamedTuple):
    stages: list[Stage]
    shifts: Array  # (outputs,): what is added to each output on all rows, in the end
    out_of_fold: Array  # (outputs, rows): the raw scores in the end


class RoundLimit(NamedTuple):
    """The number of rounds that the model must have."""

    rounds: int
    averages: bool  # whether they may be shared among several members


def plan_stages(folds: Folds, params: Mapping[str, Any], limit: RoundLimit | None) -> StagedPlan:
    """Fit the location, and then try a stage for each output in turn until none helps."""
    config = folds.config
    init_forest = folds.init_forest
    state = OutOfFold(folds)
    initial = tuning.initial_settings(folds.data, init_forest.columns, num_classes=0)
    blocks = [
        _Block(outputs, _free_settings(config, params, outputs, init_forest), state, folds, limit)
        for outputs in _order_outputs(config, state)
    ]
    is_tied = blocks[0].fit_location(initial, may_tie=not init_forest.trees)
    last_changed = None if is_tied else blocks[0]
    for block in (blocks * _MAX_SWEEPS)[1:]:
        folds.budget.allow_search(_LATER_STAGE_SHARE)
        if block is last_changed or not folds.budget.may_start(NUM_FOLDS):
            break
        if block.try_stage(initial | _SMALL_TREES, blocks[0].derived):
            last_changed = block
    state.refit_shifts(blocks[0].outputs, _OUTLIER_SHARE)
    stages = [stage for block in blocks for stage in block.make_stages()]
    return StagedPlan(stages, state.shifts, state.scores)


def _order_outputs(config: TrainConfig, state: OutOfFold) -> list[tuple[int, ...]]:
    """Return the sets of outputs that are boosted together: the locations, and then each other."""
    objective = state.objective
    locations = find_locations(objective, state.scores)
    own = own_params(config.settings, config.objective, objective.num_outputs)
    if len({own.get(output, {}).get("learning_rate") for output in locations}) > 1:
        locations = locations[:1]  # outputs that are boosted together share their learning rate
    return [locations, *((each,) for each in objective.tree_outputs if each not in locations)]


def _free_settings(
    config: TrainConfig, params: Mapping[str, Any], outputs: tuple[int, ...], forest: Forest
) -> FreeSettings:
    """Return the user's settings for some outputs. What they all set for themselves is fixed."""
    own = own_params(config.settings, config.objective, forest.num_outputs)
    entries = [own.get(output, {}) for output in outputs]
    first, *rest = entries
    shared = {
        name: value
        for name, value in first.items()
        if all(name in entry and entry[name] == value for entry in rest)
    }
    remaining = tuple(
        (output, tuple(item for item in entry.items() if item[0] not in shared))
        for output, entry in zip(outputs, entries, strict=True)
    )
    settings = replace(apply_output_params(config.settings, shared), output_params=remaining)
    return FreeSettings(settings, {**params, **shared})


class _Accepted(NamedTuple):
    """A stage that has no schedule yet."""

    loss: StageLoss
    chosen: dict[str, Any]  # the settings that shape its trees
    from_trees: Array
    path: ShiftPath
    varied: Schedule | None  # the members that `preset="best"` chose for a location

    @property
    def rounds(self) -> int:
        """The number of rounds that were best in the search."""
        return self.path.rounds[-1]


class _Block:
    """The outputs that are boosted together, and their stages so far."""

    def __init__(
        self,
        outputs: tuple[int, ...],
        free: FreeSettings,
        state: OutOfFold,
        folds: Folds,
        limit: RoundLimit | None,
    ) -> None:
        self.outputs = outputs
        self._free = free
        self._state = state
        self._folds = folds
        self._data = folds.data
        self._budget = folds.budget
        self.derived: frozenset[str] = frozenset()  # the groups of derived columns that it uses
        self._limit = limit
        self._was_cut_short = False  # whether time ran out while the location was being tried
        self._accepted: list[_Accepted] = []
        self._loss = StageLoss(outputs, NEGLIGIBLE_SHARE)
        self._trials: list[tuple[RunSpec, Trial]] = []  # of the stage being planned

    def fit_location(self, initial: dict[str, Any], *, may_tie: bool) -> bool:
        """Add the first stage, whose trees are chosen as for any other loss.

        Several locations share those trees if their settings are the same. Return whether they do.
        """
        has_own_settings = any(params for _, params in self._free.apply({}).output_params)
        if may_tie and not has_own_settings:
            self._loss = StageLoss(self.outputs[:1], NEGLIGIBLE_SHARE, self.outputs[1:])
        self._budget.allow_search(_SEARCH_SHARE)
        chosen = initial
        if self._data.num_rows >= tuning.MIN_ROWS_TO_SEARCH and self._budget.may_start(1):
            tuned = tuning.CoordinateSearch(self._search, self._free, initial, self._budget)
            tuning.search_leaves(tuned, self._data.num_rows)
            tuning.search_regularization(tuned, has_classes=False)
            chosen = tuned.params
        varied = self._choose_members(chosen)
        self._budget.allow_search(_LOCATION_SHARE)
        if varied is None:
            self._accept_average(chosen)
        else:
            self._accept_members(chosen, *varied)
        self._was_cut_short = self._budget.search_is_over
        return bool(self._loss.followers)

    def _choose_members(self, chosen: dict[str, Any]) -> tuple[Schedule, list[Pick]] | None:
        """Return the location's members under `preset="best"`, judged with the others constant."""
        num_rows = self._data.num_rows
        self._budget.allow_search(_SEARCH_SHARE)
        is_best = self._folds.config.settings.preset == "best"
        may_search = num_rows >= tuning.MIN_ROWS_TO_SEARCH and self._budget.may_start(NUM_FOLDS)
        if not (is_best and may_search):
            return None
        search = HoldoutSearch(self._folds, self._loss.adapt)
        tuned = tuning.CoordinateSearch(search.run, self._free, chosen, self._budget)
        candidates = list_candidates(self._free, chosen, num_rows, num_classes=0)
        members = MemberSearch(search, self._free, tuned, candidates)
        max_members = 1 if self._limit is not None and not self._limit.averages else None
        num_outputs = len(self._loss.outputs)
        return schedules.make_varied_schedule(
            self._free, chosen, members, num_rows, num_outputs, max_members
        )

    def _accept_members(
        self, chosen: dict[str, Any], schedule: Schedule, picks: list[Pick]
    ) -> None:
        """Accept the average of the picked kinds of member, so later stages see its errors."""
        self.derived = schedule.derived
        trials = [
            self._run(RunSpec(self._free.for_search(chosen | kind.params), kind.derived), NUM_FOLDS)
            for index, (kind, _) in enumerate(picks)
            if index == 0 or self._budget.may_start(NUM_FOLDS)
        ]
        self._accept(self._state.average(trials[0], trials[1:]), chosen, schedule)

    def try_stage(self, initial: dict[str, Any], derived: frozenset[str]) -> bool:
        """Add a stage if it helps, and return whether it did. `initial` is for a first one."""
        self.derived = derived
        self._trials = []
        self._loss = StageLoss(self.outputs, _OUTLIER_SHARE)
        if self._rounds_left() < 1:
            return False
        chosen = self._accepted[-1].chosen if self._accepted else initial
        trial = self._run_all_folds(chosen)
        if not self._state.is_significant(trial):
            return False
        if trial.rounds >= _LONG_RUN:
            search = tuning.CoordinateSearch(self._search, self._free, chosen, self._budget)
            larger = tuning.larger_trees(chosen["num_leaves"], self._data.num_rows)
            search.try_values("num_leaves", larger[:1])
            chosen = search.params
        self._accept_average(chosen)
        return True

    def make_stages(self) -> list[Stage]:
        """Return the accepted stages, each with its schedule on all rows."""
        settings = self._free.apply({})
        return [
            Stage(each.loss, settings, self._schedule(each), each.from_trees, each.path)
            for each in self._accepted
        ]

    def _schedule(self, stage: _Accepted) -> Schedule:
        """Plan a stage. The stages share a given number of rounds, in proportion to their size."""
        free = self._free
        rate = tuning.total_rate_for(stage.rounds)
        is_location = stage.loss.outlier_share == NEGLIGIBLE_SHARE
        if is_location and self._was_cut_short:
            guess = tuning.total_rate_without_search(self._data.num_rows)
            rate = max(guess, CUT_SHORT_FACTOR * rate)
        if stage.varied is not None:
            schedule = stage.varied
        elif is_location:
            num_rows = self._data.num_rows
            num_outputs = len(stage.loss.outputs)
            schedule = schedules.make_schedule(free, stage.chosen, rate, num_rows, num_outputs)
        else:
            light = schedules.make_light_schedule(free, stage.chosen, rate)
            schedule = light._replace(members=[light.members[0]._replace(derived=self.derived)])
        if self._limit is not None:
            if not self._limit.averages and stage.varied is None:
                schedule = schedule._replace(members=schedule.members[:1])
            share = self._limit.rounds * stage.rounds // sum(each.rounds for each in self._accepted)
            schedule = schedules.with_member_rounds(schedule, free, share // len(schedule.members))
        time_share = _FINAL_LOCATION_SHARE if is_location else _LATER_STAGE_SHARE
        return schedules.fit_to_budget(schedule, free, self._budget, time_share)

    def _accept_average(self, chosen: dict[str, Any]) -> None:
        """Accept a run with the `chosen` settings, averaged with the best of the others.

        The final model is slower or an average too, and so more accurate than a single run.
        """
        best = self._run_all_folds(chosen)
        others = sorted((t for _, t in self._trials if t is not best), key=lambda trial: trial.loss)
        self._accept(self._state.average(best, others[:_TRIALS_TO_AVERAGE]), chosen, None)

    def _accept(self, trial: Trial, chosen: dict[str, Any], varied: Schedule | None) -> None:
        """Record a stage, and add its trees to the out-of-fold scores."""
        stage = _Accepted(self._loss, chosen, self._state.from_trees, trial.path, varied)
        self._accepted.append(stage)
        self._state.accept(trial)

    def _search(self, settings: Settings) -> Outcome:
        trial = self._run(RunSpec(settings, self.derived), self._folds.num_for_search)
        return Outcome(
            trial.loss, trial.rounds, self._state.held_out_scores(self._loss, trial.added)
        )

    def _run_all_folds(self, chosen: dict[str, Any]) -> Trial:
        return self._run(RunSpec(self._free.for_search(chosen), self.derived), NUM_FOLDS)

    def _run(self, spec: RunSpec, num_folds: int) -> Trial:
        for known, trial in self._trials:
            if known == spec and len(trial.added) == num_folds:
                return trial
        seed = spec.settings.seed + len(self._trials)
        seeded = spec._replace(settings=replace(spec.settings, seed=seed))
        trial = self._state.run(self._loss, seeded, max(1, self._rounds_left()), num_folds)
        if not self._budget.search_is_over:  # one that was cut short is no use later
            self._trials.append((spec, trial))
        return trial

    def _rounds_left(self) -> int:
        """Return the most rounds of a search that the final training can match."""
        if self._limit is None:
            return MAX_SEARCH_ROUNDS
        fastest = self._free.apply({"learning_rate": schedules.MAX_LEARNING_RATE}).learning_rate
        allowed = int(self._limit.rounds * fastest / tuning.total_rate_for(1))
        used = sum(each.rounds for each in self._accepted)
        return min(allowed - used, MAX_SEARCH_ROUNDS)
