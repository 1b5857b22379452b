"""DART (Rashmi and Gilad-Bachrach, 2015): boosting in which each round drops some earlier ones.

A round is grown on the scores without the k dropped rounds, so it learns their work again. It then
gets 1/(k + 1) of the learning rate, and they keep k/(k + 1) of their weight. A round's *weight* is
its trees' `learning_rate`, which model files keep, so that training can continue from a file.

Taking trees out of the scores would leave rounding errors, and a continued training would differ
from an uninterrupted one. So values are rounded, at about their 13th digit, to multiples of a power
of two, in which sums and differences are exact.
"""

import numpy as np

from boostjit._jit import Array
from boostjit._jit.random import random_key, uniforms
from boostjit._parallel import ThreadPool
from boostjit.forest.rescaling import Rescaling, round_to_multiple
from boostjit.gbdt.loop import BoostingLoop
from boostjit.params import Settings
from boostjit.tree.tree import Tree

# Sums are exact up to this many times the first tree's largest step. It is no power of two, so that
# a round step such as 0.5 doesn't lie where the unit changes.
_MAX_STEPS = 1000.0
_MIN_SCORE_RANGE = 1e-200


class Dart:
    """Runs the rounds of `loop` with dropout. Only the trees of `outputs` are ever dropped."""

    def __init__(
        self, loop: BoostingLoop, settings: Settings, outputs: list[int], pool: ThreadPool
    ) -> None:
        self._loop = loop
        self._settings = settings
        self._outputs = outputs
        self._pool = pool
        loop.round_values = self._round_values

    def boost(self) -> None:
        """Add one round, and rescale those that it dropped."""
        loop = self._loop
        forest = loop.forest
        iteration = forest.num_rounds
        dropped = self._choose_rounds(iteration)
        new_weight = loop.learning_rate if self._settings.xgboost_dart_mode else 1.0
        loop.rate_factor = 1 / (len(dropped) + new_weight) if dropped else 1.0
        if not dropped:
            loop.boost()
            if iteration == 0:
                self._round_intercept()
            return

        outputs = self._outputs * len(dropped)
        indices = [forest.tree_range(each, 1)[k] for each in dropped for k in self._outputs]
        rescaling = Rescaling(iteration, indices, len(dropped) * loop.rate_factor, self._units())
        before = [forest.trees[index] for index in indices]
        after = list(map(rescaling.apply, before, outputs))
        loop.boost(loop.scores.replacing(before, after, outputs, self._pool))
        forest.rescale(rescaling, after)

    def _choose_rounds(self, iteration: int) -> list[int]:
        """Return the earlier rounds to drop, with LightGBM's probabilities."""
        settings = self._settings
        key = random_key("dart", settings.seed, settings.drop_seed, iteration)
        draws = uniforms(key, 1 + iteration)
        if iteration == 0 or draws[0] < settings.skip_drop or not self._outputs:
            return []
        if settings.uniform_drop:
            weights = np.ones(iteration)
        else:
            trees = self._loop.forest.trees_of(self._outputs[0])
            weights = np.array([tree.learning_rate for tree in trees])
        mean_weight = weights.mean() or 1.0
        rate = settings.drop_rate
        if settings.max_drop > 0:
            rate = min(rate, settings.max_drop / (iteration * mean_weight**2))
        dropped = np.flatnonzero(draws[1:] < rate * weights / mean_weight).tolist()
        return dropped[: settings.max_drop] if settings.max_drop > 0 else dropped

    def _round_values(self, tree: Tree, output: int) -> None:
        forest = self._loop.forest
        unit = _unit(forest.trees[output] if forest.trees else tree, forest.intercept[output])
        tree.nodes["value"] = round_to_multiple(tree.nodes["value"], unit)

    def _round_intercept(self) -> None:
        """Round the intercept, once the first trees have given the units."""
        forest = self._loop.forest
        forest.rescale(Rescaling(0, [], 1.0, self._units()))
        self._loop.scores.predict_again(forest, self._pool)

    def _units(self) -> Array:
        forest = self._loop.forest
        return np.array(list(map(_unit, forest.trees, forest.intercept)))


def _unit(first_tree: Tree, intercept: float) -> float:
    """Return the power of two that an output's values are multiples of."""
    largest_step = np.abs(first_tree.nodes["value"]).max() / (first_tree.learning_rate or 1.0)
    return float(np.spacing(3 * abs(intercept) + _MAX_STEPS * largest_step + _MIN_SCORE_RANGE))
