"""Inferring a table's schema: which features are categorical, and what their categories are.

In distributed training, `infer_schema` and `extend_schema` are collective operations, and return
the same schema on every worker.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from boostjit._jit import Array
from boostjit._parallel import SINGLE_WORKER, Communicator
from boostjit._warn import warn
from boostjit.data.category_source import describe_categories
from boostjit.data.columns import (
    Column,
    DictionaryColumn,
    as_text,
    factorize,
    holds_categories,
    holds_times,
    is_declared_categorical,
    look_like_numbers,
)
from boostjit.data.schema import Feature, Schema
from boostjit.data.table import Table
from boostjit.params import MAX_BINS

# A text column gets a warning if at least this fraction of it looks like numbers.
_MOSTLY_NUMBERS_FRACTION = 0.9
# How many of a text column's distinct values are checked for that.
_MAX_VALUES_CHECKED = 2000


def infer_schema(
    table: Table,
    names: tuple[str, ...],
    categorical: Iterable[int],
    min_category_rows: int,
    comm: Communicator = SINGLE_WORKER,
) -> Schema:
    """Return the schema of a training table whose features are called `names`.

    A feature is categorical if its column holds text or unordered categories, or if its position
    is in `categorical`. Categories with fewer than `min_category_rows` rows count as missing.
    """
    listed = set(categorical)
    has_categories, has_times = _find_column_kinds(table, names, comm)
    features = []
    for position, name in enumerate(names):
        is_listed = position in listed
        is_numeric = not has_categories[position]
        if is_numeric and not is_listed:
            features.append(Feature(name, is_time=has_times[position]))
            continue

        column = table.column(position)
        if isinstance(column, DictionaryColumn) and column.ordered and not is_listed:
            # An ordinal feature keeps all of its declared categories, in their declared order.
            _, categories = factorize(np.asarray(column.values), name)
            source = describe_categories(column, categories)
            features.append(Feature(name, categories=pd.unique(categories), source=source))
            continue

        codes, values = factorize(column, name)
        values, counts = _count_values(codes, values, comm)
        if not is_listed and not is_declared_categorical(column):
            _warn_if_mostly_numbers(name, values, counts)
        categories = _choose_categories(values, counts, min_category_rows)
        feature = Feature(name, categorical=True, categories=categories, from_numbers=is_numeric)
        features.append(
            feature if is_numeric else replace(feature, source=describe_categories(column, values))
        )
    return Schema(tuple(features), table.names)


def extend_schema(
    init_schema: Schema, table: Table, min_category_rows: int, comm: Communicator = SINGLE_WORKER
) -> Schema:
    """Return the schema for continued training on `table`, which is `init_schema` if that fits.

    New categories are appended after the known ones, so that existing trees keep their meaning.
    """
    table = init_schema.with_pandas_categories_coded(table)
    positions = init_schema.positions_in(table)
    features = list(init_schema.features)
    for index in init_schema.encoded:
        if features[index].categorical and features[index].categories is not None:
            column = table.column(positions[index])
            features[index] = _add_new_categories(features[index], column, min_category_rows, comm)
    if tuple(features) == init_schema.features:
        return init_schema
    return replace(init_schema, features=tuple(features))


def _add_new_categories(
    feature: Feature, column: Column, min_category_rows: int, comm: Communicator
) -> Feature:
    """Return `feature` with the column's new categories appended, up to `MAX_BINS` in all."""
    known = feature.categories
    assert known is not None
    codes, values = feature.factorize(column)
    values, counts = _count_values(codes, values, comm)
    found = _choose_categories(values, counts, min_category_rows)
    is_new = np.isnan(feature.encode(found))
    capacity = max(0, MAX_BINS - len(known))
    new = found[is_new][:capacity]
    if len(new) == 0:
        return feature
    # An empty array of known categories may have another dtype, which must not affect the new ones.
    return replace(feature, categories=np.concatenate([known, new]) if len(known) else new)


def _find_column_kinds(
    table: Table, names: tuple[str, ...], comm: Communicator
) -> tuple[list[bool], list[bool]]:
    """Return whether each column holds categories on any worker, and whether it holds times."""
    kinds = np.zeros((2, len(names)), bool)
    has_categories, has_times = kinds
    if table.is_frame:
        # Look at all rows, since the selected rows of a text column may all be missing.
        all_rows = replace(table, rows=None)
        for position, name in enumerate(names):
            column = all_rows.column(position)
            if holds_categories(column, name):
                has_categories[position] = True
            else:
                has_times[position] = holds_times(column)
    has_categories, has_times = np.any(comm.allgather(kinds), axis=0)
    return has_categories.tolist(), has_times.tolist()


def _count_values(codes: Array, values: Array, comm: Communicator) -> tuple[Array, Array]:
    """Return the values of a factorized column on all workers, and their numbers of rows.

    The workers' results are concatenated, so a value may be listed more than once.
    """
    # Shift the codes by one, to count the missing rows at index 0 and then drop them.
    shifted_codes = np.add(codes, 1, dtype=np.intp)
    counts = np.bincount(shifted_codes, minlength=len(values) + 1)[1:]

    all_values = []
    all_counts = []
    for worker_values, worker_counts in comm.allgather((values, counts)):
        if len(worker_values):
            all_values.append(worker_values)
            all_counts.append(worker_counts)
    if not all_values:
        return values, counts
    if len(all_values) == 1:
        return all_values[0], all_counts[0]
    if any(part.dtype == object for part in all_values):
        # A column that mixes numbers with text may hold only numbers on some workers.
        all_values = [as_text(part) for part in all_values]
    return np.concatenate(all_values), np.concatenate(all_counts)


def _choose_categories(values: Array, counts: Array, min_category_rows: int) -> Array:
    """Return the sorted distinct values that have enough rows: the `MAX_BINS` most frequent."""
    codes, categories = pd.factorize(values)
    counts = np.bincount(codes, weights=counts, minlength=len(categories))
    has_enough_rows = counts >= min_category_rows
    categories = categories[has_enough_rows]
    counts = counts[has_enough_rows]
    # Sort by value, so that the model doesn't depend on the order of declaration or of the rows.
    by_value = np.argsort(categories)
    most_frequent = np.argsort(-counts[by_value], kind="stable")[:MAX_BINS]
    return np.asarray(categories[by_value[np.sort(most_frequent)]])


def _warn_if_mostly_numbers(name: str, values: Array, counts: Array) -> None:
    """Warn about a text column that was probably meant to be numeric."""
    checked = np.flatnonzero(counts)[:_MAX_VALUES_CHECKED]
    if values.dtype != object or len(checked) == 0:
        return
    values = values[checked]
    counts = counts[checked]
    is_number = look_like_numbers(values)
    # Either fraction suffices: one word for "missing" may fill many rows, and a few typos may be
    # half of the distinct values.
    fraction_of_values = is_number.mean()
    fraction_of_rows = counts[is_number].sum() / counts.sum()
    if max(fraction_of_values, fraction_of_rows) >= _MOSTLY_NUMBERS_FRACTION:
        unparsable = values[pd.isna(pd.to_numeric(values, errors="coerce"))]
        examples = unparsable if len(unparsable) else values
        listed = ", ".join(map(repr, examples[:3]))
        warn(
            f"Column {name!r} is nearly all numbers, but holds text such as {listed}, so it is "
            "read as categories. Convert it with pandas.to_numeric, or give it the dtype "
            "'category' if that is what it is."
        )
