"""Learning from one batch after another, in a model of bounded size.

Each batch first updates the existing leaves and then adds trees. Fitting a batch fully would fit
its noise. So both updates are first tried on part of the batch, and each is scaled by the factor
that is best on the held-out rest. That factor is small on steady data, and near 1 after a drift.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.dataset import Dataset, contents_of
from boostjit.data.folds import make_folds
from boostjit.data.training_data import TrainingData
from boostjit.forest.forest import Forest
from boostjit.gbdt.columns import prepare_columns
from boostjit.gbdt.feature_values import FeatureValues
from boostjit.gbdt.gradient_probe import GradientProbe
from boostjit.gbdt.leaf_updates import update_leaves
from boostjit.gbdt.scores import ScoreUpdater, predict_dataset, predict_scores
from boostjit.gbdt.trainer import Trainer, bind_to_forest
from boostjit.objectives.links import apply_inverse_link, without_factors
from boostjit.tree.tree import LEAF, Tree

_NUM_FOLDS = 3  # one of them is held out
_MIN_ROWS_TO_VALIDATE = 30
_MIN_SCALE = 0.02
_NUM_BISECTIONS = 8
_MAX_TURNOVER = 0.1  # the share of a full model's rounds that one batch may replace
# A class that occurs this many times more often than predicted had been all but ruled out.
_MAX_UNDERESTIMATE = 20
_MAX_LOG_SHIFT = 20  # of an intercept, in one iteration
_MAX_SHIFT_ITERATIONS = 100

# Takes a forest before and after an update, and returns the factor to scale that update by.
_ChooseScale = Callable[[Forest, Forest], float]


def learn_batch(
    config: TrainConfig, dataset: Dataset, forest: Forest, num_rounds: int, max_rounds: int
) -> Forest:
    """Return `forest` updated on a batch, with up to `num_rounds` new and `max_rounds` in all."""
    dataset = TrainingData(dataset).compacted().dataset
    capacity = max(max_rounds - forest.num_rounds, int(_MAX_TURNOVER * max_rounds), 1)
    num_rounds = min(num_rounds, capacity)
    forest = _drop_weakest_rounds(forest, keep=max_rounds - num_rounds)
    with ThreadPool(config.settings.thread_count) as pool:
        forest = _raise_unexpected_classes(config, dataset, forest, pool)
        scales = iter(_validate_scales(config, dataset, forest, num_rounds, pool))
        return _update(config, dataset, forest, num_rounds, lambda *_: next(scales), pool)


def _raise_unexpected_classes(
    config: TrainConfig, dataset: Dataset, forest: Forest, pool: ThreadPool
) -> Forest:
    """Shift the intercept of a class that occurs although its probability is almost 0.

    At such scores the hessians vanish, so trees could not correct it.
    """
    if not set(without_factors(forest.link)) <= {"softmax", "logit"}:
        return forest
    raw = predict_dataset(forest, dataset, pool)
    probe = GradientProbe(config, dataset, forest, pool)
    shift = np.zeros(forest.num_outputs)
    for _ in range(_MAX_SHIFT_ITERATIONS):
        shifted = raw + shift[:, None]
        grad, hess = (each.sum(axis=1) for each in probe.derivatives(shifted))
        probability = apply_inverse_link(forest.link, shifted)
        expected_cases = (probability * (1 - probability)).sum(axis=1)
        with np.errstate(all="ignore"):  # |G|/H is about the observed cases over the expected ones
            factor = np.minimum(np.abs(grad / hess) / _MAX_UNDERESTIMATE, 1 / expected_cases)
            log_factor = np.nan_to_num(np.log(factor)).clip(0, _MAX_LOG_SHIFT)
        if log_factor.max() < 1:
            break
        shift -= np.sign(grad) * log_factor / 2  # half, since another class may move the other way
    return replace(forest, intercept=forest.intercept + shift)


def _drop_weakest_rounds(forest: Forest, keep: int) -> Forest:
    """Keep the rounds whose leaf values vary most, and add the others' means to the intercept."""
    if forest.num_rounds <= keep:
        return forest
    moments = np.array([_mean_and_variance(tree) for tree in forest.trees])
    means, variances = moments.T.reshape(2, forest.num_rounds, forest.num_outputs)
    typical = np.maximum(variances.mean(axis=0), np.finfo(float).tiny)  # outputs differ in units
    strongest_first = np.argsort(-(variances / typical).sum(axis=1), kind="stable")
    kept_rounds = np.sort(strongest_first[:keep])
    trees = [forest.trees[index] for each in kept_rounds for index in forest.tree_range(each, 1)]
    intercept = forest.intercept + means[strongest_first[keep:]].sum(axis=0)
    return replace(forest, trees=trees, intercept=intercept)


