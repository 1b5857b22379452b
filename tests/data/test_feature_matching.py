"""Features keep their names and kinds, and new data is matched to them by name and by value."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import boostjit as bj

EXACT = {"learning_rate": 1.0}  # one round then gives each leaf its rows' mean
DAYS = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=100), "shop": ["a", "b"] * 50})


def fit_once(X, y, **options):
    return bj.train(EXACT, bj.Dataset(X, y, **options), 1)


@pytest.fixture(scope="module")
def tips():
    X, y = bj.datasets.load_tips()
    return X, y, bj.train({"min_data_per_group": 5}, bj.Dataset(X, y), 20)


def test_columns_are_matched_by_name(tips):
    X, _, model = tips
    other = X[X.columns[::-1]].assign(unused=[[0]] * len(X))
    np.testing.assert_array_equal(model.predict(other), model.predict(X))
    with pytest.raises(ValueError, match=r"lacks 1 of the columns.*'day'"):
        model.predict(X.rename(columns={"day": "Day"}))
    with pytest.raises(ValueError, match="has 5 columns, but the model was trained on 6"):
        model.predict(X.to_numpy()[:, :5])


def test_columns_are_matched_by_name_in_validation_and_continued_training(tips):
    X, y, model = tips
    sets = [bj.Dataset(X, y), bj.Dataset(X[X.columns[::-1]], y)]
    scores = bj.train({}, bj.Dataset(X, y), 5, valid_sets=sets).best_score
    assert scores["valid_0"] == scores["valid_1"]
    first, second = (bj.train({}, each, 5, init_model=model).predict(X) for each in sets)
    np.testing.assert_array_equal(first, second)


def test_categories_are_matched_by_value():
    X = pd.DataFrame({"c": pd.Categorical(list("abc") * 40)})
    model = fit_once(X, [1, 5, 3] * 40)
    for values in (pd.Categorical(list("abc"), list("zcba")), list("abc")):
        np.testing.assert_allclose(model.predict(pd.DataFrame({"c": values})), [1, 5, 3])


def test_names_are_kept_as_they_are():
    names = ["a b", "a_b", "a,b", "[x]", '{"k": 1}', "größe", "年齢", "", "line\nbreak"]
    X = pd.DataFrame(np.random.default_rng(0).random((60, len(names))), columns=names)
    assert fit_once(X, X["a b"]).feature_name() == names


@pytest.mark.parametrize("names", [["a", "a"], [1, "1"]])
def test_duplicate_names_are_an_error(names):
    with pytest.raises(ValueError, match=f"More than one feature is called '{names[0]}'"):
        bj.Dataset(pd.DataFrame(np.ones((3, 2)), columns=names))


@pytest.mark.parametrize("encoding", ["partition", "target"])
@pytest.mark.parametrize(
    "times",
    [DAYS["when"], DAYS["when"].dt.date, DAYS["when"].dt.to_period(), DAYS["when"].diff().cumsum()],
    ids=["timestamps", "dates", "periods", "durations"],
)
def test_times_and_plain_numbers_dont_pass_for_each_other(times, encoding):
    y, params = np.arange(100.0), {"categorical_encoding": encoding}
    timed, counted = DAYS.assign(when=times), DAYS.assign(when=y)
    for own, other, held in [(timed, counted, "times"), (counted, timed, "numbers")]:
        model = bj.Booster(model_str=bj.train(params, bj.Dataset(own, y), 2).model_to_string())
        with pytest.raises(ValueError, match=f"'when' held {held} in training"):
            model.predict(other)
        with pytest.raises(ValueError, match=f"'when' held {held} in training"):
            bj.train(params, bj.Dataset(other, y), 1, init_model=model)
        missing = [model.predict(own.assign(when=blank)) for blank in (np.nan, pd.NaT, None)]
        assert (missing[0] == missing[1:]).all()


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_a_matrix_of_numbers_doesnt_pass_for_times(container):
    model = fit_once(DAYS[["when"]], np.arange(100.0))
    with pytest.raises(ValueError, match="'when' held times in training"):
        model.predict(container(DAYS[["when"]].astype("int64").to_numpy()))
