"""Exclusive feature bundling, as in LightGBM.

Two features conflict in a row if both are outside their default bin there. Features with no (or
few) conflicts form a bundle, and share one stored column.

Bundles are found by greedy colouring of the conflict graph, starting with the feature that has the
most non-default rows. Each row holds one bit for each open bundle, so a single pass over a
feature's rows finds its conflicts with 64 bundles at once.
"""

import numpy as np

from boostjit._jit import Array
from boostjit.data.binning.assign import BinnedFeature
from boostjit.data.binning.storage import NARROW_CODES, suits_sparse_column

_BUNDLES_PER_PASS = 64  # the bits of a uint64


def find_bundles(
    features: list[BinnedFeature], num_rows: int, max_conflict_rate: float
) -> list[list[int]]:
    """Return the indices of the features in each bundle. Every feature is in exactly one.

    A bundle may have conflicts in up to `max_conflict_rate` of the rows. They are counted on all
    rows, not on a sample.
    """
    candidates = [
        index
        for index, feature in enumerate(features)
        if feature.rows is not None and feature.num_bins <= NARROW_CODES
    ]
    candidates.sort(key=lambda index: -len(features[index].bins))
    max_conflicts = int(max_conflict_rate * num_rows)

    bundles: list[list[int]] = []
    while len(candidates) > 1:
        new_bundles, candidates = _fill_bundles(features, candidates, num_rows, max_conflicts)
        bundles += new_bundles
        if suits_sparse_column(features, new_bundles[-1], num_rows):
            break  # the remaining features would be stored as sparse columns, bundled or not

    bundled = {index for bundle in bundles for index in bundle}
    bundles += [[index] for index in range(len(features)) if index not in bundled]
    return sorted(sorted(bundle) for bundle in bundles)


def _fill_bundles(
    features: list[BinnedFeature], candidates: list[int], num_rows: int, max_conflicts: int
) -> tuple[list[list[int]], list[int]]:
    """Put each candidate in the first of 64 new bundles that it fits in.

    Return the bundles that aren't empty, and the candidates that fit in none.
    """
    # Bit b of a row is set if a feature of bundle b is non-default in that row.
    occupied = np.zeros(num_rows, np.uint64)
    bundles: list[list[int]] = [[] for _ in range(_BUNDLES_PER_PASS)]
    remaining_codes = np.full(_BUNDLES_PER_PASS, NARROW_CODES - 1)  # code 0 is reserved
    remaining_conflicts = np.full(_BUNDLES_PER_PASS, max_conflicts)
    unplaced = []
    for index in candidates:
        feature = features[index]
        assert feature.rows is not None
        rows = feature.rows.astype(np.intp)
        num_codes = feature.num_bins - 1  # the default bin needs no code
        masks = occupied[rows]
        if max_conflicts:
            conflicts = _count_each_bit(masks)
        else:
            # A single conflict rules a bundle out, so the union of the masks is enough.
            conflicts = _count_each_bit(np.bitwise_or.reduce(masks, keepdims=True))

        fits = (conflicts <= remaining_conflicts) & (num_codes <= remaining_codes)
        chosen = int(fits.argmax())
        if not fits[chosen]:
            unplaced.append(index)
            continue
        bundles[chosen].append(index)
        remaining_codes[chosen] -= num_codes
        remaining_conflicts[chosen] -= conflicts[chosen]
        occupied[rows] = masks | np.uint64(1 << chosen)
    return [bundle for bundle in bundles if bundle], unplaced


def _count_each_bit(masks: Array) -> Array:
    """Return, for each of the 64 bits, how many of the uint64 `masks` have it set."""
    bits = np.unpackbits(masks.view(np.uint8), bitorder="little").reshape(-1, 64)
    return np.asarray(bits.sum(axis=0, dtype=np.int64))
