"""What the grower's kernels pass to each other."""

import math
from typing import NamedTuple

import numpy as np

from boostjit._jit import inline
from boostjit.params import Settings

NONE, NEVER = -1, 1 << 62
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


class TreeParams(NamedTuple):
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
    min_category_rows: float  # cat_smooth is both a number of rows…
    cat_prior: float  # …and a hessian
    cat_l2: float

    @property
    def least_hess(self) -> float:
        """No leaf's H + λ can be below this."""
        return self.min_hess + self.l2

    def in_units_of(self, curvature: float) -> "TreeParams":
        """Measure all that is added to or compared with hessians in units of `curvature`."""
        return self._replace(
            min_hess=self.min_hess * curvature,
            l2=self.l2 * curvature,
            cat_prior=self.cat_prior * curvature,
            cat_l2=self.cat_l2 * curvature,
        )


def make_tree_params(settings: Settings, num_rows: int) -> TreeParams:
    min_rows = min(max(1, settings.min_data_in_leaf), NEVER // 4)
    max_depth = min(settings.max_depth, num_rows) if settings.max_depth > 0 else NEVER
    return TreeParams(
        levelwise=settings.grow_policy == "levelwise",
        max_leaves=max(1, min(settings.num_leaves, 1 << min(max_depth, 62), num_rows // min_rows)),
        max_depth=max_depth,
        min_rows=min_rows,
        min_hess=settings.min_sum_hessian_in_leaf,
        min_gain=settings.min_gain_to_split,
        l1=settings.lambda_l1,
        l2=settings.lambda_l2,
        max_step=settings.max_delta_step if settings.max_delta_step > 0 else math.inf,
        max_cat_to_onehot=min(settings.max_cat_to_onehot, NEVER),
        min_rows_per_group=min(settings.min_data_per_group, NEVER),
        min_category_rows=max(1.0, settings.cat_smooth),
        cat_prior=settings.cat_smooth,
        cat_l2=settings.cat_l2,
    )
