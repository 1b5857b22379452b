"""`alpha`, which is a loss's parameter in LightGBM and the L1 penalty in XGBoost."""

import numpy as np
import pytest
import xgboost

import boostjit as bj
from boostjit.config import parse_config

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(1000, 3))
Y = 2 * X[:, 0] + RANDOM.normal(size=1000)
XGBOOST_QUANTILE = {"objective": "reg:quantileerror", "quantile_alpha": 0.9, "alpha": 0.1}


def predictions(params, rounds=5):
    return bj.train(params, bj.Dataset(X, Y), rounds).predict(X)


@pytest.mark.parametrize("order", [1, -1])
def test_beside_xgboosts_quantile_it_is_the_penalty(order):
    params = dict(list(XGBOOST_QUANTILE.items())[::order])
    ours = predictions(params, 50)
    spelt_out = {"objective": "quantile", "alpha": 0.9, "lambda_l1": 0.1}
    np.testing.assert_array_equal(ours, predictions(spelt_out, 50))
    assert (ours > Y).mean() == pytest.approx(0.9, abs=0.04)

    # XGBoost reads it as the penalty too. How fast it nears the quantile depends on its version.
    data = xgboost.DMatrix(X, Y)
    as_penalty = {"objective": "reg:quantileerror", "quantile_alpha": 0.9, "reg_alpha": 0.1}
    theirs = [xgboost.train(each | {"nthread": 1}, data, 20) for each in (params, as_penalty)]
    np.testing.assert_array_equal(*(model.predict(data) for model in theirs))


def test_refit_keeps_xgboosts_two_alphas_apart():
    model = bj.train(XGBOOST_QUANTILE, bj.Dataset(X, Y), 2)
    for change in ({"alpha": 0.2}, {"quantile_alpha": 0.5}):
        assert model.refit(X, Y, **change).params == XGBOOST_QUANTILE | change


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "quantile", "alpha": 0.1, "quantile_alpha": 0.9},
        {"objective": "binary", "is_unbalance": True, "unbalance": False},
        {"alpha": 0.5, "reg_alpha": 1},
        {"alpha": 0.5, "lambda_l1": 0},
        {"objective": "reg:squarederror", "alpha": 0.9, "reg_alpha": 1},
        XGBOOST_QUANTILE | {"reg_alpha": 1},
        {"gamma": 1, "min_split_gain": 2},
        {"categorical_feature": np.array([0, 1]), "cat_feature": np.array([0, 2])},
    ],
)
def test_aliases_with_different_values_are_an_error(params):
    with pytest.raises(ValueError, match="set the same parameter"):
        parse_config(params)


def test_aliases_with_one_value_are_accepted():
    config = parse_config({"objective": "quantile", "alpha": "0.1", "quantile_alpha": 0.1})
    assert (config.objective.params, config.settings.lambda_l1) == ({"alpha": 0.1}, 0)


@pytest.mark.parametrize("objective", ["huber", "focal", "reg:squarederror"])
@pytest.mark.parametrize("value", [0.25, 0.9])
def test_a_quantile_for_another_objective_is_an_error(objective, value):
    with pytest.raises(ValueError, match="'quantile_alpha'"):
        parse_config({"objective": objective, "quantile_alpha": value})


@pytest.mark.parametrize(
    "others",
    [{}, {"objective": "regression", "verbose": -1}, {"num_leaves": 7, "subsample": 0.8}],
)
def test_a_leftover_is_the_penalty_with_a_warning(others):
    with pytest.warns(UserWarning, match="alpha=0.9 is the L1 penalty here") as caught:
        ours = predictions(others | {"alpha": 0.9})
    assert len(caught) == 1
    np.testing.assert_array_equal(ours, predictions(others | {"lambda_l1": 0.9}))


def test_estimators_and_functions_get_that_warning_too():
    def l2(preds, data):
        return preds - data.get_label(), np.ones_like(preds)

    with pytest.warns(UserWarning, match="L1 penalty"):
        bj.BoostJITRegressor(alpha=0.9, colsample_bytree=0.8, n_estimators=1).fit(X, Y)
    with pytest.warns(UserWarning, match="L1 penalty"):
        predictions({"objective": l2, "alpha": 0.9})


@pytest.mark.parametrize(
    ("params", "lambda_l1"),
    [
        ({"alpha": 0.9, "objective": "reg:squarederror"}, 0.9),
        ({"alpha": 0.9, "eta": 0.3}, 0.9),
        ({"alpha": 0.9, "lambda": 1}, 0.9),
        ({"alpha": 0.9, "subsample": 0.8, "max_depth": 3}, 0.9),
        ({"alpha": 0.5, "reg_alpha": 0.5}, 0.5),
        ({"alpha": 0}, 0),
        ({"alpha": 0.9, "lambda_l1": 2}, 2),
        ({"alpha": 0.3, "metric": "quantile"}, 0),
        ({"alpha": 0.3, "objective": "huber"}, 0),
        ({"alpha": 0.3, "objective": "reg:quantileerror"}, 0),
    ],
)
def test_where_its_meaning_is_clear_there_is_no_warning(params, lambda_l1):
    assert parse_config(params).settings.lambda_l1 == lambda_l1


def test_a_dataset_is_constructed_with_a_quantile_and_a_penalty():
    params = {"objective": "quantile", "alpha": 0.1, "lambda_l1": 1}
    data = bj.Dataset(X, Y, params=params).construct()
    np.testing.assert_array_equal(bj.train({}, data, 5).predict(X), predictions(params))


def test_a_keyword_cannot_override_a_nested_parameter_of_the_objective():
    model = bj.BoostJITRegressor(objective="quantile", alpha=0.9)
    with pytest.raises(ValueError, match=r"alpha=0\.9 and objective__alpha=0\.1 set the same"):
        model.set_params(objective__alpha=0.1)


@pytest.mark.parametrize(("metric", "stays"), [("l1", False), ("quantile", True)])
def test_it_leaves_with_its_objective_unless_a_metric_reads_it(metric, stays):
    model = bj.train({"objective": "quantile", "alpha": 0.2, "metric": metric}, bj.Dataset(X, Y), 2)
    plain = bj.Booster(model_str=model.model_to_string())
    plain.params = {}
    refitted = model.refit(X, Y, objective="l2")
    assert ("alpha" in refitted.params) == stays
    np.testing.assert_array_equal(refitted.predict(X), plain.refit(X, Y, objective="l2").predict(X))
