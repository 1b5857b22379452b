"""The derivatives of every function that a loss may use."""

import functools
import math
from collections.abc import Callable

import numpy as np

from boostjit import math as stable
from boostjit.objectives.autodiff import elementary as fast
from boostjit.objectives.autodiff.dual import Jet, choose
from boostjit.objectives.autodiff.symbols import Number, Symbol

Rule = Callable[..., Jet]


def _smooth(
    function: Callable[[Symbol], Symbol], derivatives: Callable[..., tuple[Number, ...]]
) -> Rule:
    """Make a rule from f(x), and from f′ and f″ in terms of x and f(x)."""

    def rule(x: Jet) -> Jet:
        value = function(x.value)
        return Jet(value) if x.is_constant else x.chain(value, *derivatives(x.value, value))

    return rule


def _library(function: Callable[..., float], derivatives: Callable[..., tuple]) -> Rule:
    return _smooth(lambda x: x.library(function), derivatives)


def _finite_at_zero(x: Symbol, *derivatives: Symbol) -> tuple[Symbol, ...]:
    """A cusp, as in |r|^1.5, is hit whenever a score equals its label: take it as flat there."""
    return tuple((x.equals(0) & ~(abs(d) < math.inf)).select(0, d) for d in derivatives)


def _root(x: Symbol, value: Symbol, n: float) -> tuple[Symbol, ...]:
    return _finite_at_zero(x, n * value / x, n * (n - 1) * value / x / x)


def _inverse_root(square: Symbol, sign: float, half_slope: Symbol) -> tuple[Symbol, Symbol]:
    """Return ±1/√u and its derivative, given u and u′/2."""
    slope = sign / fast.sqrt(square)
    return slope, -half_slope * slope / square


def _gaussian(x: Symbol, height: float, rate: float) -> tuple[Symbol, Symbol]:
    """Return height·exp(−rate·x²) and its derivative."""
    slope = height * fast.exp(-rate * x * x)
    return slope, -2 * rate * x * slope


def _gamma_derivatives(x: Symbol, value: Symbol) -> tuple[Symbol, Symbol]:
    first, second = fast.polygamma(x)
    return value * first, value * (first * first + second)


exp = _smooth(fast.exp, lambda x, f: (f, f))
expm1 = _smooth(fast.expm1, lambda x, f: (fast.exp(x), fast.exp(x)))
sqrt = _smooth(fast.sqrt, lambda x, f: _root(x, f, 1 / 2))
cbrt = _library(np.cbrt, lambda x, f: _root(x, f, 1 / 3))
sin = _library(math.sin, lambda x, f: (x.library(math.cos), -f))
cos = _library(math.cos, lambda x, f: (-x.library(math.sin), -f))
tan = _library(math.tan, lambda x, f: (1 + f * f, 2 * f * (1 + f * f)))
asin = _library(math.asin, lambda x, f: _inverse_root(1 - x * x, 1, -x))
acos = _library(math.acos, lambda x, f: _inverse_root(1 - x * x, -1, -x))
atan = _library(math.atan, lambda x, f: (1 / (1 + x * x), -2 * x / (1 + x * x) / (1 + x * x)))
sinh = _library(math.sinh, lambda x, f: (x.library(math.cosh), f))
cosh = _library(math.cosh, lambda x, f: (x.library(math.sinh), f))
asinh = _library(math.asinh, lambda x, f: _inverse_root(x * x + 1, 1, x))
acosh = _library(math.acosh, lambda x, f: _inverse_root(x * x - 1, 1, x))
atanh = _library(math.atanh, lambda x, f: (1 / (1 - x * x), 2 * x / (1 - x * x) / (1 - x * x)))
erf = _library(math.erf, lambda x, f: _gaussian(x, 2 / math.sqrt(math.pi), 1))
erfc = _library(math.erfc, lambda x, f: _gaussian(x, -2 / math.sqrt(math.pi), 1))
gamma = _library(math.gamma, _gamma_derivatives)
lgamma = _library(math.lgamma, lambda x, f: fast.polygamma(x))


def _logarithm(value: Symbol, argument: Jet) -> Jet:
    """Divide before squaring: log(exp(x)) then keeps its derivatives for large x."""
    if argument.is_constant:
        return Jet(value)
    first = argument.first / argument.value
    return Jet(value, first, argument.second / argument.value - first * first)


