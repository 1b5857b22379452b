"""Early stopping, and the `best_iteration` that it leaves on a model."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tables

import boostjit as bj

X, Y = tables.mixed_frame()
X_VALID, Y_VALID = tables.mixed_frame(600, seed=1)


def stopped_early(**keywords):
    valid, stop = bj.Dataset(X_VALID, Y_VALID), bj.early_stopping(5, verbose=False)
    return bj.train({"eta": 0.5}, bj.Dataset(X, Y), 300, [valid], callbacks=[stop], **keywords)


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


def test_rolling_back_the_best_round_forgets_it():
    model = stopped_early()
    expected = model.predict(X, num_iteration=model.best_iteration - 1)
    np.testing.assert_array_equal(model.rollback_one_iter().predict(X), expected)
    assert (model.best_iteration, model.best_score) == (0, {})


def test_model_from_string_replaces_the_model():
    model, other = bj.train({}, bj.Dataset(X, -Y), 2), stopped_early()
    assert model.model_from_string(other.model_to_string(importance_type="gain")) is model
    np.testing.assert_array_equal(model.predict(X), other.predict(X))


def test_one_callback_serves_two_fits_at_once():
    shared = bj.early_stopping(3, verbose=False)
    barrier = threading.Barrier(2, timeout=120)

    def wait_for_the_other_fit(env):
        if env.iteration < 4:  # neither fit can have stopped by then
            barrier.wait()

    def fit(label_unit, learning_rate, callbacks):
        data = bj.Dataset(X, label_unit * Y)
        valid = bj.Dataset(X_VALID, label_unit * Y_VALID)
        return bj.train({"eta": learning_rate}, data, 300, [valid], callbacks=callbacks)

    # The errors differ so much that one fit would stop at once if it saw the other's best.
    runs = [(1, 0.5), (100, 0.3)]
    expected = [fit(*run, [bj.early_stopping(3, verbose=False)]) for run in runs]
    assert 4 < expected[0].best_iteration < expected[1].best_iteration < 300
    with ThreadPoolExecutor(2) as executor:
        models = executor.map(lambda run: fit(*run, [wait_for_the_other_fit, shared]), runs)
    for model, alone in zip(models, expected, strict=True):
        assert model.model_to_string() == alone.model_to_string()
