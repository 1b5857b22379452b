"""The boosting loop for `multi_strategy="multi_output_tree"`.

A round grows one tree, on a projection of the gradients, and then gives each output its own values
in that tree's leaves. The forest gets an ordinary tree for each output, so prediction, SHAP values
and model files know nothing of the sharing.
"""

from dataclasses import dataclass, replace

import numpy as np

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.gbdt.gradients import OutputGradients, RoundGradients
from boostjit.gbdt.hessians import HessianPolicy
from boostjit.gbdt.loop import BoostingLoop
from boostjit.gbdt.node_sums import NodeSums, sum_by_node
from boostjit.gbdt.scheduling import TreeBuilder
from boostjit.gbdt.shared_quantiles import quantile_steps
from boostjit.gbdt.sketch import GradientSketch
from boostjit.objectives.binding import BoundObjective
from boostjit.objectives.direct import PinballLoss
from boostjit.objectives.links import are_logarithms
from boostjit.params import Settings
from boostjit.tree.grown import GrownTree
from boostjit.tree.histogram.quantize import FloatGradients
from boostjit.tree.learner import TreeLearner
from boostjit.tree.params import TreeParams
from boostjit.tree.smoothing import smooth_paths
from boostjit.tree.split.constraints import Constraints, enforce_monotonicity
from boostjit.tree.tree import LEAF, Tree


def require_shared_settings(settings: Settings) -> None:
    """Refuse settings that would give the outputs' trees different shapes."""
    names = {name for _, params in settings.output_params for name, _ in params}
    if own := sorted(names - {"learning_rate"}):
        raise InputError(
            f"With multi_strategy='multi_output_tree' all outputs share their splits, so "
            f"output_params can't set {', '.join(own)}. Set that for all, or remove multi_strategy."
        )


def settings_for_splits(settings: Settings) -> Settings:
    """Drop the limits on leaf values, which mean nothing along a random direction."""
    return replace(settings, monotone_constraints=(), max_delta_step=0.0)


