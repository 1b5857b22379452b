"""Collective operations over the workers of a Dask job."""

import math
import pickle
from collections.abc import Sequence

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import Communicator
from boostjit._parallel.communicator import RowRange, Value
from boostjit.dask.mesh import Mesh

_MIN_CHUNK_BYTES = 1 << 16  # a smaller chunk of an array isn't worth a message of its own
_INFINITY_KEY = int(np.float64(np.inf).view(np.int64))  # see `_floats_of_keys`


class ClusterCommunicator(Communicator):
    """A `Communicator` whose workers are connected by a `Mesh`.

    The base class documents the methods. All workers get results with the same bits.
    """

    def __init__(self, mesh: Mesh, own_rows: Sequence[range], num_rows: int) -> None:
        """`own_rows` are this worker's, ascending, among all `num_rows` rows of positive weight."""
        self.rank = mesh.rank
        self.size = mesh.size
        self._mesh = mesh
        self._num_rows = num_rows
        self._other_ranks = [rank for rank in range(self.size) if rank != self.rank]
        self._receive_buffer = np.empty(0, np.uint8)
        self._row_ranges = []
        local_start = 0
        for rows in own_rows:
            local_stop = local_start + len(rows)
            self._row_ranges.append(RowRange(local_start, local_stop, rows.start - local_start))
            local_start = local_stop

    def allreduce(self, values: Array) -> Array:
        if not values.size:
            return values
        is_large = self.size > 2 and values.nbytes >= self.size * _MIN_CHUNK_BYTES
        algorithm = self._allreduce_by_chunks if is_large else self._allreduce_by_doubling
        with np.errstate(all="ignore"):
            return algorithm(values.ravel()).reshape(values.shape)

    def _allreduce_by_doubling(self, total: Array) -> Array:
        """Sum in place by recursive doubling, which takes the fewest messages.

        Workers exchange partial sums with the ranks 1, 2, 4, … away. That needs a power of two of
        them, so each extra worker sends its values to a partner first, and gets the result last.
        """
        if len(self._receive_buffer) < total.nbytes:
            self._receive_buffer = np.empty(total.nbytes, np.uint8)
        received = self._receive_buffer[: total.nbytes].view(total.dtype)
        total_bytes = total.data.cast("B")
        received_bytes = received.data.cast("B")
        no_bytes = memoryview(b"")

        num_stages = self.size.bit_length() - 1
        partner = self.rank ^ (1 << num_stages)
        is_extra = partner < self.rank
        if is_extra:
            self._mesh.exchange_into(partner, total_bytes, received_bytes)
            total[:] = received
            return total

        has_extra_partner = partner < self.size
        if has_extra_partner:
            self._mesh.exchange_into(partner, no_bytes, received_bytes)
            total += received
        for stage in range(num_stages):
            self._mesh.exchange_into(self.rank ^ (1 << stage), total_bytes, received_bytes)
            total += received  # a + b and b + a have the same bits, so both workers agree
        if has_extra_partner:
            self._mesh.exchange_into(partner, total_bytes, no_bytes)
        return total

    def _allreduce_by_chunks(self, values: Array) -> Array:
        """Sum by reduce-scatter and allgather, in which each worker sums one chunk of the array.

        A worker sends about twice the array's size, however many workers there are.
        """
        own_chunk = np.sum(self.alltoall(np.array_split(values, self.size)), axis=0)
        return np.concatenate(self.allgather(own_chunk))

    def allgather(self, value: Value) -> list[Value]:
        messages = dict.fromkeys(self._other_ranks, pickle.dumps(value))
        return self._exchange_with_all(messages, value)

    def alltoall(self, outgoing: list[Value], /) -> list[Value]:
        messages = {rank: pickle.dumps(outgoing[rank]) for rank in self._other_ranks}
        return self._exchange_with_all(messages, outgoing[self.rank])

    def _exchange_with_all(self, messages: dict[int, bytes], own_value: Value) -> list[Value]:
        """Send a pickle to every other worker. Return their values and `own_value`, by rank."""
        replies = self._mesh.exchange(messages, self._other_ranks)
        values = [pickle.loads(reply) for reply in replies]
        values.insert(self.rank, own_value)
        return values

    def mean(self, values: Array) -> float:
        total, count = self.allreduce(np.array([values.sum(), values.size]))
        return float(total / count)

    def median(self, values: Array) -> float:
        """Return the exact median of all workers' values, while sending only counts.

        It bisects over all floats for the two middle values at once.
        """
        sorted_values = np.sort(values)
        local_counts = np.array([len(values), np.isnan(values).sum()])
        count, num_nan = self.allreduce(local_counts).tolist()
        if num_nan:
            return math.nan

        middle_positions = np.array([(count - 1) // 2, count // 2])
        low = np.full(2, -_INFINITY_KEY)
        high = np.full(2, _INFINITY_KEY)
        while (low < high).any():
            midpoint = (low >> 1) + (high >> 1) + (low & high & 1)  # low + high could overflow
            local_at_most = sorted_values.searchsorted(_floats_of_keys(midpoint), "right")
            is_high_enough = self.allreduce(local_at_most) > middle_positions
            low = np.where(is_high_enough, low, midpoint + 1)
            high = np.where(is_high_enough, midpoint, high)
        num_middle_values = 1 if count % 2 else 2
        return float(np.median(_floats_of_keys(high)[:num_middle_values]))

    def total_rows(self, num_local_rows: int, /) -> int:
        return self._num_rows

    def row_ranges(self, num_local_rows: int, /) -> list[RowRange]:
        return self._row_ranges

    def local_rows(self, rows: Array) -> Array:
        parts = []
        for local_start, local_stop, offset in self._row_ranges:
            first, stop = rows.searchsorted((local_start + offset, local_stop + offset))
            parts.append(rows[first:stop] - offset)
        return np.concatenate(parts)


def _floats_of_keys(keys: Array) -> Array:
    """Convert int64 keys to floats in the same order: ±k is ± the float whose bits are k."""
    return np.asarray(np.copysign(np.abs(keys).view(np.float64), keys))
