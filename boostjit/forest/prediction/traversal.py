"""Raw scores and leaves for new rows."""

from collections.abc import Callable

import numpy as np

from boostjit._jit import Array, inline, kernel, u64
from boostjit._parallel import ThreadPool
from boostjit.data.values import Values
from boostjit.forest.prediction import replay
from boostjit.forest.prediction.packed import PackedTrees, goes_right

_VALUES_PER_BLOCK = 1 << 17
_ROWS_TO_REPAY_A_SCRIPT = 2000
_LANES = 16  # rows that walk a tree together, so that one's cache miss overlaps the others' work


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
def _add_one_row(
    roots: Array,
    steps: Array,
    words: Array,
    values: Array,
    first: int,
    stop: int,
    row: Array,
    raw: Array,
    at: Array,
) -> None:
    """Here the trees take their steps together."""
    for lanes in range(first, stop, _LANES):
        trees = range(u64(lanes), u64(min(lanes + _LANES, stop)))
        for tree in trees:
            at[tree] = roots[tree]
        moved = len(row) > 0
        while moved:
            moved = False
            for tree in trees:
                node = at[tree]
                value = row[steps[node].column, 0]
                at[tree] = steps[node].left + u64(goes_right(steps, words, node, value))
                moved |= at[tree] != node
    for output in range(len(raw)):
        for own in range(first + output, stop, len(raw)):
            raw[output, 0] += values[at[own]]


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
    pool: ThreadPool,
    visit: Callable[[Array, int], None],
    max_rows: int = 4096,
) -> None:
    """Call `visit(block, first_row)` on the used features of all rows, a block at a time."""
    blocks = _VALUES_PER_BLOCK // max(1, len(packed.features)) // replay.ROWS
    step = min(max(1, blocks) * replay.ROWS, max_rows)
    pool.map_ranges(
        lambda start, stop: visit(values.read(packed.features, slice(start, stop)), start),
        values.num_rows,
        step,
    )


class Predictor:
    """Walks the trees for a few rows, and replays them for many."""

    def __init__(self, packed: PackedTrees) -> None:
        self.packed = packed
        self._can_replay = replay.can_replay(packed)
        self._script: replay.ReplayPlan | None = None
        self._rows_walked = 0

    def add_scores(self, trees: range, values: Values, raw: Array, pool: ThreadPool) -> None:
        """Add some trees to `raw`, of shape (outputs, rows), in the order that training did."""
        packed, first, stop = self.packed, trees.start, trees.stop
        if values.num_rows == 1:
            self.add_one_row(trees, values.read(packed.features, slice(1)), raw)
            return
        script = self._script_for(values.num_rows)

        def visit(block: Array, start: int) -> None:
            if script is None:
                _add_scores(packed, first, stop, block, raw, start, np.empty(_LANES, np.uint32))
            else:
                replay.replay(script, first, stop, block, raw, start, *replay.make_room(script))

        map_blocks(packed, values, pool, visit)

    def add_one_row(self, trees: range, row: Array, raw: Array) -> None:
        """`row` holds the used features, in the shape (features, 1)."""
        packed, at = self.packed, np.empty(trees.stop, np.uint32)
        arrays = packed.roots, packed.steps, packed.words, packed.values
        _add_one_row(*arrays, trees.start, trees.stop, row, raw, at)

    def _script_for(self, num_rows: int) -> replay.ReplayPlan | None:
        if num_rows < replay.ROWS // 4 or not self._can_replay:
            return None
        if self._script is None:
            self._rows_walked += num_rows
            if self._rows_walked >= _ROWS_TO_REPAY_A_SCRIPT:
                self._script = replay.write_script(self.packed)
        return self._script


def find_leaves(packed: PackedTrees, trees: range, values: Values, pool: ThreadPool) -> Array:
    """Return the node of `packed` that each row ends in, of shape (rows, trees)."""
    out = np.empty((values.num_rows, len(trees)), np.int32)

    def visit(block: Array, start: int) -> None:
        _find_leaves(
            packed, trees.start, trees.stop, block, out, start, np.empty(_LANES, np.uint32)
        )

    map_blocks(packed, values, pool, visit)
    return out
