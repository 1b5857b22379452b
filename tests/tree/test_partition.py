"""Splitting rows against boolean masks, on narrow, wide, bundled and sparse columns."""

import naive
import numpy as np
import pytest

from boostjit._jit.decorators import compile_lazily
from boostjit.sampling.rows import OUT_OF_BAG
from boostjit.tree.partition import fill_root, make_partition, split_rows
from boostjit.tree.records import SPLIT

# For each feature: the last bin that goes left, or else the categories that do.
SPLITS = [
    ("narrow", 7),
    ("narrow", 19),  # no row goes right
    ("missing", 3),
    ("wide", 300),
    ("many categories", [20, 2, 11]),
    ("few categories", []),  # only missing values may go left
    ("bundled", 1),
    ("bundled", 2),  # the default bin goes left
    ("bundled categories", [0, 5]),
    ("sparse", 2),
    ("sparse", 4),
    ("indicator 6", 0),
]


@compile_lazily
def grow_two_levels(shard, partition, data, marks, in_bag, splits, categories):
    fill_root(shard, partition, marks, in_bag)
    for k in range(len(splits)):
        split_rows(shard, partition, data, splits[k], categories, 2 * k + 1)


def rows_in(partition, node):
    """Return a node's rows, after checking that each shard has its own in ascending order."""
    num_shards = len(partition.bounds)
    parts = [partition.rows[start:stop] for start, stop in partition.bounds[:, node]]
    for shard, rows in enumerate(parts):
        assert (rows // partition.block_size % num_shards == shard).all()
        assert (rows[1:] > rows[:-1]).all()
    return np.sort(np.concatenate(parts))


@pytest.mark.parametrize(("num_shards", "in_bag"), [(1, True), (2, False), (4, True)])
@pytest.mark.parametrize("missing_left", [False, True])
@pytest.mark.parametrize(("name", "left_bins"), SPLITS, ids=str)
def test_each_leaf_gets_the_rows_of_its_mask(
    table, name, left_bins, missing_left, num_shards, in_bag
):
    data = table.data.by_column
    column = table.columns[name]
    marks = np.random.default_rng(0).integers(3, size=len(column.bins)).astype(np.uint8)
    categories = np.array(left_bins if column.categorical else [], np.int32)

    # The root is split on another feature, and its right child on the one under test.
    splits = np.zeros(2, SPLIT)
    splits["parent"] = [0, 2]
    splits["feature"] = [table.index_of("second tile 0"), table.index_of(name)]
    splits["bin"] = [0, len(categories) if column.categorical else left_bins]
    splits["missing_left"] = missing_left
    partition = make_partition(data, num_shards, max_nodes=5)
    for shard in range(num_shards):
        grow_two_levels(shard, partition, data, marks, in_bag, splits, categories)

    in_root = (marks != OUT_OF_BAG) == in_bag
    first_left = table.columns["second tile 0"].bins == 0
    second_left = naive.bins_going_left(column, splits[1], categories)
    masks = {1: first_left, 3: ~first_left & second_left, 4: ~first_left & ~second_left}
    for leaf, mask in masks.items():
        np.testing.assert_array_equal(rows_in(partition, leaf), np.flatnonzero(in_root & mask))
