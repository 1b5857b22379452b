"""Finding names and categories that differ from known ones only in how they are written."""

import contextlib
import re
import string
import unicodedata
from collections.abc import Hashable
from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit._warn import warn
from boostjit.data.columns import MAX_EXACT_INTEGER
from boostjit.data.text import parse_numbers

# Accents, once they are decomposed; soft hyphens, zero-width characters and byte-order marks.
_IGNORED_CHARACTERS = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff]")
# pandas writes the interval (0, 2] as (0.0, 2.0] if its column has missing values.
_POINT_ZERO_OF_EDGE = re.compile(r"\.0(?=, |[])]$)")
# The usual words among those that pandas reads from a file as missing, while others keep them.
_MISSING_WORDS = ("", "NA", "N/A", "n/a", "#N/A", "None", "null", "NULL", "nan", "NaN", "<NA>")
_MAX_FLOAT32_WITH_FRACTION = 2**23
_MAX_VALUES_CHECKED = 2000  # the most frequent of a column's unknown values

# Fewer unknown rows than this never get a warning, so one row is never checked.
MIN_RESPELLED_ROWS = 2
# Near matches are taken for chance unless they are this fraction of the unknown rows. They must
# also be this fraction of all rows, unless one of them has more rows than a stray typo would.
_MIN_RESPELLED_FRACTION = 0.1
_MAX_ROWS_OF_TYPO = 2


def normalize_text(text: str) -> str:
    """Return a text without its case, accents, quotes, extra spaces and invisible characters."""
    if not text.isascii():
        for encoding in ("cp1252", "latin-1"):  # undo the reading of UTF-8 as one of these
            with contextlib.suppress(UnicodeError):
                text = text.encode(encoding).decode()
        text = _IGNORED_CHARACTERS.sub("", unicodedata.normalize("NFKD", text))
    return " ".join(text.strip().strip("\"'").casefold().split())


def near_names(wanted: tuple[str, ...], present: tuple[str, ...]) -> dict[str, str]:
    """Return, for each of `wanted` that `present` has only in another spelling, that spelling."""
    by_key = {normalize_text(name): name for name in sorted(set(present) - set(wanted))}
    absent = set(wanted) - set(present)
    keys = {name: normalize_text(name) for name in wanted if name in absent}
    return {name: by_key[key] for name, key in keys.items() if key in by_key}


def are_reordered(wanted: tuple[str, ...], present: tuple[str, ...]) -> bool:
    """Return whether `present` has one of `wanted` in another spelling and at another position."""
    near = near_names(wanted, present)
    pairs = list(zip(wanted, present, strict=False))
    if all(near.get(own, given) == given for own, given in pairs):
        return False
    # One library numbers unnamed columns from "Column_0", and another from "column_1".
    differ_in_numbers = all(_stem(own) == _stem(given) for own, given in pairs)
    return len(near) == len(wanted) or not differ_in_numbers


def _stem(name: str) -> str:
    return normalize_text(name).rstrip(string.digits)


def find_missing_word(categories: Array) -> str | None:
    """Return a category such as "NA" that pandas would read from a file as missing, if any."""
    present = set(categories.tolist()) if categories.dtype == object else set()
    return next((word for word in _MISSING_WORDS if word in present), None)


def warn_if_read_as_missing(name: str, word: str, codes: Array, values: Array) -> None:
    """Warn if a factorized column has missing values in place of the category `word`."""
    num_missing = np.count_nonzero(codes < 0)
    if not _MAX_ROWS_OF_TYPO < num_missing < len(codes):
        return
    if not np.isin(codes, np.flatnonzero(values == word)).any():
        warn(
            f"Column {name!r} had the category {word!r} and no missing values in training, but "
            "here it is the reverse. Read both tables alike: pandas keeps such words only with "
            f"keep_default_na=False. Or use fillna({word!r})."
        )


class CategorySpellings:
    """A feature's categories, indexed by what remains the same when one is written differently."""

    def __init__(self, name: str, categories: Array) -> None:
        self._name = name
        self._by_key = dict(zip(_keys(categories), categories.tolist(), strict=True))
        # If known categories share keys, as "aB" and "Ab" do, a new one may well share one too.
        self._are_keys_distinct = len(self._by_key) == len(categories)

    def warn_if_respelled(self, unknown: Array, counts: Array, num_rows: int) -> None:
        """Warn if unknown values, with `counts` of a column's rows each, are known ones in fact."""
        checked = np.argsort(-counts, kind="stable")[:_MAX_VALUES_CHECKED]
        unknown = unknown[checked]
        counts = counts[checked]
        keys = _keys(unknown)
        near = [index for index, key in enumerate(keys) if key in self._by_key]
        if self._are_too_many(counts[near], counts.sum(), num_rows):
            given = unknown.tolist()[near[0]]
            known = self._by_key[keys[near[0]]]
            warn(
                f"Column {self._name!r} has categories that were written differently in training, "
                "so the model's trees take them for missing values. Write them as in training.",
                example=f"For example, {_show_pair(given, known)}.",
            )

    def _are_too_many(self, near_counts: Array, num_unknown: int, num_rows: int) -> bool:
        if near_counts.sum() < _MIN_RESPELLED_FRACTION * num_unknown:
            return False
        if not self._are_keys_distinct:
            return bool(near_counts.sum() > num_rows / 2)
        return are_more_than_typos(near_counts, num_rows)


def are_more_than_typos(counts: Array, num_rows: int) -> bool:
    """Return whether values with these numbers of a column's rows are too many to be typos."""
    is_frequent = counts.max(initial=0) > _MAX_ROWS_OF_TYPO
    min_rows = max(MIN_RESPELLED_ROWS, _MIN_RESPELLED_FRACTION * num_rows)
    return bool(is_frequent or counts.sum() >= min_rows)


def _keys(values: Array) -> list[Hashable]:
    """Return for each category a key that its other spellings share."""
    if values.dtype != object:
        # One file may hold 0.1 as a float32, and another as a float64.
        is_small = np.abs(values) < _MAX_FLOAT32_WITH_FRACTION
        rounded = np.where(is_small, values, 0).astype(np.float32)
        return list(np.where(is_small, rounded, values).tolist())
    texts = np.array([_POINT_ZERO_OF_EDGE.sub("", normalize_text(text)) for text in values], object)
    # "1", "01" and "1.0" are alike. "3.1" and "3.10" are not, since they may be versions.
    numbers = parse_numbers(texts)
    is_whole = (np.abs(numbers) < MAX_EXACT_INTEGER) & (numbers == np.trunc(numbers))
    texts[is_whole] = numbers[is_whole]
    return list(texts)


def describe_near_names(near: dict[str, str], limit: int) -> str:
    """Return a space and a sentence on the result of `near_names`, or "" if that is empty."""
    pairs = [_show_pair(given, known, " for ") for known, given in list(near.items())[:limit]]
    return f" The data has {', '.join(pairs)}: rename to match." if pairs else ""


def _show_pair(given: Any, known: Any, separator: str = " was ") -> str:
    """Show two values, with escapes if they would look the same."""
    appearances = {unicodedata.normalize("NFC", str(value)) for value in (given, known)}
    show = ascii if len(appearances) == 1 else repr
    return f"{show(given)}{separator}{show(known)}"
