"""Refitting a model's leaf values on new data."""

import lightgbm as lgb
import numpy as np
import pytest
import tables

import boostjit as bj

X, Y = tables.numbers(1500)
X_NEW, Y_NEW = tables.numbers(3000, seed=1)


@bj.loss
def huber(y, raw):  # not the built-in of this name
    return max(0.8 * (y - raw), -0.2 * (y - raw))


@pytest.mark.parametrize("objective", ["regression", "binary", "multiclass"])
@pytest.mark.parametrize("decay", [0.0, 0.9])
def test_refit_equals_lightgbms(objective, decay):
    classes = {"num_class": 3} if objective == "multiclass" else {}
    params = {"objective": objective, "num_leaves": 6, "lambda_l2": 2.0, "verbose": -1} | classes
    reference = lgb.train(params, lgb.Dataset(X, tables.labels_for(objective, Y)), 8)
    y = tables.labels_for(objective, Y_NEW + X_NEW[:, 1])
    model = bj.Booster(model_str=reference.model_to_string())
    ours = model.refit(X_NEW, y, decay, lambda_l2=2.0, leaf_step="newton")
    np.testing.assert_allclose(
        ours.predict(X), reference.refit(X_NEW, y, decay).predict(X), atol=1e-5
    )


@pytest.mark.parametrize("objective", ["regression", "multiclass", "gaussian", "lambdarank"])
def test_on_its_own_data_a_model_stays_as_it_is(objective):
    table, y = tables.mixed_frame(1000)
    y = tables.labels_for("multiclass" if objective == "lambdarank" else objective, y)
    rows = {"weight": np.arange(1000) % 4, "group": [10] * 100}
    params = {"objective": objective, "categorical_encoding": "auto", "lambda_l1": 0.5}
    rates = bj.reset_parameter(learning_rate=[0.3, 0.1, 0.2, 0.05])
    model = bj.train(params, bj.Dataset(table, y, **rows), 4, callbacks=[rates])
    refitted = bj.Booster(model_str=model.model_to_string()).refit(table, y, 0.0, **rows)
    np.testing.assert_allclose(refitted.predict(table), model.predict(table), atol=1e-4)


def test_the_decay_decides_how_far_predictions_move():
    model = bj.train({}, bj.Dataset(X, Y), 30)
    before = model.predict(X)
    moves = [model.refit(X_NEW, Y_NEW + 5, d).predict(X) - before for d in (1, 0.9, 0.5, 0)]
    assert not moves[0].any()
    assert 0.5 < moves[1].mean() < moves[2].mean() < moves[3].mean() == pytest.approx(5, abs=0.1)
    np.testing.assert_array_equal(model.predict(X), before)


def test_a_leaf_that_no_row_reaches_keeps_its_value():
    model = bj.train({"boost_from_average": False}, bj.Dataset(X[:, :1], X[:, 0]), 1)
    refitted = model.refit(np.full((50, 1), 3.0), np.zeros(50), 0.0)
    assert refitted.predict([[-3.0], [3.0]]).tolist() == [model.predict([[-3.0]])[0], 0.0]


def test_a_class_that_the_new_rows_lack_is_not_wiped_out():
    y = tables.labels_for("multiclass", Y)
    model = bj.train({"objective": "multiclass"}, bj.Dataset(X, y), 10)
    assert 0.1 < model.refit(X[y < 2], y[y < 2]).predict(X)[:, 2].mean() < 0.3


def test_a_custom_loss_without_hessians():
    model, y = bj.train({}, bj.Dataset(X, Y), 40, fobj=huber), 3 * Y_NEW + 100
    assert (model.refit(X_NEW, y, 0.0).predict(X_NEW) > y).mean() == pytest.approx(0.8, abs=0.03)
    loaded = bj.Booster(model_str=model.model_to_string())
    with pytest.raises(ValueError, match="Pass that function again"):
        loaded.refit(X_NEW, y)
    np.testing.assert_array_equal(
        loaded.refit(X_NEW, y, objective=huber).predict(X), model.refit(X_NEW, y).predict(X)
    )


def test_an_array_function_equals_the_built_in():
    def square(preds, data):
        return preds - data.get_label(), np.ones_like(preds)

    ours, built_in = (
        bj.train(params, bj.Dataset(X, Y), 5).refit(X_NEW, -Y_NEW).predict(X)
        for params in ({"objective": square}, {"boost_from_average": False})
    )
    np.testing.assert_allclose(ours, built_in, atol=1e-9)


def test_monotone_constraints_hold():
    model = bj.train({"monotone_constraints": [1, 0, 0, 0, 0, 0]}, bj.Dataset(X, Y), 10)
    refitted, further = model.refit(X_NEW, -Y_NEW, 0.0), X + np.eye(6)[0]
    assert (refitted.predict(further) >= refitted.predict(X)).all()


@pytest.mark.parametrize("decay", [-0.1, 1.5, np.nan, "0.9"])
def test_a_bad_decay(decay):
    with pytest.raises(ValueError, match="decay_rate"):
        bj.train({}, bj.Dataset(X, Y), 1).refit(X, Y, decay)
