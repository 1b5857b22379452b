"""A compiled function of one group, and running it on all groups of some rows."""

import itertools
from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.data.targets import read_only
from boostjit.objectives.compiler.lru import LruCache
from boostjit.objectives.tracing.codegen import Arguments, Status, make_kernel
from boostjit.objectives.tracing.graph import (
    Expr,
    Loop,
    Scan,
    ScanKind,
    describe,
    follows_group_size,
    postorder,
)
from boostjit.objectives.tracing.scans import SORT_WORK
from boostjit.objectives.tracing.schedule import Schedule, Step, make_schedule

_MAX_CACHED_KERNELS = 128
_ROWS_PER_BLOCK = 1 << 13  # less work isn't worth handing to a thread
_MAX_BLOCKS = 256
_PAIRS_PER_ROW = 4  # this many pairs cost about as much as a row
_GROWTH = 4
_MAX_BUFFER_LENGTH = 1 << 30
_NOTHING = np.empty(0)

_kernels: LruCache[Any] = LruCache(_MAX_CACHED_KERNELS)


class OutOfMemory(Exception):
    """One group's buffers are too large."""

    def __init__(self, group: int) -> None:
        super().__init__(group)
        self.group = group


class Program:
    """The kernel for a traced function, with the values of its parameters and constant arrays."""

    def __init__(self, value: Expr, *, differentiates: bool) -> None:
        self.schedule: Schedule = make_schedule(value)
        # One more value lets an empty table be read like any other.
        self.tables = read_only(np.concatenate([*(t.values for t in self.schedule.tables), [0.0]]))
        key = (describe([value]), differentiates)
        self.kernel = _kernels.get_or_make(
            key, lambda: make_kernel(self.schedule, differentiates=differentiates)
        )

        nodes = postorder([value])
        self.sorts = any(isinstance(node, Scan) and node.kind is ScanKind.ARGSORT for node in nodes)
        self.visits_pairs = any(
            sum(map(follows_group_size, node.domain)) > 1
            for node in nodes
            if isinstance(node, Loop)
        )


class Outputs(NamedTuple):
    """The arrays that a run writes to."""

    values: Array  # (groups,)
    grad: Array = _NOTHING  # (rows,), or empty if no derivatives are wanted
    hess: Array = _NOTHING


@dataclass
class _Block:
    """Consecutive groups that one thread works on, with their buffers that never change."""

    start: int
    stop: int
    cache: Array
    is_filled: bool = False
    keeps_cache: bool = True


class Runner:
    """Runs a program on each group. A group's results don't depend on the number of threads.

    `columns` has the shape (columns, rows). `bounds` holds each group's first row, and the end.
    """

    def __init__(self, program: Program, columns: Array, bounds: Array) -> None:
        self._program = program
        self._columns = read_only(np.ascontiguousarray(columns, np.float64))
        self._bounds = read_only(np.ascontiguousarray(bounds, np.int64))
        self._blocks = [self._make_block(*each) for each in itertools.pairwise(self._divide())]
        largest = int(np.diff(bounds).max())
        steps = [*program.schedule.score_steps * 3, *program.schedule.data_steps]
        self._scratch_length = _estimate_length(steps, SORT_WORK * largest, 1)
        self._spare_scratch: deque[Array] = deque()  # unlike a list, safe between threads

    def _divide(self) -> list[int]:
        """Return the first group of each block, and the end. Blocks take about equally long."""
        sizes = np.diff(self._bounds).astype(float)
        work = np.cumsum(sizes + self._program.visits_pairs * sizes**2 / _PAIRS_PER_ROW)
        num_blocks = int(np.clip(work[-1] // _ROWS_PER_BLOCK, 1, _MAX_BLOCKS))
        starts = np.searchsorted(work, work[-1] * np.arange(num_blocks) / num_blocks, "right")
        return list(np.unique([*starts, len(sizes)]).tolist())

    def _make_block(self, start: int, stop: int) -> _Block:
        num_rows = int(self._bounds[stop] - self._bounds[start])
        length = _estimate_length(self._program.schedule.data_steps, num_rows, stop - start)
        return _Block(start, stop, np.empty(length))

    def run(self, scores: Array, factors: Array, outputs: Outputs, pool: ThreadPool) -> None:
        """Write the results at `scores`, of shape (rows,), or raise `OutOfMemory`."""
        scores = read_only(np.ascontiguousarray(scores, np.float64))
        factors = read_only(factors)
        if not self._program.kernel.overloads:  # compile on this thread, which reports progress
            example = self._arguments(self._blocks[0], scores, factors, outputs, _NOTHING)
            self._program.kernel.compile((numba.typeof(example),))
        pool.map(lambda block: self._run_block(block, scores, factors, outputs), self._blocks)

    def _run_block(self, block: _Block, scores: Array, factors: Array, outputs: Outputs) -> None:
        """Run the kernel, again and again with more memory if it needs that."""
        try:
            scratch = self._spare_scratch.pop()
        except IndexError:
            scratch = np.empty(self._scratch_length)
        while True:
            arguments = self._arguments(block, scores, factors, outputs, scratch)
            status, group = self._program.kernel(arguments)
            if status == Status.DONE:
                break
            full = block.cache if status == Status.CACHE_FULL else scratch
            if len(full) >= _MAX_BUFFER_LENGTH:
                raise OutOfMemory(group)
            larger = np.empty(min(_GROWTH * len(full), _MAX_BUFFER_LENGTH))
            if status == Status.SCRATCH_FULL:
                scratch = larger
            else:
                # Buffers far longer than their groups are too many to keep for all of them.
                block.cache = larger
                block.keeps_cache = block.stop - block.start == 1
        self._spare_scratch.append(scratch)
        block.is_filled = block.keeps_cache

    def _arguments(
        self, block: _Block, scores: Array, factors: Array, outputs: Outputs, scratch: Array
    ) -> tuple[Any, ...]:
        arguments = Arguments(
            columns=self._columns,
            tables=self._program.tables,
            bounds=self._bounds,
            factors=factors,
            scores=scores,
            values=outputs.values,
            grad=outputs.grad,
            hess=outputs.hess,
            cache=block.cache,
            scratch=scratch,
            start=block.start,
            stop=block.stop,
            fills_cache=not block.is_filled,
            keeps_cache=block.keeps_cache,
            wants_derivatives=len(outputs.grad) > 0,
        )
        return tuple(arguments)  # Numba recognises a plain tuple's type faster


def evaluate_once(program: Program, columns: Array, bounds: Array, scores: Array) -> Array:
    """Return each group's value, without keeping anything for another run."""
    outputs = Outputs(np.empty(len(bounds) - 1))
    Runner(program, columns, bounds).run(scores, np.ones(len(bounds) - 1), outputs, ThreadPool(1))
    return outputs.values


def _estimate_length(steps: list[Step], num_rows: int, num_groups: int) -> int:
    """Return a length that holds these buffers, unless one is several times its group's size.

    Memory that is never written to costs nothing.
    """
    buffers = [buffer for step in steps for buffer in step]
    num_arrays = sum(bool(buffer.shape) for buffer in buffers)
    return 1024 + 2 * num_arrays * num_rows + 2 * len(buffers) * num_groups
