"""Values whose arithmetic writes LLVM instructions, so that formulas read as formulas."""

from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils

DOUBLE, INT64 = ir.DoubleType(), ir.IntType(64)
Number: TypeAlias = Any  # a Symbol, or a Python number that is known while compiling


def _binary(floats: str, integers: str, *, reflected: bool = False) -> Callable[..., "Symbol"]:
    def method(self: "Symbol", other: Number) -> "Symbol":
        emit = getattr(self.builder, floats if self.ir.type == DOUBLE else integers)
        operands = self.ir, self.lift(other).ir
        return self.wrap(emit(*(operands[::-1] if reflected else operands)))

    return method


def _comparison(sign: str) -> Callable[..., "Symbol"]:
    def method(self: "Symbol", other: Number) -> "Symbol":
        return self.wrap(self.builder.fcmp_ordered(sign, self.ir, self.lift(other).ir))

    return method


def is_zero(number: Number) -> bool:
    """Tell whether this is a zero that is known while compiling."""
    return not isinstance(number, Symbol) and number == 0


class Symbol:
    """A float64, an int64 or a truth value. A known zero is absorbed without an instruction."""

    def __init__(self, context: Any, builder: Any, value: Any) -> None:
        self.context, self.builder, self.ir = context, builder, value

    def wrap(self, value: Any) -> "Symbol":
        return Symbol(self.context, self.builder, value)

    def lift(self, number: Number, kind: Any = None) -> "Symbol":
        """Return `number` as a Symbol, by default of this one's type."""
        if isinstance(number, Symbol):
            return number
        kind = kind or self.ir.type
        return self.wrap(kind(float(number) if kind == DOUBLE else number))

    _add, _multiply = _binary("fadd", "add"), _binary("fmul", "mul")
    __sub__, __rsub__ = _binary("fsub", "sub"), _binary("fsub", "sub", reflected=True)
    __truediv__, __rtruediv__ = _binary("fdiv", ""), _binary("fdiv", "", reflected=True)
    __and__, __or__ = _binary("", "and_"), _binary("", "or_")
    __lshift__, __rshift__ = _binary("", "shl"), _binary("", "lshr")
    __lt__, __le__, __gt__, __ge__, equals = map(_comparison, ("<", "<=", ">", ">=", "=="))

    def __add__(self, other: Number) -> "Symbol":
        return self if is_zero(other) else self._add(other)

    def __mul__(self, other: Number) -> Number:
        return 0.0 if is_zero(other) else self._multiply(other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Symbol":
        return self.wrap(self.builder.fneg(self.ir))

    def __invert__(self) -> "Symbol":
        return self.wrap(self.builder.not_(self.ir))

    def __abs__(self) -> "Symbol":
        return self.llvm("fabs")

    def __bool__(self) -> bool:
        raise TypeError("A Symbol's value isn't known while compiling: use select().")

    def select(self, if_true: Number, if_false: Number) -> "Symbol":
        branches = self.lift(if_true, DOUBLE).ir, self.lift(if_false, DOUBLE).ir
        return self.wrap(self.builder.select(self.ir, *branches))

    def reinterpret(self) -> "Symbol":
        """Return a float's bits as an integer, or an integer's bits as a float."""
        return self.wrap(self.builder.bitcast(self.ir, INT64 if self.ir.type == DOUBLE else DOUBLE))

    def llvm(self, name: str, *others: Number) -> "Symbol":
        """Apply one of LLVM's floating-point intrinsics."""
        kind = ir.FunctionType(DOUBLE, [DOUBLE] * (1 + len(others)))
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}.f64")
        return self.wrap(self.builder.call(function, [self.ir, *(self.lift(x).ir for x in others)]))

    def library(self, function: Callable[..., Any], *others: Number) -> "Symbol":
        """Apply Numba's own version of a function from floats to a float."""
        kind = self.context.typing_context.resolve_value_type(function)
        signature = kind.get_call_type(
            self.context.typing_context, (types.float64,) * (1 + len(others)), {}
        )
        emit = self.context.get_function(kind, signature)
        return self.wrap(emit(self.builder, [self.ir, *(self.lift(x).ir for x in others)]))
