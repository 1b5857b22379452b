"""The shape of a loss."""

import itertools
from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit.data.targets import Targets
from boostjit.display.axes import GREY, LITERAL, Axes, add_legend, finish, new_axes
from boostjit.display.text import shorten, show_call, show_value
from boostjit.objectives.links import raw_score_for
from boostjit.objectives.spec import DecoratedSpec
from boostjit.progress.report import Progress

_DASHES = "-", "--", "-.", ":"  # curves often coincide
_POINTS, _REACH = 400, 4.0  # an even count steps over the centre, where there is often a kink


def plot_objective(
    objective: DecoratedSpec, y: Any, raw: Any, ax: Axes, output: int, extra: dict[str, Any]
) -> Axes:
    """See `Objective.plot`."""
    extra = dict.fromkeys(objective.extra_names, 1.0) | extra
    labels = _usual_labels(objective) if y is None else np.array(y, float, ndmin=1)
    if objective.outputs == "labels":
        labels = np.atleast_2d(labels)
    width = objective.count_outputs(Targets(labels), None)
    if not 0 <= output < width:
        raise ValueError(f"output must be from 0 to {width - 1}, not {output}.")
    scores = (
        _usual_scores(objective, labels, width, output) if raw is None else np.array(raw, float)
    )
    if scores.ndim != 1 or len(scores) < 2:
        raise ValueError("raw must list the scores to plot at, such as np.linspace(-3, 3, 200).")
    with Progress():
        curves = [_curves(objective, label, scores, width, output, extra) for label in labels]

    given = ax
    ax = new_axes((9.6, 2.9), columns=3) if ax is None else ax
    panels = np.ravel(ax)
    if len(panels) not in (1, 3):
        raise ValueError(f"ax must be one Axes or three, not {len(panels)}.")
    titles = "loss" if objective.has_loss else "loss (integrated gradient)", "gradient", "hessian"
    name, is_shared = shorten(show_call(objective.name, objective.params), 80), len(panels) == 1
    for at, (panel, title) in enumerate(zip(np.resize(panels, 3), titles, strict=True)):
        for label, values, dashes in zip(labels, curves, itertools.cycle(_DASHES)):
            text = f"y = {', '.join(map(show_value, np.ravel(label).tolist()))}"
            panel.plot(scores, values[at], dashes, label=f"{title}, {text}" if is_shared else text)
        panel.axhline(0, color=GREY, linewidth=0.6, zorder=1)
        xlabel = "raw" if objective.outputs is None else f"raw[{output}]"
        finish(panel, name if is_shared else title, xlabel, None, grid="both")
    add_legend(panels[0])
    if given is None:
        panels[0].figure.suptitle(name, **LITERAL)
    return ax


def _usual_labels(objective: DecoratedSpec) -> Array:
    if objective.works_on_groups:
        return np.array([1.0])
    if objective.outputs == "classes" or objective.link == "logit":
        return np.array([0.0, 1.0])
    return np.array([1.0 if objective.link == "log" else 0.0])


def _usual_scores(objective: DecoratedSpec, labels: Array, width: int, output: int) -> Array:
    link = objective.link_for(width)[output]
    if link in ("logit", "softmax"):
        return np.linspace(-_REACH, _REACH, _POINTS)
    is_shape = output > 0 and isinstance(objective.outputs, tuple)  # such as a spread
    best = [0.0] if is_shape else [raw_score_for(link, label) for label in labels.ravel()]
    reach = _REACH / 2 if link == "log" else max(_REACH, np.abs(best).max() / 2)
    return np.linspace(min(best) - reach, max(best) + reach, _POINTS)


def _curves(
    objective: DecoratedSpec,
    label: Array,
    scores: Array,
    width: int,
    output: int,
    extra: dict[str, Any],
) -> tuple[Array, Array, Array]:
    """Return the loss, the gradient and the hessian. All other scores are held at 0."""
    size = 2 if objective.works_on_groups else 1  # a row needs another, of label 0, to outrank
    y = np.zeros((len(scores) * size, *np.shape(label)))
    raw = np.zeros((len(y), width))
    y[::size], raw[::size, output] = label, scores
    extra = extra | ({"group": [size] * len(scores)} if size > 1 else {})
    grad, hess = (
        values.reshape(len(y), width)[::size, output]
        for values in objective.source.grad_hess(y, raw, **extra)
    )
    targets, by_output = objective.read_arrays(y, raw, extra)
    function = objective.make_value_function(targets, width)
    if function is None:
        areas = np.append(0, np.cumsum(np.diff(scores) * (grad[1:] + grad[:-1]) / 2))
        return areas - areas.min(), grad, hess
    return function.values(by_output), grad, hess
