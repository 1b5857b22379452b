"""The bins that one machine would choose, for rows that are spread over several.

Features are dealt out among the machines. Each is sent the others' sorted values of its own
features, from the same sample of rows that one machine would take.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import Communicator, ThreadPool
from boostjit.data.binning.assign import BinnedFeature
from boostjit.data.binning.edges import Bins, bins_of, read_sample, sample_rows
from boostjit.data.schema import Schema
from boostjit.data.values import DenseValues, Values
from boostjit.params import Settings

_DENSE_BATCH, _SPARSE_BATCH = 4, 1024  # features for each machine at a time, to bound memory


class _Summary(NamedTuple):
    values: Array  # sorted
    counts: Array | None  # None if repeats are too few to be worth merging
    unstored: float  # the value that a sparse matrix leaves out
    num_unstored: int


def find_shared_bins(
    values: Values, schema: Schema, settings: Settings, pool: ThreadPool
) -> list[Bins]:
    comm, count = pool.comm, len(schema.features)
    summarize = _summarizer(
        values, comm.local_rows(sample_rows(comm.total_rows(values.num_rows), settings))
    )

    def choose(task: tuple[int, tuple[_Summary, ...]]) -> tuple[int, Bins]:
        f, parts = task
        sample = np.concatenate(
            [v if counts is None else np.repeat(v, counts) for v, counts, *_ in parts]
        )
        repeats = sum(part.num_unstored for part in parts)
        return f, bins_of(schema.features[f], sample, parts[0].unstored, repeats, settings)

    chosen = []
    step = comm.size * (_DENSE_BATCH if isinstance(values, DenseValues) else _SPARSE_BATCH)
    for start in range(0, count, step):
        batch = range(start, min(start + step, count))
        summaries = summarize(batch, pool)
        dealt = comm.alltoall([summaries[rank :: comm.size] for rank in range(comm.size)])
        tasks = zip(batch[comm.rank :: comm.size], zip(*dealt, strict=True), strict=True)
        chosen += pool.map(choose, list(tasks))
    found = dict(pair for pairs in comm.allgather(chosen) for pair in pairs)
    return [found[f] for f in range(count)]


def _summarizer(values: Values, sample: Array) -> Callable[[range, ThreadPool], list[_Summary]]:
    def summary(stored: Array, unstored: float = 0.0) -> _Summary:
        stored.sort()
        is_repetitive = 2 * np.count_nonzero(stored[1:] > stored[:-1]) < len(stored)
        distinct, counts = (
            np.unique(stored, return_counts=True) if is_repetitive else (stored, None)
        )
        return _Summary(distinct, counts, unstored, len(sample) - len(stored))

    if isinstance(values, DenseValues):
        return lambda batch, pool: pool.map(
            summary, list(read_sample(values, np.array(batch), sample, pool))
        )
    in_sample = np.zeros(values.num_rows, bool)
    in_sample[sample] = True
    return lambda batch, _: [
        summary(stored[in_sample[rows]], unstored)
        for rows, stored, unstored in map(values.entries, batch)
    ]


def with_shared_sizes(features: list[BinnedFeature], comm: Communicator) -> list[BinnedFeature]:
    """Give a feature a bin for missing values if it has one on any machine."""
    sizes = np.max(comm.allgather([feature.num_bins for feature in features]), axis=0).tolist()
    return [each._replace(num_bins=size) for each, size in zip(features, sizes, strict=True)]
