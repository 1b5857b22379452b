import datetime
import enum
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, ndcg_score
from sklearn.utils.class_weight import compute_sample_weight

import boostjit as bj

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b c", "d"])
Y = (X["a"] + rng.normal(0, 0.7, 400)).to_numpy()
CLASS = np.digitize(Y, [-1, 0])
WEIGHT = rng.uniform(0.5, 2, 400)
Colour = enum.Enum("Colour", "blue green red")


def regressor(**params):
    return bj.BoostJITRegressor(**{"n_estimators": 10} | params)


def classifier(**params):
    return bj.BoostJITClassifier(**{"n_estimators": 10} | params)


@pytest.mark.slow
def test_estimators_are_imported_on_first_use():
    script = """
import sys, boostjit as bj
assert not {"sklearn", "polars"} & set(sys.modules)
sys.modules["sklearn"] = None
bj.LGBMRegressor
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install 'boostjit[sklearn]'" in done.stderr
    assert bj.LGBMRanker is bj.sklearn.BoostJITRanker
    assert not hasattr(bj, "LGBMNothing")


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"min_data_in_leaf": 5, "eta": 0.3, "max_leaves": 6},
        {"grow_policy": "levelwise", "min_child_samples": 2},
        {"subsample": 0.5, "random_state": 3},
        {"objective": "quantile", "alpha": 0.2},
        {"loss": "huber"},
    ],
)
def test_an_estimator_is_the_model_that_train_gives(params):
    native = bj.train(params, bj.Dataset(X, Y, weight=WEIGHT), 10)
    fitted = clone(regressor(**params)).fit(X, Y, WEIGHT)
    assert_array_equal(fitted.predict(X), native.predict(X))


def test_parameters_are_checked_by_fit():
    with pytest.raises(ValueError, match="Did you mean 'max_depth'"):
        regressor().set_params(max_dept=3).fit(X, Y)
    with pytest.raises(ValueError, match="set the same parameter"):
        regressor(min_child_samples=5, min_data=6).fit(X, Y)
    with pytest.raises(ValueError, match="set the same parameter"):
        regressor(objective="l1", loss="l2").fit(X, Y)


def test_other_parameters_behave_like_named_ones():
    model = regressor(max_bin=7).set_params(cat_smooth=2)
    model.max_bin = 9
    assert {"max_bin": 9, "cat_smooth": 2}.items() <= clone(model).get_params().items()
    assert repr(model) == "BoostJITRegressor(cat_smooth=2, max_bin=9, n_estimators=10)"


def test_a_subclass_keeps_its_own_arguments_from_the_engine():
    class Shifted(bj.BoostJITRegressor):
        def __init__(self, shift=0, **kwargs):
            super().__init__(**kwargs)
            self.shift = shift

    model = clone(Shifted(2, n_estimators=3, max_bin=9)).set_params(shift=3).fit(X, Y)
    assert (model.shift, model.max_bin, model.n_estimators_) == (3, 9, 3)


@pytest.mark.parametrize("state", [np.random.RandomState, np.random.default_rng])
def test_random_state_may_be_a_generator(state):
    a, b, c = (
        regressor(subsample=0.5, random_state=state(s)).fit(X, Y).predict(X) for s in (1, 1, 2)
    )
    assert_array_equal(a, b)
    assert (a != c).any()


def test_fitted_attributes():
    model = regressor(n_estimators=200, importance_type="gain")
    with pytest.raises(NotFittedError):
        _ = model.feature_importances_
    stop = bj.early_stopping(5, verbose=False)
    model.fit(X[:300], Y[:300], eval_set=[(X[300:], Y[300:])], callbacks=[stop])
    curve = model.evals_result_["valid_0"]["l2"]
    assert model.best_iteration_ == model.n_estimators_ == model.n_iter_ == np.argmin(curve) + 1
    assert model.best_score_["valid_0"]["l2"] == min(curve)
    assert_allclose(np.mean((model.predict(X[300:]) - Y[300:]) ** 2), min(curve))
    assert_array_equal(model.feature_importances_, model.booster_.feature_importance("gain"))
    assert model.feature_name_ == list(model.feature_names_in_) == list(X.columns)
    assert (model.n_features_in_, model.n_features_, model.objective_) == (3, 3, "regression")
    assert not hasattr(model.fit(X.to_numpy(), Y), "feature_names_in_")


def test_a_failed_fit_leaves_the_model_as_it_was():
    model = classifier().fit(X, CLASS)
    with pytest.raises(ValueError, match="weight"):
        model.fit(X, Y > 0, -WEIGHT)
    assert model.classes_.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("classes", "container"),
    [
        (["a", "b", "c"], list),
        (["a", "b", "c"], pd.Series),
        (["a", "b", "c"], pd.Categorical),
        (["a", "b", "c"], pl.Series),
        (["a", "b", "c"], pa.array),
        ([-5, 3, 2**60], lambda y: pd.Series(y, dtype="Int64")),
        ([-5, 3, 7], lambda y: np.array(y, object)),
        ([-1.0, 0.0, 4.0], np.array),
        (["1", 2, 3], list),
        (list(Colour), list),
        ([datetime.date(2020, 1, day) for day in (1, 2, 3)], list),
        (list(np.arange(3).astype("M8[D]")), np.array),
        ([False, True], pd.Series),
    ],
)
def test_labels_of_any_type(classes, container):
    numbers = CLASS % len(classes)
    y, y_valid = (container([classes[k] for k in part]) for part in (numbers, numbers[:50]))
    model = classifier().fit(X, y, eval_set=[(X[:50], y_valid)])
    plain = classifier().fit(X, numbers, eval_set=[(X[:50], numbers[:50])])
    assert list(model.classes_) == classes
    assert list(model.predict(X)) == [classes[k] for k in plain.predict(X)]
    assert model.evals_result_ == plain.evals_result_


def test_a_validation_set_may_lack_classes_but_not_add_any():
    y = np.array(["a", "b", "c"])[CLASS]
    model = classifier().fit(X, y, eval_set=[(X[y == "c"], y[y == "c"])])
    expected = log_loss(y[y == "c"], model.predict_proba(X[y == "c"]), labels=model.classes_)
    assert_allclose(model.best_score_["valid_0"]["multi_logloss"], expected)
    with pytest.raises(ValueError, match="'z' isn't among the model's classes"):
        model.fit(X, y, eval_set=[(X[:1], ["z"])])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a"] * 400, "two classes or more"),
        (["a", "b", None, "a"] * 100, "NaN in row 2"),
        (["a", "b", np.nan, "a"] * 100, "NaN in row 2"),
        (Y, "continuous"),
    ],
)
def test_bad_labels_are_explained(y, message):
    with pytest.raises(ValueError, match=message):
        classifier().fit(X, y)


def test_a_misaligned_label_gets_a_warning():
    with pytest.warns(UserWarning, match="another order") as caught:
        classifier().fit(X, pd.Series(CLASS).astype(str).sort_values())
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize("class_weight", ["balanced", {"a": 5.0, "c": 0.5}])
def test_class_weight_multiplies_sample_weight(class_weight):
    y = np.array(["a", "b", "c"])[CLASS]
    weight = compute_sample_weight(class_weight, y) * WEIGHT
    pair = [(X.copy(), y)]
    model = classifier(class_weight=class_weight)
    model.fit(
        X, y, WEIGHT, eval_set=pair, eval_sample_weight=[WEIGHT], eval_class_weight=[class_weight]
    )
    assert_allclose(model.predict_proba(X), classifier().fit(X, y, weight).predict_proba(X))
    expected = log_loss(y, model.predict_proba(X), sample_weight=weight)
    assert_allclose(model.best_score_["valid_0"]["multi_logloss"], expected)


def test_class_weight_for_a_class_that_isnt_there():
    with pytest.raises(ValueError, match="class_weight has '1'"):
        classifier(class_weight={"1": 3}).fit(X, CLASS)


def test_two_classes_with_an_output_each():
    model = classifier(objective="multiclass").fit(
        X, Y > 0, eval_set=(X, Y > 0), eval_metric="error"
    )
    assert model.predict_proba(X).shape == (400, 2)
    assert_array_equal(model.decision_function(X) > 0, model.predict(X))
    assert list(model.evals_result_["valid_0"]) == ["multi_error", "multi_logloss"]
    with pytest.raises(ValueError, match="one output, which tells two classes apart, but y has 3"):
        classifier(objective="binary").fit(X, CLASS)
    with pytest.raises(ValueError, match="doesn't predict classes"):
        classifier(objective="gaussian").fit(X, Y > 0)


def test_continued_training_keeps_the_classes():
    y = np.array(["a", "b", "c"])[CLASS]
    half = classifier(n_estimators=5).fit(X, y)
    whole = clone(half).fit(X, y, init_model=half)
    assert_array_equal(whole.predict_proba(X), classifier().fit(X, y).predict_proba(X))
    assert clone(half).fit(X[y > "a"], y[y > "a"], init_model=half).n_classes_ == 3


def test_each_form_of_validation_sets():
    first, second = (X[:50], Y[:50]), (X[50:], Y[50:])
    expected = regressor().fit(X, Y, eval_set=[first, second]).evals_result_
    assert regressor().fit(X, Y, eval_set=(first, second)).evals_result_ == expected
    model = regressor().fit(X, Y, eval_X=(first[0], second[0]), eval_y=(first[1], second[1]))
    assert model.evals_result_ == expected
    model.fit(X, Y, eval_X=first[0], eval_y=first[1], eval_names=["mine"])
    assert model.evals_result_ == {"mine": expected["valid_0"]}
    assert list(model.fit(X, Y, eval_set=[(X, Y), first]).evals_result_) == ["training", "valid_1"]
    with pytest.raises(ValueError, match="eval_sample_weight must be a list"):
        model.fit(X, Y, eval_set=[first], eval_sample_weight=WEIGHT[:50])
    with pytest.raises(TypeError, match="list of pairs"):
        model.fit(X, Y, eval_set=list(first))


@pytest.mark.parametrize(
    ("params", "eval_metric", "expected"),
    [
        ({}, "l1", ["l1", "l2"]),
        ({"objective": "rmse"}, None, ["rmse"]),
        ({"metric": "mape"}, ["l1", "mape"], ["l1", "mape"]),
        ({"metric": "None"}, "l1", ["l1"]),
        ({"eval_metric": lambda y, p: ("mine", 0, False)}, None, ["l2", "mine"]),
    ],
)
def test_eval_metric_adds_to_the_others(params, eval_metric, expected):
    model = regressor(**params).fit(X, Y, eval_set=(X, Y), eval_metric=eval_metric)
    assert list(model.evals_result_["training"]) == expected


def test_predict_passes_its_options_on():
    model = classifier().fit(X, Y > 0, init_score=WEIGHT)
    options = {"init_score": WEIGHT, "num_iteration": 4}
    raw = model.predict(X, raw_score=True, **options)
    assert_allclose(model.predict_proba(X, **options)[:, 1], 1 / (1 + np.exp(-raw)))
    assert_allclose(model.predict(X, pred_contrib=True, **options).sum(axis=1), raw)
    assert_array_equal(model.decision_function(X, **options), raw)
    assert model.predict(X, pred_leaf=True, num_iteration=4).shape == (400, 4)


def held_out_rows(model, y, **fit):
    """Fit, and return the numbers of the rows that were validated on."""
    seen = []

    def note(env):
        seen.append(env.model._session.valid_sets["validation"].get_extra("row").astype(int))

    model.fit(X, y, extra={"row": np.arange(400)}, callbacks=[note], **fit)
    return seen[0]


def test_validation_fraction_stops_early_on_rows_that_training_never_sees(capsys):
    model = regressor(n_estimators=500, validation_fraction=0.25)
    held = held_out_rows(model, Y, sample_weight=WEIGHT)
    kept = np.setdiff1d(np.arange(400), held)
    assert len(held) == 100
    assert len(model.evals_result_["validation"]["l2"]) == model.best_iteration_ + 10 < 500
    by_hand = regressor(n_estimators=model.best_iteration_).fit(X.iloc[kept], Y[kept], WEIGHT[kept])
    assert_array_equal(model.predict(X), by_hand.predict(X))
    assert capsys.readouterr().out == ""
    assert set(held_out_rows(model.set_params(random_state=1), Y)) != set(held)


def test_patience_comes_from_a_parameter_or_a_callback():
    model = regressor(n_estimators=500, validation_fraction=0.25)
    for patience, fitted in [
        (3, clone(model).set_params(n_iter_no_change=3).fit(X, Y)),
        (30, model.fit(X, Y, callbacks=[bj.early_stopping(30, verbose=False)])),
    ]:
        assert len(fitted.evals_result_["validation"]["l2"]) == fitted.best_iteration_ + patience
    with pytest.raises(ValueError, match="needs validation_fraction"):
        regressor(early_stopping_rounds=5).fit(X, Y)
    with pytest.raises(ValueError, match="between 0 and 1"):
        regressor(validation_fraction=20).fit(X, Y)


def test_the_held_out_rows_are_stratified_or_whole_groups():
    y = np.repeat([0, 1, 2], [379, 20, 1])
    held = held_out_rows(classifier(validation_fraction=0.2), y)
    assert np.bincount(y[held]).tolist() == [76, 4]
    held = held_out_rows(bj.BoostJITRanker(validation_fraction=0.2), CLASS, group=[10] * 40)
    assert np.unique(held // 10, return_counts=True)[1].tolist() == [10] * 8


def test_ranker():
    model = bj.BoostJITRanker(n_estimators=10, label_gain=[0, 1, 2])
    sets = {"eval_set": [(X[300:], CLASS[300:])], "eval_group": [[20] * 5]}
    model.fit(X[:300], CLASS[:300], group=[20] * 15, eval_at=[20], **sets)
    expected = ndcg_score(CLASS[300:].reshape(5, 20), model.predict(X[300:]).reshape(5, 20))
    assert_allclose(model.best_score_["valid_0"]["ndcg@20"], expected, atol=0.01)  # ties differ
    assert expected > 0.9
    with pytest.raises(ValueError, match="group="):
        model.fit(X, CLASS)
    with pytest.raises(ValueError, match="eval_group"):
        model.fit(X, CLASS, group=[400], eval_set=sets["eval_set"])


def test_a_masked_class_label_is_missing():
    label = np.ma.masked_equal(np.arange(60) % 3, 2)
    with pytest.raises(ValueError, match="label is NaN in row 2"):
        bj.BoostJITClassifier().fit(np.arange(60.0)[:, None], label)
