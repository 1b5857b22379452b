"""Messages between the client and a job's running task on a worker.

The task holds a `Mailbox`. The client calls `poll` and `stop` on the worker with `Client.run`,
which goes through the scheduler, so the client needs no route to the workers. Dask runs those two
on the worker's event loop, and supplies their argument `dask_worker`.
"""

import asyncio
import contextlib
import pickle
import threading
from collections import deque
from collections.abc import Callable
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, Self

import cloudpickle
from distributed import Status

from boostjit._jit.compiling import Cancelled
from boostjit.dask.mesh import CHECK_INTERVAL_SECONDS

_STOP_TIMEOUT_SECONDS = 10.0  # how long a task gets to clean up
_SLEEP_SECONDS = 0.002  # between looks at whether a mailbox has opened or closed

# By job ID and worker address, since several workers may share a process.
_open_mailboxes: dict[tuple[str, str], "Mailbox"] = {}


class Mailbox:
    """A task's queues of messages from and to the client.

    It is a context manager, and the client can reach it while it is entered.
    """

    def __init__(self, job: str, worker: Any) -> None:
        """Create the mailbox of the current task, given the job's ID and the Dask worker."""
        self.failure: bytes | None = None  # the task's pickled error, which `stop` returns
        self._key = (job, worker.address)
        self._worker = worker
        self._task = worker.state.tasks[worker.get_current_task()]
        self._inbox: SimpleQueue[bytes | None] = SimpleQueue()  # None only wakes the task up
        self._outbox: deque[bytes] = deque()
        self._task_is_waiting = asyncio.Event()
        self._stop_requested = threading.Event()

    def __enter__(self) -> Self:
        _open_mailboxes[self._key] = self
        return self

    def __exit__(self, *_: object) -> None:
        del _open_mailboxes[self._key]

    # Called by the task

    def is_stopped(self) -> bool:
        """Return whether the task should end: on request, if cancelled, or with its worker.

        Dask cancels the task when its client disconnects, so a job never outlives its client.
        """
        return (
            self._stop_requested.is_set()
            or self._task.state not in ("executing", "long-running")
            or self._worker.status in (Status.closing, Status.closed, Status.failed)
        )

    def check(self, *_: object) -> None:
        """Raise `Cancelled` if the task should end. As a hook, it ignores any arguments."""
        if self.is_stopped():
            raise Cancelled

    def send(self, message: Any) -> None:
        """Queue a message, which the client gets when its poll returns."""
        self._outbox.append(cloudpickle.dumps(message))

    def receive(self) -> Any:
        """Wait for the client's next message, or raise `Cancelled` if the task should end.

        A poll that is in progress returns at once, with the messages that are queued.
        """
        self._worker.loop.add_callback(self._task_is_waiting.set)
        while True:
            self.check()
            with contextlib.suppress(Empty):
                pickled = self._inbox.get(timeout=CHECK_INTERVAL_SECONDS)
                if pickled is not None:
                    return pickle.loads(pickled)

    # Called on the worker's event loop, for the client

    def deliver(self, pickled: bytes) -> None:
        """Give a pickled message to the task."""
        self._task_is_waiting.clear()
        self._inbox.put(pickled)

    async def collect(self, timeout: float) -> list[bytes]:
        """Return the task's pickled messages once it waits in `receive`, or after `timeout`."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._task_is_waiting.wait(), timeout)
        self._task_is_waiting.clear()
        return [self._outbox.popleft() for _ in range(len(self._outbox))]

    def request_stop(self) -> None:
        """Tell the task to end, and wake it up if it waits in `receive`."""
        self._stop_requested.set()
        self._inbox.put(None)


async def poll(job: str, message: bytes | None, timeout: float, dask_worker: Any) -> bytes:
    """Deliver a pickled message, if given, and return a pickled list of the task's messages.

    This is a long poll: it returns as soon as the task waits for the client, or else after
    `timeout` seconds. It first waits as long for the task to start.
    """
    key = (job, dask_worker.address)
    await _wait_until(lambda: key in _open_mailboxes, timeout)
    mailbox = _open_mailboxes.get(key)
    if mailbox is None:
        return pickle.dumps([])
    if message is not None:
        mailbox.deliver(message)
    return pickle.dumps(await mailbox.collect(timeout))


async def stop(job: str, dask_worker: Any) -> bytes | None:
    """End the job's task, wait until it has cleaned up, and return its pickled error, if any."""
    key = (job, dask_worker.address)
    mailbox = _open_mailboxes.get(key)
    if mailbox is None:
        return None
    mailbox.request_stop()
    await _wait_until(lambda: key not in _open_mailboxes, _STOP_TIMEOUT_SECONDS)
    return mailbox.failure


async def _wait_until(condition: Callable[[], bool], timeout: float) -> None:
    deadline = monotonic() + timeout
    while not condition() and monotonic() < deadline:
        await asyncio.sleep(_SLEEP_SECONDS)
