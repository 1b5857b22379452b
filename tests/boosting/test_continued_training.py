"""Training on top of an `init_model`."""

import numpy as np
import pytest
import tables

import boostjit as bj

X, Y = tables.mixed_frame()


@pytest.mark.parametrize(
    "params",
    [
        {"subsample": 0.6, "bagging_freq": 2, "colsample_bytree": 0.6, "colsample_bynode": 0.7},
        {"boosting": "goss", "learning_rate": 0.4, "objective": "binary"},
        {"objective": "quantile", "subsample": 0.7},
        {"objective": "multiclass"},
        {"objective": "gaussian"},
        {"objective": lambda preds, data: (preds - data.get_label(), np.ones(len(preds)))},
    ],
    ids=lambda params: str(list(params)),
)
def test_continued_training_equals_uninterrupted_training(params, tmp_path):
    def run(rounds, **keywords):
        data = bj.Dataset(X, tables.labels_for(params.get("objective"), Y))
        return bj.train(params, data, rounds, [data], **keywords)

    half = run(5, callbacks=[bj.checkpoint(tmp_path / "model", 5)])
    before, whole = half.model_to_string(), run(10).model_to_string()
    assert run(5, init_model=half).model_to_string() == whole
    assert run(5, init_model=tmp_path / "model").model_to_string() == whole
    assert half.model_to_string() == before


def test_continued_training_learns_new_categories_and_keeps_old_trees():
    first = bj.train({}, bj.Dataset(X, Y), 10)
    moved = X.assign(city=np.where(X["a"] > 0, "new", X["city"])).iloc[:, ::-1]
    second = bj.train(
        {"eta": 1}, bj.Dataset(moved.assign(a=0.0), 50.0 * (X["a"] > 0)), 3, init_model=first
    )
    np.testing.assert_array_equal(second.predict(moved, num_iteration=10), first.predict(moved))
    assert second.predict(moved.assign(a=0.0))[X["a"] > 0].min() > 45


def test_continuing_with_another_kind_of_output_is_refused():
    model = bj.train({"objective": "binary"}, bj.Dataset(X, Y > 0), 2)
    for params in ({}, {"objective": "multiclass", "num_class": 2}):
        with pytest.raises(ValueError, match="trained with: binary"):
            bj.train(params, bj.Dataset(X, Y > 0), init_model=model)


@pytest.mark.filterwarnings("error::UserWarning")
def test_forgetting_the_objective_gets_a_warning(tmp_path):
    data = bj.Dataset(X, Y)
    quantile = bj.train({"objective": "quantile"}, data, 2)
    quantile.save_model(tmp_path / "model.json")
    for init_model in (quantile, tmp_path / "model.json"):
        with pytest.warns(UserWarning, match="trained with `quantile`, but no objective"):
            bj.train({}, data, 1, init_model=init_model)
    for params in ({"objective": "l2"}, {"application": "quantile"}):
        bj.train(params, data, 1, init_model=quantile)
    for objective in (None, "mse", bj.objectives.regression):
        bj.train({}, data, 1, init_model=bj.train({"objective": objective}, data, 1))
