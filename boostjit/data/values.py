"""Reading a table through a schema, as the floats that binning and prediction work on."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from boostjit._cached import cached_property
from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.data import sparse
from boostjit.data.containers import short_float_frame_as_matrix
from boostjit.data.schema import Schema
from boostjit.data.table import Table

Result = TypeVar("Result")

# A sparse matrix with at most this many rows times columns is made dense to read from it, since
# SciPy's slicing would take far longer.
_MAX_DENSIFIED_SIZE = 1 << 16
# Sparse columns with fewer entries on average are processed on one thread. They are mostly work
# for the interpreter, which holds the GIL.
_MIN_ENTRIES_FOR_THREADS = 20_000


class DenseValues:
    """The encoded feature values of a dense array or a frame."""

    def __init__(self, table: Table, schema: Schema) -> None:
        self.num_rows = table.num_rows
        check = not table.is_training_set
        table = schema.with_pandas_categories_coded(table)
        positions = schema.positions_in(table)
        if table.rows is None and (matrix := short_float_frame_as_matrix(table.source)) is not None:
            table = Table(matrix[:, positions])
            positions = range(len(positions))
        self._table = table
        self._is_frame = table.is_frame
        # A matrix is read in place, so only those of its columns that need encoding are held here.
        features_to_encode = range(len(positions)) if self._is_frame else schema.encoded
        self._encoded_columns = {
            feature: schema.features[feature].encode(table.column(positions[feature]), check=check)
            for feature in features_to_encode
        }

    def read(self, features: Array, rows: slice | Array) -> Array:
        """Return a new float64 array of shape (features, rows). `features` must ascend."""
        if self._is_frame:
            num_rows = len(range(self.num_rows)[rows]) if isinstance(rows, slice) else len(rows)
            block = np.empty((len(features), num_rows))
        else:
            block = self._read_matrix(features, rows)
        if self._encoded_columns:
            for i, feature in enumerate(features.tolist()):
                if feature in self._encoded_columns:
                    block[i] = self._encoded_columns[feature][rows]
        return block

    def _read_matrix(self, features: Array, rows: slice | Array) -> Array:
        """Copy unencoded values from the source matrix, in the shape (features, rows)."""
        if self._table.rows is not None:
            rows = self._table.rows[rows]
        # Slice the range of columns that covers `features`, and select only if it has gaps.
        first = features[0] if len(features) else 0
        stop = features[-1] + 1 if len(features) else 0
        block = self._table.source[rows, first:stop].T
        if len(block) > len(features):
            block = block[features - first]
        return np.array(block, np.float64, order="C")


class SparseValues:
    """The encoded feature values of a SciPy sparse matrix.

    Binning reads them by column, with `entries`, and prediction by row, with `read`. The matrix is
    converted to each of the two formats when that is first needed.
    """

    def __init__(self, table: Table, schema: Schema) -> None:
        positions = schema.locate(table)
        matrix = table.source if positions is None else table.source[:, positions]
        self.num_rows = table.num_rows
        self._schema = schema
        self._matrix = matrix if table.rows is None else matrix[table.rows]
        self._csc: sparse.CscArrays | None = None
        # The last argument and result of `_positions_in`. One tuple, since threads share it.
        self._last_positions: tuple[Array | None, Array] = (None, np.empty(0))

    def map_features(self, function: Callable[[int], Result], pool: ThreadPool) -> list[Result]:
        """Return `function(feature)` for each feature, using threads if the columns are long."""
        features = range(len(self._schema.features))
        num_entries = len(self._to_csc(pool).rows)
        if num_entries < _MIN_ENTRIES_FOR_THREADS * len(features):
            return [function(feature) for feature in features]
        return pool.map(function, features)

    def entries(self, feature: int) -> tuple[Array, Array, float]:
        """Return a feature's stored rows in ascending order, their values, and its implicit value.

        The implicit value is that of all other rows. It is 0, unless encoding changes that.
        """
        starts, rows, values = self._to_csc()
        stored = slice(starts[feature], starts[feature + 1])
        definition = self._schema.features[feature]
        if not definition.needs_encoding:
            return rows[stored], values[stored].astype(np.float64), 0.0
        values_and_zero = np.append(values[stored], 0.0).astype(np.float64, copy=False)
        encoded = definition.encode(values_and_zero).astype(np.float64, copy=False)
        return rows[stored], encoded[:-1], encoded[-1]

    def read(self, features: Array, rows: slice) -> Array:
        """Return a new float64 array of shape (features, rows). It is dense, so keep it small."""
        matrix = self._csr
        if self.num_rows * matrix.shape[1] <= _MAX_DENSIFIED_SIZE:
            block = matrix.toarray()[rows].T[features]
        elif sparse.is_float_csr(matrix):
            start, stop, _ = rows.indices(self.num_rows)
            positions = self._positions_in(features)
            block = sparse.to_dense_block(matrix, start, stop, positions, len(features))
        else:
            block = matrix[rows][:, features].toarray().T
        block = np.asarray(block, np.float64, order="C")
        if self._schema.encoded:
            for i in np.flatnonzero(np.isin(features, self._schema.encoded)):
                block[i] = self._schema.features[features[i]].encode(block[i])
        return block

    @cached_property
    def _csr(self) -> Any:
        return self._matrix.tocsr()

    def _to_csc(self, pool: ThreadPool | None = None) -> sparse.CscArrays:
        if self._csc is None:
            self._csc = sparse.to_csc(self._matrix, pool or ThreadPool(1))
        return self._csc

    def _positions_in(self, features: Array) -> Array:
        """Return each column's position in `features`, or -1 if it isn't there.

        The last result is cached, since callers pass the same array for each block of rows.
        """
        last_features, positions = self._last_positions
        if last_features is not features:
            positions = np.full(self._matrix.shape[1], -1, np.int32)
            positions[features] = np.arange(len(features))
            self._last_positions = (features, positions)
        return positions


Values = DenseValues | SparseValues


def read_values(table: Table, schema: Schema) -> Values:
    """Return a reader for the values of the schema's features in `table`."""
    return SparseValues(table, schema) if table.is_sparse else DenseValues(table, schema)
