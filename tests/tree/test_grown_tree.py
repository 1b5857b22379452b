"""A `GrownTree` gives the same rows and scores whenever it is asked, and however often."""

import itertools

import numpy as np
import pytest

from boostjit._parallel import ThreadPool
from boostjit.params import Settings
from boostjit.sampling.features import FeatureSampler
from boostjit.sampling.rows import OUT_OF_BAG, RowSample, all_rows
from boostjit.tree import routing
from boostjit.tree.histogram.quantize import FloatGradients
from boostjit.tree.learner import TreeGradients, TreeLearner
from boostjit.tree.tree import LEAF

SETTINGS = Settings(num_leaves=40, min_data_per_group=10)


@pytest.fixture(params=[1, 2], ids=["one thread", "two threads"])
def learner(request, table, monkeypatch):
    monkeypatch.setattr("boostjit.tree.learner._MIN_WORK_PER_THREAD", 1)
    monkeypatch.setattr(routing, "_MIN_ROUTED_ROWS_PER_THREAD", 1)
    with ThreadPool(request.param) as pool:
        yield TreeLearner(table.data, SETTINGS, pool)


@pytest.fixture(params=[False, True], ids=["all rows", "bagged"])
def sample(request, table):
    num_rows = table.data.by_row.num_rows
    if not request.param:
        return all_rows(num_rows)
    marks = np.random.default_rng(0).integers(2, size=num_rows).astype(np.uint8)
    return RowSample(marks, factor=1.0, is_partial=True)


def grow(learner, table, sample, seed):
    rng = np.random.default_rng(seed)
    grad = sum(rng.normal(size=c.missing_bin + 1)[c.bins] for c in table.columns.values())
    floats = FloatGradients(grad, np.ones(len(grad)), np.abs(grad).sum(), float(len(grad)))
    features = FeatureSampler(SETTINGS, table.data.is_splittable).draw(0, 0)
    return learner.grow(TreeGradients(floats, sample, penalty_scale=None), features)


def walk(tree, table):
    """Return each row's leaf, by following the tree's thresholds and categories."""
    X = table.values()
    leaves = np.zeros(len(X), np.int64)
    for index, node in enumerate(tree.nodes):  # children come after their parents
        if node["left"] == LEAF:
            continue
        x = X[:, node["feature"]]
        [categories] = tree.category_sets(np.array([index]))
        goes_left = np.isin(x, categories) if node["categorical"] else x <= node["threshold"]
        goes_left[np.isnan(x)] = node["missing_left"]
        leaves = np.where(leaves == index, node["left"] + ~goes_left, leaves)
    return leaves


def check_training_scores(grown, table, leaves):
    values = grown.tree.nodes["value"]
    raw = np.ones(len(leaves))
    grown.add_to_training_scores(values, raw)
    np.testing.assert_array_equal(raw, 1 + values[leaves])


def check_other_scores(grown, table, leaves):
    values = np.arange(len(grown.tree.nodes), dtype=np.float64)
    raw = np.ones(len(leaves))
    grown.add_to_scores(values, table.data.by_column, raw)
    np.testing.assert_array_equal(raw, 1 + leaves)


def test_methods_work_in_any_order_and_repeatedly(learner, table, sample):
    grown = grow(learner, table, sample, seed=0)
    leaves = walk(grown.tree, table)
    assert grown.tree.num_leaves == 40
    assert grown.tree.nodes["categorical"].any()

    def check_leaf_of_row(grown, table, leaves):
        expected = np.where(sample.marks == OUT_OF_BAG, len(grown.tree.nodes), leaves)
        np.testing.assert_array_equal(grown.leaf_of_row(), expected.astype(np.uint32), strict=True)

    checks = [check_leaf_of_row, check_training_scores, check_other_scores]
    for order in itertools.permutations(checks):
        for check in order:
            check(grown, table, leaves)


def test_an_older_tree_still_adds_its_scores_but_has_lost_its_rows(learner, table, sample):
    older = grow(learner, table, sample, seed=0)
    newer = grow(learner, table, sample, seed=1)
    for grown in (older, newer, older):
        leaves = walk(grown.tree, table)
        check_training_scores(grown, table, leaves)
        check_other_scores(grown, table, leaves)
    with pytest.raises(RuntimeError, match="has grown another tree"):
        older.leaf_of_row()


def test_a_tree_without_splits_adds_its_root_to_every_row(table, sample):
    learner = TreeLearner(table.data, Settings(min_gain_to_split=1e12), ThreadPool(1))
    grown = grow(learner, table, sample, seed=0)
    assert len(grown.splits) == 0
    check_training_scores(grown, table, np.zeros(len(sample.marks), np.int64))


def test_strided_and_contiguous_values_share_one_compiled_kernel(learner, table, sample):
    grown = grow(learner, table, sample, seed=0)
    strided = grown.tree.nodes["value"]
    for values in (strided, strided.copy()):
        grown.add_to_training_scores(values, np.zeros(len(sample.marks)))
    types_of_values = {values_type for *_, values_type, _ in routing._add_leaf_values.signatures}
    assert len(types_of_values) == 1


def test_arrays_of_the_wrong_length_are_refused(learner, table, sample):
    grown = grow(learner, table, sample, seed=0)
    values = grown.tree.nodes["value"]
    raw = np.zeros(len(sample.marks))
    with pytest.raises(ValueError, match="one value for each of the 79 nodes"):
        grown.add_to_training_scores(values[1:], raw)
    with pytest.raises(ValueError, match="one raw score for each of the 3001 rows"):
        grown.add_to_scores(values, table.data.by_column, raw[1:])
