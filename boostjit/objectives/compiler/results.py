"""Intrinsics that check the type of what a user's function returns, and convert it for the loops.

The checks run while Numba types the loop, so they cost nothing at run time.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from boostjit.objectives.autodiff.dual import REAL_TYPES, Jet, is_number
from boostjit.objectives.compiler.errors import typing_error


@intrinsic
def value_and_derivatives(typing_context: Any, result: Any) -> Any:
    """Return the result of a loss or a metric as three floats: value, gradient and hessian.

    The derivatives of a plain number are 0.
    """
    if not is_number(result):
        message = "must return one number on every path."
        if isinstance(result, types.BaseTuple):
            message += " Add up an array with np.sum. To give derivatives, use @bj.objective."
        raise typing_error(message)
    return_type = types.UniTuple(types.float64, 3)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        as_dual = Jet.unpack(context, builder, result, args[0]).pack()
        return context.make_tuple(builder, return_type, cgutils.unpack_tuple(builder, as_dual, 3))

    return return_type(result), codegen


def make_row_result_checker(score_width: int) -> Any:
    """Build an intrinsic that returns a row's `(grad, hess)` as two sequences, indexed by output.

    If `score_width` is 0 the function must return two numbers, which become tuples of one float.
    Otherwise it returns tuples of that length, or lists or arrays, whose length the loop checks.
    """

    def converted_type(given: Any) -> Any:
        if score_width == 0:
            return types.UniTuple(types.float64, 1) if isinstance(given, REAL_TYPES) else None
        if _is_list_or_1d_array(given):
            return given
        item_types = list(given) if isinstance(given, types.BaseTuple) else [given]
        are_numbers = all(isinstance(each, REAL_TYPES) for each in item_types)
        if are_numbers and len(item_types) == score_width:
            return types.UniTuple(types.float64, score_width)
        return None

    expected = f"tuples of {score_width}" if score_width else "numbers"
    return _make_pair_checker(converted_type, expected)


def make_group_result_checker() -> Any:
    """Build an intrinsic that returns a group's `(grad, hess)`: two lists or 1-D arrays."""

    def converted_type(given: Any) -> Any:
        return given if _is_list_or_1d_array(given) else None

    return _make_pair_checker(converted_type, "1-D arrays")


def _is_list_or_1d_array(numba_type: Any) -> bool:
    is_1d_array = isinstance(numba_type, types.Array) and numba_type.ndim == 1
    return is_1d_array or isinstance(numba_type, types.List)


def _make_pair_checker(converted_type: Callable[[Any], Any], expected: str) -> Any:
    """Build an intrinsic that checks a `(grad, hess)` pair, and converts both of its items.

    `converted_type` maps an item's type to the type that the loop gets, or to None if it is wrong.
    `expected` describes the right items, for the error message.
    """

    @intrinsic
    def check_pair(typing_context: Any, pair: Any) -> Any:
        is_pair = isinstance(pair, types.BaseTuple) and len(pair) == 2
        if not is_pair or any(converted_type(each) is None for each in pair):
            message = f"must return (grad, hess), two {expected}."
            if isinstance(pair, REAL_TYPES):
                message += " To give only the loss, use @bj.loss."
            raise typing_error(message)
        return_type = types.Tuple([converted_type(each) for each in pair])

        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            items = cgutils.unpack_tuple(builder, args[0])
            converted = []
            for item, from_type, to_type in zip(items, pair, return_type, strict=True):
                if isinstance(from_type, REAL_TYPES):
                    number = context.cast(builder, item, from_type, types.float64)
                    converted.append(context.make_tuple(builder, to_type, [number]))
                else:
                    converted.append(context.cast(builder, item, from_type, to_type))
            result = context.make_tuple(builder, return_type, converted)
            context.nrt.incref(builder, return_type, result)
            return result

        return return_type(pair), codegen

    return check_pair
