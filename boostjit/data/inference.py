"""Finding a table's schema: which columns are categories, and with which levels."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from boostjit._jit import Array
from boostjit._parallel import SINGLE_WORKER, Communicator
from boostjit._warn import warn
from boostjit.data.columns import (
    Coded,
    Column,
    are_written_numbers,
    as_text,
    factorize,
    holds_categories,
    holds_times,
    is_declared_categorical,
)
from boostjit.data.schema import Feature, Schema
from boostjit.data.table import Table
from boostjit.params import MAX_BINS


def infer_schema(
    table: Table,
    names: tuple[str, ...],
    categorical: Iterable[int],
    min_category_rows: int,
    comm: Communicator = SINGLE_WORKER,
) -> Schema:
    """Text and unordered categories are categorical, and so is every position in `categorical`."""
    declared, is_frame = set(categorical), table.is_frame
    whole = replace(table, rows=None)  # the chosen rows of a text column may all be missing
    kinds = [_kind(whole.column(p), n) if is_frame else (False, False) for p, n in enumerate(names)]
    holds, times = np.any(comm.allgather(kinds), axis=0).T.tolist()
    features = []
    for position, name in enumerate(names):
        from_numbers = not holds[position]
        if from_numbers and position not in declared:
            features.append(Feature(name, is_time=times[position]))
            continue
        column = table.column(position)
        if isinstance(column, Coded) and column.ordered and position not in declared:
            _, categories = factorize(np.asarray(column.values), name)
            features.append(Feature(name, categories=pd.unique(categories)))
            continue
        values, counts = _count(*factorize(column, name), comm)
        if position not in declared and not is_declared_categorical(column):
            _warn_if_nearly_numbers(name, values, counts)
        categories = _choose_levels(values, counts, min_category_rows)
        features.append(Feature(name, True, categories, from_numbers))
    return Schema(tuple(features), table.names)


def _kind(column: Column, name: str) -> tuple[bool, bool]:
    """Return whether it holds categories, and whether it holds times."""
    return (True, False) if holds_categories(column, name) else (False, holds_times(column))


def _count(positions: Array, values: Array, comm: Communicator) -> tuple[Array, Array]:
    """Return the values on all machines, each as often as it is listed, and their counts."""
    counts = np.bincount(np.add(positions, 1, dtype=np.intp), minlength=len(values) + 1)[1:]
    parts = [part for part in comm.allgather((values, counts)) if len(part[0])]
    if len(parts) <= 1:
        return parts[0] if parts else (values, counts)
    lists, tallies = zip(*parts, strict=True)
    if any(each.dtype == object for each in lists):
        lists = tuple(map(as_text, lists))
    return np.concatenate(lists), np.concatenate(tallies)


def _choose_levels(values: Array, counts: Array, min_category_rows: int) -> Array:
    merged, categories = pd.factorize(values)
    counts = np.bincount(merged, counts, len(categories))
    categories, counts = (
        categories[counts >= min_category_rows],
        counts[counts >= min_category_rows],
    )
    # Sorted by value, so that the model doesn't depend on the order they were declared or met in.
    order = np.argsort(categories)
    most_frequent = np.argsort(-counts[order], kind="stable")[:MAX_BINS]
    return np.asarray(categories[order[np.sort(most_frequent)]])


def _warn_if_nearly_numbers(name: str, values: Array, counts: Array) -> None:
    sample = np.flatnonzero(counts)[:2000]
    if values.dtype != object or not len(sample):
        return
    values, counts = values[sample], counts[sample]
    is_number = are_written_numbers(values)
    # One word for "missing" may fill many rows, and a few typos may be half of the values.
    if max(is_number.mean(), counts[is_number].sum() / counts.sum()) >= 0.9:
        odd = values[pd.isna(pd.to_numeric(values, errors="coerce"))]
        examples = ", ".join(map(repr, (odd if len(odd) else values)[:3]))
        warn(
            f"Column {name!r} is nearly all numbers, but holds text such as {examples}, so it is "
            "read as categories. Convert it with pandas.to_numeric, or give it the dtype "
            "'category' if that is what it is."
        )


def extend_schema(
    known: Schema, table: Table, min_category_rows: int, comm: Communicator = SINGLE_WORKER
) -> Schema:
    """Append the levels that are new in `table`, so that old trees keep their meaning."""
    table = known.with_pandas_categories_coded(table)
    columns = known.locate(table) or range(len(known.features))
    features = list(known.features)
    for f in known.encoded:
        old = features[f]
        if old.categorical and old.categories is not None:
            positions, values = old.factorize(table.column(columns[f]))
            met = _choose_levels(*_count(positions, values, comm), min_category_rows)
            new = met[np.isnan(old.encode(met))][: max(0, MAX_BINS - len(old.categories))]
            if len(new):
                categories = np.concatenate([old.categories, new]) if len(old.categories) else new
                features[f] = replace(old, categories=categories)
    return known if tuple(features) == known.features else replace(known, features=tuple(features))
