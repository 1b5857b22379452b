"""Quantized gradients against the floats that they stand for, in both forms of a cell."""

import numpy as np
import pytest

from boostjit._jit.decorators import compile_lazily
from boostjit._parallel import ThreadPool
from boostjit.sampling.rows import AMPLIFIED, OUT_OF_BAG, RowSample, all_rows
from boostjit.tree.histogram import cells
from boostjit.tree.histogram.cells import CELL, Sums, packed_layout, unpacked_layout
from boostjit.tree.histogram.quantize import FloatGradients, Quantizer

NUM_ROWS = 500
RNG = np.random.default_rng(0)
GRAD = RNG.normal(size=NUM_ROWS)
EVEN_HESS = RNG.uniform(-0.1, 1, NUM_ROWS)
SKEWED_HESS = np.where(np.arange(NUM_ROWS) == 0, 1e16, 0.7)  # too uneven for the packed form
GOSS_SAMPLE = RowSample(RNG.integers(3, size=NUM_ROWS).astype(np.uint8), 8.0, is_partial=True)


@compile_lazily
def read_sums(histogram, cell, scale):
    return cells.read_sums(histogram, cell, scale)


@compile_lazily
def write_sums(histogram, cell, sums, scale):
    cells.write_sums(histogram, cell, sums, scale)


def quantize(hess, sample, min_leaf_hess=0.0):
    floats = FloatGradients(GRAD, hess, np.abs(GRAD).sum(), np.abs(hess).sum())
    return Quantizer(NUM_ROWS, ThreadPool(1)).quantize(floats, sample, min_leaf_hess)


@pytest.mark.parametrize("sample", [all_rows(NUM_ROWS), GOSS_SAMPLE], ids=["all rows", "goss"])
@pytest.mark.parametrize(("hess", "num_planes"), [(EVEN_HESS, 1), (SKEWED_HESS, 2)])
def test_rows_are_rounded_to_the_nearest_unit_and_add_up(sample, hess, num_planes):
    quantized = quantize(hess, sample)
    scale = quantized.scale
    assert len(quantized.pairs) == num_planes

    factor = np.where(sample.marks == AMPLIFIED, sample.factor, 1.0)
    in_units = [GRAD * factor / scale.grad_unit, hess * factor / scale.hess_unit, np.ones(NUM_ROWS)]
    expected = np.rint(np.column_stack(in_units)).astype(np.int64)
    decoded = [read_sums(quantized.pairs, row, scale) for row in range(NUM_ROWS)]
    np.testing.assert_array_equal(decoded, expected)

    in_bag = sample.marks != OUT_OF_BAG
    totals = tuple(expected[in_bag].sum(axis=0))
    assert tuple(quantized.totals) == totals
    one_cell = np.zeros((num_planes, 1), CELL)
    for field in CELL.names:
        one_cell[field][:, 0] = quantized.pairs[field][:, in_bag].sum(axis=1)
    assert read_sums(one_cell, 0, scale) == totals


def test_the_scale_uses_nearly_all_bits():
    scale = quantize(EVEN_HESS, all_rows(NUM_ROWS)).scale
    assert 2**60 < np.abs(GRAD).sum() / scale.grad_unit < 2**62
    assert 2**60 < np.abs(EVEN_HESS).sum() / scale.hess_unit * 2**scale.count_shift < 2**62


def test_small_hessians_stay_packed_where_no_leaf_can_be_that_light():
    assert len(quantize(SKEWED_HESS, all_rows(NUM_ROWS), min_leaf_hess=1e9).pairs) == 1


def test_converting_range_by_range_gives_the_same_cells(monkeypatch):
    at_once = quantize(EVEN_HESS, GOSS_SAMPLE)
    monkeypatch.setattr(ThreadPool, "map_ranges", lambda _, f, count: [f(0, 123), f(123, count)])
    by_range = quantize(EVEN_HESS, GOSS_SAMPLE)
    np.testing.assert_equal(tuple(by_range), tuple(at_once))


@pytest.mark.parametrize("sums", [Sums(-5, 7, 0), Sums(2**61, -(2**50), 1023)], ids=str)
@pytest.mark.parametrize(
    ("scale", "num_planes"), [(packed_layout(1.0, 1.0, 10), 1), (unpacked_layout(1.0, 1.0), 2)]
)
def test_a_cell_gives_back_the_sums_that_were_written(sums, scale, num_planes):
    histogram = np.ones((num_planes, 3), CELL)
    write_sums(histogram, 1, sums, scale)
    assert read_sums(histogram, 1, scale) == sums
