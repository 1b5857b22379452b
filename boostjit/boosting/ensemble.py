"""Several models that are trained side by side and averaged into one forest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit.boosting.recipe import Recipe
from boostjit.boosting.trainer import Trainer
from boostjit.data.dataset import Dataset
from boostjit.forest.forest import Forest
from boostjit.params import Settings, change_settings


class Ensemble:
    """Stands in for a `Trainer`. Its members take turns, so any first rounds are a sound model."""

    def __init__(
        self, recipe: Recipe, members: Sequence[Settings], data: Dataset, earlier: Forest | None
    ) -> None:
        first = Trainer(replace(recipe, settings=members[0]), data, earlier)
        self.recipe, self.data, self.team = recipe, data, first.team
        self.forest = replace(first.forest, trees=list(first.forest.trees))
        self._members = [first] + [
            Trainer(replace(recipe, settings=settings), data, self.forest, self.team)
            for settings in members[1:]
        ]
        self._scores: dict[Dataset, Array] = {}

    def reset(self, params: Mapping[str, Any]) -> None:
        for member in self._members:
            member.reset(params)
        self.recipe = replace(self.recipe, settings=change_settings(self.recipe.settings, params))

    def is_current(self, data: Dataset) -> bool:
        return all(member.is_current(data) for member in self._members)

    def scores_of(self, data: Dataset) -> Array:
        if data not in self._scores:
            self._scores[data] = self._mean_scores(data)
        return self._scores[data]

    def _mean_scores(self, data: Dataset) -> Array:
        return np.asarray(np.mean([member.scores_of(data) for member in self._members], axis=0))

    def boost(self) -> None:
        member = self._members[self.forest.num_rounds % len(self._members)]
        member.boost()
        trees = member.forest.trees[-self.forest.num_outputs :]
        self.forest.trees += [tree.scaled(1 / len(self._members)) for tree in trees]
        for data, scores in self._scores.items():
            scores[:] = self._mean_scores(data)


Learner = Trainer | Ensemble
