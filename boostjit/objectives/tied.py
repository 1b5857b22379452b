"""A loss in which some outputs follow another, so that one tree moves them all.

Boosted apart from the start, a mixture's components would each take over a region of the features.
Moved together, they first remove what they share, and are left to model the noise around it.
"""

from typing import Self

import numpy as np

from boostjit._jit import Array
from boostjit.objectives.losses import RowLoss, WrappedLoss


class TiedLoss(WrappedLoss):
    """`loss`, with each of `followers` moved as far as `leader` has moved from `start`, (rows,)."""

    def __init__(
        self, loss: RowLoss, leader: int, followers: tuple[int, ...], start: Array
    ) -> None:
        super().__init__(loss)
        self._leader = leader
        self._followers = list(followers)
        self._start = start

    def take(self, rows: Array | slice, *, with_values: bool = False) -> Self:
        part: Self = super().take(rows, with_values=with_values)
        part._start = self._start[rows]
        return part

    def values(self, raw: Array) -> Array:
        return self._inner.values(self._moved(raw, slice(None)))

    def unweighted_derivatives(
        self, raw: Array, grad: Array, hess: Array, outputs: range, start: int, stop: int
    ) -> None:
        """Give the leader the sum of the tied outputs' derivatives, without their cross terms."""
        rows = slice(start, stop)
        moved = self._moved(raw, rows)
        part = self._inner if stop - start == raw.shape[1] else self._inner.take(rows)
        own_grad = np.empty_like(moved)
        own_hess = np.empty_like(moved)
        for output in outputs:
            summed = [output, *self._followers] if output == self._leader else [output]
            for each in summed:
                one = range(each, each + 1)
                part.unweighted_derivatives(moved, own_grad, own_hess, one, 0, stop - start)
            grad[output, rows] = own_grad[summed].sum(axis=0)
            hess[output, rows] = own_hess[summed].sum(axis=0)

    def _moved(self, raw: Array, rows: slice) -> Array:
        moved = np.array(raw[:, rows], order="C")
        moved[self._followers] += moved[self._leader] - self._start[rows]
        return moved
