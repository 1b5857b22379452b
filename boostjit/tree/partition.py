"""The partition of rows among the nodes of a tree.

Each thread owns a *shard* of the rows for good, so splitting a node needs no coordination. Blocks
of rows go to the shards in turn, which keeps the shards even when the table is sorted. Within a
shard, a node's rows are adjacent and ascending:

    rows     [ shard 0: node 3 │ node 4 │ node 2 ][ shard 1: node 3 │ node 4 │ node 2 ]
    bounds[shard, node] = (start, stop)
"""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, Record, helper, inline, u64
from boostjit._jit.intrinsics import count_ones, partition_eight, prefetch
from boostjit.data.binning.edges import NO_DEFAULT
from boostjit.data.binning.storage import ByColumn
from boostjit.sampling.rows import OUT_OF_BAG
from boostjit.tree.bisection import lower_bound

# Many blocks keep the shards even, but the processor reads ahead better in long ones.
_BLOCKS_PER_SHARD = 16
_MIN_BLOCK_SIZE = 1024
_MAX_BLOCK_SIZE = 32768

_BATCH_SIZE = 512  # rows whose sides are looked up before any of them is moved
_MAX_SCANNED_ENTRIES = 128  # a row that is further ahead in a sparse column is found by bisection
_PADDING = 128  # bytes that keep one shard's buffers off the cache lines of the next one's


class Partition(NamedTuple):
    """Which rows are in which node, and the buffers for splitting a node."""

    rows: Array  # (rows,) uint32: row indices, grouped by shard and then by node
    bounds: Array  # (shards, nodes, 2) int64: where a node's rows start and stop in `rows`
    cursors: Array  # (shards, nodes) int64: how far each leaf's rows have been visited
    shard_starts: Array  # (shards + 1,) int64: where each shard starts in `rows`
    block_size: int  # row r belongs to shard `r // block_size % shards`
    feature_positions: Array  # (features,) int64: from the schema's order to `ByColumn.features`
    right_rows: Array  # (rows,) uint32: holds the right child's rows during a split
    goes_left: Array  # (shards, at least codes) uint8: 1 for the codes that a split sends left
    left_bits: Array  # (shards, bytes) uint8: a bit for each row of a batch, 1 if it goes left


def shard_block_size(num_rows: int, num_shards: int) -> int:
    """Return the length of the blocks of rows that go to the shards in turn."""
    block_size = num_rows // (_BLOCKS_PER_SHARD * num_shards) + 1
    return min(max(_MIN_BLOCK_SIZE, block_size), _MAX_BLOCK_SIZE)


