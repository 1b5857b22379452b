"""The sequential algorithms that generated code calls, on pointers to float64.

Each takes `(out, source, length, work)`, where `work` has room for `SORT_WORK` × `length` values if
the algorithm needs any.
"""

from boostjit._jit import Array, helper

SORT_WORK = 3


@helper
def cumsum(out: Array, source: Array, length: int, work: Array) -> None:
    total = 0.0
    for i in range(length):
        total += source[i]
        out[i] = total


@helper
def add_reverse_cumsum(out: Array, source: Array, length: int, work: Array) -> None:
    """Add to each element the sum of `source` from there on: the gradient of `cumsum`."""
    total = 0.0
    for i in range(length - 1, -1, -1):
        total += source[i]
        out[i] += total


@helper
def running_argmax(out: Array, source: Array, length: int, work: Array) -> None:
    best = 0
    for i in range(length):
        if source[i] > source[best] or source[i] != source[i]:
            best = i
        out[i] = best


@helper
def argsort(out: Array, source: Array, length: int, work: Array) -> None:
    """Merge ever longer runs. Equal values keep their order, and NaN comes last.

    `work` holds two arrays of values, which take turns as the input, and then one of positions.
    """
    spare_positions = 2 * length
    for i in range(length):
        work[i] = source[i]
        out[i] = i
    values = 0
    width = 1
    while width < length:
        merged = length - values
        for i in range(length):
            work[spare_positions + i] = out[i]
        for start in range(0, length, 2 * width):
            middle = start + width if start + width < length else length
            stop = middle + width if middle + width < length else length
            left = start
            right = middle
            for i in range(start, stop):
                # Read even past a finished run, since a branch would be unpredictable.
                a = work[values + left]
                b = work[values + right]
                is_lower = (b < a) | ((a != a) & (b == b))
                takes_right = (right < stop) & ((left >= middle) | is_lower)
                chosen = left + takes_right * (right - left)
                work[merged + i] = work[values + chosen]
                out[i] = work[spare_positions + chosen]
                right += takes_right
                left += 1 - takes_right
        values = merged
        width *= 2
