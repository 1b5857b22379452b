"""The decorators that compile the engine.

Engine code is serial, releases the GIL, allocates nothing and never raises: it works in buffers
that Python owns. That lets it run without reference counting, which would otherwise be an atomic
write to memory that all threads share.
"""

import functools
import os
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numpy.typing import NDArray

from boostjit._jit.cache import KernelCache
from boostjit._jit.compiling import compile_aside
from boostjit._jit.linking import HelperCompiler

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one element of a structured array; in a kernel, a pointer to it
Function = TypeVar("Function", bound=Callable[..., Any])

# An unsigned index spares Numba's check for a negative one. Never mix it with a signed integer
# in arithmetic: the result is a float.
u64: Any = numba.uint64

_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


class _Dispatcher(CPUDispatcher):
    def compile(self, sig: Any) -> Any:
        return compile_aside(self, functools.partial(super().compile, sig))

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile a callee again for every constant that it is called with.
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


def compile_lazily(
    function: Function, *, cached: bool = False, pipeline: Any = Compiler, **options: Any
) -> Function:
    """Return `function` as nopython code, with `options` on top of the engine's own."""
    # Spelled out, since Numba lets a function inherit unset flags from its first caller.
    options = _OPTIONS | {"fastmath": False, "forceinline": False} | options
    dispatcher = _Dispatcher(function, targetoptions=options, pipeline_class=pipeline)
    if cached:
        dispatcher._cache = KernelCache(f"{function.__module__}.{function.__qualname__}")
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep its machine code on disk."""
    return compile_lazily(function, cached=True)


def without_dispatch(function: Any) -> Callable[..., Any]:
    """Return a kernel that was just called, for more calls with arguments of the same types.

    That skips Numba's look at the types, which can take longer than a tiny tree.
    """
    only, *others = list(function.overloads.values())
    return cast(Callable[..., Any], function if others else only.entry_point)


def summing_kernel(function: Function) -> Function:
    """Compile a `kernel` whose floating-point sums may be reordered, so that they vectorise."""
    return compile_lazily(function, cached=True, fastmath={"reassoc", "nsz"})


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. Calling it from Python is an error."""
    return compile_lazily(function, pipeline=HelperCompiler, no_cpython_wrapper=True)


def inline(function: Function) -> Function:
    """Compile a `helper` that is always merged into its caller."""
    return compile_lazily(
        function, pipeline=HelperCompiler, no_cpython_wrapper=True, forceinline=True
    )


if hasattr(os, "register_at_fork"):
    # A child forked during another thread's compile would inherit a lock that nobody releases.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
