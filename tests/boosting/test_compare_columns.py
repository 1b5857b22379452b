"""`compare` with losses that read columns of `extra`."""

import math

import numpy as np
import pytest
from sklearn.model_selection import KFold

import boostjit as bj

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 2))
COLUMN = RANDOM.uniform(0.1, 3, 400)
COUNTS = RANDOM.poisson(COLUMN * np.exp(X[:, 0])).astype(float)
FOLDS = list(KFold(2).split(X))


@bj.loss(link="log")
def claims(y, raw, column):
    return column * math.exp(raw) - y * raw


@bj.loss
def residual(y, raw, column):
    return abs(y - column - raw)


@bj.loss(link="logit")
def shifted_logit(y, raw, column):
    return bj.math.softplus(raw + column) - y * (raw + column)


@bj.loss
def costly(y, raw, column):
    return (column if y > raw else 1.0) * (y - raw) ** 2


def compare(objectives, label=COUNTS, metrics=None, **extra):
    candidates = {
        getattr(each, "name", each): {"objective": each, "num_iterations": 5} for each in objectives
    }
    data = bj.Dataset(X, label, extra=extra or {"column": COLUMN})
    return bj.compare(candidates, data, metrics, folds=FOLDS)


def by_hand(objective, score):
    data = bj.Dataset(X, COUNTS, extra={"column": COLUMN})
    scores = []
    for train, test in FOLDS:
        predictions = bj.train({"objective": objective}, data.subset(train), 5).predict(X[test])
        scores.append(score(COUNTS[test], predictions, COLUMN[test]).mean())
    return pytest.approx(np.mean(scores))


def missing(table, columns):
    return table[columns].isna().to_numpy().tolist()


@pytest.mark.parametrize("exposure", [COLUMN, np.full(400, 12.0)])
def test_rates_and_counts_are_not_scored_as_each_other(exposure):
    table = compare([claims, "poisson"], column=exposure)
    assert missing(table, ["claims", "poisson"]) == [[False, True], [True, False]]


def test_an_exposure_of_one_changes_nothing():
    table = compare([claims, "poisson"], column=np.ones(400))
    np.testing.assert_allclose(table["claims"], table["poisson"])


@pytest.mark.parametrize(
    ("loss", "plain", "metric", "label"),
    [(residual, "l2", "l2", COUNTS), (shifted_logit, "binary", "binary_logloss", COUNTS > 0)],
)
def test_offsets_are_kept_apart_too(loss, plain, metric, label):
    table = compare([loss, plain], label)
    assert missing(table, [loss.name, metric]) == [[False, True], [True, False]]


def test_censoring_judges_a_plain_model_but_not_the_reverse():
    table = compare(["aft", "gamma", "cox"], COUNTS + 1, event=COLUMN > 1)
    expected = [[False, True, True], [False, False, True], [True, True, False]]
    assert missing(table, ["aft", "gamma", "cox"]) == expected


def test_a_column_of_costs_leaves_every_score():
    table = compare([costly, "l2"])
    assert table.loc["costly", "l2"] == by_hand(costly, lambda y, p, _: (y - p) ** 2)
    expected = by_hand("l2", lambda y, p, cost: np.where(y > p, cost, 1) * (y - p) ** 2)
    assert table.loc["l2", "costly"] == expected


def test_a_requested_built_in_is_computed_with_a_warning():
    with pytest.warns(UserWarning, match=r"'poisson' .* `claims` also reads \['column'\]"):
        table = compare([claims, "poisson"], metrics="poisson")
    assert table.loc["claims", "poisson"] == by_hand(claims, lambda y, p, _: p - y * np.log(p))


def test_the_users_own_metric_may_allow_for_the_column():
    @bj.metric
    def error(y, pred, column):
        return abs(y - pred * column)

    expected = by_hand(claims, lambda y, p, exposure: abs(y - p * exposure))
    assert compare([claims], metrics=error).loc["claims", "error"] == expected
