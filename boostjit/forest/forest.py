"""`Forest`: the trees of a trained model, and everything else that a prediction needs."""

from dataclasses import dataclass, field, replace

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.data.schema import Schema
from boostjit.data.table import Table
from boostjit.data.values import Values, read_values
from boostjit.encoding.encoder import TargetEncoder
from boostjit.forest.prediction.linear import make_predictor
from boostjit.forest.prediction.packed import PackedTrees
from boostjit.forest.prediction.traversal import Predictor
from boostjit.forest.rescaling import Rescaling, RescalingLog, round_to_multiple
from boostjit.objectives.links import Link
from boostjit.objectives.output_options import default_output_names, output_index
from boostjit.tree.tree import Tree


@dataclass(eq=False)
class Forest:
    """A trained model as plain data.

    `trees` is stored round by round, with one tree for each output in a round. Other code asks
    this class which round or output a tree belongs to.

    A *feature* is a column of the user's table, and a *column* is what a tree splits on. The two
    differ only with target encoding or derived columns.
    """

    schema: Schema  # the features of the user's table
    link: Link  # the name of each output's link function
    intercept: Array  # (outputs,) float64: the raw scores before the first round
    objective_name: str  # for information only; prediction needs just the link
    uses_offset: bool = False  # whether the model was trained with an init_score
    trees: list[Tree] = field(default_factory=list)  # edited only by `rescale` and `rewind`
    encoder: TargetEncoder | None = None  # None if the columns are the features
    output_names: tuple[str, ...] | None = None  # None unless the objective names its outputs
    support: str | None = None  # the objective's, if the outputs are a distribution's parameters
    uses_natural_gradient: bool = False  # whether a location followed that, so `refit` must too
    is_averaged: bool = False  # whether the rounds are averaged, as in a random forest, not added
    optional_column: str | None = None  # "exposure" or "event", if a built-in was trained with it
    # What DART has done to earlier trees. Only a forest in training has it, and copies don't.
    rescaling_log: RescalingLog | None = field(default=None, init=False, repr=False)
    _predictor: Predictor | None = field(default=None, init=False, repr=False)  # built on demand
    # The latest trees that `predictor_for` packed apart from the others, and their predictor.
    _part: tuple[range, Predictor] | None = field(default=None, init=False, repr=False)

    # Rounds and outputs

    @property
    def num_outputs(self) -> int:
        """The number of raw scores for each row, which is the number of trees in a round."""
        return len(self.link)

    @property
    def num_rounds(self) -> int:
        """The number of completed boosting rounds."""
        return len(self.trees) // self.num_outputs

    def output_of(self, tree_index: int) -> int:
        """Return the output that a tree adds to."""
        return tree_index % self.num_outputs

    @property
    def all_output_names(self) -> tuple[str, ...]:
        """The outputs' names, with default ones if the objective has none."""
        return self.output_names or default_output_names(self.num_outputs)

    def find_output(self, output: int | str) -> int:
        """Return the position of an output that the user gives by name or position."""
        return output_index(output, self.output_names, self.num_outputs)

    def trees_of(self, output: int) -> list[Tree]:
        """Return one output's tree of each round."""
        return self.trees[output :: self.num_outputs]

    def by_round(self, per_tree: Array) -> Array:
        """Reshape one value for each tree of some whole rounds to (rounds, outputs)."""
        return per_tree.reshape(-1, self.num_outputs)

    def tree_range(self, first_round: int, num_rounds: int) -> range:
        """Return the indices of some rounds' trees, clipped to the rounds that exist.

        If `num_rounds` is 0 or less, the range goes on to the last round.
        """
        total_rounds = self.num_rounds
        start = min(max(0, first_round), total_rounds)
        stop = min(start + num_rounds, total_rounds) if num_rounds > 0 else total_rounds
        num_outputs = self.num_outputs
        return range(start * num_outputs, stop * num_outputs)

    def last_round(self) -> list[Tree]:
        """Return the last round's tree for each output, or no trees before the first round."""
        return self.trees[-self.num_outputs :]

    def last_rescaling(self) -> Rescaling | None:
        """Return what the last round did to earlier trees, if anything."""
        latest = self.rescaling_log.rescalings[-1] if self.rescaling_log else None
        return latest if latest and latest.iteration == self.num_rounds - 1 else None

    def intercept_of(self, trees: range) -> Array:
        """Return the intercept of some rounds. It counts as part of round 0, or of any average."""
        has_intercept = trees.start == 0 or self.is_averaged
        return self.intercept if has_intercept else np.zeros_like(self.intercept)

    def weight_of(self, trees: range) -> float:
        """Return what multiplies each tree's values, if only these rounds are used."""
        return self.num_outputs / len(trees) if self.is_averaged and trees else 1.0

    def slice(self, first_round: int, num_rounds: int) -> "Forest":
        """Return a forest of the rounds that `tree_range` selects."""
        selected = self.tree_range(first_round, num_rounds)
        trees = self.trees[selected.start : selected.stop]
        return replace(self, intercept=self.intercept_of(selected), trees=trees)

    def as_of_round(self, num_rounds: int) -> "Forest":
        """Return the forest as it was when it had so many rounds, as far as that is known."""
        forest = replace(self, trees=list(self.trees))
        forest.rescaling_log = self.rescaling_log and self.rescaling_log.copy()
        forest.rewind(num_rounds)
        return forest

    def rewind(self, num_rounds: int) -> None:
        """Remove all later rounds, and undo what they did to the remaining trees."""
        if num_rounds >= self.num_rounds:
            return
        log = self.rescaling_log
        if log is not None:
            self.rescaling_log = None
            for index, tree in log.originals.items():
                self.trees[index] = tree
            for rescaling in log.rescalings:
                if rescaling.iteration < num_rounds:
                    self.rescale(rescaling)
        del self.trees[max(0, num_rounds) * self.num_outputs :]
        self._predictor = self._part = None

    def rescale(self, rescaling: Rescaling, results: list[Tree] | None = None) -> None:
        """Change the trees that a round of DART dropped. `results` spares computing them again."""
        indices = rescaling.trees
        if results is None:
            results = [rescaling.apply(self.trees[at], self.output_of(at)) for at in indices]
        log = self.rescaling_log = self.rescaling_log or RescalingLog([], {})
        log.rescalings.append(rescaling)
        for index, tree in zip(indices, results, strict=True):
            log.originals.setdefault(index, self.trees[index])
            self.trees[index] = tree
        if rescaling.iteration == 0:
            self.intercept = round_to_multiple(self.intercept, rescaling.units)
        self._predictor = self._part = None

    def as_sum(self) -> "Forest":
        """Return a forest that predicts the same with all its rounds, by adding them up."""
        if not self.is_averaged:
            return self
        trees = [tree.scaled(1 / self.num_rounds) for tree in self.trees]
        return replace(self, trees=trees, is_averaged=False)

    @property
    def has_linear_leaves(self) -> bool:
        """Whether some tree has linear models in its leaves."""
        return any(tree.linear for tree in self.trees)

    # Features and columns

    @property
    def columns(self) -> Schema:
        """The columns that the trees split on, which a node's `feature` indexes."""
        return self.encoder.columns if self.encoder else self.schema

    def used_derived_columns(self) -> list[str]:
        """Return the names of the derived columns that some tree splits on, by falling gain."""
        if self.encoder is None or not self.encoder.derived:
            return []
        first = self.encoder.first_derived
        gains = self.gain_by_column()[first:]
        order = np.argsort(-gains, kind="stable")
        return [self.columns.names[first + index] for index in order if gains[index] > 0]

    def gain_by_column(self) -> Array:
        """Return the total gain of the splits on each column. A leaf has a gain of 0."""
        gains = np.zeros(len(self.columns.features))
        for tree in self.trees:
            gains += np.bincount(tree.nodes["feature"], tree.nodes["gain"], len(gains))
        return gains

    def encode(self, table: Table) -> Table:
        """Convert a table of the user's features to a table of `columns`."""
        return self.encoder.encode(table) if self.encoder else table

    def read(self, table: Table) -> Values:
        """Return the values of `columns` for a table of the user's features."""
        return read_values(self.encode(table), self.columns)

    def attribute_to_features(self, by_column: Array, columns: Array) -> tuple[Array, Array]:
        """Convert contributions of some columns to contributions of the features behind them.

        The last axis of `by_column` follows `columns`. Returns the new contributions, and the
        ascending features that their last axis follows. A column of several features is divided
        among them by fixed shares.
        """
        if self.encoder is None:
            return by_column, columns
        sources = [self.encoder.sources[column] for column in columns]
        features = np.array(sorted(set().union(*sources)), np.int64)
        by_feature = np.zeros((*by_column.shape[:-1], len(features)))
        for position, source in enumerate(sources):
            shares = self.encoder.shares[columns[position]]
            by_feature[..., features.searchsorted(source)] += (
                by_column[..., position, None] * shares
            )
        return by_feature, features

    # Prediction

    def add_scores(self, trees: range, values: Values, raw: Array, pool: ThreadPool) -> None:
        """Add what some whole rounds predict, without the intercept, to `raw` (outputs, rows)."""
        predictor, indices = self.predictor_for(trees)
        if self.is_averaged:
            total = np.zeros_like(raw)
            predictor.add_scores(indices, values, total, pool)
            raw += total * self.weight_of(trees)
        else:
            predictor.add_scores(indices, values, raw, pool)

    def predictor(self) -> Predictor:
        """Return a predictor for the current trees.

        It is cached. Edits of trees clear the cache, and their number shows any that are new.
        """
        predictor = self._predictor
        if predictor is None or predictor.num_trees != len(self.trees):
            predictor = self._predictor = self._pack(range(len(self.trees)))
        return predictor

    def predictor_for(self, trees: range) -> tuple[Predictor, range]:
        """Return a predictor that holds `trees`, and their indices in it.

        While the forest grows, a few new trees are packed on their own. Otherwise, predicting with
        each round as it is added would pack all the earlier ones again.
        """
        predictor = self._predictor
        if predictor is not None and trees.stop <= predictor.num_trees:
            return predictor, trees
        if predictor is None or 2 * len(trees) >= len(self.trees):
            return self.predictor(), trees
        part = self._part
        if part is None or part[0] != trees:
            part = self._part = (trees, self._pack(trees))
        return part[1], range(len(trees))

    def _pack(self, trees: range) -> Predictor:
        outputs = [self.output_of(index) for index in trees]
        return make_predictor(self.trees[trees.start : trees.stop], outputs)

    def packed(self) -> PackedTrees:
        """Return the current trees as the flat arrays that the prediction kernels read."""
        return self.predictor().packed
