"""Objectives for the time until an event, where some times are right-censored.

The label is the time. `extra["event"]` is 1 if the event was observed then, and 0 if it is only
known to be later.
"""

from __future__ import annotations

import math

import numpy as np

from boostjit.math import norm_logcdf
from boostjit.objectives.objective import group_objective, loss


@loss(link="log", support="positive")
def aft(y: float, raw: float, event: float, scale: float = 1.0) -> float:
    """Log-normal accelerated failure time loss. The model predicts the median time, exp(raw).

    log(time) is normal with mean `raw` and standard deviation `scale`. With
    z = (log(y) − raw) / scale, the negative log-likelihood is z² / 2 + log(scale·y·√(2π)) for an
    observed event, and −log(1 − Φ(z)) for a censored one.

    Select it with `objective="aft"`.

    Parameters
    ----------
    y : float
        The row's time, above 0.
    raw : float
        The row's raw score: the logarithm of the predicted median time.
    event : float
        1 if the event was observed at time `y`, and 0 if the row was censored then. Training reads
        it from `Dataset(..., extra={"event": ...})`.
    scale : float, default=1.0
        The standard deviation of log(time). Above 0.

    Returns
    -------
    float
        The row's loss.

    Examples
    --------
    >>> round(bj.objectives.aft(1.0, 0.0, event=1), 3)
    0.919
    >>> round(bj.objectives.aft(1.0, 0.0, event=0), 3)
    0.693
    """
    z = (math.log(y) - raw) / scale
    if event:
        return 0.5 * z * z + math.log(scale * y * math.sqrt(math.tau))
    return float(-norm_logcdf(-z))


def _risk_sets(
    y: np.ndarray, raw: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows in order of time, each row's hazard, and the hazard of its risk set.

    A row's risk set is the rows whose time is at least its own, and its hazard is their weighted
    sum. Hazards are relative to the largest one, so that they can't overflow.
    """
    order = np.argsort(y)
    hazard = np.exp(raw - raw.max())
    risk_set_hazard = np.empty(len(y))
    total = 0.0
    for row in order[::-1]:
        total += weight[row] * hazard[row]
        risk_set_hazard[row] = total

    # Give rows with the same time the same risk set, which holds all of them (Breslow's method).
    for i in range(1, len(y)):
        if y[order[i]] == y[order[i - 1]]:
            risk_set_hazard[order[i]] = risk_set_hazard[order[i - 1]]
    return order, hazard, risk_set_hazard


def _weighted_cox_loss(
    y: np.ndarray, raw: np.ndarray, event: np.ndarray, weight: np.ndarray
) -> float:
    """Return the negative logarithm of one stratum's weighted partial likelihood."""
    _, _, risk_set_hazard = _risk_sets(y, raw, weight)
    log_hazard = raw - raw.max()
    return float(np.sum(weight * event * (np.log(risk_set_hazard) - log_hazard)))


@group_objective(link="log", loss=_weighted_cox_loss)
def weighted_cox(
    y: np.ndarray, raw: np.ndarray, event: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cox loss with row weights. `cox` switches to this if the Dataset has them.

    It needs the weights as a column, because a row's weight also enters other rows' risk sets. The
    results leave out the factor of each row's own weight, which the engine applies afterwards.
    """
    order, hazard, risk_set_hazard = _risk_sets(y, raw, weight)
    grad = np.empty(len(y))
    hess = np.empty(len(y))

    # Sums of 1/risk_set_hazard and of its square, over the events up to the current row's time.
    inverse_sum = 0.0
    inverse_square_sum = 0.0
    num_summed = 0
    for row in order:
        while num_summed < len(y) and y[order[num_summed]] <= y[row]:
            other = order[num_summed]
            event_weight = weight[other] * event[other]
            inverse_sum += event_weight / risk_set_hazard[other]
            inverse_square_sum += event_weight / risk_set_hazard[other] ** 2
            num_summed += 1
        grad[row] = hazard[row] * inverse_sum - event[row]
        hess[row] = max(0.0, hazard[row] * (inverse_sum - hazard[row] * inverse_square_sum))
    return grad, hess


def _cox_loss(y: np.ndarray, raw: np.ndarray, event: np.ndarray) -> float:
    return _weighted_cox_loss(y, raw, event, np.ones(len(y)))


@group_objective(link="log", loss=_cox_loss)
def cox(y: np.ndarray, raw: np.ndarray, event: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cox proportional hazards loss. The model predicts a relative hazard, exp(raw).

    The loss is the negative logarithm of the partial likelihood, with Breslow's method for ties:
    each observed event i adds log(Σ exp(raw[j])) − raw[i], over the rows j with y[j] ≥ y[i]. Each
    `group` of the Dataset is a stratum, and a Dataset without groups is one stratum.

    Select it with `objective="cox"`.

    Parameters
    ----------
    y : ndarray of shape (n_rows,)
        The time of each of one stratum's rows.
    raw : ndarray of shape (n_rows,)
        The raw scores of those rows: the logarithms of their relative hazards.
    event : ndarray of shape (n_rows,)
        1 where the event was observed at time `y`, and 0 where the row was censored then. Training
        reads it from `Dataset(..., extra={"event": ...})`.

    Returns
    -------
    grad : ndarray of shape (n_rows,)
        Each row's gradient.
    hess : ndarray of shape (n_rows,)
        The diagonal of the hessian.

    Examples
    --------
    >>> bj.objectives.cox(np.array([1.0, 2.0]), np.zeros(2), event=np.ones(2))
    (array([-0.5,  0.5]), array([0.25, 0.25]))
    """
    grad, hess = weighted_cox(y, raw, event, np.ones(len(y)))
    return grad, hess
