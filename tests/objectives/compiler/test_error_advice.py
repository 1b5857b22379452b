"""A compile error in NumPy-style code shows the line that failed, and advice that fits it."""

import numpy as np
import pytest
from scipy import special, stats

import boostjit as bj

GENERATOR = np.random.default_rng(0)


def takes_eigenvalues(y, raw):
    covariance = np.outer(raw, raw)
    return np.linalg.eigvalsh(covariance)[0]


def unpacks_too_many(y, raw):
    mu, sigma, df = -raw
    return stats.t.logpdf(y, df, mu, sigma)


def iterates_to_convergence(y, raw):
    x = -raw
    while x[0] > y:
        x = x / 2
    return x[0]


def prints(y, raw):
    print(raw)
    return np.sum(-raw)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (takes_eigenvalues, r"eigvalsh\(covariance\)\[0\]\s+That function isn't available"),
        (unpacks_too_many, r"df = -raw\s+.*expected 3, got 2.*an item for each of outputs"),
        (iterates_to_convergence, "np.array.\n.*a loop whose length depends on the row"),
        (prints, "because it prints"),
        (lambda y, raw: (-raw)[0] * GENERATOR.normal(), "Generator from outside"),
        (lambda y, raw: (-raw)[0] * np.random.normal(), "random numbers"),  # noqa: NPY002
        (lambda y, raw: (y - raw) ** 2, "one number.*np.sum"),
        (lambda y, raw: special.softmax(raw)[y], r"\[int\(y\)\]"),
        (lambda y, raw: np.sum(np.ones(3) * special.expit(-raw)), "broadcast.*outputs="),
        (lambda y, raw: stats.skewnorm.cdf(y, *raw), "`skewnorm.cdf` isn't available"),
        (lambda y, raw: stats.rice.logpdf(y, *raw), "`rice` isn't available"),
        (lambda y, raw: stats.t.logpdf(y, loc=raw[0]), "missing.*'df'"),
    ],
)
def test_the_advice_fits_the_failure(function, advice):
    with pytest.raises(TypeError, match=advice):
        bj.loss(function, outputs=2).grad_hess(0.0, [0.0, 0.0])
