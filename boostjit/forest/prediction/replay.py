"""Raw scores of many rows at once, with no branch to predict and no pointer to follow.

A batch of rows is first reduced to columns of bytes. Each tree's splits are then replayed over the
whole batch, in the order that they were made, while one more byte for each row tracks its leaf.
Split k moves the rows that go right from the leaf that it divides to leaf k + 1. Numeric and
categorical splits use the same test, which vectorises:

    goes right  ⇔  ((byte + shift) & mask) > limit

Numeric feature: the byte is the value's bin among up to 254 of the model's thresholds, so a feature
with more thresholds has several byte columns. A missing value is 255, which goes right unless a
shift of 1 wraps it around to 0.

Categorical feature: the byte holds one bit for each of eight splits, set if the row goes right. It
is looked up in a table by the row's category. Every eighth split on the feature refills the byte
column from the next table.
"""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, Record, inline, kernel, u64
from boostjit.data.binning.lookup import BinLookup, look_up_bins, make_bin_lookup
from boostjit.forest.prediction.packed import PackedTrees, goes_right

BATCH_SIZE = 256  # rows; a constant length lets the compiler unroll and vectorise the loops

_MAX_LEAVES = 256  # a row's leaf must fit in a byte
_MAX_TABLE_BYTES = 1 << 24  # in all tables together
_THRESHOLDS_PER_COLUMN = 254
_MISSING_BYTE = 255
_SPLITS_PER_TABLE = 8  # one for each bit of a byte
_NO_TABLE = -1  # as a split's `table`
_NUMERIC = -1  # as a feature's number of categories

_SPLIT = np.dtype(
    [
        ("column", np.int64),  # the byte column to test
        ("table", np.int64),  # the start of the table to refill that column from, or _NO_TABLE
        ("feature", np.int32),  # a position among the used features
        ("shift", np.uint8),  # 1 if missing numbers go left, else 0
        ("mask", np.uint8),  # 0xFF for a numeric split; a categorical split's own bit
        ("limit", np.uint8),  # the greatest shifted and masked byte that goes left
        ("leaf", np.uint8),  # the leaf that the split divides
    ]
)


class ReplayPlan(NamedTuple):
    """The trees of a forest as sequences of byte tests.

    A tree of n splits has n + 1 leaves and 2n + 1 nodes. So tree t's splits start at position
    (roots[t] − t) / 2, and its leaves at (roots[t] + t) / 2.
    """

    lookup: BinLookup  # finds a number's bin among all thresholds of its feature
    first_columns: Array  # (used features + 1,) int64: each feature's first byte column; the total
    num_categories: Array  # (used features,) int64: the categories that splits know, or _NUMERIC
    splits: Array  # (splits,) _SPLIT: tree by tree, in the order that they were made
    tables: Array  # (bytes,) uint8: each table has a byte for each category, then one for missing
    leaf_values: Array  # (leaves,) float64: tree by tree
    roots: Array  # (trees + 1,) int64: as in `PackedTrees`
    outputs: Array  # (trees,) uint32: as in `PackedTrees`


def can_replay(packed: PackedTrees) -> bool:
    """Return whether every leaf index fits in a byte, and the category tables are small enough."""
    num_features = len(packed.features)
    categorical_splits = packed.nodes[packed.nodes["first_word"] > 0]
    num_categories = np.zeros(num_features)
    np.maximum.at(num_categories, categorical_splits["column"], categorical_splits["threshold"])
    num_splits = np.bincount(categorical_splits["column"], minlength=num_features)
    table_bytes = (_count_tables(num_splits) * num_categories).sum()
    max_nodes = np.diff(packed.roots).max(initial=0)
    return bool(table_bytes <= _MAX_TABLE_BYTES and max_nodes < 2 * _MAX_LEAVES)


def _count_tables(num_splits: Array) -> Array:
    return (num_splits + _SPLITS_PER_TABLE - 1) // _SPLITS_PER_TABLE


