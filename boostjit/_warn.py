"""Warnings that point at the line in the user's code that caused them."""

import inspect
import warnings
from types import FrameType


def warn(message: str) -> None:
    """Issue a UserWarning from the first caller outside boostjit, however deep the call is."""
    frame = inspect.currentframe()
    stacklevel = 1
    while frame is not None and _is_in_boostjit(frame):
        frame = frame.f_back
        stacklevel += 1
    warnings.warn(message, stacklevel=stacklevel)


def _is_in_boostjit(frame: FrameType) -> bool:
    module_name: str = frame.f_globals.get("__name__", "")
    return module_name.partition(".")[0] == "boostjit"
