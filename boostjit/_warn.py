"""Warnings that point at the user's own line."""

import inspect
import warnings


def warn(message: str) -> None:
    """Issue a UserWarning from the first caller outside boostjit, however deep the call is."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "boostjit":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
