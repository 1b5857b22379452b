"""Operators and elementwise functions on one row's raw scores: `np.exp(raw)`, `p / p.sum()`.

As in NumPy, sequences must have the same length, and a number is paired with every item.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import overload

from boostjit.objectives.autodiff.dual import dual, is_number
from boostjit.objectives.autodiff.lowering import ArgTypes
from boostjit.objectives.autodiff.registry import (
    ARITHMETIC_OPERATORS,
    COMPARISON_OPERATORS,
    ELEMENTWISE_FUNCTIONS,
    IN_PLACE_OPERATORS,
)
from boostjit.objectives.autodiff.row_view import RowViewType
from boostjit.objectives.autodiff.vectors import (
    VECTOR_OVERLOAD_OPTIONS,
    VectorType,
    empty_booleans,
    empty_floats,
    empty_vector,
    holds_duals,
    homogeneous,
    is_sequence,
    vector,
)

_MAX_ARGUMENTS = 3  # for `np.where`
_ANY_LENGTH = -1  # the length of a number, which fits a sequence of any length


def _item(values: Any, k: int) -> Any:
    """Return item `k` of a sequence, or a number itself. Only compiled code can call this."""


@overload(_item, **VECTOR_OVERLOAD_OPTIONS)
def _overload_item(values: Any, k: Any) -> Any:
    if is_sequence(values):
        return lambda values, k: homogeneous(values)[k]
    return lambda values, k: values


def _common_length(values: Any, length: int) -> Any:
    """Return the length of `values` broadcast with `length`. Only compiled code can call this."""


@overload(_common_length, **VECTOR_OVERLOAD_OPTIONS)
def _overload_common_length(values: Any, length: Any) -> Any:
    def checked_length(values: Any, length: int) -> int:
        if length not in (_ANY_LENGTH, len(values)):
            raise ValueError("two arrays differ in length")
        return len(values)

    if is_sequence(values):
        return checked_length
    return lambda values, length: length


def _has_duals(arg_types: ArgTypes) -> bool:
    return dual in arg_types or any(map(holds_duals, arg_types))


def _elementwise_implementation(function: Any, arg_types: ArgTypes) -> Callable[..., Any]:
    """Build code that applies `function` to each item, and returns a new vector or array."""
    if function in COMPARISON_OPERATORS:
        allocate = empty_booleans
    elif _has_duals(arg_types):
        allocate = empty_vector
    else:
        allocate = empty_floats

    def unary(a: Any) -> Any:
        out = allocate(len(a))
        for k in range(len(out)):
            out[k] = function(_item(a, k))
        return out

    def binary(a: Any, b: Any) -> Any:
        out = allocate(_common_length(a, _common_length(b, _ANY_LENGTH)))
        for k in range(len(out)):
            out[k] = function(_item(a, k), _item(b, k))
        return out

    def ternary(a: Any, b: Any, c: Any) -> Any:
        out = allocate(_common_length(a, _common_length(b, _common_length(c, _ANY_LENGTH))))
        for k in range(len(out)):
            out[k] = function(_item(a, k), _item(b, k), _item(c, k))
        return out

    by_num_arguments: dict[int, Callable[..., Any]] = {1: unary, 2: binary, 3: ternary}
    return by_num_arguments[len(arg_types)]


def _in_place_implementation(operator: Any) -> Callable[..., Any]:
    """Build code that applies an operator such as `+=` to each item of a vector."""

    def update(target: Any, operand: Any) -> Any:
        # Compute all the results before storing any, because `operand` may overlap `target`.
        results = empty_vector(_common_length(operand, len(target)))
        for k in range(len(results)):
            results[k] = operator(target[k], _item(operand, k))
        for k in range(len(results)):
            target[k] = results[k]
        return target

    return update


def _needs_broadcasting(arg_types: ArgTypes, *, is_operator: bool) -> bool:
    """Return whether a call with these arguments is ours to compile.

    Numba itself handles arrays of plain numbers. An operator on tuples or lists without an array
    keeps its Python meaning, such as concatenation.
    """
    if len(arg_types) > _MAX_ARGUMENTS:
        return False
    if not all(is_sequence(each) or is_number(each) for each in arg_types):
        return False
    has_array = any(isinstance(each, types.Array | VectorType) for each in arg_types)
    python_sequences = types.BaseTuple | types.List | RowViewType
    has_tuple_or_list = any(isinstance(each, python_sequences) for each in arg_types)
    return (has_array and _has_duals(arg_types)) or (has_tuple_or_list and not is_operator)


def _are_plain_arrays(arg_types: ArgTypes) -> bool:
    """Return whether these are 1-D arrays and numbers, with at least one array."""
    arrays = [each for each in arg_types if not is_number(each)]
    return bool(arrays) and all(getattr(each, "ndim", 0) == 1 for each in arrays)


def overload_for_sequences(
    function: Any, *, is_operator: bool = False, with_plain_arrays: bool = False
) -> None:
    """Make an operator or a function of numbers compile for sequences too.

    `with_plain_arrays` is for a function that Numba has no version of for arrays.
    """
    is_in_place = function in IN_PLACE_OPERATORS

    @overload(function, **VECTOR_OVERLOAD_OPTIONS)
    def choose_implementation(*arg_types: Any) -> Any:
        is_ours = with_plain_arrays and _are_plain_arrays(arg_types)
        if not is_ours and not _needs_broadcasting(arg_types, is_operator=is_operator):
            return None
        if is_in_place and isinstance(arg_types[0], types.Array):
            return None  # an array of plain numbers can't hold the result
        if is_in_place and arg_types[0] == vector:
            return _in_place_implementation(function)
        return _elementwise_implementation(function, arg_types)


for _operator in (*ARITHMETIC_OPERATORS, *IN_PLACE_OPERATORS, *COMPARISON_OPERATORS):
    overload_for_sequences(_operator, is_operator=True)
for _function in ELEMENTWISE_FUNCTIONS:
    overload_for_sequences(_function)
