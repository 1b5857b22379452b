"""The differentiation rules of the functions that a loss may use.

A rule takes a function's arguments as `Jet`s, and returns its value and derivatives as a `Jet`.
Each is named after the function that it implements. `registry` has the rules that fit in a line.
"""

import math
from collections.abc import Callable

import numpy as np

from boostjit import _normal_tail
from boostjit.objectives.autodiff import elementary
from boostjit.objectives.autodiff.dual import Jet, absorbing_product, select
from boostjit.objectives.autodiff.symbols import Number, Symbol

# Returns f′(x) and f″(x), given x and f = f(x).
Derivatives = Callable[[Symbol, Symbol], tuple[Number, Number]]

_ERF_FACTOR = 2 / math.sqrt(math.pi)
# A sum below this share of one of its terms is rounding error.
_CANCELLATION = 2e-15


# Smooth functions of one argument


def _unary_rule(function: Callable[[Symbol], Symbol], derivatives: Derivatives) -> Callable:
    """Build the rule of a function of one argument from its value and its derivatives."""

    def rule(x: Jet) -> Jet:
        value = function(x.value)
        if x.is_constant:
            return Jet(value)
        return x.chain(value, *derivatives(x.value, value))

    return rule


def _numba_rule(function: Callable[..., float], derivatives: Derivatives) -> Callable:
    """Build a `_unary_rule` that takes the value from Numba's implementation of `function`."""
    return _unary_rule(lambda x: x.call_numba(function), derivatives)


def _zero_at_cusp(x: Symbol, derivative: Symbol) -> Symbol:
    """Return `derivative`, or 0 if `x` is 0 and the derivative isn't finite there.

    A cusp, as in |residual|^1.5, is hit whenever a raw score equals its label.
    """
    is_cusp = x.equals(0) & ~(abs(derivative) < math.inf)
    return is_cusp.select(0, derivative)


def _with_root_kink(result: Jet, radicand: Jet, *, sign: Number = 1) -> Jet:
    """Return `result`, with the right-hand derivatives of sign·√radicand where that has a kink.

    Where the radicand touches 0 as c·t², as in √(r²) or the norm of a zero vector, its root is
    √c·|t|. The chain rule would give ∞·0.
    """
    if radicand.is_constant:
        return result
    is_touching = radicand.value.equals(0) & radicand.first.equals(0) & (radicand.second >= 0)
    at_kink = Jet(result.value, sign * elementary.sqrt(0.5 * radicand.second))
    return select(is_touching, at_kink, result)


def _finish_square_root(root: Jet, x: Jet) -> Jet:
    """Correct the chain rule's result for √x where x is a square.

    The two terms of the second derivative then cancel. Their rounding error must not pass for a
    hessian, since it would weight the rows at random.
    """
    if x.is_constant:
        return root
    is_noise = abs(root.second * root.value) < _CANCELLATION * root.first * root.first
    second = is_noise.select(0, root.second)
    return _with_root_kink(Jet(root.value, root.first, second), x)


def _root_derivatives(x: Symbol, value: Symbol, n: float) -> tuple[Symbol, Symbol]:
    """Return the derivatives of `value` = xⁿ."""
    return _zero_at_cusp(x, n * value / x), _zero_at_cusp(x, n * (n - 1) * value / x / x)


def _inverse_sqrt(u: Symbol, half_du: Symbol, *, sign: float = 1) -> tuple[Symbol, Symbol]:
    """Return sign/√u and its derivative, given u and u′/2."""
    value = sign / elementary.sqrt(u)
    return _zero_at_cusp(u, value), _zero_at_cusp(u, -half_du * value / u)


def _gaussian(x: Symbol, *, height: float, rate: float) -> tuple[Symbol, Symbol]:
    """Return height·exp(−rate·x²) and its derivative."""
    value = height * elementary.exp(-rate * x * x)
    return value, absorbing_product(-2 * rate * x, value)


def _atan_derivatives(x: Symbol, value: Symbol) -> tuple[Symbol, Symbol]:
    first = 1 / (1 + x * x)
    return first, first.equals(0).select(0, -2 * x / (1 + x * x) / (1 + x * x))


