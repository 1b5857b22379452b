"""Where a feature's bins begin and end."""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, inline, kernel
from boostjit._jit.random import spread_sample, stream_key
from boostjit._parallel import ThreadPool
from boostjit.data.schema import Feature, Schema
from boostjit.data.values import DenseValues, Values
from boostjit.params import Settings

NO_DEFAULT = -1
_LARGEST = float(np.finfo(np.float64).max)
_VALUES_PER_BLOCK, _VALUES_PER_TASK = 3_200_000, 50_000


class Bins(NamedTuple):
    """Bin b holds the values up to and including `edges[b]`; the last edge is infinite.

    Missing values get the bin `len(edges)`. A category's bin is its position among the levels.
    """

    edges: Array
    default: int  # a bin so common that the feature may be worth storing without it

    @property
    def missing(self) -> int:
        return len(self.edges)


def sample_rows(num_rows: int, settings: Settings) -> Array:
    key = stream_key("bins", settings.seed, settings.data_random_seed)
    return spread_sample(key, num_rows, settings.bin_construct_sample_cnt)


def read_sample(values: DenseValues, features: Array, sample: Array, pool: ThreadPool) -> Array:
    block = np.empty((len(features), len(sample)))

    def read(start: int, stop: int) -> None:
        rows = slice(start, stop) if len(sample) == values.num_rows else sample[start:stop]
        block[:, start:stop] = values.read(features, rows)

    pool.map_ranges(read, len(sample), max(512, _VALUES_PER_TASK // len(features)))
    return block


def find_bins(values: Values, schema: Schema, settings: Settings, pool: ThreadPool) -> list[Bins]:
    """Choose every feature's bins from a sample of the rows."""
    sample = sample_rows(values.num_rows, settings)

    if isinstance(values, DenseValues):
        # Many features at a time, since each visit to a sampled row is a cache miss.
        count, step = len(schema.features), max(pool.size, _VALUES_PER_BLOCK // len(sample))
        return [
            bins
            for features in np.split(np.arange(count), range(step, count, step))
            for bins in _dense_bins(values, schema, features, sample, settings, pool)
        ]

    in_sample = np.zeros(values.num_rows, bool)
    in_sample[sample] = True

    def sparse_bins(f: int) -> Bins:
        rows, stored, unstored = values.entries(f)
        stored = stored.compress(in_sample.take(rows))
        return bins_of(schema.features[f], stored, unstored, len(sample) - len(stored), settings)

    return values.map_features(sparse_bins, pool)


def _dense_bins(
    values: DenseValues,
    schema: Schema,
    features: Array,
    sample: Array,
    settings: Settings,
    pool: ThreadPool,
) -> list[Bins]:
    block = read_sample(values, features, sample, pool)

    def some_bins(start: int, stop: int) -> list[Bins]:
        pairs = zip(features[start:stop], block[start:stop], strict=True)
        return [bins_of(schema.features[f], column, 0.0, 0, settings) for f, column in pairs]

    groups = pool.map_ranges(some_bins, len(features), 1 + _VALUES_PER_TASK // len(sample))
    return [bins for group in groups for bins in group]


def bins_of(
    feature: Feature, sample: Array, repeated: float, repeats: int, settings: Settings
) -> Bins:
    """Return the bins for the values in `sample`, and `repeats` more that equal `repeated`."""
    total = len(sample) + repeats
    if repeats:
        sample = np.append(sample, repeated)
    sample.sort()
    distinct, counts = sample, np.empty(len(sample), np.int64)
    size = _count_runs(distinct, counts, repeated, max(0, repeats - 1))
    distinct, counts = distinct[:size], counts[:size]

    if feature.categorical:
        assert feature.categories is not None
        edges = np.arange(max(1, len(feature.categories)), dtype=np.float64)
    else:
        edges = np.empty(min(settings.max_bin, size) + 1)
        cuts = _choose_cuts(distinct, counts, settings.max_bin, settings.min_data_in_bin, edges)
        edges = edges[: cuts + 1]
    edges[-1] = np.inf

    if 2 * counts.sum() <= total:
        return Bins(edges, len(edges))
    # An indicator's zero is its default even when it is rare, so that one-hot columns fit together.
    common = 0 if size == 2 and distinct[0] == 0 else counts.argmax()
    if size <= 2 or 2 * counts[common] >= total:
        return Bins(edges, int(edges.searchsorted(distinct[common])))
    return Bins(edges, NO_DEFAULT)


@kernel
def _count_runs(values: Array, counts: Array, repeated: float, more: int) -> int:
    """Reduce sorted `values` to the distinct ones, without NaN, and return how many there are."""
    size = 0
    for value in values:
        if np.isnan(value):
            break
        if size == 0 or value != values[size - 1]:
            values[size] = value
            counts[size] = more if value == repeated else 0
            size += 1
        counts[size - 1] += 1
    return size


@inline
def _edge_between(low: float, high: float) -> float:
    middle = min(0.5 * low + 0.5 * high, _LARGEST)
    return middle if low <= middle < high else low


@kernel
def _choose_cuts(values: Array, counts: Array, max_bin: int, min_rows: int, edges: Array) -> int:
    """Write the edges between bins of about equal size, and return how many there are.

    Zero always has a bin of its own. So has a value that would fill one alone, unless the rows
    just below it are too few to make a bin.
    """
    rows_left = 0
    for count in counts:
        rows_left += count
    plenty = len(values) <= max_bin
    heavy = max(rows_left / max_bin, min_rows)

    # Values that stand alone get their bins first; the ordinary ones share the rest.
    ordinary_rows, ordinary_bins = 0, min(max_bin, max(1, rows_left // min_rows))
    reserved = 0
    for i in range(len(values)):
        if values[i] == 0 or counts[i] >= heavy:
            reserved += 1
        else:
            ordinary_rows += counts[i]
    ordinary_bins -= reserved

    cuts = filled = 0
    for i in range(len(values) - 1):
        filled += counts[i]
        rows_left -= counts[i]
        alone = values[i] == 0 or counts[i] >= heavy
        if alone:
            reserved -= 1
        else:
            ordinary_rows -= counts[i]
        if values[i] == 0 or values[i + 1] == 0:
            cut = True
        elif filled < min_rows or rows_left < min_rows:
            cut = False
        elif plenty or alone:
            cut = True
        else:
            full = filled * ordinary_bins >= ordinary_rows + filled
            cut = (full or counts[i + 1] >= heavy) and cuts + reserved + 1 < max_bin
        if cut and cuts + 1 < max_bin:
            edges[cuts] = _edge_between(values[i], values[i + 1])
            cuts += 1
            filled = 0
            ordinary_bins -= 0 if alone else 1
    return cuts
