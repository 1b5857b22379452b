"""Plots of SHAP values explain the sorted quantiles that `predict` returns."""

import numpy as np
import pytest
from scipy import sparse

import boostjit as bj

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
y = 2 * X[:, 0] + X[:, 1] ** 2 + 0.1 * rng.normal(size=300)


@pytest.fixture(scope="module")
def model():
    return bj.train({"objective": "multi_quantile", "learning_rate": 0.5}, bj.Dataset(X, y), 20)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("output", [0, 1, 2])
def test_the_waterfall_ends_at_the_prediction(model, output, container):
    predictions = model.predict(X)[:, output]
    gaps = np.abs(predictions - model.predict(X, raw_score=True)[:, output])
    row = gaps.argmax()
    assert gaps[row] > 0.01
    ax = bj.plot_contributions(model, container(X[[row]]), output=output)
    last_bar = ax.patches[-1]
    assert last_bar.get_x() + last_bar.get_width() == pytest.approx(predictions[row])
    assert ax.get_xlabel() == "Prediction"


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_each_dot_explains_its_own_rows_lowest_quantile(model, container):
    values = model.predict(X, pred_contrib=True).reshape(len(X), 3, -1)
    expected = [min(row, key=np.sum)[0] for row in values]
    ax = bj.plot_dependence(model, container(X), 0, output=0)
    np.testing.assert_allclose(ax.collections[0].get_offsets()[:, 1], expected)
