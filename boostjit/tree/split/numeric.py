"""Finding the best threshold of a numeric feature.

In a small node most bins are empty, so the thresholds are first reduced to those above a bin with
rows. The search among them has three stages, which use the proxy gains of proxy.py:

1. Count the thresholds whose proxy gain could beat the best split so far. For most features there
   are none.
2. Compute all proxy gains, and their maximum.
3. Compute the true gain of the thresholds whose proxy gain is high enough.
"""

import numpy as np

from boostjit._jit import Array, Record, inline, u64
from boostjit._jit.conversions import to_float
from boostjit._jit.intrinsics import bits_to_float, float_to_bits
from boostjit.tree.histogram.cells import (
    Scale,
    Sums,
    add_sums,
    read_sums,
    subtract_sums,
)
from boostjit.tree.histogram.vectors import add_cells, load_cell, store_cell
from boostjit.tree.split.gain import SplitContext, try_split
from boostjit.tree.split.proxy import (
    SLACK,
    GainBound,
    may_reach,
    min_proxy_gain,
    proxy_gain_fraction,
)

# Proxy gains are kept as the bits of non-negative floats. These are ordered as the floats are, and
# unlike the floats' maximum, theirs vectorises.
_ALL_BUT_SIGN_BIT = (1 << 63) - 1
_FORBIDDEN = -1  # below all such bits


@inline
def scan_thresholds(
    best: Record,
    context: SplitContext,
    bound: GainBound,
    feature: Record,
    direction: int,
    histogram: Array,
    first_cell: int,
    bins: Array,
    cumulative: Array,
    proxy_gains: Array,
) -> None:
    """Try every threshold of `feature`, with missing values on the right and then on the left.

    Its bins begin at `first_cell` of `histogram`. The last three arguments are buffers, with
    an item for each threshold.
    """
    scale = context.scale
    min_rows = context.params.min_rows
    num_rows = context.node.count
    size = _list_thresholds(bins, cumulative, histogram, first_cell, feature.missing_bin)
    present = read_sums(cumulative, size - 1, scale)
    has_missing = present.count < num_rows

    missing = Sums(0, 0, 0)  # the missing values that go left
    for missing_left in range(2 if has_missing else 1):
        if missing_left:
            missing = subtract_sums(context.node, present)

        # Narrow the thresholds down to those that leave enough rows on both sides.
        min_count = min_rows - missing.count
        max_count = num_rows - min_rows - missing.count
        first = 0
        stop = size
        while first < stop and read_sums(cumulative, first, scale).count < min_count:
            first += 1
        while first < stop and read_sums(cumulative, stop - 1, scale).count > max_count:
            stop -= 1

        cutoff = min_proxy_gain(best.gain, bound)
        num_candidates = 0
        for threshold in range(first, stop):
            left = add_sums(read_sums(cumulative, threshold, scale), missing)
            num_candidates += may_reach(cutoff, left, bound)
        if num_candidates == 0:
            continue

        highest = _fill_proxy_gains(proxy_gains, cumulative, missing, first, stop, bound, scale)
        if bound.is_exact and direction == 0:
            # The best threshold has the highest proxy gain, up to rounding.
            constant_term = bound.mean_grad * bound.mean_grad
            cutoff = max(cutoff, (highest + constant_term) * (1 - SLACK) - constant_term)

        cutoff_bits = float_to_bits(cutoff) if cutoff > 0 else 0
        for threshold in range(first, stop):
            if proxy_gains[u64(threshold)] < cutoff_bits:
                continue
            left = add_sums(read_sums(cumulative, threshold, scale), missing)
            if try_split(best, context, feature.index, direction, left, context.params.l2):
                # A split of missing against present values sends any unseen value left too.
                only_missing_go_right = not missing_left and left.count == present.count
                best.bin = feature.missing_bin - 1 if only_missing_go_right else bins[threshold]
                # If the node has no missing values, later ones follow the majority.
                best.missing_left = missing_left if has_missing else 2 * left.count > num_rows


@inline
def _list_thresholds(
    bins: Array, cumulative: Array, histogram: Array, first_cell: int, num_bins: int
) -> int:
    """List bin 0 and the others that have rows, each with the sums up to it. Return how many."""
    counts = histogram[len(histogram) - 1, first_cell:]
    size = u64(0)
    for plane in range(len(histogram)):
        cells = histogram[plane, first_cell:]
        out = cumulative[plane]
        total = load_cell(cells, u64(0))
        store_cell(out, u64(0), total)
        bins[0] = 0
        size = u64(1)
        for bin in range(u64(1), u64(num_bins)):
            # Write every bin, and advance only past those with rows: this needs no branch.
            has_rows = counts[bin].packed != 0
            total = add_cells(total, load_cell(cells, bin))
            store_cell(out, size, total)
            bins[size] = bin
            size += u64(has_rows)
    return np.int64(size)  # type: ignore[return-value]


@inline
def _fill_proxy_gains(
    out: Array,
    cumulative: Array,
    missing: Sums,
    first: int,
    stop: int,
    bound: GainBound,
    scale: Scale,
) -> float:
    """Write the bits of each threshold's proxy gain to `out`, and return the highest proxy gain.

    A threshold that leaves too small a hessian on either side gets `_FORBIDDEN`.
    """
    highest = 0
    for threshold in range(first, stop):
        left = add_sums(read_sums(cumulative, threshold, scale), missing)
        numerator, denominator = proxy_gain_fraction(left, bound)
        bits = float_to_bits(numerator / denominator) & _ALL_BUT_SIGN_BIT
        left_is_allowed = to_float(left.hess) >= bound.min_hess
        right_is_allowed = to_float(bound.node_hess - left.hess) >= bound.min_hess
        bits = bits if left_is_allowed & right_is_allowed else _FORBIDDEN
        out[u64(threshold)] = bits
        highest = max(highest, bits)
    return bits_to_float(highest)
