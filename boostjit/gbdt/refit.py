"""Refitting a forest to new rows: its intercept, and then its leaf values."""

import numbers
from dataclasses import replace

import numpy as np

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.dataset import Dataset
from boostjit.data.targets import initial_scores
from boostjit.data.training_data import TrainingData
from boostjit.forest.forest import Forest
from boostjit.gbdt.columns import encode_without_leakage
from boostjit.gbdt.feature_values import FeatureValues
from boostjit.gbdt.leaf_updates import update_leaves
from boostjit.gbdt.scores import ScoreUpdater
from boostjit.gbdt.trainer import bind_to_forest
from boostjit.objectives.binding import BoundObjective, bind_objective
from boostjit.objectives.links import are_logarithms
from boostjit.tree.tree import Tree

# The most that an intercept moves in log units. A class that the new rows lack asks for infinity.
_MAX_LOG_SHIFT = 5.0
# The largest constant that one tree's step from 0 is trusted to reach: in log units under the log
# link, and in the labels' standard deviations without a link.
_MAX_STEP_FROM_ZERO = 3.0
_MAX_SEARCH_FROM_ZERO = 1.0  # for a line search, whose error grows with the distance


def refit(config: TrainConfig, dataset: Dataset, forest: Forest, decay_rate: float) -> Forest:
    """Boost again with the same splits, and keep the share `decay_rate` of each old value."""
    if not (isinstance(decay_rate, numbers.Real) and 0 <= decay_rate <= 1):
        raise InputError(f"decay_rate must be a number from 0 to 1, not {decay_rate!r}.")

    def blend(tree: Tree, steps: Array, counts: Array) -> tuple[Array, Array]:
        old = tree.nodes["value"]
        new = np.where(
            counts > 0, decay_rate * old + (1 - decay_rate) * tree.learning_rate * steps, old
        )
        return new, new

    data = TrainingData(dataset).compacted()
    init_score = data.targets.init_score
    with ThreadPool(config.settings.thread_count) as pool:
        objective = bind_to_forest(config, data, forest, pool)
        table = encode_without_leakage(config, data, objective, forest, pool)
        intercept = _refit_intercept(config, data, forest, decay_rate, pool)
        start = _start_of_first_round(config, data, objective, forest, pool)
        raw = initial_scores(init_score, forest.num_outputs, data.num_rows, forest.support)
        scores = ScoreUpdater(
            data, raw + (intercept + start)[:, None], FeatureValues(table, forest.columns)
        )
        centred = replace(
            forest, intercept=intercept + start, trees=_shift_first_round(forest.trees, -start)
        )
        trees = update_leaves(
            centred, table, objective, scores, config.settings, blend, pool, decay_rate
        )
    trees = _shift_first_round(trees, start)
    uses_offset = init_score is not None or (forest.uses_offset and decay_rate > 0)
    return replace(forest, intercept=intercept, trees=trees, uses_offset=uses_offset)


def _refit_intercept(
    config: TrainConfig, data: TrainingData, forest: Forest, decay_rate: float, pool: ThreadPool
) -> Array:
    """Move the intercept toward the new rows' best constant."""
    # Without an intercept, the first trees hold that constant, as in a model from LightGBM.
    if not forest.intercept.any() or config.objective.is_lightgbm_style:
        return forest.intercept
    best = _best_constant(config, data, forest, pool)
    max_shift = np.where(are_logarithms(forest.link), _MAX_LOG_SHIFT, np.inf)
    shift = np.clip(best - forest.intercept, -max_shift, max_shift)
    return np.asarray(forest.intercept + (1 - decay_rate) * shift)


def _start_of_first_round(
    config: TrainConfig,
    data: TrainingData,
    objective: BoundObjective,
    forest: Forest,
    pool: ThreadPool,
) -> Array:
    """Return the raw scores from which first trees that hold the intercept take their step.

    That is 0, as in LightGBM, unless the best constant is far from it. One step can't go that far:
    it is penalized, clipped as Huber's is, or only Newton's estimate. It then starts from there.
    """
    zero = np.zeros(forest.num_outputs)
    first_round = forest.trees[: forest.num_outputs]
    holds_intercept = (
        not (forest.intercept.any() or forest.uses_offset or forest.is_averaged)
        and config.settings.boost_from_average is not False
        and {tree.learning_rate for tree in first_round} == {1.0}
    )
    if not holds_intercept or config.objective.is_lightgbm_style:
        return zero
    if forest.link == ("identity",):
        unit = data.targets.bounded_label.std()
    elif forest.link == ("log",):
        unit = 1.0
    else:  # the scores of probabilities are never far
        return zero
    best = _best_constant(config, data, forest, pool)
    limit = _MAX_SEARCH_FROM_ZERO if objective.traits.has_arbitrary_scale else _MAX_STEP_FROM_ZERO
    return best if abs(best[0]) > limit * unit else zero


def _best_constant(
    config: TrainConfig, data: TrainingData, forest: Forest, pool: ThreadPool
) -> Array:
    """Return the intercept with which training on `data` would start."""
    settings = replace(config.settings, boost_from_average=True)
    if config.objective.has_output_per_class:
        settings = replace(settings, num_class=forest.num_outputs)
    return bind_objective(config.objective, data, settings, pool).intercept


def _shift_first_round(trees: list[Tree], amounts: Array) -> list[Tree]:
    """Return the trees, with each output's amount added to its first."""
    if not amounts.any():
        return trees
    return [*map(Tree.shifted, trees, amounts), *trees[len(amounts) :]]
