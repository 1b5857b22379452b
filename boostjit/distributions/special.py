"""Special functions on arrays, in the forms that the built-in families need, and their inverses."""

import math
from collections.abc import Callable

import numpy as np

from boostjit._jit import Array, kernel
from boostjit.objectives.autodiff import primitives

LOG_SQRT_2PI = 0.5 * math.log(math.tau)
_MAX_LOG = 700.0  # exp of this, and of its negative, is still a normal float
_MAX_NEWTON_STEPS = 100
_NEWTON_TOLERANCE = 1e-7  # of a log-probability; the step that follows squares it
_MAX_START_SHIFT = 3.0


def normal_cdf(z: Array) -> Array:
    return np.asarray(0.5 * primitives.erfc(-z / math.sqrt(2)))


def normal_pdf(z: Array) -> Array:
    return np.asarray(np.exp(-0.5 * z * z - LOG_SQRT_2PI))


def normal_ppf(q: Array) -> Array:
    if q.ndim == 2 and q.strides[1] == 0:  # all rows share their levels
        return np.broadcast_to(primitives.ndtri(q[:, :1]), q.shape)
    return np.asarray(primitives.ndtri(q))


@kernel
def _fill_log_gamma(values: Array) -> None:
    for i in range(len(values)):
        values[i] = math.lgamma(values[i])


def log_gamma(x: Array) -> Array:
    values = np.array(x, np.float64, order="C")
    _fill_log_gamma(values.reshape(-1))
    return values


def log_beta_cdf(a: Array, b: Array, logit: Array) -> Array:
    """Return log Iₓ(a, b), given logit(x). Unlike x, that keeps its precision near 1."""
    a, b, logit = np.broadcast_arrays(a, b, logit)
    nearest_end = 1 / (1 + np.exp(np.abs(logit)))  # the smaller of x and 1 − x
    is_low = logit < 0
    is_high = ~is_low
    result = np.empty(logit.shape)
    result[is_low] = primitives.log_betainc(a[is_low], b[is_low], nearest_end[is_low])
    result[is_high] = primitives.log_betaincc(b[is_high], a[is_high], nearest_end[is_high])
    return result


def beta_logit_ppf(a: Array, b: Array, q: Array, complement: Array) -> Array:
    """Return the logit of a beta distribution's `q` quantile. `complement` is 1 − q."""
    # Solve in the smaller tail. The upper one is the lower tail of the mirrored distribution.
    is_upper = q > complement
    near = np.where(is_upper, b, a).ravel()
    far = np.where(is_upper, a, b).ravel()
    tail = np.minimum(q, complement).ravel()
    log_normaliser = primitives.betaln(near, far)

    def log_tail_and_slope(logit: Array, at: Array) -> tuple[Array, Array]:
        log_tail = log_beta_cdf(near[at], far[at], logit)
        log_kernel = -near[at] * np.logaddexp(0, -logit) - far[at] * np.logaddexp(0, logit)
        return log_tail, np.exp(log_kernel - log_normaliser[at] - log_tail)

    start = _near_mode(np.log(near / far), np.sqrt(1 / near + 1 / far), tail)
    logit = _solve(log_tail_and_slope, np.log(tail), start, _MAX_LOG).reshape(q.shape)
    return np.where(is_upper, -logit, logit)


def gamma_log_ppf(shape: Array, q: Array) -> Array:
    """Return the logarithm of the `q` quantile of a gamma distribution with a scale of 1."""
    shape = np.broadcast_to(shape, q.shape)
    result = np.empty(q.shape)
    is_upper = q > 0.5
    for rows, sign in ((~is_upper, 1), (is_upper, -1)):
        result[rows] = _gamma_tail_ppf(shape[rows], q[rows], sign)
    return result


def _gamma_tail_ppf(shape: Array, q: Array, sign: int) -> Array:
    """Solve in the lower tail if `sign` is 1, and in the upper one if it is −1."""
    log_tail_of = primitives.log_gammainc if sign > 0 else primitives.log_gammaincc
    log_normaliser = log_gamma(shape)

    def log_tail_and_slope(log_x: Array, at: Array) -> tuple[Array, Array]:
        x = np.exp(log_x)
        log_tail = log_tail_of(shape[at], x)
        return log_tail, sign * np.exp(shape[at] * log_x - x - log_normaliser[at] - log_tail)

    start = _near_mode(np.log(shape), 1 / np.sqrt(shape), q)
    limit = np.log(2 * shape + 100)  # the tail beyond it is below any 1 − q
    return _solve(log_tail_and_slope, np.log(q if sign > 0 else 1 - q), start, limit)


def _near_mode(mode: Array, std: Array, q: Array) -> Array:
    """Return a normal approximation of the quantile, unless that is far from the mode."""
    return np.asarray(mode + np.clip(std * normal_ppf(q), -_MAX_START_SHIFT, _MAX_START_SHIFT))


def _solve(
    value_and_slope: Callable[[Array, Array], tuple[Array, Array]],
    target: Array,
    start: Array,
    upper: Array | float,
) -> Array:
    """Find where monotone, concave functions reach their targets, by Newton's method.

    It converges from any start on such a function. All arrays are 1-D, and `value_and_slope` also
    gets the positions that are still unsolved.
    """
    x = start.copy()
    upper = np.broadcast_to(upper, x.shape)
    unsolved = np.arange(len(x))
    for _ in range(_MAX_NEWTON_STEPS):
        current = x[unsolved]
        value, slope = value_and_slope(current, unsolved)
        error = value - target[unsolved]
        x[unsolved] = np.clip(current - error / slope, -_MAX_LOG, upper[unsolved])
        unsolved = unsolved[(np.abs(error) > _NEWTON_TOLERANCE) & (x[unsolved] != current)]
        if not len(unsolved):
            break
    return x
