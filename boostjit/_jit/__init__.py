"""Everything that knows how Numba works: decorators, the disk cache and intrinsics."""

from boostjit._jit.decorators import Array, Record, helper, inline, kernel, summing_kernel, u64
from boostjit._jit.memory import aligned_zeros

__all__ = [
    "Array",
    "Record",
    "aligned_zeros",
    "helper",
    "inline",
    "kernel",
    "summing_kernel",
    "u64",
]
