"""Folds in the order of a column of times."""

import numpy as np
import pandas as pd
import pytest

import boostjit as bj
from boostjit.data.folds import make_folds

DAY = np.random.default_rng(0).integers(12, size=200)
DATES = pd.Series(pd.Timestamp("2024-09-25") + pd.to_timedelta(DAY, "D"))
X = pd.DataFrame({"x": np.arange(200.0) % 7, "day": DAY})
MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905


def as_lists(folds):
    return [(fold.train.tolist(), fold.test.tolist()) for fold in folds]


EXPECTED = [
    (np.flatnonzero(k > DAY // 3).tolist(), np.flatnonzero(k == DAY // 3).tolist())
    for k in (1, 2, 3)
]


@pytest.mark.parametrize(
    "time",
    [
        "day",
        "when",
        "date",
        ["week", "day"],
        DAY.tolist(),
        DATES,
        DATES.dt.date,
        DATES.astype(str),
        DATES.astype(str).astype("category"),
        pd.Categorical.from_codes(DAY, MONTHS, ordered=True),
        pd.DataFrame({"year": DAY // 5, "month": DAY % 5}),
    ],
)
def test_times_of_any_type(time):
    extra = {"when": DATES.to_numpy(), "week": DAY // 7}
    data = bj.Dataset(X.set_index(pd.Index(DATES, name="date")), extra=extra)
    assert as_lists(make_folds(data, "time", 3, time=time)) == EXPECTED


@pytest.mark.parametrize("seed", range(10))
def test_no_time_and_no_group_is_divided(seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(40, size=200)
    time = rng.integers(100, size=40)[group] + rng.integers(3, size=200)
    folds = make_folds(bj.Dataset(X, group_id=group), "time", 4, time=time)
    assert len(folds) == 4
    assert len(folds[-1].train) + len(folds[-1].test) == 200
    for fold in folds:
        assert time[fold.train].max() < time[fold.test].min()
        assert not set(group[fold.train]) & set(group[fold.test])
        assert len(fold.train) == (time < time[fold.test].min()).sum()


def test_cv_and_compare_take_it():
    data = bj.Dataset(X, DAY + X["x"])
    result = bj.cv({}, data, 100, "time", 3, time="day", return_predictions=True)
    np.testing.assert_array_equal(np.isnan(result.pop("predictions")), DAY < 3)
    assert result == bj.cv({}, data, 100, EXPECTED)
    table = bj.compare({"l2": {}}, data, nfold=3, time=DATES)
    assert table.loc["l2", "l2"] == pytest.approx(result["valid l2-mean"][-1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"time": "days"}, "names no column.*'day'"),
        ({"time": DAY[:5]}, "5 values, but the data has 200 rows"),
        ({"time": np.where(np.arange(200) == 9, np.nan, DAY)}, "missing .* in row 9"),
        ({"time": np.array(MONTHS)[DAY]}, "order is unknown"),
        ({"time": DATES.dt.strftime("%d/%m/%Y")}, "order is unknown"),
        ({"time": DAY % 3}, "3 different times"),
        ({"time": DAY, "folds": EXPECTED}, "Remove it"),
    ],
)
def test_bad_times(arguments, message):
    with pytest.raises(ValueError, match=message):
        make_folds(bj.Dataset(X), **{"folds": "time"} | arguments)


@pytest.mark.parametrize("time", [None, "day"])
def test_groups_that_last_all_the_time(time):
    with pytest.raises(ValueError, match="no group reaches across"):
        make_folds(bj.Dataset(X, group_id=X["x"]), "time", time=time)
