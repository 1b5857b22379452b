"""Reducing the number of threads while other work competes for the cores.

Threads that synchronize after every split all stall whenever one of them is descheduled, which can
make them many times slower than a single thread. The model is the same on any number of threads, so
that number is free to follow the CPU time that the threads actually get.
"""

import time
from collections.abc import Callable
from typing import Any

from boostjit._parallel.thread_pool import ThreadPool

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

    def __init__(self, max_threads: int, *, adaptive: bool = True) -> None:
        self._max_threads = max_threads
        self._adapts = adaptive and max_threads > 1
        self._backoff_seconds = _INITIAL_BACKOFF_SECONDS
        self._retry_time = 0.0
        self._is_first_call = True
        self._start_window(max_threads)

    def run(self, pool: ThreadPool, function: Callable[..., object], *args: Any) -> None:
        """Call `pool.run` with `threads` threads, and update `threads` from their CPU time."""
        if not self._adapts:
            pool.run(self.threads, function, *args)
            return

        def timed(thread: int) -> None:
            cpu_start = time.thread_time()
            function(thread, *args)
            self._cpu_seconds[thread] += time.thread_time() - cpu_start

        start = time.monotonic()
        pool.run(self.threads, timed)
        now = time.monotonic()
        self._wall_seconds += now - start
        if self._is_first_call:
            # Discard the measurement, since the threads may have waited for the compiler.
            self._is_first_call = False
            self._start_window(self.threads)
        elif self._wall_seconds >= _WINDOW_SECONDS:
            self._start_window(self._choose_num_threads(now))

    def _start_window(self, num_threads: int) -> None:
        self.threads = num_threads
        self._wall_seconds = 0.0
        self._cpu_seconds = [0.0] * num_threads

    def _choose_num_threads(self, now: float) -> int:
        """Return the number of threads for the next window, and update the backoff."""
        is_starved = min(self._cpu_seconds) < _MIN_CPU_FRACTION * self._wall_seconds
        if self.threads > 1 and is_starved:
            self._retry_time = now + self._backoff_seconds
            self._backoff_seconds = min(2 * self._backoff_seconds, _MAX_BACKOFF_SECONDS)
            cores_obtained = round(sum(self._cpu_seconds) / self._wall_seconds)
            return max(1, min(self.threads - 1, cores_obtained))
        if self.threads == self._max_threads:
            self._backoff_seconds = _INITIAL_BACKOFF_SECONDS
        return self._max_threads if now >= self._retry_time else self.threads
