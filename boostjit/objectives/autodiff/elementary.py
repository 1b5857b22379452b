"""Elementary functions without branches, good to a few units in the last place.

A call to the C library's `exp` or `log` stops a loop from vectorising, and costs several times as
much as these polynomials.
"""

import math
from collections.abc import Sequence

from boostjit._jit.conversions import ROUNDER, ROUNDER_BITS
from boostjit.objectives.autodiff.symbols import Number, Symbol

# ln 2 in two parts; the first ends in enough zeros that its product with an exponent is exact.
_LN2_HIGH = float.fromhex("0x1.62e42fee00000p-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD

_EXPM1_SERIES = [1 / math.factorial(power) for power in range(1, 14)]
_ATANH_SERIES = [2 / power for power in range(3, 23, 2)]
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # B₂, B₄, …


def _polynomial(x: Symbol, coefficients: Sequence[float]) -> Symbol:
    """The constant term comes first.

    The first two terms decide the rounding, and go by Horner's rule. The rest are summed in pairs
    (Estrin's scheme), because a processor can't overlap the steps of one long chain.
    """
    terms, step = [x.lift(each) for each in coefficients[2:]], x
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        unpaired = terms[-1:] if len(terms) % 2 else []
        terms = [high.llvm("fmuladd", step, low) for low, high in pairs] + unpaired
        step = step * step
    return terms[0].llvm("fmuladd", x, coefficients[1]).llvm("fmuladd", x, coefficients[0])


def exp(x: Symbol) -> Symbol:
    x = (x < -746).select(-746, (x > 710).select(710, x))  # NaN passes through
    shifted = x.llvm("fmuladd", 1 / math.log(2), ROUNDER)
    whole = shifted - ROUNDER
    rest = whole.llvm("fmuladd", -_LN2_LOW, whole.llvm("fmuladd", -_LN2_HIGH, x))
    # 2^whole in two factors, so that overflow and underflow round as they should.
    biased = (shifted.reinterpret() - (ROUNDER_BITS - 2046)) & 0xFFF
    half = biased >> 1
    scaled = _polynomial(rest, [1, *_EXPM1_SERIES]) * (half << 52).reinterpret()
    return scaled * ((biased - half) << 52).reinterpret()


def expm1(x: Symbol) -> Symbol:
    return (abs(x) < 0.35).select(x * _polynomial(x, _EXPM1_SERIES), exp(x) - 1)


def log(x: Symbol) -> Symbol:
    subnormal = x < 2.0**-1022
    bits = subnormal.select(x * 2.0**54, x).reinterpret()
    # x = 2^exponent · (1 + f), with 1 + f between √½ and √2.
    biased = (bits + ((1023 << 52) - _SQRT_HALF_BITS)) >> 52
    f = (bits - ((biased - 1023) << 52)).reinterpret() - 1
    exponent = (biased + ROUNDER_BITS).reinterpret() - ROUNDER - subnormal.select(1077, 1023)
    # log(1 + f) = 2·atanh(s) = f − s·(f − tail)
    s = f / (2 + f)
    tail = s * s * _polynomial(s * s, _ATANH_SERIES)
    result = exponent.llvm("fmuladd", _LN2_HIGH, f - (s * (f - tail) - exponent * _LN2_LOW))
    special = x.equals(0).select(-math.inf, (x < 0).select(math.nan, x))
    return ((x > 0) & (x < math.inf)).select(result, special)


def log1p(x: Symbol) -> Symbol:
    rounded = 1 + x
    lost = (x - (rounded - 1)) / rounded
    return log(rounded) + (abs(lost) < 1).select(lost, 0)


def sqrt(x: Symbol) -> Symbol:
    return x.llvm("sqrt")


def power(x: Symbol, n: Symbol) -> Symbol:
    size = exp(n * log(abs(x)))
    is_whole, is_even = n.equals(n.llvm("floor")), (0.5 * n).equals((0.5 * n).llvm("floor"))
    signed = (x < 0).select(is_whole.select(is_even.select(size, -size), math.nan), size)
    return small_power_or(x, n, signed)


def small_power_or(x: Symbol, n: Symbol, otherwise: Symbol) -> Symbol:
    """Return xⁿ as a product, if it is a short one. For a constant `n`, LLVM keeps one case."""
    result, square = otherwise, x * x
    exact = {0: 1, 1: x, 2: square, 3: square * x, 4: square * square}
    for exponent, value in exact.items():
        result = n.equals(exponent).select(value, result)
    return result


def polygamma(x: Symbol) -> tuple[Symbol, Symbol]:
    """Return the first and second derivative of log |Γ|: Stirling's series, ten steps further."""
    reflect = x < 0
    z = reflect.select(1 - x, x)
    first: Number = 0.0
    second: Number = 0.0
    for step in range(10):
        inverse = 1 / (z + step)
        first, second = first - inverse, second + inverse * inverse
    inverse = 1 / (z + 10)
    square = inverse * inverse
    series = [number / (2 * k) for k, number in enumerate(_BERNOULLI, 1)]
    first += log(z + 10) - 0.5 * inverse - square * _polynomial(square, series)
    second += inverse + 0.5 * square + inverse * square * _polynomial(square, _BERNOULLI)
    cotangent = math.pi / (math.pi * x).library(math.tan)
    return (
        reflect.select(first - cotangent, first),
        reflect.select(math.pi**2 + cotangent * cotangent - second, second),
    )
