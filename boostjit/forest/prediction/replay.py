"""Predicting many rows at once, with no branch and no pointer to follow.

A block of rows is reduced to byte columns. Each tree's splits are then replayed over the whole
block, in the order that they were made, with a byte for each row's leaf. Every split is one test,
which vectorises:

    goes right  ⇔  ((byte + shift) & mask) > limit

For a number, the byte is its rank among 254 of the model's thresholds. Missing is 255, which a
shift of 1 wraps around to the left. For a category, the byte holds its sides in eight splits.
"""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, inline, kernel, u64
from boostjit.data.binning.lookup import BinLookup, find_bins_of, make_bin_lookup
from boostjit.forest.prediction.packed import PackedTrees, goes_right

MAX_LEAVES = 256
ROWS = 256
_MAX_TABLE_BYTES = 1 << 24
_RANKS, _MISSING, _NO_TABLE = 254, 255, -1

_TEST = np.dtype(
    [
        ("column", np.int64),
        ("table", np.int64),  # where to look the column's bytes up first, or _NO_TABLE
        ("feature", np.int32),
        *((name, np.uint8) for name in ("shift", "mask", "limit", "leaf")),
    ]
)


class ReplayPlan(NamedTuple):
    """Split k of a tree moves rows from its `leaf` to leaf k + 1."""

    lookup: BinLookup
    first_columns: Array  # each used feature's byte columns, and then the end
    num_categories: Array  # of each used feature, or -1 for a number
    tests: Array  # tree t's start at (roots[t] − t) / 2
    tables: Array  # for eight splits on a feature: a byte for each level, and one for missing
    values: Array  # by leaf; tree t's start at (roots[t] + t) / 2
    roots: Array


def can_replay(packed: PackedTrees) -> bool:
    """Tell whether leaves fit in a byte, and the tables, which grow with the levels, are small."""
    sets = packed.steps[packed.steps["first_word"] > 0]
    num_categories = np.zeros(len(packed.features))
    np.maximum.at(num_categories, sets["column"], sets["threshold"])
    num_tables = (np.bincount(sets["column"], minlength=len(num_categories)) + 7) // 8
    is_small = (num_tables * num_categories).sum() <= _MAX_TABLE_BYTES
    return bool(is_small and np.diff(packed.roots).max(initial=0) < 2 * MAX_LEAVES)


