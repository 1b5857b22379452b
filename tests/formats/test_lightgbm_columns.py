"""Every kind of column means the same to LightGBM as to boostjit, or the export is refused."""

import datetime
import decimal
import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import boostjit as bj

ROWS = 600
RNG = np.random.default_rng(0)
CODES = RNG.integers(5, size=ROWS)
CODES[:2] = 5  # a category that is too rare for the model to know
Y = np.array([3.0, -1.0, 4.0, 0.0, -5.0, 9.0])[CODES]
IS_MISSING = np.arange(ROWS) % 11 == 10
PARAMS = {"verbose": -1, "num_threads": 1, "min_data_per_group": 5, "learning_rate": 0.5}
DAYS = pd.date_range("2024-01-01", periods=6)
TINY = float(np.float32(1e-35))


def category_frame(categories, ordered=False):
    index = pd.Index(categories, tupleize_cols=False)
    codes = np.where(IS_MISSING, -1, CODES % len(index))
    return pd.DataFrame({"it": pd.Categorical.from_codes(codes, index, ordered)})


def train(table, y=Y, **arguments):
    return bj.train(PARAMS, bj.Dataset(table, y, **arguments), 4)


def exported(model):
    return lgb.Booster(model_str=model.to_lightgbm())


def assert_agree(found, expected):
    assert np.ptp(expected) > 0.1
    np.testing.assert_allclose(found, expected, atol=1e-9, rtol=0)


PLAIN = {
    "text": ["m", "é", "a b", "", '"', "k"],
    "text like intervals": [f"({k}, {k + 1}]" for k in range(6)],
    "integers": [30, -10, 2**60 + 1, 2**60, 0, 5],
    "unsigned": np.array([2**63 + 2**20, 3, 2, 1, 9, 5], np.uint64),
    "nullable integers": pd.array([5, 3, 1, 2, 4, 0], "Int64"),
    "floats": [0.1, -2.5, np.inf, 3.0, 1e-40, 1.0],
    "float32": np.array([0.7, 0.1, 0.2, 0.3, 0.5, 0.4], np.float32),
    "bools": [True, False],
    "mixed": [1, "a", 2.5, "b", 3.0, "c"],
}
OBJECTS = {
    "Interval": pd.cut(CODES, 6).categories,
    "Timestamp": DAYS,
    "Timedelta": DAYS - DAYS[0],
    "Period": DAYS.to_period(),
    "date": DAYS.date,
    "time": [datetime.time(hour) for hour in range(6)],
    "tuple": [(k, "a") for k in range(6)],
    "Decimal": [decimal.Decimal(k) / 10 for k in range(6)],
    "bytes": [bytes([97 + k]) for k in range(6)],
}


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("kind", PLAIN)
def test_plain_categories_keep_their_meaning(kind, ordered):
    table = category_frame(PLAIN[kind], ordered)
    model = train(table)
    expected = model.predict(table)
    peer = exported(pickle.loads(pickle.dumps(model)))
    assert_agree(peer.predict(table), expected)
    assert_agree(bj.Booster(model_str=model.to_lightgbm()).predict(table), expected)
    one_row = table[2:3].apply(lambda column: column.cat.remove_unused_categories())
    assert peer.predict(one_row) == pytest.approx(expected[2:3])

    # Both of these number the categories anew, from the table.
    assert_agree(peer.refit(table, Y, decay_rate=1.0).predict(table), expected)
    continued = lgb.train(PARAMS, lgb.Dataset(table, Y), 1, init_model=peer)
    assert_agree(continued.predict(table, num_iteration=4), expected)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("kind", OBJECTS)
def test_other_categories_are_refused_and_work_as_text(kind, ordered):
    table = category_frame(OBJECTS[kind], ordered)
    model = train(table)
    continued = bj.train(PARAMS, bj.Dataset(table, Y), 1, init_model=model)
    for each in (model, pickle.loads(pickle.dumps(model)), continued, model.refit(table, Y)):
        with pytest.raises(ValueError, match=f"'it', which are {kind} objects.*rename_categories"):
            each.to_lightgbm()
    table["it"] = table["it"].cat.rename_categories(str)
    model = train(table)
    assert_agree(exported(model).predict(table), model.predict(table))


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"it": [(code, "a") for code in CODES.tolist()]}),
        pd.DataFrame({"it": pd.qcut(Y + RNG.random(ROWS), 4)}),
        pa.table({"it": pa.array(DAYS.date[CODES]).dictionary_encode()}),
        pl.DataFrame({"it": [b"ab"[: code % 3] for code in CODES]}),
    ],
    ids=["objects", "qcut", "arrow dates", "polars bytes"],
)
def test_other_categories_are_refused_in_any_container(table):
    with pytest.raises(ValueError, match="categories of 'it'"):
        train(table).to_lightgbm()


