"""The leaf values of the built-in `multi_quantile` on shared trees.

A line search for each of many outputs would cost far more than the tree. But each term of the loss
has only one output, and its minimum in a leaf is a quantile of the leaf's residuals.
"""

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.objectives.direct import PinballLoss
from boostjit.sampling.rows import AMPLIFIED, RowSample
from boostjit.tree.grown import GrownTree


def quantile_steps(
    loss: PinballLoss, grown: GrownTree, raw: Array, sample: RowSample, pool: ThreadPool
) -> Array:
    """Return the steps that minimise the loss of each leaf's in-bag rows: (outputs, nodes)."""
    num_nodes = len(grown.tree.nodes)
    leaf_of_row = grown.leaf_of_row()
    counts = np.bincount(leaf_of_row, minlength=num_nodes)
    # NumPy sorts small integers in linear time.
    order = leaf_of_row.astype(np.min_scalar_type(num_nodes)).argsort(kind="stable")
    rows_by_node = np.split(order, np.cumsum(counts))
    weight = loss.targets.weight
    if sample.factor != 1:
        amplification = np.where(sample.marks == AMPLIFIED, sample.factor, 1.0)
        weight = loss.targets.weight_or_ones() * amplification
    steps = np.zeros((len(raw), num_nodes))

    def set_steps(leaf: int) -> None:
        rows = rows_by_node[leaf]
        residuals = loss.targets.label[rows] - raw.take(rows, axis=1)
        if weight is None:
            steps[:, leaf] = _row_quantiles(residuals, loss.quantiles)
        else:
            steps[:, leaf] = _weighted_row_quantiles(residuals, weight[rows], loss.quantiles)

    pool.map(set_steps, np.flatnonzero(counts[:num_nodes]).tolist())
    return steps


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
