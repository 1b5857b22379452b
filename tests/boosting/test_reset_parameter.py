"""Changing parameters between rounds, where a name may belong to the objective."""

import numpy as np
import pytest

import boostjit as bj

X = np.random.default_rng(0).normal(size=(300, 3))
Y = 2 * X[:, 0] + X[:, 1] ** 2
QUANTILE = {"objective": "quantile", "alpha": 0.2}


def trained(params, changes=None):
    model = bj.Booster(params, bj.Dataset(X, Y))
    if changes:
        model.reset_parameter(changes)
    for _ in range(4):
        model.update()
    return model


@pytest.mark.parametrize(
    ("params", "changes"),
    [
        (QUANTILE, {"alpha": 0.8}),
        (QUANTILE, {"quantile_alpha": 0.8}),
        ({"objective": "fair"}, {"fair_c": 2}),
        ({"metric": "quantile"}, {"alpha": 0.5}),
    ],
)
def test_a_parameter_of_the_objective_cannot_change(params, changes):
    model = bj.Booster(params, bj.Dataset(X, Y))
    with pytest.raises(ValueError, match=r"can't change|set the same parameter"):
        model.reset_parameter(changes)
    assert model.params == params


@pytest.mark.parametrize(
    ("params", "changes", "same_as"),
    [
        (QUANTILE, QUANTILE | {"eta": 0.5}, QUANTILE | {"eta": 0.5}),
        ({"objective": "fair", "fair_c": 2}, {"fair_c": 2}, {"objective": "fair", "fair_c": 2}),
        ({"min_split_gain": 1}, {"gamma": 50}, {"gamma": 50}),
        ({"gamma": 1}, {"min_split_gain": 50}, {"min_split_gain": 50}),
        ({"boosting": "goss", "eta": 1}, {"boosting": "gbdt"}, {"boosting": "gbdt", "eta": 1}),
    ],
)
def test_a_change_before_the_first_round_is_as_if_given_at_the_start(params, changes, same_as):
    model = trained(params, changes)
    assert model.params == same_as
    np.testing.assert_array_equal(model.predict(X), trained(same_as).predict(X))
