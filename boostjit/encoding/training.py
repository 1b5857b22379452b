"""Target encoding during training: which features get it, and what the trees are grown on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from boostjit._jit import Array
from boostjit._jit.random import stream_key, uniforms
from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.binning.binned import BinnedData, bin_table
from boostjit.data.dataset import Dataset
from boostjit.data.schema import Schema, feature_positions
from boostjit.data.table import Table
from boostjit.data.targets import Targets
from boostjit.encoding import statistics
from boostjit.encoding.encoder import MAX_CATEGORIES, TargetEncoder, read_codes
from boostjit.encoding.statistics import FEW_CATEGORIES, NUM_FOLDS, Rows
from boostjit.encoding.targets import Signals
from boostjit.forest.forest import Forest
from boostjit.objectives.binding import Start
from boostjit.params import Settings
from boostjit.tree.split.constraints import make_constraints


class TrainingColumns(NamedTuple):
    schema: Schema  # of the caller's table
    encoder: TargetEncoder | None
    table: Table  # the columns that trees see, for the rows of positive weight
    binned: BinnedData


def prepare_columns(
    config: TrainConfig, data: Dataset, start: Start, init_forest: Forest | None, pool: ThreadPool
) -> TrainingColumns:
    """A model that is continued keeps its encoding, and its statistics take in the new rows."""
    settings, table = config.settings, data._weighted_table()
    if init_forest is not None:
        _require_same_encoding(init_forest, settings)
    known, found = init_forest.encoder if init_forest else None, None
    if known or (init_forest is None and settings.categorical_encoding in ("target", "auto")):
        found = read_rows(config, data, start, known, pool)
    if found is None:
        binned = data._bin(settings, pool, init_forest.schema if init_forest else None)
        return TrainingColumns(binned.schema, None, table, binned)

    encoder = statistics.absorb(*found)
    columns, is_useful = statistics.out_of_fold(encoder, found[1])
    constant = np.zeros(table.num_rows)  # which no tree splits
    useful = [each if keep else constant for each, keep in zip(columns, is_useful, strict=True)]
    binned = bin_table(encoder.assemble(table, useful), encoder.columns, settings, pool)
    return TrainingColumns(encoder.schema, encoder, encoder.assemble(table, columns), binned)


def read_without_leaks(
    config: TrainConfig, data: Dataset, start: Start, forest: Forest, pool: ThreadPool
) -> Table:
    """Return the columns that trees see, out of fold if the rows are in the statistics."""
    found = forest.encoder and read_rows(config, data, start, forest.encoder, pool)
    if not found or not statistics.count_known(*found):
        return forest.encode(data._table)
    encoder = statistics.absorb(*found)
    return encoder.assemble(data._table, statistics.out_of_fold(encoder, found[1])[0])


def _require_same_encoding(init_forest: Forest, settings: Settings) -> None:
    has_categories = any(feature.categorical for feature in init_forest.schema.features)
    own, other = ("target", "partition") if init_forest.encoder else ("partition", "target")
    if init_forest.trees and has_categories and settings.categorical_encoding == other:
        raise ValueError(
            f"The model to go on from has categorical_encoding={own!r}, and its trees can't read "
            f"categories any other way. Remove categorical_encoding={other!r}, or start anew."
        )


def read_rows(
    config: TrainConfig, data: Dataset, start: Start, known: TargetEncoder | None, pool: ThreadPool
) -> tuple[TargetEncoder, Rows] | None:
    """Return `known` with any new levels, or an empty encoder, and the rows to add to it.

    Returns None if there is nothing to encode.
    """
    settings, table, targets = config.settings, data._weighted_table(), data._weighted_targets()
    schema = data._schema(settings, known.schema if known else None)
    categorical = {f for f, feature in enumerate(schema.features) if feature.categorical}
    if known:
        replaced = sorted(known.replaced)
        schema = _with_every_level(schema, table, replaced)
    else:
        complete = _with_every_level(schema, table, sorted(categorical))
        fewest = FEW_CATEGORIES if settings.categorical_encoding == "auto" else 0
        replaced = [f for f in sorted(categorical) if _count_levels(complete, f) > fewest]
        features = [
            (complete if f in replaced else schema).features[f] for f in range(data.num_feature())
        ]
        schema = replace(schema, features=tuple(features))
    if not replaced:
        return None

    source = Signals(config, start, targets, pool)
    encoding_targets = known.encoding_targets if known else source.choose()
    hashes = pd.util.hash_pandas_object(pd.DataFrame(targets.label), index=False).to_numpy()
    codes = read_codes(schema, table, categorical)
    rows = Rows(codes, source.terms(encoding_targets), _draw_folds(targets, settings), hashes)
    if known:
        return replace(known, schema=schema), rows
    stats = statistics.choose_stats(replaced, rows)
    return TargetEncoder(schema, encoding_targets, stats, np.zeros(len(rows.terms))), rows


def _count_levels(schema: Schema, feature: int) -> int:
    categories = schema.features[feature].categories
    return 0 if categories is None else len(categories)


def _with_every_level(schema: Schema, table: Table, chosen: list[int]) -> Schema:
    """Append the levels that are too rare, or too many, for a bin of their own."""
    features, columns = list(schema.features), schema.locate(table) or range(len(schema.features))
    for f in chosen:
        old = features[f]
        assert old.categories is not None
        positions, values = old.factorize(table.column(columns[f]))
        met = pd.unique(values[pd.unique(positions[positions >= 0])])
        new = np.sort(met[np.isnan(old.encode(met))])[: MAX_CATEGORIES - len(old.categories)]
        if len(new):
            categories = np.concatenate([old.categories, new]) if len(old.categories) else new
            features[f] = replace(old, categories=categories)
    return replace(schema, features=tuple(features))


def _draw_folds(targets: Targets, settings: Settings) -> Array:
    """Groups stay whole, since a row's gradient tells of the other labels in its group."""
    assert targets.label is not None
    sizes = targets.group
    if sizes is None or len(sizes) < NUM_FOLDS:
        sizes = np.ones(len(targets.label), np.int64)
    draws = uniforms(stream_key("encoding", settings.seed, settings.data_random_seed), len(sizes))
    return np.repeat(np.argsort(draws) % NUM_FOLDS, sizes)


def settings_for_columns(settings: Settings, encoder: TargetEncoder | None) -> Settings:
    """Restate the constraints, which name the caller's features, for the columns that trees see."""
    if encoder is None:
        return settings
    directions = make_constraints(settings, encoder.schema).directions
    sets = [
        set(feature_positions(members, encoder.schema.names, "interaction_constraints"))
        for members in settings.interaction_constraints
    ]
    sources = list(enumerate(encoder.sources))
    return replace(
        settings,
        monotone_constraints=tuple((c, int(directions[source[0]])) for c, source in sources),
        interaction_constraints=tuple(
            tuple(c for c, source in sources if members.issuperset(source)) for members in sets
        ),
    )
