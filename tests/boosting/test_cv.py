"""Cross-validation with `bj.cv`."""

import lightgbm
import numpy as np
import pytest
import tables
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

import boostjit as bj

X, Y = tables.numbers(900)


def folds_of(data, params=None, **keywords):
    """Return each fold's (train, test) rows, read from a column that follows its rows."""
    seen = []

    def note(train, test, params):
        seen.append((train.get_extra("row").astype(int), test.get_extra("row").astype(int)))
        return train, test, params

    bj.cv(
        params or {},
        bj.Dataset(X, extra={"row": np.arange(900)}, **data),
        1,
        fpreproc=note,
        **keywords,
    )
    return seen


def test_results_are_those_of_training_each_fold():
    pairs = list(KFold(3, shuffle=True, random_state=0).split(X))
    result = bj.cv({}, bj.Dataset(X, Y), 6, folds=pairs, return_predictions=True)
    errors = []
    for train, test in pairs:
        predictions = bj.train({}, bj.Dataset(X[train], Y[train]), 6).predict(X[test])
        np.testing.assert_array_equal(result["predictions"][test], predictions)
        errors.append(np.mean((predictions - Y[test]) ** 2))
    assert result["valid l2-mean"][-1] == pytest.approx(np.mean(errors))
    assert result["valid l2-stdv"][-1] == pytest.approx(np.std(errors))


def test_keys_are_lightgbms():
    ours, theirs = (
        library.cv(
            {"objective": "binary", "verbose": -1},
            library.Dataset(X, Y > 0),
            3,
            metrics=["auc", "binary_logloss"],
            eval_train_metric=True,
            return_cvbooster=True,
        )
        for library in (bj, lightgbm)
    )
    assert list(ours) == list(theirs)


def test_early_stopping_cuts_results_and_models_at_the_best_mean():
    result = bj.cv(
        {"eta": 0.6, "early_stopping_rounds": 4, "verbose": -1},
        bj.Dataset(X, Y),
        200,
        eval_train_metric=True,
        return_cvbooster=True,
    )
    means, models = result["valid l2-mean"], result["cvbooster"]
    assert len(means) == np.argmin(means) + 1 == models.best_iteration < 100
    assert models.current_iteration() == [len(means)] * 5


def test_only_classification_is_stratified():
    rare = (np.arange(900) % 90 == 0) * 1.0
    stratified = folds_of({"label": rare}, {"objective": "binary"})
    assert [rare[test].sum() for _, test in stratified] == [2] * 5
    assert [len(test) for _, test in stratified] == [180] * 5
    plain = folds_of({"label": Y}, shuffle=False)
    np.testing.assert_array_equal(np.concatenate([test for _, test in plain]), np.arange(900))


@pytest.mark.parametrize("folds", [None, GroupKFold(3), "time"])
def test_groups_stay_whole(folds):
    for train, test in folds_of({"label": Y, "group": [30] * 30}, folds=folds):
        assert not set(train // 30) & set(test // 30)


@pytest.mark.parametrize("folds", ["time", TimeSeriesSplit(5)])
def test_time_ordered_folds_never_train_on_the_future(folds):
    assert [
        (train.max() + 1, test.min()) for train, test in folds_of({"label": Y}, folds=folds)
    ] == [(150 * k, 150 * k) for k in range(1, 6)]
    predictions = bj.cv({}, bj.Dataset(X, Y), 2, folds=folds, return_predictions=True)[
        "predictions"
    ]
    np.testing.assert_array_equal(np.isnan(predictions), np.arange(900) < 150)


def test_a_column_of_the_loss_follows_its_fold():
    @bj.loss
    def shifted(y, raw, shift):
        return 0.5 * (y - shift - raw) ** 2

    shift = np.arange(900.0)
    data = bj.Dataset(X, Y + shift, extra={"shift": shift})
    given = bj.cv({"objective": shifted}, data, 5, return_predictions=True)
    expected = bj.cv({}, bj.Dataset(X, Y), 5, return_predictions=True)
    np.testing.assert_allclose(given["predictions"], expected["predictions"], atol=1e-9)
    assert "valid shifted-mean" in given


@pytest.mark.parametrize(
    "keywords", [{"nfold": 1}, {"nfold": 901}, {"folds": "days"}, {"folds": [1]}]
)
def test_bad_folds_are_refused(keywords):
    with pytest.raises(ValueError, match="fold"):
        bj.cv({}, bj.Dataset(X, Y), **keywords)


def test_a_fold_may_lack_the_last_class():
    label = np.append(2, Y[1:] > 0)
    result = bj.cv({"objective": "multiclass"}, bj.Dataset(X, label), 1, return_predictions=True)
    assert result["predictions"].shape == (len(X), 3)
