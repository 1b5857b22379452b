"""The CRPS of right-censored labels, by inverse probability of censoring weighting.

The CRPS is the integral over t of (cdf(t) − [label ≤ t])². Beyond a row's censoring time, that term
is unknown. Leaving it out would favour distributions that end too early, so the rows that are still
known at t get the weight of those that aren't. The result is the integrated Brier score, up to the
largest label. It is unbiased if censoring is independent of the label and of the features.
"""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit.distributions.blocks import ScoredRows
from boostjit.distributions.family import Family

# The tanh-sinh rule on the interval from 0 to 1, which copes with singularities at both ends.
_STEP = 0.125
_POINTS = _STEP * np.arange(-20, 21)[:, None]
_SHARES = 1 / (1 + np.exp(-np.pi * np.sinh(_POINTS)))
_WEIGHTS = _STEP * np.pi * np.cosh(_POINTS) * _SHARES * (1 - _SHARES)
_LEVEL_RANGE = (np.finfo(float).tiny, 1 - np.finfo(float).eps)


class CensoringCurve(NamedTuple):
    """The Kaplan–Meier estimate of the probability that a row isn't yet censored."""

    times: Array  # (times,): the distinct labels, ascending
    uncensored: Array  # (times,): that probability just before each of them

    @classmethod
    def estimate(cls, label: Array, is_censored: Array, weight: Array) -> "CensoringCurve":
        times, position = np.unique(label, return_inverse=True)
        censored = np.bincount(position, weight * is_censored)[:-1]
        later = np.bincount(position, weight)[::-1].cumsum()[::-1][1:]
        # At the same time, an event comes first, so its row is no longer at risk of censoring.
        return cls(times, np.cumprod(np.append(1.0, later / (later + censored))))

    def crps(self, distributions: ScoredRows, label: Array, is_censored: Array) -> Array:
        """Return each row's weighted score. The distributions must be continuous."""
        lower, upper, _ = distributions.support
        y = label.clip(lower, upper)
        end = float(np.clip(self.times[-1], lower, upper))
        event_weight = ~is_censored / self.uncensored[self.times.searchsorted(label)]
        added_time = np.append(0.0, np.diff(self.times) * (1 / self.uncensored[1:] - 1)).cumsum()

        def weighted_time(t: Array) -> Array:
            """Return an antiderivative of the weight, which is 1 / P(not censored before t)."""
            return np.asarray(t + np.interp(t, self.times, added_time))

        def score(family: Family, rows: slice) -> Array:
            # Both integrals over t are taken by parts, and so become integrals over the levels q.
            own = y[rows]
            at_label = family.cdf(own).clip(0, 1)
            at_end = family.cdf(np.full_like(own, end)).clip(0, 1)
            q_before = _SHARES * at_label
            q_after = at_label + _SHARES * (at_end - at_label)
            quantiles = family.ppf(np.vstack([q_before, q_after]).clip(*_LEVEL_RANGE))
            earlier, later = np.split(quantiles, 2)

            shortfall = weighted_time(own) - weighted_time(earlier.clip(-1e300, own))
            before = at_label * (_WEIGHTS * 2 * q_before * shortfall).sum(axis=0)
            excess = later.clip(own, end) - own
            after = (at_end - at_label) * (_WEIGHTS * 2 * (1 - q_after) * excess).sum(axis=0)
            after += (1 - at_end) ** 2 * (end - own)
            return np.asarray(before + event_weight[rows] * after)

        return distributions.apply(score)[:, 0]
