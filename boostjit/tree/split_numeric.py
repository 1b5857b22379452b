"""The best threshold of an ordered feature."""

import numpy as np

from boostjit._jit import Array, Record, inline, u64
from boostjit.tree.fixed_point import Scale
from boostjit.tree.gain import node_score, offer
from boostjit.tree.records import Rules

_SLACK = 1 - 1e-11


@inline
def scan_thresholds(
    best: Record,
    node: Record,
    feature: Record,
    direction: int,
    sums: Array,
    counts: Array,
    rules: Rules,
    scale: Scale,
) -> None:
    """Offer every threshold, with missing values on the right and then on the left.

    With a = H_L + λ, b = H_R + λ and T = a + b, the children's plain score is

        G_L²/a + G_R²/b = G²/T + (G_L − aG/T)² · T/(ab)

    and α, bounds and constraints only lower it. Comparing the last term with what the best split so
    far has reached takes no division, and leaves few thresholds to be scored in full.
    """
    missing = feature.missing_bin
    num_missing = counts[missing].hess & scale.count_mask if missing < feature.num_bins else 0
    l2 = rules.l2 / scale.hess_unit
    total = node.hess + 2 * l2
    mean = node.grad / total
    to_units = scale.hess_unit / (scale.grad_unit * scale.grad_unit)
    parent = node_score(node, rules, scale)
    bar = ((parent + best.gain) * to_units * _SLACK - node.grad * mean) / total

    for missing_left in range(2 if num_missing else 1):
        grad = hess = count = 0
        if missing_left:
            grad, hess, count = sums[missing].grad, sums[missing].hess, num_missing
        most = node.count - rules.min_rows
        for last in range(u64(missing)):
            grad += sums[last].grad
            hess += sums[last].hess
            count += counts[last].hess & scale.count_mask
            a = (hess >> scale.count_shift) + l2
            excess = grad - a * mean
            if excess * excess < bar * a * (total - a) or count < rules.min_rows:
                continue
            if count > most:
                break
            left_hess = hess >> scale.count_shift
            if offer(
                best, node, feature.index, direction, grad, left_hess, count, rules.l2, rules, scale
            ):
                only_missing_right = not missing_left and count + num_missing == node.count
                best.bin = missing - 1 if only_missing_right else np.int64(last)
                best.missing_left = missing_left if num_missing else 2 * count > node.count
                bar = ((parent + best.gain) * to_units * _SLACK - node.grad * mean) / total
