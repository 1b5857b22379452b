"""Copying tables of any container into new ones, whole or side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from boostjit._optional import require
from boostjit.data.columns import Column, DictionaryColumn, recode
from boostjit.data.table import Table


def to_pandas(table: Table, labels: Sequence[Any]) -> pd.DataFrame:
    """Return a table's selected rows as a DataFrame that trains and predicts alike."""
    columns = {label: _to_series(table.column(position)) for position, label in enumerate(labels)}
    return pd.DataFrame(columns)


def to_matrix(table: Table) -> Any:
    """Return the selected rows of a dense or sparse matrix."""
    return table.source if table.rows is None else table.source[table.rows]


def join_columns(left: Table, right: Table, labels: Sequence[str]) -> Any:
    """Return the columns of two tables side by side, as a matrix if both are one.

    Otherwise the result is a DataFrame with these `labels`.
    """
    if left.is_frame or right.is_frame:
        parts = (
            to_pandas(left, labels[: left.num_columns]),
            to_pandas(right, labels[left.num_columns :]),
        )
        frame = pd.concat(parts, axis=1)
        return frame if left.index is None else frame.set_axis(left.index)
    matrices = [to_matrix(left), to_matrix(right)]
    if left.is_sparse or right.is_sparse:
        sparse = require("scipy.sparse", "sparse")
        return sparse.hstack([sparse.csr_matrix(each) for each in matrices], format="csr")
    return np.hstack(matrices)


def join_names(first: Sequence[str], added: Sequence[str]) -> list[str]:
    """Concatenate two lists of names. As in LightGBM, a repeated one gets a prefix like "D2_"."""
    names = dict.fromkeys(first)
    for name in added:
        candidate = name
        number = 2
        while candidate in names:
            candidate = f"D{number}_{name}"
            number += 1
        names[candidate] = None
    return list(names)


def _to_series(column: Column) -> pd.Series:
    if not isinstance(column, DictionaryColumn):
        return pd.Series(column, dtype=column.dtype)
    # A dictionary may hold repeated and missing values, which pandas' categories may not.
    positions, categories = pd.factorize(pd.Index(column.values))
    codes = recode(column.codes, positions)
    series = pd.Series(pd.Categorical.from_codes(codes, categories, ordered=column.ordered))
    return series if column.declared else series.astype(object)
