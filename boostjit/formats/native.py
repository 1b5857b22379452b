"""boostjit's own model format: JSON that holds data and never code. See docs/model-format.md.

Every key of the file is a string literal here or in a `*_record` module, so renaming an attribute
can't change the format. The file's word for categories is "levels".
"""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boostjit.conformal.calibration import Calibration
from boostjit.data.schema import Feature, Schema
from boostjit.encoding.encoder import with_derived
from boostjit.forest.forest import Forest
from boostjit.formats.checks import (
    ModelFileError,
    as_categories,
    as_pandas_categories,
    read_array,
    read_field,
    require,
    require_shallow,
)
from boostjit.formats.conformal_record import conformal_record, read_conformal
from boostjit.formats.derived_record import derived_record, read_derived
from boostjit.formats.encoder_record import encoder_record, read_encoder
from boostjit.formats.objective_record import (
    output_fields,
    read_output_info,
    with_objective_as_text,
)
from boostjit.formats.text_cache import TextCache
from boostjit.formats.tree_builder import count_categories
from boostjit.formats.tree_record import read_tree, tree_record
from boostjit.objectives.links import JOINT_LINKS, Link, is_link
from boostjit.objectives.optional_columns import EVENT, EXPOSURE
from boostjit.params import MAIN_NAMES, MAX_OUTPUTS
from boostjit.tree.tree import Tree

VERSION = 2  # the latest of the file format
_LINKS_OF_VERSION_1 = {"identity", "logit", "log", "softmax", "sorted"}

_INFINITY = "1e999"  # JSON has no word for infinity, but parsers round this number to it

# Parameters that affect how training runs but not the model, and so are neither saved nor loaded.
_RUNTIME_PARAMS = ("num_threads", "verbosity", "histogram_pool_size", "enable_bundle")
_PARAMS_BY_FEATURE = ("monotone_constraints", "feature_contri", "max_bin_by_feature")

# `Booster.history` is a table of rounds by metrics. A file that names other metrics in every round
# would make it huge, so its cells are limited to a constant plus a multiple of the stored scores.
_HISTORY_BASE_CELLS = 10**7
_HISTORY_CELLS_PER_SCORE = 100
_MAX_ROUND_DIGITS = 18  # so that a round's number fits in an int64


@dataclass
class ModelMetadata:
    """What a model file records about training, beside the forest."""

    params: dict[str, Any] = field(default_factory=dict)  # the user's parameters
    best_iteration: int = 0  # the best round, counted from 1, or 0 if there is none
    best_score: dict[str, dict[str, float]] = field(default_factory=dict)  # by set, then metric
    history: dict[int, dict[str, float]] = field(default_factory=dict)  # by round, then column
    calibration: Calibration | None = None  # None unless the model is conformalized
    # Whether a built-in distribution that was given as an object is written with its parameters.
    # False for a pickle whose text had only the objective's name, so that this text stays the same.
    spells_out_builtin: bool = True
    # What `write` made of the trees and of the history's rows before. Copies share them.
    tree_texts: TextCache = field(default_factory=TextCache, compare=False, repr=False)
    history_texts: TextCache = field(default_factory=TextCache, compare=False, repr=False)


# Writing


def write(forest: Forest, metadata: ModelMetadata) -> str:
    """Return a model as JSON text, with a line for each header field, feature and tree."""
    schema = forest.schema
    params = with_objective_as_text(
        _without_runtime_params(metadata.params), forest.objective_name, metadata.spells_out_builtin
    )
    header = {
        "format": "boostjit",
        "version": _version_needed(forest, metadata),
        "objective": forest.objective_name,
        "link": forest.link,
        **output_fields(forest, params),
        "intercept": forest.intercept,
        "uses_offset": forest.uses_offset,
        "best_iteration": metadata.best_iteration,
        "best_score": metadata.best_score,
        "params": params,
        "history": _history_json(metadata),
        "column_names": schema.column_names,
        "frame_levels": schema.pandas_categories,
    }
    if forest.uses_natural_gradient:
        header["natural_gradient"] = True
    if forest.optional_column:
        header["optional_column"] = forest.optional_column
    if forest.is_averaged:
        header["averaged"] = True
    if forest.encoder and forest.encoder.stats:
        header["encoder"] = encoder_record(forest.encoder)
    if forest.encoder and forest.encoder.derived:
        header["derived"] = list(map(derived_record, forest.encoder.derived))
    if metadata.calibration:
        header["conformal"] = conformal_record(metadata.calibration)
    lines = [
        "{",
        *(f'"{key}": {_to_json(value)},' for key, value in header.items()),
        '"features": [',
        ",\n".join(_to_json(_feature_record(feature)) for feature in schema.features),
        "],",
        '"trees": [',
        ",\n".join(metadata.tree_texts.texts(forest.trees, _tree_json)),
        "]",
        "}\n",
    ]
    return "\n".join(lines)


