"""Recognising a function that was written for whole arrays, but is called for one row at a time.

The mean of one number is that number, so `np.sqrt(np.mean(error**2))` would silently become the
absolute error. `np.mean(error**2)` is harmless, because the rows' values are averaged anyway.

The function is run in Python on a batch of rows at once. It is wrong if reductions such as
`np.mean` are all that joins the rows, and the result is not the rows' own values, mean or sum.
"""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit.objectives.compiler.errors import REDUCTION_NAMES
from boostjit.objectives.compiler.snapshot import Snapshot
from boostjit.objectives.verification.cases import Case, within_time_limit
from boostjit.objectives.verification.plain import (
    PlainSnapshot,
    Signature,
    numbers_in,
    numpy_number,
)

_REDUCTIONS = {getattr(np, name, None) or getattr(np.linalg, name) for name in REDUCTION_NAMES}
_BATCH_SIZE = 13  # unlikely to be the length of one of the function's own arrays
_NUM_BATCHES = 6
_TOLERANCE = 1e-6


def joins_rows(signature: Signature, snapshot: Snapshot, cases: list[Case]) -> bool:
    """Return whether a row function would give another result on the arrays of all rows."""
    reductions = _REDUCTIONS & snapshot.library_functions
    if not reductions:
        return False
    function = signature.spec.function
    as_written = PlainSnapshot(function, {}).function
    substitutes = {each: _for_first_row(each) for each in (*reductions, np.size)}
    unjoined = PlainSnapshot(function, substitutes).function

    # Each has, for each batch, a (numbers in the result, rows) array.
    row_values = []
    batch_results = []
    try:
        for batch, values in _batches(signature, as_written, cases):
            if not _are_close(_call_on_batch(signature, unjoined, batch)[:, 0], values[:, 0]):
                return False  # something else joins the rows, such as a sum over the outputs
            row_values.append(values)
            batch_results.append(_call_on_batch(signature, as_written, batch))
    except Exception:  # it can't take arrays, so it wasn't written for them
        return False
    if not row_values or not np.isfinite(batch_results).all():
        return False
    by_number = zip(np.swapaxes(row_values, 0, 1), np.swapaxes(batch_results, 0, 1), strict=True)
    return not all(_is_equivalent(values, results) for values, results in by_number)


def _for_first_row(reduction: Callable[..., Any]) -> Callable[..., Any]:
    """Build a version of `reduction` that sees only the first row of a batch."""

    def first_item(argument: Any) -> Any:
        return argument[0] if np.shape(argument) == (_BATCH_SIZE,) else argument

    def reduce_first(*args: Any, **keywords: Any) -> Any:
        first_keywords = {name: first_item(each) for name, each in keywords.items()}
        return reduction(*map(first_item, args), **first_keywords)

    return reduce_first


def _batches(signature: Signature, function: Any, cases: list[Case]) -> list[tuple[Case, Array]]:
    """Join the cases into batches, and return each with the values that its rows have alone.

    Rows whose values are finite are preferred. There may be none, as for R².
    """
    evaluated = []
    for case in within_time_limit(cases):
        with contextlib.suppress(Exception):
            result = numbers_in(signature.call(function, numpy_number, case))
            evaluated.append((case, np.concatenate([array.ravel() for array in result])))
    usable = [each for each in evaluated if np.isfinite(each[1]).all()] or evaluated

    rng = np.random.default_rng(0)
    batches = []
    for _ in range(_NUM_BATCHES if usable else 0):
        chosen = [usable[at] for at in rng.integers(len(usable), size=_BATCH_SIZE)]
        batch_cases, values = zip(*chosen, strict=True)
        batches.append((_join(batch_cases), np.transpose(values)))
    return batches


def _join(cases: tuple[Case, ...]) -> Case:
    rows = [case.rows for case in cases]
    label = np.concatenate([row.label for row in rows])
    extra = {name: np.concatenate([row.extra[name] for row in rows]) for name in rows[0].extra}
    scores = np.hstack([case.scores for case in cases])
    return Case(replace(rows[0], label=label, extra=extra), scores)


def _call_on_batch(signature: Signature, function: Any, batch: Case) -> Array:
    """Return the result as a (numbers in the result, rows) array. A single number is repeated."""
    numbers = numbers_in(signature.call(function, np.copy, batch))
    return np.array([np.broadcast_to(each, _BATCH_SIZE) for each in numbers])


def _is_equivalent(values: Array, results: Array) -> bool:
    """Return whether the batches' results are their rows' values, or else their mean or sum.

    Both arrays are (batches, rows). A constant may have been added to the mean or the sum.
    """
    if _are_close(results, values):
        return True
    for total in (values.mean(axis=1, keepdims=True), values.sum(axis=1, keepdims=True)):
        offsets = results - total
        if np.ptp(offsets) <= _TOLERANCE * np.abs(results).max():
            return True
    return False


def _are_close(one: Array, other: Array) -> bool:
    if one.shape != other.shape:
        return False
    largest = np.abs(other[np.isfinite(other)]).max(initial=0)
    return np.allclose(one, other, rtol=0, atol=_TOLERANCE * largest, equal_nan=True)
