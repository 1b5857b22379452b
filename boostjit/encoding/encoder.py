"""Target encoding as a model stores it: sums for each category, and the columns made from them.

Terms that this package uses:

code    A category's position among its feature's categories, plus 1. A missing value has code 0.
key     What statistics are kept by: one feature's code, or the codes of a pair combined.
sums    An array with 1 + 2 · targets rows: the number of training rows, then each encoding
        target's sum of weights, then each target's weighted total.
effect  A category's smoothed mean of a target, minus the overall mean.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from boostjit._cached import cached_property
from boostjit._jit import Array
from boostjit.data.columns import Column
from boostjit.data.schema import Feature, Schema
from boostjit.data.table import Table
from boostjit.encoding.derived import ALL_GROUPS, ARRAYS, DerivedColumn, Projection

MAX_CATEGORIES = 2**24 - 1  # codes pass through float32, which is exact up to here
UNSEEN = -1  # the code, key or position of a category that training didn't see
MISSING_CODE = 0
TARGET_KINDS = ("label", "class", "gradient", "step")

_KEY_BASE = MAX_CATEGORIES + 1  # a pair's key is its first code times this, plus its second code
_MAX_NAME_LENGTH = 100  # a feature's name is cut to this length in the names of its many columns


class EncodingTarget(NamedTuple):
    """A per-row quantity that target encoding averages over each category."""

    # One of TARGET_KINDS: the label, the indicator of a class, the negative gradient at the initial
    # scores, or the Newton step there.
    kind: str
    number: int  # the column of the label, the class or the output


class Batch(NamedTuple):
    """Identifies consecutive training rows that are in the sums, so that none is added twice."""

    num_rows: int  # how many rows there are
    checksum: int  # of their labels and codes, whatever their order


@dataclass(frozen=True, eq=False)
class CategoryStats:
    """Sums over the training rows, for each category of one feature or of a pair of features."""

    features: tuple[int, ...]  # the index of one feature, or of two
    smoothing: float  # the weight of the prior: this many average rows are added to each key
    keys: Array  # (keys,) int64: those seen in training, ascending
    sums: Array  # (1 + 2 · targets, keys) float64: counts, weights and totals

    def locate(self, codes: dict[int, Array]) -> Array:
        """Return each row's position in `keys`, or UNSEEN, given the rows' codes by feature."""
        return np.asarray(self._index.get_indexer(keys_of(self.features, codes)))

    def codes_of_keys(self) -> tuple[Array, ...]:
        """Return, for each of `features`, its code in each key."""
        return (self.keys,) if len(self.features) == 1 else np.divmod(self.keys, _KEY_BASE)

    @cached_property
    def _index(self) -> pd.Index:
        index = pd.Index(self.keys)
        # Build the hash table before the index is shared. pandas 2 builds it on first use, and
        # meanwhile lookups in other threads fail.
        index.get_indexer(np.array([UNSEEN]))
        return index


def read_codes(schema: Schema, table: Table, features: set[int]) -> dict[int, Array]:
    """Return the codes of some categorical features: (rows,) int64 for each feature's index."""
    positions = schema.positions_in(table)
    codes = {}
    for index in sorted(features):
        feature = schema.features[index]
        column = table.column(positions[index])
        value_of_row, values = feature.factorize(column)
        code_of_value = np.nan_to_num(feature.match(column, value_of_row, values) + 1, nan=UNSEEN)
        # A missing row has the value -1, which selects the code that is appended here.
        codes[index] = np.append(code_of_value, MISSING_CODE).astype(np.int64)[value_of_row]
    return codes


def read_features(schema: Schema, table: Table) -> Callable[[int], Array]:
    """Return a function that gives a feature's values as float64, and reads each only once."""
    positions = schema.positions_in(table)

    @cache
    def value_of(index: int) -> Array:
        values = schema.features[index].encode(table.column(positions[index]), check=False)
        return np.asarray(values, np.float64)

    return value_of


def keys_of(features: tuple[int, ...], codes: dict[int, Array]) -> Array:
    """Return each row's key for one feature or a pair. It is UNSEEN if either code is."""
    if len(features) == 1:
        return codes[features[0]]
    first = codes[features[0]]
    second = codes[features[1]]
    return np.where((first == UNSEEN) | (second == UNSEEN), UNSEEN, first * _KEY_BASE + second)


