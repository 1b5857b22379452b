"""A table read through a schema: the floats that bins and predictions are computed from."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from boostjit._cached import cached_property
from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.data import sparse
from boostjit.data.containers import few_rows_of_floats
from boostjit.data.schema import Schema
from boostjit.data.table import Table

_SMALL = 1 << 16  # cells

Result = TypeVar("Result")
_ENTRIES_TO_SHARE = 20_000


class DenseValues:
    def __init__(self, table: Table, schema: Schema) -> None:
        self.num_rows = table.num_rows
        self._table = table = schema.with_pandas_categories_coded(table)
        positions = schema.locate(table) or range(len(schema.features))
        if table.rows is None and (matrix := few_rows_of_floats(table.source)) is not None:
            self._table = table = Table(matrix[:, positions])
            positions = range(len(positions))
        self._is_frame = table.is_frame
        # A matrix is read where it lies. Only columns that need encoding are held separately.
        self._columns = {
            f: schema.features[f].encode(table.column(positions[f]))
            for f in (range(len(positions)) if self._is_frame else schema.encoded)
        }

    def read(self, features: Array, rows: slice | Array) -> Array:
        """Return a new float64 block of shape (features, rows). `features` must ascend."""
        if self._is_frame:
            count = len(range(self.num_rows)[rows]) if isinstance(rows, slice) else len(rows)
            block = np.empty((len(features), count))
        else:
            block = self._read_matrix(features, rows)
        if self._columns:
            for at, feature in enumerate(features.tolist()):
                if feature in self._columns:
                    block[at] = self._columns[feature][rows]
        return block

    def _read_matrix(self, features: Array, rows: slice | Array) -> Array:
        if self._table.rows is not None:
            rows = self._table.rows[rows]
        first, stop = (features[0], features[-1] + 1) if len(features) else (0, 0)
        part = self._table.source[rows, first:stop].T
        if len(part) > len(features):
            part = part[features - first]
        return np.array(part, np.float64, order="C")


class SparseValues:
    def __init__(self, table: Table, schema: Schema) -> None:
        positions = schema.locate(table)
        self.num_rows = table.num_rows
        self._schema = schema
        matrix = table.source if positions is None else table.source[:, positions]
        self._matrix = matrix if table.rows is None else matrix[table.rows]
        self._transposed: sparse.Columns | None = None
        self._last_places: tuple[Array | None, Array] = None, np.empty(0)

    def _by_column(self, pool: ThreadPool | None = None) -> sparse.Columns:
        if self._transposed is None:
            self._transposed = sparse.to_columns(self._matrix, pool or ThreadPool(1))
        return self._transposed

    @cached_property
    def _by_row(self) -> Any:
        return self._matrix.tocsr()

    def map_features(self, function: Callable[[int], Result], pool: ThreadPool) -> list[Result]:
        """Short columns are mostly work for the interpreter, which threads can't share."""
        features = range(len(self._schema.features))
        if len(self._by_column(pool).rows) < _ENTRIES_TO_SHARE * len(features):
            return list(map(function, features))
        return pool.map(function, features)

    def entries(self, feature: int) -> tuple[Array, Array, float]:
        """Return a feature's stored rows, ascending, their values, and all other rows' value."""
        starts, rows, values = self._by_column()
        stored = slice(starts[feature], starts[feature + 1])
        own = self._schema.features[feature]
        if own.categories is None and not (own.zero_is_missing or own.is_time):
            return rows[stored], values[stored].astype(np.float64), 0.0
        values = np.append(values[stored], 0.0).astype(np.float64, copy=False)
        values = own.encode(values).astype(np.float64, copy=False)
        return rows[stored], values[:-1], values[-1]

    def read(self, features: Array, rows: slice) -> Array:
        """Return a new float64 block of shape (features, rows). Callers keep it small."""
        matrix = self._by_row
        if self.num_rows * matrix.shape[1] <= _SMALL:  # SciPy's slicing would take far longer
            part = matrix.toarray()[rows].T[features]
        elif sparse.holds_floats(matrix):
            start, stop, _ = rows.indices(self.num_rows)
            part = sparse.to_block(matrix, start, stop, self._places_of(features), len(features))
        else:
            part = matrix[rows][:, features].toarray().T
        block = np.asarray(part, np.float64, order="C")
        if self._schema.encoded:
            for at in np.flatnonzero(np.isin(features, self._schema.encoded)):
                block[at] = self._schema.features[features[at]].encode(block[at])
        return block

    def _places_of(self, features: Array) -> Array:
        """Return each column's position in `features`, or -1. Callers repeat the same features."""
        known, places = self._last_places
        if known is not features:
            places = np.full(self._matrix.shape[1], -1, np.int32)
            places[features] = np.arange(len(features))
            self._last_places = features, places
        return places


Values = DenseValues | SparseValues


def read_values(table: Table, schema: Schema) -> Values:
    return SparseValues(table, schema) if table.is_sparse else DenseValues(table, schema)
