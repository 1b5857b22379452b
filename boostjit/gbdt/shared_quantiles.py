"""The built-in `multi_quantile` on shared trees, at a cost in proportion to its outputs.

Automatic derivatives and line searches evaluate all K terms of the loss for each output, so that
a round costs K² per row. But each term has only one output, and its minimum in a leaf is a quantile
of the leaf's residuals.
"""

import numpy as np

from boostjit._jit import Array, kernel, u64
from boostjit._parallel import ThreadPool
from boostjit.objectives.binding import BoundObjective
from boostjit.objectives.builtin.regression import multi_quantile
from boostjit.objectives.losses import RowLoss
from boostjit.sampling.rows import AMPLIFIED, RowSample
from boostjit.tree.grown import GrownTree


class PinballLoss(RowLoss):
    """The loss of `multi_quantile`, with direct formulas for its derivatives and its leaves."""

    def __init__(self, loss: RowLoss, quantiles: Array) -> None:
        vars(self).update(vars(loss))
        self._quantiles = quantiles

    def unweighted_derivatives(
        self, raw: Array, grad: Array, hess: Array, outputs: range, start: int, stop: int
    ) -> None:
        bounds = (outputs.start, outputs.stop, start, stop)
        _pinball_derivatives(self.targets.label, raw, self._quantiles, *bounds, grad, hess)

    def best_steps(
        self, grown: GrownTree, raw: Array, sample: RowSample, pool: ThreadPool
    ) -> Array:
        """Return the steps that minimise the loss of each leaf's in-bag rows: (outputs, nodes)."""
        num_nodes = len(grown.tree.nodes)
        leaf_of_row = grown.leaf_of_row()
        counts = np.bincount(leaf_of_row, minlength=num_nodes)
        # NumPy sorts small integers in linear time.
        order = leaf_of_row.astype(np.min_scalar_type(num_nodes)).argsort(kind="stable")
        rows_by_node = np.split(order, np.cumsum(counts))
        weight = self.targets.weight
        if sample.factor != 1:
            amplification = np.where(sample.marks == AMPLIFIED, sample.factor, 1.0)
            weight = self.targets.weight_or_ones() * amplification
        steps = np.zeros((len(raw), num_nodes))

        def set_steps(leaf: int) -> None:
            rows = rows_by_node[leaf]
            residuals = self.targets.label[rows] - raw.take(rows, axis=1)
            if weight is None:
                steps[:, leaf] = _row_quantiles(residuals, self._quantiles)
            else:
                steps[:, leaf] = _weighted_row_quantiles(residuals, weight[rows], self._quantiles)

        pool.map(set_steps, np.flatnonzero(counts[:num_nodes]).tolist())
        return steps


def with_direct_quantiles(objective: BoundObjective) -> BoundObjective:
    """Return the objective with a `PinballLoss`, if it is `multi_quantile`."""
    if getattr(objective.spec.source, "function", None) is not multi_quantile.function:
        return objective
    assert isinstance(objective.loss, RowLoss)
    quantiles = np.array(objective.spec.params["quantiles"], np.float64)
    return objective._replace(loss=PinballLoss(objective.loss, quantiles))


def _row_quantiles(values: Array, quantiles: Array) -> Array:
    """Return quantile k of row k: the least value with that share of them at or below it."""
    positions = np.ceil(quantiles * values.shape[1]).astype(np.intp) - 1
    values.sort(axis=1)
    return np.asarray(values[np.arange(len(values)), positions])


def _weighted_row_quantiles(values: Array, weight: Array, quantiles: Array) -> Array:
    order = values.argsort(axis=1)
    cumulative = weight[order].cumsum(axis=1)
    positions = (cumulative < quantiles[:, None] * cumulative[:, -1:]).sum(axis=1)
    rows = np.arange(len(values))
    return np.asarray(values[rows, order[rows, positions]])


@kernel
def _pinball_derivatives(
    label: Array,
    raw: Array,
    quantiles: Array,
    first_output: int,
    stop_output: int,
    start: int,
    stop: int,
    grad: Array,
    hess: Array,
) -> None:
    for output in range(u64(first_output), u64(stop_output)):
        quantile = quantiles[output]
        for row in range(u64(start), u64(stop)):
            grad[output, row] = (raw[output, row] >= label[row]) - quantile
            hess[output, row] = 0.0
