"""boostjit's model file: JSON that holds data and never code. docs/models.md describes it."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit.data.schema import Feature, Schema
from boostjit.forest.forest import Forest
from boostjit.formats.checks import (
    ModelFileError,
    as_array,
    as_categories,
    build_tree,
    count_categories,
    read_field,
    require,
    require_shallow,
)
from boostjit.formats.encoder_record import describe_encoder, read_encoder
from boostjit.objectives.links import JOINT_LINKS, PUBLIC_LINKS
from boostjit.params import MAIN_NAMES, MAX_OUTPUTS
from boostjit.tree.tree import Tree

VERSION = 1
_INFINITY = "1e999"  # JSON has no word for it, but parsers round this number to it
_SPLIT_FIELDS = {"feature": int, "threshold": float, "missing_left": bool, "gain": float}
_NODE_FIELDS = {"value": float, "hess": float, "count": int}
_FLAGS = ("categorical", "from_numbers", "is_time", "zero_is_missing", "drops_fractions")
# These say how the work was done, not what came of it.
_NOT_SAVED = ("num_threads", "verbosity", "histogram_pool_size", "enable_bundle")


@dataclass
class ModelMetadata:
    """What a model remembers of its training."""

    params: dict[str, Any] = field(default_factory=dict)
    best_iteration: int = 0
    best_score: dict[str, dict[str, float]] = field(default_factory=dict)
    history: dict[int, dict[str, float]] = field(default_factory=dict)


def write(forest: Forest, metadata: ModelMetadata) -> str:
    schema = forest.schema
    params = _worth_saving(metadata.params)
    # In brackets, since a function's bare name might be taken for the built-in of that name.
    params |= {
        key: f"<{forest.objective_name}>"
        for key, value in params.items()
        if MAIN_NAMES.get(key) == "objective" and callable(value)
    }
    head = {
        "format": "boostjit",
        "version": VERSION,
        "objective": forest.objective_name,
        "link": forest.link,
        "intercept": forest.intercept,
        "uses_offset": forest.uses_offset,
        "best_iteration": metadata.best_iteration,
        "best_score": metadata.best_score,
        "params": params,
        "history": {number: scores for number, scores in metadata.history.items() if scores},
        "column_names": schema.column_names,
        "frame_levels": schema.pandas_categories,
    }
    if forest.encoder:
        head["encoder"] = describe_encoder(forest.encoder)
    lines = [f'"{key}": {_to_json(value)},' for key, value in head.items()]
    features = ",\n".join(_to_json(_describe_feature(each)) for each in schema.features)
    trees = ",\n".join(_to_json(_describe_tree(tree)) for tree in forest.trees)
    return "\n".join(["{", *lines, '"features": [', features, '],\n"trees": [', trees, "]\n}\n"])


def _worth_saving(params: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in params.items() if MAIN_NAMES.get(key) not in _NOT_SAVED}


def _describe_feature(feature: Feature) -> dict[str, Any]:
    flags = {name: True for name in _FLAGS if getattr(feature, name)}
    categories = {} if feature.categories is None else {"levels": feature.categories}
    return {"name": feature.name, **flags, **categories}


def _describe_tree(tree: Tree) -> dict[str, Any]:
    parents = tree.split_nodes()
    return {
        "rate": tree.rate,
        "parent": parents,
        **{name: tree.nodes[name][parents] for name in _SPLIT_FIELDS},
        "levels": tree.category_sets(parents),
        **{name: tree.nodes[name] for name in _NODE_FIELDS},
    }


def _to_json(value: Any) -> str:
    """Write strict JSON. Of a function or any other object, only its name is kept."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind in "biuf" and np.isfinite(value).all():
            return json.dumps(value.tolist(), separators=(",", ":"))
        value = value.tolist()
    if isinstance(value, Mapping):
        items = (f"{json.dumps(str(key))}:{_to_json(item)}" for key, item in value.items())
        return "{" + ",".join(items) + "}"
    if isinstance(value, list | tuple | set | frozenset | range):
        return "[" + ",".join(map(_to_json, value)) + "]" if value else "[]"
    if isinstance(value, float) and not math.isfinite(value):
        return "null" if math.isnan(value) else _INFINITY if value > 0 else f"-{_INFINITY}"
    if not isinstance(value, str | int | float | None):
        value = str(getattr(value, "__name__", type(value).__name__))
    return json.dumps(value)


