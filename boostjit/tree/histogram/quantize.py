"""Quantizing gradients and hessians to integers.

Integer sums don't depend on their order. So the model is the same on any number of threads or
workers, with or without feature bundling, and subtracting a child's histogram from its parent's is
exact. The scale is chosen for each tree so that the sum over all rows just fits in a cell; see
cells.py for the packed and unpacked forms.
"""

import math
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, aligned_zeros, inline, kernel, summing_helper, u64
from boostjit._jit.conversions import to_nearest_integer
from boostjit._parallel import ThreadPool
from boostjit.sampling.rows import AMPLIFIED, OUT_OF_BAG, RowSample
from boostjit.tree.histogram.cells import (
    CELL,
    SUM_BITS,
    Scale,
    fill_count_plane,
    pack_row,
    packed_layout,
    unpacked_layout,
)

# A hessian is "small" below this many units. Any other is rounded by at most the tolerance, 0.4%.
_SMALL_HESS_UNITS = 128
_ROUNDING_TOLERANCE = 0.5 / _SMALL_HESS_UNITS
# The smallest unit is 2 to this power. Gains square the gradients, which must stay within range.
_MIN_EXPONENT = -480
# This odd factor keeps round totals off the boundary between two exponents, where the order of a
# floating-point sum could tip the choice of the unit.
_MARGIN = 1.0137


class FloatGradients(NamedTuple):
    """One output's gradients and hessians, with the rows' weights applied."""

    grad: Array  # (rows,) float64
    hess: Array  # (rows,) float64
    abs_grad: float  # Σ|grad| over the rows of all workers
    abs_hess: float  # Σ|hess| over the rows of all workers


class QuantizedGradients(NamedTuple):
    """One output's gradients and hessians as integers, ready to be added to histograms."""

    pairs: Array  # (planes, rows) CELL: what each row adds to a histogram
    scale: Scale  # what the integers mean
    totals: Array  # (3,) int64: the in-bag rows' Σgrad, Σhess and number, over all workers


class Conversion(NamedTuple):
    """How a kernel turns floats into a `Scale`'s integers."""

    scale: Scale
    # Inside a kernel, LLVM would fold these reciprocals into a division for every row.
    units_per_grad: float
    units_per_hess: float
    amplification: float  # the row sample's factor


def make_conversion(scale: Scale, sample: RowSample) -> Conversion:
    return Conversion(scale, 1 / scale.grad_unit, 1 / scale.hess_unit, float(sample.factor))


class QuantizedSums(NamedTuple):
    """The totals of a range of rows that has been quantized."""

    grad: int  # the sum of the in-bag rows' gradients
    hess: int  # the sum of their hessians
    count: int  # type: ignore[assignment]  # their number
    small_hess: float  # Σ|hess| in units, over all rows whose hessian is small
    rounded_small_hess: int  # the same after rounding


class Quantizer:
    """Quantizes one output's gradients into a buffer that it reuses.

    `quantize` does it all at once. To convert ranges of rows as their gradients are computed, call
    `packed_scale`, then `quantize_rows` for each range of `pairs`, and then `finish_packed`.
    """

    def __init__(self, num_rows: int, pool: ThreadPool) -> None:
        self.pairs = aligned_zeros((1, num_rows), CELL)
        self._totals = np.zeros(3, np.int64)
        self._pool = pool

    def quantize(
        self, gradients: FloatGradients, sample: RowSample, min_leaf_hess: float
    ) -> QuantizedGradients:
        """Return the gradients in the packed form if that is precise enough, and else unpacked.

        `min_leaf_hess` is the smallest H + λ that a leaf can have.
        """
        scale = self.packed_scale(gradients.abs_grad, gradients.abs_hess, sample)
        parts = self._convert_all(gradients, sample, scale)
        packed = self.finish_packed(parts, scale, min_leaf_hess)
        if packed is not None:
            return packed

        if len(self.pairs) == 1:
            self.pairs = aligned_zeros((2, len(gradients.grad)), CELL)
            fill_count_plane(self.pairs)
        hess_unit = _unit_for(gradients.abs_hess * sample.factor, SUM_BITS)
        scale = unpacked_layout(scale.grad_unit, hess_unit)
        self._totals[:] = self._total_of(self._convert_all(gradients, sample, scale))[:3]
        return QuantizedGradients(self.pairs, scale, self._totals)

    def packed_scale(self, abs_grad: float, abs_hess: float, sample: RowSample) -> Scale:
        """Return the finest packed scale for gradients with these sums of absolute values."""
        count_bits = self._pool.comm.total_rows(len(sample.marks)).bit_length()
        grad_unit = _unit_for(abs_grad * sample.factor, SUM_BITS)
        hess_unit = _unit_for(abs_hess * sample.factor, SUM_BITS - count_bits)
        return packed_layout(grad_unit, hess_unit, count_bits)

    def finish_packed(
        self, parts: list[QuantizedSums], scale: Scale, min_leaf_hess: float
    ) -> QuantizedGradients | None:
        """Return the packed gradients, or None if packing loses too much precision.

        `parts` are the results of `quantize_rows`, for ranges that cover all rows.
        """
        totals = self._total_of(parts)
        if not is_precise.py_func(totals, scale, min_leaf_hess):  # type: ignore[attr-defined]
            return None
        self._totals[:] = totals[:3]
        pairs = self.pairs if len(self.pairs) == 1 else self.pairs[:1]
        return QuantizedGradients(pairs, scale, self._totals)

    def _convert_all(
        self, gradients: FloatGradients, sample: RowSample, scale: Scale
    ) -> list[QuantizedSums]:
        conversion = make_conversion(scale, sample)

        def convert_range(start: int, stop: int) -> QuantizedSums:
            rows = slice(start, stop)
            grad = gradients.grad[rows]
            hess = gradients.hess[rows]
            pairs = self.pairs[0, rows]
            return QuantizedSums(
                *_quantize_range(grad, hess, sample.marks[rows], conversion, pairs)
            )

        return self._pool.map_ranges(convert_range, len(gradients.grad))

    def _total_of(self, parts: list[QuantizedSums]) -> QuantizedSums:
        """Add up this worker's `parts`, and then the totals of all workers."""
        local = parts[0] if len(parts) == 1 else _add_up(parts)
        comm = self._pool.comm
        return local if comm.size == 1 else _add_up(comm.allgather(local))


