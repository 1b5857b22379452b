"""A forest as tables and dicts, in LightGBM's shapes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from boostjit._jit import Array
from boostjit.forest.forest import Forest
from boostjit.tree.tree import LEAF, Tree

_COLUMNS = (
    "tree_index node_depth node_index left_child right_child parent_index split_feature split_gain "
    "threshold decision_type missing_direction missing_type value weight count"
)


def importance(forest: Forest, kind: str) -> Array:
    """A split on a pair's statistic counts for both features, which share its gain."""
    if kind not in ("split", "gain"):
        raise ValueError(f"importance_type must be 'split' or 'gain', not {kind!r}.")
    totals = np.zeros(len(forest.columns.features), np.int32 if kind == "split" else np.float64)
    for tree in forest.trees:
        is_split = tree.nodes["left"] != LEAF
        amounts = 1 if kind == "split" else tree.nodes["gain"][is_split]
        np.add.at(totals, tree.nodes["feature"][is_split], amounts)
    if forest.encoder is None:
        return totals
    by_feature = np.zeros(len(forest.schema.features), totals.dtype)
    for source, total in zip(forest.encoder.sources, totals.tolist(), strict=True):
        by_feature[list(source)] += total if kind == "split" else total / len(source)
    return by_feature


def _records(forest: Forest, tree: Tree) -> list[dict[str, Any]]:
    """Return a dict for each node, with its children inside it."""
    values, numbers = tree.mean_values().tolist(), tree.leaf_numbers().tolist()
    category_sets = tree.category_sets(np.arange(len(tree.nodes)))
    records: list[dict[str, Any]] = [{} for _ in tree.nodes]
    for at, fields in enumerate(tree.nodes.tolist()):
        node = dict(zip(tree.nodes.dtype.names or (), fields, strict=True))
        if node["left"] == LEAF:
            kind, records[at]["leaf_index"] = "leaf", numbers[at]
        else:
            kind, feature = "internal", forest.columns.features[node["feature"]]
            if node["categorical"] and feature.categories is not None:
                node["threshold"] = "||".join(
                    map(_show, feature.categories[category_sets[at]].tolist())
                )
            records[at].update(
                split_index=node["left"] // 2,
                split_feature=node["feature"],
                split_gain=node["gain"],
                threshold=node["threshold"],
                decision_type="==" if node["categorical"] else "<=",
                default_left=node["missing_left"],
                missing_type="Zero" if feature.zero_is_missing else "NaN",
                left_child=records[node["left"]],
                right_child=records[node["left"] + 1],
            )
        sums = {"value": values[at], "weight": node["hess"], "count": node["count"]}
        records[at].update({f"{kind}_{name}": value for name, value in sums.items()})
    return records


def _show(level: Any) -> str:
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


def dump(forest: Forest, importance_type: str) -> dict[str, Any]:
    names, totals = forest.columns.names, importance(forest, importance_type).tolist()
    return {
        "name": "tree",
        "num_class": forest.num_outputs,
        "num_tree_per_iteration": forest.num_outputs,
        "max_feature_idx": len(names) - 1,
        "objective": forest.objective_name,
        "link": list(forest.link),
        "average_output": False,
        "feature_names": list(names),
        "tree_info": [
            {
                "tree_index": index,
                "num_leaves": tree.num_leaves,
                "num_cat": int(tree.nodes["categorical"].sum()),
                "tree_structure": _records(forest, tree)[0],
            }
            for index, tree in enumerate(forest.trees_with_intercept())
        ],
        "feature_importances": {
            n: t for n, t in zip(forest.schema.names, totals, strict=True) if t
        },
    }


def to_frame(forest: Forest) -> pd.DataFrame:
    trees = enumerate(forest.trees_with_intercept())
    rows = [row for index, tree in trees for row in _rows(forest, index, tree)]
    return pd.DataFrame(rows, columns=_COLUMNS.split())


def _rows(forest: Forest, index: int, tree: Tree) -> Iterator[tuple[Any, ...]]:
    def name(node: dict[str, Any]) -> str:
        is_leaf = "leaf_index" in node
        return f"{index}-L{node['leaf_index']}" if is_leaf else f"{index}-S{node['split_index']}"

    pending: list[tuple[dict[str, Any], int, str | None]] = [(_records(forest, tree)[0], 1, None)]
    while pending:
        node, depth, parent = pending.pop()
        if "leaf_index" in node:
            sums = node["leaf_value"], node["leaf_weight"], node["leaf_count"]
            yield index, depth, name(node), None, None, parent, *[None] * 6, *sums
            continue
        children = node["left_child"], node["right_child"]
        yield (
            *(index, depth, name(node), *map(name, children), parent),
            forest.columns.names[node["split_feature"]],
            *(node["split_gain"], node["threshold"], node["decision_type"]),
            *("left" if node["default_left"] else "right", node["missing_type"]),
            *(node["internal_value"], node["internal_weight"], node["internal_count"]),
        )
        pending += [(child, depth + 1, name(node)) for child in reversed(children)]
