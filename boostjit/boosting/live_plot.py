"""The callback that draws learning curves while a model trains."""

from __future__ import annotations

import base64
from time import monotonic

from boostjit._warn import warn
from boostjit.boosting.callback_state import callback_state
from boostjit.boosting.callbacks import Callback, CallbackEnv, describe_round
from boostjit.display.curves import draw_curves
from boostjit.progress.screen import CellOutput, in_notebook

_MIN_REDRAW_SECONDS = 0.3
_MAX_SHARE_OF_TIME = 0.02  # redrawing becomes rarer if it would take more than this


class _LiveCurves:
    """The learning curves of one training, in a notebook output that is redrawn in place."""

    def __init__(self, first_round: int) -> None:
        self._first_round = first_round
        self._output = CellOutput()
        self._curves: dict[str, dict[str, list[float]]] = {}  # by metric, and then by set
        self._next_redraw = 0.0

    def add(self, env: CallbackEnv) -> None:
        self._latest = env.iteration, env.evaluation_result_list
        for dataset_name, metric_name, value, *_ in env.evaluation_result_list:
            self._curves.setdefault(metric_name, {}).setdefault(dataset_name, []).append(value)
        start = monotonic()
        if start >= self._next_redraw:
            self.draw()
            seconds = monotonic() - start
            self._next_redraw = start + max(_MIN_REDRAW_SECONDS, seconds / _MAX_SHARE_OF_TIME)

    def draw(self) -> None:
        if not self._curves:
            return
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
    order = 20  # before early stopping, whose exception would hide the last round

    def __call__(self, env: CallbackEnv) -> None:
        state = callback_state(env.model)
        if env.iteration == env.begin_iteration:
            if not env.evaluation_result_list:
                warn("live_plot has no metric to draw. Pass valid_sets=.")
            elif in_notebook():
                curves = state.values[id(self)] = _LiveCurves(env.iteration + 1)
                state.on_end[id(self)] = lambda model: curves.draw()
        if id(self) in state.values:
            state.values[id(self)].add(env)


def live_plot() -> Callback:
    """Make a callback that draws each metric's learning curves during training.

    It draws only in a notebook, where it needs neither widgets nor matplotlib. The final picture
    stays in the cell's output.

    Returns
    -------
    callable
        An item for the `callbacks` of `train`, `cv` or `fit`.

    Examples
    --------
    >>> data = bj.Dataset(*bj.datasets.load_tips())
    >>> model = bj.train({}, data, valid_sets=[data], callbacks=[bj.live_plot()])
    """
    return _LivePlot()
