"""Rows that sampling leaves out stay inside a support that moves with the scores."""

import numpy as np
import pytest
from scipy import stats

import boostjit as bj

X = np.random.default_rng(0).normal(size=(600, 3))
LOCATION = np.tanh(X[:, 0])


@bj.loss(outputs=("mu", "sigma", "xi"), init={"xi": 0.1})
def by_hand(y, raw):
    mu, log_sigma, xi = raw
    t = 1 + xi * (y - mu) / np.exp(log_sigma)
    return log_sigma + (1 + 1 / xi) * np.log(t) + t ** (-1 / xi)


@bj.loss(outputs=("mu", "sigma", "xi"))
def from_scipy(y, raw):
    return -stats.genextreme.logpdf(y, -raw[2], raw[0], np.exp(raw[1]))


@pytest.mark.slow
@pytest.mark.parametrize("loss", [by_hand, from_scipy])
@pytest.mark.parametrize("xi", [-0.3, 0.3])
@pytest.mark.parametrize(
    "sampling", [{"bagging_fraction": 0.5, "bagging_freq": 1}, {"data_sample_strategy": "goss"}]
)
def test_a_gev_keeps_all_training_rows_in_its_support(loss, xi, sampling):
    y = stats.genextreme.rvs(-xi, LOCATION, 0.5, random_state=1)
    params = {"objective": loss, "num_leaves": 8, "num_threads": 1, **sampling}
    mu, log_sigma, shape = bj.train(params, bj.Dataset(X, y), 50).predict(X).T
    assert np.isfinite(stats.genextreme.logpdf(y, -shape, mu, np.exp(log_sigma))).all()
    assert np.corrcoef(mu, LOCATION)[0, 1] > 0.9
