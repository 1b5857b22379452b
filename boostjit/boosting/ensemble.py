"""Several models that are trained side by side and averaged into one forest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from boostjit._jit import Array, Team
from boostjit.boosting.recipe import Recipe
from boostjit.boosting.tracked import current_scores
from boostjit.boosting.trainer import Trainer
from boostjit.data.dataset import Dataset
from boostjit.forest.forest import Forest
from boostjit.objectives.objective import Objective
from boostjit.params import Settings, change_settings


class Crew(Team):
    """Threads for several trainers. Small data can't keep many threads busy within one tree."""

    def __init__(self, recipe: Recipe, num_trainers: int) -> None:
        threads = recipe.settings.thread_count
        # A LightGBM-style function is Python, which may not expect calls from two threads.
        super().__init__(
            min(threads, num_trainers) if isinstance(recipe.objective, Objective) else 1
        )
        self.teams = [Team(threads // self.size) for _ in range(num_trainers)]

    def close(self) -> None:
        super().close()
        for team in self.teams:
            team.close()


class Ensemble:
    """Stands in for a `Trainer`. Its members take turns, so any first rounds are a sound model."""

    def __init__(
        self, recipe: Recipe, members: Sequence[Settings], data: Dataset, earlier: Forest
    ) -> None:
        self.recipe, self.data, self.team = recipe, data, Crew(recipe, len(members))
        self._members = [
            Trainer(replace(recipe, settings=settings), data, earlier, team)
            for settings, team in zip(members, self.team.teams, strict=True)
        ]
        first = self._members[0].forest
        self.forest, self._turn = replace(first, trees=list(first.trees)), 0
        # For each set, the mean, and each member's scores as of its last turn.
        self._scores: dict[Dataset, tuple[Array, Array]] = {}

    def reset(self, params: Mapping[str, Any]) -> None:
        for member in self._members:
            member.reset(params)
        self.recipe = replace(self.recipe, settings=change_settings(self.recipe.settings, params))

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
        return current_scores(last, last.encode(data._table), None, self.team)

    def boost(self) -> None:
        if self._turn == 0:
            self.team.map(Trainer.boost, self._members)
        member, count = self._members[self._turn], len(self._members)
        for data, (mean, by_member) in self._scores.items():
            by_member[self._turn] = member.scores_of(data)
            by_member.mean(axis=0, out=mean)
        trees = member.forest.trees[-self.forest.num_outputs :]
        self.forest.trees += [tree.scaled(1 / count) for tree in trees]
        self._turn = (self._turn + 1) % count


Learner = Trainer | Ensemble
