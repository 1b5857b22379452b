"""Finding the best split of a node among a range of features."""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, Record, aligned_zeros, helper, inline
from boostjit.data.binning.edges import NO_DEFAULT
from boostjit.data.binning.storage import ByColumn
from boostjit.tree.histogram.cells import CELL, Scale, Sums, read_sums, write_sums
from boostjit.tree.records import NONE
from boostjit.tree.split.categorical import scan_one_vs_rest, scan_sorted_categories
from boostjit.tree.split.gain import SplitContext
from boostjit.tree.split.numeric import make_gain_bound, may_reach, min_proxy_gain, scan_thresholds

_CACHE_LINE_BYTES = 64
_BINS_PER_CACHE_LINE = 8  # of int64


class SearchBuffers(NamedTuple):
    """Each thread's buffers for searching one node."""

    allowed: Array  # (threads, at least features) bool: the features that the node may split on
    all_bins: Array  # (threads, planes, bins) CELL: a feature's bins, its default bin included
    cumulative: Array  # (threads, planes, bins) CELL: for `scan_thresholds`
    proxy_gains: Array  # (threads, bins) int64: for `scan_thresholds`
    sorted_categories: Array  # (threads, 2, max_cat_threshold) int64: for `scan_sorted_categories`
    sort_keys: Array  # (threads, 2, max_cat_threshold) float64: for `scan_sorted_categories`


def make_search_buffers(
    data: ByColumn, num_threads: int, num_planes: int, max_categories: int
) -> SearchBuffers:
    """Allocate the buffers, padded to keep a thread's off the cache lines of the next thread's."""
    max_bins = int(data.features["num_bins"].max())
    num_bins = (max_bins // _BINS_PER_CACHE_LINE + 2) * _BINS_PER_CACHE_LINE
    return SearchBuffers(
        allowed=np.zeros((num_threads, len(data.features) + _CACHE_LINE_BYTES), np.bool_),
        all_bins=aligned_zeros((num_threads, num_planes, num_bins), CELL),
        cumulative=aligned_zeros((num_threads, num_planes, num_bins), CELL),
        proxy_gains=aligned_zeros((num_threads, num_bins), np.int64),
        sorted_categories=np.zeros((num_threads, 2, max_categories), np.int64),
        sort_keys=np.zeros((num_threads, 2, max_categories)),
    )


@helper
def find_best_split(
    thread: int,
    best: Record,
    best_categories: Array,
    context: SplitContext,
    histogram: Array,
    features: Array,
    columns: Array,
    directions: Array,
    buffers: SearchBuffers,
) -> None:
    """Write the best split on any of `features` that `buffers.allowed` permits to `best`.

    The categories that it sends left go to `best_categories`. If no split gains enough,
    `best.feature` is NONE. `features` and `columns` are records of a `ByColumn`.
    """
    params = context.params
    scale = context.scale
    bound = make_gain_bound(context)
    best.gain = context.min_gain
    best.feature = NONE
    for position in range(len(features)):
        feature = features[position]
        if feature.num_bins < 2 or not buffers.allowed[thread, feature.index]:
            continue
        cells = histogram
        first_cell = columns[feature.column].first_cell + feature.first_code

        if feature.default_bin != NO_DEFAULT:
            # Such features are many and mostly useless, so rule them out before copying any cells.
            if feature.num_bins == 2:  # its one stored bin is one side of its only split
                side = read_sums(histogram, first_cell, scale)
                if not may_reach(min_proxy_gain(best.gain, bound), side, bound):
                    continue
            non_default_rows = 0
            for cell in range(first_cell, first_cell + feature.num_bins - 1):
                non_default_rows += read_sums(histogram, cell, scale).count
            if non_default_rows < params.min_rows:
                continue
            cells = buffers.all_bins[thread]
            _restore_default_bin(cells, histogram, first_cell, feature, context.node, scale)
            first_cell = 0

        num_categories = feature.missing_bin
        if not feature.categorical:
            direction = directions[feature.index]
            cumulative = buffers.cumulative[thread]
            proxy_gains = buffers.proxy_gains[thread]
            scan_thresholds(
                best, context, bound, feature, direction, cells, first_cell, cumulative, proxy_gains
            )
        elif num_categories <= params.max_cat_to_onehot:
            scan_one_vs_rest(best, best_categories, context, feature, cells, first_cell)
        else:
            ends = buffers.sorted_categories[thread]
            keys = buffers.sort_keys[thread]
            scan_sorted_categories(
                best, best_categories, context, feature, cells, first_cell, ends, keys
            )


@inline
def _restore_default_bin(
    out: Array, histogram: Array, first_cell: int, feature: Record, node: Sums, scale: Scale
) -> None:
    """Copy a feature's bins to `out`, with the default bin as the node's total minus the others."""
    default_bin = feature.default_bin
    write_sums(out, default_bin, node, scale)
    for plane in range(len(histogram)):
        grad = packed = 0
        for code in range(feature.num_bins - 1):
            source = histogram[plane, first_cell + code]
            target = out[plane, code + (code >= default_bin)]
            target.grad = source.grad
            target.packed = source.packed
            grad += source.grad
            packed += source.packed
        out[plane, default_bin].grad -= grad
        out[plane, default_bin].packed -= packed
