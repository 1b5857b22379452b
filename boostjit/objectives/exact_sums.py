"""Sums that don't depend on the order of the rows, or on which machine holds them.

Each value is rounded to 2^-60 of the largest, and then added as two integers of 30 bits.
"""

import math
from typing import Any

import numpy as np

from boostjit._jit import Array, kernel, u64
from boostjit._jit.intrinsics import bits_to_float, float_to_bits
from boostjit._parallel import Communicator

_LIMB_BITS = 30
_MIN_EXPONENT = -993  # so that the scale itself is a float
_MAGNITUDE = (1 << 63) - 1


def exact_sums(values: Array, comm: Communicator) -> tuple[float, float]:
    """Return Σ values and Σ|values| over all machines; NaN if some value isn't finite."""
    values = np.require(values, np.float64, "C").view()
    values.flags.writeable = False  # one type, and so one compile
    largest = comm.allgather(_largest(values))
    if not all(map(math.isfinite, largest)):
        return math.nan, math.nan
    exponent = max(math.frexp(max(largest))[1], _MIN_EXPONENT)
    limbs = comm.allgather(_add_limbs(values, math.ldexp(1.0, _LIMB_BITS - exponent)))
    high, low, abs_high, abs_low = map(sum, zip(*limbs, strict=True))
    unit = math.ldexp(1.0, exponent - 2 * _LIMB_BITS)
    return ((high << _LIMB_BITS) + low) * unit, ((abs_high << _LIMB_BITS) + abs_low) * unit


def exact_mean(values: Array, weight: Array | None, comm: Communicator) -> float:
    """Return the weighted mean of a value for each training row."""
    if weight is None:
        return exact_sums(values, comm)[0] / comm.total_rows(len(values))
    with np.errstate(all="ignore"):
        return exact_sums(values * weight, comm)[0] / exact_sums(weight, comm)[0]


@kernel
def _largest(values: Array) -> float:
    bits = 0  # which are ordered as the magnitudes are, NaN last, and whose maximum vectorises
    for i in range(u64(len(values))):
        bits = max(bits, float_to_bits(values[i]) & _MAGNITUDE)
    return bits_to_float(bits)


@kernel
def _add_limbs(values: Array, scale: float) -> tuple[Any, ...]:
    highs = lows = abs_highs = abs_lows = np.int64(0)
    for i in range(u64(len(values))):
        scaled = values[i] * scale
        whole = np.rint(scaled)
        high, low = int(whole), int(np.rint((scaled - whole) * (1 << _LIMB_BITS)))
        highs += high
        lows += low
        abs_highs += abs(high)
        abs_lows += -low if scaled < 0 else low
    return highs, lows, abs_highs, abs_lows
