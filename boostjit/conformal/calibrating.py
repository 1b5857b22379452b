"""Making a `Calibration` from a model's raw scores on rows that it wasn't trained on."""

import functools
from collections.abc import Mapping

import numpy as np

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit._warn import redirect_warnings
from boostjit.conformal.calibration import Calibration, ranks_to_keep
from boostjit.conformal.choosing import distribution_score, point_score
from boostjit.conformal.scores import Predicted
from boostjit.data.targets import Targets
from boostjit.distributions.catalog import closed_form_of, support_of
from boostjit.distributions.distribution import Distribution, build_distribution
from boostjit.objectives import catalog
from boostjit.objectives.links import Link, apply_inverse_link, prediction_range, without_factors
from boostjit.objectives.optional_columns import EVENT
from boostjit.objectives.spec import ObjectiveSpec

# Integrating a user's density takes up to a millisecond a row, and so many rows fix a coverage of
# 0.9 to within 0.002.
_MAX_INTEGRATED_ROWS = 20_000


class NoIntervalsError(InputError):
    """The model, or these labels, can't have conformal intervals."""


def calibrate_out_of_fold(
    objective: ObjectiveSpec, raw: Array, targets: Targets
) -> Calibration | None:
    """Return the calibration from out-of-fold raw scores, or None if there can be no useful one.

    `raw` has the shape (outputs, rows), and includes any offset. Each row counts once, whatever
    its weight. The result is for `ModelState.set_calibration`.
    """
    if find_censored(objective, targets).any():  # the distribution's own interval is bounded
        return None
    if closed_form_of(objective) is None and targets.num_rows > _MAX_INTEGRATED_ROWS:
        rng = np.random.default_rng(0)
        rows = np.sort(rng.choice(targets.num_rows, _MAX_INTEGRATED_ROWS, replace=False))
        raw = np.ascontiguousarray(raw[:, rows])
        targets = targets.take(rows)
    link = objective.link_for(len(raw))
    try:
        # Training doesn't warn about the density. `predict_distribution` does, if it is called.
        with redirect_warnings(lambda notice: None):
            return calibrate(objective, link, raw, targets, raw.mean(axis=1))
    except NoIntervalsError:
        return None


def calibrate(
    objective: ObjectiveSpec | None, link: Link, raw: Array, targets: Targets, intercept: Array
) -> Calibration:
    """Return the calibration from held-out rows' raw scores, of shape (outputs, rows).

    `objective` is None for a loss that is lost with a model file.
    """
    require_regression(objective, link, targets.label)
    if objective is not None and EVENT in objective.extra_names and EVENT not in targets.extra:
        raise NoIntervalsError(
            f"`{objective.name}` reads extra['event'], which tells the censored rows from the "
            "others. Pass it for these rows too."
        )
    predicted = make_predicted(objective, link, raw, targets.extra)
    if objective is not None and _has_distribution(objective, targets.label):
        score = distribution_score(objective, predicted, link)
    else:
        overall = apply_inverse_link(link, intercept[:, None])[:, 0]
        score = point_score(objective, link, targets, overall)

    bounds = _label_bounds(objective, link, targets)
    with np.errstate(all="ignore"):
        scores = score.scores(np.atleast_2d(targets.label.T), predicted)
    _require_finite(scores, targets)
    ranks = ranks_to_keep(targets.num_rows)
    has_point_loss = objective is None or objective.support is None
    return Calibration(
        score=score,
        ranks=ranks,
        sorted_scores=np.sort(scores, axis=1)[:, ranks - 1],
        bounds=bounds,
        # Where most labels are 0, as with insurance claims, the lowest scores are the zeros of the
        # riskiest rows. Leaving out that tail would deny just those rows their likeliest label.
        starts_at_bound=has_point_loss and bool((targets.label == bounds[0]).mean() > 0.5),
        num_censored=int(find_censored(objective, targets).sum()),
    )


