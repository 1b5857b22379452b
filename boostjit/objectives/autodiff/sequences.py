"""Building a tuple with an item for each of a row's outputs."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from boostjit.objectives.autodiff.vectors import empty_floats

_JIT_OPTIONS = {"forceinline": True, "error_model": "numpy", "boundscheck": False, "_nrt": True}


def each_output(function: Callable[..., float], values: tuple[float, ...], *shared: Any) -> Any:
    """Return the tuple of `function(k, values[k], *shared)` for each output `k`.

    This works in compiled code too, where Numba has no tuple comprehension. There, a tuple gives a
    tuple without allocating, and a sequence whose length is known only at run time gives an array.
    """
    return tuple(function(k, value, *shared) for k, value in enumerate(values))


@overload(each_output, strict=False, jit_options=_JIT_OPTIONS)
def _overload_each_output(function: Any, values: Any, *shared: Any) -> Any:
    def to_array(function: Any, values: Any, *shared: Any) -> Any:
        results = empty_floats(len(values))
        for k in range(len(results)):
            results[k] = function(k, values[k], *shared)
        return results

    if isinstance(values, types.UniTuple):
        return lambda function, values, *shared: _each_output(function, values, shared)
    return to_array


@intrinsic
def _each_output(typing_context: Any, function: Any, values: Any, shared: Any) -> Any:
    """Emit `each_output` as a loop over copies of the tuples on the stack, which it can index."""
    item_arg_types = (types.int64, values.dtype, *shared)
    item_signature = function.get_call_type(typing_context, item_arg_types, {})
    return_type = types.UniTuple(item_signature.return_type, len(values))

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _, values_arg, shared_arg = args
        call_function = context.get_function(function, item_signature)
        inputs = cgutils.alloca_once_value(builder, values_arg)
        results = cgutils.alloca_once(builder, context.get_value_type(return_type))
        shared_values = cgutils.unpack_tuple(builder, shared_arg, len(shared))
        with cgutils.for_range(builder, cgutils.intp_t(len(values))) as loop:
            value = builder.load(cgutils.gep(builder, inputs, 0, loop.index))
            result = call_function(builder, [loop.index, value, *shared_values])
            builder.store(result, cgutils.gep(builder, results, 0, loop.index))
        return builder.load(results)

    return return_type(function, values, shared), codegen
