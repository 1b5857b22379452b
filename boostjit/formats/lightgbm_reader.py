"""A forest from LightGBM's text format."""

import json
from typing import Any, NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit.data.schema import Feature, Schema
from boostjit.encoding.encoder import MAX_CATEGORIES
from boostjit.forest.forest import Forest
from boostjit.formats.checks import (
    ModelFileError,
    as_categories,
    build_tree,
    count_categories,
    require,
)
from boostjit.formats.lightgbm_writer import (
    CATEGORICAL,
    DEFAULT_LEFT,
    NAN_IS_MISSING,
    OBJECTIVES,
    ZERO_IS_MISSING,
)
from boostjit.formats.native import ModelMetadata
from boostjit.objectives.links import Link
from boostjit.params import MAX_OUTPUTS
from boostjit.tree.tree import Tree

_LINKS = {name: link for link, names in OBJECTIVES.items() for name in names} | {
    "custom": "identity",
    "rank_xendcg": "identity",
    "multiclass": "softmax",
    "multiclassova": "logit",
}
_FOOTER = "\npandas_categorical:"
_Fields = dict[str, str]


class _Splits(NamedTuple):
    feature: Array
    kind: Array
    threshold: Array
    left_categories: dict[int, Array]  # by split: the numbers that go left


def read(text: str) -> tuple[Forest, ModelMetadata]:
    body, end, tail = text.replace("\r\n", "\n").partition("\nend of trees")
    require(end and ("\nparameters:" in tail) == ("\nend of parameters" in tail), "it is cut short")
    head, *blocks = map(_fields, body.split("\nTree="))
    require(head.get("version") in ("v2", "v3", "v4"), "its LightGBM format version is unknown")
    require("average_output" not in head, "random forests (boosting='rf') aren't supported")
    names = head.get("feature_names", "").split(" ")
    require(len(names) == _count(head, "max_feature_idx") + 1, "it doesn't name every feature")
    require(len(set(names)) == len(names), "two features have the same name")
    name, link = _read_objective(head)
    require(len(blocks) % len(link) == 0, "its last round lacks some trees")

    all_splits = [_read_splits(block, len(names)) for block in blocks]
    features = _read_features(names, head.get("feature_infos", "").split(" "), all_splits)
    schema = Schema(features, None, _read_frame_levels(tail))
    num_categories = count_categories(schema)
    require(num_categories.max() <= MAX_CATEGORIES, f"a feature has over {MAX_CATEGORIES:,} levels")
    trees = [
        _read_tree(*pair, features, num_categories) for pair in zip(blocks, all_splits, strict=True)
    ]
    return Forest(schema, link, np.zeros(len(link)), name, False, trees), ModelMetadata(
        {"objective": name}
    )


def _fields(block: str) -> _Fields:
    return dict(line.rstrip(" \t").partition("=")[::2] for line in block.split("\n"))


def _numbers(fields: _Fields, key: str, dtype: type, count: int | None = None) -> Array:
    try:
        values: Array = np.array(list(map(dtype, fields.get(key, "").split())), np.dtype(dtype))
    except (ValueError, OverflowError):
        raise ModelFileError(f"{key} holds something other than numbers") from None
    require(count in (None, len(values)), f"{key} should have {count} value(s)")
    return values


def _count(fields: _Fields, key: str) -> int:
    return int(_numbers(fields, key, int, 1)[0])


def _read_objective(head: _Fields) -> tuple[str, Link]:
    count = _count(head, "num_tree_per_iteration")
    require(0 < count <= MAX_OUTPUTS, f"it must have from 1 to {MAX_OUTPUTS} outputs")
    name, *options = head.get("objective", "").split() or ["custom"]
    is_plain = all(each == "sigmoid:1" or each.startswith("num_class:") for each in options)
    require(
        name in _LINKS and is_plain,
        f"boostjit has no link for the objective {head.get('objective', '')[:80]!r}. Delete that "
        "line from the file to get raw scores",
    )
    return name, (_LINKS[name],) * count


def _read_splits(block: _Fields, num_features: int) -> _Splits:
    require(block.get("is_linear", "0") == "0", "linear trees aren't supported")
    count = _count(block, "num_leaves") - 1
    feature, kind = (_numbers(block, key, int, count) for key in ("split_feature", "decision_type"))
    require(((feature >= 0) & (feature < num_features)).all(), "a split names no feature")
    require(((kind >= 0) & (kind < 12)).all(), "a split's decision_type is unknown")
    threshold, left_categories = _numbers(block, "threshold", float, count), {}
    sets = np.flatnonzero(kind & CATEGORICAL)
    if len(sets):
        bounds = _numbers(block, "cat_boundaries", int, len(sets) + 1)
        require(bounds[0] == 0 and (bounds[1:] >= bounds[:-1]).all(), "cat_boundaries must ascend")
        words = _numbers(block, "cat_threshold", int, int(bounds[-1]))
        require(((words >= 0) & (words < 2**32)).all(), "cat_threshold must hold 32-bit words")
        in_order = np.array_equal(np.sort(threshold[sets]), np.arange(len(sets)))
        require(in_order, "each categorical split needs its own set of categories")
        for k, position in zip(sets.tolist(), threshold[sets].astype(int), strict=True):
            own = words[bounds[position] : bounds[position + 1]].astype("<u4")
            left_categories[k] = np.flatnonzero(
                np.unpackbits(own.view(np.uint8), bitorder="little")
            )
    return _Splits(feature, kind, threshold, left_categories)


