"""A built-in loss over many classes, as a binary loss of one class against the others.

A line search moves one class's raw score, and evaluates the loss many times. With all K scores,
that would make a round cost K² per row. But as a function of one score, the loss is a binary log
loss plus a constant. For softmax, its log-odds are the score less log Σ exp of the other scores.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from boostjit._cached import cached_property
from boostjit._jit import Array
from boostjit.math import sigmoid, softplus
from boostjit.objectives.binding import BoundObjective
from boostjit.objectives.builtin.classification import multiclass, multiclassova
from boostjit.objectives.losses import RowLoss
from boostjit.objectives.objective import objective, objective_spec

_MAX_DIRECT_CLASSES = 32  # up to here, evaluating the whole loss costs little more


def _one_class_loss(y: float, raw: float) -> float:
    return float(softplus(-raw if y > 0 else raw))


@objective(link="logit", loss=_one_class_loss)
def _one_class(y: float, raw: float, hess_factor: float = 1.0) -> tuple[float, float]:
    p = sigmoid(raw)
    return p - y, hess_factor * p * (1 - p)


class _SoftmaxSums(NamedTuple):
    """For each row, the parts of the softmax's denominator. All arrays have the shape (rows,)."""

    top_class: Array  # int64: the likeliest class
    top_score: Array  # its raw score
    log_others: Array  # log Σ exp of the other raw scores
    total_odds: Array  # Σ exp(score − top_score) over all classes


class OneVsRest:
    """The binary losses of all classes at fixed raw scores, of shape (classes, rows)."""

    def __init__(self, binary_loss: RowLoss, scores: Array, *, is_softmax: bool) -> None:
        """The labels of `binary_loss` are still the class numbers."""
        self._binary_loss = binary_loss
        self._scores = scores
        self._is_softmax = is_softmax

    def loss_of(self, output: int) -> RowLoss:
        """Return the binary loss of one class."""
        is_own_class = self._binary_loss.targets.label == output
        return self._binary_loss.with_label(is_own_class.astype(np.float64))

    def log_odds_of(self, output: int) -> Array:
        """Return the raw scores, of shape (1, rows), for the binary loss of one class."""
        score = self._scores[output]
        if not self._is_softmax:
            return score[None]
        sums = self._sums
        rest = np.log(sums.total_odds - np.exp(score - sums.top_score)) + sums.top_score
        # For the likeliest class, that subtraction cancels.
        return np.asarray(score - np.where(sums.top_class == output, sums.log_others, rest))[None]

    @cached_property
    def _sums(self) -> _SoftmaxSums:
        top_class = self._scores.argmax(axis=0)
        top_score = self._scores.max(axis=0)
        odds = np.exp(self._scores - top_score)
        np.put_along_axis(odds, top_class[None], 0.0, axis=0)
        other_odds = odds.sum(axis=0)
        return _SoftmaxSums(top_class, top_score, np.log(other_odds) + top_score, 1 + other_odds)


def one_vs_rest_for(bound: BoundObjective) -> Callable[[Array], OneVsRest] | None:
    """Return a function from raw scores to their `OneVsRest`, if `bound` has many classes."""
    num_classes = bound.num_outputs
    if num_classes <= _MAX_DIRECT_CLASSES or not isinstance(bound.loss, RowLoss):
        return None
    function = bound.spec.source.function  # the variant with class weights has another
    is_softmax = function is multiclass.function
    if not is_softmax and function is not multiclassova.function:
        return None
    hess_factor = num_classes / (num_classes - 1) if is_softmax else 1.0
    spec = objective_spec(_one_class.with_params(hess_factor=hess_factor))
    binary_loss = spec.make_loss(bound.loss.targets, 1)
    assert isinstance(binary_loss, RowLoss)
    return partial(OneVsRest, binary_loss, is_softmax=is_softmax)
