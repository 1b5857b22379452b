"""Faults in reading input that other boosting libraries are known for."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import boostjit as bj

EXACT = {"learning_rate": 1.0}  # one round then gives each leaf its rows' mean


def fit_once(X, y, **options):
    return bj.train(EXACT, bj.Dataset(X, y, **options), 1)


def column(values, counts):
    return np.repeat(values, counts)[:, None]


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


@pytest.mark.parametrize("counts", [(90, 30), (30, 90)])
def test_an_unseen_category_follows_the_heavier_child(counts):
    model = fit_once(column(["a", "b"], counts), np.repeat([0, 1], counts))
    np.testing.assert_allclose(model.predict([["new"], [None]]), np.argmax(counts), atol=1e-6)


def test_an_unseen_category_follows_the_missing_ones():
    model = fit_once(column(["a", "b", None], [90, 60, 30]), np.repeat([0, 1, 7], [90, 60, 30]))
    np.testing.assert_allclose(model.predict([["new"], [None]]), 7)


def test_infinity_is_ordered_and_nan_is_missing():
    X = column([-np.inf, 0, 1, np.inf, np.nan], 30)
    for y in (np.isnan(X[:, 0]), X[:, 0] == np.inf, X[:, 0] == -np.inf):
        np.testing.assert_allclose(fit_once(X, y).predict(X), y, atol=1e-6)


@pytest.mark.parametrize("dtype", ["int64", "float64", "datetime64[s]"])
def test_large_features_are_told_apart(dtype):
    y = np.repeat([0, 1], 30)
    X = (1_700_000_000 + y[:, None]).astype(dtype)
    for table in (X, pd.DataFrame(X).assign(other=np.float32(0))):
        np.testing.assert_allclose(fit_once(table, y).predict(table), y, atol=1e-6)


def test_large_labels_are_told_apart():
    X = column([0, 1], 30)
    y = 1_700_000_000 + X[:, 0]
    np.testing.assert_allclose(fit_once(X, y).predict(X), y, rtol=0, atol=1e-5)


def test_names_are_kept_as_they_are():
    names = ["a b", "a_b", "a,b", "[x]", '{"k": 1}', "größe", "年齢", "", "line\nbreak"]
    X = pd.DataFrame(np.random.default_rng(0).random((60, len(names))), columns=names)
    assert fit_once(X, X["a b"]).feature_name() == names


@pytest.mark.parametrize("names", [["a", "a"], [1, "1"]])
def test_duplicate_names_are_an_error(names):
    with pytest.raises(ValueError, match=f"More than one feature is called '{names[0]}'"):
        bj.Dataset(pd.DataFrame(np.ones((3, 2)), columns=names))


@pytest.mark.parametrize("counts", [(90, 30), (30, 90)])
def test_a_first_nan_follows_the_heavier_child(counts):
    model = fit_once(column([0.0, 1.0], counts), np.repeat([0, 1], counts))
    np.testing.assert_allclose(model.predict([[np.nan]]), np.argmax(counts), atol=1e-6)


def test_stored_zeros_are_zeros():
    dense = column([0.0, 0.0, 1.0, np.nan], 30)
    X = sp.csr_matrix(dense + column([9, 0, 0, 0], 30))
    X.data[X.data == 9] = 0
    y = np.repeat([0, 0, 1, 2], 30)
    np.testing.assert_allclose(fit_once(X, y).predict(X), y, atol=1e-6)
    np.testing.assert_array_equal(fit_once(dense, y).predict(X), fit_once(X, y).predict(dense))
    assert X.nnz == 90


@pytest.mark.parametrize("what", ["label", "weight", "init_score"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_per_row_value_is_named_with_its_row(what, bad):
    with pytest.raises(ValueError, match=rf"(?i)The {what} is {bad} in row 2"):
        bj.Dataset(np.zeros((5, 1)), **{what: [1, 1, bad, 1, bad]})


@pytest.mark.parametrize(("objective", "label"), [("l2", 7.5), ("binary", 0), ("binary", 1)])
def test_a_constant_label_gives_that_constant(objective, label):
    X = np.arange(100.0)[:, None]
    model = bj.train({"objective": objective}, bj.Dataset(X, np.full(100, label)), 5)
    assert model.predict(X).tolist() == pytest.approx([label] * 100, abs=1e-6)


@pytest.mark.parametrize("params", [{}, {"subsample": 0.5}, {"max_bin": 7}])
def test_rows_of_weight_zero_are_as_good_as_absent(tips, params):
    X, y, _ = tips
    weight = np.random.default_rng(0).integers(0, 3, len(y))
    kept = weight > 0
    with_them = bj.train(params, bj.Dataset(X, y, weight=weight), 10)
    without = bj.train(params, bj.Dataset(X[kept], y[kept], weight=weight[kept]), 10)
    np.testing.assert_array_equal(with_them.predict(X), without.predict(X))


@pytest.mark.parametrize(
    ("values", "example"),
    [
        ([f"{k},5" for k in range(100)], "'0,5'"),
        ([*range(50), *["n/a"] * 50], "'n/a'"),
        (["1", "2"] * 49 + ["?", "?"], r"'\?'"),
        ([str(k / 7) for k in range(100)], "'0.0'"),
    ],
)
def test_text_that_is_nearly_numbers_gets_a_warning(values, example):
    X = pd.DataFrame({"price": values})
    with pytest.warns(UserWarning, match=f"'price' is nearly all numbers.*{example}") as caught:
        bj.Dataset(X).construct()
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_categories_by_choice_get_no_warning():
    X = pd.DataFrame({"zip": ["01234", "99999"] * 50, "grade": ["1", "2", "A", "B2"] * 25})
    bj.Dataset(X.astype({"zip": "category"})).construct()
    bj.Dataset(X, categorical_feature=["zip"]).construct()


@pytest.mark.parametrize("what", ["label", "weight", "init_score", "extra"])
def test_an_index_in_another_order_gets_a_warning(tips, what):
    X, y, _ = tips
    values = y.sort_values()
    with pytest.warns(UserWarning, match=f"The {what}.* in another order") as caught:
        bj.Dataset(X, **{what: {"e": values} if what == "extra" else values})
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_an_unrelated_index_gets_no_warning(tips):
    X, y, _ = tips
    bj.Dataset(X[::2], y[::2].reset_index(drop=True))
    bj.Dataset(X[::-1], y[::-1])
    bj.Dataset(X.set_index(["day", "time"]), y)


DAYS = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=100), "shop": ["a", "b"] * 50})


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
