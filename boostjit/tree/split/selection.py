"""Sorting the few smallest of many keys.

The keys are in random order, so the processor would mispredict every other branch of an ordinary
sort. Counting how many keys lie below a value needs no branch, and vectorises.
"""

import math

from boostjit._jit import Array, helper, inline, u64

PADDING = 16  # the most keys that a vectorised loop takes at a time
_MAX_BISECTIONS = 12
_EMPTY = -1


@helper
def sort_smallest(
    out: Array,
    count: int,
    items: Array,
    keys: Array,
    sign: float,
    kept_items: Array,
    kept_keys: Array,
) -> None:
    """Write the `count` non-negative `items` of the smallest `sign * keys` to `out`, in that order.

    The sort is stable. `out` and the two buffers need `PADDING` more entries than `items` has.
    """
    limit = _find_limit(keys[: len(items)], sign, count)
    size = u64(0)
    for i in range(u64(len(items))):
        kept_items[size] = items[i]
        kept_keys[size] = sign * keys[i]
        size += u64(sign * keys[i] <= limit)
    for i in range(u64(PADDING)):
        kept_keys[size + i] = math.inf
    padded_size = (size + u64(PADDING - 1)) & ~u64(PADDING - 1)

    for i in range(size):
        out[i] = _EMPTY
    for i in range(size):
        rank = u64(0)
        for other in range(padded_size):
            rank += u64(kept_keys[other] < kept_keys[i])
        while out[rank] != _EMPTY:  # an earlier item has the same key
            rank += u64(1)
        out[rank] = kept_items[i]


@inline
def _find_limit(keys: Array, sign: float, count: int) -> float:
    """Return a limit that at least `count` of `sign * keys` are within, and seldom many more."""
    if len(keys) <= count + PADDING:
        return math.inf
    high = 0.0
    for key in keys:
        high = max(high, abs(key))
    if high == math.inf:
        return high
    low = -high
    for _ in range(_MAX_BISECTIONS):
        middle = 0.5 * low + 0.5 * high
        num_within = 0
        for i in range(u64(len(keys))):
            num_within += sign * keys[i] <= middle
        if num_within < count:
            low = middle
        elif num_within <= count + PADDING:
            return middle
        else:
            high = middle
    return high
