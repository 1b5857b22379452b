"""Coarse gradients, for `use_quantized_grad`: one byte each for a gradient and a hessian.

Their sums over many rows fit in one 64-bit *small cell*, half the size of a `CELL`:

    grad: 24 bits, signed │ hess: 24 bits │ the row count: 16 bits

The histogram loop adds rows to small cells, and then moves their sums to the ordinary ones. So
everything after that loop is the same as for exact gradients, and row counts stay exact.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from boostjit._jit import Array, helper, u64
from boostjit._jit.intrinsics import pointer_to
from boostjit.data.binning.storage import NARROW_CELLS
from boostjit.tree.histogram.vectors import CELL_VALUE, CELL_VECTOR

COARSE_PAIR = np.dtype([("grad", np.int8), ("hess", np.uint8)])
MAX_STEPS = 254  # across the range of a byte
COUNT_BITS = 32  # of an ordinary cell's `packed` field

ROWS_PER_FLUSH = 1 << 15  # so many rows can't overflow a small cell
_HESS_SHIFT = 16
_GRAD_SHIFT = 40

_I64 = ir.IntType(64)
_COARSE_PAIR = ir.VectorType(ir.IntType(8), 2)


@intrinsic
def load_addend(_: Any, pairs: Any, row: Any, cells: Any) -> Any:
    """Return what a row of exact or coarse `pairs` adds to one of `cells`, small or ordinary.

    That is an int64 for a small cell, and else a `CellValue`.
    """
    is_small = cells.dtype == types.int64

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_coarse = pairs.dtype.size == COARSE_PAIR.itemsize
        pair_type = _COARSE_PAIR if is_coarse else CELL_VECTOR
        pointer = pointer_to(context, builder, pairs, args[0], args[1], pair_type)
        pair = builder.load(pointer, align=1)
        if not is_coarse:
            return pair
        grad = builder.sext(builder.extract_element(pair, _I64(0)), _I64)
        hess = builder.zext(builder.extract_element(pair, _I64(1)), _I64)
        packed = builder.shl(hess, _I64(_HESS_SHIFT if is_small else COUNT_BITS))
        packed = builder.add(packed, _I64(1))
        if is_small:
            return builder.add(builder.shl(grad, _I64(_GRAD_SHIFT)), packed)
        value = builder.insert_element(ir.Constant(CELL_VECTOR, ir.Undefined), grad, _I64(0))
        return builder.insert_element(value, packed, _I64(1))

    result_type = types.int64 if is_small else CELL_VALUE
    return result_type(pairs, types.uint64, cells), codegen


@intrinsic
def add_to_cell(_: Any, cells: Any, index: Any, addend: Any) -> Any:
    """Add the result of `load_addend` to `cells[index]`, with a single addition."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[2]
        pointer = pointer_to(context, builder, cells, args[0], args[1], value.type)
        builder.store(builder.add(builder.load(pointer, align=8), value), pointer, align=8)
        return context.get_dummy_value()

    return types.void(cells, types.uint64, addend), codegen


@helper
def flush(small_cells: Array, cells: Array, columns: Array, mask: int) -> None:
    """Move the sums of those of a tile's `columns` that have a bit in `mask` to its `cells`."""
    for column in range(len(columns)):
        if not (mask >> column) & 1:
            continue
        start = u64(column * NARROW_CELLS)
        for cell in range(start, start + u64(columns[column].num_codes)):
            sums = small_cells[cell]
            small_cells[cell] = 0
            count = sums & ((1 << _HESS_SHIFT) - 1)
            hess = (sums & ((1 << _GRAD_SHIFT) - 1)) >> _HESS_SHIFT
            cells[cell].grad += sums >> _GRAD_SHIFT
            cells[cell].packed += (hess << COUNT_BITS) + count
