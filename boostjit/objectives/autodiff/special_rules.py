"""The differentiation rules of special functions that `math` and NumPy lack.

`incomplete_rules` has the incomplete gamma and beta functions.
"""

import math

from boostjit import _normal_tail
from boostjit.objectives.autodiff import elementary, rules
from boostjit.objectives.autodiff.dual import Jet, select
from boostjit.objectives.autodiff.series import repeat, series
from boostjit.objectives.autodiff.symbols import Symbol

_SQRT_2 = math.sqrt(2)
_SQRT_2PI = math.sqrt(math.tau)

# The arguments from which each asymptotic series is accurate.
_STIRLING_START = 100
_ZETA_START = 15
_BESSEL_START = 25

_NUM_HALLEY_STEPS = 3  # each triples the correct digits, and the first guess has one


# Logarithms of probabilities


def _times_logarithm(x: Jet, logarithm: Jet, y: Jet) -> Jet:
    """Return x·logarithm, which is 0 where x is 0, unless its argument `y` is NaN."""
    stays_zero = x.value.lift(x.first).equals(0) & x.value.lift(x.second).equals(0)
    is_finite = abs(logarithm.value) < math.inf
    is_zero = x.value.equals(0) & (stays_zero | ~is_finite) & y.value.equals(y.value)
    return select(is_zero, x.lift(0), x * logarithm)


def xlogy(x: Jet, y: Jet) -> Jet:
    return _times_logarithm(x, rules.log(y), y)


def xlog1py(x: Jet, y: Jet) -> Jet:
    return _times_logarithm(x, rules.log1p(y), y)


def log1mexp(x: Jet) -> Jet:
    """Return log(1 − exp(x)), the logarithm of the complement of a log-probability."""
    is_likely = x.value > -math.log(2)
    return select(is_likely, rules.log(-rules.expm1(x)), rules.log1p(-rules.exp(x)))


def impossible_where(condition: Jet, log_density: Jet) -> Jet:
    """Return −∞ where `condition` holds, and else `log_density`.

    The derivatives of that −∞ are NaN. Were they 0, training would silently ignore the row.
    """
    derivative = 0.0 if log_density.is_constant else math.nan
    impossible = Jet(log_density.value.lift(-math.inf), derivative, derivative)
    return rules.where(condition, impossible, log_density)


# Relatives of the gamma function


def _hurwitz_zeta(s: Symbol, x: Symbol) -> Symbol:
    """Return Σ (x + k)⁻ˢ over k ≥ 0: the first terms one by one, the rest by Euler–Maclaurin."""
    total, shifted = repeat(
        lambda n, total, z: (total + 1 / elementary.power(z.value, s), z + 1),
        (Jet(x.lift(0)), Jet(x)),
        as_long_as=lambda n, total, z: z.value < _ZETA_START + s,
    )
    z = shifted.value
    rest = z / (s - 1) + 0.5
    factor = s / (2 * z)
    for k, number in enumerate(elementary.BERNOULLI_NUMBERS, 1):
        rest += number * factor
        factor *= (s + (2 * k - 1)) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * z * z)
    return (z < _ZETA_START + s).select(math.nan, total.value + rest / elementary.power(z, s))


def digamma(x: Jet) -> Jet:
    value, trigamma = elementary.digamma_and_trigamma(x.value)
    if x.is_constant:
        return Jet(value)
    return x.chain(value, trigamma, -2 * _hurwitz_zeta(value.lift(3), x.value))


def zeta(s: Jet, x: Jet) -> Jet:
    """Return the Hurwitz zeta function for s > 1. It has no derivatives with respect to `s`."""
    order = s.value
    value = _hurwitz_zeta(order, x.value)
    if x.is_constant:
        return Jet(value)
    first = -order * _hurwitz_zeta(order + 1, x.value)
    second = order * (order + 1) * _hurwitz_zeta(order + 2, x.value)
    return x.chain(value, first, second)


def _stirling_remainder(x: Jet) -> Jet:
    """Return log Γ(x) − (x − ½)·log x + x − ½·log 2π, for a large x."""
    inverse = 1 / x
    square = inverse * inverse
    return inverse * (1 / 12 - square * (1 / 360 - square / 1260))


