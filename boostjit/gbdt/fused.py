"""Computing and quantizing gradients in one pass, so that the floats never leave the CPU cache."""

from collections.abc import Callable

import numpy as np

from boostjit._jit import Array, aligned_zeros, inline, thread_kernel
from boostjit._jit.calls import ThreadCall, UnsupportedArgumentError
from boostjit._parallel import ThreadPool
from boostjit._parallel.throttle import ThreadThrottle
from boostjit.gbdt.gradients import GradientSource, OutputGradients, RoundGradients
from boostjit.objectives.compiler.range_call import RangeCall, RangeCallHandle, call_on_range
from boostjit.objectives.losses import GradientSums, RowLoss, weigh_and_sum_rows
from boostjit.sampling.rows import RowSample, RowSampler
from boostjit.tree.histogram.cells import Scale
from boostjit.tree.histogram.quantize import (
    Conversion,
    QuantizedGradients,
    QuantizedSums,
    Quantizer,
    is_finest_scale,
    is_precise,
    make_conversion,
    quantize_rows,
)
from boostjit.tree.partition import shard_block_size

_CHUNK_ROWS = 1024  # rows whose floats fit in the processor's fastest cache

# One thread's sums of its own rows.
SHARD_SUMS = np.dtype(
    [
        *((name, np.float64) for name in GradientSums._fields),
        ("quantized_grad", np.int64),  # this and the next four are `QuantizedSums`
        ("quantized_hess", np.int64),
        ("count", np.int64),
        ("small_hess", np.float64),
        ("rounded_small_hess", np.int64),
        ("padding", "S48"),  # fills two cache lines
    ]
)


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
        throttle: ThreadThrottle,
        make_fallback: Callable[[], GradientSource],
    ) -> None:
        self.row_sampler = row_sampler
        self._pool = pool
        self._make_fallback = make_fallback
        self.fused_pass: FusedPass | None = FusedPass(loss, min_leaf_hess, pool, throttle)
        self._fallback: GradientSource | None = None

    def compute(self, scores: Array, iteration: int) -> RoundGradients:
        if self.fused_pass is not None:
            sample = self.row_sampler.draw(iteration, None, None, self._pool)
            sums, quantized = self.fused_pass.run(scores, sample)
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
            self.fused_pass = None  # frees its buffer
        if self._fallback is None:
            self._fallback = self._make_fallback()
        return self._fallback.compute(scores, iteration)


class FusedPass:
    """Evaluates a loss a few rows at a time, and quantizes their derivatives at once.

    Each thread takes the rows of its own shard of the tree's partition, so they stay in its cache.
    `quantized` is the result of the last run, and `shard_sums` has its sums.
    """

    def __init__(
        self, loss: RowLoss, min_leaf_hess: float, pool: ThreadPool, throttle: ThreadThrottle
    ) -> None:
        self.min_leaf_hess = min_leaf_hess
        self.quantized: QuantizedGradients | None = None
        self._loss = loss
        self._pool = pool
        self._throttle = throttle
        self._num_rows = loss.targets.num_rows
        self._quantizer = Quantizer(self._num_rows, pool)
        self._conversion = Conversion(Scale(1.0, 1.0, 0, 0), 1.0, 1.0, 1.0)  # never the right one
        self._loss_call: RangeCall | None = None
        self._call = ThreadCall(_quantize_shard)
        self._floats = aligned_zeros((pool.size, 2, _CHUNK_ROWS), np.float64)
        self.shard_sums = aligned_zeros((pool.size,), SHARD_SUMS)

    def run(
        self, scores: Array, sample: RowSample
    ) -> tuple[GradientSums, QuantizedGradients | None]:
        """Return the floats' sums and the quantized gradients, or None if the floats are needed."""
        try:
            sums, parts = self._quantize_all(scores, sample)
        except UnsupportedArgumentError:
            return GradientSums(0.0, 0.0, 0.0, 0.0, 0.0), None
        total_rows = self._pool.comm.total_rows(self._num_rows)
        if not (sums.is_finite and sums.has_usable_hessians(total_rows)):
            return sums, None
        scale = self._quantizer.packed_scale(sums.abs_grad, sums.abs_hess, sample)
        if scale != self._conversion.scale:
            self._conversion = make_conversion(scale, sample)
            _, parts = self._quantize_all(scores, sample)
        scale = self._conversion.scale  # an object that the learner has seen needs no converting
        self.quantized = self._quantizer.finish_packed(parts, scale, self.min_leaf_hess)
        return sums, self.quantized

    def bind(self, scores: Array, sample: RowSample) -> ThreadCall:
        """Prepare a pass with the scale of the last run."""
        loss_call = self._loss_call
        if loss_call is None or loss_call.raw is not scores:
            loss_call = self._loss_call = self._loss.bind_derivatives(scores, self._pool.size)
        num_threads = self._throttle.threads
        return self._call.bind(
            num_threads,
            num_threads,
            shard_block_size(self._num_rows, num_threads),
            loss_call.handle,
            self._loss.weight,
            sample.marks,
            self._conversion,
            self._floats,
            self._quantizer.pairs,
            self.shard_sums,
        )

    def _quantize_all(
        self, scores: Array, sample: RowSample
    ) -> tuple[GradientSums, list[QuantizedSums]]:
        call = self.bind(scores, sample)
        self._pool.call(call)
        records = self.shard_sums[: len(call.words)].tolist()
        num_floats = len(GradientSums._fields)
        parts = [QuantizedSums(*record[num_floats:-1]) for record in records]
        totals = list(map(sum, zip(*(record[:num_floats] for record in records), strict=True)))
        if self._pool.comm.size > 1:
            with np.errstate(all="ignore"):
                totals = self._pool.comm.allreduce(np.array(totals)).tolist()
        return GradientSums(*totals), parts


