"""The functions of a label or a level, extended from the support to every number.

Labels and results have the shape (rows,). A label of NaN gives NaN.
"""

from collections.abc import Callable

import numpy as np

from boostjit._jit import Array
from boostjit.distributions.blocks import ScoredRows
from boostjit.distributions.family import Family


def _inside(rows: ScoredRows, y: Array) -> Array:
    """Return the nearest labels within the support's bounds, and 0 for those that aren't finite."""
    lower, upper, _ = rows.support
    return np.clip(np.where(np.isfinite(y), y, 0.0), lower, upper)


def _evaluate(rows: ScoredRows, formula: Callable[[Family, Array], Array], y: Array) -> Array:
    return rows.apply(lambda family, block: formula(family, y[block]))[:, 0]


def _select_by_side(rows: ScoredRows, y: Array, below: float, inside: Array, above: float) -> Array:
    lower, upper, _ = rows.support
    cases = [np.isnan(y), (y < lower) | (y == -np.inf), y >= upper]
    return np.select(cases, [np.nan, below, above], inside)


def cdf(rows: ScoredRows, y: Array) -> Array:
    inside = _evaluate(rows, lambda family, y: family.cdf(y), _inside(rows, y))
    return _select_by_side(rows, y, 0.0, inside.clip(0, 1), 1.0)


def sf(rows: ScoredRows, y: Array) -> Array:
    inside = _evaluate(rows, lambda family, y: family.sf(y), _inside(rows, y))
    return _select_by_side(rows, y, 1.0, inside.clip(0, 1), 0.0)


def logsf(rows: ScoredRows, y: Array) -> Array:
    inside = _evaluate(rows, lambda family, y: family.logsf(y), _inside(rows, y))
    return _select_by_side(rows, y, 0.0, inside, -np.inf)


def logpdf(rows: ScoredRows, y: Array) -> Array:
    possible = _inside(rows, np.floor(y) if rows.support.is_discrete else y)
    inside = _evaluate(rows, lambda family, y: family.logpdf(y), possible)
    return np.select([y == possible, np.isnan(y)], [inside, np.nan], -np.inf)


def crps(rows: ScoredRows, y: Array) -> Array:
    nearest = _inside(rows, y)
    inside = _evaluate(rows, lambda family, y: family.crps(y), nearest)
    return np.asarray(np.maximum(inside, 0) + np.abs(y - nearest))


def mean_or_median(rows: ScoredRows) -> Array:
    """Return the means, with the median in the place of one that doesn't exist."""
    points = rows.apply(lambda family, _: family.mean())[:, 0]
    no_mean = np.flatnonzero(~np.isfinite(points))
    points[no_mean] = ppf(rows.take(no_mean), np.full((len(no_mean), 1), 0.5))[:, 0]
    return points


def ppf(rows: ScoredRows, q: Array) -> Array:
    """Return the quantiles. They and `q` have the shape (rows, levels)."""
    lower, upper, _ = rows.support

    def find_quantiles(family: Family, block: slice) -> Array:
        levels = q[block].T
        is_end = (levels == 0) | (levels == 1)
        if not is_end.any():
            return family.ppf(levels)
        inside = family.ppf(np.where(is_end, 0.5, levels))
        return np.select([levels == 0, levels == 1], [lower, upper], inside)

    return rows.apply(find_quantiles, q.shape[1])
