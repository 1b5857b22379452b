"""Keeping the finished rounds of a training that Ctrl-C interrupted."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Sequence
from types import TracebackType
from typing import Any, Self

from boostjit.boosting.booster import Booster
from boostjit.boosting.session import TrainingSession

_LIBRARY_PACKAGES = {"boostjit", "numpy", "pandas", "scipy", *sys.stdlib_module_names}
_last_interrupted: Any = None


def last_interrupted() -> Any:
    """Return the model of the last training that Ctrl-C stopped, with every finished round.

    Returns
    -------
    Booster, CVBooster or None
        A `CVBooster` after `cv`. If Ctrl-C came while the data was still being prepared, the
        Booster that was given as `init_model`, or else None.

    Examples
    --------
    >>> def press_ctrl_c(env):
    ...     if env.iteration == 6:
    ...         raise KeyboardInterrupt
    >>> data = bj.Dataset(*bj.datasets.load_tips())
    >>> try:
    ...     bj.train({}, data, callbacks=[press_ctrl_c])
    ... except KeyboardInterrupt:
    ...     model = bj.train({}, data, 3, init_model=bj.last_interrupted())
    >>> model.current_iteration()
    10
    """
    return _last_interrupted


class InterruptGuard:
    """A context that, on Ctrl-C, makes the model in training available from `last_interrupted`."""

    def __init__(self, init_model: Any) -> None:
        # Even None replaces the model of an older interrupt, which must not pass for this one's.
        self._model: Any = init_model if isinstance(init_model, Booster) else None
        self._sessions: Sequence[TrainingSession] = ()

    def keep(self, model: Any, sessions: Sequence[TrainingSession]) -> None:
        """Name the Booster or CVBooster to keep, once it exists, and the sessions that train it."""
        self._model = model
        self._sessions = sessions

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, trace: TracebackType | None) -> None:
        global _last_interrupted
        if not isinstance(error, KeyboardInterrupt):
            return
        _last_interrupted = self._model
        for session in self._sessions:
            session.finish([])  # its scores may hold half a round, so it can't continue
        if self._sessions:
            error.add_note("The finished rounds are kept in boostjit.last_interrupted().")
        if trace is not None:
            _drop_library_frames(trace)


def _drop_library_frames(trace: TracebackType) -> None:
    """Cut a traceback that has none of the user's code in it.

    It would fill pages, and a notebook would keep all training buffers alive through its frames.
    """
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(trace))
    if all(module.partition(".")[0] in _LIBRARY_PACKAGES for module in modules):
        trace.tb_next = None
