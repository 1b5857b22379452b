"""The differentiation rules of the incomplete gamma and beta functions, and of Student's t CDF.

All return logarithms, which stay finite far into the tails. Each sums the tail whose expansion
converges quickly, and takes the other as its complement.
"""

import math

from boostjit.objectives.autodiff import rules
from boostjit.objectives.autodiff.dual import Jet, select
from boostjit.objectives.autodiff.series import continued_fraction, series
from boostjit.objectives.autodiff.special_rules import betaln, log1mexp
from boostjit.objectives.autodiff.symbols import Symbol


def _wanted_tail(log_tail: Jet, *, is_wanted: Symbol, is_empty: Symbol, is_valid: Symbol) -> Jet:
    """Return the logarithm of the tail that was summed if it `is_wanted`, or else of the other."""
    log_tail = select(is_empty, log_tail.lift(-math.inf), log_tail)
    return select(is_wanted, log_tail, log1mexp(log_tail)) * is_valid.select(1, math.nan)


def _log_gamma_tail(a: Jet, x: Jet, *, upper: bool) -> Jet:
    is_valid = (a.value > 0) & (x.value >= 0)
    is_empty = x.value.equals(0) | x.value.equals(math.inf)
    is_inside = is_valid & ~is_empty
    is_above = x.value > a.value + 1

    below = series(lambda n: x / (a + n), (a, x), is_needed=is_inside & ~is_above) / a
    start = x - a + 1
    above = continued_fraction(
        start, lambda n: ((a - n) * n, start + 2 * n), (a, x), is_needed=is_inside & is_above
    )
    log_tail = a * rules.log(x) - x - rules.lgamma(a) + rules.log(select(is_above, above, below))
    is_wanted = is_above if upper else ~is_above
    return _wanted_tail(log_tail, is_wanted=is_wanted, is_empty=is_empty, is_valid=is_valid)


def log_gammainc(a: Jet, x: Jet) -> Jet:
    return _log_gamma_tail(a, x, upper=False)


def log_gammaincc(a: Jet, x: Jet) -> Jet:
    return _log_gamma_tail(a, x, upper=True)


def _is_beyond_mean(a: Jet, b: Jet, x: Jet) -> Symbol:
    """Return whether `_beta_fraction` converges faster for the upper tail than for the lower."""
    return x.value * (a.value + b.value + 2) > a.value + 1


def _beta_fraction(a: Jet, b: Jet, x: Jet, *, is_needed: Symbol) -> Jet:
    """Return Iₓ(a, b)·B(a, b) / (xᵃ·(1 − x)ᵇ)."""

    def coefficients(n: Symbol) -> tuple[Jet, Jet]:
        m = (0.5 * n).floor()
        numerator = select(n.equals(2 * m), (b - m) * m, -(a + m) * (a + b + m))
        return numerator * x / ((a + (n - 1)) * (a + n)), x.lift(1)

    return continued_fraction(x.lift(1), coefficients, (a, b, x), is_needed=is_needed) / a


def _log_beta_tail(a: Jet, b: Jet, x: Jet, *, upper: bool) -> Jet:
    is_valid = (a.value > 0) & (b.value > 0) & (x.value >= 0) & (x.value <= 1)
    is_empty = x.value.equals(0) | x.value.equals(1)
    is_above = _is_beyond_mean(a, b, x)
    fraction = _beta_fraction(
        select(is_above, b, a),
        select(is_above, a, b),
        select(is_above, 1 - x, x),
        is_needed=is_valid & ~is_empty,
    )
    log_tail = a * rules.log(x) + b * rules.log1p(-x) - betaln(a, b) + rules.log(fraction)
    is_wanted = is_above if upper else ~is_above
    return _wanted_tail(log_tail, is_wanted=is_wanted, is_empty=is_empty, is_valid=is_valid)


def log_betainc(a: Jet, b: Jet, x: Jet) -> Jet:
    return _log_beta_tail(a, b, x, upper=False)


def log_betaincc(a: Jet, b: Jet, x: Jet) -> Jet:
    return _log_beta_tail(a, b, x, upper=True)


def log_stdtr(df: Jet, t: Jet) -> Jet:
    """Return the logarithm of Student's t CDF.

    Its tails are ½·Iₓ(df/2, ½) with x = df/(df + t²). That has a square root's cusp at t = 0, so
    the centre is written as ½ + t·(a smooth function).
    """
    is_valid = df.value > 0
    is_empty = abs(t.value).equals(math.inf)
    a = df * 0.5
    half = df.lift(0.5)
    odds = t * t / df
    x = 1 / (1 + odds)
    is_central = _is_beyond_mean(a, half, x)
    fraction = _beta_fraction(
        select(is_central, half, a),
        select(is_central, a, half),
        select(is_central, odds * x, x),
        is_needed=is_valid & ~is_empty,
    )
    log_density = -(a + 0.5) * rules.log1p(odds) - betaln(a, half) - rules.log(df) * 0.5
    area = t * fraction * 0.5  # in units of the density
    log_tail = log_density + rules.log(rules.absolute(area))
    outer = _wanted_tail(log_tail, is_wanted=t.value < 0, is_empty=is_empty, is_valid=is_valid)
    return select(is_central & is_valid, rules.log(0.5 + area * rules.exp(log_density)), outer)
