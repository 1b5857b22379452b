"""Hand-written likelihoods find the truth behind simulated data, in any units."""

import math

import numpy as np
import pytest

import boostjit as bj

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (8000, 3))
CENTRE, SPREAD = np.sin(2 * X[:, 0]) + X[:, 1], 0.4 * np.exp(0.7 * X[:, 2])
NORMAL, STUDENT, CAUCHY = rng.normal(size=8000), rng.standard_t(3, 8000), rng.standard_cauchy(8000)
location_and_scale = bj.loss(outputs=("mu", "sigma"), link=("identity", "log"))


@bj.loss
def cauchy(y, raw, scale=1.0):
    return math.log1p(((y - raw) / scale) ** 2)


@location_and_scale
def gaussian(y, raw):
    mu, log_sigma = raw
    return log_sigma + 0.5 * ((y - mu) * math.exp(-log_sigma)) ** 2


@location_and_scale
def student(y, raw, nu=3.0):
    mu, log_sigma = raw
    return log_sigma + (nu + 1) / 2 * math.log1p(((y - mu) / math.exp(log_sigma)) ** 2 / nu)


@location_and_scale
def tobit(y, raw):
    return gaussian(y, raw) if y > 0 else -bj.math.norm_logcdf(-raw[0] / math.exp(raw[1]))


@bj.loss(outputs=("rate", "zero"), link=("log", "logit"))
def zero_inflated(y, raw):
    log_rate, zero = raw
    counted = bj.math.log_sigmoid(-zero) + y * log_rate - math.exp(log_rate) - math.lgamma(y + 1)
    return -(counted if y > 0 else np.logaddexp(counted, bj.math.log_sigmoid(zero)))


def fit(objective, y):
    """Train on the first 7,000 rows, and predict the others."""
    params = {"objective": objective, "num_leaves": 6}
    return bj.train(params, bj.Dataset(X[:7000], y[:7000]), 70).predict(X[7000:])


def explained(found, truth):
    return 1 - np.mean((found - truth[7000:]) ** 2) / truth.var()


@pytest.mark.parametrize("unit", [1e-3, 1e6])
def test_cauchy(unit):
    found = fit(cauchy.with_params(scale=0.3 * unit), unit * (CENTRE + 0.3 * CAUCHY))
    assert explained(found / unit, CENTRE) > 0.98


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1e-3, 1e6])
@pytest.mark.parametrize(
    ("objective", "y", "centre"),
    [
        (gaussian, CENTRE + SPREAD * NORMAL, CENTRE),
        (student, CENTRE + SPREAD * STUDENT, CENTRE),
        (tobit, np.maximum(0, CENTRE + 0.5 + SPREAD * NORMAL), CENTRE + 0.5),
    ],
    ids=["gaussian", "student", "tobit"],
)
def test_location_and_scale(objective, y, centre, unit):
    mu, sigma = fit(objective, unit * y).T / unit
    assert explained(mu, centre) > 0.97
    assert explained(np.log(sigma), np.log(SPREAD)) > 0.8


@pytest.mark.parametrize("unit", [3, 1e6])
def test_zero_inflated_poisson(unit):
    rng, chance = np.random.default_rng(1), bj.math.sigmoid(2 * X[:, 2] - 1)
    counts = rng.poisson(unit * np.exp(CENTRE / 2)) * (rng.random(8000) > chance)
    rate, zero = fit(zero_inflated, counts).T
    assert explained(np.log(rate / unit), CENTRE / 2) > 0.9
    assert explained(zero, chance) > 0.85
