"""Giving a finished tree linear leaves, for `linear_tree`.

A leaf's value has been penalized, searched and shrunk like any other. The regression only adds how
the score varies around it, so those rules hold for the mean of a leaf's rows.
"""

import numpy as np

from boostjit._cached import cached_property
from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.gbdt.feature_values import FeatureValues
from boostjit.gbdt.gradients import OutputGradients
from boostjit.gbdt.hessians import HessianPolicy
from boostjit.gbdt.leaf_values import LeafEstimator, LeafValues
from boostjit.gbdt.scores import TreeWithRows, node_of_each_row
from boostjit.objectives.binding import SAFE_CHANGE, BoundObjective
from boostjit.objectives.losses import RowLoss
from boostjit.params import Settings
from boostjit.sampling.rows import OUT_OF_BAG
from boostjit.tree import linear
from boostjit.tree.histogram.quantize import FloatGradients
from boostjit.tree.linear import Columns, Regressions, Terms
from boostjit.tree.params import TreeParams
from boostjit.tree.split.constraints import Constraints
from boostjit.tree.tree import LinearLeaves, Tree

_ROUNDING_STD = 1e-10  # as a share of a feature's larger values
_SEARCH_STEPS = 5
_SEARCH_RATIO = 8.0  # between two trials, until the minimum is bracketed
_MAX_HALVINGS = 8  # after which a leaf that takes a row out of the loss's domain becomes constant


class LinearLeafEstimator(LeafEstimator):
    """A `LeafEstimator` whose trees have a linear model in each leaf."""

    def __init__(
        self,
        objective: BoundObjective,
        policy: HessianPolicy,
        params: TreeParams,
        constraints: Constraints,
        pool: ThreadPool,
        settings: Settings,
        features: FeatureValues,
    ) -> None:
        if constraints.is_monotone:
            raise InputError(
                "With linear_tree, a leaf's slopes could break monotone_constraints. Remove one of "
                "the two."
            )
        super().__init__(objective.loss, policy, params, constraints, pool)
        self._link = objective.link
        self._l2 = settings.linear_lambda
        self._features = features
        self._magnitudes: dict[int, float] = {}  # by feature

    def estimate(
        self,
        grown: TreeWithRows,
        gradients: OutputGradients,
        learning_rate: float,
        previous: Tree | None,
    ) -> LeafValues:
        tree, _, _ = super().estimate(grown, gradients, learning_rate, previous)
        floats = gradients.exact_values or gradients.values
        assert isinstance(floats, FloatGradients)
        sample = gradients.sample
        if sample.is_partial:
            nodes = node_of_each_row(grown, len(floats.grad)).astype(np.uint32)
        else:
            nodes = grown.leaf_of_row()
        terms = linear.branch_terms(tree.nodes)
        columns = self._features.columns(terms.features)
        l2 = self._l2 * (gradients.penalty_scale or 1.0)
        fits = linear.regress(
            terms,
            columns,
            nodes,
            sample,
            floats.grad,
            floats.hess,
            l2,
            self._min_stds(terms, columns),
            self._pool,
        )
        values = tree.nodes["value"].copy()

        def scaled_by(factors: Array) -> tuple[LeafValues, Array]:
            leaves = _linear_leaves(values, terms, fits, factors)
            by_row, distances = linear.evaluate(leaves, values, columns, nodes, self._pool)
            return LeafValues(tree._replace(linear=leaves), values, by_row), distances

        factors = np.full(len(values), self._step_size(values, fits, gradients, learning_rate))
        result, distances = scaled_by(factors)
        if gradients.for_line_search is not None:
            factors *= self._search_slopes(result, nodes, gradients, learning_rate)
            result, distances = scaled_by(factors)
        limit = self._max_distance(gradients.output, learning_rate)
        if distances.max() > limit:
            factors *= limit / np.maximum(distances, limit)
            result, _ = scaled_by(factors)
        for halving in range(_MAX_HALVINGS + 1):
            outside = self._rows_outside_domain(result, gradients)
            if not len(outside):
                break
            factors[nodes[outside]] *= 0.5 if halving < _MAX_HALVINGS else 0.0
            result, _ = scaled_by(factors)
        return result

    def _min_stds(self, terms: Terms, columns: Columns) -> Array:
        """Return each term's standard deviation if its values differed only by rounding."""
        features = terms.features.tolist()
        for feature in set(features) - self._magnitudes.keys():
            values = columns.values[columns.positions[feature]]
            sizes = np.abs(values[np.isfinite(values) & (values != 0)])
            self._magnitudes[feature] = float(np.quantile(sizes, 0.9)) if len(sizes) else 0.0
        return _ROUNDING_STD * np.array([self._magnitudes[feature] for feature in features])

    def _step_size(
        self, values: Array, fits: Regressions, gradients: OutputGradients, learning_rate: float
    ) -> float:
        """Return what multiplies Newton's step, judging by the leaves' line searches, if any."""
        if gradients.for_line_search is None and not self._policy.scales_whole_tree:
            return learning_rate
        weighted_steps = fits.hess * fits.newton_steps
        squares = weighted_steps @ fits.newton_steps
        return max(0.0, float(weighted_steps @ values / squares)) if squares > 0 else 0.0

    def _search_slopes(
        self, leaves: LeafValues, nodes: Array, gradients: OutputGradients, learning_rate: float
    ) -> Array:
        """Return for each node a factor on its slopes that nears their best length from below."""
        assert isinstance(self._loss, RowLoss)
        assert leaves.row_deltas is not None
        output = gradients.output
        steps = leaves.score_deltas[nodes] / learning_rate
        direction = leaves.row_deltas / learning_rate - steps
        start = gradients.scores[output] + steps
        weights = direction * self._loss.targets.weight_or_ones()
        weights *= gradients.sample.marks != OUT_OF_BAG
        trial = gradients.scores.copy()

        factors = np.ones(len(leaves.score_deltas))
        low = np.zeros(len(factors))
        high = np.full(len(factors), np.inf)
        with np.errstate(all="ignore"):
            for _ in range(_SEARCH_STEPS):
                trial[output] = start + factors[nodes] * direction
                grad, _ = self._loss.derivatives_or_nan(trial, range(output, output + 1))
                still_falls = np.bincount(nodes, grad[output] * weights, len(factors)) < 0
                low = np.where(still_falls, factors, low)
                high = np.where(still_falls, high, factors)
                factors = np.where(low > 0, np.sqrt(low * high), high / _SEARCH_RATIO)
                factors = np.where(high < np.inf, factors, low * _SEARCH_RATIO)
        return low

    def _max_distance(self, output: int, learning_rate: float) -> float:
        """Return how far a leaf's slopes may move a training row from the leaf's value.

        The regression all but ignores a row whose hessian is tiny, so it could move very far.
        """
        limit = learning_rate * self._params.max_step
        if not self._policy.checks_large_steps:
            return limit
        if self._link[output] in ("identity", "sorted", "sqrt"):
            return min(limit, max(SAFE_CHANGE, learning_rate * self._label_range))
        return min(limit, SAFE_CHANGE)

    def _rows_outside_domain(self, leaves: LeafValues, gradients: OutputGradients) -> Array:
        """Return the training rows whose loss the tree would make NaN or infinite."""
        if not self._has_limited_domain:
            return np.empty(0, np.intp)
        assert isinstance(self._loss, RowLoss)
        trial = gradients.scores.copy()
        trial[gradients.output] += leaves.row_deltas
        return np.flatnonzero(~np.isfinite(self._loss.values(trial)))

    @cached_property
    def _has_limited_domain(self) -> bool:
        return isinstance(self._loss, RowLoss) and self._loss.may_be_undefined


