"""Helpers that create and label matplotlib axes, so that all plots have the same style."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from boostjit._optional import require
from boostjit.display.text import MAX_NAME_LENGTH, shorten

# Stands for `matplotlib.axes.Axes`, which can't be imported here because matplotlib is optional.
Axes: TypeAlias = Any

# Properties for any text that holds a user's names. Without them, matplotlib reads the text between
# two dollar signs as a formula.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}

# The parts of the size of a figure that has named rows, in inches.
_WIDTH_WITHOUT_NAMES = 5.6
_WIDTH_PER_CHARACTER = 0.075
_HEIGHT_WITHOUT_ROWS = 1.3


def new_axes(figsize: tuple[float, float], dpi: float | None = None, num_panels: int = 1) -> Axes:
    """Create a figure and return its axes: one, or an array of `num_panels` side by side."""
    pyplot = require("matplotlib.pyplot", "plots")
    figure, axes = pyplot.subplots(1, num_panels, figsize=figsize, dpi=dpi, layout="constrained")
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    return axes


def figsize_for_rows(names: Sequence[str], row_height: float) -> tuple[float, float]:
    """Return the size of a figure with a row of `row_height` inches for each name.

    The width grows with the longest name, so the area for the data stays the same.
    """
    longest_name = min(MAX_NAME_LENGTH, max(map(len, names)))
    width = _WIDTH_WITHOUT_NAMES + _WIDTH_PER_CHARACTER * longest_name
    height = _HEIGHT_WITHOUT_ROWS + row_height * len(names)
    return width, height


def decorate_axes(
    ax: Axes,
    *,
    title: str | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
    grid: Literal["x", "y", "both"] | None = None,
) -> None:
    """Set the title, the axis labels, the limits and the grid. None leaves one unchanged."""
    if title is not None:
        ax.set_title(title, **PLAIN_TEXT)
    if xlabel is not None:
        ax.set_xlabel(xlabel, **PLAIN_TEXT)
    if ylabel is not None:
        ax.set_ylabel(ylabel, **PLAIN_TEXT)
    if xlim is not None:
        ax.set_xlim(xlim)
    if ylim is not None:
        ax.set_ylim(ylim)
    if grid is not None:
        ax.grid(axis=grid, alpha=0.3)
        ax.set_axisbelow(True)


def label_rows(ax: Axes, names: Sequence[str]) -> None:
    """Label the rows at y = 0, 1, 2, ... with `names`, so the first name is at the bottom."""
    ax.set_yticks(range(len(names)), [shorten(name) for name in names], **PLAIN_TEXT)
    ax.set_ylim(-0.7, len(names) - 0.3)
    ax.tick_params(axis="y", length=0)


def add_swatch(ax: Axes, name: str, color: str, alpha: float = 1.0) -> None:
    """Add a legend entry for a filled area."""
    ax.plot([], [], color=color, alpha=alpha, linewidth=8, solid_capstyle="butt", label=name)


def add_legend(ax: Axes, *, beside: bool = False) -> None:
    """Add a legend of the lines that were given a label, inside the axes or `beside` them."""
    # matplotlib labels the other lines "_child0", "_child1" and so on.
    lines = [line for line in ax.get_lines() if not line.get_label().startswith("_child")]
    position = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if beside else {}
    # Start with placeholders, because `legend` drops any label that begins with an underscore.
    legend = ax.legend(lines, ["placeholder"] * len(lines), frameon=False, **position)
    for text, line in zip(legend.get_texts(), lines, strict=True):
        text.set(text=shorten(line.get_label()), **PLAIN_TEXT)
