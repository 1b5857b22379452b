"""Generating the kernel that runs a schedule on a range of groups, with its derivatives.

The gradient comes from reverse-mode differentiation: the steps run again from last to first, and
each passes the loss's derivative by its result on to the elements that it read.

The hessian's diagonal is approximated, and passed on in the same way. Where u = f(x), x gets
hess(u)·f′² + grad(u)·f″. That leaves out the terms in which one score acts along two ways at once.
It is exact for sums over rows or pairs, the softmax and the Cox likelihood, and off by a share of
about 1/n for means, variances and correlations.
"""

import enum
import itertools
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from boostjit._jit import Array
from boostjit._jit.decorators import compile_lazily
from boostjit.objectives.autodiff.dual import absorbing_product
from boostjit.objectives.autodiff.symbols import DOUBLE, INT64, Symbol
from boostjit.objectives.tracing import scans
from boostjit.objectives.tracing.emitting import Emitter, Memory, product
from boostjit.objectives.tracing.graph import (
    Buffer,
    Column,
    Combine,
    Derivative,
    Element,
    Loop,
    Scan,
    ScanKind,
    Scores,
    postorder,
)
from boostjit.objectives.tracing.schedule import Schedule, Step

_SCANS = {
    ScanKind.CUMSUM: scans.cumsum,
    ScanKind.RUNNING_ARGMAX: scans.running_argmax,
    ScanKind.ARGSORT: scans.argsort,
}
_POINTER = types.CPointer(types.float64)


class Arguments(NamedTuple):
    """What the kernel is called with. During code generation, each field holds its LLVM value."""

    columns: Array  # (columns, rows)
    tables: Array  # the values of the schedule's tables, one after another
    bounds: Array  # (groups + 1,) int64: each group's first row, and then the end
    factors: Array  # (groups,): what each group's derivatives are multiplied by
    scores: Array  # (rows,)
    values: Array  # (groups,): receives each group's result
    grad: Array  # (rows,)
    hess: Array  # (rows,)
    cache: Array  # holds the buffers that don't depend on the scores
    scratch: Array  # holds all others, for one group at a time
    start: int  # the range of groups
    stop: int
    fills_cache: bool
    keeps_cache: bool  # if false, each group overwrites the last one's part of the cache
    wants_derivatives: bool


class Status(enum.IntEnum):
    """Why the kernel returned."""

    DONE = 0
    CACHE_FULL = 1
    SCRATCH_FULL = 2


def make_kernel(schedule: Schedule, *, differentiates: bool) -> Any:
    """Return a function of `Arguments`, which returns a `Status` and the group that it ended at."""

    @intrinsic
    def run_groups(typing_context: Any, arguments: Any) -> Any:
        return_type = types.UniTuple(types.int64, 2)

        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = [
                context.make_array(each)(context, builder, value)
                if isinstance(each, types.Array)
                else value
                for each, value in zip(
                    arguments, cgutils.unpack_tuple(builder, args[0]), strict=True
                )
            ]
            generator = _Generator(context, builder, Arguments(*values), schedule)
            return context.make_tuple(builder, return_type, generator.emit(differentiates))

        return return_type(arguments), codegen

    def kernel(arguments):  # type: ignore[no-untyped-def]
        return run_groups(arguments)

    return compile_lazily(kernel)


class _Arena(NamedTuple):
    """An array from which buffers are allocated one after another."""

    array: Any
    used: Any  # a variable: how many of its elements are taken
    when_full: Status


