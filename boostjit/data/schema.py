"""What a model knows about its features: their names, kinds and categories."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostjit._cached import cached_property
from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit.data.columns import as_text, holds_categories
from boostjit.data.feature import Feature as Feature  # released pickles look for it here
from boostjit.data.spelling import are_reordered, describe_near_names, near_names
from boostjit.data.table import Table, unique_names

_MAX_NAMES_IN_MESSAGE = 10


@dataclass(frozen=True, eq=False)
class Schema:
    """A model's features, and how to find them among the columns of a table."""

    features: tuple[Feature, ...]  # in the order that trees index them
    # The training table's column names, or None if it had none. They differ from the features'
    # names if the user passed `feature_name`.
    column_names: tuple[str, ...] | None
    # Only in a model from LightGBM: the categories of each of a DataFrame's category columns, in
    # column order. The file doesn't say which columns those are. The features see positions in
    # these arrays, whose values keep the file's types. None if the file doesn't say whether there
    # were such columns.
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
            positions = self._match_cached(table.all_names or ())
            if positions is not None:
                return positions
        if table.num_columns != len(self.features):
            raise InputError(
                f"The data has {table.num_columns} columns, but the model was trained on "
                f"{len(self.features)}. Pass the same features, in the same order."
            )
        return None

    def _match_cached(self, table_names: tuple[str, ...]) -> list[int] | None:
        """Return `_match_by_name(table_names)`. Predictions of single rows repeat the question."""
        last_names, positions = self._last_match[0]
        if table_names != last_names:
            positions = self._match_by_name(table_names)
            self._last_match[0] = (table_names, positions)  # one tuple, since threads share it
        return positions

    @cached_property
    def _last_match(self) -> list[tuple[tuple[str, ...] | None, list[int] | None]]:
        return [(None, None)]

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
            shares_a_name = any(name in position_of for name in self.names)
            if not shares_a_name and not are_reordered(self.names, table_names):
                return None

        wanted = self.column_names or self.names
        absent = [name for name in wanted if name not in position_of]
        listed = ", ".join(map(repr, absent[:_MAX_NAMES_IN_MESSAGE]))
        if len(absent) > _MAX_NAMES_IN_MESSAGE:
            listed += ", …"
        hint = describe_near_names(near_names(wanted, table_names), _MAX_NAMES_IN_MESSAGE)
        raise InputError(
            f"The data lacks {len(absent)} of the columns that the model was trained on: "
            f"{listed}. Columns are matched by name.{hint}"
        )

    @cached_property
    def comparable_pandas_categories(self) -> list[Array]:
        """`pandas_categories` in the form that a table's values get: a mixed list is all text."""
        lists = self.pandas_categories or ()
        return [as_text(each) if each.dtype == object else each for each in lists]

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
                raise InputError(
                    f"Column {names[categorical[0]]!r} holds categories, but LightGBM's file lacks "
                    "its last line, pandas_categorical, which gives their codes. Use the whole "
                    "file, or pass the numbers that LightGBM was trained on."
                )
            return table
        if len(categorical) != len(self.pandas_categories):
            raise InputError(
                f"LightGBM trained this model on {len(self.pandas_categories)} category columns, "
                f"but the data has {len(categorical)}: {[names[f] for f in categorical]}. Give the "
                "same columns the dtype 'category'."
            )
        for f, categories in zip(categorical, self.comparable_pandas_categories, strict=True):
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
        raise InputError(f"feature_name must list {table.num_columns} names, one for each column.")
    return unique_names(given)


def values_by_feature(
    pairs: Sequence[tuple[Any, Any]], names: tuple[str, ...], default: Any, parameter: str
) -> list[Any]:
    """Return each feature's value of a parameter that `parsers.by_feature` has parsed."""
    is_list = bool(pairs) and pairs[0][0] is None
    if is_list and len(pairs) != len(names):
        raise InputError(
            f"{parameter} lists {len(pairs)} values for {len(names)} features. Give one for each, "
            "or a dict by name."
        )
    values = [default] * len(names)
    if pairs:
        features = range(len(names)) if is_list else [feature for feature, _ in pairs]
        positions = feature_positions(features, names, parameter)
        for position, (_, value) in zip(positions, pairs, strict=True):
            values[position] = value
    return values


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
            near = near_names((feature,), names) if isinstance(feature, str) else {}
            raise InputError(
                f"{argument} has {feature!r}, which is neither a feature's name nor a position "
                f"from 0 to {len(names) - 1}.{describe_near_names(near, 1)}"
            )
    return positions
