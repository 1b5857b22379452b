"""The HTML of a summary. All text is escaped here, and all colours are the page's own."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

from boostjit.display.text import BLUE
from boostjit.progress.screen import NO_MATH

_RULE = "1px solid rgba(128,128,128,0.4)"
_BAR_PIXELS = 90


class Bar(NamedTuple):
    share: float  # of the full length
    text: str


def card(kind: str, headline: str, parts: Iterable[str]) -> str:
    return (
        f'<div class="{NO_MATH}" style="display:inline-block;max-width:95%;margin:4px 0;'
        f'padding:8px 14px;border:{_RULE};border-radius:6px;line-height:1.5">'
        f"<div><b>{escape(kind)}</b>&ensp;{escape(headline)}</div>{''.join(parts)}</div>"
    )


def facts(items: dict[str, str]) -> str:
    """Return a line for each item that isn't empty."""
    return "".join(
        f'<div><span style="float:left;opacity:0.7">{escape(name)}</span>'
        f'<div style="margin-left:7em">{escape(text)}</div></div>'
        for name, text in items.items()
        if text
    )


def note(text: str) -> str:
    return f'<div style="opacity:0.7">{escape(text)}</div>' if text else ""


def code(source: str) -> str:
    return (
        '<pre style="margin:8px 0 2px;padding:8px 10px;background:rgba(128,128,128,0.12);'
        f'color:inherit;border-radius:4px;white-space:pre-wrap">{escape(source)}</pre>'
    )


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Bar]]) -> str:
    def line(tag: str, cells: Sequence[str | Bar]) -> str:
        style = 'style="text-align:left;padding:2px 16px 2px 6px"'
        return f"<tr>{''.join(f'<{tag} {style}>{_cell(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line("td", row) for row in rows)
    head = f"<thead>{line('th', headings)}</thead>"
    return f'<table style="margin:8px 0 4px">{head}<tbody>{body}</tbody></table>' if body else ""


def _cell(content: str | Bar) -> str:
    if isinstance(content, str):
        return escape(content)
    return (
        f'<span style="display:inline-block;min-width:3.5em">{escape(content.text)}</span>'
        f'<span style="display:inline-block;height:9px;background:{BLUE};'
        f'width:{content.share * _BAR_PIXELS:.0f}px"></span>'
    )
