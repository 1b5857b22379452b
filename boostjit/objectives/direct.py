"""Faster derivatives of two built-in losses with many outputs. The results are the same.

A loss is written for one row, so its loop can't vectorise over rows once it has many outputs. And
automatic derivatives evaluate all K terms of a sum for each output, which costs K² per row.
"""

import numpy as np

from boostjit._jit import Array, kernel, u64
from boostjit.objectives.autodiff.primitives import exp
from boostjit.objectives.builtin.classification import multiclass
from boostjit.objectives.builtin.regression import multi_quantile
from boostjit.objectives.losses import Loss, RowLoss, RowLossVariant
from boostjit.objectives.spec import ObjectiveSpec

_MIN_CLASSES = 5  # with fewer, another kernel isn't worth compiling
_CHUNK_ROWS = 128  # rows whose scores of all classes stay in the cache


class PinballLoss(RowLossVariant):
    """The loss of `multi_quantile`."""

    def __init__(self, loss: RowLoss, quantiles: Array) -> None:
        super().__init__(loss)
        self.quantiles = quantiles

    def unweighted_derivatives(
        self, raw: Array, grad: Array, hess: Array, outputs: range, start: int, stop: int
    ) -> None:
        bounds = (outputs.start, outputs.stop, start, stop)
        _pinball_derivatives(self.targets.label, raw, self.quantiles, *bounds, grad, hess)


class SoftmaxLoss(RowLossVariant):
    """The loss of `multiclass`."""

    def unweighted_derivatives(
        self, raw: Array, grad: Array, hess: Array, outputs: range, start: int, stop: int
    ) -> None:
        buffers = np.empty((2, _CHUNK_ROWS))
        _softmax_derivatives(self.targets.label, raw, start, stop, buffers, grad, hess)


def with_direct_derivatives(objective: ObjectiveSpec, loss: Loss) -> Loss:
    """Return the faster form of the objective's loss, if there is one, and else the loss."""
    if not isinstance(loss, RowLoss):
        return loss
    function = objective.source.function
    if function is multi_quantile.function:
        return PinballLoss(loss, np.array(objective.params["quantiles"], np.float64))
    if function is multiclass.function and loss.num_outputs >= _MIN_CLASSES:
        return SoftmaxLoss(loss)
    return loss


@kernel
def _softmax_derivatives(
    label: Array, raw: Array, start: int, stop: int, buffers: Array, grad: Array, hess: Array
) -> None:
    num_classes = len(raw)
    hess_factor = num_classes / (num_classes - 1)
    max_score = buffers[0]
    total = buffers[1]
    for chunk_start in range(start, stop, _CHUNK_ROWS):
        first = u64(chunk_start)
        chunk = range(u64(min(_CHUNK_ROWS, stop - chunk_start)))
        for i in chunk:
            max_score[i] = raw[0, first + i]
            total[i] = 0.0
        for k in range(u64(num_classes)):
            for i in chunk:
                max_score[i] = max(max_score[i], raw[k, first + i])
        for k in range(u64(num_classes)):
            for i in chunk:
                odds = grad[k, first + i] = exp(raw[k, first + i] - max_score[i])
                total[i] += odds
        for i in chunk:
            total[i] = 1 / total[i]
        for k in range(u64(num_classes)):
            for i in chunk:
                p = grad[k, first + i] * total[i]
                grad[k, first + i] = p - (label[first + i] == k)
                hess[k, first + i] = hess_factor * p * (1 - p)


@kernel
def _pinball_derivatives(
    label: Array,
    raw: Array,
    quantiles: Array,
    first_output: int,
    stop_output: int,
    start: int,
    stop: int,
    grad: Array,
    hess: Array,
) -> None:
    for output in range(u64(first_output), u64(stop_output)):
        quantile = quantiles[output]
        for row in range(u64(start), u64(stop)):
            grad[output, row] = (raw[output, row] >= label[row]) - quantile
            hess[output, row] = 0.0