def read(text: str) -> tuple[Forest, ModelMetadata]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ModelFileError(f"it is cut short or damaged ({error})") from None
    require(read_field(document, "format", str) == "boostjit", "it is JSON, but not boostjit's")
    version = read_field(document, "version", int)
    require(
        version == VERSION,
        f"its format version is {version}, and this boostjit reads {VERSION}. Upgrade boostjit",
    )
    try:
        forest = _read_forest(document)
        return forest, _read_notes(document, forest.num_rounds)
    except OverflowError:
        raise ModelFileError("a number in it is too large") from None


def _read_forest(document: dict[str, Any]) -> Forest:
    schema, link = _read_schema(document), tuple(read_field(document, "link", list))
    require(0 < len(link) <= MAX_OUTPUTS, f"it must have from 1 to {MAX_OUTPUTS} outputs")
    for name in link:
        require(name in (*PUBLIC_LINKS, *JOINT_LINKS), "its link is unknown")
        require(name not in JOINT_LINKS or link.count(name) == len(link), "its links conflict")
    intercept = as_array(document.get("intercept"), "intercept", float)
    require(len(intercept) == len(link), "it needs an intercept for each output")
    require(np.isfinite(intercept).all(), "its intercept isn't finite")
    encoder = read_encoder(document["encoder"], schema) if "encoder" in document else None
    num_categories = count_categories(encoder.columns if encoder else schema)
    trees = [_read_tree(tree, num_categories) for tree in read_field(document, "trees", list)]
    require(len(trees) % len(link) == 0, "its last round lacks some trees")
    name, uses_offset = (
        read_field(document, "objective", str),
        read_field(document, "uses_offset", bool),
    )
    return Forest(schema, link, intercept, name, uses_offset, trees, encoder)


def _read_schema(document: dict[str, Any]) -> Schema:
    features = []
    for record in read_field(document, "features", list):
        flags = {name: read_field(record, name, bool, False) for name in _FLAGS}
        categories = as_categories(record.get("levels")) if "levels" in record else None
        require(categories is not None or not flags["categorical"], "a feature lacks its levels")
        features.append(Feature(read_field(record, "name", str), categories=categories, **flags))
    columns = read_field(document, "column_names", list | None)
    for names in ([feature.name for feature in features], *[columns] * (columns is not None)):
        require(set(map(type, names)) == {str}, "it must name at least one feature")
        require(len(set(names)) == len(names) == len(features), "each feature needs its own name")
    lists = read_field(document, "frame_levels", list | None)
    pandas_categories = None if lists is None else tuple(map(as_categories, lists))
    return Schema(tuple(features), None if columns is None else tuple(columns), pandas_categories)


def _read_tree(record: Any, num_categories: Array) -> Tree:
    none = np.empty(0, np.int64)
    category_sets = [
        none if each == [] else as_array(each, "levels", int)
        for each in read_field(record, "levels", list)
    ]
    splits, per_node = (
        {name: as_array(record.get(name), name, kind) for name, kind in fields.items()}
        for fields in (_SPLIT_FIELDS, _NODE_FIELDS)
    )
    parents = as_array(record.get("parent"), "parent", int)
    rate = float(read_field(record, "rate", int | float))
    return build_tree(parents, splits, category_sets, per_node, num_categories, rate)


def _read_notes(document: dict[str, Any], num_rounds: int) -> ModelMetadata:
    def scores_by(key: str) -> dict[str, dict[str, float]]:
        table = read_field(document, key, dict)
        return {
            row: {
                name: math.nan if value is None else float(read_field(scores, name, int | float))
                for name, value in scores.items()
            }
            for row, scores in ((row, read_field(table, row, dict)) for row in table)
        }

    best, history = read_field(document, "best_iteration", int), scores_by("history")
    require(0 <= best <= num_rounds, "its best iteration isn't one of its rounds")
    require(all(key.isdecimal() and len(key) < 19 for key in history), "its history is damaged")
    names = [name for scores in history.values() for name in scores]
    cells = len(history) * len(set(names))  # in `Booster.history`
    require(cells <= 10**7 + 100 * len(names), "its history has other metrics in every round")
    by_round = {int(key): scores for key, scores in history.items()}
    params = _worth_saving(read_field(document, "params", dict))  # a file mustn't start threads
    require_shallow(params, "params")
    return ModelMetadata(params, best, scores_by("best_score"), by_round)
