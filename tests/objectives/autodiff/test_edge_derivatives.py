"""Derivatives where a loss is finite, but infinities, zeros or ties occur on the way to it."""

import functools
import math

import numpy as np
import pytest

import boostjit as bj
from boostjit.objectives.bound import LossError

# Losses of two outputs, a and b. In each, z is +∞ or −∞, with a scale that is being fitted.
THROUGH_INFINITY = (
    "bj.math.sigmoid(z)",
    "bj.math.norm_cdf(z)",
    "bj.math.norm_logcdf(abs(z))",
    "bj.math.log_sigmoid(abs(z))",
    "bj.math.softplus(-abs(z))",
    "math.erf(z) + math.erfc(z / 2)",
    "math.tanh(z) + math.atan(z) + math.atan2(a, abs(z))",
    "1 / (1 + np.exp(-z))",
    "np.exp(-np.exp(z)) + np.expm1(-z * z)",
    "np.logaddexp(-abs(z), a * b)",
    "bj.math.logsumexp((-abs(z), a, b))",
    "np.clip(z, -3, 3) * max(min(z, b), -a)",
    "z / 2 if -math.inf < z < math.inf else a",
    "a if z >= math.inf or z <= -math.inf else 0.0",
    "(1 + z * z) ** -1.5 + 0.5 ** abs(z) + bj.math.sigmoid(a) ** abs(y)",
    "a / math.sqrt(abs(z)) + 1 / math.hypot(z, b)",
    "np.where(np.isfinite(z), z * z, b)",
    # Finite values whose squares overflow, and values that overflow or underflow.
    "bj.math.sigmoid((1e300 - a) / math.exp(b))",
    "np.exp(-np.exp(400 + a)) + 1 / (1 + np.exp(800 + b))",
    "np.exp(np.log(max(a - 5, 0.0)) * 2)",
    # Branches that are NaN, but unused.
    "np.where(a > 5, np.sqrt(a - 5), b)",
    "max(b, np.sqrt(a - 5)) + min(a, np.log(b - 5))",
)

# Losses at a = b = 0, with their right-hand gradient and hessian with respect to a.
AT_ZERO = {
    "math.sqrt(a**2)": (1, 0),
    "(9 * a * a) ** 0.5": (3, 0),
    "math.hypot(2 * a, b)": (2, 0),
    "np.sqrt(np.sum(np.square(raw)))": (1, 0),
    "math.sqrt(2 - 2 * math.cos(a))": (1, 0),
    "math.acos(math.cos(a))": (1, 0),
    "math.asin(-math.cos(a))": (1, 0),
    "math.acosh(1 + 2 * a * a)": (2, 0),
    "math.sqrt(a**2) ** 2": (0, 2),
    "math.sqrt(b * b) + math.sqrt(abs(b)) + b**1.5 + 3 * a": (3, 0),
    "0.0 ** (a + 1) + a**0 + a**1": (1, 0),
    "max(0.0, a * a) + abs(-a * a) - min(0.0, -a * a)": (0, 6),
    "np.maximum(0.0, a * a) + np.fmax(0.0, a * a) + np.clip(a * a, 0, 1)": (0, 6),
    "np.heaviside(a, 0.5) * a": (1, 0),
    # An infinite derivative counts as 0. Rounding gives one where a cosine comes out as exactly 1.
    "math.sqrt(abs(a)) + math.acos(1 - 1e-17 * a)": (0, 0),
    # The formula that applies to the right is 0/0 at the point itself.
    "math.sin(a) / a if abs(a) > 0 else 1.0": (0, -1 / 3),
    "math.expm1(2 * a) / a if a > 0 else 2.0": (2, 8 / 3),
    "a**3 / math.hypot(a, b) if math.hypot(a, b) > 0 else 0.0": (0, 2),
    "math.atan2(b, a) + a": (1, 0),
}


