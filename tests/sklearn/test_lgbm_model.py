"""`LGBMModel`, and the keywords that the estimators pass on to `Booster.predict`."""

import numpy as np
import pytest
import tables
from sklearn.base import clone

import boostjit as bj

X, Y = tables.numbers(300)


@pytest.mark.parametrize("kind", ["Regressor", "Classifier", "Ranker"])
def test_it_is_the_base_of_the_estimators(kind):
    assert issubclass(getattr(bj, f"BoostJIT{kind}"), bj.LGBMModel)


@pytest.mark.parametrize(("objective", "group"), [("multiclass", None), ("lambdarank", [30] * 10)])
def test_it_predicts_what_train_does(objective, group):
    y = tables.labels_for("multiclass", Y)
    model = clone(bj.LGBMModel(objective=objective, n_estimators=3))
    assert not hasattr(model, "fitted_")
    model.fit(X, y, group=group, eval_set=[(X, y)], eval_group=[group])
    expected = bj.train({"objective": objective}, bj.Dataset(X, y, group=group), 3)
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))
    assert model.fitted_
    assert list(model.evals_result_) == ["training"]


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_other_keywords_reach_the_booster(method):
    model = bj.LGBMClassifier(n_estimators=1, n_jobs=2).fit(X, Y > 0)
    model.booster_.predict = lambda table, **keywords: keywords
    given = getattr(model, method)(X, pred_interactions=True, nthread=1)
    assert (given["pred_interactions"], given["nthread"], given["num_threads"]) == (True, 1, None)


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
@pytest.mark.parametrize(
    ("keywords", "arguments"),
    [
        ({"predict_raw_score": True}, {"raw_score": True}),
        ({"leaf_index": "true"}, {"pred_leaf": True}),
        ({"predict_contrib": True}, {"pred_contrib": True}),
        ({"predict_raw_score": "false", "contrib": None}, {}),
    ],
)
def test_an_alias_chooses_a_classifiers_output_as_the_argument_does(method, keywords, arguments):
    predict = getattr(bj.LGBMClassifier(n_estimators=2).fit(X, Y > 0), method)
    np.testing.assert_array_equal(predict(X, **keywords), predict(X, **arguments))


def test_the_shape_check_can_be_switched_off():
    model = bj.LGBMRegressor(n_estimators=2).fit(X, Y)
    wider = model.predict(np.hstack([X, X]), predict_disable_shape_check=True)
    np.testing.assert_array_equal(wider, model.predict(X))
