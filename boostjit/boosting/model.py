"""The half of `Booster` that needs no training state: predicting, describing and saving."""

import contextlib
import pickle
import warnings
from dataclasses import replace
from typing import Any, Self

import cloudpickle
import pandas as pd

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.data.dataset import Dataset
from boostjit.data.table import as_table
from boostjit.data.targets import check_init_score
from boostjit.forest import describe, embedding, outputs
from boostjit.forest.forest import Forest
from boostjit.formats import lightgbm_writer, native
from boostjit.formats.files import FilePath, write_atomically
from boostjit.objectives.binding import offsets
from boostjit.objectives.links import apply_link, by_row
from boostjit.params import count_threads, whole_number
from boostjit.progress.report import Progress


class Model:
    params: dict[str, Any]

    def _adopt(self, forest: Forest, metadata: native.ModelMetadata) -> Self:
        self._forest, self.params, self._history = forest, metadata.params, metadata.history
        self.best_iteration, self.best_score = metadata.best_iteration, metadata.best_score
        return self

    def _history_until(self, last_round: int) -> dict[int, dict[str, float]]:
        return {number: row for number, row in self._history.items() if number <= last_round}

    def _range(self, start: int, count: int | None) -> tuple[int, int]:
        start = whole_number(start, "start_iteration")
        if count is None:
            return start, self.best_iteration if start <= 0 else 0
        return start, whole_number(count, "num_iteration")

    def _rounds(self, start: int, count: int | None) -> Forest:
        return self._forest.slice(*self._range(start, count))

    def predict(
        self,
        data: Any,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        raw_score: bool = False,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        *,
        init_score: Any = None,
        num_threads: int | None = None,
        validate_features: bool = False,
    ) -> Any:
        """Return predictions, of shape (rows,) or (rows, outputs).

        Args:
            data: A table with the model's features; named columns are matched by name.
            raw_score: Return the scores before the link.
            pred_leaf: Return each row's leaf in each tree.
            pred_contrib: Return SHAP values, which add up to the raw score: for each output, a
                column per feature and then the base value.
            init_score: An offset for each row's raw score, as in training.
            num_threads: By default, as many as in training.
            validate_features: Has no effect, since names are always checked.
        """
        if pred_leaf and pred_contrib:
            raise ValueError("Ask for pred_leaf or for pred_contrib, not for both.")
        if isinstance(data, Dataset):
            raise TypeError("predict takes the table itself, not a Dataset.")
        forest = self._forest
        trees = forest.tree_range(*self._range(start_iteration, num_iteration))
        wants_scores = not (pred_leaf or pred_contrib) and init_score is None
        if wants_scores and outputs.is_plain_row(forest, data):
            raw = outputs.raw_scores_of_plain_row(forest, trees, data)
            return by_row(raw if raw_score else apply_link(forest.link, raw))
        table = as_table(data)
        threads = 1 if table.num_rows == 1 else count_threads(self.params, num_threads)
        with Progress(self.params), ThreadPool(threads) as pool:
            if pred_leaf:
                return outputs.leaves(forest, trees, table, pool)
            if init_score is not None:
                init_score = check_init_score(init_score, table.num_rows)
            elif forest.uses_offset:
                warnings.warn(
                    "The model was trained with init_score, but none is given here, so "
                    "predictions lack their offset. Pass predict(..., init_score=...).",
                    stacklevel=2,
                )
            start = offsets(init_score, forest.num_outputs, table.num_rows)
            if trees.start == 0:
                start += forest.intercept[:, None]
            if pred_contrib:
                return outputs.contributions(forest, trees, table, start, pool)
            raw = outputs.raw_scores(forest, trees, table, start, pool)
        return by_row(raw if raw_score else apply_link(forest.link, raw))

    def embed(self, data: Any, dimensions: int | None = None) -> Any:
        """Return the rows as the model sees them: by the leaves that they end in.

        By default that is a CSR matrix with a column for each leaf, and a 1 for each tree. With
        `dimensions` it is an array: a random projection, the same in every call, whose dot
        products estimate the share of trees in which two rows meet.

        >>> X, y = bj.datasets.load_tips()
        >>> model = bj.train({"num_leaves": 4}, bj.Dataset(X, y), 10)
        >>> model.embed(X).shape, model.embed(X, dimensions=16).shape
        ((244, 40), (244, 16))
        """
        if dimensions is not None and whole_number(dimensions, "dimensions") < 1:
            raise ValueError(f"dimensions must be at least 1, not {dimensions}.")
        forest, table = self._rounds(0, None), as_table(data)
        with ThreadPool(count_threads(self.params, None)) as pool:
            if dimensions is None:
                return embedding.embed_sparsely(forest, table, pool)
            return embedding.embed_densely(forest, table, int(dimensions), pool)

    @property
    def history(self) -> pd.DataFrame:
        """The metrics of each round, in columns like "valid_0 l2". Rounds count from 1."""
        rounds = pd.Index(list(self._history), dtype="int64", name="round")
        return pd.DataFrame(list(self._history.values()), rounds)

    def current_iteration(self) -> int:
        """Return the number of rounds in the model."""
        return self._forest.num_rounds

    def num_trees(self) -> int:
        """Return the number of trees: rounds times outputs."""
        return len(self._forest.trees)

    def num_model_per_iteration(self) -> int:
        """Return the number of outputs, each of which gets a tree in every round."""
        return self._forest.num_outputs

    def num_feature(self) -> int:
        """Return the number of features."""
        return len(self._forest.schema.features)

    def feature_name(self) -> list[str]:
        """Return the features' names."""
        return list(self._forest.schema.names)

    def feature_importance(
        self, importance_type: str = "split", iteration: int | None = None
    ) -> Array:
        """Return each feature's number of splits, or with "gain" their total gain."""
        return describe.importance(self._rounds(0, iteration), importance_type)

    def trees_to_dataframe(self) -> pd.DataFrame:
        """Return a row for each node. The first round's values include the intercept."""
        return describe.to_frame(self._rounds(0, None))

    def dump_model(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> dict[str, Any]:
        """Return the trees as nested dicts. The first round's values include the intercept."""
        return describe.dump(self._rounds(start_iteration, num_iteration), importance_type)

    def model_to_string(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> str:
        """Return the text that `save_model` writes."""
        forest = self._rounds(start_iteration, num_iteration)
        metadata = native.ModelMetadata(self.params)
        if start_iteration <= 0 and self.best_iteration > forest.num_rounds:
            metadata.history = self._history_until(forest.num_rounds)
        elif start_iteration <= 0:
            best = max(0, self.best_iteration)
            metadata = native.ModelMetadata(self.params, best, self.best_score, self._history)
        return native.write(forest, metadata)

    def save_model(
        self,
        filename: FilePath,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> Self:
        """Write the model in boostjit's format, atomically, and return it.

        `importance_type` has no effect, since the file holds what both kinds are computed from.
        """
        write_atomically(filename, self.model_to_string(num_iteration, start_iteration))
        return self

    def to_lightgbm(self, path: FilePath | None = None) -> str:
        """Return the model in LightGBM's text format, and write that to `path` if one is given."""
        text = lightgbm_writer.write(self._rounds(0, None))
        if path is not None:
            write_atomically(path, text)
        return text

    def __getstate__(self) -> dict[str, Any]:
        metadata = native.ModelMetadata(self.params, 0, self.best_score, self._history)
        state = {
            "model": native.write(self._forest, metadata),
            "best_iteration": self.best_iteration,
        }
        # A model predicts without its loss, so a loss that can't travel must not hold it back.
        with contextlib.suppress(Exception):
            state["params"] = cloudpickle.dumps(self.params)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        forest, metadata = native.read(state["model"])
        with contextlib.suppress(Exception):
            metadata.params = pickle.loads(state["params"])
        self._adopt(forest, replace(metadata, best_iteration=state["best_iteration"]))

    def _repr_html_(self) -> str:
        from boostjit.display.summaries import booster_html

        return booster_html(self)

    def __repr__(self) -> str:
        return (
            f"<boostjit.Booster: {self._forest.objective_name}, {self.num_trees():,} trees, "
            f"{self.num_feature():,} features>"
        )
