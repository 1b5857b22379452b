"""Gradients as integers.

Integer sums don't depend on their order. So the model is the same on any number of threads or
machines, bundled or not, and subtracting a child's histogram from its parent's is exact.

A cell is two 64-bit lanes that one instruction adds. The scale is chosen for each tree so that
the sum over all rows just fits:

    packed    grad: 62 bits │ hess: 62 − count_bits, then the row count
    wide      grad: 62 bits │ hess: 62 bits        and a second plane of cells for the count

The wide form takes twice the time, and is used only when packing would blur small hessians.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from boostjit._jit import Array, Team, aligned_zeros, summing_kernel, u64
from boostjit._jit.conversions import to_nearest_integer
from boostjit.sampling.rows import AMPLIFIED, LEFT_OUT, Bag

CELL = np.dtype([("grad", np.int64), ("hess", np.int64)])

_SUM_BITS = 62
# A hessian of this many units or more is rounded by at most 0.4%; smaller ones are "faint".
_FAINT_UNITS = 128
_TOLERANCE = 0.5 / _FAINT_UNITS
# Gains square the gradients, which must stay inside a float's range.
_MIN_EXPONENT = -480


class Scale(NamedTuple):
    grad_unit: float
    hess_unit: float
    count_shift: int  # how far the hessian is shifted up to make room for the count
    count_mask: int


class Quantized(NamedTuple):
    pairs: Array  # CELLs of shape (planes, rows); the last plane holds the count
    scale: Scale
    grad: int  # the totals of the rows in the bag
    hess: int
    count: int  # type: ignore[assignment]


def _unit(total: float, bits: int) -> float:
    # The odd factor keeps round totals off the boundary between two exponents, where the order
    # of a floating-point sum could tip the result.
    return 2.0 ** max(math.frexp(total * 1.0137)[1] - bits, _MIN_EXPONENT)


class Quantizer:
    def __init__(self, num_rows: int) -> None:
        self._num_rows = num_rows
        self._pairs = aligned_zeros((1, num_rows), CELL)

    def quantize(
        self,
        grad: Array,
        hess: Array,
        sizes: tuple[float, float],
        bag: Bag,
        least_hess: float,
        team: Team,
    ) -> Quantized:
        """Convert one output's gradients.

        `sizes` holds Σ|grad| and Σ|hess|. No leaf's H + λ can be below `least_hess`.
        """
        sizes = sizes[0] * bag.factor, sizes[1] * bag.factor
        grad_unit = _unit(sizes[0], _SUM_BITS)
        count_bits = team.peers.count(self._num_rows).bit_length()
        hess_unit = _unit(sizes[1], _SUM_BITS - count_bits)
        scale = Scale(grad_unit, hess_unit, count_bits, (1 << count_bits) - 1)
        *totals, faint, faint_rounded = self._convert(grad, hess, bag, scale, team)
        if abs(faint - faint_rounded) <= _TOLERANCE * (faint + least_hess / hess_unit):
            return Quantized(self._pairs[:1], scale, *totals)

        if len(self._pairs) == 1:
            self._pairs = aligned_zeros((2, self._num_rows), CELL)
            self._pairs[1]["hess"] = 1
        scale = Scale(grad_unit, _unit(sizes[1], _SUM_BITS), 0, -1)
        return Quantized(self._pairs, scale, *self._convert(grad, hess, bag, scale, team)[:3])

    def _convert(self, grad: Array, hess: Array, bag: Bag, scale: Scale, team: Team) -> list[Any]:
        pairs = self._pairs[0]
        per_unit = 1 / scale.grad_unit, 1 / scale.hess_unit
        parts = team.map_ranges(
            lambda start, stop: _convert(
                grad, hess, bag, per_unit, scale.count_shift, pairs, start, stop
            ),
            len(grad),
        )
        if len(parts) == 1 and team.peers.size == 1:
            return list(parts[0])
        own = [sum(column) for column in zip(*parts, strict=True)]
        return [sum(column) for column in zip(*team.peers.gather(own), strict=True)]


@summing_kernel
def _convert(
    grad: Array,
    hess: Array,
    bag: Bag,
    per_unit: tuple[float, float],
    shift: int,
    pairs: Array,
    start: int,
    stop: int,
) -> tuple[int, int, int, float, int]:
    """Return the totals of the rows in the bag, then the faint hessians' sum, exact and rounded."""
    marks, one_row = bag.marks, 1 if shift else 0
    total_grad = total_hess = count = faint_rounded = 0
    faint = 0.0
    for row in range(u64(start), u64(stop)):
        in_bag, factor = marks[row] != LEFT_OUT, bag.factor if marks[row] == AMPLIFIED else 1.0
        exact = hess[row] * factor * per_unit[1]
        g, h = to_nearest_integer(grad[row] * factor * per_unit[0]), to_nearest_integer(exact)
        pairs[row].grad, pairs[row].hess = g, (h << (shift & 63)) + one_row
        total_grad += g * in_bag
        total_hess += h * in_bag
        count += in_bag
        is_faint = abs(exact) < _FAINT_UNITS
        faint += abs(exact) * is_faint
        faint_rounded += abs(h) * is_faint
    return total_grad, total_hess, count, faint, faint_rounded
