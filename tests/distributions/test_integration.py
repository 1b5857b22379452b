"""Numerical integration of users' densities, against SciPy."""

import math
from math import exp, lgamma, log

import numpy as np
import pytest
from scipy import stats
from scipy_distributions import LEVELS, assert_matches, distribution_at

import boostjit as bj
from boostjit.distributions.distribution import build_distribution
from boostjit.objectives.objective import objective_spec

TOLERANCE = 1e-5


@bj.loss(outputs=3, support="real")
def student(y, raw):  # without the constant log(π) / 2
    nu = exp(raw[2])
    z = (y - raw[0]) / exp(raw[1])
    log_normaliser = raw[1] + lgamma(nu / 2) - lgamma((nu + 1) / 2) + raw[2] / 2
    return log_normaliser + (nu + 1) / 2 * math.log1p(z * z / nu)


@bj.loss(outputs=2, support="unit")
def beta(y, raw):
    a, b = exp(raw[0]), exp(raw[1])
    return lgamma(a) + lgamma(b) - lgamma(a + b) - (a - 1) * log(y) - (b - 1) * log(1 - y)


@bj.loss(link="log", support="count")
def counts(y, raw, exposure, size=2.0):
    mean = exposure * exp(raw)
    ways = lgamma(y + size) - lgamma(size) - lgamma(y + 1)
    return -(ways + size * log(size / (size + mean)) + y * log(mean / (size + mean)))


@bj.loss(outputs=2, support="real")
def normal(y, raw):
    return raw[1] + 0.5 * ((y - raw[0]) / exp(raw[1])) ** 2


@bj.loss(outputs=2, support="real")
def guarded_normal(y, raw):
    return -log(exp(-normal(y, raw)) / math.sqrt(math.tau) + 1e-12)


@bj.loss(outputs=2, support="real")
def laplace(y, raw):
    return raw[1] + abs(y - raw[0]) / exp(raw[1])


@bj.loss(outputs=2, support="positive")
def lognormal(y, raw):
    return log(y) + normal(log(y), raw)


@bj.loss(outputs=2, support="positive")
def gamma(y, raw):
    shape = exp(raw[1])
    return lgamma(shape) + shape * raw[0] - (shape - 1) * log(y) + y / exp(raw[0])


@bj.loss(outputs=3, support="real")
def gev(y, raw):  # NaN outside its support
    t = 1 + raw[2] * (y - raw[0]) / exp(raw[1])
    return raw[1] + (1 + 1 / raw[2]) * log(t) + t ** (-1 / raw[2])


@bj.loss(outputs=2, support="positive")
def pareto(y, raw):
    return 1e10 if y < exp(raw[0]) else exp(raw[1]) * (log(y) - raw[0]) - raw[1] + log(y)


@bj.loss(outputs=2, support="real")
def uniform(y, raw):
    return raw[1] if raw[0] <= y <= raw[0] + exp(raw[1]) else math.inf


@bj.loss(link="log", support="count")
def poisson(y, raw):
    return exp(raw) - y * raw + lgamma(y + 1)


def negative_binomial(mean, size):
    return stats.nbinom(size, size / (size + mean))


@pytest.mark.parametrize("nu", [0.8, 1, 1.1, 2, 2.2, 30])
def test_heavy_tails_and_the_moments_that_they_lack(nu):
    distribution = distribution_at(student, [1e6, 0, log(nu)])
    assert_matches(distribution, stats.t(nu, 1e6), TOLERANCE)


@pytest.mark.slow
@pytest.mark.parametrize(("a", "b"), [(0.3, 0.4), (1, 1), (2, 5), (1e4, 3e4), (0.02, 50)])
def test_proportions(a, b):
    assert_matches(distribution_at(beta, np.log([a, b])), stats.beta(a, b), TOLERANCE)


@pytest.mark.slow
def test_probability_too_close_to_1_for_floats():
    distribution = distribution_at(beta, np.log([0.05, 0.03]))
    y = [1e-200, 0.5, 1 - 1e-13]
    np.testing.assert_allclose(distribution.cdf(y), stats.beta.cdf(y, 0.05, 0.03), rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("mean", "size"), [(0.1, 0.5), (40, 3), (5000, 100), (3000, 0.5)])
