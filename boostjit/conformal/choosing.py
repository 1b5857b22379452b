"""Choosing the conformal score that suits a model.

Any score keeps the guarantee, as long as the held-out labels play no part in choosing it. A good
one makes the intervals wide where the model is unsure, and narrow elsewhere.
"""

from itertools import product

import numpy as np

from boostjit._jit import Array
from boostjit.conformal.scores import (
    DistributionScore,
    Predicted,
    QuantileScore,
    ResidualScore,
    Score,
    normal_deviates,
)
from boostjit.data.targets import Targets
from boostjit.objectives import catalog
from boostjit.objectives.builtin import regression
from boostjit.objectives.links import Link
from boostjit.objectives.spec import ObjectiveSpec, RowSpec

_POSITIVE_LINKS = ("log", "softplus")
_PROBE_ROWS = 50
_PROBE_LEVELS = (0.02, 0.3, 0.7, 0.98)
_PROBE_ERRORS = np.array([-10.0, -1.0, 1.0, 10.0])  # relative to the label
_SHAPE_TOLERANCE = 1e-3  # by which rows' standardized quantiles may differ, relative to their range


def distribution_score(objective: ObjectiveSpec, predicted: Predicted, link: Link) -> Score:
    """Return the score for a model that predicts a distribution.

    If rows differ only in location and scale, a residual gives the same intervals as the
    distribution. It is faster, and works from a model file without the loss.
    """
    if objective.support == "count":
        return DistributionScore(is_discrete=True)
    if not objective.extra_names:
        rows = np.unique(np.linspace(0, predicted.predictions.shape[1] - 1, _PROBE_ROWS, dtype=int))
        quantiles = predicted.distribution()[rows].ppf(list(_PROBE_LEVELS)).T
        predictions = predicted.predictions[:, rows]
        scales = [output for output, name in enumerate(link) if name in _POSITIVE_LINKS]
        # An output may be a scale or a variance, or all rows may have the same scale.
        scalings = [*product(scales, (1.0, 0.5)), (0, 0.0)]
        for location, (scale, power) in product(range(len(link)), scalings):
            standardized = (quantiles - predictions[location]) / predictions[scale] ** power
            if np.ptp(standardized, axis=1).max() <= _SHAPE_TOLERANCE * np.ptp(standardized[:, 0]):
                return ResidualScore((location,), scale, power)
    return DistributionScore(is_discrete=False)


def point_score(
    objective: ObjectiveSpec | None, link: Link, targets: Targets, overall: Array
) -> Score:
    """Return the score for a model without a distribution.

    `overall`, of shape (outputs,), is the model's prediction without its trees.
    """
    if targets.label.ndim == 2:
        return ResidualScore(tuple(range(len(link))))
    levels = quantile_levels(objective, link, targets) if len(link) > 1 else None
    if levels is not None:
        overall_scale = np.ptp(overall) / np.ptp(normal_deviates(levels))
        return QuantileScore(levels, float(overall_scale or 1.0))
    if link[0] in _POSITIVE_LINKS:
        return ResidualScore(power=_variance_power(objective) / 2)
    if len(link) > 1 and link[1] in _POSITIVE_LINKS:  # as in a density without a declared support
        return ResidualScore(scale=1, power=1.0)
    return ResidualScore()


def _variance_power(objective: ObjectiveSpec | None) -> float:
    """Return the power of the mean that the variance grows with. A count's is the default."""
    if objective is None:
        return 1.0
    builtin = catalog.builtin_of(objective.source)
    if builtin is None:
        return 1.0
    if builtin.objective is regression.gamma:
        return 2.0
    return float(objective.params.get("tweedie_variance_power", 1.0))


def quantile_levels(
    objective: ObjectiveSpec | None, link: Link, targets: Targets
) -> tuple[float, ...] | None:
    """Return the ascending levels, if the loss is a sum of pinball losses, one for each output.

    Such a loss has one slope wherever an output is above the label and another wherever it is
    below, and their ratio gives the level.
    """
    if not isinstance(objective, RowSpec) or not set(link) <= {"identity", "sorted"}:
        return None
    if not set(objective.extra_names) <= targets.extra.keys():
        return None
    probe = targets.take(np.zeros(len(_PROBE_ERRORS), np.intp))
    raw = np.tile(probe.label + _PROBE_ERRORS * (1 + np.abs(probe.label)), (len(link), 1))
    try:
        grad, _ = objective.make_loss(probe, len(link)).derivatives_at(raw)
    except (ArithmeticError, ValueError):  # a loss that isn't defined at these scores
        return None
    far_below, below, above, far_above = grad.T
    has_two_slopes = np.allclose([far_below, far_above], [below, above], rtol=1e-3, atol=0)
    if not (has_two_slopes and (below < 0).all() and (above > 0).all()):
        return None
    levels = np.sort(below / (below - above)).round(12)
    return tuple(levels.tolist()) if (np.diff([0, *levels, 1]) > 0).all() else None
