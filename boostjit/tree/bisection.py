"""Binary search for kernels. Numba's `np.searchsorted` takes much longer to compile."""

import numpy as np

from boostjit._jit import Array, helper


@helper
def lower_bound(values: Array, start: int, stop: int, target: int | np.int64) -> int:
    """Return the first position from `start` with a value of at least `target`, or else `stop`.

    `values[start:stop]` must ascend.
    """
    while start < stop:
        middle = (start + stop) >> 1
        if values[middle] < target:
            start = middle + 1
        else:
            stop = middle
    return start
