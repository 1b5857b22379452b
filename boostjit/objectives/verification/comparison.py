"""Finding a case where compiled code and plain Python differ by more than rounding error."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit.objectives.verification.cases import Case, within_time_limit
from boostjit.objectives.verification.plain import numbers_in

# Calls one version of a function, and returns its result.
Runner = Callable[[Case], Any]

_RELATIVE_TOLERANCE = 1e-5
_ABSOLUTE_TOLERANCE = 1e-12
# As a share of a result's largest number: float32's precision, which NumPy keeps and Numba widens.
_NEGLIGIBLE = 1e-7
# Rounding error is estimated from differences of this order, over scores this far apart
# (relatively). The first is the effect of an error in the inputs. The others cancel the smooth part
# of the function, and leave its noise (Moré and Wild, "Estimating computational noise", 2011).
_NOISE_PROBES = ((1, 1e-6), (4, 1e-4), (4, 1e-2))
_NOISE_FACTOR = 10.0
# Labels are scaled by these, in case one is on the edge of a step, as 1000 is for int(log10(y)).
_LABEL_NUDGES = (1 - 1e-12, 1 + 1e-12)


class Versions(NamedTuple):
    """The versions of one function."""

    compiled: Runner
    plain: list[Runner]  # the ways to run it in Python, best first
    perturbed: Runner  # Python with random rounding errors


class Disagreement(NamedTuple):
    """A case on which the two versions differ, with the first number that does."""

    case: Case
    position: int  # of that number, among all those of the result
    size: int  # the count of numbers in the result
    plain: float
    compiled: float


def find_disagreement(cases: list[Case], versions: Versions) -> Disagreement | None:
    """Return a case where the compiled version agrees with no plain one, if there is such a case.

    A case proves nothing if either version raises, or if Python's result isn't finite. Nor does a
    compiled result that isn't finite, unless it is so in all cases.
    """
    never_finite = None
    has_agreed = False
    for case in within_time_limit(cases):
        expected = _evaluate(versions.plain[0], case)
        if expected is None or not np.isfinite(expected).all():
            continue
        actual = _evaluate(versions.compiled, case)
        if actual is None or actual.shape != expected.shape:
            continue
        if not np.isfinite(actual).all():
            position = int(np.isfinite(actual).argmin())
            never_finite = never_finite or _describe(case, position, expected, actual)
        elif disagreement := _compare(case, expected, actual, versions):
            return disagreement
        else:
            has_agreed = True
    return None if has_agreed else never_finite


def _evaluate(run: Runner, case: Case) -> Array | None:
    """Return all the numbers of a result in one array, or None if the call raises."""
    try:
        return np.concatenate([array.ravel() for array in numbers_in(run(case))])
    except Exception:
        return None


def _describe(case: Case, position: int, expected: Array, actual: Array) -> Disagreement:
    return Disagreement(case, position, len(actual), expected[position], actual[position])


def _compare(case: Case, expected: Array, actual: Array, versions: Versions) -> Disagreement | None:
    """Compare two finite results, and look for an innocent cause of any difference."""
    largest = np.abs(expected).max(initial=0)
    tolerance = _RELATIVE_TOLERANCE * np.abs(expected) + _NEGLIGIBLE * largest + _ABSOLUTE_TOLERANCE
    if (np.abs(actual - expected) <= tolerance).all():
        return None

    # The perturbed version stands for Python here, since it has Python's noise and more.
    for run in (versions.perturbed, versions.compiled):
        tolerance = tolerance + _NOISE_FACTOR * _estimate_noise(run, case, len(actual))
    is_wrong = np.abs(actual - expected) > tolerance  # false where the noise is NaN

    other_calls = [(run, case) for run in versions.plain[1:]]
    other_calls += [(versions.plain[0], _nudge(case, factor)) for factor in _LABEL_NUDGES]
    for run, other_case in other_calls:
        if not is_wrong.any():
            break
        other = _evaluate(run, other_case)
        if other is not None and other.shape == actual.shape:
            is_wrong &= ~(np.abs(actual - other) <= tolerance)
    return _describe(case, int(is_wrong.argmax()), expected, actual) if is_wrong.any() else None


def _estimate_noise(run: Runner, case: Case, size: int) -> Array:
    """Estimate the rounding error of each number of a result. It is NaN at the domain's edge."""
    direction = case.scores * np.random.default_rng(0).uniform(0.5, 1.5, case.scores.shape)
    noise = np.zeros(size)
    for order, distance in _NOISE_PROBES:
        results = []
        for multiple in range(-2, 3):
            scores = case.scores + multiple * distance * direction
            result = _evaluate(run, case._replace(scores=scores))
            if result is None or len(result) != size:
                return np.full(size, np.nan)
            results.append(result)
        noise = np.maximum(noise, np.abs(np.diff(results, order, axis=0)).max(axis=0))
    return noise


def _nudge(case: Case, factor: float) -> Case:
    extra = {name: column * factor for name, column in case.rows.extra.items()}
    return case._replace(rows=replace(case.rows, label=case.rows.label * factor, extra=extra))
