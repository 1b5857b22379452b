"""Functions of all of a row's scores at once."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from boostjit import math as stable
from boostjit.objectives.autodiff.dual import dual
from boostjit.objectives.autodiff.registry import STAND_INS

_exp, _log1p, _max, _min = (STAND_INS[f] for f in (math.exp, math.log1p, max, min))
_MERGED = {"forceinline": True, "error_model": "numpy"}


def _holds_duals(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return dual in kind.types
    return isinstance(kind, types.List) and kind.dtype == dual


@intrinsic
def _uniform(typing_context: Any, values: Any) -> Any:
    """Give a tuple's items one type, so that it can be looped over."""
    result = values
    if isinstance(values, types.Tuple):
        result = types.UniTuple(typing_context.unify_types(*values), len(values))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.nrt.incref(builder, values, args[0]) if context.enable_nrt else None
        return context.cast(builder, args[0], values, result)

    return result(values), emit


def _logsumexp(values: Any) -> Any:
    items = _uniform(values)
    top, highest = 0, items[0]
    for k in range(1, len(items)):
        if items[k] > highest:
            top, highest = k, items[k]
    # Leaving the largest term out of the sum keeps a tiny remainder from being rounded away.
    rest = 0.0
    for k in range(len(items)):
        rest += 0.0 if k == top else _exp(items[k] - highest)
    return highest + _log1p(rest) if -math.inf < highest < math.inf else highest + 0.0


@overload(stable.logsumexp, jit_options=_MERGED, strict=False)
def _compiled_logsumexp(values: Any) -> Any:
    return _logsumexp if getattr(values, "ndim", 1) == 1 else None


def _sum(values: Any) -> Any:
    total = 0.0
    for value in _uniform(values):
        total += value
    return total


def _extreme(pick: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
    def reduce(values: Any) -> Any:
        items = _uniform(values)
        best = items[0]
        for item in items:
            best = pick(best, item)
        return best

    return reduce


def _teach(function: Any, body: Callable[[Any], Any]) -> None:
    """Make a reduction work on tuples and lists of dual numbers, which only we ever make."""
    overload(function, jit_options=_MERGED, strict=False)(
        lambda values: body if _holds_duals(values) else None
    )


_teach(sum, _sum)
_teach(np.sum, _sum)
_teach(np.mean, lambda values: sum(values) / len(values))
for _function, _pick in ((max, _max), (np.max, _max), (min, _min), (np.min, _min)):
    _teach(_function, _extreme(_pick))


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
