"""The functions of a user, which the fixtures of a release are trained with."""

# Compiled from text, as a script's own functions, since a pickled function holds its file's name.
USER_CODE = """
import math

import numba
import numpy as np
from scipy import stats

import boostjit as bj
from boostjit.math import log_cosh
from boostjit.objectives import quantile

SHARES = np.array([0.75, 0.25])


def square(x):
    return x * x


@numba.njit
def halve(x):
    return 0.5 * x


@bj.loss
def late(y, raw, k=10.0):
    r = y - raw
    return k * r * r if r > 0 else r * r


@bj.loss(link="log")
def claims(y, raw, exposure):
    return exposure * math.exp(raw) - y * raw


@bj.loss(outputs=("mu", "sigma"), link=("identity", "log"))
def student(y, raw, nu=4.0):
    mu, log_sigma = raw
    z = (y - mu) * math.exp(-log_sigma)
    return log_sigma + (nu + 1) / 2 * math.log1p(z * z / nu)


@bj.loss(outputs="classes", link="softmax")
def softmax(y, raw):
    return bj.math.logsumexp(raw) - raw[int(y)]


@bj.loss
def blend(y, raw):
    smooth = SHARES[0] * square(y - raw) + SHARES[1] * log_cosh(y - raw)
    return smooth + quantile(y, raw, 0.7) + bj.objectives.regression_l1(y, raw) + late(y, raw, 2.0)


@bj.loss
def with_njit(y, raw):
    return halve((y - raw) ** 2)


def closure(scale):
    return bj.loss(lambda y, raw: scale * (y - raw) ** 2)


@bj.objective(link="logit", loss=lambda y, raw: bj.math.softplus(raw) - y * raw)
def bce(y, raw):
    p = bj.math.sigmoid(raw)
    return p - y, p * (1 - p)


@bj.objective(loss=lambda y, raw: (raw - y) ** 2)
def wrong_sign(y, raw):
    return y - raw, 1.0


@bj.group_objective
def centred(y, raw):
    grad, hess = np.empty(len(y)), np.empty(len(y))
    mean = 0.0
    for i in range(len(y)):
        mean += (raw[i] - y[i]) / len(y)
    for i in range(len(y)):
        grad[i], hess[i] = raw[i] - y[i] - mean, 1.0
    return grad, hess


@bj.loss(
    outputs=("mu", "sigma", "nu"),
    link=("identity", "softplus", "log"),
    constant=("nu",),
    init={"nu": 5.0},
    support="real",
)
def density(y, raw):
    return -stats.t.logpdf(y, np.exp(raw[2]), raw[0], bj.math.softplus(raw[1]))


@bj.loss(link="tanh")
def position(y, raw):
    return 0.1 * raw**2 - y * math.tanh(raw)


@bj.group_loss
def totals(y, raw, strength=0.01):
    return np.sum((y - raw) ** 2) + strength * (y.sum() - raw.sum()) ** 2


@bj.group_metric
def wape(y, prediction):
    return np.sum(np.abs(y - prediction)) / np.sum(np.abs(y))


@bj.metric(higher_is_better=True)
def within(y, prediction, margin=0.1):
    return abs(y - prediction) < margin


def l2_loss(preds, data):
    return preds - data.get_label(), np.ones_like(preds)


def label_first(y_true, y_pred):
    return y_pred - y_true, np.ones_like(y_pred)


def label_first_logistic(y_true, y_pred):
    p = 1 / (1 + np.exp(-y_pred))
    return p - y_true, p * (1 - p)


def worst_error(y_true, y_pred):
    return "worst", np.abs(y_true - y_pred).max(), False
"""
