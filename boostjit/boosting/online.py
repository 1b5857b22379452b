"""Learning from one batch after another, in a model of bounded size.

Each batch first moves the existing leaves and then adds trees. Fitting a batch fully would fit its
noise, so each of the two changes is rehearsed on part of the batch and scaled to what the rest
confirms. That share is small while the stream is steady, and near 1 after a drift.
"""

import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.boosting.booster import Booster
from boostjit.boosting.loop import count_rounds
from boostjit.boosting.train import train
from boostjit.config import TrainConfig, parse_config
from boostjit.data.dataset import Dataset
from boostjit.data.folds import make_folds
from boostjit.data.values import read_values
from boostjit.encoding.training import prepare_columns
from boostjit.forest.forest import Forest
from boostjit.gbdt.refit import LeafFitter, SlopeProbe, start_for, without_weightless_rows
from boostjit.gbdt.scores import current_scores
from boostjit.gbdt.trainer import Trainer
from boostjit.objectives.binding import find_start
from boostjit.objectives.bound import naming_the_round
from boostjit.objectives.links import apply_link
from boostjit.params import merge_params, whole_number
from boostjit.tree.tree import LEAF, Tree

_DEFAULT_MAX_ROUNDS = 1000
_PARTS = 3  # one of them checks the rehearsal
_FEWEST_ROWS_TO_REHEARSE = 30
_LEAST_SHARE = 0.02
_MOST_SURPRISE = 20  # a class that occurs this much more often than expected was all but ruled out
_TURNOVER = 0.1  # of a full model's rounds, at most this share makes way for a batch's

# Takes a forest before and after a change, and returns the share of that change to keep.
_Judge = Callable[[Forest, Forest], float]


def learn_online(
    params: dict[str, Any], data: Dataset, model: Booster | None, max_trees: int | None
) -> Booster:
    """Return a new model that has learnt from one more batch."""
    if model is not None and params.get("preset"):  # it chose its settings on the first batch
        params = merge_params(model.params, params)
    config = parse_config(params)
    rounds = count_rounds(config.settings, None)
    if model is None:
        with ThreadPool(config.settings.thread_count) as pool, naming_the_round(0):
            outputs = len(find_start(config, data._weighted_targets(), None, pool).link)
        rounds = min(rounds, _max_rounds(max_trees, outputs, rounds))
        return train(merge_params(params, {"num_iterations": rounds}), data)

    forest = model._rounds(0, None)
    # Once the model is full, new rounds always have the same numbers, and would draw alike.
    seed = config.settings.seed + zlib.crc32(np.ascontiguousarray(data.get_label()).data)
    config = replace(config, settings=replace(config.settings, seed=seed))
    max_rounds = _max_rounds(max_trees, forest.num_outputs, forest.num_rounds)
    return Booster._of(_learn_batch(config, data, forest, rounds, max_rounds), params)


def _max_rounds(max_trees: int | None, num_outputs: int, present: int) -> int:
    if max_trees is None:
        return max(_DEFAULT_MAX_ROUNDS, present)
    if whole_number(max_trees, "max_trees") < num_outputs:
        raise ValueError(
            f"max_trees is {max_trees}, but one round has {num_outputs} tree(s). Raise it."
        )
    return int(max_trees) // num_outputs


def _learn_batch(
    config: TrainConfig, data: Dataset, forest: Forest, rounds: int, max_rounds: int
) -> Forest:
    data = without_weightless_rows(data)
    rounds = min(rounds, max(max_rounds - forest.num_rounds, int(_TURNOVER * max_rounds), 1))
    forest = _drop_weakest(forest, max_rounds - rounds)
    with ThreadPool(config.settings.thread_count) as pool:
        forest = _revive_outputs(config, data, forest, pool)
        shares = iter(_rehearse(config, data, forest, rounds, pool))
        return _update(config, data, forest, rounds, lambda *_: next(shares, _LEAST_SHARE), pool)


def _revive_outputs(config: TrainConfig, data: Dataset, forest: Forest, pool: ThreadPool) -> Forest:
    """Move a class that was all but ruled out, and now occurs, to where it has hessians again."""
    if not set(forest.link) <= {"softmax", "logit"}:
        return forest
    raw = current_scores(forest, forest.encode(data._table), data.get_init_score(), pool)
    probe, shift = SlopeProbe(config, data, forest, pool), np.zeros(len(raw))
    for _ in range(100):
        grad, hess = (each.sum(axis=1) for each in probe.at(raw + shift[:, None]))
        chances = apply_link(forest.link, raw + shift[:, None])
        expected = (chances * (1 - chances)).sum(axis=1)
        with np.errstate(all="ignore"):  # |G|/H is about the cases seen over those expected
            factor = np.minimum(np.abs(grad / hess) / _MOST_SURPRISE, 1 / expected)
            excess = np.nan_to_num(np.log(factor)).clip(0, 20)
        if excess.max() < 1:
            break
        shift -= np.sign(grad) * excess / 2  # half, since a rival class may move the other way
    return replace(forest, intercept=forest.intercept + shift)


