"""A bar for training that takes a while, and a notice while code is compiled."""

import math
import sys
import threading
from collections.abc import Mapping, Sequence
from time import monotonic
from typing import Any, Self

from boostjit._jit.cache import KernelCache
from boostjit._jit.compiling import waiter
from boostjit.params import MAIN_NAMES, merge_params, parse_settings
from boostjit.progress.screen import StatusLine, open_status_line

BAR_DELAY = 1.0  # seconds; anything quicker is over before a bar could be read
NOTICE_DELAY = 0.3
_REDRAW_SECONDS = 0.2
_COUNTS = "{n_fmt}/{total_fmt} [{elapsed}<{remaining}, {rate_fmt}{postfix}]"


class Progress:
    """A context that reports on the work inside it, if someone is watching, and then tidies up.

    It takes dicts of parameters, to learn the verbosity. One inside another shares its line and
    its clock. Only the main thread reports, since bars from several would overwrite each other.
    """

    def __init__(self, *params: Mapping[str, Any] | None) -> None:
        self.title = ""
        self._params, self._is_silent = params, False
        self._line: StatusLine | None = None
        self._done = self._total = 0

    def __enter__(self) -> Self:
        self._outer_on_wait, waiter.on_wait = waiter.on_wait, self._while_compiling
        outer = getattr(self._outer_on_wait, "__self__", None)
        self._outer: Progress | None = outer if isinstance(outer, Progress) else None
        self._entered: float = monotonic() if self._outer is None else self._outer._entered
        self._next_bar, self._next_notice = self._entered + BAR_DELAY, self._entered + NOTICE_DELAY
        return self

    def __exit__(self, *_: object) -> None:
        waiter.on_wait = self._outer_on_wait
        if self._line is not None and self._outer is None:
            self._line.close()

    def mention(self, activity: str) -> None:
        """Say what is going on, during work whose length isn't known."""
        now = monotonic()
        if now >= self._next_bar:
            line = self._open()
            self._next_bar = now + _REDRAW_SECONDS if line else math.inf
            if line:
                line.show(f"{activity} ({now - self._entered:.0f} s)", None)

    def begin(self, total: int) -> None:
        self._done, self._total = 0, total

    def count_round(self, results: Sequence[Any]) -> None:
        self._done += 1
        now = monotonic()
        if self._done == 1:  # the speed leaves out this round, which may have compiled
            self._first_round_end = now
        if now >= self._next_bar or (self._line is not None and self._line.is_erased):
            line = self._open()
            self._next_bar = now + _REDRAW_SECONDS if line else math.inf
            if line:
                line.show(self._describe(now, results, line.width), self._done / self._total)

    def _describe(self, now: float, results: Sequence[Any], width: int | None) -> str:
        from tqdm import tqdm

        seconds = now - self._first_round_end
        score = ""
        if results:  # the last set is most likely the held-out one, and its first metric leads
            name, metric, value, *_ = next(each for each in results if each[0] == results[-1][0])
            score = f"{name} {metric}: {value:.5g}"
        title = self.title if self._outer is None else self._outer.title
        title = f"{title}: " if title else ""
        bar = "{percentage:.0f}% " if width is None else "{percentage:3.0f}%|{bar}| "
        meter = tqdm.format_meter(
            self._done,
            self._total,
            now - self._entered if self._outer is None else seconds,
            ncols=width and max(20, width - len(title)),
            ascii="utf" not in str(getattr(sys.stderr, "encoding", "")).lower(),
            rate=(self._done - 1) / seconds if seconds > 0 else 0,  # 0 shows as unknown
            bar_format=bar + _COUNTS,
            postfix=score,
        )
        return f"{title}{meter}"

    def _while_compiling(self, dispatcher: Any) -> None:
        now = monotonic()
        if dispatcher is not None and now >= self._next_notice and (line := self._open()):
            self._next_notice, self._next_bar = now + _REDRAW_SECONDS, now
            what = (
                "boostjit's kernels, once: they are kept on disk"
                if isinstance(dispatcher._cache, KernelCache)
                else "your function"
            )
            line.show(f"Compiling {what} ({now - self._entered:.0f} s)", None)

    def _open(self) -> StatusLine | None:
        if self._line is None and not self._is_silent:
            if threading.current_thread() is threading.main_thread() and not self._is_quiet():
                self._line = open_status_line() if self._outer is None else self._outer._open()
            self._is_silent = self._line is None
        return self._line

    def _is_quiet(self) -> bool:
        params = merge_params(*self._params)
        given = {key: params[key] for key in params if MAIN_NAMES.get(key) == "verbosity"}
        return parse_settings(given).verbosity < 0
