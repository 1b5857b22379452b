"""Sorting traced arrays, and what follows from it: ranks, quantiles and totals by key."""

from typing import Any

import numpy as np

from boostjit.objectives.tracing import primitives as op
from boostjit.objectives.tracing.array import FLOAT, INT, Traced, as_traced, implements, integer
from boostjit.objectives.tracing.elementwise import astype, stop_gradient, where
from boostjit.objectives.tracing.graph import Combine, ScanKind
from boostjit.objectives.tracing.indexing import arange, gather, select, take_along_axis
from boostjit.objectives.tracing.layout import (
    broadcast,
    dense,
    require_same_length,
    scan,
    scatter,
)
from boostjit.objectives.tracing.recording import UnsupportedError, require
from boostjit.objectives.tracing.reductions import along_axis
from boostjit.objectives.tracing.shapes import as_length, concatenate, swap_axes


def _order(array: Traced) -> Traced:
    """Return the positions that sort the last axis. Equal values keep their order."""
    return scan(stop_gradient(array), ScanKind.ARGSORT, INT)


@implements(np.argsort)
def _argsort(a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Traced:
    return along_axis(_order, a, axis)


@implements(np.sort)
def _sort(a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Traced:
    return along_axis(lambda x: take_along_axis(x, _order(x)), a, axis)


# A sorted array is partitioned around every position.
implements(np.partition)(lambda a, kth, axis=-1: _sort(a, axis))
implements(np.argpartition)(lambda a, kth, axis=-1: _argsort(a, axis))


@implements(np.lexsort)
def _lexsort(keys: Any) -> Traced:
    first, *others = map(dense, keys)
    order = _order(first)
    for key in others:
        require_same_length(key.domain[0], first.domain[0])
        order = gather(order, _order(gather(key, order)))
    return order


def _unsorted(values: Traced, order: Traced) -> Traced:
    """Return the array `x` for which `x[order]` is `values`."""
    return scatter(values, order.value, order.domain[0])


@implements(np.searchsorted)
def _searchsorted(a: Any, v: Any, side: str = "left") -> Traced:
    """Count the items of `a` that come before each of `v` when both are sorted together."""
    known = dense(a)
    sought = dense(as_traced(v).ravel())
    sought_come_first = side == "left"
    order = _order(concatenate([sought, known] if sought_come_first else [known, sought]))
    first_sought = integer(op.ZERO if sought_come_first else known.domain[0])
    is_known = (order < first_sought) | (order >= first_sought + integer(sought.domain[0]))
    counts = _unsorted(is_known.cumsum(), order)
    found = gather(counts, first_sought + arange(sought.domain[0]))
    return found.reshape(as_traced(v).shape)


@implements(np.digitize)
def _digitize(x: Any, bins: Any, right: bool = False) -> Traced:
    edges = as_traced(bins)
    require((edges[1:] >= edges[:-1]).all().value, "the bins must be ascending")
    return _searchsorted(edges, x, "left" if right else "right")


@implements(np.isin)
def _isin(element: Any, test_elements: Any, *, invert: bool = False) -> Any:
    is_in = (as_traced(element)[..., None] == as_traced(test_elements).ravel()).any(-1)
    return ~is_in if invert else is_in


@implements(np.bincount)
def _bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Traced:
    key = as_traced(x)
    if key.dtype == FLOAT or key.ndim != 1:
        raise UnsupportedError("np.bincount needs a 1-D array of integers. Use .astype(int).")
    key = astype(key, INT)
    require((key >= 0).all().value, "the keys of np.bincount must not be negative")
    length = op.larger((key.max(initial=-1) + 1).value, as_length(minlength))
    key, values = broadcast(key, 1 if weights is None else astype(weights, FLOAT))
    return scatter(values, key.value, length)


class _Runs:
    """The runs of equal values in a sorted copy of a 1-D array."""

    def __init__(self, values: Any) -> None:
        array = stop_gradient(dense(as_traced(values).ravel()))
        self.order = _order(array)
        self.place = arange(array.domain[0])
        self.sorted = gather(array, self.order)
        self.is_start = (self.place == 0) | (self.sorted != gather(self.sorted, self.place - 1))
        self.number = self.is_start.cumsum() - 1  # of each sorted value's run
        ones = self.place.with_value(op.ONE)
        self.sizes = scatter(ones, self.number.value, self.is_start.sum().value)


@implements(np.unique)
def _unique(
    ar: Any, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    runs = _Runs(ar)
    first_index = scatter(
        select(runs.order, runs.is_start), runs.number.value, runs.sizes.domain[0], Combine.ADD
    )
    values = gather(dense(as_traced(ar).ravel()), first_index)
    optional = [
        (return_index, first_index),
        (return_inverse, _unsorted(runs.number, runs.order)),
        (return_counts, runs.sizes),
    ]
    wanted = [result for is_wanted, result in optional if is_wanted]
    return (values, *wanted) if wanted else values


@implements("scipy.stats.rankdata")
def rankdata(a: Any, method: str = "average") -> Traced:
    runs = _Runs(a)
    highest = gather(runs.sizes.cumsum(), runs.number)
    lowest = highest - gather(runs.sizes, runs.number) + 1
    ranks = {
        "average": (lowest + highest) / 2,
        "min": lowest,
        "max": highest,
        "dense": runs.number + 1,
        "ordinal": runs.place + 1,
    }
    return _unsorted(ranks[method], runs.order)


@implements(np.quantile)
def _quantile(a: Any, q: Any, axis: int | None = None) -> Any:
    """Interpolate linearly between the sorted values, as NumPy does by default."""
    levels = as_traced(q)
    require(((levels >= 0) & (levels <= 1)).all().value, "quantiles must be between 0 and 1")
    if axis is None:
        ordered = _sort(a, None)
    else:  # with the sorted axis first, and the others in their order
        ordered = _sort(a, axis)
        for position in reversed(range(axis % ordered.ndim)):
            ordered = swap_axes(ordered, position, position + 1)
    last = integer(ordered.domain[0]) - 1
    place = levels * last
    below = astype(place, INT)
    share = (place - below)[(..., *[None] * (ordered.ndim - 1))]
    low = ordered[below]
    high = ordered[np.minimum(below + 1, last)]
    value = where(share > 0, low + share * (high - low), low)
    return where(np.isnan(ordered).any(0), np.nan, value)


implements(np.percentile)(lambda a, q, axis=None: _quantile(a, as_traced(q) / 100, axis))
implements(np.median)(lambda a, axis=None: _quantile(a, 0.5, axis))
