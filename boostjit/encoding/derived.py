"""Derived columns: what `preset="best"` computes from the user's features, for trees to split on.

Each kind is plain data with one formula. The formula is written with arithmetic operators and a few
`Operations`, so that the same code computes arrays here and builds the nodes of an ONNX graph.

A formula's inputs are the values that trees would see: numbers, times as seconds, and categories as
their positions, with NaN for a missing value or an unseen category.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, ClassVar, NamedTuple, Protocol, TypeAlias

import numpy as np

from boostjit._jit import Array

# The two groups of derived columns. A member of the preset's average may use either, or both.
FORMULAS = "formulas"
PROJECTIONS = "projections"
ALL_GROUPS = frozenset({FORMULAS, PROJECTIONS})

OPERATORS = ("+", "*", "/")
TIME_PARTS = ("hour", "weekday", "day", "month")

_SECONDS_PER_DAY = 86400.0

Value: TypeAlias = Any  # one float for each row: an array, or a tensor of a graph
ValueOf: TypeAlias = Callable[[int], Value]  # gives a feature's values by its index


class Operations(Protocol):
    """What a formula needs besides arithmetic operators."""

    def floor(self, value: Value) -> Value: ...

    def clip(self, value: Value, low: float, high: float, if_missing: float) -> Value: ...

    def look_up(self, table: Array, position: Value, if_missing: float) -> Value:
        """Return `table[position]`. A position beyond the table counts as missing."""

    def finite_or_missing(self, value: Value) -> Value: ...


class _ArrayOperations:
    def floor(self, value: Array) -> Array:
        return np.asarray(np.floor(value))

    def clip(self, value: Array, low: float, high: float, if_missing: float) -> Array:
        return np.where(np.isnan(value), if_missing, np.minimum(np.maximum(value, low), high))

    def look_up(self, table: Array, position: Array, if_missing: float) -> Array:
        return np.asarray(
            np.append(table, if_missing)[np.fmin(position, len(table)).astype(np.intp)]
        )

    def finite_or_missing(self, value: Array) -> Array:
        return np.where(np.isfinite(value), value, np.nan)


ARRAYS = _ArrayOperations()


@dataclass(frozen=True)
class Arithmetic:
    """`first + weight × second`, a product or a ratio. It is missing unless it is finite."""

    operator: str  # one of OPERATORS
    first: int
    second: int
    weight: float = 1.0  # only of a sum; −1 makes it a difference

    group: ClassVar[str] = FORMULAS

    @property
    def shares(self) -> dict[int, float]:
        """Each source feature's share of the column's importance and contributions."""
        return {self.first: 0.5, self.second: 0.5}

    def describe(self, names: Sequence[str]) -> str:
        sign = {"+": "+" if self.weight > 0 else "−", "*": "×", "/": "÷"}[self.operator]
        factor = "" if abs(self.weight) == 1 else f"{abs(self.weight):.3g} × "
        return f"{names[self.first]} {sign} {factor}{names[self.second]}"

    def compute(self, value_of: ValueOf, operations: Operations) -> Value:
        first = value_of(self.first)
        second = value_of(self.second)
        if self.operator == "+":
            return operations.finite_or_missing(first + second * self.weight)
        return operations.finite_or_missing(
            first * second if self.operator == "*" else first / second
        )


@dataclass(frozen=True, eq=False)
class RelativeToCategory:
    """A number minus its mean in the row's category. No label goes into that mean."""

    number: int
    category: int
    means: Array  # (categories,) float64
    overall_mean: float  # for a missing or unseen category

    group: ClassVar[str] = FORMULAS

    @property
    def shares(self) -> dict[int, float]:
        return {self.number: 0.5, self.category: 0.5}

    def describe(self, names: Sequence[str]) -> str:
        return f"{names[self.number]} − its mean by {names[self.category]}"

    def compute(self, value_of: ValueOf, operations: Operations) -> Value:
        means = operations.look_up(self.means, value_of(self.category), self.overall_mean)
        return value_of(self.number) - means


