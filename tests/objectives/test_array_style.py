"""LightGBM-style functions, as Python and through bj.jit."""

import numba
import numpy as np
import pytest
from scipy import special

import boostjit as bj

rng = np.random.default_rng(0)
X = rng.normal(size=(500, 3))
Y = 100 + 3 * X[:, 0] + rng.normal(size=500)
WEIGHT = rng.uniform(0.5, 2, 500)
CLASSES = np.digitize(Y, [99, 102])


def _positive_sigmoid(x):
    return 1 / (1 + np.exp(-x))


def _negative_sigmoid(x):
    return np.exp(x) / (1 + np.exp(x))


def sigmoid(x):
    positive = x >= 0
    result = np.empty_like(x)
    result[positive] = _positive_sigmoid(x[positive])
    result[~positive] = _negative_sigmoid(x[~positive])
    return result


def softplus(x):
    return np.log1p(np.exp(-np.abs(x))) + np.maximum(x, 0)


def bce_loss(preds, data):
    p, weight = sigmoid(preds), data.get_weight()
    if weight is None:
        return p - data.get_label(), p * (1 - p)
    return weight * (p - data.get_label()), weight * p * (1 - p)


def bce_eval(preds, data):
    t = data.get_label()
    return "bce", (t * softplus(-preds) + (1 - t) * softplus(preds)).mean(), False


def l2_loss(preds, data):
    return preds - data.get_label(), np.ones_like(preds)


@pytest.mark.slow
@pytest.mark.parametrize("weight", [None, pytest.param(WEIGHT, marks=pytest.mark.slow)])
@pytest.mark.parametrize("wrap", [lambda f: f, bj.jit], ids=["python", "jit"])
def test_tutorial_code_equals_the_builtin_started_at_zero(wrap, weight):
    data = bj.Dataset(X, Y > 100, weight=weight)
    model = bj.train({}, data, 10, valid_sets=[data], fobj=wrap(bce_loss), feval=wrap(bce_eval))
    builtin = bj.train({"objective": "binary", "boost_from_average": False}, data, 10)
    raw = builtin.predict(X, raw_score=True)
    np.testing.assert_allclose(model.predict(X), raw, atol=1e-7)
    assert model.best_score == {"training": {"bce": pytest.approx(bce_eval(raw, data)[1])}}


@pytest.mark.parametrize("function", [l2_loss, numba.njit(l2_loss)], ids=["python", "njit"])
def test_it_starts_at_zero_and_weights_are_its_own_affair(function):
    got = bj.train({"objective": function}, bj.Dataset(X, Y, weight=WEIGHT), 10).predict(X)
    expected = bj.train({"boost_from_average": False}, bj.Dataset(X, Y), 10).predict(X)
    np.testing.assert_allclose(got, expected)
    assert got.mean() == pytest.approx(Y.mean() * (1 - 0.9**10))


@pytest.mark.slow
def test_compiled_code_reads_every_field():
    def read(data):
        fields = data.get_label().astype(int) + data.get_init_score() + data.get_extra("b")
        return fields.astype(float) + data.num_data() + data.get_group()[0]

    data = bj.Dataset(X, Y, init_score=WEIGHT, group=[100, 400], extra={"a": Y, "b": X[:, 0]})
    np.testing.assert_allclose(bj.jit(read)(data), read(data))


def softmax_loss(reshape):
    def loss(preds, data):
        p = special.softmax(preds, axis=1)
        return reshape(p - np.eye(3)[CLASSES]), reshape(1.5 * p * (1 - p))

    return loss


def test_classes_come_and_go_as_rows_by_classes():
    # Larger trees go on to split pure nodes, where rounding decides.
    params = {"num_class": 3, "boost_from_average": False, "num_leaves": 3}
    data = bj.Dataset(X, CLASSES)
    got = bj.train(params, data, 3, fobj=softmax_loss(np.asarray)).predict(X)
    expected = bj.train(params | {"objective": "multiclass"}, data, 3).predict(X, raw_score=True)
    np.testing.assert_allclose(got, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (softmax_loss(np.ravel), r"\(1500,\).*\(500, 3\)"),
        (softmax_loss(np.transpose), r"\(3, 500\).*\(500, 3\)"),
        (lambda p, data: (p + 1, p * 0 - 1), "@bj.loss"),
        (lambda p, data: (p + 1, p * 0), "@bj.loss"),
        (lambda p, data: p, "two arrays"),
        (lambda p, data: (np.where(X[7, 0] == X, np.nan, 1), p + 1), r"round 1.*row 7 \(label"),
        (lambda y, raw: (y - raw) ** 2, "write it for one row"),
    ],
)
def test_wrong_results(function, message):
    with pytest.raises(ValueError, match=message):
        bj.train({"num_class": 3}, bj.Dataset(X, CLASSES), 1, fobj=function)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda p, data: (p - p[999], p), "round 1: .*IndexError"),
        (lambda p, data: (p * data.get_weight(), p), r"get_weight\(\) is None"),
        (lambda p, data: (special.struve(1, p), p), "common functions of scipy.special"),
        (lambda p, data: (p if p[0] else 1.0, p), "one type"),
        (lambda p, data: (p - p.max(axis=0, keepdims=True), p), "keepdims"),
    ],
)
def test_compiled_failures(function, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bj.train({}, bj.Dataset(X, Y), 1, fobj=bj.jit(function))


def test_a_metric_gets_predictions_and_may_return_several():
    def extremes(preds, data):
        return [("low", preds.min(), False), ("high", preds.max(), True)]

    data = bj.Dataset(X, Y > 100)
    params = {"objective": "binary", "metric": "none"}
    model = bj.train(params, data, 3, valid_sets=[data], feval=extremes)
    expected = {"low": model.predict(X).min(), "high": model.predict(X).max()}
    assert model.best_score["training"] == pytest.approx(expected)
    with pytest.raises(ValueError, match="name, value, higher_is_better"):
        bj.train(params, data, 1, valid_sets=[data], feval=lambda preds, data: 0.5)


def test_compiled_code_reads_fields_by_name():
    def last_group(preds, data):
        return "last", data.get_field("label")[data.get_field("group")[-2] :].sum(), False

    data = bj.Dataset(np.eye(5), np.arange(5), group=[2, 3])
    model = bj.train({"verbose": -1}, data, 1, [data], feval=bj.jit(last_group))
    assert model.best_score["training"]["last"] == 2 + 3 + 4
