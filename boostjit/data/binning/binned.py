"""The whole way from a table to binned data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.data.binning.assign import bin_features
from boostjit.data.binning.bundles import find_bundles
from boostjit.data.binning.distributed import find_shared_bins, with_shared_sizes
from boostjit.data.binning.edges import Bins, find_bins
from boostjit.data.binning.storage import ByColumn, ByRow, store_by_column, store_by_row
from boostjit.data.schema import Schema
from boostjit.data.table import Table
from boostjit.data.values import read_values
from boostjit.params import Settings


@dataclass(frozen=True, eq=False)
class BinnedData:
    """A training set, ready to grow trees on."""

    schema: Schema
    bins: list[Bins]
    by_column: ByColumn
    by_row: ByRow

    @property
    def num_updates(self) -> int:
        """How many additions a histogram of all rows takes."""
        stored = self.by_column
        return int(stored.narrow.size + stored.wide.size + len(stored.entry_rows))

    @property
    def num_codes(self) -> int:
        """How many cells of a histogram are in use."""
        return int(self.by_column.columns["num_codes"].sum())

    @property
    def is_splittable(self) -> Array:
        """For each feature of the schema, whether it has more than one bin."""
        features = self.by_column.features
        is_splittable = np.zeros(len(features), np.bool_)
        is_splittable[features["index"]] = features["num_bins"] > 1
        return is_splittable

    @property
    def bundles(self) -> list[list[str]]:
        indices = self.by_column.features["index"]
        groups = np.split(indices, self.by_column.columns["first_feature"][1:-1])
        return [[self.schema.names[f] for f in group] for group in groups]

    def bin_alike(self, table: Table, pool: ThreadPool) -> ByColumn:
        """Bin other rows with these bins. They aren't bundled, since they might conflict."""
        features = bin_features(read_values(table, self.schema), self.bins, pool)
        alone = [[f] for f in range(len(features))]
        return store_by_column(features, alone, self.bins, self.schema, table.num_rows, pool)


def binning_key(settings: Settings) -> tuple[Any, ...]:
    """Return the settings that decide how a table is binned."""
    return (
        settings.max_bin,
        settings.min_data_in_bin,
        settings.bin_construct_sample_cnt,
        settings.seed,
        settings.data_random_seed,
        settings.enable_bundle,
        settings.max_conflict_rate,
    )


def bin_table(table: Table, schema: Schema, settings: Settings, pool: ThreadPool) -> BinnedData:
    values = read_values(table, schema)
    if pool.comm.size == 1:
        bins = find_bins(values, schema, settings, pool)
        features = bin_features(values, bins, pool)
    else:
        bins = find_shared_bins(values, schema, settings, pool)
        features = with_shared_sizes(bin_features(values, bins, pool), pool.comm)
    del values  # each stage's input is dropped before the next stage allocates
    if settings.enable_bundle:
        bundles = find_bundles(features, table.num_rows, settings.max_conflict_rate)
    else:
        bundles = [[f] for f in range(len(features))]
    by_column = store_by_column(features, bundles, bins, schema, table.num_rows, pool)
    del features
    return BinnedData(schema, bins, by_column, store_by_row(by_column, pool))
