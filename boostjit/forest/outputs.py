"""The three things that `predict` can return, in the user's shapes."""

from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.data.table import Table
from boostjit.forest.forest import Forest
from boostjit.forest.prediction.contributions import expected_values, explain
from boostjit.forest.prediction.traversal import find_leaves

_SPARSE_BATCH_VALUES = 1 << 23


def raw_scores(forest: Forest, trees: range, table: Table, start: Array, pool: ThreadPool) -> Array:
    """Add the trees to `start`, of shape (outputs, rows)."""
    forest.predictor().add_scores(trees, forest.read(table), start, pool)
    return start


def is_plain_row(forest: Forest, data: Any) -> bool:
    """Tell whether `data` is one row of floats that the trees can read as they are."""
    return (
        type(data) is np.ndarray
        and data.shape == (1, len(forest.schema.features))
        and data.dtype.kind == "f"
        and not (forest.schema.encoded or forest.encoder or forest.uses_offset)
    )


def raw_scores_of_plain_row(forest: Forest, trees: range, data: Array) -> Array:
    """For so little work, setting up a table and a team would take most of the time."""
    predictor = forest.predictor()
    start = np.zeros(forest.num_outputs) if trees.start else forest.intercept.copy()
    raw, row = start.reshape(-1, 1), data.take(predictor.packed.features).reshape(-1, 1)
    predictor.add_one_row(trees, row.astype(np.float64), raw)
    return raw


def leaves(forest: Forest, trees: range, table: Table, pool: ThreadPool) -> Array:
    nodes = find_leaves(forest.packed(), trees, forest.read(table), pool)
    numbers = [np.empty(0, np.int32), *(tree.leaf_numbers() for tree in forest.trees[: trees.stop])]
    return np.asarray(np.concatenate(numbers)[nodes])


def contributions(
    forest: Forest, trees: range, table: Table, start: Array, pool: ThreadPool
) -> Any:
    """Return each output's features and then its base value, side by side.

    Sparse data gets a CSR matrix, or a list of one for each output.
    """
    packed, count, width = forest.packed(), forest.num_outputs, len(forest.schema.features) + 1
    base = start.T + expected_values(packed, trees, count)

    def of_rows(part: Table) -> tuple[Array, Array]:
        by_column = explain(packed, trees, count, forest.read(part), pool)
        return forest.credit_features(by_column, packed.features)

    if not table.is_sparse:
        result = np.zeros((table.num_rows, count, width))
        amounts, features = of_rows(table)
        result[:, :, features], result[:, :, -1] = amounts, base
        return result.reshape(table.num_rows, count * width)

    from scipy import sparse

    parts = []
    batches = 1 + table.num_rows * count * (len(packed.features) + 1) // _SPARSE_BATCH_VALUES
    for rows in np.array_split(np.arange(table.num_rows), batches):
        amounts, features = of_rows(table.take(rows))
        used = np.concatenate([amounts, base[rows, :, None]], axis=2)
        columns = np.append(features, width - 1)
        narrow = [sparse.csr_matrix(used[:, output]) for output in range(count)]
        shape = len(rows), width
        parts.append(
            [sparse.csr_matrix((m.data, columns[m.indices], m.indptr), shape) for m in narrow]
        )
    matrices = [sparse.vstack(column, format="csr") for column in zip(*parts, strict=True)]
    return matrices[0] if count == 1 else matrices