def write_script(packed: PackedTrees) -> ReplayPlan:
    steps = packed.steps
    splits = np.flatnonzero(steps["left"] != np.arange(len(steps)))
    splits = splits[np.argsort(steps["left"][splits])]
    features = steps["column"][splits]
    order = np.argsort(features, kind="stable")
    bounds = np.searchsorted(features[order], np.arange(len(packed.features) + 1))

    # A split's rank among its feature's thresholds, or among its feature's categorical splits.
    ranks, num_categories = np.empty(len(splits), np.int64), np.full(len(packed.features), -1)
    all_edges = []
    for f in range(len(packed.features)):
        own = order[bounds[f] : bounds[f + 1]]
        thresholds = steps["threshold"][splits[own]]
        if steps["first_word"][splits[own[0]]]:
            ranks[own], num_categories[f] = np.arange(len(own)), thresholds.max()
            all_edges.append(np.array([np.inf]))
        else:
            all_edges.append(np.unique(np.append(thresholds, np.inf)))
            ranks[own] = all_edges[-1].searchsorted(thresholds)
    widths = [1 + (len(edges) - 1) // _RANKS for edges in all_edges]
    script = ReplayPlan(
        make_bin_lookup(all_edges),
        np.cumsum([0, *widths]),
        num_categories,
        np.zeros(len(splits), _TEST),
        np.zeros(((np.diff(bounds) + 7) // 8 * (num_categories + 1)).sum(), np.uint8),
        np.empty(len(steps) - len(splits)),
        packed.roots,
    )
    _fill(
        script, packed, splits, ranks, np.zeros(len(steps), np.uint8), np.zeros_like(num_categories)
    )
    return script


@kernel
def _fill(
    script: ReplayPlan,
    packed: PackedTrees,
    splits: Array,
    ranks: Array,
    leaf_of: Array,
    tables: Array,
) -> None:
    """`tables` tracks each feature's current table."""
    steps, next_table = packed.steps, 0
    for tree in range(len(packed.roots) - 1):
        root, end = packed.roots[tree], packed.roots[tree + 1]
        for k in range((end - root) // 2):
            at = (root - tree) // 2 + k
            test, node, rank = script.tests[at], splits[at], ranks[at]
            test.leaf = leaf_of[root + 2 * k + 1] = leaf_of[node]
            leaf_of[root + 2 * k + 2] = k + 1
            f = test.feature = steps[node].column
            test.column, test.table = script.first_columns[f], _NO_TABLE
            if script.num_categories[f] < 0:
                test.column += rank // _RANKS
                test.shift, test.mask = not steps[node].missing_right, 0xFF
                test.limit = rank % _RANKS + test.shift
                continue
            if rank % 8 == 0:
                test.table = tables[f] = next_table
                next_table += script.num_categories[f] + 1
            test.mask = 1 << (rank % 8)
            for level in range(script.num_categories[f] + 1):
                if goes_right(steps, packed.words, node, float(level)):
                    script.tables[tables[f] + level] |= test.mask
        for node in range(root, end):
            if steps[node].left == node:
                script.values[(root + tree) // 2 + leaf_of[node]] = packed.values[node]


@inline
def _encode(
    script: ReplayPlan, block: Array, start: int, size: int, found: Array, codes: Array
) -> None:
    """Write each feature's bins or levels to `found`, and the bytes of the numbers to `codes`."""
    for f in range(len(block)):
        values, own, categories = block[f, start : start + size], found[f], script.num_categories[f]
        if categories >= 0:
            for i in range(u64(size)):
                own[i] = np.int32(values[i] if values[i] < categories else categories)
            continue
        find_bins_of(script.lookup, f, values, own)
        missing, first = script.lookup.grids[f].num_edges, script.first_columns[f]
        for part in range(script.first_columns[f + 1] - first):
            out, skipped = codes[first + part], part * _RANKS
            for i in range(ROWS):
                out[i] = _MISSING if own[i] == missing else min(max(own[i] - skipped, 0), _RANKS)


@kernel
def replay(
    script: ReplayPlan,
    first: int,
    stop: int,
    block: Array,
    raw: Array,
    offset: int,
    found: Array,
    codes: Array,
) -> None:
    """Add the trees from `first` to `stop` to the scores of the rows from `offset` on."""
    leaves = codes[len(codes) - 1]
    for start in range(0, block.shape[1], ROWS):
        size = min(ROWS, block.shape[1] - start)
        _encode(script, block, start, size, found, codes)
        for tree in range(stop):
            root, is_wanted = script.roots[tree], tree >= first
            for i in range(ROWS):
                leaves[i] = 0
            for k in range((script.roots[tree + 1] - root) // 2):
                test = script.tests[(root - tree) // 2 + k]
                column = codes[test.column]
                if test.table != _NO_TABLE:  # later trees need this too
                    table, categories = script.tables[test.table :], found[test.feature]
                    for i in range(ROWS):
                        column[i] = table[categories[i]]
                if is_wanted:
                    _move(
                        leaves,
                        column,
                        test.shift,
                        test.mask,
                        test.limit,
                        test.leaf,
                        np.uint8(k + 1),
                    )
            if is_wanted:
                values = script.values[(root + tree) // 2 :]
                scores = raw[tree % len(raw), offset + start :]
                for i in range(u64(size)):
                    scores[i] += values[leaves[i]]


@inline
def _move(
    leaves: Array, column: Array, shift: int, mask: int, limit: int, old: int, new: np.uint8
) -> None:
    for i in range(ROWS):
        moves = (leaves[i] == old) & (np.uint8((column[i] + shift) & mask) > limit)
        leaves[i] = new if moves else leaves[i]


def make_room(script: ReplayPlan) -> tuple[Array, Array]:
    """Return the buffers that `replay` works in."""
    found = np.zeros((len(script.num_categories), ROWS), np.uint32)
    return found, np.zeros((script.first_columns[-1] + 1, ROWS), np.uint8)
