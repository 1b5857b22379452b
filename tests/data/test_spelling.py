"""Categories and column names that are written differently than in training."""

import re
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import boostjit as bj
from boostjit.data import spelling

pytestmark = pytest.mark.filterwarnings("error")

CITIES = ["Paris", "Oslo", "Zürich", "New York"]
RESPELLED = "'c' has categories that were written differently"


def frame(values):
    return pd.DataFrame({"c": values})


def fit(categories, params=(), dtype="category"):
    """Return a model that predicts each category's position."""
    X = frame(pd.Series(list(categories) * 40, dtype=dtype))
    params = {"learning_rate": 1.0, "min_data_per_group": 1, "cat_l2": 0, **dict(params)}
    return bj.train(params, bj.Dataset(X, list(range(len(categories))) * 40), 3)


@pytest.mark.parametrize(
    ("known", "given"),
    [
        *(("Paris", each) for each in ("paris", "PARIS", "Paris ", " Paris", "Paris\r", '"Paris"')),
        *(("Paris", each) for each in ("\ufeffParis", "Paris\u00a0", "Paris\u200b")),
        *(("New York", each) for each in ("New\u00a0York", "New  York")),
        *(("Zürich", each) for each in ("Zurich", "ZÃ¼rich")),
        *(("1", "1.0"), ("1.0", "1"), ("02134", "2134"), ("True", "TRUE")),
        ("(0, 2]", "(0.0, 2.0]"),
        (0.1, float(np.float32(0.1))),
        (float(np.float32(0.1)), 0.1),
    ],
)
def test_a_respelled_category_is_named_with_its_near_match(known, given):
    other = "Oslo" if isinstance(known, str) else 0.5
    model = fit([known, other])
    example = re.escape(f"{given!r} was {known!r}")
    for rows in ([given] * 2, [given] * 3 + [other] * 1000):
        with pytest.warns(UserWarning, match=f"{RESPELLED}.*{example}") as caught:
            model.predict(frame(rows))
        assert [each.filename for each in caught] == [__file__]


def test_normal_forms_are_shown_with_escapes():
    with pytest.warns(UserWarning, match=re.escape(r"'Zu\u0308rich' was 'Z\xfcrich'")):
        fit(CITIES).predict(frame([unicodedata.normalize("NFD", "Zürich")] * 9))


@pytest.mark.parametrize("encoding", ["partition", "target"])
@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_every_reader_of_new_rows_warns(container, encoding):
    params = {"categorical_encoding": encoding}
    model = fit(CITIES, params)
    y = np.arange(200.0) % 4
    lower = container({"c": ["paris", "oslo"] * 100})
    train_set = bj.Dataset(frame(CITIES * 50), y)
    for read in (
        lambda: model.predict(lower),
        lambda: model.refit(lower, y),
        lambda: bj.train(params, train_set, 1, valid_sets=[bj.Dataset(lower, y)]),
        lambda: bj.train(params, bj.Dataset(lower, y), 1, init_model=model),
    ):
        with pytest.warns(UserWarning, match=RESPELLED):
            read()


@pytest.mark.parametrize(
    ("known", "given"),
    [
        (CITIES, ["paris"]),
        (CITIES, ["paris", "Oslo"]),
        (CITIES, ["Rome", "Bern"] * 50),
        (CITIES, ["paris"] * 2 + CITIES * 25),
        (CITIES, [None] * 20),
        (["3.1", "3.2"], ["3.10", "3.20"] * 9),
        (["C", "A"], ["C++", "C#", "A-"] * 9),
        (["aB", "Ab", "cd"], ["AB"] * 5 + ["cd"] * 9),
        (["aB3", "xY7"], ["Ab3"] * 3 + [f"new{k}" for k in range(100)]),
        (["9007199254740993", "a"], ["9007199254740992"] * 9),
        ([2**24, 5], [2**24 + 1] * 9),
    ],
)
def test_new_categories_and_stray_typos_get_no_warning(known, given):
    model = fit(known)
    as_missing = [value if value in known else None for value in given]
    np.testing.assert_array_equal(model.predict(frame(given)), model.predict(frame(as_missing)))


