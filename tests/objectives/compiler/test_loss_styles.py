"""One loss, written in many styles of Python, compiles to the same derivatives."""

import dataclasses
import functools
import math

import numba
import numpy as np
import pytest
from scipy import special

import boostjit as bj

slow = pytest.mark.slow
Y = np.array([0.0, 1.0, 2.0])
RAW = np.array([0.3, 1.7, -0.4])
SCORES = np.array([[0.3, 0.1, 0.9], [1.7, 0.2, 0.3], [-0.4, 0.5, 1.0]])
COSTS = [[3, 0], [3, 0], [3.0, 0]]


def power(x, factor=1, *, exponent=2):
    return factor * abs(x) ** exponent


@numba.njit("f8(f8)")
def jitted(x):
    return 3 * x * x


def with_loops(y, raw):
    total = 0
    count = 0
    while count < 1:
        count += 1
        for _ in range(3):
            total += (raw - y) ** 2
    return total


def with_inner_function(y, raw):
    def square(x):
        return x * x

    raw -= y
    return 3 * square(raw)


def with_many_parameters(y, raw, kind="square", on=True, shift=None, count=3, terms=(1, 0)):
    error = raw - y if shift is None else raw - y - shift
    return sum([terms[0] * error**2 for _ in range(count)]) if on and kind == "square" else 0.0


@dataclasses.dataclass
class Cost:
    factor: float
    exponent = 2

    def __call__(self, y, raw):
        return self.factor * self.square(raw - y)

    def square(self, x):
        return x**self.exponent

    def closure(self):
        return lambda y, raw: self.factor * (raw - y) ** 2


def from_exec():
    namespace = {}
    exec("from math import pow\ndef f(y, raw): return 3 * pow(raw - y, 2)", namespace)
    return namespace["f"]


tripled = functools.partial(power, factor=3)
by_numba = numba.vectorize(lambda x: 3 * x * x)
by_numpy = np.vectorize(lambda x: x)
# Each of these is 3·(raw − y)².
THREE_SQUARES = [
    with_loops,
    lambda y, raw: power(raw - y, 2) + power(raw - y, exponent=2),
    lambda y, raw: jitted(raw - y),
    lambda y, raw: COSTS[int(y)][0] * (raw - y) ** 2,
    from_exec(),
    Cost(3),
    functools.partial(lambda y, raw, k: k * (raw - y) ** 2, k=3),
    pytest.param(with_inner_function, marks=slow),
    pytest.param(with_many_parameters, marks=slow),
    pytest.param(Cost(3).__call__, marks=slow),
    pytest.param(Cost(3).closure(), marks=slow),
    pytest.param(lambda y, raw: 3 * (raw - y) ** Cost.exponent, marks=slow),
    pytest.param(lambda y, raw: tripled(raw - y), marks=slow),
    pytest.param(lambda y, raw: by_numba(by_numpy(raw - y)), marks=slow),
    pytest.param(numba.njit(lambda y, raw: 3 * (raw - y) ** 2), marks=slow),
    pytest.param(lambda y, raw: 3 * (raw - y) ** 2 + np.finfo(float).eps, marks=slow),
    pytest.param(lambda y, raw: np.sum(np.ones(3) * (raw - y) ** 2), marks=slow),
    pytest.param(lambda y, raw: max([3 * (raw - y) ** 2, 0]), marks=slow),
    pytest.param(lambda y, raw: 3 * bj.objectives.regression_l1(y, raw) ** 2, marks=slow),
]


@pytest.mark.parametrize("function", THREE_SQUARES)
def test_three_times_the_square(function):
    np.testing.assert_allclose(bj.loss(function).grad_hess(Y, RAW), [6 * (RAW - Y), [6] * 3])


def with_arrays(y, raw):
    z = np.array(raw)
    p = alias = np.exp(z - z.max())
    p /= p.sum()
    return -np.dot(np.log(alias), np.arange(3) == y)


def with_assignment(y, raw):
    z = np.asarray(raw).copy()
    z[int(y)] = -math.inf
    rest = np.where(z > -math.inf, np.exp(np.array(raw) - raw[int(y)]), 0)
    return math.log1p(np.cumsum(rest)[-1])


def with_unpacking(y, raw):
    a, b, c = np.exp(raw)
    return -math.log(np.array([a, b, c])[int(y)] / (a + b + c))


# Each of these is the softmax log loss.
SOFTMAXES = [
    lambda y, raw: math.log(sum([math.exp(score) for score in raw])) - raw[int(y)],
    lambda y, raw: np.log(np.sum(np.exp(raw))) - raw[int(y)],
    pytest.param(with_arrays, marks=slow),
    pytest.param(with_assignment, marks=slow),
    pytest.param(with_unpacking, marks=slow),
    pytest.param(lambda y, raw: bj.math.logsumexp(np.array(raw) - raw[int(y)]), marks=slow),
    pytest.param(
        lambda y, raw: np.log(3 * np.array([np.exp(s) for s in raw]).mean()) - raw[int(y)],
        marks=slow,
    ),
    pytest.param(
        lambda y, raw: np.log(sum(np.exp(raw)[1:]) + np.exp(raw[0])) - raw[int(y)], marks=slow
    ),
    pytest.param(
        lambda y, raw: bj.math.logsumexp(raw) - raw[int(y)] + max(raw) - raw[np.argmax(raw)],
        marks=slow,
    ),
]


@pytest.mark.parametrize("function", SOFTMAXES)
def test_softmax(function):
    p = special.softmax(SCORES, axis=1)
    got = bj.loss(function, outputs="classes").grad_hess(Y, SCORES)
    np.testing.assert_allclose(got, [p - np.eye(3), p * (1 - p)])


@slow
def test_hand_written_derivatives_as_arrays():
    @bj.objective(outputs="classes")
    def softmax(y, raw):
        p = np.exp(raw) / np.sum(np.exp(raw))
        return p - (np.arange(len(p)) == y), p * (1 - p)

    p = special.softmax(SCORES, axis=1)
    np.testing.assert_allclose(softmax.grad_hess(Y, SCORES), [p - np.eye(3), p * (1 - p)])


@slow
def test_arrays_of_different_lengths_are_an_error():
    with pytest.raises(ValueError, match="differ in length"):
        bj.loss(lambda y, raw: np.sum(np.ones(2) * np.exp(raw)), outputs=3).grad_hess(Y, SCORES)


@slow
def test_print_shows_the_score(capsys):
    bj.loss(lambda y, raw: print(raw) or raw).grad_hess(0.0, 1.5)
    assert capsys.readouterr().out == "1.5\n"


def test_a_loss_stays_a_plain_function():
    late = bj.loss(lambda y, raw, k=10.0: k * (y - raw))
    assert late(3, 1) == 20
    assert late(3, 1, 2) == 4
    assert late(3, 1, k=4) == 8
    assert late.with_params(k=5)(3, 1) == 10
    assert late.params == {"k": 10.0}
