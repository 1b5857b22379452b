"""Columns of pandas, Polars and Arrow, brought to the few forms that `columns` reads.

Each library is read through its own interface. A layer over all three would cost more per column
than a whole prediction does, and Polars must work without Arrow.
"""

import sys
from typing import Any

import numpy as np
import pandas as pd

from boostjit._jit import Array
from boostjit._optional import require
from boostjit.data.columns import Coded, Column

_FEW_ROWS = 1000  # below this, Polars takes longer to plan a query than Python to read the text
_NULLABLE = pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray


def is_from(module: str, value: Any, *classes: str) -> bool:
    """Like `isinstance`, without an import: whoever has such a value has made it already."""
    library = sys.modules.get(module)
    return library is not None and any(isinstance(value, getattr(library, c)) for c in classes)


def as_frame(data: Any) -> tuple[Any, list[Any]] | None:
    """Return a table of named columns and their names, or None if `data` is something else."""
    if isinstance(data, np.ndarray):
        return (data, list(data.dtype.names)) if data.dtype.names and data.ndim == 1 else None
    if isinstance(data, pd.DataFrame):
        return data, data.columns.tolist()
    if is_from("polars", data, "DataFrame"):
        return data, data.columns
    if is_from("pyarrow", data, "Table", "RecordBatch"):
        return data, data.schema.names
    if is_from("polars", data, "LazyFrame"):
        raise TypeError("A Polars LazyFrame holds no values yet. Call its collect() first.")
    if hasattr(data, "__arrow_c_stream__") and not _is_series(data):
        return as_frame(require("pyarrow", "arrow").table(data))
    return None


def _is_series(values: Any) -> bool:
    return (
        isinstance(values, pd.Series)
        or is_from("polars", values, "Series")
        or is_from("pyarrow", values, "Array", "ChunkedArray")
    )


def frame_column(frame: Any, position: int) -> Column:
    if isinstance(frame, pd.DataFrame):
        # `iloc` builds a Series, which takes twenty times as long as this private method.
        if hasattr(frame, "_get_column_array"):
            return as_column(frame._get_column_array(position))
        return as_column(frame.iloc[:, position])
    if isinstance(frame, np.ndarray):
        return frame[(frame.dtype.names or ())[position]]
    if is_from("polars", frame, "DataFrame"):
        return _from_polars(frame.to_series(position))
    return _from_arrow(frame.column(position))


def few_rows_of_floats(frame: Any) -> Array | None:
    """Return a short Polars frame of floats as a matrix, much sooner than column by column."""
    if not is_from("polars", frame, "DataFrame"):
        return None
    if len(frame) > _FEW_ROWS or not all(dtype.is_float() for dtype in frame.dtypes):
        return None
    return np.asarray(frame.to_numpy())


def as_column(values: Any) -> Column:
    """Return a Series, an array or a list of any library as a Column."""
    if type(values) is np.ndarray:
        return values
    if isinstance(values, pd.Series | pd.Index):
        values = values.array
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return _from_pandas(values)
    if is_from("polars", values, "Series"):
        return _from_polars(values)
    if is_from("pyarrow", values, "Array", "ChunkedArray"):
        return _from_arrow(values)
    if np.ma.is_masked(values):
        holds_numbers = values.dtype.kind in "biuf"
        return np.where(values.mask, np.nan, values.data.astype(float if holds_numbers else object))
    array = np.asarray(values)
    # NumPy turns the numbers of a mixed list into text, so start again from the list.
    return np.asarray(values, object) if array.dtype.kind in "SU" else array


def _from_pandas(array: Any) -> Column:
    dtype = array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return Coded(array.codes, dtype.categories, ordered=bool(dtype.ordered))
    if isinstance(dtype, pd.ArrowDtype):
        return _from_arrow(array.__arrow_array__())
    if isinstance(dtype, pd.StringDtype) or isinstance(array, _NULLABLE):
        return array
    if isinstance(dtype, pd.PeriodDtype):
        array = array.to_timestamp()
    elif isinstance(dtype, pd.DatetimeTZDtype):
        array = array.tz_convert(None)
    return np.asarray(array)


def _from_polars(series: Any) -> Column:
    polars, dtype = sys.modules["polars"], series.dtype
    if dtype.is_float():
        return series.to_numpy()
    if dtype in (polars.String, polars.Categorical, polars.Enum):
        declared = dtype != polars.String
        if len(series) <= _FEW_ROWS:
            return Coded(np.arange(len(series)), series.to_numpy(), declared)
        values = series.unique().drop_nulls().cast(polars.String)
        codes = series.cast(polars.Enum(values)).to_physical().cast(polars.Int32).fill_null(-1)
        return Coded(codes.to_numpy(), values.to_numpy(), declared)
    if dtype.is_nested():
        return np.fromiter(series.to_list(), object)
    if dtype.is_integer() and str(dtype).endswith("128"):  # NumPy has no such type
        return np.array(series.to_list(), object)
    if series.has_nulls() and dtype == polars.Boolean:
        return series.cast(polars.Float32).to_numpy()
    if series.has_nulls() and dtype.is_integer():  # identifiers may not fit a float
        return pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    return series.to_numpy()


def _from_arrow(array: Any) -> Column:
    arrow, kind = sys.modules["pyarrow"], array.type
    types = arrow.types
    if len(array) == 0:  # Arrow can't join an empty list of chunks
        return np.empty(0)
    if types.is_string_view(kind):  # few of Arrow's functions take these
        return _from_arrow(array.cast("large_string"))
    if types.is_dictionary(kind) or types.is_string(kind) or types.is_large_string(kind):
        coded = array if types.is_dictionary(kind) else array.dictionary_encode()
        if isinstance(coded, arrow.ChunkedArray):
            coded = coded.chunk(0) if coded.num_chunks == 1 else coded.combine_chunks()
        codes = coded.indices.cast("int32").fill_null(-1).to_numpy()
        values = coded.dictionary.to_numpy(zero_copy_only=False)
        return Coded(codes, values, types.is_dictionary(kind), coded.type.ordered)
    if array.null_count and types.is_boolean(kind):
        array = array.cast("float32")
    elif array.null_count and types.is_integer(kind):
        return pd.arrays.IntegerArray(np.asarray(array.fill_null(0)), np.asarray(array.is_null()))
    return array.to_numpy(zero_copy_only=False)
