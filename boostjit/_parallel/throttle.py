"""Using fewer threads while other work has the cores.

Threads that meet after every split all stand still whenever one of them is descheduled, which can
make them many times slower than a single one. The model is the same on any number of threads, so
that number may follow the processor time that they really get.
"""

import time
from collections.abc import Callable
from typing import Any

from boostjit._parallel.thread_pool import ThreadPool

_WINDOW_SECONDS = 0.1  # well above a time slice, and the coarsest clock's tick
_STARVED_SHARE = 0.6
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.5, 8.0


class ThreadThrottle:
    """`threads` is how many to use next."""

    def __init__(self, most: int, *, adapts: bool = True) -> None:
        self._adapts = adapts and most > 1
        self._most, self._patience, self._retry_at = most, _FIRST_RETRY_SECONDS, 0.0
        self._is_warm = False
        self._begin_window(most)

    def _begin_window(self, threads: int) -> None:
        self.threads, self._elapsed, self._busy = threads, 0.0, [0.0] * threads

    def run(self, pool: ThreadPool, function: Callable[..., object], *args: Any) -> None:
        """Do `pool.run` on `threads` threads, and learn from how it went."""
        if not self._adapts:
            pool.run(self.threads, function, *args)
            return

        def timed(rank: int) -> None:
            start = time.thread_time()
            function(rank, *args)
            self._busy[rank] += time.thread_time() - start

        start = time.monotonic()
        pool.run(self.threads, timed)
        now = time.monotonic()
        self._elapsed += now - start
        if not self._is_warm:  # the first call may have waited for the compiler
            self._is_warm = True
            self._begin_window(self.threads)
        elif self._elapsed >= _WINDOW_SECONDS:
            self._begin_window(self._judge(now))

    def _judge(self, now: float) -> int:
        if self.threads > 1 and min(self._busy) < _STARVED_SHARE * self._elapsed:
            self._retry_at = now + self._patience
            self._patience = min(2 * self._patience, _LONGEST_RETRY_SECONDS)
            return max(1, min(self.threads - 1, round(sum(self._busy) / self._elapsed)))
        if self.threads == self._most:
            self._patience = _FIRST_RETRY_SECONDS
        return self._most if now >= self._retry_at else self.threads
