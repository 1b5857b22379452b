"""Early stopping, and the `best_iteration` that it leaves on a model."""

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
