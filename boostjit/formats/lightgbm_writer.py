"""A forest in LightGBM's text format, version 4."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit.data.schema import Feature, lightgbm_name
from boostjit.forest.forest import Forest
from boostjit.tree.tree import LEAF, Tree

# The bits of a split's `decision_type`.
CATEGORICAL, DEFAULT_LEFT, ZERO_IS_MISSING, NAN_IS_MISSING = 1, 2, 4, 8
# LightGBM keeps a bit for each number up to a split's highest category.
MAX_CATEGORY = 2**24 - 1
_MAX_CATEGORY_BITS = 2**32  # in all splits; as text they take 256 MB or more

# LightGBM's objectives by the link that they apply. The first stands in for a custom loss.
OBJECTIVES = {
    "identity": ("regression", "regression_l1", "huber", "fair", "quantile", "mape", "lambdarank"),
    "logit": ("binary", "cross_entropy"),
    "log": ("poisson", "gamma", "tweedie"),
}


def write(forest: Forest) -> str:
    if forest.encoder:
        raise _cannot("target encoding. Train with categorical_encoding='partition'")
    features, count = forest.schema.features, forest.num_outputs
    names = [lightgbm_name(feature.name) for feature in features]
    if len(set(names)) < len(names):
        raise _cannot("feature names that differ only in spaces or quotes. Rename them")
    objective, trees = _objective(forest), forest.trees_with_intercept()
    codes = [_category_codes(feature) for feature in features]
    widths = np.array([0 if each is None else each.max(initial=0) for each in codes])
    used = (tree.nodes["feature"][tree.nodes["categorical"]] for tree in trees)
    if sum(int(widths[each].sum()) for each in used) > _MAX_CATEGORY_BITS:
        raise _cannot(
            "so many splits on such high category numbers in a file of sensible size. Train with "
            "such a column as a pandas category, or with fewer levels"
        )
    head = {
        "version": "v4",
        "num_class": count,
        "num_tree_per_iteration": count,
        "label_index": 0,
        "max_feature_idx": len(features) - 1,
        **({"objective": objective} if objective else {}),
        "feature_names": names,
        "feature_infos": _ranges(trees, codes),
    }
    blocks = ["tree\n" + _lines(head)]
    blocks += [_lines({"Tree": k, **_tree(tree, features, codes)}) for k, tree in enumerate(trees)]
    params = f"[boosting: gbdt]\n[objective: {(objective or 'custom').split()[0]}]\n"
    footer = f"\npandas_categorical:{json.dumps(pandas_categories(forest))}\n"
    return "\n\n".join(blocks) + (
        f"\n\nend of trees\n\nfeature_importances:\n\nparameters:\n{params}[num_class: {count}]\n"
        f"\nend of parameters\n{'' if forest.schema.pandas_categories is None else footer}"
    )


def pandas_categories(forest: Forest) -> list[list[Any]] | None:
    """Return the levels of the columns that LightGBM expects with the dtype "category"."""
    lists = forest.schema.pandas_categories or [
        feature.categories
        for feature in forest.schema.features
        if feature.categories is not None and not feature.from_numbers
    ]
    return [categories.tolist() for categories in lists] or None


def _cannot(what: str) -> ValueError:
    return ValueError(f"LightGBM's format can't express {what}, or use save_model.")


def _lines(fields: dict[str, Any]) -> str:
    def show(value: Any) -> str:
        value = value.tolist() if isinstance(value, np.ndarray) else value
        return " ".join(map(str, value)) if isinstance(value, list) else str(value)

    return "\n".join(f"{key}={show(value)}" for key, value in fields.items())


def _objective(forest: Forest) -> str | None:
    links, count = set(forest.link), forest.num_outputs
    if count == 1 and forest.link[0] in OBJECTIVES:
        names = OBJECTIVES[forest.link[0]]
        name = forest.objective_name if forest.objective_name in names else names[0]
        return "binary sigmoid:1" if name == "binary" else name
    if links == {"softmax"}:
        return f"multiclass num_class:{count}"
    if links == {"logit"}:
        return f"multiclassova num_class:{count} sigmoid:1"
    if links == {"identity"}:
        return None
    raise _cannot(
        f"{count} outputs with the link {forest.link}. Train with identity links and apply "
        "yours after predicting"
    )


def _category_codes(feature: Feature) -> Array | None:
    """Return the number that LightGBM sees for each level."""
    if not feature.categorical or feature.categories is None:
        return None
    if not feature.from_numbers:
        return np.arange(len(feature.categories))
    fits = (feature.categories >= 0) & (feature.categories <= MAX_CATEGORY)
    if not fits.all() or (feature.categories % 1).any():
        raise _cannot(
            f"the categories of {feature.name!r}: as plain numbers they must be whole, from 0 to "
            f"{MAX_CATEGORY:,}. Train with that column as a pandas category"
        )
    return feature.categories.astype(np.int64)


def _ranges(trees: Iterable[Tree], codes: list[Array | None]) -> list[str]:
    """Describe each feature's values. Of numbers, a model only knows its thresholds."""
    low, high = np.full(len(codes), np.inf), np.full(len(codes), -np.inf)
    for tree in trees:
        splits = tree.nodes[tree.nodes["left"] != LEAF]
        thresholds = np.nan_to_num(splits["threshold"], posinf=0.0, neginf=0.0)
        np.minimum.at(low, splits["feature"], thresholds)
        np.maximum.at(high, splits["feature"], thresholds)
    return [
        ":".join(map(str, [-1, *categories.tolist()]))
        if categories is not None
        else f"[{first}:{last}]"
        if first <= last
        else "none"
        for categories, first, last in zip(codes, low.tolist(), high.tolist(), strict=True)
    ]


