"""Which rows are in which node.

Each thread owns a *shard* of the rows for good, so splitting a node needs no coordination. Shards
take turns at stretches of rows, which keeps them even when the table is sorted. Within a shard a
node's rows are adjacent and ascending:

    rows     [ shard 0: node 3 │ node 4 │ node 2 ][ shard 1: node 3 │ node 4 │ node 2 ]
    bounds[shard, node] = (start, stop)
"""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, Record, helper, inline, u64
from boostjit._jit.intrinsics import count_ones, prefetch, split_eight
from boostjit.data.binning.edges import NO_DEFAULT
from boostjit.data.binning.storage import ByColumn
from boostjit.sampling.rows import OUT_OF_BAG

_SHORTEST_STRETCH, _LONGEST_STRETCH = 1024, 32768  # the processor reads ahead better in long ones
_BATCH = 512


class Partition(NamedTuple):
    rows: Array
    spare: Array
    stretch: int
    shard_starts: Array
    bounds: Array  # (shards, nodes, 2)
    goes_left: Array  # (shards, codes): the side of each code under the current split
    sides: Array  # for each shard, room for a batch of rows' sides, a bit each
    places: Array  # where each of the schema's features is in `ByColumn.features`


def make_partition(data: ByColumn, num_shards: int, max_nodes: int) -> Partition:
    num_rows = data.narrow.shape[1]
    stretch = min(max(_SHORTEST_STRETCH, num_rows // (16 * num_shards) + 1), _LONGEST_STRETCH)
    stretches = np.diff(np.arange(0, num_rows, stretch), append=num_rows)
    sizes = [stretches[shard::num_shards].sum() for shard in range(num_shards)]
    return Partition(
        np.empty(num_rows, np.uint32),
        np.empty(num_rows, np.uint32),
        stretch,
        np.cumsum([0, *sizes], dtype=np.int64),
        np.zeros((num_shards, max_nodes, 2), np.int64),
        np.zeros((num_shards, data.columns["num_codes"].max() + 64), np.uint8),
        np.zeros((num_shards, _BATCH // 8 + 128), np.uint8),
        np.argsort(data.features["index"]).astype(np.int64),
    )


@helper
def fill_root(shard: int, partition: Partition, marks: Array, in_bag: bool) -> None:
    """Put the shard's rows that are in the bag, or else those that aren't, in node 0."""
    rows, stretch, at = partition.rows, partition.stretch, u64(partition.shard_starts[shard])
    for start in range(shard * stretch, len(rows), len(partition.bounds) * stretch):
        for row in range(u64(start), u64(min(start + stretch, len(rows)))):
            rows[at] = row
            at += u64((marks[row] != OUT_OF_BAG) == in_bag)
    partition.bounds[shard, 0, 0] = partition.shard_starts[shard]
    partition.bounds[shard, 0, 1] = at


@inline
def _code_of(feature: Record, bin: int) -> int:
    if feature.default_bin == NO_DEFAULT:
        return bin
    return (
        0 if bin == feature.default_bin else feature.first_code + bin - (bin > feature.default_bin)
    )


@inline
def _tabulate(
    goes_left: Array, num_codes: int, feature: Record, split: Record, categories: Array
) -> None:
    """Reduce any kind of split to a side for each code, so that one loop serves them all."""
    for bin in range(feature.num_bins):
        if bin == feature.missing_bin:
            goes_left[_code_of(feature, bin)] = split.missing_left
        else:
            goes_left[_code_of(feature, bin)] = not feature.categorical and bin <= split.bin
    if feature.categorical:
        for position in range(split.bin):
            goes_left[_code_of(feature, categories[position])] = 1
    if feature.default_bin != NO_DEFAULT:  # where another feature is set, this one is at default
        for code in range(1, num_codes):
            if not 0 <= code - feature.first_code < feature.num_bins - 1:
                goes_left[code] = goes_left[0]


@inline
def _look_up(sides: Array, codes: Array, goes_left: Array, rows: Array, later: Array) -> None:
    """Set one bit in `sides` for each row that goes left. The `later` rows are asked for next."""
    for byte in range(u64(len(rows) // 8)):
        if u64(8) * byte < u64(len(later)):
            prefetch(codes, u64(later[u64(8) * byte]))
        bits = u64(0)
        for i in range(8):
            bits = bits + bits + goes_left[codes[rows[u64(8) * byte + u64(7 - i)]]]
        sides[byte] = bits
    bits = u64(0)
    for i in range(len(rows) % 8):
        bits = bits + bits + goes_left[codes[rows[u64(len(rows) - 1 - i)]]]
    sides[len(rows) // 8] = bits


@helper
def split_rows(
    shard: int, partition: Partition, data: ByColumn, split: Record, categories: Array, left: int
) -> None:
    """Divide the shard's rows in `split.parent` between the nodes `left` and `left + 1`."""
    feature, goes_left = data.features[partition.places[split.feature]], partition.goes_left[shard]
    column, num_narrow = feature.column, len(data.narrow)
    _tabulate(goes_left, data.columns[column].num_codes, feature, split, categories)
    entry, last_entry = data.columns[column].first_entry, data.columns[column + 1].first_entry

    rows, spare, bounds = partition.rows, partition.spare, partition.bounds[shard]
    start, stop, sides = bounds[split.parent, 0], bounds[split.parent, 1], partition.sides[shard]
    first_spare = u64(partition.shard_starts[shard])  # always the same room, which stays cached
    next_left, next_right = u64(start), first_spare
    for batch in range(start, stop, _BATCH):
        # Look up a batch first and move it after, so that no store waits for a cache miss.
        own, later = rows[batch : min(batch + _BATCH, stop)], rows[batch + _BATCH : stop]
        if column < num_narrow:
            _look_up(sides, data.narrow[column], goes_left, own, later)
        elif column < num_narrow + len(data.wide):
            _look_up(sides, data.wide[column - num_narrow], goes_left, own, later)
        else:
            for i in range(len(own)):
                while entry < last_entry and data.entry_rows[u64(entry)] < own[i]:
                    entry += 1
                listed = entry < last_entry and data.entry_rows[u64(entry)] == own[i]
                side = goes_left[data.entry_codes[entry] if listed else 0]
                sides[i >> 3] = (sides[i >> 3] if i & 7 else 0) | side << (i & 7)
        whole = u64(len(own) & ~7)
        for i in range(u64(0), whole, u64(8)):
            bits = u64(sides[i >> u64(3)])
            split_eight(rows, u64(batch) + i, bits, next_left, spare, next_right)
            next_left += count_ones(bits)
            next_right += u64(8) - count_ones(bits)
        for i in range(whole, u64(len(own))):
            rows[next_left] = spare[next_right] = own[i]
            side = (u64(sides[i >> u64(3)]) >> (i - whole)) & u64(1)
            next_left += side
            next_right += u64(1) - side
    for at in range(next_right - first_spare):
        rows[next_left + at] = spare[first_spare + at]
    bounds[left, 0], bounds[left, 1] = start, next_left
    bounds[left + 1, 0], bounds[left + 1, 1] = next_left, stop
