"""What the plots share: making axes, and putting users' text on them as it is."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from boostjit._optional import require
from boostjit.display.text import shorten

Axes: TypeAlias = Any
Pair: TypeAlias = tuple[float, float]

# Otherwise matplotlib reads the text between two dollar signs as a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
GREY = "#8a8a8a"
NAME_LENGTH = 60


def new_axes(figsize: Pair, dpi: float | None = None, columns: int = 1) -> Axes:
    pyplot = require("matplotlib.pyplot", "plots")
    figure, axes = pyplot.subplots(1, columns, figsize=figsize, dpi=dpi, layout="constrained")
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    return axes


def size_for_rows(names: Sequence[str], row_inches: float) -> Pair:
    """Return a figure's size that leaves the same room beside any names."""
    longest = min(NAME_LENGTH, max(map(len, names)))
    return 5.6 + 0.075 * longest, 1.3 + row_inches * len(names)


def finish(
    ax: Axes,
    title: str | None,
    xlabel: str | None,
    ylabel: str | None,
    xlim: Pair | None = None,
    ylim: Pair | None = None,
    grid: str | None = None,
) -> Axes:
    """Apply what isn't None, and return the axes. `grid` is "x", "y" or "both"."""
    for write, text in ((ax.set_title, title), (ax.set_xlabel, xlabel), (ax.set_ylabel, ylabel)):
        if text is not None:
            write(text, **LITERAL)
    for limit, pair in ((ax.set_xlim, xlim), (ax.set_ylim, ylim)):
        if pair is not None:
            limit(pair)
    if grid is not None:
        ax.grid(axis=grid, alpha=0.3)
        ax.set_axisbelow(True)
    return ax


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Label the heights 0, 1, 2 and so on."""
    ax.set_yticks(range(len(names)), [shorten(name, NAME_LENGTH) for name in names], **LITERAL)
    ax.set_ylim(-0.7, len(names) - 0.3)
    ax.tick_params(axis="y", length=0)


def add_legend(ax: Axes) -> None:
    """List the lines that have a label, even one that begins with an underscore."""
    lines = [line for line in ax.get_lines() if not line.get_label().startswith("_child")]
    legend = ax.legend(lines, ["line"] * len(lines), frameon=False)
    for text, line in zip(legend.get_texts(), lines, strict=True):
        text.set(text=shorten(line.get_label(), NAME_LENGTH), **LITERAL)
