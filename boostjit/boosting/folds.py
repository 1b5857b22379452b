"""Training the folds of a cross-validation side by side, and reporting their rounds in order."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Generic, NamedTuple, TypeVar

from boostjit._parallel import ThreadPool
from boostjit._parallel.barrier import is_aborted
from boostjit._warn import Notice, redirect_warnings, warn
from boostjit.boosting.session import TrainingSession
from boostjit.gbdt.evaluation import Result

Value = TypeVar("Value")

# A thread stays with one fold for this long, while that fold's data is in its cache.
_SLICE_SECONDS = 0.01
# Results are reported about this often, and early stopping wastes at most twice these rounds.
_REPORT_SECONDS = 0.1
_MAX_ROUNDS_PER_REPORT = 16


class Outcome(NamedTuple, Generic[Value]):
    """A call's result or error, and its warnings, which are kept for the user's thread."""

    value: Value | Exception
    notices: list[Notice]

    def unwrap(self) -> Value:
        """Issue the call's warnings, and return its value or raise its error."""
        for notice in self.notices:
            warn(*notice)
        if isinstance(self.value, Exception):
            raise self.value
        return self.value


def capture(function: Callable[[], Value]) -> Outcome[Value]:
    """Call a function, and store its warnings and any error instead of issuing them."""
    notices: list[Notice] = []
    try:
        with redirect_warnings(notices.append):
            return Outcome(function(), notices)
    except Exception as error:
        return Outcome(error, notices)


class FoldRunner:
    """Advances each fold's session on a thread of `pool`.

    With `may_run_ahead`, folds train beyond the round that was last reported, so that no thread
    waits for another. Nothing may then look at the models until `drop_unreported` is called.
    """

    def __init__(
        self,
        sessions: Sequence[TrainingSession],
        pool: ThreadPool,
        num_rounds: int,
        *,
        may_run_ahead: bool,
    ) -> None:
        self._sessions = sessions
        self._pool = pool
        self._may_run_ahead = may_run_ahead
        self._first_round = sessions[0].state.forest.num_rounds
        self._num_reported = 0
        self._num_rounds = num_rounds
        self._rounds_per_report = 1
        self._unreported: list[deque[Outcome[list[Result]]]] = [deque() for _ in sessions]
        self._idle_folds = set(range(len(sessions)))
        self._lock = threading.Lock()

    def advance(self) -> list[list[Result]]:
        """Return each fold's results of the next round."""
        if self._pool.size == 1:
            return [session.advance() for session in self._sessions]
        if not all(self._unreported):
            self._train_ahead()
        by_fold = [outcomes.popleft().unwrap() for outcomes in self._unreported]
        self._num_reported += 1
        return by_fold

    def drop_unreported(self) -> None:
        """Cut the models back to the rounds that `advance` has returned."""
        if self._may_run_ahead and self._pool.size > 1:
            for session in self._sessions:
                session.drop_rounds_after(self._first_round + self._num_reported)

    def _train_ahead(self) -> None:
        """Train until every fold has some rounds to report. Some folds may get more."""
        remaining = self._num_rounds - self._num_reported
        wanted = min(self._rounds_per_report, remaining)
        limit = min(2 * wanted, remaining) if self._may_run_ahead else 1
        start = monotonic()
        self._pool.map(lambda _: self._work(wanted, limit), range(self._pool.size))
        if self._may_run_ahead:
            affordable = int(wanted * _REPORT_SECONDS / max(monotonic() - start, 1e-6))
            self._rounds_per_report = max(1, min(affordable, _MAX_ROUNDS_PER_REPORT))

    def _work(self, wanted: int, limit: int) -> None:
        """Keep advancing the idle fold that is furthest behind. Each thread runs this.

        It ends when all folds have `wanted` rounds to report. No fold gets more than `limit`.
        """
        while not self._is_done(wanted):
            with self._lock:
                candidates = [fold for fold in self._idle_folds if self._needs_more(fold, limit)]
                if not candidates:
                    return
                fold = min(candidates, key=lambda fold: len(self._unreported[fold]))
                self._idle_folds.remove(fold)
            outcomes = self._unreported[fold]
            slice_end = monotonic() + _SLICE_SECONDS
            while self._needs_more(fold, limit) and monotonic() < slice_end:
                outcomes.append(capture(self._sessions[fold].advance))
                if len(outcomes) >= wanted and self._is_done(wanted):
                    break
            with self._lock:
                self._idle_folds.add(fold)

    def _needs_more(self, fold: int, count: int) -> bool:
        """Tell whether a fold has fewer than `count` rounds to report, and hasn't failed."""
        outcomes = self._unreported[fold]
        has_failed = bool(outcomes) and isinstance(outcomes[-1].value, Exception)
        return len(outcomes) < count and not has_failed

    def _is_done(self, wanted: int) -> bool:
        """Tell whether no fold needs more rounds to reach `wanted`, or the pool was aborted."""
        folds = range(len(self._sessions))
        is_ready = not any(self._needs_more(fold, wanted) for fold in folds)
        return is_ready or is_aborted(self._pool.barrier)
