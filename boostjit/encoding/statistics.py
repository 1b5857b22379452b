"""Fitting a target encoder: choosing its statistics, summing rows, and out-of-fold values.

To avoid target leakage, a training row is encoded from the sums without its whole fold, in the
prior too. Leave-one-out would not do: within a category, a row's value would then fall exactly as
its label rises.

`encoder` defines the terms code, key, sums and effect.
"""

import math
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
    compute_effects,
    keys_of,
    split_sums,
)

NUM_FOLDS = 5
FEW_CATEGORIES = 20  # up to this many, trees can tell the categories apart without encoding

_SMOOTHINGS = (2.0, 8.0, 32.0, 128.0)  # the candidates, ascending
_SMOOTHING_TOLERANCE = 0.03  # less smoothing is preferred within this fraction of the best z-score
_MIN_Z_SCORE = 3.0  # for a column to be useful; a column of noise reaches it about once in 50 times
_LARGE_CATEGORY_ROWS = 200

# Limits on the search for pairs of features.
_MAX_PAIRED_FEATURES = 12
_MAX_PAIR_EFFECTS = 32  # effect columns of all pairs together
_MAX_ROWS_TO_CHOOSE_PAIRS = 100_000
_MAX_CATEGORIES_PER_ROW = 0.75  # a feature with more is nearly a row ID, and isn't paired

_MAX_BATCHES = 1024  # an encoder recognises only the most recent ones
_CHECKSUM_MODULUS = 2**52  # keeps a checksum exact as a JSON number


class EncodingRows(NamedTuple):
    """Training rows, with everything that target encoding needs of them."""

    codes: dict[int, Array]  # by categorical feature, (rows,) int64
    terms: Array  # (1 + 2 · targets, rows) float64: what each row adds to the sums
    folds: Array  # (rows,) int64: each row's fold
    hashes: Array  # (rows,) uint64: a hash of each row's label

    def take(self, rows: slice) -> "EncodingRows":
        """Return some of the rows."""
        return EncodingRows(
            codes={feature: codes[rows] for feature, codes in self.codes.items()},
            terms=self.terms[:, rows],
            folds=self.folds[rows],
            hashes=self.hashes[rows],
        )

    def residuals(self) -> Array:
        """Return weight · (value − mean) for each target, of shape (targets, rows)."""
        _, weights, totals = split_sums(self.terms)
        means = totals.sum(axis=1) / np.maximum(weights.sum(axis=1), np.finfo(float).tiny)
        return np.asarray(totals - weights * means[:, None])


# Adding rows to the sums


def add_rows(encoder: TargetEncoder, rows: EncodingRows) -> TargetEncoder:
    """Return an encoder whose sums include `rows`. Rows that it has seen aren't added twice."""
    num_known = count_known_rows(encoder, rows)
    num_rows = len(rows.folds)
    batches = encoder.batches
    if num_known < num_rows:
        new_batch = _make_batch(_cumulative_hashes(encoder, rows), num_known, num_rows)
        batches = (*batches, new_batch)[-_MAX_BATCHES:]

    if num_known == encoder.overall[0]:
        # All rows in the sums are given again. Start over, since their weights or the loss may
        # have changed.
        encoder = without_rows(encoder)
    else:
        rows = rows.take(slice(num_known, None))
    return replace(
        encoder,
        stats=tuple(_add_rows(stats, rows) for stats in encoder.stats),
        overall=encoder.overall + rows.terms.sum(axis=1),
        batches=batches,
    )


def without_rows(encoder: TargetEncoder) -> TargetEncoder:
    """Return an encoder with the same columns that has seen no rows."""
    num_sums = len(encoder.overall)
    stats = tuple(_empty_stats(old.features, num_sums, old.smoothing) for old in encoder.stats)
    return replace(encoder, stats=stats, overall=np.zeros(num_sums), batches=())


def count_known_rows(encoder: TargetEncoder, rows: EncodingRows) -> int:
    """Return how many leading rows are in the sums already, as whole batches in any order."""
    cumulative = _cumulative_hashes(encoder, rows)
    unmatched = list(encoder.batches)
    num_known = 0
    while (batch := _find_batch_at(num_known, unmatched, cumulative)) is not None:
        unmatched.remove(batch)
        num_known += batch.num_rows
    return num_known


def _find_batch_at(start: int, batches: list[Batch], cumulative: Array) -> Batch | None:
    """Return the first of `batches` that matches the rows from `start` on, if any does."""
    for batch in batches:
        stop = start + batch.num_rows
        if stop < len(cumulative) and batch == _make_batch(cumulative, start, stop):
            return batch
    return None


def _cumulative_hashes(encoder: TargetEncoder, rows: EncodingRows) -> Array:
    """Return the running sum of hashes of the rows' labels and codes, of shape (rows + 1,).

    The difference of two elements is a checksum of the rows between them, whatever their order.
    """
    hashes = rows.hashes
    for feature in sorted(encoder.replaced):
        hashes = pd.util.hash_array(hashes ^ rows.codes[feature].view(np.uint64))
    return np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes, dtype=np.uint64)])


