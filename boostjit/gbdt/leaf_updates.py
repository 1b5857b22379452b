"""New leaf values for existing trees: the boosting loop with a learner that keeps their splits."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.data.table import Table
from boostjit.data.values import read_values
from boostjit.forest.forest import Forest
from boostjit.forest.prediction.traversal import find_leaves
from boostjit.gbdt.columns import settings_for_columns
from boostjit.gbdt.distributions import adjust_for_distribution
from boostjit.gbdt.feature_values import FeatureValues
from boostjit.gbdt.gradients import BufferedGradientSource, GradientSource, OutputGradients
from boostjit.gbdt.group_gradients import GroupGradientSource
from boostjit.gbdt.hessians import HessianPolicy
from boostjit.gbdt.leaf_values import LeafEstimator, LeafValues
from boostjit.gbdt.linear_leaves import LinearLeafEstimator, blend_trees
from boostjit.gbdt.loop import BoostingLoop
from boostjit.gbdt.monitor import TrainingMonitor
from boostjit.gbdt.node_sums import NodeSums
from boostjit.gbdt.outputs import settings_by_output
from boostjit.gbdt.random_forest import RandomForest
from boostjit.gbdt.scheduling import Estimator, OutputScheduler, TreeBuilder
from boostjit.gbdt.scores import ScoreUpdater, TreeWithRows
from boostjit.objectives.binding import BoundObjective
from boostjit.objectives.groups.loss import AutodiffGroupLoss
from boostjit.objectives.losses import Loss
from boostjit.params import Settings
from boostjit.sampling.features import FeatureSample, FeatureSampler
from boostjit.sampling.rows import RowSampler
from boostjit.tree.histogram.quantize import FloatGradients
from boostjit.tree.learner import TreeGradients
from boostjit.tree.linear import evaluate
from boostjit.tree.params import TreeParams, make_tree_params
from boostjit.tree.split.constraints import Constraints, enforce_monotonicity, make_constraints
from boostjit.tree.tree import LEAF, Tree

_LEAVES_PER_BATCH = 1 << 24  # rows times trees whose leaves are held in memory at once

# Takes an existing tree, the step that the loss asks for in each node, and each node's number of
# rows (0 where there is no step). Returns the nodes' new values, and what to add to the scores.
UpdateRule = Callable[[Tree, Array, Array], tuple[Array, Array]]


def update_leaves(
    forest: Forest,
    table: Table,
    objective: BoundObjective,
    scores: ScoreUpdater,
    settings: Settings,
    rule: UpdateRule,
    pool: ThreadPool,
    decay_rate: float = 0.0,
) -> list[Tree]:
    """Run the boosting loop over a forest's trees, and return them with the values of `rule`.

    `table` holds the columns that the trees read. All its rows are used: there is no sampling.
    Linear leaves don't follow `rule`, but keep the share `decay_rate` of their old models.
    """
    loss = objective.loss
    policy = HessianPolicy(objective, settings.leaf_step, pool.comm, is_averaged=forest.is_averaged)
    routed_trees = _route_rows(forest, table, pool)

    def make_builder(settings: Settings) -> TreeBuilder:
        settings = settings_for_columns(settings, forest.encoder)
        params = make_tree_params(settings, table.num_rows)
        constraints = make_constraints(settings, forest.columns)
        estimator: Estimator = _RefitEstimator(loss, policy, params, constraints, pool, rule)
        if forest.has_linear_leaves:
            fitter = LinearLeafEstimator(
                objective, policy, params, constraints, pool, settings, scores.features
            )
            estimator = _LinearRefitEstimator(estimator, fitter, decay_rate, scores.features, pool)
        return TreeBuilder(_FixedSplitsLearner(routed_trees, params), estimator)

    # The single leaves of a constant output are refitted like any other tree.
    builders = dict.fromkeys(range(forest.num_outputs), make_builder(settings))
    for output, own_settings in settings_by_output(settings, objective).items():
        builders[output] = make_builder(own_settings)
    num_columns = len(forest.columns.features)
    no_sampling = Settings()
    row_sampler = RowSampler(no_sampling, loss.targets)
    source: GradientSource
    if isinstance(loss, AutodiffGroupLoss):
        source = GroupGradientSource(loss, policy, row_sampler, pool)
    else:
        source = BufferedGradientSource(loss, policy, row_sampler, pool, snapshot_scores=False)
    if forest.uses_natural_gradient:
        source = adjust_for_distribution(source, objective, settings, num_columns, pool.comm)
    loop = BoostingLoop(
        forest=replace(forest, trees=[]),
        scores=scores,
        gradient_source=source,
        feature_sampler=FeatureSampler(no_sampling, np.ones(num_columns, bool)),
        scheduler=OutputScheduler(pool, builders),
        monitor=TrainingMonitor(objective, policy, pool.comm),
        learning_rate=settings.learning_rate,
    )
    boost = RandomForest(loop).boost if forest.is_averaged else loop.boost
    for _ in range(forest.num_rounds):
        boost()
    return loop.forest.trees


def _route_rows(forest: Forest, table: Table, pool: ThreadPool) -> Iterator[tuple[Tree, Array]]:
    """Yield each tree in turn, with the node that each row ends in."""
    values = read_values(table, forest.columns)
    packed = forest.packed()
    batch_size = max(1, _LEAVES_PER_BATCH // table.num_rows)
    for first in range(0, len(forest.trees), batch_size):
        batch = range(first, min(first + batch_size, len(forest.trees)))
        nodes = find_leaves(packed, batch, values, pool)
        for index, column in zip(batch, nodes.T, strict=True):
            yield forest.trees[index], (column - packed.roots[index]).astype(np.uint32)


class _RoutedTree(NamedTuple):
    """An existing tree with the new rows in its leaves."""

    tree: Tree  # a copy that holds the new rows' Newton steps and hessians
    original: Tree
    leaves: Array  # uint32 (rows,): each row's node
    counts: Array  # (nodes,): each leaf's rows, or 0 if they are too few for a step

    def leaf_of_row(self) -> Array:
        return self.leaves

    def add_to_training_scores(self, values: Array, raw: Array) -> None:
        raw += values[self.leaves]


class _FixedSplitsLearner:
    """A learner that returns the next existing tree in place of growing one."""

    def __init__(self, routed_trees: Iterator[tuple[Tree, Array]], params: TreeParams) -> None:
        self._routed_trees = routed_trees
        self._params = params

    def grow(self, gradients: TreeGradients, features: FeatureSample) -> _RoutedTree:
        assert isinstance(gradients.values, FloatGradients)
        original, leaves = next(self._routed_trees)
        params = self._params.in_units_of(gradients.penalty_scale)
        num_nodes = len(original.nodes)
        counts = np.bincount(leaves, minlength=num_nodes)
        grad = np.bincount(leaves, gradients.values.grad, num_nodes)
        hess = np.bincount(leaves, gradients.values.hess, num_nodes)

        has_step = (counts > 0) & (hess >= params.min_hess) & (hess + params.l2 > 0)
        steps = NodeSums(grad, hess).newton_steps(params)
        tree = original.with_values(np.where(has_step, steps, 0.0))
        tree.nodes["hess"] = hess
        has_step &= original.nodes["left"] == LEAF
        return _RoutedTree(tree, original, leaves, counts * has_step)


class _RefitEstimator(LeafEstimator):
    """Combines each leaf's new step with its old value, at the tree's own learning rate."""

    def __init__(
        self,
        loss: Loss,
        policy: HessianPolicy,
        params: TreeParams,
        constraints: Constraints,
        pool: ThreadPool,
        rule: UpdateRule,
    ) -> None:
        super().__init__(loss, policy, params, constraints, pool)
        self._rule = rule

    def estimate(
        self,
        grown: TreeWithRows,
        gradients: OutputGradients,
        learning_rate: float,
        previous: Tree | None,
    ) -> LeafValues:
        assert isinstance(grown, _RoutedTree)
        self._replace_unsafe_steps(grown, gradients, grown.original.learning_rate or 1.0, previous)
        values, deltas = self._rule(grown.original, grown.tree.nodes["value"], grown.counts)
        tree = grown.original.with_values(values)
        enforce_monotonicity(tree, self._constraints)
        clipped_by = tree.nodes["value"] - values
        return LeafValues(tree, deltas + clipped_by)


class _LinearRefitEstimator(NamedTuple):
    """Fits the linear leaves of the trees that have them again, and blends them with the old."""

    for_constant_leaves: Estimator
    fitter: LinearLeafEstimator
    decay_rate: float
    features: FeatureValues
    pool: ThreadPool

    def estimate(
        self,
        grown: TreeWithRows,
        gradients: OutputGradients,
        learning_rate: float,
        previous: Tree | None,
    ) -> LeafValues:
        assert isinstance(grown, _RoutedTree)
        old = grown.original
        if old.linear is None:
            return self.for_constant_leaves.estimate(grown, gradients, learning_rate, previous)
        new = self.fitter.estimate(grown, gradients, old.learning_rate or 1.0, previous).tree
        tree = blend_trees(old, new, (1 - self.decay_rate) * (grown.counts > 0))
        assert tree.linear is not None
        values = tree.nodes["value"].copy()
        columns = self.features.columns(tree.linear.features)
        row_deltas, _ = evaluate(tree.linear, values, columns, grown.leaves, self.pool)
        return LeafValues(tree, values, row_deltas)
