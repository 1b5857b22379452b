"""Leaf values and split gains against the objective that they come from."""

import naive
import numpy as np
import pytest

from boostjit._jit.decorators import compile_lazily
from boostjit.params import Settings
from boostjit.tree.histogram.cells import Sums, unpacked_layout
from boostjit.tree.params import make_tree_params
from boostjit.tree.records import GROWING_NODE, NONE, SPLIT
from boostjit.tree.split import gain, proxy

UNIT = 2.0**-10
SCALE = unpacked_layout(UNIT, UNIT)
# G = 2 and H = 60 in the node, and G = 12 and H = 20 on the left, so the right value is higher.
NODE = Sums(grad=2 << 10, hess=60 << 10, count=100)
LEFT = Sums(grad=12 << 10, hess=20 << 10, count=30)
FEATURE = 5
PENALTIES = [
    {},
    {"lambda_l2": 5.0},
    {"lambda_l1": 3.0},
    {"lambda_l1": 11.0, "lambda_l2": 1.0},
    {"max_delta_step": 0.3},
]


@compile_lazily
def evaluate(best, node, feature, direction, left, params, scale):
    """Return the node's value, whether the split was taken, and whether its bound allowed it."""
    context = gain.make_split_context(node, params, scale)
    is_taken = gain.try_split(best, context, feature, direction, left, params.l2)
    bound = proxy.make_gain_bound(context)
    is_within_bound = proxy.may_reach(proxy.min_proxy_gain(best.gain, bound), left, bound)
    return gain.node_value(node, params, scale), is_taken, is_within_bound


def try_split(options, *, best=None, feature=FEATURE, direction=0):
    """Try LEFT on NODE. Return the best split, and the three results of `evaluate`."""
    params = make_tree_params(Settings(**options), NODE.count)
    node = np.zeros(1, GROWING_NODE)[0]
    node["grad"], node["hess"], node["count"] = NODE
    node["min_value"] = -params.max_step
    node["max_value"] = params.max_step
    if best is None:
        best = np.zeros(1, SPLIT)[0]
        best["feature"] = NONE
    return best, *evaluate(best, node, feature, direction, LEFT, params, SCALE)


@pytest.mark.parametrize("options", PENALTIES, ids=str)
def test_the_gain_is_twice_the_reduction_in_the_objective(options):
    best, value, is_taken, is_within_bound = try_split(options)
    reference = naive.Options(**options)
    children = naive.objective(12, 20, reference) + naive.objective(-10, 40, reference)
    assert is_taken
    assert is_within_bound
    assert value == pytest.approx(naive.leaf_value(2, 60, reference))
    assert best["gain"] == pytest.approx(2 * (naive.objective(2, 60, reference) - children))
    assert (best["left_grad"], best["left_hess"], best["left_count"]) == LEFT


@pytest.mark.parametrize(
    ("options", "direction", "is_allowed"),
    [
        ({"min_data_in_leaf": 30}, 0, True),
        ({"min_data_in_leaf": 31}, 0, False),
        ({"min_sum_hessian_in_leaf": 20.0}, 0, True),
        ({"min_sum_hessian_in_leaf": 20.1}, 0, False),
        ({}, 1, True),
        ({}, -1, False),
    ],
    ids=str,
)
def test_limits_and_monotone_directions_forbid_a_split(options, direction, is_allowed):
    best, _, is_taken, _ = try_split(options, direction=direction)
    assert is_taken == is_allowed
    assert best["feature"] == (FEATURE if is_allowed else NONE)


@pytest.mark.parametrize("feature", [FEATURE - 1, FEATURE, FEATURE + 1])
def test_of_equal_gains_the_lowest_feature_wins(feature):
    best, *_ = try_split({})
    _, _, is_taken, _ = try_split({}, best=best, feature=feature)
    assert is_taken == (feature < FEATURE)
