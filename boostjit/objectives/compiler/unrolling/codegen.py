"""Emitting the LLVM instructions of a traced function."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from boostjit.objectives.autodiff.dual import Jet, dual
from boostjit.objectives.autodiff.symbols import DOUBLE, Symbol
from boostjit.objectives.compiler.unrolling.graph import CONSTANT, INPUT, LOOKUP, Node, rule_of
from boostjit.objectives.compiler.unrolling.tracer import Trace

_BYTES_PER_FLOAT = 8


def as_intrinsic(trace: Trace, differentiate: bool) -> Any:
    """Build an intrinsic that takes the traced function's arguments, and returns its result."""
    return_type = _type_of(trace.result, dual if differentiate else types.float64)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        emitter = _Emitter(context, builder, signature.args[0], args[0])
        for node in trace.nodes:
            emitter.emit(node)
        emitter.raise_errors(trace)
        return emitter.pack(trace.result, return_type)

    @intrinsic
    def function(typing_context: Any, *arguments: Any) -> Any:
        return return_type(types.StarArgTuple.from_types(arguments)), codegen

    return function


def _type_of(result: Any, number_type: Any) -> Any:
    if isinstance(result, Node):
        return number_type
    return types.Tuple([_type_of(each, number_type) for each in result])


class _Emitter:
    """The `Jet`s of the nodes that have been emitted. `arguments` is an LLVM tuple."""

    def __init__(self, context: Any, builder: Any, argument_types: Any, arguments: Any) -> None:
        self._context = context
        self._builder = builder
        self._argument_types = argument_types
        self._arguments = arguments
        self._jets: dict[Node, Jet] = {}

    def emit(self, node: Node) -> None:
        """Emit a node, after its operands."""
        operands = [self._jets[each] for each in node.operands]
        if node.operation == INPUT:
            self._jets[node] = self._read_input(*node.detail)
        elif node.operation == CONSTANT:
            self._jets[node] = Jet(Symbol(self._context, self._builder, DOUBLE(node.detail)))
        elif node.operation == LOOKUP:
            self._jets[node] = Jet(self._look_up(node.detail, operands[0].value))
        else:
            self._jets[node] = _follow_rule(node, operands)

    def _read_input(self, position: int, item: int) -> Jet:
        """Return an argument that is a number, or an item of a tuple or of a C-ordered array."""
        numba_type = self._argument_types[position]
        value = self._builder.extract_value(self._arguments, position)
        if isinstance(numba_type, types.UniTuple):
            value = self._builder.extract_value(value, item)
        elif isinstance(numba_type, types.Array):
            data = self._context.make_array(numba_type)(self._context, self._builder, value).data
            value = self._builder.load(cgutils.gep(self._builder, data, item))
        item_type = getattr(numba_type, "dtype", numba_type)
        return Jet.unpack(self._context, self._builder, item_type, value)

    def _look_up(self, table: bytes, index: Symbol) -> Symbol:
        builder = self._builder
        contents = ir.ArrayType(ir.IntType(8), len(table))(bytearray(table))
        constant = cgutils.global_constant(builder, "table", contents)
        constant.align = _BYTES_PER_FLOAT
        # Every path is computed, even one whose index is out of range.
        is_inside = (index >= 0) & (index < len(table) // _BYTES_PER_FLOAT)
        place = is_inside.select(index, 0).to_integer()
        items = builder.bitcast(constant, DOUBLE.as_pointer())
        return index.wrap(builder.load(builder.gep(items, [place.ir])))

    def raise_errors(self, trace: Trace) -> None:
        """Emit code that raises the exception of the row's path, if it has one."""
        for number, error in enumerate(trace.errors, 1):
            is_raised = self._jets[trace.error].value.equals(number)
            with cgutils.if_unlikely(self._builder, is_raised.ir):
                self._context.call_conv.return_user_exc(self._builder, type(error), error.args)

    def pack(self, result: Any, numba_type: Any) -> Any:
        """Return the LLVM value of a node, or of nested tuples of nodes."""
        if isinstance(result, Node):
            return self._jets[result].pack(numba_type)
        items = list(map(self.pack, result, numba_type))
        return self._context.make_tuple(self._builder, numba_type, items)


def _follow_rule(node: Node, operands: list[Jet]) -> Jet:
    rule = rule_of(node.operation)
    assert rule is not None
    result = rule(*operands)
    if isinstance(result, Symbol):
        return Jet(result.select(1, 0))
    return Jet(result.value) if all(each.is_constant for each in operands) else result
