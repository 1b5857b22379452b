"""The best set of a categorical feature's levels to send left. Missing counts as a level."""

from boostjit._jit import Array, Record, helper, inline
from boostjit.tree.histogram.quantize import Scale
from boostjit.tree.params import TreeParams
from boostjit.tree.split.gain import offer


@inline
def _keep_smallest(bins: Array, keys: Array, size: int, new_bin: int, key: float) -> None:
    """Insert into a sorted list of `size` entries, which loses its largest if it is full."""
    at = min(size, len(bins) - 1)
    if at < size and key >= keys[at]:
        return
    while at > 0 and key < keys[at - 1]:
        bins[at], keys[at] = bins[at - 1], keys[at - 1]
        at -= 1
    bins[at], keys[at] = new_bin, key


@helper
def scan_categories(
    best: Record,
    categories: Array,
    node: Record,
    feature: Record,
    sums: Array,
    counts: Array,
    ends: Array,
    keys: Array,
    params: TreeParams,
    scale: Scale,
) -> None:
    """Offer sets of levels, and write the winner's to `categories`.

    With few levels, each is tried against the rest. With more, they are ranked by
    G/(H + cat_smooth), and the sets are runs from either end of that ranking. Only the ends
    matter, so only they are kept, in `ends` and `keys`, of shape (2, max_cat_threshold).
    """
    missing, shift, mask = feature.missing_bin, scale.count_shift, scale.count_mask
    num_missing = counts[missing].hess & mask if missing < feature.num_bins else 0

    if missing <= params.max_cat_to_onehot:
        for level in range(feature.num_bins):
            grad, hess, count = sums[level].grad, sums[level].hess, counts[level].hess & mask
            for with_missing in range(2 if num_missing and count and level != missing else 1):
                if with_missing:
                    grad, hess = grad + sums[missing].grad, hess + sums[missing].hess
                    count += num_missing
                if offer(
                    best,
                    node,
                    feature.index,
                    0,
                    grad,
                    hess >> shift,
                    count,
                    params.l2,
                    params,
                    scale,
                ):
                    categories[0], best.bin = level, level != missing
                    best.missing_left = with_missing or level == missing
                    if not num_missing:
                        best.missing_left = 2 * count > node.count
        return

    ranked = 0
    for level in range(feature.num_bins):
        if counts[level].hess & mask >= params.min_category_rows:
            smoothed = (sums[level].hess >> shift) * scale.hess_unit + params.cat_prior
            key = sums[level].grad / smoothed if smoothed > 0 else 0.0
            _keep_smallest(ends[0], keys[0], ranked, level, key)
            _keep_smallest(ends[1], keys[1], ranked, level, -key)
            ranked += 1

    l2 = params.l2 + params.cat_l2
    for end in range(2):
        grad = hess = count = last_offered = 0
        for position in range(min(ends.shape[1], (ranked + 1) // 2)):
            level = ends[end, position]
            grad, hess = grad + sums[level].grad, hess + sums[level].hess
            count += counts[level].hess & mask
            if node.count - count < params.min_rows_per_group:
                break
            if count - last_offered < params.min_rows_per_group or count < params.min_rows:
                continue
            last_offered = count
            if offer(best, node, feature.index, 0, grad, hess >> shift, count, l2, params, scale):
                best.bin, best.missing_left = 0, not num_missing and 2 * count > node.count
                for member in range(position + 1):
                    if ends[end, member] == missing:
                        best.missing_left = True
                    else:
                        categories[best.bin] = ends[end, member]
                        best.bin += 1