def _read_features(names: list[str], infos: list[str], trees: list[_Splits]) -> tuple[Feature, ...]:
    """Only the categories that some split lists need a level: all others go where missing does."""
    require(len(infos) == len(names), "feature_infos doesn't describe every feature")
    left_categories: dict[int, list[Array]] = {
        f: [np.empty(0, np.int64)] for f, info in enumerate(infos) if info[:1] not in ("[", "n")
    }
    numeric_kinds = np.zeros((3, len(names)), bool)
    for splits in trees:
        for k, members in splits.left_categories.items():
            left_categories.setdefault(int(splits.feature[k]), []).append(members)
        numeric = splits.kind & CATEGORICAL == 0
        numeric_kinds[splits.kind[numeric] // ZERO_IS_MISSING, splits.feature[numeric]] = True
    plain, zero, nan = numeric_kinds
    require(not (zero & nan).any(), "its splits disagree on whether 0 is a missing value")
    require(
        not (plain | zero | nan)[list(left_categories)].any(), "a category is split like a number"
    )
    categories = {f: np.unique(np.concatenate(members)) for f, members in left_categories.items()}
    return tuple(
        Feature(name, True, categories[f], from_numbers=True, drops_fractions=True)
        if f in left_categories
        else Feature(name, zero_is_missing=bool(zero[f]))
        for f, name in enumerate(names)
    )


def _read_frame_levels(tail: str) -> tuple[Array, ...] | None:
    if _FOOTER not in tail:  # only LightGBM's Python package writes it, and a copy may lose it
        return None
    try:
        lists = json.loads(tail.rpartition(_FOOTER)[2]) or []
        require(isinstance(lists, list), "pandas_categorical must be a list")
        return tuple(map(as_categories, lists))
    except (ValueError, RecursionError, OverflowError):
        raise ModelFileError("its pandas_categorical line is damaged") from None


def _read_tree(
    block: _Fields, splits: _Splits, features: tuple[Feature, ...], num_categories: Array
) -> Tree:
    count = len(splits.feature)
    # A child is a split's number, or the complement of a leaf's.
    references = np.empty(2 * count + 1, np.int64)
    references[0] = 0 if count else ~0
    references[1::2] = _numbers(block, "left_child", int, count)
    references[2::2] = _numbers(block, "right_child", int, count)
    nodes = np.argsort(references)
    is_tree = np.array_equal(references[nodes], np.arange(-count - 1, count))
    require(is_tree, "some nodes form no tree")
    leaves, parents = nodes[count::-1], nodes[count + 1 :]

    def optional(key: str, dtype: type, size: int) -> Array:
        return _numbers(block, key, dtype, size) if block.get(key) else np.zeros(size, dtype)

    per_node: dict[str, Any] = {}
    for field, key, dtype in (
        ("value", "value", float),
        ("hess", "weight", float),
        ("count", "count", int),
    ):
        per_node[field] = np.empty(len(references), dtype)
        per_node[field][parents] = optional(f"internal_{key}", dtype, count)
        per_node[field][leaves] = optional(f"leaf_{key}", dtype, count + 1)
    per_node["value"][leaves] = _numbers(block, "leaf_value", float, count + 1)
    gain = optional("split_gain", float, count)

    # A split that learnt no direction for missing values reads them as 0.
    has_direction = splits.kind & (ZERO_IS_MISSING | NAN_IS_MISSING) != 0
    missing_left = np.where(has_direction, splits.kind & DEFAULT_LEFT != 0, splits.threshold >= 0)
    threshold, category_sets = splits.threshold.copy(), [np.empty(0, np.int64)] * count
    for k, members in splits.left_categories.items():
        categories = features[splits.feature[k]].categories
        assert categories is not None
        threshold[k], missing_left[k] = len(categories), False
        category_sets[k] = np.searchsorted(categories, members)
    fields = {"feature": splits.feature, "threshold": threshold, "missing_left": missing_left}
    rate = float(_numbers(block, "shrinkage", float, 1)[0]) if "shrinkage" in block else 1.0
    return build_tree(
        parents, fields | {"gain": gain}, category_sets, per_node, num_categories, rate
    )
