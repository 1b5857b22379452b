"""The decorators that compile the engine.

    @kernel           called from Python; its machine code is cached on disk
    @summing_kernel   a kernel whose floating-point sums may be reordered
    @thread_kernel    a kernel that several threads run at once, through `ThreadPool.call`
    @helper           called only from compiled code
    @summing_helper   a helper whose floating-point sums may be reordered
    @inline           a helper that is always inlined

Engine code is serial, releases the GIL, allocates nothing and never raises: it works in buffers
that Python owns. That lets it run without reference counting, which would otherwise be an atomic
write to memory that all threads share.
"""

import contextlib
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
from boostjit._jit.compiling import compile_in_background
from boostjit._jit.linking import HelperCompiler

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one element of a structured array; in a kernel, a pointer to it
Function = TypeVar("Function", bound=Callable[..., Any])

# Casts to uint64. An unsigned index avoids Numba's check for a negative one. Never mix it with a
# signed integer in arithmetic: the result is a float.
u64: Any = numba.uint64

_REORDERED_SUMS = {"reassoc", "nsz"}
_DEFAULT_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",  # division by zero doesn't raise
    "no_cfunc_wrapper": True,
    "_nrt": False,  # no allocation and no reference counting
    # These two are set explicitly, or a function would inherit them from its first caller.
    "fastmath": False,
    "forceinline": False,
}


class _Dispatcher(CPUDispatcher):
    """A Numba dispatcher that compiles on a background thread and can use a `KernelCache`."""

    @property
    def is_cached_kernel(self) -> bool:
        """Whether this function's machine code is kept on disk."""
        return isinstance(self._cache, KernelCache)

    def enable_kernel_cache(self) -> None:
        """Keep this function's machine code on disk."""
        self._cache = KernelCache(f"{self.py_func.__module__}.{self.py_func.__qualname__}")

    def compile(self, sig: Any) -> Any:
        return compile_in_background(self, functools.partial(self._compile_with_jit_enabled, sig))

    def _compile_with_jit_enabled(self, sig: Any) -> Any:
        """Compile or load, whatever NUMBA_DISABLE_JIT says.

        Kernels use intrinsics, so they can't run as plain Python. The setting would also leave
        Numba's own implementations of `min`, `range` and the like uncompiled.
        """
        with global_compiler_lock:
            # Read the environment now, or Numba would during the compile, and undo the change. It
            # may object to a new NUMBA_NUM_THREADS, which must not stop a load from the cache.
            with contextlib.suppress(RuntimeError):
                numba.config.reload_config()
            was_disabled = numba.config.DISABLE_JIT
            numba.config.DISABLE_JIT = False
            try:
                return super().compile(sig)
            finally:
                numba.config.DISABLE_JIT = was_disabled

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Drop literal types, or Numba would compile a callee again for each constant argument.
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


def compile_lazily(
    function: Function, *, cached: bool = False, pipeline: Any = Compiler, **options: Any
) -> Function:
    """Return a dispatcher that compiles `function` in nopython mode when it is first called.

    `cached` keeps the machine code on disk, `pipeline` is Numba's compiler class, and `options`
    override the engine's default target options.
    """
    dispatcher = _Dispatcher(
        function, targetoptions=_DEFAULT_OPTIONS | options, pipeline_class=pipeline
    )
    if cached:
        dispatcher.enable_kernel_cache()
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep its machine code on disk."""
    return compile_lazily(function, cached=True)


def summing_kernel(function: Function) -> Function:
    """Compile a `kernel` whose floating-point sums may be reordered, so that they vectorise."""
    return compile_lazily(function, cached=True, fastmath=_REORDERED_SUMS)


def thread_kernel(function: Function) -> Function:
    """Compile a `kernel` that is called only through a `ThreadCall`.

    Its first argument is the thread's number. It has no entry point for Python, which would take a
    while to compile and to unpack many arguments.
    """
    return compile_lazily(function, cached=True, no_cpython_wrapper=True)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. Calling it from Python is an error."""
    return compile_lazily(function, pipeline=HelperCompiler, no_cpython_wrapper=True)


def summing_helper(function: Function) -> Function:
    """Compile a `helper` whose floating-point sums may be reordered, so that they vectorise."""
    return compile_lazily(
        function, pipeline=HelperCompiler, no_cpython_wrapper=True, fastmath=_REORDERED_SUMS
    )


def inline(function: Function) -> Function:
    """Compile a `helper` that is always inlined into its caller."""
    return compile_lazily(
        function, pipeline=HelperCompiler, no_cpython_wrapper=True, forceinline=True
    )


if hasattr(os, "register_at_fork"):
    # Hold the compiler lock across a fork. A child that was forked during another thread's compile
    # would otherwise inherit a lock that is never released.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
