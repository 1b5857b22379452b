"""Elementary functions of `Symbol`s, without branches, accurate to a few units in the last place.

A call to the C library's `exp` or `log` stops a loop from vectorising, and costs several times as
much as these polynomials.
"""

import math
from collections.abc import Sequence

from boostjit._jit.conversions import ROUNDER, ROUNDER_BITS
from boostjit.objectives.autodiff.symbols import Number, Symbol

# The layout of a float64.
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
_SMALLEST_NORMAL = 2.0**-1022
_SUBNORMAL_SHIFT = 54  # multiplying by 2 to this power makes any subnormal number normal
_ONE_BITS = _EXPONENT_BIAS << _MANTISSA_BITS
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD

# ln 2 in two parts. The first ends in enough zeros that its product with an exponent is exact.
_LN2_HIGH = float.fromhex("0x1.62e42fee00000p-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")

_EXP_UNDERFLOW = -746  # exp is 0 from here down
_EXP_OVERFLOW = 710  # exp is infinite from here up
_EXPM1_SERIES_RANGE = 0.35  # just over ln(2)/2, which is as far as `exp` uses the series too

# Taylor coefficients of expm1(x)/x in x, and of (2·atanh(s) − 2s)/s³ in s².
_EXPM1_SERIES = [1 / math.factorial(degree) for degree in range(1, 14)]
_ATANH_SERIES = [2 / degree for degree in range(3, 23, 2)]

BERNOULLI_NUMBERS = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # B₂, B₄, …
_POLYGAMMA_SHIFT = 10  # the asymptotic series is accurate from this argument up


def _polynomial(x: Symbol, coefficients: Sequence[float]) -> Symbol:
    """Return Σ coefficients[k]·xᵏ.

    The first two terms decide the rounding error, and are added by Horner's rule. The others are
    summed in pairs (Estrin's scheme), because a processor can't overlap the links of a long chain.
    """
    terms = [x.lift(coefficient) for coefficient in coefficients[2:]]
    x_power = x
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        unpaired = terms[-1:] if len(terms) % 2 else []
        terms = [high.multiply_add(x_power, low) for low, high in pairs] + unpaired
        x_power = x_power * x_power
    return terms[0].multiply_add(x, coefficients[1]).multiply_add(x, coefficients[0])


def exp(x: Symbol) -> Symbol:
    """Return exp(x) as 2ⁿ·exp(r), where x = n·ln 2 + r for a whole n and |r| ≤ ln(2)/2."""
    # Clip x. NaN fails both comparisons, and so passes through.
    capped = (x > _EXP_OVERFLOW).select(_EXP_OVERFLOW, x)
    x = (x < _EXP_UNDERFLOW).select(_EXP_UNDERFLOW, capped)

    # Adding ROUNDER rounds to a whole number, and leaves it in the low bits of the sum.
    n_plus_rounder = x.multiply_add(1 / math.log(2), ROUNDER)
    n = n_plus_rounder - ROUNDER
    r = n.multiply_add(-_LN2_LOW, n.multiply_add(-_LN2_HIGH, x))
    exp_r = _polynomial(r, [1, *_EXPM1_SERIES])

    # Multiply by 2ⁿ in two factors, so that overflow and underflow round correctly. The sum of
    # their biased exponents has 12 bits.
    exponent_sum = (n_plus_rounder.bitcast() - (ROUNDER_BITS - 2 * _EXPONENT_BIAS)) & 0xFFF
    half = exponent_sum >> 1
    return exp_r * _power_of_two(half) * _power_of_two(exponent_sum - half)


def _power_of_two(biased_exponent: Symbol) -> Symbol:
    return (biased_exponent << _MANTISSA_BITS).bitcast()


def expm1(x: Symbol) -> Symbol:
    """Return exp(x) − 1, by the series near 0, where the subtraction would cancel."""
    series = x * _polynomial(x, _EXPM1_SERIES)
    return (abs(x) < _EXPM1_SERIES_RANGE).select(series, exp(x) - 1)


