"""Reading Arrow's tables and arrays. Whoever passes one has imported pyarrow already."""

import functools
import graphlib
import json
import sys
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from boostjit.data.columns import Column, DictionaryColumn, recode


def set_index_aside(table: Any) -> tuple[Any, list[str]]:
    """Return a table with any unnamed pandas index as its last columns, and the others' names.

    The index stays in the table, since a model may have been trained with it as a feature.
    """
    names = table.schema.names
    if "__" not in "".join(names):  # pandas and Dask put such an index under a name like __this__
        return table, names
    index = [name for name in index_names(table) if name.startswith("__") and name in names]
    others = [name for name in names if name not in index]
    if others + index != names:
        table = table.select(sorted(range(len(names)), key=lambda at: names[at] in index))
    return table, others


def index_names(table: Any) -> tuple[str, ...]:
    """Return the names of the columns that pandas wrote from a DataFrame's index."""
    return _parse_index_names((table.schema.metadata or {}).get(b"pandas", b"{}"))


@functools.lru_cache(maxsize=8)  # parsing would slow the prediction of a row
def _parse_index_names(pandas_metadata: bytes) -> tuple[str, ...]:
    try:
        levels = json.loads(pandas_metadata).get("index_columns") or ()
    except (ValueError, AttributeError):  # some other program wrote it
        return ()
    return tuple(level for level in levels if isinstance(level, str))  # a range has no column


def from_arrow(array: Any) -> Column:
    """Convert an Arrow Array or ChunkedArray to a `Column`."""
    types = sys.modules["pyarrow"].types
    dtype = array.type
    if len(array) == 0:  # Arrow can't combine an empty list of chunks
        return np.empty(0)
    if types.is_string_view(dtype):  # few of Arrow's functions accept string views
        return from_arrow(array.cast("large_string"))
    if types.is_dictionary(dtype):
        return _from_dictionary(array, declared=True)
    if types.is_string(dtype) or types.is_large_string(dtype):
        return _from_dictionary(array.dictionary_encode(), declared=False)
    if types.is_time64(dtype):  # Python's times have no nanoseconds
        array = array.cast("time64[us]", safe=False)
    elif array.null_count and types.is_boolean(dtype):
        array = array.cast("float32")
    elif array.null_count and types.is_integer(dtype):
        return pd.arrays.IntegerArray(np.asarray(array.fill_null(0)), np.asarray(array.is_null()))
    return array.to_numpy(zero_copy_only=False)


def _from_dictionary(array: Any, declared: bool) -> DictionaryColumn:
    if isinstance(array, sys.modules["pyarrow"].ChunkedArray):
        first = array.chunk(0)
        if array.num_chunks == 1:
            array = first
        elif not declared:  # `dictionary_encode` gave all chunks one dictionary
            array = array.combine_chunks()
        else:
            return _join_chunks(array.chunks)
    return DictionaryColumn(
        codes=array.indices.cast("int32").fill_null(-1).to_numpy(),
        values=array.dictionary.to_numpy(zero_copy_only=False),
        declared=declared,
        ordered=array.type.ordered,
    )


def _join_chunks(chunks: list[Any]) -> DictionaryColumn:
    """Join chunks that may each have their own dictionary, as those from several files do.

    Arrow's own `combine_chunks` ignores their order, and fails if the indices' type is too narrow
    for the joined dictionary.
    """
    dictionaries: list[Any] = []  # of each run of chunks that share one
    start = 0  # of the last of those, among the values of all
    codes = []
    for chunk in chunks:
        if not dictionaries or not chunk.dictionary.equals(dictionaries[-1]):
            start += len(dictionaries[-1]) if dictionaries else 0
            dictionaries.append(chunk.dictionary)
        indices = chunk.indices.cast("int32").fill_null(-1).to_numpy()
        codes.append(np.where(indices < 0, -1, indices + start))
    parts = [each.to_numpy(zero_copy_only=False) for each in dictionaries]
    column = DictionaryColumn(np.concatenate(codes), np.concatenate(parts))
    column.ordered = chunks[0].type.ordered
    if column.ordered and len(parts) > 1:
        _sort_dictionary(column, [len(part) for part in parts])
    return column


def _sort_dictionary(column: DictionaryColumn, sizes: list[int]) -> None:
    """Merge a column's dictionary, which is several ordered ones end to end, into one order."""
    ids, distinct = pd.factorize(column.values)
    order = _only_order([part[part >= 0].tolist() for part in np.split(ids, np.cumsum(sizes)[:-1])])
    if order is None:
        column.is_order_known = False
        return
    column.codes = recode(column.codes, recode(ids, np.argsort(order)))
    column.values = distinct[order]


def _only_order(sequences: list[list[int]]) -> list[int] | None:
    """Return the order that agrees with all sequences, or None if there are none or several."""
    sorter = graphlib.TopologicalSorter({item: () for each in sequences for item in each})
    neighbors = {pair for each in sequences for pair in pairwise(each) if pair[0] != pair[1]}
    for before, after in neighbors:
        sorter.add(after, before)
    try:
        order: list[int] = list(sorter.static_order())
    except graphlib.CycleError:
        return None
    return order if neighbors.issuperset(pairwise(order)) else None
