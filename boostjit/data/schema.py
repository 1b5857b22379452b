"""What a model knows about its features: names, kinds and category levels."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from boostjit._jit import Array
from boostjit.data.columns import as_numbers, factorize, is_categorical_dtype
from boostjit.data.table import Table, unique_names
from boostjit.params import MAX_BINS


@dataclass(frozen=True, eq=False)
class Feature:
    """A feature with `levels` is read as positions in them; any other value is missing.

    One that has levels but isn't `categorical` is ordered, and split like a number.
    """

    name: str
    categorical: bool = False
    levels: Array | None = None
    # The levels came from a column of plain numbers, which LightGBM would use as they are.
    from_numbers: bool = False
    zero_is_missing: bool = False  # only in a model from LightGBM

    def encode(self, column: Any) -> Array:
        """Return the numbers that trees see for the values of a column."""
        if self.levels is None:
            values = as_numbers(column)
            if values is None:
                raise ValueError(
                    f"Column {self.name!r} held numbers in training, but holds text here. "
                    "Convert it with pandas.to_numeric."
                )
            return np.where(values == 0, np.nan, values) if self.zero_is_missing else values
        positions, values = factorize(column)
        holds_text = values.dtype == object
        if holds_text != (self.levels.dtype == object) and len(self.levels) and positions.size:
            if positions.max() < 0:
                return np.full(len(positions), np.nan, np.float32)
            raise ValueError(
                f"Column {self.name!r} had categories like {self.levels[:1].tolist()[0]!r} in "
                f"training, but has ones like {values[:1].tolist()[0]!r} here. Categories are "
                "matched by value, so give it the same kind of values."
            )
        codes = np.append(self._level_index.get_indexer(values), -1).astype(np.float32)
        codes[codes < 0] = np.nan
        return np.asarray(codes[positions])

    @cached_property
    def _level_index(self) -> Any:
        assert self.levels is not None
        return pd.Index(self.levels, dtype=self.levels.dtype)


@dataclass(frozen=True, eq=False)
class Schema:
    features: tuple[Feature, ...]
    column_names: tuple[str, ...] | None  # of the training table, if it had any
    # A model from LightGBM lists the levels of a DataFrame's category columns in order, without
    # saying which columns those are. Its features see positions in these lists.
    frame_levels: tuple[Array, ...] = ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @cached_property
    def encoded(self) -> tuple[int, ...]:
        """The features that trees don't see as they are."""
        return tuple(
            f
            for f, feature in enumerate(self.features)
            if feature.levels is not None or feature.zero_is_missing
        )

    def locate(self, table: Table) -> list[int] | None:
        """Return each feature's column in `table`, or None if they are simply in order."""
        if table.names is not None:
            if table.names == self.column_names:
                return None
            position = {name: p for p, name in enumerate(table.names)}
            for names in (self.column_names, self.names):
                if names is not None and all(name in position for name in names):
                    return [position[name] for name in names]
            if self.column_names is None:
                position = {lightgbm_name(name): p for name, p in position.items()}
                if all(lightgbm_name(name) in position for name in self.names):
                    return [position[lightgbm_name(name)] for name in self.names]
            if self.column_names is not None or any(name in position for name in self.names):
                absent = [name for name in self.column_names or self.names if name not in position]
                raise ValueError(
                    f"The data lacks {len(absent)} of the columns that the model was trained on: "
                    f"{', '.join(map(repr, absent[:10]))}{', …' if len(absent) > 10 else ''}. "
                    "Columns are matched by name."
                )
        if table.num_columns != len(self.features):
            raise ValueError(
                f"The data has {table.num_columns} columns, but the model was trained on "
                f"{len(self.features)}. Pass the same features, in the same order."
            )
        return None

    def with_frame_levels_coded(self, table: Table) -> Table:
        """Replace a DataFrame's categories by their positions in `frame_levels`."""
        if not (self.frame_levels and table.is_frame):
            return table
        positions = self.locate(table) or range(len(self.features))
        columns = [table.column(position) for position in positions]
        coded = [f for f, column in enumerate(columns) if _holds_categories(column)]
        if len(coded) != len(self.frame_levels):
            raise ValueError(
                f"LightGBM trained this model on {len(self.frame_levels)} category columns, but "
                f"the data has {len(coded)}: {[self.names[f] for f in coded]}. Give the same "
                "columns the dtype 'category'."
            )
        for f, levels in zip(coded, self.frame_levels, strict=True):
            columns[f] = Feature(self.names[f], levels=levels).encode(columns[f])
        arrays = {f: getattr(column, "array", column) for f, column in enumerate(columns)}
        return Table(pd.DataFrame(arrays, copy=False))


