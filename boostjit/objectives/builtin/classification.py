"""Objectives for classes and probabilities."""

import math

from boostjit.math import log_sigmoid, logsumexp, sigmoid, softplus
from boostjit.objectives.autodiff.sequences import each_output
from boostjit.objectives.objective import loss, objective

Pair = tuple[float, float]
Row = tuple[float, ...]


def _binary_loss(y: float, raw: float, scale_pos_weight: float = 1.0) -> float:
    return float(scale_pos_weight * softplus(-raw) if y > 0 else softplus(raw))


@objective(link="logit", loss=_binary_loss)
def binary(y: float, raw: float, scale_pos_weight: float = 1.0, is_unbalance: bool = False) -> Pair:
    """Log loss for labels 0 and 1. `is_unbalance` weighs the rarer class up to the other's size."""
    p = sigmoid(raw)
    target, weight = (1.0, scale_pos_weight) if y > 0 else (0.0, 1.0)
    return weight * (p - target), weight * (p * (1 - p))


@loss(link="logit")
def cross_entropy(y: float, raw: float) -> float:
    """Log loss for labels that are probabilities."""
    return float(softplus(raw) - y * raw)


@loss(link="logit")
def focal(y: float, raw: float, gamma: float = 2.0, alpha: float = 0.25) -> float:
    """Log loss times (1 − p)^`gamma`, with p the true class's probability.

    Positives weigh `alpha`, and negatives 1 − `alpha`.
    """
    margin, weight = (raw, alpha) if y > 0 else (-raw, 1 - alpha)
    log_p = log_sigmoid(margin)
    return float(-weight * math.exp(gamma * (log_p - margin)) * log_p)


def _softmax_loss(y: float, raw: Row) -> float:
    return float(logsumexp(raw) - raw[int(y)])


def _odds(k: int, score: float, highest: float) -> float:
    return math.exp(score - highest)


def _times(k: int, value: float, factor: float) -> float:
    return value * factor


def _residual(k: int, p: float, y: float) -> float:
    return p - (k == y)


def _variance(k: int, p: float, factor: float) -> float:
    return factor * p * (1 - p)


@objective(outputs="classes", link="softmax", loss=_softmax_loss)
def multiclass(y: float, raw: Row) -> tuple[Row, Row]:
    """Softmax log loss. Hessians are K/(K − 1) times too large, since all K scores move at once."""
    odds = each_output(_odds, raw, max(raw))
    p = each_output(_times, odds, 1 / sum(odds))
    return each_output(_residual, p, y), each_output(_variance, p, len(p) / (len(p) - 1))


def _one_against_all_loss(y: float, raw: Row) -> float:
    total = 0.0
    for k in range(len(raw)):
        total += softplus(-raw[k] if k == y else raw[k])
    return total


def _own_probability(k: int, score: float) -> float:
    return float(sigmoid(score))


@objective(outputs="classes", link="logit", loss=_one_against_all_loss)
def multiclassova(y: float, raw: Row) -> tuple[Row, Row]:
    """One binary model for each class. A row's probabilities needn't add up to 1."""
    p = each_output(_own_probability, raw)
    return each_output(_residual, p, y), each_output(_variance, p, 1.0)