@thread_kernel
def _quantize_shard(
    thread: int,
    num_threads: int,
    block_size: int,
    loss: RangeCallHandle,
    weight: Array,
    marks: Array,
    conversion: Conversion,
    floats: Array,
    pairs: Array,
    shard_sums: Array,
) -> None:
    """Write the pairs and the sums of one thread's rows."""
    own = shard_sums[thread]
    own.grad = own.abs_grad = own.abs_hess = own.negative_hess = own.nonpositive_hess_grad = 0.0
    own.quantized_grad = own.quantized_hess = own.count = own.rounded_small_hess = 0
    own.small_hess = 0.0

    for block_start in range(thread * block_size, len(marks), num_threads * block_size):
        block_stop = min(block_start + block_size, len(marks))
        for start in range(block_start, block_stop, _CHUNK_ROWS):
            stop = min(start + _CHUNK_ROWS, block_stop)
            grad = floats[thread, 0, : stop - start]
            hess = floats[thread, 1, : stop - start]
            if not call_on_range(thread, loss, start, grad, hess):
                grad[0] = np.nan  # the fallback raises again, and names the row

            sums = weigh_and_sum_rows(grad, hess, weight[start:stop])
            own.grad += sums.grad
            own.abs_grad += sums.abs_grad
            own.abs_hess += sums.abs_hess
            own.negative_hess += sums.negative_hess
            own.nonpositive_hess_grad += sums.nonpositive_hess_grad

            total_grad, total_hess, count, small_hess, rounded_small_hess = quantize_rows(
                grad, hess, marks[start:stop], conversion, pairs[0, start:stop]
            )
            own.quantized_grad += total_grad
            own.quantized_hess += total_hess
            own.count += count
            own.small_hess += small_hess
            own.rounded_small_hess += rounded_small_hess


@inline
def finish_usual_pass(
    shard_sums: Array,
    num_threads: int,
    scale: Scale,
    min_leaf_hess: float,
    max_abs_grad: float,
    totals: Array,
) -> bool:
    """Write the `totals` of a pass, and tell whether `FusedPass.run` would have accepted it.

    When in doubt, or if Σ|grad| is above `max_abs_grad`, the answer is no.
    """
    abs_grad = abs_hess = unusable = small_hess = 0.0
    grad = hess = count = rounded_small_hess = 0
    for thread in range(num_threads):
        own = shard_sums[thread]
        abs_grad += own.abs_grad
        abs_hess += own.abs_hess
        unusable += own.negative_hess + own.nonpositive_hess_grad
        grad += own.quantized_grad
        hess += own.quantized_hess
        count += own.count
        small_hess += own.small_hess
        rounded_small_hess += own.rounded_small_hess
    totals[0] = grad
    totals[1] = hess
    totals[2] = count
    sums = QuantizedSums(grad, hess, count, small_hess, rounded_small_hess)
    is_usable = (unusable == 0) & (abs_grad <= max_abs_grad)
    has_right_scale = is_finest_scale(scale, abs_grad, abs_hess)
    return is_usable & has_right_scale & is_precise(sums, scale, min_leaf_hess)
