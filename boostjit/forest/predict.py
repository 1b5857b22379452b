"""Raw scores and leaves for new rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, Team, inline, kernel, u64
from boostjit.data.values import Values
from boostjit.tree.tree import LEAF, NODE, Tree

_VALUES_PER_BLOCK = 1 << 17
_LANES = 16  # rows that walk a tree together, so that one's cache miss overlaps the others' work

# A leaf leads to itself, so that a walk needs no test for having arrived.
STEP = np.dtype(
    [
        ("threshold", np.float64),
        ("column", np.uint32),  # among the features that are used
        ("left", np.uint32),
        ("first_word", np.uint32),  # of a categorical node's bitset; 0 for other nodes
        ("missing_right", np.bool_),
    ],
    align=True,
)


class PackedTrees(NamedTuple):
    """Trees in flat arrays, with nodes numbered across all of them."""

    features: Array  # those that some split uses
    roots: Array  # and then the number of nodes
    steps: Array
    values: Array
    words: Array  # bitsets of the categories that go left


def pack(trees: list[Tree]) -> PackedTrees:
    sizes = [len(tree.nodes) for tree in trees]
    roots = np.cumsum([0, *sizes])
    # Joined as bytes, since NumPy compares the fields of every structured array that it joins.
    nodes = np.frombuffer(b"".join([tree.nodes.tobytes() for tree in trees]), NODE)
    is_split = nodes["left"] != LEAF
    features, columns = np.unique(nodes["feature"][is_split], return_inverse=True)

    steps = np.zeros(len(nodes), STEP)
    steps["threshold"] = np.where(is_split, nodes["threshold"], np.inf)
    steps["column"][is_split] = columns
    steps["left"] = np.where(
        is_split, nodes["left"] + np.repeat(roots[:-1], sizes), np.arange(len(nodes))
    )
    steps["missing_right"] = is_split & ~nodes["missing_left"]

    sets = np.flatnonzero(nodes["categorical"])
    word_starts = np.cumsum([1, *(nodes["threshold"][sets].astype(np.int64) // 64 + 1)])
    steps["first_word"][sets] = word_starts[:-1]
    words = np.zeros(word_starts[-1], np.uint64)
    if len(sets):  # the nodes' runs of levels follow each other in the same order as the nodes
        levels = np.concatenate([tree.levels for tree in trees])
        places = np.repeat(word_starts[:-1], nodes["num_levels"][sets]) + levels // 64
        np.bitwise_or.at(words, places, np.uint64(1) << (levels % 64).astype(np.uint64))
    return PackedTrees(features.astype(np.int64), roots, steps, nodes["value"].copy(), words)


@inline
def goes_right(steps: Array, words: Array, node: int, value: float) -> bool:
    step = steps[node]
    if step.first_word:
        if not value < step.threshold:  # missing, or a level that came after this tree
            return bool(step.missing_right)
        level = u64(value)
        return not (words[step.first_word + (level >> u64(6))] >> (level & u64(63))) & u64(1)
    return bool((value > step.threshold) | (np.isnan(value) & step.missing_right))


@inline
def _walk(packed: PackedTrees, tree: int, block: Array, start: int, size: int, at: Array) -> None:
    """Write the leaves of `size` rows to `at`."""
    steps = packed.steps
    for lane in range(size):
        at[lane] = packed.roots[tree]
    moved = packed.roots[tree + 1] - packed.roots[tree] > 1
    while moved:
        moved = False
        for lane in range(u64(size)):
            node = at[lane]
            value = block[steps[node].column, u64(start) + lane]
            at[lane] = steps[node].left + u64(goes_right(steps, packed.words, node, value))
            moved |= at[lane] != node


@kernel
def _add_scores(
    packed: PackedTrees, first: int, stop: int, block: Array, raw: Array, offset: int, at: Array
) -> None:
    for start in range(0, block.shape[1], _LANES):
        size = min(_LANES, block.shape[1] - start)
        for tree in range(first, stop):
            _walk(packed, tree, block, start, size, at)
            scores = raw[tree % len(raw)]
            for lane in range(size):
                scores[u64(offset + start + lane)] += packed.values[at[lane]]


@kernel
def _find_leaves(
    packed: PackedTrees, first: int, stop: int, block: Array, out: Array, offset: int, at: Array
) -> None:
    for start in range(0, block.shape[1], _LANES):
        size = min(_LANES, block.shape[1] - start)
        for tree in range(first, stop):
            _walk(packed, tree, block, start, size, at)
            for lane in range(size):
                out[offset + start + lane, tree - first] = at[lane]


def map_blocks(
    packed: PackedTrees,
    values: Values,
    team: Team,
    visit: Callable[[Array, int], None],
    max_rows: int = 4096,
) -> None:
    """Call `visit(block, first_row)` on the used features of all rows, a bounded block at a time."""
    step = min(max(_LANES, _VALUES_PER_BLOCK // max(1, len(packed.features))), max_rows)
    team.map_ranges(
        lambda start, stop: visit(values.read(packed.features, slice(start, stop)), start),
        values.num_rows,
        step,
    )


def add_scores(packed: PackedTrees, trees: range, values: Values, raw: Array, team: Team) -> None:
    """Add some trees to `raw`, of shape (outputs, rows), in the order that training did."""

    def visit(block: Array, start: int) -> None:
        _add_scores(packed, trees.start, trees.stop, block, raw, start, np.empty(_LANES, np.uint32))

    map_blocks(packed, values, team, visit)


def find_leaves(packed: PackedTrees, trees: range, values: Values, team: Team) -> Array:
    """Return the node of `packed` that each row ends in, of shape (rows, trees)."""
    out = np.empty((values.num_rows, len(trees)), np.int32)

    def visit(block: Array, start: int) -> None:
        _find_leaves(
            packed, trees.start, trees.stop, block, out, start, np.empty(_LANES, np.uint32)
        )

    map_blocks(packed, values, team, visit)
    return out
