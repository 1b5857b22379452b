import pickle

import numpy as np
import pytest
import tables

import boostjit as bj
from boostjit.forest import embedding

X, Y = tables.mixed_frame(2500)


@pytest.fixture(scope="module")
def model():
    params = {"objective": "multiclass", "num_leaves": 6, "categorical_encoding": "auto"}
    return bj.train(params, bj.Dataset(X, tables.labels_for("multiclass", Y)), 8)


def shared_leaves(model, first, second):
    a, b = (model.predict(each, pred_leaf=True) for each in (first, second))
    return (a[:, None] == b[None]).mean(axis=2)


def test_the_sparse_embedding_is_the_leaves_one_hot(model, monkeypatch):
    monkeypatch.setattr(embedding, "_LEAVES_PER_BATCH", 1)
    expected = np.eye(6)[model.predict(X, pred_leaf=True)].reshape(len(X), -1)
    np.testing.assert_array_equal(model.embed(X).toarray(), expected)


def test_the_dense_embedding_keeps_similarities(model):
    dense = model.embed(X[:100], dimensions=2000)
    assert np.abs(dense @ dense.T - shared_leaves(model, X[:100], X[:100])).max() < 0.12


def test_the_dense_embedding_depends_only_on_the_row_and_the_model(model):
    copy = bj.Booster(model_str=model.model_to_string())
    np.testing.assert_array_equal(copy.embed(X[7:9], 16), model.embed(X, 16)[7:9])
    assert model.embed(X[:0], 3).shape == (0, 3)


def test_rounds_after_the_best_are_left_out():
    model = bj.train({"num_leaves": 4}, bj.Dataset(X, Y), 5)
    model.best_iteration = 2
    assert model.embed(X).shape == (len(X), 8)


@pytest.mark.parametrize("k", [1, 7, len(X)])
def test_neighbors_equal_a_search_of_all_pairs(model, k):
    queries = tables.mixed_frame(40, seed=1)[0]
    similarity, index = pickle.loads(pickle.dumps(bj.Neighbors(model, X))).query(queries, k)
    expected = shared_leaves(model, queries, X)
    np.testing.assert_array_equal(index, np.argsort(-expected, axis=1, kind="stable")[:, :k])
    np.testing.assert_allclose(similarity, np.take_along_axis(expected, index, axis=1))


def test_trees_of_more_than_256_leaves():
    model = bj.train({"num_leaves": 600, "min_data_in_leaf": 1}, bj.Dataset(X, Y), 2)
    similarity, _ = bj.Neighbors(model, X).query(X[:20], len(X))
    np.testing.assert_allclose(similarity, -np.sort(-shared_leaves(model, X[:20], X)))


def test_neighbors_ignore_noise_columns():
    table = np.random.default_rng(0).normal(size=(3200, 60))
    label = table[:, 0] + table[:, 1] ** 2 > 1
    model = bj.BoostJITClassifier(n_estimators=40).fit(table[200:], label[200:])
    distances = (table[200:] ** 2).sum(axis=1) - 2 * table[:200] @ table[200:].T
    ours, euclidean = (
        (label[200:][index] == label[:200, None]).mean()
        for index in (
            bj.Neighbors(model, table[200:]).query(table[:200])[1],
            distances.argsort()[:, :5],
        )
    )
    assert ours > 0.93
    assert euclidean < 0.7


def test_bad_arguments(model):
    with pytest.raises(ValueError, match="k must be from 1 to the 3 stored rows"):
        bj.Neighbors(model, X[:3]).query(X, 4)
    with pytest.raises(TypeError, match="fitted estimator"):
        bj.Neighbors(bj.BoostJITRegressor(), X)
    with pytest.raises(ValueError, match="dimensions"):
        model.embed(X, 0)
    with pytest.raises(ValueError, match="no trees"):
        bj.Booster({}, bj.Dataset(X, Y)).embed(X)
