"""scikit-learn's own checks."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import boostjit as bj

# The checks' tables have as few as ten rows, which the defaults would never split.
SMALL = {"n_estimators": 8, "learning_rate": 0.5, "min_child_samples": 1, "min_data_in_bin": 1}


class OneQueryRanker(bj.BoostJITRanker):
    """The checks pass no `group`, which a ranker rightly insists on."""

    def fit(self, X, y, sample_weight=None):
        rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return super().fit(X, y, sample_weight, group=[rows])

    def partial_fit(self, X, y):
        return super().partial_fit(X, y, group=[len(y)])


def expected_failures(estimator):
    reason = "A repeated row takes up more ranks in its query, which a heavier row doesn't."
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@pytest.mark.filterwarnings("ignore:No split was possible")
@parametrize_with_checks([bj.BoostJITRegressor(**SMALL), bj.BoostJITClassifier(**SMALL)])
def test_check(estimator, check):
    check(estimator)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:No split was possible")
@parametrize_with_checks([OneQueryRanker(**SMALL)], expected_failed_checks=expected_failures)
def test_check_of_the_ranker(estimator, check):
    check(estimator)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:No split was possible")
@parametrize_with_checks([bj.BoostJITRegressor(), bj.BoostJITClassifier()])
def test_check_with_defaults(estimator, check):
    check(estimator)
