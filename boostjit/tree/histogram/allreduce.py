"""Summing histograms over the workers of a cluster: their only communication within a tree.

Workers may bundle features differently, so cells are sent in an order that all share: feature by
feature and bin by bin, without default bins. From the sums, every worker finds the same splits.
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
from boostjit.tree.histogram.cells import CELL
from boostjit.tree.records import BUILT, Growth

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_int64)


class AllreduceHandle(NamedTuple):
    """How a kernel calls back into Python for an allreduce."""

    address: int  # of a C function `f(count)` that sums the histograms in `slots[:count]`
    slots: Array  # (slots,) int64: filled by the kernel before each call
    succeeded: Array  # (1,) bool: whether the last call did


@helper
def allreduce_histograms(
    thread: int, growth: Growth, barrier: Array, handle: AllreduceHandle
) -> bool:
    """Replace the histograms that were just built by their sums over all workers.

    All threads call this, and thread 0 communicates. Return False on any failure.
    """
    nodes = growth.nodes[thread]
    progress = growth.progress[thread]
    num_threads = len(growth.nodes)
    count = 0
    for node in range(progress.first_new, progress.build_stop):
        if nodes[node].source == BUILT:
            if thread == 0:
                handle.slots[count] = nodes[node].slot
            count += 1
    if count == 0:
        return True
    if not wait_at_barrier(barrier, num_threads):
        return False
    if thread == 0:
        handle.succeeded[0] = False  # so that an error in the callback can't pass for success
        call_address(handle.address, count)
    return wait_at_barrier(barrier, num_threads) and handle.succeeded[0]


class HistogramAllreducer:
    """The Python side of the allreduce: it sends histograms through a communicator."""

    def __init__(self, data: ByColumn, comm: Communicator) -> None:
        self._comm = comm
        self._buffer = np.empty(0, CELL)  # reused, since fresh pages cost more than sending them

        # List the cells of all features in the schema's order. A feature's cells are adjacent.
        features = data.features[np.argsort(data.features["index"])]
        first_cells = data.columns["first_cell"][features["column"]] + features["first_code"]
        num_cells = features["num_bins"] - (features["default_bin"] != NO_DEFAULT)
        first_positions = np.cumsum(num_cells) - num_cells
        offsets = np.repeat(first_cells - first_positions, num_cells)
        self._cells = np.arange(len(offsets)) + offsets
        self._cells_per_feature = num_cells

    @contextmanager
    def open(self, histogram_pool: Array, allowed: Array) -> Iterator[AllreduceHandle]:
        """Provide the handle for one tree, which splits only on the `allowed` features.

        An exception can't pass through a kernel, so that of a failed allreduce is raised on exit.
        """
        cells = self._cells[np.repeat(allowed, self._cells_per_feature)]
        slots = np.zeros(len(histogram_pool), np.int64)
        succeeded = np.ones(1, np.bool_)
        errors: list[BaseException] = []

        def allreduce_slots(count: int) -> None:
            try:
                self._allreduce(histogram_pool, slots[:count], cells)
                succeeded[0] = True
            except BaseException as error:
                errors.append(error)

        callback = _Callback(allreduce_slots)  # must live for as long as its address is in use
        address = ctypes.c_void_p.from_buffer(callback).value or 0
        yield AllreduceHandle(address, slots, succeeded)
        if not succeeded[0]:
            raise errors.pop()

    def _allreduce(self, histogram_pool: Array, slots: Array, cells: Array) -> None:
        """Replace these `cells` of the histograms in `slots` by their sums over all workers."""
        shape = (len(slots), histogram_pool.shape[1], len(cells))
        size = math.prod(shape)
        if len(self._buffer) < size:
            self._buffer = np.empty(size, CELL)
        message = self._buffer[:size]
        _gather_cells(histogram_pool, slots, cells, message.reshape(shape))
        total = self._comm.allreduce(message.view(np.int64))
        _scatter_cells(histogram_pool, slots, cells, total.view(CELL).reshape(shape))


@kernel
def _gather_cells(histogram_pool: Array, slots: Array, cells: Array, message: Array) -> None:
    """Copy `cells` of the histograms in `slots` to `message`, of shape (slots, planes, cells)."""
    for position in range(len(slots)):
        for plane in range(histogram_pool.shape[1]):
            source = histogram_pool[slots[position], plane]
            target = message[position, plane]
            for i in range(u64(len(cells))):
                target[i] = source[u64(cells[i])]


@kernel
def _scatter_cells(histogram_pool: Array, slots: Array, cells: Array, message: Array) -> None:
    """Copy `message` back to where `_gather_cells` took it from."""
    for position in range(len(slots)):
        for plane in range(histogram_pool.shape[1]):
            source = message[position, plane]
            target = histogram_pool[slots[position], plane]
            for i in range(u64(len(cells))):
                target[u64(cells[i])] = source[i]
