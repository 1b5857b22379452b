"""The interface between `Distribution` and the formulas of one family."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from boostjit._jit import Array

# A CDF this close below a level reaches it, so that ppf(cdf(k)) is k in spite of rounding.
LEVEL_TOLERANCE = 1e-12


class Support(NamedTuple):
    """The values that a label can take."""

    lower: float
    upper: float
    is_discrete: bool = False


SUPPORTS = {
    "real": Support(-np.inf, np.inf),
    "positive": Support(0.0, np.inf),
    "unit": Support(0.0, 1.0),
    "count": Support(0.0, np.inf, is_discrete=True),
}


class Family(ABC):
    """The distributions of a block of rows.

    Results and `y` have the shape (rows,). Every `y` is finite and within the bounds of the
    support, and for `logpdf` of a discrete family it is a whole number. The caller silences
    NumPy's warnings.
    """

    @abstractmethod
    def mean(self) -> Array:
        """Return the mean: infinite if it diverges, and NaN if both tails do."""

    @abstractmethod
    def variance(self) -> Array:
        """Return the variance: infinite if it diverges, and NaN if there is no mean."""

    @abstractmethod
    def cdf(self, y: Array) -> Array:
        """Return the probability of a label of at most `y`."""

    @abstractmethod
    def sf(self, y: Array) -> Array:
        """Return the probability of a label above `y`, which stays accurate where it is tiny."""

    @abstractmethod
    def logpdf(self, y: Array) -> Array:
        """Return the logarithm of the density, or of a discrete label's probability."""

    @abstractmethod
    def crps(self, y: Array) -> Array:
        """Return the continuous ranked probability score."""

    @abstractmethod
    def ppf(self, q: Array) -> Array:
        """Return the quantiles at levels strictly between 0 and 1. Both are (levels, rows)."""

    def logsf(self, y: Array) -> Array:
        return np.asarray(np.log(np.clip(self.sf(y), 0, 1)))

    def sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Array:
        """Return random labels in this shape, which is (draws, rows)."""
        return self.ppf(generator.uniform(np.finfo(float).tiny, 1.0, shape))

    def find_inaccurate(self) -> Array | bool:
        """Return a mask of the rows whose results so far may be inaccurate, or False for none."""
        return False


@dataclass(frozen=True)
class ClosedForm(Family):
    """A built-in objective's family. Its fields are arrays whose last axis is the rows."""

    @classmethod
    @abstractmethod
    def from_scores(cls, raw: Array, arguments: dict[str, Any]) -> Self:
        """Read raw scores of shape (outputs, rows), with the objective's parameters and columns."""

    def take(self, rows: Array) -> Self:
        """Return the distributions of the rows at these positions."""
        return type(self)(*(getattr(self, each.name)[..., rows] for each in fields(self)))


class NonNegative(ClosedForm):
    """A family of labels that are 0 or more, whose CRPS follows from two expectations."""

    @abstractmethod
    def partial_mean(self, y: Array) -> Array:
        """Return the part of the mean that comes from labels of at most `y`."""

    @abstractmethod
    def mean_minimum(self) -> Array:
        """Return the mean of the smaller of two independent labels."""

    def crps(self, y: Array) -> Array:
        # This is E|X − y| − E|X − X′| / 2.
        return y * (2 * self.cdf(y) - 1) - 2 * self.partial_mean(y) + self.mean_minimum()
