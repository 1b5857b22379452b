"""Conversions between int64 and float64 for loops that should vectorise.

AVX2 has no instruction for either direction, so LLVM would convert one element at a time. On such
processors the two 32-bit halves of the integer are converted separately: each fits in a float's
mantissa, so bit operations and additions suffice. The results are the same on every processor.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from boostjit._jit.decorators import inline
from boostjit._jit.intrinsics import bits_to_float, float_to_bits

_LOW_32_BITS = (1 << 32) - 1
# The bit pattern of 2⁵², a float whose last mantissa bit is worth 1.
_BITS_OF_2_POW_52 = (1023 + 52) << 52
# The bit pattern of 2⁸⁴, a float whose last mantissa bit is worth 2³².
_BITS_OF_2_POW_84 = (1023 + 84) << 52

# Adding `ROUNDER` to a small float rounds it to an integer, and leaves that integer in the sum's
# low bits. Subtracting `ROUNDER_BITS`, the bit pattern of `ROUNDER`, extracts it.
ROUNDER = 1.5 * 2.0**52
ROUNDER_BITS = _BITS_OF_2_POW_52 + (1 << 51)


@inline
def to_float(value: int) -> float:
    """Return the float nearest to an int64."""
    return float_by_halves(value) if _lacks_vector_conversion() else float(value)


@inline
def to_nearest_integer(value: float) -> int:
    """Return the int64 nearest to a float. Ties go to the even integer."""
    return integer_by_halves(value) if _lacks_vector_conversion() else int(np.rint(value))


@inline
def float_by_halves(value: int) -> float:
    """Return `float(value)`, computed without a conversion instruction."""
    # Flipping the sign bit makes the high half non-negative, and adds 2⁶³ to the value.
    high = bits_to_float(((value >> 32) & _LOW_32_BITS) ^ (_BITS_OF_2_POW_84 + (1 << 31)))
    low = bits_to_float((value & _LOW_32_BITS) | _BITS_OF_2_POW_52)
    # Subtracting the three offsets is exact, so only the final addition rounds.
    return (high - (2.0**84 + 2.0**63 + 2.0**52)) + low


@inline
def integer_by_halves(value: float) -> int:
    """Return `int(np.rint(value))`, computed without a conversion instruction."""
    high = value * 2.0**-32 + ROUNDER
    low = (value - (high - ROUNDER) * 2.0**32) + ROUNDER
    # The shift discards `ROUNDER_BITS` from the high half.
    return (float_to_bits(high) << 32) + (float_to_bits(low) - ROUNDER_BITS)


@intrinsic
def _lacks_vector_conversion(_: Any) -> Any:
    """Return, as a compile-time constant, whether the processor has AVX2 but not AVX-512DQ."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _triple, _cpu_name, cpu_features = context.codegen().magic_tuple()
        features = cpu_features.split(",")
        is_lacking = "+avx2" in features and "+avx512dq" not in features
        return context.get_constant(types.boolean, is_lacking)

    return types.boolean(), codegen