@pytest.mark.parametrize("kind", ["Interval", "Timestamp"])
@pytest.mark.filterwarnings("error")
def test_other_categories_are_exported_if_no_split_uses_them(kind):
    table = category_frame(OBJECTS[kind]).assign(x=np.arange(ROWS) % 2 * 1.0)
    model = bj.train(PARAMS | {"num_leaves": 2}, bj.Dataset(table, table["x"]), 2)
    for each in (model, bj.Booster(model_str=model.model_to_string())):
        assert_agree(exported(each).predict(table), model.predict(table))


@pytest.mark.parametrize("categories", [PLAIN["mixed"], [True, "a", False], [True, False]])
def test_an_imported_model_is_exported_with_the_types_of_its_categories(categories):
    table = category_frame(categories)
    original = lgb.train(PARAMS, lgb.Dataset(table, Y), 4)
    model = bj.Booster(model_str=original.model_to_string())
    for each in (model, bj.Booster(model_str=model.model_to_string())):
        assert_agree(each.predict(table), original.predict(table))
        assert_agree(exported(each).predict(table), original.predict(table))


def test_a_number_and_its_text_as_one_category_are_refused():
    with pytest.raises(ValueError, match="'it', where a number and its text"):
        train(category_frame([1, "1", "a"], ordered=True)).to_lightgbm()


@pytest.mark.parametrize("kind", ["Interval", "tuple", "Timestamp", "Timedelta", "date"])
def test_other_categories_from_a_model_file_get_a_warning(kind):
    model = bj.Booster(model_str=train(category_frame(OBJECTS[kind])).model_to_string())
    with pytest.warns(UserWarning, match="categories of 'it' look like"):
        model.to_lightgbm()


@pytest.mark.parametrize("kind", ["text", "integers", "floats", "float32"])
def test_plain_categories_from_a_model_file_are_exported(kind):
    table = category_frame(PLAIN[kind])
    model = bj.Booster(model_str=train(table).model_to_string())
    assert_agree(exported(model).predict(table), model.predict(table))


WORDS = [None if gap else "zebcad"[code] for code, gap in zip(CODES, IS_MISSING, strict=True)]
TEXT_TABLES = {
    "object": pd.DataFrame({"it": pd.Series(WORDS, dtype=object)}),
    "string": pd.DataFrame({"it": pd.array(WORDS, "string")}),
    "polars": pl.DataFrame({"it": WORDS}),
    "polars categorical": pl.DataFrame({"it": WORDS}, {"it": pl.Categorical}),
    "polars enum": pl.DataFrame({"it": WORDS}, {"it": pl.Enum(list("zebcad"))}),
    "arrow": pa.table({"it": WORDS}),
    "arrow dictionary": pa.table({"it": pa.array(WORDS).dictionary_encode()}),
}


@pytest.mark.parametrize("kind", TEXT_TABLES)
def test_text_is_served_as_a_category_column(kind):
    model = train(TEXT_TABLES[kind])
    table = pd.DataFrame({"it": WORDS}).astype("category")
    expected = model.predict(TEXT_TABLES[kind])
    assert_agree(exported(model).predict(table), expected)
    assert_agree(exported(model).refit(table, Y, decay_rate=1.0).predict(table), expected)


def test_categories_that_continued_training_added():
    table = pd.DataFrame({"it": WORDS}).astype("category")
    early = pd.DataFrame({"it": WORDS})[CODES < 3]
    model = bj.train(PARAMS, bj.Dataset(table, Y), 4, init_model=train(early, Y[CODES < 3]))
    assert_agree(exported(model).predict(table), model.predict(table))


EXTREMES = np.array([-np.inf, -1e308, 0.0, 1e308, np.inf, 1.0])[CODES]
NUMBERS = {
    "extremes": np.where(IS_MISSING, np.nan, EXTREMES)[:, None],
    "only missing or not": np.where(Y > 0, np.nan, EXTREMES)[:, None],
    "either side of zero": np.sign(Y - 1)[:, None],
    "small": (CODES[:, None] - 2) * 1e-30,
    "float32": (CODES[:, None] / 10).astype(np.float32),
    "sparse": scipy.sparse.csr_matrix(np.where(IS_MISSING, np.nan, CODES - 2)[:, None]),
    "nullable": pd.DataFrame({"it": pd.Series(CODES + 2**40, dtype="Int64").mask(IS_MISSING)}),
    "nullable bool": pd.DataFrame({"it": pd.Series(Y > 0, dtype="boolean").mask(IS_MISSING)}),
    "arrow": pa.table({"it": pa.array(CODES, mask=IS_MISSING)}),
}


