"""Names and numbers as pictures and summaries show them, and the colours that go with them."""

from typing import Any

import numpy as np

# Told apart on white and on black, and with the common kinds of colour blindness.
COLOURS = BLUE, ORANGE, GREEN, *_ = "#2f7ed8", "#e8801a", "#12a07a", "#cc5fa8", "#8f7ae5", "#a0793d"


def shorten(text: str, limit: int) -> str:
    """Return one printable line. Both ends stay, since names often differ only in a suffix."""
    text = "".join(each if each.isprintable() else " " for each in text)
    tail = limit // 3
    return text if len(text) <= limit else f"{text[: limit - tail - 1]}…{text[-tail:]}"


def show_number(value: float, precision: int | None = 3) -> str:
    """Round to `precision` decimals, or, below 1, to that many significant digits."""
    if precision is None:
        return repr(float(value))
    if not 1 <= abs(value) < 1e15:
        return f"{value + 0.0:.{max(1, precision)}g}"
    text = f"{value:,.{precision}f}"
    return text.rstrip("0").rstrip(".") if precision else text


def show_value(value: Any) -> str:
    """Show a category or a cell of a table; whole numbers have no decimals."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else show_number(value)
    return str(value)


def count_of(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def show_params(params: dict[str, Any]) -> str:
    def show(value: Any) -> str:
        value = value.item() if isinstance(value, np.generic) else value  # as a search leaves them
        return shorten(repr(float(f"{value:.6g}") if isinstance(value, float) else value), 60)

    return ", ".join(f"{key}={show(value)}" for key, value in params.items())


def show_call(name: str, params: dict[str, Any]) -> str:
    """Return "late(k=3.0)", or the name alone if there are no parameters."""
    return f"{name}({show_params(params)})" if params else name
