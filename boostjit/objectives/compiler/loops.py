"""The small loops that a user's function is compiled into. Nothing else is compiled per loss.

All have one signature, `(y, raw, arguments, first, second, output, start, stop)`. The arrays are
2-D with a row of the data in each column. `arguments` holds what follows `y` and `raw` in the
function's signature: a per-row array for a column of `extra`, and the value of a parameter.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic

from boostjit._jit import Array, inline, u64
from boostjit._jit.intrinsics import prefetch
from boostjit.objectives.autodiff.dual import REAL, Jet, dual
from boostjit.objectives.autodiff.symbols import Symbol
from boostjit.objectives.compiler.errors import own_words

Loop = Callable[..., None]

_FOLLOWED_OUTPUTS = 8  # with more, the processor no longer reads ahead in all of them by itself


class Shape(NamedTuple):
    """What is fixed while compiling. A width of 0 means a number, not a tuple."""

    label_width: int
    score_width: int
    is_column: tuple[bool, ...]
    differentiate: bool


def _element(context: Any, builder: Any, kind: Any, array: Any, *indices: Any) -> Any:
    indices = tuple(cgutils.intp_t(i) if isinstance(i, int) else i for i in indices)
    fields = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, kind, fields, indices)


def _one_or_tuple(kind: Any, width: int) -> Any:
    return types.UniTuple(kind, width) if width else kind


def _row_reader(shape: Shape) -> Any:
    """Make an intrinsic that gathers one row's arguments, with `raw[output]` as the variable."""

    @intrinsic
    def read_row(_: Any, y: Any, raw: Any, arguments: Any, output: Any, row: Any) -> Any:
        score = dual if shape.differentiate else types.float64
        rest = [
            a.dtype if column else a for a, column in zip(arguments, shape.is_column, strict=True)
        ]
        leading = _one_or_tuple(y.dtype, shape.label_width), _one_or_tuple(score, shape.score_width)
        result = types.Tuple([*leading, *rest])

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            def load(kind: Any, array: Any, *index: int) -> Any:
                return builder.load(_element(context, builder, kind, array, *index, args[4]))

            def seeded(k: int, value: Any) -> Any:
                is_variable = builder.icmp_signed("==", args[3], args[3].type(k))
                slope = Symbol(context, builder, is_variable).select(1, 0)
                return Jet(Symbol(context, builder, value), slope).pack()

            labels = [load(y, args[0], k) for k in range(shape.label_width or 1)]
            scores = [load(raw, args[1], k) for k in range(shape.score_width or 1)]
            if shape.differentiate:
                scores = [seeded(k, value) for k, value in enumerate(scores)]
            values = [
                context.make_tuple(builder, kind, items)
                if isinstance(kind, types.UniTuple)
                else items[0]
                for kind, items in zip(leading, (labels, scores), strict=True)
            ]
            given = cgutils.unpack_tuple(builder, args[2], len(arguments))
            for kind, value, column in zip(arguments, given, shape.is_column, strict=True):
                values.append(load(kind, value) if column else value)
            packed = context.make_tuple(builder, result, values)
            context.nrt.incref(builder, result, packed)
            return packed

        return result(y, raw, arguments, types.int64, types.uint64), emit

    return read_row


@intrinsic
def _parts(_: Any, number: Any) -> Any:
    """Return the value and both derivatives of what a loss or a metric returned."""
    if not (number == dual or isinstance(number, REAL)):
        advice = (
            " To give derivatives, use @bj.objective."
            if isinstance(number, types.BaseTuple)
            else ""
        )
        raise TypingError(own_words(f"must return one number on every path.{advice}"))
    result = types.UniTuple(types.float64, 3)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        packed = Jet.unpack(context, builder, number, args[0]).pack()
        return context.make_tuple(builder, result, cgutils.unpack_tuple(builder, packed, 3))

    return result(number), emit


def _pair_checker(width: int, *, arrays: bool = False) -> Any:
    """Make an intrinsic that turns a returned `(grad, hess)` into two things to index."""

    def indexable(kind: Any) -> Any:
        if isinstance(kind, types.Array | types.List) and (width or arrays):
            return kind if getattr(kind, "ndim", 1) == 1 else None
        items = list(kind) if width and isinstance(kind, types.BaseTuple) else [kind]
        fits = len(items) == (width or 1) and all(isinstance(item, REAL) for item in items)
        return types.UniTuple(types.float64, len(items)) if fits and not arrays else None

    @intrinsic
    def checked(_: Any, pair: Any) -> Any:
        halves = [indexable(kind) for kind in pair] if isinstance(pair, types.BaseTuple) else []
        if len(halves) != 2 or None in halves:
            wanted = "1-D arrays" if arrays else f"tuples of {width}" if width else "numbers"
            advice = " To give only the loss, use @bj.loss." if isinstance(pair, REAL) else ""
            raise TypingError(own_words(f"must return (grad, hess), two {wanted}.{advice}"))
        result = types.Tuple(halves)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = []
            for value, kind, half in zip(
                cgutils.unpack_tuple(builder, args[0]), pair, halves, strict=True
            ):
                if isinstance(kind, REAL):
                    number = context.cast(builder, value, kind, types.float64)
                    values.append(context.make_tuple(builder, half, [number]))
                else:
                    values.append(context.cast(builder, value, kind, half))
            packed = context.make_tuple(builder, result, values)
            context.nrt.incref(builder, result, packed)
            return packed

        return result(pair), emit

    return checked


