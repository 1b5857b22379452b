"""One feature of a model, and the encoding of a column's values as the numbers that trees see."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from boostjit._cached import cached_property
from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit._warn import warn
from boostjit.data.category_source import CategorySource
from boostjit.data.columns import (
    MAX_EXACT_INTEGER,
    TIME_KINDS,
    Column,
    DictionaryColumn,
    as_numbers,
    as_text,
    count_rows,
    factorize,
    find_distinct,
    holds_times,
    recode,
)
from boostjit.data.spelling import (
    MIN_RESPELLED_ROWS,
    CategorySpellings,
    are_more_than_typos,
    warn_if_read_as_missing,
)
from boostjit.data.text import look_like_numbers

# LightGBM reads every number of at most this magnitude as 0.
LIGHTGBM_ZERO = float(np.float32(1e-35))

# Up to this many rows, looking up each one is faster than factorizing the column.
_MAX_DIRECT_LOOKUPS = 8
_MAX_VALUES_CHECKED = 2000  # of a column's distinct values, to choose the words of an error
_MISSING = np.array([np.nan], np.float32)
_BOOLEAN_WORDS = ("True", "False")
_CURE_FOR_EMPTY = "the model doesn't use it: fill it with NaN, or train anew on rows that have it."
_CURE_FOR_TEXT = "with pandas.to_numeric, or with Series.map for words such as 'True'"


@dataclass(frozen=True, eq=False)
class Feature:
    """One feature, and how a column's values are encoded as the numbers that trees see.

    If the feature has `categories`, a value is encoded as its position among them, its *category
    code*, and any other value is missing. A feature that has categories but isn't `categorical`
    is ordinal: its codes are split like numbers.
    """

    name: str  # the name that the model shows and saves
    categorical: bool = False  # whether splits are on sets of categories
    categories: Array | None = None  # (categories,) int64, float64 or strings; None if numeric
    # Whether the categories came from a numeric column, which LightGBM would use unencoded.
    from_numbers: bool = False
    # Whether the column held times. They are read as seconds, so a plain number would be ambiguous.
    is_time: bool = False
    # Whether 0 counts as missing.
    zero_is_missing: bool = False
    # Whether categories are truncated, so that 1.5 is category 1. Only in a model from LightGBM.
    drops_fractions: bool = False
    # How the training table held the categories. A model file doesn't record it.
    source: CategorySource | None = None
    # Whether a numeric column had only missing values. None if unknown, as in a model file.
    was_empty: bool | None = None
    # A category such as "NA", if the column had one and no missing values. Not in a model file.
    missing_word: str | None = None
    # Whether a missing value is read as 0. Only while binning, and never in a model.
    missing_is_zero: bool = False

    @property
    def needs_encoding(self) -> bool:
        """Whether even a column of plain numbers must go through `encode`."""
        changes_missing = self.zero_is_missing or self.missing_is_zero
        return self.categories is not None or changes_missing or self.is_time

    def encode(self, column: Column, *, check: bool = True) -> Array:
        """Return the numbers that trees see for a column's values, with NaN for missing ones.

        `check` asks for a warning if categories seem to be misread.
        """
        if self.categories is not None:
            values = self._encode_categories(column, check)
        else:
            values = self._encode_numbers(column)
        return self.fill_missing(values)

    def fill_missing(self, values: Array) -> Array:
        """Return encoded values with 0 in place of NaN, if `missing_is_zero` asks for that."""
        return np.where(np.isnan(values), 0.0, values) if self.missing_is_zero else values

    def _encode_numbers(self, column: Column) -> Array:
        values = as_numbers(column, self.name)
        if values is None:
            raise self._text_error(column)
        if holds_times(column) != self.is_time and not np.isnan(values).all():
            raise self._wrong_kind_error("numbers" if self.is_time else "times")
        if self.zero_is_missing:
            return np.where((values >= -LIGHTGBM_ZERO) & (values <= LIGHTGBM_ZERO), np.nan, values)
        return values

    def factorize(self, column: Column) -> tuple[Array, Array]:
        """Factorize a column into `(codes, values)`, with values comparable to `categories`.

        The codes are positions in `values`, as in `columns.factorize`. Raise ValueError if the
        column holds another kind of value than it did in training.
        """
        categories = self.categories
        assert categories is not None
        codes, values = factorize(column, self.name)
        if self.drops_fractions and values.dtype.kind == "f":
            values = np.trunc(values)
        if values.dtype == categories.dtype or len(categories) == 0:
            return codes, values

        values_are_numbers = values.dtype != object
        if values_are_numbers and categories.dtype.kind == "f":
            return codes, values.astype(np.float64)  # rounded as the categories were
        if values_are_numbers and categories.dtype != object:
            self._check_exact_as_integers(values)
            return codes, values

        # From here on, one side is text and the other is numbers.
        is_all_missing = codes.max(initial=-1) < 0
        if is_all_missing:
            return codes, categories[:0]
        # The training column may have mixed text with numbers or booleans, and these lack text.
        original = _stored_values(column)
        if values_are_numbers and original.dtype == object and self._may_be_mixed:
            return _factorize_as_text(column)
        row = int(np.argmax(codes >= 0))
        is_boolean = original.dtype.kind == "b"
        example = bool(column[row]) if is_boolean else values.tolist()[codes[row]]
        raise InputError(
            f"Column {self.name!r} had categories like {categories[:1].tolist()[0]!r} in "
            f"training, but has ones like {example!r} here. Categories are matched by value, so "
            "give it the same kind of values, for example with the argument dtype of read_csv."
        )

    def look_up(self, values: Array) -> Array:
        """Return the category code of each value from `factorize` as a float32, or else NaN."""
        return np.array([self._code.get(value, np.nan) for value in values.tolist()], np.float32)

    def match(self, column: Column, codes: Array, values: Array) -> Array:
        """Return `look_up(values)`, and warn if the factorized column seems to be misread."""
        found = self.look_up(values)
        if len(codes) >= MIN_RESPELLED_ROWS:
            if self.missing_word is not None:
                warn_if_read_as_missing(self.name, self.missing_word, codes, values)
            if np.isnan(found).any():
                self._check_unknown(column, codes, values, np.isnan(found))
        return found

    def _check_unknown(
        self, column: Column, codes: Array, values: Array, is_unknown: Array
    ) -> None:
        """Warn if the values that aren't categories seem to be meant as some that are."""
        assert self.categories is not None
        if self.categories.dtype.kind == "i":  # an integer has only one spelling
            return
        counts = count_rows(codes, len(values))
        is_unknown = is_unknown & (counts > 0)
        if not are_more_than_typos(counts[is_unknown], len(codes)):
            return
        if self.categorical or not isinstance(_stored_values(column), pd.IntervalIndex):
            self._spellings.warn_if_respelled(values[is_unknown], counts[is_unknown], len(codes))
        elif counts[is_unknown].sum() > len(codes) / 2:
            warn(
                f"Column {self.name!r} has other intervals than in training, so the model takes "
                "them for missing values. Give pandas.cut the same edges as in training.",
                example=f"For example, {values[is_unknown][0]} is new.",
            )

    def _encode_categories(self, column: Column, check: bool) -> Array:
        """Return each row's category code as a float32, or NaN if it has no known category."""
        if len(column) <= _MAX_DIRECT_LOOKUPS:
            encoded = self._look_up_directly(column)
            if encoded is not None:
                return encoded
        codes, values = self.factorize(column)
        found = self.match(column, codes, values) if check else self.look_up(values)
        return np.concatenate([found, _MISSING]).take(codes)  # the code -1 selects the last

    def _look_up_directly(self, column: Column) -> Array | None:
        """Return the category codes if every value is a category as it stands, or else None."""
        if isinstance(column, np.ndarray) and column.dtype.kind in TIME_KINDS:
            return None  # times must be converted to seconds first
        try:
            return np.array([self._code[column[row]] for row in range(len(column))], np.float32)
        except (KeyError, TypeError):
            return None

    @cached_property
    def _code(self) -> dict[Any, int]:
        """The code of each category."""
        assert self.categories is not None
        return {category: code for code, category in enumerate(self.categories.tolist())}

    @cached_property
    def _spellings(self) -> CategorySpellings:
        assert self.categories is not None
        return CategorySpellings(self.name, self.categories)

    @cached_property
    def _may_be_mixed(self) -> bool:
        """Whether some of the categories, which are text, may have been numbers or booleans."""
        assert self.categories is not None
        has_booleans = any(word in self._code for word in _BOOLEAN_WORDS)
        return has_booleans or bool(look_like_numbers(self.categories).any())

    def _check_exact_as_integers(self, values: Array) -> None:
        if (np.abs(values[np.isfinite(values)]) > MAX_EXACT_INTEGER).any():
            raise InputError(
                f"Column {self.name!r} had integers as categories in training, but has floats "
                "here that are too large to be exact. Use a nullable dtype such as 'Int64'."
            )

    def _text_error(self, column: Column) -> ValueError:
        """Return the error for a column that holds text, although the feature has no categories."""
        codes, values = factorize(column, self.name)
        texts = as_text(values[count_rows(codes, len(values)) > 0][:_MAX_VALUES_CHECKED])
        is_number = look_like_numbers(texts)
        found = f"text such as {texts[np.argmin(is_number)]!r}"
        if self.was_empty is not None or self.is_time or is_number.any():
            return self._wrong_kind_error(found)
        return InputError(
            f"Column {self.name!r} was empty or numeric in training, but holds {found} here. If it "
            f"was empty, {_CURE_FOR_EMPTY} Otherwise convert it {_CURE_FOR_TEXT}."
        )

    def _wrong_kind_error(self, found: str) -> ValueError:
        """Return the error for a column that holds `found`: text, "numbers" or "times"."""
        if self.was_empty:
            return InputError(
                f"Column {self.name!r} was empty in training, but holds {found} here. Since it was "
                f"empty, {_CURE_FOR_EMPTY}"
            )
        expected = "times" if self.is_time else "numbers"
        if self.is_time:
            cure = "with pandas.to_datetime or pandas.to_timedelta, and pass it in a DataFrame"
        elif found == "times":
            cure = "to numbers in the same unit"
        else:
            cure = _CURE_FOR_TEXT
        return InputError(
            f"Column {self.name!r} held {expected} in training, but holds {found} here. "
            f"Convert it {cure}."
        )


def _stored_values(column: Column) -> Any:
    return column.values if isinstance(column, DictionaryColumn) else column


def _factorize_as_text(column: Column) -> tuple[Array, Array]:
    """Factorize a column of Python objects by their text, in which True is "True" and not "1"."""
    codes, values = find_distinct(np.asarray(_stored_values(column)))
    if isinstance(column, DictionaryColumn):
        codes = recode(column.codes, codes)
    return codes, as_text(values)
