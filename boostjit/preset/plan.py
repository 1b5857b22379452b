"""`preset="accurate"`: settings and a number of rounds, chosen from the data.

Pilot runs choose the trees' size and the training's length. A few slower models, which differ in
their bins and samples, are then trained on all rows and averaged.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from boostjit._parallel import ThreadPool
from boostjit.boosting.loop import count_rounds
from boostjit.config import TrainConfig
from boostjit.data.dataset import Dataset
from boostjit.data.folds import is_classification
from boostjit.encoding.training import read_rows
from boostjit.forest.forest import Forest
from boostjit.gbdt.refit import without_weightless_rows
from boostjit.gbdt.trainer import Trainer
from boostjit.objectives.binding import find_start
from boostjit.objectives.bound import naming_the_round
from boostjit.params import MAIN_NAMES, Settings, change_settings
from boostjit.preset.averaging import AveragedTrainer, Learner
from boostjit.preset.holdout import NUM_FOLDS, HoldoutSearch, Outcome

_ENCODING = {"categorical_encoding": "auto"}
_LEAVES = (6, 24, 96, 255)
_ROWS_PER_LEAF = 30  # on average, at least, for larger trees to be worth a try
_PILOT_RATE = 0.15
_FEWEST_ROWS_FOR_PILOT = 10 * NUM_FOLDS
# An average of slower models, on more rows, overfits later than a pilot does.
_STRETCH = 1.3
_ROUNDS = 500  # what a member aims for, with one output
_MAX_ROUNDS = 10_000
_MEMBERS = (4, 2, 1)
_ROW_TREES = 3e8  # rows times trees, up to which members are added


class Plan(NamedTuple):
    params: dict[str, Any]  # those that the preset chose
    members: list[dict[str, Any]]  # how each differs from those
    rounds: int
    start: Forest | None  # what all members go on from, if the data is the plan's own


class _Chooser:
    """Knows which settings are the preset's to choose."""

    def __init__(self, settings: Settings, params: Mapping[str, Any]) -> None:
        self.settings, self.given = settings, {MAIN_NAMES.get(key) for key in params}
        if settings.grow_policy == "levelwise":
            self.given.add("num_leaves")
        if settings.data_sample_strategy == "goss" or settings.bags_by_class:
            self.given.add("bagging_fraction")
        if self.given & {"feature_fraction", "feature_fraction_bylevel"}:
            self.given.add("feature_fraction_bynode")

    def free(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in params.items() if name not in self.given}

    def applied(self, params: Mapping[str, Any]) -> Settings:
        return change_settings(self.settings, self.free(params))


def make_plan(
    config: TrainConfig,
    params: Mapping[str, Any],
    data: Dataset,
    init_forest: Forest | None,
    rounds: int | None,
) -> Plan:
    """With a given number of `rounds`, the plan is for one model."""
    if rounds is not None or config.settings.num_iterations:
        rounds = count_rounds(config.settings, rounds)
    chooser, data = _Chooser(config.settings, params), without_weightless_rows(data)
    init_forest = init_forest or _blank_forest(
        replace(config, settings=chooser.applied(_ENCODING)), data
    )
    num_rows, outputs, label = (
        data.num_data(),
        init_forest.num_outputs,
        data._weighted_targets().label,
    )
    assert label is not None
    has_classes = outputs > 1 and is_classification(config, label)
    chosen = _first_guess(data, len(init_forest.columns.features), has_classes)
    if num_rows < _FEWEST_ROWS_FOR_PILOT:
        chosen, length = chosen | {"num_leaves": _LEAVES[0]}, 3.0
    else:
        chosen, length = _search(
            HoldoutSearch(config, data, init_forest), chooser, chosen, num_rows, has_classes
        )

    # `length` is rounds times the learning rate.
    rate = length / rounds if rounds else min(0.1, length * math.sqrt(outputs) / _ROUNDS)
    chosen = _ENCODING | chosen | {"learning_rate": float(f"{min(max(rate, 0.025), 0.2):.2g}")}
    if rounds:
        return Plan(chooser.free(chosen), [{}], rounds, init_forest)
    rounds = min(math.ceil(length / chooser.applied(chosen).learning_rate), _MAX_ROUNDS)
    count = next(n for n in _MEMBERS if n == 1 or n * num_rows * rounds * outputs <= _ROW_TREES)
    members = [
        chooser.free(own) | {"seed": config.settings.seed + number}
        for number, own in enumerate(_variations(count, num_rows, chosen["num_leaves"]))
    ]
    return Plan(chooser.free(chosen), members, rounds * count, init_forest)


