"""Reading and sampling the rows that a plot shows."""

from typing import Any

import numpy as np
import pandas as pd

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit.data.dataset import Dataset, contents_of
from boostjit.data.table import Table, as_table
from boostjit.forest.forest import Forest

_MAX_SORTED_ROWS = 300  # side by side, more would be narrower than a pixel or two


def read_table(data: Any) -> Table:
    """Return the Table of a Dataset, of a user's table, or of one row such as `X.iloc[0]`."""
    if isinstance(data, pd.Series):
        data = data.to_frame().T.infer_objects()
    elif getattr(data, "ndim", None) == 1 and not data.dtype.names:
        # A structured array is 1-D too, but it is a whole table.
        data = data.reshape(1, -1)
    table = contents_of(data).table if isinstance(data, Dataset) else as_table(data)
    if table.num_rows == 0:
        raise InputError("The data has no rows. It needs at least one.")
    return table


def zero_offset(forest: Forest, num_rows: int) -> Array | None:
    """Return an `init_score` of zeros, or None if the model was trained without one."""
    return np.zeros((num_rows, forest.num_outputs)) if forest.uses_offset else None


def sample_in_order(order: Array) -> Array:
    """Return at most `_MAX_SORTED_ROWS` evenly spaced entries."""
    positions = np.linspace(0, len(order) - 1, min(len(order), _MAX_SORTED_ROWS))
    return order[positions.round().astype(int)]


def describe_rows(num_shown: int, num_rows: int) -> str:
    return "Rows" if num_shown == num_rows else f"{num_shown} of {num_rows:,} rows"
