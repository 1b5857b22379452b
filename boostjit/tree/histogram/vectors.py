"""Loading, adding and storing a whole histogram cell with one vector instruction each.

LLVM would handle a cell's two fields one by one, with twice as many stores.
"""

from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from boostjit._jit.intrinsics import pointer_to

CellValue: TypeAlias = Any  # in a kernel, a value of the type `CELL_VALUE`

CELL_VECTOR = ir.VectorType(ir.IntType(64), 2)


class _CellValueType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="CellValue")


@register_model(_CellValueType)
class _CellValueModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, CELL_VECTOR)


CELL_VALUE = _CellValueType()


@intrinsic
def load_cell(_: Any, cells: Any, index: Any) -> Any:
    """Return the value of `cells[index]`."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = pointer_to(context, builder, cells, args[0], args[1], CELL_VECTOR)
        return builder.load(pointer, align=8)

    return CELL_VALUE(cells, types.uint64), codegen


@intrinsic
def store_cell(_: Any, cells: Any, index: Any, value: Any) -> Any:
    """Write a value to `cells[index]`."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = pointer_to(context, builder, cells, args[0], args[1], CELL_VECTOR)
        builder.store(args[2], pointer, align=8)
        return context.get_dummy_value()

    return types.void(cells, types.uint64, CELL_VALUE), codegen


@intrinsic
def add_cells(_: Any, first: Any, second: Any) -> Any:
    """Return the sum of two values."""
    return CELL_VALUE(first, second), lambda _context, builder, _types, args: builder.add(*args)


@intrinsic
def subtract_cells(_: Any, first: Any, second: Any) -> Any:
    """Return the difference of two values."""
    return CELL_VALUE(first, second), lambda _context, builder, _types, args: builder.sub(*args)
