"""The plot of one tree, drawn with matplotlib alone, so that Graphviz isn't needed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from boostjit._errors import InputError
from boostjit.display.axes import PLAIN_TEXT, Axes, new_axes
from boostjit.display.colors import BLUE, GREEN, GREY, ORANGE
from boostjit.display.text import format_count
from boostjit.plotting.chosen_tree import choose_tree, is_vertical
from boostjit.plotting.tree_layout import TreeLayout, horizontal_layout, vertical_layout
from boostjit.tree.tree import LEAF, Tree

_POINTS_PER_INCH = 72
_FONT_SIZE = 9.0  # in points, if the figure's size is fitted to the tree
_MAX_FONT_SIZE = 1.4 * _FONT_SIZE  # if the user's figure is larger than the tree needs
_MAX_SQUARE_INCHES = 20_000  # 800 MB of pixels at 100 dpi
_PATH_LINE_WIDTH = 1.8  # of the boxes and branches on the path of `example_case`


def plot_tree(
    booster: Any,
    ax: Axes | None = None,
    tree_index: int = 0,
    figsize: tuple[float, float] | None = None,
    dpi: float | None = None,
    show_info: Sequence[str] | None = None,
    precision: int | None = 3,
    orientation: str = "horizontal",
    example_case: Any = None,
) -> Axes:
    """Draw one tree of a model.

    A leaf shows what it adds to the raw score; those of the first round include the intercept. A
    linear leaf shows its formula. In a random forest, each tree includes the intercept, and their
    mean is the raw score. At each split, a dot marks the branch that missing values take.

    Parameters
    ----------
    booster : Booster or fitted estimator
        The model that holds the tree.
    ax : matplotlib Axes, default=None
        Where to draw; the font shrinks until the tree fits. None makes a new figure.
    tree_index : int, default=0
        The index of the tree. A negative index counts from the last tree.
    figsize : tuple of (float, float), default=None
        The width and height of a new figure, in inches. None fits it to the tree.
    dpi : float, default=None
        The resolution of a new figure. None uses matplotlib's setting.
    show_info : sequence of str, default=None
        The statistics to show in the nodes: any of "split_gain", "internal_value",
        "internal_count", "internal_weight", "leaf_count", "leaf_weight" and "data_percentage". A
        weight is a sum of hessians. None shows "leaf_count".
    precision : int or None, default=3
        The decimals of each number, or its significant digits if it is below 1. None shows all
        digits.
    orientation : {"horizontal", "vertical"}, default="horizontal"
        Whether the root is on the left or at the top. "vertical" suits small trees only.
    example_case : array-like or DataFrame of shape (1, features), default=None
        A row whose path through the tree is highlighted. None highlights nothing.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> X, y = bj.datasets.load_tips()
    >>> model = bj.train({}, bj.Dataset(X, y))
    >>> ax = bj.plot_tree(model)
    >>> ax.texts[0].get_text()
    'size ≤ 2.5'
    """
    make_layout = vertical_layout if is_vertical(orientation) else horizontal_layout
    tree, position, labels, path = choose_tree(
        booster, tree_index, show_info, precision, example_case
    )
    layout = make_layout(tree, labels)

    if ax is None:
        ax = new_axes(figsize or _default_figsize(tree, layout), dpi)
    _set_up_axes(ax, tree, layout, position)
    font_size = _fit_font_size(ax, layout)
    for node in range(len(layout.nodes)):
        _draw_node(ax, tree, layout, node, font_size, is_on_path=node in path)
        _draw_branch(ax, tree, layout, node, font_size, is_on_path=node in path)
    return ax


def _default_figsize(tree: Tree, layout: TreeLayout) -> tuple[float, float]:
    """Return the size that holds the tree at the default font size, with its title and note."""
    inches_per_unit = _FONT_SIZE / _POINTS_PER_INCH
    width = layout.width * inches_per_unit
    height = layout.height * inches_per_unit
    if width * height > _MAX_SQUARE_INCHES:
        raise InputError(
            f"This tree of {tree.num_leaves:,} leaves is too large to draw legibly. Read it with "
            "trees_to_dataframe(), or give a figsize."
        )
    return width + 0.1, height + 0.55


def _set_up_axes(ax: Axes, tree: Tree, layout: TreeLayout, tree_index: int) -> None:
    """Give the axes the layout's coordinates, a title and a note, and hide their frame."""
    ax.set(xlim=(0, layout.width), ylim=(layout.height, 0), xticks=[], yticks=[], frame_on=False)
    leaves = format_count(tree.num_leaves, "leaf", "leaves")
    # In the default position, so that the user's own `set_title` replaces it.
    ax.set_title(f"Tree {tree_index}: {leaves}", fontsize=_FONT_SIZE + 1)
    ax.set_xlabel("Missing values follow the dots.", fontsize=_FONT_SIZE - 1, alpha=0.7)


