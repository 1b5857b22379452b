"""From a loss straight to integer gradients, so that the floats never leave the cache.

The integers' scale depends on the floats' totals, which are only known afterwards. It is a power of
two and seldom changes, so the last round's is tried, and the pass is repeated if that was wrong.
"""

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.gbdt.leaf_values import are_usable
from boostjit.objectives.bound import LossError
from boostjit.objectives.losses import CACHED_ROWS, GradientSums, RowLoss, add_up, weigh_and_sum
from boostjit.sampling.rows import RowSample
from boostjit.tree.histogram.quantize import QuantizedGradients, QuantizedSums, Quantizer, Scale


class FusedGradients:
    """Serves the rounds of one tree that take Newton's step. It gives the same model as floats."""

    def __init__(
        self, loss: RowLoss, quantizer: Quantizer, min_leaf_hess: float, pool: ThreadPool
    ) -> None:
        self._loss, self._quantizer = loss, quantizer
        self._min_leaf_hess, self._pool = min_leaf_hess, pool
        self._parts: dict[int, RowLoss] = {}
        self._scale = Scale(1.0, 1.0, 0, 0)  # never the right one
        assert loss.targets.label is not None
        # Takes the floats' place, without their memory.
        self.unwritten = np.broadcast_to(np.nan, (1, len(loss.targets.label)))

    def run(
        self, raw: Array, sample: RowSample
    ) -> tuple[list[GradientSums], QuantizedGradients] | None:
        """Return the totals and the gradients, or None if this round needs the floats."""
        totals, parts = self._pass(raw, sample)
        if not (totals.is_finite and are_usable(totals, self._pool.comm.total_rows(raw.shape[1]))):
            return None
        scale = self._quantizer.packed_scale(totals.abs_grad, totals.abs_hess, sample)
        if scale != self._scale:
            self._scale = scale
            _, parts = self._pass(raw, sample)
        gradients = self._quantizer.finish_packed(parts, scale, self._min_leaf_hess)
        return None if gradients is None else ([totals], gradients)

    def _pass(self, raw: Array, sample: RowSample) -> tuple[GradientSums, list[QuantizedSums]]:
        def part(start: int, stop: int) -> tuple[Array, QuantizedSums]:
            rows, size = slice(start, stop), stop - start
            if start not in self._parts:
                self._parts[start] = self._loss.take(rows)
            grad, hess = np.empty((1, size)), np.empty((1, size))
            try:
                self._parts[start].unweighted(raw[:, rows], grad, hess, range(1), 0, size)
            except LossError:  # it is raised again with the floats, and names the right row there
                grad[:] = hess[:] = np.nan
            sums = np.empty((1, len(GradientSums._fields)))
            weigh_and_sum(grad, hess, self._loss.weight[rows], (0, 1), 0, size, sums)
            return sums, self._quantizer.convert(grad[0], hess[0], sample, self._scale, rows)

        # Threads queue for the GIL between calls, so ranges are longer where there are enough.
        step = CACHED_ROWS * (2 if raw.shape[1] > 8 * CACHED_ROWS else 1)
        sums, parts = zip(*self._pool.map_ranges(part, raw.shape[1], step), strict=True)
        return add_up(list(sums), self._pool)[0], list(parts)
