"""Formatting of names and numbers for plots and summaries."""

from typing import Any

import numpy as np

# In characters, the longest name that is shown in full: of a feature, for example.
MAX_NAME_LENGTH = 60

_MAX_PARAM_LENGTH = 60  # in characters, of one parameter's value
_SCIENTIFIC_FROM = 1e15  # numbers of this magnitude or more are written with an exponent


def shorten(text: str, max_length: int = MAX_NAME_LENGTH) -> str:
    """Return `text` as one printable line of at most `max_length` characters.

    Longer text is cut in the middle, because names often differ only in a suffix.
    """
    text = "".join(character if character.isprintable() else " " for character in text)
    if len(text) <= max_length:
        return text
    tail_length = max_length // 3
    head_length = max_length - tail_length - 1
    return f"{text[:head_length]}…{text[-tail_length:]}"


def format_number(value: float, precision: int | None = 3) -> str:
    """Format a number with up to `precision` decimals, or exactly if `precision` is None.

    Numbers below 1 and very large ones get `precision` significant digits instead.
    """
    if precision is None:
        return repr(float(value))
    if not 1 <= abs(value) < _SCIENTIFIC_FROM:
        num_digits = max(1, precision)
        return f"{value + 0.0:.{num_digits}g}"  # adding 0.0 turns -0.0 into 0.0
    text = f"{value:,.{precision}f}"
    return text.rstrip("0").rstrip(".") if precision else text


def format_value(value: Any) -> str:
    """Format a category or a cell of a table. Whole numbers get no decimals."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else format_number(value)
    return str(value)


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Return text such as "1 row" or "2,000 rows". The default plural adds an "s"."""
    if count != 1:
        noun = plural or f"{noun}s"
    return f"{count:,} {noun}"


def format_params(params: dict[str, Any]) -> str:
    """Format parameters as keyword arguments, such as "num_leaves=4, eta=0.1"."""
    return ", ".join(f"{name}={_format_param(value)}" for name, value in params.items())


def format_call(name: str, params: dict[str, Any]) -> str:
    """Return a call such as "huber(alpha=0.9)", or the name alone if there are no parameters."""
    return f"{name}({format_params(params)})" if params else name


def _format_param(value: Any) -> str:
    # Hyperparameter searches pass NumPy scalars, whose repr would include their type.
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        value = float(f"{value:.6g}")
    return shorten(repr(value), _MAX_PARAM_LENGTH)
