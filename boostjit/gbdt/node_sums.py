"""Newton's steps in the nodes of a tree that was grown on other gradients."""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, kernel, u64
from boostjit._parallel import ThreadPool
from boostjit.gbdt.scores import TreeWithRows
from boostjit.sampling.rows import AMPLIFIED, RowSample
from boostjit.tree.params import TreeParams
from boostjit.tree.tree import LEAF

_VALUES_PER_TASK = 1 << 17
_MIN_ROWS_PER_TASK = 4096


class NodeSums(NamedTuple):
    """The sums over the in-bag rows of each node, on all workers."""

    grad: Array  # (outputs, nodes)
    hess: Array  # (outputs, nodes)

    def newton_steps(self, params: TreeParams) -> Array:
        """Return each node's value under the penalties and limits of `params`."""
        descent = np.clip(self.grad, -params.l1, params.l1) - self.grad  # −G, soft-thresholded
        curvature = self.hess + params.l2
        steps = np.divide(descent, curvature, out=np.zeros_like(descent), where=curvature > 0)
        return np.asarray(np.clip(steps, -params.max_step, params.max_step))


def sum_by_node(
    grown: TreeWithRows, grad: Array, hess: Array, sample: RowSample, pool: ThreadPool
) -> NodeSums:
    """Sum `grad` and `hess`, each of shape (outputs, rows), over the nodes of a tree."""
    nodes = grown.tree.nodes
    leaf_of_row = grown.leaf_of_row()
    num_outputs, num_rows = grad.shape

    def sum_block(start: int, stop: int) -> Array:
        sums = np.zeros((len(nodes) + 1, num_outputs, 2))  # the last is for out-of-bag rows
        _add_by_leaf(grad, hess, leaf_of_row, sample, start, stop, sums)
        return sums

    block_size = max(_MIN_ROWS_PER_TASK, _VALUES_PER_TASK // num_outputs, len(nodes) * 16)
    sums = pool.comm.allreduce(np.sum(pool.map_ranges(sum_block, num_rows, block_size), axis=0))
    _add_children(nodes, sums)
    return NodeSums(*sums[:-1].T)


@kernel
def _add_by_leaf(
    grad: Array,
    hess: Array,
    leaf_of_row: Array,
    sample: RowSample,
    start: int,
    stop: int,
    sums: Array,
) -> None:
    for output in range(u64(len(grad))):
        for row in range(u64(start), u64(stop)):
            factor = sample.factor if sample.marks[row] == AMPLIFIED else 1.0
            leaf = leaf_of_row[row]
            sums[leaf, output, 0] += factor * grad[output, row]
            sums[leaf, output, 1] += factor * hess[output, row]


@kernel
def _add_children(nodes: Array, sums: Array) -> None:
    """Set the sums of each internal node to those of its children."""
    for node in range(len(nodes) - 1, -1, -1):
        left = nodes[node].left
        if left != LEAF:
            for output in range(sums.shape[1]):
                for field in range(2):
                    sums[node, output, field] = (
                        sums[left, output, field] + sums[left + 1, output, field]
                    )
