"""The per-row values that losses and metrics read, checked once on their way in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from boostjit._jit import Array
from boostjit._warn import warn
from boostjit.data.columns import Coded, as_numbers
from boostjit.data.containers import as_column, as_frame, frame_column
from boostjit.data.table import unique_names


@dataclass(frozen=True, eq=False)
class Targets:
    """Read-only float64 arrays with one entry per row; `group` holds the sizes of runs of rows."""

    label: Array | None = None
    weight: Array | None = None
    init_score: Array | None = None
    group: Array | None = None
    extra: Mapping[str, Array] = field(default_factory=dict)
    row_numbers: Array | None = None  # where these rows are in their Dataset, for messages

    def take(self, rows: Array) -> "Targets":
        def pick(values: Array | None) -> Any:
            return None if values is None else read_only(values[rows])

        extra = {name: pick(values) for name, values in self.extra.items()}
        group = None if self.group is None else _take_groups(self.group, rows)
        numbers = rows if self.row_numbers is None else self.row_numbers[rows]
        return Targets(
            pick(self.label), pick(self.weight), pick(self.init_score), group, extra, numbers
        )


def _take_groups(sizes: Array, rows: Array) -> Array:
    group_of_row = np.repeat(np.arange(len(sizes)), sizes)[rows]
    starts = np.flatnonzero(np.diff(group_of_row, prepend=-1))
    if len(starts) > len(np.unique(group_of_row)):
        raise ValueError("The rows of a group must stay together. Sort the chosen rows.")
    return read_only(np.diff(starts, append=len(rows)))


def read_only(values: Array) -> Array:
    view = values.view()
    view.flags.writeable = False
    return view


def _as_floats(values: Any, what: str) -> Array:
    """Return a copy, so that nothing that the caller does later can bypass the checks."""
    try:
        if named := as_frame(values):
            frame, names = named
            columns = [_as_floats(frame_column(frame, p), what) for p in range(len(names))]
            return np.stack(columns, axis=1)
        column: Any = values if isinstance(values, Coded) else as_column(values)
        shape = column.shape if isinstance(column, np.ndarray) else (len(column),)
        numbers = as_numbers(column if len(shape) == 1 else column.ravel(), what)
        if numbers is None:
            raise ValueError
        return np.array(numbers, np.float64).reshape(shape)
    except (TypeError, ValueError):
        raise ValueError(
            f"The {what} must be an array of real numbers. Encode classes as 0, 1, 2 and so on."
        ) from None


def warn_if_misaligned(values: Any, what: str, index: Any) -> None:
    """Rows are paired by position, while a pandas user may count on `index` to pair them."""
    if index is None or not isinstance(values, pd.Series | pd.DataFrame):
        return
    other = values.index
    if len(other) != len(index) or other.equals(index):
        return
    if other.nlevels == index.nlevels and other.isin(index).all() and index.isin(other).all():
        warn(
            f"The {what} has the same index as the data, but in another order. Rows are paired by "
            f"position: if the index should pair them, pass {what}.loc[data.index]."
        )


def per_row(values: Any, what: str, num_rows: int, *, several: bool = False) -> Array:
    """Return `values` as one number per row, or as a 2-D array if `several` allows that."""
    array = _as_floats(values, what)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0].copy()
    if array.ndim not in (1, 1 + several) or len(array) != num_rows or 0 in array.shape[1:]:
        raise ValueError(
            f"The {what} has the shape {array.shape}, but the data has {num_rows} rows. "
            "Give one value for each row."
        )
    return read_only(array)


def finite_per_row(values: Any, what: str, num_rows: int, *, several: bool = False) -> Array | None:
    if values is None:
        return None
    array = per_row(values, what, num_rows, several=several)
    if not np.isfinite(array).all():
        first = tuple(np.argwhere(~np.isfinite(array))[0])
        raise ValueError(
            f"The {what} is {'NaN' if np.isnan(array[first]) else array[first]} in row {first[0]} "
            "(counting from 0). Drop such rows or fill them in."
        )
    return array


def check_weight(values: Any, num_rows: int) -> Array | None:
    weight = finite_per_row(values, "weight", num_rows)
    if weight is not None and (weight < 0).any():
        row = int(np.argmax(weight < 0))
        raise ValueError(f"The weight is {weight[row]:g} in row {row}. Weights must be 0 or more.")
    return weight


def check_init_score(values: Any, num_rows: int) -> Array | None:
    if values is None:
        return None
    values = _as_floats(values, "init_score")
    size = len(values) if values.ndim == 1 else 0
    if size > num_rows > 0 and size % num_rows == 0:  # LightGBM's flat form: output by output
        values = np.reshape(values, (-1, num_rows)).T
    return finite_per_row(values, "init_score", num_rows, several=True)


def check_group(values: Any, num_rows: int) -> Array | None:
    if values is None:
        return None
    sizes = _as_floats(values, "group")
    if sizes.ndim != 1 or sizes.sum() != num_rows or ((sizes < 0) | (sizes % 1 != 0)).any():
        raise ValueError(
            f"`group` must list the sizes of consecutive groups, which add up to the data's "
            f"{num_rows} rows; these add up to {sizes.sum():g}."
        )
    return read_only(sizes[sizes > 0].astype(np.int64))


def check_extra(columns: Any, num_rows: int, index: Any = None) -> dict[str, Array]:
    if columns is None:
        return {}
    if named := as_frame(columns):
        warn_if_misaligned(columns, "extra", index)
        frame, names = named
        columns = {name: frame_column(frame, p) for p, name in enumerate(unique_names(names))}
    if not isinstance(columns, Mapping):
        raise TypeError("`extra` must be a DataFrame, or a dict from names to per-row values.")
    for name in columns:
        warn_if_misaligned(columns[name], f"extra[{name!r}]", index)
    return {str(name): per_row(columns[name], f"extra {name!r}", num_rows) for name in columns}
