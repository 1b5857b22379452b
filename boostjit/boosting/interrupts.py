"""Keeping the trees of a training that was interrupted."""

import sys
import traceback
from types import TracebackType
from typing import Any, Self

from boostjit.boosting.booster import Booster

_NOT_THE_USERS = {"boostjit", "numpy", "pandas", "scipy", *sys.stdlib_module_names}
_last: Any = None


def last_interrupted() -> Any:
    """Return the `Booster` of the last training that Ctrl-C stopped, with every finished round.

    After `cv` it is a `CVBooster`. If Ctrl-C came while the data was still being prepared, it is
    the Booster given as `init_model`, or else None.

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
    return _last


class InterruptGuard:
    """A context that hands `model`, a Booster or a CVBooster, to `last_interrupted` on Ctrl-C."""

    def __init__(self, init_model: Any) -> None:
        # Until there is a new model. An older training's must never pass for this one's.
        self._earlier = init_model if isinstance(init_model, Booster) else None
        self.model: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, trace: TracebackType | None) -> None:
        global _last
        if not isinstance(error, KeyboardInterrupt):
            return
        _last = self.model or self._earlier
        if self.model is not None:
            for booster in getattr(self.model, "boosters", [self.model]):
                booster._finish([], keep_training=False)  # the scores may hold half a round
            error.add_note("The finished rounds are kept in boostjit.last_interrupted().")
        if trace is not None:
            _drop_engine_frames(trace)


def _drop_engine_frames(trace: TracebackType) -> None:
    """They fill pages, and a notebook would keep all the training buffers alive through them."""
    names = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(trace))
    if all(name.partition(".")[0] in _NOT_THE_USERS for name in names):
        trace.tb_next = None
