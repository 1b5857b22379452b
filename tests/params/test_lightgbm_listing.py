"""Training with the parameters that LightGBM lists for a model file."""

import lightgbm as lgb
import numpy as np
import pytest

import boostjit as bj
from boostjit.config import parse_config

X = np.random.default_rng(0).normal(size=(200, 3))
AMOUNT = np.exp(X[:, 0])
CLASSES = np.digitize(X[:, 0], [-0.5, 0.5])
REGRESSIONS = ["l2", "l1", "huber", "fair", "mape", "quantile", "poisson", "gamma", "tweedie"]
LABELS = dict.fromkeys(REGRESSIONS, AMOUNT) | {
    "binary": X[:, 0] > 0,
    "cross_entropy": AMOUNT / (1 + AMOUNT),
    "multiclass": CLASSES,
    "multiclassova": CLASSES,
    "lambdarank": CLASSES,
}


def dataset(library, objective):
    return library.Dataset(X, LABELS[objective], group=[20] * 10)


def listing(params):
    model = lgb.train(params, dataset(lgb, params["objective"]), 2)
    return lgb.Booster(model_str=model.model_to_string()).params


def given(objective, **others):
    num_class = 3 if objective.startswith("multiclass") else 1
    params = {"objective": objective, "num_class": num_class, "verbose": -1, "num_threads": 1}
    return params | others


@pytest.mark.parametrize("objective", LABELS)
def test_the_listing_trains_the_same_model_as_the_given_parameters(objective):
    params = given(objective, lambda_l1=0.25)
    data = dataset(bj, objective)
    model = bj.train(listing(params), data, valid_sets=[data])
    np.testing.assert_array_equal(model.predict(X), bj.train(params, data, 2).predict(X))


@pytest.mark.parametrize("objective", LABELS)
def test_values_for_other_objectives_in_a_listing_are_ignored(objective):
    values = {"alpha": 0.3, "fair_c": 2, "tweedie_variance_power": 1.2, "scale_pos_weight": 3}
    config = parse_config(listing(given(objective, **values)))
    assert config.settings.lambda_l1 == 0
    for name, value in values.items():
        assert config.objective.params.get(name, value) == value


def test_the_listing_of_a_custom_objective_needs_the_function():
    def l2(preds, data):
        return preds - data.get_label(), np.ones_like(preds)

    model = lgb.train(given("l2") | {"objective": l2}, dataset(lgb, "l2"), 2)
    params = lgb.Booster(model_str=model.model_to_string()).params
    with pytest.raises(ValueError, match="no function was given"):
        bj.train(params, dataset(bj, "l2"))
    expected = bj.train({"objective": l2}, dataset(bj, "l2"), 2).predict(X)
    np.testing.assert_array_equal(bj.train(params, dataset(bj, "l2"), fobj=l2).predict(X), expected)
