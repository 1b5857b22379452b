"""Parameters of LightGBM and XGBoost that set nothing here."""

from typing import Any

# These steer another library's internals, or only tune a feature that is refused below.
WITHOUT_EFFECT = frozenset(
    """
    force_col_wise force_row_wise deterministic feature_pre_filter is_enable_sparse is_sparse
    enable_sparse sparse pre_partition is_pre_partition two_round two_round_loading
    use_two_round_loading precise_float_parser gpu_platform_id gpu_device_id gpu_device_id_list
    gpu_use_dp num_gpu local_listen_port local_port port time_out top_k topk metric_freq output_freq
    is_provide_training_metric training_metric is_training_metric train_metric
    saved_feature_importance_type objective_seed extra_seed drop_seed drop_rate rate_drop max_drop
    skip_drop xgboost_dart_mode uniform_drop linear_lambda num_grad_quant_bins
    quant_train_renew_leaf stochastic_rounding cegb_tradeoff silent validate_parameters
    enable_categorical
    """.split()  # noqa: SIM905
)

# These would change the model. Each is accepted at the values that switch it off.
NOT_BUILT: dict[str, tuple[Any, ...]] = {
    name: off
    for names, off in [
        ("task task_type", ("train",)),
        ("device_type device", ("cpu",)),
        ("tree_learner tree tree_type tree_learner_type", ("serial",)),
        ("tree_method", ("hist", "auto")),
        ("num_machines num_machine num_parallel_tree", (1,)),
        ("linear_tree linear_trees extra_trees extra_tree use_quantized_grad", (False,)),
        ("zero_as_missing reg_sqrt", (False,)),
        ("use_missing", (True,)),
        ("path_smooth cegb_penalty_split monotone_penalty", (0,)),
        ("pos_bagging_fraction pos_subsample neg_bagging_fraction neg_subsample", (1,)),
        ("bagging_by_query", (False,)),
        ("monotone_constraints_method monotone_constraining_method mc_method", ("basic",)),
        ("sigmoid multi_error_top_k", (1,)),
        ("cegb_penalty_feature_lazy cegb_penalty_feature_coupled", ()),
        ("feature_contri feature_contrib feature_penalty max_bin_by_feature", ()),
        ("forcedsplits_filename forced_splits forcedbins_filename base_score", ()),
    ]
    for name in names.split()
}

ADVICE = {
    "base_score": "Give the Dataset an init_score instead.",
    "zero_as_missing": "Replace the zeros with NaN instead.",
    "use_missing": "Fill in the missing values instead.",
}


def is_switched_off(name: str, value: Any) -> bool:
    if value is None or (hasattr(value, "__len__") and len(value) == 0):
        return True
    if isinstance(value, str):
        value = {"true": True, "false": False}.get(value.lower(), value.lower())
    return isinstance(value, str | int | float) and value in NOT_BUILT[name]
