"""The continuous distributions of `scipy.stats`, in its parameterizations."""

import math
from typing import Any

import numpy as np

from boostjit.math import lgamma, log_sigmoid, norm_logcdf
from boostjit.objectives.autodiff.primitives import (
    betaln,
    erf,
    erfinv,
    impossible_where,
    log1mexp,
    log_betainc,
    log_betaincc,
    log_gammainc,
    log_gammaincc,
    log_poch,
    log_stdtr,
    ndtri,
    xlog1py,
    xlogy,
)
from boostjit.objectives.special.family import Family, are_positive, is_positive
from boostjit.objectives.special.functions import expm1_over, i0e, log1p_over, logit

_LOG_2 = math.log(2)
_LOG_PI = math.log(math.pi)
_LOG_2PI = math.log(math.tau)
_SQRT_2 = math.sqrt(2)


def _normal_logpdf(z: Any) -> Any:
    return -0.5 * (z * z + _LOG_2PI)


def _t_logpdf(z: Any, df: Any) -> Any:
    constant = log_poch(df / 2, 0.5) - 0.5 * (np.log(df) + _LOG_PI)
    return constant - (df + 1) / 2 * np.log1p(z * z / df)


def _laplace_logcdf(z: Any) -> Any:
    return np.where(z < 0, z - _LOG_2, np.log1p(-0.5 * np.exp(-z)))


def _cauchy_logcdf(z: Any) -> Any:
    tail = np.arctan2(1.0, np.abs(z)) / math.pi
    return np.where(z < 0, np.log(tail), np.log1p(-tail))


def _lognorm_logpdf(z: Any, s: Any) -> Any:
    return impossible_where(z == 0, _normal_logpdf(np.log(z) / s) - np.log(s * z))


def _gamma_logpdf(z: Any, a: Any) -> Any:
    return xlogy(a - 1, z) - z - lgamma(a)


def _invgamma_logpdf(z: Any, a: Any) -> Any:
    return impossible_where(z == 0, -(a + 1) * np.log(z) - 1 / z - lgamma(a))


def _log_failure(log_hazard: Any) -> Any:
    """Return log(1 − exp(−H)) from log H. It is about log H where H itself underflows."""
    return np.where(log_hazard < -40, log_hazard, log1mexp(-np.exp(log_hazard)))


def _pareto_hazard(z: Any, c: Any) -> Any:
    """Return log(1 + c·z) / c, and beyond the end of the support its infinite limit there."""
    return np.where(c * z <= -1, -c * math.inf, log1p_over(c, z))


# In the next two, the derivatives beyond the moving end of the support are 0 and not NaN. A row
# that bagging leaves out can be there for a while.


def _genpareto_logpdf(z: Any, c: Any) -> Any:
    return np.where(c * z < -1, -math.inf, -(1 + c) * log1p_over(c, z))


def _genextreme_logpdf(z: Any, c: Any) -> Any:
    gumbel = log1p_over(-c, z)
    return np.where(c * z >= 1, -math.inf, -(1 - c) * gumbel - np.exp(-gumbel))


def _invgauss_logpdf(z: Any, mu: Any) -> Any:
    value = _normal_logpdf((z / mu - 1) / np.sqrt(z)) - 1.5 * np.log(z)
    return impossible_where(z == 0, value)


def _invgauss_logcdf(z: Any, mu: Any) -> Any:
    reflected = 2 / mu + norm_logcdf(-(z / mu + 1) / np.sqrt(z))
    return np.logaddexp(norm_logcdf((z / mu - 1) / np.sqrt(z)), reflected)


def _invgauss_logsf(z: Any, mu: Any) -> Any:
    reflected = 2 / mu + norm_logcdf(-(z / mu + 1) / np.sqrt(z))
    direct = norm_logcdf((1 - z / mu) / np.sqrt(z))
    return direct + log1mexp(reflected - direct)


def _log_normal_mass(a: Any, b: Any) -> Any:
    """Return log(Φ(b) − Φ(a)), or −∞ if b ≤ a. The lower tail is the accurate one."""
    is_mirrored = a > 0
    larger = norm_logcdf(np.where(is_mirrored, -a, b))
    smaller = norm_logcdf(np.where(is_mirrored, -b, a))
    rest = np.where(smaller == -math.inf, 0.0, log1mexp(smaller - larger))
    return np.where(b <= a, -math.inf, larger + rest)


def _truncnorm_logpdf(z: Any, a: Any, b: Any) -> Any:
    return impossible_where((z < a) | (z > b), _normal_logpdf(z) - _log_normal_mass(a, b))


def _gennorm_logcdf(z: Any, beta: Any) -> Any:
    tail = log_gammaincc(1 / beta, np.abs(z) ** beta) - _LOG_2
    # The formula for the tails has a cusp at 0, so the CDF's tangent stands in for it there.
    tangent = np.log(0.5 + 0.5 * z * np.exp(-lgamma(1 + 1 / beta)))
    return np.where(z == 0, tangent, np.where(z < 0, tail, log1mexp(tail)))


