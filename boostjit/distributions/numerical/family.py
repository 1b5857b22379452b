"""The `Family` of a loss that declares its support."""

import contextlib
import math
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._warn import warn
from boostjit.distributions.family import Family
from boostjit.distributions.numerical import continuous, counts
from boostjit.distributions.numerical.density import Density
from boostjit.distributions.numerical.integral import Integral
from boostjit.objectives.bound import LossError

BLOCK_ROWS = 512  # a row takes some hundreds of points, and these should stay in the CPU cache
_NUM_SPACED_ROWS = 8
_SCORE_SHIFT = 0.1
_SAME_LOG_TOTAL = 1e-6
_OTHER_LOG_TOTAL = 1e-3


class Normaliser(NamedTuple):
    """What a sample of rows shows about the logarithm of the density's integral."""

    usual: float = math.nan  # the value that most of them share, if any
    is_shared: bool = False  # whether all of them do


def _integrate(density: Density, order: int = 0, cut: Array | None = None) -> Integral:
    if density.support.is_discrete:
        return Integral(counts.partition(density, order))
    return Integral(continuous.partition(density, order, cut))


class Integrated(Family):
    """Each method integrates the density anew, as accurately as its own result needs.

    A row whose integral isn't the usual one has a peak that was missed.
    """

    def __init__(self, density: Density, normaliser: Normaliser) -> None:
        self._density = density
        self._normaliser = normaliser
        self._is_inaccurate: Array | bool = False

    def _integral(self, order: int = 0, cut: Array | None = None) -> Integral:
        integral = _integrate(self._density, order, cut)
        self._is_inaccurate |= integral.find_inaccurate(order)
        self._is_inaccurate |= abs(integral.log_total - self._normaliser.usual) > _OTHER_LOG_TOTAL
        return integral

    def find_inaccurate(self) -> Array | bool:
        return self._is_inaccurate

    def mean(self) -> Array:
        return self._integral(order=1).mean()

    def variance(self) -> Array:
        integral = self._integral(order=2)
        mean = integral.mean()
        return np.where(np.isfinite(mean), integral.moment(mean, 2), np.abs(mean))

    def cdf(self, y: Array) -> Array:
        return self._integral(cut=y).probabilities(y)[0]

    def sf(self, y: Array) -> Array:
        return self._integral(cut=y).probabilities(y)[1]

    def logpdf(self, y: Array) -> Array:
        usual, is_shared = self._normaliser
        log_total = usual if is_shared else self._integral().log_total
        return self._density.exact_log(y) - log_total

    def crps(self, y: Array) -> Array:
        return self._integral(order=1).crps(y)

    def ppf(self, q: Array) -> Array:
        quantiles = self._integral().quantiles(q)
        return np.floor(quantiles) if self._density.support.is_discrete else quantiles


def find_normaliser(density: Density) -> Normaliser:
    """Integrate the densities of a few varied rows, to see whether their integrals agree.

    A likelihood's integral can't depend on the raw scores. If it does, the loss has probably left
    out a term that depends only on the label. That is harmless in training, so it warns here.
    """
    spaced = np.linspace(0, density.num_rows - 1, _NUM_SPACED_ROWS).astype(np.intp)
    columns = [*density.raw, *density.extra.values()]
    extremes = [find(column) for column in columns for find in (np.argmin, np.argmax)]
    rows = np.unique([*spaced, *extremes])
    raw = density.raw[:, rows]
    extra = {name: column[rows] for name, column in density.extra.items()}
    # Each output moves by another amount, so that their effects can't cancel.
    shift = _SCORE_SHIFT / np.sqrt(1 + np.arange(len(raw)))[:, None]

    log_totals = _accurate_log_totals(density.with_rows(raw, extra))
    with contextlib.suppress(LossError):  # the shifted scores may be invalid
        shifted = _accurate_log_totals(density.with_rows(raw + shift, extra))
        if _is_majority(np.abs(shifted - log_totals) > _OTHER_LOG_TOTAL, ~np.isnan(shifted)):
            _warn_of_missing_term(density)
            return Normaliser()

    is_known = ~np.isnan(log_totals)
    usual = float(np.median(log_totals[is_known])) if is_known.any() else math.nan
    agrees = np.abs(log_totals - usual) < _SAME_LOG_TOTAL
    may_follow_a_column = bool(extra) and abs(usual) > _SAME_LOG_TOTAL
    if may_follow_a_column or not _is_majority(agrees, is_known):
        return Normaliser()
    return Normaliser(usual, is_shared=bool(agrees.all()))


def _is_majority(holds: Array, is_counted: Array) -> bool:
    return bool(2 * holds.sum() > is_counted.sum())


def _accurate_log_totals(density: Density) -> Array:
    with np.errstate(all="ignore"):
        integral = _integrate(density)
        return np.where(integral.find_inaccurate(0), np.nan, integral.log_total)


def _warn_of_missing_term(density: Density) -> None:
    objective = density.objective
    warn(
        f"exp(−`{objective.name}`) has an integral over the support {objective.support!r} that "
        "changes with the raw scores, which no likelihood's does, so the distribution is probably "
        "wrong. Only a constant may be left out of the loss: restore any term in the label, such "
        "as lgamma(y + 1) for counts or log(y) for a log-normal, and check the support."
    )
