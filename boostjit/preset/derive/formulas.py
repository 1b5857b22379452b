"""The candidates among formulas: arithmetic, numbers relative to a category, and parts of times."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from boostjit._jit import Array
from boostjit.data.schema import Schema
from boostjit.encoding.derived import (
    TIME_PARTS,
    Arithmetic,
    DerivedColumn,
    Projection,
    RelativeToCategory,
    TimePart,
    ValueOf,
)

_PAIRED_NUMBERS = 10
_FROM_PROJECTIONS = 3  # further numbers, which matter to a linear model
_CORRELATED_PAIRS = 10
_MIN_CORRELATION = 0.8
_ROWS_FOR_CORRELATIONS = 4000
_RELATIVE_NUMBERS = 6
_CATEGORIES = 4
_MAX_CATEGORIES = 10_000
_PRIOR_ROWS = 2.0  # average rows that are added to each category
_TIMES = 4
# Numbers whose standard deviations are within this ratio may have one unit, and aren't rescaled.
_SAME_UNIT_RATIO = 10.0


def propose_formulas(
    schema: Schema, features: list[int], value_of: ValueOf, projections: list[Projection]
) -> list[DerivedColumn]:
    """Return formulas of some `features`, which are in order of falling importance."""
    categories = [each for each in features if schema.features[each].categorical]
    with np.errstate(all="ignore"):
        stds = {each: _std(value_of(each)) for each in features if each not in categories}
        numbers = [each for each, std in stds.items() if 0 < std < np.inf]
        pairs = [
            *combinations(_numbers_to_pair(numbers, projections), 2),
            *_correlated_pairs(numbers, value_of),
        ]
        times = [each for each in stds if schema.features[each].is_time]
        plain = [each for each in numbers if each not in times]
        formulas: list[DerivedColumn] = [
            TimePart(feature, part) for feature in times[:_TIMES] for part in TIME_PARTS
        ]
        for first, second in dict.fromkeys(pairs):
            if first in times and second in times:
                formulas.append(Arithmetic("+", first, second, -1.0))
            elif first in plain and second in plain:
                formulas += _arithmetic(first, second, stds[first] / stds[second])
        for category in categories[:_CATEGORIES]:
            formulas += _relative_numbers(numbers[:_RELATIVE_NUMBERS], category, value_of)
    return formulas


def _std(values: Array) -> float:
    """Return the standard deviation, or 0 if there are under three distinct finite values."""
    values = values[np.isfinite(values)]
    if not len(values) or not ((values > values.min()) & (values < values.max())).any():
        return 0.0
    return float(values.std())


def _numbers_to_pair(numbers: list[int], projections: list[Projection]) -> list[int]:
    chosen = set(numbers[:_PAIRED_NUMBERS])
    if projections:
        shares = projections[0].shares
        chosen.update(sorted(numbers, key=lambda each: -shares.get(each, 0))[:_FROM_PROJECTIONS])
    return [each for each in numbers if each in chosen]


def _correlated_pairs(numbers: list[int], value_of: ValueOf) -> list[tuple[int, int]]:
    """Return the most alike pairs. Trees may see nothing in either number, only in their gap."""
    if len(numbers) < 2:
        return []
    stride = 1 + len(value_of(numbers[0])) // _ROWS_FOR_CORRELATIONS
    block = np.ma.masked_invalid([value_of(each)[::stride] for each in numbers])
    centred = (block - block.mean(axis=1, keepdims=True)).filled(0.0)
    strengths = np.triu(np.nan_to_num(np.abs(np.corrcoef(centred))), 1).round(6)
    strongest = np.argsort(-strengths, axis=None, kind="stable")[:_CORRELATED_PAIRS]
    pairs = zip(*np.unravel_index(strongest, strengths.shape), strict=True)
    return [(numbers[i], numbers[j]) for i, j in pairs if strengths[i, j] > _MIN_CORRELATION]


def _arithmetic(first: int, second: int, std_ratio: float) -> Iterator[Arithmetic]:
    has_one_unit = 1 / _SAME_UNIT_RATIO < std_ratio < _SAME_UNIT_RATIO
    weight = 1.0 if has_one_unit else float(f"{std_ratio:.2g}")
    if 0 < weight < np.inf:
        yield Arithmetic("+", first, second, weight)
        yield Arithmetic("+", first, second, -weight)
    yield Arithmetic("*", first, second)
    yield Arithmetic("/", first, second)


def _relative_numbers(
    numbers: list[int], category: int, value_of: ValueOf
) -> Iterator[RelativeToCategory]:
    positions = value_of(category)
    if not 0 < np.fmax.reduce(positions) < _MAX_CATEGORIES:
        return
    for number in numbers:
        values = value_of(number)
        is_finite = np.isfinite(values)
        overall_mean = float(values[is_finite].mean())
        rows = is_finite & ~np.isnan(positions)
        codes = positions[rows].astype(np.intp)
        shifts = np.bincount(codes, values[rows] - overall_mean) / (
            np.bincount(codes) + _PRIOR_ROWS
        )
        yield RelativeToCategory(number, category, overall_mean + shifts, overall_mean)
