"""ONNX Runtime predicts as boostjit does, for every kind of tree, link and forest."""

import time
from dataclasses import replace

import numpy as np
import onnx
import onnx.reference
import pytest
import tables
from onnx_models import assert_close, check_export, feeds_for, open_session, with_hard_rows

import boostjit as bj
from boostjit.boosting.model import state_of
from boostjit.objectives.links import JOINT_LINKS, PUBLIC_LINKS, scaled_logit
from boostjit.tree.tree import LEAF, LinearLeaves, Tree

X, Y = tables.mixed_frame(600)
FOREST = {"boosting": "rf", "subsample": 0.6, "bagging_freq": 1}


def train(params=None, label=Y, rounds=5, **per_row):
    return bj.train(params or {}, bj.Dataset(X, label, **per_row), rounds)


def edited(model, **changes):
    state = state_of(model)
    state.forest = replace(state.forest, **changes)
    return model


def three_outputs():
    return train({"objective": "multiclass"}, tables.labels_for("multiclass", Y), 3)


def test_rows_at_thresholds_and_with_unusual_values():
    model = train({"min_data_per_group": 5, "min_data": 5})
    check_export(model, with_hard_rows(model, X))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("params", "label"),
    [
        ({"objective": "binary"}, Y > 0),
        ({"objective": "poisson"}, np.round(np.exp(Y / 3))),
        ({"objective": "multiclassova"}, tables.labels_for("multiclass", Y)),
        ({"objective": "multi_quantile"}, Y),
        ({"objective": "gaussian"}, Y),
        ({"objective": "ordinal"}, np.digitize(Y, [-1, 0, 1, 2])),
        ({"objective": "ordinal"}, Y > 0),
        ({"objective": "student_t"}, Y),
        ({"objective": "gaussian", "multi_strategy": "multi_output_tree"}, Y),
        ({"objective": "binary", "sigmoid": 2.5}, Y > 0),
        ({"objective": "cross_entropy_lambda"}, Y > 0),
        ({"reg_sqrt": True}, Y),
        ({"zero_as_missing": True}, Y),
        ({"use_missing": False}, Y),
        ({"boosting": "dart"}, Y),
        ({**FOREST, "objective": "multiclass"}, tables.labels_for("multiclass", Y)),
        ({"linear_tree": True}, Y),
        ({"linear_tree": True, "zero_as_missing": True, "categorical_encoding": "target"}, Y),
        ({"linear_tree": True, "objective": "multiclass"}, tables.labels_for("multiclass", Y)),
        ({"preset": "accurate"}, Y),
        ({"preset": "accurate", "objective": "gaussian"}, Y),
    ],
    ids=lambda value: "-".join(map(str, value.values())) if isinstance(value, dict) else "",
)
def test_objectives_kinds_of_model_and_the_preset(params, label):
    model = train(params, label, 10)
    check_export(model, with_hard_rows(model, X))


LINK_NAMES = sorted({*PUBLIC_LINKS, *JOINT_LINKS, "sqrt", scaled_logit(2.5)})
MIXED_LINKS = [("identity", "log", "identity"), ("softplus", "softplus", "tanh")]


@pytest.mark.slow
@pytest.mark.parametrize("link", [(name,) * 3 for name in LINK_NAMES] + MIXED_LINKS, ids="-".join)
def test_each_link_is_exact_far_into_its_tails(link):
    model = three_outputs()
    for intercept in ([0, 0, 0], [-40, -11.5, -30], [40, 3, -11.5], [-600, 600, 2]):
        check_export(edited(model, link=link, intercept=np.array(intercept, float)), X[:40])


def test_labels_too_small_for_a_float32():
    model = train()
    forest = state_of(model).forest
    trees = [tree.scaled(1e-60) for tree in forest.trees]
    check_export(edited(model, trees=trees, intercept=forest.intercept * 1e-60), X)


def test_a_model_without_trees_or_without_splits():
    check_export(edited(train(), trees=[]), X)
    check_export(edited(three_outputs(), trees=[]), X)
    with pytest.warns(UserWarning, match="No split was possible"):
        model = train({"min_gain_to_split": 1e9})
    check_export(model, X)


def test_single_leaves_among_other_trees():
    model = three_outputs()
    trees = state_of(model).forest.trees
    constants = [Tree.constant(value) for value in (0.5, -2.0, 7.0)]
    check_export(edited(model, trees=[*trees[:3], *constants, *trees[3:]]), X)


