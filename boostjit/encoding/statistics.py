"""Filling an encoder's sums, and the values that its own training rows get.

A training row sees the sums without its fold, in the prior too. Leaving out only the row itself
would not do: within a level, its value would then fall exactly as its label rises.
"""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from boostjit._jit import Array
from boostjit.encoding.encoder import (
    UNSEEN,
    Batch,
    CategoryStats,
    TargetEncoder,
    effects,
    keys_of,
    split_sums,
)

NUM_FOLDS = 5
FEW_CATEGORIES = 20  # up to here, trees can tell the levels apart by themselves

_SMOOTHINGS = (2.0, 8.0, 32.0, 128.0)
_EVIDENCE = 3.0  # a column of noise reaches this about once in 50 times
_LARGE_LEVEL = 200  # rows
_MAX_PAIRED_FEATURES = 12
_MAX_PAIR_EFFECTS = 32
_ROWS_TO_CHOOSE_PAIRS = 100_000
_MAX_BATCHES = 1024


class Rows(NamedTuple):
    """Training rows, as tallies see them."""

    codes: dict[int, Array]
    terms: Array  # (sums, rows): what each row adds to the sums
    folds: Array
    hashes: Array  # of each row's label

    def take(self, rows: slice) -> "Rows":
        codes = {f: each[rows] for f, each in self.codes.items()}
        return Rows(codes, self.terms[:, rows], self.folds[rows], self.hashes[rows])

    def residuals(self) -> Array:
        """Return each signal's weighted distance from its mean, of shape (signals, rows)."""
        _, weight, total = split_sums(self.terms)
        mean = total.sum(axis=1) / np.maximum(weight.sum(axis=1), np.finfo(float).tiny)
        return np.asarray(total - weight * mean[:, None])


def _add_up(positions: Array, terms: Array, size: int) -> Array:
    """Return the sums at each position. UNSEEN is the last of `size`."""
    positions = positions % size
    return np.array([np.bincount(positions, each, size) for each in terms], np.float64)


def empty_stats(features: tuple[int, ...], num_sums: int, smoothing: float = 0.0) -> CategoryStats:
    return CategoryStats(features, smoothing, np.empty(0, np.int64), np.empty((num_sums, 0)))


def emptied(encoder: TargetEncoder) -> TargetEncoder:
    """Return an encoder with the same columns that has seen no rows."""
    size = len(encoder.overall)
    stats = tuple(empty_stats(t.features, size, t.smoothing) for t in encoder.stats)
    return replace(encoder, stats=stats, overall=np.zeros(size), batches=())


def _with_rows(tally: CategoryStats, rows: Rows) -> CategoryStats:
    met = pd.unique(keys_of(tally.features, rows.codes))
    grown = replace(tally, keys=np.union1d(tally.keys, met[met != UNSEEN]))
    sums = _add_up(grown.locate(rows.codes), rows.terms, len(grown.keys) + 1)[:, :-1]
    sums[:, grown.keys.searchsorted(tally.keys)] += tally.sums
    return replace(grown, sums=sums)


def _checksums(encoder: TargetEncoder, rows: Rows) -> Array:
    """Return running sums of the rows' hashes, which give any stretch's in any order."""
    hashes = rows.hashes
    for f in sorted(encoder.replaced):
        hashes = pd.util.hash_array(hashes ^ rows.codes[f].view(np.uint64))
    return np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes, dtype=np.uint64)])


def _batch(checksums: Array, start: int, stop: int) -> Batch:
    return Batch(stop - start, (int(checksums[stop]) - int(checksums[start])) % 2**52)


def count_known(encoder: TargetEncoder, rows: Rows) -> int:
    """Return how many of the first rows are in the sums already."""
    checksums, known, unmet = _checksums(encoder, rows), 0, list(encoder.batches)
    while found := [
        each
        for each in unmet
        if known + each.num_rows < len(checksums)
        and each == _batch(checksums, known, known + each.num_rows)
    ]:
        known += found[0].num_rows
        unmet.remove(found[0])
    return known


def absorb(encoder: TargetEncoder, rows: Rows) -> TargetEncoder:
    """Return an encoder whose sums hold these rows too, each of them once."""
    known, num_rows, batches = count_known(encoder, rows), len(rows.folds), encoder.batches
    if known < num_rows:
        batches = (*batches, _batch(_checksums(encoder, rows), known, num_rows))[-_MAX_BATCHES:]
    if known == encoder.overall[0]:  # start again, since weights or the loss may have changed
        encoder = emptied(encoder)
    else:
        rows = rows.take(slice(known, None))
    stats = tuple(_with_rows(tally, rows) for tally in encoder.stats)
    overall = encoder.overall + rows.terms.sum(axis=1)
    return replace(encoder, stats=stats, overall=overall, batches=batches)


