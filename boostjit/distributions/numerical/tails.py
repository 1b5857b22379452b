"""The tails beyond the first and the last panel, which are taken to follow a power law.

They hold what floating point can't reach: the probability that a U-shaped density has within 1e-9
of 1, or a heavy tail's share of the mean. Their exponents also tell which moments exist.
"""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit.distributions.numerical.density import Density

_SPACING = 4.0  # the ratio of distances between the points that the exponent is measured at
_CRITICAL_MARGIN = 1e-6  # an exponent this close to that of a diverging moment counts as equal


class Tail(NamedTuple):
    """One tail of each of a block's rows. All arrays have the shape (rows,).

    The probability beyond a label is proportional to a power of its distance from `anchor`.
    """

    is_unbounded: bool  # otherwise it ends at the anchor
    anchor: Array
    edge: Array  # the label at which it starts
    rate: Array  # the absolute exponent; 0 or less if the density has no finite integral
    rate_error: Array
    log_mass: Array
    log_atom: Array  # of a point mass at the anchor

    @classmethod
    def fit(cls, density: Density, anchor: Array, edge: Array, *, is_unbounded: bool) -> "Tail":
        """Measure the power law at the edge, and at two points nearer to the bulk."""
        ratio = 1 / _SPACING if is_unbounded else _SPACING
        offsets = (edge - anchor) * np.array([[1], [ratio], [ratio**2]])
        log_values = density.log(anchor + offsets) + np.log(np.abs(offsets))
        rate, inner_rate = np.diff(log_values, axis=0) / np.log(_SPACING)
        log_mass = log_values[0] - np.log(np.where(rate > _CRITICAL_MARGIN, rate, 1.0))
        no_atom = np.full(len(edge), -np.inf)
        return cls(is_unbounded, anchor, edge, rate, np.abs(rate - inner_rate), log_mass, no_atom)

    @classmethod
    def empty(cls, num_rows: int) -> "Tail":
        zeros = np.zeros(num_rows)
        return cls(False, zeros, zeros, zeros, zeros, zeros - np.inf, zeros - np.inf)

    def divided_by(self, log_total: Array) -> "Tail":
        return self._replace(log_mass=self.log_mass - log_total, log_atom=self.log_atom - log_total)

    def without_atom(self) -> "Tail":
        return self._replace(log_atom=np.full_like(self.log_atom, -np.inf))

    @property
    def mass(self) -> Array:
        """The whole tail's probability, with the point mass."""
        return np.asarray(np.exp(self.log_mass) + np.exp(self.log_atom))

    @property
    def is_improper(self) -> Array:
        """Whether the density doesn't fall off fast enough to have an integral."""
        return np.asarray((np.exp(self.log_mass) > 0) & ~(self.rate > _CRITICAL_MARGIN))

    @property
    def _exponent(self) -> Array:
        return -self.rate if self.is_unbounded else self.rate

    def mass_beyond(self, y: Array) -> Array:
        """Return the probability beyond labels within the tail, with the point mass."""
        ratio = (y - self.anchor) / (self.edge - self.anchor)
        mass = np.exp(self.log_mass)
        return np.where(mass > 0, mass * ratio**self._exponent, 0.0) + np.exp(self.log_atom)

    def label_with(self, mass_beyond: Array) -> Array:
        """Return the labels that have this probability beyond them."""
        share = (mass_beyond - np.exp(self.log_atom)) / np.exp(self.log_mass)
        ratio = np.where(share > 0, np.minimum(share, 1) ** (1 / self._exponent), 0.0)
        return np.asarray(self.anchor + (self.edge - self.anchor) * ratio)

    def moment(self, origin: Array, order: int) -> Array:
        """Return the tail's part of the mean of (y − origin)^order, which may be infinite."""
        return self._stretched(self.mass * (self.edge - origin) ** order, self.rate, order)

    def crps(self, y: Array) -> Array:
        """Return the tail's part of the CRPS. The square of a power law has twice its rate."""
        return self._stretched(self.mass**2 * np.abs(self.edge - y), 2 * self.rate, 1)

    def relative_error(self, order: int) -> Array:
        """Estimate the relative error of a moment, from the curvature that a power law lacks."""
        return np.asarray(self.rate_error / (self.rate - order * self.is_unbounded))

    def _stretched(self, at_edge: Array, rate: Array, order: int) -> Array:
        """Turn a moment with all the probability at the edge into that of the power law."""
        if not self.is_unbounded:
            return at_edge
        factor = np.where(rate - order > _CRITICAL_MARGIN, rate / (rate - order), np.inf)
        return np.where(np.abs(at_edge) > 0, at_edge * factor, 0.0)
