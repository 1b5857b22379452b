"""Reducing the number of threads while other work competes for the cores.

Threads that synchronize after every split all stall whenever one of them is descheduled, which can
make them many times slower than a single thread. The model is the same on any number of threads, so
that number is free to follow the CPU time that the threads actually get.
"""

import time

from boostjit._jit.calls import ThreadCall
from boostjit._parallel.thread_pool import ThreadPool, Usage

# CPU time is measured over windows of this length: well above a scheduler's time slice, and above
# the tick of the coarsest clock.
_WINDOW_SECONDS = 0.1
# A thread is starved if it was running for less than this fraction of a window.
_MIN_CPU_FRACTION = 0.6
# How long to wait before trying all threads again. The wait doubles after each starved window.
_INITIAL_BACKOFF_SECONDS = 0.5
_MAX_BACKOFF_SECONDS = 8.0


class ThreadThrottle:
    """Chooses how many threads, up to `max_threads`, to use for a call that is made repeatedly.

    `threads` is the number that the next `run` will use. Without `adaptive`, it never changes.
    """

    def __init__(self, pool: ThreadPool, max_threads: int, *, adaptive: bool = True) -> None:
        self.threads = max_threads
        self._pool = pool
        self._max_threads = max_threads
        self._adapts = adaptive and max_threads > 1
        self._backoff_seconds = _INITIAL_BACKOFF_SECONDS
        self._retry_time = 0.0
        self._window_seconds = 0.0
        self._usage: Usage | None = None  # at the start of the window

    def run(self, call: ThreadCall) -> int:
        """Make a call that is bound for `threads` threads, update those, and return its status."""
        if not self._adapts:
            return self._pool.call(call)
        start = time.monotonic()
        status = self._pool.call(call)
        now = time.monotonic()
        self._window_seconds += now - start
        if self._usage is None:
            # The first call isn't measured, since its threads may have waited for the compiler.
            self._start_window(self._pool.usage())
        elif self._window_seconds >= _WINDOW_SECONDS:
            usage = self._pool.usage()
            self.threads = self._choose_num_threads(self._cpu_fractions(self._usage, usage), now)
            self._start_window(usage)
        return status

    def _start_window(self, usage: Usage) -> None:
        self._window_seconds = 0.0
        self._usage = usage

    def _cpu_fractions(self, before: Usage, after: Usage) -> list[float]:
        """Return the fraction of the window for which each thread was running."""
        wall_seconds = after.wall_seconds - before.wall_seconds
        if self.threads == 1 or wall_seconds == 0:
            return [1.0]
        return [
            (after.cpu_seconds[thread] - before.cpu_seconds[thread]) / wall_seconds
            for thread in range(self.threads)
        ]

    def _choose_num_threads(self, cpu_fractions: list[float], now: float) -> int:
        """Return the number of threads for the next window, and update the backoff."""
        if min(cpu_fractions) < _MIN_CPU_FRACTION:
            self._retry_time = now + self._backoff_seconds
            self._backoff_seconds = min(2 * self._backoff_seconds, _MAX_BACKOFF_SECONDS)
            cores_obtained = round(sum(cpu_fractions))
            return max(1, min(self.threads - 1, cores_obtained))
        if self.threads == self._max_threads:
            self._backoff_seconds = _INITIAL_BACKOFF_SECONDS
        return self._max_threads if now >= self._retry_time else self.threads
