"""`bj.train`: its history of metrics, and its warnings."""

import numpy as np
import pytest
import tables

import boostjit as bj

X, Y = tables.mixed_frame()
X_VALID, Y_VALID = tables.mixed_frame(600, seed=1)


def test_history_holds_every_metric_of_every_set_as_predict_gives_it():
    data, record = bj.Dataset(X, Y), {}
    model = bj.train(
        {"metric": ["l2", "l1"], "subsample": 0.5},
        data,
        8,
        [data, bj.Dataset(X_VALID, Y_VALID)],
        ["train", "held out"],
        callbacks=[bj.record_evaluation(record)],
    )
    assert list(model.history) == ["train l2", "train l1", "held out l2", "held out l1"]
    assert model.history["held out l1"].tolist() == record["held out"]["l1"]
    for rounds in (1, 8):
        row = model.history.loc[rounds]
        assert row["train l2"] == pytest.approx(np.mean((model.predict(X, 0, rounds) - Y) ** 2))
        assert row["held out l1"] == pytest.approx(
            np.abs(model.predict(X_VALID, 0, rounds) - Y_VALID).mean()
        )


def test_a_validation_set_without_the_offset_gets_a_warning():
    with pytest.warns(UserWarning, match="'valid_0' has none"):
        bj.train({}, bj.Dataset(X, Y, init_score=Y / 2), 1, [bj.Dataset(X_VALID, Y_VALID)])


def test_a_model_that_never_splits_says_so():
    with pytest.warns(UserWarning, match="min_data_in_leaf"):
        model = bj.train({}, bj.Dataset(X[:30], Y[:30]), 2)
    np.testing.assert_allclose(model.predict(X), Y[:30].mean())


def test_weights_that_a_callback_sets_arent_silently_ignored():
    data = bj.Dataset(X, Y)
    with pytest.warns(UserWarning, match="changed during training"):
        bj.train({}, data, 2, callbacks=[lambda env: data.set_weight(Y**2)])
