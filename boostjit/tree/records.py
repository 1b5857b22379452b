"""What the grower's kernels pass to each other."""

import numpy as np

from boostjit._jit import inline

NONE = -1
# Where a node's histogram comes from: its rows, or its parent's less its sibling's.
SUMMED, DERIVED = 0, 1

# Sums are in the units of `fixed_point`.
OPEN_NODE = np.dtype(
    [
        ("grad", np.int64),
        ("hess", np.int64),
        ("count", np.int64),
        ("depth", np.int64),
        ("parent", np.int64),
        ("low", np.float64),  # the bounds on its value
        ("high", np.float64),
        ("gain", np.float64),  # of its best split
        ("finder", np.int64),  # the thread that proposed that split
        ("source", np.int64),  # SUMMED, DERIVED, or NONE if it needs no histogram
        ("slot", np.int64),  # where its histogram is in the pool, or NONE
        ("left", np.int64),  # NONE in a leaf; the right child comes next
    ]
)

SPLIT = np.dtype(
    [
        ("gain", np.float64),
        ("feature", np.int64),  # in the schema, or NONE if there is no split
        ("bin", np.int64),  # the last one that goes left; for categories, how many levels do
        ("missing_left", np.bool_),
        ("left_grad", np.int64),
        ("left_hess", np.int64),
        ("left_count", np.int64),
        ("parent", np.int64),  # the node that it splits
    ],
    align=True,
)


@inline
def sibling_of(node: int) -> int:
    return node + 1 if node % 2 else node - 1
