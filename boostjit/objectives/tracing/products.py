"""Products of traced vectors and matrices, each as a sum over an elementwise product."""

import functools
import operator
from typing import Any

import numpy as np

from boostjit.objectives.tracing.array import Traced, as_traced, implements, integer
from boostjit.objectives.tracing.elementwise import where
from boostjit.objectives.tracing.graph import Constant
from boostjit.objectives.tracing.indexing import arange, gather
from boostjit.objectives.tracing.layout import dense, require_same_length
from boostjit.objectives.tracing.recording import UnsupportedError
from boostjit.objectives.tracing.shapes import transpose


@implements(np.matmul, np.dot)
def _dot(a: Any, b: Any) -> Any:
    left = as_traced(a)
    right = as_traced(b)
    if not (left.ndim and right.ndim):
        return left * right
    if max(left.ndim, right.ndim) > 2:
        raise UnsupportedError("@ and np.dot take at most two axes. Use np.einsum.")
    if (left.domain, left.mask) != (right.domain, right.mask) or left.ndim == 2:
        left = dense(left)
        right = dense(right)
        require_same_length(left.domain[-1], right.domain[0])
    if right.ndim == 1:
        return (left * right).sum(-1)
    return (left[..., None] * right).sum(-2)


implements(np.vdot)(lambda a, b: _dot(as_traced(a).ravel(), as_traced(b).ravel()))
implements(np.inner)(lambda a, b: _dot(a, transpose(b)))
implements(np.outer)(lambda a, b: as_traced(a).ravel()[:, None] * as_traced(b).ravel())


@implements(np.convolve)
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    values = dense(a)
    window = dense(v)
    if isinstance(values.domain[0], Constant):  # the inner loop is over the window
        values, window = window, values
    length = integer(values.domain[0])
    width = integer(window.domain[0])
    shorter = np.minimum(length, width)
    num_skipped = {"full": 0, "same": (shorter - 1) // 2, "valid": shorter - 1}[mode]
    num_dropped = {"full": 0, "same": shorter - 1, "valid": 2 * (shorter - 1)}[mode]
    place = arange((length + width - 1 - num_dropped).value) + num_skipped
    source = place[:, None] - arange(width.value)
    is_inside = (source >= 0) & (source < length)
    return where(is_inside, gather(values, source) * window, 0).sum(1)


@implements(np.einsum)
def _einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Any:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if "." in subscripts or any(len(set(term)) < len(term) for term in terms):
        raise UnsupportedError("np.einsum is supported without `...` and without diagonals.")
    letters = sorted(set(inputs) - {","})
    if not arrow:
        output = "".join(letter for letter in letters if inputs.count(letter) == 1)
    order = [*output, *(letter for letter in letters if letter not in output)]

    def aligned(term: str, operand: Any) -> Traced:
        array = transpose(operand, [term.index(letter) for letter in order if letter in term])
        return array[tuple(slice(None) if letter in term else None for letter in order)]

    product = functools.reduce(operator.mul, map(aligned, terms, operands))
    return product.sum(tuple(range(len(output), len(order))))
