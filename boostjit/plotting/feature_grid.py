"""Predictions for a sample of rows, with one feature set to each of a grid of its values."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit._optional import require
from boostjit._warn import warn_once_each
from boostjit.boosting.booster import Booster
from boostjit.boosting.model import state_of
from boostjit.data.columns import as_numbers, holds_categories
from boostjit.data.joining import to_matrix, to_pandas
from boostjit.data.table import Table
from boostjit.display.columns import as_series
from boostjit.plotting.rows import zero_offset

_MAX_ROWS = 1000  # the mean of more would hardly differ
_MAX_NUMBERS = 60
_MAX_CATEGORIES = 20
_TAIL = 0.01  # of many distinct numbers, so that outliers don't take up the whole axis


class FeatureGrid(NamedTuple):
    """Some of a feature's values. They are given by rows that hold them, which keeps their type."""

    column: int  # the feature's position in the table
    values: pd.Series  # (rows,) the whole column, as the user gave it
    rows: Array  # (points,) a row for each value to try, in the order to show them
    missing_row: int | None  # a row in which the feature is missing, if there is one
    num_categories: int | None  # in the whole column; None for numbers and times
    is_ordered: bool  # whether the values have an order of their own

    @property
    def all_rows(self) -> Array:
        """`rows`, and then any `missing_row`."""
        return self.rows if self.missing_row is None else np.append(self.rows, self.missing_row)


def make_grid(model: Booster, table: Table, feature: int) -> FeatureGrid:
    """Choose values of a feature: numbers across its range, or its most frequent categories."""
    schema = state_of(model).forest.schema
    info = schema.features[feature]
    position = schema.positions_in(table)[feature]
    column = table.column(position)
    values = as_series(column)
    is_missing = values.isna().to_numpy()
    missing_row = int(is_missing.argmax()) if is_missing.any() else None

    num_categories = None
    if info.categorical or info.categories is not None or holds_categories(column, info.name):
        first_rows = np.flatnonzero(~values.duplicated().to_numpy() & ~is_missing)
        codes, _ = pd.factorize(values)  # numbered in the order of `first_rows`
        counts = np.bincount(codes[codes >= 0])
        rows = first_rows[np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]]
        num_categories = len(first_rows)
        if not info.categorical:
            coded = schema.with_pandas_categories_coded(table.take(rows))
            order = info.encode(coded.column(schema.positions_in(coded)[feature]), check=False)
            rows = rows[np.argsort(order, kind="stable")]
    else:
        rows = _rows_across_range(np.asarray(as_numbers(column, info.name), float))
    if len(rows) == 0:
        raise InputError(f"{info.name!r} has no values in these rows. Pass rows that have some.")
    return FeatureGrid(position, values, rows, missing_row, num_categories, not info.categorical)


def _rows_across_range(numbers: Array) -> Array:
    """Return a row for each distinct finite number, or for evenly ranked ones if there are many."""
    distinct, first_rows = np.unique(numbers, return_index=True)
    rows = first_rows[np.isfinite(distinct)]
    if len(rows) <= _MAX_NUMBERS:
        return np.asarray(rows)
    ranks = np.linspace(_TAIL, 1 - _TAIL, _MAX_NUMBERS) * (len(rows) - 1)
    return np.asarray(rows[np.unique(ranks.round().astype(np.int64))])


@warn_once_each
def predict_on_grid(model: Booster, table: Table, grid: FeatureGrid, raw_score: bool) -> Array:
    """Return the predictions for `grid.all_rows`, of the shape (points, sampled rows, outputs)."""
    sample = np.random.default_rng(0).permutation(table.num_rows)[:_MAX_ROWS]
    # The rows with the grid's values come first, so that one conversion gives all a common type.
    num_points = len(grid.all_rows)
    both = table.take(np.concatenate([grid.all_rows, sample]))
    data = _copy_rows(both)
    offset = zero_offset(state_of(model).forest, len(sample))
    predictions = [
        model.predict(
            _with_value(data, grid.column, point, num_points),
            raw_score=raw_score,
            init_score=offset,
        )
        for point in range(num_points)
    ]
    return np.reshape(predictions, (num_points, len(sample), -1))


def _copy_rows(table: Table) -> Any:
    if table.names is not None:
        return to_pandas(table, table.all_names or ())
    return to_matrix(table).tocsc() if table.is_sparse else to_matrix(table)


def _with_value(data: Any, column: int, source_row: int, first_row: int) -> Any:
    """Return the rows from `first_row` on, all with the value that `source_row` has in `column`."""
    repeated = np.full(data.shape[0] - first_row, source_row)
    if isinstance(data, pd.DataFrame):
        frame = data.iloc[first_row:].copy(deep=False)
        frame.isetitem(column, data.iloc[repeated, column].set_axis(frame.index))
        return frame
    if isinstance(data, np.ndarray):
        array = data[first_row:].copy()
        array[:, column] = data[source_row, column]
        return array
    rows = data[first_row:]
    parts = rows[:, :column], data[:, [column]][repeated], rows[:, column + 1 :]
    return require("scipy.sparse", "sparse").hstack(parts, format="csr")
