"""Objectives that learn the parameters of a continuous distribution.

Each is the full negative log density, so its value can be compared with another's.
"""

from __future__ import annotations

import math

from boostjit.math import sigmoid
from boostjit.objectives.objective import loss

_LOG_SQRT_2PI = 0.5 * math.log(math.tau)
_STIRLING_START = 100.0  # from here on, two terms of the series are exact to 1e-13
_MAX_LOG_NU = math.log(1000.0)


def limit_penalty(excess: float) -> float:
    """Return a penalty on a raw score's `excess` over a limit, which is 0 within that limit.

    Some families turn into a simpler one as a raw score goes to infinity. If the labels suit that
    one, the score would run to where its gradient vanishes, and could never return.
    """
    return excess * excess if excess > 0 else 0.0


def log_gamma_ratio(x: float, shift: float) -> float:
    """Return log(Γ(x + shift) / (Γ(x)·x^shift)), which tends to 0 as x grows.

    Subtracting two values of `lgamma` would leave only rounding error there.
    """
    if x < _STIRLING_START:
        return math.lgamma(x + shift) - math.lgamma(x) - shift * math.log(x)
    leading = (x + shift - 0.5) * math.log1p(shift / x) - shift
    return leading + _stirling_series(1 / (x + shift)) - _stirling_series(1 / x)


def _stirling_series(inverse: float) -> float:
    return inverse / 12 - inverse * inverse * inverse / 360


@loss(
    outputs=("mu", "sigma", "nu"),
    link=("identity", "log", "log"),
    init={"nu": 5.0},
    constant=("nu",),
    support="real",
)
def student_t(y: float, raw: tuple[float, float, float]) -> float:
    """Negative log density of Student's t distribution, for noise with heavy tails.

    The model predicts the centre mu, the scale sigma and the degrees of freedom nu, which are one
    number for all rows. A penalty keeps nu from growing beyond 1,000.

    Select it with `objective="student_t"`.

    Parameters
    ----------
    y : float
        The row's label.
    raw : tuple of (float, float, float)
        The row's raw scores: mu, log(sigma) and log(nu).

    Returns
    -------
    float
        The row's loss.

    Examples
    --------
    >>> round(bj.objectives.student_t(3.0, (3.0, 0.0, 0.0)), 3)
    1.145
    """
    mu, log_sigma, log_nu = raw
    nu = math.exp(log_nu)
    z = (y - mu) * math.exp(-log_sigma)
    log_normaliser = log_sigma + _LOG_SQRT_2PI - log_gamma_ratio(0.5 * nu, 0.5)
    penalty = limit_penalty(log_nu - _MAX_LOG_NU)
    return log_normaliser + 0.5 * (nu + 1) * math.log1p(z * z / nu) + penalty


@loss(outputs=("median", "sigma"), link=("log", "log"), support="positive")
def lognormal(y: float, raw: tuple[float, float]) -> float:
    """Negative log density of a log-normal distribution, for positive amounts with a long tail.

    The model predicts the median of y, and the standard deviation sigma of log(y).

    Select it with `objective="lognormal"`.

    Parameters
    ----------
    y : float
        The row's label, above 0.
    raw : tuple of (float, float)
        The row's raw scores: the mean of log(y), and log(sigma).

    Returns
    -------
    float
        The row's loss.

    Examples
    --------
    >>> round(bj.objectives.lognormal(1.0, (0.0, 0.0)), 3)
    0.919
    """
    log_median, log_sigma = raw
    log_y = math.log(y)
    z = (log_y - log_median) * math.exp(-log_sigma)
    return log_y + log_sigma + 0.5 * z * z + _LOG_SQRT_2PI


@loss(outputs=("mean", "shape"), link=("log", "log"), support="positive")
def gamma_distribution(y: float, raw: tuple[float, float]) -> float:
    """Negative log density of a gamma distribution whose mean and shape are both learnt.

    The standard deviation is mean / √shape.

    Select it with `objective="gamma_distribution"`.

    Parameters
    ----------
    y : float
        The row's label, above 0.
    raw : tuple of (float, float)
        The row's raw scores: log(mean) and log(shape).

    Returns
    -------
    float
        The row's loss.

    Examples
    --------
    >>> round(bj.objectives.gamma_distribution(2.0, (0.0, 0.0)), 3)
    2.0
    """
    log_mean, log_shape = raw
    shape = math.exp(log_shape)
    log_y = math.log(y)
    log_ratio = log_y - log_mean
    return log_y + math.lgamma(shape) + shape * (math.exp(log_ratio) - log_ratio - log_shape)


@loss(outputs=("mean", "precision"), link=("logit", "log"), support="unit")
def beta(y: float, raw: tuple[float, float]) -> float:
    """Negative log density of a beta distribution, for proportions.

    The model predicts the mean and the precision. The usual shape parameters are mean·precision
    and (1 − mean)·precision.

    Select it with `objective="beta"`.

    Parameters
    ----------
    y : float
        The row's label, strictly between 0 and 1.
    raw : tuple of (float, float)
        The row's raw scores: logit(mean) and log(precision).

    Returns
    -------
    float
        The row's loss.

    Examples
    --------
    >>> round(float(bj.objectives.beta(0.5, (0.0, 0.0))), 3)
    0.452
    """
    logit_mean, log_precision = raw
    precision = math.exp(log_precision)
    a = sigmoid(logit_mean) * precision
    b = sigmoid(-logit_mean) * precision
    log_normaliser = math.lgamma(a) + math.lgamma(b) - math.lgamma(precision)
    return float(log_normaliser - (a - 1) * math.log(y) - (b - 1) * math.log1p(-y))


@loss(outputs=("scale", "shape"), link=("log", "log"), constant=("shape",), support="positive")
def weibull(y: float, raw: tuple[float, float], event: float = 1.0) -> float:
    """Negative log-likelihood of a Weibull distribution, for times that may be censored.

    A time exceeds y with probability exp(−(y / scale)^shape). The model predicts the scale and the
    shape, which is one number for all rows.

    Select it with `objective="weibull"`.

    Parameters
    ----------
    y : float
        The row's time, above 0.
    raw : tuple of (float, float)
        The row's raw scores: log(scale) and log(shape).
    event : float, default=1.0
        1 if the event was observed at time `y`, and 0 if the row was censored then. Training reads
        it from `Dataset(..., extra={"event": ...})`, if there is such a column.

    Returns
    -------
    float
        The row's loss.

    Examples
    --------
    >>> round(bj.objectives.weibull(2.0, (0.0, 0.0)), 3)
    2.0
    """
    log_scale, log_shape = raw
    log_y = math.log(y)
    log_cumulative_hazard = math.exp(log_shape) * (log_y - log_scale)
    log_hazard = log_cumulative_hazard + log_shape - log_y
    return math.exp(log_cumulative_hazard) - event * log_hazard
