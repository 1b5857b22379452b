"""The preset's search for the settings that shape its trees."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.schema import Schema
from boostjit.data.training_data import TrainingData
from boostjit.encoding.training import prepare_encoding
from boostjit.forest.forest import Forest
from boostjit.objectives.binding import bind_objective
from boostjit.params import MAIN_NAMES, Settings, change_settings
from boostjit.preset.budget import TimeBudget
from boostjit.preset.folds import NUM_FOLDS
from boostjit.preset.holdout import Outcome

ENCODING = {"categorical_encoding": "auto"}
LEAF_COUNTS = (6, 24, 96, 255)
_MIN_ROWS_PER_LEAF = 30  # on average, for larger trees to be worth trying
LARGE_LEAF_ROWS = 40
LARGE_DATA_ROWS = 100_000
_MIN_CLASSES_FOR_SMALL_SETS = 4

SEARCH_LEARNING_RATE = 0.15
MIN_ROWS_TO_SEARCH = 10 * NUM_FOLDS
# An average of slower models, on more rows, overfits later than the search's runs do.
_TOTAL_RATE_FACTOR = 1.3


# Trains with some settings, and returns the best round on held-out rows.
Run = Callable[[Settings], Outcome]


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

    def for_search(self, params: Mapping[str, Any], rate: float = SEARCH_LEARNING_RATE) -> Settings:
        """Do what `apply` does, but with the learning rate of a search."""
        return replace(self.apply(params), learning_rate=rate)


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


def search_leaves(search: "CoordinateSearch", num_rows: int) -> None:
    """Try larger trees, or smaller ones if those don't help."""
    leaves = search.params["num_leaves"]
    if not search.try_values("num_leaves", larger_trees(leaves, num_rows)):
        search.try_values("num_leaves", [n for n in reversed(LEAF_COUNTS) if n < leaves])


def search_regularization(search: "CoordinateSearch", has_classes: bool) -> None:
    """Try more features for each node, and more rows in each leaf."""
    search.try_values("feature_fraction_bynode", [more_features(search.params)])
    if not has_classes:
        search.try_values("min_data_in_leaf", [LARGE_LEAF_ROWS])


def more_features(params: Mapping[str, Any]) -> float:
    return float(min(0.8, round(params["feature_fraction_bynode"] + 0.3, 2)))


def larger_trees(num_leaves: int, num_rows: int) -> list[int]:
    """Return the numbers of leaves above `num_leaves` that are worth trying on so many rows."""
    return [n for n in LEAF_COUNTS if num_leaves < n <= num_rows / _MIN_ROWS_PER_LEAF]


def total_rate_for(search_rounds: float, search_rate: float = SEARCH_LEARNING_RATE) -> float:
    """Return the final rounds × learning rate, if a search was best after so many rounds."""
    return _TOTAL_RATE_FACTOR * search_rounds * search_rate


def total_rate_without_search(num_rows: int) -> float:
    """Return a cautious guess at the final rounds × learning rate."""
    return float(np.clip(math.sqrt(num_rows) / 30, 3.0, 20.0))


def initial_settings(data: TrainingData, columns: Schema, num_classes: int) -> dict[str, Any]:
    """Return where the search starts. `num_classes` is 0 unless each class has an output."""
    has_classes = num_classes > 0
    num_columns = len(columns.features)
    has_categories = any(column.categorical for column in columns.features)
    weight = data.targets.weight
    mean_weight = 1.0 if weight is None else float(weight.mean())
    if data.num_rows < MIN_ROWS_TO_SEARCH:
        num_leaves = LEAF_COUNTS[0]
    elif data.num_rows <= LARGE_DATA_ROWS:
        num_leaves = LEAF_COUNTS[1]
    else:
        num_leaves = LEAF_COUNTS[2]
    return {
        "num_leaves": num_leaves,
        "feature_fraction_bynode": round(min(0.5, max(0.05, 1.1 / math.sqrt(num_columns))), 2),
        "bagging_fraction": 0.8,
        # A class's hessians are soon so small that a penalty would almost stop its trees.
        "lambda_l2": 0.0 if has_classes else mean_weight,
        "min_data_in_leaf": 10 if has_classes else 5,
    } | _settings_for_categories(data.num_rows, num_classes if has_categories else 0)


def _settings_for_categories(num_rows: int, num_classes: int) -> dict[str, Any]:
    """Scale the limits on sets of categories to the size of a class.

    By default a set needs 100 rows, and its gain is damped by hessians worth 40 rows of one of two
    classes. Among many classes, no split could then single out a category that holds one of them.
    """
    if num_classes < _MIN_CLASSES_FOR_SMALL_SETS:
        return {}
    damping = round(max(0.5, 32 / num_classes), 2)
    rows_per_group = int(np.clip(num_rows / num_classes / 10, 5, Settings.min_data_per_group))
    return {"min_data_per_group": rows_per_group, "cat_smooth": damping, "cat_l2": damping}


class CoordinateSearch:
    """Changes one setting at a time, and keeps each change that lowers the held-out loss."""

    def __init__(
        self, run: Run, free: FreeSettings, params: dict[str, Any], budget: TimeBudget
    ) -> None:
        self._run = run
        self._budget = budget
        self._free = free
        self.tried: list[tuple[dict[str, Any], Outcome]] = []
        self.params = params
        self.outcome = self._evaluate(params)

    def try_values(self, name: str, values: list[Any]) -> bool:
        """Try values in order for as long as they help. Return whether any did."""
        has_improved = False
        for value in values if name in self._free else ():
            if not self._budget.may_start(1):
                break
            params = self.params | {name: value}
            outcome = self._evaluate(params)
            if outcome.loss >= self.outcome.loss:
                break
            self.params = params
            self.outcome = outcome
            has_improved = True
        return has_improved

    def _evaluate(self, params: dict[str, Any]) -> Outcome:
        outcome = self._run(self._free.for_search(params))
        self.tried.append((params, outcome))
        return outcome
