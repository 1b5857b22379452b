"""The callback that draws learning curves while a model trains."""

import base64
import warnings
from time import monotonic

from boostjit.boosting.callbacks import Callback, CallbackEnv, describe_round
from boostjit.display.curves import draw_curves
from boostjit.progress.screen import CellOutput, in_notebook

_FRAME_SECONDS = 0.3
_SHARE_OF_TIME = 0.02  # frames come less often if they would take more than this


class _Film:
    """The frames of one training."""

    def __init__(self, first_round: int) -> None:
        self._first_round, self._output = first_round, CellOutput()
        self._curves: dict[str, dict[str, list[float]]] = {}
        self._next_frame = 0.0

    def add(self, env: CallbackEnv) -> None:
        self._latest = env.iteration, env.evaluation_result_list
        for name, metric, value, *_ in env.evaluation_result_list:
            self._curves.setdefault(metric, {}).setdefault(name, []).append(value)
        start = monotonic()
        if start >= self._next_frame:
            self._draw()
            self._next_frame = start + max(_FRAME_SECONDS, (monotonic() - start) / _SHARE_OF_TIME)

    def close(self) -> None:
        if self._curves:
            self._draw()

    def _draw(self) -> None:
        image = draw_curves(self._curves, self._first_round)
        # Jupyter shows bare SVG only in a trusted notebook, and some viewers show nothing else.
        source = f"data:image/svg+xml;base64,{base64.b64encode(image.encode()).decode()}"
        self._output.replace(
            {
                "text/plain": describe_round(*self._latest),
                "image/svg+xml": image,
                "text/html": f'<img alt="Learning curves" src="{source}">',
            }
        )


class _LivePlot:
    order = 20  # before early stopping, which would keep the last round from it

    def __call__(self, env: CallbackEnv) -> None:
        films = env.model._callback_state
        if env.iteration == env.begin_iteration:
            if not env.evaluation_result_list:
                warnings.warn("live_plot has no metric to draw. Pass valid_sets=.", stacklevel=4)
            elif in_notebook():
                films[id(self)] = _Film(env.iteration + 1)
        if id(self) in films:
            films[id(self)].add(env)


def live_plot() -> Callback:
    """Draw each metric's learning curves during `train` or `cv`, and leave the last frame.

    It draws only in a notebook, where it needs neither widgets nor matplotlib.

    >>> data = bj.Dataset(*bj.datasets.load_tips())
    >>> model = bj.train({}, data, valid_sets=[data], callbacks=[bj.live_plot()])
    """
    return _LivePlot()
