"""The best split of a node among a range of features."""

from typing import NamedTuple

from boostjit._jit import Array, Record, helper, inline
from boostjit.data.binning.edges import NO_DEFAULT
from boostjit.tree.histogram.quantize import Scale
from boostjit.tree.params import TreeParams
from boostjit.tree.records import NONE
from boostjit.tree.split.categorical import scan_categories
from boostjit.tree.split.gain import gain_to_beat
from boostjit.tree.split.numeric import may_win, scan_thresholds, yardstick_for


class Scratch(NamedTuple):
    """Room for each thread's search."""

    unpacked: Array  # (threads, planes, bins) CELLs
    ends: Array  # (threads, 2, max_cat_threshold)
    keys: Array
    running: Array  # (threads, planes, bins) CELLs
    contrasts: Array  # (threads, bins)
    allowed: Array  # (threads, features)


@inline
def _unpack(
    out: Array, histogram: Array, start: int, feature: Record, node: Record, scale: Scale
) -> None:
    """Copy a feature's cells, and restore its default bin as the node's total less the others."""
    for plane in range(len(histogram)):
        grad = 0 if plane else node.grad
        hess = 0 if plane else node.hess << scale.count_shift
        hess += node.count if plane == len(histogram) - 1 else 0
        for code in range(feature.num_bins - 1):
            cell, copy = (
                histogram[plane, start + code],
                out[plane, code + (code >= feature.default_bin)],
            )
            copy.grad, copy.hess = cell.grad, cell.hess
            grad -= cell.grad
            hess -= cell.hess
        out[plane, feature.default_bin].grad = grad
        out[plane, feature.default_bin].hess = hess


@helper
def find_split(
    rank: int,
    best: Record,
    categories: Array,
    node: Record,
    histogram: Array,
    features: Array,
    columns: Array,
    allowed: Array,
    directions: Array,
    scratch: Scratch,
    params: TreeParams,
    scale: Scale,
) -> None:
    """Write the best split on any of `features` to `best`, and its categories to `categories`."""
    best.gain, best.feature = gain_to_beat(node, params, scale), NONE
    count_plane, yardstick = len(histogram) - 1, yardstick_for(node, params, scale)
    for position in range(len(features)):
        feature = features[position]
        if feature.num_bins < 2 or not allowed[feature.index]:
            continue
        cells, start = histogram, columns[feature.column].first_cell + feature.first_code
        if feature.default_bin != NO_DEFAULT:
            first = histogram[0, start]
            if feature.num_bins == 2 and not may_win(
                best, node, first.grad, first.hess >> scale.count_shift, yardstick
            ):
                continue  # an indicator has only this one split
            off_default = 0
            for cell in range(start, start + feature.num_bins - 1):
                off_default += histogram[count_plane, cell].hess & scale.count_mask
            if off_default < params.min_rows:
                continue
            cells = scratch.unpacked[rank]
            _unpack(cells, histogram, start, feature, node, scale)
            start = 0
        if feature.categorical:
            sums, counts = cells[0, start:], cells[count_plane, start:]
            ends, keys = scratch.ends[rank], scratch.keys[rank]
            scan_categories(
                best, categories, node, feature, sums, counts, ends, keys, params, scale
            )
        else:
            scan_thresholds(
                best, node, feature, directions[feature.index], cells, start,
                scratch.running[rank], scratch.contrasts[rank], yardstick, params, scale,
            )  # fmt: skip
