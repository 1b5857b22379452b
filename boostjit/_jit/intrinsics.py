"""Operations that Numba has no syntax for. All are portable LLVM, none is a processor's own."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_PAIR = ir.VectorType(_I64, 2)
# For each byte, the positions of its ones, a byte each.
_ONES_FIRST = [
    int.from_bytes([bit for bit in range(8) if byte >> bit & 1], "little") for byte in range(256)
]


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, to: Any) -> Any:
    """Point at `array[index]` as a `to`, with a bounds check if Numba's are switched on."""
    fields = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        items = context.get_abi_sizeof(to) // context.get_abi_sizeof(
            context.get_data_type(kind.dtype)
        )
        for end in index, builder.add(index, _I64(items - 1)):
            cgutils.do_boundscheck(context, builder, end, fields.nitems)
    return builder.bitcast(builder.gep(fields.data, [index]), to.as_pointer())


@intrinsic
def add_pair(_: Any, array: Any, index: Any, first: Any, second: Any) -> Any:
    """Add two integers to the two int64 fields of the record `array[index]`, in one operation."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cell = _address(context, builder, array, args[0], args[1], _PAIR)
        pair = builder.insert_element(ir.Constant(_PAIR, ir.Undefined), args[2], _I32(0))
        pair = builder.insert_element(pair, args[3], _I32(1))
        builder.store(builder.add(builder.load(cell, align=8), pair), cell, align=8)
        return context.get_dummy_value()

    return types.void(array, types.uint64, types.int64, types.int64), emit


@intrinsic
def anchored(_: Any, array: Any, step: Any) -> Any:
    """Return `array`, at an address that seems to LLVM to change with a loop's `step`.

    Otherwise it computes the address of each fixed offset ahead of the loop, runs out of
    registers, and loads every one back from the stack.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fields = context.make_array(array)(context, builder, args[0])
        kind = ir.FunctionType(fields.data.type, [fields.data.type, _I64])
        opaque = ir.InlineAsm(kind, "", "=r,0,r")  # emits no instruction
        fields.data = builder.call(opaque, [fields.data, args[1]])
        return fields._getvalue()

    return array(array, types.uint64), emit


@intrinsic
def load_word(_: Any, array: Any, index: Any) -> Any:
    """Read eight bytes from `array[index]` on. Numba runs on little-endian machines only."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], _I64), align=1)

    return types.uint64(array, types.uint64), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. An index out of bounds is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        where = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [where, _I32(0), _I32(3), _I32(1)])
        return context.get_dummy_value()

    return types.void(array, types.uint64), emit


@intrinsic
def atomic_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add to the int64 `array[index]`, publish all earlier writes, and return the old value."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        where = _address(context, builder, array, args[0], args[1], _I64)
        return builder.atomic_rmw("add", where, args[2], "acq_rel")

    return types.int64(array, types.int64, types.int64), emit


@intrinsic
def atomic_load(_: Any, array: Any, index: Any) -> Any:
    """Read the int64 `array[index]`, and see all that was published with it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        where = _address(context, builder, array, args[0], args[1], _I64)
        return builder.load_atomic(where, "acquire", 8)

    return types.int64(array, types.int64), emit


@intrinsic
def call_address(_: Any, address: Any, argument: Any) -> Any:
    """Call a C function `void f(int64)`. Its address is a value, so the caller can be cached."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [_I64])
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), [args[1]])
        return context.get_dummy_value()

    return types.void(types.int64, types.int64), emit


@intrinsic
def float_to_bits(_: Any, value: Any) -> Any:
    return types.int64(types.float64), lambda c, builder, s, args: builder.bitcast(args[0], _I64)


@intrinsic
def bits_to_float(_: Any, bits: Any) -> Any:
    double = ir.DoubleType()
    return types.float64(types.int64), lambda c, builder, s, args: builder.bitcast(args[0], double)


@intrinsic
def count_ones(_: Any, bits: Any) -> Any:
    return types.uint64(types.uint64), lambda c, builder, s, args: builder.ctpop(args[0])


@intrinsic
def split_eight(_: Any, rows: Any, at: Any, sides: Any, left: Any, spare: Any, right: Any) -> Any:
    """Divide the eight uint32 from `rows[at]` on, by the bits of the byte `sides`.

    Those with a 1 go to `rows[left]` onwards and the others to `spare[right]`, in their order.
    Eight places are overwritten in each.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        eight, lanes = ir.VectorType(_I32, 8), ir.VectorType(ir.IntType(8), 8)
        orders = ir.Constant(ir.ArrayType(_I64, 256), _ONES_FIRST)
        table = cgutils.global_constant(builder, "ones_first", orders)
        source = builder.load(_address(context, builder, rows, args[0], args[1], eight), align=4)
        for kind, array, to, bits in (
            (rows, args[0], args[3], args[2]),
            (spare, args[4], args[5], builder.xor(args[2], _I64(0xFF))),
        ):
            packed = builder.load(builder.gep(table, [_I64(0), bits]))
            order = builder.zext(builder.bitcast(packed, lanes), eight)
            moved = ir.Constant(eight, ir.Undefined)
            for lane in map(_I32, range(8)):  # LLVM makes one permutation of this where it can
                value = builder.extract_element(source, builder.extract_element(order, lane))
                moved = builder.insert_element(moved, value, lane)
            builder.store(moved, _address(context, builder, kind, array, to, eight), align=4)
        return context.get_dummy_value()

    index = types.uint64
    return types.void(rows, index, index, index, spare, index), emit


@intrinsic
def less_mask(_: Any, a: Any, b: Any) -> Any:
    """Return all ones if a < b, and else 0, in a way that LLVM can't turn back into a branch."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        mask = builder.sext(builder.fcmp_ordered("<", *args), _I64)
        opaque = ir.InlineAsm(ir.FunctionType(_I64, [_I64]), "", "=r,0")  # emits no instruction
        return builder.call(opaque, [mask])

    return types.int64(types.float64, types.float64), emit
