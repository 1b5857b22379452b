"""What a model knows about its features: their names, kinds and categories."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostjit._cached import cached_property
from boostjit._jit import Array
from boostjit.data.category_source import CategorySource
from boostjit.data.columns import (
    TIME_KINDS,
    Column,
    DictionaryColumn,
    as_numbers,
    as_text,
    factorize,
    holds_categories,
    holds_times,
    look_like_numbers,
)
from boostjit.data.table import Table, unique_names

# LightGBM reads every number of at most this magnitude as 0.
LIGHTGBM_ZERO = float(np.float32(1e-35))

# A float64 holds every integer up to this one exactly.
_MAX_EXACT_INTEGER = 2**53
# Up to this many rows, looking up each one is faster than factorizing the column.
_MAX_DIRECT_LOOKUPS = 8
_MAX_NAMES_IN_MESSAGE = 10


@dataclass(frozen=True, eq=False)
class Feature:
    """One feature, and how a column's values are encoded as the numbers that trees see.

    If the feature has `categories`, a value is encoded as its position among them, its *category
    code*, and any other value is missing. A feature that has categories but isn't `categorical`
    is ordinal: its codes are split like numbers.
    """

    name: str  # the name that the model shows and saves
    categorical: bool = False  # whether splits are on sets of categories
    categories: Array | None = None  # (categories,) int64, float64 or strings; None if numeric
    # Whether the categories came from a numeric column, which LightGBM would use unencoded.
    from_numbers: bool = False
    # Whether the column held times. They are read as seconds, so a plain number would be ambiguous.
    is_time: bool = False
    # Whether 0 counts as missing. Only in a model from LightGBM.
    zero_is_missing: bool = False
    # Whether categories are truncated, so that 1.5 is category 1. Only in a model from LightGBM.
    drops_fractions: bool = False
    # How the training table held the categories. A model file doesn't record it.
    source: CategorySource | None = None

    @property
    def needs_encoding(self) -> bool:
        """Whether even a column of plain numbers must go through `encode`."""
        return self.categories is not None or self.zero_is_missing or self.is_time

    def encode(self, column: Column) -> Array:
        """Return the numbers that trees see for a column's values, with NaN for missing ones."""
        if self.categories is not None:
            return self._encode_categories(column)
        values = as_numbers(column, self.name)
        if values is None:
            raise self._wrong_kind_error("text")
        if holds_times(column) != self.is_time and not np.isnan(values).all():
            raise self._wrong_kind_error("numbers" if self.is_time else "times")
        if self.zero_is_missing:
            return np.where((values >= -LIGHTGBM_ZERO) & (values <= LIGHTGBM_ZERO), np.nan, values)
        return values

    def factorize(self, column: Column) -> tuple[Array, Array]:
        """Factorize a column into `(codes, values)`, with values comparable to `categories`.

        The codes are positions in `values`, as in `columns.factorize`. Raise ValueError if the
        column holds another kind of value than it did in training.
        """
        categories = self.categories
        assert categories is not None
        codes, values = factorize(column, self.name)
        if self.drops_fractions and values.dtype.kind == "f":
            values = np.trunc(values)
        if values.dtype == categories.dtype or len(categories) == 0:
            return codes, values

        values_are_numbers = values.dtype != object
        if values_are_numbers and categories.dtype.kind == "f":
            return codes, values.astype(np.float64)  # rounded as the categories were
        if values_are_numbers and categories.dtype != object:
            self._check_exact_as_integers(values)
            return codes, values

        # From here on, one side is text and the other is numbers.
        is_all_missing = codes.max(initial=-1) < 0
        if is_all_missing:
            return codes, categories[:0]
        # The training column may have mixed numbers with text, and these rows hold only numbers.
        original = column.values if isinstance(column, DictionaryColumn) else column
        may_be_mixed = values_are_numbers and original.dtype == object
        if may_be_mixed and look_like_numbers(categories).any():
            return codes, as_text(values)
        raise ValueError(
            f"Column {self.name!r} had categories like {categories[:1].tolist()[0]!r} in "
            f"training, but has ones like {values[:1].tolist()[0]!r} here. Categories are "
            "matched by value, so give it the same kind of values."
        )

    def _encode_categories(self, column: Column) -> Array:
        """Return each row's category code as a float32, or NaN if it has no known category."""
        if len(column) <= _MAX_DIRECT_LOOKUPS:
            encoded = self._look_up_directly(column)
            if encoded is not None:
                return encoded
        codes, values = self.factorize(column)
        encoded_values = [self._code.get(value, np.nan) for value in values.tolist()]
        encoded_values.append(np.nan)  # selected by the code -1
        return np.array(encoded_values, np.float32).take(codes)

    def _look_up_directly(self, column: Column) -> Array | None:
        """Return the category codes if every value is a category as it stands, or else None."""
        if isinstance(column, np.ndarray) and column.dtype.kind in TIME_KINDS:
            return None  # times must be converted to seconds first
        try:
            return np.array([self._code[column[row]] for row in range(len(column))], np.float32)
        except (KeyError, TypeError):
            return None

    @cached_property
    def _code(self) -> dict[Any, int]:
        """The code of each category."""
        assert self.categories is not None
        return {category: code for code, category in enumerate(self.categories.tolist())}

    def _check_exact_as_integers(self, values: Array) -> None:
        if (np.abs(values[np.isfinite(values)]) > _MAX_EXACT_INTEGER).any():
            raise ValueError(
                f"Column {self.name!r} had integers as categories in training, but has floats "
                "here that are too large to be exact. Use a nullable dtype such as 'Int64'."
            )

    def _wrong_kind_error(self, found: str) -> ValueError:
        """Return the error for a column that holds `found`: "text", "numbers" or "times"."""
        expected = "times" if self.is_time else "numbers"
        if self.is_time:
            cure = "with pandas.to_datetime or pandas.to_timedelta, and pass it in a DataFrame"
        elif found == "text":
            cure = "with pandas.to_numeric"
        else:
            cure = "to numbers in the same unit"
        return ValueError(
            f"Column {self.name!r} held {expected} in training, but holds {found} here. "
            f"Convert it {cure}."
        )


