"""`Objective.check()`: is this loss right, and how will it train?"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.data.targets import Targets
from boostjit.objectives.bound import LossError, describe_row

_ROWS = 200
_TOLERANCE = 1e-4
_EXTREMES = (30.0, 100.0, 700.0)


@dataclass(frozen=True, repr=False)
class Report:
    """The findings of `check()`. True if there are no `problems`; `notes` are only advice."""

    name: str
    problems: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lines = [f"{self.name}: {'ok' if self.ok else 'FAILED'}"]
        lines += [f"  ✗ {problem}" for problem in self.problems]
        return "\n".join(lines + [f"  · {note}" for note in self.notes])


class _Trial:
    def __init__(self, objective: Any, targets: Targets, num_outputs: int) -> None:
        self._loss = objective._bind(targets, num_outputs)
        self._values = objective._bind_values(targets, num_outputs)
        self.is_grouped = objective._kind == "group"
        self.has_values = self._values is not None

    def derivatives(self, raw: Array) -> tuple[Array, Array]:
        grad, hess = np.empty_like(raw), np.empty_like(raw)
        self._loss.derivatives(raw, grad, hess, range(len(raw)), ThreadPool(1))
        return grad, hess

    def values(self, raw: Array) -> Array:
        group = self._loss.targets.group
        count = raw.shape[1] if not self.is_grouped else 1 if group is None else len(group)
        out = np.empty((1, count))
        self._values.run(raw, out, out, 0, 0, count)
        return np.asarray(out[0])

    def numerical(self, raw: Array, size: float) -> tuple[Array, Array]:
        """Return central differences of the loss (NaN if it is unknown) and of the gradient."""
        first, second = np.full_like(raw, np.nan), np.empty_like(raw)
        # Within a group each score affects the others, so they must be moved one at a time.
        for rows in np.arange(raw.shape[1])[:, None] if self.is_grouped else [slice(None)]:
            for k in range(len(raw)):
                nudge = np.zeros_like(raw)
                nudge[k, rows] = size * (1 + np.abs(raw[k, rows]))
                up, down, width = raw + nudge, raw - nudge, 2 * nudge[k, rows]
                second[k, rows] = (self.derivatives(up)[0] - self.derivatives(down)[0])[
                    k, rows
                ] / width
                if self.has_values:
                    rise = self.values(up) - self.values(down)
                    first[k, rows] = (rise.sum() if self.is_grouped else rise) / width
        return first, second


def check_loss(objective: Any, y: Any, raw: Any, extra: dict[str, Any]) -> Report:
    objective = objective.with_params(**{n: extra.pop(n) for n in objective.params if n in extra})
    targets, scores = objective._sample(*_fill_in(objective, y, raw, extra))
    trial = _Trial(objective, targets, len(scores))
    with np.errstate(all="ignore"):
        try:
            problems, notes = _check_derivatives(trial, targets, scores)
        except LossError as error:
            return Report(objective.name, (str(error),), ())
        notes.append(_check_overflow(trial, targets, scores))
    return Report(objective.name, tuple(problems), tuple(notes))


def _fill_in(
    objective: Any, y: Any, raw: Any, extra: dict[str, Any]
) -> tuple[Any, Any, dict[str, Any]]:
    """Make up whatever the caller left out."""
    rng = np.random.default_rng(0)
    given = y if y is not None else raw
    count = (
        len(np.atleast_1d(given))
        if given is not None
        else 20
        if objective._kind == "group"
        else _ROWS
    )
    outputs = (
        objective.outputs(objective.params) if callable(objective.outputs) else objective.outputs
    )
    if y is None:
        if outputs == "classes" or objective._kind == "group":
            y = np.arange(count) % 3
        elif objective.link == "logit":
            y = np.arange(count) % 2
        else:
            y = rng.uniform(0.1, 3.0, (count, 2) if outputs == "labels" else count)
    if raw is None:
        width = objective._count_outputs(Targets(np.asarray(y, float)), None)
        raw = rng.uniform(-2.0, 4.0, (count, width))
    for name in objective._arguments:
        if name not in objective.params:  # 0 and 1 suit an indicator, and little else needs 0
            flags = "event" in name or "censor" in name
            extra.setdefault(name, rng.integers(2, size=count) if flags else np.ones(count))
    return y, raw, extra


def _check_derivatives(trial: _Trial, targets: Targets, raw: Array) -> tuple[list[str], list[str]]:
    grad, hess = trial.derivatives(raw)
    finite = (np.isfinite(grad) & np.isfinite(hess)).all(axis=0)
    if not finite.all():
        where = describe_row(targets, raw, int(finite.argmin()))
        return [f"The derivatives aren't finite at {where}."], []

    problems, notes = [], []
    # Beside a kink the two step sizes disagree, and such points prove nothing.
    coarse, fine = trial.numerical(raw, 1e-4), trial.numerical(raw, 1e-5)
    for name, source, given, rough, expected in zip(
        ("gradient", "hessian"), ("loss", "gradient"), (grad, hess), coarse, fine, strict=True
    ):
        if name == "gradient" and not trial.has_values:
            notes.append("The gradient is unchecked: attach the loss with loss=.")
            continue
        slack = _TOLERANCE * np.abs(expected) + 1e-7 * np.abs(grad).max()
        wrong = (np.abs(given - expected) > slack) & (np.abs(rough - expected) <= slack)
        if not wrong.any():
            notes.append(f"The {name} is the derivative of the {source}.")
            continue
        k, row = np.argwhere(wrong)[0]
        ratio = given[k, row] / expected[k, row]
        steady = (
            np.isfinite(ratio) and (np.abs(given - ratio * expected) <= abs(ratio) * slack).all()
        )
        finding = (
            f"The {name} is {ratio:.4g} times the derivative of the {source}."
            if steady
            else f"The {name} is {given[k, row]:.6g} at {describe_row(targets, raw, row)}, where "
            f"the derivative of the {source} is {expected[k, row]:.6g}."
        )
        # A larger hessian, or a constant in its place, is a common way to damp the steps.
        is_damping = name == "hessian" and hess.min() > 0 and np.ptp(hess) == 0 and not steady
        is_damping |= name == "hessian" and bool(steady) and ratio > 1
        if is_damping:
            notes.append(f"{finding} That only changes the size of the steps.")
        else:
            problems.append(finding)

    negative, flat = (hess < 0).mean(), ((hess == 0) & (grad != 0)).mean()
    if negative or flat:
        notes.append(
            f"Curvature is negative at {negative:.0%} of the points and zero at {flat:.0%}, so "
            "Newton's step is unsafe" + ("." if trial.is_grouped else ": leaves will be searched.")
        )
    else:
        notes.append("Curvature is positive, so leaves can take Newton's step.")
    return problems, notes


def _check_overflow(trial: _Trial, targets: Targets, raw: Array) -> str:
    for size in _EXTREMES:
        for k in range(len(raw)):
            for score in (size, -size):
                far = raw.copy()
                far[k] = score
                try:
                    results = [
                        *trial.derivatives(far),
                        trial.values(far) if trial.has_values else 0,
                    ]
                except LossError as error:
                    return str(error)
                if not all(np.isfinite(result).all() for result in results):
                    return (
                        f"It overflows at a raw score of {score:g}. If training may get there, "
                        "use the stable forms in bj.math."
                    )
    return f"It stays finite at raw scores up to ±{_EXTREMES[-1]:g}."
