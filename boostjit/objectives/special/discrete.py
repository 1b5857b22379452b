"""The discrete distributions of `scipy.stats`, in its parameterizations."""

import functools
import math
from typing import Any

import numpy as np

from boostjit.math import lgamma
from boostjit.objectives.autodiff.primitives import (
    betaln,
    impossible_where,
    log1mexp,
    log_betainc,
    log_betaincc,
    log_gammainc,
    log_gammaincc,
    log_poch,
    xlog1py,
    xlogy,
)
from boostjit.objectives.special.family import Family, are_positive
from boostjit.objectives.special.functions import log_binom

_JUST_ABOVE_ONE = math.nextafter(1, 2)


def _is_probability(p: Any) -> Any:
    # A dual number that has rounded to 1 and is still rising would fail `p <= 1`.
    return ((p > 0) | (p == 0)) & (p < _JUST_ABOVE_ONE)


def _is_count(n: Any) -> Any:
    return (n >= 0) & (n == np.floor(n))


def _binom_logpmf(k: Any, n: Any, p: Any) -> Any:
    return impossible_where(k > n, log_binom(n, k) + xlogy(k, p) + xlog1py(n - k, -p))


def _betabinom_logpmf(k: Any, n: Any, a: Any, b: Any) -> Any:
    return impossible_where(k > n, log_binom(n, k) + betaln(k + a, n - k + b) - betaln(a, b))


_counts = functools.partial(Family, is_discrete=True, lower=0.0)

DISCRETE = {
    "poisson": _counts(
        shapes=("mu",),
        is_valid=lambda mu: (mu > 0) | (mu == 0),
        log_density=lambda k, mu: xlogy(k, mu) - mu - lgamma(k + 1),
        log_cdf=lambda k, mu: log_gammaincc(k + 1, mu),
        log_survival=lambda k, mu: log_gammainc(k + 1, mu),
    ),
    "nbinom": _counts(
        shapes=("n", "p"),
        is_valid=lambda n, p: are_positive(n, p) & _is_probability(p),
        log_density=lambda k, n, p: log_poch(n, k) - lgamma(k + 1) + n * np.log(p) + xlog1py(k, -p),
        log_cdf=lambda k, n, p: log_betainc(n, k + 1, p),
        log_survival=lambda k, n, p: log_betaincc(n, k + 1, p),
    ),
    "binom": _counts(
        shapes=("n", "p"),
        is_valid=lambda n, p: _is_count(n) & _is_probability(p),
        log_density=_binom_logpmf,
        log_cdf=lambda k, n, p: np.where(k >= n, 0.0, log_betaincc(k + 1, n - k, p)),
        log_survival=lambda k, n, p: np.where(k >= n, -math.inf, log_betainc(k + 1, n - k, p)),
    ),
    "betabinom": _counts(
        shapes=("n", "a", "b"),
        is_valid=lambda n, a, b: _is_count(n) & are_positive(a, b),
        log_density=_betabinom_logpmf,
    ),
    "bernoulli": _counts(
        shapes=("p",),
        is_valid=_is_probability,
        upper=1.0,
        log_density=lambda k, p: xlogy(k, p) + xlog1py(1 - k, -p),
        log_cdf=lambda k, p: np.log1p(-p),
        log_survival=lambda k, p: np.log(p),
    ),
    "geom": _counts(
        shapes=("p",),
        is_valid=lambda p: (p > 0) & _is_probability(p),
        lower=1.0,
        log_density=lambda k, p: xlog1py(k - 1, -p) + np.log(p),
        log_cdf=lambda k, p: log1mexp(xlog1py(k, -p)),
        log_survival=lambda k, p: xlog1py(k, -p),
    ),
}
