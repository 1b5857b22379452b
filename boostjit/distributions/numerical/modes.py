"""Finding where each row's density is concentrated: a mode, and the width of its peak.

Neither has to be exact, since panels are halved wherever they need to be.
"""

from collections.abc import Callable

import numpy as np

from boostjit._jit import Array

# Takes coordinates, whose last axis follows the rows that it also takes.
LogDensity = Callable[[Array, Array | slice], Array]

_GOLDEN_FRACTION = 0.382
_MAX_GOLDEN_STEPS = 64
_CLOSE_DROP = 1.0  # a bracket is narrow enough once its ends are this close in log density
_WIDTH_DROP = 1.5  # a peak ends where the log density has fallen this far
_SAME_PROBE = 1e-12  # relative difference
_WIDTH_RANGE = (1e-30, 1e30)
_NUM_WIDTH_BISECTIONS = 8


def find_mode(log_density: LogDensity, probes: Array, values: Array) -> tuple[Array, Array]:
    """Return a mode near the best of `probes`, and its log density, by golden-section search.

    `probes` and their log densities `values` have the shape (probes, rows).
    """
    all_rows = np.arange(probes.shape[1])
    best = values.argmax(axis=0)
    mode = probes[best, all_rows]
    height = values[best, all_rows]
    gap = _SAME_PROBE * np.abs(mode)
    low = np.where(probes < mode - gap, probes, probes.min(axis=0)).max(axis=0)
    high = np.where(probes > mode + gap, probes, probes.max(axis=0)).min(axis=0)
    ends = np.array([low, high])
    end_heights = log_density(ends, all_rows)

    rows = all_rows[height > -np.inf]
    for _ in range(_MAX_GOLDEN_STEPS):
        rows = rows[end_heights[:, rows].min(axis=0) < height[rows] - _CLOSE_DROP]
        if not len(rows):
            break
        old = mode[rows]
        wider_side = (ends[1, rows] - old > old - ends[0, rows]).astype(np.intp)
        trial = old + _GOLDEN_FRACTION * (ends[wider_side, rows] - old)
        trial_height = log_density(trial, rows)
        is_better = trial_height > height[rows]
        # The worse of the two points becomes the end of the bracket on its side.
        side = wider_side ^ is_better
        ends[side, rows] = np.where(is_better, old, trial)
        end_heights[side, rows] = np.minimum(trial_height, height[rows])
        mode[rows] = np.where(is_better, trial, old)
        height[rows] = np.maximum(trial_height, height[rows])
    return mode, height


def find_width(log_density: LogDensity, mode: Array, height: Array) -> Array:
    """Return the distance from the mode at which the density has fallen off on both sides."""
    low, high = np.log(_WIDTH_RANGE)
    log_width = np.full(len(mode), low)
    step = high - low
    for _ in range(_NUM_WIDTH_BISECTIONS):
        step /= 2
        distance = np.exp(log_width + step)
        heights = log_density(np.array([mode - distance, mode + distance]), slice(None))
        log_width += step * (heights.max(axis=0) > height - _WIDTH_DROP)
    return np.asarray(np.exp(log_width + step / 2))
