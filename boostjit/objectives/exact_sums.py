"""Sums that don't depend on the order of the rows, or on which worker holds them.

Each value is converted to fixed point, with a resolution of about 2⁻⁶⁰ of the largest magnitude.
It is then added as two integers of 30 bits, a high and a low limb. Integer addition is exact, so
its order doesn't matter.
"""

import math
from typing import Any

import numpy as np

from boostjit._jit import Array, kernel, u64
from boostjit._jit.intrinsics import bits_to_float, float_to_bits
from boostjit._parallel import Communicator

_LIMB_BITS = 30
# With a smaller exponent, the scale 2^(_LIMB_BITS − exponent) would overflow a float64.
_MIN_EXPONENT = -993
_ALL_BUT_SIGN_BIT = (1 << 63) - 1


def exact_sums(values: Array, comm: Communicator) -> tuple[float, float]:
    """Return Σ values and Σ|values| over all workers. Both are NaN if any value isn't finite."""
    # Always pass the kernels the same array type, so that each is compiled once.
    values = np.require(values, np.float64, "C").view()
    values.flags.writeable = False

    max_abs_by_worker = comm.allgather(_max_abs(values))
    if not all(map(math.isfinite, max_abs_by_worker)):
        return math.nan, math.nan
    _, exponent = math.frexp(max(max_abs_by_worker))
    exponent = max(exponent, _MIN_EXPONENT)

    scale = math.ldexp(1.0, _LIMB_BITS - exponent)
    limb_sums_by_worker = comm.allgather(_sum_limbs(values, scale))
    high, low, abs_high, abs_low = map(sum, zip(*limb_sums_by_worker, strict=True))

    # Join the limbs as Python integers, which can't overflow.
    total = (high << _LIMB_BITS) + low
    abs_total = (abs_high << _LIMB_BITS) + abs_low
    resolution = math.ldexp(1.0, exponent - 2 * _LIMB_BITS)
    return total * resolution, abs_total * resolution


def exact_mean(values: Array, weight: Array | None, comm: Communicator) -> float:
    """Return the weighted mean over all workers of `values`, which has an item per training row."""
    if weight is None:
        total, _ = exact_sums(values, comm)
        return total / comm.total_rows(len(values))
    with np.errstate(all="ignore"):
        weighted_total, _ = exact_sums(values * weight, comm)
        total_weight, _ = exact_sums(weight, comm)
        return weighted_total / total_weight


@kernel
def _max_abs(values: Array) -> float:
    """Return the largest magnitude, or NaN if any value is NaN."""
    # Compare the bits as integers. They are ordered as the magnitudes are, with NaN above all, and
    # an integer maximum vectorises.
    max_bits = 0
    for i in range(u64(len(values))):
        max_bits = max(max_bits, float_to_bits(values[i]) & _ALL_BUT_SIGN_BIT)
    return bits_to_float(max_bits)


@kernel
def _sum_limbs(values: Array, scale: float) -> tuple[Any, ...]:
    """Return the sums of the high and the low limbs of `values * scale`, then of its magnitudes."""
    high_sum = low_sum = abs_high_sum = abs_low_sum = np.int64(0)
    for i in range(u64(len(values))):
        scaled = values[i] * scale
        rounded = np.rint(scaled)
        high = int(rounded)
        low = int(np.rint((scaled - rounded) * (1 << _LIMB_BITS)))
        high_sum += high
        low_sum += low
        abs_high_sum += abs(high)
        # The low limb is a signed correction to the high one, so it changes sign with the value.
        abs_low_sum += -low if scaled < 0 else low
    return high_sum, low_sum, abs_high_sum, abs_low_sum
