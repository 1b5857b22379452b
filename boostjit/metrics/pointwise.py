"""Built-in metrics that are a mean over rows, with LightGBM's definitions."""

import math

from boostjit.metrics.metric import metric
from boostjit.objectives.builtin import regression

_SMALLEST_PROBABILITY = 1e-15
_SMALLEST_MEAN = 1e-10

huber = metric(regression.huber_loss)
fair = metric(regression.fair_loss)
quantile = metric(regression.quantile)
mape = metric(regression.mape)


@metric
def l2(y: float, prediction: float) -> float:
    return (prediction - y) ** 2


@metric
def l1(y: float, prediction: float) -> float:
    return abs(prediction - y)


@metric
def poisson(y: float, prediction: float) -> float:
    mean = max(prediction, _SMALLEST_MEAN)
    return mean - y * math.log(mean)


@metric
def gamma(y: float, prediction: float) -> float:
    mean = max(prediction, _SMALLEST_MEAN)
    return y / mean + math.log(mean)


@metric
def gamma_deviance(y: float, prediction: float) -> float:
    ratio = y / max(prediction, _SMALLEST_MEAN)
    return 2 * (ratio - math.log(ratio) - 1)


@metric
def tweedie(y: float, prediction: float, tweedie_variance_power: float = 1.5) -> float:
    raw = math.log(max(prediction, _SMALLEST_MEAN))
    return float(regression.tweedie(y, raw, tweedie_variance_power))


def _surprise(probability: float) -> float:
    return -math.log(max(probability, _SMALLEST_PROBABILITY))


@metric
def binary_logloss(y: float, prediction: float) -> float:
    return _surprise(prediction if y > 0 else 1 - prediction)


@metric
def binary_error(y: float, prediction: float) -> bool:
    return (prediction > 0.5) != (y > 0)


@metric
def cross_entropy(y: float, prediction: float) -> float:
    return y * _surprise(prediction) + (1 - y) * _surprise(1 - prediction)


@metric
def kullback_leibler(y: float, prediction: float) -> float:
    return float(cross_entropy(y, prediction) - cross_entropy(y, y))


@metric
def multi_logloss(y: float, prediction: tuple[float, ...]) -> float:
    return _surprise(prediction[int(y)])


@metric
def multi_error(y: float, prediction: tuple[float, ...]) -> bool:
    """A tie for first place counts as an error."""
    own, as_likely = prediction[int(y)], 0
    for probability in prediction:
        as_likely += probability >= own
    return as_likely > 1
