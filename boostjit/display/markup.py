"""The HTML elements from which summaries are built.

All text is escaped here. Text inherits the page's color, and rules and backgrounds are translucent
grey, so a summary suits both light and dark themes.
"""

import html
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from boostjit.display.colors import BLUE
from boostjit.forest.describe import escape_surrogates
from boostjit.progress.screen import NO_MATH

_CARD_STYLE = (
    "display:inline-block;max-width:95%;margin:4px 0;padding:8px 14px;"
    "border:1px solid rgba(128,128,128,0.4);border-radius:6px;line-height:1.5"
)
_CODE_STYLE = (
    "margin:8px 0 2px;padding:8px 10px;background:rgba(128,128,128,0.12);"
    "color:inherit;border-radius:4px;white-space:pre-wrap"
)
_CELL_STYLE = "text-align:left;padding:2px 16px 2px 6px"
_FULL_BAR_PIXELS = 90


class Bar(NamedTuple):
    """A table cell that holds a text and a horizontal bar."""

    fraction: float  # the bar's length, from 0 to 1
    text: str  # shown before the bar


def card(title: str, subtitle: str, elements: Iterable[str]) -> str:
    """Return a box with a heading, around `elements`, which are already HTML."""
    heading = f"<div><b>{_escape(title)}</b>&ensp;{_escape(subtitle)}</div>"
    return f'<div class="{NO_MATH}" style="{_CARD_STYLE}">{heading}{"".join(elements)}</div>'


def field_list(fields: dict[str, str]) -> str:
    """Return a line with the name and the text of each field, except those with empty text."""
    return "".join(
        f'<div><span style="float:left;opacity:0.7">{_escape(name)}</span>'
        f'<div style="margin-left:7em">{_escape(text)}</div></div>'
        for name, text in fields.items()
        if text
    )


def note(text: str) -> str:
    """Return a line of dimmed text."""
    return f'<div style="opacity:0.7">{_escape(text)}</div>'


def code_block(source: str) -> str:
    """Return a shaded block of source code."""
    return f'<pre style="{_CODE_STYLE}">{_escape(source)}</pre>'


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Bar]]) -> str:
    """Return a table, or an empty string if there are no rows."""
    body = "".join(_table_row("td", row) for row in rows)
    if not body:
        return ""
    head = _table_row("th", headings)
    return f'<table style="margin:8px 0 4px"><thead>{head}</thead><tbody>{body}</tbody></table>'


def _table_row(cell_tag: str, cells: Sequence[str | Bar]) -> str:
    elements = [
        f'<{cell_tag} style="{_CELL_STYLE}">{_cell_content(cell)}</{cell_tag}>' for cell in cells
    ]
    return f"<tr>{''.join(elements)}</tr>"


def _cell_content(cell: str | Bar) -> str:
    if isinstance(cell, str):
        return _escape(cell)
    return (
        f'<span style="display:inline-block;min-width:3.5em">{_escape(cell.text)}</span>'
        f'<span style="display:inline-block;height:9px;background:{BLUE};'
        f'width:{cell.fraction * _FULL_BAR_PIXELS:.0f}px"></span>'
    )


def _escape(text: str) -> str:
    return html.escape(escape_surrogates(text))