@dataclass(kw_only=True)
class SharedTreeLoop(BoostingLoop):
    """A boosting loop whose outputs share each round's splits."""

    objective: BoundObjective
    policy: HessianPolicy
    sketch: GradientSketch
    learner: TreeLearner
    params: TreeParams  # this and `constraints` apply to each output's values
    constraints: Constraints
    pool: ThreadPool
    finds_quantiles: bool  # whether a leaf's quantiles may replace its line searches
    has_linear_leaves: bool

    def add_trees(self, gradients: RoundGradients, iteration: int) -> dict[int, Tree]:
        features = self.feature_sampler.draw(iteration, 0)
        grown = self.learner.grow(self.sketch.project(gradients, iteration), features)
        if self.has_linear_leaves:
            return self._add_one_by_one(grown, gradients)
        if self.finds_quantiles and isinstance(self.objective.loss, PinballLoss):
            return self._add_together(grown, *self._quantile_steps(grown, gradients))
        if self._has_safe_newton_steps(gradients):
            return self._add_together(grown, *self._newton_steps(grown, gradients))
        return self._add_one_by_one(grown, gradients)

    def _has_safe_newton_steps(self, gradients: RoundGradients) -> bool:
        """Tell whether no output needs a line search, if long steps in logarithms are clipped."""
        if gradients.is_sequential or self.objective.traits.is_distribution:
            return False
        return not self.policy.checks_large_steps or bool(are_logarithms(self.objective.link).all())

    def _newton_steps(self, grown: GrownTree, gradients: RoundGradients) -> tuple[Array, NodeSums]:
        sums = self._sum_by_node(grown, gradients)
        steps = sums.newton_steps(self.params)
        if self.policy.checks_large_steps:
            longest = self.policy.safe_change / self._learning_rates()
            steps = np.clip(steps, -longest, longest)
        return steps, sums

    def _quantile_steps(
        self, grown: GrownTree, gradients: RoundGradients
    ) -> tuple[Array, NodeSums]:
        """Return the exact minima, which the penalties shrink as they do a line search's."""
        loss = self.objective.loss
        assert isinstance(loss, PinballLoss)
        assert gradients.sample is not None
        # The tree was grown with the rows' weights as hessians.
        sums = self._sum_by_node(grown, gradients)
        sums = sums._replace(hess=np.tile(grown.tree.nodes["hess"], (len(sums.grad), 1)))
        steps = quantile_steps(loss, grown, self.scores.train, gradients.sample, self.pool)
        params = self.params
        if params.l2:
            steps *= sums.hess / (sums.hess + params.l2)
        if params.l1:
            steps *= 1 - params.l1 / np.maximum(np.abs(sums.grad), params.l1)
        return np.clip(steps, -params.max_step, params.max_step), sums

    def _sum_by_node(self, grown: GrownTree, gradients: RoundGradients) -> NodeSums:
        assert gradients.grad is not None
        assert gradients.hess is not None
        assert gradients.sample is not None
        return sum_by_node(grown, gradients.grad, gradients.hess, gradients.sample, self.pool)

    def _learning_rates(self) -> Array:
        """Return each output's, in the shape (outputs, 1)."""
        return np.array([[self.learning_rate_of(k)] for k in range(self.forest.num_outputs)])

    def _add_together(self, grown: GrownTree, steps: Array, sums: NodeSums) -> dict[int, Tree]:
        """Finish all outputs' trees, and add them to the scores in one pass."""
        outputs = self.objective.tree_outputs
        nodes = _nodes_by_output(grown.tree, sums, self.params.l2)
        nodes["value"][outputs, :] = (steps * self._learning_rates())[outputs, :]
        categories = grown.tree.categories
        trees = {k: Tree(nodes[k], categories, self.learning_rate_of(k)) for k in outputs}
        for output, tree in trees.items():
            if self.params.smoothing:
                smooth_paths(tree, self.params.smoothing)
            enforce_monotonicity(tree, self.constraints)
            if self.round_values is not None:
                self.round_values(tree, output)
        self.scores.add_shared(nodes["value"], grown, self.pool)
        return trees

    def _add_one_by_one(self, grown: GrownTree, gradients: RoundGradients) -> dict[int, Tree]:
        """Finish each output's tree as the ordinary loop does, with a line search if need be."""

        def add_tree(own: OutputGradients, builder: TreeBuilder) -> Tree:
            values = own.values
            assert isinstance(values, FloatGradients)
            params = self.params.in_units_of(own.penalty_scale)
            sums = sum_by_node(grown, values.grad[None], values.hess[None], own.sample, self.pool)
            [nodes] = _nodes_by_output(grown.tree, sums, params.l2)
            [nodes["value"]] = sums.newton_steps(params)
            tree = grown.with_tree(Tree(nodes, grown.tree.categories))
            if params.smoothing and own.for_line_search is None:  # else that follows the search
                smooth_paths(tree.tree, params.smoothing)
            return self.finish_tree(tree, own, builder.leaf_estimator)

        return self.scheduler.for_each_output(add_tree, gradients)


def _nodes_by_output(tree: Tree, sums: NodeSums, l2: float) -> Array:
    """Return the nodes, (outputs, nodes), with each output's hessians and gains, and no values."""
    as_bytes = np.tile(tree.nodes.view(np.uint8), (len(sums.grad), 1))
    nodes = as_bytes.view(tree.nodes.dtype)
    nodes["value"] = 0.0
    nodes["hess"] = sums.hess
    curvature = sums.hess + l2
    leaf_gains = np.divide(sums.grad**2, curvature, out=np.zeros(nodes.shape), where=curvature > 0)
    parents = np.flatnonzero(tree.nodes["left"] != LEAF)
    left = tree.nodes["left"][parents]
    gains = leaf_gains[:, left] + leaf_gains[:, left + 1] - leaf_gains[:, parents]
    nodes["gain"][:, parents] = np.maximum(gains, 0.0)
    return np.asarray(nodes)
