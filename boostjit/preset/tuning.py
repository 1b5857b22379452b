"""The preset's choices for one model: the shape of its trees, its learning rate and its members.

The *total rate* of a training is its number of rounds times its learning rate.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.training_data import TrainingData
from boostjit.encoding.training import prepare_encoding
from boostjit.forest.forest import Forest
from boostjit.objectives.binding import bind_objective
from boostjit.params import MAIN_NAMES, Settings, change_settings
from boostjit.preset.holdout import NUM_FOLDS, Outcome

ENCODING = {"categorical_encoding": "auto"}
LEAF_COUNTS = (6, 24, 96, 255)
_MIN_ROWS_PER_LEAF = 30  # on average, for larger trees to be worth trying
_LARGE_DATA_ROWS = 100_000

SEARCH_LEARNING_RATE = 0.15
_MIN_ROWS_TO_SEARCH = 10 * NUM_FOLDS
_TOTAL_RATE_WITHOUT_SEARCH = 3.0
# An average of slower models, on more rows, overfits later than the search's runs do.
_TOTAL_RATE_FACTOR = 1.3

_TARGET_ROUNDS = 500  # of one member, with one output
_LIGHT_ROUNDS = 200
_MAX_ROUNDS = 10_000
_MIN_LEARNING_RATE = 0.025
MAX_LEARNING_RATE = 0.2
_MAX_CHOSEN_RATE = 0.1  # where the number of rounds is free too
_MEMBER_COUNTS = (4, 2)  # the largest that fits the budget is used, or else 1
_ROW_TREE_BUDGET = 3e8  # rows times trees, over all members


# Trains with some settings, and returns the best round on held-out rows.
Run = Callable[[Settings], Outcome]


class Schedule(NamedTuple):
    """How a model is trained on all rows."""

    params: dict[str, Any]  # those that the preset chose
    members: list[dict[str, Any]]  # how each averaged model differs from those
    rounds: int  # of all members together


class FreeSettings:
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

    def for_search(self, params: Mapping[str, Any]) -> Settings:
        """Do what `apply` does, but with the learning rate of a search."""
        return replace(self.apply(params), learning_rate=SEARCH_LEARNING_RATE)


def empty_forest(config: TrainConfig, data: TrainingData) -> Forest:
    """Return a forest without trees, which gives all runs the same intercept and columns."""
    with ThreadPool(config.settings.thread_count) as pool:
        objective = bind_objective(config.objective, data, config.settings, pool)
        encoding = prepare_encoding(config, data, objective, None, pool)
    encoder = None if encoding is None else encoding.encoder
    schema = data.find_schema(config.settings, None) if encoder is None else encoder.schema
    return Forest(
        schema,
        objective.link,
        objective.intercept,
        objective_name="",
        encoder=encoder,
        support=config.objective.support,
    )


def make_schedule(
    free: FreeSettings, chosen: dict[str, Any], total_rate: float, num_rows: int, num_outputs: int
) -> Schedule:
    """Choose a learning rate, and as many members as are affordable, to reach `total_rate`."""
    learning_rate = min(_MAX_CHOSEN_RATE, total_rate * math.sqrt(num_outputs) / _TARGET_ROUNDS)
    chosen = ENCODING | chosen | {"learning_rate": _usable_rate(learning_rate)}
    settings = free.apply(chosen)
    rounds = min(math.ceil(total_rate / settings.learning_rate), _MAX_ROUNDS)
    row_trees = num_rows * rounds * num_outputs
    num_members = next((n for n in _MEMBER_COUNTS if n * row_trees <= _ROW_TREE_BUDGET), 1)
    variations = _vary_members(num_members, num_rows, chosen["num_leaves"])
    members = [
        free.select(variation) | {"seed": settings.seed + index}
        for index, variation in enumerate(variations)
    ]
    return Schedule(free.select(chosen), members, rounds * num_members)


def make_light_schedule(free: FreeSettings, chosen: dict[str, Any], total_rate: float) -> Schedule:
    """Plan one member and few rounds, for a stage that only refines a model."""
    learning_rate = min(_MAX_CHOSEN_RATE, total_rate / _LIGHT_ROUNDS)
    chosen = ENCODING | chosen | {"learning_rate": _usable_rate(learning_rate)}
    rounds = min(math.ceil(total_rate / free.apply(chosen).learning_rate), _MAX_ROUNDS)
    return Schedule(free.select(chosen), [{}], rounds)


def schedule_for_rounds(
    free: FreeSettings, chosen: dict[str, Any], total_rate: float, rounds: int
) -> Schedule:
    """Choose the learning rate with which one member nears `total_rate` in so many rounds."""
    chosen = ENCODING | chosen | {"learning_rate": _usable_rate(total_rate / rounds)}
    return Schedule(free.select(chosen), [{}], rounds)


def _usable_rate(learning_rate: float) -> float:
    """Clip a learning rate to a sensible range, and round it to two digits."""
    clipped = min(max(learning_rate, _MIN_LEARNING_RATE), MAX_LEARNING_RATE)
    return float(f"{clipped:.2g}")


def choose_tree_settings(
    make_run: Callable[[], Run],
    free: FreeSettings,
    data: TrainingData,
    initial: dict[str, Any],
    has_classes: bool,
) -> tuple[dict[str, Any], float]:
    """Return the settings that shape the trees, and the total rate of the training."""
    if data.num_rows < _MIN_ROWS_TO_SEARCH:
        return initial | {"num_leaves": LEAF_COUNTS[0]}, _TOTAL_RATE_WITHOUT_SEARCH

    search = CoordinateSearch(make_run(), free, initial)
    position = LEAF_COUNTS.index(initial["num_leaves"])
    if not search.try_values("num_leaves", larger_trees(initial["num_leaves"], data.num_rows)):
        search.try_values("num_leaves", list(reversed(LEAF_COUNTS[:position])))
    more_features = min(0.8, round(initial["feature_fraction_bynode"] + 0.3, 2))
    search.try_values("feature_fraction_bynode", [more_features])
    if not has_classes:
        search.try_values("min_data_in_leaf", [40])
    return search.params, total_rate_for(search.outcome.rounds)


def larger_trees(num_leaves: int, num_rows: int) -> list[int]:
    """Return the numbers of leaves above `num_leaves` that are worth trying on so many rows."""
    return [n for n in LEAF_COUNTS if num_leaves < n <= num_rows / _MIN_ROWS_PER_LEAF]


def total_rate_for(search_rounds: float) -> float:
    """Return the total rate of the final training, if a search was best after so many rounds."""
    return _TOTAL_RATE_FACTOR * search_rounds * SEARCH_LEARNING_RATE


def initial_settings(data: TrainingData, num_columns: int, has_classes: bool) -> dict[str, Any]:
    weight = data.targets.weight
    mean_weight = 1.0 if weight is None else float(weight.mean())
    return {
        "num_leaves": LEAF_COUNTS[2] if data.num_rows > _LARGE_DATA_ROWS else LEAF_COUNTS[1],
        "feature_fraction_bynode": round(min(0.5, max(0.05, 1.1 / math.sqrt(num_columns))), 2),
        "bagging_fraction": 0.8,
        # A class's hessians are soon so small that a penalty would almost stop its trees.
        "lambda_l2": 0.0 if has_classes else mean_weight,
        "min_data_in_leaf": 10 if has_classes else 5,
    }


class CoordinateSearch:
    """Changes one setting at a time, and keeps each change that lowers the held-out loss."""

    def __init__(self, run: Run, free: FreeSettings, params: dict[str, Any]) -> None:
        self._run = run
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
        return self._run(self._free.for_search(params))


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
            variation["num_leaves"] = min(2 * num_leaves, LEAF_COUNTS[-1])
        yield variation
