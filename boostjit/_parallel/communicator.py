"""The machines that train one model together.

Each runs the same code on its own rows, and they meet wherever that code needs a total. All must
therefore make the same calls in the same order, one thread at a time: a branch around a call may
depend on what an earlier call returned, but never on a machine's own rows.
"""

from typing import NamedTuple, TypeVar

import numpy as np

from boostjit._jit.decorators import Array

Value = TypeVar("Value")


class RowRange(NamedTuple):
    """Training rows that are adjacent in the whole table. There, row r is row `r + ahead`."""

    start: int
    stop: int
    offset: int


class Communicator:
    """One machine alone. `boostjit.dask` has the subclass for several."""

    rank, size = 0, 1

    def allreduce(self, values: Array) -> Array:
        """Return the sum of every machine's array, which may be `values` overwritten."""
        return values

    def allgather(self, value: Value) -> list[Value]:
        """Return every machine's value, in the order of their ranks."""
        return [value]

    def alltoall(self, hands: list[Value]) -> list[Value]:
        """Give `hands[r]` to the machine of rank r. Return what each one gave to this one."""
        return hands

    def mean(self, values: Array) -> float:
        """Return the mean of all machines' values."""
        return float(values.mean())

    def median(self, values: Array) -> float:
        """Return the median of all machines' values."""
        return float(np.median(values))

    def total_rows(self, own_rows: int) -> int:
        """Return the number of training rows on all machines. This and the next two are local."""
        return own_rows

    def row_ranges(self, own_rows: int) -> list[RowRange]:
        """Return where this machine's training rows are among all."""
        return [RowRange(0, own_rows, 0)]

    def local_rows(self, rows: Array) -> Array:
        """Of some ascending rows of the whole table, return those here, by their numbers here."""
        return rows


SINGLE_WORKER = Communicator()