def value_loop(function: Any, shape: Shape) -> Loop:
    """Write each row's loss, or metric, to `first[0]`."""
    read_row = _row_reader(shape)

    def loop(y, raw, arguments, first, second, output, start, stop):  # type: ignore[no-untyped-def]
        for row in range(u64(start), u64(stop)):
            first[0, row] = _parts(function(*read_row(y, raw, arguments, -1, row)))[0]

    return loop


def differentiating_loop(function: Any, shape: Shape) -> Loop:
    """Write a loss's derivatives with respect to one output."""
    read_row, several = _row_reader(shape), shape.score_width > 1

    def loop(y, raw, arguments, first, second, output, start, stop):  # type: ignore[no-untyped-def]
        k = u64(output if several else 0)  # as a constant, it lets LLVM fold the seeds away
        for row in range(u64(start), u64(stop)):
            _, first[k, row], second[k, row] = _parts(
                function(*read_row(y, raw, arguments, k, row))
            )

    return loop


@inline
def _prefetch_outputs(raw: Array, first: Array, second: Array, row: int) -> None:
    for output in range(len(raw)):
        at = u64(output * raw.shape[1]) + row
        prefetch(raw, at)
        prefetch(first, at)
        prefetch(second, at)


def derivative_loop(function: Any, shape: Shape) -> Loop:
    """Write the derivatives that the function returns, for all outputs."""
    read_row, checked = _row_reader(shape), _pair_checker(shape.score_width)
    width = shape.score_width or 1

    def loop(y, raw, arguments, first, second, output, start, stop):  # type: ignore[no-untyped-def]
        for row in range(u64(start), u64(stop)):
            if width > _FOLLOWED_OUTPUTS and row % u64(8) == 0:
                _prefetch_outputs(raw, first, second, row + u64(16))
            grad, hess = checked(function(*read_row(y, raw, arguments, -1, row)))
            if len(grad) != width or len(hess) != width:
                raise ValueError("it must return one gradient and one hessian for each output")
            for k in range(width):
                first[k, row], second[k, row] = grad[k], hess[k]

    return loop


def _group_reader(shape: Shape) -> Any:
    """Make an intrinsic that copies a group's rows out of the columns among the arguments."""

    @intrinsic
    def read_group(_: Any, arguments: Any, start: Any, stop: Any) -> Any:
        is_column = (True, True, *shape.is_column)
        kinds = [
            a.copy(readonly=False) if c else a for a, c in zip(arguments, is_column, strict=True)
        ]
        result = types.Tuple(kinds)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = cgutils.unpack_tuple(builder, args[0])
            for position, (kind, column) in enumerate(zip(arguments, is_column, strict=True)):
                if column:
                    values[position] = context.compile_internal(
                        builder,
                        _copy_rows,
                        kinds[position](kind, types.int64, types.int64),
                        [values[position], args[1], args[2]],
                    )
                else:
                    context.nrt.incref(builder, kind, values[position])
            return context.make_tuple(builder, result, values)

        return result(arguments, types.int64, types.int64), emit

    return read_group


def _copy_rows(column: Any, start: int, stop: int) -> Any:
    return column[start:stop].copy()


def group_value_loop(function: Any, shape: Shape) -> Loop:
    """Write each group's loss to `first[0]`. Group loops get `(bounds, arguments)`."""
    read_group = _group_reader(shape)

    def loop(y, raw, arguments, first, second, output, start, stop):  # type: ignore[no-untyped-def]
        bounds, whole = arguments[0], (y[0], raw[0], *arguments[1])
        for group in range(start, stop):
            first[0, group] = _parts(
                function(*read_group(whole, bounds[group], bounds[group + 1]))
            )[0]

    return loop


def group_derivative_loop(function: Any, shape: Shape) -> Loop:
    read_group, checked = _group_reader(shape), _pair_checker(0, arrays=True)

    def loop(y, raw, arguments, first, second, output, start, stop):  # type: ignore[no-untyped-def]
        bounds, whole = arguments[0], (y[0], raw[0], *arguments[1])
        for group in range(start, stop):
            low, size = bounds[group], bounds[group + 1] - bounds[group]
            grad, hess = checked(function(*read_group(whole, low, low + size)))
            if len(grad) != size or len(hess) != size:
                raise ValueError("it must return one gradient and one hessian for each row")
            for i in range(size):
                first[0, low + i], second[0, low + i] = grad[i], hess[i]

    return loop
