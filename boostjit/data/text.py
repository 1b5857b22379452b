"""Recognising numbers and times that were left as text, with pandas' own parsers."""

import re
import unicodedata
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from boostjit._jit import Array
from boostjit._warn import warn

# A text column gets a warning if at least this fraction of it is numbers, or is times.
_NEARLY_ALL = 0.9
_MAX_VALUES_CHECKED = 2000  # of a column's distinct values
_NUM_PROBES = 6  # of the most frequent values, and again of evenly spaced ones
_DIGIT = re.compile(r"\d")
_MAX_LENGTH = 40  # only this many characters of a text are parsed
_NUM_EXAMPLES = 3  # in a message

# What a spreadsheet adds when it formats a number, and `pandas.to_numeric` doesn't accept.
_NUMBER_FORMATTING = re.compile(
    r"""
    [A-Z]{0,2}\$ | [¢-¥₠-⃀] | \b(USD|EUR|GBP|CHF|kr|zł)\b(?!-)  # currencies
    | [\s,'’] | \.(?=\d{3}(?!\d))                               # separators
    | (?<=\d)-$ | % | −                                         # signs
    """,
    re.VERBOSE,
)
# pandas 2 crashes on an exponent that overflows, which a hexadecimal hash may seem to have.
_HUGE_EXPONENT = re.compile(r"[eE]\s*[-+]?\d{4}")

# Spreadsheets write these, but pandas guesses no format with a two-digit year.
_SHORT_YEAR_FORMATS = ("%m/%d/%y", "%d/%m/%y", "%d-%b-%y", "%m/%d/%y %H:%M", "%d/%m/%y %H:%M")
# pandas guesses these, but they are as often plain numbers, or versions.
_AMBIGUOUS_FORMATS = ("%Y%m%d", "%m%d%Y", "%d%m%Y", "%Y%d%m", "%Y.%m.%d", "%Y.%d.%m")
_PLAUSIBLE_YEARS = (1800, 2200)  # anything else is more likely part of an identifier
_MAX_TIME_SLOTS = 48  # up to this many times of day do well as categories


def parse_numbers(texts: Array) -> Array:
    """Return the float that each string is to `pandas.to_numeric`, or else NaN."""
    safe = ["" if _HUGE_EXPONENT.search(text) else text[:_MAX_LENGTH] for text in texts]
    return np.asarray(pd.to_numeric(_printable(safe), errors="coerce"), np.float64)


def look_like_numbers(texts: Array) -> Array:
    """Return, for each string, whether it is a number such as "1,5", "$ 1,234" or "(15%)"."""
    bare = np.array([_without_formatting(text[:_MAX_LENGTH]) for text in texts], object)
    return np.asarray(np.isfinite(parse_numbers(bare)))


def _without_formatting(text: str) -> str:
    bare = _NUMBER_FORMATTING.sub("", unicodedata.normalize("NFKC", text))
    is_in_parentheses = bare.startswith("(") and bare.endswith(")")  # an accountant's minus
    return bare[1:-1] if is_in_parentheses else bare


def _printable(texts: list[str]) -> Array:
    """Blank the strings with NULs or lone surrogates, which pandas' parsers cut short or refuse."""
    return np.array([text if text.strip().isprintable() else "" for text in texts], object)


def warn_if_misread(name: str, values: Array, counts: Array) -> None:
    """Warn about a text column that was probably meant to hold times or numbers.

    `values` are its distinct values, and `counts` their numbers of rows.
    """
    checked = np.flatnonzero(counts)[:_MAX_VALUES_CHECKED]
    if values.dtype != object or len(checked) == 0:
        return
    values = values[checked]
    counts = counts[checked]

    def nearly_all(is_match: Array) -> bool:
        # Either fraction suffices: one word for "missing" may fill many rows, and a few typos may
        # be half of the distinct values.
        return bool(max(is_match.mean(), np.average(is_match, weights=counts)) >= _NEARLY_ALL)

    # A few values rule out most columns: the most frequent, and some from all over.
    most_frequent = np.argsort(-counts, kind="stable")[:_NUM_PROBES]
    evenly_spaced = np.linspace(0, len(values) - 1, _NUM_PROBES).astype(np.intp)
    probes = values[np.union1d(most_frequent, evenly_spaced)]
    if not any(map(_DIGIT.search, probes)):
        return

    is_time = _look_like_times(values, probes)
    if nearly_all(is_time):
        warn(
            f"Column {name!r} holds dates or times as text, such as {values[is_time][0]!r}, so it "
            "is read as categories: their order is lost, and new ones count as missing. Convert it "
            "with pandas.to_datetime, or give it the dtype 'category' if that is what it is."
        )
    elif look_like_numbers(probes).any() and nearly_all(look_like_numbers(values)):
        unparsable = values[np.isnan(parse_numbers(values))]
        if len(unparsable):
            problem = f"numbers, but holds text such as {_list_examples(unparsable)}"
        else:
            problem = f"numbers stored as text, such as {_list_examples(values)}"
        warn(
            f"Column {name!r} is nearly all {problem}, so it is read as categories. Convert it "
            "with pandas.to_numeric, or give it the dtype 'category' if that is what it is."
        )


def _list_examples(texts: Array) -> str:
    return ", ".join(map(repr, texts[:_NUM_EXAMPLES]))


def _look_like_times(values: Array, probes: Array) -> Array:
    """Return, for each of a column's distinct strings, whether it is a date or a time of day.

    The formats are guessed from `probes`, which are a few of them.
    """
    is_time = np.zeros(len(values), bool)
    if len(values) == 1:  # a constant says nothing, however it is read
        return is_time
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=__name__)  # pandas' doubts about our guesses
        formats = _candidate_formats(_trimmed(probes))
        if not formats:
            return is_time
        if len(values) > _MAX_TIME_SLOTS:
            formats |= {"%H:%M", "%H:%M:%S"}
        texts = _trimmed(values)
        for each in formats:
            is_time |= _parse_as_times(texts, each)
    return is_time


def _trimmed(texts: Array) -> Array:
    return _printable([text[:_MAX_LENGTH].strip() for text in texts])


def _candidate_formats(probes: Array) -> set[str]:
    """Return the formats of whole dates that these strings may have, or none if they aren't any."""
    formats: set[str] = set()
    for text in probes:
        try:
            pd.Timestamp(text)
            guesses = {guess_datetime_format(text, dayfirst=first) for first in (False, True)}
        except (ValueError, OverflowError, NotImplementedError):
            continue
        formats.update(_SHORT_YEAR_FORMATS)
        formats.update(each for each in guesses if each and "%Y" in each and "%d" in each)
    if any(each.startswith("%Y-%m-%d") for each in formats):
        formats.add("ISO8601")  # whose precision may differ from row to row
    return formats.difference(_AMBIGUOUS_FORMATS)


def _parse_as_times(texts: Array, time_format: str) -> Array:
    """Return, for each string, whether it is a time in this format."""
    years = pd.to_datetime(texts, format=time_format, errors="coerce", utc=True).year
    return np.asarray((years >= _PLAUSIBLE_YEARS[0]) & (years <= _PLAUSIBLE_YEARS[1]))