def split_sums(sums: Array) -> tuple[Array, Array, Array]:
    """Return views of the counts, of the targets' weights, and of the targets' totals."""
    num_targets = len(sums) // 2
    return sums[0], sums[1 : 1 + num_targets], sums[1 + num_targets :]


def compute_effects(sums: Array, overall: Array, smoothing: float) -> Array:
    """Return each key's effect on each target, of shape (targets, keys).

    `overall` holds the sums that give the prior: one column for all keys, or one for each. A key
    without rows has the effect 0.
    """
    counts, weights, totals = split_sums(sums)
    overall_count, overall_weights, overall_totals = split_sums(overall)
    with np.errstate(all="ignore"):
        prior_means = overall_totals / overall_weights
        prior_weights = smoothing * overall_weights / overall_count
        effects = (totals - weights * prior_means) / (weights + prior_weights)
    return np.where((counts > 0) & np.isfinite(effects), effects, 0.0)


class _PreEncodedFeature(Feature):
    """A feature whose column already holds the numbers that trees see."""

    def encode(self, column: Column, *, check: bool = True) -> Array:
        return self.fill_missing(np.asarray(column))


@dataclass(frozen=True, eq=False)
class TargetEncoder:
    """Converts a table of the user's features to the columns that trees split on.

    First come the features that aren't target encoded. Then each of `stats` adds a frequency
    column, and an effect column for each encoding target. Last come the derived columns. An
    encoder that has only those has no `stats`.
    """

    schema: Schema  # the features of the user's table
    encoding_targets: tuple[EncodingTarget, ...]  # in the order of their rows in the sums
    stats: tuple[CategoryStats, ...]  # one for each encoded feature or pair
    overall: Array  # (1 + 2 · targets,) float64: the sums over all training rows
    batches: tuple[Batch, ...] = ()  # the rows that are in the sums, oldest first
    derived: tuple[DerivedColumn, ...] = ()

    @cached_property
    def replaced(self) -> frozenset[int]:
        """The features that trees know only by their statistics."""
        return frozenset(stats.features[0] for stats in self.stats if len(stats.features) == 1)

    @cached_property
    def sources(self) -> list[tuple[int, ...]]:
        """For each column, the features that it is computed from."""
        sources: list[tuple[int, ...]] = [(index,) for index in self._kept]
        for stats in self.stats:
            sources += [stats.features] * (1 + len(self.encoding_targets))
        return sources + [tuple(column.shares) for column in self.derived]

    @cached_property
    def shares(self) -> list[Array]:
        """For each column, how its importance and contributions are divided among its `sources`."""
        equal = [np.full(len(each), 1 / len(each)) for each in self.sources[: self.first_derived]]
        return equal + [np.array(list(column.shares.values())) for column in self.derived]

    @property
    def first_derived(self) -> int:
        """The position of the first derived column."""
        return len(self._kept) + len(self.stats) * (1 + len(self.encoding_targets))

    @cached_property
    def columns(self) -> Schema:
        """The schema of the tables that `encode` and `assemble` return."""
        features = self.schema.features
        columns: list[Feature] = []
        for index in self._kept:
            kept = features[index]
            columns.append(_PreEncodedFeature(kept.name, kept.categorical, kept.categories))
        statistic_names = self._statistic_names()
        for stats in self.stats:
            source = " × ".join(features[index].name[:_MAX_NAME_LENGTH] for index in stats.features)
            columns += [Feature(f"{source} ({statistic})") for statistic in statistic_names]
        names = [name[:_MAX_NAME_LENGTH] for name in self.schema.names]
        columns += [Feature(column.describe(names)) for column in self.derived]
        return Schema(tuple(columns), None)

    def statistic_of(self, column: int) -> tuple[CategoryStats, Array] | None:
        """Return a column's statistics and its values, or None if it isn't a statistic.

        There is a value for each key, and then one for all unseen keys.
        """
        if not len(self._kept) <= column < self.first_derived:
            return None
        position, row = divmod(column - len(self._kept), 1 + len(self.encoding_targets))
        return self.stats[position], self._lookup_tables[position][row]

    def encode(self, table: Table) -> Table:
        """Return the columns for new rows.

        Rows that are in the sums would see their own labels; `statistics.out_of_fold` is for those.
        """
        value_of = read_features(self.schema, table)
        with np.errstate(all="ignore"):
            derived = [column.compute(value_of, ARRAYS) for column in self.derived]
        return self.assemble(table, self.look_up_statistics(table) + derived)

    def look_up_statistics(self, table: Table) -> list[Array]:
        """Return the columns of `stats` for new rows."""
        used_features = {index for stats in self.stats for index in stats.features}
        codes = read_codes(self.schema, table, used_features)
        statistics: list[Array] = []
        for stats, lookup_table in zip(self.stats, self._lookup_tables, strict=True):
            statistics.extend(lookup_table.take(stats.locate(codes), axis=1))
        return statistics

    def derive_for_training(self, table: Table, groups: frozenset[str] = ALL_GROUPS) -> list[Array]:
        """Return the derived columns of training rows. Those outside `groups` are left at 0."""
        value_of = read_features(self.schema, table)

        def compute(column: DerivedColumn) -> Array:
            if column.group not in groups:
                return np.zeros(table.num_rows)
            if isinstance(column, Projection):
                return column.compute_out_of_fold(value_of)
            return np.asarray(column.compute(value_of, ARRAYS))

        with np.errstate(all="ignore"):
            return list(map(compute, self.derived))

    def assemble(self, table: Table, computed: Sequence[Array]) -> Table:
        """Return a table of the features that aren't replaced, followed by all other columns.

        The result is sparse if `table` is, and has some feature that can be copied as it is.
        """
        positions = self.schema.positions_in(table)
        sparse_features = self._kept_as_is if table.is_sparse else []
        dense_columns = [
            self.schema.features[index].encode(table.column(positions[index]))
            for index in self._kept[len(sparse_features) :]
        ]
        dense_columns += computed
        if not sparse_features:
            return Table(pd.DataFrame(dict(enumerate(dense_columns)), copy=False))

        from scipy import sparse

        sparse_part = table.source[:, [positions[index] for index in sparse_features]]
        if table.rows is not None:
            sparse_part = sparse_part[table.rows]
        parts = [sparse.csr_matrix(sparse_part), sparse.csr_matrix(np.column_stack(dense_columns))]
        return Table(sparse.hstack(parts, format="csr"))

    @cached_property
    def _kept_as_is(self) -> list[int]:
        """The features that aren't replaced, and whose values need no conversion."""
        others = self.replaced.union(self.schema.encoded)
        return [index for index in range(len(self.schema.features)) if index not in others]

    @cached_property
    def _kept(self) -> list[int]:
        """All features that aren't replaced, in the order of their columns."""
        return self._kept_as_is + sorted(set(self.schema.encoded) - self.replaced)

    @cached_property
    def _lookup_tables(self) -> list[Array]:
        """For each of `stats`, the values of its columns, of shape (1 + targets, keys + 1).

        The extra last entry is 0, and is the one that the position UNSEEN selects.
        """
        overall = self.overall[:, None]
        num_rows = max(1, self.overall[0])
        tables = []
        for stats in self.stats:
            frequencies = stats.sums[0] / num_rows
            effects = compute_effects(stats.sums, overall, stats.smoothing)
            tables.append(np.pad(np.vstack([frequencies, effects]), ((0, 0), (0, 1))))
        return tables

    def _statistic_names(self) -> list[str]:
        """Return the names of the columns that each of `stats` adds."""
        kinds = [target.kind for target in self.encoding_targets]
        names = ["frequency"]
        for kind, number in self.encoding_targets:
            names.append(f"{kind} {number} effect" if kinds.count(kind) > 1 else f"{kind} effect")
        return names


def with_derived(
    encoder: TargetEncoder | None, schema: Schema, derived: Sequence[DerivedColumn]
) -> TargetEncoder | None:
    """Return an encoder with these derived columns, or None if it would change nothing."""
    if encoder is None or not encoder.stats:
        return TargetEncoder(schema, (), (), np.zeros(1), (), tuple(derived)) if derived else None
    return replace(encoder, derived=tuple(derived))
