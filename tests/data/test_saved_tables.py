"""Tables as they come back from files: with chunks, saved indexes, masks and sparse columns."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

import boostjit as bj

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.random((200, 2)), RNG.permutation(200), ["a", "b"])
Y = FRAME["a"].to_numpy() + RNG.random(200)


def model_text(X, y=Y, **options):
    return bj.train({"min_data_per_group": 1}, bj.Dataset(X, y, **options), 2).model_to_string()


def through_parquet(frame, read=pq.read_table):
    return read(io.BytesIO(frame.to_parquet()))


def chunked(dictionaries, ordered):
    """Return a table whose 200 rows are in chunks that each have one of these dictionaries."""
    size = 200 // len(dictionaries)
    chunks = [
        pa.DictionaryArray.from_arrays(
            np.arange(size, dtype="i1") % len(each), each, ordered=ordered
        )
        for each in dictionaries
    ]
    return pa.table({"c": pa.chunked_array(chunks)})


@pytest.mark.parametrize(
    "dictionaries",
    [
        [["mid", "high"], ["low", "mid", "high"]],
        [["mid", "high"], ["low", "mid"]],
        [["high"], ["low", "mid", "high"], ["low", "mid", "high"], ["low", None, "high"]],
    ],
)
def test_ordered_dictionaries_are_merged_into_their_one_order(dictionaries):
    table = chunked(dictionaries, ordered=True)
    column = pd.Categorical(table["c"].to_pylist(), ["low", "mid", "high"], ordered=True)
    assert model_text(table) == model_text(pd.DataFrame({"c": column}))


@pytest.mark.parametrize("dictionaries", [[["a", "b"], ["b", "a"]], [["a", "c"], ["a", "b"]]])
def test_dictionaries_without_one_order_are_refused_only_where_it_matters(dictionaries):
    table = chunked(dictionaries, ordered=True)
    with pytest.raises(ValueError, match=r"'c' has ordered categories.*order is unknown"):
        model_text(table)
    assert model_text(table, categorical_feature=["c"]) == model_text(chunked(dictionaries, False))


def test_parquet_files_may_have_more_categories_together_than_their_indices_hold(tmp_path):
    names = [[f"{prefix}{k}" for k in range(100)] * 12 for prefix in "ab"]
    for index, each in enumerate(names):
        pd.DataFrame({"c": pd.Categorical(each)}).to_parquet(tmp_path / f"{index}.parquet")
    y = np.repeat([0, 1], 1200)
    expected = model_text(pd.DataFrame({"c": names[0] + names[1]}), y)
    assert model_text(pq.read_table(tmp_path), y) == expected


def test_times_of_day_may_have_nanoseconds():
    times = pa.array(np.arange(200) * 10**9 + 1, pa.time64("ns"))
    model = bj.train({}, bj.Dataset(pa.table({"t": times}), Y), 2)
    in_seconds = bj.train({}, bj.Dataset(np.arange(200)[:, None], Y), 2)
    expected = in_seconds.predict(np.arange(200)[:, None])
    np.testing.assert_array_equal(model.predict(pa.table({"t": times})), expected)


def test_a_saved_index_is_no_feature(tmp_path):
    table = through_parquet(FRAME)
    feather.write_feather(FRAME, tmp_path / "saved")
    two_levels = through_parquet(FRAME.set_index([FRAME.index, FRAME.index % 3]))
    index_first = table.select([2, 0, 1])
    for each in (table, table.to_batches()[0], table.to_reader(), two_levels, index_first):
        assert model_text(each) == model_text(FRAME)
    assert model_text(feather.read_table(tmp_path / "saved")) == model_text(FRAME)
    assert list(bj.BoostJITRegressor(n_estimators=1).fit(table, Y).feature_names_in_) == ["a", "b"]


def test_a_saved_index_is_no_label():
    label = through_parquet(pd.DataFrame({"y": Y}, FRAME.index))
    np.testing.assert_array_equal(bj.Dataset(FRAME, label).get_label(), Y)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1]])
def test_a_model_that_has_the_index_as_a_feature_still_finds_it(order):
    table = through_parquet(FRAME).select(order)
    plain = FRAME.assign(__index_level_0__=FRAME.index.astype(float))
    y = FRAME.index.to_numpy()
    model = bj.train({}, bj.Dataset(plain, y), 3)
    np.testing.assert_array_equal(model.predict(table), model.predict(plain))
    continued = [bj.train({}, bj.Dataset(X, y), 1, init_model=model) for X in (table, plain)]
    assert continued[0].model_to_string() == continued[1].model_to_string()


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("Unnamed: 0", lambda: pd.read_csv(io.StringIO(FRAME.to_csv()))),
        ("__index_level_0__", lambda: through_parquet(FRAME, pl.read_parquet)),
        ("id", lambda: through_parquet(FRAME.rename_axis("id"))),
    ],
)
def test_row_numbers_that_stay_a_feature_get_a_warning(name, read):
    with pytest.warns(UserWarning, match=f"'{name}' seems to be the row numbers.*Drop it"):
        assert name in bj.Dataset(read()).construct().get_feature_name()


def test_a_named_index_that_repeats_is_a_feature():
    table = through_parquet(FRAME.set_index(pd.Index(np.arange(200) % 5, name="store")))
    assert bj.Dataset(table).construct().get_feature_name() == ["a", "b", "store"]


def test_masks_of_a_structured_array_are_missing_values():
    rows = [f"{k if k % 3 else ''},{k / 8 if k % 4 else ''},{'uv '[k % 3]}" for k in range(200)]
    text = "\n".join(["i,f,s", *map(str.strip, rows)])
    options = {"delimiter": ",", "names": True, "usemask": True, "encoding": "utf-8"}
    masked = np.genfromtxt(io.StringIO(text), dtype=None, **options)
    expected = pd.read_csv(io.StringIO(text))
    y = expected.isna().sum(axis=1)
    assert model_text(masked, y) == model_text(expected, y)


@pytest.mark.parametrize("dtype", ["M8[ns]", "M8[D]", "m8[ns]", "i8", "u1", "f4"])
def test_masks_are_missing_values_in_any_dtype(dtype):
    values = np.arange(200).astype(dtype)
    is_masked = np.arange(200) % 3 == 0
    expected = pd.DataFrame({"Column_0": pd.Series(values).mask(is_masked)})
    model = bj.train({}, bj.Dataset(expected, Y + is_masked), 2)
    masked = np.ma.array(values, mask=is_masked)[:, None]
    for X in (masked, list(masked)):
        np.testing.assert_array_equal(model.predict(X), model.predict(expected))


@pytest.mark.parametrize("what", ["label", "weight", "init_score"])
@pytest.mark.parametrize("dtype", [int, float, bool, [("y", int)]])
def test_a_masked_per_row_value_is_refused(what, dtype):
    values = np.ma.array(np.ones(3, dtype), mask=[False, True, False])
    with pytest.raises(ValueError, match=f"The {what} is NaN in row 1"):
        bj.Dataset(np.eye(3), **{what: values})


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64"])
def test_sparse_dummies_may_stand_beside_sparse_numbers(dtype):
    X = pd.get_dummies(pd.Series(list("abc") * 500), sparse=True)
    X["x"] = pd.arrays.SparseArray((np.arange(1500) % 7).astype(dtype), fill_value=0)
    dense = X.sparse.to_dense()
    y = dense["x"] + dense["a"]
    assert model_text(X, y) == model_text(dense, y)


def test_used_up_folds_are_explained():
    folds = iter([(np.arange(100), np.arange(100, 200))])
    bj.cv({}, bj.Dataset(FRAME, Y), 1, folds=folds)
    with pytest.raises(ValueError, match=r"empty iterator, probably used up.*list\("):
        bj.cv({}, bj.Dataset(FRAME, Y), 1, folds=folds)
    with pytest.raises(ValueError, match="folds is empty"):
        bj.cv({}, bj.Dataset(FRAME, Y), 1, folds=[])
