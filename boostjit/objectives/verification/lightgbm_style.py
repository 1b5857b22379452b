"""The test of a LightGBM-style function that `bj.jit` has compiled."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from boostjit._warn import warn
from boostjit.data.dataset import Dataset, contents_of
from boostjit.objectives.compiler.program import Program
from boostjit.objectives.links import to_user_layout
from boostjit.objectives.verification import plain, verifier
from boostjit.objectives.verification.cases import Case, Scale, group_cases
from boostjit.objectives.verification.comparison import Versions, find_disagreement


def faithful_version(
    function: Any, compiled: Callable[..., Any], program: Program, dataset: Dataset, scale: Scale
) -> Callable[..., Any]:
    """Return `compiled` if it agrees with `function`. Otherwise warn, and return plain Python."""
    targets = contents_of(dataset).row_values.require_label()
    if not verifier.needs_verifying(program, scale, targets):
        return compiled

    snapshot = program.snapshot
    functions = plain.plain_versions(function, snapshot)
    versions = Versions(
        compiled=functools.partial(_call, compiled),
        plain=[functools.partial(_call, each) for each in functions],
        perturbed=functools.partial(_call, plain.with_rounding_errors(function, snapshot)),
    )
    with plain.silenced(snapshot):
        cases = group_cases(targets, scale, avoid_ties=plain.may_reorder_ties(snapshot))
        found = find_disagreement(cases, versions)
    if found is None or not program.is_current(function):
        verifier.record_success(program, scale, targets)
        return compiled

    finding = verifier.describe_disagreement(function.__name__, found, scale)
    warn(f"{finding} It will run as plain Python, which is slower. {verifier.USUAL_CAUSES}")
    return functions[0]


def _call(function: Callable[..., Any], case: Case) -> Any:
    """Call `function(preds, data)` with a Dataset of the case's rows."""
    rows = case.rows
    dataset = Dataset(
        np.zeros((rows.num_rows, 1)),
        rows.label,
        weight=rows.weight,
        group=rows.group,
        init_score=rows.init_score,
        extra=dict(rows.extra),
    )
    return function(to_user_layout(case.scores).copy(), dataset)
