"""`group_id` in the estimators."""

import numpy as np
import pytest
import sklearn
from sklearn.model_selection import GroupKFold, cross_val_predict

import boostjit as bj

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3))
Y = np.digitize(X[:, 0] + RNG.normal(size=400), [0, 1])
IDS = RNG.choice([f"q{number:02}" for number in range(30)], 400)
ORDER = np.argsort(IDS, kind="stable")
SIZES = np.unique(IDS, return_counts=True)[1]


def test_the_ranker_gives_the_model_of_sorted_rows():
    mixed = bj.BoostJITRanker(n_estimators=4, validation_fraction=0.2)
    by_hand = sklearn.clone(mixed)
    mixed.fit(X, Y, group_id=IDS, eval_set=[(X[:], Y)], eval_group_id=[IDS])
    rows = X[ORDER], Y[ORDER]
    by_hand.fit(*rows, group=SIZES, eval_set=[(X[ORDER], Y[ORDER])], eval_group=[SIZES])
    assert mixed.evals_result_ == by_hand.evals_result_
    np.testing.assert_array_equal(mixed.predict(X), by_hand.predict(X))


def test_partial_fit_gives_the_model_of_sorted_rows():
    mixed = bj.BoostJITRanker(n_estimators=2)
    by_hand = sklearn.clone(mixed)
    label = np.zeros(400) + (X[:, 0] > 0)
    for _ in range(2):
        mixed.partial_fit(X, label, group_id=IDS)
        by_hand.partial_fit(X[ORDER], label[ORDER], group=SIZES)
    np.testing.assert_array_equal(mixed.predict(X), by_hand.predict(X))


@pytest.mark.parametrize("kind", [bj.BoostJITRegressor, bj.BoostJITClassifier])
def test_early_stopping_holds_out_whole_groups(kind):
    held_out = []

    def record(y_true, y_pred, weight, group):
        held_out.append((weight.astype(int) - 1, group))
        return "constant", 0.0, False

    row_numbers = np.arange(400) + 1
    model = kind(n_estimators=1, validation_fraction=0.3)
    model.fit(X, Y, sample_weight=row_numbers, group_id=IDS, eval_metric=record)
    rows, sizes = held_out[0]
    assert 6 <= len(sizes) <= 12
    assert len(rows) == np.isin(IDS, IDS[rows]).sum()
    np.testing.assert_array_equal(sizes, np.unique(IDS[rows], return_counts=True)[1])


def test_a_function_that_takes_no_groups_works_with_interleaved_ones():
    def l2(y_true, y_pred):
        return y_pred - y_true, np.ones(len(y_true))

    model = bj.BoostJITRegressor(objective=l2, n_estimators=20).fit(X, Y, group_id=IDS)
    assert model.score(X, Y) > 0.3


def test_metadata_routing():
    splitter = GroupKFold(3)
    with sklearn.config_context(enable_metadata_routing=True):
        model = bj.BoostJITRanker(n_estimators=3).set_fit_request(group_id=True)
        params = {"group_id": IDS, "groups": IDS}
        predictions = cross_val_predict(model, X, Y, cv=splitter, params=params)
    data = bj.Dataset(X, Y, group_id=IDS)
    folds = splitter.split(X, Y, IDS)
    expected = bj.cv({"objective": "lambdarank"}, data, 3, folds, return_predictions=True)
    np.testing.assert_array_equal(predictions, expected["predictions"])