def _mean_and_variance(tree: Tree) -> tuple[float, float]:
    """Return the moments of a tree's value over the rows that it was grown on."""
    leaves = tree.nodes[tree.nodes["left"] == LEAF]
    counts = np.maximum(leaves["count"], 1)
    shares = counts / counts.sum()
    mean = shares @ leaves["value"]
    return mean, shares @ (leaves["value"] - mean) ** 2


def _validate_scales(
    config: TrainConfig, dataset: Dataset, forest: Forest, num_rounds: int, pool: ThreadPool
) -> list[float]:
    """Return the factors for the leaf update and for the new trees that held-out rows support."""
    groups = dataset.get_group()
    has_few_groups = groups is not None and len(groups) < _NUM_FOLDS
    if dataset.num_data() < _MIN_ROWS_TO_VALIDATE or has_few_groups:
        return [_MIN_SCALE, _MIN_SCALE]
    fold = make_folds(dataset, nfold=_NUM_FOLDS, seed=config.settings.seed)[0]
    held_out = dataset.subset(fold.test)
    probe = GradientProbe(config, held_out, forest, pool)
    scales = []

    def choose_scale(before: Forest, after: Forest) -> float:
        table = after.encode(contents_of(held_out).table)
        start = predict_scores(before, table, held_out.get_init_score(), pool)
        end = predict_scores(after, table, held_out.get_init_score(), pool)
        scales.append(_best_scale(probe, start, end - start))
        return scales[-1]

    _update(config, dataset.subset(fold.train), forest, num_rounds, choose_scale, pool)
    return scales


def _best_scale(probe: GradientProbe, start: Array, direction: Array) -> float:
    """Find by bisection how far, up to 1, the loss keeps falling along `direction`."""
    low = _MIN_SCALE
    high = 1.0
    for _ in range(_NUM_BISECTIONS):
        middle = (low + high) / 2
        if probe.directional_derivative(start + middle * direction, direction) < 0:
            low = middle
        else:
            high = middle
    return low


def _update(
    config: TrainConfig,
    dataset: Dataset,
    forest: Forest,
    num_rounds: int,
    choose_scale: _ChooseScale,
    pool: ThreadPool,
) -> Forest:
    """Update the leaves and then add rounds, each scaled as `choose_scale` says."""
    forest, updated = _step_leaves(config, TrainingData(dataset), forest, pool)
    scale = choose_scale(forest, updated)
    old_trees = [
        old.with_values((1 - scale) * old.nodes["value"] + scale * new.nodes["value"])
        for old, new in zip(forest.trees, updated.trees, strict=True)
    ]

    trainer = Trainer(config, dataset, replace(forest, trees=old_trees), pool)
    for _ in range(num_rounds):
        trainer.boost()
    extended = trainer.forest
    scale = choose_scale(replace(extended, trees=old_trees), extended)
    new_trees = [tree.scaled(scale) for tree in extended.trees[len(old_trees) :]]
    return replace(extended, trees=old_trees + new_trees)


def _step_leaves(
    config: TrainConfig, data: TrainingData, forest: Forest, pool: ThreadPool
) -> tuple[Forest, Forest]:
    """Return the forest with the batch's categories, before and after each leaf takes one step."""
    settings = config.settings
    objective = bind_to_forest(config, data, forest, pool)
    schema, encoder, table, _ = prepare_columns(config, data, objective, forest, pool)
    forest = replace(forest, schema=schema, encoder=encoder)

    def add_step(tree: Tree, steps: Array, counts: Array) -> tuple[Array, Array]:
        shrinkage = counts / (counts + max(1, settings.min_data_in_leaf))  # few rows count less
        deltas = settings.learning_rate * shrinkage * steps
        return tree.nodes["value"] + deltas, deltas

    raw = predict_scores(forest, table, data.targets.init_score, pool)
    scores = ScoreUpdater(data, raw, FeatureValues(table, forest.columns))
    trees = update_leaves(forest, table, objective, scores, settings, add_step, pool)
    return forest, replace(forest, trees=trees)