def _is_finite(shape: Any) -> Any:
    return np.abs(shape) < math.inf


CONTINUOUS = {
    # On the whole real line
    "norm": Family(
        log_density=_normal_logpdf,
        log_cdf=norm_logcdf,
        log_survival=lambda z: norm_logcdf(-z),
        quantile=ndtri,
    ),
    "t": Family(
        shapes=("df",),
        is_valid=is_positive,
        log_density=_t_logpdf,
        log_cdf=lambda z, df: log_stdtr(df, z),
        log_survival=lambda z, df: log_stdtr(df, -z),
    ),
    "laplace": Family(
        log_density=lambda z: -np.abs(z) - _LOG_2,
        log_cdf=_laplace_logcdf,
        log_survival=lambda z: _laplace_logcdf(-z),
        quantile=lambda q: np.where(q < 0.5, np.log(2 * q), -np.log(2 - 2 * q)),
    ),
    "laplace_asymmetric": Family(
        shapes=("kappa",),
        is_valid=is_positive,
        log_density=lambda z, k: np.where(z < 0, z / k, -z * k) - np.log(k + 1 / k),
    ),
    "logistic": Family(
        log_density=lambda z: log_sigmoid(z) + log_sigmoid(-z),
        log_cdf=log_sigmoid,
        log_survival=lambda z: log_sigmoid(-z),
        quantile=logit,
    ),
    "cauchy": Family(
        log_density=lambda z: -np.log1p(z * z) - _LOG_PI,
        log_cdf=_cauchy_logcdf,
        log_survival=lambda z: _cauchy_logcdf(-z),
        quantile=lambda q: np.tan(math.pi * (q - 0.5)),
    ),
    "gumbel_r": Family(
        log_density=lambda z: -z - np.exp(-z),
        log_cdf=lambda z: -np.exp(-z),
        log_survival=lambda z: _log_failure(-z),
        quantile=lambda q: -np.log(-np.log(q)),
    ),
    "gumbel_l": Family(
        log_density=lambda z: z - np.exp(z),
        log_cdf=_log_failure,
        log_survival=lambda z: -np.exp(z),
        quantile=lambda q: np.log(-np.log1p(-q)),
    ),
    "skewnorm": Family(
        shapes=("a",),
        is_valid=_is_finite,
        log_density=lambda z, a: _LOG_2 + _normal_logpdf(z) + norm_logcdf(a * z),
    ),
    "gennorm": Family(
        shapes=("beta",),
        is_valid=is_positive,
        log_density=lambda z, beta: -(np.abs(z) ** beta) - lgamma(1 + 1 / beta) - _LOG_2,
        log_cdf=_gennorm_logcdf,
        log_survival=lambda z, beta: _gennorm_logcdf(-z, beta),
    ),
    "johnsonsu": Family(
        shapes=("a", "b"),
        is_valid=lambda a, b: b > 0,
        log_density=lambda z, a, b: (
            _normal_logpdf(a + b * np.arcsinh(z)) + np.log(b) - 0.5 * np.log1p(z * z)
        ),
        log_cdf=lambda z, a, b: norm_logcdf(a + b * np.arcsinh(z)),
        log_survival=lambda z, a, b: norm_logcdf(-a - b * np.arcsinh(z)),
    ),
    "vonmises": Family(
        shapes=("kappa",),
        is_valid=lambda kappa: kappa >= 0,
        log_density=lambda z, k: -2 * k * np.sin(z / 2) ** 2 - np.log(i0e(k)) - _LOG_2PI,
    ),
    # On the positive numbers
    "expon": Family(
        lower=0.0,
        log_density=lambda z: -z,
        log_cdf=lambda z: log1mexp(-z),
        log_survival=lambda z: -z,
        quantile=lambda q: -np.log1p(-q),
    ),
    "halfnorm": Family(
        lower=0.0,
        log_density=lambda z: _LOG_2 + _normal_logpdf(z),
        log_cdf=lambda z: np.log(erf(z / _SQRT_2)),
        log_survival=lambda z: _LOG_2 + norm_logcdf(-z),
        quantile=lambda q: _SQRT_2 * erfinv(q),
    ),
    "rayleigh": Family(
        lower=0.0,
        log_density=lambda z: np.log(z) - 0.5 * z * z,
        log_cdf=lambda z: log1mexp(-0.5 * z * z),
        log_survival=lambda z: -0.5 * z * z,
    ),
    "lognorm": Family(
        shapes=("s",),
        is_valid=is_positive,
        lower=0.0,
        log_density=_lognorm_logpdf,
        log_cdf=lambda z, s: norm_logcdf(np.log(z) / s),
        log_survival=lambda z, s: norm_logcdf(-np.log(z) / s),
        quantile=lambda q, s: np.exp(s * ndtri(q)),
    ),
    "gamma": Family(
        shapes=("a",),
        is_valid=is_positive,
        lower=0.0,
        log_density=_gamma_logpdf,
        log_cdf=lambda z, a: log_gammainc(a, z),
        log_survival=lambda z, a: log_gammaincc(a, z),
    ),
    "chi2": Family(
        shapes=("df",),
        is_valid=is_positive,
        lower=0.0,
        log_density=lambda z, df: _gamma_logpdf(z / 2, df / 2) - _LOG_2,
        log_cdf=lambda z, df: log_gammainc(df / 2, z / 2),
        log_survival=lambda z, df: log_gammaincc(df / 2, z / 2),
    ),
    "invgamma": Family(
        shapes=("a",),
        is_valid=is_positive,
        lower=0.0,
        log_density=_invgamma_logpdf,
        log_cdf=lambda z, a: log_gammaincc(a, 1 / z),
        log_survival=lambda z, a: log_gammainc(a, 1 / z),
    ),
    "invgauss": Family(
        shapes=("mu",),
        is_valid=is_positive,
        lower=0.0,
        log_density=_invgauss_logpdf,
        log_cdf=_invgauss_logcdf,
        log_survival=_invgauss_logsf,
    ),
    "weibull_min": Family(
        shapes=("c",),
        is_valid=is_positive,
        lower=0.0,
        log_density=lambda z, c: np.log(c) + xlogy(c - 1, z) - z**c,
        log_cdf=lambda z, c: _log_failure(c * np.log(z)),
        log_survival=lambda z, c: -(z**c),
        quantile=lambda q, c: (-np.log1p(-q)) ** (1 / c),
    ),
    "fisk": Family(
        shapes=("c",),
        is_valid=is_positive,
        lower=0.0,
        log_density=lambda z, c: np.log(c) + xlogy(c - 1, z) - 2 * np.log1p(z**c),
        log_cdf=lambda z, c: log_sigmoid(c * np.log(z)),
        log_survival=lambda z, c: log_sigmoid(-c * np.log(z)),
        quantile=lambda q, c: np.exp(logit(q) / c),
    ),
    "lomax": Family(
        shapes=("c",),
        is_valid=is_positive,
        lower=0.0,
        log_density=lambda z, c: np.log(c) - (c + 1) * np.log1p(z),
        log_cdf=lambda z, c: log1mexp(-c * np.log1p(z)),
        log_survival=lambda z, c: -c * np.log1p(z),
    ),
    # On other intervals
    "pareto": Family(
        shapes=("b",),
        is_valid=is_positive,
        lower=1.0,
        log_density=lambda z, b: np.log(b) - (b + 1) * np.log(z),
        log_cdf=lambda z, b: log1mexp(-b * np.log(z)),
        log_survival=lambda z, b: -b * np.log(z),
    ),
    "uniform": Family(
        lower=0.0,
        upper=1.0,
        log_density=lambda z: 0 * z,
        log_cdf=np.log,
        log_survival=lambda z: np.log1p(-z),
        quantile=lambda q: q,
    ),
    "beta": Family(
        shapes=("a", "b"),
        is_valid=are_positive,
        lower=0.0,
        upper=1.0,
        log_density=lambda z, a, b: xlogy(a - 1, z) + xlog1py(b - 1, -z) - betaln(a, b),
        log_cdf=lambda z, a, b: log_betainc(a, b, z),
        log_survival=lambda z, a, b: log_betaincc(a, b, z),
    ),
    "truncnorm": Family(
        shapes=("a", "b"),
        is_valid=lambda a, b: a < b,
        log_density=_truncnorm_logpdf,
        log_cdf=lambda z, a, b: _log_normal_mass(a, np.minimum(z, b)) - _log_normal_mass(a, b),
        log_survival=lambda z, a, b: _log_normal_mass(np.maximum(z, a), b) - _log_normal_mass(a, b),
    ),
    "genpareto": Family(
        shapes=("c",),
        is_valid=_is_finite,
        lower=0.0,
        log_density=_genpareto_logpdf,
        log_cdf=lambda z, c: log1mexp(-_pareto_hazard(z, c)),
        log_survival=lambda z, c: -_pareto_hazard(z, c),
        quantile=lambda q, c: expm1_over(c, -np.log1p(-q)),
    ),
    "genextreme": Family(
        shapes=("c",),
        is_valid=_is_finite,
        log_density=_genextreme_logpdf,
        log_cdf=lambda z, c: -np.exp(-_pareto_hazard(z, -c)),
        log_survival=lambda z, c: _log_failure(-_pareto_hazard(z, -c)),
        quantile=lambda q, c: expm1_over(-c, -np.log(-np.log(q))),
    ),
}