def with_linear_leaves(tree, rng):
    """Give each leaf a random linear model of up to three numeric features."""
    sizes = np.where(tree.nodes["left"] == LEAF, rng.integers(4, size=len(tree.nodes)), 0)
    features = np.concatenate([rng.permutation([0, 1, 2])[:size] for size in sizes])
    constants, coefficients = rng.normal(size=len(sizes)), rng.normal(size=len(features))
    linear = LinearLeaves(constants, np.cumsum([0, *sizes]), features, coefficients)
    return tree._replace(linear=linear)


@pytest.mark.slow
@pytest.mark.parametrize("num_outputs", [1, 3])
def test_linear_leaves_among_constant_ones(num_outputs):
    rng = np.random.default_rng(0)
    model = train() if num_outputs == 1 else three_outputs()
    plain = state_of(model).forest.trees
    single_leaves = [Tree.constant(0.5)] * 12
    assert {0, 1, 2} <= set(state_of(model).forest.packed().features)  # as prediction requires
    linear = [with_linear_leaves(tree, rng) for tree in plain * 12 + single_leaves]
    edited(model, trees=plain + linear)
    check_export(model, with_hard_rows(model, X))


def test_no_root_has_children_of_equal_numbers():
    """Older versions of ONNX Runtime would take such a root for a leaf."""
    (node,) = (
        each for each in train({"num_leaves": 3}).to_onnx().graph.node if "Tree" in each.op_type
    )
    lists = {attribute.name: np.array(attribute.ints) for attribute in node.attribute}
    roots = lists["tree_roots"]
    assert (lists["nodes_truenodeids"][roots] != lists["nodes_falsenodeids"][roots]).all()


def test_a_split_that_sends_no_category_left():
    model = bj.train({}, bj.Dataset(X[["city"]], Y), 2)
    trees = []
    for tree, missing_left in zip(state_of(model).forest.trees, (False, True), strict=True):
        nodes = tree.nodes.copy()
        nodes["num_categories"] = nodes["first_category"] = 0
        nodes["missing_left"] = missing_left
        trees.append(Tree(nodes, tree.categories[:0]))
    check_export(edited(model, trees=trees), with_hard_rows(model, X[["city"]]))


@pytest.mark.parametrize("params", [{}, pytest.param(FOREST, marks=pytest.mark.slow)])
def test_the_export_stops_at_the_best_iteration(params):
    model = train(params, rounds=6)
    all_rounds = model.predict(X)
    model.best_iteration = 2
    assert not np.allclose(model.predict(X), all_rounds)
    check_export(model, X)


@pytest.mark.parametrize("num_outputs", [1, 3])
def test_the_offset_is_an_optional_input(num_outputs):
    model = edited(train() if num_outputs == 1 else three_outputs(), uses_offset=True)
    offset = np.random.default_rng(0).normal(size=(len(X), num_outputs)).squeeze()
    with pytest.warns(UserWarning, match="optional input 'init_score'"):
        exported = model.to_onnx()
    onnx.checker.check_model(exported, full_check=True)
    session = open_session(exported)
    assert [each.name for each in session.get_inputs()] == list(X)

    feeds = feeds_for(session, X)
    assert_close(session.run(None, feeds)[0], model.predict(X, init_score=0 * offset))
    with_offset = session.run(None, feeds | {"init_score": offset})[0]
    assert_close(with_offset, model.predict(X, init_score=offset))


@pytest.mark.slow
def test_the_reference_implementation_of_onnx_agrees():
    model = train({"objective": "binary"}, Y > 0)
    exported = model.to_onnx()
    rows = with_hard_rows(model, X[:30])
    feeds = feeds_for(open_session(exported), rows)
    actual = onnx.reference.ReferenceEvaluator(exported).run(None, feeds)[0]
    assert_close(actual, model.predict(rows))


@pytest.mark.slow
def test_a_large_model_is_exported_quickly_and_compactly():
    model = bj.train({"min_data": 2, "min_data_per_group": 5}, bj.Dataset(X, Y), 50)
    edited(model, trees=state_of(model).forest.trees * 100)
    start = time.process_time()
    exported = model.to_onnx()
    assert time.process_time() - start < 5
    num_leaves = sum(tree.num_leaves for tree in state_of(model).forest.trees)
    assert exported.ByteSize() < 60 * num_leaves
    session = open_session(exported)
    assert_close(session.run(None, feeds_for(session, X))[0], model.predict(X))
