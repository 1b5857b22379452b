"""Operations that Numba has no syntax for, written in LLVM IR that is portable to any processor.

An `@intrinsic` function is called at compile time with the Numba *types* of its arguments. It
returns the signature, and a `codegen` function that emits IR for the arguments' values.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_I32 = ir.IntType(32)
_I64 = ir.IntType(64)
_I8_X8 = ir.VectorType(ir.IntType(8), 8)
_I32_X8 = ir.VectorType(_I32, 8)

# For each 8-bit mask, the positions of its set bits in ascending order, packed one to a byte.
_SET_BIT_POSITIONS = [
    int.from_bytes([bit for bit in range(8) if mask >> bit & 1], "little") for mask in range(256)
]


def pointer_to(
    context: Any, builder: Any, array_type: Any, array: Any, index: Any, pointee: Any
) -> Any:
    """Emit a pointer to `array[index]`, cast to point at the LLVM type `pointee`.

    If Numba's bounds checks are on, check the first and the last item that `pointee` covers.
    """
    fields = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        item_size = context.get_abi_sizeof(context.get_data_type(array_type.dtype))
        num_items = context.get_abi_sizeof(pointee) // item_size
        last_index = builder.add(index, _I64(num_items - 1))
        cgutils.do_boundscheck(context, builder, index, fields.nitems)
        cgutils.do_boundscheck(context, builder, last_index, fields.nitems)
    return builder.bitcast(builder.gep(fields.data, [index]), pointee.as_pointer())


# Memory access


@intrinsic
def load_word(_: Any, array: Any, index: Any) -> Any:
    """Return the eight bytes from `array[index]` on as a uint64, the first in the lowest bits.

    That order holds everywhere, since Numba runs on little-endian machines only.
    """

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = pointer_to(context, builder, array, args[0], args[1], _I64)
        return builder.load(pointer, align=1)

    return types.uint64(array, types.uint64), codegen


@intrinsic
def data_address(_: Any, array: Any) -> Any:
    """Return the address of an array's first item, as an int64."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(context.make_array(array)(context, builder, args[0]).data, _I64)

    return types.int64(array), codegen


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the CPU cache. An index out of bounds is harmless."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        pointer = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for_reading = _I32(0)
        highest_locality = _I32(3)
        data_cache = _I32(1)
        builder.call(function, [pointer, for_reading, highest_locality, data_cache])
        return context.get_dummy_value()

    return types.void(array, types.uint64), codegen


# Vector operations


@intrinsic
def partition_eight(
    _: Any, rows: Any, start: Any, mask: Any, next_left: Any, buffer: Any, next_right: Any
) -> Any:
    """Partition the eight uint32 from `rows[start]` on by the bits of the byte `mask`.

    Those whose bit is 1 are written from `rows[next_left]` on, and the others from
    `buffer[next_right]` on, in their original order. Eight items are overwritten in each array.
    """

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rows_value, start_value, left_mask, left_index, buffer_value, right_index = args
        table_value = ir.Constant(ir.ArrayType(_I64, 256), _SET_BIT_POSITIONS)
        table = cgutils.global_constant(builder, "set_bit_positions", table_value)
        source_pointer = pointer_to(context, builder, rows, rows_value, start_value, _I32_X8)
        source = builder.load(source_pointer, align=4)

        def store_selected(selection: Any, array_type: Any, array: Any, index: Any) -> None:
            packed_positions = builder.load(builder.gep(table, [_I64(0), selection]))
            positions = builder.zext(builder.bitcast(packed_positions, _I8_X8), _I32_X8)
            selected = _permute(builder, source, positions)
            pointer = pointer_to(context, builder, array_type, array, index, _I32_X8)
            builder.store(selected, pointer, align=4)

        right_mask = builder.xor(left_mask, _I64(0xFF))
        store_selected(left_mask, rows, rows_value, left_index)
        store_selected(right_mask, buffer, buffer_value, right_index)
        return context.get_dummy_value()

    uint64 = types.uint64
    return types.void(rows, uint64, uint64, uint64, buffer, uint64), codegen


def _permute(builder: Any, source: Any, positions: Any) -> Any:
    """Emit `source[positions]` for two vectors of eight int32.

    LLVM turns this into a single permute instruction where the processor has one.
    """
    result = ir.Constant(_I32_X8, ir.Undefined)
    for lane in map(_I32, range(8)):
        position = builder.extract_element(positions, lane)
        result = builder.insert_element(result, builder.extract_element(source, position), lane)
    return result


