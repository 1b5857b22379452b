"""Flat multiclass derivatives are read class by class, as in LightGBM, and never row by row."""

import lightgbm as lgb
import numpy as np
import pytest
from scipy import special

import boostjit as bj

pytestmark = pytest.mark.filterwarnings("error")
rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
CLASSES = np.digitize(X[:, 0] + rng.normal(size=300), [-0.7, 0.7])
ONE_HOT = np.eye(3)[CLASSES]
WEIGHT = rng.lognormal(0, 2, (300, 1))
PARAMS = {"num_class": 3, "num_leaves": 3, "verbose": -1}


def softmax(preds):
    p = special.softmax(preds, axis=1)
    return p - ONE_HOT, p * (1 - p)


DERIVATIVES = {
    "softmax": softmax,
    "weighted": lambda preds: [WEIGHT * each for each in softmax(preds)],
    "squares": lambda preds: (preds - X, np.ones_like(preds)),
    "distant absolute errors": lambda preds: (np.sign(preds - 1000 * X), np.ones_like(preds)),
    "precomputed": lambda preds: softmax(np.zeros_like(preds)),
}


def flattened(derivatives, order):
    return lambda preds, data: [each.ravel(order) for each in derivatives(preds)]


def predictions(function, **fields):
    return bj.train(PARAMS, bj.Dataset(X, CLASSES, **fields), 3, fobj=function).predict(X)


def test_the_model_is_lightgbms():
    function = flattened(softmax, "F")
    params = PARAMS | {"objective": function, "min_data_in_bin": 1, "max_bin": 300}
    expected = lgb.train(params, lgb.Dataset(X, CLASSES), 3).predict(X)
    got = bj.train(params, bj.Dataset(X, CLASSES), 3).predict(X)
    np.testing.assert_allclose(got, expected, atol=1e-5)


@pytest.mark.parametrize("weight", [None, np.arange(300) % 4], ids=["all rows", "zero weights"])
@pytest.mark.parametrize("derivatives", DERIVATIVES.values(), ids=DERIVATIVES)
def test_class_by_class_trains_and_row_by_row_is_refused(derivatives, weight):
    expected = predictions(lambda preds, data: derivatives(preds), weight=weight)
    np.testing.assert_array_equal(predictions(flattened(derivatives, "F"), weight=weight), expected)
    with pytest.raises(ValueError, match=r'row by row.*ravel\("F"\)'):
        predictions(flattened(derivatives, "C"), weight=weight)


def test_only_the_hessian_goes_row_by_row():
    def mixed(preds, data):
        grad, hess = softmax(preds)
        return grad.ravel("F"), hess.ravel()

    with pytest.raises(ValueError, match="row by row"):
        predictions(mixed)


def test_code_for_the_flat_scores_of_lightgbm_3_is_refused():
    with pytest.raises(ValueError, match=r"as `preds` is"):
        predictions(flattened(lambda preds: softmax(preds.reshape(3, -1).T), "F"))


def test_an_order_that_cannot_be_told_gets_a_warning():
    with pytest.warns(UserWarning, match="read class by class"):
        predictions(lambda preds, data: (np.abs(X).ravel(), np.ones(X.size)))
