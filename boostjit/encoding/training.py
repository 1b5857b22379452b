"""Preparing target encoding for a training set: which features get it, and the rows to add."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from boostjit._jit import Array
from boostjit._jit.random import random_key
from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.columns import find_distinct
from boostjit.data.folds import assign_folds
from boostjit.data.schema import Schema
from boostjit.data.table import Table
from boostjit.data.training_data import TrainingData
from boostjit.encoding import statistics
from boostjit.encoding.encoder import MAX_CATEGORIES, TargetEncoder, read_codes
from boostjit.encoding.statistics import FEW_CATEGORIES, NUM_FOLDS, EncodingRows
from boostjit.encoding.targets import TargetValues
from boostjit.objectives.binding import BoundObjective
from boostjit.params import Settings


class PreparedEncoding(NamedTuple):
    """An encoder, and training rows that haven't been added to its statistics yet."""

    encoder: TargetEncoder
    rows: EncodingRows


def prepare_encoding(
    config: TrainConfig,
    data: TrainingData,
    objective: BoundObjective,
    init_encoder: TargetEncoder | None,
    pool: ThreadPool,
) -> PreparedEncoding | None:
    """Set up target encoding, or return None if no feature is to be encoded.

    The result holds `init_encoder` with this data's new categories, or else an empty encoder.
    """
    settings = config.settings
    if init_encoder is not None:
        encoded = sorted(init_encoder.replaced)
        schema = data.find_schema(settings, init_encoder.schema)
        schema = _with_all_categories(schema, data.table, encoded)
    elif settings.categorical_encoding in ("target", "auto"):
        schema, encoded = _choose_features(data, settings)
    else:
        return None
    if not encoded:
        return None

    label = data.targets.label
    has_classes = objective.num_outputs > 1 and config.is_classification(label)
    values = TargetValues(objective, data.targets, has_classes, pool)
    encoding_targets = init_encoder.encoding_targets if init_encoder else values.choose_targets()
    rows = EncodingRows(
        read_codes(schema, data.table, set(_categorical_features(schema))),
        values.terms(encoding_targets),
        _assign_folds(data, settings),
        pd.util.hash_pandas_object(pd.DataFrame(label), index=False).to_numpy(),
    )
    if init_encoder is not None:
        return PreparedEncoding(replace(init_encoder, schema=schema), rows)
    stats = statistics.choose_stats(encoded, rows)
    encoder = TargetEncoder(schema, encoding_targets, stats, np.zeros(len(rows.terms)))
    return PreparedEncoding(encoder, rows)


def _choose_features(data: TrainingData, settings: Settings) -> tuple[Schema, list[int]]:
    """Return the features to encode, and a schema in which those have all their categories."""
    schema = data.find_schema(settings, None)
    categorical = _categorical_features(schema)
    complete = _with_all_categories(schema, data.table, categorical)
    too_few = FEW_CATEGORIES if settings.categorical_encoding == "auto" else 0
    features = list(schema.features)
    encoded = []
    for index in categorical:
        categories = complete.features[index].categories
        if categories is not None and len(categories) > too_few:
            features[index] = complete.features[index]
            encoded.append(index)
    return replace(schema, features=tuple(features)), encoded


def _categorical_features(schema: Schema) -> list[int]:
    return [index for index, feature in enumerate(schema.features) if feature.categorical]


def _with_all_categories(schema: Schema, table: Table, indices: list[int]) -> Schema:
    """Add to some features the categories that were too rare, or too many, to get a bin."""
    features = list(schema.features)
    positions = schema.positions_in(table)
    for index in indices:
        feature = features[index]
        known = feature.categories
        assert known is not None
        codes, values = feature.factorize(table.column(positions[index]))
        _, present = find_distinct(values[pd.unique(codes[codes >= 0])])
        is_new = np.isnan(feature.look_up(present))
        new = np.sort(present[is_new])[: MAX_CATEGORIES - len(known)]
        if len(new):
            categories = np.concatenate([known, new]) if len(known) else new
            features[index] = replace(feature, categories=categories)
    return replace(schema, features=tuple(features))


def _assign_folds(data: TrainingData, settings: Settings) -> Array:
    """Return each row's fold. Groups stay whole, since a gradient depends on its group's labels."""
    key = random_key("encoding", settings.seed, settings.data_random_seed)
    return assign_folds(data.num_rows, data.targets.group, NUM_FOLDS, key)