@dataclass(frozen=True, eq=False)
class Schema:
    """A model's features, and how to find them among the columns of a table."""

    features: tuple[Feature, ...]  # in the order that trees index them
    # The training table's column names, or None if it had none. They differ from the features'
    # names if the user passed `feature_name`.
    column_names: tuple[str, ...] | None
    # Only in a model from LightGBM: the categories of each of a DataFrame's category columns, in
    # column order. The file doesn't say which columns those are. The features see positions in
    # these arrays. None if the file doesn't say whether there were such columns.
    pandas_categories: tuple[Array, ...] | None = ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The features' names."""
        return tuple(feature.name for feature in self.features)

    @cached_property
    def encoded(self) -> tuple[int, ...]:
        """The indices of the features that need encoding even in a numeric matrix."""
        return tuple(index for index, feature in enumerate(self.features) if feature.needs_encoding)

    def positions_in(self, table: Table) -> Sequence[int]:
        """Return the position of each feature's column in `table`."""
        return self.locate(table) or range(len(self.features))

    def locate(self, table: Table) -> list[int] | None:
        """Return each feature's column position in `table`, or None if feature i is column i.

        Columns are matched by name where possible, and otherwise by position. Raise ValueError if
        the table doesn't have the model's features.
        """
        if table.names is not None:
            if table.names == self.column_names:
                return None
            positions = self._match_by_name(table.names)
            if positions is not None:
                return positions
        if table.num_columns != len(self.features):
            raise ValueError(
                f"The data has {table.num_columns} columns, but the model was trained on "
                f"{len(self.features)}. Pass the same features, in the same order."
            )
        return None

    def _match_by_name(self, table_names: tuple[str, ...]) -> list[int] | None:
        """Return each feature's position in `table_names`, or None if names don't apply.

        They don't if the model was trained without column names and no feature's name is there.
        """
        position_of = {name: position for position, name in enumerate(table_names)}
        for names in (self.column_names, self.names):
            if names is not None and all(name in position_of for name in names):
                return [position_of[name] for name in names]

        if self.column_names is None:
            # The model may come from a LightGBM file, in which some characters were replaced.
            position_of = {lightgbm_name(name): position for name, position in position_of.items()}
            if all(lightgbm_name(name) in position_of for name in self.names):
                return [position_of[lightgbm_name(name)] for name in self.names]
            if not any(name in position_of for name in self.names):
                return None

        absent = [name for name in self.column_names or self.names if name not in position_of]
        listed = ", ".join(map(repr, absent[:_MAX_NAMES_IN_MESSAGE]))
        if len(absent) > _MAX_NAMES_IN_MESSAGE:
            listed += ", …"
        raise ValueError(
            f"The data lacks {len(absent)} of the columns that the model was trained on: "
            f"{listed}. Columns are matched by name."
        )

    def with_pandas_categories_coded(self, table: Table) -> Table:
        """Return `table` with its categories replaced by their positions in `pandas_categories`.

        This is what LightGBM does to a DataFrame. For any other model, `table` is returned as is.
        """
        if self.pandas_categories == () or not table.is_frame:
            return table
        names = self.names
        columns = [table.column(position) for position in self.positions_in(table)]
        categorical = [f for f, column in enumerate(columns) if holds_categories(column, names[f])]
        if self.pandas_categories is None:
            if categorical:
                raise ValueError(
                    f"Column {names[categorical[0]]!r} holds categories, but LightGBM's file lacks "
                    "its last line, pandas_categorical, which gives their codes. Use the whole "
                    "file, or pass the numbers that LightGBM was trained on."
                )
            return table
        if len(categorical) != len(self.pandas_categories):
            raise ValueError(
                f"LightGBM trained this model on {len(self.pandas_categories)} category columns, "
                f"but the data has {len(categorical)}: {[names[f] for f in categorical]}. Give the "
                "same columns the dtype 'category'."
            )
        for f, categories in zip(categorical, self.pandas_categories, strict=True):
            columns[f] = Feature(names[f], categories=categories).encode(columns[f])
        encoded = [
            Feature(name).encode(column) for name, column in zip(names, columns, strict=True)
        ]
        return Table(np.array(encoded, np.float64).T)


