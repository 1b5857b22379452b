"""Least squares and small systems of equations, as for taking factors out of the scores."""

from typing import Any

import numpy as np

from boostjit.objectives.tracing.array import Traced, as_traced, implements
from boostjit.objectives.tracing.elementwise import where
from boostjit.objectives.tracing.graph import Constant
from boostjit.objectives.tracing.layout import dense
from boostjit.objectives.tracing.recording import UnsupportedError, require

_MAX_COLUMNS = 8  # the elimination is unrolled
# A column depends on the earlier ones if they leave less than this share of its sum of squares.
_DEPENDENT = 1e-12

Rows = list[list[Any]]  # a matrix, as traced numbers


def _columns(a: Any) -> list[Traced]:
    matrix = dense(a)
    width = matrix.domain[-1] if matrix.ndim == 2 else None
    if not isinstance(width, Constant) or width.value > _MAX_COLUMNS:
        raise UnsupportedError(
            f"np.linalg takes matrices with a fixed number of columns, at most {_MAX_COLUMNS}."
        )
    return list(matrix.T)


def _beside_identity(matrix: Rows) -> Rows:
    return [[*row, *unit] for row, unit in zip(matrix, np.eye(len(matrix)), strict=True)]


def _eliminate(rows: Rows, pivot: int, reciprocal: Any) -> Rows:
    """Take one step of Gauss-Jordan elimination, given 1 over the pivot's value."""
    scaled = [value * reciprocal for value in rows[pivot]]
    cleared = [[a - row[pivot] * b for a, b in zip(row, scaled, strict=True)] for row in rows]
    cleared[pivot] = scaled
    return cleared


@implements(np.linalg.inv, "scipy.linalg.inv")
def _inverse(a: Any) -> Traced:
    columns = _columns(a)
    size = len(columns)
    if dense(a).domain[0] is not dense(a).domain[1]:
        raise ValueError("the matrix must be square")
    rows = _beside_identity([[column[k] for column in columns] for k in range(size)])
    for pivot in range(size):
        for other in range(pivot + 1, size):  # bring the largest value to the pivot's row
            swaps = abs(rows[other][pivot]) > abs(rows[pivot][pivot])
            pairs = list(zip(rows[pivot], rows[other], strict=True))
            rows[pivot] = [where(swaps, lower, upper) for upper, lower in pairs]
            rows[other] = [where(swaps, upper, lower) for upper, lower in pairs]
        require((rows[pivot][pivot] != 0).value, "the matrix is singular")
        rows = _eliminate(rows, pivot, 1 / rows[pivot][pivot])
    return as_traced([row[size:] for row in rows])


implements(np.linalg.solve, "scipy.linalg.solve")(lambda a, b: _inverse(a) @ b)


def _inverse_gram(a: Any) -> Traced:
    """Return the inverse of `a.T @ a`, with zeros for each column that depends on earlier ones.

    NumPy shares the coefficient among such columns instead. The fitted values are the same.
    """
    columns = _columns(a)
    gram = [[one @ other for other in columns] for one in columns]
    rows = _beside_identity(gram)
    for pivot in range(len(columns)):
        remaining = rows[pivot][pivot]
        is_independent = remaining > _DEPENDENT * gram[pivot][pivot]
        rows = _eliminate(rows, pivot, is_independent / where(is_independent, remaining, 1.0))
    return as_traced([row[len(columns) :] for row in rows])


@implements(np.linalg.pinv, "scipy.linalg.pinv")
def _pseudoinverse(a: Any, rcond: Any = None) -> Any:
    return _inverse_gram(a) @ dense(a).T


@implements(np.linalg.lstsq, "scipy.linalg.lstsq")
def _least_squares(a: Any, b: Any, rcond: Any = None) -> tuple[Any, ...]:
    """Return the coefficients. The other results may be unpacked, but not used."""
    coefficients = _inverse_gram(a) @ (dense(a).T @ b)
    return coefficients, "lstsq's residuals", "lstsq's rank", "lstsq's singular values"
