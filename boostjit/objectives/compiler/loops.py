"""The small loops that a user's function is compiled into. Nothing else is compiled per loss.

Each `*_loop(function, layout)` returns a Python function for `Program` to compile. All of them
take the same arguments, by position:

    y            (label columns, rows) float64: the labels
    raw          (outputs, rows) float64: the raw scores, or a metric's predictions
    arguments    a tuple of what follows `y` and `raw` in the function's signature: a (rows,) array
                 for a column of `extra`, and the value of a parameter
    grad_out     (outputs, rows) float64: receives the gradients
    hess_out     (outputs, rows) float64: receives the hessians
    output       the output to differentiate; only `autodiff_loop` reads it
    start, stop  the range of rows to work on

A value loop takes `values_out` in the place of `grad_out`, and ignores the array after it.

A group loop works on a range of groups. Its `arguments` is `(bounds, arguments)`, where `bounds` is
(groups + 1,) int64: the first row of each group, and then the number of rows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from boostjit._jit import Array, inline, u64
from boostjit._jit.intrinsics import prefetch
from boostjit.objectives.autodiff.dual import dual, seed
from boostjit.objectives.autodiff.row_view import RowViewType, make_row_view
from boostjit.objectives.compiler.results import (
    make_group_result_checker,
    make_row_result_checker,
    value_and_derivatives,
)

Loop = Callable[..., None]

# The `output` of `read_row` when no raw score is being differentiated.
_NO_OUTPUT = -1

# Up to this length a tuple compiles quickly, and is faster than a view: its loops are unrolled.
_MAX_TUPLE_WIDTH = 16
# The width in a layout that passes a view of any length in the place of a tuple.
_ANY_WIDTH = -1

# With more outputs than this, the processor's own prefetcher no longer follows all of them.
_MAX_OUTPUTS_WITHOUT_PREFETCH = 8
_ROWS_PER_CACHE_LINE = 8
_PREFETCH_DISTANCE = 16  # rows


class ArgumentLayout(NamedTuple):
    """The form of a function's arguments, which is fixed at compile time."""

    label_width: int  # the length of the tuple `y`, or 0 if `y` is a number
    score_width: int  # the length of the tuple `raw`, or 0 if `raw` is a number
    is_column: tuple[bool, ...]  # for each further argument: a column of `extra`, or a parameter
    differentiate: bool  # whether the raw scores are passed as dual numbers

    def with_views(self) -> "ArgumentLayout":
        """Return this layout with views in the place of long tuples, the same for any length."""
        return self._replace(
            label_width=_ANY_WIDTH if self.label_width > _MAX_TUPLE_WIDTH else self.label_width,
            score_width=_ANY_WIDTH if self.score_width > _MAX_TUPLE_WIDTH else self.score_width,
        )


# Loops over rows


def value_loop(function: Any, layout: ArgumentLayout) -> Loop:
    """Build a loop that writes each row's loss, or metric, to `values_out[0]`."""
    read_row = _make_row_reader(layout)

    def loop(y, raw, arguments, values_out, unused, output, start, stop):  # type: ignore[no-untyped-def]
        for row in range(u64(start), u64(stop)):
            result = function(*read_row(y, raw, arguments, _NO_OUTPUT, row))
            values_out[0, row] = value_and_derivatives(result)[0]

    return loop


def autodiff_loop(function: Any, layout: ArgumentLayout) -> Loop:
    """Build a loop that differentiates a loss with respect to one output, and writes the result."""
    read_row = _make_row_reader(layout)
    has_several_outputs = layout.score_width not in (0, 1)

    def loop(y, raw, arguments, grad_out, hess_out, output, start, stop):  # type: ignore[no-untyped-def]
        # For a single output, use a constant: LLVM can then fold the seed of 1 into the formulas.
        k = u64(output if has_several_outputs else 0)
        for row in range(u64(start), u64(stop)):
            loss = function(*read_row(y, raw, arguments, k, row))
            _, grad_out[k, row], hess_out[k, row] = value_and_derivatives(loss)

    return loop


def grad_hess_loop(function: Any, layout: ArgumentLayout) -> Loop:
    """Build a loop that writes the `(grad, hess)` that a function returns, for all outputs."""
    read_row = _make_row_reader(layout)
    check_result = make_row_result_checker(layout.score_width)
    width = layout.score_width or 1

    def loop(y, raw, arguments, grad_out, hess_out, output, start, stop):  # type: ignore[no-untyped-def]
        num_outputs = len(raw) if width == _ANY_WIDTH else width
        for row in range(u64(start), u64(stop)):
            if num_outputs > _MAX_OUTPUTS_WITHOUT_PREFETCH and row % u64(_ROWS_PER_CACHE_LINE) == 0:
                _prefetch_row(raw, grad_out, hess_out, row + u64(_PREFETCH_DISTANCE))
            grad, hess = check_result(function(*read_row(y, raw, arguments, _NO_OUTPUT, row)))
            if len(grad) != num_outputs or len(hess) != num_outputs:
                raise ValueError("it must return one gradient and one hessian for each output")
            for k in range(num_outputs):
                grad_out[k, row] = grad[k]
                hess_out[k, row] = hess[k]

    return loop


@inline
def _prefetch_row(raw: Array, grad_out: Array, hess_out: Array, row: int) -> None:
    """Prefetch one row's entries in all three arrays, for every output."""
    for output in range(len(raw)):
        flat_index = u64(output * raw.shape[1]) + row
        prefetch(raw, flat_index)
        prefetch(grad_out, flat_index)
        prefetch(hess_out, flat_index)


