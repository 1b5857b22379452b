"""The points of a panel, and the matrices that integrate or sum the polynomial through them.

Each panel has a numbered quadrature *rule*. Rule 0 integrates over an interval. Rule j sums over
2^j consecutive counts, so under rule 4 the points are all of the counts, and sums are exact. A
panel's *cumulative polynomial* gives the integral or the sum over its first part, as a function of
that part's fraction of the width. It is stored as the coefficients of Chebyshev polynomials.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from boostjit._jit import Array, inline, kernel

NUM_POINTS = 16
CONTINUOUS_RULE = 0
EXACT_RULE = 4
MAX_RULE = 50
# Beyond this rule, a difference between neighbouring counts is as good as a derivative.
_MAX_DIFFERENCED_RULE = 22
_NUM_BISECTIONS = 22  # linear interpolation then doubles the number of correct digits


class Rules(NamedTuple):
    """The constants of the quadrature rules. The first axis of each array is the rule."""

    # (rules, points + 2): each point's fraction of the width, with one outside at either end.
    fractions: Array
    # The others are matrices that take the values at the points, times the width.
    to_cumulative: Array  # (rules, points + 1, points): gives the cumulative polynomial
    to_total: Array  # (rules, 1, points): gives the whole integral or sum
    # (rules, points, points): gives the part below each point, with half of a count's own value.
    to_partial: Array


@functools.cache
def rules() -> Rules:
    by_rule = [_make_rule(max(rule, EXACT_RULE) if rule else 0) for rule in range(MAX_RULE + 1)]
    return Rules(*map(np.array, zip(*by_rule, strict=True)))


def _make_rule(rule: int) -> Rules:
    # These points include both ends, so that a jump in the density can't hide next to one.
    fractions = (1 - np.cos(np.linspace(0, np.pi, NUM_POINTS))) / 2
    step = 2.0**-rule if rule else 0.0  # one count's fraction of the width
    margin = step or fractions[1]
    if rule:
        fractions = (np.arange(NUM_POINTS) + np.round(fractions * (2**rule - NUM_POINTS))) * step

    def basis(fraction: Array) -> Array:
        return np.asarray(chebyshev.chebvander(2 * fraction - 1, NUM_POINTS))

    if 0 < rule <= _MAX_DIFFERENCED_RULE:
        increments = (basis(fractions + step) - basis(fractions)) / step
    else:
        derivatives = chebyshev.chebder(np.eye(NUM_POINTS + 1))
        increments = 2 * basis(fractions + step / 2)[:, :-1] @ derivatives
    # The cumulative polynomial starts at 0, and its increments at the points are the values.
    to_cumulative = np.linalg.inv(np.vstack([basis(np.zeros(1)), increments]))[:, 1:]
    return Rules(
        np.concatenate([[-margin], fractions, [fractions[-1] + margin]]),
        to_cumulative,
        basis(np.ones(1)) @ to_cumulative,
        basis(fractions) @ to_cumulative + step / 2 * np.eye(NUM_POINTS),
    )


@kernel
def _multiply(matrices: Array, rule: Array, values: Array, result: Array) -> None:
    # Runs of panels of one rule are the inner loop, which then vectorises.
    start = 0
    while start < len(rule):
        stop = start + 1
        while stop < min(len(rule), start + 128) and rule[stop] == rule[start]:
            stop += 1
        matrix = matrices[rule[start]]
        for i in range(len(result)):
            if stop - start < NUM_POINTS:
                for panel in range(start, stop):
                    total = 0.0
                    for point in range(NUM_POINTS):
                        total += matrix[i, point] * values[point, panel]
                    result[i, panel] = total
                continue
            totals = result[i, start:stop]
            for point in range(NUM_POINTS):
                factor = matrix[i, point]
                column = values[point, start:stop]
                for panel in range(len(totals)):
                    totals[panel] += factor * column[panel]
        start = stop


def transform(matrices: Array, rule: Array, values: Array) -> Array:
    """Multiply each panel's column of `values`, (points, panels), by the matrix of its rule."""
    result = np.zeros((matrices.shape[1], len(rule)))
    _multiply(np.ascontiguousarray(matrices), rule, np.ascontiguousarray(values), result)
    return result


def totals(rule: Array, values: Array) -> Array:
    """Return each panel's integral or sum."""
    return np.asarray(transform(rules().to_total, rule, values)[0])


def errors(rule: Array, values: Array) -> Array:
    """Estimate the error of each panel's cumulative polynomial, by its last coefficients."""
    last = transform(rules().to_cumulative[:, -3:], rule, values)
    return np.where(rule == EXACT_RULE, 0.0, np.abs(last).sum(axis=0))


def partial_totals(rule: Array, values: Array, fraction: Array) -> Array:
    """Return the integral or sum over the first `fraction` of each panel."""
    coefficients = transform(rules().to_cumulative, rule, values)
    return np.where(fraction > 0, chebyshev.chebval(2 * fraction - 1, coefficients, False), 0.0)


@inline
def _evaluate(coefficients: Array, panel: int, fraction: float) -> float:
    """Return a cumulative polynomial's value, by Clenshaw's recurrence."""
    x = 2 * fraction - 1
    current = 0.0
    previous = 0.0
    for degree in range(NUM_POINTS, 0, -1):
        following = 2 * x * current + (coefficients[degree, panel] - previous)
        previous = current
        current = following
    return float(x * current + coefficients[0, panel] - previous)


@kernel
def _bisect(coefficients: Array, rule: Array, panels: Array, targets: Array, out: Array) -> None:
    for i in range(len(out)):
        panel = panels[i]
        low = 0.0
        width = 1.0
        for _ in range(rule[panel] or _NUM_BISECTIONS):
            width /= 2
            if _evaluate(coefficients, panel, low + width) < targets[i]:
                low += width
        out[i] = low
        if rule[panel] == CONTINUOUS_RULE:
            at_low = _evaluate(coefficients, panel, low)
            rise = _evaluate(coefficients, panel, low + width) - at_low
            if rise > 0:
                out[i] += width * min(1.0, max(0.0, (targets[i] - at_low) / rise))


def invert(rule: Array, values: Array, panels: Array, targets: Array) -> Array:
    """Return the fraction of each of `panels` at which its cumulative polynomial reaches a target.

    For counts, that is the start of the first count whose sum does.
    """
    coefficients = transform(rules().to_cumulative, rule, values)
    fractions = np.empty(panels.size)
    _bisect(coefficients, rule, panels.ravel(), targets.ravel(), fractions)
    return fractions.reshape(panels.shape)
