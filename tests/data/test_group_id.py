"""`group_id`: one label for each row, of any type and in any order."""

import datetime
import pickle
import uuid

import numpy as np
import pandas as pd
import pytest

import boostjit as bj
from boostjit.data.folds import holdout_split, make_folds
from boostjit.data.training_data import TrainingData

RANKING = {"objective": "lambdarank", "min_data_in_leaf": 5, "verbosity": 0, "num_threads": 1}
slow = pytest.mark.slow


class Queries:
    """Rows whose groups are interleaved, and the same rows sorted by hand."""

    def __init__(self, num_rows=400, seed=0):
        rng = np.random.default_rng(seed)
        self.X = pd.DataFrame(rng.normal(size=(num_rows, 3)), columns=["a", "b", "c"])
        self.X["shop"] = rng.choice(list("abcdefghijkl"), num_rows)
        self.y = np.digitize(self.X["a"] + rng.normal(size=num_rows), [0, 1, 2])
        self.ids = rng.choice([f"q{number:02}" for number in range(30)], num_rows)
        self.order = np.argsort(self.ids, kind="stable")
        self.sizes = np.unique(self.ids, return_counts=True)[1]
        self.weight = rng.integers(0, 4, num_rows)
        self.init_score = rng.normal(size=num_rows)
        self.event = rng.random(num_rows) < 0.7

    def both(self, *fields):
        given = {name: getattr(self, name) for name in fields}
        mixed = bj.Dataset(self.X, self.y, group_id=self.ids, extra={"event": self.event}, **given)
        by_hand = bj.Dataset(
            self.X.iloc[self.order],
            self.y[self.order],
            group=self.sizes,
            extra={"event": self.event[self.order]},
            **{name: values[self.order] for name, values in given.items()},
        )
        return mixed, by_hand


@pytest.fixture(scope="module")
def queries():
    return Queries()


def groups_seen(ids):
    """Return the rows of each group, in the order in which training gets them."""
    targets = TrainingData(bj.Dataset(np.eye(5), np.arange(5), group_id=ids)).targets
    return [each.tolist() for each in np.split(targets.label, targets.group.cumsum()[:-1])]


PATTERN = np.array([2, 0, 2, 1, 0])
NANOSECONDS = pd.Timestamp("2024-01-01").as_unit("ns") + pd.to_timedelta(PATTERN, "ns")
TEXT = ["c", "a", "c", "b", "a"]


