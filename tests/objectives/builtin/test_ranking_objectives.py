"""`rank:pairwise` and `rank_xendcg`, against their definitions and their first implementations."""

import numpy as np
import pytest
from sklearn.metrics import ndcg_score

import boostjit as bj

lgb = pytest.importorskip("lightgbm")
QUIET = {"num_threads": 1, "verbosity": -1}
SIZE = 40  # of a query: above the 32 rows whose pairs count


def make_queries(seed, num_queries=60):
    """Return features of few values, which every library bins alike, relevances and queries."""
    rng = np.random.default_rng(seed)
    X = rng.integers(-8, 9, (num_queries * SIZE, 5)) / 4
    score = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] / 2 + rng.normal(size=len(X))
    return X, np.digitize(score, [0, 1, 2, 3]), np.arange(len(X)) // SIZE


X, Y, QUERY = make_queries(0)
SIZES = np.bincount(QUERY)


def held_out_ndcg(predict):
    X_new, y_new, _ = make_queries(1, 300)
    gain = 2.0**y_new - 1
    return ndcg_score(gain.reshape(-1, SIZE), predict(X_new).reshape(-1, SIZE), k=10)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"lambdarank_num_pair_per_sample": 3, "lambdarank_pair_method": "topk"},
        {"lambdarank_normalization": False, "lambdarank_score_normalization": False},
    ],
)
def test_pairwise_gives_xgboosts_model(params):
    xgb = pytest.importorskip("xgboost")
    params = params | {"objective": "rank:pairwise", "nthread": 1, "eta": 0.3, "max_depth": 3}
    params |= {"reg_lambda": 1, "min_child_weight": 1}
    offset = np.random.default_rng(0).normal(size=len(Y))  # so that no scores are tied
    matrix = xgb.DMatrix(X, Y, qid=QUERY, base_margin=offset)
    theirs = xgb.train(params, matrix, 3).predict(matrix)
    model = bj.train(params, bj.Dataset(X, Y, group_id=QUERY, init_score=offset), 3)
    np.testing.assert_allclose(model.predict(X, init_score=offset), theirs, atol=1e-4)


@pytest.mark.parametrize("size", [2, 3, 17])
def test_xendcg_follows_its_definition(size):
    rng = np.random.default_rng(size)
    y = rng.integers(5, size=size)
    raw = rng.normal(size=size)
    p = np.exp(raw) / np.exp(raw).sum()
    hessian = np.diag(p) - np.outer(p, p)
    step = np.eye(size) - hessian / np.diag(hessian)
    gradient = p - (2.0**y - 0.5) / (2.0**y - 0.5).sum()
    grad, hess = bj.objectives.rank_xendcg.grad_hess(y, raw)
    np.testing.assert_allclose(grad, gradient + step @ gradient + step @ step @ gradient)
    np.testing.assert_allclose(hess, np.diag(hessian))


@pytest.mark.parametrize("objective", [bj.objectives.rank_xendcg, bj.objectives.rank_pairwise])
def test_a_lone_row_and_extreme_scores(objective):
    assert np.array(objective.grad_hess([3], [0.5])).tolist() == [[0], [0]]
    grad, hess = objective.grad_hess([0, 2, 1], [900.0, -900.0, 0.0])
    assert np.isfinite([grad, hess]).all()
    assert grad[0] > 0 > grad[1]


def test_xendcg_ranks_as_well_as_lightgbms():
    params = QUIET | {"objective": "xe_ndcg_mart", "num_leaves": 8}
    ours = bj.train(params, bj.Dataset(X, Y, group=SIZES), 50)
    theirs = lgb.train(params, lgb.Dataset(X, Y, group=SIZES), 50)
    assert held_out_ndcg(ours.predict) > 0.99 * held_out_ndcg(theirs.predict) > 0.7


@pytest.mark.parametrize("objective", ["rank_xendcg", "rank:pairwise"])
def test_threads_dont_change_the_model(objective):
    X, y, query = make_queries(2, 500)
    data = bj.Dataset(X, y, group_id=query)
    one, three = (bj.train({"objective": objective, "num_threads": n}, data, 3) for n in (1, 3))
    np.testing.assert_array_equal(one.predict(X), three.predict(X))


def test_xendcg_in_lightgbms_files():
    params = QUIET | {"objective": "rank_xendcg", "num_leaves": 8}
    peer = lgb.train(params, lgb.Dataset(X, Y, group=SIZES), 20)
    X_new, y_new, query = make_queries(3)
    refitted = bj.Booster(model_str=peer.model_to_string()).refit(X_new, y_new, 0, group_id=query)
    expected = peer.refit(X_new, y_new, 0, group=SIZES).predict(X)
    assert np.std(refitted.predict(X) - expected) < 0.1 * np.std(expected)

    exported = lgb.Booster(model_str=refitted.to_lightgbm())
    assert exported.params["objective"] == "rank_xendcg"
    np.testing.assert_allclose(exported.predict(X), refitted.predict(X))


def test_pairwise_is_exported_as_a_custom_loss():
    model = bj.train({"objective": "rank:pairwise"}, bj.Dataset(X, Y, group_id=QUERY), 2)
    assert "[objective: custom]" in model.to_lightgbm()
    np.testing.assert_allclose(
        lgb.Booster(model_str=model.to_lightgbm()).predict(X), model.predict(X)
    )


@pytest.mark.parametrize(
    ("params", "label", "query", "message"),
    [
        ({"objective": "rank:pairwise"}, Y, None, "group_id="),
        ({"objective": "xendcg"}, Y, None, "group_id="),
        ({"objective": "xendcg"}, Y - 1, QUERY, "whole numbers from 0"),
        ({"objective": "rank:pairwise", "lambdarank_pair_method": "mean"}, Y, QUERY, "Remove"),
        ({"objective": "rank:pairwise", "lambdarank_num_pair_per_sample": 0}, Y, QUERY, "least 1"),
    ],
)
def test_bad_input(params, label, query, message):
    with pytest.raises(ValueError, match=message):
        bj.train(params, bj.Dataset(X, label, group_id=query), 1)