def _version_needed(forest: Forest, metadata: ModelMetadata) -> int:
    """Return the earliest version that holds the model, so that most releases can read it."""
    fits_version_1 = metadata.calibration is None and set(forest.link) <= _LINKS_OF_VERSION_1
    has_derived = forest.encoder is not None and bool(forest.encoder.derived)
    has_later_kind = forest.is_averaged or forest.has_linear_leaves or has_derived
    return 1 if fits_version_1 and not has_later_kind else 2


class _Json(str):
    """Text that is JSON already, which `_to_json` leaves as it is."""


def _history_json(metadata: ModelMetadata) -> _Json:
    """Return the scores of each round that has any, by the round's number."""
    history = {number: scores for number, scores in metadata.history.items() if scores}
    texts = metadata.history_texts.texts(history.values(), _to_json)
    items = [f'"{number}":{text}' for number, text in zip(history, texts, strict=True)]
    return _Json("{" + ",".join(items) + "}")


def _tree_json(tree: Tree) -> str:
    return _to_json(tree_record(tree))


def _without_runtime_params(params: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value for key, value in params.items() if MAIN_NAMES.get(key) not in _RUNTIME_PARAMS
    }


def _feature_record(feature: Feature) -> dict[str, Any]:
    """Return a feature's JSON object. Flags that are false are left out."""
    flags = {
        "categorical": feature.categorical,
        "from_numbers": feature.from_numbers,
        "is_time": feature.is_time,
        "zero_is_missing": feature.zero_is_missing,
        "drops_fractions": feature.drops_fractions,
    }
    record: dict[str, Any] = {"name": feature.name}
    record |= {key: True for key, is_set in flags.items() if is_set}
    if feature.categories is not None:
        record["levels"] = feature.categories
    return record


def _to_json(value: Any) -> str:
    """Return any value as strict, compact JSON.

    NaN becomes null, and infinity 1e999. Of a function or any other object, only its name is kept.
    """
    if isinstance(value, _Json):
        return value
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind in "biuf" and np.isfinite(value).all():
            return json.dumps(value.tolist(), separators=(",", ":"))
        value = value.tolist()
    if isinstance(value, Mapping):
        items = (f"{json.dumps(str(key))}:{_to_json(item)}" for key, item in value.items())
        return "{" + ",".join(items) + "}"
    if isinstance(value, list | tuple | set | frozenset | range):
        return "[" + ",".join(map(_to_json, value)) + "]"
    if isinstance(value, float) and math.isnan(value):
        return "null"
    if isinstance(value, float) and math.isinf(value):
        return _INFINITY if value > 0 else f"-{_INFINITY}"
    if not isinstance(value, str | int | float | None):
        value = str(getattr(value, "__name__", type(value).__name__))
    return json.dumps(value)


# Reading


def read(text: str) -> tuple[Forest, ModelMetadata]:
    """Parse and validate a model's JSON text. Raises `ModelFileError` if anything is wrong."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ModelFileError(f"it is cut short or damaged ({error})") from None
    require(read_field(document, "format", str) == "boostjit", "it is JSON, but not boostjit's")
    version = read_field(document, "version", int)
    require(
        1 <= version <= VERSION,
        f"its format version is {version}, not from 1 to {VERSION}. Upgrade boostjit",
    )
    try:
        forest = _read_forest(document)
        metadata = _read_metadata(document, forest)
    except OverflowError:
        raise ModelFileError("a number in it is too large") from None
    require(version >= _version_needed(forest, metadata), "it holds more than its version can")
    return forest, metadata


def _read_forest(document: dict[str, Any]) -> Forest:
    """Read everything that a prediction needs."""
    schema = _read_schema(document)
    link = _read_link(document)
    intercept = read_array(document, "intercept", float)
    require(len(intercept) == len(link), "it needs an intercept for each output")
    require(np.isfinite(intercept).all(), "its intercept isn't finite")
    encoder = read_encoder(document["encoder"], schema) if "encoder" in document else None
    if derived := read_derived(read_field(document, "derived", list, default=[]), schema):
        require(schema.pandas_categories == (), "its derived columns don't fit its features")
        encoder = with_derived(encoder, schema, derived)
    num_categories = count_categories(encoder.columns if encoder else schema)
    trees = [read_tree(record, num_categories) for record in read_field(document, "trees", list)]
    require(len(trees) % len(link) == 0, "its last round lacks some trees")
    output_info = read_output_info(document, len(link))
    optional_column = document.get("optional_column")
    require(optional_column in (None, EXPOSURE, EVENT), "its optional column is unknown")
    return Forest(
        schema=schema,
        link=link,
        intercept=intercept,
        objective_name=read_field(document, "objective", str),
        uses_offset=read_field(document, "uses_offset", bool),
        trees=trees,
        encoder=encoder,
        output_names=output_info.output_names,
        support=output_info.support,
        uses_natural_gradient=read_field(document, "natural_gradient", bool, default=False),
        is_averaged=read_field(document, "averaged", bool, default=False),
        optional_column=optional_column,
    )


def _read_link(document: dict[str, Any]) -> Link:
    """Read each output's link. A joint link, such as softmax, must cover all outputs."""
    link = tuple(read_field(document, "link", list))
    require(0 < len(link) <= MAX_OUTPUTS, f"it must have from 1 to {MAX_OUTPUTS} outputs")
    for name in link:
        require(is_link(name), "its link is unknown")
        if name in JOINT_LINKS:
            require(link.count(name) == len(link), "its links conflict")
    require(link != ("cumulative_logit",), "it needs at least two grades")
    return link


