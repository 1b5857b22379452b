"""Objectives for real-valued labels."""

from __future__ import annotations

import math
from typing import Any

from boostjit.objectives.objective import loss, objective


def _half_square(y: float, raw: float) -> float:
    return 0.5 * (raw - y) ** 2


@objective(link="identity", loss=_half_square)
def regression(y: float, raw: float) -> tuple[float, float]:
    """Squared error, (raw − y)² / 2. The model predicts the mean.

    This is the default objective. With a 2-D label, the model has an output for each column.

    Select it with `objective="regression"`, or with an alias: "regression_l2", "l2", "mse",
    "mean_squared_error", "reg:squarederror" or "reg:linear". The aliases "rmse", "l2_root" and
    "root_mean_squared_error" also change the default metric from `l2` to `rmse`.

    Parameters
    ----------
    y : float
        The row's label.
    raw : float
        The row's raw score, which is also its prediction.

    Returns
    -------
    grad : float
        The gradient, raw − y.
    hess : float
        The hessian, 1.

    Examples
    --------
    >>> bj.objectives.regression(3.0, 5.0)
    (2.0, 1.0)
    """
    return raw - y, 1.0


@loss(link="identity", outputs="labels")
def multi_regression(y: tuple[float, ...], raw: tuple[float, ...]) -> float:
    """Squared error summed over the columns of a 2-D label. `regression` switches to this."""
    total = 0.0
    for k in range(len(raw)):
        total += _half_square(y[k], raw[k])
    return total


@loss(link="identity")
def regression_l1(y: float, raw: float) -> float:
    """Absolute error, |raw − y|. The model predicts the median.

    Select it with `objective="regression_l1"`, or with an alias: "l1", "mae",
    "mean_absolute_error" or "reg:absoluteerror".

    Parameters
    ----------
    y : float
        The row's label.
    raw : float
        The row's raw score, which is also its prediction.

    Returns
    -------
    float
        The row's loss.

    Examples
    --------
    >>> bj.objectives.regression_l1(3.0, 5.0)
    2.0
    """
    return abs(raw - y)


def huber_loss(y: float, raw: float, alpha: float = 0.9) -> float:
    """Return the loss of the `huber` objective, which is also the `huber` metric."""
    error = abs(raw - y)
    if error <= alpha:
        return 0.5 * error * error
    return alpha * (error - 0.5 * alpha)


@objective(link="identity", loss=huber_loss)
def huber(y: float, raw: float, alpha: float = 0.9) -> tuple[float, float]:
    """Huber loss: squared for small errors and absolute for large ones, so robust to outliers.

    With e = |raw − y|, the loss is e² / 2 if e ≤ alpha, and alpha·(e − alpha / 2) otherwise.

    Select it with `objective="huber"`.

    Parameters
    ----------
    y : float
        The row's label.
    raw : float
        The row's raw score, which is also its prediction.
    alpha : float, default=0.9
        The error at which the loss turns from squared to absolute, in the label's units. Above 0.

    Returns
    -------
    grad : float
        The gradient: raw − y, clipped to the range from −alpha to alpha.
    hess : float
        1, as in LightGBM, even where the exact hessian is 0.

    Examples
    --------
    >>> bj.objectives.huber(3.0, 5.0, alpha=1.5)
    (1.5, 1.0)
    """
    return min(max(raw - y, -alpha), alpha), 1.0


def fair_loss(y: float, raw: float, fair_c: float = 1.0) -> float:
    """Return the loss of the `fair` objective, which is also the `fair` metric."""
    error = abs(raw - y)
    return fair_c * (error - fair_c * math.log1p(error / fair_c))


@objective(link="identity", loss=fair_loss)
def fair(y: float, raw: float, fair_c: float = 1.0) -> tuple[float, float]:
    """Fair loss: a smooth transition from squared to absolute error, so robust to outliers.

    With e = |raw − y| and c = fair_c, the loss is c·(e − c·log(1 + e / c)).

    Select it with `objective="fair"`.

    Parameters
    ----------
    y : float
        The row's label.
    raw : float
        The row's raw score, which is also its prediction.
    fair_c : float, default=1.0
        The error near which the loss turns from squared to absolute, in the label's units. Above 0.

    Returns
    -------
    grad : float
        The gradient, c·(raw − y) / (e + c).
    hess : float
        The hessian, c² / (e + c)².

    Examples
    --------
    >>> bj.objectives.fair(3.0, 4.0)
    (0.5, 0.25)
    """
    damping = fair_c / (abs(raw - y) + fair_c)
    return (raw - y) * damping, damping * damping


@loss(link="identity")
def mape(y: float, raw: float) -> float:
    """Absolute error relative to the label, |raw − y| / max(1, |y|).

    The model predicts the median, with each row weighted by 1 / max(1, |y|).

    Select it with `objective="mape"`, or with the alias "mean_absolute_percentage_error".

    Parameters
    ----------
    y : float
        The row's label.
    raw : float
        The row's raw score, which is also its prediction.

    Returns
    -------
    float
        The row's loss, as a fraction and not in percent.

    Examples
    --------
    >>> bj.objectives.mape(4.0, 5.0)
    0.25
    """
    return abs(raw - y) / max(1.0, abs(y))


@loss(link="identity")
def quantile(y: float, raw: float, alpha: float = 0.9) -> float:
    """Pinball loss. The model predicts the `alpha` quantile.

    The loss is alpha·(y − raw) if y > raw, and (1 − alpha)·(raw − y) otherwise.

    Select it with `objective="quantile"`, or with the alias "reg:quantileerror".

    Parameters
    ----------
    y : float
        The row's label.
    raw : float
        The row's raw score, which is also its prediction.
    alpha : float, default=0.9
        The quantile to predict, strictly between 0 and 1.

    Returns
    -------
    float
        The row's loss.

    Examples
    --------
    >>> bj.objectives.quantile(5.0, 3.0, alpha=0.75)
    1.5
    >>> bj.objectives.quantile(3.0, 5.0, alpha=0.75)
    0.5
    """
    if y > raw:
        return alpha * (y - raw)
    return (1 - alpha) * (raw - y)