def _gamma_derivatives(x: Symbol, value: Symbol) -> tuple[Symbol, Symbol]:
    digamma, trigamma = elementary.digamma_and_trigamma(x)
    return value * digamma, value * (digamma * digamma + trigamma)


exp = _unary_rule(elementary.exp, lambda x, f: (f, f))
expm1 = _unary_rule(elementary.expm1, lambda x, f: (elementary.exp(x), elementary.exp(x)))
_smooth_sqrt = _unary_rule(elementary.sqrt, lambda x, f: _root_derivatives(x, f, 1 / 2))
cbrt = _numba_rule(np.cbrt, lambda x, f: _root_derivatives(x, f, 1 / 3))
sin = _numba_rule(math.sin, lambda x, f: (x.call_numba(math.cos), -f))
cos = _numba_rule(math.cos, lambda x, f: (-x.call_numba(math.sin), -f))
tan = _numba_rule(math.tan, lambda x, f: (1 + f * f, 2 * f * (1 + f * f)))
_smooth_asin = _numba_rule(math.asin, lambda x, f: _inverse_sqrt(1 - x * x, -x))
_smooth_acos = _numba_rule(math.acos, lambda x, f: _inverse_sqrt(1 - x * x, -x, sign=-1))
atan = _numba_rule(math.atan, _atan_derivatives)
sinh = _numba_rule(math.sinh, lambda x, f: (x.call_numba(math.cosh), f))
cosh = _numba_rule(math.cosh, lambda x, f: (x.call_numba(math.sinh), f))
asinh = _numba_rule(math.asinh, lambda x, f: _inverse_sqrt(x * x + 1, x))
_smooth_acosh = _numba_rule(math.acosh, lambda x, f: _inverse_sqrt(x * x - 1, x))
atanh = _numba_rule(math.atanh, lambda x, f: (1 / (1 - x * x), 2 * x / (1 - x * x) / (1 - x * x)))
erf = _numba_rule(math.erf, lambda x, f: _gaussian(x, height=_ERF_FACTOR, rate=1))
erfc = _numba_rule(math.erfc, lambda x, f: _gaussian(x, height=-_ERF_FACTOR, rate=1))
gamma = _numba_rule(math.gamma, _gamma_derivatives)
lgamma = _numba_rule(math.lgamma, lambda x, f: elementary.digamma_and_trigamma(x))


# Functions that are square roots at the edge of their domain


def sqrt(x: Jet) -> Jet:
    return _finish_square_root(_smooth_sqrt(x), x)


def asin(x: Jet) -> Jet:
    return _with_root_kink(_smooth_asin(x), x.lift(1) - x * x, sign=-x.value)


def acos(x: Jet) -> Jet:
    return _with_root_kink(_smooth_acos(x), x.lift(1) - x * x, sign=x.value)


def acosh(x: Jet) -> Jet:
    return _with_root_kink(_smooth_acosh(x), x * x - 1)


# Logarithms, powers and angles


def _with_log_derivatives(value: Symbol, argument: Jet) -> Jet:
    """Return `value`, which is log(argument), with its derivatives.

    Unlike `Jet.chain`, this divides before it squares. log(exp(x)) then keeps its derivatives for
    a large x.
    """
    if argument.is_constant:
        return Jet(value)
    first = argument.first / argument.value
    second = argument.second / argument.value - first * first
    return Jet(value, first, second)


def log(x: Jet, base: Jet | None = None) -> Jet:
    natural_log = _with_log_derivatives(elementary.log(x.value), x)
    return natural_log if base is None else natural_log / log(base)


def log1p(x: Jet) -> Jet:
    return _with_log_derivatives(elementary.log1p(x.value), x + 1)


