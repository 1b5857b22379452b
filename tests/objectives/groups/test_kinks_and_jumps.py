"""Group losses on which no plain gradient step lowers the value, so that training would stall."""

import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit

import boostjit as bj
from boostjit.gbdt import bundle

rng = np.random.default_rng(0)
X = rng.normal(size=(2000, 5))
Y = X[:, 0] + np.sin(2 * X[:, 1]) + rng.normal(size=len(X)) / 2
MINORITY = X[:, 0] + X[:, 2] < -0.5


def fit(loss, y, params=None, **per_row):
    params = {"objective": loss, "num_leaves": 8} | (params or {})
    return bj.train(params, bj.Dataset(X, y, **per_row), 50).predict(X)


@bj.group_loss(link="logit")
def parity(y, raw, minority, strength=1.0):
    p = expit(raw)
    gap = p[minority].mean() - p[~minority].mean()
    return np.mean(np.logaddexp(0, raw) - y * raw) + strength * abs(gap)


@bj.group_loss
def error_and_bias(y, raw):
    return np.abs(y - raw).mean() + 3 * abs(np.mean(y - raw))


@pytest.mark.parametrize("params", [{}, {"bagging_fraction": 0.5, "lambda_l2": 10}])
@pytest.mark.parametrize("strength", [1, 10])
def test_an_absolute_gap_is_closed_and_the_rest_is_learnt(strength, params):
    p = fit(parity.with_params(strength=strength), Y > 0, params, extra={"minority": MINORITY})
    assert abs(p[MINORITY].mean() - p[~MINORITY].mean()) < 0.005
    assert np.mean((p > 0.5) == (Y > 0)) > 0.75


@pytest.mark.parametrize("unit", [1e-5, 1e5])
def test_an_absolute_bias_without_hessians(unit):
    error = Y - fit(error_and_bias, unit * Y) / unit
    assert np.abs(error).mean() < 1.1 * np.abs(Y - fit("l1", Y)).mean()
    assert abs(error.mean()) < 0.005


@pytest.mark.slow
def test_the_worse_of_two_classes_when_they_start_tied():
    @bj.group_loss(link="logit")
    def worst(y, raw):
        losses = np.logaddexp(0, raw) - y * raw
        return max(losses[y == 0].mean(), losses[y == 1].mean())

    is_right = (fit(worst, Y > 1) > 0.5) == (Y > 1)
    assert min(is_right[Y > 1].mean(), is_right[Y <= 1].mean()) > 0.85


@pytest.mark.slow
def test_pairs_weighted_by_their_current_ranks():
    @bj.group_loss
    def lambda_loss(y, raw):
        discount = 1 / np.log2(2 + np.argsort(np.argsort(-raw)))
        change = np.maximum(y[:, None] - y, 0) * np.abs(discount[:, None] - discount)
        return np.sum(change * np.logaddexp(0, raw - raw[:, None]))

    assert np.corrcoef(Y, fit(lambda_loss, Y, group=[20] * 100))[0, 1] > 0.85


@pytest.mark.slow
def test_the_mean_beyond_a_quantile_of_tied_errors():
    @bj.group_loss
    def tail(y, raw):
        error = np.abs(y - raw)
        return error[error >= np.quantile(error, 0.8)].mean()

    assert np.corrcoef(Y, fit(tail, np.round(Y), group=[20] * 100))[0, 1] > 0.85


@pytest.mark.parametrize("seed", range(10))
def test_the_mix_of_planes_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    planes = rng.normal(size=(8, 1 + seed))
    linear = rng.exponential(size=8)

    def value(x):
        return np.sum((x @ planes) ** 2) / 2 + linear @ x

    sums_to_1 = {"type": "eq", "fun": lambda x: x.sum() - 1}
    best = optimize.minimize(value, np.ones(8) / 8, bounds=[(0, 1)] * 8, constraints=sums_to_1)
    shares = bundle._minimise_on_simplex(planes @ planes.T, linear)
    assert shares.min() >= 0
    assert shares.sum() == pytest.approx(1)
    assert value(shares) <= best.fun + 1e-6
