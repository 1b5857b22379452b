"""Binding an objective to training data: its outputs, link, intercept and traits."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.data.dataset import Dataset
from boostjit.data.targets import Targets, initial_scores, read_only
from boostjit.data.training_data import TrainingData
from boostjit.objectives import catalog
from boostjit.objectives.bound import errors_in_round
from boostjit.objectives.direct import with_direct_derivatives
from boostjit.objectives.groups.loss import AutodiffGroupLoss
from boostjit.objectives.groups.start import GroupStart
from boostjit.objectives.intercept import find_intercept
from boostjit.objectives.links import Link
from boostjit.objectives.losses import Loss, RowLoss
from boostjit.objectives.probe import LossProbe
from boostjit.objectives.spec import ObjectiveSpec
from boostjit.params import Settings

# Without a link, hessians are in the label's units. Below this mean they would hit the default
# min_sum_hessian_in_leaf and cat_l2 only because the labels are large.
_TINY_HESSIAN = 1e-3
# Losses like log-cosh are almost linear at most rows once the labels vary widely. Newton's step
# then overshoots the label by more than this factor.
_LARGE_OVERSHOOT = 20.0
SAFE_CHANGE = 1.0  # a raw score may change by this much without a check of the loss


class LossTraits(NamedTuple):
    """What is known about a loss before training, to choose how leaf values are found."""

    # The hessians' magnitude says nothing about a good step or penalty. That is so where a
    # distribution's scale is fitted too, and where they don't match the loss's shape.
    has_arbitrary_scale: bool = False
    has_constant_hessian: bool = False
    is_distribution: bool = False  # the outputs are its parameters, and not classes or labels
    quadratic_outputs: tuple[int, ...] = ()  # of a declared density; Newton's step is exact there


class BoundObjective(NamedTuple):
    """An objective that is ready to train on one set of rows."""

    spec: ObjectiveSpec
    loss: Loss
    link: Link
    intercept: Array  # float64 (outputs,)
    traits: LossTraits
    constant_outputs: tuple[int, ...] = ()  # those that are one number for all rows
    held_outputs: tuple[int, ...] = ()  # those that this run of training leaves as they are

    def initial_scores(self) -> Array:
        """Return the raw scores before any tree, of shape (outputs, rows)."""
        targets = self.loss.targets
        raw = initial_scores(
            targets.init_score, self.num_outputs, targets.num_rows, self.spec.support
        )
        return np.asarray(raw + self.intercept[:, None])

    @property
    def tree_outputs(self) -> list[int]:
        """The outputs for which trees are grown."""
        without_trees = {*self.constant_outputs, *self.held_outputs}
        return [output for output in range(self.num_outputs) if output not in without_trees]

    @property
    def num_outputs(self) -> int:
        return len(self.link)


def bind_objective(
    objective: ObjectiveSpec,
    data: TrainingData,
    settings: Settings,
    pool: ThreadPool,
    init_intercept: Array | None = None,
) -> BoundObjective:
    """Compile an objective for `data`, validate it, and find its intercept.

    `init_intercept` is that of a model whose training is continued. It is kept as it is.
    """
    if not settings.reg_sqrt:
        return _bind(objective, data.targets, data.dataset, settings, pool, init_intercept)
    label = data.targets.label
    roots = replace(data.targets, label=read_only(np.sign(label) * np.sqrt(np.abs(label))))
    bound = _bind(objective, roots, data.dataset, settings, pool, init_intercept)
    predicts_labels = set(bound.link) == {"identity"} and not bound.traits.is_distribution
    if objective.is_lightgbm_style or objective.support or not predicts_labels:
        raise InputError(
            f"reg_sqrt needs a built-in or @bj.loss whose raw scores estimate the label, which "
            f"`{objective.name}` isn't. Remove reg_sqrt, or transform the label yourself."
        )
    return bound._replace(link=("sqrt",) * bound.num_outputs)


def _bind(
    objective: ObjectiveSpec,
    targets: Targets,
    dataset: Dataset,
    settings: Settings,
    pool: ThreadPool,
    init_intercept: Array | None,
) -> BoundObjective:
    with errors_in_round(0):
        adapted, targets = catalog.adapt(objective, targets, pool.comm)
        num_class = settings.num_class
        if num_class is None and init_intercept is not None and adapted.has_output_per_class:
            num_class = len(init_intercept)
        num_outputs = max(pool.comm.allgather(adapted.count_outputs(targets, num_class)))
        link = catalog.link_of(adapted, num_outputs)
        loss = adapted.make_loss(targets, num_outputs, dataset)
        loss = with_direct_derivatives(adapted, loss)
        intercept = np.zeros(num_outputs) if init_intercept is None else init_intercept
        unprobed = BoundObjective(objective, loss, link, intercept, LossTraits())
        if len(intercept) != num_outputs:  # the caller reports this, since it knows the model
            return unprobed

        offset = initial_scores(targets.init_score, num_outputs, targets.num_rows, adapted.support)
        finds_intercept = init_intercept is None and _wants_intercept(
            adapted, settings, targets.init_score, num_outputs
        )
        if isinstance(loss, AutodiffGroupLoss):
            start = GroupStart(loss, link[0], offset[0], pool)
            found = start.prepare(finds_intercept=finds_intercept)
            return unprobed._replace(intercept=intercept + found)
        if not isinstance(loss, RowLoss):  # it can't be evaluated on a sample of rows
            return unprobed

        is_custom = catalog.builtin_of(adapted.source) is None
        if is_custom:
            probe = LossProbe(loss, offset, pool.comm)
            probe.require_raw_scores(link)
            probe.warn_if_link_is_not_applied(link)
            if not loss.uses_autodiff:
                probe.require_rising_gradient()
        if finds_intercept:
            intercept = find_intercept(adapted, loss, offset, pool)

        probe = LossProbe(loss, offset + intercept[:, None], pool.comm)
        if is_custom:
            _require_finite_loss(loss, offset, intercept)
            probe.require_nonzero_gradient()
        traits = _find_traits(adapted, targets.label, link, probe, settings.learning_rate)
        constant_outputs = adapted.constant_outputs(num_outputs)
        return BoundObjective(objective, loss, link, intercept, traits, constant_outputs)


def _require_finite_loss(loss: RowLoss, offset: Array, intercept: Array) -> None:
    """Refuse an infinite label at which the loss isn't finite, even if its gradient is."""
    targets = loss.targets
    rows = np.flatnonzero(np.isinf(np.atleast_2d(targets.label.T)).any(axis=0))
    if not (len(rows) and loss.has_loss):
        return
    raw = np.ascontiguousarray(offset[:, rows] + intercept[:, None])
    is_finite = np.isfinite(loss.take(rows, with_values=True).values(raw))
    if not is_finite.all():
        row = rows[is_finite.argmin()]
        raise InputError(
            f"The label is {targets.label[row]} in row {targets.row_number(row)} (counting from "
            f"0), and `{loss.name}` isn't finite there. Drop such rows, or give the loss a branch "
            "for them."
        )