def _holds_categories(column: Any) -> bool:
    return is_categorical_dtype(column) or as_numbers(column) is None


def lightgbm_name(name: str) -> str:
    """Return a name without the characters that LightGBM's files can't hold."""
    return re.sub(r'[\x00-\x20"\\]', "_", name) or "_"


def feature_names(table: Table, given: Any) -> tuple[str, ...]:
    if given is None or (isinstance(given, str) and given == "auto"):
        return table.names or tuple(f"Column_{p}" for p in range(table.num_columns))
    if isinstance(given, str) or len(given) != table.num_columns:
        raise ValueError(f"feature_name must list {table.num_columns} names, one for each column.")
    return unique_names(given)


def feature_positions(chosen: Any, names: tuple[str, ...], argument: str) -> list[int]:
    """Return the positions of features that are given by name or by position."""
    if isinstance(chosen, str) or not isinstance(chosen, Iterable):
        chosen = [chosen]
    position = {name: p for p, name in enumerate(names)}
    positions = []
    for each in chosen:
        if isinstance(each, str) and each in position:
            positions.append(position[each])
        elif (
            isinstance(each, int | np.integer) and type(each) is not bool and 0 <= each < len(names)
        ):
            positions.append(int(each))
        else:
            raise ValueError(
                f"{argument} has {each!r}, which is neither a feature's name nor a position from "
                f"0 to {len(names) - 1}."
            )
    return positions


def infer_schema(
    table: Table, names: tuple[str, ...], categorical: Iterable[int], min_level_rows: int
) -> Schema:
    """Text and unordered categories are categorical, and so is every position in `categorical`."""
    declared = set(categorical)
    features = []
    for position, name in enumerate(names):
        if position in declared or table.is_frame:
            column = table.column(position)
            features.append(_infer_feature(name, column, position in declared, min_level_rows))
        else:
            features.append(Feature(name))
    return Schema(tuple(features), table.names)


def _infer_feature(name: str, column: Any, declared: bool, min_level_rows: int) -> Feature:
    from_numbers = not _holds_categories(column)
    if from_numbers and not declared:
        return Feature(name)
    positions, values = factorize(column)
    if not declared and is_categorical_dtype(column) and column.cat.ordered:
        return Feature(name, levels=pd.unique(values))
    # Sorted by value, so that the model doesn't depend on the order they were declared or met in.
    levels, merged = np.unique(values, return_inverse=True)
    counts = np.bincount(merged[positions[positions >= 0]], minlength=len(levels))
    most_frequent = np.argsort(-counts, kind="stable")[:MAX_BINS]
    kept = most_frequent[counts[most_frequent] >= min_level_rows]
    return Feature(name, True, levels[np.sort(kept)], from_numbers)


def extend_schema(known: Schema, table: Table, min_level_rows: int) -> Schema:
    """Append the levels that are new in `table`, so that old trees keep their meaning."""
    table = known.with_frame_levels_coded(table)
    positions = known.locate(table) or range(len(known.features))
    features = list(known.features)
    for f in known.encoded:
        old = features[f]
        if old.categorical and old.levels is not None:
            met = _infer_feature(old.name, table.column(positions[f]), True, min_level_rows).levels
            assert met is not None
            new = met[np.isnan(old.encode(met))][: max(0, MAX_BINS - len(old.levels))]
            if len(new):
                levels = np.concatenate([old.levels, new]) if len(old.levels) else new
                features[f] = replace(old, levels=levels)
    return known if tuple(features) == known.features else replace(known, features=tuple(features))
