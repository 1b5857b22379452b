"""Exclusive feature bundling: features that are never off their default together share a column.

This is greedy colouring of the conflict graph, busiest feature first. Each row holds one bit per
open bundle, so a single pass over a feature's rows finds its conflicts with 64 bundles at once.
"""

import numpy as np

from boostjit._jit import Array
from boostjit.data.binning.assign import BinnedFeature

NARROW_CODES = 256  # what one byte can hold
# Below this share of rows off the default, a list of those rows beats a value for every row.
SPARSE_SHARE = 0.15
_OPEN_BUNDLES = 64


def find_bundles(
    features: list[BinnedFeature], num_rows: int, max_conflict_rate: float
) -> list[list[int]]:
    """Group the features into columns. Conflicts are counted on all rows, not on a sample."""
    waiting = [
        f
        for f, feature in enumerate(features)
        if feature.rows is not None and feature.num_bins <= NARROW_CODES
    ]
    waiting.sort(key=lambda f: -len(features[f].bins))
    bundles: list[list[int]] = []
    while len(waiting) > 1:
        found, waiting = _colour(features, waiting, num_rows, int(max_conflict_rate * num_rows))
        bundles += found
        if sum(len(features[f].bins) for f in found[-1]) < SPARSE_SHARE * num_rows:
            break  # the rest would be stored as lists of rows, bundled or not
    bundled = {f for bundle in bundles for f in bundle}
    bundles += [[f] for f in range(len(features)) if f not in bundled]
    return sorted(map(sorted, bundles))


def _colour(
    features: list[BinnedFeature], waiting: list[int], num_rows: int, max_conflicts: int
) -> tuple[list[list[int]], list[int]]:
    """Fill up to 64 bundles. Return them, and the features that fit in none."""
    occupied = np.zeros(num_rows, np.uint64)
    members: list[list[int]] = [[] for _ in range(_OPEN_BUNDLES)]
    spare_codes = np.full(_OPEN_BUNDLES, NARROW_CODES - 1)
    spare_conflicts = np.full(_OPEN_BUNDLES, max_conflicts)
    left_over = []
    for f in waiting:
        rows, codes = features[f].rows, features[f].num_bins - 1
        assert rows is not None
        rows = rows.astype(np.intp)
        marks = occupied[rows]
        conflicts = _count_bits(marks if max_conflicts else np.bitwise_or.reduce(marks)[None])
        fits = (conflicts <= spare_conflicts) & (codes <= spare_codes)
        first = int(fits.argmax())
        if not fits[first]:
            left_over.append(f)
            continue
        members[first].append(f)
        spare_codes[first] -= codes
        spare_conflicts[first] -= conflicts[first]
        occupied[rows] = marks | np.uint64(1 << first)
    return [bundle for bundle in members if bundle], left_over


def _count_bits(words: Array) -> Array:
    """For each of the 64 bits, count the words that have it set."""
    bits = np.unpackbits(words.view(np.uint8), bitorder="little").reshape(-1, 64)
    return np.asarray(bits.sum(axis=0, dtype=np.int64))
