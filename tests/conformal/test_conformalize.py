"""`conformalize` and `predict_interval`: what they refuse, and when stored errors stop applying."""

import copy
import pickle
import warnings

import numpy as np
import pytest
import tables
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import boostjit as bj

FRAME, LABEL = tables.mixed_frame(900)
X, X_HELD = FRAME[:600], FRAME[600:]
Y, Y_HELD = LABEL[:600], LABEL[600:]


@pytest.fixture(scope="module")
def plain():
    return bj.train({}, bj.Dataset(X, Y), 10)


@pytest.fixture
def model(plain):
    return plain.conformalize(X_HELD, Y_HELD)


def has_no_intervals(model):
    with pytest.raises(ValueError, match=r"First call model = model.conformalize"):
        model.predict_interval(X)
    return True


def test_the_ends_are_the_prediction_plus_two_of_the_sorted_errors(plain):
    errors = np.sort(Y_HELD[:99] - plain.predict(X_HELD[:99]))
    ends = plain.conformalize(X_HELD[:99], Y_HELD[:99]).predict_interval(X, coverage=0.9)
    np.testing.assert_allclose(ends, plain.predict(X)[:, None] + errors[[4, 94]], atol=1e-12)
    assert has_no_intervals(plain)


def test_training_on_with_the_original_leaves_the_conformalized_model_alone():
    original = bj.train({}, bj.Dataset(X, Y), 3, keep_training_booster=True)
    model = original.conformalize(X_HELD, Y_HELD)
    before = model.predict_interval(X)
    original.update()
    np.testing.assert_array_equal(model.predict_interval(X), before)


def test_without_conformal_scores_a_distribution_gives_its_own_interval():
    model = bj.train({"objective": "gaussian"}, bj.Dataset(X, Y), 5)
    mu, sigma = model.predict(X).T
    expected = np.column_stack([mu - 1.959964 * sigma, mu + 1.959964 * sigma])
    np.testing.assert_allclose(model.predict_interval(X, 0.95), expected, atol=1e-5)


def test_no_rows_and_one_row(model):
    assert model.predict_interval(X[:0]).shape == (0, 2)
    np.testing.assert_array_equal(model.predict_interval(X[:1]), model.predict_interval(X)[:1])


def test_too_few_rows_says_how_many_are_needed(model):
    with pytest.raises(ValueError, match=r"0.999 needs at least 999 held-out rows.* on 300"):
        model.predict_interval(X, 0.999)


@pytest.mark.parametrize("coverage", [0, 1, 90, -0.1, np.nan, "0.9", [0.5, 0.9], None, True])
def test_bad_coverages(model, coverage):
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval(X, coverage)


@pytest.mark.parametrize(
    ("data", "label", "message"),
    [
        (X_HELD, Y_HELD[1:], "one value for each row"),
        (X_HELD, np.where(Y_HELD > 0, np.nan, 0), "NaN in row"),
        (X_HELD, None, "Give the held-out rows' labels"),
        (X_HELD, np.ones((300, 2)), "2 columns, but the model has 1"),
        (X_HELD[:0], Y_HELD[:0], "no rows"),
        (bj.Dataset(X_HELD, Y_HELD), Y_HELD, "not a Dataset"),
    ],
)
def test_bad_rows(plain, data, label, message):
    with pytest.raises((TypeError, ValueError), match=message):
        plain.conformalize(data, label)


@pytest.mark.parametrize(
    "objective", ["binary", "multiclass", pytest.param("lambdarank", marks=pytest.mark.slow)]
)
def test_classifiers_and_rankers_are_refused(objective):
    y = np.arange(600) % 2
    model = bj.train({"objective": objective}, bj.Dataset(X, y, group=[20] * 30), 1)
    with pytest.raises(ValueError, match=r"is a classifier|only puts rows in order"):
        model.conformalize(X, y)
    with pytest.raises(ValueError, match=r"is a classifier|only puts rows in order"):
        model.predict_interval(X)


def test_labels_outside_the_support_are_refused():
    model = bj.train({"objective": "poisson"}, bj.Dataset(X, np.abs(Y).round()), 1)
    with pytest.raises(ValueError, match="from 0 to inf, but row 0 has -1"):
        model.conformalize(X_HELD, -np.ones(300))


def test_a_missing_offset_is_refused():
    model = bj.train({}, bj.Dataset(X, Y, init_score=Y / 2), 2)
    with pytest.raises(ValueError, match="Pass init_score="):
        model.conformalize(X_HELD, Y_HELD)
    with pytest.raises(ValueError, match="Pass init_score="):
        model.conformalize(X_HELD, Y_HELD, init_score=Y_HELD / 2).predict_interval(X)


@pytest.mark.parametrize("bagging_fraction", [1, 0.8])
def test_the_training_rows_are_recognised_in_any_order(bagging_fraction):
    model = bj.train(
        {"bagging_fraction": bagging_fraction, "bagging_freq": 1}, bj.Dataset(X, Y), 10
    )
    with pytest.warns(UserWarning, match="those that the model was trained on"):
        model.conformalize(X[::-1], Y[::-1])
    with warnings.catch_warnings(action="error"):
        for num_rows in (600, 900, 5000):
            model.conformalize(*tables.mixed_frame(num_rows, seed=1))


def test_new_models_and_other_rounds_do_not_inherit_the_scores(model):
    assert has_no_intervals(model.refit(X_HELD, Y_HELD))
    assert has_no_intervals(bj.train({}, bj.Dataset(X, Y), 1, init_model=model))
    assert has_no_intervals(bj.Booster(model_str=model.model_to_string(num_iteration=5)))
    assert has_no_intervals(bj.Booster(model_str=model.model_to_string(start_iteration=1)))


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.update(bj.Dataset(X, Y)),
        lambda model: model.rollback_one_iter(),
        lambda model: model.rollback_one_iter().update(bj.Dataset(X, -Y)),
        lambda model: setattr(model, "best_iteration", 4),
    ],
)
def test_a_changed_model_refuses_its_old_scores(model, change):
    change(model)
    for each in (model, pickle.loads(pickle.dumps(model))):
        with pytest.raises(ValueError, match="have changed since it was conformalized"):
            each.predict_interval(X)
    assert has_no_intervals(bj.Booster(model_str=model.model_to_string()))
    assert model.conformalize(X_HELD, Y_HELD).predict_interval(X).shape == (600, 2)


def test_the_scores_are_those_of_the_best_iteration(plain):
    stopped = copy.deepcopy(plain)
    stopped.best_iteration = 4
    model = stopped.conformalize(X_HELD, Y_HELD)
    short = bj.Booster(model_str=plain.model_to_string(4)).conformalize(X_HELD, Y_HELD)
    for each in (model, copy.deepcopy(model), bj.Booster(model_str=model.model_to_string())):
        np.testing.assert_array_equal(each.predict_interval(X), short.predict_interval(X))


def test_the_regressor_is_conformalized_in_place_until_it_is_fitted_again(model):
    regressor = bj.BoostJITRegressor(n_estimators=10)
    with pytest.raises(NotFittedError):
        regressor.conformalize(X_HELD, Y_HELD)
    assert regressor.fit(X, Y).conformalize(X_HELD, Y_HELD) is regressor
    for each in (regressor, pickle.loads(pickle.dumps(regressor))):
        np.testing.assert_allclose(each.predict_interval(X, 0.8), model.predict_interval(X, 0.8))
    assert has_no_intervals(clone(regressor).fit(X, Y))
    assert has_no_intervals(regressor.partial_fit(X_HELD, Y_HELD))
