"""Totals over the workers of a job."""

import math
import pickle
from collections.abc import Sequence

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import Communicator
from boostjit._parallel.communicator import RowRange, Value
from boostjit.dask.mesh import Mesh

_LARGE_PIECE = 1 << 16  # bytes that repay a message of their own
_INFINITY = int(np.float64(np.inf).view(np.int64))


class ClusterCommunicator(Communicator):
    def __init__(self, mesh: Mesh, own_rows: Sequence[range], num_rows: int) -> None:
        """`own_rows` are this worker's among all `num_rows` of positive weight, ascending."""
        self.rank, self.size, self._mesh, self._num_rows = mesh.rank, mesh.size, mesh, num_rows
        self._others = [rank for rank in range(self.size) if rank != self.rank]
        self._buffer = np.empty(0, np.uint8)
        self._runs, start = [], 0
        for rows in own_rows:
            self._runs.append(RowRange(start, start + len(rows), rows.start - start))
            start += len(rows)

    def allreduce(self, values: Array) -> Array:
        is_large = self.size > 2 and values.nbytes >= self.size * _LARGE_PIECE
        add_up = self._sum_in_pieces if is_large else self._sum_by_doubling
        with np.errstate(all="ignore"):
            return add_up(values.ravel()).reshape(values.shape) if values.size else values

    def _sum_by_doubling(self, total: Array) -> Array:
        """Swap partial sums with the ranks 1, 2, 4, … away. Odd ones out lean on a partner."""
        if len(self._buffer) < total.nbytes:
            self._buffer = np.empty(total.nbytes, np.uint8)
        theirs = self._buffer[: total.nbytes].view(total.dtype)
        own, other, nothing = total.data.cast("B"), theirs.data.cast("B"), memoryview(b"")
        steps, trade = self.size.bit_length() - 1, self._mesh.trade_into
        partner = self.rank ^ (1 << steps)
        if partner < self.rank:
            trade(partner, own, other)
            total[:] = theirs
            return total
        if partner < self.size:
            trade(partner, nothing, other)
            total += theirs
        for step in range(steps):
            trade(self.rank ^ (1 << step), own, other)
            total += theirs  # a + b and b + a have the same bits, so all ranks stay alike
        if partner < self.size:
            trade(partner, own, nothing)
        return total

    def _sum_in_pieces(self, values: Array) -> Array:
        """Each rank adds up one piece, so that it sends two arrays' worth at any size."""
        own = np.sum(self.alltoall(np.array_split(values, self.size)), axis=0)
        return np.concatenate(self.allgather(own))

    def allgather(self, value: Value) -> list[Value]:
        return self._swap(dict.fromkeys(self._others, pickle.dumps(value)), value)

    def alltoall(self, hands: list[Value]) -> list[Value]:
        return self._swap({r: pickle.dumps(hands[r]) for r in self._others}, hands[self.rank])

    def _swap(self, outgoing: dict[int, bytes], own: Value) -> list[Value]:
        values = [pickle.loads(each) for each in self._mesh.trade(outgoing, self._others)]
        values.insert(self.rank, own)
        return values

    def mean(self, values: Array) -> float:
        total, count = self.allreduce(np.array([values.sum(), values.size]))
        return float(total / count)

    def median(self, values: Array) -> float:
        ordered = np.sort(values)
        count, missing = self.allreduce(np.array([len(values), np.isnan(values).sum()])).tolist()
        if missing:
            return math.nan
        # Bisect on the floats' bits for both middle values at once, so that only counts travel.
        middles = np.array([(count - 1) // 2, count // 2])
        low, high = np.full(2, -_INFINITY), np.full(2, _INFINITY)
        while (low < high).any():
            trial = (low >> 1) + (high >> 1) + (low & high & 1)
            is_enough = self.allreduce(ordered.searchsorted(_as_floats(trial), "right")) > middles
            low, high = np.where(is_enough, low, trial + 1), np.where(is_enough, trial, high)
        return float(np.median(_as_floats(high)[: 2 - count % 2]))

    def total_rows(self, own_rows: int) -> int:
        return self._num_rows

    def row_ranges(self, own_rows: int) -> list[RowRange]:
        return self._runs

    def local_rows(self, rows: Array) -> Array:
        parts = []
        for start, stop, offset in self._runs:
            parts.append(rows[slice(*rows.searchsorted((start + offset, stop + offset)))] - offset)
        return np.concatenate(parts)


def _as_floats(keys: Array) -> Array:
    return np.asarray(np.copysign(np.abs(keys).view(np.float64), keys))
