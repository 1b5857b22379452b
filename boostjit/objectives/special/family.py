"""Building the methods of a `scipy.stats` distribution from the formulas of its standard form."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostjit.objectives.autodiff.primitives import impossible_where

Formula = Callable[..., Any]

# A method must have the family's own names for its shapes, since callers give them as keywords.
# Only source text can do that for Numba. Multiplying by NaN makes the derivatives NaN too.
_CONTINUOUS_METHODS = """
def checked(value, {shapes} scale):
    return value * np.where(is_valid({shapes}) & (scale > 0), 1.0, np.nan)

def logpdf(x, {shapes} loc=0.0, scale=1.0):
    z = (x - loc) / scale
    is_outside = (z < lower) | (z > upper) | (np.abs(z) == np.inf)
    value = impossible_where(is_outside, log_density(z, {shapes}) - np.log(scale))
    return checked(value, {shapes} scale)

def logcdf(x, {shapes} loc=0.0, scale=1.0):
    z = (x - loc) / scale
    value = np.where(z <= lower, -np.inf, np.where(z >= upper, 0.0, log_cdf(z, {shapes})))
    return checked(value, {shapes} scale)

def logsf(x, {shapes} loc=0.0, scale=1.0):
    z = (x - loc) / scale
    value = np.where(z <= lower, 0.0, np.where(z >= upper, -np.inf, log_survival(z, {shapes})))
    return checked(value, {shapes} scale)

def ppf(q, {shapes} loc=0.0, scale=1.0):
    value = np.where((q < 0) | (q > 1), np.nan, loc + scale * quantile(q, {shapes}))
    return checked(value, {shapes} scale)

def pdf(x, {shapes} loc=0.0, scale=1.0):
    return np.exp(logpdf(x, {shapes} loc, scale))

def cdf(x, {shapes} loc=0.0, scale=1.0):
    return np.exp(logcdf(x, {shapes} loc, scale))

def sf(x, {shapes} loc=0.0, scale=1.0):
    return np.exp(logsf(x, {shapes} loc, scale))
"""
_DISCRETE_METHODS = """
def checked(value, {shapes}):
    return value * np.where(is_valid({shapes}), 1.0, np.nan)

def logpmf(k, {shapes} loc=0.0):
    count = k - loc
    is_outside = (count < lower) | (count > upper) | (count > np.floor(count))
    return checked(impossible_where(is_outside, log_density(count, {shapes})), {shapes})

def logcdf(k, {shapes} loc=0.0):
    count = np.floor(k - loc)
    value = np.where(count >= upper, 0.0, log_cdf(count, {shapes}))
    return checked(np.where(count < lower, -np.inf, value), {shapes})

def logsf(k, {shapes} loc=0.0):
    count = np.floor(k - loc)
    value = np.where(count >= upper, -np.inf, log_survival(count, {shapes}))
    return checked(np.where(count < lower, 0.0, value), {shapes})

def pmf(k, {shapes} loc=0.0):
    return np.exp(logpmf(k, {shapes} loc))

def cdf(k, {shapes} loc=0.0):
    return np.exp(logcdf(k, {shapes} loc))

def sf(k, {shapes} loc=0.0):
    return np.exp(logsf(k, {shapes} loc))
"""
_METHOD_GLOBALS = {"np": np, "impossible_where": impossible_where, "__name__": __name__}


@dataclass(frozen=True)
class Family:
    """A distribution at `loc=0` and `scale=1`. Each formula takes a point, and then the shapes.

    The formulas are used only from `lower` to `upper`. If the support depends on the shapes, they
    must handle the points outside it.
    """

    log_density: Formula
    log_cdf: Formula | None = None
    log_survival: Formula | None = None
    quantile: Formula | None = None
    shapes: tuple[str, ...] = ()  # SciPy's names
    is_valid: Formula = lambda: True  # takes only the shapes
    lower: float = -math.inf
    upper: float = math.inf
    is_discrete: bool = False

    @functools.cached_property
    def methods(self) -> dict[str, Formula]:
        """The methods that the formulas can express, with SciPy's names and arguments."""
        source = _DISCRETE_METHODS if self.is_discrete else _CONTINUOUS_METHODS
        namespace: dict[str, Any] = vars(self) | _METHOD_GLOBALS
        exec(source.format(shapes="".join(f"{name}, " for name in self.shapes)), namespace)
        names = ["logpmf", "pmf"] if self.is_discrete else ["logpdf", "pdf"]
        if self.log_cdf is not None:
            names += ["logcdf", "cdf", "logsf", "sf"]
        if self.quantile is not None:
            names.append("ppf")
        return {name: namespace[name] for name in names}


def is_positive(shape: Any) -> Any:
    return shape > 0


def are_positive(one: Any, other: Any) -> Any:
    return (one > 0) & (other > 0)
