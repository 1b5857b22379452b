"""Merging and selecting parameters under their aliases."""

from dataclasses import fields

import pytest

from boostjit.params import MAIN_NAMES, Settings, merge_params, select_params


def test_no_name_stands_for_two_settings():
    num_names = sum(1 + len(setting.metadata["aliases"]) for setting in fields(Settings))
    assert len(MAIN_NAMES) == num_names


def test_selecting_keeps_each_alias_as_it_was_given():
    params = {"n_jobs": 2, "eta": 0.3, "nthread": 4, "unknown": 1, "verbose": None}
    assert select_params(params, "num_threads") == {"n_jobs": 2, "nthread": 4}
    assert select_params(params, "learning_rate", "verbosity") == {"eta": 0.3, "verbose": None}
    assert select_params(params) == {}


def test_a_later_dict_overrides_under_any_alias_except_with_none():
    first = {"eta": 0.3, "max_bin": 63}
    merged = merge_params(first, None, {"shrinkage_rate": 0.2, "max_bins": None})
    assert merged == {"max_bin": 63, "shrinkage_rate": 0.2}
    assert first == {"eta": 0.3, "max_bin": 63}


def test_a_name_that_may_be_a_losss_overrides_no_setting():
    assert merge_params({"lambda_l1": 1}, {"alpha": 0.9}) == {"lambda_l1": 1, "alpha": 0.9}


def test_only_dicts_are_merged():
    with pytest.raises(TypeError, match="params must be a dict, not list"):
        merge_params([])