@pytest.mark.parametrize(
    "ids",
    [
        PATTERN,
        PATTERN - 0.5,
        PATTERN[:, None],
        PATTERN + 2**62,
        PATTERN.astype(">i4"),
        [(0,) * (1 + each) for each in PATTERN],
        [2**80 + int(each) for each in PATTERN],
        pd.array(PATTERN, "Int8"),
        TEXT,
        np.array(TEXT, "S"),
        pd.Series(TEXT, dtype="string"),
        pd.Categorical(TEXT, ["z", "c", "b", "a"]),
        pd.cut(PATTERN, 3),
        NANOSECONDS,
        NANOSECONDS.tz_localize("UTC"),
        pd.period_range("2024-01", periods=3, freq="M")[PATTERN],
        [datetime.date(2024, 1, 1 + each) for each in PATTERN],
        [uuid.UUID(int=int(each)) for each in PATTERN],
        pd.Series([(each, "x") for each in PATTERN]),
        [(each // 2, "xy"[each % 2]) for each in PATTERN],
        pd.DataFrame({"store": PATTERN // 2, "month": PATTERN % 2}),
        pd.MultiIndex.from_arrays([PATTERN // 2, PATTERN % 2]),
    ],
)
def test_ids_of_any_type(ids):
    assert groups_seen(ids) == [[1, 4], [3], [0, 2]]


@pytest.mark.parametrize(("library", "make"), [("pyarrow", "array"), ("polars", "Series")])
@pytest.mark.parametrize("ids", [TEXT, PATTERN.tolist()])
def test_ids_from_other_libraries(library, make, ids):
    make = getattr(pytest.importorskip(library), make)
    assert groups_seen(make(ids)) == [[1, 4], [3], [0, 2]]
    with pytest.raises(ValueError, match="in row 4"):
        groups_seen(make([*ids[:4], None]))


def test_ids_that_cannot_be_sorted_or_need_not_be():
    assert groups_seen([1, "1", 1, "x", "1"]) == [[0, 2], [1, 4], [3]]
    assert groups_seen(["z", "z", "a", "m", "m"]) == [[0, 1], [2], [3, 4]]
    assert bj.Dataset(np.eye(3), group_id=[7, 7, 2]).get_group().tolist() == [2, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"group_id": [1.0, 1.0, np.nan]}, "missing .* in row 2"),
        ({"group_id": ["a", None, "b"]}, "missing .* in row 1"),
        ({"group_id": pd.Categorical(["a", None, "b"])}, "missing .* in row 1"),
        ({"group_id": pd.to_datetime([None, "2024", "2024"])}, "missing .* in row 0"),
        ({"group_id": [2, 1]}, "sizes go in `group`"),
        ({"group_id": "query"}, "one id for each row"),
        ({"group_id": [1, 1, 2], "group": [2, 1]}, "only one"),
        ({"group": [7, 7, 8]}, "pass group_id="),
        ({"group": ["a", "a", "b"]}, "pass group_id="),
    ],
)
def test_bad_ids(arguments, message):
    with pytest.raises(ValueError, match=message):
        bj.Dataset(np.eye(3), **arguments)


def test_ids_that_happen_to_add_up_like_sizes():
    with pytest.warns(UserWarning, match="pass group_id="):
        bj.Dataset(np.eye(6), group=[0, 0, 1, 1, 2, 2])


@pytest.mark.parametrize(
    ("params", "fields"),
    [
        ({"bagging_fraction": 0.7}, ()),
        ({"metric": "ndcg,map"}, ("weight", "init_score")),
        ({"categorical_encoding": "target"}, ("weight",)),
        pytest.param({"objective": "cox"}, ("weight",), marks=slow),
        pytest.param({"preset": "accurate"}, ("weight",), marks=slow),
    ],
)
def test_the_model_and_its_metrics_are_those_of_sorted_rows(queries, params, fields):
    results = []
    for data in queries.both(*fields):
        valid = pickle.loads(pickle.dumps(data))
        model = bj.train(RANKING | params, data, 5, valid_sets=[data, valid])
        results.append((model.model_to_string(), model.best_score))
    assert results[0] == results[1]


def test_cv_gives_predictions_in_the_callers_order(queries):
    mixed, by_hand = (
        bj.cv(RANKING, data, 4, nfold=3, return_predictions=True) for data in queries.both("weight")
    )
    np.testing.assert_array_equal(
        mixed.pop("predictions")[queries.order], by_hand.pop("predictions")
    )
    assert mixed == by_hand


def test_refit(queries):
    X, y, order = queries.X, queries.y, queries.order
    model = bj.train(RANKING, queries.both()[1], 3)
    mixed = model.refit(X, 3 - y, group_id=queries.ids)
    by_hand = model.refit(X.iloc[order], 3 - y[order], group=queries.sizes)
    assert mixed.model_to_string() == by_hand.model_to_string() != model.model_to_string()


@pytest.mark.parametrize("seed", range(5))
def test_a_subset_in_any_order_is_like_a_new_dataset(queries, seed):
    rows = np.random.default_rng(seed).integers(400, size=3**seed + 1)
    label = np.arange(400)
    subset = bj.Dataset(queries.X, label, group_id=queries.ids).subset(rows)
    new = bj.Dataset(queries.X.iloc[rows], rows, group_id=queries.ids[rows])
    np.testing.assert_array_equal(subset.get_label(), rows)
    for field in ("label", "group"):
        actual, expected = (getattr(TrainingData(each).targets, field) for each in (subset, new))
        np.testing.assert_array_equal(actual, expected)


def test_replacing_the_groups_bins_again(queries):
    data = queries.both()[0].construct().set_group(None)
    expected = bj.train({}, bj.Dataset(queries.X, queries.y), 2).model_to_string()
    assert bj.train({}, data, 2).model_to_string() == expected


def test_lightgbm_style_functions_see_the_callers_order(queries):
    def l2(preds, data):
        return preds - queries.y, np.ones(len(preds))

    def error(preds, data):
        return "error", np.mean((preds - queries.y) ** 2), False

    data = queries.both()[0]
    model = bj.train({"objective": l2, "verbosity": 0}, data, 5, valid_sets=[data], feval=error)
    expected = np.mean((model.predict(queries.X) - queries.y) ** 2)
    assert model.best_score["training"]["error"] == pytest.approx(expected)
    assert expected < 0.7 * np.mean(queries.y**2)


@pytest.mark.parametrize("prepare", [lambda function: function, pytest.param(bj.jit, marks=slow)])
def test_no_function_is_given_sizes_that_mislead(queries, prepare):
    def by_group(preds, data):
        scale = 1.0 if data.get_group() is None else 2.0
        return scale * (preds - data.get_label()), np.ones(len(preds))

    with pytest.raises(Exception, match="Sort the rows by group_id"):
        bj.train({"objective": prepare(by_group)}, queries.both()[0], 1)


@pytest.mark.parametrize(
    "run", [bj.train, bj.cv, lambda params, data: bj.train(params | {"preset": "accurate"}, data)]
)
def test_errors_name_the_callers_row(queries, run):
    label = np.where(np.arange(400) == 123, 0.5, queries.y)
    with pytest.raises(ValueError, match=r"row 123 has 0\.5"):
        run(RANKING, bj.Dataset(queries.X, label, group_id=queries.ids))


def test_folds_keep_groups_whole(queries):
    data = queries.both()[0]
    for fold in [*make_folds(data), holdout_split(data, 0.2, 0, stratify=True)]:
        assert len(fold.test) > 0
        assert not set(queries.ids[fold.train]) & set(queries.ids[fold.test])
        assert set(queries.y[fold.train]) == set(queries.y)


def test_the_summary_counts_groups(queries):
    mixed, by_hand = queries.both()
    assert mixed._repr_html_() == by_hand._repr_html_()


def test_a_validation_set_without_the_groups_gets_a_warning(queries):
    @bj.group_objective(loss=lambda y, raw: np.sum((raw - y) ** 2) / 2)
    def squares(y, raw):
        return raw - y, np.ones(len(y))

    data = queries.both()[0]
    valid = data.create_valid(queries.X, queries.y)
    with pytest.warns(UserWarning, match="scores it as one group"):
        bj.train({"objective": squares, "verbosity": 0}, data, 1, valid_sets=[valid])
