"""Opening pickles from release 0.1.0, which name modules and classes that have since changed.

A binned `Dataset` and a `Neighbors` of that release hold the engine's internal arrays. They are
loaded into plain containers. The `Dataset` drops them, and `Neighbors` rebuilds its forest.
"""

import sys
from types import ModuleType
from typing import Any, Self

import numpy as np

from boostjit.data.schema import Feature, Schema
from boostjit.encoding.encoder import Batch, CategoryStats, EncodingTarget, TargetEncoder
from boostjit.forest.forest import Forest
from boostjit.gbdt.evaluation import Result
from boostjit.tree.tree import NODE, Tree

_RENAMED_NODE_FIELDS = {"first_level": "first_category", "num_levels": "num_categories"}


class _SavedObject:
    """The attributes of an instance whose class no longer exists."""


class _SavedTuple(tuple):
    """The items of a named tuple whose class no longer exists."""

    def __new__(cls, *items: Any) -> Self:
        return super().__new__(cls, items)


_OLD_MODULES: dict[str, dict[str, type]] = {
    "boostjit.boosting.evaluation": {"Result": Result},
    "boostjit.data.binned": {"BinnedData": _SavedObject},
    "boostjit.data.bins": {"Bins": _SavedTuple},
    "boostjit.data.encoder": {
        "Batch": _SavedTuple,
        "Encoder": _SavedObject,
        "Signal": _SavedTuple,
        "Tally": _SavedObject,
        "_Coded": _SavedObject,
    },
    "boostjit.data.ruler": {"Ruler": _SavedTuple},
    "boostjit.data.storage": {"ByColumn": _SavedTuple, "ByRow": _SavedTuple},
    "boostjit.forest.packed": {"PackedTrees": _SavedTuple},
    "boostjit.forest.predict": {"Predictor": _SavedObject},
    "boostjit.forest.replay": {"Script": _SavedTuple},
}


def register_old_modules() -> None:
    """Make the old module paths importable, so that `pickle` finds the classes in them."""
    for name, classes in _OLD_MODULES.items():
        module = ModuleType(name)
        vars(module).update(classes)
        sys.modules[name] = module


def migrate_forest(saved: Any) -> Forest:
    """Rebuild a forest that release 0.1.0 pickled attribute by attribute."""
    schema = _migrate_schema(saved.schema)
    return Forest(
        schema,
        saved.link,
        saved.intercept,
        saved.objective_name,
        saved.uses_offset,
        [_migrate_tree(*tree[:3]) for tree in saved.trees],
        None if saved.encoder is None else _migrate_encoder(saved.encoder, schema),
    )


def _migrate_schema(saved: Any) -> Schema:
    features = tuple(
        Feature(
            feature.name,
            categorical=feature.categorical,
            categories=feature.levels,
            from_numbers=feature.from_numbers,
            is_time=feature.is_time,
            zero_is_missing=feature.zero_is_missing,
            drops_fractions=feature.drops_fractions,
        )
        for feature in saved.features
    )
    return Schema(features, saved.column_names, saved.frame_levels)


def _migrate_tree(saved_nodes: Any, categories: Any, learning_rate: float) -> Tree:
    nodes = np.zeros(len(saved_nodes), NODE)
    for name in saved_nodes.dtype.names:
        nodes[_RENAMED_NODE_FIELDS.get(name, name)] = saved_nodes[name]
    return Tree(nodes, categories, learning_rate)


def _migrate_encoder(saved: Any, schema: Schema) -> TargetEncoder:
    return TargetEncoder(
        schema,
        tuple(EncodingTarget(*each) for each in saved.signals),
        tuple(
            CategoryStats(each.features, each.smoothing, each.keys, each.sums)
            for each in saved.tallies
        ),
        saved.overall,
        tuple(Batch(*each) for each in saved.batches),
    )