def _make_row_reader(layout: ArgumentLayout) -> Any:
    """Build an intrinsic that returns the tuple of arguments to call the function with for a row.

    If `layout.differentiate` is set, the raw scores are dual numbers, and the derivatives are taken
    with respect to `raw[output]`.
    """

    @intrinsic
    def read_row(
        typing_context: Any, y: Any, raw: Any, arguments: Any, output: Any, row: Any
    ) -> Any:
        label_type = _row_type(y.dtype, layout.label_width)
        score_type = _row_type(dual if layout.differentiate else types.float64, layout.score_width)
        further_types = [
            arg_type.dtype if is_column else arg_type
            for arg_type, is_column in zip(arguments, layout.is_column, strict=True)
        ]
        return_type = types.Tuple([label_type, score_type, *further_types])

        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            y_arg, raw_arg, arguments_arg, output_arg, row_arg = args

            def load(array_type: Any, array: Any, *leading_indices: int) -> Any:
                """Return `array[*leading_indices, row]`."""
                indices = (*map(cgutils.intp_t, leading_indices), row_arg)
                struct = context.make_array(array_type)(context, builder, array)
                pointer = cgutils.get_item_pointer(context, builder, array_type, struct, indices)
                return builder.load(pointer)

            def load_item(item_type: Any, array_type: Any, array: Any, k: int) -> Any:
                number = load(array_type, array, k)
                if item_type != dual:
                    return number
                is_variable = builder.icmp_signed("==", output_arg, output_arg.type(k))
                return seed(context, builder, number, is_variable)

            def load_row(row_type: Any, array_type: Any, array: Any) -> Any:
                """Return `array[:, row]` as a value of `row_type`."""
                if isinstance(row_type, RowViewType):
                    struct = context.make_array(array_type)(context, builder, array)
                    return make_row_view(builder, struct, row_arg, output_arg)
                if isinstance(row_type, types.UniTuple):
                    items = [
                        load_item(each, array_type, array, k) for k, each in enumerate(row_type)
                    ]
                    return context.make_tuple(builder, row_type, items)
                return load_item(row_type, array_type, array, 0)

            values = [load_row(label_type, y, y_arg), load_row(score_type, raw, raw_arg)]

            further = cgutils.unpack_tuple(builder, arguments_arg, len(arguments))
            for arg_type, value, is_column in zip(
                arguments, further, layout.is_column, strict=True
            ):
                values.append(load(arg_type, value) if is_column else value)

            result = context.make_tuple(builder, return_type, values)
            context.nrt.incref(builder, return_type, result)
            return result

        return return_type(y, raw, arguments, types.int64, types.uint64), codegen

    return read_row


def _row_type(item_type: Any, width: int) -> Any:
    """Return the type of a row's labels or scores: a number, a tuple or a view."""
    if width == _ANY_WIDTH:
        return RowViewType(item_type)
    return types.UniTuple(item_type, width) if width else item_type


# Loops over groups


def group_value_loop(function: Any, layout: ArgumentLayout) -> Loop:
    """Build a loop that writes each group's loss to `values_out[0]`."""
    read_group = _make_group_reader(layout)

    def loop(y, raw, arguments, values_out, unused, output, start, stop):  # type: ignore[no-untyped-def]
        bounds = arguments[0]
        all_arguments = (y[0], raw[0], *arguments[1])
        for group in range(start, stop):
            loss = function(*read_group(all_arguments, bounds[group], bounds[group + 1]))
            values_out[0, group] = value_and_derivatives(loss)[0]

    return loop


def group_grad_hess_loop(function: Any, layout: ArgumentLayout) -> Loop:
    """Build a loop that writes the `(grad, hess)` that a function returns for each group."""
    read_group = _make_group_reader(layout)
    check_result = make_group_result_checker()

    def loop(y, raw, arguments, grad_out, hess_out, output, start, stop):  # type: ignore[no-untyped-def]
        bounds = arguments[0]
        all_arguments = (y[0], raw[0], *arguments[1])
        for group in range(start, stop):
            first_row = bounds[group]
            size = bounds[group + 1] - first_row
            result = function(*read_group(all_arguments, first_row, first_row + size))
            grad, hess = check_result(result)
            if len(grad) != size or len(hess) != size:
                raise ValueError("it must return one gradient and one hessian for each row")
            for i in range(size):
                grad_out[0, first_row + i] = grad[i]
                hess_out[0, first_row + i] = hess[i]

    return loop


def _make_group_reader(layout: ArgumentLayout) -> Any:
    """Build an intrinsic that returns the tuple of arguments to call the function with for a group.

    It takes `(y, raw, *arguments)` for all rows, and the group's range of rows. The per-row arrays
    are sliced and copied, so the function may write to them.
    """
    is_per_row = (True, True, *layout.is_column)  # `y` and `raw` come first

    @intrinsic
    def read_group(typing_context: Any, arguments: Any, start: Any, stop: Any) -> Any:
        item_types = [
            arg_type.copy(readonly=False) if per_row else arg_type
            for arg_type, per_row in zip(arguments, is_per_row, strict=True)
        ]
        return_type = types.Tuple(item_types)

        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            arguments_arg, start_arg, stop_arg = args
            values = cgutils.unpack_tuple(builder, arguments_arg)
            for position, arg_type in enumerate(arguments):
                if is_per_row[position]:
                    copy_signature = item_types[position](arg_type, types.int64, types.int64)
                    values[position] = context.compile_internal(
                        builder, _copy_rows, copy_signature, [values[position], start_arg, stop_arg]
                    )
                else:
                    context.nrt.incref(builder, arg_type, values[position])
            return context.make_tuple(builder, return_type, values)

        return return_type(arguments, types.int64, types.int64), codegen

    return read_group


def _copy_rows(column: Any, start: int, stop: int) -> Any:
    return column[start:stop].copy()
