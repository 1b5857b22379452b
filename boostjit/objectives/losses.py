"""An objective bound to a set of rows, which computes their gradients and hessians.

Raw scores, gradients and hessians are float64 arrays of shape (outputs, rows).
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from boostjit._jit import Array, kernel, summing_helper, u64
from boostjit._parallel import ThreadPool
from boostjit.data.targets import Targets, read_only
from boostjit.objectives.bound import BoundFunction, LossError
from boostjit.objectives.compiler.range_call import RangeCall
from boostjit.objectives.describing import describe_row

NO_WEIGHTS = read_only(np.empty(0))
# The derivatives of this many rows are still in the CPU cache when they are weighted and summed.
BLOCK_ROWS = 1 << 15
_MIN_BLOCK_ROWS = 1024
_LARGEST_SUM = 1e150  # a split's gain squares it
_ROUNDING = 1e-9  # negative hessians below this share of the total are rounding error
_NEGLIGIBLE = 1e-3  # as a share of one row's mean gradient


class GradientSums(NamedTuple):
    """Sums over the rows of one output's weighted derivatives."""

    grad: float
    abs_grad: float
    abs_hess: float
    negative_hess: float  # Σ|hess| over the rows whose hessian is negative
    nonpositive_hess_grad: float  # Σ|grad| over the rows whose hessian is zero or negative

    @property
    def is_finite(self) -> bool:
        """Whether the sums are finite, and small enough to compute gains from."""
        return self.abs_grad + self.abs_hess < _LARGEST_SUM

    @property
    def has_negative_hess(self) -> bool:
        return self.negative_hess > _ROUNDING * self.abs_hess

    def has_usable_hessians(self, num_rows: int) -> bool:
        """Tell whether no hessian is negative, and none is zero where there is a gradient."""
        return (
            not self.has_negative_hess
            and self.nonpositive_hess_grad <= _NEGLIGIBLE * self.abs_grad / num_rows
        )


@summing_helper
def weigh_and_sum_rows(grad: Array, hess: Array, weight: Array) -> GradientSums:
    """Multiply one output's derivatives by `weight` in place, unless that is empty. Sum them."""
    for row in range(u64(len(weight))):
        grad[row] *= weight[row]
        hess[row] *= weight[row]
    total = abs_grad = abs_hess = negative_hess = nonpositive_hess_grad = 0.0
    for row in range(u64(len(grad))):
        g = grad[row]
        h = hess[row]
        total += g
        abs_grad += abs(g)
        abs_hess += abs(h)
        negative_hess += -h if h < 0 else 0.0
        nonpositive_hess_grad += abs(g) if h <= 0 else 0.0
    return GradientSums(total, abs_grad, abs_hess, negative_hess, nonpositive_hess_grad)


@kernel
def _weigh_and_sum(
    grad: Array,
    hess: Array,
    weight: Array,
    outputs: tuple[int, int],
    start: int,
    stop: int,
    out: Array,
) -> None:
    for output in range(outputs[0], outputs[1]):
        sums = weigh_and_sum_rows(
            grad[output, start:stop], hess[output, start:stop], weight[start:stop]
        )
        for field in range(len(sums)):
            out[output - outputs[0], field] = sums[field]


def weigh_and_sum(
    grad: Array, hess: Array, weight: Array, outputs: range, start: int, stop: int
) -> Array:
    """Multiply a block of derivatives by `weight` in place, unless that is empty.

    Returns the block's partial `GradientSums`, as an array with a row for each of `outputs`.
    """
    sums = np.empty((len(outputs), len(GradientSums._fields)))
    _weigh_and_sum(grad, hess, weight, (outputs.start, outputs.stop), start, stop, sums)
    return sums


def reduce_sums(blocks: list[Array], pool: ThreadPool) -> list[GradientSums]:
    """Add up the results of `weigh_and_sum` over all blocks and all workers."""
    total = blocks[0]
    if len(blocks) > 1 or pool.comm.size > 1:
        with np.errstate(all="ignore"):
            total = pool.comm.allreduce(np.sum(blocks, axis=0))
    return [GradientSums(*sums) for sums in total.tolist()]


