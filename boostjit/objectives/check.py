"""`Objective.check()`: comparing a loss's derivatives with numerical ones, and other tests."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit.data.targets import Targets
from boostjit.objectives.bound import LossError
from boostjit.objectives.compiler.errors import CompileError
from boostjit.objectives.describing import describe_row
from boostjit.objectives.groups.function import GroupFunction
from boostjit.objectives.groups.spec import GroupLossSpec
from boostjit.objectives.spec import DecoratedSpec
from boostjit.objectives.verification.cases import TrialTargets

_NUM_ROWS = 200
_NUM_GROUP_ROWS = 20  # fewer, since each of a group's scores is moved separately
_RELATIVE_TOLERANCE = 1e-4
_COARSE_DELTA = 1e-4
_FINE_DELTA = 1e-5
_EXTREME_SCORES = (30.0, 100.0, 700.0)
_NOT_FINITE = "The derivatives aren't finite"


@dataclass(frozen=True, repr=False)
class Report:
    """The findings of `check()`. It is true if there are no problems.

    Attributes
    ----------
    name : str
        The objective's name.
    problems : tuple of str
        What is wrong with it.
    notes : tuple of str
        What was verified, and advice.
    """

    name: str
    problems: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether there are no problems."""
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lines = [f"{self.name}: {'ok' if self.ok else 'FAILED'}"]
        lines += [f"  ✗ {problem}" for problem in self.problems]
        lines += [f"  · {note}" for note in self.notes]
        return "\n".join(lines)


@dataclass
class _Findings:
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class _Derivatives(NamedTuple):
    grad: Array  # (outputs, rows)
    hess: Array


class _LossUnderTest:
    """An objective on some rows, which can be evaluated at any scores."""

    def __init__(self, objective: DecoratedSpec, targets: Targets, num_outputs: int) -> None:
        self.targets = targets
        self.works_on_groups = objective.works_on_groups
        self.estimates_hessian = objective.works_on_groups and objective.uses_autodiff
        self._loss = objective.make_loss(targets, num_outputs)
        self.value_function = objective.make_value_function(targets, num_outputs)

    def derivatives(self, raw: Array) -> _Derivatives:
        return _Derivatives(*self._loss.derivatives_at(raw))

    def numerical_derivatives(self, raw: Array, relative_delta: float) -> _Derivatives:
        """Return central differences of the loss (NaN if it is unknown) and of the gradient."""
        result = _Derivatives(np.full_like(raw, np.nan), np.empty_like(raw))
        # Within a group each score affects the others, so they must be moved one at a time.
        selections = np.arange(raw.shape[1])[:, None] if self.works_on_groups else [slice(None)]
        for rows in selections:
            for output in range(len(raw)):
                delta = np.zeros_like(raw)
                delta[output, rows] = relative_delta * (1 + np.abs(raw[output, rows]))
                above = raw + delta
                below = raw - delta
                width = 2 * delta[output, rows]
                grad_change = self.derivatives(above).grad - self.derivatives(below).grad
                result.hess[output, rows] = grad_change[output, rows] / width
                if self.value_function is not None:
                    change = self.value_function.values(above) - self.value_function.values(below)
                    change = change.sum() if self.works_on_groups else change
                    result.grad[output, rows] = change / width
        return result


def check_loss(objective: DecoratedSpec, y: Any, raw: Any, extra: dict[str, Any]) -> Report:
    """Test an objective on these labels and scores, or on generated ones where they are None."""
    if y is not None or objective.works_on_groups:
        return _check_on(objective, y, raw, extra)

    # Nothing says which labels the loss is for, so look for some on which it is defined.
    failures: list[Report | CompileError] = []
    num_rows = _NUM_ROWS if raw is None else len(np.atleast_1d(raw))
    for labels in (None, *_other_labels(objective, num_rows)):
        try:
            report = _check_on(objective, labels, raw, extra)
        except CompileError as error:
            failures.append(error)
            continue
        is_undefined = (_NOT_FINITE in each or "` raised " in each for each in report.problems)
        if not any(is_undefined):
            return report
        failures.append(report)
    first = next((each for each in failures if isinstance(each, Report)), failures[0])
    if isinstance(first, CompileError):
        raise first
    return first


