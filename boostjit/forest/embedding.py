"""Rows as the leaves that they end in, and the search for rows that share the most of them."""

from collections.abc import Iterator

import numpy as np

from boostjit._jit import Array, inline, kernel, u64
from boostjit._jit.random import stream_key, uniforms
from boostjit._optional import require
from boostjit._parallel import ThreadPool
from boostjit.data.table import Table
from boostjit.forest.forest import Forest
from boostjit.forest.prediction.traversal import find_leaves

_LEAVES_PER_BATCH = 1 << 22
_BLOCK = 2048  # stored rows that are compared while their counts stay in the cache
_QUERIES_PER_TASK = 16
_LAST_ROW = 2**32 - 1


def _leaves_in_batches(
    forest: Forest, table: Table, pool: ThreadPool
) -> Iterator[tuple[slice, Array]]:
    """Yield some rows and their leaves, as `pred_leaf` numbers them."""
    numbers = np.concatenate([np.empty(0, np.int32), *(t.leaf_numbers() for t in forest.trees)])
    step, trees = max(256, _LEAVES_PER_BATCH // max(1, len(forest.trees))), range(len(forest.trees))
    for start in range(0, table.num_rows, step):
        rows = slice(start, min(start + step, table.num_rows))
        part = table if table.num_rows <= step else table.take(np.arange(rows.start, rows.stop))
        yield rows, numbers[find_leaves(forest.packed(), trees, forest.read(part), pool)]


def _first_leaves(forest: Forest) -> Array:
    """Return where each tree's leaves begin among all leaves, and then their number."""
    if not forest.trees:
        raise ValueError("The model has no trees yet, so it tells no rows apart. Train it first.")
    return np.cumsum([0, *(tree.num_leaves for tree in forest.trees)])


def embed_sparsely(forest: Forest, table: Table, pool: ThreadPool) -> object:
    sparse, first = require("scipy.sparse", "sparse"), _first_leaves(forest)
    columns = np.empty((table.num_rows, len(forest.trees)), np.int32)
    for rows, leaves in _leaves_in_batches(forest, table, pool):
        columns[rows] = leaves + first[:-1]
    starts = np.arange(table.num_rows + 1) * len(forest.trees)
    ones = np.ones(columns.size, np.float32)
    return sparse.csr_matrix((ones, columns.ravel(), starts), (table.num_rows, first[-1]))


def embed_densely(forest: Forest, table: Table, dimensions: int, pool: ThreadPool) -> Array:
    """Add up a vector of random signs for each leaf. It depends only on the leaf's place."""
    first = _first_leaves(forest)
    signs = np.empty((first[-1], dimensions), np.int8)
    for dimension in range(dimensions):
        is_up = uniforms(stream_key("embedding", dimension), first[-1]) < 0.5
        signs[:, dimension] = np.where(is_up, 1, -1)
    sums = np.zeros((table.num_rows, dimensions), np.float32)
    for rows, leaves in _leaves_in_batches(forest, table, pool):
        _add_signs(leaves, first, signs, sums[rows])
    sums /= np.float32(np.sqrt(dimensions * len(forest.trees)))
    return sums


@kernel
def _add_signs(leaves: Array, first: Array, signs: Array, sums: Array) -> None:
    for row in range(len(leaves)):
        for tree in range(leaves.shape[1]):
            leaf, total = signs[first[tree] + leaves[row, tree]], sums[row]
            for dimension in range(u64(len(leaf))):
                total[dimension] += leaf[dimension]


def store_leaves(forest: Forest, table: Table, pool: ThreadPool) -> Array:
    """Return the leaves in the smallest type that holds them, of shape (trees, rows)."""
    most = np.diff(_first_leaves(forest)).max()
    stored = np.empty((len(forest.trees), table.num_rows), np.min_scalar_type(most - 1))
    for rows, leaves in _leaves_in_batches(forest, table, pool):
        stored[:, rows] = leaves.T
    return stored


def find_nearest(stored: Array, queries: Array, k: int, pool: ThreadPool) -> tuple[Array, Array]:
    """Return how many leaves each query shares with its `k` best rows, and those rows."""
    # A candidate is one number, so that one comparison prefers more leaves and then earlier rows.
    heaps = np.full((queries.shape[1], k), -1, np.int64)

    def search(start: int, stop: int) -> None:
        counts = np.empty(_BLOCK, np.uint16 if len(stored) < 2**16 else np.uint32)
        _search(stored, np.ascontiguousarray(queries[:, start:stop].T), counts, heaps[start:stop])

    pool.map_ranges(search, len(heaps), _QUERIES_PER_TASK)
    best = np.sort(heaps, axis=1)[:, ::-1]
    return best >> 32, _LAST_ROW - (best & _LAST_ROW)


@kernel
def _search(stored: Array, queries: Array, counts: Array, heaps: Array) -> None:
    for start in range(0, stored.shape[1], len(counts)):
        size = min(len(counts), stored.shape[1] - start)
        for query in range(len(queries)):
            for row in range(u64(size)):
                counts[row] = 0
            for tree in range(len(stored)):
                leaves, wanted = stored[tree, start : start + size], queries[query, tree]
                for row in range(u64(size)):
                    counts[row] += leaves[row] == wanted
            heap = heaps[query]
            for at in range(size):
                candidate = (np.int64(counts[at]) << 32) | (_LAST_ROW - start - at)
                if candidate > heap[0]:
                    _replace_least(heap, candidate)


@inline
def _replace_least(heap: Array, value: np.int64) -> None:
    at = 0
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= value:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = value
