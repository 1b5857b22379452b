"""The built-in families' losses and distributions, against SciPy."""

import numpy as np
import pytest
from numpy import log
from scipy import special, stats
from scipy_distributions import LEVELS, assert_matches, distribution_at, is_discrete

import boostjit as bj
from boostjit.objectives import (
    beta,
    gamma_distribution,
    gaussian,
    lognormal,
    multi_quantile,
    negative_binomial,
    ordinal,
    poisson,
    student_t,
    weibull,
    zero_inflated_poisson,
)


def from_table(probabilities):
    return stats.rv_discrete(values=(np.arange(len(probabilities)), probabilities))


def zero_inflated(rate, share):
    counts = np.arange(80)
    return from_table(share * (counts == 0) + (1 - share) * stats.poisson.pmf(counts, rate))


FAMILIES = [
    (gaussian, [3, log(2)], stats.norm(3, 2)),
    *((student_t, [3, log(2), log(nu)], stats.t(nu, 3, 2)) for nu in (0.8, 1, 1.5, 5, 900)),
    *((lognormal, [3, log(s)], stats.lognorm(s, scale=np.exp(3))) for s in (0.01, 3)),
    *((gamma_distribution, log([5, a]), stats.gamma(a, scale=5 / a)) for a in (0.05, 1, 3, 1e4)),
    *((beta, log([a / b, a + b]), stats.beta(a, b)) for a, b in ((0.3, 0.4), (2, 5), (1e4, 3e4))),
    *((weibull, log([5, k]), stats.weibull_min(k, scale=5)) for k in (0.4, 3)),
    *(
        (negative_binomial, log([mean, alpha]), stats.nbinom(1 / alpha, 1 / (1 + alpha * mean)))
        for mean, alpha in ((0.1, 2), (4, 1e-5), (5000, 0.01), (300, 5))
    ),
    (zero_inflated_poisson, [log(6), special.logit(0.3)], zero_inflated(6, 0.3)),
    (ordinal, [0.5, -1, 0, log(2)], from_table(np.diff(special.expit([-99, -1.5, -0.5, 1.5, 99])))),
]
# These two train on a loss that isn't the full negative log density.
OTHERS = [
    *((poisson, [log(mean)], stats.poisson(mean)) for mean in (0.1, 4, 5000)),
    (multi_quantile, stats.norm.ppf([0.9, 0.1, 0.5], 3, 2), stats.norm(3, 2)),
]


def name_of(value):
    return value.name if hasattr(value, "grad_hess") else ""


@pytest.mark.parametrize(("objective", "raw", "reference"), FAMILIES + OTHERS, ids=name_of)
def test_every_method_matches_scipy(objective, raw, reference):
    distribution = distribution_at(objective, raw)
    assert_matches(distribution, reference, 1e-6)

    draws = distribution.rvs(4000, random_state=0)[0]
    y = reference.ppf(LEVELS)
    np.testing.assert_allclose((draws[:, None] <= y).mean(axis=0), reference.cdf(y), atol=0.03)


@pytest.mark.parametrize(("objective", "raw", "reference"), FAMILIES, ids=name_of)
def test_the_loss_is_the_normalised_density(objective, raw, reference):
    y = reference.ppf(LEVELS)
    expected = reference.logpmf(y) if is_discrete(reference) else reference.logpdf(y)
    np.testing.assert_allclose([-objective(each, tuple(raw)) for each in y], expected, atol=1e-8)


@pytest.mark.parametrize(("objective", "raw", "reference"), FAMILIES[-6:], ids=name_of)
def test_a_count_is_the_quantile_of_its_own_cdf(objective, raw, reference):
    distribution = distribution_at(objective, raw)
    counts = np.unique(reference.ppf(LEVELS))
    np.testing.assert_array_equal(distribution.ppf(distribution.cdf(counts))[0], counts)


def test_aft_is_the_uncensored_lognormal():
    distribution = distribution_at(bj.objectives.aft.with_params(scale=0.5), [1.0], event=0)
    assert_matches(distribution, stats.lognorm(0.5, scale=np.e), 1e-6)


def test_a_censored_weibull_row_costs_its_survival_probability():
    expected = -stats.weibull_min(1.5, scale=5).logsf(7)
    assert weibull(7.0, (log(5), log(1.5)), event=0) == pytest.approx(expected)


@pytest.mark.parametrize("quantiles", [[0, 1, 5, 6], [0, 0, 2, 9], [1, 3, 3, 3]])
def test_interpolated_quantiles_agree_with_their_own_quantile_function(quantiles):
    levels = (0.1, 0.3, 0.6, 0.95)
    distribution = distribution_at(multi_quantile.with_params(quantiles=levels), quantiles)
    np.testing.assert_allclose(distribution.ppf(levels)[0], quantiles, atol=1e-12)

    q = (np.arange(20_000) + 0.5) / 20_000
    x = distribution.ppf(q)[0]
    assert distribution.mean() == pytest.approx(x.mean(), abs=1e-3)
    assert distribution.std() == pytest.approx(x.std(), abs=3e-3)
    for y in (-1, 0, 2.5, 3, 12):
        assert distribution.cdf(y) == pytest.approx((x <= y).mean(), abs=1e-3)
        assert distribution.crps(y) == pytest.approx(2 * np.mean(((x > y) - q) * (x - y)), abs=1e-3)


@pytest.mark.parametrize(("objective", "raw", "reference"), FAMILIES[::3] + OTHERS, ids=name_of)
def test_labels_outside_the_support(objective, raw, reference):
    distribution = distribution_at(objective, raw)
    y = np.array([-np.inf, -2, 0.5, 1.5, 1e9, np.inf, np.nan])
    with np.errstate(all="ignore"):
        density = reference.pmf(y[1:4]) if is_discrete(reference) else reference.pdf(y[1:4])
        np.testing.assert_allclose(distribution.cdf(y), reference.cdf(y), atol=1e-9)
        np.testing.assert_allclose(distribution.sf(y), reference.sf(y), atol=1e-9)
    np.testing.assert_allclose(distribution.pdf(y[1:4]), density, atol=1e-9)
    assert distribution.crps(y[[0, 5]]).tolist() == [np.inf, np.inf]
