"""Describing a row of the user's data in an error message."""

from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit.data.targets import Targets

_MAX_VALUES_SHOWN = 10


def describe_row(targets: Targets, raw: Array, row: int, what: str = "raw score") -> str:
    """Describe a row for an error message: its position in the user's table, label and score."""

    def show(values: Any) -> str:
        texts = [f"{value:.6g}" for value in np.atleast_1d(values)[:_MAX_VALUES_SHOWN]]
        return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"

    label = show(targets.label[row])
    return f"row {targets.row_number(row)} (label {label}, {what} {show(raw[:, row])})"