def _make_batch(cumulative: Array, start: int, stop: int) -> Batch:
    checksum = (int(cumulative[stop]) - int(cumulative[start])) % _CHECKSUM_MODULUS
    return Batch(num_rows=stop - start, checksum=checksum)


def _empty_stats(features: tuple[int, ...], num_sums: int, smoothing: float = 0.0) -> CategoryStats:
    return CategoryStats(features, smoothing, np.empty(0, np.int64), np.empty((num_sums, 0)))


def _add_rows(stats: CategoryStats, rows: EncodingRows) -> CategoryStats:
    """Return `stats` with the rows added, and with their keys that it didn't have."""
    row_keys = pd.unique(keys_of(stats.features, rows.codes))
    extended = replace(stats, keys=np.union1d(stats.keys, row_keys[row_keys != UNSEEN]))
    with_unseen = _sum_by_group(extended.locate(rows.codes), rows.terms, len(extended.keys) + 1)
    sums = with_unseen[:, :-1]
    sums[:, extended.keys.searchsorted(stats.keys)] += stats.sums
    return replace(extended, sums=sums)


def _sum_by_group(groups: Array, terms: Array, num_groups: int) -> Array:
    """Sum the rows' terms by group, to the shape (sums, groups). UNSEEN is the last group."""
    groups = groups % num_groups
    return np.array([np.bincount(groups, term, num_groups) for term in terms], np.float64)


# Out-of-fold values


class _OutOfFoldStats:
    """A `CategoryStats` as its own training rows see it: without each row's fold."""

    def __init__(
        self, stats: CategoryStats, rows: EncodingRows, overall_without_fold: Array
    ) -> None:
        """`rows` must be in `stats`. `overall_without_fold` is from `_sums_without_fold`."""
        self.num_keys = len(stats.keys)
        positions = stats.locate(rows.codes)
        sums = np.pad(stats.sums, ((0, 0), (0, 1)))  # with zeros for the position UNSEEN
        # For each row, how many other rows have its key. This uses no label, so all folds count.
        self.num_other_rows = np.maximum(0, sums[0, positions] - 1)

        # A group is the rows of one key in one fold. They all see the same sums.
        group_ids = positions % (self.num_keys + 1) * NUM_FOLDS + rows.folds
        self._group_of_row, distinct_ids = pd.factorize(group_ids)
        group_positions, group_folds = np.divmod(distinct_ids, NUM_FOLDS)
        group_sums = _sum_by_group(self._group_of_row, rows.terms, len(distinct_ids))
        self._sums = sums[:, group_positions] - group_sums
        self._overall = overall_without_fold[:, group_folds]

    def effects(self, smoothing: float) -> Array:
        """Return each row's out-of-fold effects, of shape (targets, rows)."""
        by_group = compute_effects(self._sums, self._overall, smoothing)
        return by_group.take(self._group_of_row, axis=1)


def out_of_fold(encoder: TargetEncoder, rows: EncodingRows) -> tuple[list[Array], list[bool]]:
    """Return the statistics' columns for rows that are in the sums, and whether each is useful.

    A column is useful if there is evidence that it tells something about the targets. Trees would
    overfit any other, as they do any noise.
    """
    num_rows = encoder.overall[0]
    overall_without_fold = _sums_without_fold(encoder.overall, rows)
    residuals = rows.residuals()
    columns = []
    is_useful = []
    for stats in encoder.stats:
        held_out = _OutOfFoldStats(stats, rows, overall_without_fold)
        effects = held_out.effects(stats.smoothing)
        effect_is_useful = _z_scores(effects, residuals) > _MIN_Z_SCORE
        frequencies = held_out.num_other_rows / num_rows
        # Frequencies tell large categories apart, which may matter only along with other columns.
        has_few_keys = held_out.num_keys <= max(FEW_CATEGORIES, num_rows / _LARGE_CATEGORY_ROWS)
        frequency_is_useful = (
            has_few_keys or any(effect_is_useful) or _frequency_matters(held_out, rows, residuals)
        )
        columns += [frequencies, *effects]
        is_useful += [frequency_is_useful, *effect_is_useful]
    return columns, is_useful


def _sums_without_fold(overall: Array, rows: EncodingRows) -> Array:
    """Return the `overall` sums without each fold of `rows`, of shape (sums, folds)."""
    return np.asarray(overall[:, None] - _sum_by_group(rows.folds, rows.terms, NUM_FOLDS))


def _fit_out_of_fold(features: tuple[int, ...], rows: EncodingRows) -> _OutOfFoldStats:
    """Return the out-of-fold statistics of a feature or a pair, from `rows` alone."""
    stats = _add_rows(_empty_stats(features, len(rows.terms)), rows)
    return _OutOfFoldStats(stats, rows, _sums_without_fold(rows.terms.sum(axis=1), rows))


