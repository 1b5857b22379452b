"""Feature importances, nested dicts and a table of nodes, all laid out as in LightGBM."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit.forest.forest import Forest
from boostjit.tree.tree import LEAF, Tree

# A node as in LightGBM's `dump_model`. A split holds the dicts of its children.
_NodeDict: TypeAlias = dict[str, Any]

# The columns of LightGBM's `trees_to_dataframe`, in its order.
_FRAME_COLUMNS = (
    "tree_index",
    "node_depth",
    "node_index",
    "left_child",
    "right_child",
    "parent_index",
    "split_feature",
    "split_gain",
    "threshold",
    "decision_type",
    "missing_direction",
    "missing_type",
    "value",
    "weight",
    "count",
)


def importance(forest: Forest, kind: str, output: int | str | None = None) -> Array:
    """Return each feature's number of splits (`kind="split"`) or their total gain (`"gain"`).

    The gain of a column that is computed from several features is divided among them by their
    shares. A split on it counts once for each of two features, and is divided likewise among more.
    With an `output`, only its trees count.
    """
    if kind not in ("split", "gain"):
        raise InputError(f"importance_type must be 'split' or 'gain', not {kind!r}.")
    dtype: type = np.int32 if kind == "split" else np.float64

    by_column: Array = np.zeros(len(forest.columns.features), dtype)
    trees = forest.trees if output is None else forest.trees_of(forest.find_output(output))
    for tree in trees:
        is_split = tree.nodes["left"] != LEAF
        amounts = 1 if kind == "split" else tree.nodes["gain"][is_split]
        np.add.at(by_column, tree.nodes["feature"][is_split], amounts)
    if forest.encoder is None:
        return by_column

    by_feature = np.zeros(len(forest.schema.features))
    encoder = forest.encoder
    for source, shares, total in zip(encoder.sources, encoder.shares, by_column, strict=True):
        counts_for_each = kind == "split" and len(source) <= 2
        by_feature[list(source)] += total if counts_for_each else total * shares
    return by_feature if kind == "gain" else np.rint(by_feature).astype(dtype)


def intercept_in(forest: Forest, tree_index: int) -> float:
    """Return what LightGBM's layout adds to a tree's values: the intercept, or 0."""
    if not _holds_intercept(forest, tree_index):
        return 0.0
    return float(forest.intercept[forest.output_of(tree_index)])


def _holds_intercept(forest: Forest, tree_index: int) -> bool:
    """LightGBM stores the intercept in the first round, and in all rounds if they are averaged."""
    return forest.is_averaged or tree_index < forest.num_outputs


def shown_trees(forest: Forest) -> list[Tree]:
    """Return the trees as LightGBM stores them, with the intercept included.

    A forest without trees gives one round of single leaves.
    """
    trees = []
    for index, tree in enumerate(forest.trees or [Tree.constant()] * forest.num_outputs):
        if _holds_intercept(forest, index):
            intercept = intercept_in(forest, index)
            # LightGBM's `refit` starts from a score of 0, so such a tree must take the whole step.
            rate = 1.0 if intercept else tree.learning_rate
            tree = tree.shifted(intercept)._replace(learning_rate=rate)
        trees.append(tree)
    return trees


def tree_info(forest: Forest) -> list[dict[str, Any]]:
    """Return each tree as nested dicts, for `Booster.dump_model`."""
    has_linear_leaves = forest.has_linear_leaves
    return [
        {
            "tree_index": tree_index,
            "num_leaves": tree.num_leaves,
            "num_cat": int(tree.nodes["categorical"].sum()),
            "shrinkage": float(tree.learning_rate),
            "tree_structure": _tree_structure(forest, tree, with_terms=has_linear_leaves),
        }
        for tree_index, tree in enumerate(shown_trees(forest))
    ]


def _tree_structure(forest: Forest, tree: Tree, *, with_terms: bool = False) -> _NodeDict:
    """Return the root's dict, with all other nodes nested inside it.

    `with_terms` gives each leaf its linear model.
    The dicts are created first and then filled in, since a tree may be too deep for recursion.
    """
    field_names = tree.nodes.dtype.names or ()
    values = tree.mean_values().tolist()
    leaf_indices = tree.leaf_numbers().tolist()
    category_sets = tree.category_sets(np.arange(len(tree.nodes)))

    node_dicts: list[_NodeDict] = [{} for _ in tree.nodes]
    for index, fields in enumerate(tree.nodes.tolist()):
        node = dict(zip(field_names, fields, strict=True))
        if node["left"] == LEAF:
            node_dicts[index].update(
                leaf_index=leaf_indices[index],
                leaf_value=values[index],
                leaf_weight=node["hess"],
                leaf_count=node["count"],
            )
            if with_terms:
                node_dicts[index].update(_linear_model(tree, index))
            continue
        feature = forest.columns.features[node["feature"]]
        threshold = node["threshold"]
        if node["categorical"] and feature.categories is not None:
            left_categories = feature.categories[category_sets[index]].tolist()
            threshold = "||".join(map(_format_category, left_categories))
        node_dicts[index].update(
            split_index=node["left"] // 2,  # split k has the left child 2k + 1
            split_feature=node["feature"],
            split_gain=node["gain"],
            threshold=threshold,
            decision_type="==" if node["categorical"] else "<=",
            default_left=node["missing_left"],
            missing_type="Zero" if feature.zero_is_missing else "NaN",
            left_child=node_dicts[node["left"]],
            right_child=node_dicts[node["left"] + 1],
            internal_value=values[index],
            internal_weight=node["hess"],
            internal_count=node["count"],
        )
    return node_dicts[0]


def _linear_model(tree: Tree, leaf: int) -> _NodeDict:
    """Return the entries of a leaf's linear model, which for a plain leaf is its constant."""
    if tree.linear is None:
        constant = float(tree.nodes["value"][leaf])
        return {"leaf_const": constant, "leaf_features": [], "leaf_coeff": []}
    features, coefficients = tree.linear.terms_of(leaf)
    return {
        "leaf_const": float(tree.linear.constants[leaf]),
        "leaf_features": features.tolist(),
        "leaf_coeff": coefficients.tolist(),
    }


