"""The best threshold of an ordered feature.

With a = H_L + λ, b = H_R + λ and T = a + b, the children's plain score is

    G_L²/a + G_R²/b = G²/T + (G_L − aG/T)² · T/(ab)

and α, bounds and constraints only lower it. The last term, the *contrast*, is cheap and vectorises.
One loop, with no division, tells whether any threshold might beat the best split so far; for most
features none does. A second finds the contrasts, and only the highest are then scored in full.
"""

import math
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, Record, inline, u64
from boostjit._jit.conversions import to_float
from boostjit._jit.intrinsics import bits_to_float, float_to_bits
from boostjit.tree.histogram.quantize import Scale
from boostjit.tree.params import TreeParams
from boostjit.tree.split.gain import node_score, offer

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
def yardstick_for(node: Record, params: TreeParams, scale: Scale) -> Yardstick:
    l2, min_hess = params.l2 / scale.hess_unit, params.min_hess / scale.hess_unit
    total = node.hess + 2 * l2
    to_units = scale.hess_unit / (scale.grad_unit * scale.grad_unit) / total
    is_plain = not params.l1 and node.high == -node.low == math.inf and min_hess + l2 > 0
    return Yardstick(
        l2, min_hess, node.grad / total, node_score(node, params, scale), to_units, is_plain
    )


@inline
def _running_sums(out: Array, cells: Array, size: int) -> None:
    grad = hess = 0
    for last in range(u64(size)):
        grad += cells[last].grad
        hess += cells[last].hess
        out[last].grad, out[last].hess = grad, hess


@inline
def _terms(node_hess: int, grad: int, hess: int, yardstick: Yardstick) -> tuple[float, float]:
    """Return the numerator and the denominator of a contrast."""
    own, other = to_float(hess) + yardstick.l2, to_float(node_hess - hess) + yardstick.l2
    excess = to_float(grad) - own * yardstick.mean
    return excess * excess, own * other


@inline
def _bar(best: Record, yardstick: Yardstick) -> float:
    """Return a contrast that any split which beats `best` must reach."""
    score = yardstick.score + best.gain
    return score * yardstick.to_units * (1 - _SLACK) - yardstick.mean * yardstick.mean


@inline
def may_win(best: Record, node: Record, grad: int, hess: int, yardstick: Yardstick) -> bool:
    """Tell whether the split with these sums on one side could beat `best`."""
    numerator, denominator = _terms(node.hess, grad, hess, yardstick)
    return not numerator < _bar(best, yardstick) * denominator


@inline
def scan_thresholds(
    best: Record,
    node: Record,
    feature: Record,
    direction: int,
    cells: Array,
    start: int,
    running: Array,
    contrasts: Array,
    yardstick: Yardstick,
    params: TreeParams,
    scale: Scale,
) -> None:
    """Offer every threshold, with missing values on the right and then on the left.

    The feature's cells begin at `start`. `running` and `contrasts` are room to work in.
    """
    missing, shift, mask = feature.missing_bin, scale.count_shift & 63, scale.count_mask
    for plane in range(len(cells)):
        _running_sums(running[plane], cells[plane, start:], missing)
    sums, counts, base = running[0], running[len(cells) - 1], yardstick.mean * yardstick.mean
    num_missing = node.count - (counts[missing - 1].hess & mask if missing else 0)

    for missing_left in range(2 if num_missing else 1):
        more_grad = more_hess = more_rows = 0
        if missing_left:
            cell = cells[0, start + missing]
            more_grad, more_hess, more_rows = cell.grad, cell.hess, num_missing
        fewest, most = params.min_rows - more_rows, node.count - params.min_rows - more_rows
        first, stop = u64(0), u64(missing)
        while first < stop and counts[first].hess & mask < fewest:
            first += u64(1)
        while first < stop and counts[stop - u64(1)].hess & mask > most:
            stop -= u64(1)

        hopes = 0
        for last in range(first, stop):
            grad, hess = sums[last].grad + more_grad, (sums[last].hess + more_hess) >> shift
            hopes += may_win(best, node, grad, hess, yardstick)
        if not hopes:
            continue

        highest = 0  # as bits, which are ordered as the floats are, and whose maximum vectorises
        node_hess, min_hess = node.hess, yardstick.min_hess
        for last in range(first, stop):
            grad, hess = sums[last].grad + more_grad, (sums[last].hess + more_hess) >> shift
            numerator, denominator = _terms(node_hess, grad, hess, yardstick)
            fits = (to_float(hess) >= min_hess) & (to_float(node_hess - hess) >= min_hess)
            contrast = float_to_bits(numerator / denominator) & _MAGNITUDE
            contrasts[last] = contrast = contrast if fits else -1
            highest = max(highest, contrast)

        bar = _bar(best, yardstick)
        if yardstick.is_plain and not direction:  # the highest is the winner's, to rounding
            bar = max(bar, (bits_to_float(highest) + base) * (1 - _SLACK) - base)
        least = float_to_bits(bar) if bar > 0 else 0
        for last in range(first, stop):
            if contrasts[last] < least:
                continue
            grad, hess = sums[last].grad + more_grad, (sums[last].hess + more_hess) >> shift
            count = (counts[last].hess & mask) + more_rows
            if offer(
                best, node, feature.index, direction, grad, hess, count, params.l2, params, scale
            ):
                only_missing_right = not missing_left and count + num_missing == node.count
                best.bin = missing - 1 if only_missing_right else np.int64(last)
                best.missing_left = missing_left if num_missing else 2 * count > node.count
