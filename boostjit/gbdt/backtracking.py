"""Shortening a tree of a group objective whose Newton steps would raise the loss.

A group's rows interact, and their hessians hold only the diagonal, so the steps can be far too
long. For the same reason the leaves can't be searched one by one. The whole tree is halved instead,
until the loss falls.
"""

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import Communicator, ThreadPool
from boostjit.gbdt.gradients import OutputGradients
from boostjit.gbdt.scores import TreeWithRows, node_of_each_row
from boostjit.objectives.losses import GroupLoss
from boostjit.tree.histogram.quantize import FloatGradients

_MAX_HALVINGS = 60
# Under a log or logit link, the loss of a leaf with a tiny hessian may keep falling however far it
# moves. So a raw score may pass ±13, a ratio of about 400,000, only by steps of at most 1.
_EXTREME_LOG_SCORE = 13.0
_MAX_EXTREME_CHANGE = 1.0


class Backtracking:
    """Safeguards the steps of one tree, in place. Its objective must have a known loss."""

    def __init__(
        self,
        loss: GroupLoss,
        grown: TreeWithRows,
        gradients: OutputGradients,
        learning_rate: float,
        pool: ThreadPool,
    ) -> None:
        assert isinstance(gradients.values, FloatGradients)
        self._loss = loss
        self._grown = grown
        self._steps = grown.tree.nodes["value"]
        self._scores = gradients.scores
        self._grad = gradients.values.grad
        self._hess = gradients.values.hess
        self._learning_rate = learning_rate
        self._pool = pool

    def halve_while_loss_rises(self) -> None:
        """Halve all steps for as long as they pass the minimum and raise the loss."""
        initial_loss = None
        for num_halvings in range(_MAX_HALVINGS):
            trial = self._trial_scores()
            excess = self._excess_curvature(trial)
            if excess * 0.5**num_halvings <= 1 / self._learning_rate:
                return
            if initial_loss is None:
                initial_loss = self._total_loss(self._scores)
            if np.isfinite(excess) and self._total_loss(trial) <= initial_loss:
                return
            self._steps *= 0.5

    def _trial_scores(self) -> Array:
        trial = self._scores.copy()
        self._grown.add_to_training_scores(self._steps * self._learning_rate, trial[0])
        return trial

    def _excess_curvature(self, trial: Array) -> float:
        """Return the loss's curvature on the way to `trial`, over what the hessians predicted.

        A step passes the minimum if it is longer than Newton's divided by this. The test is free,
        since the next round needs the gradients at `trial` anyway.
        """
        change = trial[0] - self._scores[0]
        trial_grad = self._loss.look_ahead(trial, self._pool)
        local = np.array([(trial_grad - self._grad) * change, self._hess * change**2]).sum(axis=1)
        actual, predicted = self._pool.comm.allreduce(local)
        return float(actual / predicted) if actual else 0.0

    def _total_loss(self, scores: Array) -> float:
        return float(sum(self._pool.comm.allgather(self._loss.values(scores).sum())))


def limit_extreme_scores(
    grown: TreeWithRows, scores: Array, learning_rate: float, comm: Communicator
) -> None:
    """Clip the long steps that would take a logarithmic score, of shape (rows,), to an extreme."""
    steps = grown.tree.nodes["value"]
    max_step = _MAX_EXTREME_CHANGE / learning_rate
    if np.abs(steps).max() <= max_step:
        return
    node_of_row = node_of_each_row(grown, len(scores))
    is_extreme = np.abs(scores + (steps * learning_rate)[node_of_row]) > _EXTREME_LOG_SCORE
    is_limited = comm.allreduce(np.bincount(node_of_row[is_extreme], minlength=len(steps))) > 0
    steps[is_limited] = np.clip(steps[is_limited], -max_step, max_step)
