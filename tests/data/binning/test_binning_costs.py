"""Bundling and binning at large sizes."""

import numpy as np
import pytest
from scipy import sparse

import boostjit as bj
from boostjit.data.binning import bundles


def indicators(num_columns, density):
    return (np.random.default_rng(0).random((400, num_columns)) < density) * 1.0


def test_columns_that_all_conflict_are_each_tried_a_few_times(monkeypatch):
    calls = []
    count = bundles._count_each_bit
    monkeypatch.setattr(bundles, "_count_each_bit", lambda masks: calls.append(1) or count(masks))
    assert len(bj.Dataset(indicators(1500, 0.25)).bundles) == 1500
    assert 1500 <= len(calls) < 3 * 1500


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_screening_changes_no_bundle(monkeypatch, container):
    codes = np.random.default_rng(0).integers(0, 4, (400, 100))
    one_hot = np.eye(4)[codes].reshape(400, -1)
    X = container(np.hstack([one_hot, indicators(200, np.linspace(0, 0.3, 200))]))
    screened = bj.Dataset(X).bundles
    monkeypatch.setattr(bundles, "_CANDIDATES_PER_BATCH", X.shape[1])
    assert screened == bj.Dataset(X).bundles
    assert 64 < len(screened) < 400


def test_an_absurd_min_data_in_bin_leaves_one_bin():
    X = np.arange(200.0).reshape(-1, 1)
    with pytest.warns(UserWarning, match="No split was possible"):
        model = bj.train({"min_data_in_bin": 10**30}, bj.Dataset(X, X[:, 0]), 2)
    np.testing.assert_allclose(model.predict(X), X.mean())


def test_conflicts_affect_training_scores_but_continued_training_starts_from_predictions():
    X = indicators(6, 0.15)
    y = X @ np.arange(6.0, 0, -1)
    data = bj.Dataset(X, y)
    params = {"max_conflict_rate": 0.2}
    model = bj.train(params, data, 10, keep_training_booster=True)
    true_error = pytest.approx(np.mean((model.predict(X) - y) ** 2))
    assert model.eval_train()[0][2] != true_error
    model.update()
    assert model.rollback_one_iter().eval_train()[0][2] == true_error