@dataclass(frozen=True)
class TimePart:
    """The hour of the day with its fraction, the weekday from Monday = 0, the day or the month."""

    feature: int
    part: str  # one of TIME_PARTS

    group: ClassVar[str] = FORMULAS

    @property
    def shares(self) -> dict[int, float]:
        return {self.feature: 1.0}

    def describe(self, names: Sequence[str]) -> str:
        return f"{self.part} of {names[self.feature]}"

    def compute(self, value_of: ValueOf, operations: Operations) -> Value:
        floor = operations.floor
        seconds = value_of(self.feature)
        days = floor(seconds / _SECONDS_PER_DAY)
        if self.part == "hour":
            return (seconds - days * _SECONDS_PER_DAY) / 3600.0
        if self.part == "weekday":  # 1 January 1970 was a Thursday
            return days + 3.0 - floor((days + 3.0) / 7.0) * 7.0

        # Count from 1 March of the year 0, so that a leap day ends its year, and its century.
        days = days + 719468.0
        days = days - floor(floor((days * 4.0 + 3.0) / 146097.0) * 146097.0 / 4.0)
        days = days - floor(floor((days * 4.0 + 3.0) / 1461.0) * 1461.0 / 4.0)
        months = floor((days * 5.0 + 2.0) / 153.0)  # five months from March on have 153 days
        if self.part == "day":
            return days - floor((months * 153.0 + 2.0) / 5.0) + 1.0
        return months + 3.0 - floor(months / 10.0) * 12.0


class NumberTerm(NamedTuple):
    """A number in a projection: it is clipped, and its mean stands in for a missing one."""

    feature: int
    low: float
    high: float
    mean: float
    coefficients: Array  # (folds,) float64


class CategoryTerm(NamedTuple):
    """A category in a projection. A missing or unseen one adds nothing."""

    feature: int
    coefficients: Array  # (folds, categories) float64


@dataclass(frozen=True, eq=False)
class Projection:
    """A linear model of one output's gradients. It was fitted once without each fold of the rows.

    New rows get the mean of those fits. Training rows get the fit that lacked them, so that their
    own labels don't leak.
    """

    output: int
    terms: tuple[NumberTerm | CategoryTerm, ...]
    term_shares: tuple[float, ...]  # proportional to each term's variance in training

    group: ClassVar[str] = PROJECTIONS

    @property
    def shares(self) -> dict[int, float]:
        return {
            term.feature: share for term, share in zip(self.terms, self.term_shares, strict=True)
        }

    def describe(self, names: Sequence[str]) -> str:
        number = f" {self.output}" if self.output else ""
        return f"linear projection{number} of {len(self.terms)} features"

    def compute(self, value_of: ValueOf, operations: Operations) -> Value:
        return self._sum(value_of, operations, lambda coefficients: coefficients.mean(axis=0))

    def compute_out_of_fold(self, value_of: ValueOf) -> Array:
        """Return the column for training rows."""
        num_folds = len(self.terms[0].coefficients)
        folds = fold_of_rows([value_of(term.feature) for term in self.terms], num_folds)
        column = np.empty(len(folds))
        for fold in range(num_folds):
            rows = np.flatnonzero(folds == fold)
            column[rows] = self._compute_without_fold(value_of, fold, rows)
        return column

    def _compute_without_fold(self, value_of: ValueOf, fold: int, rows: Array) -> Value:
        """Return the column for some rows, from the fit that lacked `fold`."""
        return self._sum(lambda feature: value_of(feature)[rows], ARRAYS, itemgetter(fold))

    def _sum(
        self, value_of: ValueOf, operations: Operations, select: Callable[[Array], Any]
    ) -> Value:
        """Add up the terms. `select` reduces a term's coefficients by fold to those to use."""
        total = None
        for term in self.terms:
            value = value_of(term.feature)
            if isinstance(term, CategoryTerm):
                part = operations.look_up(select(term.coefficients), value, 0.0)
            else:
                centred = operations.clip(value, term.low, term.high, term.mean) - term.mean
                part = centred * float(select(term.coefficients))
            total = part if total is None else total + part
        return total


DerivedColumn: TypeAlias = Arithmetic | RelativeToCategory | TimePart | Projection


def fold_of_rows(columns: Sequence[Array], num_folds: int) -> Array:
    """Return a fold for each row that depends on its values alone.

    A row then has the same fold in any training set, in any order, and beside its own copies.
    """
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes += (np.nan_to_num(column, nan=np.pi) + 0.0).view(np.uint64)  # + 0.0 turns −0 into 0
        hashes ^= hashes >> np.uint64(32)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
    return np.asarray((hashes >> np.uint64(40)) % np.uint64(num_folds), np.intp)
