"""The columns that trees are grown on: features, their statistics and derived columns."""

from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.binning.binned import BinnedData, bin_table
from boostjit.data.binning.edges import max_bin_of_features
from boostjit.data.schema import Schema, values_by_feature
from boostjit.data.table import Table
from boostjit.data.training_data import TrainingData
from boostjit.encoding import statistics
from boostjit.encoding.derived import ALL_GROUPS
from boostjit.encoding.encoder import TargetEncoder
from boostjit.encoding.training import prepare_encoding
from boostjit.forest.forest import Forest
from boostjit.objectives.binding import BoundObjective
from boostjit.params import Settings
from boostjit.tree.split.constraints import make_constraints


class TrainingColumns(NamedTuple):
    schema: Schema  # of the user's table
    encoder: TargetEncoder | None
    table: Table  # the columns that trees see, for the rows of positive weight
    binned: BinnedData  # the same, binned


def prepare_columns(
    config: TrainConfig,
    data: TrainingData,
    objective: BoundObjective,
    init_forest: Forest | None,
    pool: ThreadPool,
) -> TrainingColumns:
    """Encode and bin the training rows.

    In continued training, the model keeps its encoding, and its statistics take in the new rows.
    """
    settings = config.settings
    encoder = None if init_forest is None else init_forest.encoder
    if init_forest is not None:
        _require_same_encoding(init_forest, settings)
    encoding = None
    if init_forest is None or (encoder is not None and encoder.stats):
        encoding = prepare_encoding(config, data, objective, encoder, pool)

    columns: list[Array] = []
    is_useful: list[bool] = []
    if encoding is not None:
        encoder = statistics.add_rows(encoding.encoder, encoding.rows)
        columns, is_useful = statistics.out_of_fold(encoder, encoding.rows)
    elif encoder is not None:
        encoder = replace(encoder, schema=data.find_schema(settings, encoder.schema))
    else:
        binned = data.bin(settings, pool, init_forest.schema if init_forest else None)
        return TrainingColumns(binned.schema, None, data.table, binned)

    groups = ALL_GROUPS if config.derived is None else config.derived
    # Existing trees may use any derived column.
    columns += encoder.derive_for_training(
        data.table, ALL_GROUPS if init_forest and init_forest.trees else groups
    )
    is_useful += [column.group in groups for column in encoder.derived]
    # Trees would overfit a column of noise, so it is binned as a constant, which no tree splits.
    constant = np.zeros(data.num_rows)
    to_bin = [each if keep else constant for each, keep in zip(columns, is_useful, strict=True)]
    table_to_bin = encoder.assemble(data.table, to_bin)
    binned = bin_table(table_to_bin, encoder.columns, settings_for_columns(settings, encoder), pool)
    return TrainingColumns(encoder.schema, encoder, encoder.assemble(data.table, columns), binned)


def encode_without_leakage(
    config: TrainConfig,
    data: TrainingData,
    objective: BoundObjective,
    forest: Forest,
    pool: ThreadPool,
) -> Table:
    """Return the columns that `forest` reads, out of fold where it may know these rows' labels."""
    encoder = forest.encoder
    if encoder is None:
        return data.table
    encoding = prepare_encoding(config, data, objective, encoder, pool) if encoder.stats else None
    if encoding is not None and statistics.count_known_rows(encoding.encoder, encoding.rows):
        encoder = statistics.add_rows(encoding.encoder, encoding.rows)
        columns, _ = statistics.out_of_fold(encoder, encoding.rows)
    else:
        columns = encoder.look_up_statistics(data.table)
    return encoder.assemble(data.table, columns + encoder.derive_for_training(data.table))


def settings_for_columns(settings: Settings, encoder: TargetEncoder | None) -> Settings:
    """Restate the settings that name the user's features for the columns that trees see."""
    if encoder is None:
        return settings
    constraints = make_constraints(settings, encoder.schema)
    first_derived = encoder.first_derived
    directions = [int(constraints.directions[each[0]]) for each in encoder.sources[:first_derived]]
    directions += [0] * len(encoder.derived)
    names = encoder.schema.names
    factors = values_by_feature(settings.feature_contri, names, 1.0, "feature_contri")
    max_bins = max_bin_of_features(settings, encoder.schema)

    def lowest_of_sources(values: list[Any]) -> list[Any]:
        return [min(values[feature] for feature in features) for features in encoder.sources]

    factors = lowest_of_sources(factors)
    for column, features in enumerate(encoder.sources[first_derived:], first_derived):
        # A split on a derived column could break the monotone constraint of one of its features.
        if constraints.directions[list(features)].any():
            factors[column] = 0.0
    return replace(
        settings,
        feature_contri=tuple(enumerate(factors)),
        max_bin_by_feature=tuple(enumerate(lowest_of_sources(max_bins))),
        monotone_constraints=tuple(enumerate(directions)),
        interaction_constraints=_columns_within(constraints.interaction_sets.as_lists(), encoder),
    )


def _columns_within(
    feature_sets: list[list[int]], encoder: TargetEncoder
) -> tuple[tuple[int, ...], ...]:
    """Return, for each set of features, the columns that come from those features alone."""
    sources = encoder.sources
    columns_by_first_source = defaultdict(list)
    for column, features in enumerate(sources):
        columns_by_first_source[features[0]].append(column)

    column_sets = []
    for members in map(set, feature_sets):
        candidates = [column for feature in members for column in columns_by_first_source[feature]]
        column_sets.append(tuple(each for each in candidates if members.issuperset(sources[each])))
    return tuple(column_sets)


def _require_same_encoding(init_forest: Forest, settings: Settings) -> None:
    has_categories = any(feature.categorical for feature in init_forest.schema.features)
    is_target_encoded = init_forest.encoder is not None and bool(init_forest.encoder.stats)
    own = "target" if is_target_encoded else "partition"
    other = "partition" if is_target_encoded else "target"
    if init_forest.trees and has_categories and settings.categorical_encoding == other:
        raise InputError(
            f"`init_model` has categorical_encoding={own!r}, and its trees can't read categories "
            f"any other way. Remove categorical_encoding={other!r}, or train a new model."
        )
