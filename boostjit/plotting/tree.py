"""One tree, drawn without Graphviz.

Each node gets a line of its own, between the lines of its two subtrees. So however long the
labels are and however deep the tree is, no label can touch another label or a branch.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from boostjit._jit import Record
from boostjit.boosting.conversion import as_booster
from boostjit.boosting.model import state_of
from boostjit.data.schema import Feature, Schema
from boostjit.display.axes import GREY, LITERAL, Axes, Pair, new_axes
from boostjit.display.text import BLUE, GREEN, ORANGE, count_of, shorten, show_number, show_value
from boostjit.params import check_integer
from boostjit.tree.tree import LEAF, Tree

_DETAILS = [
    "split_gain",
    "internal_value",
    "internal_count",
    "internal_weight",
    "leaf_count",
    "leaf_weight",
    "data_percentage",
]
_LEVELS_SHOWN, _NAME_LENGTH = 4, 48
_FONT_POINTS = 9.0
_MAX_SQUARE_INCHES = 20_000  # 800 MB of pixels at 100 dpi
# In units of the font's size.
_LINE, _LETTER, _SMALLEST_INDENT, _LARGEST_INDENT, _PAGE_WIDTH = 1.75, 0.62, 4.0, 9.0, 76.0


class _Place(NamedTuple):
    depth: int
    position: int  # from the first leaf to the last
    parent: int | None


def plot_tree(
    booster: Any,
    ax: Axes = None,
    tree_index: int = 0,
    figsize: Pair | None = None,
    dpi: float | None = None,
    show_info: Sequence[str] | None = None,
    precision: int | None = 3,
    orientation: str = "horizontal",
    example_case: Any = None,
) -> Axes:
    """Draw one tree, and return the axes. The figure grows with the tree, unless it is given.

    Leaves show what they add to the raw score; the first round's include the intercept.

    Args:
        booster: A Booster or a fitted estimator.
        show_info: Any of "split_gain", "internal_value", "internal_count", "internal_weight",
            "leaf_count", "leaf_weight" and "data_percentage". By default "leaf_count".
        orientation: "horizontal", or "vertical", which suits small trees only.
        example_case: A table of one row, whose path is highlighted.

    Example:
        >>> model = bj.train({}, bj.Dataset(*bj.datasets.load_tips()))
        >>> bj.plot_tree(model).texts[0].get_text()
        'size ≤ 2.5'
    """
    model = as_booster(booster, "booster")
    trees = state_of(model).forest.trees_with_intercept()
    if not -len(trees) <= check_integer(tree_index, "tree_index") < len(trees):
        raise IndexError(f"tree_index is {tree_index}, but the model has {len(trees)} trees.")
    details = ["leaf_count"] if show_info is None else list(show_info)
    if not set(details) <= set(_DETAILS):
        raise ValueError(f"show_info must be a list of some of {_DETAILS}, not {show_info!r}.")
    if orientation not in ("horizontal", "vertical"):
        raise ValueError(f"orientation must be 'horizontal' or 'vertical', not {orientation!r}.")
    tree, is_upright = trees[tree_index], orientation == "vertical"
    places = _arrange(tree)
    lines = _labels(tree, state_of(model).forest.columns, details, precision)
    labels = [("\n" if is_upright else "  ·  ").join(parts) for parts in lines]

    path: list[int] = []
    if example_case is not None:
        leaves = model.predict(example_case, num_iteration=0, pred_leaf=True)
        if len(leaves) != 1:
            raise ValueError(f"example_case must have one row, not {len(leaves)}.")
        path = [tree.leaf_nodes()[leaves[0, tree_index]]]
        while (parent := places[path[-1]].parent) is not None:
            path.append(parent)

    points, (width, height) = (_upright if is_upright else _sideways)(places, lines)
    inches = _FONT_POINTS / 72
    if ax is None and figsize is None and width * height * inches**2 > _MAX_SQUARE_INCHES:
        raise ValueError(
            f"This tree of {tree.num_leaves:,} leaves is too large to draw legibly. Read it with "
            "trees_to_dataframe(), or give a figsize."
        )
    if ax is None:
        ax = new_axes(figsize or (width * inches + 0.1, height * inches + 0.35), dpi)
    ax.set(xlim=(0, width), ylim=(height, 0))
    ax.set_axis_off()
    title = f"Tree {tree_index % len(trees)}: {count_of(tree.num_leaves, 'leaf', 'leaves')}"
    ax.set_title(
        f"{title}.  Missing values follow the dots.", loc="left", fontsize=_FONT_POINTS + 1
    )
    ax.figure.draw_without_rendering()  # settles the size of the axes, which limits the font's
    room = ax.get_window_extent().size / ax.figure.dpi * 72
    font = min(room[0] / width, room[1] / height, 1.4 * _FONT_POINTS)
    _draw(ax, tree, places, points, labels, path, font, is_upright)
    return ax


def _arrange(tree: Tree) -> list[_Place]:
    places: dict[int, _Place] = {}
    pending: list[tuple[int, int, int | None, bool]] = [(0, 0, None, False)]
    while pending:
        node, depth, parent, is_due = pending.pop()
        left = int(tree.nodes["left"][node])
        if is_due or left == LEAF:
            places[node] = _Place(depth, len(places), parent)
        else:
            yes, no = (left, depth + 1, node, False), (left + 1, depth + 1, node, False)
            pending += [no, (node, depth, parent, True), yes]
    return [places[node] for node in range(len(places))]


def _labels(
    tree: Tree, schema: Schema, details: list[str], precision: int | None
) -> list[list[str]]:
    """Return the parts of each node's label."""
    labels, all_rows = [], max(1, tree.nodes["count"][0])
    categories = tree.category_sets(np.arange(len(tree.nodes)))
    for node, value, chosen in zip(tree.nodes, tree.mean_values(), categories, strict=True):
        if node["left"] == LEAF:
            kind, head = "leaf", show_number(value, precision)
        else:
            kind, head = (
                "internal",
                _question(node, schema.features[node["feature"]], chosen, precision),
            )
        texts = {
            "split_gain": f"gain {show_number(node['gain'], precision)}" * (kind != "leaf"),
            "internal_value": f"value {show_number(value, precision)}" * (kind != "leaf"),
            f"{kind}_count": count_of(node["count"], "row"),
            f"{kind}_weight": f"weight {show_number(node['hess'], precision)}",
            "data_percentage": f"{node['count'] / all_rows:.1%}",
        }
        labels.append([head, *(text for key, text in texts.items() if text and key in details)])
    return labels


