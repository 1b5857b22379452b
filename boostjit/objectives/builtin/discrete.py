"""Objectives that learn the distribution of a count or of a grade.

Each is the full negative log probability, so its value can be compared with another's.
"""

from __future__ import annotations

import math

from boostjit.math import softplus
from boostjit.objectives.builtin.continuous import limit_penalty, log_gamma_ratio
from boostjit.objectives.objective import loss

_MIN_LOG_DISPERSION = math.log(1e-8)
_MIN_ZERO_LOGIT = math.log(1e-6)


@loss(
    outputs=("mean", "dispersion"), link=("log", "log"), constant=("dispersion",), support="count"
)
def negative_binomial(y: float, raw: tuple[float, float], exposure: float = 1.0) -> float:
    """Negative log probability of a count that varies more than a Poisson count.

    The variance is mean + dispersion·mean². The model predicts the mean for an exposure of 1, and
    the dispersion, which is one number for all rows. A penalty keeps it from falling below 1e-8.

    Select it with `objective="negative_binomial"`. Its steps are halved, as those of `poisson` are.

    Parameters
    ----------
    y : float
        The row's label, a whole number of 0 or more.
    raw : tuple of (float, float)
        The row's raw scores: log(mean) and log(dispersion).
    exposure : float, default=1.0
        A factor of the mean, above 0. Training reads it from
        `Dataset(..., extra={"exposure": ...})`, if there is such a column.

    Returns
    -------
    float
        The row's loss.

    Examples
    --------
    >>> round(bj.objectives.negative_binomial(0.0, (0.0, 0.0)), 3)
    0.693
    """
    log_mean = raw[0] + math.log(exposure)
    size = math.exp(-raw[1])
    total = float((size + y) * softplus(log_mean + raw[1]))
    total += limit_penalty(_MIN_LOG_DISPERSION - raw[1])
    if y == 0:  # the commonest count needs no gamma function
        return total
    return total - y * log_mean + math.lgamma(y + 1) - log_gamma_ratio(size, y)


@loss(outputs=("rate", "zero_probability"), link=("log", "logit"), support="count")
def zero_inflated_poisson(y: float, raw: tuple[float, float], exposure: float = 1.0) -> float:
    """Negative log probability of a count that is either a certain zero or a Poisson count.

    The model predicts the Poisson count's mean for an exposure of 1, and the probability of a
    certain zero, which a penalty keeps from falling below 1e-6. The mean of y is
    (1 − zero_probability)·rate·exposure.

    Select it with `objective="zero_inflated_poisson"`. Its steps are halved, as those of `poisson`
    are. The trees of zero_probability have two leaves, unless `output_params` gives them more.

    Parameters
    ----------
    y : float
        The row's label, a whole number of 0 or more.
    raw : tuple of (float, float)
        The row's raw scores: log(rate) and logit(zero_probability).
    exposure : float, default=1.0
        A factor of the rate, above 0. Training reads it from
        `Dataset(..., extra={"exposure": ...})`, if there is such a column.

    Returns
    -------
    float
        The row's loss.

    Examples
    --------
    >>> round(bj.objectives.zero_inflated_poisson(0.0, (0.0, 0.0)), 3)
    0.38
    """
    log_rate = raw[0] + math.log(exposure)
    rate = math.exp(log_rate)
    zero_logit = raw[1]
    penalty = limit_penalty(_MIN_ZERO_LOGIT - zero_logit)
    if y > 0:
        return float(softplus(zero_logit) + rate - y * log_rate + math.lgamma(y + 1) + penalty)
    # This is −log(P(certain zero) + P(Poisson zero)).
    return float(softplus(-zero_logit) - softplus(-zero_logit - rate) + penalty)


@loss(outputs="classes", link="cumulative_logit", constant=slice(1, None), support="count")
def ordinal(y: float, raw: tuple[float, ...]) -> float:
    """Negative log probability of an ordered grade, under the proportional odds model.

    Trees learn one score, and ascending thresholds are learnt as constants. The grade is at most k
    with probability sigmoid(threshold[k] − score). The model predicts each grade's probability.

    Select it with `objective="ordinal"`.

    Parameters
    ----------
    y : float
        The row's grade, counted from 0.
    raw : tuple of float
        One raw score for each grade: the row's score, the first threshold, and the logarithms of
        the gaps to the further thresholds.

    Returns
    -------
    float
        The row's loss.

    Examples
    --------
    >>> round(bj.objectives.ordinal(0.0, (0.0, 0.0, 0.0)), 3)
    0.693
    """
    grade = int(y)
    lower = raw[1] - raw[0]  # a threshold, relative to the score
    if grade == 0:
        return float(softplus(-lower))
    for k in range(2, grade + 1):
        lower += math.exp(raw[k])
    if grade == len(raw) - 1:
        return float(softplus(lower))
    # This is −log(sigmoid(lower + gap) − sigmoid(lower)), without the cancellation.
    gap = math.exp(raw[grade + 1])
    return float(softplus(lower) + softplus(-lower - gap) - math.log(-math.expm1(-gap)))
