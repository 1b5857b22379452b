"""What both readers demand of a model, since the kernels that will run it don't check bounds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit.data.schema import Schema
from boostjit.encoding.encoder import MAX_CATEGORIES
from boostjit.params import MAX_LEAVES
from boostjit.tree.tree import LEAF, NODE, Tree


class ModelFileError(ValueError):
    def __str__(self) -> str:
        return f"Can't open the model: {self.args[0]}."


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ModelFileError(problem)


def read_field(record: Any, key: str, kind: Any, default: Any = None) -> Any:
    require(isinstance(record, dict), f"{key!r} should be in an object")
    value = record.get(key, default)
    require(isinstance(value, kind), f"{key!r} is missing or of the wrong type")
    return value


def as_array(values: Any, what: str, kind: type) -> Array:
    allowed = {int, float} if kind is float else {kind}
    is_valid = isinstance(values, list) and set(map(type, values)) <= allowed
    require(is_valid, f"{what!r} must be a list of {kind.__name__}s")
    return np.array(values, np.int64 if kind is int else kind)


def as_categories(values: Any) -> Array:
    """Return a list of distinct categories in the types that `data.columns.factorize` gives."""
    require(isinstance(values, list), "category levels must be a list")
    require(len(values) <= MAX_CATEGORIES, f"a feature has over {MAX_CATEGORIES:,} levels")
    kinds = set(map(type, values))
    if kinds <= {int} and all(abs(value) < 2**63 for value in values):
        categories = np.array(values, np.int64)
    elif kinds <= {int, float, bool}:
        categories = np.array(values, np.float64)
        require(not np.isnan(categories).any(), "a category level is NaN")
    else:
        require(kinds <= {str, int, float, bool}, "category levels must be numbers or text")
        categories = np.array(list(map(str, values)), object)
    require(len(set(categories.tolist())) == len(categories), "a category level is listed twice")
    return categories


def require_shallow(value: Any, what: str, max_depth: int = 20) -> None:
    """A parser takes deeper nesting than the code that prints, copies or saves the value would."""
    layer = [value]
    for _ in range(max_depth):
        groups = (each.values() if isinstance(each, dict) else each for each in layer)
        layer = [item for group in groups for item in group if isinstance(item, list | dict)]
    require(not layer, f"its {what} are nested too deeply")


def count_categories(schema: Schema) -> Array:
    """Return each categorical feature's number of levels, and -1 for the other features."""
    return np.array(
        [
            len(f.categories) if f.categorical and f.categories is not None else -1
            for f in schema.features
        ]
    )


def build_tree(
    parents: Array,
    splits: dict[str, Array],
    category_sets: Sequence[Array],
    per_node: dict[str, Array],
    num_categories: Array,
    rate: float,
) -> Tree:
    """Assemble a tree in which split k divides node `parents[k]`.

    `splits` and `per_node` hold fields of NODE; `category_sets` has each split's left categories.
    """
    count = len(parents)
    require(count < MAX_LEAVES, f"a tree has over {MAX_LEAVES:,} leaves")
    sizes = {len(column) for column in (*splits.values(), category_sets)}
    node_sizes = {len(column) for column in per_node.values()}
    require(sizes == {count} and node_sizes == {2 * count + 1}, "a tree's lists differ in length")
    # A split may only divide a node that an earlier one made, which rules out cycles.
    made_earlier = (parents >= 0) & (parents <= 2 * np.arange(count))
    require(made_earlier.all() and len(np.unique(parents)) == count, "some nodes form no tree")
    feature, threshold = splits["feature"], splits["threshold"]
    require(((feature >= 0) & (feature < len(num_categories))).all(), "a split names no feature")
    require(not np.isnan(threshold).any(), "a threshold is NaN")
    require(np.isfinite(per_node["value"]).all(), "a leaf value isn't finite")
    require(
        not (np.isnan(splits["gain"]).any() or np.isnan(per_node["hess"]).any()), "a sum is NaN"
    )
    require(0 <= rate < np.inf, "a learning rate is negative or not finite")
    require((per_node["count"] >= 0).all(), "a node has a negative number of rows")

    nodes = np.zeros(2 * count + 1, NODE)
    for name, column in per_node.items():
        nodes[name] = column
    for name, column in splits.items():
        nodes[name][parents] = column
    nodes["left"] = LEAF
    nodes["left"][parents] = 2 * np.arange(count) + 1
    nodes["categorical"][parents] = categorical = num_categories[feature] >= 0
    lengths = np.fromiter(map(len, category_sets), np.int64, count)
    require(not lengths[~categorical].any(), "a split on a number lists categories")
    known = threshold[categorical]
    fits = (
        (known >= 0) & (known <= num_categories[feature[categorical]]) & (known == np.floor(known))
    )
    require(fits.all(), "a split knows more categories than its feature has")

    order = np.argsort(parents)
    categories = np.concatenate([np.empty(0, np.int64), *(category_sets[k] for k in order)])
    limits = np.repeat(threshold[order], lengths[order])
    require(((categories >= 0) & (categories < limits)).all(), "a split lists an unknown category")
    nodes["num_categories"][parents] = lengths
    starts = np.cumsum(nodes["num_categories"]) - nodes["num_categories"]
    nodes["first_category"] = starts * nodes["categorical"]
    return Tree(nodes, categories.astype(np.int32), rate)
