"""Fitting all parameters of a declared distribution together, without the preset."""

import math

import numpy as np
import pytest
from scipy import stats

import boostjit as bj

X = np.random.default_rng(0).uniform(-1, 1, (8000, 3))
GEV_OPTIONS = {
    "outputs": ("mu", "sigma", "xi"),
    "link": ("identity", "log", "identity"),
    "init": {"xi": 0.1},
    "constant": ("xi",),
    "support": "real",
}


@bj.loss(**GEV_OPTIONS)
def gev(y, raw):
    mu, log_sigma, xi = raw
    t = 1 + xi * (y - mu) / math.exp(log_sigma)
    if t <= 0:
        return math.inf
    return log_sigma + (1 + 1 / xi) * math.log(t) + t ** (-1 / xi)


@bj.loss(**GEV_OPTIONS)
def clipped_gev(y, raw):
    mu, log_sigma, xi = raw
    t = max(1 + xi * (y - mu) / math.exp(log_sigma), 1e-10)
    return log_sigma + (1 + 1 / xi) * math.log(t) + t ** (-1 / xi)


def test_the_mean_of_a_normal_gets_the_trees_of_the_squared_error():
    rows = X[:1000]
    y = np.random.default_rng(1).normal(np.sin(3 * rows[:, 0]), np.exp(rows[:, 1]))
    data = bj.Dataset(rows, y)
    params = {"min_gain_to_split": 1e-12, "num_leaves": 4}
    mu, _ = bj.train(params | {"objective": "gaussian"}, data, 20).predict(rows).T
    np.testing.assert_allclose(mu, bj.train(params, data, 20).predict(rows), atol=1e-4)


LOCATION_AND_SCALE = {"outputs": ("mu", "scale"), "link": ("identity", "log"), "support": "real"}


@bj.loss(**LOCATION_AND_SCALE)
def laplace(y, raw):
    return raw[1] + abs(y - raw[0]) * math.exp(-raw[1])


@bj.loss(**LOCATION_AND_SCALE)
def cauchy(y, raw):
    return raw[1] + math.log1p(((y - raw[0]) * math.exp(-raw[1])) ** 2)


@pytest.mark.parametrize("density", [laplace, cauchy])
def test_a_location_without_hessians_is_learnt_where_the_scale_is_large(density):
    rng = np.random.default_rng(1)
    y = np.exp(3 * X[:, 0] + X[:, 1]) * (1 + rng.laplace(0, 0.05, len(X)))
    data = bj.Dataset(X[:3000], y[:3000], weight=rng.uniform(0.5, 2, 3000))
    location = bj.train({"objective": density}, data).predict(X[3000:])[:, 0]
    median = bj.train({"objective": "l1"}, data).predict(X[3000:])
    assert np.abs(location - y[3000:]).mean() < 1.25 * np.abs(median - y[3000:]).mean()


def test_noise_is_not_fitted_whatever_the_size_of_the_weights():
    y = np.random.default_rng(2).normal(X[:, 0], 1.0)
    for weight in (1e-3, 1e3):
        data = bj.Dataset(X[:2000], y[:2000], weight=np.full(2000, weight))
        mu, sigma = bj.train({"objective": "gaussian"}, data).predict(X[2000:]).T
        assert np.mean(np.abs(y[2000:] - mu) < 1.645 * sigma) == pytest.approx(0.9, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("params", [{}, {"preset": "accurate", "num_iterations": 200}])
def test_a_gev_recovers_its_shape_and_its_tail(params):
    truth = stats.genextreme(-0.3, 10 + 2 * X[:, 0], np.exp(0.3 * X[:, 1]))
    y = truth.rvs(random_state=3)
    mu, sigma, xi = bj.train({"objective": gev} | params, bj.Dataset(X, y)).predict(X).T
    assert xi[0] == pytest.approx(0.3, abs=0.03)
    ratio = stats.genextreme.ppf(0.999, -xi, mu, sigma) / truth.ppf(0.999)
    assert np.abs(ratio - 1).mean() < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("loss", [gev, clipped_gev])
@pytest.mark.parametrize("unit", [1e-3, 1e6])
def test_the_intercept_leaves_no_row_outside_the_support(loss, unit):
    """Without the features, these labels look bounded above, apart from a few."""
    rows = X[:5000]
    y = unit * stats.genextreme.rvs(-0.3, 10 * rows[:, 0], random_state=4)
    mu, sigma, xi = bj.train({"objective": loss}, bj.Dataset(rows, y)).predict(rows).T
    assert np.isfinite(stats.genextreme.logpdf(y, -xi, mu, sigma)).all()
    assert xi[0] == pytest.approx(0.3, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"support": "real"}, {"constant": "nu"}])
def test_degrees_of_freedom_return_from_their_plateau(options):
    @bj.loss(outputs=("mu", "sigma", "nu"), link=("identity", "log", "log"), **options)
    def student(y, raw):
        nu = math.exp(raw[2])
        z = (y - raw[0]) / math.exp(raw[1])
        normaliser = raw[1] + raw[2] / 2 + math.lgamma(nu / 2) - math.lgamma((nu + 1) / 2)
        return normaliser + (nu + 1) / 2 * math.log1p(z * z / nu)

    rows = X[:3000]
    # The labels alone have two modes and light tails, for which the best nu is infinite.
    y = 20 * np.sign(rows[:, 0]) + np.random.default_rng(5).standard_t(3, len(rows))
    model = bj.train({"objective": student, "num_leaves": 3}, bj.Dataset(rows, y), 150)
    assert np.median(model.predict(rows)[:, 2]) == pytest.approx(3, abs=1)