def log_poch(x: Jet, n: Jet) -> Jet:
    """Return log |Γ(x + n) / Γ(x)|, without the cancellation of two huge logarithms."""
    end = x + n
    near = rules.lgamma(end) - rules.lgamma(x)
    far = (x - 0.5) * rules.log1p(n / x) + n * (rules.log(end) - 1)
    far += _stirling_remainder(end) - _stirling_remainder(x)
    return select((x.value > _STIRLING_START) & (end.value > _STIRLING_START), far, near)


def betaln(a: Jet, b: Jet) -> Jet:
    a_is_smaller = a.value < b.value
    smaller = select(a_is_smaller, a, b)
    larger = select(a_is_smaller, b, a)
    return rules.lgamma(smaller) - log_poch(larger, smaller)


# Relatives of the normal distribution


def erfcx(x: Jet) -> Jet:
    """Return exp(x²)·erfc(x)."""
    z = x * _SQRT_2
    far = (2 / _SQRT_2PI) / (z + _normal_tail.hazard_excess(z))
    far = select(x.value.equals(math.inf), x.lift(0), far)
    return select(z.value > _normal_tail.TAIL_START, far, rules.exp(x * x) * rules.erfc(x))


def _lower_quantile(log_p: Symbol) -> Symbol:
    """Return the z ≤ 0 with log Φ(z) = log_p, by Halley's method from Pólya's approximation."""

    def improve(n: Symbol, z: Jet) -> tuple[Jet]:
        error = rules.norm_logcdf(Jet(z.value, log_p.lift(1))) - log_p
        newton_step = error.value / error.first
        return (z - newton_step / (1 - 0.5 * newton_step * error.second / error.first),)

    log_variance = math.log(4) + log_p + elementary.log1p(-elementary.exp(log_p))
    guess = -elementary.sqrt(abs(math.pi / 2 * log_variance))
    (z,) = repeat(improve, [Jet(guess)], as_long_as=lambda n, z: n <= _NUM_HALLEY_STEPS)
    return log_p.equals(-math.inf).select(-math.inf, z.value)


def _quantile(tail: Symbol, offset: Symbol) -> Symbol:
    """Return Φ⁻¹(p), given both min(p, 1 − p) and p − ½, since either may be the accurate one."""
    z = _lower_quantile(elementary.log(tail)).call_llvm("copysign", offset)
    # A Newton step on erf gives a small z its relative accuracy.
    start = (abs(offset) < 1e-5).select(_SQRT_2PI * offset, z)
    error = 0.5 * (start / _SQRT_2).call_numba(math.erf) - offset
    central = start - error * _SQRT_2PI * elementary.exp(0.5 * start * start)
    return (abs(offset) < 0.25).select(central, z)


def _with_quantile_derivatives(z: Symbol, p: Jet) -> Jet:
    """Return z = Φ⁻¹(p) with its derivatives. Dividing by the density first avoids an overflow."""
    if p.is_constant:
        return Jet(z)
    density = elementary.exp(_normal_tail.log_density(z))
    first = p.first / density
    return Jet(z, first, p.second / density + z * first * first)


def ndtri(p: Jet) -> Jet:
    tail = (p.value < 0.5).select(p.value, 1 - p.value)
    return _with_quantile_derivatives(_quantile(tail, p.value - 0.5), p)


def erfinv(x: Jet) -> Jet:
    z = _quantile(0.5 * (1 - abs(x.value)), 0.5 * x.value)
    return _with_quantile_derivatives(z, x * 0.5) / _SQRT_2


# Bessel functions


def ive(order: Jet, x: Jet) -> Jet:
    """Return exp(−|x|)·Iᵥ(x), the scaled modified Bessel function of the first kind."""
    is_whole = order.value.equals(order.value.floor())
    v = select(is_whole & (order.value < 0), -order, order)
    size = rules.absolute(x)
    is_far = size.value > _BESSEL_START + 0.5 * v.value * v.value

    quarter_square = x * x * 0.25
    near = series(lambda n: quarter_square / ((v + n) * n), (v, x), is_needed=~is_far)
    near *= rules.power(x * 0.5, v) * rules.exp(-size) / rules.gamma(v + 1)

    def far_ratio(n: Symbol) -> Jet:
        return (v * v * -4 + (2 * n - 1) * (2 * n - 1)) / (size * (8 * n))

    far = series(far_ratio, (v, x), is_needed=is_far) / rules.sqrt(size * math.tau)
    sign = elementary.power(x.value.lift(1).call_llvm("copysign", x.value), v.value)
    return select(is_far, far * sign, near)
