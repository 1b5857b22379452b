"""Between int64 and float64 in loops that vectorise.

AVX2 has no instruction for either direction, so LLVM would convert lane by lane. There we go by
halves of 32 bits, which fit in a float's mantissa. The results are the same on every processor.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from boostjit._jit.decorators import inline
from boostjit._jit.intrinsics import bits_to_float, float_to_bits

_LOW = (1 << 32) - 1
# From 2⁵² on, a float's last bit counts ones, and from 2⁸⁴ on it counts 2³².
_ONES, _HIGHS = (1023 + 52) << 52, (1023 + 84) << 52
# Adding this rounds to an integer, and leaves that integer in the float's low bits.
ROUNDER, ROUNDER_BITS = 1.5 * 2.0**52, _ONES + (1 << 51)


@intrinsic
def _goes_by_halves(_: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        features = context.codegen().magic_tuple()[2].split(",")
        is_needed = "+avx2" in features and "+avx512dq" not in features
        return context.get_constant(types.boolean, is_needed)

    return types.boolean(), emit


@inline
def float_by_halves(value: int) -> float:
    high = bits_to_float(((value >> 32) & _LOW) ^ (_HIGHS + (1 << 31)))  # offset to be positive
    return (high - (2.0**84 + 2.0**63 + 2.0**52)) + bits_to_float((value & _LOW) | _ONES)


@inline
def integer_by_halves(value: float) -> int:
    high = value * 2.0**-32 + ROUNDER
    low = (value - (high - ROUNDER) * 2.0**32) + ROUNDER
    return (float_to_bits(high) << 32) + (float_to_bits(low) - ROUNDER_BITS)


@inline
def to_float(value: int) -> float:
    return float_by_halves(value) if _goes_by_halves() else float(value)


@inline
def to_nearest_integer(value: float) -> int:
    return integer_by_halves(value) if _goes_by_halves() else int(np.rint(value))
