"""The public `Booster`."""

import contextlib
import os
import pickle
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

import cloudpickle
import pandas as pd

from boostjit._jit import Array, Team
from boostjit.boosting.ensemble import Learner
from boostjit.boosting.evaluation import Evaluator, Result
from boostjit.boosting.preset import Plan, follow_plan, make_plan
from boostjit.boosting.recipe import read_recipe
from boostjit.boosting.refit import refit
from boostjit.boosting.start import offsets
from boostjit.boosting.trainer import Trainer
from boostjit.data.dataset import Dataset
from boostjit.data.table import as_table
from boostjit.data.targets import check_init_score
from boostjit.forest import describe, embedding, outputs
from boostjit.forest.forest import Forest
from boostjit.formats import lightgbm_writer, native
from boostjit.formats.files import FilePath, read_text, write_atomically
from boostjit.formats.reading import read_model
from boostjit.objectives.links import apply_link, by_row
from boostjit.params import count_threads, merge_params, whole_number


class Booster:
    """A model: from `bj.train`, from a file, or to be trained with `update`.

    Methods with `start_iteration` and `num_iteration` use that range of rounds. By default it ends
    at `best_iteration`, if there is one; a `num_iteration` of 0 or less means "to the last round".

    Args:
        params: The parameters for `update`.
        train_set: The data for `update`.
        model_file: A file in boostjit's format or in LightGBM's text format.
        model_str: The text of such a file.

    Attributes:
        params: The parameters that it was trained with.
        best_iteration: The number of rounds that early stopping chose, or else 0.
        best_score: The metrics of that round, or of the last, by validation set and then by name.

    Example:
        >>> X, y = bj.datasets.load_tips()
        >>> model = bj.train({}, bj.Dataset(X, y), 20)
        >>> bj.Booster(model_str=model.model_to_string()).predict(X).shape
        (244,)
    """

    params: dict[str, Any]

    def __init__(
        self,
        params: Mapping[str, Any] | None = None,
        train_set: Dataset | None = None,
        model_file: FilePath | None = None,
        model_str: str | None = None,
    ) -> None:
        if sum(source is not None for source in (train_set, model_file, model_str)) != 1:
            raise TypeError("Give Booster exactly one of train_set=, model_file= and model_str=.")
        if train_set is not None:
            self._start(params, train_set)
        else:
            text = model_str if model_file is None else read_text(model_file)
            self._adopt(*read_model(text or ""))
            self.params = merge_params(self.params, params)

    def _adopt(self, forest: Forest, notes: native.Notes) -> Self:
        self._forest, self.params, self._history = forest, notes.params, notes.history
        self.best_iteration, self.best_score = notes.best_iteration, notes.best_score
        self._trainer: Learner | None = None
        self._valid_sets: dict[str, Dataset] = {}
        self._train_data_name: str | None = None
        self._callback_state: dict[int, Any] = {}
        return self

    def _start(
        self,
        params: Any,
        train_set: Any,
        fobj: Any = None,
        init_model: Any = None,
        rounds: int | None = None,
        plan: Plan | None = None,
    ) -> Self:
        """Get ready for the next round. A preset makes its own `plan`, unless it is given one."""
        if not isinstance(train_set, Dataset):
            raise TypeError(
                f"train_set must be a bj.Dataset(X, y), not {type(train_set).__name__}."
            )
        if isinstance(init_model, str | os.PathLike):
            init_model = Booster(model_file=init_model)
        init_model = getattr(init_model, "booster_", init_model)
        if not isinstance(init_model, Booster | None):
            raise TypeError("init_model must be a bj.Booster or the path of a model file.")
        earlier = None if init_model is None else init_model._rounds(0, None)
        notes = native.Notes(merge_params(train_set._params, params))
        recipe = read_recipe(notes.params, fobj)
        if recipe.settings.preset:
            plan = plan or make_plan(recipe, notes.params, train_set, earlier, rounds)
        trainer = follow_plan(plan, recipe, train_set, earlier)
        notes.params = merge_params(plan and plan.params, notes.params, {"objective": fobj})
        if init_model is not None:
            notes.history = init_model._history_until(trainer.forest.num_rounds)
        self._adopt(trainer.forest, notes)._trainer, self._plan = trainer, plan
        return self

    def _history_until(self, last_round: int) -> dict[int, dict[str, float]]:
        return {number: row for number, row in self._history.items() if number <= last_round}

    def _record(self, results: list[Result]) -> None:
        row = {f"{each.dataset_name} {each.metric_name}": each.metric_value for each in results}
        self._history[self.current_iteration()] = row

    def _finish(self, results: list[Any], keep_training: bool) -> None:
        for name, metric, value, *_ in results:
            self.best_score.setdefault(name, {})[metric] = value
        if not keep_training:
            self._trainer, self._valid_sets, self._forest = None, {}, self._rounds(0, None)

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
        forest, table = self._forest, as_table(data)
        trees = forest.tree_range(*self._range(start_iteration, num_iteration))
        with Team(count_threads(self.params, num_threads)) as team:
            if pred_leaf:
                return outputs.leaves(forest, trees, table, team)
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
                return outputs.contributions(forest, trees, table, start, team)
            raw = outputs.raw_scores(forest, trees, table, start, team)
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
        with Team(count_threads(self.params, None)) as team:
            if dimensions is None:
                return embedding.embed_sparsely(forest, table, team)
            return embedding.embed_densely(forest, table, int(dimensions), team)

    def refit(
        self,
        data: Any,
        label: Any,
        decay_rate: float = 0.9,
        reference: Dataset | None = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        dataset_params: Mapping[str, Any] | None = None,
        free_raw_data: bool = True,
        validate_features: bool = False,
        *,
        extra: Any = None,
        **params: Any,
    ) -> "Booster":
        """Return a new model with the same splits, and leaves moved toward this data.

        Each leaf keeps the share `decay_rate` of its value, or all of it if no row reaches it.
        The other arguments are `Dataset`'s, and then parameters to change. A model from a file
        needs a custom loss again, as `objective=`.

        >>> X, y = bj.datasets.load_tips()
        >>> model = bj.train({}, bj.Dataset(X, y)).refit(X, y + 5, decay_rate=0)
        >>> round(float((model.predict(X) - y).mean()))
        5
        """
        rows = Dataset(
            data, label, reference, weight, group, init_score, feature_name, categorical_feature,
            extra=extra,
        )  # fmt: skip
        params = merge_params(self.params, dataset_params, params)
        forest = refit(read_recipe(params), rows, self._rounds(0, None), decay_rate)
        return Booster.__new__(Booster)._adopt(forest, native.Notes(params))

    def update(
        self, train_set: Dataset | None = None, fobj: Callable[..., Any] | None = None
    ) -> bool:
        """Add one round, on other data or with another objective if those are given.

        Returns whether none of the round's trees could split.
        """
        trainer = self._trainer
        data = train_set or self._training().data
        params = self.params if fobj is None else merge_params(self.params, {"objective": fobj})
        objective = fobj or (trainer and trainer.recipe.objective)
        if not (trainer and trainer.is_current(data) and objective == trainer.recipe.objective):
            recipe = trainer.recipe if trainer and fobj is None else read_recipe(params)
            trainer = Trainer(recipe, data, self._forest if self._forest.trees else None)
            self._trainer, self._forest = trainer, trainer.forest
        with trainer.team:
            trainer.boost()
        self.best_iteration = 0
        return all(tree.num_leaves == 1 for tree in self._forest.trees[-self._forest.num_outputs :])

    def _training(self) -> Learner:
        if self._trainer is None:
            raise ValueError(
                "This model no longer holds its training data. Train with "
                "keep_training_booster=True, or go on with bj.train(..., init_model=model)."
            )
        return self._trainer

    def reset_parameter(self, params: Mapping[str, Any]) -> Self:
        """Change parameters for the rounds to come, and return this model."""
        self._training().reset(params)
        merged = merge_params(self.params, params)
        self.params.clear()  # in place, since callbacks see this dict
        self.params.update(merged)
        return self

    def add_valid(self, data: Dataset, name: str) -> Self:
        """Add a set for `eval_valid`, and return this model."""
        if not isinstance(data, Dataset):
            raise TypeError(f"A validation set must be a bj.Dataset, not {type(data).__name__}.")
        self._valid_sets[name] = data
        return self

    def eval_train(self, feval: Any = None) -> list[Result]:
        """Return `(set, metric, value, higher_is_better)` for each metric on the training set."""
        return self._evaluate({self._train_data_name or "training": self._training().data}, feval)

    def eval_valid(self, feval: Any = None) -> list[Result]:
        """Return the same as `eval_train`, for the validation sets."""
        sets = {n: data for n, data in self._valid_sets.items() if n != self._train_data_name}
        return self._evaluate(sets, feval)

    def eval(self, data: Dataset, name: str, feval: Any = None) -> list[Result]:
        """Return the same as `eval_train`, for any Dataset."""
        return self._evaluate({name: data}, feval)

    def free_dataset(self) -> Self:
        """Let go of the training state, as `train` does by default, and return this model."""
        self._trainer, self._valid_sets = None, {}
        return self

    def _evaluate(self, sets: dict[str, Dataset], feval: Any) -> list[Result]:
        with self._training().team:
            return Evaluator(self._training(), sets, feval).evaluate()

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

    def model_to_string(self, num_iteration: int | None = None, start_iteration: int = 0) -> str:
        """Return the text that `save_model` writes."""
        forest = self._rounds(start_iteration, num_iteration)
        notes = native.Notes(self.params)
        if start_iteration <= 0 and self.best_iteration > forest.num_rounds:
            notes.history = self._history_until(forest.num_rounds)
        elif start_iteration <= 0:
            best = max(0, self.best_iteration)
            notes = native.Notes(self.params, best, self.best_score, self._history)
        return native.write(forest, notes)

    def save_model(
        self, filename: FilePath, num_iteration: int | None = None, start_iteration: int = 0
    ) -> Self:
        """Write the model in boostjit's format, atomically, and return it."""
        write_atomically(filename, self.model_to_string(num_iteration, start_iteration))
        return self

    def to_lightgbm(self, path: FilePath | None = None) -> str:
        """Return the model in LightGBM's text format, and write that to `path` if one is given."""
        text = lightgbm_writer.write(self._rounds(0, None))
        if path is not None:
            write_atomically(path, text)
        return text

    def __getstate__(self) -> dict[str, Any]:
        notes = native.Notes(self.params, 0, self.best_score, self._history)
        state = {"model": native.write(self._forest, notes), "best_iteration": self.best_iteration}
        # A model predicts without its loss, so a loss that can't travel must not hold it back.
        with contextlib.suppress(Exception):
            state["params"] = cloudpickle.dumps(self.params)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        forest, notes = native.read(state["model"])
        with contextlib.suppress(Exception):
            notes.params = pickle.loads(state["params"])
        self._adopt(forest, replace(notes, best_iteration=state["best_iteration"]))

    def _repr_html_(self) -> str:
        from boostjit.display.summaries import booster_html

        return booster_html(self)

    def __repr__(self) -> str:
        return (
            f"<boostjit.Booster: {self._forest.objective_name}, {self.num_trees():,} trees, "
            f"{self.num_feature():,} features>"
        )
