"""Metrics and objectives as scripts for LightGBM's estimators give them."""

import pickle

import lightgbm as lgb
import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

import boostjit as bj

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 3))
Y = X[:, 0] + RANDOM.normal(size=400)
VALID = [(X[200:], Y[200:])]


def corr(truth, data):
    return "corr", np.corrcoef(truth, data)[0, 1], True


def logistic(y_true, y_pred):
    p = expit(y_pred)
    return p - y_true, p * (1 - p)


@pytest.mark.filterwarnings("ignore:.*eval_set")
@pytest.mark.parametrize("eval_metric", [corr, ["l1", None], [corr, "l1"], [None, corr], [None]])
def test_the_metrics_and_their_order_are_lightgbms(eval_metric):
    def names(library):
        model = library.LGBMRegressor(n_estimators=2, verbose=-1, n_jobs=1)
        model.fit(X[:200], Y[:200], eval_set=VALID, eval_metric=eval_metric)
        return list(model.evals_result_["valid_0"])

    assert names(bj) == names(lgb)


def test_a_metrics_second_argument_may_be_called_data():
    model = bj.LGBMRegressor(n_estimators=2).fit(X, Y, eval_set=VALID, eval_metric=corr)
    expected = np.corrcoef(Y[200:], model.predict(X[200:]))[0, 1]
    assert model.best_score_["valid_0"]["corr"] == pytest.approx(expected)


def test_a_function_for_train_is_recognised_under_any_names():
    def for_train(a, b):
        return "mean", b.get_label().mean(), False

    with pytest.raises(TypeError, match=r"`for_train` must take \(y_true, y_pred\)"):
        bj.LGBMRegressor().fit(X, Y, eval_set=VALID, eval_metric=for_train)


def test_train_skips_none_among_its_functions():
    data = bj.Dataset(X, Y)
    model = bj.train({}, data, 1, [data], feval=[None, lambda preds, data: ("one", 1, False)])
    assert list(model.best_score["training"]) == ["l2", "one"]


@pytest.mark.parametrize(
    ("rounds", "message"),
    [(500, "Stopped early, since l1 on valid_0 no longer"), (2, "The best by l1 on valid_0")],
)
def test_the_stopping_message_names_the_first_metric(rounds, message, capsys):
    model = bj.LGBMRegressor(n_estimators=rounds, learning_rate=0.5)
    callbacks = [bj.early_stopping(3, first_metric_only=True)]
    model.fit(X[:200], Y[:200], eval_set=VALID, eval_metric=[corr, "l1"], callbacks=callbacks)
    assert message in capsys.readouterr().out
    assert model.best_iteration_ == np.argmin(model.evals_result_["valid_0"]["l1"]) + 1


def test_predict_proba_says_once_that_it_applies_the_link():
    model = bj.LGBMClassifier(objective=logistic, n_estimators=2).fit(X, Y > 0)
    model.predict(X)
    raw = model.predict_proba(X, raw_score=True)
    with pytest.warns(UserWarning, match="already probabilities"):
        model.predict_proba(X)
    for each in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(each.predict_proba(X)[:, 1], expit(raw))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: VotingClassifier([("it", model)], voting="soft"),
        lambda model: StackingClassifier([("it", model)], cv=2),
        OneVsRestClassifier,
    ],
)
def test_ensembles_get_no_such_warning(wrap):
    ensemble = wrap(bj.LGBMClassifier(objective=logistic, n_estimators=5)).fit(X, Y > 0)
    assert (ensemble.predict_proba(X).argmax(axis=1) == (Y > 0)).mean() > 0.7


def test_a_pipeline_hands_the_warning_on():
    pipeline = make_pipeline(bj.LGBMClassifier(objective=logistic, n_estimators=2)).fit(X, Y > 0)
    with pytest.warns(UserWarning, match="already probabilities"):
        pipeline.predict_proba(X)


def test_scorers_get_no_such_warning():
    model = bj.LGBMClassifier(objective=logistic, n_estimators=5)
    scores = cross_val_score(model, X, Y > 0, scoring="neg_log_loss", cv=2, error_score="raise")
    assert (scores > np.log(0.5)).all()
