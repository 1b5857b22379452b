"""Dates and numbers that were left as text, and text that is rightly read as categories."""

import calendar
import hashlib
import io
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import boostjit as bj

pytestmark = pytest.mark.filterwarnings("error")

DAYS = pd.date_range("2023-11-01", periods=120, freq="25h")
NUMBERS = range(1001, 1121)
Y = np.arange(120.0)


def construct(values, container=pd.DataFrame, **options):
    return bj.Dataset(container({"c": list(values)}), **options).construct()


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d", " %Y-%m-%d ", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y/%m/%d"),
        *("%Y-%m-%dT%H:%M+02:00", "%Y-%m-%d %H:%M:%S UTC", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y"),
        *("%d-%m-%Y", "%m/%d/%y", "%d/%m/%y", "%d-%b-%y", "%d %b %Y", "%B %d, %Y", "%d%b%Y"),
        *("%m/%d/%Y %I:%M %p", "%a, %d %b %Y %H:%M:%S +0000", "%H:%d:%S", "%H:%d"),
    ],
)
def test_dates_as_text_get_one_warning(pattern):
    with pytest.warns(UserWarning, match="'c' holds dates.*pandas.to_datetime") as caught:
        construct(DAYS.strftime(pattern))
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_dates_are_recognised_among_gaps_and_in_any_container(container):
    dates = [*["unknown"] * 50, None, "9999-12-31", *DAYS[:60].astype(str), *map(str, DAYS.date)]
    with pytest.warns(UserWarning, match="'c' holds dates"):
        construct(dates, container)


@pytest.mark.parametrize(
    "pattern",
    [
        *("$ {:,}", "({:,})", "($1{:,}.50)", "-$ {:,}", "$-{:,}", "{:,}-", "−{}", "{} %", "'{}"),
        *(
            "1\u00a0{},5",
            "1\u202f{}\u00a0€",
            "¥{:,}",
            "₹ 1,23,{}",
            "R$ {},00",
            "CHF 1’{}",
            "{} EUR",
        ),
        *("1.234.567,{}", "１２{}", "{}e-3"),
    ],
)
def test_formatted_numbers_get_a_warning(pattern):
    with pytest.warns(UserWarning, match="'c' is nearly all numbers.*pandas.to_numeric"):
        construct(map(pattern.format, NUMBERS))


TRUE_CATEGORIES = {
    "months": calendar.month_name[1:],
    "short months": calendar.month_abbr[1:],
    "weekdays": list(calendar.day_name),
    "quarters": ["2023Q4", "2024Q1", "2024Q2"],
    "seasons": [f"{year}-{year % 100 + 1:02}" for year in range(2001, 2012)],
    "versions": [f"{a}.{b}.{c}" for a in (1, 2, 10) for b in (1, 2, 11) for c in (1, 5, 12)],
    "calendar versions": [f"2024.{month}.{patch}" for month in (1, 2, 11) for patch in (1, 2)],
    "builds": [f"1.2.{build}" for build in range(3400, 3500)],
    "postcodes": [f"0213{k % 10}-{k}" for k in NUMBERS],
    "part numbers": [f"{k}-01-02" for k in NUMBERS],
    "invoices": DAYS.strftime("INV-%Y-%m-%d"),
    "telephones": [f"(555) 123-{k}" for k in NUMBERS],
    "hashes": ["81e3104049863b72", *(hashlib.md5(bytes(k)).hexdigest() for k in range(200))],
    "uuids": [str(uuid.UUID(int=k)) for k in NUMBERS],
    "age bands": ["1-4", "5-9", "10-14", "15-19", "65+"],
    "time slots": ["08:00", "12:30", "18:00"],
    "units": ["25 kW", "50 kW", "36 months"],
    "words that parse": ["now", "today", "inf", "nan", "NaT", ""],
    "odd characters": ["1\0a", "2\0b", "3\n4\0"],
}


@pytest.mark.parametrize("name", TRUE_CATEGORIES)
def test_true_categories_get_no_warning(name):
    assert construct(list(TRUE_CATEGORIES[name]) * 3).num_feature() == 1


def test_dates_declared_as_categories_get_no_warning():
    dates = DAYS.astype(str)
    assert construct(dates, categorical_feature=["c"]).num_feature() == 1
    assert bj.Dataset(pd.DataFrame({"c": pd.Categorical(dates)})).construct().num_feature() == 1


@pytest.mark.parametrize(
    "container", [list, np.array, pd.Series, pd.DataFrame, pl.Series, pa.array]
)
@pytest.mark.parametrize("what", ["label", "weight", "init_score"])
def test_per_row_numbers_as_text_point_to_to_numeric(what, container):
    with pytest.raises(ValueError, match=rf"The {what} .* such as 'n/a'\. Use pandas.to_numeric"):
        bj.Dataset(np.eye(4), **{what: container(["1.5", "2,5", "n/a", "$3"])})


def test_classes_as_text_are_to_be_encoded():
    with pytest.raises(ValueError, match=r"such as 'no'\. Encode classes"):
        bj.Dataset(np.eye(2), ["no", "yes"])


def test_text_in_a_column_that_was_empty_is_explained():
    X = pd.read_csv(io.StringIO("x,note\n" + "".join(f"{k},\n" for k in range(120))))
    model = bj.train({}, bj.Dataset(X, Y), 1)
    for each in (model, bj.Booster(model_str=model.model_to_string())):
        with pytest.raises(ValueError, match=r"'note' was empty.* 'late'.* fill it with NaN"):
            each.predict(X.assign(note="late"))
    for values in ("12", DAYS):
        with pytest.raises(ValueError, match="'note' was empty in training"):
            model.predict(X.assign(note=values))


def test_the_text_among_numbers_is_shown():
    model = bj.train({}, bj.Dataset(pd.DataFrame({"x": Y}), Y), 1)
    with pytest.raises(ValueError, match=r"'x' held numbers.* text such as '\?'.*to_numeric"):
        model.predict(pd.DataFrame({"x": ["1", "2", "?"]}))
