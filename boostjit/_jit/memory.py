"""Allocation of aligned buffers for kernels."""

import math

import numpy as np
from numpy.typing import DTypeLike

from boostjit._jit.decorators import Array

_CACHE_LINE_BYTES = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return zeros that start on a cache line, so that no small item straddles two lines."""
    num_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(num_bytes + _CACHE_LINE_BYTES, np.uint8)
    padding = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return buffer[padding : padding + num_bytes].view(dtype).reshape(shape)
