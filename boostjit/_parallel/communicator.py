"""Collective operations between the workers that train one model, in the style of MPI.

Each worker runs the same code on its local rows, and calls a collective operation wherever that
code needs a total over all rows. All workers must therefore make the same calls in the same order,
from one thread at a time: a branch around a call may depend on what an earlier call returned, but
never on a worker's local rows.
"""

from typing import NamedTuple, TypeVar

import numpy as np

from boostjit._jit.decorators import Array

Value = TypeVar("Value")


class RowRange(NamedTuple):
    """A range of a worker's local rows that are also consecutive in the whole training set."""

    start: int  # the first local row
    stop: int  # one past the last local row
    offset: int  # local row r is row `r + offset` of the whole training set


class Communicator:
    """The collective operations, implemented for a single worker.

    `boostjit.dask` has the subclass for several workers.
    """

    rank = 0  # this worker's index
    size = 1  # the number of workers

    # Collective operations, which every worker must call.

    def allreduce(self, values: Array) -> Array:
        """Return the elementwise sum of all workers' arrays. `values` may be overwritten."""
        return values

    def allgather(self, value: Value) -> list[Value]:
        """Return all workers' values, ordered by rank."""
        return [value]

    def alltoall(self, outgoing: list[Value], /) -> list[Value]:
        """Send `outgoing[r]` to the worker of rank r. Return what was received, ordered by rank."""
        return outgoing

    def mean(self, values: Array) -> float:
        """Return the mean of all workers' values."""
        return float(values.mean())

    def median(self, values: Array) -> float:
        """Return the median of all workers' values."""
        return float(np.median(values))

    # Queries about the layout of the training rows, which don't communicate.

    def total_rows(self, num_local_rows: int, /) -> int:
        """Return the number of training rows on all workers."""
        return num_local_rows

    def row_ranges(self, num_local_rows: int, /) -> list[RowRange]:
        """Return where this worker's rows are in the whole training set."""
        return [RowRange(start=0, stop=num_local_rows, offset=0)]

    def local_rows(self, rows: Array) -> Array:
        """Return the local indices of those `rows` that are on this worker.

        `rows` are ascending indices into the whole training set.
        """
        return rows


SINGLE_WORKER = Communicator()
