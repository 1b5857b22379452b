"""Compiled code means what the Python does: called losses, integers and booleans."""

import functools
import math
import types

import numpy as np
import pytest

import boostjit as bj

slow = pytest.mark.slow
rng = np.random.default_rng(0)
X = rng.normal(size=(2000, 4))
Y = 2 * X[:, 0] + X[:, 1] ** 2 + rng.normal(size=2000)

low = bj.objectives.quantile.with_params(alpha=0.1)
high = bj.objectives.quantile.with_params(alpha=0.8)
partial_low = functools.partial(low)
settings = types.SimpleNamespace(low=low)
scaled = bj.loss(lambda y, raw, w=(1.0, 1.0), *, k=1: k * w[1] * raw)
twelvefold = scaled.with_params(w=[3.0, 4.0], k=3)
within = bj.metric(lambda y, prediction, width=1.0: abs(y - prediction) < width)
within_three = within.with_params(width=3.0)
nested = bj.loss(lambda y, raw, k=1.0: k * low(y, raw)).with_params(k=2.0)

DIGITS = 2
THREE = 3
ZERO = 0
HUGE = 10**20
TENTH = np.float32(0.1)
TABLE = np.arange(10.0)


def gradient(function, y=3.0):
    return bj.loss(function).grad_hess(y, 1.0)[0][0]


def test_a_called_loss_keeps_its_parameters():
    model = bj.train({"objective": bj.loss(lambda y, raw: low(y, raw))}, bj.Dataset(X, Y))
    assert (model.predict(X) > Y).mean() == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda y, raw: low(y, raw) + high(y, raw), -0.9),
        (lambda y, raw: twelvefold(y, raw), 12),
        (low, -0.1),
        pytest.param(partial_low, -0.1, marks=slow),
        pytest.param(lambda y, raw: partial_low(y, raw), -0.1, marks=slow),
        pytest.param(lambda y, raw: settings.low(y, raw), -0.1, marks=slow),
        pytest.param(lambda y, raw: nested(y, raw), -0.2, marks=slow),
        pytest.param(lambda y, raw: low(y, raw, alpha=0.3), -0.3, marks=slow),
        pytest.param(lambda y, raw: twelvefold(y, raw, k=1), 4, marks=slow),
    ],
)
def test_every_way_to_reach_a_loss_keeps_its_parameters(function, expected):
    assert gradient(function) == pytest.approx(expected)


@pytest.mark.parametrize(
    "metric", [bj.metric(lambda y, p: within_three(y, p)), bj.metric(within_three)]
)
def test_a_called_metric_keeps_its_parameters(metric):
    data = bj.Dataset(X, Y)
    model = bj.train({}, data, 2, valid_sets=[data], feval=metric)
    expected = (abs(Y - model.predict(X)) < 3).mean()
    assert model.best_score["training"]["lambda"] == pytest.approx(expected)


def test_losses_that_call_other_parameter_values_differ():
    def calling(inner):
        return bj.loss(lambda y, raw: inner(y, raw))

    assert calling(low) != calling(high)
    assert calling(low) == calling(bj.objectives.quantile.with_params(alpha=0.1))


def test_a_negative_power_of_an_integer_trains_as_a_floats_does():
    def predictions(function):
        return bj.train({"objective": bj.loss(function)}, bj.Dataset(X, Y), 5).predict(X)

    got = predictions(lambda y, raw: (y - raw) ** 2 + 10**-DIGITS * 100 * (raw - 10) ** 2)
    np.testing.assert_allclose(got, predictions(lambda y, raw: (y - raw) ** 2 + (raw - 10) ** 2))


def halved(times):
    return 2**-times


def with_in_place_power(y, raw):
    factor = 10
    factor **= -THREE
    return factor * raw


# Each is linear in `raw`, so that its gradient is its value at 1.
LINEAR = [
    lambda y, raw: (10**20 + HUGE + 2 ** (35 * DIGITS)) * raw,
    lambda y, raw: sum([2**-k * raw for k in range(4)]),
    lambda y, raw: TABLE[2 ** int(y)] * raw,
    lambda y, raw: (math.cbrt(y) + math.fmod(-y, 2) + math.isclose(y, 3.1, abs_tol=0.2)) * raw,
    *(
        pytest.param(function, marks=slow)
        for function in [
            with_in_place_power,
            lambda y, raw: pow(10, -DIGITS) * raw,
            lambda y, raw: halved(int(y)) * raw,
            lambda y, raw: 10 ** -round(y) * raw,
            lambda y, raw: 10 ** (10 * math.floor(y)) * raw,
            lambda y, raw: 2 ** -(y > 0) * raw,
            lambda y, raw, k=3: TABLE[k] * 10**-k * raw,
            lambda y, raw: sum([raw for _ in range(2**THREE)]),
            lambda y, raw: (-7 // DIGITS + -7 % THREE + 7 % -THREE + -y // 2) * raw,
            lambda y, raw: (round(2.5) + round(y / 2) + round(y / 7, 2)) * raw,
            lambda y, raw: ((y > 0) + (y > 1) - (y > 5) + True) * raw,
            lambda y, raw: max(raw, math.nan) + min(raw, math.nan) + max(y, math.nan) * raw,
            lambda y, raw: TENTH * raw,
            lambda y, raw: (min(raw, 0.5) // 0.1 + min(raw, 0.5) % 0.1) * raw,
            lambda y, raw: math.fmod(min(raw, -0.5), 0.1) * raw,
        ]
    ),
]


@pytest.mark.parametrize("function", LINEAR)
def test_arithmetic_is_pythons(function):
    assert gradient(function) == pytest.approx(function(3.0, 1.0))


def test_an_integer_division_by_zero_raises():
    with pytest.raises(ValueError, match="ZeroDivisionError"):
        gradient(lambda y, raw: (THREE // ZERO) * raw)


@slow
def test_a_negative_power_beside_a_power_that_is_an_index_raises():
    with pytest.raises(ValueError, match=r"write the base as a float"):
        gradient(lambda y, raw: TABLE[2 ** int(y)] * 10**-DIGITS * raw)


@slow
def test_functions_of_arrays_have_the_same_arithmetic():
    grouped = bj.group_objective(lambda y, raw: (10**-DIGITS * (raw - y), np.ones_like(y)))
    assert grouped.grad_hess([1.0], [0.0])[0] == pytest.approx(-0.01)
    assert bj.jit(lambda x: 10**-DIGITS * x)(1.0) == pytest.approx(0.01)
