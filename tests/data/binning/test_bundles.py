"""Which features exclusive feature bundling puts in one column."""

import numpy as np
import pytest
import tables

import boostjit as bj


@pytest.mark.parametrize("dense", [False, True])
def test_one_hot_fields_get_a_column_each(dense):
    X, y = tables.one_hot(20_000, fields=6, categories=50)
    data = bj.Dataset(X.toarray() if dense else X, y)
    assert len(data.bundles) <= 12
    assert sorted(name for bundle in data.bundles for name in bundle) == sorted(
        f"Column_{k}" for k in range(300)
    )


def test_features_that_overlap_in_one_row_are_not_bundled():
    X = np.zeros((20_000, 2))
    X[:60, 0] = X[59:120, 1] = 1
    y = X @ [10.0, -10.0]
    data = bj.Dataset(X, y, params={"bin_construct_sample_cnt": 5000})
    model = bj.train({}, data, 20, valid_sets=[data])
    assert len(data.bundles) == 2
    assert model.best_score["training"]["l2"] == pytest.approx(np.mean((model.predict(X) - y) ** 2))
    assert len(bj.Dataset(X, y, params={"max_conflict_rate": 1e-3}).bundles) == 1
