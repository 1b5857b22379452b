"""A pool of Python threads for running kernels that release the GIL.

Numba's `parallel=True` is not safe across a fork or between two Python threads. So each call that
needs threads creates its own pool, and closes it before it returns.
"""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue
from time import monotonic, thread_time
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar

from boostjit._jit.calls import RAISED, ThreadCall
from boostjit._jit.compiling import POLL_SECONDS, Cancelled, report_waiting, waiter
from boostjit._jit.green_threads import threads_are_green
from boostjit._parallel import mailbox
from boostjit._parallel.barrier import abort_barrier, is_aborted, make_barrier, reset_barrier
from boostjit._parallel.communicator import SINGLE_WORKER, Communicator

Item = TypeVar("Item")
Result = TypeVar("Result")

# A thread reports each finished task here, with the exception that it raised or with None.
_OutcomeQueue: TypeAlias = SimpleQueue[BaseException | None]
# A task is a function, its arguments and the queue for its outcome. None tells the thread to exit.
_TaskQueue: TypeAlias = SimpleQueue[tuple[Callable[..., object], Any, _OutcomeQueue] | None]

_ROWS_PER_BLOCK = 1 << 15
# The calling thread stays out of a call that is expected to take longer, to remain interruptible.
_LONG_SECONDS = 0.2


class Usage(NamedTuple):
    """The time that a pool has spent in calls on several threads."""

    wall_seconds: float
    cpu_seconds: list[float]  # of each thread