def make_partition(data: ByColumn, num_shards: int, max_nodes: int) -> Partition:
    """Allocate a partition of the rows of `data`, for a tree of up to `max_nodes` nodes."""
    num_rows = data.narrow.shape[1]
    block_size = shard_block_size(num_rows, num_shards)
    rows_per_block = np.diff(np.arange(0, num_rows, block_size), append=num_rows)
    shard_sizes = [rows_per_block[shard::num_shards].sum() for shard in range(num_shards)]
    max_codes = data.columns["num_codes"].max()
    return Partition(
        rows=np.empty(num_rows, np.uint32),
        bounds=np.zeros((num_shards, max_nodes, 2), np.int64),
        cursors=np.zeros((num_shards, max_nodes), np.int64),
        shard_starts=np.cumsum([0, *shard_sizes], dtype=np.int64),
        block_size=block_size,
        feature_positions=np.argsort(data.features["index"]).astype(np.int64),
        right_rows=np.empty(num_rows, np.uint32),
        goes_left=np.zeros((num_shards, max_codes + _PADDING), np.uint8),
        left_bits=np.zeros((num_shards, _BATCH_SIZE // 8 + _PADDING), np.uint8),
    )


@helper
def fill_root(shard: int, partition: Partition, marks: Array, in_bag: bool) -> None:
    """Put the shard's in-bag rows in node 0, or its out-of-bag rows if `in_bag` is False."""
    rows = partition.rows
    block_size = partition.block_size
    num_shards = len(partition.bounds)
    position = u64(partition.shard_starts[shard])
    for start in range(shard * block_size, len(rows), num_shards * block_size):
        for row in range(u64(start), u64(min(start + block_size, len(rows)))):
            # Write every row, and advance only past those that belong: this needs no branch.
            rows[position] = row
            position += u64((marks[row] != OUT_OF_BAG) == in_bag)
    partition.bounds[shard, 0, 0] = partition.shard_starts[shard]
    partition.bounds[shard, 0, 1] = position


@helper
def split_rows(
    shard: int, partition: Partition, data: ByColumn, split: Record, categories: Array, left: int
) -> None:
    """Divide the shard's rows in `split.parent` between the nodes `left` and `left + 1`.

    `categories` begins with those that a categorical split sends left. The rows keep their order.
    """
    feature = data.features[partition.feature_positions[split.feature]]
    column = feature.column
    first_wide = len(data.narrow)
    first_sparse = first_wide + len(data.wide)
    entry_rows = data.entry_rows
    entry_codes = data.entry_codes
    next_entry = data.columns[column].first_entry
    stop_entry = data.columns[column + 1].first_entry
    goes_left = partition.goes_left[shard]
    _fill_goes_left(goes_left, data.columns[column].num_codes, feature, split, categories)

    rows = partition.rows
    right_rows = partition.right_rows
    left_bits = partition.left_bits[shard]
    bounds = partition.bounds[shard]
    start = bounds[split.parent, 0]
    stop = bounds[split.parent, 1]
    # Left rows move forward in place. Right rows always go to the same buffer, which stays cached.
    next_left = u64(start)
    next_right = first_right = u64(partition.shard_starts[shard])
    for batch_start in range(start, stop, _BATCH_SIZE):
        # Look up a whole batch before moving it, so that no store waits for a cache miss.
        batch_stop = min(batch_start + _BATCH_SIZE, stop)
        batch = rows[batch_start:batch_stop]
        upcoming = rows[batch_stop:stop]
        if column < first_wide:
            _look_up_dense(left_bits, goes_left, data.narrow[column], batch, upcoming)
        elif column < first_sparse:
            _look_up_dense(left_bits, goes_left, data.wide[column - first_wide], batch, upcoming)
        else:
            next_entry = _look_up_sparse(
                left_bits, goes_left, entry_rows, entry_codes, next_entry, stop_entry, batch
            )
        next_left, next_right = _move_rows(
            rows, batch_start, batch_stop, left_bits, next_left, right_rows, next_right
        )

    for i in range(next_right - first_right):
        rows[next_left + i] = right_rows[first_right + i]
    bounds[left, 0] = start
    bounds[left, 1] = bounds[left + 1, 0] = next_left
    bounds[left + 1, 1] = stop


@inline
def _code_of(feature: Record, bin: int) -> int:
    """Return the code that stands for a feature's `bin` in its column; see binning/storage.py."""
    if feature.default_bin == NO_DEFAULT:
        return bin
    if bin == feature.default_bin:
        return 0
    return feature.first_code + bin - (bin > feature.default_bin)


@inline
def _fill_goes_left(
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
    if feature.default_bin != NO_DEFAULT:
        # A row with the code of another feature of the bundle is in this one's default bin.
        stop_code = feature.first_code + feature.num_bins - 1
        for code in range(1, num_codes):
            if code < feature.first_code or code >= stop_code:
                goes_left[code] = goes_left[0]


@inline
def _look_up_dense(
    left_bits: Array, goes_left: Array, codes: Array, batch: Array, upcoming: Array
) -> None:
    """Set bit i of `left_bits` if row `batch[i]` goes left, and prefetch for `upcoming` rows."""
    num_bytes = len(batch) >> 3
    for byte in range(u64(num_bytes)):
        first = u64(8) * byte
        if first < u64(len(upcoming)):
            prefetch(codes, u64(upcoming[first]))
        bits = u64(0)
        for i in range(8):  # from the last row down, so that the first gets the lowest bit
            bits = bits + bits + goes_left[codes[batch[first + u64(7 - i)]]]
        left_bits[byte] = bits
    bits = u64(0)
    for i in range(len(batch) & 7):
        bits = bits + bits + goes_left[codes[batch[u64(len(batch) - 1 - i)]]]
    left_bits[num_bytes] = bits


@inline
def _look_up_sparse(
    left_bits: Array,
    goes_left: Array,
    entry_rows: Array,
    entry_codes: Array,
    entry: int,
    stop_entry: int,
    batch: Array,
) -> int:
    """Set bit i of `left_bits` if row `batch[i]` goes left, by merging it with a sparse column.

    The column's entries are read from `entry` on. Return the entry at which the next batch starts.
    """
    for i in range(len(batch)):
        # Without this, each small node of a large tree would scan the whole column.
        ahead = entry + _MAX_SCANNED_ENTRIES
        if ahead < stop_entry and entry_rows[u64(ahead)] < batch[i]:
            entry = lower_bound(entry_rows, ahead, stop_entry, np.int64(batch[i]))
        while entry < stop_entry and entry_rows[u64(entry)] < batch[i]:
            entry += 1
        has_entry = entry < stop_entry and entry_rows[u64(entry)] == batch[i]
        code = entry_codes[entry] if has_entry else 0
        byte = i >> 3
        bit = i & 7
        lower_bits = left_bits[byte] if bit else 0
        left_bits[byte] = lower_bits | goes_left[code] << bit
    return entry


@inline
def _move_rows(
    rows: Array,
    start: int,
    stop: int,
    left_bits: Array,
    next_left: int,
    right_rows: Array,
    next_right: int,
) -> tuple[int, int]:
    """Move each of `rows[start:stop]` to `rows[next_left]` or to `right_rows[next_right]`.

    Return both positions as they are afterwards. A row is written to both sides, and only the
    correct side advances: this needs no branch.
    """
    num_rows = stop - start
    num_bytes = u64(num_rows >> 3)
    position = u64(start)
    for byte in range(num_bytes):
        bits = u64(left_bits[byte])
        partition_eight(rows, position, bits, next_left, right_rows, next_right)
        position += u64(8)
        next_left += count_ones(bits)
        next_right += u64(8) - count_ones(bits)
    for bit in range(u64(num_rows & 7)):
        rows[next_left] = right_rows[next_right] = rows[position + bit]
        is_left = (u64(left_bits[num_bytes]) >> bit) & u64(1)
        next_left += is_left
        next_right += u64(1) - is_left
    return next_left, next_right