@functools.cache
def loss_of(batch):
    """Build one loss whose parameter `which` picks an expression, since each compile is slow."""
    source = "def f(y, raw, cut, which=0):\n    a, b = raw\n    y = cut * math.inf\n"
    source += "    z = (y - a) / math.exp(b)\n"
    source += "".join(f"    if which == {i}: return {each}\n" for i, each in enumerate(batch))
    namespace = {"math": math, "np": np, "bj": bj}
    exec(source + "    return 0.0", namespace)
    return bj.loss(namespace["f"], outputs=2)


def differences(function, raw, step=1e-4):
    """Return each output's first and second derivative, by central differences."""
    with np.errstate(all="ignore"):
        below = np.array([function(raw - shift) for shift in step * np.eye(len(raw))])
        above = np.array([function(raw + shift) for shift in step * np.eye(len(raw))])
        return (above - below) / (2 * step), (above - 2 * function(raw) + below) / step**2


@pytest.mark.parametrize("expression", THROUGH_INFINITY)
def test_infinite_intermediate_values(expression):
    loss = loss_of(THROUGH_INFINITY).with_params(which=THROUGH_INFINITY.index(expression))
    raw = np.array([0.3, 0.8])
    for cut in (-1.0, 1.0):
        expected = differences(lambda scores, cut=cut: loss(0.0, tuple(scores), cut), raw)
        found = np.squeeze(loss.grad_hess(0.0, raw, cut=cut))
        np.testing.assert_allclose(found, expected, atol=1e-6, equal_nan=False)


@pytest.mark.parametrize("expression", AT_ZERO)
def test_right_hand_derivatives_at_zero(expression):
    loss = loss_of(tuple(AT_ZERO)).with_params(which=list(AT_ZERO).index(expression))
    grad, hess = loss.grad_hess(0.0, [0.0, 0.0], cut=1.0)
    np.testing.assert_allclose((grad[0, 0], hess[0, 0]), AT_ZERO[expression], atol=1e-4)


@pytest.mark.parametrize("expression", ["math.sqrt(a**2)", "(9 * a * a) ** 0.5"])
def test_the_root_of_a_square_has_no_hessian_from_rounding(expression):
    loss = loss_of(tuple(AT_ZERO)).with_params(which=list(AT_ZERO).index(expression))
    raw = np.random.default_rng(0).standard_cauchy((2000, 2))
    assert not loss.grad_hess(0.0, raw, cut=1.0)[1].any()


@pytest.mark.parametrize("cdf", [bj.math.sigmoid, bj.math.norm_cdf])
def test_ordinal_regression_with_infinite_cut_points_trains_as_with_branches(cdf):
    cuts = np.array([-np.inf, -1.0, 0.0, 1.0, np.inf])

    @bj.loss(outputs=("location", "scale"), link=("identity", "log"))
    def ordinal(y, raw, branches=False):
        scale = math.exp(raw[1])
        upper = 1.0 if branches and y == 3 else cdf((cuts[int(y) + 1] - raw[0]) / scale)
        lower = 0.0 if branches and y == 0 else cdf((cuts[int(y)] - raw[0]) / scale)
        return -math.log(upper - lower)

    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    data = bj.Dataset(X, np.digitize(X[:, 0] + rng.normal(size=1000), cuts[1:-1]))
    infinite, branched = (
        bj.train({"objective": ordinal.with_params(branches=branches)}, data, 10).predict(X)
        for branches in (False, True)
    )
    np.testing.assert_array_equal(infinite, branched)
    assert np.corrcoef(infinite[:, 0], X[:, 0])[0, 1] > 0.9


def test_a_loss_that_is_itself_infinite_is_still_an_error():
    @bj.loss
    def log_of_zero(y, raw):
        return (raw - y) ** 2 - np.log(raw * raw)

    data = bj.Dataset(np.arange(50.0)[:, None], np.arange(50.0))
    with pytest.raises(LossError, match="gradient of nan"):
        bj.train({"objective": log_of_zero, "boost_from_average": False}, data, 1)
