"""The position of each node in the plot of a tree.

Nodes are placed in in-order: each has a row of its own (a column, in a vertical tree) between those
of its two subtrees. So no label can touch another label or a branch, however long the labels are
and however deep the tree is.

All lengths are in units of the font size, and y grows downward.
"""

from typing import NamedTuple

from boostjit.tree.tree import LEAF, Tree

_CHARACTER_WIDTH = 0.62  # on average
_MIN_WIDTH = 36.0  # of the whole drawing, so that its title fits

# A horizontal tree indents each node by its depth, as far as the preferred width allows.
_ROW_HEIGHT = 1.75
_MIN_INDENT = 4.0
_MAX_INDENT = 9.0
_PREFERRED_WIDTH = 76.0
_LABEL_PADDING = 2
_SEPARATOR = "  ·  "  # between the parts of a label
_SEPARATOR_LENGTH = 4  # in average characters, which are wider than its own

# A vertical tree puts each part of a label on its own line.
_LINE_HEIGHT = 1.3
_COLUMN_GAP = 1.5
_LEVEL_GAP = 3.5


class NodeLayout(NamedTuple):
    """Where one node is drawn, and its text."""

    x: float  # the label's left edge in a horizontal tree, and its centre in a vertical one
    y: float  # the label's centre
    text: str  # the whole label
    parent: int | None  # the parent's node index; None for the root


class TreeLayout(NamedTuple):
    """Where all nodes of a tree are drawn."""

    nodes: list[NodeLayout]  # by node index
    width: float  # of the whole drawing
    height: float  # of the whole drawing
    is_vertical: bool  # whether the root is at the top, rather than on the left


class _Position(NamedTuple):
    """A node's position in the structure of its tree."""

    depth: int  # 0 for the root
    order: int  # its index in an in-order traversal, which starts at the leftmost leaf
    parent: int | None  # the parent's node index; None for the root


def horizontal_layout(tree: Tree, labels: list[list[str]]) -> TreeLayout:
    """Lay out a tree with its root on the left. `labels` has the parts of each node's label."""
    positions = _traverse_in_order(tree)
    label_widths = [_one_line_width(parts) for parts in labels]
    fitting_indent = min(
        (_PREFERRED_WIDTH - label_width) / max(1, position.depth)
        for position, label_width in zip(positions, label_widths, strict=True)
    )
    indent = max(_MIN_INDENT, min(_MAX_INDENT, fitting_indent))

    nodes = []
    width = _MIN_WIDTH
    for position, parts, label_width in zip(positions, labels, label_widths, strict=True):
        x = 0.5 + indent * position.depth
        y = _ROW_HEIGHT * (position.order + 0.6)
        nodes.append(NodeLayout(x, y, text=_SEPARATOR.join(parts), parent=position.parent))
        width = max(width, x + label_width)
    height = _ROW_HEIGHT * (len(nodes) + 0.2)
    return TreeLayout(nodes, width, height, is_vertical=False)


def vertical_layout(tree: Tree, labels: list[list[str]]) -> TreeLayout:
    """Lay out a tree with its root at the top. `labels` has the parts of each node's label."""
    positions = _traverse_in_order(tree)
    longest_line = max(len(part) for parts in labels for part in parts)
    most_lines = max(len(parts) for parts in labels)
    # Nodes in adjacent columns are never on the same level, so a column needs only half a label.
    column_width = _CHARACTER_WIDTH * longest_line / 2 + _COLUMN_GAP
    level_height = _LINE_HEIGHT * most_lines + _LEVEL_GAP
    width = max(_MIN_WIDTH, column_width * (len(positions) + 1))
    margin = (width - column_width * (len(positions) - 1)) / 2

    nodes = []
    for position, parts in zip(positions, labels, strict=True):
        x = margin + column_width * position.order
        y = level_height * (position.depth + 0.4)
        nodes.append(NodeLayout(x, y, text="\n".join(parts), parent=position.parent))
    max_depth = max(position.depth for position in positions)
    height = level_height * (max_depth + 0.8)
    return TreeLayout(nodes, width, height, is_vertical=True)


def _one_line_width(parts: list[str]) -> float:
    num_characters = sum(map(len, parts)) + _SEPARATOR_LENGTH * (len(parts) - 1)
    return _CHARACTER_WIDTH * num_characters + _LABEL_PADDING


def _traverse_in_order(tree: Tree) -> list[_Position]:
    """Return each node's position, by node index.

    It keeps its own stack, because a tree can be deeper than Python's recursion limit.
    """
    positions: dict[int, _Position] = {}
    # Each entry is (node, depth, parent, whether the node's left subtree is done).
    stack: list[tuple[int, int, int | None, bool]] = [(0, 0, None, False)]
    while stack:
        node, depth, parent, is_left_done = stack.pop()
        left = int(tree.nodes["left"][node])
        if is_left_done or left == LEAF:
            positions[node] = _Position(depth, order=len(positions), parent=parent)
        else:
            right = left + 1
            stack.append((right, depth + 1, node, False))
            stack.append((node, depth, parent, True))
            stack.append((left, depth + 1, node, False))
    return [positions[node] for node in range(len(positions))]