def _blank_forest(config: TrainConfig, data: Dataset) -> Forest:
    """Return a forest without trees, which gives all runs the same start and the same columns."""
    with ThreadPool(config.settings.thread_count) as pool, naming_the_round(0):
        start = find_start(config, data._weighted_targets(), None, pool)
        is_encoded = config.settings.categorical_encoding in ("target", "auto")
        found = read_rows(config, data, start, None, pool) if is_encoded else None
    schema = found[0].schema if found else data._schema(config.settings, None)
    return Forest(schema, start.link, start.intercept, "", encoder=found[0] if found else None)


def _first_guess(data: Dataset, num_columns: int, has_classes: bool) -> dict[str, Any]:
    weight = data.get_weight()
    return {
        "num_leaves": _LEAVES[1 + (data.num_data() > 100_000)],
        "feature_fraction_bynode": round(min(0.5, max(0.05, 1.1 / math.sqrt(num_columns))), 2),
        "bagging_fraction": 0.8,
        # A class's hessians are soon so small that a penalty would all but stop its trees.
        "lambda_l2": 0.0 if has_classes else 1.0 if weight is None else float(weight.mean()),
        "min_data_in_leaf": 10 if has_classes else 5,
    }


def _search(
    pilot: HoldoutSearch,
    chooser: _Chooser,
    chosen: dict[str, Any],
    num_rows: int,
    has_classes: bool,
) -> tuple[dict[str, Any], float]:
    """Change one setting at a time, and keep what helps. Also return how long to train."""
    rate = _PILOT_RATE

    def run(params: dict[str, Any]) -> Outcome:
        return pilot.run(replace(chooser.applied(params), learning_rate=rate))

    best = run(chosen)

    def helps(name: str, value: Any) -> bool:
        nonlocal best, chosen
        if name in chooser.given or (outcome := run(chosen | {name: value})).loss >= best.loss:
            return False
        best, chosen = outcome, chosen | {name: value}
        return True

    first = _LEAVES.index(chosen["num_leaves"])
    larger = [size for size in _LEAVES[first + 1 :] if size * _ROWS_PER_LEAF <= num_rows]
    for sizes in (larger, _LEAVES[first - 1 :: -1]):
        for size in sizes if chosen["num_leaves"] == _LEAVES[first] else ():
            if not helps("num_leaves", size):
                break
    helps("feature_fraction_bynode", min(0.8, round(chosen["feature_fraction_bynode"] + 0.3, 2)))
    if not has_classes:
        helps("min_data_in_leaf", 40)
    return chosen, _STRETCH * best.rounds * rate


def _variations(count: int, num_rows: int, leaves: int) -> Iterator[dict[str, Any]]:
    """Coarse bins put thresholds in different places, which smooths a model of few rows."""
    fewest_bins = min(max(num_rows / 128, 23), 200)
    for number, bins in enumerate(np.geomspace(255, fewest_bins, count)):
        wilder = {"bagging_fraction": 0.6, "num_leaves": min(2 * leaves, _LEAVES[-1])}
        yield {"max_bin": round(bins)} | (wilder if number % 2 else {})


def follow_plan(
    plan: Plan | None, config: TrainConfig, data: Dataset, init_forest: Forest | None
) -> Learner:
    if plan is None:
        return Trainer(config, data, init_forest)
    settings = change_settings(config.settings, plan.params | {"num_iterations": plan.rounds})
    config = replace(config, settings=settings)
    init_forest = plan.start or init_forest or _blank_forest(config, data)
    if len(plan.members) == 1:
        return Trainer(config, data, init_forest)
    return AveragedTrainer(
        config, [change_settings(settings, own) for own in plan.members], data, init_forest
    )
