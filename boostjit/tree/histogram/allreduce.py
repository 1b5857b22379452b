"""Adding up the histograms of several machines: the one place where their growers meet.

Machines may bundle features differently, so cells travel in an order of their own: feature by
feature, bin by bin, without default bins. After the sum each machine finds the same splits.
"""

import ctypes
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, helper, kernel, u64
from boostjit._jit.intrinsics import call_address
from boostjit._parallel import Communicator, wait_at_barrier
from boostjit.data.binning.edges import NO_DEFAULT
from boostjit.data.binning.storage import ByColumn
from boostjit.tree.histogram.quantize import CELL
from boostjit.tree.records import SUMMED

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_int64)


class Wire(NamedTuple):
    """The exchange as kernels see it."""

    address: int  # of a function that adds up the histograms in the first so many `slots`
    slots: Array
    is_intact: Array  # one flag
    first_trial: int  # the number of the first node for `lookahead`, or NONE if there are none


@helper
def exchange_sums(
    rank: int, threads: int, signals: Array, wire: Wire, nodes: Array, first: int, stop: int
) -> bool:
    """Turn the SUMMED nodes' histograms into those of all machines. Return False on failure."""
    count = 0
    for node in range(first, stop):
        if nodes[node].source == SUMMED:
            if rank == 0:
                wire.slots[count] = nodes[node].slot
            count += 1
    if count == 0:
        return True
    if not wait_at_barrier(signals, threads):
        return False
    if rank == 0:
        wire.is_intact[0] = False  # so that an error in the callback can't pass for success
        call_address(wire.address, count)
    return wait_at_barrier(signals, threads) and wire.is_intact[0]


class Exchange:
    def __init__(self, stored: ByColumn, comm: Communicator) -> None:
        self._comm = comm
        features = stored.features[np.argsort(stored.features["index"])]
        self._sizes = features["num_bins"] - (features["default_bin"] != NO_DEFAULT)
        first_cells = stored.columns["first_cell"][features["column"]] + features["first_code"]
        shifts = first_cells - (np.cumsum(self._sizes) - self._sizes)
        self._buffer = np.empty(0, CELL)  # kept, since fresh pages cost more than sending them
        self._cells = np.arange(self._sizes.sum()) + np.repeat(shifts, self._sizes)

    def _room(self, shape: tuple[int, ...]) -> Array:
        if len(self._buffer) < math.prod(shape):
            self._buffer = np.empty(math.prod(shape), CELL)
        return self._buffer[: math.prod(shape)].reshape(shape)

    @contextmanager
    def open(self, histogram_pool: Array, allowed: Array, first_trial: int) -> Iterator[Wire]:
        """Serve one tree, which splits only on `allowed` features. Raise what broke the wire."""
        cells = self._cells[np.repeat(allowed, self._sizes)]
        errors: list[BaseException] = []

        def add_up(count: int) -> None:
            try:
                packed = self._room((count, histogram_pool.shape[1], len(cells)))
                _pack(histogram_pool, wire.slots, cells, packed)
                total = self._comm.allreduce(packed.reshape(-1).view(np.int64))
                _unpack(histogram_pool, wire.slots, cells, total.view(CELL).reshape(packed.shape))
                wire.is_intact[0] = True
            except BaseException as error:  # it can't pass through the kernel
                errors.append(error)

        callback = _Callback(add_up)
        address = ctypes.c_void_p.from_buffer(callback).value or 0
        wire = Wire(
            address, np.zeros(len(histogram_pool), np.int64), np.ones(1, np.bool_), first_trial
        )
        yield wire
        if not wire.is_intact[0]:
            raise errors.pop()


@kernel
def _pack(histogram_pool: Array, slots: Array, cells: Array, packed: Array) -> None:
    for at in range(len(packed)):
        for plane in range(histogram_pool.shape[1]):
            source, target = histogram_pool[slots[at], plane], packed[at, plane]
            for i in range(u64(len(cells))):
                target[i] = source[u64(cells[i])]


@kernel
def _unpack(histogram_pool: Array, slots: Array, cells: Array, packed: Array) -> None:
    for at in range(len(packed)):
        for plane in range(histogram_pool.shape[1]):
            source, target = packed[at, plane], histogram_pool[slots[at], plane]
            for i in range(u64(len(cells))):
                target[u64(cells[i])] = source[i]
