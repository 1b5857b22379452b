"""How the client talks to a running task: by `Client.run`, which needs only the scheduler."""

import asyncio
import contextlib
import pickle
import threading
from collections import deque
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, Self

import cloudpickle
from distributed import Status

from boostjit._jit.compiling import Abandoned
from boostjit.dask.mesh import WATCH_SECONDS

_STOP_SECONDS = 10.0
_open: dict[tuple[str, str], "Mailbox"] = {}  # by job and worker, since workers may share a process


class Mailbox:
    """The task's end. A context manager."""

    def __init__(self, job: str, worker: Any) -> None:
        self._key, self._worker = (job, worker.address), worker
        self._task = worker.state.tasks[worker.get_current_task()]
        self._inbox: SimpleQueue[bytes | None] = SimpleQueue()
        self._outbox: deque[bytes] = deque()
        self._is_idle, self._stop = asyncio.Event(), threading.Event()
        self.failure: bytes | None = None

    def __enter__(self) -> Self:
        _open[self._key] = self
        return self

    def __exit__(self, *_: object) -> None:
        del _open[self._key]

    def is_stopped(self) -> bool:
        """Dask cancels the task when its client goes, so a job never outlives its client."""
        return (
            self._stop.is_set()
            or self._task.state not in ("executing", "long-running")
            or self._worker.status in (Status.closing, Status.closed, Status.failed)
        )

    def check(self, *_: object) -> None:
        if self.is_stopped():
            raise Abandoned

    def send(self, letter: Any) -> None:
        self._outbox.append(cloudpickle.dumps(letter))

    def receive(self) -> Any:
        """Hand over what was sent without delay, and wait for the client's next letter."""
        self._worker.loop.add_callback(self._is_idle.set)
        while True:
            self.check()
            with contextlib.suppress(Empty):
                if letter := self._inbox.get(timeout=WATCH_SECONDS):
                    return pickle.loads(letter)


async def visit(job: str, letter: bytes | None, seconds: float, dask_worker: Any) -> bytes:
    """Deliver a letter, if there is one, and return a pickled list of the task's.

    It returns as soon as the task waits for the client, or else after `seconds`.
    """
    key = job, dask_worker.address
    await _wait_until(lambda: key in _open, seconds)
    if (box := _open.get(key)) is None:
        return pickle.dumps([])
    if letter is not None:
        box._is_idle.clear()
        box._inbox.put(letter)
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(box._is_idle.wait(), seconds)
    box._is_idle.clear()
    return pickle.dumps([box._outbox.popleft() for _ in range(len(box._outbox))])


async def stop(job: str, dask_worker: Any) -> bytes | None:
    """End the task, wait until it has cleaned up, and return its error if it had one."""
    key = job, dask_worker.address
    if (box := _open.get(key)) is None:
        return None
    box._stop.set()
    box._inbox.put(None)
    await _wait_until(lambda: key not in _open, _STOP_SECONDS)
    return box.failure


async def _wait_until(is_done: Any, seconds: float) -> None:
    deadline = monotonic() + seconds
    while not is_done() and monotonic() < deadline:
        await asyncio.sleep(0.002)
