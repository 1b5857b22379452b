"""The public `Booster`."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

from boostjit._warn import warn
from boostjit.boosting.model import Model
from boostjit.config import parse_config
from boostjit.data.dataset import Dataset
from boostjit.forest.forest import Forest
from boostjit.formats import native
from boostjit.formats.files import FilePath, read_text
from boostjit.formats.reading import read_model
from boostjit.gbdt.evaluation import Evaluator, Result
from boostjit.gbdt.refit import refit
from boostjit.gbdt.trainer import Trainer
from boostjit.objectives.objective import Objective
from boostjit.params import merge_params
from boostjit.preset.averaging import Learner
from boostjit.preset.plan import Plan, follow_plan, make_plan
from boostjit.progress.report import Progress


class Booster(Model):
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

    def _adopt(self, forest: Forest, metadata: native.ModelMetadata) -> Self:
        self._trainer: Learner | None = None
        self._valid_sets: dict[str, Dataset] = {}
        self._train_data_name: str | None = None
        self._callback_state: dict[int, Any] = {}
        return super()._adopt(forest, metadata)

    @classmethod
    def _of(cls, forest: Forest, params: dict[str, Any]) -> Self:
        return cls.__new__(cls)._adopt(forest, native.ModelMetadata(params))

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
        init_model = as_booster(init_model)
        init_forest = None if init_model is None else init_model._rounds(0, None)
        metadata = native.ModelMetadata(merge_params(train_set._params, params))
        config = parse_config(metadata.params, fobj)
        if config.settings.preset:
            plan = plan or make_plan(config, metadata.params, train_set, init_forest, rounds)
        trainer = follow_plan(plan, config, train_set, init_forest)
        metadata.params = merge_params(plan and plan.params, metadata.params, {"objective": fobj})
        if init_model is not None:
            metadata.history = init_model._history_until(trainer.forest.num_rounds)
        self._adopt(trainer.forest, metadata)._trainer, self._plan = trainer, plan
        return self

    def _advance(self, evaluator: Evaluator) -> list[Result]:
        """Add a round for `train` or `cv`, and score it."""
        self._require_trainer(trainer := evaluator.trainer)
        if not trainer.is_current(trainer.data) and isinstance(trainer.config.objective, Objective):
            warn(
                "The training set was changed during training, which this run doesn't see. For "
                "that, write your own loop around Booster.update."
            )
        trainer.boost()
        return self._record(evaluator.evaluate())

    def _require_trainer(self, trainer: object) -> None:
        if self._trainer is not trainer:
            raise ValueError(
                "A callback replaced or rolled back the model during training. For that, write "
                "your own loop around Booster.update."
            )

    def _record(self, results: list[Result]) -> list[Result]:
        row = {f"{each.dataset_name} {each.metric_name}": each.metric_value for each in results}
        self._history[self.current_iteration()] = row
        return results

    def _finish(self, results: list[Any], keep_training: bool) -> None:
        for name, metric, value, *_ in results:
            self.best_score.setdefault(name, {})[metric] = value
        if not keep_training:
            self._trainer, self._valid_sets, self._forest = None, {}, self._rounds(0, None)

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
        forest = refit(parse_config(params), rows, self._rounds(0, None), decay_rate)
        return Booster._of(forest, params)

    def update(
        self, train_set: Dataset | None = None, fobj: Callable[..., Any] | None = None
    ) -> bool:
        """Add one round, on other data or with another objective if those are given.

        Returns whether none of the round's trees could split.
        """
        trainer = self._trainer
        data = train_set or self._training().data
        params = self.params if fobj is None else merge_params(self.params, {"objective": fobj})
        objective = fobj or (trainer and trainer.config.objective)
        if not (trainer and trainer.is_current(data) and objective == trainer.config.objective):
            config = trainer.config if trainer and fobj is None else parse_config(params)
            trainer = Trainer(config, data, self._forest if self._forest.trees else None)
            self._trainer, self._forest = trainer, trainer.forest
        with Progress(params), trainer.pool:
            trainer.boost()
        self.best_iteration = 0
        return all(tree.num_leaves == 1 for tree in self._forest.trees[-self._forest.num_outputs :])

    def rollback_one_iter(self) -> Self:
        """Remove the last round, and return this model.

        >>> bj.train({}, bj.Dataset(*bj.datasets.load_tips()), 5).rollback_one_iter().num_trees()
        4
        """
        forest, trainer = self._forest, self._trainer
        forest = replace(forest, trees=forest.trees[: -forest.num_outputs])
        if trainer:  # its scores include the round
            trainer = Trainer(trainer.config, trainer.data, forest)
        self._trainer, self._forest = trainer, trainer.forest if trainer else forest
        self._history = self._history_until(forest.num_rounds)
        if not 0 < self.best_iteration <= forest.num_rounds:
            self.best_iteration, self.best_score = 0, {}
        return self

    def model_from_string(self, model_str: str) -> Self:
        """Become the model in this text, as `Booster(model_str=...)` reads it, and return it."""
        return self._adopt(*read_model(model_str))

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

    def _evaluate(self, sets: dict[str, Dataset], feval: Any) -> list[Result]:
        with self._training().pool:
            return Evaluator(self._training(), sets, feval).evaluate()

    def eval(self, data: Dataset, name: str, feval: Any = None) -> list[Result]:
        """Return the same as `eval_train`, for any Dataset."""
        return self._evaluate({name: data}, feval)

    def free_dataset(self) -> Self:
        """Let go of the training state, as `train` does by default, and return this model."""
        self._trainer, self._valid_sets = None, {}
        return self


def as_booster(model: Any, argument: str = "init_model") -> Booster | None:
    """Return the Booster that a path, a fitted estimator or LightGBM's Booster stands for."""
    if isinstance(model, str | os.PathLike):
        return Booster(model_file=model)
    model = getattr(model, "booster_", model)
    if type(model).__module__ == "lightgbm.basic" and hasattr(model, "num_trees"):
        return Booster(model_str=model.model_to_string())
    if not isinstance(model, Booster | None):
        raise TypeError(f"{argument} must be a bj.Booster or the path of a model file.")
    return model