def _read_schema(document: dict[str, Any]) -> Schema:
    """Read the features, and what is known about the columns of the training table."""
    features = tuple(map(_read_feature, read_field(document, "features", list)))
    column_names = read_field(document, "column_names", list | None)
    _check_names([feature.name for feature in features], len(features))
    if column_names is not None:
        _check_names(column_names, len(features))
        column_names = tuple(column_names)
    pandas_categories = read_field(document, "frame_levels", list | None)
    if pandas_categories is not None:
        pandas_categories = tuple(map(as_pandas_categories, pandas_categories))
    return Schema(features, column_names, pandas_categories)


def _check_names(names: list[Any], num_features: int) -> None:
    require(set(map(type, names)) == {str}, "it must name at least one feature")
    require(len(set(names)) == len(names) == num_features, "each feature needs its own name")


def _read_feature(record: Any) -> Feature:
    """Read what `_feature_record` wrote."""
    categorical = read_field(record, "categorical", bool, default=False)
    categories = as_categories(record["levels"]) if "levels" in record else None
    require(categories is not None or not categorical, "a categorical feature lacks its 'levels'")
    return Feature(
        name=read_field(record, "name", str),
        categorical=categorical,
        categories=categories,
        from_numbers=read_field(record, "from_numbers", bool, default=False),
        is_time=read_field(record, "is_time", bool, default=False),
        zero_is_missing=read_field(record, "zero_is_missing", bool, default=False),
        drops_fractions=read_field(record, "drops_fractions", bool, default=False),
    )


def _read_metadata(document: dict[str, Any], forest: Forest) -> ModelMetadata:
    """Read the parameters, the evaluation results and the conformal scores."""
    num_rounds = forest.num_rounds
    best_iteration = read_field(document, "best_iteration", int)
    require(0 <= best_iteration <= num_rounds, "its best iteration isn't one of its rounds")
    history = _read_history(document)
    # Drop the runtime parameters on reading too: a file must not choose the number of threads.
    params = _without_runtime_params(read_field(document, "params", dict))
    require_shallow(params, "params")
    return ModelMetadata(
        params=_with_positions_restored(params, set(forest.schema.names)),
        best_iteration=best_iteration,
        best_score=_read_scores(document, "best_score"),
        history=history,
        calibration=(
            read_conformal(document["conformal"], forest) if "conformal" in document else None
        ),
    )


def _with_positions_restored(params: dict[str, Any], feature_names: set[str]) -> dict[str, Any]:
    """Return `params` with integers where dicts name features by position.

    JSON turned those keys into text.
    """

    def restore(key: str, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if MAIN_NAMES.get(key) not in _PARAMS_BY_FEATURE:
            return _with_positions_restored(value, feature_names)  # as in `output_params`
        return {as_feature(name): each for name, each in value.items()}

    def as_feature(name: str) -> int | str:
        is_position = re.fullmatch(r"0|[1-9][0-9]{0,9}", name) and name not in feature_names
        return int(name) if is_position else name

    return {key: restore(key, value) for key, value in params.items()}


def _read_history(document: dict[str, Any]) -> dict[int, dict[str, float]]:
    """Read each round's scores, by the round's number."""
    history = _read_scores(document, "history")
    are_round_numbers = all(key.isdecimal() and len(key) <= _MAX_ROUND_DIGITS for key in history)
    require(are_round_numbers, "its history is damaged")
    score_names = [name for scores in history.values() for name in scores]
    num_cells = len(history) * len(set(score_names))
    max_cells = _HISTORY_BASE_CELLS + _HISTORY_CELLS_PER_SCORE * len(score_names)
    require(num_cells <= max_cells, "its history has other metrics in every round")
    return {int(key): scores for key, scores in history.items()}


def _read_scores(document: dict[str, Any], key: str) -> dict[str, dict[str, float]]:
    """Read an object of objects of scores, in which null stands for NaN."""
    record = read_field(document, key, dict)
    result = {}
    for group in record:
        scores = read_field(record, group, dict)
        result[group] = {
            name: math.nan if score is None else float(read_field(scores, name, int | float))
            for name, score in scores.items()
        }
    return result