def _linear_leaves(values: Array, terms: Terms, fits: Regressions, factors: Array) -> LinearLeaves:
    """Return each leaf's value plus its factor times its regression, without unused terms."""
    coefficients = fits.coefficients * np.repeat(factors, np.diff(terms.starts))
    used = np.flatnonzero(coefficients)
    return LinearLeaves(
        constants=values + factors * fits.offsets,
        starts=used.searchsorted(terms.starts),
        features=terms.features[used],
        coefficients=coefficients[used],
    )


def blend_trees(old: Tree, new: Tree, new_shares: Array) -> Tree:
    """Return the weighted mean of two trees with the same splits, given each node's weight."""
    num_nodes = len(old.nodes)
    values = np.zeros(num_nodes)
    constants = np.zeros(num_nodes)
    pairs = []
    coefficients = []
    for tree, shares in ((old, 1 - new_shares), (new, new_shares)):
        leaves = tree.linear or LinearLeaves.of_constants(tree.nodes["value"])
        nodes = np.repeat(np.arange(num_nodes), np.diff(leaves.starts))
        is_used = shares[nodes] > 0
        values += shares * tree.nodes["value"]
        constants += shares * leaves.constants
        pairs.append(np.column_stack([nodes, leaves.features])[is_used])
        coefficients.append((shares[nodes] * leaves.coefficients)[is_used])
    terms, positions = np.unique(np.concatenate(pairs), axis=0, return_inverse=True)
    merged = LinearLeaves(
        constants=constants,
        starts=terms[:, 0].searchsorted(np.arange(num_nodes + 1)),
        features=terms[:, 1].copy(),
        coefficients=np.bincount(positions.ravel(), np.concatenate(coefficients)).astype(float),
    )
    return old.with_values(values)._replace(linear=merged)
