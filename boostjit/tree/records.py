"""What the grower's kernels pass to each other."""

from typing import NamedTuple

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


class Rules(NamedTuple):
    """The settings that kernels need."""

    levelwise: bool
    max_leaves: int
    max_depth: int
    min_rows: int
    min_hess: float
    min_gain: float
    l1: float
    l2: float
    max_step: float
    max_cat_to_onehot: int
    min_rows_per_group: int
    min_level_rows: float  # cat_smooth is both a number of rows…
    cat_prior: float  # …and a hessian
    cat_l2: float

    def in_units_of(self, curvature: float) -> "Rules":
        """Measure all that is added to or compared with hessians in units of `curvature`."""
        return self._replace(
            min_hess=self.min_hess * curvature,
            l2=self.l2 * curvature,
            cat_prior=self.cat_prior * curvature,
            cat_l2=self.cat_l2 * curvature,
        )