def test_counts_with_a_parameter_and_a_column(mean, size):
    distribution = distribution_at(counts.with_params(size=size), [log(mean / 4)], exposure=4)
    assert_matches(distribution, negative_binomial(mean, size), TOLERANCE)


def test_many_different_rows_on_threads():
    rng = np.random.default_rng(0)
    raw = rng.normal(size=(3, 1100)) * [[100], [3], [0.3]] + [[0], [0], [2]]
    reference = stats.t(np.exp(raw[2]), raw[0], np.exp(raw[1]))
    alone, threaded = (build_distribution(objective_spec(student), raw, {}, n) for n in (1, 3))
    y = reference.rvs(random_state=0)
    np.testing.assert_allclose(threaded.cdf(y), reference.cdf(y), rtol=1e-7)
    np.testing.assert_allclose(reference.cdf(threaded.ppf(0.9)), 0.9, rtol=1e-7)
    np.testing.assert_array_equal(alone.rvs(2, 0), threaded.rvs(2, 0))


def test_the_far_tail_keeps_its_relative_precision():
    distribution = distribution_at(student, [0, 0, log(30)])
    y = [10, 100, 1e5]
    np.testing.assert_allclose(distribution.sf(y), stats.t.sf(y, 30), rtol=1e-6)


def test_a_missing_column_is_named():
    with pytest.raises(ValueError, match=r"extra=\{'exposure'"):
        distribution_at(counts, [0.0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "raw", "reference"),
    [
        *((normal, [m, log(s)], stats.norm(m, s)) for m, s in ((1e6, 1), (1e-3, 1e-4), (0, 1e6))),
        (guarded_normal, [1e6, 0], stats.norm(1e6)),
        (laplace, [3, log(2)], stats.laplace(3, 2)),
        *(
            (lognormal, [m, log(s)], stats.lognorm(s, scale=exp(m)))
            for m, s in ((14, 1e-4), (-7, 1), (3, 3), (3, 5))
        ),
        *((gamma, np.log([1e6, a]), stats.gamma(a, scale=1e6)) for a in (0.02, 0.5, 1, 1e4)),
        *((gev, [3, log(2), xi], stats.genextreme(-xi, 3, 2)) for xi in (0.3, 0.9, -0.3, -1.2)),
        *((pareto, np.log([1e3, a]), stats.pareto(a, scale=1e3)) for a in (0.8, 1.2, 3)),
        (uniform, [1e6, 0], stats.uniform(1e6)),
        *((poisson, [log(mean)], stats.poisson(mean)) for mean in (0.1, 100, 5000, 1e6)),
    ],
    ids=lambda value: value.name if hasattr(value, "grad_hess") else "",
)
def test_other_families(loss, raw, reference):
    assert_matches(distribution_at(loss, raw), reference, TOLERANCE)


@bj.loss(outputs=4, support="real")
def mixture(y, raw):
    return -log(0.3 * exp(-normal(y, (raw[0], raw[1]))) + 0.7 * exp(-normal(y, (raw[2], raw[3]))))


@bj.loss(outputs=4, support="real")
def mixture_by_gap(y, raw):
    first = log(0.3) - normal(y, (raw[0], raw[1]))
    return -np.logaddexp(first, log(0.7) - normal(y, (raw[0] + 3 * raw[2], raw[3])))


@pytest.mark.slow
@pytest.mark.parametrize("loss", [mixture, mixture_by_gap])
@pytest.mark.parametrize("gap", [3, 30, 777, 1e5])
@pytest.mark.parametrize("sigma", [0.5, 4])
def test_mixtures(loss, gap, sigma):
    second = 1e6 + gap if loss is mixture else gap / 3
    distribution = distribution_at(loss, [1e6, 0, second, log(sigma)])
    y = distribution.ppf(LEVELS)[0]
    expected = 0.3 * stats.norm.cdf(y, 1e6) + 0.7 * stats.norm.cdf(y, 1e6 + gap, sigma)
    np.testing.assert_allclose(expected, LEVELS, atol=1e-7)
    assert distribution.mean() - 1e6 == pytest.approx(0.7 * gap, rel=1e-6)


@pytest.mark.slow
def test_a_row_with_a_missed_peak_is_reported():
    raw = np.tile([[0.0], [0], [10], [0]], 20)
    raw[3, 7] = -12  # a needle that the other component hides
    distribution = build_distribution(objective_spec(mixture_by_gap), raw)
    with pytest.warns(UserWarning, match=r"1 of 20 rows \(the first is row 7\)"):
        distribution.mean()


