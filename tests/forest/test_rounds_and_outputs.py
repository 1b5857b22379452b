"""`Forest` knows which round and which output each tree belongs to."""

import numpy as np
import pytest

from boostjit.data.schema import Feature, Schema
from boostjit.forest.describe import shown_trees
from boostjit.forest.forest import Forest
from boostjit.tree.tree import Tree


@pytest.fixture
def forest():
    """Return three rounds of two outputs, in which each tree's value is its index."""
    return Forest(
        schema=Schema((Feature("x"),), None),
        link=("identity", "identity"),
        intercept=np.array([10.0, 20.0]),
        objective_name="custom",
        trees=[Tree.constant().shifted(index) for index in range(6)],
    )


def values(trees):
    return [tree.nodes["value"][0] for tree in trees]


def test_the_packed_trees_know_their_outputs(forest):
    assert forest.packed().outputs.tolist() == [0, 1, 0, 1, 0, 1]
    forest.trees += forest.last_round()
    assert forest.packed().outputs.tolist() == [0, 1, 0, 1, 0, 1, 0, 1]


def test_by_round_has_a_column_for_each_output(forest):
    assert forest.by_round(np.arange(2, 6)).tolist() == [[2, 3], [4, 5]]


@pytest.mark.parametrize(
    ("first_round", "num_rounds", "expected"),
    [(0, 0, range(6)), (1, 1, range(2, 4)), (-1, 2, range(4)), (2, 9, range(4, 6)), (9, 1, [])],
)
def test_a_range_of_rounds_is_clipped(forest, first_round, num_rounds, expected):
    assert list(forest.tree_range(first_round, num_rounds)) == list(expected)


def test_the_last_round(forest):
    assert values(forest.last_round()) == [4, 5]
    assert values(forest.as_of_round(2).trees) == [0, 1, 2, 3]


def test_the_intercept_belongs_to_the_first_round(forest):
    assert values(shown_trees(forest.slice(0, 2))) == [10, 21, 2, 3]
    assert values(shown_trees(forest.slice(1, 2))) == [2, 3, 4, 5]
