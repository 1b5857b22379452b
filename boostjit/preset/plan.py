"""`preset="accurate"`: choosing settings and a number of rounds from the data.

A holdout search chooses `num_leaves`, `feature_fraction_bynode`, `min_data_in_leaf` and the *total
rate*: the number of rounds times the learning rate. A few models with a lower learning rate, which
differ in their bins and samples, are then trained on all rows and averaged.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.dataset import Dataset
from boostjit.data.training_data import TrainingData
from boostjit.encoding.training import prepare_encoding
from boostjit.forest.forest import Forest
from boostjit.gbdt.trainer import RoundTrainer, Trainer
from boostjit.objectives.binding import bind_objective
from boostjit.params import MAIN_NAMES, Settings, change_settings
from boostjit.preset.averaging import AveragedTrainer
from boostjit.preset.holdout import NUM_FOLDS, HoldoutSearch, Outcome

_ENCODING = {"categorical_encoding": "auto"}
_LEAF_COUNTS = (6, 24, 96, 255)
_MIN_ROWS_PER_LEAF = 30  # on average, for larger trees to be worth trying
_LARGE_DATA_ROWS = 100_000

_SEARCH_LEARNING_RATE = 0.15
_MIN_ROWS_TO_SEARCH = 10 * NUM_FOLDS
_TOTAL_RATE_WITHOUT_SEARCH = 3.0
# An average of slower models, on more rows, overfits later than the search's runs do.
_TOTAL_RATE_FACTOR = 1.3

_TARGET_ROUNDS = 500  # of one member, with one output
_MAX_ROUNDS = 10_000
_MIN_LEARNING_RATE = 0.025
_MAX_LEARNING_RATE = 0.2
_MAX_CHOSEN_RATE = 0.1  # where the number of rounds is free too
_MEMBER_COUNTS = (4, 2)  # the largest that fits the budget is used, or else 1
_ROW_TREE_BUDGET = 3e8  # rows times trees, over all members


class Plan(NamedTuple):
    """What the preset decided."""

    params: dict[str, Any]  # those that it chose
    members: list[dict[str, Any]]  # how each averaged model differs from those
    rounds: int  # of all members together
    init_forest: Forest | None  # what all members start from; only valid for the plan's own data


class _FreeSettings:
    """The settings that the user left for the preset to choose."""

    def __init__(self, settings: Settings, params: Mapping[str, Any]) -> None:
        self._settings = settings
        self._fixed = {MAIN_NAMES.get(key) for key in params}
        if settings.grow_policy == "levelwise":
            self._fixed.add("num_leaves")
        if settings.data_sample_strategy == "goss" or settings.bags_by_class:
            self._fixed.add("bagging_fraction")
        if self._fixed & {"feature_fraction", "feature_fraction_bylevel"}:
            self._fixed.add("feature_fraction_bynode")

    def __contains__(self, name: str) -> bool:
        return name not in self._fixed

    def select(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Return those of `params` that are free."""
        return {name: value for name, value in params.items() if name in self}

    def apply(self, params: Mapping[str, Any]) -> Settings:
        """Return the user's settings with those of `params` that are free."""
        return change_settings(self._settings, self.select(params))


def make_plan(
    config: TrainConfig,
    params: Mapping[str, Any],
    dataset: Dataset,
    init_forest: Forest | None,
    num_boost_round: int | None,
) -> Plan:
    """Choose what the user's `params` leave open. A given number of rounds means one member."""
    has_given_rounds = num_boost_round is not None or config.settings.num_iterations is not None
    given_rounds = config.count_rounds(num_boost_round) if has_given_rounds else None
    free = _FreeSettings(config.settings, params)
    data = TrainingData(dataset).compacted()
    if init_forest is None:
        init_forest = empty_forest(replace(config, settings=free.apply(_ENCODING)), data)
    num_outputs = init_forest.num_outputs
    chosen, total_rate = _choose_tree_settings(config, free, data, init_forest)

    if given_rounds is not None:
        chosen = _ENCODING | chosen | {"learning_rate": _usable_rate(total_rate / given_rounds)}
        return Plan(free.select(chosen), [{}], given_rounds, init_forest)

    learning_rate = min(_MAX_CHOSEN_RATE, total_rate * math.sqrt(num_outputs) / _TARGET_ROUNDS)
    chosen = _ENCODING | chosen | {"learning_rate": _usable_rate(learning_rate)}
    rounds = min(math.ceil(total_rate / free.apply(chosen).learning_rate), _MAX_ROUNDS)
    row_trees = data.num_rows * rounds * num_outputs
    num_members = next((n for n in _MEMBER_COUNTS if n * row_trees <= _ROW_TREE_BUDGET), 1)
    variations = _vary_members(num_members, data.num_rows, chosen["num_leaves"])
    members = [
        free.select(variation) | {"seed": config.settings.seed + index}
        for index, variation in enumerate(variations)
    ]
    return Plan(free.select(chosen), members, rounds * num_members, init_forest)


