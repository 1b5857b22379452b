"""The part of the table of settings that shapes each tree."""

import math
from dataclasses import dataclass
from typing import Any

from boostjit.params import parsers
from boostjit.params.fields import category_setting, tree_setting

MAX_LEAVES = 131_072  # in one tree


@dataclass(frozen=True)
class TreeSettings:
    grow_policy: str = tree_setting(
        default="leafwise",
        parser=parsers.choice("leafwise", "levelwise", lossguide="leafwise", depthwise="levelwise"),
        meaning='Split the best leaf next, or a whole level. XGBoost\'s `"lossguide"` and '
        '`"depthwise"` work too.',
    )
    multi_strategy: str = tree_setting(
        default="one_output_per_tree",
        parser=parsers.choice("one_output_per_tree", "multi_output_tree"),
        meaning="Grow a tree for each output, or [one set of splits for all]"
        "(several-outputs.md#shared-trees) in each round.",
    )
    num_leaves: int = tree_setting(
        default=31,
        parser=parsers.integer(2, MAX_LEAVES),
        meaning="The maximum number of leaves in a tree. Level-wise, the default is no limit.",
        aliases="num_leaf max_leaves max_leaf max_leaf_nodes",
    )
    max_depth: int = tree_setting(
        default=-1,
        parser=parsers.integer(),
        meaning="The maximum depth of a tree; 0 or less means no limit. Level-wise, the default is "
        "6.",
    )
    min_data_in_leaf: int = tree_setting(
        default=20,
        parser=parsers.integer(0),
        meaning="The minimum number of rows in a leaf, counted exactly.",
        aliases="min_data_per_leaf min_data min_child_samples min_samples_leaf",
    )
    min_sum_hessian_in_leaf: float = tree_setting(
        default=1e-3,
        parser=parsers.real(),
        meaning="The minimum sum of hessians (H) in a leaf.",
        aliases="min_sum_hessian_per_leaf min_sum_hessian min_hessian min_child_weight",
    )
    min_gain_to_split: float = tree_setting(
        default=0.0,
        parser=parsers.real(),
        meaning="The gain that a split must exceed.",
        aliases="min_split_gain min_split_loss gamma",
    )
    lambda_l1: float = tree_setting(
        default=0.0,
        parser=parsers.real(),
        meaning="The L1 penalty (α) on leaf values.",
        aliases="reg_alpha l1_regularization alpha",
    )
    lambda_l2: float = tree_setting(
        default=0.0,
        parser=parsers.real(),
        meaning="The L2 penalty (λ) on leaf values.",
        aliases="reg_lambda lambda l2_regularization",
    )
    max_delta_step: float = tree_setting(
        default=0.0,
        parser=parsers.real(-math.inf),
        meaning="If above 0, the largest absolute leaf value, before the learning rate.",
        aliases="max_tree_output max_leaf_output",
    )
    path_smooth: float = tree_setting(
        default=0.0,
        parser=parsers.real(),
        meaning="Pull each node's value toward its parent's, which counts as this many rows.",
    )
    extra_trees: bool = tree_setting(
        default=False,
        parser=parsers.BOOLEAN,
        meaning="At each node, try only one random split of each feature.",
        aliases="extra_tree",
    )
    linear_tree: bool = tree_setting(
        default=False,
        parser=parsers.BOOLEAN,
        meaning="Fit a [linear model in each leaf](kinds-of-model.md#linear-leaves), on the "
        "numeric features of its branch.",
        aliases="linear_trees",
    )
    linear_lambda: float = tree_setting(
        default=0.0,
        parser=parsers.real(),
        meaning="With `linear_tree`, the L2 penalty on the coefficients.",
    )
    feature_contri: tuple[tuple[Any, float], ...] = tree_setting(
        default=(),
        default_note="`None`",
        parser=parsers.GAIN_FACTORS,
        meaning="For each feature, a factor on the gain of its splits, or a dict of them by name "
        "or position.",
        aliases="feature_contrib feature_penalty fc fp",
    )
    monotone_constraints: tuple[tuple[Any, int], ...] = tree_setting(
        default=(),
        default_note="`None`",
        parser=parsers.MONOTONE_CONSTRAINTS,
        meaning="-1 (decreasing), 0 (free) or 1 (increasing) for each feature, or a dict of them "
        "by name or position.",
        aliases="mc monotone_constraint monotonic_cst",
    )
    monotone_penalty: float = tree_setting(
        default=0.0,
        parser=parsers.real(),
        meaning="Avoid splits on monotone features in this many levels from the root, and "
        "discourage them in the next ones.",
        aliases="mc_penalty ms_penalty monotone_splits_penalty",
    )
    interaction_constraints: tuple[tuple[Any, ...], ...] = tree_setting(
        default=(),
        default_note="`None`",
        parser=parsers.INTERACTION_CONSTRAINTS,
        meaning="Lists of the features that may share a branch, by name or position.",
    )
    output_params: tuple[tuple[Any, tuple[tuple[str, Any], ...]], ...] = tree_setting(
        default=(),
        default_note="`None`",
        parser=parsers.OUTPUT_PARAMS,
        meaning="For [single outputs](several-outputs.md), by name or position, a dict of "
        "their own learning rate and parameters that shape their trees.",
    )
    use_quantized_grad: bool = tree_setting(
        default=False,
        parser=parsers.BOOLEAN,
        meaning="Find splits on [coarsely rounded gradients](parameters.md#quantized-gradients), "
        "which is faster on large tables.",
    )
    num_grad_quant_bins: int = tree_setting(
        default=4,
        parser=parsers.integer(),
        meaning="With `use_quantized_grad`, the number of steps across the range of the gradients, "
        "and of the hessians. It is clipped to between 2 and 254.",
    )
    quant_train_renew_leaf: bool = tree_setting(
        default=False,
        parser=parsers.BOOLEAN,
        meaning="With `use_quantized_grad`, compute leaf values from the exact gradients.",
    )
    stochastic_rounding: bool = tree_setting(
        default=True,
        parser=parsers.BOOLEAN,
        meaning="With `use_quantized_grad`, round at random and without bias, not to the nearest "
        "step.",
    )

    categorical_feature: Any = category_setting(  # noqa: RUF009
        default=None,
        parser=parsers.unchecked("list of str or int"),
        meaning="The numeric columns that hold categories, as in [`Dataset`](data.md#categories).",
        aliases="cat_feature categorical_column cat_column categorical_features",
    )
    categorical_encoding: str | None = category_setting(
        default=None,
        default_note='`"partition"`',
        parser=parsers.choice("partition", "target", "auto"),
        meaning="Split on sets of categories, on [target statistics](target-encoding.md), or on "
        "those only for features with many categories.",
    )
    max_cat_to_onehot: int = category_setting(
        default=4,
        parser=parsers.integer(1),
        meaning="With up to this many categories, a split separates one from the rest.",
    )
    max_cat_threshold: int = category_setting(
        default=32,
        parser=parsers.integer(1),
        meaning="The maximum number of categories on a split's smaller side.",
    )
    min_data_per_group: int = category_setting(
        default=100,
        parser=parsers.integer(1),
        meaning="A split's categories are moved to one side in groups of at least so many rows.",
    )
    cat_smooth: float = category_setting(
        default=10.0,
        parser=parsers.real(),
        meaning="Categories are sorted by gradient sum / (hessian sum + `cat_smooth`). Those with "
        "fewer rows than this are left out of that order.",
    )
    cat_l2: float = category_setting(
        default=10.0,
        parser=parsers.real(),
        meaning="Added to the L2 penalty (λ) in the gain of a set of categories.",
    )

    @property
    def has_linear_leaves(self) -> bool:
        """Whether `linear_tree` is set, for all outputs or for some."""
        own = (dict(params).get("linear_tree") for _, params in self.output_params)
        return self.linear_tree or any(own)
