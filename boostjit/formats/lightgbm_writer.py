"""Writing a forest in version 4 of LightGBM's text format. `lightgbm_format` describes it."""

import json
from typing import Any, TypeAlias

import numpy as np

from boostjit._jit import Array
from boostjit.data.feature import LIGHTGBM_ZERO
from boostjit.data.schema import Feature, Schema, lightgbm_name
from boostjit.forest.describe import shown_trees
from boostjit.forest.forest import Forest
from boostjit.formats.lightgbm_categories import Numbering, number_categories
from boostjit.formats.lightgbm_format import (
    CATEGORICAL,
    DEFAULT_LEFT,
    NAN_IS_MISSING,
    OBJECTIVES_BY_LINK,
    PANDAS_CATEGORICAL,
    SQRT_OBJECTIVES,
    ZERO_IS_MISSING,
    unsupported,
)
from boostjit.formats.lightgbm_params import describe_training, write_params
from boostjit.objectives.links import split_factor
from boostjit.tree.tree import LEAF, Tree

_MAX_BITSET_BITS = 2**32  # in all splits together; as text they take 256 MB or more

# For each feature, the integer by which LightGBM knows each category, or None if it is numeric.
_CategoryCodes: TypeAlias = list[Array | None]


def write(forest: Forest, params: dict[str, Any]) -> str:
    """Return a forest as the text of a LightGBM model, or raise ValueError if there is none."""
    if forest.encoder and forest.encoder.derived:
        raise unsupported("derived columns. Export with to_onnx, or train with preset='accurate'")
    if forest.encoder:
        raise unsupported("target encoding. Train with categorical_encoding='partition'")
    features = forest.schema.features
    if forest.has_linear_leaves and any(feature.zero_is_missing for feature in features):
        raise unsupported("linear leaves for which 0 is missing. Replace the zeros with NaN")
    names = [lightgbm_name(feature.name) for feature in features]
    if len(set(names)) < len(names):
        raise unsupported("feature names that differ only in spaces or quotes. Rename them")
    training = describe_training(params, forest)
    objective = _objective_line(forest, training.objective_name)
    trees = shown_trees(forest)
    used = {index for tree in trees for index in _splits(tree)["feature"].tolist()}
    numberings = [
        number_categories(feature, is_used=index in used) for index, feature in enumerate(features)
    ]
    codes = [
        numbering.codes if numbering and feature.categorical else None
        for feature, numbering in zip(features, numberings, strict=True)
    ]
    _check_bitset_sizes(trees, codes)
    _check_thresholds(trees, features)

    blocks = [
        _format_fields({"Tree": index} | _tree_fields(tree, features, codes)) + "\n\n\n"
        for index, tree in enumerate(trees)
    ]
    header: dict[str, Any] = {
        "version": "v4",
        "num_class": forest.num_outputs,
        "num_tree_per_iteration": forest.num_outputs,
        "label_index": 0,
        "max_feature_idx": len(features) - 1,
    }
    if objective:
        header["objective"] = objective
    if forest.is_averaged:
        header["average_output"] = None
    header["feature_names"] = names
    header["feature_infos"] = _feature_infos(trees, codes)
    header["tree_sizes"] = [len(block) for block in blocks]  # in bytes, since they are ASCII

    objective_name = objective.split()[0] if objective else None
    return "".join(
        [
            f"tree\n{_format_fields(header)}\n\n",
            *blocks,
            "end of trees\n\nfeature_importances:\n\n",
            f"parameters:\n{write_params(training, objective_name, forest)}\nend of parameters\n",
            _pandas_categorical_line(forest.schema, numberings),
        ]
    )


def _splits(tree: Tree) -> Array:
    return np.asarray(tree.nodes[tree.nodes["left"] != LEAF])


def _format_fields(fields: dict[str, Any]) -> str:
    """Return a `key=value` line for each field, and only the key for the value None."""
    lines = []
    for key, value in fields.items():
        if isinstance(value, np.ndarray):
            value = value.tolist()
        text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
        lines.append(key if value is None else f"{key}={text}")
    return "\n".join(lines)


