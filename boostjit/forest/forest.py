"""Trees, and all else that a prediction needs."""

from dataclasses import dataclass, field, replace

import numpy as np

from boostjit._jit import Array
from boostjit.data.schema import Schema
from boostjit.data.table import Table
from boostjit.data.values import Values, read_values
from boostjit.encoding.encoder import TargetEncoder
from boostjit.forest.prediction.packed import PackedTrees, pack
from boostjit.forest.prediction.traversal import Predictor
from boostjit.objectives.links import Link
from boostjit.tree.tree import Tree


@dataclass(eq=False)
class Forest:
    schema: Schema  # of the caller's table
    link: Link
    intercept: Array
    objective_name: str
    uses_offset: bool = False  # whether it was trained with an init_score
    trees: list[Tree] = field(default_factory=list)  # round by round, one for each output
    encoder: TargetEncoder | None = None
    _predictor: Predictor | None = field(default=None, init=False, repr=False)

    @property
    def num_outputs(self) -> int:
        return len(self.link)

    @property
    def num_rounds(self) -> int:
        return len(self.trees) // self.num_outputs

    @property
    def columns(self) -> Schema:
        """What a node's `feature` refers to. Without an encoder, the caller's own features."""
        return self.encoder.columns if self.encoder else self.schema

    def encode(self, table: Table) -> Table:
        """Return the caller's table as `columns` describes it."""
        return self.encoder.encode(table) if self.encoder else table

    def read(self, table: Table) -> Values:
        return read_values(self.encode(table), self.columns)

    def credit_features(self, amounts: Array, columns: Array) -> tuple[Array, Array]:
        """Turn amounts for some `columns`, along the last axis, into amounts for features.

        Returns those and the features. The two features of a pair get half each.
        """
        if self.encoder is None:
            return amounts, columns
        sources = [self.encoder.sources[column] for column in columns]
        features = np.array(sorted({f for source in sources for f in source}), np.int64)
        credits = np.zeros((*amounts.shape[:-1], len(features)))
        for at, source in enumerate(sources):
            credits[..., features.searchsorted(source)] += amounts[..., at, None] / len(source)
        return credits, features

    def output_of(self, tree_index: int) -> int:
        """Return the output that a tree adds to."""
        return tree_index % self.num_outputs

    def last_round(self) -> list[Tree]:
        """Return the last round's tree for each output, or no trees before the first round."""
        return self.trees[-self.num_outputs :]

    def without_last_round(self) -> "Forest":
        """Return a forest of all rounds but the last."""
        return replace(self, trees=self.trees[: -self.num_outputs])

    def tree_range(self, first_round: int, num_rounds: int) -> range:
        """Return the positions of some rounds' trees. A count of 0 or less means "to the end"."""
        outputs, rounds = self.num_outputs, self.num_rounds
        first = min(max(0, first_round), rounds)
        stop = min(first + num_rounds, rounds) if num_rounds > 0 else rounds
        return range(first * outputs, stop * outputs)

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

    def predictor(self) -> Predictor:
        """Return the trees as prediction reads them. Trees are only ever appended."""
        predictor = self._predictor
        if predictor is None or len(predictor.packed.roots) != len(self.trees) + 1:
            predictor = self._predictor = Predictor(pack(list(self.trees)))
        return predictor

    def packed(self) -> PackedTrees:
        return self.predictor().packed
