"""Stand-ins for a terminal and for a notebook."""

import io
import sys
from types import SimpleNamespace


class FakeTerminal(io.StringIO):
    def isatty(self):
        return True


def visible_lines(output):
    """Return what stays on the screen, where a carriage return lets text overwrite a line."""
    lines = []
    for line in output.split("\n"):
        shown = ""
        for part in line.split("\r"):
            shown = part + shown[len(part) :]
        lines.append(shown.rstrip())
    return lines if lines[-1] else lines[:-1]


def notebook_outputs(monkeypatch):
    """Pretend to be in a kernel. Return a list that gets each output's successive contents."""
    outputs = []

    def display(content, raw, display_id):
        frames = [content]
        outputs.append(frames)
        return SimpleNamespace(update=lambda content, raw: frames.append(content))

    shell = SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    return outputs
