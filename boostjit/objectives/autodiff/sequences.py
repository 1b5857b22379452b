"""Building a tuple with an item for each of a row's outputs."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

_MERGED = {"forceinline": True, "error_model": "numpy"}


def each_output(function: Callable[..., float], values: tuple[float, ...], *shared: Any) -> Any:
    """Return a tuple of `function(k, values[k], *shared)`. Numba has no tuple comprehension."""
    return tuple(function(k, value, *shared) for k, value in enumerate(values))


@intrinsic
def _each_output(typing_context: Any, function: Any, values: Any, shared: Any) -> Any:
    call = function.get_call_type(typing_context, (types.int64, values.dtype, *shared), {})
    result = types.UniTuple(call.return_type, len(values))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        apply = context.get_function(function, call)
        source = cgutils.alloca_once_value(builder, args[1])
        target = cgutils.alloca_once(builder, context.get_value_type(result))
        others = cgutils.unpack_tuple(builder, args[2], len(shared))
        with cgutils.for_range(builder, cgutils.intp_t(len(values))) as loop:
            value = builder.load(cgutils.gep(builder, source, 0, loop.index))
            item = apply(builder, [loop.index, value, *others])
            builder.store(item, cgutils.gep(builder, target, 0, loop.index))
        return builder.load(target)

    return result(function, values, shared), emit


@overload(each_output, jit_options=_MERGED, strict=False)
def _compiled_each_output(function: Any, values: Any, *shared: Any) -> Any:
    return lambda function, values, *shared: _each_output(function, values, shared)