def make_trainer(
    plan: Plan, config: TrainConfig, dataset: Dataset, init_forest: Forest | None
) -> RoundTrainer:
    """Return a trainer that carries out a plan."""
    settings = change_settings(config.settings, plan.params | {"num_iterations": plan.rounds})
    config = replace(config, settings=settings)
    init_forest = plan.init_forest or init_forest or empty_forest(config, TrainingData(dataset))
    if len(plan.members) == 1:
        return Trainer(config, dataset, init_forest)
    members = [change_settings(settings, variation) for variation in plan.members]
    return AveragedTrainer(config, members, dataset, init_forest)


def empty_forest(config: TrainConfig, data: TrainingData) -> Forest:
    """Return a forest without trees, which gives all runs the same intercept and columns."""
    with ThreadPool(config.settings.thread_count) as pool:
        objective = bind_objective(config.objective, data, config.settings, pool)
        encoding = prepare_encoding(config, data, objective, None, pool)
    encoder = None if encoding is None else encoding.encoder
    schema = data.find_schema(config.settings, None) if encoder is None else encoder.schema
    return Forest(schema, objective.link, objective.intercept, objective_name="", encoder=encoder)


def _usable_rate(learning_rate: float) -> float:
    """Clip a learning rate to a sensible range, and round it to two digits."""
    clipped = min(max(learning_rate, _MIN_LEARNING_RATE), _MAX_LEARNING_RATE)
    return float(f"{clipped:.2g}")


def _choose_tree_settings(
    config: TrainConfig, free: _FreeSettings, data: TrainingData, init_forest: Forest
) -> tuple[dict[str, Any], float]:
    """Return the settings that shape the trees, and the total rate of the training."""
    has_classes = init_forest.num_outputs > 1 and config.is_classification(data.targets.label)
    initial = _initial_settings(data, len(init_forest.columns.features), has_classes)
    if data.num_rows < _MIN_ROWS_TO_SEARCH:
        return initial | {"num_leaves": _LEAF_COUNTS[0]}, _TOTAL_RATE_WITHOUT_SEARCH

    search = _CoordinateSearch(HoldoutSearch(config, data, init_forest), free, initial)
    position = _LEAF_COUNTS.index(initial["num_leaves"])
    larger = [n for n in _LEAF_COUNTS[position + 1 :] if n * _MIN_ROWS_PER_LEAF <= data.num_rows]
    smaller = list(reversed(_LEAF_COUNTS[:position]))
    if not search.try_values("num_leaves", larger):
        search.try_values("num_leaves", smaller)
    more_features = min(0.8, round(initial["feature_fraction_bynode"] + 0.3, 2))
    search.try_values("feature_fraction_bynode", [more_features])
    if not has_classes:
        search.try_values("min_data_in_leaf", [40])
    return search.params, _TOTAL_RATE_FACTOR * search.outcome.rounds * _SEARCH_LEARNING_RATE


def _initial_settings(data: TrainingData, num_columns: int, has_classes: bool) -> dict[str, Any]:
    weight = data.targets.weight
    mean_weight = 1.0 if weight is None else float(weight.mean())
    return {
        "num_leaves": _LEAF_COUNTS[2] if data.num_rows > _LARGE_DATA_ROWS else _LEAF_COUNTS[1],
        "feature_fraction_bynode": round(min(0.5, max(0.05, 1.1 / math.sqrt(num_columns))), 2),
        "bagging_fraction": 0.8,
        # A class's hessians are soon so small that a penalty would almost stop its trees.
        "lambda_l2": 0.0 if has_classes else mean_weight,
        "min_data_in_leaf": 10 if has_classes else 5,
    }


class _CoordinateSearch:
    """Changes one setting at a time, and keeps each change that lowers the held-out loss."""

    def __init__(self, holdout: HoldoutSearch, free: _FreeSettings, params: dict[str, Any]) -> None:
        self._holdout = holdout
        self._free = free
        self.params = params
        self.outcome = self._evaluate(params)

    def try_values(self, name: str, values: list[Any]) -> bool:
        """Try values in order for as long as they help. Return whether any did."""
        has_improved = False
        for value in values if name in self._free else ():
            params = self.params | {name: value}
            outcome = self._evaluate(params)
            if outcome.loss >= self.outcome.loss:
                break
            self.params = params
            self.outcome = outcome
            has_improved = True
        return has_improved

    def _evaluate(self, params: dict[str, Any]) -> Outcome:
        settings = replace(self._free.apply(params), learning_rate=_SEARCH_LEARNING_RATE)
        return self._holdout.run(settings)


def _vary_members(count: int, num_rows: int, num_leaves: int) -> Iterator[dict[str, Any]]:
    """Yield each member's own settings.

    Their bins get coarser, which puts thresholds in different places and so smooths a model of few
    rows. Every other member has larger trees on a smaller sample.
    """
    fewest_bins = min(max(num_rows / 128, 23), 200)  # about 128 rows in each of the coarsest bins
    for index, max_bin in enumerate(np.geomspace(255, fewest_bins, count)):
        variation: dict[str, Any] = {"max_bin": round(max_bin)}
        if index % 2:
            variation["bagging_fraction"] = 0.6
            variation["num_leaves"] = min(2 * num_leaves, _LEAF_COUNTS[-1])
        yield variation
