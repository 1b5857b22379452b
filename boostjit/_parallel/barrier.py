"""A reusable barrier for threads that are inside a kernel, which Python can abort.

A barrier is a small int64 array, so that it can be passed to kernels. A waiting thread spins
briefly and then yields its core. Aborting releases all threads that wait now or later, which is how
an error or Ctrl-C stops a running kernel.
"""

import ctypes
import sys

import llvmlite.binding
import numpy as np
from numba import types

from boostjit._jit.decorators import Array, helper, inline
from boostjit._jit.intrinsics import atomic_add, atomic_load, spin_hint

# Indices into a barrier. They are 128 bytes apart, so that no two share a cache line.
_NUM_ARRIVED = 0  # how many threads are waiting
_GENERATION = 16  # how many times all threads have passed
_ABORTED = 32  # 1 after an abort

_SPINS_BEFORE_YIELD = 200

if sys.platform == "win32":
    _system_yield = ctypes.windll.kernel32.SwitchToThread
else:
    _system_yield = ctypes.CDLL(None).sched_yield
# Link the function by name, because machine code that holds an address can't be cached.
llvmlite.binding.add_symbol("boostjit_yield", ctypes.cast(_system_yield, ctypes.c_void_p).value)
_yield_core = types.ExternalFunction("boostjit_yield", types.int32())


def make_barrier() -> Array:
    """Return a barrier at which no thread is waiting."""
    return np.zeros(_ABORTED + 1, np.int64)


def reset_barrier(barrier: Array) -> None:
    """Make a barrier usable again after an abort. No thread may be using it."""
    barrier[:] = 0


def abort_barrier(barrier: Array) -> None:
    """Make every `wait_at_barrier` return False, until the barrier is reset."""
    barrier[_ABORTED] = 1


def is_aborted(barrier: Array) -> bool:
    """Return whether the barrier has been aborted since it was last reset."""
    return bool(barrier[_ABORTED])


@inline
def abort_from_kernel(barrier: Array) -> None:
    """Do what `abort_barrier` does."""
    barrier[_ABORTED] = 1


@inline
def back_off(spins: int) -> int:
    """Wait for a moment, in a loop that has already done so `spins` times. Return `spins + 1`."""
    spin_hint()
    if spins > _SPINS_BEFORE_YIELD:
        _yield_core()  # the thread that is waited for may need this core
    return spins + 1


@helper
def wait_at_barrier(barrier: Array, num_threads: int) -> bool:
    """Wait until `num_threads` threads have arrived. Return False if the barrier was aborted."""
    if num_threads == 1:
        return atomic_load(barrier, _ABORTED) == 0
    generation = atomic_load(barrier, _GENERATION)
    if atomic_add(barrier, _NUM_ARRIVED, 1) == num_threads - 1:
        # The last thread to arrive releases the others.
        barrier[_NUM_ARRIVED] = 0
        atomic_add(barrier, _GENERATION, 1)
    spins = 0
    while atomic_load(barrier, _GENERATION) == generation and not atomic_load(barrier, _ABORTED):
        spins = back_off(spins)
    return atomic_load(barrier, _ABORTED) == 0
