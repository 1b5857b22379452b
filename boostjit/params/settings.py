"""The table of settings: each one's default, valid values, aliases and meaning.

The estimators' docstrings and the tables of docs/parameters.md are generated from it. After a
change, run `python docs/update_parameters.py`.
"""

import math
from dataclasses import dataclass
from typing import Any

from boostjit._parallel import available_cores
from boostjit.params import parsers
from boostjit.params.fields import (
    binning_setting,
    category_setting,
    running_setting,
    sampling_setting,
    task_setting,
    tree_setting,
)

MAX_LEAVES = 131_072  # in one tree
MAX_BINS = 65_535  # of one feature
MAX_OUTPUTS = 1000  # of one model
MAX_THREADS = 4096


@dataclass(frozen=True)
class Settings:
    """Validated training parameters, under their main names. `parse_settings` builds them."""

    objective: Any = task_setting(  # noqa: RUF009
        default=None,
        default_note='`"regression"`',
        parser=parsers.OBJECTIVE,
        meaning="A [built-in objective's name, or your own function](losses.md).",
        aliases="objective_type app application loss",
    )
    metric: tuple[str, ...] = task_setting(
        default=(),
        default_note="the objective's",
        parser=parsers.METRIC_NAMES,
        meaning='The names of the metrics to evaluate; `"None"` for none.',
        aliases="metrics metric_types eval_metric",
    )
    eval_at: tuple[int, ...] = task_setting(
        default=(1, 2, 3, 4, 5),
        parser=parsers.CUTOFFS,
        meaning="The cut-offs of NDCG and MAP.",
        aliases="ndcg_eval_at ndcg_at map_eval_at map_at",
    )
    num_class: int | None = task_setting(
        default=None,
        default_note="from the labels",
        parser=parsers.integer(1, MAX_OUTPUTS),
        meaning="The number of classes.",
        aliases="num_classes",
    )
    preset: str | None = task_setting(
        default=None,
        parser=parsers.choice("accurate"),
        meaning='`"accurate"` [chooses the parameters](beyond-lightgbm.md) that are not given.',
    )
    num_iterations: int | None = task_setting(
        default=None,
        default_note="`100`",
        parser=parsers.integer(1),
        meaning="The number of boosting rounds. It overrides `train`'s `num_boost_round`.",
        aliases="num_iteration n_iter num_tree num_trees num_round num_rounds nrounds "
        "num_boost_round n_estimators max_iter",
    )
    learning_rate: float = task_setting(
        default=0.1,
        parser=parsers.real(exclude_low=True),
        meaning="The shrinkage (η), which multiplies every leaf value.",
        aliases="shrinkage_rate eta",
    )
    boost_from_average: bool | None = task_setting(
        default=None,
        default_note="`True` unless there is an `init_score`",
        parser=parsers.BOOLEAN,
        meaning="Start from the best constant raw score, rather than from 0.",
    )
    leaf_step: str = task_setting(
        default="auto",
        parser=parsers.choice("auto", "newton", "search"),
        meaning="How leaf values are found: by a Newton step, by a line search, or by [whichever "
        "is sound](losses.md#leaf-values) for the loss.",
    )
    early_stopping_round: int = task_setting(
        default=0,
        parser=parsers.integer(),
        meaning="If above 0, add `early_stopping` with this patience, in rounds.",
        aliases="early_stopping_rounds early_stopping n_iter_no_change",
    )
    early_stopping_min_delta: float = task_setting(
        default=0.0,
        parser=parsers.real(),
        meaning="The smallest change in a metric that counts as an improvement.",
    )
    first_metric_only: bool = task_setting(
        default=False,
        parser=parsers.BOOLEAN,
        meaning="Let only the first metric stop training. Named metrics come before functions. The "
        "callback `early_stopping` has its own argument for this.",
    )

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
        "(performance.md#many-outputs) in each round.",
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
    monotone_constraints: tuple[tuple[Any, int], ...] = tree_setting(
        default=(),
        default_note="`None`",
        parser=parsers.MONOTONE_CONSTRAINTS,
        meaning="-1 (decreasing), 0 (free) or 1 (increasing) for each feature, or a dict of them "
        "by name or position.",
        aliases="mc monotone_constraint monotonic_cst",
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
        meaning="For [single outputs](losses.md#several-outputs), by name or position, a dict of "
        "their own learning rate and parameters that shape their trees.",
    )
    use_quantized_grad: bool = tree_setting(
        default=False,
        parser=parsers.BOOLEAN,
        meaning="Find splits on [coarsely rounded gradients](performance.md#quantized-gradients), "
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
        meaning="Split on sets of categories, on [target statistics](beyond-lightgbm.md), or on "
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
        meaning="The minimum number of rows between two sets of categories that are tried.",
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

    boosting: str = sampling_setting(
        default="gbdt",
        parser=parsers.word('{"gbdt", "goss"}'),
        meaning="Plain gradient boosting, or with gradient-based one-side sampling (GOSS).",
        aliases="boosting_type boost booster",
    )
    data_sample_strategy: str = sampling_setting(
        default="bagging",
        parser=parsers.choice("bagging", "goss"),
        meaning='How rows are sampled. `boosting="goss"` sets it too.',
    )
    bagging_fraction: float = sampling_setting(
        default=1.0,
        parser=parsers.POSITIVE_FRACTION,
        meaning="Each row's probability of being sampled for a tree.",
        aliases="sub_row subsample bagging",
    )
    pos_bagging_fraction: float = sampling_setting(
        default=1.0,
        parser=parsers.POSITIVE_FRACTION,
        meaning="With two classes, replaces `bagging_fraction` for the rows of label 1.",
        aliases="pos_sub_row pos_subsample pos_bagging",
    )
    neg_bagging_fraction: float = sampling_setting(
        default=1.0,
        parser=parsers.POSITIVE_FRACTION,
        meaning="With two classes, replaces `bagging_fraction` for the rows not of label 1.",
        aliases="neg_sub_row neg_subsample neg_bagging",
    )
    bagging_freq: int = sampling_setting(
        default=1,
        parser=parsers.integer(),
        meaning="The number of rounds between two samples of the rows.",
        aliases="subsample_freq",
    )
    top_rate: float = sampling_setting(
        default=0.2,
        parser=parsers.real(0, 1),
        meaning="GOSS keeps this fraction of the rows: those with the largest |grad · hess|.",
    )
    other_rate: float = sampling_setting(
        default=0.1,
        parser=parsers.POSITIVE_FRACTION,
        meaning="GOSS draws this fraction of all rows from those that `top_rate` leaves, and "
        "amplifies them.",
    )
    feature_fraction: float = sampling_setting(
        default=1.0,
        parser=parsers.POSITIVE_FRACTION,
        meaning="The fraction of the features that is sampled for each tree.",
        aliases="sub_feature colsample_bytree",
    )
    feature_fraction_bylevel: float = sampling_setting(
        default=1.0,
        parser=parsers.POSITIVE_FRACTION,
        meaning="The fraction of a tree's features that is sampled for each level.",
        aliases="colsample_bylevel",
    )
    feature_fraction_bynode: float = sampling_setting(
        default=1.0,
        parser=parsers.POSITIVE_FRACTION,
        meaning="The fraction of a level's features that is sampled for each node.",
        aliases="sub_feature_bynode colsample_bynode",
    )
    seed: int = sampling_setting(
        default=0,
        parser=parsers.integer(),
        meaning="The seed of every random draw.",
        aliases="random_seed random_state",
    )
    bagging_seed: int = sampling_setting(
        default=3,
        parser=parsers.integer(),
        meaning="A further seed, for the sample of rows alone.",
        aliases="bagging_fraction_seed",
    )
    feature_fraction_seed: int = sampling_setting(
        default=2,
        parser=parsers.integer(),
        meaning="A further seed, for the sample of features alone.",
    )

    max_bin: int = binning_setting(
        default=255,
        parser=parsers.integer(2, MAX_BINS),
        meaning="The maximum number of bins of a numeric feature.",
        aliases="max_bins",
    )
    min_data_in_bin: int = binning_setting(
        default=3,
        parser=parsers.integer(1),
        meaning="The minimum number of rows in a bin or a category.",
    )
    bin_construct_sample_cnt: int = binning_setting(
        default=200_000,
        parser=parsers.integer(1),
        meaning="The number of rows that are sampled to place the bin edges.",
        aliases="subsample_for_bin",
    )
    data_random_seed: int = binning_setting(
        default=1,
        parser=parsers.integer(),
        meaning="The seed of the sample that places the bin edges.",
        aliases="data_seed",
    )
    enable_bundle: bool = binning_setting(
        default=True,
        parser=parsers.BOOLEAN,
        meaning="Store features that are never set in the same row in one column.",
        aliases="is_enable_bundle bundle",
    )
    max_conflict_rate: float = binning_setting(
        default=0.0,
        parser=parsers.real(0, 1),
        meaning="The fraction of rows on which a bundle's features may conflict. At 0, bundling "
        "never changes the model.",
    )

    num_threads: int = running_setting(
        default=0,
        parser=parsers.integer(high=MAX_THREADS),
        meaning="The number of threads. 0 or -1 means all cores that the process may use, and -2 "
        "all but one. It never changes the model.",
        aliases="num_thread nthread nthreads n_jobs",
    )
    histogram_pool_size: float = running_setting(
        default=-1.0,
        parser=parsers.real(-math.inf),
        meaning="The memory for histograms, in megabytes; 1,024 if not above 0. It never changes "
        "the model.",
        aliases="hist_pool_size",
    )
    verbosity: int = running_setting(
        default=1,
        parser=parsers.integer(),
        meaning="Below 0, show no progress bar and no advice.",
        aliases="verbose",
    )

    @property
    def bags_by_class(self) -> bool:
        """Whether each of two classes has a bagging fraction of its own."""
        return min(self.pos_bagging_fraction, self.neg_bagging_fraction) < 1

    @property
    def thread_count(self) -> int:
        """The number of threads that `num_threads` stands for on this machine."""
        return resolve_num_threads(self.num_threads)


def resolve_num_threads(num_threads: int) -> int:
    """Return a positive number of threads: 0 and -1 mean all cores, -2 all but one, and so on."""
    if num_threads > 0:
        return num_threads
    idle_cores = max(0, -num_threads - 1)
    return max(1, available_cores() - idle_cores)
