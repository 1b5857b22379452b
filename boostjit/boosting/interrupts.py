"""Keeping the trees of a training that was interrupted."""

import contextlib
from collections.abc import Iterator

from boostjit.boosting.booster import Booster

_last: Booster | None = None


def last_interrupted() -> Booster | None:
    """Return the model of the last `train` that Ctrl-C stopped, with every finished round.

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


@contextlib.contextmanager
def keeping_on_interrupt(model: Booster) -> Iterator[None]:
    global _last
    try:
        yield
    except KeyboardInterrupt:
        model._finish([], keep_training=False)  # the scores may hold half a round
        _last = model
        raise
