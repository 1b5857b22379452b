"""Projections that are too wide to compute."""

import numpy as np
import pytest

import boostjit as bj

X = np.random.default_rng(0).normal(size=(200, 3))


@pytest.fixture(scope="module")
def model():
    return bj.train({"num_leaves": 4}, bj.Dataset(X, X[:, 0]), 3)


@pytest.mark.parametrize("dimensions", [10**8, 10**10, 10**30])
def test_absurd_dimensions_are_refused(model, dimensions):
    with pytest.raises(ValueError, match=r"only 12 leaves.*dimensions=None"):
        model.embed(X, dimensions=dimensions)


def test_a_result_beyond_any_memory_names_the_argument(model):
    rows = np.broadcast_to(X[0], (2 * 10**9, 3))
    with pytest.raises(MemoryError, match="dimensions=1,000,000 needs more memory"):
        model.embed(rows, dimensions=10**6)


def test_more_dimensions_than_leaves_are_allowed(model):
    assert model.embed(X, dimensions=500).shape == (200, 500)
