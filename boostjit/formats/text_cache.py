"""Reusing the text of a model's earlier rounds, when it is saved repeatedly during training."""

from collections.abc import Callable, Iterable
from typing import Any


class TextCache:
    """The texts of a list that grows at its end, and whose items never change.

    Texts are kept only once the list has been seen to grow, so that saving a finished model leaves
    no copy of it in memory.
    """

    def __init__(self) -> None:
        self._first_length: int | None = None
        self._entries: list[tuple[Any, str]] = []  # each item, and its text

    def texts(self, items: Iterable[Any], to_text: Callable[[Any], str]) -> list[str]:
        """Return `to_text(item)` for each item, calling it only for those that are new."""
        items = list(items)
        entries = []
        for item, entry in zip(items, self._entries, strict=False):
            if item is not entry[0]:
                break
            entries.append(entry)
        entries += [(item, to_text(item)) for item in items[len(entries) :]]

        if self._first_length is None:
            self._first_length = len(items)
        elif len(items) > self._first_length:
            self._entries = entries
        return [text for _, text in entries]
