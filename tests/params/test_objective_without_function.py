"""The objective "custom" or "none", which promises a function."""

import lightgbm as lgb
import numpy as np
import pytest
from scipy.special import softmax

import boostjit as bj

X = np.random.default_rng(0).normal(size=(300, 3))
Y = 2 * X[:, 0] + X[:, 1] ** 2
CLASSES = np.digitize(X[:, 0], [-0.5, 0.5])
NO_FUNCTION = "no function was given"


def shifted_l2(preds, data):
    return preds - data.get_label() - 10, np.ones_like(preds)


def softmax_loss(preds, data):
    p = softmax(preds, axis=1)
    return p - np.eye(3)[data.get_label().astype(int)], np.full_like(p, 0.5)


@pytest.mark.parametrize("name", ["custom", "none", "None", "null", "na"])
def test_training_without_the_function_is_an_error(name):
    params = {"objective": name}
    data = bj.Dataset(X, Y)
    attempts = [
        lambda: bj.train(params, data),
        lambda: bj.cv(params, data),
        lambda: bj.compare({"one": params}, data),
        lambda: bj.Booster(params, data).update(),
        lambda: bj.train({}, data, 1).refit(X, Y, objective=name),
        lambda: bj.BoostJITRegressor(objective=name, metric="l1").fit(X, Y),
        lambda: bj.BoostJITClassifier(objective=name).fit(X, CLASSES),
    ]
    for attempt in attempts:
        with pytest.raises(ValueError, match=NO_FUNCTION):
            attempt()


def test_the_function_may_come_as_fobj_or_with_each_update():
    data = bj.Dataset(X, Y)
    expected = bj.train({"objective": shifted_l2}, data, 3).predict(X)
    model = bj.train({"objective": "custom"}, data, 3, fobj=shifted_l2)
    np.testing.assert_array_equal(model.predict(X), expected)

    model = bj.Booster({"objective": "none"}, data)
    with pytest.raises(ValueError, match=NO_FUNCTION):
        model.update()
    model.update(fobj=shifted_l2)
    model.update(fobj=shifted_l2)
    model.update()
    np.testing.assert_array_equal(model.predict(X), expected)


def test_updates_train_several_classes_as_in_lightgbm():
    def raw_scores(library):
        params = {"objective": "none", "num_class": 3, "num_leaves": 2, "verbose": -1}
        model = library.Booster(params, library.Dataset(X.round(1), CLASSES, params=params))
        for _ in range(3):
            model.update(fobj=softmax_loss)
        return model.predict(X.round(1))

    np.testing.assert_allclose(raw_scores(bj), raw_scores(lgb), atol=1e-4)


@pytest.mark.parametrize("params", [{}, {"objective": "none"}, {"objective": "l1"}])
def test_refit_uses_the_function_of_the_updates(params):
    model = bj.Booster(params, bj.Dataset(X, Y))
    for _ in range(3):
        model.update(fobj=shifted_l2)
    refitted = model.refit(X, Y, decay_rate=0)
    np.testing.assert_allclose(refitted.predict(X), model.predict(X), atol=1e-4)
    with pytest.raises(ValueError, match="Pass that function again"):
        bj.Booster(model_str=model.model_to_string()).refit(X, Y)
