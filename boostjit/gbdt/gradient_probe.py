"""Evaluating an objective's derivatives at arbitrary scores, outside of training."""

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.dataset import Dataset
from boostjit.data.training_data import TrainingData
from boostjit.forest.forest import Forest
from boostjit.gbdt.trainer import bind_to_forest


class GradientProbe:
    """Tells how the loss of some rows changes with their scores, from gradients alone.

    That works for every objective, even one whose loss is unknown. The rows must all have a
    positive weight, and each group must be consecutive, as after `TrainingData.compacted`.
    """

    def __init__(
        self, config: TrainConfig, dataset: Dataset, forest: Forest, pool: ThreadPool
    ) -> None:
        self._loss = bind_to_forest(config, TrainingData(dataset), forest, pool).loss
        self._pool = pool
        self._grad = np.empty((forest.num_outputs, dataset.num_data()))
        self._hess = np.empty_like(self._grad)

    def derivatives(self, raw: Array) -> tuple[Array, Array]:
        """Return the gradients and hessians at `raw`, in arrays that the next call overwrites."""
        self._loss.derivatives(raw, self._grad, self._hess, range(len(raw)), self._pool)
        return self._grad, self._hess

    def directional_derivative(self, raw: Array, direction: Array) -> float:
        """Return the rate at which the total loss changes as `raw` moves in `direction`."""
        with np.errstate(all="ignore"):
            grad, _ = self.derivatives(raw)
            return float((grad * direction).sum())
