"""Choosing a few of the data's rows, and plausible scores, to evaluate a function on."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit.data.targets import Targets, read_only
from boostjit.objectives.links import Link, apply_inverse_link

_NUM_DISTINCT_LABELS = 16
_NUM_SPACED_ROWS = 8
_NUM_GROUPS = 4
# The distinct labels are sought among this many rows, since that needs a sort.
_MAX_SORTED_ROWS = 4096
_MAX_SECONDS = 0.15  # of processor time, for each pass over the cases


@dataclass(frozen=True, eq=False)
class TrialTargets(Targets):
    """The rows of a call to `check()`, which always compares, and at its own scores too."""

    raw: Array = field(kw_only=True)  # float64 (outputs, rows)


class Case(NamedTuple):
    """The inputs of one call."""

    rows: Targets  # one row for a row function, and several for any other
    scores: Array  # float64 (outputs, rows): raw scores, or a metric's predictions


class Scale(NamedTuple):
    """What a function's scores are."""

    link: Link  # the model's link for each output
    is_prediction: bool = False  # whether the function gets predictions, and not raw scores

    @property
    def score_name(self) -> str:
        return "prediction" if self.is_prediction else "raw score"


def within_time_limit(cases: list[Case]) -> Iterator[Case]:
    """Yield the cases, but only the first few if the function is slow in Python."""
    deadline = time.thread_time() + _MAX_SECONDS
    for case in cases:
        yield case
        if time.thread_time() > deadline:
            return


def row_cases(targets: Targets, scale: Scale) -> list[Case]:
    """Return cases of one row each, in a fixed random order."""
    positions = _varied_rows(targets, 0, targets.num_rows)
    rows = [_take(targets, positions[[at]]) for at in range(len(positions))]
    cases = [
        Case(row, scores[:, [at]].copy())
        for scores in _plausible_scores(targets, positions, scale)
        for at, row in enumerate(rows)
    ]
    return [cases[at] for at in np.random.default_rng(0).permutation(len(cases))]


def group_cases(targets: Targets, scale: Scale, *, avoid_ties: bool) -> list[Case]:
    """Return cases of some rows of one group each. Without groups, all rows are one group."""
    sizes = np.array([targets.num_rows]) if targets.group is None else targets.group
    stops = np.cumsum(sizes)
    cases = []
    for group in _evenly_spaced(np.flatnonzero(sizes), _NUM_GROUPS):
        positions = _varied_rows(targets, stops[group] - sizes[group], stops[group])
        if avoid_ties:
            for column in _columns(targets):
                positions = np.sort(positions[np.unique(column[positions], return_index=True)[1]])
        rows = _take(targets, positions)
        if targets.group is not None:
            rows = replace(rows, group=read_only(np.array([len(positions)], np.int64)))
        cases += [Case(rows, scores) for scores in _plausible_scores(targets, positions, scale)]
    return cases


def _take(targets: Targets, positions: Array) -> Targets:
    """Return some rows, without groups: finding theirs would take a pass over all rows."""
    return replace(targets, group=None).take(positions)


def _columns(targets: Targets) -> list[Array]:
    """Return the first column of the label, and the columns of `extra`."""
    return [targets.label.reshape(targets.num_rows, -1)[:, 0], *targets.extra.values()]


def _evenly_spaced(values: Array, count: int) -> Array:
    return values[np.linspace(0, len(values) - 1, min(count, len(values))).astype(np.int64)]


def _varied_rows(targets: Targets, start: int, stop: int) -> Array:
    """Return rows from a range that are likely to reach all of a function's branches.

    They have labels from the lowest to the highest, and each column's extremes.
    """
    columns = _columns(targets)
    candidates = np.arange(start, stop, 1 + (stop - start) // _MAX_SORTED_ROWS)
    by_label = candidates[np.unique(columns[0][candidates], return_index=True)[1]]
    positions = [
        *_evenly_spaced(by_label, _NUM_DISTINCT_LABELS),
        *_evenly_spaced(candidates, _NUM_SPACED_ROWS),
        *(start + column[start:stop].argmin() for column in columns),
        *(start + column[start:stop].argmax() for column in columns),
    ]
    return np.unique(positions)


def _plausible_scores(targets: Targets, positions: Array, scale: Scale) -> list[Array]:
    """Return several (outputs, rows) arrays of scores that training might give these rows.

    All are random, so none is at a kink, where the compiled code may take either side.
    """
    rng = np.random.default_rng(0)
    labels = targets.bounded_label[positions].reshape(len(positions), -1).T
    fitted = np.array(
        [_fitted_scores(name, labels[k % len(labels)]) for k, name in enumerate(scale.link)]
    )
    mean = fitted.mean(axis=1, keepdims=True)
    deviation = fitted.std(axis=1, keepdims=True)
    deviation[deviation == 0] = 1.0
    # Around 0, where training may start, then around the intercept, and then around the labels.
    centres_and_widths = [
        (0.0, 3.0),
        (0.5, 0.5),
        (mean, deviation),
        (fitted, 2 * deviation),
        (fitted, 0.1 * deviation),
    ]
    all_raw = [
        centre + width * rng.uniform(-1, 1, fitted.shape) for centre, width in centres_and_widths
    ]
    if isinstance(targets, TrialTargets):
        all_raw.append(np.ascontiguousarray(targets.raw[:, positions]))
    if scale.is_prediction:
        return [apply_inverse_link(scale.link, raw) for raw in all_raw]
    return all_raw


def _fitted_scores(link: str, labels: Array) -> Array:
    """Return the raw scores that predict these labels, or 0 where there are none."""
    if link == "log":
        return np.log(np.where(labels > 0, labels, 1.0))
    return np.zeros_like(labels) if link in ("logit", "softmax", "tanh") else labels
