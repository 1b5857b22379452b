"""The derivatives of special functions and distributions, against differences of SciPy's own."""

import numpy as np
import pytest
from scipy import special, stats

import boostjit as bj
from boostjit._jit.decorators import compile_lazily
from boostjit.objectives.autodiff import primitives

slow = pytest.mark.slow

# Each takes three positive numbers.
FUNCTIONS = {
    "gammainc": lambda a, b, c: special.gammainc(a, b) + special.gammaincc(b * c, 3 * a),
    "betainc": lambda a, b, c: special.betainc(a, b, c / (1 + c)),
    "stdtr": lambda a, b, c: special.stdtr(a, b - c),
    "gamma": lambda a, b, c: special.betaln(a, 90 * b) + special.psi(c) + special.polygamma(1, a),
    "normal": lambda a, b, c: special.ndtri(a / (a + b)) + special.erfcx(3 * c - 2),
    "bessel": lambda a, b, c: np.log(special.i0e(12 * a) * special.i1(b) * special.ive(a, 12 * c)),
    "divergences": lambda a, b, c: special.kl_div(a, b) + special.pseudo_huber(c, a - b),
    "boxcox": lambda a, b, c: special.boxcox(a, b - c) + special.logit(a / (a + c)),
    "censored t": lambda a, b, c: stats.t.logsf(40.0, a, b, c),
    "censored gamma": lambda a, b, c: stats.gamma.logsf(90.0, a, loc=-b, scale=1 + c),
    "censored counts": lambda a, b, c: stats.nbinom.logcdf(4, a, b / (b + c)),
    "extreme values": lambda a, b, c: stats.genextreme.logpdf(1.0, (a - 2) / 20, b, 1 + c),
    "truncated": lambda a, b, c: stats.truncnorm.logpdf(2.0, -a / c, np.inf, b / 4, c),
}
# Whole numbers end a continued fraction early, though not its derivatives. Equal ones give zeros.
POINTS = np.vstack([np.random.default_rng(0).uniform(0.3, 5, (20, 3)), [[2, 1, 1], [1, 3, 3]]])


@pytest.mark.parametrize(
    "name", [each if each == "gammainc" else pytest.param(each, marks=slow) for each in FUNCTIONS]
)
def test_every_argument(name):
    function = FUNCTIONS[name]
    loss = bj.loss(lambda y, raw: function(*raw), outputs=3)
    grad, hess = loss.grad_hess(np.zeros(len(POINTS)), POINTS)
    step = 1e-3
    for k in range(3):
        values = [function(*(POINTS + n * step * np.eye(3)[k]).T) for n in range(-2, 3)]
        first = np.dot([1, -8, 0, 8, -1], values) / (12 * step)
        second = np.dot([-1, 16, -30, 16, -1], values) / (12 * step**2)
        np.testing.assert_allclose(grad[:, k], first, rtol=1e-7, atol=1e-8)
        np.testing.assert_allclose(hess[:, k], second, rtol=1e-5, atol=1e-5)


@slow
def test_a_tail_whose_probability_underflows():
    # For a shape of 2, the survival function is (1 + x)·exp(−x).
    grad, hess = bj.loss(lambda y, raw: stats.gamma.logsf(raw, 2)).grad_hess(0.0, 5000.0)
    assert grad == pytest.approx(1 / 5001 - 1, rel=1e-12)
    assert hess == pytest.approx(-1 / 5001**2, rel=1e-6)


@slow
def test_students_t_with_huge_degrees_of_freedom():
    # The log density is the normal's plus (z⁴ − 2z² − 1) / (4·df), to first order.
    loss = bj.loss(lambda y, raw: stats.t.logpdf(y, np.exp(raw)))
    assert loss.grad_hess(2.0, np.log(1e9))[0] == pytest.approx(-7 / 4e9, rel=1e-4)


@slow
def test_a_kernel_can_call_the_primitives():
    median = compile_lazily(
        lambda a: primitives.log_gammainc(a, np.log(2.0)) + primitives.ndtri(0.5)
    )
    assert median(1.0) == pytest.approx(np.log(0.5))


@slow
def test_functions_of_whole_arrays_can_use_scipy():
    @bj.group_objective
    def logistic(y, raw):
        return special.expit(raw) - y, special.xlogy(y + 1, 2 + stats.norm.pdf(raw))

    y = np.array([0.0, 1.0, 1.0])
    raw = np.array([-1.0, 0.5, 2.0])
    np.testing.assert_allclose(logistic.grad_hess(y, raw), logistic(y, raw))
