"""The public `Dataset`: its arguments, fields, subsets and cached bins."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import tables

import boostjit as bj

X = pd.DataFrame({"noise": np.arange(300) % 7, "code": np.arange(300) % 3})
Y = (X["code"] == 1).to_numpy(float)
STUMP = {"num_leaves": 2, "learning_rate": 1.0}  # can only fit Y if "code" is categorical


def fits_exactly(data, **params):
    return np.allclose(bj.train(STUMP | params, data, 1).predict(X), Y, atol=1e-6)


@pytest.mark.parametrize("given", [[1], ["code"], "code", 1, "1", "name:code", np.array([1])])
def test_categorical_feature_is_taken_wherever_lightgbm_takes_it(given):
    assert fits_exactly(bj.Dataset(X, Y, categorical_feature=given))
    assert fits_exactly(bj.Dataset(X, Y).construct().set_categorical_feature(given))
    assert fits_exactly(bj.Dataset(X, Y, params={"cat_feature": given}))
    assert fits_exactly(bj.Dataset(X, Y), categorical_feature=given)


def test_cached_bins_follow_each_runs_parameters():
    data = bj.Dataset(X, Y)
    assert not fits_exactly(data)
    assert fits_exactly(data, categorical_feature=[1])
    assert not fits_exactly(data)
    assert fits_exactly(data, num_leaves=3)
    assert not fits_exactly(data, num_leaves=3, max_bin=2)
    assert fits_exactly(data, num_leaves=3)


def test_an_unknown_categorical_feature_is_named():
    for bad in ("cod", 2, -1, True):
        with pytest.raises(ValueError, match=f"categorical_feature has {bad!r}"):
            bj.Dataset(X, categorical_feature=[bad])


def test_feature_names():
    data = bj.Dataset(X.to_numpy(), Y).construct()
    assert data.get_feature_name() == ["Column_0", "Column_1"]
    model = bj.train({}, data.set_feature_name(["noise", "code"]), 1)
    assert model.feature_name() == data.get_feature_name() == ["noise", "code"]
    np.testing.assert_array_equal(model.predict(X[["code", "noise"]]), model.predict(X))
    with pytest.raises(ValueError, match="must list 2 names"):
        data.set_feature_name(["a"])


@pytest.mark.parametrize(
    "container", [pd.DataFrame, np.array, pl.DataFrame, pa.table, sp.coo_array]
)
def test_get_data(container):
    table = container(X)
    data = bj.Dataset(table)
    assert data.get_data() is table
    part = data.subset([9, 4, 5]).subset([1, 0]).get_data()
    assert np.asarray(part.toarray() if sp.issparse(part) else part).tolist() == [[4, 1], [2, 0]]


def test_per_row_values_follow_a_subset():
    rows = np.arange(300.0)
    data = bj.Dataset(X, rows, None, rows + 1, [100, 200], -rows, extra={"e": 2 * rows})
    part = data.subset([1, 2, 250])
    assert (part.num_data(), part.num_feature()) == (3, 2)
    assert part.get_label().tolist() == [1, 2, 250]
    assert part.get_weight().tolist() == [2, 3, 251]
    assert part.get_init_score().tolist() == [-1, -2, -250]
    assert part.get_extra("e").tolist() == [2, 4, 500]
    assert part.get_group().tolist() == [2, 1]
    with pytest.raises(ValueError, match="must stay together"):
        data.subset([1, 250, 2])


@pytest.mark.parametrize("rows", [[], [300], [-1], [0.5], [[1]]])
def test_a_subset_needs_real_positions(rows):
    with pytest.raises(ValueError, match="used_indices"):
        bj.Dataset(X).subset(rows)


def test_later_changes_to_the_callers_objects_do_no_harm():
    table, label = X.copy(), Y.copy()
    data = bj.Dataset(table, label, categorical_feature=["code"])
    del table["noise"]
    label[:] = np.nan
    assert fits_exactly(data)


def test_lightgbms_flat_init_score_runs_class_by_class():
    data = bj.Dataset(np.zeros((2, 1)), init_score=[1, 2, 3, 4, 5, 6])
    assert data.get_init_score().tolist() == [[1, 3, 5], [2, 4, 6]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": Y[:5]}, r"shape \(5,\), but the data has 300 rows"),
        ({"label": 1.0}, r"shape \(\), but the data has 300 rows"),
        ({"label": ["a"] * 300}, "real numbers"),
        ({"label": Y * 1j}, "real numbers"),
        ({"label": None}, "has no label"),
        ({"weight": Y - 1}, "weight is -1 in row 0"),
        ({"weight": Y * 0}, "All weights are zero"),
        ({"group": [100, 100]}, "add up to 200"),
        ({"extra": {"e": [1]}}, "extra 'e' has the shape"),
    ],
)
def test_bad_per_row_values_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        bj.train({}, bj.Dataset(X, **({"label": Y} | options)), 1)


def test_fields_by_name_and_as_attributes():
    data = bj.Dataset(X).set_field("label", Y).set_field("group", [100, 200])
    data.weight = Y + 1
    assert data.data is X
    assert data.init_score is data.get_field("init_score") is None
    assert (data.group.tolist(), data.get_field("group").tolist()) == ([100, 200], [0, 100, 300])
    np.testing.assert_array_equal([data.label, data.get_field("weight")], [Y, Y + 1])
    with pytest.raises(ValueError, match="no field 'extra'"):
        data.get_field("extra")


def test_other_runs_on_a_dataset_dont_change_its_next_model():
    data = bj.Dataset(*tables.mixed_frame())
    expected = bj.train({}, data, 3).model_to_string()
    other = bj.train({"max_bin": 7, "min_data_in_bin": 60}, data, 3)
    bj.train({}, data, 1, init_model=other)
    assert bj.train({}, data, 3).model_to_string() == expected


@pytest.mark.parametrize(
    ("shape", "message"),
    [((2**31, 1), "rows; the limit is 2,147,483,647"), ((1, 10**7 + 1), "columns; the limit")],
)
def test_tables_beyond_the_limits_are_refused_before_they_are_read(shape, message):
    for table in np.broadcast_to(1.0, shape), sp.coo_matrix(shape):
        with pytest.raises(ValueError, match=message):
            bj.Dataset(table)


class KeepsItsAttributes(bj.Dataset):
    def __getstate__(self):
        return dict(vars(self))


@pytest.mark.parametrize("kind", [bj.Dataset, KeepsItsAttributes])
def test_copies_and_subsets_leave_the_original_alone(kind):
    data = kind(np.eye(6), np.arange(6))
    for duplicate in (copy.copy(data), pickle.loads(pickle.dumps(data))):
        duplicate.set_label(np.zeros(6))
    assert data.subset([1, 3]).num_data() == 2
    assert data.get_label().tolist() == list(range(6))
