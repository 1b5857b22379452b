"""Bringing the workers' warnings to the client, which issues each of them once."""

import asyncio
import contextlib
import uuid
import weakref
from collections.abc import Iterator
from time import monotonic
from typing import Any

import distributed

from boostjit._warn import Notice, OnceEach, redirect_warnings

FETCH_TIMEOUT_SECONDS = 5.0  # how long a worker gets to finish the round that the client has
_SLEEP_SECONDS = 0.002  # between looks at whether it has

# On a worker, by job ID and worker address, since several workers may share a process.
_open_logs: dict[tuple[str, str], "WarningLog"] = {}
# On the client: for each `Client`, the handler of each of its predictions that has had a warning.
_prediction_handlers: weakref.WeakKeyDictionary[Any, dict[str, OnceEach]] = (
    weakref.WeakKeyDictionary()
)


class WarningLog:
    """One worker's warnings in one training run, with the round of each. Setting up is round 0."""

    def __init__(self) -> None:
        self.round = 0  # the one in progress
        self._first: dict[str, tuple[int, Notice]] = {}  # by message

    def add(self, notice: Notice) -> None:
        self._first.setdefault(notice.message, (self.round, notice))

    def up_to(self, last_round: int) -> list[Notice]:
        """Return the warnings of all rounds up to this one."""
        return [notice for at, notice in list(self._first.values()) if at <= last_round]

    def finish_round(self) -> list[Notice]:
        """Go on to the next round, and return the warnings of the finished one."""
        notices = [notice for at, notice in self._first.values() if at == self.round]
        self.round += 1
        return notices


@contextlib.contextmanager
def log_warnings(job: str, address: str) -> Iterator[WarningLog]:
    """Keep this thread's warnings in a log, where `fetch` finds them."""
    log = _open_logs[job, address] = WarningLog()
    try:
        with redirect_warnings(log.add):
            yield log
    finally:
        del _open_logs[job, address]


async def fetch(job: str, last_round: int, dask_worker: Any) -> list[Notice]:
    """Return a worker's warnings up to a round, once it has finished that. For `Client.run`."""
    log = _open_logs.get((job, dask_worker.address))
    if log is None:
        return []
    deadline = monotonic() + FETCH_TIMEOUT_SECONDS
    while log.round <= last_round and monotonic() < deadline:
        await asyncio.sleep(_SLEEP_SECONDS)
    return log.up_to(last_round)


class PredictionRelay:
    """A handler for the tasks of one lazy prediction, which sends their warnings as Dask events.

    Without a client, or outside a worker, a task issues them where it runs.
    """

    def __init__(self, client: Any) -> None:
        if client is None:
            with contextlib.suppress(ValueError):
                client = distributed.default_client()
        self._topic = None if client is None else _subscribe(client)
        self._id = uuid.uuid4().hex
        self._issue_here = OnceEach()

    def __call__(self, notice: Notice) -> None:
        worker = None
        with contextlib.suppress(ValueError):
            worker = distributed.get_worker()
        if worker is None or self._topic is None:
            self._issue_here(notice)
        else:
            worker.log_event(self._topic, [self._id, *notice])


def _subscribe(client: Any) -> str:
    """Make a client issue its predictions' warnings, and return the topic to send them to."""
    topic = f"boostjit-warnings-{client.id}"
    if client not in _prediction_handlers:
        handlers = _prediction_handlers[client] = {}

        def issue(event: tuple[float, list[str]]) -> None:
            _, (prediction, message, example) = event
            handlers.setdefault(prediction, OnceEach())(Notice(message, example))

        client.subscribe_topic(topic, issue)
    return topic
