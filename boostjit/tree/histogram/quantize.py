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
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, aligned_zeros, summing_kernel, u64
from boostjit._jit.conversions import to_nearest_integer
from boostjit._parallel import ThreadPool
from boostjit.sampling.rows import AMPLIFIED, OUT_OF_BAG, RowSample

CELL = np.dtype([("grad", np.int64), ("hess", np.int64)])

_SUM_BITS = 62
# A hessian of this many units or more is rounded by at most 0.4%; smaller ones are "faint".
_FAINT_UNITS = 128
_TOLERANCE = 0.5 / _FAINT_UNITS
# Gains square the gradients, which must stay inside a float's range.
_MIN_EXPONENT = -480

# Of some rows: the totals of those in the bag, then the faint hessians' sum, exact and rounded.
QuantizedSums = tuple[int, int, int, float, int]


class Scale(NamedTuple):
    grad_unit: float
    hess_unit: float
    count_shift: int  # how far the hessian is shifted up to make room for the count
    count_mask: int


class FloatGradients(NamedTuple):
    """One output's gradients and hessians, with the rows' weights applied."""

    grad: Array  # (rows,) float64
    hess: Array  # (rows,) float64
    abs_grad: float  # Σ|grad| over all workers' rows
    abs_hess: float  # Σ|hess| over all workers' rows


class QuantizedGradients(NamedTuple):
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
    """Converts one output's gradients: all at once, or else range by range as they are made."""

    def __init__(self, num_rows: int, pool: ThreadPool) -> None:
        self._pairs, self._pool = aligned_zeros((1, num_rows), CELL), pool

    def quantize(
        self, gradients: FloatGradients, sample: RowSample, min_leaf_hess: float
    ) -> QuantizedGradients:
        """No leaf's H + λ can be below `min_leaf_hess`."""
        grad, hess, abs_grad, abs_hess = gradients
        scale = self.packed_scale(abs_grad, abs_hess, sample)
        if packed := self.finish_packed(
            self._convert_all(grad, hess, sample, scale), scale, min_leaf_hess
        ):
            return packed
        if len(self._pairs) == 1:
            self._pairs = aligned_zeros((2, len(grad)), CELL)
            self._pairs[1]["hess"] = 1
        scale = Scale(scale.grad_unit, _unit(abs_hess * sample.factor, _SUM_BITS), 0, -1)
        sums = self._add_up(self._convert_all(grad, hess, sample, scale))
        return QuantizedGradients(self._pairs, scale, *sums[:3])

    def packed_scale(self, abs_grad: float, abs_hess: float, sample: RowSample) -> Scale:
        count_bits = self._pool.comm.total_rows(len(sample.marks)).bit_length()
        grad_unit = _unit(abs_grad * sample.factor, _SUM_BITS)
        hess_unit = _unit(abs_hess * sample.factor, _SUM_BITS - count_bits)
        return Scale(grad_unit, hess_unit, count_bits, (1 << count_bits) - 1)

    def convert(
        self, grad: Array, hess: Array, sample: RowSample, scale: Scale, rows: slice
    ) -> QuantizedSums:
        """Convert `grad` and `hess`, which belong to these `rows`."""
        # Inside the kernel, LLVM would fold the reciprocals into a division for every row.
        return _convert(
            grad, hess, sample.marks[rows], sample.factor, 1 / scale.grad_unit, 1 / scale.hess_unit,
            scale.count_shift, self._pairs[0, rows],
        )  # fmt: skip

    def finish_packed(
        self, parts: list[QuantizedSums], scale: Scale, min_leaf_hess: float
    ) -> QuantizedGradients | None:
        """Return all that was converted to the packed form, unless that blurred the hessians."""
        grad, hess, count, faint, faint_rounded = self._add_up(parts)
        if abs(faint - faint_rounded) <= _TOLERANCE * (faint + min_leaf_hess / scale.hess_unit):
            return QuantizedGradients(self._pairs[:1], scale, grad, hess, count)
        return None

    def _convert_all(
        self, grad: Array, hess: Array, sample: RowSample, scale: Scale
    ) -> list[QuantizedSums]:
        def part(start: int, stop: int) -> QuantizedSums:
            return self.convert(
                grad[start:stop], hess[start:stop], sample, scale, slice(start, stop)
            )

        return self._pool.map_ranges(part, len(grad))

    def _add_up(self, parts: list[QuantizedSums]) -> QuantizedSums:
        own = parts[0] if len(parts) == 1 else _total(parts)
        return own if self._pool.comm.size == 1 else _total(self._pool.comm.allgather(own))


def _total(parts: list[QuantizedSums]) -> QuantizedSums:
    grad, hess, count, faint, faint_rounded = map(sum, zip(*parts, strict=True))
    return grad, hess, count, faint, faint_rounded


@summing_kernel
def _convert(
    grad: Array,
    hess: Array,
    marks: Array,
    amplification: float,
    per_grad: float,
    per_hess: float,
    shift: int,
    pairs: Array,
) -> QuantizedSums:
    one_row = 1 if shift else 0
    total_grad = total_hess = count = faint_rounded = 0
    faint = 0.0
    for row in range(u64(len(pairs))):
        in_bag, factor = marks[row] != OUT_OF_BAG, amplification if marks[row] == AMPLIFIED else 1.0
        exact = hess[row] * factor * per_hess
        g, h = to_nearest_integer(grad[row] * factor * per_grad), to_nearest_integer(exact)
        pairs[row].grad, pairs[row].hess = g, (h << (shift & 63)) + one_row
        total_grad += g * in_bag
        total_hess += h * in_bag
        count += in_bag
        is_faint = abs(exact) < _FAINT_UNITS
        faint += abs(exact) * is_faint
        faint_rounded += abs(h) * is_faint
    return total_grad, total_hess, count, faint, faint_rounded
