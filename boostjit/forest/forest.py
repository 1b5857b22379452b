"""Trees, and all else that a prediction needs."""

from dataclasses import dataclass, field, replace

import numpy as np

from boostjit._jit import Array
from boostjit.data.schema import Schema
from boostjit.forest.packed import PackedTrees, pack
from boostjit.objectives.links import Link
from boostjit.tree.tree import Tree


@dataclass(eq=False)
class Forest:
    schema: Schema
    link: Link
    intercept: Array
    objective_name: str
    uses_offset: bool = False  # whether it was trained with an init_score
    trees: list[Tree] = field(default_factory=list)  # round by round, one for each output
    _packed: PackedTrees | None = field(default=None, init=False, repr=False)

    @property
    def num_outputs(self) -> int:
        return len(self.link)

    @property
    def num_rounds(self) -> int:
        return len(self.trees) // self.num_outputs

    def tree_range(self, first_round: int, num_rounds: int) -> range:
        """Return the positions of some rounds' trees. A count of 0 or less means "to the end"."""
        first = min(max(0, first_round), self.num_rounds)
        stop = min(first + num_rounds, self.num_rounds) if num_rounds > 0 else self.num_rounds
        return range(first * self.num_outputs, stop * self.num_outputs)

    def slice(self, first_round: int, num_rounds: int) -> "Forest":
        """Return some of the rounds as a forest. The intercept goes with round 0."""
        chosen = self.tree_range(first_round, num_rounds)
        intercept = self.intercept if chosen.start == 0 else np.zeros_like(self.intercept)
        return replace(self, intercept=intercept, trees=self.trees[chosen.start : chosen.stop])

    def trees_with_intercept(self) -> list[Tree]:
        """Return trees that add up to the raw score by themselves, as LightGBM's do."""
        count = self.num_outputs
        first = self.trees[:count] or [Tree.constant()] * count
        return [*map(Tree.shifted, first, self.intercept), *self.trees[count:]]

    def packed(self) -> PackedTrees:
        """Return the trees as prediction reads them. Trees are only ever appended."""
        packed = self._packed
        if packed is None or len(packed.roots) != len(self.trees) + 1:
            packed = self._packed = pack(list(self.trees))
        return packed
