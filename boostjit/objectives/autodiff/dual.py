"""Dual numbers: their Numba type, and their arithmetic while code is being generated.

At a kink, such as `abs` at 0, derivatives are those just to the right: comparisons break a tie by
the slope. All the pieces of a smooth formula like max(x, 0) + log1p(exp(−|x|)) then agree on the
side, and its derivatives come out right at 0 too.
"""

from dataclasses import dataclass
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import lower_cast, models, register_model

from boostjit.objectives.autodiff.symbols import Number, Symbol, is_zero

REAL = (types.Float, types.Integer, types.Boolean)


class DualType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="dual")

    def unify(self, context: Any, other: Any) -> Any:
        """Let `total = 0.0` be followed by `total += loss`. No cast leads back to a float."""
        return self if isinstance(other, REAL) else None


dual = DualType()


@register_model(DualType)
class _DualModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        parts = [(name, types.float64) for name in ("value", "first", "second")]
        super().__init__(manager, kind, parts)


def _scale(factor: Number, derivative: Number) -> Number:
    """Multiply, so that what doesn't depend on `raw` adds nothing even if `factor` is infinite."""
    if is_zero(derivative) or is_zero(factor):
        return 0.0
    return derivative.equals(0).select(0, factor * derivative)


@dataclass
class Jet:
    """A value and its first two derivatives."""

    value: Symbol
    first: Number = 0.0
    second: Number = 0.0

    @classmethod
    def unpack(cls, context: Any, builder: Any, kind: Any, value: Any) -> "Jet":
        if kind == dual:
            parts = cgutils.unpack_tuple(builder, value, 3)
        else:
            parts = [context.cast(builder, value, kind, types.float64)]
        return cls(*(Symbol(context, builder, part) for part in parts))

    def pack(self, kind: Any = dual) -> Any:
        """Return the LLVM value of a dual number, or of a float if `kind` says so."""
        if kind != dual:
            return self.value.ir
        parts = [self.value.lift(part).ir for part in (self.value, self.first, self.second)]
        return cgutils.make_anonymous_struct(self.value.builder, parts)

    @property
    def is_constant(self) -> bool:
        return is_zero(self.first) and is_zero(self.second)

    def lift(self, other: Any) -> "Jet":
        return other if isinstance(other, Jet) else Jet(self.value.lift(other))

    def chain(self, value: Symbol, slope: Number, curvature: Number) -> "Jet":
        """Return f(self), given f, f′ and f″ at this value."""
        bend = _scale(curvature, self.first * self.first)
        return Jet(value, _scale(slope, self.first), bend + _scale(slope, self.second))

    def __add__(self, other: Any) -> "Jet":
        other = self.lift(other)
        return Jet(self.value + other.value, self.first + other.first, self.second + other.second)

    def __neg__(self) -> "Jet":
        return Jet(-self.value, -self.first, -self.second)

    def __sub__(self, other: Any) -> "Jet":
        return self + -self.lift(other)

    def __mul__(self, other: Any) -> "Jet":
        a, b = self, self.lift(other)
        return Jet(
            a.value * b.value,
            a.first * b.value + a.value * b.first,
            a.second * b.value + 2 * a.first * b.first + a.value * b.second,
        )

    def __truediv__(self, other: Any) -> "Jet":
        a, b = self, self.lift(other)
        value = a.value / b.value
        first = (a.first - value * b.first) / b.value
        return Jet(value, first, (a.second - 2 * first * b.first - value * b.second) / b.value)

    def __lt__(self, other: Any) -> Symbol:
        other = self.lift(other)
        tie_break = self.value.lift(self.first) < other.first
        return (self.value < other.value) | (self.value.equals(other.value) & tie_break)

    def __le__(self, other: Any) -> Symbol:
        other = self.lift(other)
        tie_break = self.value.lift(self.first) <= other.first
        return (self.value < other.value) | (self.value.equals(other.value) & tie_break)

    def __gt__(self, other: Any) -> Symbol:
        return self.lift(other) < self

    def __ge__(self, other: Any) -> Symbol:
        return self.lift(other) <= self


def choose(condition: Symbol, if_true: Jet, if_false: Jet) -> Jet:
    value = condition.select(if_true.value, if_false.value)
    if if_true.is_constant and if_false.is_constant:
        return Jet(value)
    first = condition.select(if_true.first, if_false.first)
    return Jet(value, first, condition.select(if_true.second, if_false.second))


def _from_number(context: Any, builder: Any, source: Any, _: Any, value: Any) -> Any:
    return Jet.unpack(context, builder, source, value).pack()


for _kind in (*REAL, types.IntegerLiteral, types.BooleanLiteral):
    lower_cast(_kind, DualType)(_from_number)
