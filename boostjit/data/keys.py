"""Reading a column that groups or orders the rows: `group_id`, or the `time` of `cv`.

Its values may have any type. Each is replaced by its *code*: its position among the sorted distinct
values. No value passes through a float, which would merge large identifiers and close timestamps.
"""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from boostjit._errors import InputError, InputTypeError
from boostjit._jit import Array
from boostjit.data.columns import Column, DictionaryColumn, find_distinct, recode
from boostjit.data.containers import as_column, as_frame, frame_column
from boostjit.data.contents import DatasetContents
from boostjit.data.table import Table
from boostjit.data.targets import warn_if_misaligned
from boostjit.params.spelling import did_you_mean


def read_group_id(given: Any, table: Table) -> Array:
    """Return the code of each row's group. Several columns identify a group together."""
    cure = "Give one id for each row, such as table['query']. The groups' sizes go in `group`."
    columns = _read_columns(given, "group_id", table, cure)
    return _combine([_encode(column, "group_id") for column in columns])


def read_time(given: Any, contents: DatasetContents) -> Array:
    """Return the code of each row's time. `given` is the values, or one or more columns' names."""
    if isinstance(given, str):
        columns = [_column_named(given, contents)]
    elif _is_list_of_names(given, contents):
        columns = [_column_named(name, contents) for name in given]
    else:
        cure = "Give a column's name, or one value for each row."
        columns = _read_columns(given, "time", contents.table, cure)
    return _combine([_encode(_parse_dates(column), "time") for column in columns])


def _is_list_of_names(given: Any, contents: DatasetContents) -> bool:
    if not isinstance(given, list | tuple) or not given or not isinstance(given[0], str):
        return False
    return given[0] in contents.names or given[0] in contents.row_values.extra


def _column_named(name: str, contents: DatasetContents) -> Column:
    """Return a column of the table, of `extra` or of the table's index."""
    table = contents.table
    extra = contents.row_values.extra
    if name in contents.names:
        return table.column(contents.names.index(name))
    if name in extra:
        return extra[name]
    if table.index is not None and name in table.index.names:
        return as_column(table.index.get_level_values(name))
    advice = did_you_mean(name, [*contents.names, *extra]) or "Pass its values instead."
    raise InputError(f"time={name!r} names no column of the data or of `extra`. {advice}")


def _read_columns(given: Any, what: str, table: Table, cure: str) -> list[Column]:
    """Return a Series, an array or a table as columns that have a value for each row."""
    warn_if_misaligned(given, what, table.index)
    if named := as_frame(given):
        frame, names = named
        columns = [frame_column(frame, position) for position in range(len(names))]
    elif isinstance(given, pd.MultiIndex):
        columns = [as_column(given.get_level_values(level)) for level in range(given.nlevels)]
    else:
        try:
            column = as_column(given)
        except ValueError:  # tuples of different lengths
            column = np.fromiter(given, object)
        ndim = column.ndim if isinstance(column, np.ndarray) else 1
        if ndim not in (1, 2):
            raise InputError(f"`{what}` can't be {given!r:.40}. {cure}")
        columns = [column] if ndim == 1 else list(column.T)
    length = len(columns[0]) if columns else 0
    if length != table.num_rows:
        raise InputError(
            f"`{what}` has {length} values, but the data has {table.num_rows} rows. {cure}"
        )
    return columns


def _encode(column: Column, what: str) -> Array:
    """Return each row's code, and refuse missing values."""
    try:
        codes = _codes_of(column)
    except TypeError:
        raise InputTypeError(
            f"`{what}` holds lists or the like. Make them text or tuples."
        ) from None
    if (codes < 0).any():
        raise InputError(
            f"`{what}` is missing (NaN) in row {np.argmax(codes < 0)} (counting from 0). Drop "
            "such rows or fill them in."
        )
    return codes


def _codes_of(column: Column) -> Array:
    """Return each row's code, or -1 where its value is missing."""
    if isinstance(column, DictionaryColumn):
        if column.ordered:
            return column.codes.astype(np.int64)
        return recode(column.codes, _codes_of(np.asarray(column.values)))
    if isinstance(column, np.ndarray) and column.dtype.kind in "SUT":
        column = column.astype(object)
    elif isinstance(column, np.ndarray) and not column.dtype.isnative:
        column = column.astype(column.dtype.newbyteorder())
    positions, distinct = find_distinct(column)
    try:
        order = np.argsort(np.asarray(distinct))
    except TypeError:  # values that can't be compared stay in the order of their first rows
        order = np.arange(len(distinct))
    return recode(positions, np.argsort(order))


def _combine(codes_by_column: list[Array]) -> Array:
    """Return the codes of the rows' combinations, ordered by the first column, then the next."""
    combined = codes_by_column[0]
    for codes in codes_by_column[1:]:
        combined = _codes_of(combined * (codes.max(initial=0) + 1) + codes)
    return combined


def _parse_dates(column: Column) -> Column:
    """Convert text to dates, since its alphabetical order may not be that of time."""
    if isinstance(column, DictionaryColumn):
        if column.ordered:
            return column
        return DictionaryColumn(column.codes, _parse_dates(np.asarray(column.values)))
    if infer_dtype(column) not in ("string", "bytes", "mixed", "mixed-integer"):
        return column
    try:
        dates = pd.to_datetime(np.asarray(column, object), format="ISO8601", utc=True)
    except (TypeError, ValueError):
        raise InputError(
            "`time` holds text that isn't dates like '2024-12-31', so its order is unknown. "
            "Convert it with pandas.to_datetime, or to numbers or an ordered Categorical."
        ) from None
    return as_column(dates)
