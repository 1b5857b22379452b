"""Several models that are trained side by side and averaged into one forest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.dataset import Dataset
from boostjit.forest.forest import Forest
from boostjit.gbdt.scores import current_scores
from boostjit.gbdt.trainer import Trainer
from boostjit.objectives.objective import Objective
from boostjit.params import Settings, change_settings


class Crew(ThreadPool):
    """Threads for several trainers. Small data can't keep many threads busy within one tree."""

    def __init__(self, config: TrainConfig, num_trainers: int) -> None:
        threads = config.settings.thread_count
        # A LightGBM-style function is Python, which may not expect calls from two threads.
        super().__init__(
            min(threads, num_trainers) if isinstance(config.objective, Objective) else 1
        )
        self.pools = [ThreadPool(threads // self.size) for _ in range(num_trainers)]

    def close(self) -> None:
        super().close()
        for pool in self.pools:
            pool.close()


class AveragedTrainer:
    """Stands in for a `Trainer`. Its members take turns, so any first rounds are a sound model."""

    def __init__(
        self, config: TrainConfig, members: Sequence[Settings], data: Dataset, init_forest: Forest
    ) -> None:
        self.config, self.data, self.pool = config, data, Crew(config, len(members))
        self._members = [
            Trainer(replace(config, settings=settings), data, init_forest, pool)
            for settings, pool in zip(members, self.pool.pools, strict=True)
        ]
        first = self._members[0].forest
        self.forest, self._turn = replace(first, trees=list(first.trees)), 0
        # For each set, the mean, and each member's scores as of its last turn.
        self._scores: dict[Dataset, tuple[Array, Array]] = {}

    def reset(self, params: Mapping[str, Any]) -> None:
        for member in self._members:
            member.reset(params)
        self.config = replace(self.config, settings=change_settings(self.config.settings, params))

    def is_current(self, data: Dataset) -> bool:
        return all(member.is_current(data) for member in self._members)

    def scores_of(self, data: Dataset) -> Array:
        if data not in self._scores:
            by_member = np.array([member.scores_of(data) for member in self._members])
            for at in range(self._turn or len(by_member), len(by_member)):
                by_member[at] -= self._last_round(at, data)  # it has grown that round in advance
            self._scores[data] = by_member.mean(axis=0), by_member
        return self._scores[data][0]

    def _last_round(self, member: int, data: Dataset) -> Array:
        forest = self._members[member].forest
        last = forest.slice(forest.num_rounds - 1, 1)
        last = replace(last, intercept=0 * last.intercept)
        return current_scores(last, last.encode(data._table), None, self.pool)

    def boost(self) -> None:
        if self._turn == 0:
            self.pool.map(Trainer.boost, self._members)
        member, count = self._members[self._turn], len(self._members)
        for data, (mean, by_member) in self._scores.items():
            by_member[self._turn] = member.scores_of(data)
            by_member.mean(axis=0, out=mean)
        trees = member.forest.trees[-self.forest.num_outputs :]
        self.forest.trees += [tree.scaled(1 / count) for tree in trees]
        self._turn = (self._turn + 1) % count


Learner = Trainer | AveragedTrainer
