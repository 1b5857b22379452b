"""The sections of a LightGBM file, as other readers need them and as old versions wrote them."""

import re

import lightgbm as lgb
import numpy as np
import pytest
import tables

import boostjit as bj

X, Y = tables.mixed_frame(500)


def test_tree_sizes_are_the_bytes_of_each_block():
    table = X.rename(columns={"a": "größe"})
    content = bj.train({}, bj.Dataset(table, Y), 3).to_lightgbm().encode()
    starts = [found.start() for found in re.finditer(rb"(?m)^(Tree=|end of trees)", content)]
    sizes = re.search(rb"tree_sizes=(.*)", content)[1].split()
    assert list(map(int, sizes)) == np.diff(starts).tolist()


@pytest.mark.parametrize("objective", ["regression", "binary", "multiclass"])
def test_lleaves_opens_an_export(objective, tmp_path):
    lleaves = pytest.importorskip("lleaves")
    y = tables.labels_for(objective, Y)
    model = bj.train({"objective": objective}, bj.Dataset(X, y), 3)
    model.to_lightgbm(tmp_path / "model.txt")
    opened = lleaves.Model(tmp_path / "model.txt")
    assert (opened.num_trees(), opened.num_feature()) == (model.num_trees(), X.shape[1])
    forest = lleaves.compiler.ast.parse_to_ast(tmp_path / "model.txt")
    assert len(forest.trees) == model.num_trees()


def version_2_trees():
    """Return a LightGBM model, and its header and trees as early releases wrote them."""
    table, y = tables.numbers(300)
    peer = lgb.train({"objective": "cross_entropy", "verbose": -1}, lgb.Dataset(table, y > 0), 3)
    text = peer.model_to_string().partition("end of trees")[0]
    text = text.replace("version=v4", "version=v2").replace("=cross_entropy", "=xentropy")
    return peer, re.sub(r"(leaf_weight|internal_weight|is_linear)=.*\n", "", text)


@pytest.mark.parametrize(
    "footer", ["", "\nfeature importances:\nColumn_0=3\n\npandas_categorical:null\n"]
)
def test_an_early_version_2_file_opens(footer):
    peer, trees = version_2_trees()
    table, _ = tables.numbers(50)
    model = bj.Booster(model_str=trees + footer)
    np.testing.assert_allclose(model.predict(table), peer.predict(table), atol=1e-9)


def test_an_early_version_2_file_that_is_cut_short_is_refused():
    _, trees = version_2_trees()
    line_ends = [found.end() for found in re.finditer("\n", trees.rstrip())]
    for length in [*line_ends, len(trees.rstrip()) - 1]:
        with pytest.raises(ValueError, match="cut short"):
            bj.Booster(model_str=trees[:length])
