"""A table's column as its owner knows it, rather than as trees see it."""

import pandas as pd

from boostjit.data.columns import Column, DictionaryColumn


def as_series(column: Column) -> pd.Series:
    if isinstance(
        column, DictionaryColumn
    ):  # the code -1 is no label, so it becomes a missing value
        return pd.Series(column.values, dtype=object).reindex(column.codes).reset_index(drop=True)
    return pd.Series(column)
