"""Setting a grown tree's leaf values: Newton's step, or a line search where that is unsafe."""

from typing import NamedTuple

import numpy as np

from boostjit._cached import cached_property
from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.gbdt.backtracking import Backtracking, limit_extreme_scores
from boostjit.gbdt.domain import keep_out_of_bag_rows_finite
from boostjit.gbdt.gradients import OutputGradients
from boostjit.gbdt.group_gradients import GroupGradients
from boostjit.gbdt.group_steps import GroupSteps
from boostjit.gbdt.hessians import HessianPolicy
from boostjit.gbdt.line_search import LeafLoss, LeafSums, LineSearch
from boostjit.gbdt.node_sums import sum_by_node
from boostjit.gbdt.scores import TreeWithRows
from boostjit.objectives.groups.loss import AutodiffGroupLoss
from boostjit.objectives.losses import GroupLoss, Loss, RowLoss
from boostjit.tree.histogram.quantize import FloatGradients
from boostjit.tree.params import TreeParams
from boostjit.tree.smoothing import smooth_paths
from boostjit.tree.split.constraints import Constraints, enforce_monotonicity
from boostjit.tree.tree import LEAF, Tree

_LARGE_LOGIT = 64.0  # far from 0, as a logit or a logarithm
# A step below this share of the scores' standard deviation only crossed a kink, and says nothing
# about the size of the next.
_NEGLIGIBLE_STEP = 1e-7
_ROWS_FOR_STD = 1000


class LeafValues(NamedTuple):
    tree: Tree  # with its final values, the learning rate included
    score_deltas: Array  # (nodes,): what to add to the raw scores of each leaf's rows
    row_deltas: Array | None = None  # (rows,): what to add instead, if the leaves are linear


