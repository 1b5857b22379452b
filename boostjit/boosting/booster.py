"""The public `Booster`."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self

import pandas as pd

from boostjit._jit import Array, Team
from boostjit.boosting.evaluation import Result
from boostjit.boosting.recipe import read_recipe
from boostjit.boosting.start import offsets
from boostjit.boosting.trainer import Trainer
from boostjit.data.dataset import Dataset
from boostjit.data.table import as_table
from boostjit.data.targets import check_init_score
from boostjit.data.values import read_values
from boostjit.forest.forest import Forest
from boostjit.forest.predict import add_scores
from boostjit.objectives.links import apply_link, by_row
from boostjit.params import MAIN_NAMES, merge_params, parse_settings


class Booster:
    """A trained model, as `bj.train` returns it.

    Attributes:
        params: The parameters that it was trained with.
        best_iteration: The number of rounds that early stopping chose, or else 0.
        best_score: The metrics of that round, or of the last, by validation set and then by name.

    Example:
        >>> X, y = bj.datasets.load_tips()
        >>> model = bj.train({}, bj.Dataset(X, y), 20)
        >>> model.predict(X).shape
        (244,)
    """

    def _adopt(self, forest: Forest, params: dict[str, Any]) -> Self:
        self._forest, self.params = forest, params
        self.best_iteration = 0
        self.best_score: dict[str, dict[str, float]] = {}
        self._history: dict[int, dict[str, float]] = {}
        self._trainer: Trainer | None = None
        self._train_data_name: str | None = None
        self._callback_state: dict[int, Any] = {}
        return self

    @classmethod
    def _begin(
        cls,
        params: Mapping[str, Any] | None,
        train_set: Dataset,
        fobj: Callable[..., Any] | None,
        init_model: Any,
    ) -> Self:
        """Return a model that is ready for its next round."""
        if not isinstance(train_set, Dataset):
            raise TypeError(
                f"train_set must be a bj.Dataset(X, y), not {type(train_set).__name__}."
            )
        params = merge_params(train_set._params, params)
        recipe = read_recipe(params, fobj)
        with Team(recipe.settings.thread_count) as team:
            trainer = Trainer(recipe, train_set, team)
        model = cls.__new__(cls)._adopt(trainer.forest, params)
        model._trainer = trainer
        return model

    def _record(self, results: list[Result]) -> None:
        row = {
            f"{result.dataset_name} {result.metric_name}": result.metric_value for result in results
        }
        self._history[self.current_iteration()] = row

    def _finish(self, results: list[Any], keep_training: bool) -> None:
        for name, metric, value, *_ in results:
            self.best_score.setdefault(name, {})[metric] = value
        if not keep_training:
            self._trainer = None
            if self.best_iteration > 0:
                self._forest = self._forest.slice(0, self.best_iteration)

    @property
    def history(self) -> pd.DataFrame:
        """The metrics of each round, in columns like "valid_0 l2". Rounds count from 1."""
        return pd.DataFrame(
            list(self._history.values()), pd.Index(list(self._history), name="round")
        )

    def current_iteration(self) -> int:
        """Return the number of rounds in the model."""
        return self._forest.num_rounds

    def num_trees(self) -> int:
        """Return the number of trees: rounds times outputs."""
        return len(self._forest.trees)

    def feature_name(self) -> list[str]:
        """Return the features' names."""
        return list(self._forest.schema.names)

    def predict(
        self,
        data: Any,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        raw_score: bool = False,
        *,
        init_score: Any = None,
    ) -> Array:
        """Return predictions, of shape (rows,) or (rows, outputs)."""
        forest, table = self._forest, as_table(data)
        raw = offsets(
            check_init_score(init_score, table.num_rows), forest.num_outputs, table.num_rows
        )
        if forest.uses_offset and init_score is None:
            warnings.warn(
                "The model was trained with init_score, but none is given here, so predictions "
                "lack their offset. Pass predict(..., init_score=...).",
                stacklevel=2,
            )
        trees = forest.tree_range(start_iteration, num_iteration or 0)
        if trees.start == 0:
            raw += forest.intercept[:, None]
        threads = parse_settings(
            {k: v for k, v in self.params.items() if MAIN_NAMES.get(k) == "num_threads"}
        )
        with Team(threads.thread_count) as team:
            add_scores(forest.packed(), trees, read_values(table, forest.schema), raw, team)
        return by_row(raw if raw_score else apply_link(forest.link, raw))