class _Generator:
    """Emits the body of the kernel."""

    def __init__(self, context: Any, builder: Any, arguments: Any, schedule: Schedule) -> None:
        self._context = context
        self._builder = builder
        self._arguments = arguments
        self._schedule = schedule
        self._status = self._variable()
        self._group = self._variable()
        self._cache = _Arena(arguments.cache, self._variable(), Status.CACHE_FULL)
        self._scratch = _Arena(arguments.scratch, self._variable(), Status.SCRATCH_FULL)
        self._end = builder.append_basic_block("end")
        self._memory: dict[Buffer, Memory] = {}

    def _variable(self) -> Any:
        return cgutils.alloca_once_value(self._builder, INT64(0))

    def emit(self, differentiates: bool) -> list[Any]:
        """Emit the loop over groups, and return the status and the last group."""
        builder = self._builder
        arguments = self._arguments
        groups = cgutils.for_range_slice(builder, arguments.start, arguments.stop, INT64(1))
        with groups as (group, _):
            builder.store(group, self._group)
            first_row = self._start_group(group)
            self._emit_value(group)
            if differentiates:
                with builder.if_then(arguments.wants_derivatives):
                    self._emit_derivatives(group, first_row)
        builder.branch(self._end)
        builder.position_at_end(self._end)
        return [builder.load(self._status), builder.load(self._group)]

    def _at(self, array: Any, offset: Any) -> Any:
        return self._builder.gep(array.data, [offset], inbounds=True)

    def _return_if(self, condition: Any, status: Status) -> None:
        with self._builder.if_then(condition, likely=False):
            self._builder.store(INT64(int(status)), self._status)
            self._builder.branch(self._end)

    def _emitter(self, domain: Any = ()) -> Emitter:
        return Emitter(self._group_size, self._memory, domain)

    # Memory

    def _start_group(self, group: Any) -> Any:
        """Locate the group's inputs, free the last group's buffers, and return its first row."""
        builder = self._builder
        arguments = self._arguments
        first_row = builder.load(self._at(arguments.bounds, group))
        end = builder.load(self._at(arguments.bounds, builder.add(group, INT64(1))))
        size = builder.sub(end, first_row)
        self._group_size = Symbol(self._context, builder, size)

        self._memory[Scores.of()] = Memory(self._at(arguments.scores, first_row), [size])
        for node in postorder([self._schedule.result]):
            if isinstance(node, Column):
                start = builder.mul(INT64(node.number), arguments.scores.nitems)
                pointer = self._at(arguments.columns, builder.add(start, first_row))
                self._memory[node] = Memory(pointer, [size])
        offset = 0
        for table in self._schedule.tables:
            lengths = [self._emitter().length(each) for each in table.shape]
            self._memory[table] = Memory(self._at(arguments.tables, INT64(offset)), lengths)
            offset += len(table.values)

        builder.store(INT64(0), self._scratch.used)
        with builder.if_then(builder.not_(arguments.keeps_cache)):
            builder.store(INT64(0), self._cache.used)
        return first_row

    def _allocate(self, arena: _Arena, lengths: list[Any]) -> Memory:
        """Allocate an array. An empty one gets one element, since it may still be read."""
        builder = self._builder
        used = builder.load(arena.used)
        needed = DOUBLE(1.0)  # as a float, which can't overflow
        for length in lengths:
            needed = builder.fmul(needed, builder.sitofp(length, DOUBLE))
        available = builder.sitofp(builder.sub(arena.array.nitems, used), DOUBLE)
        self._return_if(builder.fcmp_ordered(">=", needed, available), arena.when_full)
        size = product(builder, lengths)
        size = builder.select(builder.icmp_signed("==", size, INT64(0)), INT64(1), size)
        builder.store(builder.add(used, size), arena.used)
        return Memory(self._at(arena.array, used), lengths)

    def _allocate_step(self, arena: _Arena, step: Step) -> None:
        for buffer in step:
            lengths = [self._emitter().length(each) for each in buffer.shape]
            self._memory[buffer] = self._allocate(arena, lengths)

    def _fill(self, buffer: Buffer, value: float) -> None:
        builder = self._builder
        memory = self._memory[buffer]
        if not memory.lengths:
            builder.store(DOUBLE(value), memory.pointer)
        elif value == 0:
            num_bytes = product(builder, [INT64(8), *memory.lengths])
            cgutils.memset(builder, memory.pointer, num_bytes, 0)
        else:
            with cgutils.for_range(builder, product(builder, memory.lengths)) as loop:
                builder.store(DOUBLE(value), builder.gep(memory.pointer, [loop.index]))

    # The function's value

    def _emit_value(self, group: Any) -> None:
        builder = self._builder
        for step in self._schedule.data_steps:
            self._allocate_step(self._cache, step)
            with builder.if_then(self._arguments.fills_cache):
                self._emit_step(step)
        for step in self._schedule.score_steps:
            self._allocate_step(self._scratch, step)
            self._emit_step(step)
        value = builder.load(self._memory[self._schedule.result].pointer)
        builder.store(value, self._at(self._arguments.values, group))

    def _emit_step(self, step: Step) -> None:
        if isinstance(scan := step[0], Scan):
            self._call_scan(_SCANS[scan.kind], scan, scan.source)
            return
        targets = {Element.of(loop, loop.target): loop.combine for loop in step}
        for loop in step:
            if loop.combine is not Combine.SET:
                self._fill(loop, loop.combine.identity)
        emitter = self._emitter(step[0].domain)
        with emitter.loops([loop.value for loop in step], targets):
            for loop, target in zip(step, targets, strict=True):
                emitter.accumulate(target, emitter.value(loop.value))

    def _call_scan(self, function: Any, out: Buffer, source: Buffer) -> None:
        """Call one of `scans` on each row of the last axis."""
        builder = self._builder
        *outer_lengths, length = self._memory[out].lengths
        work = self._memory[out]
        if function is scans.argsort:
            work = self._allocate(self._scratch, [INT64(scans.SORT_WORK), length])
        function_type = types.Dispatcher(function)
        arg_types = (_POINTER, _POINTER, types.int64, _POINTER)
        signature = function_type.get_call_type(self._context.typing_context, arg_types, {})
        call = self._context.get_function(function_type, signature)
        with cgutils.for_range(builder, product(builder, outer_lengths)) as loop:
            start = [builder.mul(loop.index, length)]
            rows = [builder.gep(self._memory[each].pointer, start) for each in (out, source)]
            call(builder, [*rows, length, work.pointer])

    # Its derivatives

    def _emit_derivatives(self, group: Any, first_row: Any) -> None:
        arguments = self._arguments
        steps = [
            [each for each in step if each.has_gradient] for step in self._schedule.score_steps
        ]
        for order, array in ((1, arguments.grad), (2, arguments.hess)):
            of_scores = Derivative.of(Scores.of(), order)
            self._memory[of_scores] = Memory(self._at(array, first_row), [self._group_size.ir])
            self._fill(of_scores, 0.0)
            for buffer in itertools.chain(*steps):
                derivative = Derivative.of(buffer, order)
                self._memory[derivative] = self._allocate(
                    self._scratch, self._memory[buffer].lengths
                )
                self._fill(derivative, 0.0)
        factor = self._builder.load(self._at(arguments.factors, group))
        self._builder.store(factor, self._memory[Derivative.of(self._schedule.result, 1)].pointer)

        for step in filter(None, reversed(steps)):
            if isinstance(scan := step[0], Scan):
                for order in (1, 2):
                    derivatives = (Derivative.of(each, order) for each in (scan.source, scan))
                    self._call_scan(scans.add_reverse_cumsum, *derivatives)
            else:
                self._emit_reverse_loops(step)

    def _emit_reverse_loops(self, loops: list[Loop]) -> None:
        """Pass the derivatives by these loops' results on to the elements that they read."""
        results = {loop: _derivatives_of(Element.of(loop, loop.target)) for loop in loops}
        variables = {loop: _elements_with_gradient(loop) for loop in loops}
        reads = [each for loop in loops for each in (loop.value, *results[loop])]
        targets = itertools.chain(*map(_derivatives_of, itertools.chain(*variables.values())))

        emitter = self._emitter(loops[0].domain)
        with emitter.loops(reads, dict.fromkeys(targets, Combine.ADD)):
            for loop in loops:
                grad, hess = map(emitter.value, results[loop])
                for element in variables[loop]:
                    jet = emitter.jet(loop.value, element)
                    second = absorbing_product(grad, jet.second)
                    if loop.passes_hessian:
                        second += absorbing_product(hess, jet.first * jet.first)
                    grad_target, hess_target = _derivatives_of(element)
                    emitter.accumulate(grad_target, absorbing_product(grad, jet.first))
                    emitter.accumulate(hess_target, second)


def _derivatives_of(element: Element) -> list[Element]:
    """Return an element's gradient and its hessian."""
    return [Element.of(Derivative.of(element.buffer, order), element.index) for order in (1, 2)]


def _elements_with_gradient(loop: Loop) -> list[Element]:
    nodes = postorder([loop.value], lambda node: node.has_gradient and not isinstance(node, Buffer))
    return [node for node in nodes if isinstance(node, Element)]