def lightgbm_name(name: str) -> str:
    """Return a name with underscores for the characters that LightGBM's files can't hold."""
    return re.sub(r'[\x00-\x20"\\\ud800-\udfff]', "_", name) or "_"


def feature_names(table: Table, given: Any) -> tuple[str, ...]:
    """Return the features' names, given the user's `feature_name` argument.

    For None or "auto", they are the table's column names, or else Column_0, Column_1 and so on.
    """
    if given is None or (isinstance(given, str) and given == "auto"):
        return table.names or tuple(f"Column_{position}" for position in range(table.num_columns))
    if isinstance(given, str) or len(given) != table.num_columns:
        raise ValueError(f"feature_name must list {table.num_columns} names, one for each column.")
    return unique_names(given)


def feature_positions(chosen: Any, names: tuple[str, ...], argument: str) -> list[int]:
    """Return the positions of one or more features that the user gave by name or by position.

    `argument` is the name of the user's argument, for the error message.
    """
    if isinstance(chosen, str) or not isinstance(chosen, Iterable):
        chosen = [chosen]
    position_of = {name: position for position, name in enumerate(names)}
    positions = []
    for feature in chosen:
        is_integer = isinstance(feature, int | np.integer) and not isinstance(feature, bool)
        if isinstance(feature, str) and feature in position_of:
            positions.append(position_of[feature])
        elif is_integer and 0 <= feature < len(names):
            positions.append(int(feature))
        else:
            raise ValueError(
                f"{argument} has {feature!r}, which is neither a feature's name nor a position "
                f"from 0 to {len(names) - 1}."
            )
    return positions
