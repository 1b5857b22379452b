"""Vectors: one-dimensional arrays of dual numbers, such as `np.array(raw)` or `np.exp(raw)`.

Numba's arrays hold only plain numbers, so a vector is a Numba type of our own. Each result is
allocated, which makes NumPy-style code slower than a loop over the tuple of raw scores.
"""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    make_attribute_wrapper,
    models,
    overload,
    register_model,
)

from boostjit.objectives.autodiff.dual import dual, is_number
from boostjit.objectives.autodiff.row_view import RowViewType

# Options of `@overload` for code that allocates or indexes vectors. `_nrt` turns on Numba's
# reference counting. `strict=False` lets an implementation's signature differ from the overload's.
VECTOR_OVERLOAD_OPTIONS = {
    "strict": False,
    "jit_options": {"error_model": "numpy", "boundscheck": True, "_nrt": True},
}

# The array inside a vector. Its layout is "any", because a slice may have a stride.
_STORAGE_TYPE = types.Array(dual, 1, "A")


class VectorType(types.IterableType):
    """The Numba type of a vector. It wraps an array, to hide it from Numba's NumPy functions."""

    dtype = dual
    mutable = True  # otherwise Numba would turn `p /= total` into `p = p / total`

    def __init__(self) -> None:
        super().__init__(name="vector")

    @property
    def iterator_type(self) -> Any:
        return _STORAGE_TYPE.iterator_type


vector = VectorType()

# Besides tuples and arrays, the sequences that a row's function can work on.
_SEQUENCE_TYPES = (types.List, VectorType, RowViewType)


@register_model(VectorType)
class _VectorModel(models.StructModel):
    """The memory layout of a vector: a struct whose only member is the array."""

    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, [("storage", _STORAGE_TYPE)])


make_attribute_wrapper(VectorType, "storage", "storage")


def is_sequence(numba_type: Any) -> bool:
    """Return whether this is the type of a 1-D array, or of another sequence of numbers."""
    if isinstance(numba_type, types.BaseTuple):
        return len(numba_type) > 0 and all(map(is_number, numba_type))
    return isinstance(numba_type, _SEQUENCE_TYPES) or getattr(numba_type, "ndim", 0) == 1


def holds_duals(numba_type: Any) -> bool:
    """Return whether this is the type of a sequence with a dual number in it."""
    if isinstance(numba_type, types.BaseTuple):
        return dual in numba_type.types
    return isinstance(numba_type, _SEQUENCE_TYPES) and numba_type.dtype == dual


@intrinsic
def homogeneous(typing_context: Any, values: Any) -> Any:
    """Cast a tuple's items to one type, so that a loop can index it. Return all else unchanged."""
    return_type = values
    if isinstance(values, types.Tuple):
        return_type = types.UniTuple(typing_context.unify_types(*values), len(values))

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if context.enable_nrt:
            context.nrt.incref(builder, values, args[0])
        return context.cast(builder, args[0], values, return_type)

    return return_type(values), codegen


def _make_allocator(return_type: Any) -> Any:
    """Build an intrinsic that returns an uninitialised vector or 1-D array, given its length."""
    array_type = _STORAGE_TYPE.copy(layout="C") if return_type == vector else return_type

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Numba has no public way to allocate an array of dual numbers. This module is slow to
        # import, so it waits until it is needed.
        from numba.np import arrayobj

        array = arrayobj._empty_nd_impl(context, builder, array_type, args)._getvalue()  # noqa: SLF001
        if return_type == vector:
            return cgutils.make_anonymous_struct(builder, [array])
        return array

    @intrinsic
    def allocate(typing_context: Any, length: Any) -> Any:
        return return_type(types.intp), codegen

    return allocate


empty_vector = _make_allocator(vector)
empty_floats = _make_allocator(types.float64[::1])
empty_booleans = _make_allocator(types.boolean[::1])


@intrinsic
def _as_vector(typing_context: Any, storage: Any) -> Any:
    """Return a vector that shares its memory with an array of dual numbers."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.nrt.incref(builder, storage, args[0])
        return cgutils.make_anonymous_struct(builder, args)

    return vector(storage), codegen


@intrinsic
def _as_dual(typing_context: Any, number: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.cast(builder, args[0], number, dual)

    return dual(number), codegen


@lower_builtin("getiter", VectorType)
def _lower_iter(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    iterate_array = context.get_function("getiter", signature.return_type(_STORAGE_TYPE))
    return iterate_array(builder, [builder.extract_value(args[0], 0)])


@overload(len, **VECTOR_OVERLOAD_OPTIONS)
def _overload_len(values: Any) -> Any:
    if values == vector:
        return lambda values: len(values.storage)
    return None


@overload(operator.getitem, **VECTOR_OVERLOAD_OPTIONS)
def _overload_getitem(values: Any, index: Any) -> Any:
    if values == vector and isinstance(index, types.SliceType):
        return lambda values, index: _as_vector(values.storage[index])
    if values == vector and isinstance(index, types.Integer):
        return lambda values, index: values.storage[index]
    return None


@overload(operator.setitem, **VECTOR_OVERLOAD_OPTIONS)
def _overload_setitem(values: Any, index: Any, item: Any) -> Any:
    def assign(values: Any, index: Any, item: Any) -> None:
        values.storage[index] = _as_dual(item)

    if values == vector and isinstance(index, types.Integer) and is_number(item):
        return assign
    return None
