"""What a model knows about its features: names, kinds and category levels."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostjit._cached import cached_property
from boostjit._jit import Array
from boostjit.data.columns import (
    Coded,
    Column,
    are_written_numbers,
    as_numbers,
    as_text,
    factorize,
    holds_categories,
    holds_times,
)
from boostjit.data.table import Table, unique_names

_LAST_EXACT_INTEGER = 2**53
_FEW_ROWS = 8  # are looked up one by one sooner than a hash table is set up


@dataclass(frozen=True, eq=False)
class Feature:
    """A feature with `categories` is read as positions in them; any other value is missing.

    One that has levels but isn't `categorical` is ordered, and split like a number.
    """

    name: str
    categorical: bool = False
    categories: Array | None = None
    # The levels came from a column of plain numbers, which LightGBM would use as they are.
    from_numbers: bool = False
    is_time: bool = False  # read as seconds, which a plain number may or may not be
    # These two are only in a model from LightGBM.
    zero_is_missing: bool = False
    drops_fractions: bool = False  # the category 1.5 is the category 1

    def encode(self, column: Column) -> Array:
        """Return the numbers that trees see for the values of a column."""
        if self.categories is None:
            values = as_numbers(column, self.name)
            if values is None:
                raise self._other_kind("text")
            if holds_times(column) != self.is_time and not np.isnan(values).all():
                raise self._other_kind("numbers" if self.is_time else "times")
            return np.where(values == 0, np.nan, values) if self.zero_is_missing else values
        if len(column) <= _FEW_ROWS and (codes := self._look_up_each(column)) is not None:
            return codes
        positions, values = self.factorize(column)
        return np.append(self._codes_of(values), np.float32("nan")).take(positions)

    def _other_kind(self, found: str) -> ValueError:
        if self.is_time:
            cure = "with pandas.to_datetime or pandas.to_timedelta, and pass it in a DataFrame"
        else:
            cure = "with pandas.to_numeric" if found == "text" else "to numbers in the same unit"
        return ValueError(
            f"Column {self.name!r} held {'times' if self.is_time else 'numbers'} in training, but "
            f"holds {found} here. Convert it {cure}."
        )

    def factorize(self, column: Column) -> tuple[Array, Array]:
        """Return each row's position among values that are of the same kind as the levels."""
        assert self.categories is not None
        positions, values = factorize(column, self.name)
        if self.drops_fractions and values.dtype.kind == "f":
            values = np.trunc(values)
        if values.dtype == self.categories.dtype or not len(self.categories):
            return positions, values
        if self.categories.dtype.kind == "f" and values.dtype != object:
            return positions, values.astype(np.float64)  # rounded as the levels were
        if self.categories.dtype != object and values.dtype != object:
            if (np.abs(values[np.isfinite(values)]) > _LAST_EXACT_INTEGER).any():
                raise ValueError(
                    f"Column {self.name!r} had integers as categories in training, but has floats "
                    "here that are too large to be exact. Use a nullable dtype such as 'Int64'."
                )
            return positions, values
        if positions.max(initial=-1) < 0:
            return positions, self.categories[:0]
        # These may be the rows that happen to hold numbers, from a column of numbers and text.
        stored = column.values if isinstance(column, Coded) else column
        may_be_mixed = values.dtype != object and stored.dtype == object
        if may_be_mixed and are_written_numbers(self.categories).any():
            return positions, as_text(values)
        raise ValueError(
            f"Column {self.name!r} had categories like {self.categories[:1].tolist()[0]!r} in "
            f"training, but has ones like {values[:1].tolist()[0]!r} here. Categories are "
            "matched by value, so give it the same kind of values."
        )

    def _look_up_each(self, column: Column) -> Array | None:
        """Return the codes if every row holds a level just as it is written, and else None."""
        if isinstance(column, np.ndarray) and column.dtype.kind in "mM":
            return None
        try:
            return np.array([self._code[column[row]] for row in range(len(column))], np.float32)
        except (KeyError, TypeError):
            return None

    def _codes_of(self, values: Array) -> Array:
        return np.array([self._code.get(value, np.nan) for value in values.tolist()], np.float32)

    @cached_property
    def _code(self) -> dict[Any, int]:
        assert self.categories is not None
        return {level: code for code, level in enumerate(self.categories.tolist())}


@dataclass(frozen=True, eq=False)
class Schema:
    features: tuple[Feature, ...]
    column_names: tuple[str, ...] | None  # of the training table, if it had any
    # A model from LightGBM lists the levels of a DataFrame's category columns in order, without
    # saying which columns those are. Its features see positions in these lists. None if its
    # file doesn't say whether there were such columns.
    pandas_categories: tuple[Array, ...] | None = ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @cached_property
    def encoded(self) -> tuple[int, ...]:
        """The features that can't be taken from a matrix of numbers as they are."""
        return tuple(
            f
            for f, feature in enumerate(self.features)
            if feature.categories is not None or feature.zero_is_missing or feature.is_time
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

    def with_pandas_categories_coded(self, table: Table) -> Table:
        """Replace a DataFrame's categories by their positions in `pandas_categories`."""
        if self.pandas_categories == () or not table.is_frame:
            return table
        positions = self.locate(table) or range(len(self.features))
        columns = [table.column(position) for position in positions]
        coded = [f for f, column in enumerate(columns) if holds_categories(column, self.names[f])]
        if self.pandas_categories is None:
            if coded:
                raise ValueError(
                    f"Column {self.names[coded[0]]!r} holds categories, but LightGBM's file lacks "
                    "its last line, pandas_categorical, which gives their codes. Use the whole "
                    "file, or pass the numbers that LightGBM was trained on."
                )
            return table
        if len(coded) != len(self.pandas_categories):
            raise ValueError(
                f"LightGBM trained this model on {len(self.pandas_categories)} category columns, but "
                f"the data has {len(coded)}: {[self.names[f] for f in coded]}. Give the same "
                "columns the dtype 'category'."
            )
        for f, categories in zip(coded, self.pandas_categories, strict=True):
            columns[f] = Feature(self.names[f], categories=categories).encode(columns[f])
        numbers = [Feature(name).encode(c) for name, c in zip(self.names, columns, strict=True)]
        return Table(np.array(numbers, np.float64).T)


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
