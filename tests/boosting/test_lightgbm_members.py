"""LightGBM's own callbacks, its logger, a Booster's Datasets, and saving a CVBooster."""

import logging

import lightgbm
import numpy as np
import pytest
import tables

import boostjit as bj

X, Y = tables.numbers(400)
PARAMS = {"learning_rate": 0.5, "num_leaves": 8}
WITH_MODELS = {"eval_train_metric": True, "return_cvbooster": True}


def train(callbacks, rounds=20, **keywords):
    data = bj.Dataset(X[:300], Y[:300])
    sets = [data, bj.Dataset(X[300:], Y[300:])]
    return bj.train(PARAMS, data, rounds, sets, callbacks=callbacks, **keywords)


def cv(callbacks=(), rounds=20):
    return bj.cv(PARAMS, bj.Dataset(X, Y), rounds, nfold=2, callbacks=callbacks, **WITH_MODELS)


@pytest.mark.parametrize("patience", [3, 1000])
@pytest.mark.parametrize("run", [train, lambda callbacks: cv(callbacks)["cvbooster"]])
def test_lightgbms_callbacks_do_what_ours_do(run, patience, capsys):
    outcomes = []
    for library in (bj, lightgbm):
        record = {}
        model = run(
            [
                library.early_stopping(patience, verbose=False),
                library.record_evaluation(record),
                library.log_evaluation(2),
                library.reset_parameter(learning_rate=lambda index: 1.5 * 0.999**index),
            ]
        )
        outcomes.append((model.best_iteration, record, capsys.readouterr().out))
    assert outcomes[0] == outcomes[1]
    assert 0 < outcomes[0][0] < 20
    assert "[2]" in outcomes[0][2]


def test_lightgbms_exception_ends_training():
    def stop(env):
        if env.iteration == 3:
            raise lightgbm.callback.EarlyStopException(1, env.evaluation_result_list)

    model = train([stop])
    assert model.best_iteration == model.num_trees() == 2
    assert list(model.best_score) == ["training", "valid_1"]


def test_a_registered_logger_gets_lines_and_warnings(caplog, capsys):
    caplog.set_level(logging.INFO)
    bj.register_logger(logging.getLogger("mine"), warning_method_name="error")
    try:
        train([bj.log_evaluation(), bj.early_stopping(5)], rounds=1)
        bj.train({}, bj.Dataset(X[:5], Y[:5]), 1)
    finally:
        bj.register_logger(None)
    assert [(each.levelname, each.message[:8]) for each in caplog.records] == [
        ("INFO", "[1]\ttrai"),
        ("INFO", "Ran all "),
        ("INFO", "[1]\ttrai"),
        ("ERROR", "No split"),
    ]
    assert capsys.readouterr().out == ""
    train([bj.log_evaluation()], rounds=1)
    assert capsys.readouterr().out.startswith("[1]")
    with pytest.raises(TypeError, match="no method 'info'"):
        bj.register_logger(object())


def test_a_booster_shows_its_datasets_while_it_holds_them():
    model = train([], rounds=1, keep_training_booster=True)
    assert model.train_set.num_data() == 300
    assert [each.num_data() for each in model.valid_sets] == [100]
    assert model.set_train_data_name("seen").eval_train()[0][0] == "seen"
    assert model.name_valid_sets == [result[0] for result in model.eval_valid()] == ["valid_1"]
    model.free_dataset()
    assert (model.train_set, model.valid_sets) == (None, [])
    model.train_set = "a program's own attribute"
    assert model.train_set == "a program's own attribute"


def test_a_cvbooster_is_saved_whole(tmp_path):
    folds = cv([bj.early_stopping(3, verbose=False)])["cvbooster"]
    path = tmp_path / "folds.json"
    folds.save_model(path)
    for opened in (bj.CVBooster(model_file=path), bj.CVBooster(str(path))):
        assert opened.best_iteration == folds.best_iteration > 1
        np.testing.assert_array_equal(opened.predict(X), folds.predict(X))
    cut = bj.CVBooster().model_from_string(folds.model_to_string(1))
    assert (cut.best_iteration, cut.num_trees()) == (-1, [1, 1])


def test_lightgbms_cvbooster_opens():
    data = lightgbm.Dataset(X, Y)
    result = lightgbm.cv({"verbose": -1}, data, 2, stratified=False, return_cvbooster=True)
    opened = bj.CVBooster().model_from_string(result["cvbooster"].model_to_string())
    np.testing.assert_allclose(opened.predict(X), result["cvbooster"].predict(X))


@pytest.mark.parametrize("text", ["", "[]", '{"boosters": [1], "best_iteration": 1}'])
def test_a_damaged_cvbooster_is_refused(text):
    with pytest.raises(ValueError, match="isn't a whole CVBooster"):
        bj.CVBooster().model_from_string(text)


def test_an_objective_may_read_its_targets_from_attributes_alone():
    def objective(raw, data):
        return raw - data.targets, np.ones_like(raw)

    data = bj.Dataset(X)
    with pytest.raises(ValueError, match="has no label"):
        bj.train({"objective": objective}, data, 3)
    data.targets = Y
    model = bj.train({"objective": objective}, data, 3)
    expected = bj.train({"boost_from_average": False}, bj.Dataset(X, Y), 3)
    np.testing.assert_allclose(model.predict(X), expected.predict(X), atol=1e-5)
    with pytest.raises(ValueError, match="has no label"):
        bj.train({}, data, 3)
