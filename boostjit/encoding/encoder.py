"""Target encoding as a model stores it: sums for each level, and the columns that come of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from boostjit._cached import cached_property
from boostjit._jit import Array
from boostjit.data.columns import Column
from boostjit.data.schema import Feature, Schema
from boostjit.data.table import Table

MAX_CATEGORIES = 2**24 - 1  # codes pass through float32
KEY_BASE = MAX_CATEGORIES + 1  # a pair's key is its first code times this, plus its second
UNSEEN = -1  # as a code, a key or a position. Missing has the code 0, and levels count from 1
_NAME_LENGTH = 100  # a feature's name is cut to this in the names of its many columns
TARGET_KINDS = ("label", "class", "gradient", "step")


class EncodingTarget(NamedTuple):
    """A per-row quantity that is averaged over each level."""

    kind: str
    number: int  # which column of the label, which class or which output


class Batch(NamedTuple):
    """Consecutive rows that are in the sums, so that they are known when they come again."""

    num_rows: int
    checksum: int


@dataclass(frozen=True, eq=False)
class CategoryStats:
    """Sums over the training rows, for each level of one feature or of a pair.

    Sums have a row for the count, then one for each signal's weight, then one for each signal's
    weighted total.
    """

    features: tuple[int, ...]
    smoothing: float  # how many average rows are added to each level
    keys: Array
    sums: Array  # (sums, keys)

    def locate(self, codes: dict[int, Array]) -> Array:
        """Return each row's position among `keys`, or UNSEEN."""
        return np.asarray(self._index.get_indexer(keys_of(self.features, codes)))

    @cached_property
    def _index(self) -> pd.Index:
        index = pd.Index(self.keys)
        # pandas 2 fills its hash table on first use, and meanwhile fails in other threads.
        index.get_indexer(np.array([UNSEEN]))
        return index


def keys_of(features: tuple[int, ...], codes: dict[int, Array]) -> Array:
    first, last = codes[features[0]], codes[features[-1]]
    if len(features) == 1:
        return first
    return np.where((first == UNSEEN) | (last == UNSEEN), UNSEEN, first * KEY_BASE + last)


def split_sums(sums: Array) -> tuple[Array, Array, Array]:
    """Return the counts, the weights and the totals."""
    middle = len(sums) // 2 + 1
    return sums[0], sums[1:middle], sums[middle:]


def effects(sums: Array, overall: Array, smoothing: float) -> Array:
    """Return how far each level's smoothed means are from the `overall` ones."""
    (count, weight, total), (all_count, all_weight, all_total) = map(split_sums, (sums, overall))
    with np.errstate(all="ignore"):
        excess = total - weight * (all_total / all_weight)
        effect = excess / (weight + smoothing * all_weight / all_count)
    return np.where((count > 0) & np.isfinite(effect), effect, 0.0)


class _Coded(Feature):
    """A feature whose column already holds the numbers that trees see."""

    def encode(self, column: Column) -> Array:
        return np.asarray(column)


@dataclass(frozen=True, eq=False)
class TargetEncoder:
    """Turns a table into the columns that trees see.

    Those are the features without a tally of their own, and then for each tally its frequency and
    an effect for each signal.
    """

    schema: Schema  # of the caller's table
    encoding_targets: tuple[EncodingTarget, ...]
    stats: tuple[CategoryStats, ...]
    overall: Array  # the sums over all rows
    batches: tuple[Batch, ...] = ()

    @cached_property
    def replaced(self) -> frozenset[int]:
        """The features that trees know only by their statistics."""
        return frozenset(each.features[0] for each in self.stats if len(each.features) == 1)

    @cached_property
    def kept(self) -> list[int]:
        """The other features, with those that are read as they are first."""
        others = (f for f in range(len(self.schema.features)) if f not in self.replaced)
        return sorted(others, key=set(self.schema.encoded).__contains__)

    @cached_property
    def sources(self) -> list[tuple[int, ...]]:
        """For each column, the features that it comes from."""
        repeats = range(1 + len(self.encoding_targets))
        return [(f,) for f in self.kept] + [t.features for t in self.stats for _ in repeats]

    @cached_property
    def columns(self) -> Schema:
        features, kinds = self.schema.features, [signal.kind for signal in self.encoding_targets]
        statistics = ["frequency"] + [
            f"{kind} {number} effect" if kinds.count(kind) > 1 else f"{kind} effect"
            for kind, number in self.encoding_targets
        ]
        kept = [
            _Coded(each.name, each.categorical, each.categories) for each in self._kept_features
        ]
        names = [feature.name[:_NAME_LENGTH] for feature in features]
        made = [
            Feature(f"{' × '.join(names[f] for f in tally.features)} ({statistic})")
            for tally in self.stats
            for statistic in statistics
        ]
        return Schema((*kept, *made), None)

    @property
    def _kept_features(self) -> list[Feature]:
        return [self.schema.features[f] for f in self.kept]

    @cached_property
    def _statistics(self) -> list[Array]:
        """For each tally, its columns' values at each key, and then at UNSEEN."""
        overall = self.overall[:, None]
        return [
            np.pad(
                np.vstack(
                    [t.sums[:1] / max(1, overall[0, 0]), effects(t.sums, overall, t.smoothing)]
                ),
                ((0, 0), (0, 1)),
            )
            for t in self.stats
        ]

    def read_codes(self, table: Table) -> dict[int, Array]:
        return read_codes(self.schema, table, {f for t in self.stats for f in t.features})

    def encode(self, table: Table) -> Table:
        """Return the columns for rows that aren't in the sums."""
        codes = self.read_codes(table)
        pairs = zip(self.stats, self._statistics, strict=True)
        return self.assemble(
            table, [row for t, values in pairs for row in values.take(t.locate(codes), axis=1)]
        )

    def assemble(self, table: Table, statistics: Sequence[Array]) -> Table:
        """Put the kept features of `table` before the tallies' columns."""
        positions = self.schema.locate(table) or range(len(self.schema.features))
        num_plain = len(self.kept) - len(set(self.schema.encoded) - self.replaced)
        left_sparse = self.kept[:num_plain] if table.is_sparse else []
        dense = [
            self.schema.features[f].encode(table.column(positions[f]))
            for f in self.kept[len(left_sparse) :]
        ]
        dense += statistics
        if not left_sparse:
            return Table(pd.DataFrame(dict(enumerate(dense)), copy=False))

        from scipy import sparse

        matrix = table.source[:, [positions[f] for f in left_sparse]]
        parts = matrix if table.rows is None else matrix[table.rows], np.column_stack(dense)
        return Table(sparse.hstack([sparse.csr_matrix(part) for part in parts], format="csr"))


def read_codes(schema: Schema, table: Table, features: set[int]) -> dict[int, Array]:
    positions, codes = schema.locate(table) or range(len(schema.features)), {}
    for f in sorted(features):
        rows, values = schema.features[f].factorize(table.column(positions[f]))
        known = np.nan_to_num(schema.features[f].encode(values) + 1, nan=UNSEEN)
        codes[f] = np.append(known, 0).astype(np.int64)[rows]
    return codes
