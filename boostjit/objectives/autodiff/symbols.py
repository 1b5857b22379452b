"""Values whose arithmetic emits LLVM instructions, so that code generators read as formulas."""

from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils

DOUBLE = ir.DoubleType()
INT64 = ir.IntType(64)

# A `Symbol`, or a Python number, which is a compile-time constant.
Number: TypeAlias = Any


def is_constant_zero(number: Number) -> bool:
    """Return whether `number` is known at compile time to be 0."""
    return not isinstance(number, Symbol) and number == 0


def _binary_operator(
    *, on_floats: str = "", on_integers: str = "", reflected: bool = False
) -> Callable[..., "Symbol"]:
    """Build an operator method from the names of the `IRBuilder` methods that implement it."""

    def method(self: "Symbol", other: Number) -> "Symbol":
        instruction = getattr(self.builder, on_floats if self.ir.type == DOUBLE else on_integers)
        operand = self.lift(other).ir
        if reflected:
            return self.wrap(instruction(operand, self.ir))
        return self.wrap(instruction(self.ir, operand))

    return method


def _comparison(operator: str) -> Callable[..., "Symbol"]:
    """Build a method that compares floats. Its result is false if either is NaN."""

    def method(self: "Symbol", other: Number) -> "Symbol":
        return self.wrap(self.builder.fcmp_ordered(operator, self.ir, self.lift(other).ir))

    return method


class Symbol:
    """A float64, int64 or boolean in the function that is being generated.

    `ir` is its LLVM value, `builder` the `IRBuilder` that instructions are added to, and `context`
    Numba's target context. Adding or multiplying by a constant 0 emits nothing, so the derivatives
    of values that don't depend on `raw` cost nothing.
    """

    def __init__(self, context: Any, builder: Any, value: Any) -> None:
        self.context = context
        self.builder = builder
        self.ir = value

    def wrap(self, value: Any) -> "Symbol":
        """Return another LLVM value of the same function as a Symbol."""
        return Symbol(self.context, self.builder, value)

    def lift(self, number: Number, llvm_type: Any = None) -> "Symbol":
        """Return `number` as a Symbol. A constant gets `llvm_type`, by default this one's type."""
        if isinstance(number, Symbol):
            return number
        llvm_type = llvm_type or self.ir.type
        return self.wrap(llvm_type(float(number) if llvm_type == DOUBLE else number))

    _add = _binary_operator(on_floats="fadd", on_integers="add")
    _multiply = _binary_operator(on_floats="fmul", on_integers="mul")

    def __add__(self, other: Number) -> "Symbol":
        return self if is_constant_zero(other) else self._add(other)

    def __mul__(self, other: Number) -> Number:
        return 0.0 if is_constant_zero(other) else self._multiply(other)

    __radd__ = __add__
    __rmul__ = __mul__
    __sub__ = _binary_operator(on_floats="fsub", on_integers="sub")
    __rsub__ = _binary_operator(on_floats="fsub", on_integers="sub", reflected=True)
    __truediv__ = _binary_operator(on_floats="fdiv")
    __rtruediv__ = _binary_operator(on_floats="fdiv", reflected=True)
    __and__ = _binary_operator(on_integers="and_")
    __or__ = _binary_operator(on_integers="or_")
    __lshift__ = _binary_operator(on_integers="shl")
    __rshift__ = _binary_operator(on_integers="lshr")
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    equals = _comparison("==")

    def __neg__(self) -> "Symbol":
        return self.wrap(self.builder.fneg(self.ir))

    def __invert__(self) -> "Symbol":
        return self.wrap(self.builder.not_(self.ir))

    def __abs__(self) -> "Symbol":
        return self.call_llvm("fabs")

    def __bool__(self) -> bool:
        raise TypeError("A Symbol's value isn't known while compiling: use select().")

    def select(self, if_true: Number, if_false: Number) -> "Symbol":
        """Return `if_true if self else if_false`, without a branch. Constants become floats."""
        true_value = self.lift(if_true, DOUBLE).ir
        false_value = self.lift(if_false, DOUBLE).ir
        return self.wrap(self.builder.select(self.ir, true_value, false_value))

    def multiply_add(self, factor: Number, addend: Number) -> "Symbol":
        """Return `self * factor + addend`, as a fused instruction if the processor has one."""
        return self.call_llvm("fmuladd", factor, addend)

    def floor(self) -> "Symbol":
        return self.call_llvm("floor")

    def to_integer(self) -> "Symbol":
        """Return this float as an int64, rounded towards 0."""
        return self.wrap(self.builder.fptosi(self.ir, INT64))

    def bitcast(self) -> "Symbol":
        """Return a float's bits as an integer, or an integer's bits as a float."""
        other_type = INT64 if self.ir.type == DOUBLE else DOUBLE
        return self.wrap(self.builder.bitcast(self.ir, other_type))

    def call_llvm(self, name: str, *others: Number) -> "Symbol":
        """Return the result of LLVM's floating-point intrinsic `name` on `(self, *others)`."""
        arguments = self._arguments(others)
        function_type = ir.FunctionType(DOUBLE, [DOUBLE] * len(arguments))
        function = cgutils.get_or_insert_function(
            self.builder.module, function_type, f"llvm.{name}.f64"
        )
        return self.wrap(self.builder.call(function, arguments))

    def call_numba(self, function: Callable[..., Any], *others: Number) -> "Symbol":
        """Return the result of Numba's own implementation of `function` on `(self, *others)`."""
        arguments = self._arguments(others)
        typing_context = self.context.typing_context
        function_type = typing_context.resolve_value_type(function)
        arg_types = (types.float64,) * len(arguments)
        signature = function_type.get_call_type(typing_context, arg_types, {})
        implementation = self.context.get_function(function_type, signature)
        return self.wrap(implementation(self.builder, arguments))

    def _arguments(self, others: tuple[Number, ...]) -> list[Any]:
        return [self.ir, *(self.lift(other).ir for other in others)]
