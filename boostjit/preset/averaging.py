"""Training several models side by side, and averaging them into one forest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._parallel.nested import NestedPool
from boostjit.config import TrainConfig
from boostjit.data.dataset import Dataset, contents_of
from boostjit.forest.forest import Forest
from boostjit.gbdt.scores import predict_scores
from boostjit.gbdt.trainer import Trainer
from boostjit.objectives.binding import BoundObjective
from boostjit.params import Settings, change_settings


def pool_for_trainers(config: TrainConfig, num_trainers: int) -> NestedPool:
    """Return threads that run several trainers at once."""
    # A LightGBM-style function is Python, which may not expect calls from two threads.
    max_concurrent = 1 if config.objective.is_lightgbm_style else num_trainers
    return NestedPool(config.settings.thread_count, num_trainers, max_concurrent)


class _AveragedScores(NamedTuple):
    mean: Array  # (outputs, rows)
    by_member: Array  # (members, outputs, rows): as far as each member's trees are in the forest


class AveragedTrainer:
    """A `RoundTrainer` whose forest is the average of several members' forests.

    Each round of the forest is the next member's round, in rotation, so that any prefix of it is a
    good model. All members boost at once at the start of each rotation.
    """

    def __init__(
        self,
        config: TrainConfig,
        members: Sequence[Settings],
        dataset: Dataset,
        init_forest: Forest,
        adapt: Callable[[BoundObjective], BoundObjective] | None = None,
    ) -> None:
        self.config = config
        self.dataset = dataset
        self.pool = pool_for_trainers(config, len(members))
        self._members = [
            Trainer(
                replace(config, settings=settings),
                dataset,
                init_forest,
                pool,
                adapt=adapt,
            )
            for settings, pool in zip(members, self.pool.inner_pools, strict=True)
        ]
        first = self._members[0].forest
        self.forest = replace(first, trees=list(first.trees))
        self._next_member = 0
        self._scores: dict[Dataset, _AveragedScores] = {}

    @property
    def is_stale(self) -> bool:
        return any(member.is_stale for member in self._members)

    def boost(self) -> None:
        """Add the next member's round to the forest."""
        if self._next_member == 0:
            self.pool.map(Trainer.boost, self._members)
        member = self._members[self._next_member]
        for dataset, scores in self._scores.items():
            scores.by_member[self._next_member] = member.scores_of(dataset)
            scores.by_member.mean(axis=0, out=scores.mean)
        num_members = len(self._members)
        self.forest.trees += [tree.scaled(1 / num_members) for tree in member.forest.last_round()]
        self._next_member = (self._next_member + 1) % num_members

    def add_offset(self, offset: Array) -> None:
        """Add to the training scores of every member, as `Trainer.add_offset` does."""
        for member in self._members:
            member.add_offset(offset)

    def reset(self, params: Mapping[str, Any]) -> None:
        """Change some settings of every member."""
        for member in self._members:
            member.reset(params)
        self.config = replace(self.config, settings=change_settings(self.config.settings, params))

    def scores_of(self, dataset: Dataset) -> Array:
        """Return the raw scores of all of a Dataset's rows, in an array that is kept up to date."""
        if dataset not in self._scores:
            by_member = np.array([member.scores_of(dataset) for member in self._members])
            if self._next_member > 0:  # the remaining members are a round ahead of the forest
                for index in range(self._next_member, len(self._members)):
                    by_member[index] -= self._last_round_scores(self._members[index], dataset)
            self._scores[dataset] = _AveragedScores(by_member.mean(axis=0), by_member)
        return self._scores[dataset].mean

    def _last_round_scores(self, member: Trainer, dataset: Dataset) -> Array:
        forest = member.forest
        last_round = replace(forest, trees=forest.last_round(), intercept=0 * forest.intercept)
        table = last_round.encode(contents_of(dataset).table)
        return predict_scores(last_round, table, None, self.pool)
