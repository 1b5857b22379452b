"""The splitters for cross-validation, early stopping and target encoding."""

import numpy as np
import pytest
from sklearn.model_selection import GroupKFold

import boostjit as bj
from boostjit.data.folds import assign_folds, holdout_split, make_folds

GROUP_SIZES = np.random.default_rng(0).integers(1, 12, size=40)
GROUP_OF_ROW = np.repeat(np.arange(40), GROUP_SIZES)
NUM_ROWS = len(GROUP_OF_ROW)
ALL_ROWS = np.arange(NUM_ROWS)
LABEL = (ALL_ROWS % 10 == 0) * 1.0
GROUPED = bj.Dataset(np.zeros((NUM_ROWS, 1)), LABEL, group=GROUP_SIZES)
UNGROUPED = bj.Dataset(np.zeros((NUM_ROWS, 1)), LABEL)


def whole_groups_in(rows):
    """Return the groups of `rows`, having checked that these are all of those groups' rows."""
    groups = np.unique(GROUP_OF_ROW[rows])
    np.testing.assert_array_equal(rows, np.flatnonzero(np.isin(GROUP_OF_ROW, groups)))
    return groups


def assert_partition(parts):
    np.testing.assert_array_equal(np.sort(np.concatenate(parts)), ALL_ROWS)


@pytest.mark.parametrize(
    "options",
    [{}, {"shuffle": False}, {"strata": LABEL}, {"folds": GroupKFold(4)}],
    ids=["shuffled", "in order", "stratified", "splitter"],
)
def test_cross_validation_tests_each_whole_group_once(options):
    folds = make_folds(GROUPED, nfold=4, **options)
    assert len(folds) == 4
    assert_partition([fold.test for fold in folds])
    for fold in folds:
        assert_partition(fold)
        assert len(whole_groups_in(fold.test)) == pytest.approx(10, abs=1)


def test_time_ordered_folds_test_whole_groups_after_the_training_rows():
    folds = make_folds(GROUPED, "time", nfold=4)
    for fold, first in zip(folds, (8, 16, 24, 32), strict=True):
        assert whole_groups_in(fold.train).tolist() == list(range(first))
        assert whole_groups_in(fold.test).tolist() == list(range(first, first + 8))


def test_more_folds_than_groups_are_refused():
    with pytest.raises(ValueError, match="fit the 40 groups"):
        make_folds(GROUPED, nfold=41)


@pytest.mark.parametrize(("fraction", "num_groups"), [(0.001, 1), (0.25, 10), (0.999, 39)])
def test_a_holdout_set_is_a_fraction_of_the_whole_groups(fraction, num_groups):
    fold = holdout_split(GROUPED, fraction, seed=0, stratify=False)
    assert_partition(fold)
    assert len(whole_groups_in(fold.test)) == num_groups


def test_a_stratified_holdout_set_is_a_fraction_of_each_class():
    fold = holdout_split(UNGROUPED, 0.25, seed=0, stratify=True)
    assert_partition(fold)
    for label in 0, 1:
        assert np.sum(LABEL[fold.test] == label) == round(0.25 * np.sum(label == LABEL))


def test_assigned_folds_hold_equal_numbers_of_whole_groups():
    fold_of_row = assign_folds(NUM_ROWS, GROUP_SIZES, num_folds=5, key=1)
    for fold in range(5):
        assert len(whole_groups_in(np.flatnonzero(fold_of_row == fold))) == 8


def test_assigned_folds_ignore_groups_that_are_fewer_than_the_folds():
    fold_of_row = assign_folds(100, np.array([50, 50]), num_folds=5, key=1)
    assert np.bincount(fold_of_row).tolist() == [20] * 5


@pytest.mark.parametrize(
    "split",
    [
        lambda seed: make_folds(GROUPED, seed=seed)[0].test,
        lambda seed: holdout_split(GROUPED, 0.25, seed, stratify=False).test,
        lambda seed: assign_folds(NUM_ROWS, GROUP_SIZES, 5, key=seed),
    ],
    ids=["make_folds", "holdout_split", "assign_folds"],
)
def test_the_seed_decides_the_split(split):
    assert split(1).tolist() == split(1).tolist() != split(2).tolist()
