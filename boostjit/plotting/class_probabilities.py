"""`plot_distribution` for a classifier: the stacked probabilities of each row."""

from __future__ import annotations

import numpy as np

from boostjit._jit import Array
from boostjit.display.axes import Axes, add_legend, add_swatch, decorate_axes, label_rows
from boostjit.display.colors import COLOR_CYCLE, GREY
from boostjit.plotting.rows import describe_rows, sample_in_order


def most_likely_classes(probabilities: Array, names: list[str]) -> tuple[Array, list[str]]:
    """Return the classes that get a color each, and then the sum of any others."""
    if len(names) <= len(COLOR_CYCLE):
        return probabilities, names
    shown = np.sort(np.argsort(-probabilities.sum(axis=0), kind="stable")[: len(COLOR_CYCLE)])
    others = np.delete(probabilities, shown, axis=1).sum(axis=1)
    shown_names = [names[k] for k in shown]
    return np.column_stack([probabilities[:, shown], others]), [*shown_names, "others"]


def draw_classes(
    probabilities: Array, names: list[str], row_names: list[str] | None, ax: Axes
) -> Axes:
    """Stack each row's probabilities: in named bars, or without names in sorted columns."""
    colors = (*COLOR_CYCLE, GREY)[: len(names)]
    if row_names is not None:
        starts = probabilities.cumsum(axis=1) - probabilities
        y = np.arange(len(row_names))[::-1]
        for k, color in enumerate(colors):
            ax.barh(y, probabilities[:, k], 0.6, starts[:, k], color=color)
        label_rows(ax, row_names[::-1])
        decorate_axes(ax, xlabel="Probability", ylabel="Row")
    else:
        likeliest = probabilities.argmax(axis=1)
        # The last class grows more certain toward the right, so that two classes make one curve.
        certainty = probabilities.max(axis=1) * np.where(likeliest == len(names) - 1, 1, -1)
        rows = sample_in_order(np.lexsort([certainty, likeliest]))
        ax.stackplot(
            range(len(rows)), probabilities[rows].T, colors=colors, step="mid", linewidth=0
        )
        xlabel = f"{describe_rows(len(rows), len(probabilities))}, sorted by likeliest class"
        decorate_axes(ax, xlabel=xlabel, ylabel="Probability", xlim=(0, len(rows) - 1))
    for name, color in zip(names, colors, strict=True):
        add_swatch(ax, name, color)
    add_legend(ax, beside=True)
    return ax
