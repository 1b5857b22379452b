"""The client's end of a training: placing the work, and watching over it."""

import asyncio
import concurrent.futures
import contextlib
import math
import pickle
import uuid
from collections import deque
from collections.abc import Callable
from itertools import accumulate
from time import monotonic
from typing import Any, NoReturn, Self

from boostjit.dask import mailbox, partitions, shard, worker
from boostjit.dask.mesh import WATCH_SECONDS, PeerLost
from boostjit.dask.partitions import Partition

# A visit costs the scheduler and the worker some milliseconds, so a long job gets longer ones.
_LONGEST_VISIT, _VISIT_SHARE = 1.0, 0.5  # seconds, and of the job's age
_ROLL_CALL_SECONDS = 2.0
_FAREWELL_SECONDS = 15.0


class WorkerLostError(RuntimeError):
    """A worker died or was cut off during `bj.dask.train`.

    Attributes:
        model: A `Booster` with the rounds so far, to pass as `init_model`. If training hadn't
            begun, it is the `init_model` that was given, or None.

    >>> bj.dask.WorkerLostError("A worker was lost.").model is None
    True
    """

    model: Any = None


class Job:
    """A context manager. No wait in it outlasts a worker that the scheduler has given up."""

    def __init__(self, client: Any) -> None:
        self.num_rows = 0
        self._client, self._id = client, f"boostjit-{uuid.uuid4().hex}"
        self._workers: list[str] = []  # by rank
        self._tasks: list[Any] = []
        self._letters: deque[bytes] = deque()
        self._began = monotonic()
        self._next_roll_call = self._began + _ROLL_CALL_SECONDS
        self._is_serving = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(Exception):  # the cluster may be gone, and that error says more
            self._stop()
            self._client.cancel(self._tasks)
        self._tasks = []

    def start(self, sets: dict[str, list[Partition]], spec: bytes) -> None:
        """Set the workers going on some sets by title, of which the first is for training."""
        loaded = partitions.load(self._client, list(sets.values()))
        homes = [partitions.find_homes(self._client, each) for each in loaded]
        sizes = self._count_rows(list(sets), loaded, homes)
        self._workers = sorted(
            {home for home, size in zip(homes[0], sizes[0], strict=True) if size}
        )
        ranks = {address: rank for rank, address in enumerate(self._workers)}
        shares: list[list[list[Partition]]] = [[[] for _ in sets] for _ in ranks]
        for s, each in enumerate(loaded):
            for p, partition in enumerate(each):
                if sizes[s][p]:  # validation rows move if their worker has none to train on
                    shares[ranks.get(homes[s][p], p % len(ranks))][s].append(partition)
        own_rows: list[list[range]] = [[] for _ in ranks]
        for home, size, stop in zip(homes[0], sizes[0], accumulate(sizes[0]), strict=True):
            if size:
                own_rows[ranks[home]].append(range(stop - size, stop))
        self.num_rows, self._is_serving = sum(sizes[0]), True
        self._tasks = [
            self._submit(
                home, worker.serve, self._id, rank, own_rows[rank], self.num_rows, shares[rank]
            )
            for home, rank in ranks.items()
        ]
        self._introduce(spec)

    def send(self, letter: Any) -> None:
        """Send a letter to rank 0."""
        seconds = min(_VISIT_SHARE * (monotonic() - self._began), _LONGEST_VISIT)
        self._letters += self._visit(self._workers[:1], letter, seconds)[self._workers[0]]

    def receive(self) -> Any:
        """Wait for rank 0's next letter. An error is raised only after the letters before it."""
        while not self._letters:
            self.send(None)
        return self._open(self._letters.popleft())

    def _submit(self, address: str, function: Callable[..., Any], *args: Any) -> Any:
        key = f"boostjit-{function.__name__}-{uuid.uuid4().hex}"
        return self._client.submit(function, *args, key=key, workers=[address], retries=0)

    def _count_rows(
        self, titles: list[str], sets: list[list[Partition]], homes: list[list[str]]
    ) -> list[list[int]]:
        names = [
            [f"partition {p} of {t}" for p in range(len(s))]
            for t, s in zip(titles, sets, strict=True)
        ]
        held: dict[str, dict[str, Partition]] = {}
        for each in zip(names, sets, homes, strict=True):
            for name, partition, home in zip(*each, strict=True):
                held.setdefault(home, {})[name] = partition
        self._workers = list(held)
        self._tasks = [self._submit(home, shard.count_rows, own) for home, own in held.items()]
        counts: dict[str, int] = {}
        for found in self._wait(lambda: self._client.gather(self._tasks, asynchronous=True)):
            if isinstance(found, Exception):
                raise found
            counts |= found
        sizes = [[counts[name] for name in each] for each in names]
        for title, each_size in zip(titles, sizes, strict=True):
            if not any(each_size):
                raise ValueError(f"There is no row of positive weight in {title}. It needs one.")
        return sizes

    def _introduce(self, spec: bytes) -> None:
        addresses: dict[str, str] = {}
        while silent := [each for each in self._workers if each not in addresses]:
            for name, letters in self._visit(silent, None, _LONGEST_VISIT).items():
                if letters:
                    addresses[name] = self._open(letters[0])
        letter = [addresses[each] for each in self._workers], spec
        self._letters += self._visit(self._workers, letter, 0.0)[self._workers[0]]

    def _open(self, packed: bytes) -> Any:
        letter = pickle.loads(packed)
        if isinstance(letter, worker.Failed):
            self._fail()
        return letter

    def _visit(self, workers: list[str], letter: Any, seconds: float) -> dict[str, list[bytes]]:
        packed = None if letter is None else pickle.dumps(letter)
        replies = self._wait(lambda: self._run(workers, mailbox.visit, packed, seconds))
        return {address: pickle.loads(reply) for address, reply in replies.items()}

    def _run(self, workers: list[str], function: Any, *args: Any, **options: Any) -> Any:
        return self._client.run(
            function, self._id, *args, workers=workers, asynchronous=True, **options
        )

    def _begin(self, request: Callable[[], Any]) -> concurrent.futures.Future[Any]:
        """Make a request on the client's event loop, so that this thread can give up on it."""

        async def answer() -> Any:
            return await request()

        return asyncio.run_coroutine_threadsafe(answer(), self._client.loop.asyncio_loop)

    def _wait(self, request: Callable[[], Any]) -> Any:
        self._check()
        pending = self._begin(request)
        try:
            while not concurrent.futures.wait([pending], WATCH_SECONDS).done:
                self._check()
        finally:
            pending.cancel()
        try:
            return pending.result()
        except Exception as error:
            if isinstance(error, OSError) or self._missing():
                self._fail()
            raise

    def _check(self) -> None:
        has_ended = self._is_serving and any(task.done() for task in self._tasks)
        if has_ended or self._client.status != "running":
            self._fail()
        if monotonic() > self._next_roll_call:
            if self._missing():
                self._fail()
            self._next_roll_call = monotonic() + _ROLL_CALL_SECONDS

    def _missing(self) -> list[str]:
        present = {}
        if self._client.status == "running":
            with contextlib.suppress(OSError):  # the scheduler itself has gone
                present = self._client.nthreads()
        return [address for address in self._workers if address not in present]

    def _stop(self) -> list[Exception]:
        """End the tasks that can be reached, and return their errors."""
        if not self._is_serving or self._client.status != "running":
            return []
        self._is_serving, deadline = False, monotonic() + _FAREWELL_SECONDS
        pending = {
            self._begin(lambda one=one: self._run([one], mailbox.stop, on_error="ignore")): one  # type: ignore[misc]
            for one in self._workers
        }
        waiting = set(pending)
        while waiting and monotonic() < deadline:
            if waiting := concurrent.futures.wait(waiting, WATCH_SECONDS).not_done:
                missing = self._missing()
                waiting = {each for each in waiting if pending[each] not in missing}
        replies = [each.result() for each in pending if not each.cancel() and not each.exception()]
        return [pickle.loads(error) for reply in replies for error in reply.values() if error]

    def _fail(self) -> NoReturn:
        """Raise the cause, and not the echoes of it that the other workers report."""
        causes = [error for error in self._stop() if not isinstance(error, PeerLost)]
        missing = self._missing()
        if not missing:
            causes += [task.exception() for task in self._tasks if task.status == "error"]
        if causes and not (missing and isinstance(causes[0], ConnectionError)):
            raise max(causes, key=lambda error: getattr(error, "severity", math.inf)) from None
        who = f"The worker {' and '.join(missing[:3])}" if missing else "A worker"
        who = who if self._client.status == "running" else "The cluster"
        raise WorkerLostError(
            f"{who} died or was cut off during training; Dask's logs may say why. This "
            "error's `model` holds the rounds so far: go on with init_model=error.model."
        ) from None
