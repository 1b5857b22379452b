"""Compiled derivatives against finite differences of the same source, run as plain Python."""

import functools
import math

import numpy as np
import pytest

import boostjit as bj

# Each is smooth almost everywhere for x and y between 0.1 and 0.9.
OPERATORS = """x + y; y - x; x * x * y; y / x; x / (x + y); -x * +x; x ** 2; x ** 3; x ** -2;
    x ** 1.5; y ** x; x ** x; 2 ** x; (x - 1) ** 5; x * x % y; x * (3 * x // y); abs(x - y) * x;
    max(x * x, y, 0.3); min(x * x, y); pow(x, y); float(x) * x; x * int(4 * x); x * round(4 * x);
    x * x * (x > y); x * float(x <= y); x * x if x < y or not x >= 0.5 else -x; x * (x != y)"""
MATH = """exp(x); expm1(x); exp2(x); log(x); log(x, 3); log(3, x + 1); log1p(x); log2(x); log10(x);
    sqrt(x); cbrt(x); sin(x); cos(x); tan(x); asin(x); acos(x); atan(x); atan2(x, y); atan2(y, -x);
    sinh(x); cosh(x); tanh(x); asinh(x); acosh(x + 1); atanh(x); erf(x); erfc(x); gamma(x);
    lgamma(x); fabs(x - y); pow(x, y); hypot(x, y); copysign(x, y - 0.5); fmod(x, y);
    floor(4 * x) * x; ceil(4 * x) * x; trunc(4 * x) * x; isnan(x) + x; isfinite(x) * x"""
NUMPY = """exp(x); expm1(x); exp2(x); log(x); log1p(x); log2(x); log10(x); sqrt(x); cbrt(-x);
    sin(x); cos(x); tan(x); arcsin(x); arccos(x); arctan(x); arctan2(x, y); sinh(x); cosh(x);
    tanh(x); arcsinh(x); arccosh(x + 1); arctanh(x); abs(x - y); fabs(x - y); power(x, y);
    float_power(y, x); square(x); reciprocal(x); hypot(x, y); maximum(x, y); minimum(x, y);
    fmax(x, y); fmin(x, y); logaddexp(x, y); logaddexp2(y, x); where(x > y, x * x, 1);
    clip(x, 0.3, 0.6); clip(x, y, None); clip(x, a_min=None, a_max=y); sign(x - y) * x; mod(x, y);
    heaviside(x - y, 0.5) * x; degrees(x); radians(x); negative(x); positive(x); add(x, y);
    subtract(y, x); multiply(x, x); divide(y, x); rint(4 * x) * x; greater(x, y) * x;
    sum(x * x); mean(x * x)"""
BJ_MATH = (
    "sigmoid(x); softplus(x); log_sigmoid(x); log_cosh(x); norm_cdf(x); norm_logcdf(x); lgamma(x)"
)


def expressions(text, prefix=""):
    return tuple(prefix + each.strip() for each in text.split(";"))


BATCHES = {
    "operators": expressions(OPERATORS),
    "math": expressions(MATH, "math."),
    "numpy": expressions(NUMPY, "np."),
    "bj.math": expressions(BJ_MATH, "bj.math."),
}


@functools.cache
def loss_of(batch):
    """Build one loss whose parameter `which` picks an expression, since each compile is slow.

    x is raw², so that the chain rule is tested with a second derivative that isn't 0.
    """
    source = "def f(y, raw, which=0):\n    x = raw * raw\n"
    source += "".join(f"    if which == {i}: return {each}\n" for i, each in enumerate(batch))
    namespace = {"math": math, "np": np, "bj": bj}
    exec(source + "    return 0.0", namespace)
    return bj.loss(namespace["f"])


def differences(function, y, raw, step):
    """Return the first and second derivatives by five-point central differences."""
    f = np.array(
        [[function(a, b + k * step) for a, b in zip(y, raw, strict=True)] for k in range(-2, 3)]
    )
    return np.array([[1, -8, 0, 8, -1] @ f / step, [-1, 16, -30, 16, -1] @ f / step**2]) / 12


def assert_derivatives(objective, seed):
    rng = np.random.default_rng(seed)
    y = rng.uniform(0.1, 0.9, 40)
    raw = np.sqrt(rng.uniform(0.1, 0.9, 40))
    coarse, fine = (differences(objective, y, raw, step) for step in (1e-3, 5e-4))
    # Skip the points near a kink, where the two step sizes disagree.
    is_smooth = np.isclose(coarse, fine, rtol=1e-5, atol=1e-5).all(axis=0)
    assert is_smooth.sum() > 30
    got = np.array(objective.grad_hess(y, raw))
    np.testing.assert_allclose(got[:, is_smooth], fine[:, is_smooth], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("batch", "expression"), [(name, each) for name, batch in BATCHES.items() for each in batch]
)
def test_operation(batch, expression):
    which = BATCHES[batch].index(expression)
    assert_derivatives(loss_of(BATCHES[batch]).with_params(which=which), which)


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(["x", "x", "y", "0.7"])
    forms = """{} + {}; {} - {}; {} * {}; {} / (2 + math.cos({})); max({}, {}); abs({} - 0.37);
        np.logaddexp({}, {}); math.tanh({}); bj.math.softplus({}); math.log1p(({}) ** 2);
        (1 + bj.math.sigmoid({})) ** math.sin({}); np.where(x > y, {}, {})"""
    parts = [f"({random_expression(rng, depth - 1)})" for _ in range(2)]
    return rng.choice(expressions(forms)).format(*parts)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in range(1, 9))]
)
def test_random_compositions(seed):
    rng = np.random.default_rng(seed)
    batch = tuple(random_expression(rng, 3) for _ in range(8))
    for which in range(len(batch)):
        assert_derivatives(loss_of(batch).with_params(which=which), which)


def test_at_a_kink_derivatives_are_those_to_the_right():
    batch = (
        "abs(raw)",
        "max(0, -raw)",
        "3 * raw if raw > 0 else -raw",
        "max(raw, 0) + math.log1p(math.exp(-abs(raw)))",
        "abs(raw) ** 1.5",
    )
    found = [loss_of(batch).grad_hess(0.0, 0.0, which=i) for i in range(len(batch))]
    np.testing.assert_allclose(np.squeeze(found), [(1, 0), (0, 0), (3, 0), (0.5, 0.25), (0, 0)])


def test_our_own_exp_and_log_match_numpy_over_the_whole_range():
    rng = np.random.default_rng(0)
    edges = [0.0, -1.0, 5e-324, 1e-310, 709.7, 710, -745, -746, np.inf, -np.inf, np.nan]
    sizes = rng.choice([-1, 1], 3000) * 10 ** rng.uniform(-300, 300, 3000)
    x = np.concatenate([edges, rng.uniform(-750, 750, 3000), rng.normal(size=3000), sizes])

    @bj.objective(outputs=2)
    def exp_and_log(y, raw):
        return (math.exp(y), math.expm1(y)), (math.log(y), math.log1p(y))

    with np.errstate(all="ignore"):
        expected = np.c_[np.exp(x), np.expm1(x), np.log(x), np.log1p(x)]
    got = np.hstack(exp_and_log.grad_hess(x, [0.0, 0.0]))
    np.testing.assert_allclose(got, expected, rtol=1e-15, atol=1e-323)
