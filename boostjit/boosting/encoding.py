"""Target encoding during training: which features get it, and what the trees are grown on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from boostjit._jit import Array, Team
from boostjit._jit.random import stream_key, uniforms
from boostjit.boosting.recipe import Recipe
from boostjit.boosting.signals import Signals
from boostjit.boosting.start import Start
from boostjit.data import tallying
from boostjit.data.binned import BinnedData, bin_table
from boostjit.data.dataset import Dataset
from boostjit.data.encoder import MAX_LEVELS, Encoder, read_codes
from boostjit.data.schema import Schema, feature_positions
from boostjit.data.table import Table
from boostjit.data.tallying import FEW_LEVELS, NUM_FOLDS, Rows
from boostjit.data.targets import Targets
from boostjit.forest.forest import Forest
from boostjit.params import Settings
from boostjit.tree.constraints import make_constraints


class TrainingColumns(NamedTuple):
    schema: Schema  # of the caller's table
    encoder: Encoder | None
    table: Table  # the columns that trees see, for the rows of positive weight
    binned: BinnedData


def prepare_columns(
    recipe: Recipe, data: Dataset, start: Start, earlier: Forest | None, team: Team
) -> TrainingColumns:
    """A model that is continued keeps its encoding, and its statistics take in the new rows."""
    settings, table = recipe.settings, data._weighted_table()
    if earlier is not None:
        _require_same_encoding(earlier, settings)
    known, found = earlier.encoder if earlier else None, None
    if known or (earlier is None and settings.categorical_encoding in ("target", "auto")):
        found = read_rows(recipe, data, start, known, team)
    if found is None:
        binned = data._bin(settings, team, earlier.schema if earlier else None)
        return TrainingColumns(binned.schema, None, table, binned)

    encoder = tallying.absorb(*found)
    columns, is_useful = tallying.out_of_fold(encoder, found[1])
    constant = np.zeros(table.num_rows)  # which no tree splits
    useful = [each if keep else constant for each, keep in zip(columns, is_useful, strict=True)]
    binned = bin_table(encoder.assemble(table, useful), encoder.columns, settings, team)
    return TrainingColumns(encoder.schema, encoder, encoder.assemble(table, columns), binned)


def read_without_leaks(
    recipe: Recipe, data: Dataset, start: Start, forest: Forest, team: Team
) -> Table:
    """Return the columns that trees see, out of fold if the rows are in the statistics."""
    found = forest.encoder and read_rows(recipe, data, start, forest.encoder, team)
    if not found or not tallying.count_known(*found):
        return forest.encode(data._table)
    encoder = tallying.absorb(*found)
    return encoder.assemble(data._table, tallying.out_of_fold(encoder, found[1])[0])


def _require_same_encoding(earlier: Forest, settings: Settings) -> None:
    has_categories = any(feature.categorical for feature in earlier.schema.features)
    own, other = ("target", "partition") if earlier.encoder else ("partition", "target")
    if earlier.trees and has_categories and settings.categorical_encoding == other:
        raise ValueError(
            f"The model to go on from has categorical_encoding={own!r}, and its trees can't read "
            f"categories any other way. Remove categorical_encoding={other!r}, or start anew."
        )


def read_rows(
    recipe: Recipe, data: Dataset, start: Start, known: Encoder | None, team: Team
) -> tuple[Encoder, Rows] | None:
    """Return `known` with any new levels, or an empty encoder, and the rows to add to it.

    Returns None if there is nothing to encode.
    """
    settings, table, targets = recipe.settings, data._weighted_table(), data._weighted_targets()
    schema = data._schema(settings, known.schema if known else None)
    categorical = {f for f, feature in enumerate(schema.features) if feature.categorical}
    if known:
        replaced = sorted(known.replaced)
        schema = _with_every_level(schema, table, replaced)
    else:
        complete = _with_every_level(schema, table, sorted(categorical))
        fewest = FEW_LEVELS if settings.categorical_encoding == "auto" else 0
        replaced = [f for f in sorted(categorical) if _count_levels(complete, f) > fewest]
        features = [
            (complete if f in replaced else schema).features[f] for f in range(data.num_feature())
        ]
        schema = replace(schema, features=tuple(features))
    if not replaced:
        return None

    source = Signals(recipe, start, targets, team)
    signals = known.signals if known else source.choose()
    hashes = pd.util.hash_pandas_object(pd.DataFrame(targets.label), index=False).to_numpy()
    codes = read_codes(schema, table, categorical)
    rows = Rows(codes, source.terms(signals), _draw_folds(targets, settings), hashes)
    if known:
        return replace(known, schema=schema), rows
    tallies = tallying.choose_tallies(replaced, rows)
    return Encoder(schema, signals, tallies, np.zeros(len(rows.terms))), rows


def _count_levels(schema: Schema, feature: int) -> int:
    levels = schema.features[feature].levels
    return 0 if levels is None else len(levels)


def _with_every_level(schema: Schema, table: Table, chosen: list[int]) -> Schema:
    """Append the levels that are too rare, or too many, for a bin of their own."""
    features, columns = list(schema.features), schema.locate(table) or range(len(schema.features))
    for f in chosen:
        old = features[f]
        assert old.levels is not None
        positions, values = old.factorize(table.column(columns[f]))
        met = pd.unique(values[pd.unique(positions[positions >= 0])])
        new = np.sort(met[np.isnan(old.encode(met))])[: MAX_LEVELS - len(old.levels)]
        if len(new):
            levels = np.concatenate([old.levels, new]) if len(old.levels) else new
            features[f] = replace(old, levels=levels)
    return replace(schema, features=tuple(features))


def _draw_folds(targets: Targets, settings: Settings) -> Array:
    """Groups stay whole, since a row's gradient tells of the other labels in its group."""
    assert targets.label is not None
    sizes = targets.group
    if sizes is None or len(sizes) < NUM_FOLDS:
        sizes = np.ones(len(targets.label), np.int64)
    draws = uniforms(stream_key("encoding", settings.seed, settings.data_random_seed), len(sizes))
    return np.repeat(np.argsort(draws) % NUM_FOLDS, sizes)


def settings_for_columns(settings: Settings, encoder: Encoder | None) -> Settings:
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
