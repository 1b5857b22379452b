"""Computing and quantizing gradients in one pass, so that the floats never leave the CPU cache."""

from collections.abc import Callable

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.gbdt.gradients import GradientSource, OutputGradients, RoundGradients
from boostjit.objectives.losses import BLOCK_ROWS, GradientSums, RowLoss, reduce_sums, weigh_and_sum
from boostjit.sampling.rows import RowSample, RowSampler
from boostjit.tree.histogram.quantize import QuantizedGradients, QuantizedSums, Quantizer, Scale

_ONLY_OUTPUT = range(1)


class FusedGradientSource:
    """A gradient source for a row loss of one output. It gives the same model as float buffers.

    The quantization scale depends on the sums of the floats, which are only known after the pass.
    It is a power of two and seldom changes, so the last round's scale is tried, and the pass is
    repeated if that was wrong.

    A round with unusable hessians, or too wide a range of them, needs the floats. From then on the
    source from `make_fallback` is used, since later rounds are likely to need them too.
    """

    def __init__(
        self,
        loss: RowLoss,
        row_sampler: RowSampler,
        min_leaf_hess: float,
        pool: ThreadPool,
        make_fallback: Callable[[], GradientSource],
    ) -> None:
        self._row_sampler = row_sampler
        self._pool = pool
        self._make_fallback = make_fallback
        self._fused_pass: FusedPass | None = FusedPass(loss, min_leaf_hess, pool)
        self._fallback: GradientSource | None = None

    def compute(self, scores: Array, iteration: int) -> RoundGradients:
        if self._fused_pass is not None:
            sample = self._row_sampler.draw(iteration, None, None, self._pool)
            sums, quantized = self._fused_pass.run(scores, sample)
            if quantized is not None:
                gradients = OutputGradients(
                    values=quantized,
                    sample=sample,
                    penalty_scale=None,
                    output=0,
                    scores=scores,
                    for_line_search=None,
                )
                return RoundGradients(
                    [sums], grad=None, is_sequential=True, for_output=lambda output: gradients
                )
            self._fused_pass = None  # frees its buffer
        if self._fallback is None:
            self._fallback = self._make_fallback()
        return self._fallback.compute(scores, iteration)


class FusedPass:
    """Evaluates a loss block by block, and quantizes each block's derivatives at once."""

    def __init__(self, loss: RowLoss, min_leaf_hess: float, pool: ThreadPool) -> None:
        self._loss = loss
        self._min_leaf_hess = min_leaf_hess
        self._pool = pool
        self._num_rows = loss.targets.num_rows
        self._quantizer = Quantizer(self._num_rows, pool)
        self._block_losses: dict[int, RowLoss] = {}  # by first row
        self._scale = Scale(1.0, 1.0, 0, 0)  # never the right one, so the first pass is repeated
        # Threads queue for the GIL between blocks, so blocks are longer where there are enough.
        self._block_size = 2 * BLOCK_ROWS if self._num_rows > 8 * BLOCK_ROWS else BLOCK_ROWS

    def run(
        self, scores: Array, sample: RowSample
    ) -> tuple[GradientSums, QuantizedGradients | None]:
        """Return the floats' sums and the quantized gradients, or None if the floats are needed."""
        sums, block_sums = self._quantize_all(scores, sample)
        total_rows = self._pool.comm.total_rows(self._num_rows)
        if not (sums.is_finite and sums.has_usable_hessians(total_rows)):
            return sums, None
        scale = self._quantizer.packed_scale(sums.abs_grad, sums.abs_hess, sample)
        if scale != self._scale:
            self._scale = scale
            _, block_sums = self._quantize_all(scores, sample)
        return sums, self._quantizer.finish_packed(block_sums, scale, self._min_leaf_hess)

    def _quantize_all(
        self, scores: Array, sample: RowSample
    ) -> tuple[GradientSums, list[QuantizedSums]]:
        def quantize_block(start: int, stop: int) -> tuple[Array, QuantizedSums]:
            rows = slice(start, stop)
            if start not in self._block_losses:
                self._block_losses[start] = self._loss.take(rows)
            # If the loss raises, the fallback raises again, and names the row in the whole table.
            grad, hess = self._block_losses[start].derivatives_or_nan(scores[:, rows], _ONLY_OUTPUT)
            weight = self._loss.weight[rows]
            float_sums = weigh_and_sum(grad, hess, weight, _ONLY_OUTPUT, 0, stop - start)
            return float_sums, self._quantizer.convert(grad[0], hess[0], sample, self._scale, rows)

        blocks = self._pool.map_ranges(quantize_block, self._num_rows, self._block_size)
        float_sums, quantized_sums = zip(*blocks, strict=True)
        return reduce_sums(list(float_sums), self._pool)[0], list(quantized_sums)