def _other_labels(objective: DecoratedSpec, num_rows: int) -> Iterator[Array]:
    """Yield counts and proportions, and for several outputs, intervals and shares of a whole."""
    rng = np.random.default_rng(0)
    outputs = objective.resolved_outputs
    if outputs == "classes":
        return
    if outputs != "labels":
        yield np.arange(num_rows) % 3
        yield rng.uniform(0.05, 0.95, num_rows)
    if outputs is not None:
        yield np.sort(rng.uniform(0.1, 1.0, (num_rows, 2)))
        width = objective.count_outputs(Targets(np.zeros((1, 3))), None)
        yield rng.dirichlet(np.ones(width), num_rows)


def _check_on(objective: DecoratedSpec, y: Any, raw: Any, extra: dict[str, Any]) -> Report:
    targets, scores = objective.read_arrays(*_generate_missing(objective, y, raw, extra))
    with np.errstate(all="ignore"):
        try:
            # Compiling for these targets compares the compiled code with plain Python.
            loss = _LossUnderTest(objective, TrialTargets(**vars(targets), raw=scores), len(scores))
            if isinstance(loss.value_function, GroupFunction):
                loss.value_function.check(scores[0])
            findings = _check_derivatives(loss, scores)
        except LossError as error:
            return Report(objective.name, (str(error),), ())
        findings.notes.append(_check_overflow(loss, scores))
    return Report(objective.name, tuple(findings.problems), tuple(findings.notes))


def _generate_missing(
    objective: DecoratedSpec, y: Any, raw: Any, extra: dict[str, Any]
) -> tuple[Any, Any, dict[str, Any]]:
    """Generate the labels, scores and columns that the user left out."""
    rng = np.random.default_rng(0)
    given = raw if y is None else y
    if given is not None:
        num_rows = len(np.atleast_1d(given))
    else:
        num_rows = _NUM_GROUP_ROWS if objective.works_on_groups else _NUM_ROWS
    if y is None:
        y = _generate_labels(objective, num_rows, rng)
    if raw is None:
        num_outputs = objective.count_outputs(Targets(np.asarray(y, float)), None)
        raw = rng.uniform(-2.0, 4.0, (num_rows, num_outputs))
        for output, score in objective.initial_scores(num_outputs).items():
            raw[:, output] = score + rng.uniform(-0.05, 0.05, num_rows)
    generated = {}
    for name in objective.extra_names:
        if isinstance(objective, GroupLossSpec) and "exposure" not in name:
            generated[name] = np.arange(num_rows) % 2 == 0  # serves as a mask, and as a key
            continue
        # An indicator needs both 0 and 1. For other columns, such as an exposure, 0 is unsafe.
        is_indicator = "event" in name or "censor" in name
        generated[name] = rng.integers(2, size=num_rows) if is_indicator else np.ones(num_rows)
    return y, raw, generated | extra


def _generate_labels(objective: DecoratedSpec, num_rows: int, rng: np.random.Generator) -> Array:
    outputs = objective.resolved_outputs
    if outputs == "classes" or objective.works_on_groups:
        return np.arange(num_rows) % 3
    if objective.support == "count":
        return np.arange(num_rows) % 3
    if objective.support == "unit" or objective.link == "tanh":
        return rng.uniform(0.05, 0.95, num_rows)
    if objective.link == "logit":
        return np.arange(num_rows) % 2
    return rng.uniform(0.1, 3.0, (num_rows, 2) if outputs == "labels" else num_rows)


