"""Output that is updated in place: in a notebook's cell, or on the last line of a terminal."""

import html
import os
import sys
import threading
from typing import Any, Protocol, TextIO

# CSS classes that stop Jupyter from typesetting the text between two dollar signs as a formula.
NO_MATH = "tex2jax_ignore mathjax_ignore"

_DEFAULT_TERMINAL_COLUMNS = 80


class StatusLine(Protocol):
    """One line of text that is replaced at each update."""

    width: int | None  # in characters; None if the line draws its own bar and wraps its text
    is_erased: bool  # whether other output has removed the text since it was last shown

    def show(self, text: str, fraction_done: float | None) -> None:
        """Replace the text. `fraction_done` is None for work of unknown length."""

    def close(self) -> None:
        """Remove the line, leaving the output as if it had never been shown."""


def open_status_line() -> StatusLine | None:
    """Return a new status line, or None if there is neither a notebook nor a terminal."""
    if in_notebook():
        return _NotebookLine()
    return _TerminalLine() if _is_terminal(sys.stderr) else None


def in_notebook() -> bool:
    """Return whether this process is a Jupyter kernel."""
    ipython = sys.modules.get("IPython")  # a kernel has already imported it
    return ipython is not None and getattr(ipython.get_ipython(), "kernel", None) is not None


class CellOutput:
    """One output of the running notebook cell, which is replaced in place without any widgets."""

    def __init__(self) -> None:
        self._handle: Any = None

    def replace(self, by_mime_type: dict[str, str]) -> None:
        """Show new content, given in one or more MIME types. An empty dict shows nothing."""
        if self._handle is None:
            from IPython.display import display

            self._handle = display(by_mime_type, raw=True, display_id=True)
        else:
            self._handle.update(by_mime_type, raw=True)


class _NotebookLine:
    """A `StatusLine` in a notebook, with an HTML progress bar before the text."""

    width: int | None = None
    is_erased = False

    def __init__(self) -> None:
        self._output = CellOutput()

    def show(self, text: str, fraction_done: float | None) -> None:
        value = "" if fraction_done is None else f' value="{fraction_done:.4f}"'
        markup = (
            f'<div class="{NO_MATH}" style="font-variant-numeric:tabular-nums">'
            f'<progress{value} style="width:14em;margin-right:.8em;vertical-align:middle">'
            f"</progress>{html.escape(text)}</div>"
        )
        self._output.replace({"text/plain": text, "text/html": markup})

    def close(self) -> None:
        self._output.replace({})


class _TerminalLine:
    """A `StatusLine` in a terminal.

    It is drawn by tqdm, so that it appears below the bars of the caller's own loops. While it is
    open, stdout and stderr are wrapped, so that what callbacks print never lands inside the line.
    """

    def __init__(self) -> None:
        from tqdm import tqdm

        # By default, tqdm would start a monitor thread and create a lock between processes.
        overrides = {"monitor_interval": 0, "_lock": threading.RLock()}
        bar_class: Any = type("Line", (tqdm,), overrides)
        self._bar = bar_class(file=sys.stderr, leave=False, bar_format="{desc}")
        self.is_erased = False
        self._is_mid_line = False  # whether other output has left its line unfinished

        self._wrappers: dict[str, _StreamWrapper] = {}
        for name in ("stdout", "stderr"):
            stream = getattr(sys, name)
            if _is_terminal(stream):
                self._wrappers[name] = _StreamWrapper(stream, self)
                setattr(sys, name, self._wrappers[name])

        self.width: int | None = _terminal_columns() - 1  # a full line might wrap
        self._bar.ncols = self.width
        self._bar.nrows = None

    def show(self, text: str, fraction_done: float | None) -> None:
        if not self._is_mid_line:
            self._bar.set_description_str("".join(filter(str.isprintable, text)))
            self.is_erased = False

    def erase_for(self, text: str) -> None:
        """Erase the line, because other code is about to write `text` to the terminal."""
        if not self.is_erased:
            self.is_erased = True
            self._bar.clear()
        self._is_mid_line = not text.endswith("\n")

    def close(self) -> None:
        for name, wrapper in self._wrappers.items():
            if getattr(sys, name) is wrapper:  # other code may have replaced the stream since
                setattr(sys, name, wrapper.stream)
        if self._is_mid_line:
            print(file=sys.stderr)  # closing the bar would overwrite the unfinished line
        self._bar.close()


class _StreamWrapper:
    """A replacement for stdout or stderr that erases the status line before each write."""

    def __init__(self, stream: TextIO, line: _TerminalLine) -> None:
        self.stream = stream
        self._line = line

    def write(self, text: str) -> int:
        if text:
            self._line.erase_for(text)
        return self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def _is_terminal(stream: Any) -> bool:
    try:
        return bool(stream.isatty())
    except (AttributeError, ValueError):  # there is no stream, or it is closed
        return False


def _terminal_columns() -> int:
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or _DEFAULT_TERMINAL_COLUMNS
    except (OSError, ValueError, AttributeError):
        return _DEFAULT_TERMINAL_COLUMNS
