"""Finding the best threshold of a numeric feature.

With a = H_L + λ, b = H_R + λ and T = a + b, the children's unconstrained leaf gains add up to

    G_L²/a + G_R²/b  =  T · ((G/T)² + (G_L − aG/T)²/(ab))

and α, bounds and monotone constraints can only lower it. Only the last term depends on the
threshold. This *proxy gain* is cheap and vectorises, so the search has three stages:

1. Count the thresholds whose proxy gain could beat the best split so far. This needs no division,
   and for most features there are none.
2. Compute all proxy gains, and their maximum.
3. Compute the true gain of the thresholds whose proxy gain is high enough.
"""

import math
from typing import NamedTuple

from boostjit._jit import Array, Record, inline, u64
from boostjit._jit.conversions import to_float
from boostjit._jit.intrinsics import bits_to_float, float_to_bits
from boostjit.tree.histogram.cells import Scale, Sums, add_sums, read_sums
from boostjit.tree.split.gain import SplitContext, try_split

# Cut-offs are lowered by this share of the children's gains, which is well above the rounding error
# of either way to compute that.
_SLACK = 1e-11
# Proxy gains are kept as the bits of non-negative floats. These are ordered as the floats are, and
# unlike the floats' maximum, theirs vectorises.
_ALL_BUT_SIGN_BIT = (1 << 63) - 1
_FORBIDDEN = -1  # below all such bits


class GainBound(NamedTuple):
    """The constants with which proxy gains bound the gains of one node's splits.

    Gradients and hessians are in quantized units.
    """

    node_hess: int  # H
    l2: float  # λ
    min_hess: float  # the smallest H of a child
    mean_grad: float  # G/T
    leaf_gain: float  # in real units
    gain_to_proxy: float  # converts a gain to quantized units, and divides it by T
    is_exact: bool  # whether the bound is the true gain, but for monotone constraints


@inline
def make_gain_bound(context: SplitContext) -> GainBound:
    node = context.node
    params = context.params
    scale = context.scale
    l2 = params.l2 / scale.hess_unit
    min_hess = params.min_hess / scale.hess_unit
    total_hess = node.hess + 2 * l2
    mean_grad = node.grad / total_hess
    gain_to_proxy = scale.hess_unit / (scale.grad_unit * scale.grad_unit) / total_hess
    min_value, max_value = context.bounds
    is_unbounded = min_value == -math.inf and max_value == math.inf
    is_exact = params.l1 == 0 and is_unbounded and min_hess + l2 > 0
    return GainBound(node.hess, l2, min_hess, mean_grad, context.leaf_gain, gain_to_proxy, is_exact)


@inline
def _proxy_gain_fraction(left: Sums, bound: GainBound) -> tuple[float, float]:
    """Return the numerator and the denominator of a split's proxy gain."""
    left_hess = to_float(left.hess) + bound.l2
    right_hess = to_float(bound.node_hess - left.hess) + bound.l2
    excess_grad = to_float(left.grad) - left_hess * bound.mean_grad
    return excess_grad * excess_grad, left_hess * right_hess


@inline
def min_proxy_gain(gain: float, bound: GainBound) -> float:
    """Return a proxy gain that every split with at least this `gain` reaches."""
    children_gain = bound.leaf_gain + gain
    return children_gain * bound.gain_to_proxy * (1 - _SLACK) - bound.mean_grad * bound.mean_grad


@inline
def may_reach(cutoff: float, left: Sums, bound: GainBound) -> bool:
    """Tell whether the proxy gain of the split with these sums on one side may reach `cutoff`."""
    numerator, denominator = _proxy_gain_fraction(left, bound)
    return not numerator < cutoff * denominator  # a NaN rules nothing out


@inline
def scan_thresholds(
    best: Record,
    context: SplitContext,
    bound: GainBound,
    feature: Record,
    direction: int,
    histogram: Array,
    first_cell: int,
    cumulative: Array,
    proxy_gains: Array,
) -> None:
    """Try every threshold of `feature`, with missing values on the right and then on the left.

    Its bins begin at `first_cell` of `histogram`. `cumulative` and `proxy_gains` are buffers.
    """
    scale = context.scale
    min_rows = context.params.min_rows
    num_rows = context.node.count
    missing_bin = feature.missing_bin  # also the number of bins that aren't missing
    _cumulative_sums(cumulative, histogram, first_cell, missing_bin)
    num_present = read_sums(cumulative, missing_bin - 1, scale).count if missing_bin else 0
    num_missing = num_rows - num_present

    missing = Sums(0, 0, 0)  # the missing values that go left
    for missing_left in range(2 if num_missing else 1):
        if missing_left:
            missing = read_sums(histogram, first_cell + missing_bin, scale)

        # Narrow the thresholds down to those that leave enough rows on both sides.
        min_count = min_rows - missing.count
        max_count = num_rows - min_rows - missing.count
        first = 0
        stop = missing_bin
        while first < stop and read_sums(cumulative, first, scale).count < min_count:
            first += 1
        while first < stop and read_sums(cumulative, stop - 1, scale).count > max_count:
            stop -= 1

        cutoff = min_proxy_gain(best.gain, bound)
        num_candidates = 0
        for bin in range(first, stop):
            left = add_sums(read_sums(cumulative, bin, scale), missing)
            num_candidates += may_reach(cutoff, left, bound)
        if num_candidates == 0:
            continue

        highest = _fill_proxy_gains(proxy_gains, cumulative, missing, first, stop, bound, scale)
        if bound.is_exact and direction == 0:
            # The best threshold has the highest proxy gain, up to rounding.
            constant_term = bound.mean_grad * bound.mean_grad
            cutoff = max(cutoff, (highest + constant_term) * (1 - _SLACK) - constant_term)

        cutoff_bits = float_to_bits(cutoff) if cutoff > 0 else 0
        for bin in range(first, stop):
            if proxy_gains[u64(bin)] < cutoff_bits:
                continue
            left = add_sums(read_sums(cumulative, bin, scale), missing)
            if try_split(best, context, feature.index, direction, left, context.params.l2):
                # A split of missing against present values sends any unseen value left too.
                only_missing_go_right = not missing_left and left.count == num_present
                best.bin = missing_bin - 1 if only_missing_go_right else bin
                # If the node has no missing values, later ones follow the majority.
                best.missing_left = missing_left if num_missing else 2 * left.count > num_rows


@inline
def _cumulative_sums(out: Array, histogram: Array, first_cell: int, num_bins: int) -> None:
    """Write the sums of a feature's bins up to and including bin b to cell b of `out`."""
    for plane in range(u64(len(histogram))):
        grad = packed = 0
        for bin in range(u64(num_bins)):
            cell = histogram[plane, u64(first_cell) + bin]
            grad += cell.grad
            packed += cell.packed
            out[plane, bin].grad = grad
            out[plane, bin].packed = packed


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
    for bin in range(first, stop):
        left = add_sums(read_sums(cumulative, bin, scale), missing)
        numerator, denominator = _proxy_gain_fraction(left, bound)
        bits = float_to_bits(numerator / denominator) & _ALL_BUT_SIGN_BIT
        left_is_allowed = to_float(left.hess) >= bound.min_hess
        right_is_allowed = to_float(bound.node_hess - left.hess) >= bound.min_hess
        bits = bits if left_is_allowed & right_is_allowed else _FORBIDDEN
        out[u64(bin)] = bits
        highest = max(highest, bits)
    return bits_to_float(highest)
