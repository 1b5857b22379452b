"""Functions for losses that stay finite and accurate where the obvious formula overflows.

Each works on numbers and NumPy arrays in plain Python and in compiled code, and `@bj.loss` can
differentiate through it.
"""

import math as _math
from typing import Any

import numpy as np

__all__ = [
    "lgamma",
    "log_cosh",
    "log_sigmoid",
    "logsumexp",
    "norm_cdf",
    "norm_logcdf",
    "sigmoid",
    "softplus",
]

_erfc = np.vectorize(_math.erfc, otypes=[float])
_lgamma = np.vectorize(lambda x: _math.inf if x <= 0 and x % 1 == 0 else _math.lgamma(x), [float])


def sigmoid(x: Any) -> Any:
    """Return 1 / (1 + e⁻ˣ).

    >>> float(bj.math.sigmoid(0.0))
    0.5
    """
    small = np.exp(-np.abs(x))
    return np.where(np.less(x, 0), small, 1.0) / (1.0 + small)


def softplus(x: Any) -> Any:
    """Return log(1 + eˣ).

    >>> float(bj.math.softplus(1000.0))
    1000.0
    """
    return np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x)))


def log_sigmoid(x: Any) -> Any:
    """Return log(sigmoid(x)).

    >>> float(bj.math.log_sigmoid(-1000.0))
    -1000.0
    """
    return -softplus(np.negative(x))


def logsumexp(values: Any) -> Any:
    """Return log(Σ eᵛ) over a tuple, such as one row's raw scores, or over an array's first axis.

    >>> float(bj.math.logsumexp((1000.0, 0.0)))
    1000.0
    """
    return np.logaddexp.reduce(np.array(np.broadcast_arrays(*values), float))


def log_cosh(x: Any) -> Any:
    """Return log(cosh(x)): a square near 0, and an absolute value far from it.

    >>> round(float(bj.math.log_cosh(1000.0)), 3)
    999.307
    """
    size = np.abs(x)
    near = np.log1p(2 * np.sinh(np.minimum(size, 1.0) / 2) ** 2)
    return np.where(size < 1, near, size + np.log1p(np.exp(-2 * size)) - _math.log(2))[()]


def norm_cdf(x: Any) -> Any:
    """Return the probability that a standard normal variable is at most x.

    >>> float(bj.math.norm_cdf(0.0))
    0.5
    """
    return 0.5 * _erfc(np.negative(x) / _math.sqrt(2))


def norm_logcdf(x: Any) -> Any:
    """Return log(norm_cdf(x)), also far into either tail.

    >>> round(float(bj.math.norm_logcdf(-100.0)), 3)
    -5005.524
    """
    far = np.maximum(np.negative(x), _TAIL)
    tail = -0.5 * far * far - _LOG_SQRT_TAU - np.log(far + _hazard_excess(far))
    beyond = norm_cdf(-np.abs(np.maximum(x, -_TAIL)))
    with np.errstate(divide="ignore"):
        near = np.where(np.less(x, 0), np.log(beyond), np.log1p(-beyond))
    return np.where(np.less(x, -_TAIL), tail, near)[()]


def lgamma(x: Any) -> Any:
    """Return log |Γ(x)|.

    >>> float(bj.math.lgamma(1.0))
    0.0
    """
    return _lgamma(x)[()]


_TAIL = 8.0
_LOG_SQRT_TAU = 0.5 * _math.log(_math.tau)


def _hazard_excess(z: Any) -> Any:
    """Return φ(z)/Φ(−z) − z for z ≥ `_TAIL`, by Laplace's continued fraction."""
    excess = 0.0
    for k in range(16, 0, -1):
        excess = k / (z + excess)
    return excess
