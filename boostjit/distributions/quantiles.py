"""The distribution that interpolates the predictions of `multi_quantile`."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from boostjit._jit import Array
from boostjit.distributions.family import ClosedForm
from boostjit.distributions.special import LOG_SQRT_2PI, normal_cdf, normal_pdf, normal_ppf

_FAR = 40.0  # a standard normal variable never gets this far, in floating point


@dataclass(frozen=True)
class InterpolatedQuantiles(ClosedForm):
    """A label that is a piecewise linear function of a standard normal variable z.

    The function goes through the predicted quantiles, and its first and last pieces go on for ever.
    So normal quantiles give the normal distribution, and any others give normal tails.
    """

    quantiles: Array  # (levels, rows), ascending
    knots: Array  # (levels, 1): the standard normal distribution's quantiles at the same levels

    @classmethod
    def from_scores(cls, raw: Array, arguments: dict[str, Any]) -> Self:
        levels = np.array(arguments["quantiles"], float)
        return cls(np.sort(raw, axis=0), normal_ppf(levels)[:, None])

    def _pieces(self) -> tuple[Array, Array]:
        """Return the intercept and the slope of each piece. Both are (levels − 1, rows)."""
        slope = np.diff(self.quantiles, axis=0) / np.diff(self.knots, axis=0)
        return self.quantiles[:-1] - slope * self.knots[:-1], slope

    def _bounds(self) -> Array:
        """Return the z at which each piece starts, and then the end, as a column."""
        return np.vstack([[-_FAR], self.knots[1:-1], [_FAR]])

    def _locate(self, y: Array) -> tuple[Array, Array]:
        """Return the largest z that gives at most `y`, and the slope there."""
        piece = (self.quantiles[1:-1] <= y).sum(axis=0)
        rows = np.arange(len(y))
        slope = self._pieces()[1][piece, rows]
        rise = y - self.quantiles[piece, rows]
        # A flat piece is a point mass. Only the first or the last one can be found here.
        beyond_knot = np.where(slope > 0, rise / slope, np.where(rise < 0, -np.inf, np.inf))
        return self.knots[piece, 0] + beyond_knot, slope

    def mean(self) -> Array:
        return _integrate(*self._pieces(), self._bounds())

    def variance(self) -> Array:
        intercept, slope = self._pieces()
        intercept -= self.mean()
        z = self._bounds()
        of_z_squared = np.diff(normal_cdf(z) - z * normal_pdf(z), axis=0)
        quadratic_part = (slope**2 * of_z_squared).sum(axis=0)
        return _integrate(intercept**2, 2 * intercept * slope, z) + quadratic_part

    def cdf(self, y: Array) -> Array:
        return normal_cdf(self._locate(y)[0])

    def sf(self, y: Array) -> Array:
        return normal_cdf(-self._locate(y)[0])

    def logpdf(self, y: Array) -> Array:
        z, slope = self._locate(y)
        return np.where(slope > 0, -0.5 * z * z - LOG_SQRT_2PI - np.log(slope), -np.inf)

    def crps(self, y: Array) -> Array:
        # This is twice the mean of (X − y)·([X > y] − Φ(z)).
        intercept, slope = self._pieces()
        intercept -= y
        z = self._bounds()
        above = _integrate(intercept, slope, np.clip(self._locate(y)[0], z, _FAR))
        cdf = normal_cdf(z)
        of_cdf = np.diff(cdf**2 / 2, axis=0)
        antiderivative = normal_cdf(math.sqrt(2) * z) / math.sqrt(4 * math.pi) - normal_pdf(z) * cdf
        of_z_times_cdf = np.diff(antiderivative, axis=0)
        return 2 * (above - (intercept * of_cdf + slope * of_z_times_cdf).sum(axis=0))

    def ppf(self, q: Array) -> Array:
        z = normal_ppf(q)
        piece = np.searchsorted(self.knots[1:-1, 0], z, side="right")
        rows = np.arange(q.shape[1])
        slope = self._pieces()[1][piece, rows]
        return self.quantiles[piece, rows] + slope * (z - self.knots[piece, 0])


def _integrate(intercept: Array, slope: Array, bounds: Array) -> Array:
    """Return the integral of (intercept + slope·z)·φ(z) over all pieces."""
    probability = np.diff(normal_cdf(bounds), axis=0)
    return (intercept * probability - slope * np.diff(normal_pdf(bounds), axis=0)).sum(axis=0)
