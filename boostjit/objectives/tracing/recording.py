"""What one run of the user's function records besides its result: its branches and its checks."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field

from boostjit.objectives.tracing.graph import Constant, Expr, follows_group_size
from boostjit.objectives.tracing.primitives import LESS, LESS_EQUAL, apply

_MAX_BRANCHES_IN_A_ROW = 64
_MAX_UNROLLED = 24
_LOOP_ADVICE = (
    "Write it with whole arrays: x[:, None] - x[None, :] for pairs, np.cumsum for running totals, "
    "and np.bincount(key, weights=x) for totals by key."
)


class UnsupportedError(Exception):
    """The function does something that can't be traced. The message gives the cause and the cure.

    It is not a `TypeError`, which libraries catch in order to try something else.
    """

    def __init__(self, message: str) -> None:
        super().__init__(message)
        # The tracer must learn of it even if the user's own `except` hides it.
        recording = current.get(None)
        if recording is not None and recording.error is None:
            recording.error = self


@dataclass
class Recording:
    """One run of the function, along one path through its `if` statements."""

    # The outcome of each condition, in the order met. A new one is taken to be true.
    branches: dict[Expr, bool]
    # Returns the largest value over all groups of an expression that doesn't read the scores.
    largest: Callable[[Expr], float]
    # What must hold for Python to raise no error on this path, such as an index being in range.
    requirements: list[Expr] = field(default_factory=list)
    error: UnsupportedError | None = None


current: ContextVar[Recording] = ContextVar("recording")


def decide(condition: Expr) -> bool:
    """Return the outcome of a condition on the path that is being recorded."""
    if isinstance(condition, Constant):
        return bool(condition.value)
    branches = current.get().branches
    if len(branches) > _MAX_BRANCHES_IN_A_ROW:
        raise UnsupportedError(
            "How often this loop runs depends on the group's values. Give it a fixed number of "
            "rounds, as in `for _ in range(10)`."
        )
    return branches.setdefault(condition, True)


def count_to(length: Expr) -> Iterator[int]:
    """Yield the passes of a Python loop. Whether each takes place is a branch like any other."""
    if isinstance(length, Constant):
        yield from range(int(length.value))
        return
    if length.reads_scores or follows_group_size(length):
        raise loop_error("over rows")
    most = current.get().largest(length)
    if most > _MAX_UNROLLED:
        raise loop_error(f"over {most:,.0f} values (more than {_MAX_UNROLLED})")
    require(apply(LESS_EQUAL, length, most), "the loop is longer than for any other group")
    for number in range(int(most)):
        if not decide(apply(LESS, number, length)):
            return
        yield number


def loop_error(kind: str) -> UnsupportedError:
    return UnsupportedError(f"A Python loop {kind} can't be compiled. {_LOOP_ADVICE}")


def require(condition: Expr, message: str) -> None:
    """Record that Python raises an error here unless `condition` holds."""
    if not isinstance(condition, Constant):
        current.get().requirements.append(condition)
    elif not condition.value:
        raise ValueError(message)
