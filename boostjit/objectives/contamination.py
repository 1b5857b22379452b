"""A negative log density that a few outliers can't dominate.

It is that of a mixture: most rows follow the model, and a small share follow a fixed, wide
distribution. A row that the model all but rules out then has a bounded loss and no gradient, even
outside the support. Where the model is right, the two losses hardly differ.
"""

import math
from typing import Self

import numpy as np

from boostjit._jit import Array
from boostjit.objectives.losses import RowLoss, WrappedLoss


class ContaminatedLoss(WrappedLoss):
    """The density `loss`, mixed with the `share` of the same density at the scores `wide`."""

    def __init__(self, loss: RowLoss, wide: Array, share: float) -> None:
        super().__init__(loss)
        self._outlier_loss = loss.values(wide) - math.log(share)  # (rows,)

    def take(self, rows: Array | slice, *, with_values: bool = False) -> Self:
        part: Self = super().take(rows, with_values=True)  # the derivatives need the values too
        part._outlier_loss = self._outlier_loss[rows]
        return part

    def values(self, raw: Array) -> Array:
        return np.asarray(self._outlier_loss - np.logaddexp(0.0, self.log_odds(raw)))

    def unweighted_derivatives(
        self, raw: Array, grad: Array, hess: Array, outputs: range, start: int, stop: int
    ) -> None:
        """Multiply each row's derivatives by the probability that it follows the model."""
        self._inner.unweighted_derivatives(raw, grad, hess, outputs, start, stop)
        rows = slice(start, stop)
        part = self if stop - start == raw.shape[1] else self.take(rows)
        with np.errstate(all="ignore"):
            share = 1 / (1 + np.exp(-part.log_odds(np.ascontiguousarray(raw[:, rows]))))
            for output in outputs:
                for values in (grad[output, rows], hess[output, rows]):
                    values *= share
                    values[share == 0] = 0.0

    def log_odds(self, raw: Array) -> Array:
        """Return each row's log odds of following the model."""
        with np.errstate(invalid="ignore"):
            return np.asarray(np.fmax(self._outlier_loss - self._inner.values(raw), -np.inf))
