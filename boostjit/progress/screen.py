"""Places for output that changes: a notebook's cell, or the last line of a terminal."""

import html
import os
import sys
import threading
from typing import Any, Protocol, TextIO

# Without these classes, Jupyter would typeset whatever lies between two dollar signs.
NO_MATH = "tex2jax_ignore mathjax_ignore"


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")  # a kernel has imported it
    return ipython is not None and getattr(ipython.get_ipython(), "kernel", None) is not None


def _is_terminal(stream: Any) -> bool:
    try:
        return bool(stream.isatty())
    except (AttributeError, ValueError):  # there is no stream, or it is closed
        return False


class CellOutput:
    """One output of the running cell, replaced in place. It needs no widgets."""

    def __init__(self) -> None:
        self._handle: Any = None

    def replace(self, by_mime_type: dict[str, str]) -> None:
        if self._handle is None:
            from IPython.display import display

            self._handle = display(by_mime_type, raw=True, display_id=True)
        else:
            self._handle.update(by_mime_type, raw=True)


class StatusLine(Protocol):
    width: int | None  # in characters; None if the line draws its own bar and wraps its text
    is_erased: bool

    def show(self, text: str, share_done: float | None) -> None: ...

    def close(self) -> None:
        """Leave no trace."""


def open_status_line() -> StatusLine | None:
    """Return None if nobody is watching, as when output goes to a file or a pipe."""
    if in_notebook():
        return _NotebookLine()
    return _TerminalLine() if _is_terminal(sys.stderr) else None


class _NotebookLine:
    width: int | None = None
    is_erased = False

    def __init__(self) -> None:
        self._output = CellOutput()

    def show(self, text: str, share_done: float | None) -> None:
        value = "" if share_done is None else f' value="{share_done:.4f}"'
        markup = (
            f'<div class="{NO_MATH}" style="font-variant-numeric:tabular-nums">'
            f'<progress{value} style="width:14em;margin-right:.8em;vertical-align:middle">'
            f"</progress>{html.escape(text)}</div>"
        )
        self._output.replace({"text/plain": text, "text/html": markup})

    def close(self) -> None:
        self._output.replace({})


class _TerminalLine:
    """A tqdm line, so that it takes its place below the bars of the caller's own loops."""

    def __init__(self) -> None:
        from tqdm import tqdm

        # Of its own accord, tqdm would start a thread and create a lock between processes.
        plain: Any = type("Line", (tqdm,), {"monitor_interval": 0, "_lock": threading.RLock()})
        self._bar = plain(file=sys.stderr, leave=False, bar_format="{desc}")
        self.is_erased = self.is_mid_line = False
        self._guards = {
            name: _Guard(getattr(sys, name), self)
            for name in ("stdout", "stderr")
            if _is_terminal(getattr(sys, name))
        }
        for name, guard in self._guards.items():
            setattr(sys, name, guard)
        try:
            columns = os.get_terminal_size(sys.stderr.fileno()).columns
        except (OSError, ValueError, AttributeError):
            columns = 0
        self.width: int | None = (columns or 80) - 1
        self._bar.ncols, self._bar.nrows = self.width, None

    def show(self, text: str, share_done: float | None) -> None:
        if not self.is_mid_line:
            self._bar.set_description_str("".join(filter(str.isprintable, text)))
            self.is_erased = False

    def erase(self) -> None:
        if not self.is_erased:
            self.is_erased = True
            self._bar.clear()

    def close(self) -> None:
        for name, guard in self._guards.items():
            if getattr(sys, name) is guard:
                setattr(sys, name, guard.stream)
        if self.is_mid_line:
            print(file=sys.stderr)
        self._bar.close()


class _Guard:
    """Stands in for stdout or stderr, so that what callbacks print never lands inside the bar."""

    def __init__(self, stream: TextIO, line: _TerminalLine) -> None:
        self.stream, self._line = stream, line

    def write(self, text: str) -> int:
        if text:
            self._line.erase()
            self._line.is_mid_line = not text.endswith("\n")
        return self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)
