"""The raw scores of the training set and of the validation sets, as trees are added."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, Protocol, Self

import numpy as np

from boostjit._jit import Array, kernel, u64
from boostjit._jit.calls import ThreadCall
from boostjit._parallel import ThreadPool
from boostjit.data.binning.binned import BinnedData
from boostjit.data.binning.storage import ByColumn
from boostjit.data.dataset import Dataset, contents_of
from boostjit.data.table import Table
from boostjit.data.targets import initial_scores
from boostjit.data.training_data import TrainingData
from boostjit.data.values import read_values
from boostjit.forest.forest import Forest
from boostjit.forest.prediction.linear import make_predictor
from boostjit.gbdt.feature_values import FeatureValues
from boostjit.tree.grown import GrownTree
from boostjit.tree.linear import evaluate
from boostjit.tree.routing import RoutedTree, RowRouter
from boostjit.tree.tree import Tree

_SCORES_PER_TASK = 1 << 18


class TreeWithRows(Protocol):
    """A tree that knows the leaf of each training row: a `GrownTree`, or one being refitted."""

    @property
    def tree(self) -> Tree: ...

    def leaf_of_row(self) -> Array:
        """Return each row's node, or the number of nodes for an out-of-bag row."""

    def add_to_training_scores(self, values: Array, raw: Array) -> None:
        """Add to each row's score in `raw` the entry of `values` for its node."""


def node_of_each_row(grown: TreeWithRows, num_rows: int) -> Array:
    """Return the node that each training row ends in, whether it was in the bag or not."""
    numbers = np.zeros(num_rows)
    grown.add_to_training_scores(np.arange(len(grown.tree.nodes), dtype=float), numbers)
    return numbers.astype(np.intp)


def predict_scores(
    forest: Forest, table: Table, init_score: Array | None, pool: ThreadPool
) -> Array:
    """Return a forest's raw scores, (outputs, rows). `table` must already be target-encoded."""
    raw = _base_scores(forest, init_score, table.num_rows)
    if forest.trees:
        forest.add_scores(range(len(forest.trees)), read_values(table, forest.columns), raw, pool)
    return raw


def _base_scores(forest: Forest, init_score: Array | None, num_rows: int) -> Array:
    raw = initial_scores(init_score, forest.num_outputs, num_rows, forest.support)
    raw += forest.intercept[:, None]
    return raw


def predict_dataset(forest: Forest, dataset: Dataset, pool: ThreadPool) -> Array:
    """Return a forest's raw scores for all rows of a Dataset, its `init_score` included."""
    table = forest.encode(contents_of(dataset).table)
    return predict_scores(forest, table, dataset.get_init_score(), pool)


class _ScoredSet(NamedTuple):
    scores: Array  # (outputs, rows)
    features: FeatureValues
    init_score: Array | None


class _TrackedSet(NamedTuple):
    binned: ByColumn  # with the training set's bins
    scores: Array  # (outputs, rows)
    features: FeatureValues
    init_score: Array | None


