"""The multivariate distributions of `scipy.stats`. `x` is one point, of shape (dimensions,)."""

import math
from typing import Any

import numpy as np

from boostjit.math import lgamma
from boostjit.objectives.autodiff.primitives import impossible_where, log_poch, xlogy

# How far from 1 the sum of a point of the simplex may be. Shares in float32 are that far off.
_SIMPLEX_TOLERANCE = 1e-6


def _whiten(x: Any, centre: Any, matrix: Any) -> tuple[Any, Any]:
    """Return `x` in independent standard units, and half the log determinant of `matrix`.

    As in SciPy, a number or a vector stands for a diagonal matrix.
    """
    residual = np.atleast_1d(x) - (0.0 if centre is None else np.asarray(centre))
    matrix = np.asarray(matrix)
    if matrix.ndim < 2:
        matrix = np.eye(len(residual)) * matrix
    factor = np.linalg.cholesky(matrix)
    return np.linalg.solve(factor, residual), np.sum(np.log(np.diag(factor)))


def _normal_logpdf(x: Any, mean: Any = None, cov: Any = 1.0, allow_singular: bool = False) -> Any:
    z, log_volume = _whiten(x, mean, cov)
    return -0.5 * (np.sum(z * z) + len(z) * math.log(math.tau)) - log_volume


def _normal_pdf(x: Any, mean: Any = None, cov: Any = 1.0, allow_singular: bool = False) -> Any:
    return np.exp(_normal_logpdf(x, mean, cov))


def _t_logpdf(x: Any, loc: Any = None, shape: Any = 1.0, df: Any = 1.0) -> Any:
    z, log_volume = _whiten(x, loc, shape)
    half_size = len(z) / 2
    constant = log_poch(df / 2, half_size) - half_size * np.log(df * math.pi) - log_volume
    return constant - (df / 2 + half_size) * np.log1p(np.sum(z * z) / df)


def _t_pdf(x: Any, loc: Any = None, shape: Any = 1.0, df: Any = 1.0) -> Any:
    return np.exp(_t_logpdf(x, loc, shape, df))


def _dirichlet_logpdf(x: Any, alpha: Any) -> Any:
    x = np.asarray(x)
    alpha = np.asarray(alpha)
    if len(x) == len(alpha) - 1:
        x = np.append(x, 1 - np.sum(x))
    is_valid = np.all(alpha > 0) & (np.abs(np.sum(x) - 1) < _SIMPLEX_TOLERANCE)
    value = lgamma(np.sum(alpha)) + np.sum(xlogy(alpha - 1, x) - lgamma(alpha))
    return value * np.where(is_valid, 1.0, math.nan)


def _dirichlet_pdf(x: Any, alpha: Any) -> Any:
    return np.exp(_dirichlet_logpdf(x, alpha))


def _multinomial_logpmf(x: Any, n: Any, p: Any) -> Any:
    x = np.asarray(x)
    value = lgamma(n + 1) + np.sum(xlogy(x, np.asarray(p)) - lgamma(x + 1))
    return impossible_where(np.sum(x) != n, value)


def _multinomial_pmf(x: Any, n: Any, p: Any) -> Any:
    return np.exp(_multinomial_logpmf(x, n, p))


def _dirichlet_multinomial_logpmf(x: Any, alpha: Any, n: Any) -> Any:
    x = np.asarray(x)
    alpha = np.asarray(alpha)
    value = lgamma(n + 1) - log_poch(np.sum(alpha), n) + np.sum(log_poch(alpha, x) - lgamma(x + 1))
    return impossible_where(np.sum(x) != n, value)


def _dirichlet_multinomial_pmf(x: Any, alpha: Any, n: Any) -> Any:
    return np.exp(_dirichlet_multinomial_logpmf(x, alpha, n))


# The methods of each distribution. A frozen one has attributes named after their arguments.
MULTIVARIATE: dict[str, dict[str, Any]] = {
    "multivariate_normal": {"logpdf": _normal_logpdf, "pdf": _normal_pdf},
    "multivariate_t": {"logpdf": _t_logpdf, "pdf": _t_pdf},
    "dirichlet": {"logpdf": _dirichlet_logpdf, "pdf": _dirichlet_pdf},
    "multinomial": {"logpmf": _multinomial_logpmf, "pmf": _multinomial_pmf},
    "dirichlet_multinomial": {
        "logpmf": _dirichlet_multinomial_logpmf,
        "pmf": _dirichlet_multinomial_pmf,
    },
}
