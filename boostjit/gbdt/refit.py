"""New values for the leaves of existing trees, under any loss."""

import numbers
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.dataset import Dataset
from boostjit.data.values import Values, read_values
from boostjit.encoding.training import read_without_leaks, settings_for_columns
from boostjit.forest.forest import Forest
from boostjit.forest.prediction.traversal import find_leaves
from boostjit.gbdt.leaf_values import Stepper
from boostjit.gbdt.trainer import require_same_outputs
from boostjit.objectives.array_style import ArrayLoss
from boostjit.objectives.binding import Start, find_start, offsets
from boostjit.objectives.bound import naming_the_round
from boostjit.objectives.losses import GradientSums
from boostjit.sampling.rows import IN_BAG, RowSample
from boostjit.tree.params import make_tree_params
from boostjit.tree.split.constraints import enforce_monotonicity, make_constraints
from boostjit.tree.tree import LEAF, Tree

_LEAVES_PER_BATCH = 1 << 24
_REACH = 5.0  # of an intercept in log units: a class that the new rows lack would ask for infinity

# Takes a tree, the step that the loss asks for in each node and each node's number of rows.
# Returns the nodes' new values, and what to add to their rows' scores.
Rule = Callable[[Tree, Array, Array], tuple[Array, Array]]


def without_weightless_rows(data: Dataset) -> Dataset:
    rows = data._rows_to_use()
    return data if rows is None else data.subset(rows)


def start_for(config: TrainConfig, data: Dataset, forest: Forest, pool: ThreadPool) -> Start:
    """Bind the objective to `data`, at the intercept of `forest`."""
    with naming_the_round(0):
        start = find_start(config, data._weighted_targets(), forest.intercept, pool)
    require_same_outputs(forest, start.link, config)
    return start


def refit(config: TrainConfig, data: Dataset, forest: Forest, decay: float) -> Forest:
    """Boost again with the same splits, and keep a share `decay` of each old value."""
    if not (isinstance(decay, numbers.Real) and 0 <= decay <= 1):
        raise ValueError(f"decay_rate must be a number from 0 to 1, not {decay!r}.")

    def blend(tree: Tree, steps: Array, counts: Array) -> tuple[Array, Array]:
        old = tree.nodes["value"]
        new = np.where(counts > 0, decay * old + (1 - decay) * tree.rate * steps, old)
        return new, new

    data = without_weightless_rows(data)
    with ThreadPool(config.settings.thread_count) as pool:
        start, intercept = start_for(config, data, forest, pool), forest.intercept
        values = read_values(read_without_leaks(config, data, start, forest, pool), forest.columns)
        # Otherwise the first trees hold the intercept, as in a model from LightGBM.
        if intercept.any() and start.loss is not None:
            by_class = getattr(config.objective, "outputs", None) == "classes"
            num_class = len(intercept) if by_class else config.settings.num_class
            settings = replace(config.settings, boost_from_average=True, num_class=num_class)
            best = find_start(replace(config, settings=settings), data._targets, None, pool)
            reach = np.where(np.isin(forest.link, ("softmax", "logit", "log")), _REACH, np.inf)
            intercept = intercept + (1 - decay) * np.clip(best.intercept - intercept, -reach, reach)
        raw = offsets(data.get_init_score(), len(intercept), data.num_data()) + intercept[:, None]
        trees = LeafFitter(config, data, start, raw, pool).revise(forest, values, blend)
    uses_offset = data.get_init_score() is not None or (forest.uses_offset and decay > 0)
    return replace(forest, intercept=intercept, trees=trees, uses_offset=uses_offset)