class Loss(ABC):
    """An objective on one set of rows."""

    def __init__(self, name: str, targets: Targets, num_outputs: int) -> None:
        self.name = name
        self.targets = targets
        self.num_outputs = num_outputs
        self.weight = NO_WEIGHTS if targets.weight is None else targets.weight

    @abstractmethod
    def derivatives(
        self, raw: Array, grad: Array, hess: Array, outputs: range, pool: ThreadPool
    ) -> list[GradientSums]:
        """Write the weighted derivatives of at least `outputs`, and return their sums."""

    def finite_derivatives(
        self, raw: Array, grad: Array, hess: Array, outputs: range, pool: ThreadPool
    ) -> list[GradientSums]:
        """Do what `derivatives` does, but raise a `LossError` if any of them isn't finite."""
        all_sums = self.derivatives(raw, grad, hess, outputs, pool)
        for output, sums in zip(outputs, all_sums, strict=True):
            if not sums.is_finite:
                raise self.non_finite_error(raw, grad[output], hess[output])
        return all_sums

    def derivatives_at(self, raw: Array) -> tuple[Array, Array]:
        """Return all outputs' weighted gradients and hessians in new arrays, on one thread."""
        grad = np.empty_like(raw)
        hess = np.empty_like(raw)
        self.derivatives(raw, grad, hess, range(len(raw)), ThreadPool(1))
        return grad, hess

    def total_grad_at(self, score: float) -> float:
        """Return the sum of the first output's gradients if all raw scores were `score`."""
        raw = np.full((self.num_outputs, self.targets.num_rows), score)
        grad = np.empty_like(raw)
        hess = np.empty_like(raw)
        return self.derivatives(raw, grad, hess, range(1), ThreadPool(1))[0].grad

    def set_dataset_scores(self, get_scores: Callable[[], Array]) -> None:
        """Take a function that gives the current scores of all the Dataset's rows.

        They include the zero-weight rows. Only a LightGBM-style function needs them, so by default
        they are never computed.
        """
        return

    def non_finite_error(self, raw: Array, grad: Array, hess: Array) -> LossError:
        """Return an error that names a row where one output's derivatives are unusable."""
        is_bad = ~(np.isfinite(grad) & np.isfinite(hess))
        magnitude = np.maximum(abs(grad), abs(hess))
        row = int(is_bad.argmax() if is_bad.any() else magnitude.argmax())
        error = LossError(
            f"`{self.name}` has a gradient of {grad[row]:g} and a hessian of {hess[row]:g} at "
            f"{describe_row(self.targets, raw, row)}. Both must be finite, and their sums below "
            f"{_LARGEST_SUM:g}: look for huge labels or weights, an overflow, a logarithm of 0 "
            "or a division by 0, or a label outside a distribution's support. bj.math has stable "
            "forms of the usual functions. If the raw score has run away, lower learning_rate or "
            "set max_delta_step."
        )
        if not is_bad.any():
            error.severity = magnitude[row]
        return error

    def _weigh_and_sum_all(
        self, grad: Array, hess: Array, outputs: range, pool: ThreadPool
    ) -> list[GradientSums]:
        def sum_block(start: int, stop: int) -> Array:
            return weigh_and_sum(grad, hess, self.weight, outputs, start, stop)

        return reduce_sums(pool.map_ranges(sum_block, grad.shape[1]), pool)


