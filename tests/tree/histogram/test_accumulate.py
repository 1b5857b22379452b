"""Histogram arithmetic against `np.add.at`, on narrow, wide and sparse columns."""

import itertools

import numpy as np
import pytest

from boostjit._jit.decorators import compile_lazily
from boostjit.data.binning.edges import NO_DEFAULT
from boostjit.tree.histogram import accumulate as arithmetic
from boostjit.tree.histogram.cells import CELL


@compile_lazily
def accumulate(histogram, data, pairs, rows, is_used, first, stop):
    arithmetic.accumulate(0, histogram, None, data, pairs, rows, is_used, first, stop)


@compile_lazily
def clear_add_subtract(cleared, added, subtracted, other, columns, first, stop):
    arithmetic.clear(cleared, columns, first, stop)
    arithmetic.add(added, other, columns, first, stop)
    arithmetic.subtract(subtracted, other, columns, first, stop)


def random_cells(num_planes, num_cells, seed):
    integers = np.random.default_rng(seed).integers(-(2**40), 2**40, (num_planes, 2 * num_cells))
    return integers.view(CELL)


def fields(cells):
    """Return cells of shape (planes, cells) as integers of shape (planes, cells, 2)."""
    return cells.view(np.int64).reshape(*cells.shape, 2)


def expected_cells(table, pairs, rows):
    """Yield each feature's column, its stored cells, and the sums that they should hold."""
    stored = table.data.by_column
    columns = list(table.columns.values())
    for feature in stored.features:
        sums = np.zeros((len(pairs), feature["num_bins"], 2), np.int64)
        for plane in range(len(pairs)):
            np.add.at(sums[plane], columns[feature["index"]].bins[rows], fields(pairs)[plane, rows])
        if feature["default_bin"] != NO_DEFAULT:
            sums = np.delete(sums, feature["default_bin"], axis=1)
        start = stored.columns["first_cell"][feature["column"]] + feature["first_code"]
        yield feature["column"], slice(start, start + sums.shape[1]), sums


def build(table, pairs, rows, is_used, first, stop):
    data = table.data.by_row
    histogram = np.zeros((len(pairs), data.columns["first_cell"][-1]), CELL)
    accumulate(histogram, data, pairs, rows, is_used, first, stop)
    return fields(histogram)


def some_rows(table, count):
    rows = np.random.default_rng(0).choice(table.data.by_row.num_rows, count, replace=False)
    return np.sort(rows).astype(np.uint32)


@pytest.fixture
def all_used(table):
    return np.ones(len(table.data.by_row.columns) - 1, np.bool_)


@pytest.mark.parametrize("num_planes", [1, 2])
@pytest.mark.parametrize("num_rows", [0, 1, 300, 3001])
def test_each_cell_holds_the_sums_of_its_rows(table, all_used, num_planes, num_rows):
    pairs = random_cells(num_planes, table.data.by_row.num_rows, seed=1)
    rows = some_rows(table, num_rows)
    histogram = build(table, pairs, rows, all_used, 0, len(all_used))
    for _, cells, sums in expected_cells(table, pairs, rows):
        np.testing.assert_array_equal(histogram[:, cells], sums)


# Columns 0 to 31 and 32 to 34 are two tiles, column 35 is wide, and the rest are sparse.
@pytest.mark.parametrize(
    ("first", "stop"), [(3, 17), (30, 34), (33, 38), (35, 36), (39, 43), (5, 5)]
)
def test_only_the_given_range_of_columns_is_written(table, all_used, first, stop):
    pairs = random_cells(1, table.data.by_row.num_rows, seed=1)
    rows = some_rows(table, 1000)
    histogram = build(table, pairs, rows, all_used, first, stop)
    for column, cells, sums in expected_cells(table, pairs, rows):
        np.testing.assert_array_equal(histogram[:, cells], sums if first <= column < stop else 0)


def test_every_width_of_a_tile_is_accumulated(table, all_used):
    pairs = random_cells(1, table.data.by_row.num_rows, seed=1)
    rows = some_rows(table, 100)
    whole = build(table, pairs, rows, all_used, 0, len(all_used))
    first_cells = table.data.by_row.columns["first_cell"]
    for first, stop in itertools.combinations(range(36), 2):
        cells = slice(first_cells[first], first_cells[stop])
        expected = np.zeros_like(whole)
        expected[:, cells] = whole[:, cells]
        np.testing.assert_array_equal(build(table, pairs, rows, all_used, first, stop), expected)


def test_unused_columns_leave_the_used_ones_right(table, all_used):
    is_used = np.random.default_rng(2).random(len(all_used)) < 0.5
    pairs = random_cells(1, table.data.by_row.num_rows, seed=1)
    rows = some_rows(table, 1000)
    histogram = build(table, pairs, rows, is_used, 0, len(is_used))
    for column, cells, sums in expected_cells(table, pairs, rows):
        if is_used[column]:
            np.testing.assert_array_equal(histogram[:, cells], sums)


@pytest.mark.parametrize(("first", "stop"), [(0, 44), (30, 38)])
def test_clearing_adding_and_subtracting_change_only_their_columns(table, first, stop):
    columns = table.data.by_row.columns
    num_cells = columns["first_cell"][-1]
    in_range = np.zeros((num_cells, 1), np.bool_)
    for column in columns[first:stop]:
        in_range[column["first_cell"] :][: column["num_codes"]] = True

    before = random_cells(2, num_cells, seed=1)
    other = random_cells(2, num_cells, seed=2)
    cleared, added, subtracted = (before.copy() for _ in range(3))
    clear_add_subtract(cleared, added, subtracted, other, columns, first, stop)
    np.testing.assert_array_equal(fields(cleared), fields(before) * ~in_range)
    np.testing.assert_array_equal(fields(added), fields(before) + fields(other) * in_range)
    np.testing.assert_array_equal(fields(subtracted), fields(before) - fields(other) * in_range)