class LeafFitter:
    """Takes rows through a forest's trees in turn, as training would, and updates `raw`."""

    def __init__(
        self, config: TrainConfig, data: Dataset, start: Start, raw: Array, pool: ThreadPool
    ) -> None:
        self._settings, self._raw, self._pool = config.settings, raw, pool
        self._loss = start.loss or ArrayLoss(config.objective, data, data._targets, raw)
        self._stepper = Stepper(self._loss, start.character, config.settings.leaf_step, pool)
        self._params = make_tree_params(config.settings, data.num_data())
        self._sample = RowSample(np.full(data.num_data(), IN_BAG, np.uint8), 1.0, False)
        self._grad, self._hess = np.empty_like(raw), np.empty_like(raw)

    def revise(self, forest: Forest, values: Values, rule: Rule) -> list[Tree]:
        settings = settings_for_columns(self._settings, forest.encoder)
        constraints, outputs = make_constraints(settings, forest.columns), range(forest.num_outputs)
        revised: list[Tree] = []
        for tree, leaves in zip(forest.trees, self._leaves(forest, values), strict=True):
            iteration, output = divmod(len(revised), len(outputs))
            with naming_the_round(iteration + 1):
                if output == 0:
                    totals = self._derivatives(outputs)
                    stand_in = any(self._stepper.needs_stand_in(t, len(leaves)) for t in totals)
                elif self._stepper.goes_in_turn(stand_in):
                    [totals[output]] = self._derivatives(outputs[output : output + 1])
                previous = revised[-len(outputs)] if iteration else None
                steps, counts = self._steps(tree, leaves, output, totals[output], previous)
            new, change = rule(tree, steps, counts)
            revised.append(tree.with_values(new))
            enforce_monotonicity(revised[-1], constraints)
            self._raw[output] += (change + (revised[-1].nodes["value"] - new))[leaves]
        return revised

    def _leaves(self, forest: Forest, values: Values) -> Iterator[Array]:
        """Yield, for each tree, the node that each row ends in."""
        packed, count = forest.packed(), len(forest.trees)
        step = max(1, _LEAVES_PER_BATCH // values.num_rows)
        for first in range(0, count, step):
            trees = range(first, min(first + step, count))
            nodes = find_leaves(packed, trees, values, self._pool)
            for tree, column in zip(trees, nodes.T, strict=True):
                yield (column - packed.roots[tree]).astype(np.uint32)

    def _derivatives(self, outputs: range) -> list[GradientSums]:
        return self._loss.finite_derivatives(self._raw, self._grad, self._hess, outputs, self._pool)

    def _steps(
        self, tree: Tree, leaves: Array, output: int, totals: GradientSums, previous: Tree | None
    ) -> tuple[Array, Array]:
        """Return each node's step, before the learning rate, and its rows: 0 if it has no step."""
        grad, hess, params = self._grad[output], self._hess[output], self._params
        curvature = self._stepper.curvature(hess, totals)
        if curvature.unit is not None:
            params = params.in_units_of(curvature.unit)
        counts, G, H = (
            np.bincount(leaves, w, len(tree.nodes)) for w in (None, grad, curvature.hess)
        )
        is_fit = (counts > 0) & (params.min_hess <= H) & (H + params.l2 > 0)
        newton = np.divide(
            np.clip(G, -params.l1, params.l1) - G, H + params.l2, out=0 * G, where=is_fit
        )
        trial = tree.with_values(np.clip(newton, -params.max_step, params.max_step))
        trial.nodes["hess"] = H
        self._stepper.set_leaves(
            trial, lambda _: leaves, curvature, (grad, hess), self._raw, output, self._sample, params,
            tree.rate or 1.0, previous,
        )  # fmt: skip
        return trial.nodes["value"], counts * (is_fit & (tree.nodes["left"] == LEAF))


class SlopeProbe:
    """Tells from gradients alone how the loss of some rows changes as their scores move."""

    def __init__(
        self, config: TrainConfig, data: Dataset, forest: Forest, pool: ThreadPool
    ) -> None:
        self._raw, self._grad, self._hess = np.empty((3, forest.num_outputs, data.num_data()))
        loss = start_for(config, data, forest, pool).loss
        self._loss = loss or ArrayLoss(config.objective, data, data._targets, self._raw)
        self._pool = pool

    def at(self, raw: Array) -> tuple[Array, Array]:
        """Return the gradients and hessians, in arrays that the next call overwrites."""
        self._raw[:] = raw
        self._loss.derivatives(self._raw, self._grad, self._hess, range(len(raw)), self._pool)
        return self._grad, self._hess

    def slope(self, raw: Array, move: Array) -> float:
        with np.errstate(all="ignore"):
            return float((self.at(raw)[0] * move).sum())
