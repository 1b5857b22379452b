"""Projecting all outputs' gradients on one direction, to grow a tree that they share.

Along a direction w in the space of outputs, a row has the gradient Σ wₖ gₖ and the hessian
Σ wₖ² hₖ. The direction is random and new in each round, so that all outputs get their turn.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from boostjit._jit import Array, kernel, u64
from boostjit._jit.random import random_key, uniforms
from boostjit._parallel import ThreadPool
from boostjit.gbdt.gradients import RoundGradients
from boostjit.gbdt.hessians import HessianPolicy
from boostjit.objectives.losses import Loss
from boostjit.tree.histogram.quantize import FloatGradients
from boostjit.tree.learner import TreeGradients

_VALUES_PER_TASK = 1 << 17
_CHUNK_ROWS = 1024  # rows whose results stay in the cache while all outputs are added


class GradientSketch:
    """Gives each round's projected gradients. `outputs` are those that get a tree."""

    def __init__(
        self,
        loss: Loss,
        outputs: Sequence[int],
        policy: HessianPolicy,
        seed: int,
        pool: ThreadPool,
    ) -> None:
        self._weight = loss.targets.weight_or_ones()
        self._outputs = list(outputs)
        self._policy = policy
        self._seed = seed
        self._pool = pool
        self._grad = np.empty(loss.targets.num_rows)
        self._hess = np.empty(loss.targets.num_rows)

    def project(self, gradients: RoundGradients, iteration: int) -> TreeGradients:
        assert gradients.grad is not None
        assert gradients.hess is not None
        assert gradients.sample is not None
        mixes = [self._policy.surrogate_mix(sums) for sums in gradients.sums]
        own_shares, weight_shares, mean_hess = np.transpose(mixes)
        direction = self._draw_direction(mean_hess, iteration)
        squares = direction**2

        project_rows = partial(
            _project_rows,
            gradients.grad,
            gradients.hess,
            self._weight,
            direction,
            squares * own_shares,
            float(squares @ weight_shares),
            self._grad,
            self._hess,
        )
        block_size = max(_CHUNK_ROWS, _VALUES_PER_TASK // len(direction))
        self._pool.map_ranges(project_rows, len(self._grad), block_size)
        comm = self._pool.comm
        abs_grad, abs_hess = comm.allreduce(np.array([np.abs(self._grad).sum(), self._hess.sum()]))
        values = FloatGradients(self._grad, self._hess, abs_grad, abs_hess)
        is_rescaled = weight_shares[self._outputs].any() or self._policy.always_searches
        penalty_scale = abs_hess / self._policy.total_weight if is_rescaled else None
        min_gain = gradients.min_shared_gain(values) if gradients.min_shared_gain else 0.0
        return TreeGradients(values, gradients.sample, penalty_scale, default_min_gain=min_gain)

    def _draw_direction(self, mean_hess: Array, iteration: int) -> Array:
        """Return a vector of length 1, which is 0 for the outputs without a tree.

        Its signs are random. Its sizes make all outputs count alike, whatever their units.
        """
        draws = uniforms(random_key("sketch", self._seed, iteration), len(mean_hess))
        is_used = np.zeros(len(mean_hess), bool)
        is_used[self._outputs] = mean_hess[self._outputs] > 0
        direction = np.zeros(len(mean_hess))
        if is_used.any():
            direction[is_used] = np.sqrt(mean_hess[is_used].min() / mean_hess[is_used])
            direction /= np.linalg.norm(direction)
        return np.where(draws < 0.5, -direction, direction)


@kernel
def _project_rows(
    grad: Array,
    hess: Array,
    weight: Array,
    grad_factors: Array,
    hess_factors: Array,
    weight_factor: float,
    grad_out: Array,
    hess_out: Array,
    start: int,
    stop: int,
) -> None:
    for first in range(start, stop, _CHUNK_ROWS):
        rows = range(u64(first), u64(min(first + _CHUNK_ROWS, stop)))
        for row in rows:
            grad_out[row] = 0.0
            hess_out[row] = weight_factor * weight[row]
        for output in range(u64(len(grad))):
            grad_factor = grad_factors[output]
            hess_factor = hess_factors[output]
            for row in rows:
                grad_out[row] += grad_factor * grad[output, row]
                hess_out[row] += hess_factor * abs(hess[output, row])
