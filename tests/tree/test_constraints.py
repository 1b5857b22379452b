"""Monotone and interaction constraints, as a user sees them."""

import lightgbm
import numpy as np
import pytest
import tables

import boostjit as bj


def responses(model, X, column, values):
    return np.array(
        [model.predict(X.assign(**{column: value}), raw_score=True) for value in values]
    )


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"objective": "binary", "learning_rate": 1.0, "max_delta_step": 3},
        {"objective": "quantile", "alpha": 0.2, "learning_rate": 0.5},
        {"objective": "l1", "subsample": 0.5, "lambda_l2": 3, "grow_policy": "levelwise"},
        {"leaf_step": "search", "boosting": "goss", "learning_rate": 0.5, "reg_alpha": 1},
        {"objective": "multi_quantile"},
    ],
    ids=str,
)
def test_monotone_constraints_hold_against_the_data(params):
    X, y = tables.mixed_frame()
    directions = {"a": 1, "b": -1, "is 2": -1}
    data = bj.Dataset(X, tables.labels_for(params.get("objective"), y))
    model = bj.train(params | {"monotone_constraints": directions}, data, 20)
    assert any("is 2" in bundle and len(bundle) > 1 for bundle in data.bundles)
    assert model.feature_importance()[0] > 0
    for column, direction in directions.items():
        steps = np.diff(responses(model, X[:150], column, np.linspace(-3, 3, 25)), axis=0)
        assert (direction * steps >= 0).all()


def test_a_monotone_model_is_as_good_as_lightgbms():
    (X, y), (X_test, y_test) = tables.numbers(5000), tables.numbers(5000, seed=1)
    params = {"monotone_constraints": [1, 1, 0, 0, 0, -1], "verbose": -1, "num_threads": 1}
    ours, theirs = (
        np.mean((library.train(params, library.Dataset(X, y)).predict(X_test) - y_test) ** 2)
        for library in (bj, lightgbm)
    )
    assert ours < 1.03 * theirs


@pytest.mark.parametrize("spelling", ["1,0,-1,0,0,0", "(1,0,-1,0,0,0)", {0: 1, "Column_2": -1}])
def test_directions_can_be_given_in_several_ways(spelling):
    X, y = tables.numbers()
    expected, given = (
        bj.train({"mc": each}, bj.Dataset(X, y), 3).predict(X)
        for each in ([1, 0, -1, 0, 0, 0], spelling)
    )
    np.testing.assert_array_equal(given, expected)


def branches(node, above=frozenset()):
    if "leaf_value" in node:
        return {above}
    below = above | {node["split_feature"]}
    return branches(node["left_child"], below) | branches(node["right_child"], below)


@pytest.mark.parametrize("sets", [[["a", "b"], ["b", "city", "is 2"]], "[0,1],[1,3,7]"])
def test_a_branch_uses_the_features_of_one_set(sets):
    model = bj.train({"interaction_constraints": sets}, bj.Dataset(*tables.mixed_frame()), 30)
    found = set().union(*(branches(t["tree_structure"]) for t in model.dump_model()["tree_info"]))
    assert all(branch <= {0, 1} or branch <= {1, 3, 7} for branch in found)
    assert {frozenset({0, 1}), frozenset({1, 3, 7})} <= found


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"monotone_constraints": [1, 0]}, "2 values for 8 features"),
        ({"monotone_constraints": {"city": 1}}, "'city' is categorical"),
        ({"monotone_constraints": {"nope": 1}}, "'nope'"),
        ({"monotone_constraints": [2] * 8}, "-1, 0 or 1"),
        ({"interaction_constraints": ["a", "b"]}, "list of lists"),
        ({"interaction_constraints": [[0, 99]]}, "99"),
    ],
)
def test_bad_constraints_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        bj.train(params, bj.Dataset(*tables.mixed_frame(200)), 1)
