"""A small binned table with every kind of column, and the bins that it was stored from."""

from typing import NamedTuple

import numpy as np
import pytest

from boostjit._parallel import ThreadPool
from boostjit.data.binning.assign import BinnedFeature
from boostjit.data.binning.binned import BinnedData
from boostjit.data.binning.edges import NO_DEFAULT, Bins
from boostjit.data.binning.storage import store_by_column, store_by_row
from boostjit.data.schema import Feature, Schema

NUM_ROWS = 3001  # several blocks and batches of a partition, and no multiple of eight


class Column(NamedTuple):
    """One feature of the table."""

    bins: np.ndarray  # (rows,): each row's bin
    missing_bin: int  # also the number of bins that aren't missing
    default_bin: int = NO_DEFAULT
    categorical: bool = False


class BinnedTable(NamedTuple):
    columns: dict[str, Column]  # in the schema's order
    data: BinnedData

    def index_of(self, name):
        return list(self.columns).index(name)

    def values(self):
        """Return the bins as floats of shape (rows, features), with NaN where they are missing."""
        return np.column_stack(
            [np.where(c.bins == c.missing_bin, np.nan, c.bins) for c in self.columns.values()]
        )


def make_columns(rng):
    def dense(num_bins, *, missing=False, categorical=False):
        bins = rng.integers(num_bins + missing, size=NUM_ROWS)
        return Column(bins, num_bins, categorical=categorical)

    def with_default(num_bins, default_bin, is_set, *, missing=False, categorical=False):
        bins = np.where(is_set, rng.integers(num_bins + missing, size=NUM_ROWS), default_bin)
        return Column(bins, num_bins, default_bin, categorical)

    def rare_rows():
        return rng.random(NUM_ROWS) < 0.1

    member = rng.integers(3, size=NUM_ROWS)  # which feature of the bundle a row may set
    return {
        "narrow": dense(20),
        "missing": dense(12, missing=True),
        "wide": dense(400, missing=True),
        "few categories": dense(3, missing=True, categorical=True),
        "many categories": dense(25, missing=True, categorical=True),
        "bundled": with_default(6, 2, member == 0, missing=True),
        "bundled categories": with_default(8, 0, member == 1, categorical=True),
        "sparse": with_default(7, 3, rare_rows(), missing=True),
        **{f"indicator {i}": with_default(2, 0, rare_rows()) for i in range(7)},
        **{f"second tile {i}": dense(3) for i in range(30)},
    }


def as_binned_feature(column):
    num_bins = max(column.missing_bin, column.bins.max() + 1)
    bins = column.bins.astype(np.uint16)
    if column.default_bin == NO_DEFAULT:
        return BinnedFeature(bins, None, NO_DEFAULT, num_bins)
    rows = np.flatnonzero(bins != column.default_bin).astype(np.uint32)
    return BinnedFeature(bins[rows], rows, column.default_bin, num_bins)


@pytest.fixture(scope="session")
def table():
    columns = make_columns(np.random.default_rng(0))
    described = tuple(Feature(name, column.categorical) for name, column in columns.items())
    schema = Schema(described, column_names=None)
    all_bins = [
        Bins(np.append(np.arange(column.missing_bin - 1.0), np.inf), column.default_bin)
        for column in columns.values()
    ]
    bundle = [i for i, name in enumerate(columns) if name.startswith("bundled")]
    bundles = [bundle] + [[i] for i in range(len(columns)) if i not in bundle]
    features = [as_binned_feature(column) for column in columns.values()]

    pool = ThreadPool(1)
    by_column = store_by_column(features, bundles, all_bins, schema, NUM_ROWS, pool)
    assert (len(by_column.narrow), len(by_column.wide)) == (35, 1)
    assert len(by_column.entry_rows) > 0
    data = BinnedData(schema, all_bins, by_column, store_by_row(by_column, pool))
    return BinnedTable(columns, data)
