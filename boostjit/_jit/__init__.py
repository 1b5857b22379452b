"""Everything that knows how Numba works: decorators, the disk cache, intrinsics and threads."""

from boostjit._jit.decorators import Array, Record, helper, inline, kernel, summing_kernel, u64
from boostjit._jit.memory import aligned_zeros
from boostjit._jit.peers import ALONE, Peers
from boostjit._jit.team import Team, available_cores, wait_for_team

__all__ = [
    "ALONE",
    "Array",
    "Peers",
    "Record",
    "Team",
    "aligned_zeros",
    "available_cores",
    "helper",
    "inline",
    "kernel",
    "summing_kernel",
    "u64",
    "wait_for_team",
]