def power(base: Jet, exponent: Jet) -> Jet:
    """Return `base ** exponent`. The exponent's derivatives count only where `base` is positive."""
    x = base.value
    n = exponent.value
    value = elementary.power(x, n)
    x_to_n_minus_1 = elementary.small_power(x, n - 1, otherwise=value / x)
    x_to_n_minus_2 = elementary.small_power(x, n - 2, otherwise=x_to_n_minus_1 / x)
    first = _zero_at_cusp(x, absorbing_product(n, x_to_n_minus_1))
    second = _zero_at_cusp(x, absorbing_product(n * (n - 1), x_to_n_minus_2))
    smooth = base.chain(value, first, second)
    with_fixed_exponent = select(n.equals(0.5), _finish_square_root(smooth, base), smooth)
    if exponent.is_constant:
        return with_fixed_exponent

    # Differentiate exp(exponent·log(base)). Both derivatives of exp equal its value.
    with_varying_exponent = (exponent * log(base)).chain(value, value, value)
    return select(x > 0, with_varying_exponent, with_fixed_exponent)


def atan2(y: Jet, x: Jet) -> Jet:
    """Return the angle of the point (x, y)."""
    # Both forms differ from the angle by a constant. Take the one whose quotient is at most 1.
    angle = select(abs(x.value) > abs(y.value), atan(y / x), -atan(x / y))
    return Jet(y.value.call_numba(math.atan2, x.value), angle.first, angle.second)


# Piecewise functions


def _is_nan(x: Jet) -> Symbol:
    return ~x.value.equals(x.value)


def absolute(x: Jet) -> Jet:
    return select(x.is_below(0), -x, x)


def copysign(x: Jet, y: Jet) -> Jet:
    magnitude = absolute(x)
    return select(y < 0, -magnitude, magnitude)


def sign(x: Jet) -> Jet:
    return Jet((x > 0).select(1, (x < 0).select(-1, x.value)))


def heaviside(x: Jet, at_zero: Jet) -> Jet:
    return select((x <= 0) & (x >= 0), at_zero, Jet((x > 0).select(1, 0)))


def python_max(*values: Jet) -> Jet:
    """Return the largest value. As in Python, a NaN is passed over unless it comes first."""
    largest = values[0]
    for value in values[1:]:
        largest = select(largest.is_below(value), value, largest)
    return largest


def python_min(*values: Jet) -> Jet:
    """Return the smallest value. As in Python, a NaN is passed over unless it comes first."""
    smallest = values[0]
    for value in values[1:]:
        smallest = select(value.is_below(smallest), value, smallest)
    return smallest


def maximum(x: Jet, y: Jet) -> Jet:
    """Return the larger value, or NaN if either is NaN."""
    return select(x.is_below(y) | _is_nan(y), y, x)


def minimum(x: Jet, y: Jet) -> Jet:
    """Return the smaller value, or NaN if either is NaN."""
    return select(y.is_below(x) | _is_nan(y), y, x)


def fmax(x: Jet, y: Jet) -> Jet:
    """Return the larger value, ignoring a NaN."""
    return select(x.is_below(y) | _is_nan(x), y, x)


def fmin(x: Jet, y: Jet) -> Jet:
    """Return the smaller value, ignoring a NaN."""
    return select(y.is_below(x) | _is_nan(x), y, x)


def where(condition: Jet, if_true: Jet, if_false: Jet) -> Jet:
    return select(condition.value.equals(0), if_false, if_true)


def _floor_of_quotient(x: Symbol, y: Symbol) -> Symbol:
    """Return the floor of the exact quotient, as Python does: `1 // 0.1` is 9."""
    quotient = (x / y).floor()
    remainder = (-quotient).call_llvm("fma", y, x)
    return (remainder * y < 0).select(quotient - 1, quotient)


def floor_divide(x: Jet, y: Jet) -> Jet:
    return Jet(_floor_of_quotient(x.value, y.value))


def mod(x: Jet, y: Jet) -> Jet:
    """Return the remainder with the sign of `y`, as `x % y` does."""
    return x - y * floor_divide(x, y)


def fmod(x: Jet, y: Jet) -> Jet:
    """Return the remainder with the sign of `x`."""
    magnitude = _floor_of_quotient(abs(x.value), abs(y.value))
    return x - y * magnitude.call_llvm("copysign", x.value / y.value)


