"""Losses on which plain Newton boosting wanders, oscillates or stalls."""

import math

import numpy as np
import pytest
from scipy import stats

import boostjit as bj

NUM_ROWS = 2000
rng = np.random.default_rng(0)
X = rng.normal(size=(NUM_ROWS, 4))
Y = 2 * X[:, 0] + X[:, 1] ** 2 + rng.normal(size=NUM_ROWS)


@bj.loss
def circular(y, raw, period=2 * math.pi):
    return 1 - math.cos(2 * math.pi * (raw - y) / period)


@bj.objective
def absolute_error(y, raw):
    return np.sign(raw - y), 1.0


@bj.loss(outputs=("location", "log_scale", "xi"))
def extreme_value(y, raw):
    location, log_scale, xi = raw
    z = (y - location) / math.exp(log_scale)
    if abs(xi) < 1e-6:
        return log_scale + z + math.exp(-z)
    t = 1 + xi * z
    if t <= 0:
        return 1e6
    return log_scale + (1 + 1 / xi) * math.log(t) + t ** (-1 / xi)


@pytest.mark.parametrize("period", [2 * math.pi, 24.0, 360.0])
@pytest.mark.parametrize("angle", [Y, np.arctan2(X[:, 0], X[:, 1])], ids=["noisy", "exact"])
def test_a_periodic_loss_stays_near_the_labels(angle, period):
    label = np.angle(np.exp(1j * angle)) * period / (2 * math.pi)
    model = bj.train({"objective": circular.with_params(period=period)}, bj.Dataset(X, label))
    predictions = model.predict(X)
    assert np.abs(predictions).max() < 1.25 * period
    assert np.cos(2 * math.pi * (predictions - label) / period).mean() > 0.6


@pytest.mark.parametrize("xi", [-0.2, 0.2])
def test_an_output_behind_a_branch_for_zero_is_learnt(xi):
    label = stats.genextreme.rvs(-xi, size=NUM_ROWS, random_state=1)
    model = bj.train({"objective": extreme_value, "num_leaves": 2}, bj.Dataset(X, label), 5)
    assert model.predict(X)[:, 2].mean() == pytest.approx(xi, abs=0.05)


def test_such_an_output_is_named_if_there_is_no_intercept():
    params = {"objective": extreme_value, "boost_from_average": False}
    with pytest.warns(UserWarning, match=r"Output 2 \('xi'\)"):
        bj.train(params, bj.Dataset(X, Y), 5)


def test_a_squared_output_is_learnt():
    @bj.loss(outputs=2)
    def normal(y, raw):
        variance = 0.1 + raw[1] ** 2
        return math.log(variance) + (y - raw[0]) ** 2 / variance

    model = bj.train({"objective": normal, "learning_rate": 0.01}, bj.Dataset(X, Y), 1)
    assert 0.1 + np.mean(model.predict(X)[:, 1] ** 2) == pytest.approx(Y.var(), rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("objective", "scale"),
    [
        (bj.objective(lambda y, raw: (30 * (raw - y), 1.0)), 1.0),
        (absolute_error, 1e-3),
        (absolute_error, 1e5),
        (bj.objective(lambda y, raw: (min(max(raw - y, -1.0), 1.0), 1.0)), 1e5),
        (bj.loss(lambda y, raw: 1e-6 * math.sqrt(1 + ((raw - y) / 1e-3) ** 2)), 4e-3),
    ],
    ids=["square", "absolute, tiny", "absolute, large", "Huber, large", "pseudo-Huber, tiny"],
)
def test_hessians_of_the_wrong_size_are_not_trusted(objective, scale):
    model = bj.train({"objective": objective}, bj.Dataset(X, scale * Y))
    assert np.sqrt(np.mean((model.predict(X) / scale - Y) ** 2)) < 1  # the noise is 1


@pytest.mark.parametrize("label", [Y, np.maximum(Y - 2, 0)], ids=["continuous", "mostly zero"])
def test_a_workable_hand_written_hessian_is_trusted(label):
    data = bj.Dataset(X, label)
    auto = bj.train({"objective": absolute_error}, data, 10)
    newton = bj.train({"objective": absolute_error, "leaf_step": "newton"}, data, 10)
    np.testing.assert_array_equal(auto.predict(X), newton.predict(X))
