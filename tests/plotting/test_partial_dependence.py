"""`plot_partial_dependence` draws the means of real predictions."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import tables

import boostjit as bj

X, Y = tables.mixed_frame(300)
X["day"] = pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + pd.to_timedelta(Y.round(), "D")
X["grade"] = pd.cut(X["a"], [-9, -1, 1, 9], labels=["low", "$\\frac{$", "high"])


@pytest.fixture(scope="module")
def model():
    return bj.train({"min_data_per_group": 5, "feature_fraction": 0.5}, bj.Dataset(X, Y), 20)


def tick_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_numbers_and_their_missing_values(model):
    ax = bj.plot_partial_dependence(model, X, "b")
    mean, if_missing, _ = ax.lines
    x, y = mean.get_data()
    assert len(x) == 60
    assert (np.diff(x) > 0).all()
    for point in (0, 30, 59):
        assert y[point] == pytest.approx(model.predict(X.assign(b=x[point])).mean())
    assert if_missing.get_ydata()[0] == pytest.approx(model.predict(X.assign(b=np.nan)).mean())


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas])
def test_categories_in_any_container_and_column_order(model, convert):
    ax = bj.plot_partial_dependence(model, convert(X[X.columns[::-1]]), "kind")
    names = tick_labels(ax)
    assert names[0] == "missing"
    assert sorted(names[1:]) == ["x", "y", "z"]
    expected = [model.predict(X.assign(kind=name)).mean() for name in (None, *names[1:])]
    assert list(ax.lines[0].get_xdata()) == pytest.approx(expected)
    assert expected[1:] == sorted(expected[1:])


def test_ordered_categories_keep_their_order_and_their_text(model):
    ax = bj.plot_partial_dependence(model, X, "grade")
    assert tick_labels(ax) == ["low", "$\\frac{$", "high"]
    ax.figure.canvas.draw()  # which fails if a label is read as a formula


def test_only_the_frequent_categories_are_shown(model):
    ax = bj.plot_partial_dependence(model, X, "city")
    assert ax.get_title() == "city (20 most frequent of 40)"
    counts = X["city"].value_counts()
    assert counts[tick_labels(ax)].min() == counts.iloc[19]


def test_times_are_drawn_as_dates(model):
    x, y = bj.plot_partial_dependence(model, X, "day").lines[0].get_data()
    last = X["day"].max()
    assert x[-1] == last.to_datetime64()
    assert y[-1] == pytest.approx(model.predict(X.assign(day=last)).mean())


def test_individual_curves_average_to_the_mean(model):
    mean, *rows = bj.plot_partial_dependence(model, X[:30], "count", individual=True).lines
    assert len(rows) == 30
    np.testing.assert_allclose(np.mean([row.get_ydata() for row in rows], 0), mean.get_ydata())


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_matrix, bj.Dataset])
def test_each_class_of_a_classifier_gets_a_curve(convert):
    numbers, y = tables.numbers(200)
    numbers = numbers.round()
    labels = np.array(["_a", "b", "c"])[tables.labels_for("multiclass", y).astype(int)]
    model = bj.BoostJITClassifier(n_estimators=3).fit(numbers, labels)
    before = numbers.copy()
    ax = bj.plot_partial_dependence(model, convert(numbers), 0)
    np.testing.assert_array_equal(numbers, before)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_a", "b", "c"]
    assert ax.get_ylabel() == "Mean probability"
    [raw] = bj.plot_partial_dependence(model, convert(numbers), 0, output=2, raw_score=True).lines
    before[:, 0] = before[:, 0].max()
    assert [line.get_ydata()[-1] for line in ax.lines] == pytest.approx(
        list(model.predict_proba(before).mean(0))
    )
    assert raw.get_ydata()[-1] == pytest.approx(model.decision_function(before)[:, 2].mean())


@pytest.mark.parametrize("feature", ["a", "grade"])
def test_a_legend_never_has_a_single_entry(feature):
    model = bj.train({"objective": "gaussian"}, bj.Dataset(X, Y), 2)
    ax = bj.plot_partial_dependence(model, X, feature, output="sigma")
    assert ax.get_legend() is None
    assert "Mean prediction (sigma)" in (ax.get_xlabel(), ax.get_ylabel())
    ax = bj.plot_partial_dependence(model, X, feature, output="sigma", individual=True)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["mean", "single rows"]


def test_a_model_from_lightgbm_shows_its_categories(model):
    frame = X.drop(columns="day")
    own = bj.train({}, bj.Dataset(frame, Y), 5)
    imported = bj.Booster(model_str=own.to_lightgbm())
    for feature in ("kind", "grade"):
        ours, theirs = (
            bj.plot_partial_dependence(each, frame, feature) for each in (own, imported)
        )
        assert tick_labels(ours) == tick_labels(theirs)
        np.testing.assert_allclose(ours.lines[0].get_xdata(), theirs.lines[0].get_xdata())


def test_bad_arguments_are_explained(model):
    with pytest.raises(ValueError, match="neither a feature's name"):
        bj.plot_partial_dependence(model, X, "town")
    with pytest.raises(ValueError, match="no values in these rows"):
        bj.plot_partial_dependence(model, X.assign(b=np.nan), "b")
    many = bj.train({"objective": "multiclass"}, bj.Dataset(X, np.arange(300) % 7), 1)
    with pytest.raises(ValueError, match="output=0"):
        bj.plot_partial_dependence(many, X, "a")


@pytest.mark.filterwarnings("error")
def test_a_model_with_an_offset_is_shown_at_0():
    X, y = tables.numbers(300)
    model = bj.train({}, bj.Dataset(X, y + 100, init_score=np.full(len(y), 100.0)), 5)
    assert np.abs(bj.plot_partial_dependence(model, X, 0).lines[0].get_ydata()).max() < 3
