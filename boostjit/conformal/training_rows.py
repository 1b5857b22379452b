"""Telling whether some rows are those that a model was trained on, from the sizes of its leaves.

The training rows put at least as many rows in every leaf as training did, even with bagging. Other
rows fall short in a good share of the small leaves.
"""

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.data.table import Table
from boostjit.forest import predicting
from boostjit.forest.forest import Forest

_MAX_TREES = 300
_TREES_PER_BATCH = 30
_LEAVES_NEEDED = 80  # other rows fall short in each informative leaf at least one time in six


def are_training_rows(forest: Forest, table: Table) -> bool:
    """Tell whether the table surely holds all the training rows, and not many others."""
    num_informative = 0
    first = max(0, len(forest.trees) - _MAX_TREES)  # late trees have the smallest leaves
    for start in range(first, len(forest.trees), _TREES_PER_BATCH):
        indices = range(start, min(start + _TREES_PER_BATCH, len(forest.trees)))
        trees = forest.trees[indices.start : indices.stop]
        if not all(0 < tree.nodes["count"][0] <= table.num_rows for tree in trees):
            return False
        leaves = predicting.leaves(forest, indices, table, ThreadPool(1))
        for tree, leaf_of_row in zip(trees, leaves.T, strict=True):
            counts = tree.nodes["count"][tree.leaf_nodes()]
            if (np.bincount(leaf_of_row, minlength=len(counts)) < counts).any():
                return False
            num_informative += _count_informative_leaves(counts, table.num_rows)
        if num_informative >= _LEAVES_NEEDED:
            return True
    return False


def _count_informative_leaves(counts: Array, num_rows: int) -> int:
    """Count the leaves where other rows' expected surplus is within one standard deviation."""
    ratio = num_rows / counts.sum()
    surplus = counts * (ratio - 1)
    variance = counts * ratio * (1 + ratio)
    is_informative = (surplus**2 < variance) & (counts > 1)
    return max(0, int(is_informative.sum()) - 1)  # the other leaves decide the last one