def _fit_font_size(ax: Axes, layout: TreeLayout) -> float:
    """Return the largest font size, in points, at which the tree fits the axes."""
    ax.figure.draw_without_rendering()  # the axes have their final size only after a draw
    width, height = ax.get_window_extent().size / ax.figure.dpi * _POINTS_PER_INCH
    return min(width / layout.width, height / layout.height, _MAX_FONT_SIZE)


def _draw_node(
    ax: Axes, tree: Tree, layout: TreeLayout, node: int, font_size: float, *, is_on_path: bool
) -> None:
    """Draw a node's label in a box: green for a leaf, and blue for a split."""
    color = GREEN if tree.nodes["left"][node] == LEAF else BLUE
    box = {
        "boxstyle": "round,pad=0.2",
        "facecolor": _lighten(color),
        "edgecolor": ORANGE if is_on_path else color,
        "linewidth": _PATH_LINE_WIDTH if is_on_path else 0.6,
    }
    label = layout.nodes[node]
    ax.text(
        label.x,
        label.y,
        label.text,
        size=font_size,
        color="black",
        bbox=box,
        ha="center" if layout.is_vertical else "left",
        va="center",
        in_layout=False,
        **PLAIN_TEXT,
    )


def _draw_branch(
    ax: Axes, tree: Tree, layout: TreeLayout, node: int, font_size: float, *, is_on_path: bool
) -> None:
    """Draw the right-angled line from a node's parent to the node, marked "yes" or "no"."""
    child = layout.nodes[node]
    if child.parent is None:
        return
    parent = layout.nodes[child.parent]
    split = tree.nodes[child.parent]
    is_left_child = split["left"] == node
    takes_missing = split["missing_left"] == is_left_child

    answer_style: dict[str, Any]
    if layout.is_vertical:
        # The line runs sideways and then down, with the answer beside it.
        xs = (parent.x, child.x, child.x)
        ys = (parent.y, parent.y, child.y)
        answer_x = child.x + 0.4
        answer_y = (parent.y + child.y) / 2 - 0.3
        answer_style = {"ha": "left"}
    else:
        # The line runs up or down and then right, and the answer covers a part of it.
        corner_x = parent.x + 0.6
        xs = (corner_x, corner_x, child.x)
        ys = (parent.y, child.y, child.y)
        answer_x = child.x - 0.7
        answer_y = child.y
        cover = {"facecolor": ax.figure.get_facecolor(), "linewidth": 0, "pad": 0.1 * font_size}
        answer_style = {"ha": "right", "bbox": cover}

    ax.plot(
        xs,
        ys,
        color=ORANGE if is_on_path else GREY,
        linewidth=_PATH_LINE_WIDTH if is_on_path else 0.8,
        marker="o" if takes_missing else "",
        markevery=[1],  # only at the corner
        markersize=0.45 * font_size,
    )
    answer = "yes" if is_left_child else "no"
    answer_size = 0.85 * font_size
    ax.text(answer_x, answer_y, answer, size=answer_size, alpha=0.7, va="center", **answer_style)


def _lighten(color: str) -> tuple[float, ...]:
    """Return a "#rrggbb" color mixed with white. Unlike transparency, this hides branches."""
    channels = bytes.fromhex(color.removeprefix("#"))
    return tuple(0.88 + 0.12 * channel / 255 for channel in channels)