def _z_scores(effects: Array, residuals: Array) -> Array:
    """Return for each target the covariance of its effects and residuals, in standard errors."""
    with np.errstate(all="ignore"):
        products = effects * residuals
        products /= np.abs(products).max(axis=1, keepdims=True)  # so that squares can't overflow
        return np.nan_to_num(products.sum(axis=1) / np.sqrt((products * products).sum(axis=1)))


def _frequency_matters(held_out: _OutOfFoldStats, rows: EncodingRows, residuals: Array) -> bool:
    """Return whether some target differs between rare and frequent categories.

    The test encodes a made-up feature 0, which is log₂ of the category's size, rounded down.
    """
    size_classes = np.log2(1 + held_out.num_other_rows).astype(np.int64)
    by_size = _fit_out_of_fold((0,), rows._replace(codes={0: size_classes}))
    z_scores = _z_scores(by_size.effects(max(_SMOOTHINGS)), residuals)
    return bool((z_scores > _MIN_Z_SCORE).any())


# Choosing what to encode


def choose_stats(replaced: list[int], rows: EncodingRows) -> tuple[CategoryStats, ...]:
    """Choose the statistics to keep and their smoothing, and return them with empty sums.

    Those are the statistics of each `replaced` feature, and of pairs of features that interact.
    """
    residuals = rows.residuals()
    smoothings: dict[tuple[int, ...], float] = {
        (feature,): _choose_smoothing(_fit_out_of_fold((feature,), rows), residuals)
        for feature in replaced
    }
    stride = math.ceil(len(rows.folds) / _MAX_ROWS_TO_CHOOSE_PAIRS)
    smoothings |= _choose_pairs(replaced, rows.take(slice(None, None, stride)))
    return tuple(
        _empty_stats(features, len(rows.terms), smoothing)
        for features, smoothing in smoothings.items()
    )


def _choose_smoothing(held_out: _OutOfFoldStats, residuals: Array) -> float:
    """Return the least smoothing whose z-score is close to the best.

    Less is preferred, since trees can themselves discount an effect by its frequency.
    """
    scores = [_z_scores(held_out.effects(smoothing), residuals).max() for smoothing in _SMOOTHINGS]
    best = max(scores)
    is_close = np.array(scores) >= best - _SMOOTHING_TOLERANCE * abs(best)
    return _SMOOTHINGS[int(np.argmax(is_close))]


def _choose_pairs(replaced: list[int], rows: EncodingRows) -> dict[tuple[int, ...], float]:
    """Return the pairs of features with the strongest interactions, each with its smoothing.

    A pair must include a `replaced` feature, and must explain something that a linear model of
    the single features' effects doesn't.
    """
    num_categories = {feature: len(pd.unique(codes)) for feature, codes in rows.codes.items()}
    features = _features_to_pair(num_categories, len(rows.folds))
    pairs = [pair for pair in combinations(features, 2) if set(pair) & set(replaced)]
    if not pairs:
        return {}

    residuals = rows.residuals()
    least_smoothing = min(_SMOOTHINGS)
    single_effects = np.stack(
        [_fit_out_of_fold((feature,), rows).effects(least_smoothing) for feature in features], -1
    )
    basis, _ = np.linalg.qr(single_effects)
    unexplained_residuals = _project_out(basis, residuals)

    candidates = []
    for pair in pairs:
        held_out = _fit_out_of_fold(pair, rows)
        if held_out.num_keys <= max(num_categories[feature] for feature in pair):
            continue  # one feature determines the other
        interaction = _project_out(basis, held_out.effects(least_smoothing))
        score = _z_scores(interaction, unexplained_residuals).max()
        if score > _MIN_Z_SCORE:
            candidates.append((-score, pair, _choose_smoothing(held_out, residuals)))
    max_pairs = max(1, _MAX_PAIR_EFFECTS // len(residuals))
    return {pair: smoothing for _, pair, smoothing in sorted(candidates)[:max_pairs]}


def _features_to_pair(num_categories: dict[int, int], num_rows: int) -> list[int]:
    """Return, ascending, the features with the most categories among those whose values repeat."""
    max_categories = _MAX_CATEGORIES_PER_ROW * num_rows
    eligible = [feature for feature, count in num_categories.items() if 1 < count < max_categories]
    eligible.sort(key=lambda feature: -num_categories[feature])
    return sorted(eligible[:_MAX_PAIRED_FEATURES])


def _project_out(basis: Array, values: Array) -> Array:
    """Return the residuals of a least-squares fit of each target's `values` to its `basis`.

    `basis` is orthonormal, of shape (targets, rows, features). `values` is (targets, rows).
    """
    coefficients = np.einsum("srf,sr->sf", basis, values)
    return np.asarray(values - np.einsum("srf,sf->sr", basis, coefficients))
