"""The caller's table, in whichever container it came, never copied and never changed."""

import sys
from collections import Counter
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd

from boostjit._jit import Array

MAX_ROWS = 2**31 - 1


@dataclass(frozen=True)
class Table:
    """A numeric 2-D array, a DataFrame or a SciPy matrix, or a selection of its rows."""

    source: Any
    names: tuple[str, ...] | None = None
    rows: Array | None = None

    @property
    def num_rows(self) -> int:
        return int(self.source.shape[0]) if self.rows is None else len(self.rows)

    @property
    def num_columns(self) -> int:
        return int(self.source.shape[1])

    @property
    def is_frame(self) -> bool:
        return isinstance(self.source, pd.DataFrame)

    @property
    def is_sparse(self) -> bool:
        return _is_sparse(self.source)

    def take(self, rows: Array) -> Self:
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def column(self, position: int) -> Any:
        """Return one column, as a Series or an array."""
        if self.is_frame:
            column = self.source.iloc[:, position]
            return column if self.rows is None else column.iloc[self.rows]
        if self.is_sparse:
            column = self.source.tocsr()[:, [position]].toarray().ravel()
        else:
            column = self.source[:, position]
        return column if self.rows is None else column[self.rows]


def _is_sparse(data: Any) -> bool:
    scipy_sparse = sys.modules.get("scipy.sparse")  # whoever has such a matrix has imported it
    return scipy_sparse is not None and bool(scipy_sparse.issparse(data))


def as_table(data: Any) -> Table:
    if isinstance(data, Table):
        return data
    if data is None or isinstance(data, str | bytes | PathLike | dict):
        raise TypeError(
            f"The data must be a DataFrame, a 2-D array or a SciPy sparse matrix, not "
            f"{type(data).__name__}. Load it with pandas first."
        )
    if isinstance(data, pd.DataFrame):
        table = Table(data, unique_names(data.columns))
    else:
        table = Table(_as_matrix(data))
    if table.num_columns == 0:
        raise ValueError("The data has no columns. Give it at least one feature.")
    if table.num_rows > MAX_ROWS:
        raise ValueError(f"The data has {table.num_rows:,} rows; the limit is {MAX_ROWS:,}.")
    return table


def _as_matrix(data: Any) -> Any:
    if isinstance(data, np.ma.MaskedArray):
        data = np.where(np.ma.getmaskarray(data), np.nan, data.data)
    try:
        matrix = data if _is_sparse(data) else np.asarray(data)
    except ValueError:
        raise ValueError("The data's rows must all have the same length.") from None
    if matrix.ndim != 2:
        raise ValueError(
            f"The data must have the shape (rows, features), not {matrix.shape}. Reshape your "
            "data with reshape(-1, 1) if it is one feature, or reshape(1, -1) if it is one row."
        )
    if matrix.dtype.kind == "c":
        raise ValueError("Complex data not supported. Use the real and imaginary parts as columns.")
    if matrix.dtype.kind in "biuf":
        return matrix
    # NumPy turns the numbers of a mixed list into text, so start again from the list.
    return pd.DataFrame(matrix if isinstance(data, np.ndarray) else np.asarray(data, dtype=object))


def unique_names(labels: Any) -> tuple[str, ...]:
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise ValueError(f"More than one feature is called {repeated!r}. Rename one of them.")
    return names
