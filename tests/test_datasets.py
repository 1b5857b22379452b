"""The example data sets."""

from sklearn.model_selection import train_test_split

import boostjit as bj


def test_split_is_scikit_learns():
    X, y = bj.datasets.load_tips()
    pairs = zip(bj.datasets.split(X, y, 3), train_test_split(X, y, random_state=3), strict=True)
    assert all(ours.equals(theirs) for ours, theirs in pairs)
