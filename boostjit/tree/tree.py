"""A finished tree."""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array

LEAF = -1

# Node 0 is the root, and the k-th split made nodes 2k + 1 (left) and 2k + 2 (right).
NODE = np.dtype(
    [
        # A number goes left if it is at most the threshold. A category goes left if it is among
        # the node's levels; there the threshold is the number of levels that were known, and a
        # later one counts as missing.
        ("threshold", np.float64),
        ("value", np.float64),  # what a leaf adds to the raw score, learning rate included
        ("gain", np.float64),
        ("hess", np.float64),
        ("count", np.int64),
        ("feature", np.int32),
        ("left", np.int32),  # or LEAF
        ("first_level", np.int32),
        ("num_levels", np.int32),
        ("categorical", np.bool_),
        ("missing_left", np.bool_),
    ],
    align=True,
)


class Tree(NamedTuple):
    nodes: Array
    levels: Array  # int32; each categorical node has a run of them

    @property
    def num_leaves(self) -> int:
        return (len(self.nodes) + 1) // 2
