"""A function of whole arrays is refused as a row function, unless it means the same."""

import math

import numpy as np
import pytest
from numpy import mean

import boostjit as bj

slow = pytest.mark.slow
rng = np.random.default_rng(0)
X = rng.normal(size=(200, 4))
Y = np.exp(X[:, 0] + rng.normal(size=200) / 2)
DATA = bj.Dataset(X, Y, group=[50] * 4, extra={"w": rng.uniform(0.5, 2, 200)})
WEIGHTS = np.array([0.5, 1.5])
ONE_ROW = r"one row at a time.*@bj\.group_loss.*@bj\.group_metric"


def root_mean(values):
    return math.sqrt(mean(values))


def dice(y, raw):
    p = bj.math.sigmoid(raw)
    return 1 - (2 * np.sum(y * p) + 1) / (np.sum(y) + np.sum(p) + 1)


def as_in_scikit_learn(y, raw):
    y = np.asarray(y)
    return np.sqrt(np.mean(np.square(y - raw), axis=0))


FOR_ARRAYS = [
    lambda y, raw: np.sqrt(np.mean((y - raw) ** 2)),
    lambda y, raw: (np.sum(y) - np.sum(raw)) ** 2,
    lambda y, raw: root_mean((y - raw) ** 2),
    lambda y, raw: np.mean((np.log1p(y) - np.log1p(raw)) ** 2) ** 0.5,
    lambda y, raw: np.sum(np.abs(y - raw)) / np.sum(np.abs(y)),
    lambda y, raw: 1 - np.sum((y - raw) ** 2) / np.sum((y - np.mean(y)) ** 2),
    lambda y, raw: abs(np.mean(y - raw)),
    lambda y, raw: np.max(np.abs(y - raw)),
    lambda y, raw: np.median(np.abs(y - raw)),
    lambda y, raw: np.percentile(np.abs(y - raw), 90),
    lambda y, raw: np.std(y - raw),
    lambda y, raw: np.linalg.norm(y - raw),
    lambda y, raw: (y - raw) ** 2 / np.mean(y),
    lambda y, raw: np.mean((y - raw) ** 2) + 0.1 * np.mean(y - raw) ** 2,
    lambda y, raw: np.mean((y - raw) ** 2) + 0.1 * np.sum(raw**2),
    lambda y, raw: -np.sum(raw - np.log(np.cumsum(np.exp(raw)))),
    lambda y, raw, w: np.sum(w * (y - raw) ** 2) / np.sum(w),
    lambda y, raw, w: np.average((y - raw) ** 2, weights=w),
    lambda y, raw: np.sum((y - raw) ** 2) / len(y),
    lambda y, raw: ((y - raw) ** 2).mean() ** 0.5,
    lambda y, raw: sum((y - raw) ** 2),
    lambda y, raw: np.sqrt(np.sum((y - raw) ** 2) / np.size(y)),
    lambda y, raw: float(np.sum(abs(y - raw)) / max(np.sum(y), 1e-9)),
    lambda y, raw: np.corrcoef(y, raw)[0, 1],
    dice,
    as_in_scikit_learn,
]


@pytest.mark.parametrize("function", FOR_ARRAYS)
def test_it_is_refused_as_a_loss_and_as_a_metric(function):
    with pytest.raises((TypeError, ValueError), match=ONE_ROW):
        bj.train({"objective": bj.loss(function)}, DATA, 1)
    with pytest.raises((TypeError, ValueError), match=ONE_ROW):
        bj.train({}, DATA, 1, valid_sets=[DATA], feval=bj.metric(function))


def test_derivatives_for_arrays_are_refused():
    centred = bj.objective(lambda y, raw: (raw - y - np.mean(raw - y), 1.0))
    with pytest.raises(ValueError, match=ONE_ROW):
        bj.train({"objective": centred}, DATA, 1)


def test_check_reports_it():
    report = bj.loss(FOR_ARRAYS[0]).check()
    assert "one row at a time" in report.problems[0]


@pytest.mark.parametrize(
    ("function", "outputs"),
    [
        (lambda y, raw: np.mean((y - raw) ** 2), None),
        (lambda y, raw: np.mean((y - np.sum(raw)) ** 2), 2),
        *(
            pytest.param(*case, marks=slow)
            for case in [
                (lambda y, raw: np.sum((y - raw) ** 2) / 2 + math.log(math.tau), None),
                (lambda y, raw: 1 - np.mean(-abs(y - raw)) + 3 * np.mean(raw**2), None),
                (lambda y, raw, w: np.mean(w * (y - raw) ** 2), None),
                (lambda y, raw: np.max(np.array([0.1 * (y - raw), 0.9 * (raw - y)])), None),
                (lambda y, raw: np.mean((y - raw) ** 2) / np.sum(WEIGHTS), None),
                (lambda y, raw: np.sqrt(1 + np.sum(WEIGHTS * (y - raw) ** 2)), None),
                (lambda y, raw: np.sum(raw**2) if y > raw else np.sum(raw) ** 2, None),
                (lambda y, raw: (y - np.sum(raw)) ** 2, 1),
                (lambda y, raw: np.mean((y - np.exp(raw).sum()) ** 2), 2),
                (lambda y, raw: np.sqrt(np.mean((y - np.array(raw)) ** 2)), 2),
            ]
        ),
    ],
)
def test_reductions_that_mean_the_same_keep_working(function, outputs):
    loss = bj.loss(function, outputs=outputs)
    raw = np.full((200, outputs or 1), 0.3)
    extra = {"w": np.abs(X[:, 1])} if "w" in function.__code__.co_varnames else {}
    grad = loss.grad_hess(Y, raw if outputs else raw[:, 0], **extra)[0].reshape(200, -1)

    def value(shift):
        score = (0.3 + shift, *raw[0, 1:]) if outputs else 0.3 + shift
        return function(Y[0], score, *(column[0] for column in extra.values()))

    assert grad[0, 0] == pytest.approx((value(1e-6) - value(-1e-6)) / 2e-6, rel=1e-5)