@pytest.mark.parametrize("kind", NUMBERS)
def test_numbers_keep_their_meaning_in_both_directions(kind):
    table = NUMBERS[kind]
    model = train(table)
    assert_agree(exported(model).predict(table), model.predict(table))
    peer = lgb.train(PARAMS, lgb.Dataset(table, Y), 4)
    assert_agree(bj.Booster(model_str=peer.model_to_string()).predict(table), peer.predict(table))


@pytest.mark.parametrize("times", [DAYS, DAYS.tz_localize("Asia/Tokyo"), DAYS - DAYS[0]])
def test_times_are_served_as_seconds(times):
    table = pd.DataFrame({"it": times[CODES]})
    model = train(table)
    seconds = times.as_unit("s").asi8[CODES, None].astype(float)
    assert_agree(exported(model).predict(seconds), model.predict(table))


def test_large_integers_agree_as_floats():
    table = CODES[:, None] + 2**30
    model = train(table)
    assert_agree(exported(model).predict(table.astype(float)), model.predict(table))
    assert np.ptp(exported(model).predict(table)) == 0  # rounded to float32, as the manual says


@pytest.mark.parametrize("scale", [1e-40, -1e-36, 1e-310])
def test_a_threshold_that_lightgbm_reads_as_zero_is_refused(scale):
    with pytest.raises(ValueError, match=r"split of 'p' at .*1e-35"):
        train(pd.DataFrame({"p": CODES * scale})).to_lightgbm()


@pytest.mark.parametrize("extra", [{}, {"zero_as_missing": True}, {"use_missing": False}])
def test_an_imported_model_reads_tiny_numbers_as_lightgbm_does(extra):
    peer = lgb.train(PARAMS | extra, lgb.Dataset(CODES[:, None] - 2.0, Y), 4)
    tiny = np.array([0, 5e-324, 1e-40, TINY, np.nextafter(TINY, 1), 1e-30, np.nan])
    rows = np.concatenate([tiny, -tiny])[:, None]
    model = bj.Booster(model_str=peer.model_to_string())
    for each in (model, bj.Booster(model_str=model.model_to_string()), exported(model)):
        assert_agree(each.predict(rows), peer.predict(rows))


@pytest.mark.parametrize("name", ["a b", "a=b", "größe", "a\nb", "[a,b]:", "", "Tree", "a\udc80"])
def test_awkward_names_are_saved_in_both_formats(name, tmp_path):
    table = pd.DataFrame({"other": 0.0, "it": CODES})
    table.columns = pd.Index(["other", name], dtype=object)
    model = train(table)
    model.save_model(tmp_path / "model.json").to_lightgbm(tmp_path / "model.txt")
    assert bj.Booster(model_file=tmp_path / "model.json").feature_name() == ["other", name]
    for path in tmp_path.iterdir():
        assert_agree(bj.Booster(model_file=path).predict(table.iloc[:, ::-1]), model.predict(table))
    peer = lgb.Booster(model_file=tmp_path / "model.txt")
    assert_agree(peer.predict(table.to_numpy()), model.predict(table))


def test_a_lone_surrogate_in_a_category_is_saved_in_both_formats(tmp_path):
    table = pd.DataFrame({"it": pd.Series(["a\udc80", "b", "c"], dtype=object)[CODES % 3]})
    model = train(table)
    model.save_model(tmp_path / "model.json").to_lightgbm(tmp_path / "model.txt")
    for path in tmp_path.iterdir():
        assert_agree(bj.Booster(model_file=path).predict(table), model.predict(table))


def test_a_lone_surrogate_in_a_name_is_shown_as_an_escape():
    data = bj.Dataset(CODES[:, None], CODES, feature_name=["a\ud800"])
    model = bj.train({}, data, 2, [data], ["v\ud800"])
    assert model.trees_to_dataframe()["split_feature"][0] == "a\\ud800"
    assert list(model.history) == ["v\\ud800 l2"]
    assert b"v\\ud800" in model._repr_html_().encode()
