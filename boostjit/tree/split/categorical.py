"""Finding the best set of a categorical feature's categories to send left.

Missing values count as one more category. Both scans read the feature's bins from `first_cell` of
`histogram` on. If they improve on `best`, they write its categories to `best_categories`.
"""

from boostjit._jit import Array, Record, helper, inline
from boostjit.tree.histogram.cells import Scale, Sums, add_sums, read_sums
from boostjit.tree.split.gain import SplitContext, try_split

_NO_DIRECTION = 0  # a categorical feature has no monotone constraint


@helper
def scan_one_vs_rest(
    best: Record,
    best_categories: Array,
    context: SplitContext,
    feature: Record,
    histogram: Array,
    first_cell: int,
) -> None:
    """Try each category against the rest: alone, and then together with the missing values."""
    missing = _missing_sums(feature, histogram, first_cell, context.scale)
    for category in range(feature.num_bins):
        left = read_sums(histogram, first_cell + category, context.scale)
        is_missing = category == feature.missing_bin
        may_add_missing = missing.count > 0 and left.count > 0 and not is_missing
        for with_missing in range(2 if may_add_missing else 1):
            if with_missing:
                left = add_sums(left, missing)
            if try_split(best, context, feature.index, _NO_DIRECTION, left, context.params.l2):
                best_categories[0] = category
                best.bin = 0 if is_missing else 1
                if missing.count:
                    best.missing_left = with_missing or is_missing
                else:  # later missing values follow the majority
                    best.missing_left = 2 * left.count > context.node.count


@helper
def scan_sorted_categories(
    best: Record,
    best_categories: Array,
    context: SplitContext,
    feature: Record,
    histogram: Array,
    first_cell: int,
    ends: Array,
    keys: Array,
) -> None:
    """Sort the categories by G/(H + cat_smooth), and try growing sets from either end.

    A set has at most max_cat_threshold categories, so only that many are kept from each end of the
    order, in the buffers `ends` and `keys` of shape (2, max_cat_threshold).
    """
    params = context.params
    scale = context.scale
    num_rows = context.node.count

    num_sorted = 0
    for category in range(feature.num_bins):
        sums = read_sums(histogram, first_cell + category, scale)
        if sums.count >= params.min_category_rows:
            smoothed_hess = sums.hess * scale.hess_unit + params.cat_prior
            key = sums.grad / smoothed_hess if smoothed_hess > 0 else 0.0
            _insert_sorted(ends[0], keys[0], num_sorted, category, key)
            _insert_sorted(ends[1], keys[1], num_sorted, category, -key)
            num_sorted += 1

    l2 = params.l2 + params.cat_l2
    has_missing = _missing_sums(feature, histogram, first_cell, scale).count > 0
    max_set_size = min(ends.shape[1], (num_sorted + 1) >> 1)
    for end in range(2):
        left = Sums(0, 0, 0)
        last_tried_count = 0
        for position in range(max_set_size):
            left = add_sums(left, read_sums(histogram, first_cell + ends[end, position], scale))
            if num_rows - left.count < params.min_rows_per_group:
                break
            new_rows = left.count - last_tried_count
            if new_rows < params.min_rows_per_group or left.count < params.min_rows:
                continue
            last_tried_count = left.count
            if try_split(best, context, feature.index, _NO_DIRECTION, left, l2):
                # If the node has no missing values, later ones follow the majority.
                best.missing_left = not has_missing and 2 * left.count > num_rows
                _set_categories(best, best_categories, ends[end], position + 1, feature.missing_bin)


@inline
def _missing_sums(feature: Record, histogram: Array, first_cell: int, scale: Scale) -> Sums:
    if feature.missing_bin < feature.num_bins:
        return read_sums(histogram, first_cell + feature.missing_bin, scale)
    return Sums(0, 0, 0)


@inline
def _insert_sorted(categories: Array, keys: Array, size: int, category: int, key: float) -> None:
    """Insert into a list that is sorted by key and has been given `size` entries so far.

    A full list drops the entry with the largest key.
    """
    position = min(size, len(categories) - 1)
    is_full = position < size
    if is_full and key >= keys[position]:
        return
    while position > 0 and key < keys[position - 1]:
        categories[position] = categories[position - 1]
        keys[position] = keys[position - 1]
        position -= 1
    categories[position] = category
    keys[position] = key


@inline
def _set_categories(
    best: Record, best_categories: Array, bins: Array, count: int, missing_bin: int
) -> None:
    """Make `best` send the first `count` of `bins` left."""
    best.bin = 0
    for position in range(count):
        if bins[position] == missing_bin:
            best.missing_left = True
        else:
            best_categories[best.bin] = bins[position]
            best.bin += 1
