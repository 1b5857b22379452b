"""Built-in metrics against LightGBM's and scikit-learn's, on the same scores."""

import lightgbm as lgb
import numpy as np
import pytest
from scipy import special
from sklearn import metrics

import boostjit as bj

rng = np.random.default_rng(0)
X = np.zeros((300, 1))  # nothing to learn, so the offsets stay the scores
RAW = rng.normal(size=300).round(1)  # with ties
AMOUNT, IS_HIGH = np.exp(RAW + rng.normal(size=300)), (RAW + rng.normal(size=300) > 0) * 1.0
GRADE, SCORES = rng.integers(3, size=300), rng.normal(size=(300, 3))
WEIGHT = rng.uniform(0.5, 2, 300)


def scored(library, params, y, raw, **fields):
    params = {"verbose": -1, "learning_rate": 1e-300, "num_threads": 1} | params
    data = library.Dataset(X, y, init_score=raw, **fields)
    return dict(library.train(params, data, 1, valid_sets=[data]).best_score["training"])


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("params", "y", "raw"),
    [
        ({"metric": "l2,rmse,r2,l1,huber,fair,quantile,mape", "alpha": 0.7}, AMOUNT, RAW),
        ({"objective": "poisson", "metric": "poisson,gamma,tweedie"}, AMOUNT, RAW),
        (
            {"objective": "binary", "metric": "binary,binary_error,auc,average_precision"},
            IS_HIGH,
            RAW,
        ),
        ({"objective": "xentropy", "metric": "xentropy,kldiv"}, AMOUNT / (1 + AMOUNT), RAW),
        (
            {"objective": "softmax", "num_class": 3, "metric": "softmax,multi_error,auc_mu"},
            GRADE,
            SCORES,
        ),
    ],
    ids=["regression", "amounts", "binary", "probabilities", "classes"],
)
def test_same_as_lightgbm(params, y, raw, weight):
    ours, theirs = (scored(library, params, y, raw, weight=weight) for library in (bj, lgb))
    assert ours == pytest.approx(theirs, rel=1e-6)


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
def test_ranking_metrics_are_lightgbms(weight):
    params = {"metric": ["ndcg", "map"], "eval_at": [1, 3, 50]}
    fields = {"group": [1, 2, 7, *[10] * 29], "weight": weight}
    ours, theirs = (scored(library, params, GRADE, RAW, **fields) for library in (bj, lgb))
    assert ours == pytest.approx(theirs, rel=1e-6)


def test_same_as_scikit_learn():
    weights, p = {"sample_weight": WEIGHT}, special.expit(RAW)
    params = {"objective": "binary", "metric": ["auc", "average_precision"]}
    assert list(scored(bj, params, IS_HIGH, RAW, weight=WEIGHT).values()) == pytest.approx(
        [
            metrics.roc_auc_score(IS_HIGH, p, **weights),
            metrics.average_precision_score(IS_HIGH, p, **weights),
        ]
    )
    params = {"objective": "poisson", "metric": "gamma_deviance"}
    assert scored(bj, params, AMOUNT, RAW, weight=WEIGHT)["gamma_deviance"] == pytest.approx(
        metrics.mean_gamma_deviance(AMOUNT, np.exp(RAW), **weights)
    )


def test_a_2d_label_is_scored_over_all_columns():
    y = SCORES[::-1]
    expected = metrics.mean_squared_error(y, SCORES, sample_weight=WEIGHT)
    assert scored(bj, {}, y, SCORES, weight=WEIGHT) == {"l2": pytest.approx(expected)}


@pytest.mark.parametrize(
    ("metric", "advice"),
    [
        ("rmes", "Did you mean 'rmse'"),
        ("multi_logloss", "one output per class"),
        ("auc_mu", "one output per class"),
        ("binary_logloss", "0 or 1"),
        ("ndcg", "group="),
    ],
)
def test_a_metric_that_does_not_fit(metric, advice):
    with pytest.raises(ValueError, match=advice):
        scored(bj, {"metric": metric}, GRADE, RAW)


@pytest.mark.parametrize("metric", ["auc", "average_precision"])
def test_classes_that_are_all_positive_dont_get_a_perfect_score(metric):
    with pytest.raises(ValueError, match="run from 1 to 2"):
        scored(bj, {"metric": metric}, IS_HIGH + 1, RAW)