def log(x: Jet, base: Jet | None = None) -> Jet:
    result = _logarithm(fast.log(x.value), x)
    return result if base is None else result / log(base)


def log1p(x: Jet) -> Jet:
    return _logarithm(fast.log1p(x.value), x + 1)


def absolute(x: Jet) -> Jet:
    return choose(x < 0, -x, x)


def is_nan(x: Jet) -> Symbol:
    return ~x.value.equals(x.value)


def maximum(*values: Jet) -> Jet:
    return functools.reduce(lambda a, b: choose((b > a) | is_nan(b), b, a), values)


def minimum(*values: Jet) -> Jet:
    return functools.reduce(lambda a, b: choose((b < a) | is_nan(b), b, a), values)


def where(condition: Jet, if_true: Jet, if_false: Jet) -> Jet:
    return choose(condition.value.equals(0), if_false, if_true)


def power(base: Jet, exponent: Jet) -> Jet:
    x, n = base.value, exponent.value
    value = fast.power(x, n)
    lower = fast.small_power_or(x, n - 1, value / x)
    lowest = fast.small_power_or(x, n - 2, lower / x)
    slopes = _finite_at_zero(x, n * lower, n * (n - 1) * lowest)
    fixed = base.chain(value, *slopes)
    if exponent.is_constant:
        return fixed
    varying = (exponent * log(base)).chain(value, value, value)
    return choose(x > 0, varying, fixed)


def atan2(y: Jet, x: Jet) -> Jet:
    angle = choose(abs(x.value) > abs(y.value), atan(y / x), -atan(x / y))
    return Jet(y.value.library(math.atan2, x.value), angle.first, angle.second)


def remainder(x: Jet, y: Jet, rounding: str = "floor") -> Jet:
    return x - y * (x.value / y.value).llvm(rounding)


def _sigmoids(x: Symbol) -> tuple[Symbol, Symbol]:
    """Return sigmoid(x) and sigmoid(−x), each accurate however small it is."""
    small = fast.exp(-abs(x))
    high = 1 / (1 + small)
    low = small * high
    return (x < 0).select(low, high), (x < 0).select(high, low)


def sigmoid(x: Jet) -> Jet:
    p, q = _sigmoids(x.value)
    return x.chain(p, p * q, p * q * (q - p))


def softplus(x: Jet) -> Jet:
    p, q = _sigmoids(x.value)
    value = (x.value < 0).select(0, x.value) + fast.log1p(fast.exp(-abs(x.value)))
    return x.chain(value, p, p * q)


def logaddexp(a: Jet, b: Jet) -> Jet:
    high, low = choose(a < b, b, a), choose(a < b, a, b)
    return choose(low.value.equals(-math.inf), high, high + softplus(low - high))


def _tanh(x: Symbol) -> tuple[Symbol, Symbol]:
    """Return tanh(x) and its derivative."""
    less = fast.expm1(-2 * abs(x))
    p, q = _sigmoids(2 * x)
    return (-less / (2 + less)).llvm("copysign", x), 4 * p * q


def tanh(x: Jet) -> Jet:
    value, slope = _tanh(x.value)
    return x.chain(value, slope, -2 * value * slope)


def log_cosh(x: Jet) -> Jet:
    size = abs(x.value)
    grown = fast.expm1(size)
    near = fast.log1p(grown * grown / (2 + 2 * grown))
    far = size + fast.log1p(fast.exp(-2 * size)) - math.log(2)
    return x.chain((size < 1).select(near, far), *_tanh(x.value))


def _norm_cdf(x: Symbol) -> Symbol:
    return 0.5 * (-x / math.sqrt(2)).library(math.erfc)


norm_cdf = _smooth(_norm_cdf, lambda x, f: _gaussian(x, 1 / math.sqrt(math.tau), 0.5))


def norm_logcdf(x: Jet) -> Jet:
    z = -x.value
    beyond = _norm_cdf(-abs(z))
    hazard = _gaussian(z, 1 / math.sqrt(math.tau), 0.5)[0] / (z > 0).select(beyond, 1 - beyond)
    value = (z > 0).select(fast.log(beyond), fast.log1p(-beyond))
    near = x.chain(value, hazard, -hazard * (hazard - z))

    excess = stable._hazard_excess(z)
    value = -0.5 * z * z - stable._LOG_SQRT_TAU - fast.log(z + excess)
    return choose(z > stable._TAIL, x.chain(value, z + excess, -(z + excess) * excess), near)