def log(x: Symbol) -> Symbol:
    """Return log(x) as n·ln 2 + log(1 + f), where x = 2ⁿ·(1 + f) and √½ ≤ 1 + f < √2."""
    is_subnormal = x < _SMALLEST_NORMAL
    bits = is_subnormal.select(x * 2.0**_SUBNORMAL_SHIFT, x).bitcast()
    bias = is_subnormal.select(_EXPONENT_BIAS + _SUBNORMAL_SHIFT, _EXPONENT_BIAS)

    biased_exponent = (bits + (_ONE_BITS - _SQRT_HALF_BITS)) >> _MANTISSA_BITS
    f = (bits - ((biased_exponent - _EXPONENT_BIAS) << _MANTISSA_BITS)).bitcast() - 1
    n = (biased_exponent + ROUNDER_BITS).bitcast() - ROUNDER - bias

    # log(1 + f) = 2·atanh(s) = f − s·(f − series)
    s = f / (2 + f)
    series = s * s * _polynomial(s * s, _ATANH_SERIES)
    result = n.multiply_add(_LN2_HIGH, f - (s * (f - series) - n * _LN2_LOW))

    # 0 gives −∞, and a negative number NaN. ∞ and NaN give themselves.
    special_value = x.equals(0).select(-math.inf, (x < 0).select(math.nan, x))
    return ((x > 0) & (x < math.inf)).select(result, special_value)


def log1p(x: Symbol) -> Symbol:
    """Return log(1 + x), with a first-order correction for the rounding error of the sum."""
    rounded = 1 + x
    correction = (x - (rounded - 1)) / rounded
    # The comparison drops the NaN that x = −1 and x = ∞ give.
    return log(rounded) + (abs(correction) < 1).select(correction, 0)


def sqrt(x: Symbol) -> Symbol:
    return x.call_llvm("sqrt")


def power(x: Symbol, n: Symbol) -> Symbol:
    """Return xⁿ. It is NaN for a negative `x`, unless `n` is a whole number."""
    magnitude = exp(n * log(abs(x)))
    is_whole = n.equals(n.floor())
    is_even = (0.5 * n).equals((0.5 * n).floor())
    for_negative_x = is_whole.select(is_even.select(magnitude, -magnitude), math.nan)
    return small_power(x, n, otherwise=(x < 0).select(for_negative_x, magnitude))


def small_power(x: Symbol, n: Symbol, *, otherwise: Symbol) -> Symbol:
    """Return xⁿ as a product if `n` is a whole number from 0 to 4, and `otherwise` if not.

    For a constant `n`, LLVM keeps only the case that applies.
    """
    square = x * x
    products = {0: 1, 1: x, 2: square, 3: square * x, 4: square * square}
    result = otherwise
    for exponent, product in products.items():
        result = n.equals(exponent).select(product, result)
    return result


def digamma_and_trigamma(x: Symbol) -> tuple[Symbol, Symbol]:
    """Return ψ(x) and ψ′(x), the first and second derivative of log |Γ(x)|."""
    is_reflected = x < 0
    z = is_reflected.select(1 - x, x)

    # Move the argument up by the recurrence ψ(z) = ψ(z + 1) − 1/z.
    digamma: Number = 0.0
    trigamma: Number = 0.0
    for shift in range(_POLYGAMMA_SHIFT):
        inverse = 1 / (z + shift)
        digamma -= inverse
        trigamma += inverse * inverse

    # Add the derivatives of Stirling's series at the shifted argument.
    shifted = z + _POLYGAMMA_SHIFT
    inverse = 1 / shifted
    square = inverse * inverse
    digamma_series = [number / (2 * k) for k, number in enumerate(BERNOULLI_NUMBERS, 1)]
    digamma += log(shifted) - 0.5 * inverse - square * _polynomial(square, digamma_series)
    trigamma += inverse + 0.5 * square + inverse * square * _polynomial(square, BERNOULLI_NUMBERS)

    # For a negative x, use the reflection formula ψ(x) = ψ(1 − x) − π·cot(πx).
    pi_cot = math.pi / (math.pi * x).call_numba(math.tan)
    return (
        is_reflected.select(digamma - pi_cot, digamma),
        is_reflected.select(math.pi**2 + pi_cot * pi_cot - trigamma, trigamma),
    )
