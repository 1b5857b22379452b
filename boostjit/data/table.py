"""The caller's table, in whichever container it came, never copied and never changed."""

import sys
from collections import Counter
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd

from boostjit._jit import Array
from boostjit._optional import require
from boostjit.data.columns import Column
from boostjit.data.containers import as_column, as_frame, frame_column

MAX_ROWS = 2**31 - 1
MAX_COLUMNS = 10_000_000
_MIN_SPARSE_ROWS = 100  # fewer take no room when dense


@dataclass(frozen=True)
class Table:
    """A 2-D array, a SciPy matrix or a frame of named columns, or a selection of its rows."""

    source: Any
    names: tuple[str, ...] | None = None
    rows: Array | None = None

    @property
    def num_rows(self) -> int:
        return int(self.source.shape[0]) if self.rows is None else len(self.rows)

    @property
    def num_columns(self) -> int:
        return int(self.source.shape[1]) if self.names is None else len(self.names)

    @property
    def is_matrix(self) -> bool:
        """Whether it is one dense array of numbers."""
        return isinstance(self.source, np.ndarray) and self.source.dtype.kind in "biuf"

    @property
    def is_sparse(self) -> bool:
        return _is_sparse(self.source)

    @property
    def is_frame(self) -> bool:
        """Whether each column has a type of its own."""
        return not (self.is_matrix or self.is_sparse)

    @property
    def index(self) -> Any:
        """A pandas DataFrame's row labels, or else None."""
        if not isinstance(self.source, pd.DataFrame):
            return None
        return self.source.index if self.rows is None else self.source.index[self.rows]

    def take(self, rows: Array) -> Self:
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def column(self, position: int) -> Column:
        source = self.source
        if isinstance(source, np.ndarray) and source.ndim == 2:
            column = source[:, position]
        elif isinstance(source, pd.DataFrame) or not self.is_sparse:
            column = frame_column(source, position)
        else:
            column = source[:, [position]].toarray().ravel()
        return column if self.rows is None else column[self.rows]

    def pinned(self) -> Self:
        """Return a table that keeps its columns, whichever the caller adds or drops later."""
        if isinstance(self.source, pd.DataFrame):
            return replace(self, source=self.source.copy(deep=False))
        return replace(self, source=self.source.clone()) if hasattr(self.source, "clone") else self


def _is_sparse(data: Any) -> bool:
    scipy_sparse = sys.modules.get("scipy.sparse")  # whoever has such a matrix has imported it
    return scipy_sparse is not None and bool(scipy_sparse.issparse(data))


def as_table(data: Any) -> Table:
    if isinstance(data, Table):
        return data
    is_plain = type(data) is np.ndarray and data.ndim == 2 and data.dtype.kind in "biuf"
    if is_plain and 0 < data.size <= MAX_COLUMNS:  # the checks below would slow a small prediction
        return Table(data)
    if data is None or isinstance(data, str | bytes | PathLike) or type(data) is dict:
        raise TypeError(
            f"The data must be a DataFrame, a 2-D array or a SciPy sparse matrix, not "
            f"{type(data).__name__}. Load it with pandas first."
        )
    if named := as_frame(data):
        frame, labels = named
        table = Table(_sparse_if_possible(frame) if labels else frame, unique_names(labels))
    else:
        table = Table(_as_matrix(data))
    if table.num_columns == 0:
        raise ValueError(
            f"The data has 0 feature(s) (shape=({table.num_rows}, 0)) while a minimum of 1 is "
            "required. Give it at least one column."
        )
    _require_within_limits(table.num_rows, table.num_columns)
    return table


def _require_within_limits(num_rows: int, num_columns: int) -> None:
    if num_rows > MAX_ROWS:
        raise ValueError(f"The data has {num_rows:,} rows; the limit is {MAX_ROWS:,}. Use fewer.")
    if num_columns > MAX_COLUMNS:
        raise ValueError(
            f"The data has {num_columns:,} columns; the limit is {MAX_COLUMNS:,}. Drop the empty "
            "ones, or hash into fewer."
        )


def _as_matrix(data: Any) -> Any:
    is_sparse = _is_sparse(data)
    try:
        matrix = data if is_sparse else as_column(data)
    except ValueError:
        raise ValueError("The data's rows must all have the same length.") from None
    shape = getattr(matrix, "shape", None) or np.shape(data)
    if len(shape) != 2:
        if type(data).__name__ == "Dataset":
            raise TypeError("Pass the table itself here, not a Dataset.")
        raise ValueError(
            f"The data must have the shape (rows, features), not {shape}. Reshape your "
            "data with reshape(-1, 1) if it is one feature, or reshape(1, -1) if it is one row."
        )
    if matrix.dtype.kind == "c":
        raise ValueError("Complex data not supported. Use the real and imaginary parts as columns.")
    _require_within_limits(*shape)  # before a conversion allocates for each row
    return _compressed(matrix) if is_sparse else matrix


def _compressed(matrix: Any) -> Any:
    """Return a matrix that can be sliced. SciPy's own code crashes on an index out of range."""
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsr()
    indices, size = matrix.indices[: matrix.nnz], matrix.shape[matrix.format == "csr"]
    if len(indices) and not 0 <= indices.min() <= indices.max() < size:
        raise ValueError(f"The sparse matrix has entries outside its shape, {matrix.shape}.")
    return matrix


def _sparse_if_possible(frame: Any) -> Any:
    """Return a DataFrame of nothing but sparse columns as a SciPy matrix, to keep it sparse."""
    if not isinstance(frame, pd.DataFrame) or len(frame) < _MIN_SPARSE_ROWS:
        return frame
    for dtype in frame.dtypes:
        if not (isinstance(dtype, pd.SparseDtype) and dtype.kind in "biuf"):
            return frame
        if pd.isna(dtype.fill_value) or dtype.fill_value != 0:
            return frame
    require("scipy.sparse", "sparse")
    return frame.sparse.to_coo().tocsc()


def unique_names(labels: Any) -> tuple[str, ...]:
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise ValueError(f"More than one feature is called {repeated!r}. Rename one of them.")
    return names
