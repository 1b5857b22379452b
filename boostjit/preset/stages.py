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
from boostjit.data.training_data import TrainingData
from boostjit.forest.forest import Forest
from boostjit.gbdt.outputs import own_params
from boostjit.objectives.locations import find_locations
from boostjit.params import Settings, apply_output_params
from boostjit.preset import tuning
from boostjit.preset.holdout import MAX_SEARCH_ROUNDS, NUM_FOLDS, Outcome, count_search_folds
from boostjit.preset.out_of_fold import ONLY_IMPOSSIBLE_ROWS, OutOfFold, ShiftPath, StageLoss, Trial
from boostjit.preset.tuning import FreeSettings, Schedule

_MAX_SWEEPS = 2
# Later stages allow for this share of outliers. Otherwise a few rows would decide a normal
# distribution's scale, and make it too wide for all the others.
_OUTLIER_SHARE = 0.005
_TRIALS_TO_AVERAGE = 3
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


def plan_stages(
    config: TrainConfig,
    params: Mapping[str, Any],
    data: TrainingData,
    init_forest: Forest,
    limit: RoundLimit | None,
) -> StagedPlan:
    """Choose the stages for data that has no zero-weight rows."""
    state = OutOfFold(config, data, init_forest)
    initial = tuning.initial_settings(data, len(init_forest.columns.features), has_classes=False)
    blocks = [
        _Block(outputs, _free_settings(config, params, outputs, init_forest), state, data, limit)
        for outputs in _order_outputs(config, state)
    ]
    is_tied = blocks[0].fit_location(initial, may_tie=not init_forest.trees)
    last_changed = None if is_tied else blocks[0]
    for block in (blocks * _MAX_SWEEPS)[1:]:
        if block is last_changed:
            break
        if block.try_stage(initial | _SMALL_TREES):
            last_changed = block
    state.settle_shifts(blocks[0].outputs, _OUTLIER_SHARE)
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
    first, *rest = entries = [own.get(output, {}) for output in outputs]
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
        data: TrainingData,
        limit: RoundLimit | None,
    ) -> None:
        self.outputs = outputs
        self._free = free
        self._state = state
        self._data = data
        self._limit = limit
        self._accepted: list[_Accepted] = []
        self._loss = StageLoss(outputs, ONLY_IMPOSSIBLE_ROWS)
        self._trials: list[tuple[Settings, Trial]] = []  # of the stage being planned

    def fit_location(self, initial: dict[str, Any], *, may_tie: bool) -> bool:
        """Add the first stage, whose trees are chosen as for any other loss.

        Several locations share those trees if their settings are the same. Return whether they do.
        """
        has_own_settings = any(params for _, params in self._free.apply({}).output_params)
        if may_tie and not has_own_settings:
            self._loss = StageLoss(self.outputs[:1], ONLY_IMPOSSIBLE_ROWS, self.outputs[1:])
        chosen, _ = tuning.choose_tree_settings(
            lambda: self._search, self._free, self._data, initial, has_classes=False
        )
        self._accept_average(chosen)
        return bool(self._loss.followers)

    def try_stage(self, initial: dict[str, Any]) -> bool:
        """Add a stage if it helps, and return whether it did. `initial` is for a first one."""
        self._trials = []
        self._loss = StageLoss(self.outputs, _OUTLIER_SHARE)
        if self._rounds_left() < 1:
            return False
        chosen = self._accepted[-1].chosen if self._accepted else initial
        trial = self._run_all_folds(chosen)
        if not self._state.is_significant(trial):
            return False
        if trial.rounds >= _LONG_RUN:
            search = tuning.CoordinateSearch(self._search, self._free, chosen)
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
        rate = tuning.total_rate_for(stage.rounds)
        if stage.loss.outlier_share == ONLY_IMPOSSIBLE_ROWS:
            size = (self._data.num_rows, len(stage.loss.outputs))
            schedule = tuning.make_schedule(self._free, stage.chosen, rate, *size)
        else:
            schedule = tuning.make_light_schedule(self._free, stage.chosen, rate)
        if self._limit is None:
            return schedule
        members = schedule.members if self._limit.averages else [{}]
        share = self._limit.rounds * stage.rounds // sum(each.rounds for each in self._accepted)
        rounds = min(schedule.rounds // len(schedule.members), max(1, share // len(members)))
        params = tuning.schedule_for_rounds(self._free, stage.chosen, rate, rounds).params
        return Schedule(params, members, rounds * len(members))

    def _accept_average(self, chosen: dict[str, Any]) -> None:
        """Accept a run with the `chosen` settings, averaged with the best of the others.

        The final model is slower or an average too, and so more accurate than a single run.
        """
        best = self._run_all_folds(chosen)
        others = sorted((t for _, t in self._trials if t is not best), key=lambda trial: trial.loss)
        trial = self._state.average(best, others[:_TRIALS_TO_AVERAGE])
        self._accepted.append(_Accepted(self._loss, chosen, self._state.from_trees, trial.path))
        self._state.accept(trial)

    def _search(self, settings: Settings) -> Outcome:
        trial = self._run(settings, count_search_folds(self._data.num_rows))
        return Outcome(trial.loss, trial.rounds)

    def _run_all_folds(self, chosen: dict[str, Any]) -> Trial:
        return self._run(self._free.for_search(chosen), NUM_FOLDS)

    def _run(self, settings: Settings, num_folds: int) -> Trial:
        for known, trial in self._trials:
            if known == settings and len(trial.added) == num_folds:
                return trial
        seeded = replace(settings, seed=settings.seed + len(self._trials))
        trial = self._state.run(self._loss, seeded, max(1, self._rounds_left()), num_folds)
        self._trials.append((settings, trial))
        return trial

    def _rounds_left(self) -> int:
        """Return the most rounds of a search that the final training can match."""
        if self._limit is None:
            return MAX_SEARCH_ROUNDS
        fastest = self._free.apply({"learning_rate": tuning.MAX_LEARNING_RATE}).learning_rate
        allowed = int(self._limit.rounds * fastest / tuning.total_rate_for(1))
        used = sum(each.rounds for each in self._accepted)
        return min(allowed - used, MAX_SEARCH_ROUNDS)