class LeafEstimator:
    """Turns a grown tree, whose leaves hold Newton steps, into a finished one."""

    def __init__(
        self,
        loss: Loss,
        policy: HessianPolicy,
        params: TreeParams,
        constraints: Constraints,
        pool: ThreadPool,
    ) -> None:
        self._loss = loss
        self._policy = policy
        self._params = params
        self._constraints = constraints
        self._pool = pool

    def estimate(
        self,
        grown: TreeWithRows,
        gradients: OutputGradients,
        learning_rate: float,
        previous: Tree | None,
    ) -> LeafValues:
        """Finish `grown.tree` in place. `previous` is this output's tree of the last round."""
        exact = gradients.exact_values
        if exact is None and gradients.for_line_search is not None and self._params.smoothing:
            assert isinstance(gradients.values, FloatGradients)
            # A line search must start downhill, as a smoothed step may not.
            exact = gradients.values
        if exact is not None:
            self._renew_steps(grown, gradients, exact)
        self._replace_unsafe_steps(grown, gradients, learning_rate, previous)
        tree = grown.tree
        if exact is not None and self._params.smoothing:
            smooth_paths(tree, self._params.smoothing)
        enforce_monotonicity(tree, self._constraints)
        values = tree.nodes["value"]
        values *= learning_rate
        return LeafValues(tree._replace(learning_rate=learning_rate), values)

    def _renew_steps(
        self, grown: TreeWithRows, gradients: OutputGradients, exact: FloatGradients
    ) -> None:
        """Compute Newton's steps again, for a tree that was grown on other gradients."""
        sums = sum_by_node(grown, exact.grad[None], exact.hess[None], gradients.sample, self._pool)
        params = self._params.in_units_of(gradients.penalty_scale)
        grown.tree.nodes["value"] = sums.newton_steps(params)[0]
        grown.tree.nodes["hess"] = sums.hess[0]

    def _replace_unsafe_steps(
        self,
        grown: TreeWithRows,
        gradients: OutputGradients,
        learning_rate: float,
        previous: Tree | None,
    ) -> None:
        """Run a line search on the leaves that need one, which is usually none."""
        if self._policy.scales_whole_tree:
            with np.errstate(all="ignore"):
                self._scale_whole_tree(grown, gradients, learning_rate, previous)
            return
        if gradients.output in self._policy.exact_outputs:
            return
        searches_all = gradients.for_line_search is not None
        if not (searches_all or self._has_large_step(grown.tree, learning_rate)):
            return
        with np.errstate(all="ignore"):
            if not searches_all:
                self._search_harmful_steps(grown, gradients, learning_rate)
            elif gradients.penalty_scale is None:
                self._search_from_newton(grown, gradients)
            else:
                self._search_rescaled(grown, gradients, learning_rate, previous)
            assert isinstance(self._loss, RowLoss)
            if searches_all and gradients.sample.is_partial and self._loss.may_be_undefined:
                comm = self._pool.comm
                keep_out_of_bag_rows_finite(self._loss, grown, gradients, learning_rate, comm)

    def _scale_whole_tree(
        self,
        grown: TreeWithRows,
        gradients: OutputGradients,
        learning_rate: float,
        previous: Tree | None,
    ) -> None:
        """Safeguard the steps of a loss over groups, whose leaves can't be searched one by one."""
        if self._policy.has_log_scores:
            limit_extreme_scores(grown, gradients.scores[0], learning_rate, self._pool.comm)
        if isinstance(self._loss, GroupLoss):
            Backtracking(
                self._loss, grown, gradients, learning_rate, self._pool
            ).halve_while_loss_rises()
            return
        assert isinstance(self._loss, AutodiffGroupLoss)
        assert isinstance(gradients, GroupGradients)

        def constrain() -> None:
            values = grown.tree.nodes["value"]
            np.clip(values, -self._params.max_step, self._params.max_step, out=values)
            enforce_monotonicity(grown.tree, self._constraints)

        constrain()
        steps = GroupSteps(self._loss, grown, gradients, learning_rate, constrain, self._pool)
        steps.safeguard(previous, always_searches=self._policy.always_searches)

    def _has_large_step(self, tree: Tree, learning_rate: float) -> bool:
        if not self._policy.checks_large_steps:
            return False
        return bool(learning_rate * np.abs(tree.nodes["value"]).max() > self._policy.safe_change)

    def _search_harmful_steps(
        self, grown: TreeWithRows, gradients: OutputGradients, learning_rate: float
    ) -> None:
        """Search only the leaves whose large Newton step would raise the loss."""
        leaf_loss = self._leaf_loss(grown, gradients)
        values = grown.tree.nodes["value"]
        active = _is_leaf(grown.tree) & (learning_rate * np.abs(values) > self._policy.safe_change)
        initial = leaf_loss.derivatives_at(np.zeros(len(values)), active)
        active &= values * initial.grad < 0
        search = LineSearch(leaf_loss, initial, self._params.l1, self._params.l2)
        active &= search.raises_loss(learning_rate * values, active)
        self._set_steps(grown.tree, active, search.run(self._limit(values), active))

    def _search_from_newton(self, grown: TreeWithRows, gradients: OutputGradients) -> None:
        """Search every leaf, starting from its Newton step."""
        leaf_loss, initial, active = self._prepare_full_search(grown, gradients)
        search = LineSearch(leaf_loss, initial, self._params.l1, self._params.l2)
        first_steps = self._limit(grown.tree.nodes["value"])
        self._set_steps(grown.tree, active, search.run(first_steps, active))

    def _search_rescaled(
        self,
        grown: TreeWithRows,
        gradients: OutputGradients,
        learning_rate: float,
        previous: Tree | None,
    ) -> None:
        """Search every leaf of a tree whose own values may not be in the units of the scores."""
        leaf_loss, initial, active = self._prepare_full_search(grown, gradients)
        typical_step = self._typical_step(gradients, learning_rate, previous)
        newton = -initial.grad / initial.abs_hess
        guesses = np.where(np.isfinite(newton), newton, -np.sign(initial.grad) * typical_step)
        first_steps = np.where(active, self._limit(guesses), 0.0)
        search = LineSearch(leaf_loss, initial, l1=0.0, l2=0.0)
        steps = search.run(first_steps, active)
        steps = search.stop_at_first_minimum(steps, active, self._label_range)

        # The penalties shrink the result as they would a Newton step on the tree's hessians.
        nodes = grown.tree.nodes
        params = self._params.in_units_of(gradients.penalty_scale)
        l2_shrinkage = nodes["hess"] / (nodes["hess"] + params.l2)
        l1_shrinkage = 1 - params.l1 / np.abs(initial.grad)
        # A leaf that has no hessian and wasn't searched has no meaningful value.
        nodes["value"][_is_leaf(grown.tree) & ~active & (initial.abs_hess == 0)] = 0.0
        self._set_steps(grown.tree, active, steps * (l2_shrinkage * l1_shrinkage))

    def _leaf_loss(self, grown: TreeWithRows, gradients: OutputGradients) -> LeafLoss:
        assert isinstance(self._loss, RowLoss)
        return LeafLoss(
            self._loss, gradients, grown.leaf_of_row(), len(grown.tree.nodes), self._pool
        )

    def _prepare_full_search(
        self, grown: TreeWithRows, gradients: OutputGradients
    ) -> tuple[LeafLoss, LeafSums, Array]:
        """Return the leaves' loss, its initial sums, and the leaves whose step goes downhill."""
        assert gradients.for_line_search is not None
        leaf_loss = self._leaf_loss(grown, gradients)
        initial = leaf_loss.sum_by_leaf(*gradients.for_line_search)
        active = _is_leaf(grown.tree) & (grown.tree.nodes["value"] * initial.grad < 0)
        return leaf_loss, initial, active

    def _set_steps(self, tree: Tree, active: Array, steps: Array) -> None:
        max_step = self._params.max_step
        tree.nodes["value"][active] = np.clip(steps[active], -max_step, max_step)

    def _limit(self, first_steps: Array) -> Array:
        """Clip a search's first steps. Where hessians almost vanish, Newton's is far too long."""
        return np.asarray(np.clip(first_steps, -self._max_first_step, self._max_first_step))

    @cached_property
    def _max_first_step(self) -> float:
        largest_label = float(np.abs(self._loss.targets.bounded_label).max())
        return max(_LARGE_LOGIT, 2 * max(self._pool.comm.allgather(largest_label)))

    @cached_property
    def _label_range(self) -> float:
        label = self._loss.targets.bounded_label
        return float(np.ptp(self._pool.comm.allgather([label.min(), label.max()])))

    def _typical_step(
        self, gradients: OutputGradients, learning_rate: float, previous: Tree | None
    ) -> float:
        """Guess a step's size without hessians: from the previous tree, or from the residuals."""
        raw = gradients.scores[gradients.output]
        if previous is not None:
            sizes = np.abs(previous.nodes["value"][_is_leaf(previous)])
            sizes = sizes[sizes > learning_rate * _NEGLIGIBLE_STEP * self._std_of(raw)]
            if len(sizes):
                return float(np.median(sizes)) / learning_rate
        label = self._loss.targets.bounded_label
        if label.shape == raw.shape:
            return self._pool.comm.mean(np.abs(label - raw)) or 1.0
        return 1.0

    def _std_of(self, raw: Array) -> float:
        """Estimate the standard deviation of all workers' scores, from evenly spaced rows."""
        comm = self._pool.comm
        num_rows = comm.total_rows(len(raw))
        rows = comm.local_rows(np.arange(0, num_rows, 1 + num_rows // _ROWS_FOR_STD))
        return float(np.concatenate(comm.allgather(raw[rows])).std())


def _is_leaf(tree: Tree) -> Array:
    return np.asarray(tree.nodes["left"] == LEAF)
