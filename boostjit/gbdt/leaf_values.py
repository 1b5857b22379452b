"""How a tree gets its hessians and its leaf values, so that any loss trains well.

docs/losses.md describes the rules, under "Leaf values".
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boostjit._cached import cached_property
from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.gbdt.line_search import LeafSearch, Sums
from boostjit.objectives.bound import LossError
from boostjit.objectives.losses import GradientSums, Loss, RowLoss
from boostjit.sampling.rows import RowSample
from boostjit.tree.params import TreeParams
from boostjit.tree.tree import LEAF, Tree

_ROUNDING = 1e-9  # negative hessians this small, beside the others, are rounding error
_NEGLIGIBLE = 1e-3  # of a mean gradient
_LINK_REACH = 64.0  # far, as a logit or a logarithm
_HAIR = 1e-7  # of the scores' spread: such a step only crossed a kink, and is no guide to the next
_SAFE_MOVE = 1.0  # a raw score may move this far unchecked


class Character(NamedTuple):
    """What is known about the loss before training."""

    is_scale_free: bool = False  # its hessians' size means nothing, as with a fitted spread
    has_constant_hessian: bool = False


class Curvature(NamedTuple):
    """The hessians that one tree is grown on."""

    hess: Array
    total: float
    unit: float | None  # if set, λ and the other limits on hessians are multiples of this
    is_searched: bool


def are_usable(totals: GradientSums, num_rows: int) -> bool:
    """Tell whether no hessian is negative, and none is zero where there is a gradient."""
    return (
        totals.negative_hess <= _ROUNDING * totals.abs_hess
        and totals.zero_hess_grad <= _NEGLIGIBLE * totals.abs_grad / num_rows
    )


class Stepper:
    def __init__(self, loss: Loss, character: Character, leaf_step: str, pool: ThreadPool) -> None:
        self._loss, self._character, self._pool = loss, character, pool
        if leaf_step == "search" and not isinstance(loss, RowLoss):
            raise ValueError(
                "leaf_step='search' needs a loss that can be tried row by row. Write it with "
                "@bj.loss or @bj.objective, or remove leaf_step."
            )
        self._mode = leaf_step if isinstance(loss, RowLoss) else "newton"
        self._total_weight = sum(pool.comm.allgather(float(loss.weight.sum())))

    @cached_property
    def _reach(self) -> float:
        """The longest first trial. Where curvature all but vanishes, Newton's step is absurd."""
        assert self._loss.targets.label is not None
        largest = float(np.abs(self._loss.targets.label).max())
        return max(_LINK_REACH, 2 * max(self._pool.comm.allgather(largest)))

    def needs_stand_in(self, totals: GradientSums, num_rows: int) -> bool:
        return self._mode != "newton" and not are_usable(
            totals, self._pool.comm.total_rows(num_rows)
        )

    def goes_in_turn(self, has_stand_in: bool) -> bool:
        """Tell whether each output's tree should see the scores that the previous one left."""
        is_searched = self._mode == "search" or self._character.is_scale_free or has_stand_in
        return is_searched and self._mode != "newton"

    def curvature(self, hess: Array, totals: GradientSums) -> Curvature:
        if self._mode == "newton":
            if totals.abs_grad > 0 and totals.abs_hess == totals.negative_hess:
                raise LossError(
                    f"No hessian of `{self._loss.name}` is positive, so Newton's step is "
                    "undefined. Write the loss with @bj.loss, which needs no hessian, and leave "
                    "leaf_step at 'auto'."
                )
            return Curvature(hess, totals.abs_hess, None, False)
        num_rows = self._pool.comm.total_rows(len(hess))
        total_weight = self._total_weight or num_rows
        mean = totals.abs_hess / total_weight
        if are_usable(totals, num_rows):
            unit = mean if self._character.is_scale_free else None
            return Curvature(
                hess, totals.abs_hess, unit, unit is not None or self._mode == "search"
            )

        weight = self._loss.weight if len(self._loss.weight) else 1.0
        if mean < 1e-100:
            return Curvature(np.ones(len(hess)) * weight, total_weight, 1.0, True)
        stand_in = np.abs(hess)
        stand_in += mean * weight
        stand_in *= 0.5
        return Curvature(stand_in, totals.abs_hess, mean, True)

    def set_leaves(
        self,
        tree: Tree,
        leaf_of_each_row: Callable[[Array], Array],
        curvature: Curvature,
        derivatives: tuple[Array, Array],
        raw: Array,
        output: int,
        sample: RowSample,
        params: TreeParams,
        rate: float,
        previous: Tree | None,
    ) -> None:
        """Replace Newton's values where they are unsafe. `previous` is the output's last tree.

        The `derivatives` are read only if the curvature is searched.
        """
        values = tree.nodes["value"]
        if not curvature.is_searched and (
            self._mode == "newton"
            or self._character.has_constant_hessian
            or rate * np.abs(values).max() <= _SAFE_MOVE
        ):
            return
        assert isinstance(self._loss, RowLoss)
        leaves = leaf_of_each_row(tree.nodes)
        search = LeafSearch(self._loss, raw, output, leaves, len(values), sample, self._pool)
        with np.errstate(all="ignore"):
            active = tree.nodes["left"] == LEAF
            if curvature.is_searched:
                start = search.sums_of(*derivatives)
            else:
                active &= rate * np.abs(values) > _SAFE_MOVE
                start = search.sums_in(active)
            active &= values * start.slope < 0
            if curvature.unit is not None:
                first = self._first_steps(start, raw[output], previous, rate)
                # The penalties shrink the step as they would Newton's on the tree's own hessians.
                hess = tree.nodes["hess"]
                shrinkage = hess / (hess + params.l2) * (1 - params.l1 / np.abs(start.slope))
                first = np.where(active, np.clip(first, -self._reach, self._reach), 0.0)
                steps = search.search(first, active, start, 0.0, 0.0) * shrinkage
                # Without curvature, the tree's own values aren't in the units of the scores.
                values[(tree.nodes["left"] == LEAF) & ~active & (start.curvature == 0)] = 0.0
            else:
                if not curvature.is_searched:
                    active &= search.raises_loss(rate * values, active, start)
                first = np.clip(values, -self._reach, self._reach)
                steps = search.search(first, active, start, params.l1, params.l2)
        values[active] = np.clip(steps[active], -params.max_step, params.max_step)

    def _first_steps(self, start: Sums, raw: Array, previous: Tree | None, rate: float) -> Array:
        """Return −G/Σ|h|, or where there is no curvature, a step as long as the last tree's."""
        typical, comm = 0.0, self._pool.comm
        if previous is not None:
            sizes = np.abs(previous.nodes["value"][previous.nodes["left"] == LEAF])
            count = comm.total_rows(len(raw))
            some = raw[comm.local_rows(np.arange(0, count, 1 + count // 1000))]
            sizes = sizes[sizes > rate * _HAIR * np.concatenate(comm.allgather(some)).std()]
            typical = float(np.median(sizes)) / rate if len(sizes) else 0.0
        label = self._loss.targets.label
        if not typical and label is not None and label.shape == raw.shape:
            typical = comm.mean(np.abs(label - raw))
        newton = -start.slope / start.curvature
        return np.where(np.isfinite(newton), newton, -np.sign(start.slope) * (typical or 1.0))
