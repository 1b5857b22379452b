"""The "derived" list of boostjit's model format, which holds the derived columns."""

import math
from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit.data.schema import Schema
from boostjit.encoding.derived import (
    OPERATORS,
    TIME_PARTS,
    Arithmetic,
    CategoryTerm,
    DerivedColumn,
    NumberTerm,
    Projection,
    RelativeToCategory,
    TimePart,
)
from boostjit.formats.checks import as_array, read_array, read_field, require

# Training never exceeds these limits. They bound the work of a prediction.
_MAX_COLUMNS = 256
_MAX_TERMS = 256
_MAX_FOLDS = 16


def derived_record(column: DerivedColumn) -> dict[str, Any]:
    """Return a derived column's JSON object."""
    if isinstance(column, Arithmetic):
        return {
            "kind": column.operator,
            "features": [column.first, column.second],
            "weight": column.weight,
        }
    if isinstance(column, TimePart):
        return {"kind": column.part, "features": [column.feature]}
    if isinstance(column, RelativeToCategory):
        return {
            "kind": "relative",
            "features": [column.number, column.category],
            "means": column.means,
            "mean": column.overall_mean,
        }
    return {
        "kind": "projection",
        "features": [term.feature for term in column.terms],
        "output": column.output,
        "shares": column.term_shares,
        "terms": list(map(_term_record, column.terms)),
    }


def _term_record(term: NumberTerm | CategoryTerm) -> dict[str, Any]:
    if isinstance(term, CategoryTerm):
        return {"by_level": term.coefficients}
    return {"low": term.low, "high": term.high, "mean": term.mean, "slope": term.coefficients}


def read_derived(records: list[Any], schema: Schema) -> tuple[DerivedColumn, ...]:
    """Read and validate the derived columns of a model with the features `schema`."""
    require(len(records) <= _MAX_COLUMNS, f"it has over {_MAX_COLUMNS} derived columns")
    return tuple(_read_column(record, schema) for record in records)


def _read_column(record: Any, schema: Schema) -> DerivedColumn:
    kind = read_field(record, "kind", str)
    features = read_array(record, "features", int).tolist()
    exist = all(0 <= feature < len(schema.features) for feature in features)
    are_distinct = len(set(features)) == len(features)
    require(exist and are_distinct, "a derived column's 'features' aren't the model's")
    are_categorical = [schema.features[feature].categorical for feature in features]

    if kind in OPERATORS:
        require(are_categorical == [False, False], "a derived column needs two numbers")
        return Arithmetic(kind, features[0], features[1], _read_number(record, "weight"))
    if kind in TIME_PARTS:
        require(are_categorical == [False], "a part of a time needs one time")
        return TimePart(features[0], kind)
    if kind == "relative":
        require(are_categorical == [False, True], "a derived column needs a number and a category")
        means = _finite(read_array(record, "means", float))
        return RelativeToCategory(features[0], features[1], means, _read_number(record, "mean"))
    require(kind == "projection", "a derived column's 'kind' is unknown")
    return _read_projection(record, features, are_categorical)


def _read_projection(record: Any, features: list[int], are_categorical: list[bool]) -> Projection:
    records = read_field(record, "terms", list)
    shares = _finite(read_array(record, "shares", float))
    require(len(features) <= _MAX_TERMS, f"a projection has over {_MAX_TERMS} features")
    lengths_match = 0 < len(features) == len(records) == len(shares)
    require(lengths_match, "a projection's lists differ in length")
    are_shares = ((shares >= 0) & (shares <= 1)).all() and abs(shares.sum() - 1) < 1e-9
    require(are_shares, "a projection's 'shares' don't add up to 1")
    terms = tuple(map(_read_term, records, features, are_categorical))
    num_folds, *others = {len(term.coefficients) for term in terms}
    require(not others, "a projection's terms differ in their folds")
    require(0 < num_folds <= _MAX_FOLDS, f"a projection must have from 1 to {_MAX_FOLDS} folds")
    return Projection(read_field(record, "output", int), terms, tuple(shares.tolist()))


def _read_term(record: Any, feature: int, is_categorical: bool) -> NumberTerm | CategoryTerm:
    if not is_categorical:
        low, high, mean = (_read_number(record, key) for key in ("low", "high", "mean"))
        require(low <= high, "a projection clips a number to an empty range")
        return NumberTerm(feature, low, high, mean, _finite(read_array(record, "slope", float)))
    folds = [as_array(each, "by_level", float) for each in read_field(record, "by_level", list)]
    require(len(set(map(len, folds))) == 1, "a projection's folds differ in their categories")
    return CategoryTerm(feature, _finite(np.array(folds)))


def _read_number(record: Any, key: str) -> float:
    number = float(read_field(record, key, int | float))
    require(math.isfinite(number), f"a derived column's {key!r} isn't finite")
    return number


def _finite(values: Array) -> Array:
    require(np.isfinite(values).all(), "a derived column holds a number that isn't finite")
    return values