def _check_derivatives(loss: _LossUnderTest, raw: Array) -> _Findings:
    findings = _Findings()
    actual = loss.derivatives(raw)
    is_finite = (np.isfinite(actual.grad) & np.isfinite(actual.hess)).all(axis=0)
    if not is_finite.all():
        where = describe_row(loss.targets, raw, int(is_finite.argmin()))
        findings.problems.append(f"{_NOT_FINITE} at {where}.")
        return findings

    coarse = loss.numerical_derivatives(raw, _COARSE_DELTA)
    fine = loss.numerical_derivatives(raw, _FINE_DELTA)
    comparison = _Comparison(findings, loss.targets, raw, 1e-7 * np.abs(actual.grad).max())
    if loss.value_function is None:
        findings.notes.append("The gradient is unchecked: attach the loss with loss=.")
    else:
        comparison.compare("gradient", "loss", actual.grad, coarse.grad, fine.grad)
    if loss.estimates_hessian:
        findings.notes.append("The hessian is an estimate, so each tree is tried on the loss.")
        return findings
    comparison.compare("hessian", "gradient", actual.hess, coarse.hess, fine.hess)
    findings.notes.append(_describe_hessians(actual, loss.works_on_groups))
    return findings


class _Comparison(NamedTuple):
    """Compares derivatives with numerical ones, and adds the outcome to `findings`."""

    findings: _Findings
    targets: Targets
    raw: Array
    absolute_tolerance: float

    def compare(self, name: str, source: str, actual: Array, coarse: Array, fine: Array) -> None:
        tolerance = _RELATIVE_TOLERANCE * np.abs(fine) + self.absolute_tolerance
        # Next to a kink the two step sizes disagree, and such points prove nothing.
        is_smooth = np.abs(coarse - fine) <= tolerance
        is_wrong = is_smooth & (np.abs(actual - fine) > tolerance)
        if not is_wrong.any():
            self.findings.notes.append(f"The {name} is the derivative of the {source}.")
            return

        output, row = np.argwhere(is_wrong)[0]
        ratio = actual[output, row] / fine[output, row]
        fits_ratio = np.abs(actual - ratio * fine) <= abs(ratio) * tolerance
        if np.isfinite(ratio) and fits_ratio.all():
            finding = f"The {name} is {ratio:.4g} times the derivative of the {source}."
            is_damped = ratio > 1
        else:
            finding = (
                f"The {name} is {actual[output, row]:.6g} at "
                f"{describe_row(self.targets, self.raw, row)}, where the derivative of the "
                f"{source} is {fine[output, row]:.6g}."
            )
            is_damped = actual.min() > 0 and np.ptp(actual) == 0
        # A larger hessian, or a constant in its place, is a common way to damp the steps.
        if name == "hessian" and is_damped:
            self.findings.notes.append(f"{finding} That only changes the size of the steps.")
        else:
            self.findings.problems.append(finding)


def _describe_hessians(derivatives: _Derivatives, works_on_groups: bool) -> str:
    negative_share = (derivatives.hess < 0).mean()
    zero_share = ((derivatives.hess == 0) & (derivatives.grad != 0)).mean()
    if not (negative_share or zero_share):
        return "The hessian is positive, so leaves can take Newton's step."
    consequence = "." if works_on_groups else ": leaves will be searched."
    return (
        f"The hessian is negative at {negative_share:.0%} of the points and zero at "
        f"{zero_share:.0%}, so Newton's step is unsafe{consequence}"
    )


def _check_overflow(loss: _LossUnderTest, raw: Array) -> str:
    """Move each output to ever more extreme scores, and describe the first failure."""
    for magnitude in _EXTREME_SCORES:
        for output in range(len(raw)):
            for score in (magnitude, -magnitude):
                extreme = raw.copy()
                extreme[output] = score
                try:
                    results = list(loss.derivatives(extreme))
                    if loss.value_function is not None:
                        results.append(loss.value_function.values(extreme))
                except LossError as error:
                    return str(error)
                if not all(np.isfinite(result).all() for result in results):
                    return (
                        f"It overflows at a raw score of {score:g}. If training may get there, "
                        "use the stable forms in bj.math."
                    )
    return f"It stays finite at raw scores up to ±{_EXTREME_SCORES[-1]:g}."
