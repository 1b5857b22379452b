"""A model that was trained on an array takes a table by position, unless its names forbid that."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import boostjit as bj

X = np.random.default_rng(0).normal(size=(200, 3))
Y = X @ [1.0, 2.0, 3.0]


def train(data, **arguments):
    return bj.train({"verbose": -1}, bj.Dataset(data, Y, **arguments), 3)


@pytest.mark.parametrize(("own", "given"), [("Column_", "column_"), ("x", "X")])
def test_columns_may_be_numbered_from_one(own, given):
    model = train(X, feature_name=[f"{own}{k}" for k in range(3)])
    table = pd.DataFrame(X, columns=[f"{given}{k + 1}" for k in range(3)])
    np.testing.assert_array_equal(model.predict(table), model.predict(X))


@pytest.mark.parametrize(
    ("own", "given"),
    [(["x0", "x1", "x2"], ["X1", "X0", "X2"]), (["age", "size", "x"], ["Size", "Age", "other"])],
)
def test_respelled_columns_in_another_order_are_refused(own, given):
    with pytest.raises(ValueError, match="rename to match"):
        train(X, feature_name=own).predict(pd.DataFrame(X, columns=given))


@pytest.mark.parametrize("metadata", ["", "null", '{"index_columns": null}'])
def test_unreadable_pandas_metadata_names_no_index(metadata):
    table = pa.table(list(X.T), ["a", "b", "c__d"]).replace_schema_metadata({"pandas": metadata})
    np.testing.assert_array_equal(train(table).predict(X), train(X).predict(X))
