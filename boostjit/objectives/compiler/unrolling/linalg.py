"""Linear algebra on small matrices of terms, without branches.

Where NumPy raises `LinAlgError`, the results are NaN or infinite.
"""

from typing import Any, NamedTuple

import numpy as np

from boostjit.objectives.compiler.unrolling.arrays import has_terms, where, wrap
from boostjit.objectives.compiler.unrolling.terms import objects

# Up to this size, a determinant is expanded into products, which are smooth at a singular matrix.
_MAX_EXPANDED_SIZE = 3


class SignedLogDeterminant(NamedTuple):
    sign: Any
    logabsdet: Any


def _square_copy(matrix: Any) -> Any:
    copy = objects(matrix).copy()
    if copy.ndim != 2 or copy.shape[0] != copy.shape[1]:
        raise ValueError(f"the matrix must be square, but has the shape {copy.shape}")
    return wrap(copy)


def _is_zero(items: Any) -> bool:
    return not has_terms(items) and not objects(items).any()


def _eliminate(rows: Any) -> Any:
    """Make the square at the left of `rows` upper triangular in place, by Gaussian elimination.

    Return the sign of the permutation that the pivoting applied.
    """
    sign = 1.0
    for k in range(len(rows)):
        below = [i for i in range(k + 1, len(rows)) if not _is_zero(rows[i, k])]
        for i in below:
            is_better = np.abs(rows[i, k]) > np.abs(rows[k, k])
            pivot_row = where(is_better, rows[i, k:], rows[k, k:])
            rows[i, k:] = where(is_better, rows[k, k:], rows[i, k:])
            rows[k, k:] = pivot_row
            sign = where(is_better, -sign, sign)
        for i in below:
            rows[i, k + 1 :] -= rows[i, k] / rows[k, k] * rows[k, k + 1 :]
    return sign


def _substitute_backwards(upper: Any, right_side: Any) -> Any:
    solution = wrap(objects(right_side).copy())
    for i in reversed(range(len(upper))):
        for k in range(i + 1, len(upper)):
            solution[i] = solution[i] - upper[i, k] * solution[k]
        solution[i] = solution[i] / upper[i, i]
    return solution


def solve_triangular(a: Any, b: Any, *, lower: bool = False, check_finite: bool = True) -> Any:
    matrix = _square_copy(a)
    if len(b) != len(matrix):
        raise ValueError(f"a matrix of {len(matrix)} rows doesn't fit a right side of {len(b)}")
    if lower:
        return _substitute_backwards(matrix[::-1, ::-1], objects(b)[::-1])[::-1]
    return _substitute_backwards(matrix, b)


def solve(a: Any, b: Any) -> Any:
    matrix = _square_copy(a)
    size = len(matrix)
    if _is_zero(matrix[np.triu_indices(size, 1)]):
        return solve_triangular(matrix, b, lower=True)
    rows = wrap(np.column_stack([matrix, objects(b)]))
    _eliminate(rows)
    return _substitute_backwards(rows[:, :size], rows[:, size:]).reshape(np.shape(b))


def inv(a: Any) -> Any:
    return solve(a, np.eye(len(a)))


def _determinant_factors(a: Any) -> Any:
    """Return an array whose product is the determinant."""
    matrix = _square_copy(a)
    if len(matrix) > _MAX_EXPANDED_SIZE:
        sign = _eliminate(matrix)
        return wrap(objects([sign, *matrix.diagonal()]))
    if len(matrix) == 1:
        return matrix[0]
    minors = [det(np.delete(matrix[1:], k, axis=1)) for k in range(len(matrix))]
    return wrap(objects([sum((-1) ** k * matrix[0, k] * minor for k, minor in enumerate(minors))]))


def det(a: Any) -> Any:
    return _determinant_factors(a).prod()


def slogdet(a: Any) -> SignedLogDeterminant:
    factors = _determinant_factors(a)
    return SignedLogDeterminant(np.sign(factors).prod(), np.log(np.abs(factors)).sum())


def cholesky(a: Any, *, upper: bool = False) -> Any:
    matrix = _square_copy(a).T if upper else _square_copy(a)
    factor = wrap(np.zeros(matrix.shape))
    for i in range(len(matrix)):
        for k in range(i + 1):
            rest = matrix[i, k] - (factor[i, :k] * factor[k, :k]).sum()
            factor[i, k] = np.sqrt(rest) if i == k else rest / factor[k, k]
    return factor.T if upper else factor


def cho_solve(c_and_lower: tuple[Any, bool], b: Any) -> Any:
    factor, is_lower = c_and_lower
    lower = objects(factor) if is_lower else objects(factor).T
    return solve_triangular(lower.T, solve_triangular(lower, b, lower=True))


NUMPY_FUNCTIONS: dict[Any, Any] = {
    np.linalg.solve: solve,
    np.linalg.inv: inv,
    np.linalg.det: det,
    np.linalg.slogdet: slogdet,
    np.linalg.cholesky: cholesky,
}
# By their names in `scipy.linalg`.
SCIPY_FUNCTIONS = {
    "solve": lambda a, b, assume_a=None: solve(a, b),
    "inv": inv,
    "det": det,
    "solve_triangular": solve_triangular,
    "cholesky": lambda a, lower=False: cholesky(a, upper=not lower),
    "cho_factor": lambda a, lower=False: (cholesky(a, upper=not lower), lower),
    "cho_solve": cho_solve,
}