def _format_category(category: Any) -> str:
    """Return a category as text, writing 3.0 as "3"."""
    if isinstance(category, float) and category.is_integer():
        return str(int(category))
    return str(category)


def escape_surrogates(text: str) -> str:
    """Write lone surrogates as escapes, since pandas' strings and notebooks can't hold them."""
    return text.encode(errors="backslashreplace").decode()


def to_frame(forest: Forest) -> pd.DataFrame:
    """Return a table with a row for each node, for `Booster.trees_to_dataframe`."""
    rows = [
        tuple(map(row.get, _FRAME_COLUMNS))  # None in the columns that a leaf lacks
        for tree_index, tree in enumerate(shown_trees(forest))
        for row in _frame_rows(forest, tree_index, tree)
    ]
    return pd.DataFrame(rows, columns=list(_FRAME_COLUMNS))


def _frame_rows(forest: Forest, tree_index: int, tree: Tree) -> Iterator[dict[str, Any]]:
    """Yield each node's cells by column name, depth first and left before right."""
    root = _tree_structure(forest, tree)
    stack: list[tuple[_NodeDict, int, str | None]] = [(root, 1, None)]
    while stack:
        node, depth, parent_id = stack.pop()
        node_id = _node_id(tree_index, node)
        location = {
            "tree_index": tree_index,
            "node_depth": depth,
            "node_index": node_id,
            "parent_index": parent_id,
        }
        if "leaf_index" in node:
            yield location | {
                "value": node["leaf_value"],
                "weight": node["leaf_weight"],
                "count": node["leaf_count"],
            }
            continue
        threshold = node["threshold"]
        yield location | {
            "left_child": _node_id(tree_index, node["left_child"]),
            "right_child": _node_id(tree_index, node["right_child"]),
            "split_feature": escape_surrogates(forest.columns.names[node["split_feature"]]),
            "split_gain": node["split_gain"],
            "threshold": escape_surrogates(threshold) if isinstance(threshold, str) else threshold,
            "decision_type": node["decision_type"],
            "missing_direction": "left" if node["default_left"] else "right",
            "missing_type": node["missing_type"],
            "value": node["internal_value"],
            "weight": node["internal_weight"],
            "count": node["internal_count"],
        }
        stack.append((node["right_child"], depth + 1, node_id))
        stack.append((node["left_child"], depth + 1, node_id))


def _node_id(tree_index: int, node: _NodeDict) -> str:
    """Return LightGBM's name for a node: "3-L0" is leaf 0 of tree 3, and "3-S0" its split 0."""
    if "leaf_index" in node:
        return f"{tree_index}-L{node['leaf_index']}"
    return f"{tree_index}-S{node['split_index']}"
