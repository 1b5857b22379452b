"""The discrete families of the built-in objectives, in closed form."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from boostjit._jit import Array, kernel
from boostjit.distributions.family import LEVEL_TOLERANCE, ClosedForm, NonNegative
from boostjit.distributions.special import log_beta_cdf, log_gamma, normal_ppf
from boostjit.objectives.autodiff.primitives import betaln, log_gammainc, log_gammaincc
from boostjit.objectives.links import apply_inverse_link

_STEP = 0.25  # of the trapezoidal rule, whose relative error is then about 1e-9
_MARGIN = 6.0  # this far beyond its features, the integrand is a geometric sequence


def _find_quantiles(family: ClosedForm, q: Array) -> Array:
    """Return the smallest counts whose CDF reaches `q`, of shape (levels, rows).

    The search starts at a normal approximation, doubles its step until it has a bracket, and then
    bisects.
    """
    guess = np.floor(np.maximum(0, family.mean() + np.sqrt(family.variance()) * normal_ppf(q)))
    level = q.ravel() * (1 - LEVEL_TOLERANCE)
    too_low = np.full(q.size, -1.0)
    enough = np.full(q.size, np.inf)
    unsolved = np.flatnonzero(np.isfinite(guess))
    trial = guess.ravel()[unsolved]
    step = 1.0
    while len(unsolved):
        reaches = family.take(unsolved % q.shape[1]).cdf(trial) >= level[unsolved]
        enough[unsolved[reaches]] = trial[reaches]
        too_low[unsolved[~reaches]] = trial[~reaches]
        low = too_low[unsolved]
        high = enough[unsolved]
        middle = np.floor((low + high) / 2)
        is_open = np.where(np.isinf(high), math.isfinite(step), (low < middle) & (middle < high))
        trial = np.where(reaches, np.maximum(high - step, middle), np.minimum(low + step, middle))
        trial = trial[is_open]
        unsolved = unsolved[is_open]
        step *= 2
    return enough.reshape(q.shape)


@kernel
def _fill_mean_difference(variance: Array, dispersion: Array, result: Array) -> None:
    """Compute E|X − X′| of negative binomial counts, or of Poisson's if the dispersion is 0.

    With the characteristic function φ, it is the integral of (1 − |φ(2·atan u)|²) / (π·u²) over
    u > 0. That is smooth in log(u), so the trapezoidal rule converges exponentially.
    """
    growth = math.exp(_STEP)
    for row in range(len(result)):
        alpha = dispersion[row]
        log_start = -0.5 * math.log1p(4 * variance[row] * (1 + alpha)) - _MARGIN
        if not math.isfinite(log_start):
            result[row] = variance[row]
            continue
        u = math.exp(log_start)
        term = 0.0
        total = 4 * variance[row] * u / (growth - 1)  # the terms before the first
        for _ in range(int((_MARGIN - log_start) / _STEP)):
            exponent = 4 * variance[row] * u * u / (1 + u * u)
            if alpha > 0:
                exponent = math.log1p(alpha * exponent) / alpha
            term = -math.expm1(-exponent) / u
            total += term
            u *= growth
        result[row] = (total + term / (growth - 1)) * _STEP / math.pi


def _mean_difference(variance: Array, dispersion: Array) -> Array:
    result = np.empty(len(variance))
    _fill_mean_difference(variance, np.array(dispersion), result)
    return result


@dataclass(frozen=True)
class Poisson(NonNegative):
    rate: Array

    @classmethod
    def from_scores(cls, raw: Array, arguments: dict[str, Any]) -> Self:
        return cls(np.exp(raw[0]))

    def mean(self) -> Array:
        return self.rate

    def variance(self) -> Array:
        return self.rate

    def cdf(self, y: Array) -> Array:
        return np.exp(log_gammaincc(np.floor(y) + 1, self.rate))

    def sf(self, y: Array) -> Array:
        return np.exp(log_gammainc(np.floor(y) + 1, self.rate))

    def logpdf(self, y: Array) -> Array:
        return np.where(y == 0, 0, y * np.log(self.rate)) - self.rate - log_gamma(y + 1)

    def partial_mean(self, y: Array) -> Array:
        return np.where(y < 1, 0, self.rate * self.cdf(np.maximum(y - 1, 0)))

    def mean_minimum(self) -> Array:
        return self.rate - _mean_difference(self.rate, np.zeros_like(self.rate)) / 2

    def ppf(self, q: Array) -> Array:
        return _find_quantiles(self, q)

    def sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Array:
        return generator.poisson(self.rate, shape)


@dataclass(frozen=True)
class NegativeBinomial(NonNegative):
    size: Array  # 1 / dispersion
    odds: Array  # mean / size

    @classmethod
    def from_scores(cls, raw: Array, arguments: dict[str, Any]) -> Self:
        return cls(np.exp(-raw[1]), np.exp(raw[0] + raw[1]) * arguments["exposure"])

    def mean(self) -> Array:
        return self.size * self.odds

    def variance(self) -> Array:
        return self.mean() * (1 + self.odds)

    def cdf(self, y: Array) -> Array:
        return np.exp(log_beta_cdf(self.size, np.floor(y) + 1, -np.log(self.odds)))

    def sf(self, y: Array) -> Array:
        return np.exp(log_beta_cdf(np.floor(y) + 1, self.size, np.log(self.odds)))

    def logpdf(self, y: Array) -> Array:
        log_ways = -betaln(self.size, y + 1) - np.log(self.size + y)
        log_odds_term = np.where(y == 0, 0, y * np.log(self.odds))
        return log_ways + log_odds_term - (self.size + y) * np.log1p(self.odds)

    def partial_mean(self, y: Array) -> Array:
        size_biased = NegativeBinomial(self.size + 1, self.odds)
        return np.where(y < 1, 0, self.mean() * size_biased.cdf(np.maximum(y - 1, 0)))

    def mean_minimum(self) -> Array:
        return self.mean() - _mean_difference(self.variance(), 1 / self.size) / 2

    def ppf(self, q: Array) -> Array:
        return _find_quantiles(self, q)

    def sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Array:
        return generator.poisson(generator.gamma(self.size, self.odds, shape))


@dataclass(frozen=True)
class ZeroInflatedPoisson(NonNegative):
    rate: Array
    zero_share: Array  # the probability of a certain zero
    poisson_share: Array  # 1 minus that, without its rounding error

    @classmethod
    def from_scores(cls, raw: Array, arguments: dict[str, Any]) -> Self:
        rate = np.exp(raw[0]) * arguments["exposure"]
        return cls(rate, 1 / (1 + np.exp(-raw[1])), 1 / (1 + np.exp(raw[1])))

    def mean(self) -> Array:
        return self.poisson_share * self.rate

    def variance(self) -> Array:
        return self.mean() * (1 + self.zero_share * self.rate)

    def cdf(self, y: Array) -> Array:
        return self.zero_share + self.poisson_share * Poisson(self.rate).cdf(y)

    def sf(self, y: Array) -> Array:
        return self.poisson_share * Poisson(self.rate).sf(y)

    def logpdf(self, y: Array) -> Array:
        from_poisson = np.log(self.poisson_share) + Poisson(self.rate).logpdf(y)
        return np.where(y == 0, np.logaddexp(np.log(self.zero_share), from_poisson), from_poisson)

    def partial_mean(self, y: Array) -> Array:
        return self.poisson_share * Poisson(self.rate).partial_mean(y)

    def mean_minimum(self) -> Array:
        return self.poisson_share**2 * Poisson(self.rate).mean_minimum()

    def ppf(self, q: Array) -> Array:
        return _find_quantiles(self, q)

    def sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Array:
        is_poisson = generator.random(shape) < self.poisson_share
        return is_poisson * generator.poisson(self.rate, shape)


@dataclass(frozen=True)
class Ordinal(ClosedForm):
    probabilities: Array  # (grades, rows)

    @classmethod
    def from_scores(cls, raw: Array, arguments: dict[str, Any]) -> Self:
        return cls(apply_inverse_link(("cumulative_logit",) * len(raw), raw))

    @property
    def _grades(self) -> Array:
        """The grades, as a column."""
        return np.arange(len(self.probabilities))[:, None]

    def _expectation(self, values: Array) -> Array:
        return (self.probabilities * values).sum(axis=0)

    def mean(self) -> Array:
        return self._expectation(self._grades)

    def variance(self) -> Array:
        return self._expectation((self._grades - self.mean()) ** 2)

    def cdf(self, y: Array) -> Array:
        return self._expectation(self._grades <= y)

    def sf(self, y: Array) -> Array:
        return self._expectation(self._grades > y)

    def logpdf(self, y: Array) -> Array:
        return np.log(self._expectation(self._grades == y))

    def crps(self, y: Array) -> Array:
        cdf = self.probabilities.cumsum(axis=0)
        return self._expectation(np.abs(self._grades - y)) - (cdf * (1 - cdf)).sum(axis=0)

    def ppf(self, q: Array) -> Array:
        level = q * (1 - LEVEL_TOLERANCE)
        grades = np.zeros(q.shape)
        for cdf in self.probabilities[:-1].cumsum(axis=0):
            grades += cdf < level
        return grades
