"""Objectives for times to an event. `extra["event"]` is 1 if it was observed and 0 if censored."""

import math

import numpy as np

from boostjit._jit import Array
from boostjit.math import norm_logcdf
from boostjit.objectives.objective import group_objective, loss


@loss(link="log")
def aft(y: float, raw: float, event: float, scale: float = 1.0) -> float:
    """Accelerated failure time: log(time) is normal with spread `scale`. Predicts the median."""
    z = (math.log(y) - raw) / scale
    if event:
        return 0.5 * z * z + math.log(scale * y * math.sqrt(math.tau))
    return float(-norm_logcdf(-z))


def _risk_sets(y: Array, raw: Array, weight: Array) -> tuple[Array, Array, Array]:
    """Return the rows by time, their hazards, and the total hazard still at risk at their times."""
    order, hazard = np.argsort(y), np.exp(raw - raw.max())
    at_risk, total = np.empty(len(y)), 0.0
    for row in order[::-1]:
        total += weight[row] * hazard[row]
        at_risk[row] = total
    for i in range(1, len(y)):  # Breslow's rule: tied rows share the largest risk set
        if y[order[i]] == y[order[i - 1]]:
            at_risk[order[i]] = at_risk[order[i - 1]]
    return order, hazard, at_risk


def _weighted_cox_loss(y: Array, raw: Array, event: Array, weight: Array) -> float:
    at_risk = _risk_sets(y, raw, weight)[2]
    return float(np.sum(weight * event * (np.log(at_risk) - (raw - raw.max()))))


@group_objective(link="log", loss=_weighted_cox_loss)
def weighted_cox(y: Array, raw: Array, event: Array, weight: Array) -> tuple[Array, Array]:
    """Weights also enter other rows' risk sets. The engine then applies each row's own."""
    order, hazard, at_risk = _risk_sets(y, raw, weight)
    grad, hess = np.empty(len(y)), np.empty(len(y))
    first = second = 0.0
    counted = 0
    for row in order:
        while counted < len(y) and y[order[counted]] <= y[row]:
            earlier = order[counted]
            first += weight[earlier] * event[earlier] / at_risk[earlier]
            second += weight[earlier] * event[earlier] / at_risk[earlier] ** 2
            counted += 1
        grad[row] = hazard[row] * first - event[row]
        hess[row] = max(0.0, hazard[row] * (first - hazard[row] * second))
    return grad, hess


def _cox_loss(y: Array, raw: Array, event: Array) -> float:
    return _weighted_cox_loss(y, raw, event, np.ones(len(y)))


@group_objective(link="log", loss=_cox_loss)
def cox(y: Array, raw: Array, event: Array) -> tuple[Array, Array]:
    """Cox's partial likelihood: predicts a relative hazard. Each group is a stratum."""
    grad, hess = weighted_cox(y, raw, event, np.ones(len(y)))
    return grad, hess
