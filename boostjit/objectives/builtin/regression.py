"""Objectives for real-valued labels."""

import math

from boostjit.objectives.objective import loss, objective

Pair = tuple[float, float]
Row = tuple[float, ...]


def _half_square(y: float, raw: float) -> float:
    return 0.5 * (raw - y) ** 2


@objective(link="identity", loss=_half_square)
def regression(y: float, raw: float) -> Pair:
    """Square loss: predicts the mean."""
    return raw - y, 1.0


@loss(link="identity", outputs="labels")
def multi_regression(y: Row, raw: Row) -> float:
    """Square loss on each column of a 2-D label."""
    total = 0.0
    for k in range(len(raw)):
        total += _half_square(y[k], raw[k])
    return total


@loss(link="identity")
def regression_l1(y: float, raw: float) -> float:
    """Absolute error: predicts the median."""
    return abs(raw - y)


def huber_loss(y: float, raw: float, alpha: float = 0.9) -> float:
    error = abs(raw - y)
    return 0.5 * error * error if error <= alpha else alpha * (error - 0.5 * alpha)


@objective(link="identity", loss=huber_loss)
def huber(y: float, raw: float, alpha: float = 0.9) -> Pair:
    """Square loss up to an error of `alpha`, absolute beyond it."""
    return min(max(raw - y, -alpha), alpha), 1.0


def fair_loss(y: float, raw: float, fair_c: float = 1.0) -> float:
    error = abs(raw - y)
    return fair_c * (error - fair_c * math.log1p(error / fair_c))


@objective(link="identity", loss=fair_loss)
def fair(y: float, raw: float, fair_c: float = 1.0) -> Pair:
    """A smooth loss that turns from square to absolute near an error of `fair_c`."""
    damping = fair_c / (abs(raw - y) + fair_c)
    return (raw - y) * damping, damping * damping


@loss(link="identity")
def mape(y: float, raw: float) -> float:
    """Absolute error relative to the label; labels smaller than 1 count as 1."""
    return abs(raw - y) / max(1.0, abs(y))


@loss(link="identity")
def quantile(y: float, raw: float, alpha: float = 0.9) -> float:
    """Pinball loss: predicts the `alpha` quantile."""
    return alpha * (y - raw) if y > raw else (1 - alpha) * (raw - y)


@loss(link="sorted", outputs=lambda params: len(params["quantiles"]))
def multi_quantile(y: float, raw: Row, quantiles: Row = (0.1, 0.5, 0.9)) -> float:
    """Several ascending quantiles at once. A row's predictions are sorted, so they never cross."""
    total = 0.0
    for k in range(len(raw)):
        total += quantile(y, raw[k], quantiles[k])
    return total


def _poisson_loss(y: float, raw: float) -> float:
    return math.exp(raw) - y * raw


@objective(link="log", loss=_poisson_loss)
def poisson(y: float, raw: float, poisson_max_delta_step: float = 0.7) -> Pair:
    """Counts. The hessian is e^`poisson_max_delta_step` times too large, which damps the steps."""
    mean = math.exp(raw)
    return mean - y, mean * math.exp(poisson_max_delta_step)


@loss(link="log")
def gamma(y: float, raw: float) -> float:
    """Positive amounts whose spread grows with their mean."""
    return y * math.exp(-raw) + raw


@loss(link="log")
def tweedie(y: float, raw: float, tweedie_variance_power: float = 1.5) -> float:
    """Amounts that are often exactly 0. The power runs from 1 (Poisson) towards 2 (gamma)."""
    if tweedie_variance_power == 1:
        return _poisson_loss(y, raw)
    low, high = 1 - tweedie_variance_power, 2 - tweedie_variance_power
    return math.exp(high * raw) / high - y * math.exp(low * raw) / low


@loss(outputs=("mu", "sigma"), link=("identity", "log"))
def gaussian(y: float, raw: Pair) -> float:
    """A normal distribution's negative log likelihood: predicts a mean and a standard deviation."""
    mu, log_sigma = raw
    return log_sigma + 0.5 * ((y - mu) * math.exp(-log_sigma)) ** 2 + 0.5 * math.log(math.tau)
