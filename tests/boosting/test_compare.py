"""`bj.compare`, which cross-validates several candidates on the same folds."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, mean_pinball_loss, roc_auc_score
from sklearn.model_selection import KFold

import boostjit as bj

QUICK = {"num_iterations": 10}


@bj.loss
def late(y, raw, k=10.0):
    return k * (y - raw) ** 2 if y > raw else (y - raw) ** 2


def by_hand(params, X, y, folds, score, weight=None):
    scores, weight = [], np.ones(len(y)) if weight is None else weight
    for train, test in folds:
        model = bj.train(params, bj.Dataset(X.iloc[train], y.iloc[train], weight=weight[train]))
        predictions = model.predict(X.iloc[test])
        scores.append(score(y.iloc[test], predictions, sample_weight=weight[test]))
    return pytest.approx([np.mean(scores), np.std(scores)])


@pytest.fixture(scope="module")
def tips():
    X, y = bj.datasets.load_tips()
    return X, y, list(KFold(3, shuffle=True, random_state=1).split(X))


def test_every_model_is_scored_by_every_loss_on_its_predictions(tips):
    X, y, folds = tips
    weight = np.arange(len(y)) % 4.0
    objectives = {"plain": "l2", "log link": "poisson", "2": late.with_params(k=2.0), "10": late}
    candidates = {name: QUICK | {"objective": each} for name, each in objectives.items()}
    table = bj.compare(candidates, bj.Dataset(X, y, weight=weight), folds=iter(folds))
    assert list(table.index) == list(candidates)
    assert list(table)[::2] == ["l2", "poisson", "late(k=2.0)", "late(k=10.0)", "rounds"]
    assert (table["rounds"] == 10).all()
    for name, params in candidates.items():
        for column, k in (("l2", 1), ("late(k=2.0)", 2), ("late(k=10.0)", 10)):

            def score(y, p, sample_weight, k=k):
                return np.average(np.where(y > p, k, 1) * (y - p) ** 2, weights=sample_weight)

            expected = by_hand(params, X, y, folds, score, weight)
            assert table.loc[name, [column, f"{column}-stdv"]].tolist() == expected


@pytest.mark.parametrize("metrics", [None, "quantile"])
def test_a_metric_with_other_parameters_is_another_column(metrics, tips):
    X, y, folds = tips
    candidates = {a: QUICK | {"objective": "quantile", "alpha": a} for a in (0.2, 0.9)}
    table = bj.compare(candidates, bj.Dataset(X, y), metrics, folds=folds)

    def score(*args, **weights):
        return mean_pinball_loss(*args, alpha=0.9, **weights)

    row = table.loc[0.2, ["quantile(alpha=0.9)", "quantile(alpha=0.9)-stdv"]]
    assert row.tolist() == by_hand(candidates[0.2], X, y, folds, score)
    assert table.loc[0.2, "quantile(alpha=0.2)"] < table.loc[0.9, "quantile(alpha=0.2)"]


def test_classifiers_of_each_form_share_folds_and_a_link():
    def arrays(preds, data):
        p = 1 / (1 + np.exp(-preds))
        return p - data.get_label(), p * (1 - p)

    X, y = bj.datasets.load_breast_cancer()
    start_at_zero = QUICK | {"objective": "binary", "boost_from_average": False}
    candidates = {"built-in": start_at_zero, "arrays": QUICK | {"objective": arrays}}
    table = bj.compare(candidates, bj.Dataset(X, y), nfold=3, seed=5)
    alone = bj.cv(start_at_zero, bj.Dataset(X, y), nfold=3, seed=5)["valid binary_logloss-mean"]
    assert table["binary_logloss"].tolist() == pytest.approx([alone[-1]] * 2)

    folds = list(KFold(3).split(X))
    metrics = ["auc", bj.objectives.binary, lambda preds, data: ("top", preds.max(), True)]
    row = bj.compare(candidates, bj.Dataset(X, y), metrics, folds=folds).loc["built-in"]
    assert row[["auc", "auc-stdv"]].tolist() == by_hand(start_at_zero, X, y, folds, roc_auc_score)
    assert row[["binary", "binary-stdv"]].tolist() == by_hand(start_at_zero, X, y, folds, log_loss)
    assert 0.5 < row["top"] < 1


def test_a_metric_that_cannot_score_a_model_is_nan(tips):
    @bj.loss(outputs=2)
    def pair(y, raw):
        return (y - raw[0]) ** 2 + (2 * y - raw[1]) ** 2

    data = bj.Dataset(*tips[:2])
    candidates = {"mean": QUICK, "two outputs": QUICK | {"objective": pair}}
    table = bj.compare(candidates, data, nfold=2)
    assert table[["l2", "pair"]].isna().to_numpy().tolist() == [[False, True], [True, False]]
    with pytest.raises(ValueError, match="one prediction for each label"):
        bj.compare(candidates, data, "l2", 2)


def test_bare_objectives_and_early_stopping(tips, capsys):
    candidates = {"loss": late, "name": "l2", "early": {"eta": 0.5, "early_stopping_round": 3}}
    table = bj.compare(candidates, bj.Dataset(*tips[:2]), "l2", 2)
    assert isinstance(table, pd.DataFrame)
    assert table["rounds"].tolist()[:2] == [100, 100]
    assert table.loc["early", "rounds"] < 30
    assert (table["fit_time"] > 0).all()
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("candidates", "metrics", "message"),
    [
        ({}, None, "at least one"),
        ([{}], None, "takes a dict"),
        ({"a": {}, "b": {"num_leafs": 3}}, None, "candidate 'b'.*num_leaf"),
        ({"num_leaves": 3}, None, "candidate 'num_leaves'.*objective must be"),
        ({"a": {}}, "rmze", "rmse"),
        ({"a": {}}, [3], "a name or a function"),
        ({"a": {}}, bj.objectives.lambdarank, "no loss"),
    ],
)
def test_mistakes_are_named(candidates, metrics, message, tips):
    with pytest.raises((TypeError, ValueError), match=message):
        bj.compare(candidates, bj.Dataset(*tips[:2]), metrics)