class ScoreUpdater:
    """Owns the raw scores of a training run, and adds trees to all of them.

    `train` holds those of the training rows of positive weight, in the shape (outputs, rows), and
    `features` their values before binning.
    """

    def __init__(self, data: TrainingData, train: Array, features: FeatureValues) -> None:
        self.train = train
        self.features = features
        self._data = data
        self._tracked: dict[Dataset, _TrackedSet] = {}
        self._is_target_encoded = False

    def track(
        self, dataset: Dataset, forest: Forest, binned: BinnedData, pool: ThreadPool
    ) -> Array:
        """Return the scores of all of a Dataset's rows, in an array that is kept up to date.

        `forest` holds the trees so far, and `binned` the training set.
        """
        if dataset is self._data.dataset and self._data.used_rows is None:
            return self.train
        if dataset not in self._tracked:
            table = forest.encode(contents_of(dataset).table)
            self._tracked[dataset] = _TrackedSet(
                binned.bin_validation_set(table, pool),
                predict_scores(forest, table, dataset.get_init_score(), pool),
                FeatureValues(table, forest.columns),
                dataset.get_init_score(),
            )
            self._is_target_encoded = forest.encoder is not None
            self._copy_out_of_fold_scores()
        return self._tracked[dataset].scores

    def add(self, deltas: Array, grown: TreeWithRows, output: int) -> None:
        """Add to one output of every set the entry of `deltas` for each row's leaf."""
        grown.add_to_training_scores(deltas, self.train[output])
        for tracked in self._tracked.values():
            assert isinstance(grown, GrownTree)  # refitting has no bins, and tracks no other sets
            grown.add_to_scores(deltas, tracked.binned, tracked.scores[output])

    def add_linear(self, tree: Tree, row_deltas: Array, grown: TreeWithRows, output: int) -> None:
        """Add a tree with linear leaves, whose outputs for the training rows are `row_deltas`."""
        assert tree.linear is not None
        self.train[output] += row_deltas
        values = tree.nodes["value"].copy()
        for tracked in self._tracked.values():
            nodes = _route(grown, tracked)
            columns = tracked.features.columns(tree.linear.features)
            deltas, _ = evaluate(tree.linear, values, columns, nodes, ThreadPool(1))
            tracked.scores[output] += deltas

    def add_shared(self, deltas: Array, grown: GrownTree, pool: ThreadPool) -> None:
        """Do what `add` does for all outputs at once, with `deltas` of shape (outputs, nodes)."""
        nodes = grown.leaf_of_row()
        if nodes.max(initial=0) == deltas.shape[1]:  # some rows are out of bag
            nodes = node_of_each_row(grown, len(nodes)).astype(np.uint32)
        _add_by_node(deltas, nodes, self.train, pool)
        for tracked in self._tracked.values():
            _add_by_node(deltas, _route(grown, tracked), tracked.scores, pool)

    @contextmanager
    def replacing(
        self, before: list[Tree], after: list[Tree], outputs: list[int], pool: ThreadPool
    ) -> Iterator[None]:
        """Take the trees `before` out of all scores, and put in `after` when the context ends."""
        num_outputs = len(self.train)
        # One pass over each set's rows gives both sums, as two groups of outputs.
        predictor = make_predictor(before + after, outputs + [num_outputs + k for k in outputs])
        additions = []
        for scores, features, _ in self._all_sets():
            sums = np.zeros((2 * num_outputs, scores.shape[1]))
            predictor.add_scores(range(predictor.num_trees), features.reader, sums, pool)
            scores -= sums[:num_outputs]
            additions.append((scores, sums[num_outputs:]))
        yield
        for scores, addition in additions:
            scores += addition
        self.finish_round()

    @contextmanager
    def averaging(self, forest: Forest) -> Iterator[None]:
        """Go back to the scores before any tree, and then average in the round that is added."""
        means = [each.scores.copy() for each in self._all_sets()]
        num_rounds = forest.num_rounds + 1
        self._reset(forest)
        yield
        for (scores, _, _), mean in zip(self._all_sets(), means, strict=True):
            scores -= mean
            scores /= num_rounds
            scores += mean

    def predict_again(self, forest: Forest, pool: ThreadPool) -> None:
        """Replace all scores by the forest's predictions."""
        self._reset(forest)
        for scores, features, _ in self._all_sets():
            forest.add_scores(range(len(forest.trees)), features.reader, scores, pool)
        self.finish_round()

    def _reset(self, forest: Forest) -> None:
        for scores, _, init_score in self._all_sets():
            if init_score is None:
                scores[:] = forest.intercept[:, None]
            else:
                scores[:] = _base_scores(forest, init_score, scores.shape[1])

    def _all_sets(self) -> list[_ScoredSet]:
        train = _ScoredSet(self.train, self.features, self._data.targets.init_score)
        return [train, *(_ScoredSet(*tracked[1:]) for tracked in self._tracked.values())]

    def bind_tracked_sets(self, tree: RoutedTree, router: RowRouter) -> list[ThreadCall]:
        """Prepare the calls that add a tree to the first output of every set but `train`."""
        return [
            call
            for tracked in self._tracked.values()
            for call in router.bind_routed_rows(tree, tracked.binned, tracked.scores[0])
        ]

    @property
    def num_tracked(self) -> int:
        return len(self._tracked)

    def add_constant(self, shift: float, output: int) -> None:
        """Add the same amount to one output of every row of every set."""
        self.train[output] += shift
        for tracked in self._tracked.values():
            tracked.scores[output] += shift

    def copy(self) -> Self:
        """Return an updater with its own copy of all scores."""
        other: Self = copy.copy(self)
        other.train = self.train.copy()
        other._tracked = {
            dataset: tracked._replace(scores=tracked.scores.copy())
            for dataset, tracked in self._tracked.items()
        }
        return other

    def finish_round(self) -> None:
        """Make the tracked scores ready to evaluate."""
        self._copy_out_of_fold_scores()

    def _copy_out_of_fold_scores(self) -> None:
        """Copy the out-of-fold training scores to the evaluation copy, to avoid target leakage.

        A training set with zero-weight rows is tracked a second time, with all its rows. That copy
        is target-encoded like new data, so each row's encoding includes its own label.
        """
        if self._is_target_encoded and self._data.dataset in self._tracked:
            self._tracked[self._data.dataset].scores[:, self._data.used_rows] = self.train


def _route(grown: TreeWithRows, tracked: _TrackedSet) -> Array:
    """Return the node that each row of a tracked set ends in."""
    assert isinstance(grown, GrownTree)
    numbers = np.zeros(tracked.scores.shape[1])
    grown.add_to_scores(np.arange(len(grown.tree.nodes)), tracked.binned, numbers)
    return numbers.astype(np.uint32)


def _add_by_node(deltas: Array, node_of_row: Array, raw: Array, pool: ThreadPool) -> None:
    add_to_rows = partial(_add_to_rows, np.ascontiguousarray(deltas), node_of_row, raw)
    pool.map_ranges(add_to_rows, raw.shape[1], 1 + _SCORES_PER_TASK // len(raw))


@kernel
def _add_to_rows(deltas: Array, node_of_row: Array, raw: Array, start: int, stop: int) -> None:
    for output in range(u64(len(raw))):
        for row in range(u64(start), u64(stop)):
            raw[output, row] += deltas[output, u64(node_of_row[row])]
