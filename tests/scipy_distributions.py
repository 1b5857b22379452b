"""Comparing a predictive distribution with one of SciPy's."""

import warnings

import numpy as np
import pytest
from scipy import integrate, stats

from boostjit.distributions.distribution import build_distribution
from boostjit.objectives.objective import objective_spec

LEVELS = np.array([0.001, 0.05, 0.35, 0.5, 0.8, 0.999])


def distribution_at(objective, raw, **extra):
    """Return the distribution of one row with these raw scores."""
    columns = {name: np.array([value], float) for name, value in extra.items()}
    return build_distribution(objective_spec(objective), np.array(raw, float)[:, None], columns)


def is_discrete(reference):
    return isinstance(getattr(reference, "dist", reference), stats.rv_discrete)


def reference_crps(reference, y):
    """Sum the squared difference of the CDFs, or integrate the pinball loss over all levels."""
    if is_discrete(reference):
        counts = np.arange(max(reference.ppf(1 - 1e-9), y) + 5)
        return ((reference.cdf(counts) - (counts >= y)) ** 2).sum()
    pytest.importorskip("scipy", minversion="1.15")  # the first with tanhsinh
    # The tanh-sinh rule copes with the quantile function's poles, and takes whole arrays.
    below = integrate.tanhsinh(lambda q: q * (y - reference.ppf(q)), 0, reference.cdf(y))
    above = integrate.tanhsinh(lambda q: q * (reference.isf(q) - y), 0, reference.sf(y))
    return 2 * (below.integral + above.integral)


def assert_matches(distribution, reference, tolerance):
    """Compare every method, to `tolerance` of the interquartile range or of the value itself."""
    y = reference.ppf(LEVELS)
    scale = reference.ppf(0.75) - reference.ppf(0.25) or 1.0
    centre = reference.median()

    def assert_close(found, expected, unit, origin=0.0):
        expected = np.subtract(expected, origin)
        np.testing.assert_allclose(found - origin, expected, rtol=tolerance, atol=tolerance * unit)

    assert_close(distribution.ppf(LEVELS)[0], y, scale, centre)
    assert_close(distribution.cdf(y), reference.cdf(y), 1)
    assert_close(distribution.sf(y), reference.sf(y), 0)
    log_density = reference.logpmf(y) if is_discrete(reference) else reference.logpdf(y)
    assert_close(distribution.logpdf(y), log_density, 1)
    assert_close(distribution.crps(y[[1, 4]]), [reference_crps(reference, v) for v in y[[1, 4]]], 0)
    for name, origin in (("mean", centre), ("std", 0.0)):
        expected = getattr(reference, name)()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            found = getattr(distribution, name)()
        messages = [str(each.message) for each in caught]
        if np.isfinite(expected):
            assert messages == []
            assert_close(found, expected, scale, origin)
        else:
            assert not np.isfinite(found)
            assert ["no finite" in message for message in messages] == [True]
