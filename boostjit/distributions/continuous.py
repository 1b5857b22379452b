"""The continuous families of the built-in objectives, in closed form."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from boostjit._jit import Array
from boostjit.distributions.family import ClosedForm, NonNegative
from boostjit.distributions.special import (
    LOG_SQRT_2PI,
    beta_logit_ppf,
    gamma_log_ppf,
    log_beta_cdf,
    log_gamma,
    normal_cdf,
    normal_pdf,
    normal_ppf,
)
from boostjit.objectives.autodiff.primitives import betaln, log_gammainc, log_gammaincc, log_stdtr

_SQRT_PI = math.sqrt(math.pi)
_NEAR_CAUCHY = 1e-7  # at nu = 1 the formula for the CRPS is 0 / 0, so it is taken this far away


def _times_log(factor: Array, y: Array) -> Array:
    """Return factor·log(y), which is 0 if both are 0."""
    return np.where(factor == 0, 0.0, factor * np.log(y))


@dataclass(frozen=True)
class Normal(ClosedForm):
    mu: Array
    sigma: Array

    @classmethod
    def from_scores(cls, raw: Array, arguments: dict[str, Any]) -> Self:
        return cls(raw[0], np.exp(raw[1]))

    def mean(self) -> Array:
        return self.mu

    def variance(self) -> Array:
        return self.sigma**2

    def cdf(self, y: Array) -> Array:
        return normal_cdf((y - self.mu) / self.sigma)

    def sf(self, y: Array) -> Array:
        return normal_cdf((self.mu - y) / self.sigma)

    def logpdf(self, y: Array) -> Array:
        return -0.5 * ((y - self.mu) / self.sigma) ** 2 - np.log(self.sigma) - LOG_SQRT_2PI

    def crps(self, y: Array) -> Array:
        z = (y - self.mu) / self.sigma
        return self.sigma * (z * (2 * normal_cdf(z) - 1) + 2 * normal_pdf(z) - 1 / _SQRT_PI)

    def ppf(self, q: Array) -> Array:
        return self.mu + self.sigma * normal_ppf(q)

    def sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Array:
        return generator.normal(self.mu, self.sigma, shape)


@dataclass(frozen=True)
class StudentT(ClosedForm):
    mu: Array
    sigma: Array
    nu: Array

    @classmethod
    def from_scores(cls, raw: Array, arguments: dict[str, Any]) -> Self:
        return cls(raw[0], np.exp(raw[1]), np.exp(raw[2]))

    def mean(self) -> Array:
        return np.where(self.nu > 1, self.mu, np.nan)

    def variance(self) -> Array:
        finite = self.sigma**2 * self.nu / (self.nu - 2)
        return np.select([self.nu > 2, self.nu > 1], [finite, np.inf], np.nan)

    def cdf(self, y: Array) -> Array:
        return np.exp(log_stdtr(self.nu, (y - self.mu) / self.sigma))

    def sf(self, y: Array) -> Array:
        return np.exp(log_stdtr(self.nu, (self.mu - y) / self.sigma))

    def logpdf(self, y: Array) -> Array:
        z = (y - self.mu) / self.sigma
        log_normaliser = np.log(self.sigma * np.sqrt(self.nu)) + betaln(0.5, self.nu / 2)
        return -0.5 * (self.nu + 1) * np.log1p(z * z / self.nu) - log_normaliser

    def crps(self, y: Array) -> Array:
        nu = np.where(np.abs(self.nu - 1) < _NEAR_CAUCHY, 1 + _NEAR_CAUCHY, self.nu)
        z = (y - self.mu) / self.sigma
        log_beta = betaln(0.5, nu / 2)
        # The two terms of the difference diverge for nu ≤ 1, but it stays valid down to nu = ½.
        difference = (1 + z * z / nu) ** ((1 - nu) / 2) - np.exp(betaln(0.5, nu - 0.5) - log_beta)
        spread = 2 * np.sqrt(nu) * np.exp(-log_beta) * difference / (nu - 1)
        return np.where(nu > 0.5, self.sigma * (z * (2 * self.cdf(y) - 1) + spread), np.inf)

    def ppf(self, q: Array) -> Array:
        # T² / (nu + T²) has a beta distribution, and its logit is log(T² / nu).
        both_tails = 2 * np.minimum(q, 1 - q)
        between = np.where(q == 0.5, 0.5, np.abs(2 * q - 1))  # the median's sign is 0 anyway
        logit = beta_logit_ppf(np.array(0.5), self.nu / 2, between, both_tails)
        return self.mu + self.sigma * np.sign(q - 0.5) * np.sqrt(self.nu) * np.exp(logit / 2)

    def sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Array:
        return self.mu + self.sigma * generator.standard_t(self.nu, shape)


@dataclass(frozen=True)
class LogNormal(NonNegative):
    mu: Array  # of log(y), as is sigma
    sigma: Array

    @classmethod
    def from_scores(cls, raw: Array, arguments: dict[str, Any]) -> Self:
        if "scale" in arguments:  # `aft` has sigma as a parameter
            return cls(raw[0], np.full_like(raw[0], arguments["scale"]))
        return cls(raw[0], np.exp(raw[1]))

    def _standardise(self, y: Array) -> Array:
        return (np.log(y) - self.mu) / self.sigma

    def mean(self) -> Array:
        return np.exp(self.mu + self.sigma**2 / 2)

    def variance(self) -> Array:
        return self.mean() ** 2 * np.expm1(self.sigma**2)

    def cdf(self, y: Array) -> Array:
        return normal_cdf(self._standardise(y))

    def sf(self, y: Array) -> Array:
        return normal_cdf(-self._standardise(y))

    def logpdf(self, y: Array) -> Array:
        inside = -0.5 * self._standardise(y) ** 2 - np.log(y * self.sigma) - LOG_SQRT_2PI
        return np.where(y == 0, -np.inf, inside)

    def partial_mean(self, y: Array) -> Array:
        return self.mean() * normal_cdf(self._standardise(y) - self.sigma)

    def mean_minimum(self) -> Array:
        return 2 * self.mean() * normal_cdf(-self.sigma / math.sqrt(2))

    def ppf(self, q: Array) -> Array:
        return np.exp(self.mu + self.sigma * normal_ppf(q))

    def sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Array:
        return generator.lognormal(self.mu, self.sigma, shape)


@dataclass(frozen=True)
class Gamma(NonNegative):
    shape: Array
    scale: Array

    @classmethod
    def from_scores(cls, raw: Array, arguments: dict[str, Any]) -> Self:
        return cls(np.exp(raw[1]), np.exp(raw[0] - raw[1]))

    def mean(self) -> Array:
        return self.shape * self.scale

    def variance(self) -> Array:
        return self.shape * self.scale**2

    def cdf(self, y: Array) -> Array:
        return np.exp(log_gammainc(self.shape, y / self.scale))

    def sf(self, y: Array) -> Array:
        return np.exp(log_gammaincc(self.shape, y / self.scale))

    def logpdf(self, y: Array) -> Array:
        x = y / self.scale
        return _times_log(self.shape - 1, x) - x - log_gamma(self.shape) - np.log(self.scale)

    def partial_mean(self, y: Array) -> Array:
        return self.mean() * np.exp(log_gammainc(self.shape + 1, y / self.scale))

    def mean_minimum(self) -> Array:
        return self.mean() - self.scale * np.exp(-betaln(0.5, self.shape))

    def ppf(self, q: Array) -> Array:
        return self.scale * np.exp(gamma_log_ppf(self.shape, q))

    def sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Array:
        return generator.gamma(self.shape, self.scale, shape)


@dataclass(frozen=True)
class Beta(NonNegative):
    a: Array
    b: Array

    @classmethod
    def from_scores(cls, raw: Array, arguments: dict[str, Any]) -> Self:
        precision = np.exp(raw[1])
        return cls(precision / (1 + np.exp(-raw[0])), precision / (1 + np.exp(raw[0])))

    def mean(self) -> Array:
        return self.a / (self.a + self.b)

    def variance(self) -> Array:
        precision = self.a + self.b
        return self.a * self.b / (precision**2 * (precision + 1))

    def cdf(self, y: Array) -> Array:
        return np.exp(log_beta_cdf(self.a, self.b, np.log(y / (1 - y))))

    def sf(self, y: Array) -> Array:
        return np.exp(log_beta_cdf(self.b, self.a, -np.log(y / (1 - y))))

    def logpdf(self, y: Array) -> Array:
        return _times_log(self.a - 1, y) + _times_log(self.b - 1, 1 - y) - betaln(self.a, self.b)

    def partial_mean(self, y: Array) -> Array:
        return self.mean() * Beta(self.a + 1, self.b).cdf(y)

    def mean_minimum(self) -> Array:
        ratio = np.exp(betaln(2 * self.a, 2 * self.b) - 2 * betaln(self.a, self.b))
        return self.mean() - 2 * ratio / (self.a + self.b)

    def ppf(self, q: Array) -> Array:
        return 1 / (1 + np.exp(-beta_logit_ppf(self.a, self.b, q, 1 - q)))

    def sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Array:
        return generator.beta(self.a, self.b, shape)


@dataclass(frozen=True)
class Weibull(NonNegative):
    scale: Array
    shape: Array

    @classmethod
    def from_scores(cls, raw: Array, arguments: dict[str, Any]) -> Self:
        return cls(np.exp(raw[0]), np.exp(raw[1]))

    def _cumulative_hazard(self, y: Array) -> Array:
        return (y / self.scale) ** self.shape

    def mean(self) -> Array:
        return self.scale * np.exp(log_gamma(1 + 1 / self.shape))

    def variance(self) -> Array:
        log_ratio = log_gamma(1 + 2 / self.shape) - 2 * log_gamma(1 + 1 / self.shape)
        return self.mean() ** 2 * np.expm1(log_ratio)

    def cdf(self, y: Array) -> Array:
        return -np.expm1(-self._cumulative_hazard(y))

    def sf(self, y: Array) -> Array:
        return np.exp(self.logsf(y))

    def logsf(self, y: Array) -> Array:
        return -self._cumulative_hazard(y)

    def logpdf(self, y: Array) -> Array:
        log_hazard = np.log(self.shape / self.scale) + _times_log(self.shape - 1, y / self.scale)
        return log_hazard - self._cumulative_hazard(y)

    def partial_mean(self, y: Array) -> Array:
        return self.mean() * np.exp(log_gammainc(1 + 1 / self.shape, self._cumulative_hazard(y)))

    def mean_minimum(self) -> Array:
        return self.mean() * 2 ** (-1 / self.shape)

    def ppf(self, q: Array) -> Array:
        return self.scale * (-np.log1p(-q)) ** (1 / self.shape)