def _objective_line(forest: Forest, preferred_name: str) -> str | None:
    """Return an objective, with its options, that makes LightGBM apply the forest's link.

    Returns None for several outputs without a link, for which LightGBM needs no objective.
    """
    num_outputs = forest.num_outputs
    link, sigmoid = split_factor(forest.link[0])
    candidates = (preferred_name, forest.objective_name)
    if num_outputs == 1 and link == "sqrt":
        return (
            next((each for each in candidates if each in SQRT_OBJECTIVES), "regression") + " sqrt"
        )
    if num_outputs == 1 and link in OBJECTIVES_BY_LINK:
        names = OBJECTIVES_BY_LINK[link] if sigmoid == 1 else ("binary",)
        name = next(each for each in (*candidates, *names) if each in names)
        return f"binary sigmoid:{sigmoid:.17g}" if name == "binary" else name
    links = set(forest.link)
    if links == {"softmax"}:
        return f"multiclass num_class:{num_outputs}"
    if len(links) == 1 and link == "logit":
        return f"multiclassova num_class:{num_outputs} sigmoid:{sigmoid:.17g}"
    if links == {"identity"}:
        return None
    raise unsupported(
        f"{num_outputs} output{'s' * (num_outputs > 1)} with the link {forest.link}. Export it "
        "with to_onnx"
    )


def _check_thresholds(trees: list[Tree], features: tuple[Feature, ...]) -> None:
    """Raise ValueError if a split separates numbers that LightGBM would all read as 0."""
    for tree in trees:
        splits = _splits(tree)
        magnitudes = np.abs(splits["threshold"])
        tiny_splits = splits[(magnitudes > 0) & (magnitudes < LIGHTGBM_ZERO)]
        if len(tiny_splits):
            name = features[tiny_splits["feature"][0]].name
            raise unsupported(
                f"the split of {name!r} at {tiny_splits['threshold'][0]:g}, since it reads numbers "
                "within ±1e-35 as 0. Train with that column rescaled, or with its logarithm"
            )


def _check_bitset_sizes(trees: list[Tree], codes: _CategoryCodes) -> None:
    """Raise ValueError if the bitsets of the categorical splits could make the file huge."""
    max_codes = np.array([0 if each is None else each.max(initial=0) for each in codes])
    num_bits = 0
    for tree in trees:
        split_features = tree.nodes["feature"][tree.nodes["categorical"]]
        num_bits += int(max_codes[split_features].sum())
    if num_bits > _MAX_BITSET_BITS:
        raise unsupported(
            "so many splits on such high category numbers in a file of sensible size. Train with "
            "such a column as a pandas category, or with fewer categories"
        )


def _feature_infos(trees: list[Tree], codes: _CategoryCodes) -> list[str]:
    """Describe each feature's values: its category codes, its range, or "none" if it is unused.

    A model doesn't know a numeric feature's range, so that of its thresholds is given.
    """
    lows = np.full(len(codes), np.inf)
    highs = np.full(len(codes), -np.inf)
    for tree in trees:
        splits = _splits(tree)
        thresholds = np.nan_to_num(splits["threshold"], posinf=0.0, neginf=0.0)
        np.minimum.at(lows, splits["feature"], thresholds)
        np.maximum.at(highs, splits["feature"], thresholds)

    infos = []
    for feature_codes, low, high in zip(codes, lows.tolist(), highs.tolist(), strict=True):
        if feature_codes is not None:
            infos.append(":".join(map(str, [-1, *feature_codes.tolist()])))  # -1 is for missing
        elif low <= high:
            infos.append(f"[{low}:{high}]")
        else:
            infos.append("none")
    return infos


