"""Training a distribution's stages on all rows, side by side, into one forest."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.dataset import Dataset, contents_of
from boostjit.data.training_data import TrainingData
from boostjit.data.values import Values
from boostjit.forest.forest import Forest
from boostjit.gbdt.scores import predict_dataset
from boostjit.params import change_settings
from boostjit.preset.averaging import make_average
from boostjit.preset.stages import Stage, StagedPlan
from boostjit.tree.tree import Tree


def count_rounds(plan: StagedPlan) -> int:
    """Return the number of rounds that the longest sequence of stages needs."""
    return max(sum(stage.schedule.rounds for stage in stages) for stages in _by_outputs(plan))


def _by_outputs(plan: StagedPlan) -> list[list[Stage]]:
    return [
        list(each)
        for _, each in itertools.groupby(plan.stages, lambda stage: stage.loss.moved_outputs)
    ]


class _StageSequence:
    """The stages of the same outputs. Each continues the trees of the one before."""

    def __init__(
        self, config: TrainConfig, stages: list[Stage], dataset: Dataset, init_forest: Forest
    ) -> None:
        self.outputs = stages[0].loss.moved_outputs
        self.planned_rounds = sum(stage.schedule.rounds for stage in stages)
        self.done_rounds = 0
        self._config = config
        self._dataset = dataset
        self._changes: list[Mapping[str, Any]] = []
        self._later_stages = stages[1:]
        self._trees = list(init_forest.trees)
        self._start(stages[0], init_forest)

    def _start(self, stage: Stage, forest: Forest) -> None:
        settings = change_settings(stage.settings, stage.schedule.params)
        config = replace(self._config, settings=settings)
        members = stage.schedule.members
        self.trainer = make_average(config, members, self._dataset, forest, stage.loss.adapt)
        for params in self._changes:
            self.trainer.reset(params)
        offset = stage.from_trees.copy()
        offset[self.outputs] = 0.0  # these have their own trees, in `forest`
        self.trainer.add_offset(offset)
        self._stage = stage
        self._stage_rounds = 0
        self._shifts = np.zeros(len(offset))

    def boost(self) -> dict[int, Tree]:
        """Add a round, and return its trees by output. The last stage has no end."""
        if self._stage_rounds == self._stage.schedule.rounds and self._later_stages:
            self.trainer.pool.close()
            forest = replace(self.trainer.forest, trees=list(self._trees))
            self._start(self._later_stages.pop(0), forest)
        if self._stage_rounds % len(self._stage.schedule.members) == 0:
            shifts = self._stage.path.at(self._stage_rounds / self._stage.schedule.rounds)
            self.trainer.add_offset((shifts - self._shifts)[:, None])
            self._shifts = shifts
        self.trainer.boost()
        self._stage_rounds += 1
        self.done_rounds += 1
        trees = self.trainer.forest.last_round()
        for follower in self._stage.loss.followers:
            trees[follower] = trees[self._stage.loss.outputs[0]]
        self._trees += trees
        return {output: trees[output] for output in self.outputs}

    def reset(self, params: Mapping[str, Any]) -> None:
        self.trainer.reset(params)
        self._changes.append(params)


class _StagedPool(ThreadPool):
    """The threads that evaluate. Closing it also stops those of the stages."""

    def __init__(self, size: int, sequences: list[_StageSequence]) -> None:
        super().__init__(size)
        self._sequences = sequences

    def close(self) -> None:
        super().close()
        for sequence in self._sequences:
            sequence.trainer.pool.close()


class StagedTrainer:
    """A `RoundTrainer` that carries out a staged plan.

    Each output is trained given the plan's out-of-fold values of the others, so the outputs don't
    wait for each other. Those that need fewer trees get them at even intervals, and single leaves
    in between. Any prefix of the forest is therefore a sensible model.
    """

    def __init__(
        self, config: TrainConfig, plan: StagedPlan, dataset: Dataset, init_forest: Forest
    ) -> None:
        self.config = config
        self.dataset = dataset
        self._plan = plan
        self._data = TrainingData(dataset)
        rows = self._data.compacted().dataset
        self._sequences = [
            _StageSequence(config, stages, rows, init_forest) for stages in _by_outputs(plan)
        ]
        self.pool = _StagedPool(config.settings.thread_count, self._sequences)
        first = self._sequences[0].trainer.forest
        self.forest = replace(first, trees=list(first.trees))
        self._planned_rounds = config.count_rounds()
        self._done_rounds = 0
        self._shifts = np.zeros(first.num_outputs)  # as far as they are in the forest
        self._tracked: dict[Dataset, tuple[Values, Array]] = {}
        self._is_mid_round = False

    @property
    def is_stale(self) -> bool:
        return self._is_mid_round or self._data.has_changed

    def boost(self) -> None:
        """Add a round, with a tree for each output whose turn it is."""
        self._is_mid_round = True
        done = self._done_rounds + 1
        grown: dict[int, Tree] = {}
        for sequence in self._sequences:
            if sequence.done_rounds * self._planned_rounds < done * sequence.planned_rounds:
                grown |= sequence.boost()
        shifts = self._shifts_at(min(1.0, done / self._planned_rounds))
        self.forest.trees += [
            grown[output].shifted(shift)
            if output in grown
            else Tree.constant(shift, self._data.num_rows)
            for output, shift in enumerate(shifts - self._shifts)
        ]
        self._shifts = shifts
        self._done_rounds = done
        self._score_last_round()
        self._is_mid_round = False

    def reset(self, params: Mapping[str, Any]) -> None:
        """Change some settings of every stage."""
        for sequence in self._sequences:
            sequence.reset(params)
        self.config = replace(self.config, settings=change_settings(self.config.settings, params))

    def scores_of(self, dataset: Dataset) -> Array:
        """Return the raw scores of all of a Dataset's rows, in an array that is kept up to date."""
        if dataset not in self._tracked:
            values = self.forest.read(contents_of(dataset).table)
            self._tracked[dataset] = (values, predict_dataset(self.forest, dataset, self.pool))
        return self._tracked[dataset][1]

    def _shifts_at(self, progress: float) -> Array:
        """Return the shifts that suit the location so far. Those of later stages come in evenly."""
        first = self._plan.stages[0]
        first_share = first.schedule.rounds / self._sequences[0].planned_rounds
        later = self._plan.shifts - first.path.shifts[-1]
        return np.asarray(first.path.at(progress / first_share) + progress * later)

    def _score_last_round(self) -> None:
        trees = self.forest.tree_range(self.forest.num_rounds - 1, 1)
        for values, scores in self._tracked.values():
            self.forest.add_scores(trees, values, scores, self.pool)
