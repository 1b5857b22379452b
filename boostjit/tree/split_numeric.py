"""The best threshold of an ordered feature.

With a = H_L + λ, b = H_R + λ and T = a + b, the children's plain score is

    G_L²/a + G_R²/b = G²/T + (G_L − aG/T)² · T/(ab)

and α, bounds and constraints only lower it. A loop that vectorises finds the last term, the
*contrast*, for every threshold. Only those that might beat the best split are then scored in full.
"""

import math
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, Record, inline, u64
from boostjit._jit.intrinsics import bits_to_float, float_to_bits
from boostjit.tree.fixed_point import Scale
from boostjit.tree.gain import node_score, offer
from boostjit.tree.records import Rules

_SLACK = 1e-11  # of the children's score: well above the rounding of either way to compute it
_MAGNITUDE = (1 << 63) - 1


class Yardstick(NamedTuple):
    """What all of a node's features are measured by, in the units of `fixed_point`."""

    l2: float
    min_hess: float
    mean: float  # G/T
    score: float  # the node's own
    to_units: float  # turns a score into a contrast divided by T
    is_plain: bool  # whether plain scores are the true ones


@inline
def yardstick_for(node: Record, rules: Rules, scale: Scale) -> Yardstick:
    l2, min_hess = rules.l2 / scale.hess_unit, rules.min_hess / scale.hess_unit
    total = node.hess + 2 * l2
    to_units = scale.hess_unit / (scale.grad_unit * scale.grad_unit) / total
    is_plain = not rules.l1 and node.high == -node.low == math.inf and min_hess + l2 > 0
    return Yardstick(
        l2, min_hess, node.grad / total, node_score(node, rules, scale), to_units, is_plain
    )


@inline
def _running_sums(sums: Array, counts: Array, size: int, left: Array) -> None:
    """Write the left side's gradient, hessian and count for each threshold."""
    grads, hessians, rows = left[0], left[1], left[2]
    grad = hess = count = 0
    for last in range(u64(size)):
        grad += sums[last].grad
        hess += sums[last].hess
        count += counts[last].hess
        grads[last], hessians[last], rows[last] = grad, hess, count


@inline
def may_win(best: Record, node: Record, grad: int, hess: int, yardstick: Yardstick) -> bool:
    """Tell whether the split with these sums on one side could beat `best`."""
    l2, _, mean, score, to_units, _ = yardstick
    excess = grad - (hess + l2) * mean
    bar = (score + best.gain) * to_units * (1 - _SLACK) - mean * mean
    return not excess * excess < bar * (hess + l2) * (node.hess - hess + l2)


@inline
def scan_thresholds(
    best: Record,
    node: Record,
    feature: Record,
    direction: int,
    sums: Array,
    counts: Array,
    left: Array,
    yardstick: Yardstick,
    rules: Rules,
    scale: Scale,
) -> None:
    """Offer every threshold, with missing values on the right and then on the left.

    `left` is room for four integers per bin.
    """
    missing, shift, mask = feature.missing_bin, scale.count_shift & 63, scale.count_mask
    num_missing = counts[missing].hess & mask if missing < feature.num_bins else 0
    l2, min_hess, mean, score, to_units, is_plain = yardstick
    node_hess, fewest, most = node.hess, rules.min_rows, node.count - rules.min_rows
    base = mean * mean
    _running_sums(sums, counts, missing, left)
    grads, hessians, rows, contrasts = left[0], left[1], left[2], left[3]

    for missing_left in range(2 if num_missing else 1):
        more_grad, more_hess = (sums[missing].grad, sums[missing].hess) if missing_left else (0, 0)
        more_rows = num_missing * missing_left
        highest = 0  # as bits, which are ordered as the floats are, and whose maximum vectorises
        for last in range(u64(missing)):
            hess, count = (hessians[last] + more_hess) >> shift, (rows[last] & mask) + more_rows
            own, other = float(hess), float(node_hess - hess)
            excess = (grads[last] + more_grad) - (own + l2) * mean
            contrast = float_to_bits(excess * excess / ((own + l2) * (other + l2))) & _MAGNITUDE
            fits = (count >= fewest) & (count <= most) & (own >= min_hess) & (other >= min_hess)
            contrasts[last] = contrast = contrast if fits else -1
            highest = max(highest, contrast)

        bar = (score + best.gain) * to_units * (1 - _SLACK) - base
        if is_plain and not direction:  # then the highest contrast is the winner's, to rounding
            bar = max(bar, (bits_to_float(highest) + base) * (1 - _SLACK) - base)
        least = float_to_bits(bar) if bar > 0 else 0
        for last in range(u64(missing if highest >= least else 0)):
            if contrasts[last] < least:
                continue
            grad, hess = grads[last] + more_grad, (hessians[last] + more_hess) >> shift
            count = (rows[last] & mask) + more_rows
            if offer(
                best, node, feature.index, direction, grad, hess, count, rules.l2, rules, scale
            ):
                only_missing_right = not missing_left and count + num_missing == node.count
                best.bin = missing - 1 if only_missing_right else np.int64(last)
                best.missing_left = missing_left if num_missing else 2 * count > node.count