def _tree_fields(
    tree: Tree, features: tuple[Feature, ...], codes: _CategoryCodes
) -> dict[str, Any]:
    """Return the fields of one tree's block."""
    split_nodes = tree.split_nodes()
    leaf_nodes = tree.leaf_nodes()
    splits = tree.nodes[split_nodes]
    child_ids = np.empty(len(tree.nodes), np.int64)  # each node as `left_child` would name it
    child_ids[split_nodes] = np.arange(len(split_nodes))
    child_ids[leaf_nodes] = ~np.arange(len(leaf_nodes))

    # LightGBM always sends missing categories right. Where a split doesn't, swap its children.
    is_swapped = splits["categorical"] & splits["missing_left"]
    left_nodes = np.where(is_swapped, splits["left"] + 1, splits["left"])
    right_nodes = np.where(is_swapped, splits["left"], splits["left"] + 1)

    thresholds = splits["threshold"].tolist()
    category_sets = tree.category_sets(split_nodes)
    words: list[int] = []
    boundaries = [0]
    for bitset_number, k in enumerate(np.flatnonzero(splits["categorical"])):
        feature_codes = codes[splits["feature"][k]]
        assert feature_codes is not None
        left_categories = category_sets[k]
        if is_swapped[k]:
            num_known = min(int(thresholds[k]), len(feature_codes))
            left_categories = np.setdiff1d(np.arange(num_known), left_categories)
        words += _bitset(feature_codes[left_categories])
        boundaries.append(len(words))
        thresholds[k] = bitset_number

    fields = {
        "num_leaves": len(leaf_nodes),
        "num_cat": len(boundaries) - 1,
        "split_feature": splits["feature"],
        "split_gain": np.minimum(splits["gain"], np.finfo(np.float32).max),
        "threshold": thresholds,
        "decision_type": _decision_types(splits, features),
        "left_child": child_ids[left_nodes],
        "right_child": child_ids[right_nodes],
        "leaf_value": tree.nodes["value"][leaf_nodes],
        "leaf_weight": tree.nodes["hess"][leaf_nodes],
        "leaf_count": tree.nodes["count"][leaf_nodes],
        "internal_value": tree.mean_values()[split_nodes],
        "internal_weight": splits["hess"],
        "internal_count": splits["count"],
    }
    if words:
        fields |= {"cat_boundaries": boundaries, "cat_threshold": words}
    return fields | _linear_fields(tree, leaf_nodes) | {"shrinkage": tree.learning_rate}


def _linear_fields(tree: Tree, leaf_nodes: Array) -> dict[str, Any]:
    if tree.linear is None:
        return {"is_linear": 0}
    features, coefficients = zip(*map(tree.linear.terms_of, leaf_nodes), strict=True)
    return {
        "is_linear": 1,
        "leaf_const": tree.linear.constants[leaf_nodes],
        "num_features": list(map(len, features)),
        "leaf_features": np.concatenate(features),
        "leaf_coeff": np.concatenate(coefficients),
    }


def _bitset(codes: Array) -> list[int]:
    """Return the 32-bit words of a bitset that holds `codes`. There is at least one."""
    num_words = codes.max(initial=0) // 32 + 1
    bits = np.zeros(num_words * 32, bool)
    bits[codes] = True
    return np.packbits(bits, bitorder="little").view("<u4").tolist()


def _decision_types(splits: Array, features: tuple[Feature, ...]) -> Array:
    """Return the `decision_type` of each of the nodes `splits`."""
    zero_is_missing = np.array([features[f].zero_is_missing for f in splits["feature"]], bool)
    missing_type = np.where(zero_is_missing, ZERO_IS_MISSING, NAN_IS_MISSING)
    default_left = np.where(splits["missing_left"], DEFAULT_LEFT, 0)
    return np.where(
        splits["categorical"], CATEGORICAL | NAN_IS_MISSING, missing_type | default_left
    )


def _pandas_categorical_line(schema: Schema, numberings: list[Numbering | None]) -> str:
    """Return the line that lists the categories of the columns with the dtype "category"."""
    if schema.pandas_categories is None:  # read from a file that lacked this line too
        return ""
    lists = [categories.tolist() for categories in schema.pandas_categories]
    lists += [each.listed for each in numberings if each and each.listed is not None]
    return f"{PANDAS_CATEGORICAL}{json.dumps(lists or None)}\n"
