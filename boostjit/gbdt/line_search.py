"""Leaf values from the loss itself, where Newton's step can't be trusted.

All leaves of a tree are searched together: each pass tries one step per leaf, on the rows of the
leaves that aren't settled yet. The search stops early on purpose. An exact line search overfits
small leaves, badly so on rare events.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, kernel, u64
from boostjit._parallel import ThreadPool
from boostjit.objectives.bound import LossError
from boostjit.objectives.losses import NO_WEIGHTS, RowLoss
from boostjit.sampling.rows import AMPLIFIED, RowSample

_MAX_PASSES = 16
_NARROW = 1.1  # a bracket whose ends are within this ratio holds a kink, and is good enough
_NARROW_IF_STRAIGHT = 2.1
_STRAIGHT = 1e-3  # the share of the slope that curvature may account for
_ROUNDING = 1e-9
_GAUSS_POINTS, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(4)


class Sums(NamedTuple):
    """For each node of a tree."""

    slope: Array
    curvature: Array  # Σ|hess|


class Verdict(NamedTuple):
    """On one trial step for each node."""

    left: Array  # the share of the slope that remains; NaN if the step is no good
    is_straight: Array


@kernel
def _select(leaf_of_row: Array, active: Array, start: int, stop: int, rows: Array) -> int:
    count = u64(0)
    for row in range(u64(start), u64(stop)):
        rows[count] = row
        count += u64(active[leaf_of_row[row]])
    return np.int64(count)  # type: ignore[return-value]


@kernel
def _shift(scores: Array, rows: Array, leaf_of_row: Array, steps: Array) -> None:
    for i in range(len(rows)):
        scores[i] += steps[leaf_of_row[u64(rows[i])]]


@kernel
def _sum_by_leaf(
    first: Array,
    second: Array,
    rows: Array,
    leaf_of_row: Array,
    weight: Array,
    sample: RowSample,
    out: Array,
) -> None:
    """Add up `first` and `|second|`, which belong to `rows`. `weight` may be empty."""
    for i in range(len(rows)):
        row = u64(rows[i])
        factor = sample.factor if sample.marks[row] == AMPLIFIED else 1.0
        factor *= weight[row] if len(weight) else 1.0
        out[leaf_of_row[row], 0] += factor * first[i]
        out[leaf_of_row[row], 1] += factor * abs(second[i])


class LeafSearch:
    """The loss of each leaf of one tree, as a function of that leaf's step."""

    def __init__(
        self,
        loss: RowLoss,
        raw: Array,
        output: int,
        leaf_of_row: Array,
        num_nodes: int,
        sample: RowSample,
        pool: ThreadPool,
    ) -> None:
        self._loss, self._raw, self._output = loss, raw, output
        self._leaf_of_row, self._num_nodes = leaf_of_row, num_nodes
        self._sample, self._pool = sample, pool

    def _add_up(self, part: Callable[[int, int], Array]) -> Array:
        return self._pool.comm.allreduce(
            np.sum(self._pool.map_ranges(part, self._raw.shape[1]), axis=0)
        )

    def sums_of(self, grad: Array, hess: Array) -> Sums:
        """Return the sums at a step of 0, from derivatives that are already weighted."""

        def part(start: int, stop: int) -> Array:
            out, rows = np.zeros((self._num_nodes + 1, 2)), np.arange(start, stop)
            derivatives = grad[start:stop], hess[start:stop]
            _sum_by_leaf(*derivatives, rows, self._leaf_of_row, NO_WEIGHTS, self._sample, out)
            return out

        return Sums(*self._add_up(part)[:-1].T)

    def sums_in(self, active: Array) -> Sums:
        """Return the sums at a step of 0 in the active leaves, from the loss itself."""
        return self._evaluate(np.zeros(self._num_nodes), active)

    def _evaluate(self, steps: Array, active: Array, *, values: bool = False) -> Sums:
        """Return the sums of the active leaves. With `values`: of the rise and size of the loss."""
        active, output = np.append(active, False), self._output

        def part(start: int, stop: int) -> Array:
            out, rows = np.zeros((self._num_nodes, 2)), np.empty(stop - start + 1, np.int64)
            rows = rows[: _select(self._leaf_of_row, active, start, stop, rows)]
            chosen = slice(start, stop) if len(rows) == stop - start else rows
            loss = self._loss.take(chosen, with_values=values)
            raw = np.array(self._raw[:, chosen], order="C")
            before = loss.values(raw) if values else None
            _shift(raw[output], rows, self._leaf_of_row, steps)
            first, second = self._try(loss, raw, before)
            _sum_by_leaf(
                first, second, rows, self._leaf_of_row, self._loss.weight, self._sample, out
            )
            return out

        return Sums(*self._add_up(part).T)

    def _try(self, loss: RowLoss, raw: Array, before: Array | None) -> tuple[Array, Array]:
        grad, hess = np.empty_like(raw), np.empty_like(raw)
        try:
            if before is not None:
                return loss.values(raw) - before, before
            loss.unweighted(raw, grad, hess, range(self._output, self._output + 1), 0, raw.shape[1])
        except LossError:  # a trial may leave the loss's domain, which only means "too far"
            grad[:] = hess[:] = np.nan
        return grad[self._output], hess[self._output]

    def _rise(self, steps: Array, active: Array) -> Array:
        """Return by how much the steps raise the active leaves' loss, less its rounding error."""
        if self._loss.has_values:
            rise, size = self._evaluate(steps, active, values=True)
            return np.asarray(rise - 1e-13 * size)
        slopes = [self._evaluate(steps * (1 + point) / 2, active).slope for point in _GAUSS_POINTS]
        return np.asarray(steps / 2 * sum(map(np.multiply, _GAUSS_WEIGHTS, slopes)))

    def raises_loss(self, steps: Array, active: Array, start: Sums) -> Array:
        """Tell which steps raise a convex loss. Those that end on a downward slope can't."""
        if not active.any():
            return active
        left = self._evaluate(steps, active).slope / start.slope
        overshoots = active & ~(left >= 0)
        return overshoots & ~(self._rise(steps, overshoots) < 0) if overshoots.any() else overshoots

    def _judge(self, steps: Array, active: Array, start: Sums, l1: float, l2: float) -> Verdict:
        """The loss itself is only computed where the derivatives at both ends leave a doubt."""
        end, pull = self._evaluate(steps, active), l1 * np.sign(steps)
        left = (end.slope + l2 * steps + pull) / (start.slope + pull)
        is_parabola = (end.curvature < 2 * start.curvature) & (start.curvature < 2 * end.curvature)
        is_straight = (start.curvature + end.curvature) * np.abs(steps / start.slope) < _STRAIGHT
        # A slope that is gone or unchanged may lie beyond a hill, or outside the loss's domain.
        is_telling = (left != 0) & (np.abs(left - 1) > _ROUNDING)
        is_sound = np.where(is_straight, is_telling, is_parabola & (np.abs(left) < 0.5))
        doubtful = active & ~is_sound & np.isfinite(left) & (left >= -0.5)
        if doubtful.any():
            penalty = (0.5 * l2 * steps + pull) * steps
            is_sound |= doubtful & (self._rise(steps, doubtful) + penalty < 0)
        return Verdict(np.where(is_sound & np.isfinite(left), left, np.nan), is_straight)

    def search(self, first: Array, active: Array, start: Sums, l1: float, l2: float) -> Array:
        """Return steps that lower the loss, starting from `first`.

        On a curved loss, a step that halves the slope is enough. A piecewise linear one has no
        Newton's step to aim for, so its minimum is bracketed and then interpolated.
        """
        direction, size = np.sign(first), np.abs(first)
        low, high = np.zeros_like(size), np.full_like(size, np.inf)
        low_left, high_left = np.ones_like(size), np.full_like(size, np.nan)
        # A minimum this near means that the leaf starts on a kink. `first` may be in a label's
        # units while scores are logarithms, hence the cap.
        hair = _ROUNDING * np.minimum(size, 1e6)
        active = active.copy()
        for attempt in range(_MAX_PASSES):
            if not active.any():
                break
            left, is_straight = self._judge(direction * size, active, start, l1, l2)
            accepted = active & (np.abs(left) <= np.where(is_straight, 0, 0.5))
            short, far = accepted | (active & (left > 0)), accepted | (active & ~(left > 0))
            low[short], low_left[short] = size[short], left[short]
            high[far], high_left[far] = size[far], left[far]
            active &= high > low * np.where(is_straight, _NARROW_IF_STRAIGHT, _NARROW)
            active &= ~is_straight | (high > hair)
            # The first guess may be in the wrong units altogether, so the stride soon grows.
            stride = 2.0 ** (2 ** min(6, max(0, attempt - 2)))
            size = np.where(
                high == np.inf, low * stride, np.where(low == 0, high / stride, np.sqrt(low * high))
            )
        if (high[active] == np.inf).any():
            raise LossError(
                f"`{self._loss.name}` keeps falling as some rows' scores move one way. A loss must "
                "have a minimum: check its sign, and negate a likelihood or a reward."
            )
        root = low + (high - low) * low_left / (low_left - high_left)
        # A leaf that starts on a kink crosses it by a hair. Left where it is, its gradients would
        # never change, and every later tree would repeat this one.
        crossing = np.where(low > 0, root, high)
        return np.asarray(direction * np.where(np.isfinite(root), crossing, low))