@pytest.mark.slow
@pytest.mark.parametrize("rate", [2, 5000])
def test_inflated_zeros_of_a_count(rate):
    @bj.loss(outputs=2, link=("log", "logit"), support="count")
    def inflated(y, raw):
        share = bj.math.sigmoid(raw[1])
        return -log(share * (y == 0) + (1 - share) * exp(-poisson(y, raw[0])))

    found = distribution_at(inflated, [log(rate), -1])
    expected = distribution_at(bj.objectives.zero_inflated_poisson, [log(rate), -1])
    np.testing.assert_array_equal(found.ppf(LEVELS), expected.ppf(LEVELS))
    y = [0, 1.5, rate]
    np.testing.assert_allclose(found.crps(y), expected.crps(y), rtol=1e-6)
    np.testing.assert_allclose(found.std(), expected.std(), rtol=1e-6)


@pytest.mark.slow
def test_a_point_mass_at_zero():
    @bj.loss(outputs=3, support="positive")
    def hurdle(y, raw):
        if y == 0:
            return bj.math.softplus(-raw[2])
        return bj.math.softplus(raw[2]) + gamma(y, (raw[0], raw[1]))

    distribution = distribution_at(hurdle, [log(3), log(2), log(0.4 / 0.6)])
    amount = stats.gamma(2, scale=3)
    np.testing.assert_allclose(distribution.cdf([0, 5]), 0.4 + 0.6 * amount.cdf([0, 5]))
    np.testing.assert_allclose(distribution.ppf([0.2, 0.7])[0], [0, amount.median()])
    np.testing.assert_allclose(distribution.mean(), 0.6 * amount.mean())
    t = np.arange(0.0005, 100, 0.001)
    for y in (0, 5):
        expected = 0.001 * ((0.4 + 0.6 * amount.cdf(t) - (t > y)) ** 2).sum()
        np.testing.assert_allclose(distribution.crps(y), expected, rtol=1e-6)


@pytest.mark.slow
def test_a_loop_over_the_count_ends():
    @bj.loss(link="log", support="count")
    def by_loop(y, raw):
        total = exp(raw) - y * raw
        for k in range(2, int(y) + 1):
            total += log(k)
        return total

    assert_matches(distribution_at(by_loop, [log(30)]), stats.poisson(30), TOLERANCE)


@pytest.mark.slow
def test_a_count_with_a_power_law():
    @bj.loss(support="count")
    def yule(y, raw):
        return -(raw + lgamma(y) + lgamma(exp(raw) + 1) - lgamma(y + exp(raw) + 1))

    distribution = distribution_at(yule, [log(1.5)])
    assert distribution.mean() == pytest.approx(3, rel=1e-6)
    with pytest.warns(UserWarning, match="no finite variance"):
        assert distribution.var() == np.inf


@pytest.mark.slow
def test_a_missing_term_in_the_label_warns():
    @bj.loss(link="log", support="count")
    def without_factorial(y, raw):
        return exp(raw) - y * raw

    with pytest.warns(UserWarning, match=r"restore any term in the label"):
        distribution_at(without_factorial, [-1.0]).mean()
    with pytest.warns(UserWarning, match="couldn't be integrated"):
        assert np.isnan(distribution_at(without_factorial, [1.0]).median())


@pytest.mark.slow
@pytest.mark.parametrize(
    "function",
    [
        lambda y, raw: min((y - raw) ** 2, 4.0),
        lambda y, raw: 0.4 * math.log1p((y - raw) ** 2),
        lambda y, raw: -math.cos(y - raw),
        lambda y, raw: math.nan * raw,
    ],
)
def test_a_loss_that_is_no_density_warns(function):
    with pytest.warns(UserWarning, match=r"couldn't be integrated accurately for 1 of 1 rows"):
        distribution_at(bj.loss(function, support="real"), [0.0]).median()


@pytest.mark.slow
def test_an_exception_names_the_cure():
    @bj.loss(support="real")
    def fussy(y, raw):
        if y < raw:
            raise ValueError("too low")
        return y - raw

    with pytest.raises(ValueError, match=r"too low.*Return math.inf"):
        distribution_at(fussy, [0.0]).mean()