def _unit_for(total: float, num_bits: int) -> float:
    """Return the smallest power of two in whose multiples `total` fits in `num_bits` bits."""
    _, exponent = math.frexp(total * _MARGIN)
    return 2.0 ** max(exponent - num_bits, _MIN_EXPONENT)


def _add_up(parts: list[QuantizedSums]) -> QuantizedSums:
    return QuantizedSums(*map(sum, zip(*parts, strict=True)))


@inline
def is_precise(totals: QuantizedSums, scale: Scale, min_leaf_hess: float) -> bool:
    """Tell whether packing has rounded the small hessians finely enough."""
    rounding_error = abs(totals.small_hess - totals.rounded_small_hess)
    tolerated = _ROUNDING_TOLERANCE * (totals.small_hess + min_leaf_hess / scale.hess_unit)
    return rounding_error <= tolerated


@inline
def is_finest_scale(scale: Scale, abs_grad: float, abs_hess: float) -> bool:
    """Tell whether `packed_scale` is sure to give `scale` for these sums, of unamplified rows."""
    grad_share = abs_grad * _MARGIN / scale.grad_unit / (1 << SUM_BITS)
    hess_share = abs_hess * _MARGIN / scale.hess_unit / (1 << SUM_BITS - scale.count_shift)
    return (grad_share >= 0.5) & (grad_share < 1) & (hess_share >= 0.5) & (hess_share < 1)


@kernel
def _quantize_range(
    grad: Array, hess: Array, marks: Array, conversion: Conversion, pairs: Array
) -> tuple[int, int, int, float, int]:
    return quantize_rows(grad, hess, marks, conversion, pairs)


@summing_helper
def quantize_rows(
    grad: Array, hess: Array, marks: Array, conversion: Conversion, pairs: Array
) -> tuple[int, int, int, float, int]:
    """Write each row's quantized gradient and hessian to `pairs`, and return `QuantizedSums`."""
    scale, units_per_grad, units_per_hess, amplification = conversion
    total_grad = total_hess = count = rounded_small_hess = 0
    small_hess = 0.0
    for row in range(u64(len(pairs))):
        factor = amplification if marks[row] == AMPLIFIED else 1.0
        exact_hess = hess[row] * factor * units_per_hess
        row_grad = to_nearest_integer(grad[row] * factor * units_per_grad)
        row_hess = to_nearest_integer(exact_hess)
        in_bag = marks[row] != OUT_OF_BAG
        pack_row(pairs[row], row_grad, row_hess, scale)

        # Multiply by flags rather than branch on them, so that the loop vectorises.
        total_grad += row_grad * in_bag
        total_hess += row_hess * in_bag
        count += in_bag
        is_small = abs(exact_hess) < _SMALL_HESS_UNITS
        small_hess += abs(exact_hess) * is_small
        rounded_small_hess += abs(row_hess) * is_small
    return total_grad, total_hess, count, small_hess, rounded_small_hess
