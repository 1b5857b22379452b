"""An objective at work on one set of rows: the source of each round's gradients."""

import copy
from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from boostjit._jit import Array, summing_kernel, u64
from boostjit._parallel import ThreadPool
from boostjit.data.targets import Targets, read_only
from boostjit.objectives.bound import BoundFunction, LossError, describe_row

NO_WEIGHTS = read_only(np.empty(0))
CACHED_ROWS = 1 << 15  # their derivatives are still in the cache when they are weighed
_LARGEST_TOTAL = 1e150  # gains square it


class GradientSums(NamedTuple):
    """Sums over one output's weighted derivatives."""

    grad: float
    abs_grad: float
    abs_hess: float
    negative_hess: float
    zero_hess_grad: float  # Σ|grad| over the rows whose hessian isn't positive

    @property
    def is_finite(self) -> bool:
        return self.abs_grad + self.abs_hess < _LARGEST_TOTAL


@summing_kernel
def weigh_and_sum(
    grad: Array,
    hess: Array,
    weight: Array,
    outputs: tuple[int, int],
    start: int,
    stop: int,
    totals: Array,
) -> None:
    """Apply the weights, if there are any, and write each output's `GradientSums`."""
    for output in range(outputs[0], outputs[1]):
        grads, hessians = grad[output], hess[output]
        if len(weight):
            for row in range(u64(start), u64(stop)):
                grads[row] *= weight[row]
                hessians[row] *= weight[row]
        total = abs_grad = abs_hess = negative = uncurved = 0.0
        for row in range(u64(start), u64(stop)):
            g, h = grads[row], hessians[row]
            total += g
            abs_grad += abs(g)
            abs_hess += abs(h)
            negative += -h if h < 0 else 0.0
            uncurved += abs(g) if h <= 0 else 0.0
        out = totals[output - outputs[0]]
        out[0], out[1], out[2], out[3], out[4] = total, abs_grad, abs_hess, negative, uncurved


class Loss(ABC):
    def __init__(self, name: str, targets: Targets, num_outputs: int) -> None:
        self.name, self.targets, self.num_outputs = name, targets, num_outputs
        self.weight = NO_WEIGHTS if targets.weight is None else targets.weight

    @abstractmethod
    def derivatives(
        self, raw: Array, grad: Array, hess: Array, outputs: range, pool: ThreadPool
    ) -> list[GradientSums]:
        """Write the weighted derivatives of at least these outputs, and return their totals."""

    def finite_derivatives(
        self, raw: Array, grad: Array, hess: Array, outputs: range, pool: ThreadPool
    ) -> list[GradientSums]:
        """Do what `derivatives` does, but raise an error if any of them isn't finite."""
        totals = self.derivatives(raw, grad, hess, outputs, pool)
        for output, each in zip(outputs, totals, strict=True):
            if not each.is_finite:
                raise self.non_finite_error(raw, grad[output], hess[output])
        return totals

    def _weigh(self, grad: Array, hess: Array, outputs: range, start: int, stop: int) -> Array:
        totals = np.empty((len(outputs), len(GradientSums._fields)))
        weigh_and_sum(grad, hess, self.weight, (outputs.start, outputs.stop), start, stop, totals)
        return totals

    def _weigh_all(
        self, grad: Array, hess: Array, outputs: range, pool: ThreadPool
    ) -> list[GradientSums]:
        return add_up(
            pool.map_ranges(lambda *part: self._weigh(grad, hess, outputs, *part), grad.shape[1]),
            pool,
        )

    def non_finite_error(self, raw: Array, grad: Array, hess: Array) -> LossError:
        """Return an error that names the first row where one output's derivatives aren't finite."""
        bad = ~(np.isfinite(grad) & np.isfinite(hess))
        row = int(bad.argmax() if bad.any() else np.maximum(abs(grad), abs(hess)).argmax())
        error = LossError(
            f"`{self.name}` has a gradient of {grad[row]:g} and a hessian of {hess[row]:g} at "
            f"{describe_row(self.targets, raw, row)}. Both must be finite, and their sums below "
            f"{_LARGEST_TOTAL:g}: look for huge labels or weights, an overflow, a logarithm of 0 "
            "or a division by 0. bj.math has stable forms of the usual functions."
        )
        if not bad.any():
            error.severity = max(abs(grad[row]), abs(hess[row]))
        return error


def add_up(parts: list[Array], pool: ThreadPool) -> list[GradientSums]:
    if len(parts) > 1 or pool.comm.size > 1:
        with np.errstate(all="ignore"):
            parts = [pool.comm.allreduce(np.sum(parts, axis=0))]
    return [GradientSums(*sums) for sums in parts[0].tolist()]


class RowLoss(Loss):
    """A loss that is a sum over rows, so that it can be tried at any score on any rows."""

    def __init__(
        self,
        name: str,
        targets: Targets,
        num_outputs: int,
        slopes: BoundFunction,
        values: BoundFunction | None,
        *,
        is_automatic: bool,
    ) -> None:
        super().__init__(name, targets, num_outputs)
        self._slopes, self._values, self.is_automatic = slopes, values, is_automatic
        slopes.compile()

    @property
    def has_values(self) -> bool:
        return self._values is not None

    def take(self, rows: Array | slice, *, with_values: bool = False) -> Self:
        """Return this loss on some of its rows, without their weights."""
        label, extra = self.targets.label, self.targets.extra
        assert label is not None
        columns = {name: read_only(values[rows]) for name, values in extra.items()}
        part = copy.copy(self)
        Loss.__init__(part, self.name, Targets(label[rows], extra=columns), self.num_outputs)
        part._slopes = self._slopes.on(part.targets)
        part._values = self._values.on(part.targets) if self._values and with_values else None
        return part

    def unweighted(
        self, raw: Array, grad: Array, hess: Array, outputs: range, start: int, stop: int
    ) -> None:
        # Automatic derivatives take a pass for each output; hand-written ones come all at once.
        for output in outputs if self.is_automatic else outputs[:1]:
            self._slopes.run(raw, grad, hess, output, start, stop)

    def values(self, raw: Array) -> Array:
        """Return each row's unweighted loss."""
        assert self._values is not None
        out = np.empty((1, raw.shape[1]))
        self._values.run(raw, out, out, 0, 0, raw.shape[1])
        return np.asarray(out[0])

    def derivatives(
        self, raw: Array, grad: Array, hess: Array, outputs: range, pool: ThreadPool
    ) -> list[GradientSums]:
        def part(start: int, stop: int) -> Array:
            self.unweighted(raw, grad, hess, outputs, start, stop)
            return self._weigh(grad, hess, outputs, start, stop)

        step = max(1024, CACHED_ROWS // self.num_outputs)
        return add_up(pool.map_ranges(part, raw.shape[1], step), pool)


class GroupLoss(Loss):
    def __init__(self, name: str, targets: Targets, slopes: BoundFunction, num_groups: int) -> None:
        super().__init__(name, targets, 1)
        self._slopes, self._num_groups = slopes, num_groups
        slopes.compile()

    def derivatives(
        self, raw: Array, grad: Array, hess: Array, outputs: range, pool: ThreadPool
    ) -> list[GradientSums]:
        step = max(1, 1024 * self._num_groups // raw.shape[1])
        pool.map_ranges(
            lambda *part: self._slopes.run(raw, grad, hess, 0, *part), self._num_groups, step
        )
        return self._weigh_all(grad, hess, outputs, pool)