def make_predicted(
    objective: ObjectiveSpec | None, link: Link, raw: Array, extra: Mapping[str, Array]
) -> Predicted:
    """Return what a conformal score reads of raw scores of shape (outputs, rows)."""

    @functools.cache
    def distribution() -> Distribution:
        assert objective is not None
        return build_distribution(objective, raw, extra)

    return Predicted(apply_inverse_link(link, raw), distribution)


def require_regression(objective: ObjectiveSpec | None, link: Link, label: Array) -> None:
    """Refuse a model whose predictions aren't on the scale of such labels."""
    if objective is not None and objective.works_on_groups and catalog.builtin_of(objective.source):
        raise NoIntervalsError(
            f"{objective.name!r} only puts rows in order, and doesn't predict their "
            "labels, so it has no intervals. For survival times, use 'aft' or 'weibull'."
        )
    if objective is not None and objective.support:
        if label.ndim == 2:
            raise NoIntervalsError(
                f"A distribution is conformalized on one exact label for each row, not on a label "
                f"of shape {label.shape}."
            )
        return
    has_classes = link[0] == "softmax" or (objective is not None and objective.has_output_per_class)
    is_binary = without_factors(link)[0] == "logit" and np.isin(label, (-1, 0, 1)).all()
    may_predict_log_odds = objective is not None and objective.link is None
    if has_classes or is_binary or (may_predict_log_odds and set(np.unique(label)) == {0, 1}):
        raise NoIntervalsError(
            "This is a classifier, and intervals are for regression. To check its probabilities, "
            "use bj.plot_calibration."
        )
    if label.ndim == 2 and label.shape[1] != len(link):
        raise NoIntervalsError(
            f"The label has {label.shape[1]} columns, but the model has {len(link)} output(s). "
            "Give the exact value of what each output predicts."
        )


def _has_distribution(objective: ObjectiveSpec, label: Array) -> bool:
    """Tell whether the objective has a distribution of such labels. Poisson's also fits rates."""
    if objective.support == "count":
        return bool((label % 1 == 0).all())
    return objective.support is not None


def _label_bounds(
    objective: ObjectiveSpec | None, link: Link, targets: Targets
) -> tuple[float, float]:
    """Return the lowest and the highest label: the support's, or else the link's if they fit."""
    label = targets.label
    if objective is None or objective.support is None:
        links = link if label.ndim == 2 else link[:1]
        lows, highs = zip(*map(prediction_range, links), strict=True)
        if min(lows) <= label.min() and label.max() <= max(highs):
            return min(lows), max(highs)
        return -np.inf, np.inf

    support = support_of(objective, len(link))
    low = float(support.lower)
    high = float(support.upper)
    is_outside = (label < low) | (label > high)
    if is_outside.any():
        row = int(is_outside.argmax())
        raise NoIntervalsError(
            f"The labels of `{objective.name}` are from {low:g} to {high:g}, but row "
            f"{targets.row_number(row)} has {label[row]:g}. Correct or drop such rows."
        )
    return low, high


def find_censored(objective: ObjectiveSpec | None, targets: Targets) -> Array:
    """Return, for each row, whether its label is a survival time that is only known to be exceeded.

    That is where `extra["event"]` is 0, unless the loss is known not to read it.
    """
    names = (EVENT,) if objective is None else (*objective.extra_names, *objective.params)
    if EVENT in names and EVENT in targets.extra:
        return np.asarray(targets.extra[EVENT] == 0)
    return np.zeros(targets.num_rows, bool)


def _require_finite(scores: Array, targets: Targets) -> None:
    is_finite = np.isfinite(scores).all(axis=0)
    if not is_finite.all():
        raise NoIntervalsError(
            f"Row {targets.row_number(int(is_finite.argmin()))} has no finite error to store, "
            "since its prediction overflows, or its loss is no density of its label, as for a "
            "censored row. Conformalize on rows with exact labels."
        )
