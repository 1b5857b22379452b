"""Scoring a predictive distribution: as a whole, or by one number for each row."""

import math
from dataclasses import replace

import numpy as np

from boostjit._jit import Array
from boostjit.distributions import arguments, pointwise
from boostjit.distributions.blocks import ScoredRows
from boostjit.distributions.catalog import predicts_parameters
from boostjit.metrics.spec import EvalSet
from boostjit.objectives.bound import LossError
from boostjit.objectives.describing import describe_row


def has_parameters(rows: EvalSet) -> bool:
    """Tell whether the model predicts a distribution's parameters, and not the label itself."""
    is_one_label = rows.targets.label.ndim == 1
    return rows.objective is not None and is_one_label and predicts_parameters(rows.objective)


def distributions_of(rows: EvalSet, raw: Array) -> ScoredRows:
    """Return the distributions of the rows of positive weight."""
    assert rows.objective is not None
    scores = rows.used_scores(raw)
    return arguments.score_rows(rows.objective, scores, rows.targets.extra, rows.pool.size)


def as_point_model(rows: EvalSet) -> EvalSet:
    """Return the set as it is for a model whose raw scores are the `point_predictions`."""
    return replace(rows, link=("identity",), has_declared_link=True, objective=None)


def point_predictions(rows: EvalSet, raw: Array, quantile: float | None = None) -> Array:
    """Return the distributions' means, or else a quantile, in the shape (1, rows)."""
    points = np.zeros((1, raw.shape[1]))
    if not rows.targets.num_rows:
        return points
    distributions = distributions_of(rows, raw)
    used = slice(None) if rows.targets.row_numbers is None else rows.targets.row_numbers
    if quantile is None:
        points[0, used] = pointwise.mean_or_median(distributions)
    else:
        levels = np.broadcast_to(quantile, (distributions.num_rows, 1))
        points[0, used] = pointwise.ppf(distributions, levels)[:, 0]
    return points


def weighted_mean(name: str, values: Array, rows: EvalSet, raw: Array) -> float:
    """Return the mean of the rows' scores, or raise an error that names a row if it is NaN."""
    with np.errstate(all="ignore"):
        mean = float(np.average(values, weights=rows.targets.weight))
    if math.isnan(mean):
        where = describe_row(rows.targets, rows.used_scores(raw), int(np.isfinite(values).argmin()))
        raise LossError(f"The metric {name!r} is NaN at {where}.")
    return mean
