"""The functions of `scipy.special`, with its names and its names for their arguments."""

import math
from typing import Any

import numpy as np

from boostjit import math as bj_math
from boostjit.objectives.autodiff import primitives

# Within this distance of 0, a ratio that is 0/0 there is taken from its Taylor series.
_SERIES_RANGE = 0.01


# Logarithms and powers


def logit(p: Any) -> Any:
    # Near ½ the two logarithms would cancel.
    return np.where(np.abs(p - 0.5) < 0.25, 2 * np.arctanh(2 * p - 1), np.log(p) - np.log1p(-p))


def softplus(x: Any) -> Any:
    return bj_math.softplus(x)


def exprel(x: Any) -> Any:
    """Return (exp(x) − 1) / x, which is smooth at 0."""
    series = 1 + x / 5 * (1 + x / 6 * (1 + x / 7 * (1 + x / 8)))
    series = 1 + x / 2 * (1 + x / 3 * (1 + x / 4 * series))
    return np.where(np.abs(x) < _SERIES_RANGE, series, np.expm1(x) / x)


def log1p_over(c: Any, x: Any) -> Any:
    """Return log(1 + c·x) / c, which is smooth at c = 0."""
    u = c * x
    series = 1 / 5 - u * (1 / 6 - u * (1 / 7 - u * (1 / 8 - u / 9)))
    series = 1 - u * (1 / 2 - u * (1 / 3 - u * (1 / 4 - u * series)))
    return np.where(np.abs(u) < _SERIES_RANGE, x * series, np.log1p(u) / c)


def expm1_over(c: Any, x: Any) -> Any:
    """Return (exp(c·x) − 1) / c, which is smooth at c = 0."""
    return np.where(np.abs(c * x) < _SERIES_RANGE, x * exprel(c * x), np.expm1(c * x) / c)


def boxcox(x: Any, lmbda: Any) -> Any:
    return expm1_over(lmbda, np.log(x))


def boxcox1p(x: Any, lmbda: Any) -> Any:
    return expm1_over(lmbda, np.log1p(x))


def inv_boxcox(y: Any, lmbda: Any) -> Any:
    return np.exp(log1p_over(lmbda, y))


def inv_boxcox1p(y: Any, lmbda: Any) -> Any:
    return np.expm1(log1p_over(lmbda, y))


# Losses and divergences


def huber(delta: Any, r: Any) -> Any:
    size = np.abs(r)
    value = np.where(size <= delta, 0.5 * r * r, delta * (size - 0.5 * delta))
    return np.where(delta < 0, math.inf, value)


def pseudo_huber(delta: Any, r: Any) -> Any:
    value = r * r / (1 + np.sqrt(1 + (r / delta) ** 2))
    return np.where(delta < 0, math.inf, np.where(delta == 0, 0.0, value))


def entr(x: Any) -> Any:
    return np.where(x < 0, -math.inf, -primitives.xlogy(x, x))


def rel_entr(x: Any, y: Any) -> Any:
    value = np.where(x == 0, 0.0, x * np.log(x / y))
    return np.where((x < 0) | (y < 0), math.inf, value)


def kl_div(x: Any, y: Any) -> Any:
    return rel_entr(x, y) - x + y


# The gamma and beta functions


def loggamma(x: Any) -> Any:
    return np.where(x < 0, math.nan, bj_math.lgamma(x))


def rgamma(x: Any) -> Any:
    return np.where((x <= 0) & (x == np.floor(x)), 0.0, 1 / primitives.gamma(x))


def _gamma_sign(x: Any) -> Any:
    return np.where((x < 0) & (np.floor(x) % 2 == 1), -1.0, 1.0)


def beta(a: Any, b: Any) -> Any:
    sign = _gamma_sign(a) * _gamma_sign(b) * _gamma_sign(a + b)
    return sign * np.exp(primitives.betaln(a, b))


def poch(z: Any, m: Any) -> Any:
    return _gamma_sign(z) * _gamma_sign(z + m) * np.exp(primitives.log_poch(z, m))