# Optimization barriers: empty inline assembly, which emits no instruction but hides a value's
# origin from LLVM.


@intrinsic
def prevent_hoisting(_: Any, array: Any, loop_value: Any) -> Any:
    """Return `array`, with an address that LLVM believes to depend on `loop_value`.

    This keeps address arithmetic inside a loop. LLVM would otherwise compute the address of each
    fixed offset ahead of the loop, run out of registers, and reload every one from the stack.
    """

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fields = context.make_array(array)(context, builder, args[0])
        function_type = ir.FunctionType(fields.data.type, [fields.data.type, _I64])
        opaque_identity = ir.InlineAsm(function_type, "", "=r,0,r")
        fields.data = builder.call(opaque_identity, [fields.data, args[1]])
        return fields._getvalue()  # noqa: SLF001 (Numba's only way to get a struct's value)

    return array(array, types.uint64), codegen


@intrinsic
def less_mask(_: Any, a: Any, b: Any) -> Any:
    """Return all ones if `a < b` and 0 otherwise, in a way that LLVM can't turn into a branch."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        mask = builder.sext(builder.fcmp_ordered("<", *args), _I64)
        opaque_identity = ir.InlineAsm(ir.FunctionType(_I64, [_I64]), "", "=r,0")
        return builder.call(opaque_identity, [mask])

    return types.int64(types.float64, types.float64), codegen


# Atomics


@intrinsic
def atomic_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add to the int64 `array[index]` and return its old value, with acquire-release ordering."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = pointer_to(context, builder, array, args[0], args[1], _I64)
        return builder.atomic_rmw("add", pointer, args[2], "acq_rel")

    return types.int64(array, types.int64, types.int64), codegen


@intrinsic
def atomic_load(_: Any, array: Any, index: Any) -> Any:
    """Return the int64 `array[index]`, with acquire ordering.

    The caller then sees all writes that preceded the `atomic_add` that stored the value.
    """

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = pointer_to(context, builder, array, args[0], args[1], _I64)
        return builder.load_atomic(pointer, "acquire", 8)

    return types.int64(array, types.int64), codegen


@intrinsic
def atomic_exchange(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Set the int64 `array[index]` and return its old value, with acquire-release ordering."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = pointer_to(context, builder, array, args[0], args[1], _I64)
        return builder.atomic_rmw("xchg", pointer, args[2], "acq_rel")

    return types.int64(array, types.int64, types.int64), codegen


@intrinsic
def compare_and_swap(_: Any, array: Any, index: Any, expected: Any, value: Any) -> Any:
    """Set the int64 `array[index]` to `value` if it equals `expected`, in one atomic step."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = pointer_to(context, builder, array, args[0], args[1], _I64)
        builder.cmpxchg(pointer, args[2], args[3], "acq_rel", "acquire")
        return context.get_dummy_value()

    return types.void(array, types.int64, types.int64, types.int64), codegen


@intrinsic
def spin_hint(_: Any) -> Any:
    """Tell an x86 processor that this thread only waits, which speeds up others on its core."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if builder.module.triple.startswith("x86_64"):
            function_type = ir.FunctionType(ir.VoidType(), [])
            name = "llvm.x86.sse2.pause"
            builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), [])
        return context.get_dummy_value()

    return types.void(), codegen


# Bit operations


@intrinsic
def float_to_bits(_: Any, value: Any) -> Any:
    """Reinterpret a float64 as an int64."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], _I64)

    return types.int64(types.float64), codegen


@intrinsic
def bits_to_float(_: Any, bits: Any) -> Any:
    """Reinterpret an int64 as a float64."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.DoubleType())

    return types.float64(types.int64), codegen


@intrinsic
def count_ones(_: Any, bits: Any) -> Any:
    """Return the number of set bits in a uint64."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.uint64(types.uint64), codegen


# Calls


@intrinsic
def call_address(_: Any, address: Any, argument: Any) -> Any:
    """Call the C function `void f(int64)` at `address`.

    The address is a run-time value, so the calling kernel can still be cached.
    """

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function_type = ir.FunctionType(ir.VoidType(), [_I64])
        function = builder.inttoptr(args[0], function_type.as_pointer())
        builder.call(function, [args[1]])
        return context.get_dummy_value()

    return types.void(types.int64, types.int64), codegen