class _WithoutFolds:
    """A tally as its own rows see it."""

    def __init__(self, tally: CategoryStats, rows: Rows, outside: Array) -> None:
        """`outside` has the overall sums without each fold."""
        size, positions = len(tally.keys) + 1, tally.locate(rows.codes)
        sums = np.pad(tally.sums, ((0, 0), (0, 1)))
        self.other_rows = np.maximum(0, sums[0, positions] - 1)
        self._cell_of_row, cells = pd.factorize(positions % size * NUM_FOLDS + rows.folds)
        own = _add_up(self._cell_of_row, rows.terms, len(cells))
        self._sums, self._overall = sums[:, cells // NUM_FOLDS] - own, outside[:, cells % NUM_FOLDS]

    def effects(self, smoothing: float) -> Array:
        return effects(self._sums, self._overall, smoothing).take(self._cell_of_row, axis=1)


def _outside_folds(overall: Array, rows: Rows) -> Array:
    return np.asarray(overall[:, None] - _add_up(rows.folds, rows.terms, NUM_FOLDS))


def _on_its_own(features: tuple[int, ...], rows: Rows) -> tuple[CategoryStats, _WithoutFolds]:
    tally = _with_rows(empty_stats(features, len(rows.terms)), rows)
    return tally, _WithoutFolds(tally, rows, _outside_folds(rows.terms.sum(axis=1), rows))


def _evidence(values: Array, residuals: Array) -> Array:
    """Return by how many standard errors each row of `values` goes with that of `residuals`."""
    with np.errstate(all="ignore"):
        products = values * residuals
        products /= np.abs(products).max(axis=1, keepdims=True)
        return np.nan_to_num(products.sum(axis=1) / np.sqrt((products * products).sum(axis=1)))


def out_of_fold(encoder: TargetEncoder, rows: Rows) -> tuple[list[Array], list[bool]]:
    """Return the tallies' columns for rows that are in the sums, and whether each says anything.

    Trees would overfit a column that doesn't, as they do any noise.
    """
    outside, residuals = _outside_folds(encoder.overall, rows), rows.residuals()
    columns, is_useful = [], []
    for tally in encoder.stats:
        view = _WithoutFolds(tally, rows, outside)
        values = view.effects(tally.smoothing)
        useful = _evidence(values, residuals) > _EVIDENCE
        columns += [view.other_rows / encoder.overall[0], *values]
        # Frequencies tell large levels apart, which may matter only along with other columns.
        is_few = len(tally.keys) <= max(FEW_CATEGORIES, encoder.overall[0] / _LARGE_LEVEL)
        is_useful += [is_few or any(useful) or _rarity_matters(view, rows, residuals), *useful]
    return columns, is_useful


def _rarity_matters(view: _WithoutFolds, rows: Rows, residuals: Array) -> bool:
    by_size = rows._replace(codes={0: np.log2(1 + view.other_rows).astype(np.int64)})
    values = _on_its_own((0,), by_size)[1].effects(_SMOOTHINGS[-1])
    return bool((_evidence(values, residuals) > _EVIDENCE).any())


def _best_smoothing(view: _WithoutFolds, residuals: Array) -> float:
    """More smoothing must earn its place, since trees can weigh an effect by its frequency."""
    scores = [_evidence(view.effects(each), residuals).max() for each in _SMOOTHINGS]
    return _SMOOTHINGS[int(np.argmax(np.array(scores) >= max(scores) - 0.03 * abs(max(scores))))]


def choose_stats(replaced: list[int], rows: Rows) -> tuple[CategoryStats, ...]:
    """Return empty tallies for the `replaced` features, and for pairs that say more than they."""
    residuals = rows.residuals()
    singles = {(f,): _best_smoothing(_on_its_own((f,), rows)[1], residuals) for f in replaced}
    step = -(-len(rows.folds) // _ROWS_TO_CHOOSE_PAIRS)
    chosen = singles | _choose_pairs(replaced, rows.take(slice(None, None, step)))
    return tuple(empty_stats(key, len(rows.terms), each) for key, each in chosen.items())


def _choose_pairs(replaced: list[int], rows: Rows) -> dict[tuple[int, ...], float]:
    sizes = {f: len(pd.unique(codes)) for f, codes in rows.codes.items()}
    repeating = [f for f in sizes if 1 < sizes[f] < 0.75 * len(rows.folds)]
    features = sorted(sorted(repeating, key=lambda f: -sizes[f])[:_MAX_PAIRED_FEATURES])
    pairs = [pair for pair in combinations(features, 2) if set(pair) & set(replaced)]
    if not pairs:
        return {}
    residuals = rows.residuals()
    singles = np.stack([_on_its_own((f,), rows)[1].effects(_SMOOTHINGS[0]) for f in features], -1)
    bases = np.linalg.qr(singles)[0]  # (signals, rows, features)

    def unexplained(values: Array) -> Array:
        """Remove what a sum of the features' own effects accounts for."""
        return np.asarray(
            values - np.einsum("srf,sf->sr", bases, np.einsum("srf,sr->sf", bases, values))
        )

    rest, found = unexplained(residuals), []
    for pair in pairs:
        tally, view = _on_its_own(pair, rows)
        if len(tally.keys) > max(sizes[f] for f in pair):  # else one decides the other
            score = _evidence(unexplained(view.effects(_SMOOTHINGS[0])), rest).max()
            if score > _EVIDENCE:
                found.append((-score, pair, _best_smoothing(view, residuals)))
    limit = max(1, _MAX_PAIR_EFFECTS // len(residuals))
    return {pair: smoothing for _, pair, smoothing in sorted(found)[:limit]}
