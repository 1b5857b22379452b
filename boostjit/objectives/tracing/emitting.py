"""Emitting LLVM instructions for the graph's expressions, and for loops over their positions."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from numba.core import cgutils

from boostjit.objectives.autodiff.dual import Jet
from boostjit.objectives.autodiff.symbols import DOUBLE, INT64, Symbol
from boostjit.objectives.tracing.graph import (
    Buffer,
    Combine,
    Constant,
    Element,
    Expr,
    GroupSize,
    Node,
    Operation,
    Position,
    Shape,
    elements_in,
    postorder,
)
from boostjit.objectives.tracing.primitives import IS_BELOW

_MAX_LENGTH = 2.0**40
# In the place of an element to differentiate by: all of them at once, each at its own rate.
_ALL_ELEMENTS = Node()


class Memory(NamedTuple):
    """Where a buffer lies while one group is processed."""

    pointer: Any  # to float64
    lengths: list[Any]  # int64, for each axis


class Emitter:
    """Emits the code for one step. Its values are valid only within that step's loops."""

    def __init__(self, group_size: Symbol, memory: dict[Buffer, Memory], domain: Shape = ()):
        self._group_size = group_size
        self._builder = group_size.builder
        self._memory = memory
        self._domain = domain
        self._counters: dict[int, Any] = {}  # int64, by axis
        # By expression, and by the element that it is differentiated by, if any.
        self._jets: dict[tuple[Node, Node | None], Jet] = {}
        self._rates: dict[Node, float] = {}
        self._totals: dict[Element, _Total] = {}

    # Expressions

    def value(self, expr: Expr) -> Symbol:
        return self.jet(expr, None).value

    def length(self, expr: Expr) -> Any:
        """Return a length as an int64. On a branch that isn't taken, it may be any number."""
        if isinstance(expr, GroupSize):
            return self._group_size.ir
        length = self.value(expr)
        return ((length > 0) & (length < _MAX_LENGTH)).select(length, 0).to_integer().ir

    def jet(self, expr: Expr, variable: Node | None) -> Jet:
        """Return the value of `expr`, with its derivatives by the element `variable`."""

        def is_missing(node: Node) -> bool:
            is_needed = node.has_gradient or variable is None
            return isinstance(node, Expr) and is_needed and (node, variable) not in self._jets

        if variable is not None and not expr.has_gradient:
            return self.jet(expr, None)
        for node in postorder([expr], is_missing):
            if (node, variable) not in self._jets:
                self._jets[node, variable] = self._emit(node, variable)
        return self._jets[expr, variable]

    def _emit(self, node: Node, variable: Node | None) -> Jet:
        if isinstance(node, Operation):
            return self._emit_operation(node, variable)
        if variable is None:
            return Jet(self._emit_leaf(node))
        assert isinstance(node, Element)
        value = self.value(node)
        if variable is _ALL_ELEMENTS:
            # The rates differ, in no simple ratio, so that a tie of two elements is broken.
            rate = self._rates.setdefault(node, 1 / (1.37 + len(self._rates)))
            return Jet(value, value.lift(rate), value.lift(0))
        return Jet(value, value.lift(1), value.lift(0)) if node is variable else Jet(value)

    def _emit_operation(self, node: Operation, variable: Node | None) -> Jet:
        if node.primitive is IS_BELOW:
            arguments = [self.jet(each, _ALL_ELEMENTS) for each in node.arguments]
        else:
            arguments = [self.jet(each, variable) for each in node.arguments]
        if variable is not None and all(each.is_constant for each in arguments):
            return self.jet(node, None)
        result = node.primitive.rule(*arguments)
        if variable is None or result.is_constant:
            return Jet(result.value)
        # The rules expect both derivatives to be symbols, unless both are known to be 0.
        value = result.value
        return Jet(value, value.lift(result.first), value.lift(result.second))

    def _emit_leaf(self, node: Node) -> Symbol:
        if isinstance(node, Constant):
            return self._group_size.lift(node.value, DOUBLE)
        if isinstance(node, Element):
            return self._group_size.wrap(self._builder.load(self._address(node)))
        count = self._counters[node.axis] if isinstance(node, Position) else self._group_size.ir
        return self._group_size.wrap(self._builder.sitofp(count, DOUBLE))

    def _address(self, element: Element) -> Any:
        builder = self._builder
        memory = self._memory[element.buffer]
        offset = INT64(0)
        axes = zip(element.index, element.buffer.shape, memory.lengths, strict=True)
        for position, expected, length in axes:
            if isinstance(position, Position) and self._domain[-1 - position.axis] is expected:
                counter = self._counters[position.axis]
            else:
                value = self.value(position)
                is_in_range = (value >= 0) & (value < value.wrap(builder.sitofp(length, DOUBLE)))
                counter = is_in_range.select(value, 0).to_integer().ir
            offset = builder.add(builder.mul(offset, length), counter)
        if len(element.index) > 1:  # an empty buffer has room for one element only
            is_empty = builder.icmp_signed("==", product(builder, memory.lengths), INT64(0))
            offset = builder.select(is_empty, INT64(0), offset)
        return builder.gep(memory.pointer, [offset], inbounds=True)

    # Loops

    @contextlib.contextmanager
    def loops(self, reads: Sequence[Expr], writes: Mapping[Element, Combine]) -> Iterator[None]:
        """Emit loops over the domain, around the body of the `with` block.

        An element is read, and a target written, in the outermost loop that fixes its position. So
        the innermost loop keeps its sums in registers, and can vectorise.
        """
        elements = elements_in(reads)
        lengths = [self.length(each) for each in self._domain]
        with contextlib.ExitStack() as stack:
            for axis in reversed(range(len(self._domain) + 1)):
                if axis < len(self._domain):
                    loop = stack.enter_context(cgutils.for_range(self._builder, lengths[-1 - axis]))
                    self._counters[axis] = loop.index
                for element in elements:
                    if self._innermost_axis(element.index) == axis:
                        self.value(element)
                for target, combine in writes.items():
                    if self._innermost_axis(target.index) == axis:
                        self._totals[target] = _Total(
                            self._group_size, self._address(target), combine
                        )
                        stack.callback(self._totals[target].write)
            yield

    def _innermost_axis(self, index: Sequence[Expr]) -> int:
        return min((axis for each in index for axis in each.axes), default=len(self._domain))

    def accumulate(self, target: Element, value: Any) -> None:
        """Combine a value with one of the targets of the loops that are being emitted."""
        self._totals[target].include(self._group_size.lift(value, DOUBLE))


class _Total:
    """A variable that collects the values for one element, until it is written to memory."""

    def __init__(self, anchor: Symbol, address: Any, combine: Combine) -> None:
        self._wrap = anchor.wrap
        self._builder = anchor.builder
        self._address = address
        self._combine = combine
        initial = -float("inf") if combine is Combine.MAX else -0.0
        self._variable = cgutils.alloca_once_value(self._builder, DOUBLE(initial))

    def include(self, value: Symbol) -> None:
        self._update(self._variable, value, flags=("reassoc", "nsz"))

    def write(self) -> None:
        self._update(self._address, self._wrap(self._builder.load(self._variable)), flags=())

    def _update(self, address: Any, value: Symbol, flags: tuple[str, ...]) -> None:
        old = self._wrap(self._builder.load(address))
        if self._combine is Combine.ADD:
            value = self._wrap(self._builder.fadd(old.ir, value.ir, flags=flags))
        elif self._combine is Combine.MAX:
            value = ((value > old) | ~value.equals(value)).select(value, old)
        self._builder.store(value.ir, address)


def product(builder: Any, lengths: Sequence[Any]) -> Any:
    """Return the product of some int64 values."""
    result = INT64(1)
    for length in lengths:
        result = builder.mul(result, length)
    return result
