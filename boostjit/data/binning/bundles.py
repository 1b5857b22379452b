"""Exclusive feature bundling, as in LightGBM.

Two features conflict in a row if both are outside their default bin there. Features with no (or
few) conflicts form a bundle, and share one stored column.

Bundles are found by greedy colouring of the conflict graph, starting with the feature that has the
most non-default rows. Each row holds one bit for each open bundle, so a single pass over a
feature's rows finds its conflicts with 64 bundles at once.
"""

from collections.abc import Iterator

import numpy as np

from boostjit._jit import Array
from boostjit.data.binning.assign import BinnedFeature
from boostjit.data.binning.storage import NARROW_CODES, suits_sparse_column

_BUNDLES_PER_PASS = 64  # the bits of a uint64
_ALL_BUNDLES = np.uint64(2**_BUNDLES_PER_PASS - 1)

# Most features of a wide table go through many passes before they find a bundle. So candidates are
# first screened in batches, on a few of their non-default rows, called probes.
_PROBES_PER_FEATURE = 64
_CANDIDATES_PER_BATCH = 128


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

    needs_screening = max_conflicts == 0 and len(candidates) > _CANDIDATES_PER_BATCH
    probes = _choose_probes(features, candidates, num_rows) if needs_screening else None

    bundles: list[list[int]] = []
    remaining = np.array(candidates, np.intp)
    while len(remaining) > 1:
        new_bundles = _fill_bundles(features, remaining, probes, num_rows, max_conflicts)
        remaining = remaining[~np.isin(remaining, np.concatenate(new_bundles))]
        bundles += new_bundles
        if suits_sparse_column(features, new_bundles[-1], num_rows):
            break  # the remaining features would be stored as sparse columns, bundled or not

    bundled = {index for bundle in bundles for index in bundle}
    bundles += [[index] for index in range(len(features)) if index not in bundled]
    return sorted(sorted(bundle) for bundle in bundles)


def _choose_probes(features: list[BinnedFeature], candidates: list[int], num_rows: int) -> Array:
    """Return evenly spaced non-default rows of each candidate, in the shape (features, probes).

    A feature without such rows gets `num_rows`, a spare row that no bundle occupies.
    """
    probes = np.full((len(features), _PROBES_PER_FEATURE), num_rows, np.intp)
    steps = np.arange(_PROBES_PER_FEATURE)
    for index in candidates:
        rows = features[index].rows
        if rows is not None and len(rows):
            probes[index] = rows[steps * len(rows) // _PROBES_PER_FEATURE]
    return probes


def _screen(candidates: Array, probes: Array | None, occupied: Array) -> Iterator[int]:
    """Yield the candidates in order, except those whose probes conflict with every bundle.

    The caller goes on filling `occupied`, so later batches are screened more sharply.
    """
    for start in range(0, len(candidates), _CANDIDATES_PER_BATCH):
        batch = candidates[start : start + _CANDIDATES_PER_BATCH]
        if probes is not None:
            conflicts = np.bitwise_or.reduce(occupied[probes[batch]], axis=1)
            batch = batch[conflicts != _ALL_BUNDLES]
        yield from batch.tolist()


def _fill_bundles(
    features: list[BinnedFeature],
    candidates: Array,
    probes: Array | None,
    num_rows: int,
    max_conflicts: int,
) -> list[list[int]]:
    """Put each candidate in the first of 64 new bundles that it fits in, if there is one.

    Return the bundles that aren't empty.
    """
    # Bit b of a row is set if a feature of bundle b is non-default in that row.
    occupied = np.zeros(num_rows + 1, np.uint64)
    bundles: list[list[int]] = [[] for _ in range(_BUNDLES_PER_PASS)]
    remaining_codes = np.full(_BUNDLES_PER_PASS, NARROW_CODES - 1)  # code 0 is reserved
    remaining_conflicts = np.full(_BUNDLES_PER_PASS, max_conflicts)
    for index in _screen(candidates, probes, occupied):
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
            continue
        bundles[chosen].append(index)
        remaining_codes[chosen] -= num_codes
        remaining_conflicts[chosen] -= conflicts[chosen]
        occupied[rows] = masks | np.uint64(1 << chosen)
    return [bundle for bundle in bundles if bundle]


def _count_each_bit(masks: Array) -> Array:
    """Return, for each of the 64 bits, how many of the uint64 `masks` have it set."""
    bits = np.unpackbits(masks.view(np.uint8), bitorder="little").reshape(-1, 64)
    return np.asarray(bits.sum(axis=0, dtype=np.int64))