def _question(node: Record, feature: Feature, chosen: Any, precision: int | None) -> str:
    name, threshold = shorten(feature.name, _NAME_LENGTH), node["threshold"]
    if node["categorical"]:
        categories = (chosen if feature.categories is None else feature.categories[chosen]).tolist()
        names = [shorten(show_value(level), 20) for level in categories[:_LEVELS_SHOWN]]
        if len(categories) > len(names):
            names.append(f"{len(categories) - len(names):,} more")
        if len(names) > 1:
            return f"{name} in {{{', '.join(names)}}}"
        return f"{name} is {names[0] if names else 'missing'}"
    if threshold >= np.finfo(float).max:
        return f"{name} is not missing" if np.isinf(threshold) else f"{name} < inf"
    if feature.categories is not None and threshold >= 0:
        last = feature.categories.tolist()[min(int(threshold), len(feature.categories) - 1)]
        return f"{name} ≤ {shorten(show_value(last), 20)}"
    return f"{name} ≤ {show_number(threshold, precision)}"


def _sideways(places: list[_Place], labels: list[list[str]]) -> tuple[list[Pair], Pair]:
    """Return where each label begins, and the size of the whole."""
    widths = [_LETTER * len("  · ".join(parts)) + 2 for parts in labels]
    fitting = ((_PAGE_WIDTH - w) / max(1, p.depth) for p, w in zip(places, widths, strict=True))
    indent = max(_SMALLEST_INDENT, min(_LARGEST_INDENT, *fitting))
    points = [(0.5 + indent * p.depth, _LINE * (p.position + 0.6)) for p in places]
    width = max(36.0, *(x + w for (x, _), w in zip(points, widths, strict=True)))
    return points, (width, _LINE * (len(places) + 0.2))


def _upright(places: list[_Place], labels: list[list[str]]) -> tuple[list[Pair], Pair]:
    """Return the centre of each label, and the size of the whole."""
    step = _LETTER * max(len(part) for parts in labels for part in parts) / 2 + 1.5
    level = 1.3 * max(map(len, labels)) + 3.5
    width = max(36.0, step * (len(places) + 1))
    left = (width - step * (len(places) - 1)) / 2
    points = [(left + step * p.position, level * (p.depth + 0.4)) for p in places]
    return points, (width, level * (max(p.depth for p in places) + 0.8))


def _draw(
    ax: Axes,
    tree: Tree,
    places: list[_Place],
    points: list[Pair],
    labels: list[str],
    path: list[int],
    font: float,
    is_upright: bool,
) -> None:
    gap = {"facecolor": ax.figure.get_facecolor(), "linewidth": 0, "pad": 0.1 * font}
    style: dict[str, Any]
    for node, (place, (x, y)) in enumerate(zip(places, points, strict=True)):
        colour = GREEN if tree.nodes["left"][node] == LEAF else BLUE
        edge, thickness = (ORANGE, 1.8) if node in path else (colour, 0.6)
        box = {"boxstyle": "round,pad=0.2", "fc": _tint(colour), "ec": edge, "lw": thickness}
        style = {"ha": "center" if is_upright else "left", "va": "center", "in_layout": False}
        ax.text(x, y, labels[node], size=font, color="black", bbox=box, **style, **LITERAL)
        if place.parent is None:
            continue
        split, (from_x, from_y) = tree.nodes[place.parent], points[place.parent]
        is_yes = split["left"] == node
        corner = (x, from_y) if is_upright else (from_x + 0.6, y)
        start = (from_x, from_y) if is_upright else (corner[0], from_y)
        ax.plot(
            *zip(start, corner, (x, y), strict=True),
            color=ORANGE if node in path else GREY,
            linewidth=1.8 if node in path else 0.8,
            marker="o" * bool(split["missing_left"] == is_yes),
            markevery=[1],
            markersize=0.45 * font,
        )
        if is_upright:
            at, style = (x + 0.4, (from_y + y) / 2 - 0.3), {"ha": "left", "va": "center"}
        else:
            at, style = (x - 0.7, y), {"ha": "right", "va": "center", "bbox": gap}
        ax.text(*at, "yes" if is_yes else "no", size=0.85 * font, alpha=0.7, **style)


def _tint(colour: str) -> tuple[float, ...]:
    """Return a pale form that is opaque, so that it hides the branch behind it."""
    return tuple(0.88 + 0.12 * part / 255 for part in bytes.fromhex(colour[1:]))
