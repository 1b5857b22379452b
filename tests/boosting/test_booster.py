"""A Booster's own methods: updating, rolling back and predicting."""

import numpy as np
import pytest
import tables

import boostjit as bj

X, Y = tables.mixed_frame()
X_VALID, Y_VALID = tables.mixed_frame(600, seed=1)


def test_update_adds_the_rounds_that_train_would():
    params = {"subsample": 0.5}
    model = bj.Booster(params, bj.Dataset(X, Y)).add_valid(bj.Dataset(X_VALID, Y_VALID), "valid")
    assert [model.update() for _ in range(4)] == [False] * 4
    expected = bj.train(params, bj.Dataset(X, Y), 4)
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))
    error = np.mean((expected.predict(X_VALID) - Y_VALID) ** 2)
    assert model.eval_valid() == [("valid", "l2", pytest.approx(error), False)]
    with pytest.raises(ValueError, match="keep_training_booster"):
        expected.update()


def test_update_takes_an_objective_and_survives_its_failure():
    def square(preds, data):
        return preds - data.get_label(), np.ones_like(preds)

    model = bj.Booster({}, bj.Dataset(X, Y))
    model.update(fobj=square)
    with pytest.raises(ZeroDivisionError):
        model.update(fobj=lambda preds, data: 1 / 0)
    model.update(fobj=square)
    expected = bj.train({}, bj.Dataset(X, Y), 2, fobj=square)
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))


@pytest.mark.parametrize("kept", [0, 3])
@pytest.mark.parametrize("objective", ["regression", "multiclass"])
def test_a_round_that_is_rolled_back_leaves_no_trace(objective, kept):
    params = {"objective": objective, "subsample": 0.7}
    data = bj.Dataset(X, tables.labels_for(objective, Y))
    model = bj.train(params, data, kept + 1, [data], keep_training_booster=True)
    expected, score = model.predict(X), model.eval_train()
    assert model.rollback_one_iter().current_iteration() == len(model.history) == kept
    assert model.eval_train() != score
    model.update()
    np.testing.assert_array_equal(model.predict(X), expected)
    assert model.eval_train() == score


def test_predict_adds_an_init_score_and_warns_if_it_is_missing():
    offset = X["a"].to_numpy()
    model = bj.train({}, bj.Dataset(X, Y, init_score=offset), 5)
    expected = bj.train({"boost_from_average": False}, bj.Dataset(X, Y - offset), 5).predict(X)
    np.testing.assert_allclose(model.predict(X, init_score=offset), expected + offset, atol=1e-9)
    with pytest.warns(UserWarning, match="init_score"):
        bj.Booster(model_str=model.model_to_string()).predict(X)


def test_ranges_of_rounds_add_up():
    model = bj.train(
        {"objective": "multiclass"}, bj.Dataset(X, tables.labels_for("multiclass", Y)), 6
    )
    parts = model.predict(X, 0, 2, raw_score=True) + model.predict(X, 2, raw_score=True)
    np.testing.assert_allclose(parts, model.predict(X, raw_score=True), atol=1e-12)
