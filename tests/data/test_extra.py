"""The columns of `extra` remember whether they were given as booleans or as integers."""

import pickle

import numpy as np
import pandas as pd
import pytest

import boostjit as bj
from boostjit.data.dataset import contents_of
from boostjit.data.training_data import TrainingData

X = np.eye(3)


def typed(column):
    return contents_of(bj.Dataset(X, extra={"c": column})).row_values.typed_extra("c")


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([True, False, True], np.array([True, False, True])),
        (pd.array([True, False, True]), np.array([True, False, True])),
        (pd.Categorical([True, False, True]), np.array([True, False, True])),
        (np.array([True, False, True], object), np.array([True, False, True])),
        (np.array([[3], [1], [2]], np.uint8), np.array([3, 1, 2])),
        (pd.array([3, 1, 2], "Int16"), np.array([3, 1, 2])),
        (pd.Categorical([30, 10, 20]), np.array([30, 10, 20])),
        (pd.DataFrame({"a": [3, 1, 2]}), np.array([3, 1, 2])),
        ([3.0, 1.0, 2.0], np.array([3.0, 1.0, 2.0])),
        (pd.array([3, None, 2]), np.array([3, np.nan, 2])),
        (pd.array([True, None, False]), np.array([1, np.nan, 0])),
    ],
)
def test_a_column_comes_back_as_it_was_given(column, expected):
    np.testing.assert_array_equal(typed(column), expected, strict=True)


@pytest.mark.parametrize(("library", "make"), [("pyarrow", "table"), ("polars", "DataFrame")])
def test_other_libraries_keep_their_types(library, make):
    frame = getattr(pytest.importorskip(library), make)(
        {"mask": [True, False, True], "key": [2, 0, 1], "gaps": [1, None, 2]}
    )
    values = contents_of(bj.Dataset(X, extra=frame)).row_values
    assert [values.typed_extra(name).dtype.kind for name in values.extra] == ["b", "i", "f"]


def test_the_types_survive_subsets_pickles_and_zero_weights():
    extra = {"mask": [True, False, True], "key": [2, 0, 1]}
    data = bj.Dataset(X, [1, 2, 3], weight=[1, 0, 1], extra=extra)
    targets = TrainingData(pickle.loads(pickle.dumps(data.subset([2, 1])))).targets
    np.testing.assert_array_equal(targets.typed_extra("mask"), np.array([True]), strict=True)
    np.testing.assert_array_equal(targets.typed_extra("key"), np.array([1]), strict=True)
    assert data.get_extra("mask").dtype == np.float64


@pytest.mark.parametrize("column", [["a", "b", "a"], pd.Categorical(["a", "b", "a"])])
def test_text_is_refused_with_the_cure(column):
    with pytest.raises(ValueError, match=r"pd.factorize\(column\)\[0\].*column == 'a'"):
        typed(column)


def test_integers_that_a_float_would_merge_are_reported():
    with pytest.warns(UserWarning, match="different ones become equal.*pd.factorize"):
        typed([2**60, 2**60 + 1, 5])
    assert typed([2**60, 2**61, 5]).dtype == np.float64
