"""The layer between the engine and Numba.

- `decorators`: `kernel`, `helper` and `inline`, which compile the engine's functions.
- `calls`: calls that Python prepares and compiled code makes.
- `cache`: the kernels' machine code on disk.
- `prebuilt`: where the machine code in a platform wheel can be used.
- `compiling`: compilation on a background thread, so that it can be interrupted.
- `green_threads`: whether gevent or Eventlet has patched Python's threads.
- `linking`: a shorter compiler pipeline for functions that only kernels call.
- `intrinsics`, `conversions`: low-level operations for use in kernels.
- `memory`: aligned buffers.
- `random`: counter-based random numbers.
"""

from boostjit._jit.decorators import (
    Array,
    Record,
    helper,
    inline,
    kernel,
    summing_helper,
    summing_kernel,
    thread_kernel,
    u64,
)
from boostjit._jit.memory import aligned_zeros

__all__ = [
    "Array",
    "Record",
    "aligned_zeros",
    "helper",
    "inline",
    "kernel",
    "summing_helper",
    "summing_kernel",
    "thread_kernel",
    "u64",
]
