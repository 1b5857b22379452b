import lightgbm
import naive
import numpy as np
import pytest
import tables

import boostjit as bj

X, Y = tables.mixed_frame()


def test_contributions_are_shapley_values_by_their_definition():
    table, y = tables.numbers(500, 4)
    table[::6, 1], table[:, 3] = np.nan, np.digitize(table[:, 3], [-1, 0, 1])
    model = bj.train({"min_data": 4}, bj.Dataset(table, y, categorical_feature=[3]), 3)
    trees = [tree["tree_structure"] for tree in model.dump_model()["tree_info"]]
    expected = [naive.shapley_values(trees, row) for row in table[:12]]
    np.testing.assert_allclose(model.predict(table[:12], pred_contrib=True), expected, atol=1e-12)


@pytest.mark.parametrize("objective", ["regression", "binary", "multiclass"])
def test_explanations_equal_lightgbms_on_the_same_model(objective):
    params = {"objective": objective, "num_leaves": 90, "min_data": 3}
    model = bj.train(params, bj.Dataset(X, tables.labels_for(objective, Y)), 6)
    peer, rows = lightgbm.Booster(model_str=model.to_lightgbm()), X[:300]
    for option in ("pred_contrib", "pred_leaf"):
        for rounds in ({}, {"start_iteration": 2, "num_iteration": 3}):
            ours, theirs = (
                each.predict(rows, **rounds, **{option: True}) for each in (model, peer)
            )
            np.testing.assert_allclose(ours, theirs, atol=1e-10)
    for kind in ("split", "gain"):
        np.testing.assert_allclose(
            model.feature_importance(kind), peer.feature_importance(kind), 1e-6
        )


def test_contributions_add_up_in_a_very_deep_tree():
    table = np.tri(120)
    params = {"num_leaves": 120, "min_data": 1, "min_data_in_bin": 1, "boost_from_average": False}
    model = bj.train(params, bj.Dataset(table, (-1.15) ** np.arange(120) / 1e6), 1)
    assert model.trees_to_dataframe()["node_depth"].max() > 60
    total = model.predict(table, pred_contrib=True).sum(axis=1)
    np.testing.assert_allclose(total, model.predict(table), atol=1e-12)


def test_sparse_rows_get_sparse_contributions():
    table, y = tables.one_hot()
    model = bj.train({}, bj.Dataset(table, y), 3)
    expected = model.predict(table.toarray(), pred_contrib=True)
    np.testing.assert_array_equal(model.predict(table, pred_contrib=True).toarray(), expected)


def test_the_table_of_nodes_is_lightgbms():
    table, y = tables.numbers()
    model = bj.train({}, bj.Dataset(table, y), 3)
    ours = model.trees_to_dataframe()
    theirs = lightgbm.Booster(model_str=model.to_lightgbm()).trees_to_dataframe()
    assert list(ours) == list(theirs)
    for column in ours:
        if ours[column].dtype.kind == "f":
            np.testing.assert_allclose(ours[column], theirs[column].astype(float), 1e-5, 1e-9)
        else:
            assert ours[column].fillna("").tolist() == theirs[column].fillna("").tolist()
