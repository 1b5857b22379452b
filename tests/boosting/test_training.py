import threading

import numpy as np
import pytest
import tables

import boostjit as bj

X, Y = tables.mixed_frame()
X_VALID, Y_VALID = tables.mixed_frame(600, seed=1)


def stopped_early(**keywords):
    valid, stop = bj.Dataset(X_VALID, Y_VALID), bj.early_stopping(5, verbose=False)
    return bj.train({"eta": 0.5}, bj.Dataset(X, Y), 300, [valid], callbacks=[stop], **keywords)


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


@pytest.mark.parametrize("keep", [False, True])
def test_early_stopping_predicts_with_the_best_round(keep):
    model = stopped_early(keep_training_booster=keep)
    scores = model.history["valid_0 l2"]
    assert model.best_iteration == scores.idxmin() == len(scores) - 5
    assert model.current_iteration() == model.best_iteration + 5 * keep
    for each in (model, bj.Booster(model_str=model.model_to_string(-1))):
        assert each.best_iteration == model.best_iteration
        assert each.best_score == {"valid_0": {"l2": scores.min()}}
        assert np.mean((each.predict(X_VALID) - Y_VALID) ** 2) == pytest.approx(scores.min())


def test_early_stopping_needs_a_validation_set():
    with pytest.raises(ValueError, match="valid_sets"):
        bj.train({"early_stopping_rounds": 3}, bj.Dataset(X, Y))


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


def test_reset_parameter_equals_training_in_stages():
    schedule = bj.reset_parameter(eta=[0.5, 0.5, 0.1], num_leaves=lambda i: 4 if i < 2 else 9)
    model = bj.train({"learning_rate": 0.9}, bj.Dataset(X, Y), 3, callbacks=[schedule])
    first = bj.train({"eta": 0.5, "num_leaves": 4}, bj.Dataset(X, Y), 2)
    second = bj.train({"eta": 0.1, "num_leaves": 9}, bj.Dataset(X, Y), 1, init_model=first)
    np.testing.assert_array_equal(model.predict(X), second.predict(X))
    with pytest.raises(ValueError, match="can't change"):
        bj.train({}, bj.Dataset(X, Y), 1, callbacks=[bj.reset_parameter(max_bin=[7])])


def test_no_run_on_a_dataset_changes_the_next():
    data = bj.Dataset(X, Y)
    expected = bj.train({}, data, 3).model_to_string()
    other = bj.train({"max_bin": 7, "min_data_in_bin": 60}, data, 3)
    bj.train({}, data, 1, init_model=other)
    assert bj.train({}, data, 3).model_to_string() == expected


def test_an_offset_is_added_at_prediction_and_missed_aloud():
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


def test_training_leaves_no_thread_behind():
    before = threading.active_count()
    data = bj.Dataset(*tables.numbers(100_000))
    with pytest.raises(ZeroDivisionError):
        bj.train({"num_threads": 4}, data, callbacks=[lambda env: 1 / 0])
    assert threading.active_count() == before


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"num_leafs": 5}, "Did you mean 'num_leaf"),
        ({"learning_rate": -1}, "'learning_rate' must be a number above 0"),
        ({"eta": 0.1, "learning_rate": 0.2}, "same parameter"),
        ({"boosting": "dart"}, "not built"),
        ({"boosting_type": "rf"}, "not built"),
        ({"linear_tree": True}, "linear_tree"),
        ({"boosting": "goss", "subsample": 0.5}, "both choose the rows"),
        ({"objective": "regresion"}, "Did you mean 'regression'"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        bj.train(params, bj.Dataset(X, Y))


def test_a_model_that_never_splits_says_so():
    with pytest.warns(UserWarning, match="min_data_in_leaf"):
        model = bj.train({}, bj.Dataset(X[:30], Y[:30]), 2)
    np.testing.assert_allclose(model.predict(X), Y[:30].mean())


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


def test_rolling_back_the_best_round_forgets_it():
    model = stopped_early()
    expected = model.predict(X, num_iteration=model.best_iteration - 1)
    np.testing.assert_array_equal(model.rollback_one_iter().predict(X), expected)
    assert (model.best_iteration, model.best_score) == (0, {})


def test_model_from_string_replaces_the_model():
    model, other = bj.train({}, bj.Dataset(X, -Y), 2), stopped_early()
    assert model.model_from_string(other.model_to_string(importance_type="gain")) is model
    np.testing.assert_array_equal(model.predict(X), other.predict(X))


@pytest.mark.parametrize("run", [bj.train, bj.cv])
def test_a_callback_cant_roll_back(run):
    with pytest.raises(ValueError, match="your own loop"):
        run({}, bj.Dataset(X, Y), 2, callbacks=[lambda env: env.model.rollback_one_iter()])


def test_weights_that_a_callback_sets_arent_silently_ignored():
    data = bj.Dataset(X, Y)
    with pytest.warns(UserWarning, match="changed during training"):
        bj.train({}, data, 2, callbacks=[lambda env: data.set_weight(Y**2)])


def test_a_validation_set_without_the_offset_gets_a_warning():
    with pytest.warns(UserWarning, match="'valid_0' has none"):
        bj.train({}, bj.Dataset(X, Y, init_score=Y / 2), 1, [bj.Dataset(X_VALID, Y_VALID)])


def test_the_checkpoint_of_a_run_that_stops_early_is_its_model(tmp_path):
    callbacks = [bj.early_stopping(2, verbose=False), bj.checkpoint(tmp_path / "model", 1000)]
    valid = bj.Dataset(X_VALID, Y_VALID)
    model = bj.train({"eta": 0.9}, bj.Dataset(X, Y), 300, [valid], callbacks=callbacks)
    saved = bj.Booster(model_file=tmp_path / "model")
    assert saved.best_iteration == model.best_iteration > 0
    assert saved.dump_model() == model.dump_model()
