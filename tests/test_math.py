"""bj.math against 400-digit decimals and SciPy: in Python, compiled, and differentiated."""

import decimal

import numpy as np
import pytest
from scipy import special, stats

import boostjit as bj

POINTS = np.array([-700, -300, -40, -8.1, -7.9, -1, -1e-9, 0, 1e-9, 0.3, 1.1, 8, 40, 300, 700])
FORMULAS = {
    "sigmoid": lambda x: 1 / (1 + (-x).exp()),
    "softplus": lambda x: (1 + x.exp()).ln(),
    "log_sigmoid": lambda x: -(1 + (-x).exp()).ln(),
    "log_cosh": lambda x: ((x.exp() + (-x).exp()) / 2).ln(),
}


def exact(formula):
    """Return the values and both derivatives at POINTS, by differences of 400-digit decimals."""
    rows = []
    with decimal.localcontext(prec=400):
        step = decimal.Decimal("1e-30")
        for x in map(decimal.Decimal, POINTS):
            low, mid, high = map(formula, (x - step, x, x + step))
            rows.append([mid, (high - low) / (2 * step), (high - 2 * mid + low) / step**2])
    return np.array(rows, float).T


def compiled(function, points):
    """Return the values and both derivatives that compiled code computes."""
    values = bj.objective(lambda y, raw: (function(raw), 1.0)).grad_hess(0, points)[0]
    return values, *bj.loss(lambda y, raw: function(raw)).grad_hess(0, points)


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMULAS)
def test_accurate_out_to_700(name):
    function = getattr(bj.math, name)
    expected = exact(FORMULAS[name])
    np.testing.assert_allclose(function(POINTS), expected[0], rtol=1e-13)
    np.testing.assert_allclose([function(x) for x in POINTS.tolist()], expected[0], rtol=1e-13)
    values, first, second = compiled(function, POINTS)
    np.testing.assert_allclose([values, first], expected[:2], rtol=1e-13, atol=1e-320)
    # sigmoid″ is p·q·(q − p), which cancels near 0.
    away = np.abs(POINTS) > 1e-3
    np.testing.assert_allclose(second[away], expected[2][away], rtol=1e-12, atol=1e-320)
    np.testing.assert_allclose(second, expected[2], atol=1e-15)


def test_normal_distribution():
    density = stats.norm.pdf(POINTS)
    expected = special.ndtr(POINTS), density, -POINTS * density
    np.testing.assert_allclose(bj.math.norm_cdf(POINTS), expected[0], rtol=1e-12)
    np.testing.assert_allclose(compiled(bj.math.norm_cdf, POINTS), expected, rtol=1e-12)


def test_normal_log_distribution():
    hazard = np.sqrt(2 / np.pi) / special.erfcx(-POINTS / np.sqrt(2))
    expected = special.log_ndtr(POINTS), hazard, -hazard * (hazard + POINTS)
    np.testing.assert_allclose(bj.math.norm_logcdf(POINTS), expected[0], rtol=1e-12)
    np.testing.assert_allclose(compiled(bj.math.norm_logcdf, POINTS), expected, rtol=1e-9)


def test_lgamma():
    x = np.array([-700.5, -2.3, -0.5, 1e-9, 0.5, 1.0, 3.7, 40, 700])
    trigamma = np.where(
        x > 0,
        special.polygamma(1, np.abs(x)),
        (np.pi / np.sin(np.pi * x)) ** 2 - special.polygamma(1, 1 + np.abs(x)),
    )
    expected = special.gammaln(x), special.digamma(x), trigamma
    np.testing.assert_allclose(bj.math.lgamma(x), expected[0], rtol=1e-13)
    np.testing.assert_allclose(compiled(bj.math.lgamma, x), expected, rtol=1e-11)


def test_logsumexp():
    raw = np.array([[700.0, -700, 0], [-700, -700, -700], [700, 700, 699], [0.1, 0.2, 0.3]])
    p = special.softmax(raw, axis=1)
    np.testing.assert_allclose(bj.math.logsumexp(raw.T), special.logsumexp(raw, axis=1))
    derivatives = bj.loss(lambda y, raw: bj.math.logsumexp(raw), outputs=3).grad_hess(0, raw)
    np.testing.assert_allclose(derivatives, [p, p * (1 - p)], rtol=1e-12, atol=1e-300)


@pytest.mark.slow
def test_compiled_on_arrays():
    got = bj.jit(lambda x: bj.math.softplus(x))(POINTS.reshape(3, 5))
    np.testing.assert_allclose(got, np.logaddexp(0, POINTS).reshape(3, 5), rtol=1e-13)
