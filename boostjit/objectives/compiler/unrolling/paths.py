"""Running a function along each of its branches, and merging the results into one graph.

When the function needs the value of a term, for an `if` or as an index, it asks the current `Path`.
If the path has no answer, the run ends, and the function is run again for each possible answer.
"""

import math
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from boostjit.objectives.compiler.errors import Untraceable
from boostjit.objectives.compiler.unrolling.graph import CONSTANT, Graph, Node

_MAX_RUNS = 1024
_MAX_ANSWERS = 150  # on one path
# The values that are tried for an index or a count that nothing else limits.
_MAX_INDEX = 64

# These show a mistake in the code. Other exceptions may be meant for some rows, or never occur.
_MISTAKES = (TypeError, AttributeError, NameError, ImportError, RecursionError, Untraceable)

_TOO_MANY_BRANCHES = (
    "it has too many branches, or a loop whose length depends on the row (use np.where in the "
    "place of `if`)"
)

current_path: ContextVar["Path"] = ContextVar("current_path")


class _Unanswered(BaseException):
    """Ends a run. It isn't an `Exception`, so that the function's own `except` doesn't catch it."""


class Path:
    """The answers that one run of the function gets."""

    def __init__(self, graph: Graph, truths: dict[Node, bool], indices: dict[Node, int]) -> None:
        self.graph = graph
        self.truths = truths
        self.indices = indices
        # What the run asked in vain, and whether as an index. NumPy may swallow `_Unanswered`.
        self.question: tuple[Node, bool] | None = None

    def is_true(self, condition: Node) -> bool:
        """Return the truth of `condition` on this path, or end the run."""
        if condition.operation is np.logical_not:
            return not self.is_true(condition.operands[0])
        if condition in self.truths:
            return self.truths[condition]
        for known, truth in self.truths.items():
            if (implied := _implied_truth(condition, known, truth)) is not None:
                return implied
        self.question = self.question or (condition, False)
        raise _Unanswered

    def index(self, integer: Node) -> int:
        """Return the value of `integer` on this path, or end the run."""
        if integer in self.indices:
            return self.indices[integer]
        self.question = self.question or (integer, True)
        raise _Unanswered

    def given(self, condition: Node, truth: bool, indices: dict[Node, int] | None = None) -> "Path":
        """Return this path with one more answer."""
        return Path(self.graph, self.truths | {condition: truth}, self.indices | (indices or {}))


class _Range(NamedTuple):
    """A condition of the form `low <= subject <= high`."""

    subject: Node
    low: float
    high: float


def _as_range(condition: Node) -> _Range | None:
    """Return the comparison of a number with a constant as a range, and None for all else."""
    if condition.operation not in (np.less, np.less_equal, np.equal):
        return None
    left, right = condition.operands
    subject, bound = (right, left) if left.operation == CONSTANT else (left, right)
    # Ties are broken by derivatives, so for such a number `<` and `==` can both be true.
    if bound.operation != CONSTANT or subject.has_derivatives:
        return None
    if condition.operation is np.equal:
        return _Range(subject, bound.detail, bound.detail)
    far_end = math.inf if bound is left else -math.inf
    is_strict = condition.operation is np.less
    near_end = math.nextafter(bound.detail, far_end) if is_strict else bound.detail
    return _Range(subject, min(near_end, far_end), max(near_end, far_end))


def _implied_truth(condition: Node, known: Node, truth: bool) -> bool | None:
    """Return what the `truth` of `known` says about `condition`, as y == 1 does about y < 3.

    Comparing a label with each of K classes then gives K + 1 paths, and not 2ᴷ.
    """
    asked = _as_range(condition)
    given = _as_range(known)
    if asked is None or given is None or asked.subject is not given.subject:
        return None
    if not truth:
        return False if given.low <= asked.low and asked.high <= given.high else None
    if asked.low <= given.low and given.high <= asked.high:
        return True
    return False if asked.high < given.low or given.high < asked.low else None


class Outcome(NamedTuple):
    """What the function does on some of its paths."""

    result: Any  # a node, or nested tuples of nodes; None if all these paths raise
    error: Node  # 0, or the position in `Explorer.errors` of what is raised, counted from 1


