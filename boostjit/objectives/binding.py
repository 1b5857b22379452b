"""What is settled before the first tree: outputs, link, intercept and the loss's character."""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.targets import Targets
from boostjit.gbdt.leaf_values import Character
from boostjit.objectives import catalog
from boostjit.objectives.intercept import find_intercept
from boostjit.objectives.links import Link
from boostjit.objectives.losses import Loss, RowLoss
from boostjit.objectives.objective import Objective
from boostjit.objectives.probe import Probe

# Without a link, hessians are in the label's units. Below this they would run into the default
# min_sum_hessian_in_leaf and cat_l2 only because the labels are large.
_TINY_CURVATURE = 1e-3
# Log-cosh and its kin are all but straight at most rows, once the labels are spread widely.
_WILD_OVERSHOOT = 20.0


class Start(NamedTuple):
    loss: Loss | None  # None for a LightGBM-style function, which needs the scores first
    link: Link
    intercept: Array
    character: Character


def offsets(init_score: Array | None, num_outputs: int, num_rows: int) -> Array:
    """Return a new array of shape (outputs, rows)."""
    scores = np.zeros((num_outputs, num_rows))
    if init_score is not None:
        if (init_score.ndim == 2 and init_score.shape[1] != num_outputs) or (
            init_score.ndim == 1 and num_outputs > 1
        ):
            raise ValueError(
                f"init_score has the shape {init_score.shape}, but the model has {num_outputs} "
                "output(s). Give one column for each."
            )
        scores[:] = init_score.T
    return scores


def find_start(
    config: TrainConfig, targets: Targets, known_intercept: Array | None, pool: ThreadPool
) -> Start:
    """`known_intercept` is that of a model whose training is being continued."""
    settings, label = config.settings, targets.label
    assert label is not None
    if not isinstance(config.objective, Objective):
        count = settings.num_class or 1
        intercept = np.zeros(count) if known_intercept is None else known_intercept
        assumed = getattr(config.objective, "assumed_link", "identity")  # a classifier sets one
        return Start(None, (assumed,) * count, intercept, Character())

    objective, targets = catalog.adapt(config.objective, targets, pool.comm)
    num_class = settings.num_class
    if num_class is None and known_intercept is not None and objective.outputs == "classes":
        num_class = len(known_intercept)
    count = max(pool.comm.allgather(objective._count_outputs(targets, num_class)))
    link, loss = objective._link_for(count), objective._bind(targets, count)
    intercept = np.zeros(count) if known_intercept is None else known_intercept
    if not isinstance(loss, RowLoss) or len(intercept) != count:
        return Start(loss, link, intercept, Character())

    offset = offsets(targets.init_score, count, len(label))
    if not catalog.builtin_of(objective):
        probe = Probe(loss, offset, pool.comm)
        probe.require_raw_scores(link)
        if not loss.is_automatic:
            probe.require_rising_gradient()
    # As in LightGBM, an offset is the start, unless an intercept is asked for as well.
    wanted = (
        targets.init_score is None
        if settings.boost_from_average is None
        else settings.boost_from_average
    )
    by_class = objective.outputs == "classes"
    if wanted and known_intercept is None:
        intercept = find_intercept(loss, link, offset, by_class, pool)

    probe = Probe(loss, offset + intercept[:, None], pool.comm)
    if not catalog.builtin_of(objective):
        probe.require_slope()
    is_distribution = (
        count > 1
        and not by_class
        and (isinstance(objective.outputs, tuple) or label.shape[1:] != (count,))
    )
    is_tiny = link[0] == "identity" and (
        probe.mean_curvature() < _TINY_CURVATURE or probe.overshoot() > _WILD_OVERSHOOT
    )
    return Start(
        loss, link, intercept, Character(is_distribution or is_tiny, probe.has_constant_hessian())
    )
