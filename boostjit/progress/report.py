"""A progress bar for training that takes a while, and a notice while code is being compiled."""

import math
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from time import monotonic
from typing import Any, Self

from boostjit._jit.compiling import waiter
from boostjit.params import MAIN_NAMES, merge_params, parse_settings
from boostjit.progress.screen import StatusLine, open_status_line

# Seconds before the bar appears. Quicker work would be over before a bar could be read.
BAR_DELAY = 1.0
# Seconds before the notice about compiling appears.
NOTICE_DELAY = 0.3
_REDRAW_SECONDS = 0.2
_MIN_METER_WIDTH = 20  # characters

# Parts of a tqdm `bar_format`.
_PERCENTAGE = "{percentage:.0f}% "
_PERCENTAGE_AND_BAR = "{percentage:3.0f}%|{bar}| "
_COUNTS = "{n_fmt}/{total_fmt} [{elapsed}<{remaining}, {rate_fmt}{postfix}]"


class Progress:
    """A context manager that shows the progress of the work inside it, and erases it on exit.

    `params` are the user's dicts of parameters, which give the verbosity. Nothing is shown if that
    is negative, or if there is no terminal or notebook. Only the main thread reports, since bars
    from several threads would overwrite each other.

    A nested `Progress` uses the status line, the start time and the `title` of the enclosing one.
    """

    # Set on entry. Times are from `monotonic`.
    start_time: float
    _outer: "Progress | None"
    _outer_on_wait: Callable[[Any], None] | None
    _next_bar_time: float
    _next_notice_time: float

    def __init__(self, *params: Mapping[str, Any] | None) -> None:
        self.title = ""  # shown before the bar
        self._params = params
        self._line: StatusLine | None = None
        self._is_disabled = False
        self._rounds_done = 0
        self._num_rounds = 0

    def __enter__(self) -> Self:
        self._outer_on_wait = waiter.on_wait
        waiter.on_wait = self._show_compile_notice
        # If there is an enclosing Progress, the callback that was just replaced is its method.
        owner = getattr(self._outer_on_wait, "__self__", None)
        self._outer = owner if isinstance(owner, Progress) else None
        self.start_time = monotonic() if self._outer is None else self._outer.start_time
        self._next_bar_time = self.start_time + BAR_DELAY
        self._next_notice_time = self.start_time + NOTICE_DELAY
        return self

    def __exit__(self, *_: object) -> None:
        waiter.on_wait = self._outer_on_wait
        if self._line is not None and self._outer is None:
            self._line.close()

    def show_activity(self, activity: str) -> None:
        """Show `activity` and the elapsed time, for work of unknown length. Call it repeatedly."""
        now = monotonic()
        if now >= self._next_bar_time and (line := self._start_redraw(now)):
            line.show(f"{activity} ({now - self.start_time:.0f} s)", None)

    def begin(self, num_rounds: int) -> None:
        """Start counting towards `num_rounds` rounds."""
        self._rounds_done = 0
        self._num_rounds = num_rounds

    def count_round(self, results: Sequence[Any]) -> None:
        """Count a finished round with its evaluation `results`, and redraw the bar if it is due."""
        self._rounds_done += 1
        now = monotonic()
        if self._rounds_done == 1:
            # The rate is measured from here, since the first round may have included compiling.
            self._first_round_end = now
        is_due = now >= self._next_bar_time or (self._line is not None and self._line.is_erased)
        if is_due and (line := self._start_redraw(now)):
            text = self._format_bar(now, results, line.width)
            line.show(text, self._rounds_done / self._num_rounds)

    def status_line(self) -> StatusLine | None:
        """Return the status line, opening it on first use, or None if nothing is to be shown."""
        if self._line is None and not self._is_disabled:
            is_main_thread = threading.current_thread() is threading.main_thread()
            if is_main_thread and self._verbosity() >= 0:
                outer = self._outer
                self._line = open_status_line() if outer is None else outer.status_line()
            self._is_disabled = self._line is None
        return self._line

    def _verbosity(self) -> int:
        params = merge_params(*self._params)
        given = {key: value for key, value in params.items() if MAIN_NAMES.get(key) == "verbosity"}
        return parse_settings(given).verbosity

    def _start_redraw(self, now: float) -> StatusLine | None:
        """Return the status line, if there is one, and schedule the redraw after this one."""
        line = self.status_line()
        self._next_bar_time = math.inf if line is None else now + _REDRAW_SECONDS
        return line

    def _format_bar(self, now: float, results: Sequence[Any], width: int | None) -> str:
        """Return the bar's text. If `width` is None, the line draws the bar's graphic itself."""
        from tqdm import tqdm

        since_first_round = now - self._first_round_end
        if self._outer is None:
            title = self.title
            elapsed = now - self.start_time
        else:
            title = self._outer.title
            elapsed = since_first_round
        prefix = f"{title}: " if title else ""
        # tqdm shows a rate of 0 as unknown.
        rate = (self._rounds_done - 1) / since_first_round if since_first_round > 0 else 0
        encoding = str(getattr(sys.stderr, "encoding", ""))
        meter = tqdm.format_meter(
            n=self._rounds_done,
            total=self._num_rounds,
            elapsed=elapsed,
            ncols=max(_MIN_METER_WIDTH, width - len(prefix)) if width else width,
            ascii="utf" not in encoding.lower(),
            rate=rate,
            bar_format=(_PERCENTAGE if width is None else _PERCENTAGE_AND_BAR) + _COUNTS,
            postfix=_format_main_result(results),
        )
        return f"{prefix}{meter}"

    def _show_compile_notice(self, dispatcher: Any) -> None:
        """Say what is being compiled. This is the thread's `waiter.on_wait` inside the context."""
        now = monotonic()
        if dispatcher is None or now < self._next_notice_time:
            return
        line = self.status_line()
        if line is None:
            return
        self._next_notice_time = now + _REDRAW_SECONDS
        self._next_bar_time = now  # the bar replaces the notice after the next round
        if dispatcher.is_cached_kernel:
            subject = "boostjit's kernels, once: they are kept on disk"
        else:
            subject = "your function"
        line.show(f"Compiling {subject} ({now - self.start_time:.0f} s)", None)


def _format_main_result(results: Sequence[Any]) -> str:
    """Return the first metric of the last evaluation set, which is most likely the held-out one.

    Each result starts with the set's name, the metric's name and the value.
    """
    if not results:
        return ""
    set_name = results[-1][0]
    _, metric_name, value, *_ = next(result for result in results if result[0] == set_name)
    return f"{set_name} {metric_name}: {value:.5g}"