class ThreadPool:
    """Runs functions on up to `size` threads, of which the calling thread is normally one.

    Background threads start when first needed. Use the pool as a context manager to stop them.
    If any thread raises, the pool aborts `barrier`, stops its threads and re-raises in the caller.

    `barrier` is for kernels to pass to `wait_at_barrier`. `comm` connects to the other workers in
    distributed training. Under gevent or Eventlet, `size` is 1 and no thread is started.
    """

    def __init__(self, size: int, comm: Communicator = SINGLE_WORKER) -> None:
        self._can_start_threads = not threads_are_green()
        self.size = size if self._can_start_threads else 1
        self.comm = comm
        self.barrier = make_barrier()
        self._threads: list[tuple[threading.Thread, _TaskQueue]] = []
        self._is_entered = False
        self._creation_time = monotonic()
        self._last_duration: dict[object, float] = {}  # of each function
        self._mailboxes = mailbox.make_mailboxes(self.size)
        self._posted_call: ThreadCall | None = None  # kept alive for threads that may be in it
        self._wall_seconds = 0.0
        self._cpu_seconds = [0.0] * self.size

    def __enter__(self) -> Self:
        self._is_entered = True
        return self

    def __exit__(self, *_: object) -> None:
        self._is_entered = False
        self.close()

    def close(self) -> None:
        """Stop the background threads. The pool starts new ones if it is used again."""
        if not is_aborted(self.barrier):
            self._dismiss_waiting_threads()
        for _, tasks in self._threads:
            tasks.put(None)
        for thread, _ in self._threads:
            if thread.is_alive():
                thread.join()
        self._threads = []
        self._dismiss_waiting_threads()
        reset_barrier(self.barrier)

    def call(self, call: ThreadCall) -> int:
        """Run a kernel on all of the call's threads at once, and return thread 0's status.

        A thread can't handle Ctrl-C while it is inside a kernel. So if the call is expected to be
        long, it runs on background threads only, and the caller waits. A call is expected to take
        as long as the last call of the same kernel, or else as long as the pool has existed.
        """
        start = monotonic()
        expected_duration = self._last_duration.get(call.function, start - self._creation_time)
        # Outside a `with` block, nothing would stop the additional thread.
        if expected_duration > _LONG_SECONDS and self._is_entered and self._can_start_threads:
            status = self._call_in_background(call)
        elif len(call.words) == 1:
            status = mailbox.post_and_run(call.words, self._mailboxes, self.barrier, False)
        else:
            status = self._call_through_mailboxes(call)
        duration = self._last_duration[call.function] = monotonic() - start
        if len(call.words) > 1:
            self._wall_seconds += duration
        if status == RAISED:
            self.close()
            # Kernels raise nothing else, and this only under NUMBA_BOUNDSCHECK.
            raise IndexError(f"An index is out of bounds in {call.function.__name__}.")
        self._raise_if_aborted()  # the kernel may have left its work unfinished
        return status

    def usage(self) -> Usage:
        """Return the time that has been spent in `call` so far."""
        # A thread adds up its time when it leaves `serve`, which it does before any other task.
        num_started = min(self.size, len(self._threads) + 1)
        self._run_on_threads(num_started, lambda thread: None, use_caller=True)
        return Usage(self._wall_seconds, list(self._cpu_seconds))

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Return `function(item)` for each item. A thread takes the next item when it is free."""
        if self.size == 1 or len(items) <= 1:
            return [function(item) for item in items]
        results: list[Any] = [None] * len(items)
        pending = deque(range(len(items)))  # unlike an iterator, it is thread-safe without the GIL

        def process_items(_thread: int) -> None:
            while not is_aborted(self.barrier):
                try:
                    index = pending.popleft()
                except IndexError:
                    return
                results[index] = function(items[index])

        self._run_on_threads(min(self.size, len(items)), process_items, use_caller=True)
        return results

    def map_ranges(
        self, function: Callable[[int, int], Result], count: int, block_size: int = _ROWS_PER_BLOCK
    ) -> list[Result]:
        """Return `function(start, stop)` for consecutive blocks that cover `range(count)`.

        The blocks don't depend on the number of threads, so neither does a sum of the results.
        """
        if count <= block_size:
            return [function(0, count)]
        starts = range(0, count, block_size)
        return self.map(lambda start: function(start, min(start + block_size, count)), starts)

    def map_rows(self, function: Callable[[int, int, int], object], num_rows: int) -> None:
        """Call `function(start, stop, offset)` on blocks that cover the local training rows.

        Each block lies within one `RowRange`: its row r is row `r + offset` of the whole set.
        """
        blocks = [
            (start, min(start + _ROWS_PER_BLOCK, rows.stop), rows.offset)
            for rows in self.comm.row_ranges(num_rows)
            for start in range(rows.start, rows.stop, _ROWS_PER_BLOCK)
        ]
        self.map(lambda block: function(*block), blocks)

    def _call_through_mailboxes(self, call: ThreadCall) -> int:
        num_threads = len(call.words)
        cpu_start = thread_time()
        try:
            self._start_threads(num_threads - 1)
            self._posted_call = call
            status = mailbox.post_and_run(call.words, self._mailboxes, self.barrier, False)
            if status == mailbox.MUST_WAKE:
                self._wake(mailbox.threads_to_wake(self._mailboxes, num_threads))
                status = mailbox.post_and_run(call.words, self._mailboxes, self.barrier, True)
        except BaseException:
            abort_barrier(self.barrier)
            self.close()
            raise
        self._cpu_seconds[0] += thread_time() - cpu_start
        return status

    def _wake(self, threads: list[int]) -> None:
        """Have these threads serve their mailboxes."""
        # Compile here, where that can be interrupted. Mailbox 0 is empty, so this returns at once.
        mailbox.serve(self._mailboxes[0], self.barrier)
        for thread in threads:
            _, tasks = self._threads[thread - 1]
            args = (thread, mailbox.serve, self._mailboxes[thread], self.barrier)
            tasks.put((self._run_timed, args, SimpleQueue()))

    def _call_in_background(self, call: ThreadCall) -> int:
        statuses = [0] * len(call.words)

        def run(thread: int) -> None:
            args = (call.words[thread : thread + 1], self._mailboxes, self.barrier, False)
            statuses[thread] = self._run_timed(thread, mailbox.post_and_run, *args)

        self._run_on_threads(len(call.words), run, use_caller=False)
        return RAISED if RAISED in statuses else statuses[0]

    def _run_timed(self, thread: int, function: Callable[..., Result], *args: Any) -> Result:
        cpu_start = thread_time()
        result = function(*args)
        self._cpu_seconds[thread] += thread_time() - cpu_start
        return result

    def _dismiss_waiting_threads(self) -> None:
        if self._posted_call is not None:
            mailbox.dismiss_all(self._mailboxes)
            self._posted_call = None

    def _run_on_threads(
        self, num_threads: int, function: Callable[[int], object], *, use_caller: bool
    ) -> None:
        """Call `function(thread)` on each thread. With `use_caller`, the caller is 0."""
        background = range(1 if use_caller else 0, num_threads)
        if not background:
            function(0)
            return
        self._dismiss_waiting_threads()
        outcomes: _OutcomeQueue = SimpleQueue()
        try:
            self._start_threads(len(background))
            for thread, (_, tasks) in zip(background, self._threads, strict=False):
                tasks.put((function, (thread,), outcomes))
            if use_caller:
                function(0)
            for _ in background:
                if error := _wait_for_outcome(outcomes):
                    raise error
        except BaseException:
            abort_barrier(self.barrier)
            self.close()
            raise

    def _start_threads(self, count: int) -> None:
        """Make sure that at least `count` background threads are running."""
        if self._threads and not self._threads[0][0].is_alive():
            self.close()  # they were started in a parent process, and don't exist after the fork
        while len(self._threads) < count:
            tasks: _TaskQueue = SimpleQueue()
            thread = threading.Thread(
                target=self._serve, args=(tasks,), name="boostjit", daemon=True
            )
            # Record the thread first, so that `close` stops it even if Ctrl-C interrupts `start`.
            self._threads.append((thread, tasks))
            thread.start()

    def _serve(self, tasks: _TaskQueue) -> None:
        """Run tasks until told to exit. This is the main function of each background thread."""
        waiter.on_wait = self._raise_if_aborted  # so that an abort also ends a wait for a compile
        while (task := tasks.get()) is not None:
            function, args, outcomes = task
            try:
                function(*args)
            except Cancelled:
                outcomes.put(None)  # the thread that aborted reports the cause
            except BaseException as error:
                abort_barrier(self.barrier)
                outcomes.put(error)
            else:
                outcomes.put(None)

    def _raise_if_aborted(self, _dispatcher: object = None) -> None:
        if is_aborted(self.barrier):
            raise Cancelled


def _wait_for_outcome(outcomes: _OutcomeQueue) -> BaseException | None:
    """Return the next outcome, calling `report_waiting` at intervals until there is one."""
    while True:
        try:
            return outcomes.get(timeout=POLL_SECONDS)
        except Empty:
            pass
        report_waiting()