def factorial(n: Any, exact: bool = False) -> Any:
    return np.where(n < 0, 0.0, primitives.gamma(n + 1.0))


def binom(x: Any, y: Any) -> Any:
    sign = _gamma_sign(x + 1) * _gamma_sign(y + 1) * _gamma_sign(x - y + 1)
    return sign * np.exp(log_binom(x, y))


def log_binom(n: Any, k: Any) -> Any:
    """Return the logarithm of the binomial coefficient."""
    return primitives.log_poch(n - k + 1, k) - bj_math.lgamma(k + 1)


def comb(N: Any, k: Any, exact: bool = False) -> Any:
    return np.where((k < 0) | (k > N), 0.0, np.exp(log_binom(N, k)))


def polygamma(n: Any, x: Any) -> Any:
    sign = np.where(n % 2 == 1, 1.0, -1.0)
    higher = sign * primitives.gamma(n + 1.0) * primitives.zeta(n + 1.0, x)
    return np.where(n == 0, primitives.digamma(x), higher)


def gammainc(a: Any, x: Any) -> Any:
    return np.exp(primitives.log_gammainc(a, x))


def gammaincc(a: Any, x: Any) -> Any:
    return np.exp(primitives.log_gammaincc(a, x))


def betainc(a: Any, b: Any, x: Any) -> Any:
    return np.exp(primitives.log_betainc(a, b, x))


def betaincc(a: Any, b: Any, x: Any) -> Any:
    return np.exp(primitives.log_betaincc(a, b, x))


def stdtr(df: Any, t: Any) -> Any:
    return np.exp(primitives.log_stdtr(df, t))


def erfcinv(y: Any) -> Any:
    return -primitives.ndtri(0.5 * y) / math.sqrt(2)


# Bessel functions


def iv(v: Any, z: Any) -> Any:
    return primitives.ive(v, z) * np.exp(np.abs(z))


def i0(x: Any) -> Any:
    return iv(0.0, x)


def i1(x: Any) -> Any:
    return iv(1.0, x)


def i0e(x: Any) -> Any:
    return primitives.ive(0.0, x)


def i1e(x: Any) -> Any:
    return primitives.ive(1.0, x)


# Functions of a sequence. These versions are for Numba, which compiles them for one dimension only.


def logsumexp(a: Any, axis: Any = None) -> Any:
    return bj_math.logsumexp(a)


def log_softmax(x: Any, axis: Any = None) -> Any:
    return np.asarray(x) - bj_math.logsumexp(x)


def softmax(x: Any, axis: Any = None) -> Any:
    return np.exp(log_softmax(x))


_DEFINED_HERE = (
    *(logit, exprel, boxcox, boxcox1p, inv_boxcox, inv_boxcox1p, softplus),
    *(huber, pseudo_huber, entr, rel_entr, kl_div),
    *(loggamma, rgamma, beta, poch, factorial, binom, comb, polygamma),
    *(gammainc, gammaincc, betainc, betaincc, stdtr, erfcinv),
    *(iv, i0, i1, i0e, i1e, logsumexp, log_softmax, softmax),
)
_PRIMITIVES = (
    *("betaln", "digamma", "gamma", "ive", "xlogy", "xlog1py"),
    *("erf", "erfc", "erfcx", "erfinv", "ndtri"),
)

# The equivalent of each function, by its name in `scipy.special`.
FUNCTIONS: dict[str, Any] = {
    **{function.__name__: function for function in _DEFINED_HERE},
    **{name: getattr(primitives, name) for name in _PRIMITIVES},
    "expit": bj_math.sigmoid,
    "log_expit": bj_math.log_sigmoid,
    "gammaln": bj_math.lgamma,
    "ndtr": bj_math.norm_cdf,
    "log_ndtr": bj_math.norm_logcdf,
    "log1p": np.log1p,
    "expm1": np.expm1,
    "exp2": np.exp2,
    "cbrt": np.cbrt,
}