def _tree(tree: Tree, features: tuple[Feature, ...], codes: list[Array | None]) -> dict[str, Any]:
    parents, leaves = tree.split_nodes(), tree.leaf_nodes()
    splits = tree.nodes[parents]
    references = np.empty(len(tree.nodes), np.int64)
    references[parents], references[leaves] = np.arange(len(parents)), ~np.arange(len(leaves))
    # LightGBM sends missing and unknown categories right. Where we don't, the sides trade places.
    mirrored = splits["categorical"] & splits["missing_left"]
    thresholds, words, bounds = splits["threshold"].tolist(), [], [0]
    category_sets = tree.category_sets(parents)
    for k in np.flatnonzero(splits["categorical"]):
        categories, known = category_sets[k], codes[splits["feature"][k]]
        assert known is not None
        if mirrored[k]:
            categories = np.setdiff1d(np.arange(min(int(thresholds[k]), len(known))), categories)
        bits = np.zeros((known[categories].max(initial=0) // 32 + 1) * 32, bool)
        bits[known[categories]] = True
        words += np.packbits(bits, bitorder="little").view("<u4").tolist()
        thresholds[k] = len(bounds) - 1
        bounds.append(len(words))
    zero = np.array([features[f].zero_is_missing for f in splits["feature"]], bool)
    numeric = (
        np.where(zero, ZERO_IS_MISSING, NAN_IS_MISSING) + DEFAULT_LEFT * splits["missing_left"]
    )
    return {
        "num_leaves": len(leaves),
        "num_cat": len(bounds) - 1,
        "split_feature": splits["feature"],
        "split_gain": np.minimum(splits["gain"], np.finfo(np.float32).max),
        "threshold": thresholds,
        "decision_type": np.where(splits["categorical"], CATEGORICAL + NAN_IS_MISSING, numeric),
        "left_child": references[splits["left"] + mirrored],
        "right_child": references[splits["left"] + ~mirrored],
        "leaf_value": tree.nodes["value"][leaves],
        "leaf_weight": tree.nodes["hess"][leaves],
        "leaf_count": tree.nodes["count"][leaves],
        "internal_value": tree.mean_values()[parents],
        "internal_weight": splits["hess"],
        "internal_count": splits["count"],
        **({"cat_boundaries": bounds, "cat_threshold": words} if words else {}),
        "is_linear": 0,
        "shrinkage": 1,
    }
