"""The vertical jitter of dots in a beeswarm plot."""

import numpy as np

from boostjit._jit import Array

_NUM_BINS = 60  # across the range of the values, to estimate their density
_FULL_HEIGHT_COUNT = 8  # a bin with fewer dots never takes the full height, even if it is densest


def beeswarm_offsets(values: Array, max_offset: float = 0.38) -> Array:
    """Return a random vertical offset for each dot, larger where many have nearly the same value.

    A dot that is alone stays on its line. The same values always get the same offsets.
    """
    value_range = np.ptp(values) or 1
    bins = np.round((values - values.min()) / value_range * _NUM_BINS).astype(int)
    bin_counts = np.bincount(bins)[bins]
    density = (bin_counts - 1) / max(bin_counts.max(), _FULL_HEIGHT_COUNT)
    jitter = np.random.default_rng(0).uniform(-1, 1, len(values))
    return np.asarray(jitter * max_offset * np.sqrt(density))
