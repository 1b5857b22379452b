"""Dual numbers: their Numba type, and their arithmetic during code generation.

At a kink, such as `abs` at 0, the derivatives are those just to the right, because comparisons
break a tie by the first derivative. All the pieces of a smooth formula like
max(x, 0) + log1p(exp(−|x|)) then agree on the side, and its derivatives are correct at 0 too.

An infinite value, such as an outer cut point divided by a scale, has meaningless derivatives. It
can reach a finite loss only through a function that is flat there, such as `sigmoid`, or as a
divisor. Both multiply those derivatives by 0, and `absorbing_product` makes that 0 and not NaN.
"""

from dataclasses import dataclass
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import lower_cast, models, register_model

from boostjit.objectives.autodiff.symbols import Number, Symbol, is_constant_zero

# The Numba types of plain numbers, which convert to a dual number with derivatives of 0.
REAL_TYPES = (types.Float, types.Integer, types.Boolean)


class DualType(types.Type):
    """The Numba type of a float64 together with its first and second derivative."""

    def __init__(self) -> None:
        super().__init__(name="dual")

    def unify(self, context: Any, other: Any) -> Any:
        """Return the type of a variable that is dual on one path and `other` on another.

        This lets `total = 0.0` be followed by `total += loss`. There is no cast from a dual number
        back to a float, which would drop the derivatives silently.
        """
        return self if isinstance(other, REAL_TYPES) else None


dual = DualType()


def is_number(numba_type: Any) -> bool:
    """Return whether this is the type of a dual number or of a plain one."""
    return isinstance(numba_type, (DualType, *REAL_TYPES))


@register_model(DualType)
class _DualModel(models.StructModel):
    """The memory layout of a dual number: three float64s."""

    def __init__(self, manager: Any, numba_type: Any) -> None:
        members = [(name, types.float64) for name in ("value", "first", "second")]
        super().__init__(manager, numba_type, members)


@dataclass
class Jet:
    """A dual number during code generation. Its operators apply the rules of differentiation.

    A derivative is the Python number 0 if the value is known not to depend on `raw`.
    """

    value: Symbol  # f(raw)
    first: Number = 0.0  # f′(raw)
    second: Number = 0.0  # f″(raw)

    @classmethod
    def unpack(cls, context: Any, builder: Any, numba_type: Any, value: Any) -> "Jet":
        """Build a Jet from the LLVM value of a dual number or of a plain one."""
        if numba_type == dual:
            members = cgutils.unpack_tuple(builder, value, 3)
        else:
            members = [context.cast(builder, value, numba_type, types.float64)]
        return cls(*(Symbol(context, builder, member) for member in members))

    def pack(self, numba_type: Any = dual) -> Any:
        """Return the LLVM value of a dual number, or of a float for any other `numba_type`."""
        if numba_type != dual:
            return self.value.ir
        members = [self.value.lift(each).ir for each in (self.value, self.first, self.second)]
        return cgutils.make_anonymous_struct(self.value.builder, members)

    @property
    def is_constant(self) -> bool:
        """Whether both derivatives are known at compile time to be 0."""
        return is_constant_zero(self.first) and is_constant_zero(self.second)

    def lift(self, other: Any) -> "Jet":
        """Return `other` as a Jet. A Symbol or a Python number gets derivatives of 0."""
        return other if isinstance(other, Jet) else Jet(self.value.lift(other))

    def chain(self, value: Symbol, first: Number, second: Number) -> "Jet":
        """Return g(self) by the chain rule, given g, g′ and g″ at `self.value`.

        (g∘f)′ = g′·f′, and (g∘f)″ = g″·f′² + g′·f″.
        """
        outer_term = absorbing_product(second, self.first * self.first)
        inner_term = absorbing_product(first, self.second)
        return Jet(value, absorbing_product(first, self.first), outer_term + inner_term)

    def __add__(self, other: Any) -> "Jet":
        other = self.lift(other)
        return Jet(self.value + other.value, self.first + other.first, self.second + other.second)

    def __neg__(self) -> "Jet":
        return Jet(-self.value, -self.first, -self.second)

    def __sub__(self, other: Any) -> "Jet":
        return self + -self.lift(other)

    def __mul__(self, other: Any) -> "Jet":
        other = self.lift(other)
        return Jet(
            self.value * other.value,
            self.first * other.value + self.value * other.first,
            self.second * other.value + 2 * self.first * other.first + self.value * other.second,
        )

    def __truediv__(self, other: Any) -> "Jet":
        other = self.lift(other)
        value = self.value / other.value
        first = (self.first - absorbing_product(value, other.first)) / other.value
        cross_term = absorbing_product(2 * first, other.first)
        second = (self.second - cross_term - absorbing_product(value, other.second)) / other.value
        return Jet(value, first, second)

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: float) -> "Jet":
        return self.lift(other) - self

    def __rtruediv__(self, other: float) -> "Jet":
        return self.lift(other) / self

    def __lt__(self, other: Any) -> Symbol:
        other = self.lift(other)
        return (self.value < other.value) | self._falls_below(other)

    def __le__(self, other: Any) -> Symbol:
        other = self.lift(other)
        return (self.value <= other.value) & ~other._falls_below(self)

    def __gt__(self, other: Any) -> Symbol:
        return self.lift(other) < self

    def __ge__(self, other: Any) -> Symbol:
        return self.lift(other) <= self

    def _falls_below(self, other: "Jet") -> Symbol:
        """Return whether the values are finite and equal, and this one has the lower derivative."""
        is_tie = (self.value - other.value).equals(0)  # ∞ − ∞ is NaN
        return is_tie & (self.value.lift(self.first) < other.first)

    def is_below(self, other: Any) -> Symbol:
        """Return `self < other`, with a tie of the first derivatives broken by the second.

        This is for choosing between two finished values, as in max(0, r²). `<` doesn't go so far,
        because it may guard a branch that is undefined at the tie.
        """
        other = self.lift(other)
        difference = self - other
        is_tie = difference.value.equals(0) & self.value.lift(difference.first).equals(0)
        return (self < other) | (is_tie & (self.value.lift(difference.second) < 0))


def seed(context: Any, builder: Any, score: Any, is_variable: Any) -> Any:
    """Return a raw score as a dual number, whose derivative is 1 if `is_variable` and else 0.

    The last two arguments and the result are LLVM values.
    """
    first = Symbol(context, builder, is_variable).select(1, 0)
    return Jet(Symbol(context, builder, score), first).pack()


def select(condition: Symbol, if_true: Jet, if_false: Jet) -> Jet:
    """Return `if_true if condition else if_false`, without a branch."""
    value = condition.select(if_true.value, if_false.value)
    if if_true.is_constant and if_false.is_constant:
        return Jet(value)
    first = condition.select(if_true.first, if_false.first)
    second = condition.select(if_true.second, if_false.second)
    return Jet(value, first, second)


def absorbing_product(a: Number, b: Number) -> Number:
    """Return `a * b`, or 0 if either is 0, even if the other is infinite or NaN."""
    if is_constant_zero(a) or is_constant_zero(b):
        return 0.0
    return (a.equals(0) | b.equals(0)).select(0, a * b)


def _cast_to_dual(context: Any, builder: Any, from_type: Any, to_type: Any, value: Any) -> Any:
    return Jet.unpack(context, builder, from_type, value).pack()


for _from_type in (*REAL_TYPES, types.IntegerLiteral, types.BooleanLiteral):
    lower_cast(_from_type, DualType)(_cast_to_dual)