class RowLoss(Loss):
    """A loss that is a sum over rows, so that it can be evaluated on any rows at any scores.

    The intercept search, the line search and fused gradients depend on that.
    """

    def __init__(
        self,
        name: str,
        targets: Targets,
        num_outputs: int,
        derivative_function: BoundFunction,
        value_function: BoundFunction | None,
        *,
        uses_autodiff: bool,
    ) -> None:
        super().__init__(name, targets, num_outputs)
        self.uses_autodiff = uses_autodiff
        self._derivative_function = derivative_function
        self._value_function = value_function
        derivative_function.compile()

    @property
    def has_loss(self) -> bool:
        """Whether the loss itself is known, and not only its derivatives."""
        return self._value_function is not None

    @property
    def may_be_undefined(self) -> bool:
        """Whether the loss is known and may be NaN at some scores, which no built-in one is."""
        return self._value_function is not None and not self._value_function.is_builtin

    def take(self, rows: Array | slice, *, with_values: bool = False) -> Self:
        """Return this loss on some of its rows, without their weights."""
        extra = {name: read_only(values[rows]) for name, values in self.targets.extra.items()}
        part: Self = copy.copy(self)
        part.targets = Targets(self.targets.label[rows], extra=extra)
        part.weight = NO_WEIGHTS
        part._derivative_function = self._derivative_function.with_targets(part.targets)
        part._value_function = None
        if with_values and self._value_function is not None:
            part._value_function = self._value_function.with_targets(part.targets)
        return part

    def with_label(self, label: Array) -> Self:
        """Return this loss on the same rows and weights, with other labels."""
        other: Self = copy.copy(self)
        other.targets = replace(self.targets, label=label)
        other._derivative_function = self._derivative_function.with_targets(other.targets)
        if self._value_function is not None:
            other._value_function = self._value_function.with_targets(other.targets)
        return other

    def unweighted_derivatives(
        self, raw: Array, grad: Array, hess: Array, outputs: range, start: int, stop: int
    ) -> None:
        """Write the derivatives of at least `outputs` for the rows from `start` to `stop`."""
        # Autodiff takes one pass for each output. Hand-written derivatives come all at once.
        passes = outputs if self.uses_autodiff else outputs[:1]
        for output in passes:
            self._derivative_function.run(raw, grad, hess, output, start, stop)

    def bind_derivatives(self, raw: Array, num_threads: int) -> RangeCall:
        """Prepare calls of the first output's unweighted derivatives at `raw`, for kernels."""
        return self._derivative_function.bind(raw, num_threads)

    def derivatives_or_nan(self, raw: Array, outputs: range) -> tuple[Array, Array]:
        """Return unweighted derivatives in new arrays, which are all NaN if the loss raises."""
        grad = np.empty(raw.shape)
        hess = np.empty(raw.shape)
        try:
            self.unweighted_derivatives(raw, grad, hess, outputs, 0, raw.shape[1])
        except LossError:
            grad[:] = hess[:] = np.nan
        return grad, hess

    def values(self, raw: Array) -> Array:
        """Return each row's unweighted loss."""
        assert self._value_function is not None
        return self._value_function.values(raw)

    def derivatives(
        self, raw: Array, grad: Array, hess: Array, outputs: range, pool: ThreadPool
    ) -> list[GradientSums]:
        def compute_block(start: int, stop: int) -> Array:
            self.unweighted_derivatives(raw, grad, hess, outputs, start, stop)
            return weigh_and_sum(grad, hess, self.weight, outputs, start, stop)

        block_size = max(_MIN_BLOCK_ROWS, BLOCK_ROWS // self.num_outputs)
        return reduce_sums(pool.map_ranges(compute_block, raw.shape[1], block_size), pool)


class RowLossVariant(RowLoss):
    """A copy of a `RowLoss` whose subclass computes some of its results in another way."""

    def __init__(self, loss: RowLoss) -> None:
        vars(self).update(vars(loss))  # shares the rows and the compiled functions


class WrappedLoss(RowLossVariant):
    """A loss that is computed from the values and derivatives of another one."""

    def __init__(self, loss: RowLoss) -> None:
        super().__init__(loss)
        self._inner = loss

    def take(self, rows: Array | slice, *, with_values: bool = False) -> Self:
        part: Self = copy.copy(self)
        part._inner = self._inner.take(rows, with_values=with_values)
        part.targets = part._inner.targets
        part.weight = part._inner.weight
        return part


class _Derivatives(NamedTuple):
    """The weighted derivatives at the scores `raw`."""

    raw: Array
    grad: Array
    hess: Array
    sums: list[GradientSums]


class GroupLoss(Loss):
    """A loss of one output whose derivatives are computed one group at a time."""

    def __init__(
        self,
        name: str,
        targets: Targets,
        derivative_function: BoundFunction,
        value_function: BoundFunction | None,
        num_groups: int,
    ) -> None:
        super().__init__(name, targets, 1)
        self._derivative_function = derivative_function
        self._value_function = value_function  # compiled on first use, which is rare
        self._num_groups = num_groups
        self._ahead: _Derivatives | None = None
        derivative_function.compile()

    def values(self, raw: Array) -> Array:
        """Return each group's loss."""
        assert self._value_function is not None
        return self._value_function.values(raw)

    def look_ahead(self, raw: Array, pool: ThreadPool) -> Array:
        """Return the weighted gradients, (rows,), and keep them for the next `derivatives`."""
        grad = np.empty_like(raw)
        hess = np.empty_like(raw)
        self._ahead = _Derivatives(raw, grad, hess, self._compute(raw, grad, hess, pool))
        return np.asarray(grad[0])

    def derivatives(
        self, raw: Array, grad: Array, hess: Array, outputs: range, pool: ThreadPool
    ) -> list[GradientSums]:
        ahead = self._ahead
        self._ahead = None
        if ahead is None or not all(pool.comm.allgather(np.array_equal(ahead.raw, raw))):
            return self._compute(raw, grad, hess, pool)
        grad[:] = ahead.grad
        hess[:] = ahead.hess
        return ahead.sums

    def _compute(
        self, raw: Array, grad: Array, hess: Array, pool: ThreadPool
    ) -> list[GradientSums]:
        def compute_groups(start: int, stop: int) -> None:
            self._derivative_function.run(raw, grad, hess, 0, start, stop)

        groups_per_block = max(1, _MIN_BLOCK_ROWS * self._num_groups // raw.shape[1])
        pool.map_ranges(compute_groups, self._num_groups, groups_per_block)
        return self._weigh_and_sum_all(grad, hess, range(1), pool)