# The logistic function and its relatives


def _sigmoid_and_complement(x: Symbol) -> tuple[Symbol, Symbol]:
    """Return p = sigmoid(x) and q = 1 − p, each accurate however small it is."""
    smaller_odds = elementary.exp(-abs(x))
    larger = 1 / (1 + smaller_odds)
    smaller = smaller_odds * larger
    is_negative = x < 0
    return is_negative.select(smaller, larger), is_negative.select(larger, smaller)


def sigmoid(x: Jet) -> Jet:
    p, q = _sigmoid_and_complement(x.value)
    return x.chain(p, p * q, p * q * (q - p))


def softplus(x: Jet) -> Jet:
    p, q = _sigmoid_and_complement(x.value)
    positive_part = (x.value < 0).select(0, x.value)
    value = positive_part + elementary.log1p(elementary.exp(-abs(x.value)))
    return x.chain(value, p, p * q)


def log_sigmoid(x: Jet) -> Jet:
    return -softplus(-x)


def logaddexp(x: Jet, y: Jet) -> Jet:
    """Return log(exp(x) + exp(y))."""
    y_is_larger = x < y
    larger = select(y_is_larger, y, x)
    smaller = select(y_is_larger, x, y)
    # Leave out a term of −∞, since the difference is NaN if both are.
    return select(smaller.value.equals(-math.inf), larger, larger + softplus(smaller - larger))


def _tanh_and_derivative(x: Symbol) -> tuple[Symbol, Symbol]:
    """Return tanh(x) and 1 − tanh²(x), in forms that neither overflow nor cancel."""
    exp_minus_one = elementary.expm1(-2 * abs(x))
    magnitude = -exp_minus_one / (2 + exp_minus_one)
    p, q = _sigmoid_and_complement(2 * x)
    return magnitude.call_llvm("copysign", x), 4 * p * q


def tanh(x: Jet) -> Jet:
    value, first = _tanh_and_derivative(x.value)
    return x.chain(value, first, -2 * value * first)


def log_cosh(x: Jet) -> Jet:
    """Return log(cosh(x)), by one formula that doesn't cancel and one that doesn't overflow."""
    magnitude = abs(x.value)
    exp_minus_one = elementary.expm1(magnitude)
    near = elementary.log1p(exp_minus_one * exp_minus_one / (2 + 2 * exp_minus_one))
    far = magnitude + elementary.log1p(elementary.exp(-2 * magnitude)) - math.log(2)
    first, second = _tanh_and_derivative(x.value)
    return x.chain((magnitude < 1).select(near, far), first, second)


# The standard normal distribution


def _norm_cdf(x: Symbol) -> Symbol:
    return 0.5 * (-x / math.sqrt(2)).call_numba(math.erfc)


def _norm_pdf_and_derivative(x: Symbol) -> tuple[Symbol, Symbol]:
    return _gaussian(x, height=1 / math.sqrt(math.tau), rate=0.5)


norm_cdf = _unary_rule(_norm_cdf, lambda x, f: _norm_pdf_and_derivative(x))


def norm_logcdf(x: Jet) -> Jet:
    """Return log Φ(x). With z = −x, its derivatives are h = φ(z)/Φ(−z) and −h·(h − z)."""
    z = -x.value
    smaller_tail = _norm_cdf(-abs(z))
    density, _ = _norm_pdf_and_derivative(z)
    hazard = density / (z > 0).select(smaller_tail, 1 - smaller_tail)
    value = (z > 0).select(elementary.log(smaller_tail), elementary.log1p(-smaller_tail))
    near = x.chain(value, hazard, absorbing_product(-hazard, hazard - z))

    # Far into the lower tail Φ underflows and h − z cancels, so compute h − z directly.
    excess = _normal_tail.hazard_excess(z)
    far_hazard = z + excess
    far_value = _normal_tail.log_density(z) - elementary.log(far_hazard)
    far = x.chain(far_value, far_hazard, -far_hazard * excess)
    return select(z > _normal_tail.TAIL_START, far, near)