def _wants_intercept(
    objective: ObjectiveSpec, settings: Settings, init_score: Array | None, num_outputs: int
) -> bool:
    """Tell whether to fit an intercept. As in LightGBM, by default an `init_score` replaces it.

    The offset of one of several outputs doesn't, since the others need a start. Nor does it if the
    objective says where to start.
    """
    if settings.boost_from_average is None:
        if init_score is None or objective.init:
            return True
        return init_score.ndim == 1 and num_outputs > 1
    return settings.boost_from_average


def _find_traits(
    objective: ObjectiveSpec, label: Array, link: Link, probe: LossProbe, learning_rate: float
) -> LossTraits:
    has_output_per_label = label.shape[1:] == (len(link),)
    has_named_outputs = isinstance(objective.outputs, tuple)
    is_distribution = (
        len(link) > 1
        and not objective.has_output_per_class
        and (has_named_outputs or not has_output_per_label)
    )
    is_density = is_distribution and objective.support is not None
    has_constant_hessian = probe.has_constant_hessian()
    return LossTraits(
        has_arbitrary_scale=(
            is_distribution
            or (link[0] == "identity" and _has_tiny_hessians(probe))
            or _has_misleading_hessians(probe, learning_rate, has_constant_hessian)
        ),
        has_constant_hessian=has_constant_hessian,
        is_distribution=is_distribution,
        quadratic_outputs=probe.quadratic_outputs() if is_density else (),
    )


def _has_tiny_hessians(probe: LossProbe) -> bool:
    return probe.mean_abs_hessian() < _TINY_HESSIAN or probe.newton_overshoot() > _LARGE_OVERSHOOT


def _has_misleading_hessians(probe: LossProbe, learning_rate: float, is_constant: bool) -> bool:
    """Tell whether Newton's steps would oscillate or stall, in ways that no round checks for."""
    if is_constant and probe.falls_far_short():
        return True
    max_unchecked = np.inf if is_constant else SAFE_CHANGE
    return learning_rate <= 1 and probe.overshoots_at(learning_rate, max_unchecked)
