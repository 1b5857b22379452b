"""Sums that don't depend on the order of the rows."""

import math

import numpy as np
import pytest

import boostjit as bj
from boostjit._parallel import SINGLE_WORKER
from boostjit.objectives.exact_sums import exact_sums


@pytest.mark.parametrize("size", [1e-300, 1.0, 1e290])
@pytest.mark.parametrize("seed", range(3))
def test_sums_ignore_the_order_and_match_exact_arithmetic(seed, size):
    rng = np.random.default_rng(seed)
    values = rng.standard_cauchy(5000) * size
    sums = exact_sums(values, SINGLE_WORKER)
    assert sums == exact_sums(rng.permutation(values), SINGLE_WORKER)
    expected = math.fsum(values), math.fsum(abs(values))
    assert sums == pytest.approx(expected, rel=0, abs=1e-15 * expected[1])


def test_zeros_and_values_that_are_not_finite():
    assert exact_sums(np.zeros(3), SINGLE_WORKER) == (0, 0)
    assert exact_sums(np.empty(0), SINGLE_WORKER) == (0, 0)
    for bad in (np.nan, -np.inf):
        assert np.isnan(exact_sums(np.array([1.0, bad, 2.0]), SINGLE_WORKER)).all()


@pytest.mark.parametrize("objective", ["regression", "huber", "quantile"])
def test_the_intercept_ignores_the_order_of_rows(objective):
    rng = np.random.default_rng(0)
    y = rng.lognormal(size=3000)
    weight = rng.random(3000)
    intercepts = set()
    for rows in (rng.permutation(3000) for _ in range(5)):
        data = bj.Dataset(y[rows, None], y[rows], weight=weight[rows])
        intercepts.add(bj.train({"objective": objective}, data, 1)._state.forest.intercept[0])
    assert len(intercepts) == 1
