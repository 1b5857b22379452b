"""A team of threads over kernels that release the GIL.

Numba's `parallel=True` is not safe across a fork or between two Python threads, so each call that
needs threads makes a team of its own and ends it before it returns.
"""

import ctypes
import functools
import math
import os
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, Self, TypeVar

import llvmlite.binding
import numpy as np
from numba import types

from boostjit._jit.compiling import POLL_SECONDS, Abandoned, report_waiting, waiter
from boostjit._jit.decorators import Array, helper
from boostjit._jit.intrinsics import atomic_add, atomic_load
from boostjit._parallel.communicator import SINGLE_WORKER, Communicator

Item = TypeVar("Item")
Result = TypeVar("Result")

# Places in `ThreadPool.barrier`, a cache line or two apart.
_ARRIVED, _GENERATION, _ABORTED = 0, 16, 32
_SPINS_BEFORE_YIELD = 4000
_RANGE = 1 << 15  # rows
_LONG_SECONDS = 0.2

if sys.platform == "win32":
    _system_yield = ctypes.windll.kernel32.SwitchToThread
else:
    _system_yield = ctypes.CDLL(None).sched_yield
# Bound by name, because an address in the machine code could not be cached.
llvmlite.binding.add_symbol("boostjit_yield", ctypes.cast(_system_yield, ctypes.c_void_p).value)
_yield_core = types.ExternalFunction("boostjit_yield", types.int32())


def available_cores() -> int:
    """Count the cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _container_quota())


@functools.cache
def _container_quota() -> int:
    """A Linux container sees all of its host's cores, but may be allowed the time of fewer."""
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return math.ceil(int(quota) / int(period))
    except (OSError, ValueError):
        return sys.maxsize


@helper
def wait_at_barrier(barrier: Array, size: int) -> bool:
    """Wait until `size` threads are here. Return False if the team was aborted instead."""
    generation = atomic_load(barrier, _GENERATION)
    if atomic_add(barrier, _ARRIVED, 1) == size - 1:
        barrier[_ARRIVED] = 0
        atomic_add(barrier, _GENERATION, 1)
    spins = 0
    while atomic_load(barrier, _GENERATION) == generation and not atomic_load(barrier, _ABORTED):
        spins += 1
        if spins > _SPINS_BEFORE_YIELD:  # the thread that we wait for may need this core
            _yield_core()
    return atomic_load(barrier, _ABORTED) == 0


class ThreadPool:
    """The calling thread and `size - 1` more, started when first needed. A context manager."""

    def __init__(self, size: int, comm: Communicator = SINGLE_WORKER) -> None:
        self.size, self.comm = size, comm
        self.barrier = np.zeros(_ABORTED + 1, np.int64)
        self._workers: list[tuple[threading.Thread, SimpleQueue[Any]]] = []
        self._created, self._will_close = monotonic(), False
        self._last_seconds: dict[object, float] = {}

    def __enter__(self) -> Self:
        self._will_close = True
        return self

    def __exit__(self, *_: object) -> None:
        self._will_close = False
        self.close()

    def close(self) -> None:
        """End the threads. The team starts new ones if it is used again."""
        for _, inbox in self._workers:
            inbox.put(None)
        for thread, _ in self._workers:
            if thread.is_alive():
                thread.join()
        self._workers = []
        self.barrier[:] = 0

    def run(self, size: int, function: Callable[..., object], *args: Any) -> None:
        """Call `function(rank, *args)` on `size` threads at once, and wait for them all.

        A thread inside a kernel can't hear Ctrl-C. So the caller only watches a call that is likely
        to be long: as long as the last of its kind, or else as the team's work so far.
        """
        kind, start = getattr(function, "__code__", function), monotonic()
        is_long = self._last_seconds.get(kind, start - self._created) > _LONG_SECONDS
        self._run(size, function, args, first_worker_rank=0 if is_long and self._will_close else 1)
        self._last_seconds[kind] = monotonic() - start

    def _run(
        self, size: int, function: Callable[..., object], args: Any, first_worker_rank: int
    ) -> None:
        ranks = range(first_worker_rank, size)
        if not ranks:
            function(0, *args)
            return
        if self._workers and not self._workers[0][0].is_alive():  # a fork left them behind
            self.close()
        outcomes: SimpleQueue[BaseException | None] = SimpleQueue()
        try:
            while len(self._workers) < len(ranks):
                self._start_worker()
            for rank, (_, inbox) in zip(ranks, self._workers, strict=False):
                inbox.put((function, (rank, *args), outcomes))
            if first_worker_rank > 0:
                function(0, *args)
            for _ in ranks:
                if error := _next_outcome(outcomes):
                    raise error
        except BaseException:
            self.barrier[_ABORTED] = 1
            self.close()
            raise

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Return `function(item)` for each item; a thread that is free takes the next one."""
        if self.size == 1 or len(items) <= 1:
            return [function(item) for item in items]
        results: list[Any] = [None] * len(items)
        pending = iter(range(len(items)))

        def work(_: int) -> None:
            for position in pending:
                if self.barrier[_ABORTED]:
                    return
                results[position] = function(items[position])

        self._run(min(self.size, len(items)), work, (), first_worker_rank=1)
        return results

    def map_ranges(
        self, function: Callable[[int, int], Result], count: int, step: int = _RANGE
    ) -> list[Result]:
        """Return `function(start, stop)` for consecutive ranges that cover `range(count)`.

        The ranges don't depend on the team's size, so neither does a sum of the results.
        """
        if count <= step:
            return [function(0, count)]
        starts = range(0, count, step)
        return self.map(lambda start: function(start, min(start + step, count)), starts)

    def map_rows(self, function: Callable[[int, int, int], object], count: int) -> None:
        """Call `function(start, stop, ahead)` on pieces of the `RowRange`s of the training rows."""
        pieces = [
            (start, min(start + _RANGE, run.stop), run.offset)
            for run in self.comm.row_ranges(count)
            for start in range(run.start, run.stop, _RANGE)
        ]
        self.map(lambda piece: function(*piece), pieces)

    def _start_worker(self) -> None:
        inbox: SimpleQueue[Any] = SimpleQueue()
        thread = threading.Thread(target=self._serve, args=(inbox,), name="boostjit")
        thread.daemon = True
        self._workers.append((thread, inbox))  # first, since Ctrl-C may strike during `start`
        thread.start()

    def _give_up_if_aborted(self, _: object) -> None:
        if self.barrier[_ABORTED]:
            raise Abandoned

    def _serve(self, inbox: SimpleQueue[Any]) -> None:
        waiter.on_wait = self._give_up_if_aborted
        for function, args, outcomes in iter(inbox.get, None):
            try:
                function(*args)
            except Abandoned:  # whoever aborted the team reports why
                outcomes.put(None)
            except BaseException as error:
                self.barrier[_ABORTED] = 1
                outcomes.put(error)
            else:
                outcomes.put(None)


def _next_outcome(outcomes: SimpleQueue[BaseException | None]) -> BaseException | None:
    while True:
        try:
            return outcomes.get(timeout=POLL_SECONDS)
        except Empty:
            pass
        report_waiting()