def _drop_weakest(forest: Forest, keep: int) -> Forest:
    """Keep the rounds whose values vary most. The others' means go to the intercept."""
    if forest.num_rounds <= keep:
        return forest
    moments = np.array([_mean_and_variance(tree) for tree in forest.trees])
    means, variances = moments.T.reshape(2, forest.num_rounds, forest.num_outputs)
    typical = np.maximum(variances.mean(axis=0), np.finfo(float).tiny)  # outputs differ in units
    order = np.argsort(-(variances / typical).sum(axis=1), kind="stable")
    trees = [forest.trees[t] for r in np.sort(order[:keep]) for t in forest.tree_range(r, 1)]
    return replace(forest, trees=trees, intercept=forest.intercept + means[order[keep:]].sum(0))


def _mean_and_variance(tree: Tree) -> tuple[float, float]:
    leaves = tree.nodes[tree.nodes["left"] == LEAF]
    shares = np.maximum(leaves["count"], 1) / np.maximum(leaves["count"], 1).sum()
    mean = shares @ leaves["value"]
    return mean, shares @ (leaves["value"] - mean) ** 2


def _rehearse(
    config: TrainConfig, data: Dataset, forest: Forest, rounds: int, pool: ThreadPool
) -> list[float]:
    """Return the shares that held-out rows confirm, or none if the batch is too small to tell."""
    sizes = data.get_group()
    if data.num_data() < _FEWEST_ROWS_TO_REHEARSE or (sizes is not None and len(sizes) < _PARTS):
        return []
    part, test = map(
        data.subset, make_folds(data, None, _PARTS, None, True, config.settings.seed)[0]
    )
    probe, shares = SlopeProbe(config, test, forest, pool), []

    def judge(before: Forest, after: Forest) -> float:
        table, offset = after.encode(test._table), test.get_init_score()
        start, end = (current_scores(each, table, offset, pool) for each in (before, after))
        low, high = _LEAST_SHARE, 1.0
        for _ in range(8):
            middle = (low + high) / 2
            is_falling = probe.slope(start + middle * (end - start), end - start) < 0
            low, high = (middle, high) if is_falling else (low, middle)
        shares.append(low)
        return low

    _update(config, part, forest, rounds, judge, pool)
    return shares


def _update(
    config: TrainConfig, data: Dataset, forest: Forest, rounds: int, judge: _Judge, pool: ThreadPool
) -> Forest:
    forest, moved = _move_leaves(config, data, forest, pool)
    share, pairs = judge(forest, moved), zip(forest.trees, moved.trees, strict=True)
    trees = [
        a.with_values((1 - share) * a.nodes["value"] + share * b.nodes["value"]) for a, b in pairs
    ]

    trainer = Trainer(config, data, replace(forest, trees=trees), pool)
    for _ in range(rounds):
        trainer.boost()
    grown = trainer.forest
    share = judge(replace(grown, trees=trees), grown)
    return replace(grown, trees=trees + [tree.scaled(share) for tree in grown.trees[len(trees) :]])


def _move_leaves(
    config: TrainConfig, data: Dataset, forest: Forest, pool: ThreadPool
) -> tuple[Forest, Forest]:
    """Return the forest with the batch's levels, before and after each tree takes one more step."""
    start = start_for(config, data, forest, pool)
    schema, encoder, table, _ = prepare_columns(config, data, start, forest, pool)
    forest, settings = replace(forest, schema=schema, encoder=encoder), config.settings

    def step(tree: Tree, steps: Array, counts: Array) -> tuple[Array, Array]:
        trust = counts / (counts + max(1, settings.min_data_in_leaf))
        change = settings.learning_rate * trust * steps
        return tree.nodes["value"] + change, change

    raw = current_scores(forest, table, data.get_init_score(), pool)
    fitter = LeafFitter(config, data, start, raw, pool)
    return forest, replace(
        forest, trees=fitter.revise(forest, read_values(table, forest.columns), step)
    )
