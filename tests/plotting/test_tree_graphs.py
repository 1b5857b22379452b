"""`create_tree_digraph`, the histogram of thresholds, and trees with linear leaves."""

import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import tables
from forests import with_linear_leaves

import boostjit as bj

X, Y = tables.mixed_frame(600)


@pytest.fixture(scope="module")
def model():
    return bj.train({"num_leaves": 6, "min_data_per_group": 10}, bj.Dataset(X, Y), 5)


def test_the_graph_has_the_trees_edges_and_the_examples_path(model):
    graph = bj.create_tree_digraph(model, 1, example_case=X[:1], graph_attr={"dpi": "50"})
    assert graph.graph_attr == {"rankdir": "LR", "dpi": "50"}
    nodes = model.trees_to_dataframe().query("tree_index == 1 and node_depth > 1")
    names = nodes[["parent_index", "node_index"]].replace(
        {"1-S": "split", "1-L": "leaf"}, regex=True
    )
    edges = re.findall(r"(\w+) -> (\w+)(.*)", graph.source)
    assert {edge[:2] for edge in edges} == set(names.itertuples(index=False, name=None))
    path = {parent: child for parent, child, style in edges if "penwidth" in style}
    node = "split0"
    while node in path:
        node = path.pop(node)
    assert (node, path) == (f"leaf{model.predict(X[:1], pred_leaf=True)[0, 1]}", {})


def test_the_listed_categories_are_limited():
    model = bj.train({"num_leaves": 2}, bj.Dataset(X[["city"]], Y), 1)
    source = bj.create_tree_digraph(model, max_category_values=1).source
    assert re.search(r"city in \{c\d+, \d+ more\}", source)


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz isn't installed.")
@pytest.mark.parametrize("name", ['<b>"a"</b>', "a\\", "\\N &lt; \\n", 'a\\"b'])
def test_a_users_text_stays_text(name):
    model = bj.train({"num_leaves": 2}, bj.Dataset(pd.DataFrame({name: Y > 0}), Y), 1)
    drawing = ElementTree.fromstring(bj.create_tree_digraph(model).pipe(format="svg"))
    assert any(text.startswith(f"{name} ≤") for text in drawing.itertext())


def test_a_linear_leaf_shows_its_formula(model):
    linear = with_linear_leaves(model)
    assert bj.create_tree_digraph(linear, 1).source.count("0.5 − 2 × a") == 6
    texts = [text.get_text() for text in bj.plot_tree(linear, tree_index=1, show_info=[]).texts]
    assert texts.count("0.5 − 2 × a") == 6


def test_the_histogram_draws_the_counts(model):
    ax = bj.plot_split_value_histogram(model, "a", 4, title="@index/name@ @feature@", color="red")
    counts, edges = model.get_split_value_histogram("a", 4)
    assert [bar.get_height() for bar in ax.patches] == counts.tolist()
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], 0.8 * np.diff(edges))
    assert ax.get_title() == "name a"
    with pytest.raises(ValueError, match="no threshold"):
        bj.plot_split_value_histogram(model, "is 0")
