"""The histogram cell. Only this module and coarse.py know its bit layout.

A cell is two 64-bit integers, which one instruction adds to another cell's. A histogram is an array
of cells of shape (planes, cells), in one of two forms:

                         grad            packed
    packed,    plane 0   grad: 62 bits │ hess: 62 − count_shift bits, then the row count
    unpacked,  plane 0   grad: 62 bits │ hess: 62 bits
               plane 1   0             │ the row count

The unpacked form takes twice the time, and is used only if packing would round small hessians too
coarsely. In both forms, cells are added and subtracted field by field, with no need to decode them.
"""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, Record, inline, u64

CELL = np.dtype(
    [
        ("grad", np.int64),  # a sum of quantized gradients
        ("packed", np.int64),  # a sum of quantized hessians, a row count, or both
    ]
)

SUM_BITS = 62  # the sum of the absolute values of all rows stays within this many bits
_SHIFT_RANGE = 63  # masking a shift with this tells LLVM that it is in range


class Scale(NamedTuple):
    """What the integers in the cells of one tree mean."""

    grad_unit: float  # the gradient that the integer 1 stands for: a power of two
    hess_unit: float  # the same for hessians
    count_shift: int  # how far the hessian is shifted up to leave bits for the count
    count_mask: int  # the bits of the last plane's `packed` field that hold the count


class Sums(NamedTuple):
    """The decoded sums of some rows."""

    grad: int  # in multiples of `Scale.grad_unit`
    hess: int  # in multiples of `Scale.hess_unit`
    count: int  # type: ignore[assignment]  # the number of rows


def packed_layout(grad_unit: float, hess_unit: float, count_bits: int) -> Scale:
    """Return the scale of the packed form, whose count takes `count_bits` from the hessian."""
    return Scale(grad_unit, hess_unit, count_shift=count_bits, count_mask=(1 << count_bits) - 1)


def unpacked_layout(grad_unit: float, hess_unit: float) -> Scale:
    """Return the scale of the unpacked form, whose count has a plane of its own."""
    return Scale(grad_unit, hess_unit, count_shift=0, count_mask=-1)


def fill_count_plane(row_cells: Array) -> None:
    """Make each row count once in `row_cells`, the unpacked cells of single rows."""
    row_cells[1]["packed"] = 1


@inline
def pack_row(cell: Record, grad: int, hess: int, scale: Scale) -> None:
    """Write one row's quantized gradient and hessian to its cell in plane 0."""
    count = 1 if scale.count_shift else 0
    cell.grad = grad
    cell.packed = (hess << (scale.count_shift & _SHIFT_RANGE)) + count


@inline
def read_sums(histogram: Array, cell: int, scale: Scale) -> Sums:
    """Decode the gradient, the hessian and the count of a cell. What isn't used costs nothing."""
    first_plane = histogram[0, u64(cell)]
    last_plane = histogram[len(histogram) - 1, u64(cell)]
    hess = first_plane.packed >> (scale.count_shift & _SHIFT_RANGE)
    return Sums(first_plane.grad, hess, last_plane.packed & scale.count_mask)


@inline
def write_sums(histogram: Array, cell: int, sums: Sums, scale: Scale) -> None:
    """Encode `sums` in a cell, so that `read_sums` returns them."""
    first_plane = histogram[0, u64(cell)]
    last_plane = histogram[len(histogram) - 1, u64(cell)]  # the same cell in the packed form
    last_plane.grad = last_plane.packed = 0
    first_plane.grad = sums.grad
    first_plane.packed = sums.hess << (scale.count_shift & _SHIFT_RANGE)
    last_plane.packed += sums.count


@inline
def add_sums(first: Sums, second: Sums) -> Sums:
    return Sums(first.grad + second.grad, first.hess + second.hess, first.count + second.count)


@inline
def subtract_sums(first: Sums, second: Sums) -> Sums:
    return Sums(first.grad - second.grad, first.hess - second.hess, first.count - second.count)
