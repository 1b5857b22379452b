"""Conversion of a table's columns to pandas, for display."""

import pandas as pd

from boostjit.data.columns import Column, DictionaryColumn


def as_series(column: Column) -> pd.Series:
    """Return a column's values as the user gave them, with categories in place of their codes."""
    if not isinstance(column, DictionaryColumn):
        return pd.Series(column)
    categories = pd.Series(column.values, dtype=object)
    # The code of a missing value, -1, isn't in the index, so `reindex` turns it into NaN.
    return categories.reindex(column.codes).reset_index(drop=True)
