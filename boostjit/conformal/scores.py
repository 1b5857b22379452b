"""The kinds of conformal score. Each is plain data, which a model file can hold.

`scores` maps labels to scores, and `labels_between` maps two scores back to each row's labels.
Labels and scores have the shape (labels, rows), where `labels` is 1 unless the label is 2-D.
"""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from boostjit._jit import Array
from boostjit.distributions.distribution import Distribution

# A label whose score equals an end's must stay inside, so ends move out by this relative amount.
_ROUNDING = 1e-14
_TINY = 1e-150  # the smallest scale, which leaves room to divide any label by it
_MIN_SCALE_SHARE = 0.01  # of the overall scale; it keeps a row's quantiles apart
# A row's spread is a noisy guide to its tails. On five real tables, intervals had the best interval
# score with the spread raised to a power from 0.5 to 0.75.
_TAIL_POWER = 0.75
_NORMAL = NormalDist()
# The scores at which a distribution's quantiles are taken. Beyond them, they are extrapolated.
_DISTRIBUTION_SCORES = np.arange(-3.0, 3.1, 0.5)


class Predicted(NamedTuple):
    """What a model says about some rows."""

    predictions: Array  # (outputs, rows), after the link
    distribution: Callable[[], Distribution]  # made only on demand, since it may need the loss


@dataclass(frozen=True)
class ResidualScore:
    """(label − location) / scale ** power, where the location and the scale are outputs."""

    locations: tuple[int, ...] = (0,)  # an output for each label
    scale: int = 0
    power: float = 0.0  # 0 gives intervals of one width

    def scores(self, label: Array, predicted: Predicted) -> Array:
        location, scale = self._location_and_scale(predicted)
        return np.asarray((label - location) / scale)

    def labels_between(self, low: Array, high: Array, predicted: Predicted) -> tuple[Array, Array]:
        location, scale = self._location_and_scale(predicted)
        return (
            _step_outward(location, low[:, None] * scale, -1),
            _step_outward(location, high[:, None] * scale, 1),
        )

    def _location_and_scale(self, predicted: Predicted) -> tuple[Array, Array]:
        predictions = predicted.predictions
        scale = np.maximum(predictions[self.scale], _TINY) ** self.power
        return predictions[list(self.locations)], scale


@dataclass(frozen=True)
class QuantileScore:
    """The label's position among the outputs, which are quantiles, as a normal deviate."""

    levels: tuple[float, ...]  # ascending, and at least two
    overall_scale: float  # the rise of the label per unit of score, over all rows together

    def scores(self, label: Array, predicted: Predicted) -> Array:
        return self._curve(predicted).scores(label[0])[None]

    def labels_between(self, low: Array, high: Array, predicted: Predicted) -> tuple[Array, Array]:
        curve = self._curve(predicted)
        return curve.labels_at(low[0], -1)[None], curve.labels_at(high[0], 1)[None]

    def _curve(self, predicted: Predicted) -> "_QuantileCurve":
        deviates = normal_deviates(self.levels)
        min_rise = _MIN_SCALE_SHARE * self.overall_scale * deviates[:, None]
        quantiles = np.sort(predicted.predictions, axis=0) + min_rise

        # Each tail gets one more point, whose distance follows the spread of the row's quantiles.
        scale = (quantiles[-1] - quantiles[0]) / (deviates[-1] - deviates[0])
        tail_scale = self.overall_scale * (scale / self.overall_scale) ** _TAIL_POWER
        points = [quantiles[0] - tail_scale, *quantiles, quantiles[-1] + tail_scale]
        scores = np.array([deviates[0] - 1, *deviates, deviates[-1] + 1])
        return _QuantileCurve(scores, lambda knots: np.array(points[knots]))


@dataclass(frozen=True)
class DistributionScore:
    """The label's position in the predicted distribution, as a normal deviate.

    It is interpolated between quantiles. The CDF itself would round to 1 for the labels that an
    overconfident model misses by far, and those decide the interval.
    """

    is_discrete: bool

    def scores(self, label: Array, predicted: Predicted) -> Array:
        return self._curve(predicted).scores(label[0])[None]

    def labels_between(self, low: Array, high: Array, predicted: Predicted) -> tuple[Array, Array]:
        curve = self._curve(predicted)
        lower = curve.labels_at(low[0], -1)[None]
        upper = curve.labels_at(high[0], 1)[None]
        return (np.ceil(lower), np.floor(upper)) if self.is_discrete else (lower, upper)

    def _curve(self, predicted: Predicted) -> "_QuantileCurve":
        distribution = predicted.distribution()

        def quantiles(knots: slice) -> Array:
            levels = [_NORMAL.cdf(score) for score in _DISTRIBUTION_SCORES[knots]]
            if self.is_discrete:
                return _jittered_quantiles(distribution, levels)
            return np.asarray(distribution.ppf(levels).T)

        return _QuantileCurve(_DISTRIBUTION_SCORES, quantiles)


Score: TypeAlias = ResidualScore | QuantileScore | DistributionScore


class _QuantileCurve(NamedTuple):
    """For each row, a rising piecewise-linear map from scores to labels, continued at both ends."""

    knots: Array  # (knots,): ascending scores
    labels_at_knots: Callable[[slice], Array]  # (knots, rows); an interval needs just four knots

    def scores(self, label: Array) -> Array:
        knot_labels = self.labels_at_knots(slice(None))
        segment = (label > knot_labels[1:-1]).sum(axis=0)
        rows = np.arange(len(label))
        start = knot_labels[segment, rows]
        rise = _rise(start, knot_labels[segment + 1, rows])
        return np.asarray(
            self.knots[segment] + (label - start) / rise * np.diff(self.knots)[segment]
        )

    def labels_at(self, score: float, direction: int) -> Array:
        """Return each row's label for one score, rounded down or up as `direction` is −1 or 1."""
        segment = int((score > self.knots[1:-1]).sum())
        start, end = self.labels_at_knots(slice(segment, segment + 2))
        rise = _rise(start, end)
        share = (score - self.knots[segment]) / (self.knots[segment + 1] - self.knots[segment])
        return _step_outward(start, (share + direction * _ROUNDING) * rise, direction)


def normal_deviates(levels: Any) -> Array:
    """Return the standard normal distribution's quantiles."""
    return np.array([_NORMAL.inv_cdf(level) for level in levels])


def _rise(start: Array, end: Array) -> Array:
    return np.asarray(np.maximum(end - start, _TINY))


def _step_outward(start: Array, step: Array, direction: int) -> Array:
    """Return `start + step`, moved in `direction` by more than its rounding error."""
    size = np.abs(start) + np.where(np.isfinite(step), np.abs(step), 0)
    return np.asarray(start + step + direction * _ROUNDING * size)


def _jittered_quantiles(distribution: Distribution, levels: list[float]) -> Array:
    """Return quantiles, of shape (levels, rows), of the counts plus uniform noise within ±0.5.

    Unlike those of the counts themselves, they rise steadily.
    """
    quantiles = distribution.ppf(levels).T.copy()
    for level, counts in zip(levels, quantiles, strict=True):
        below = distribution.cdf(counts - 1)
        share = (level - below) / _rise(below, distribution.cdf(counts))
        counts += share.clip(0, 1) - 0.5
    return np.asarray(quantiles)
