"""Inferring a schema, and reading other tables through it."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from boostjit.data.inference import extend_schema, infer_schema
from boostjit.data.schema import Feature, Schema, feature_names
from boostjit.data.table import as_table
from boostjit.data.values import read_values

NAN = np.nan


def schema_of(X, categorical=(), min_rows=1):
    table = as_table(X)
    return infer_schema(table, feature_names(table, "auto"), categorical, min_rows)


def frame(values):
    return pd.DataFrame({"c": values})


def seen(schema, X):
    features = np.arange(len(schema.features))
    return read_values(as_table(X), schema).read(features, slice(None)).squeeze()


def test_categories_are_sorted_and_rare_ones_count_as_missing():
    schema = schema_of(frame(list("bbbaaacc")), min_rows=3)
    np.testing.assert_array_equal(seen(schema, frame(list("abc"))), [0, 1, NAN])


def test_negative_and_fractional_numbers_are_categories_like_any_other():
    schema = schema_of([[-1], [0.5], [3], [NAN]], categorical=[0])
    assert schema.features[0].from_numbers
    np.testing.assert_array_equal(seen(schema, [[3], [-1], [0], [0.5]]), [2, 0, NAN, 1])


@pytest.mark.parametrize("container", [lambda X: X, pa.table])
def test_ordered_categories_are_numbers_in_their_declared_order(container):
    X = container(frame(pd.Categorical(["hi", "lo"], ["lo", "mid", "hi"], ordered=True)))
    schema = schema_of(X)
    assert not schema.features[0].categorical
    np.testing.assert_array_equal(seen(schema, frame(["mid", "hi", "lo", "?"])), [1, 2, 0, NAN])
    assert schema_of(X, categorical=[0]).features[0].categorical


def test_intervals_are_categories():
    X = frame(pd.cut([1, 15, 5], [0, 2, 10, 20]))
    np.testing.assert_array_equal(seen(schema_of(X), X), [0, 2, 1])
    np.testing.assert_array_equal(seen(schema_of(X), X.astype("interval")), [0, 2, 1])


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        ([1.0, 2.0], ["1", "2"], "'c' held numbers in training, but holds text"),
        (["a", "b"], [0, 1], "'c' had categories like 'a' in training, but has ones like 0"),
        (["a", "b"], pd.Series([0, 1], dtype=object), "'c' had categories like 'a'"),
        (pd.Categorical(["01", "10"]), [1, 10], "'c' had categories like '01'"),
        (pd.Categorical([1, 2]), ["1", "2"], "'c' had categories like 1"),
    ],
)
def test_values_of_another_kind_are_an_error(trained, given, message):
    schema = schema_of(frame(trained))
    with pytest.raises(ValueError, match=message):
        seen(schema, frame(given))
    if schema.encoded:
        with pytest.raises(ValueError, match=message):
            extend_schema(schema, as_table(frame(given)), 1)


@pytest.mark.parametrize("trained", [[1.0], ["a"], pd.Categorical([1])])
@pytest.mark.parametrize("dtype", [float, object, "string", "category", "Int64", "M8[s]"])
def test_a_column_of_nothing_but_gaps_fits_any_feature(trained, dtype):
    X = frame(pd.Series([None, None], dtype=dtype))
    np.testing.assert_array_equal(seen(schema_of(frame(trained)), X), [NAN, NAN])


def test_a_text_column_stays_one_in_rows_that_have_no_text():
    table = as_table(frame(pd.Series([None, None, "a"], dtype=object)))
    schema = infer_schema(table.take(np.arange(2)), ("c",), (), 1)
    np.testing.assert_array_equal(seen(schema, table), [NAN] * 3)


def test_new_categories_come_after_the_old_ones():
    known = schema_of(frame(["m", "z"]))
    assert extend_schema(known, as_table(frame(["z"])), 1) is known
    grown = extend_schema(known, as_table(frame(["z", "a", "a", "rare"])), 2)
    assert grown.features[0].categories.tolist() == ["m", "z", "a"]


def test_features_are_found_by_name_or_else_by_position():
    schema = schema_of(pd.DataFrame({"a": [1], "b": [2]}))
    reordered = as_table(pd.DataFrame({"b": [2], "other": [3], "a": [1]}))
    assert list(schema.positions_in(reordered)) == [2, 0]
    assert list(schema.positions_in(as_table([[1, 2]]))) == [0, 1]


def test_lightgbms_category_lists_and_zeros():
    features = (Feature("c"), Feature("x", zero_is_missing=True))
    schema = Schema(features, None, (np.array(["b", "a"], object),))
    X = pd.DataFrame({"x": [0, 2, 3], "c": pd.Categorical(["a", "b", "new"])})
    np.testing.assert_array_equal(seen(schema, X), [[1, 0, NAN], [NAN, 2, 3]])
    with pytest.raises(ValueError, match="on 1 category columns, but the data has 0"):
        seen(schema, X.assign(c=1))


@pytest.mark.parametrize("seed", range(10))
def test_encoding_equals_a_search_of_the_categories(seed):
    rng = np.random.default_rng(seed)
    words = [None, *(f"w{k}" for k in range(rng.integers(2, 300)))]
    trained, given = (list(rng.choice(words, size)) for size in (400, rng.integers(2, 30)))
    categories = sorted(word for word in words[1:] if trained.count(word) >= 2)
    expected = [categories.index(word) if word in categories else NAN for word in given]
    for values in (given, pd.Categorical(given, rng.permutation(words[1:]))):
        schema = schema_of(frame(trained), min_rows=2)
        np.testing.assert_array_equal(seen(schema, frame(values)), expected)


def test_large_identifiers_are_matched_or_refused():
    hashes = np.array([2**60 + 1, 2**63 + 5], np.uint64)
    schema = schema_of(frame(hashes), categorical=[0])
    assert [seen(schema, frame(hashes[[row]])) for row in (0, 1)] == [0, 1]
    with pytest.raises(ValueError, match="'c' has categories too large to tell apart"):
        schema_of(frame(np.array([2**63, 2**63 + 1], np.uint64)), categorical=[0])
    with pytest.raises(ValueError, match=r"'c' had integers.*too large to be exact"):
        seen(schema_of(frame([2**60 + 1]), categorical=[0]), frame([2**60 + 1, NAN]))
    with pytest.raises(ValueError, match="'c' has a number too large"):
        schema_of(frame(pd.Series([10**400], dtype=object)))


def test_nan_in_a_nullable_column_is_missing_too():
    X = frame(pd.arrays.FloatingArray(np.array([1, NAN, 2]), np.array([False, False, True])))
    np.testing.assert_array_equal(seen(schema_of(X, categorical=[0]), X), [0, NAN, NAN])


def test_times_keep_their_fractions_in_any_unit():
    X = frame(np.array([1, 2, "NaT"], "m8[ns]"))
    np.testing.assert_array_equal(seen(schema_of(X), X), [1e-9, 2e-9, NAN])
    X = frame(np.random.default_rng(0).integers(-(10**12), 10**12, 100).astype("M8[ms]"))
    np.testing.assert_array_equal(seen(schema_of(X), X), seen(schema_of(X), X.astype("M8[ns]")))