def _count_quantiles(params: dict[str, Any]) -> int:
    return len(params["quantiles"])


@loss(link="sorted", outputs=_count_quantiles)
def multi_quantile(
    y: float, raw: tuple[float, ...], quantiles: tuple[float, ...] = (0.1, 0.5, 0.9)
) -> float:
    """Pinball loss summed over several quantiles. The model has an output for each.

    The loss is Σ quantile(y, raw[k], alpha=quantiles[k]). `predict` sorts each row's outputs, so
    the predicted quantiles never cross.

    Select it with `objective="multi_quantile"`.

    Parameters
    ----------
    y : float
        The row's label.
    raw : tuple of float
        The row's raw score for each quantile.
    quantiles : sequence of float, default=(0.1, 0.5, 0.9)
        The quantiles to predict, in ascending order and strictly between 0 and 1.

    Returns
    -------
    float
        The row's loss.

    Examples
    --------
    >>> bj.objectives.multi_quantile(3.0, (2.0, 5.0), quantiles=(0.25, 0.75))
    0.75
    """
    total = 0.0
    for k in range(len(raw)):
        total += quantile(y, raw[k], quantiles[k])
    return total


def _poisson_loss(y: float, raw: float) -> float:
    return math.exp(raw) - y * raw


@objective(link="log", loss=_poisson_loss, support="count")
def poisson(y: float, raw: float, poisson_max_delta_step: float = 0.7) -> tuple[float, float]:
    """Poisson loss for counts, exp(raw) − y·raw. The model predicts the mean, exp(raw).

    This is the negative log-likelihood, without the terms that don't depend on `raw`.

    Select it with `objective="poisson"`, or with the alias "count:poisson".

    Parameters
    ----------
    y : float
        The row's label, 0 or more.
    raw : float
        The row's raw score: the logarithm of the predicted mean.
    poisson_max_delta_step : float, default=0.7
        As in LightGBM, the hessian is multiplied by exp of this, which damps the leaves' Newton
        steps. Above 0.

    Returns
    -------
    grad : float
        The gradient, exp(raw) − y.
    hess : float
        The exact hessian, exp(raw), times exp(poisson_max_delta_step).

    Examples
    --------
    >>> grad, hess = bj.objectives.poisson(3.0, 0.0)
    >>> grad, round(hess, 3)
    (-2.0, 2.014)
    """
    mean = math.exp(raw)
    return mean - y, mean * math.exp(poisson_max_delta_step)


@loss(link="log")
def gamma(y: float, raw: float) -> float:
    """Gamma loss, y·exp(−raw) + raw. The model predicts the mean, exp(raw).

    It suits positive amounts whose standard deviation is proportional to their mean. This is the
    negative log-likelihood, without the factors and terms that don't depend on `raw`.

    Select it with `objective="gamma"`, or with the alias "reg:gamma".

    Parameters
    ----------
    y : float
        The row's label, 0 or more.
    raw : float
        The row's raw score: the logarithm of the predicted mean.

    Returns
    -------
    float
        The row's loss.

    Examples
    --------
    >>> bj.objectives.gamma(3.0, 0.0)
    3.0
    """
    return y * math.exp(-raw) + raw


@loss(link="log")
def tweedie(y: float, raw: float, tweedie_variance_power: float = 1.5) -> float:
    """Tweedie loss, for amounts that are often exactly 0. The model predicts the mean, exp(raw).

    With p = tweedie_variance_power, the loss is
    exp((2 − p)·raw) / (2 − p) − y·exp((1 − p)·raw) / (1 − p). For p = 1 it is the Poisson loss.

    Select it with `objective="tweedie"`, or with the alias "reg:tweedie".

    Parameters
    ----------
    y : float
        The row's label, 0 or more.
    raw : float
        The row's raw score: the logarithm of the predicted mean.
    tweedie_variance_power : float, default=1.5
        The power of the mean that the variance is proportional to. It runs from 1 (Poisson) up to,
        but not including, 2 (gamma).

    Returns
    -------
    float
        The row's loss.

    Examples
    --------
    >>> bj.objectives.tweedie(3.0, 0.0)
    8.0
    """
    if tweedie_variance_power == 1:
        return _poisson_loss(y, raw)
    one_minus_p = 1 - tweedie_variance_power
    two_minus_p = 2 - tweedie_variance_power
    return math.exp(two_minus_p * raw) / two_minus_p - y * math.exp(one_minus_p * raw) / one_minus_p


@loss(outputs=("mu", "sigma"), link=("identity", "log"), support="real")
def gaussian(y: float, raw: tuple[float, float]) -> float:
    """Negative log-likelihood of a normal distribution whose mean and variance are both learnt.

    The loss is log(sigma) + ((y − mu) / sigma)² / 2 + log(2π) / 2. The model has two outputs, and
    predicts the mean mu and the standard deviation sigma.

    Select it with `objective="gaussian"`.

    Parameters
    ----------
    y : float
        The row's label.
    raw : tuple of (float, float)
        The row's raw scores: mu and log(sigma).

    Returns
    -------
    float
        The row's loss.

    Examples
    --------
    >>> round(bj.objectives.gaussian(3.0, (3.0, 0.0)), 3)
    0.919
    """
    mu, log_sigma = raw
    z = (y - mu) * math.exp(-log_sigma)
    return log_sigma + 0.5 * z**2 + 0.5 * math.log(math.tau)