class Explorer:
    """Follows all the paths of `run`, which returns a node or nested tuples of nodes."""

    def __init__(self, run: Callable[[], Any]) -> None:
        self._run = run
        self._graph = Graph()
        self._num_runs = 0
        self.errors: list[Exception] = []
        self.is_complete = True  # false if an index has been limited to `_MAX_INDEX`

    def explore(self) -> Outcome:
        """Return the outcome of the whole function. If every path raises, so does this."""
        outcome = self._follow(Path(self._graph, {}, {}))
        if outcome.result is None:
            raise self.errors[0]
        return outcome

    def _follow(self, path: Path) -> Outcome:
        """Return the outcome of all the paths that begin with the answers of `path`."""
        outcome = self._run_on(path)
        if outcome is not None:
            return outcome
        assert path.question is not None
        node, is_index = path.question
        if is_index:
            return self._follow_each_index(path, node)
        if_true = self._follow(path.given(node, True))
        if_false = self._follow(path.given(node, False))
        return self._merge(node, if_true, if_false)

    def _run_on(self, path: Path) -> Outcome | None:
        """Run the function once. Return None if it asks a question that `path` can't answer."""
        self._num_runs += 1
        if self._num_runs > _MAX_RUNS or len(path.truths) > _MAX_ANSWERS:
            raise Untraceable(_TOO_MANY_BRANCHES)
        token = current_path.set(path)
        try:
            result = self._run()
        except (Exception, _Unanswered) as error:
            if path.question is not None:
                return None
            if isinstance(error, _MISTAKES) or not isinstance(error, Exception):
                raise
            return self._failure(error)
        finally:
            current_path.reset(token)
        return Outcome(result, self._graph.constant(0)) if path.question is None else None

    def _failure(self, error: Exception) -> Outcome:
        known = [repr(each) for each in self.errors]
        if repr(error) not in known:
            known.append(repr(error))
            self.errors.append(error)
        return Outcome(None, self._graph.constant(known.index(repr(error)) + 1))

    def _follow_each_index(self, path: Path, integer: Node) -> Outcome:
        """Follow 0, 1, 2, … and then −1, −2, …, each until the index is out of range."""
        cases, is_limited = self._follow_values(path, integer, range(_MAX_INDEX + 1))
        negative = range(-1, -len(cases) - 1, -1) if is_limited else [-1]
        cases += self._follow_values(path, integer, negative)[0]

        self.is_complete &= is_limited
        too_large = f"with arrays of scores, a count or an index can be at most {_MAX_INDEX}"
        outcome = self._failure(IndexError("index out of range" if is_limited else too_large))
        for condition, case in reversed(cases):
            outcome = self._merge(condition, case, outcome)
        return outcome

    def _follow_values(
        self, path: Path, integer: Node, values: Iterable[int]
    ) -> tuple[list[tuple[Node, Outcome]], bool]:
        """Return each value's condition and outcome, and whether an IndexError ended the list."""
        cases: list[tuple[Node, Outcome]] = []
        for value in values:
            condition = self._graph.node(np.equal, integer, self._graph.constant(value))
            outcome = self._follow(path.given(condition, True, {integer: value}))
            if self._is_index_error(outcome) and any(case.result for _, case in cases):
                return cases, True
            cases.append((condition, outcome))
        return cases, False

    def _is_index_error(self, outcome: Outcome) -> bool:
        if outcome.result is not None or outcome.error.operation != CONSTANT:
            return False
        return isinstance(self.errors[int(outcome.error.detail) - 1], IndexError)

    def _merge(self, condition: Node, if_true: Outcome, if_false: Outcome) -> Outcome:
        def select(one: Any, other: Any) -> Any:
            if one is None or other is None:
                return other if one is None else one
            if isinstance(one, Node) and isinstance(other, Node):
                return self._graph.select(condition, one, other)
            if isinstance(one, tuple) and isinstance(other, tuple) and len(one) == len(other):
                return tuple(map(select, one, other))
            raise TypeError("it must return a result of the same form on every path")

        return Outcome(*map(select, if_true, if_false))