def build_plan(packed: PackedTrees) -> ReplayPlan:
    """Build the plan for trees that `can_replay` accepts."""
    nodes = packed.nodes
    num_features = len(packed.features)
    # Sorting by left child orders the splits by tree, and within a tree as they were made.
    split_nodes = np.flatnonzero(nodes["left"] != np.arange(len(nodes)))
    split_nodes = split_nodes[np.argsort(nodes["left"][split_nodes])]
    positions, num_categories, thresholds = _index_splits(nodes[split_nodes], num_features)

    num_columns = [1 + (len(each) - 1) // _THRESHOLDS_PER_COLUMN for each in thresholds]
    splits_per_feature = np.bincount(nodes["column"][split_nodes], minlength=num_features)
    table_sizes = num_categories + 1  # which is 0 for a numeric feature
    plan = ReplayPlan(
        lookup=make_bin_lookup(thresholds),
        first_columns=np.cumsum([0, *num_columns]),
        num_categories=num_categories,
        splits=np.zeros(len(split_nodes), _SPLIT),
        tables=np.zeros((_count_tables(splits_per_feature) * table_sizes).sum(), np.uint8),
        leaf_values=np.empty(len(nodes) - len(split_nodes)),
        roots=packed.roots,
        outputs=packed.outputs,
    )
    leaf_of_node = np.zeros(len(nodes), np.uint8)
    current_tables = np.zeros_like(num_categories)
    _fill_plan(plan, packed, split_nodes, positions, leaf_of_node, current_tables)
    return plan


def _index_splits(splits: Array, num_features: int) -> tuple[Array, Array, list[Array]]:
    """Number the splits on each used feature, given their packed nodes in the plan's order.

    Returns three things:
    - each split's position among its feature's sorted thresholds, or for a categorical split
      among that feature's splits;
    - each feature's number of categories, or _NUMERIC;
    - each feature's sorted thresholds, ending in infinity. A categorical feature has only that.
    """
    order = np.argsort(splits["column"], kind="stable")
    bounds = np.searchsorted(splits["column"][order], np.arange(num_features + 1))
    positions = np.empty(len(splits), np.int64)
    num_categories = np.full(num_features, _NUMERIC)
    sorted_thresholds = []
    for feature in range(num_features):
        on_feature = order[bounds[feature] : bounds[feature + 1]]
        thresholds = splits["threshold"][on_feature]
        is_categorical = splits["first_word"][on_feature[0]] > 0
        if is_categorical:
            distinct = np.array([np.inf])
            positions[on_feature] = np.arange(len(on_feature))
            num_categories[feature] = thresholds.max()
        else:
            distinct = np.unique(np.append(thresholds, np.inf))
            positions[on_feature] = distinct.searchsorted(thresholds)
        sorted_thresholds.append(distinct)
    return positions, num_categories, sorted_thresholds


@kernel
def _fill_plan(
    plan: ReplayPlan,
    packed: PackedTrees,
    split_nodes: Array,
    positions: Array,
    leaf_of_node: Array,
    current_tables: Array,
) -> None:
    """Fill in the plan's `splits`, `tables` and `leaf_values`.

    `split_nodes` and `positions` have an element for each split. The other two are zeroed buffers,
    for each node's leaf index and for the start of each feature's latest table.
    """
    nodes = packed.nodes
    next_table = 0
    for tree in range(len(packed.roots) - 1):
        root = packed.roots[tree]
        stop_node = packed.roots[tree + 1]
        first_split = (root - tree) // 2
        for k in range((stop_node - root) // 2):
            split = plan.splits[first_split + k]
            node = split_nodes[first_split + k]
            position = positions[first_split + k]
            feature = nodes[node].column

            # The left child keeps its parent's leaf index, and the right child gets a new one.
            split.leaf = leaf_of_node[node]
            leaf_of_node[root + 2 * k + 1] = split.leaf
            leaf_of_node[root + 2 * k + 2] = k + 1

            split.feature = feature
            split.column = plan.first_columns[feature]
            split.table = _NO_TABLE
            if plan.num_categories[feature] == _NUMERIC:
                split.column += position // _THRESHOLDS_PER_COLUMN
                split.shift = not nodes[node].missing_right
                split.mask = 0xFF
                split.limit = position % _THRESHOLDS_PER_COLUMN + split.shift
                continue

            table_size = plan.num_categories[feature] + 1
            if position % _SPLITS_PER_TABLE == 0:
                split.table = next_table
                current_tables[feature] = next_table
                next_table += table_size
            split.mask = 1 << (position % _SPLITS_PER_TABLE)
            for category in range(table_size):  # no split knows the last, so it counts as missing
                if goes_right(nodes, packed.category_words, node, float(category)):
                    plan.tables[current_tables[feature] + category] |= split.mask

        first_leaf = (root + tree) // 2
        for node in range(root, stop_node):
            if nodes[node].left == node:
                plan.leaf_values[first_leaf + leaf_of_node[node]] = packed.leaf_values[node]


def add_scores(plan: ReplayPlan, trees: range, block: Array, raw: Array, first_row: int) -> None:
    """Add the values of `trees` to `raw`, for a block of rows that starts at `first_row`.

    `block` has the shape (used features, rows), and `raw` (outputs, all rows).
    """
    bins = np.zeros((len(plan.num_categories), BATCH_SIZE), np.uint32)
    byte_columns = np.zeros((plan.first_columns[-1] + 1, BATCH_SIZE), np.uint8)
    _add_scores(plan, trees.start, trees.stop, block, raw, first_row, bins, byte_columns)


@kernel
def _add_scores(
    plan: ReplayPlan,
    first_tree: int,
    stop_tree: int,
    block: Array,
    raw: Array,
    first_row: int,
    bins: Array,
    byte_columns: Array,
) -> None:
    """Replay the trees over each batch of the block, and add their values to `raw`.

    `bins` and `byte_columns` are buffers for one batch. The last byte column holds the leaves.
    """
    leaves = byte_columns[len(byte_columns) - 1]
    for start in range(0, block.shape[1], BATCH_SIZE):
        size = min(BATCH_SIZE, block.shape[1] - start)
        _bin_batch(plan, block, start, size, bins, byte_columns)
        # Trees before `first_tree` add nothing, but later trees share the tables that they load.
        for tree in range(stop_tree):
            is_selected = tree >= first_tree
            root = plan.roots[tree]
            first_split = (root - tree) // 2
            for i in range(BATCH_SIZE):
                leaves[i] = 0
            for k in range((plan.roots[tree + 1] - root) // 2):
                split = plan.splits[first_split + k]
                column = byte_columns[split.column]
                if split.table != _NO_TABLE:
                    table = plan.tables[split.table :]
                    categories = bins[split.feature]
                    for i in range(BATCH_SIZE):
                        column[i] = table[categories[i]]
                if is_selected:
                    _apply_split(split, column, leaves, np.uint8(k + 1))
            if is_selected:
                leaf_values = plan.leaf_values[(root + tree) // 2 :]
                scores = raw[plan.outputs[tree], first_row + start :]
                for i in range(u64(size)):
                    scores[i] += leaf_values[leaves[i]]


@inline
def _bin_batch(
    plan: ReplayPlan, block: Array, start: int, size: int, bins: Array, byte_columns: Array
) -> None:
    """Write each feature's bins or categories to `bins`, and fill the numeric byte columns."""
    for feature in range(len(block)):
        values = block[feature, start : start + size]
        feature_bins = bins[feature]
        num_categories = plan.num_categories[feature]
        if num_categories != _NUMERIC:
            # Missing values and unknown categories select the last byte of a table.
            for i in range(u64(size)):
                is_known = values[i] < num_categories
                feature_bins[i] = np.int32(values[i] if is_known else num_categories)
            continue

        look_up_bins(plan.lookup, feature, values, feature_bins)
        missing_bin = plan.lookup.grids[feature].num_edges
        first_column = plan.first_columns[feature]
        for part in range(plan.first_columns[feature + 1] - first_column):
            column = byte_columns[first_column + part]
            first_bin = part * _THRESHOLDS_PER_COLUMN
            for i in range(BATCH_SIZE):
                clipped = min(max(feature_bins[i] - first_bin, 0), _THRESHOLDS_PER_COLUMN)
                column[i] = _MISSING_BYTE if feature_bins[i] == missing_bin else clipped


@inline
def _apply_split(split: Record, column: Array, leaves: Array, new_leaf: np.uint8) -> None:
    """Move the rows of the split's leaf that go right to `new_leaf`."""
    # Read the fields first: in the loop, the compiler must assume that `leaves` overlaps them.
    shift = split.shift
    mask = split.mask
    limit = split.limit
    old_leaf = split.leaf
    for i in range(BATCH_SIZE):
        moves = (leaves[i] == old_leaf) & (np.uint8((column[i] + shift) & mask) > limit)
        leaves[i] = new_leaf if moves else leaves[i]