@pytest.mark.parametrize("word", ["NA", "None", ""])
def test_a_category_that_pandas_read_as_missing_gets_a_warning(word):
    rows = frame([None, "EU"] * 5)
    with pytest.warns(UserWarning, match=f"'c' had the category '{word}'.*keep_default_na=False"):
        fit([word, "EU"]).predict(rows)
    fit([word, "EU", None]).predict(rows)
    fit([word, "EU"]).predict(frame([None, "EU", word] * 5))


def test_one_row_is_never_searched_for_near_matches(monkeypatch):
    model = fit(CITIES)
    normalized = []
    monkeypatch.setattr(spelling, "normalize_text", normalized.append)
    model.predict(frame(["paris"]))
    assert normalized == []


def test_intervals_from_another_cut_get_a_warning():
    x = np.arange(100.0)
    model = bj.train({}, bj.Dataset(frame(pd.cut(x, 4)), x), 1)
    model.predict(frame(pd.cut(x, 4))[:30])
    with pytest.warns(UserWarning, match="'c' has other intervals.*same edges"):
        model.predict(frame(pd.cut(x[:30], 4)))
    with pytest.warns(UserWarning, match=RESPELLED):
        fit(["(0.0, 2.0]", "(2.0, 6.0]"]).predict(frame(pd.cut([1, 5], [0, 2, 6])))


@pytest.mark.parametrize("categories", [[True, False, "unknown"], [True, 2, "unknown"]])
@pytest.mark.parametrize("repeats", [1, 10])
def test_booleans_match_a_column_that_mixed_them_with_text(categories, repeats):
    model = fit(categories, dtype=object)
    rows = frame(pd.Series(categories[:2] * repeats, dtype=object))
    np.testing.assert_allclose(model.predict(rows), [0, 1] * repeats, atol=1e-3)


def test_booleans_for_their_text_are_shown_as_booleans():
    with pytest.raises(ValueError, match="like 'False' in training, but has ones like True"):
        fit(["True", "False"]).predict(frame([True, False]))


@pytest.mark.parametrize("encoding", ["partition", "target"])
@pytest.mark.parametrize("categories", [[b"a\0b", b"a\0c", b"a"], ["a\0b", "a\0c", "a"]])
def test_strings_that_differ_after_a_nul_are_distinct(categories, encoding):
    model = fit(categories, {"categorical_encoding": encoding}, dtype=object)
    predicted = model.predict(frame(pd.Series(categories * 4, dtype=object)))
    np.testing.assert_allclose(predicted, [0, 1, 2] * 4, atol=0.1)


@pytest.mark.parametrize("header", ["c ", " c", "C", "\ufeffc", "ï»¿c", '\ufeff"c"'])
def test_a_respelled_header_is_named(header):
    X = pd.DataFrame({header: CITIES})
    with pytest.raises(ValueError, match=f"lacks 1 .* has {re.escape(repr(header))} for 'c'"):
        fit(CITIES).predict(X)
    with pytest.raises(ValueError, match=f"has {re.escape(repr(header))} for 'c'"):
        bj.Dataset(X, categorical_feature=["c"])


def test_respelled_headers_are_taken_by_position_only_if_they_are_in_order():
    X = np.random.default_rng(0).random((100, 2))
    model = bj.train({}, bj.Dataset(X, X[:, 0], feature_name=["a", "b"]), 2)
    upper = pd.DataFrame(X, columns=["A", "B"])
    np.testing.assert_array_equal(model.predict(upper), model.predict(X))
    with pytest.raises(ValueError, match="has 'A' for 'a', 'B' for 'b'"):
        model.predict(upper[["B", "A"]])
