"""A model in training: its trainer, its validation sets and its history.

`train`, `cv`, `bj.dask.train` and `Booster.update` all work through a `TrainingSession`.
"""

from collections.abc import Callable, Mapping
from typing import Any

from boostjit._errors import InputError
from boostjit._parallel import ThreadPool
from boostjit._warn import warn
from boostjit.boosting.model import ModelState
from boostjit.boosting.overrides import override_params
from boostjit.config import parse_changes, parse_config
from boostjit.conformal.calibrating import calibrate_out_of_fold
from boostjit.data.dataset import Dataset, contents_of, require_dataset
from boostjit.data.training_data import TrainingData
from boostjit.forest.forest import Forest
from boostjit.formats.native import ModelMetadata
from boostjit.gbdt.evaluation import Evaluator, Result, collect_metrics
from boostjit.gbdt.trainer import RoundTrainer, SavedScores, Trainer
from boostjit.objectives.optional_columns import warn_of_unread_columns
from boostjit.params import merge_params
from boostjit.preset.budget import TimeBudget
from boostjit.preset.plan import Plan, make_plan, make_trainer
from boostjit.progress.report import Progress


class TrainingSession:
    """Everything that is needed to add rounds to a model.

    A model from a file, or one whose training has finished, has a session without a trainer.
    """

    def __init__(self, state: ModelState, trainer: RoundTrainer | None = None) -> None:
        self.state = state
        self.trainer = trainer
        self.valid_sets: dict[str, Dataset] = {}
        self.train_set_name: str | None = None  # if the training set is among the validation sets
        self.plan: Plan | None = None  # what the preset chose
        self.budget = TimeBudget(None)
        # How `advance` gets a round's results. It reads one trainer's scores, and ends with it.
        self.evaluate_round: Callable[[], list[Result]] | None = None
        # Once a model has been rolled back, `update` saves the scores for the next rollback.
        self._expects_rollback = False
        self._scores_before_update: SavedScores | None = None
        self._is_edited = False  # whether the trainer's scores are those of an earlier forest

    @classmethod
    def for_trainer(
        cls, trainer: RoundTrainer, params: dict[str, Any], init_state: ModelState | None
    ) -> "TrainingSession":
        """Return a session for the model of `trainer`, which continues `init_state`, if any."""
        metadata = ModelMetadata(params)
        if init_state is not None:
            _warn_if_objective_is_forgotten(params, trainer.forest, init_state.forest)
            metadata.history = init_state.history_until(trainer.forest.num_rounds)
        return cls(ModelState(trainer.forest, metadata), trainer)

    @classmethod
    def start(
        cls,
        params: Mapping[str, Any] | None,
        train_set: Dataset,
        *,
        fobj: Any = None,
        init_state: ModelState | None = None,
        num_boost_round: int | None = None,
        plan: Plan | None = None,
        fobj_may_follow: bool = False,
        pool: ThreadPool | None = None,
        budget: TimeBudget | None = None,
    ) -> "TrainingSession":
        """Prepare training on this machine. A preset follows another fold's `plan`, if given.

        With `fobj_may_follow`, a custom objective's function may be left to `update`.
        `pool` has the threads to train on, unless there is a preset. `budget` is one that several
        trainings share.
        """
        require_dataset(train_set, "train_set")
        init_forest = None if init_state is None else init_state.select_rounds()
        params = merge_params(contents_of(train_set).params, params)
        config = parse_config(params, fobj, fobj_may_follow=fobj_may_follow)
        row_values = contents_of(train_set).row_values
        has_offset = row_values.init_score is not None
        warn_of_unread_columns(
            config.objective, row_values.extra, has_offset=has_offset, has_labels=True
        )
        budget = budget or TimeBudget(config.settings.time_budget)
        if config.settings.preset or plan is not None:
            plan = make_plan(config, params, train_set, init_forest, num_boost_round, budget, plan)

        if plan is None:
            trainer: RoundTrainer = Trainer(config, train_set, init_forest, pool)
        else:
            trainer = make_trainer(plan, config, train_set)
            params = merge_params(plan.params, params)
        session = cls.for_trainer(trainer, merge_params(params, {"objective": fobj}), init_state)
        session.plan = plan
        session.budget = budget
        return session

    def require_trainer(self) -> RoundTrainer:
        if self.trainer is None:
            raise InputError(
                "This model no longer holds its training data. Train with "
                "keep_training_booster=True, or continue with bj.train(..., init_model=model)."
            )
        if self._is_edited:
            self._set_trainer(_trainer_like(self.trainer, self.state.forest))
        return self.trainer

    def edit_forest(self, forest: Forest) -> None:
        """Replace the model. The scores follow when they are next needed, after any more edits."""
        self._set_trainer(self.trainer)
        self.state.forest = forest
        self._is_edited = self.trainer is not None

    def next_rounds(self, num_boost_round: int | None) -> range:
        """Return the iterations that a run of training adds."""
        first = self.state.forest.num_rounds
        return range(first, first + self.require_trainer().config.count_rounds(num_boost_round))

    def validate_on(self, valid_sets: dict[str, Dataset], feval: Any) -> None:
        """Have `advance` evaluate the configured metrics and `feval` on these sets."""
        self.valid_sets = valid_sets
        self.evaluate_round = self._make_evaluator(valid_sets, feval).evaluate

    def advance(self) -> list[Result]:
        """Add a round, evaluate it, and record the results in the history."""
        trainer = self.trainer
        evaluate_round = self.evaluate_round
        if trainer is None or evaluate_round is None:
            raise InputError(
                "A callback replaced or rolled back the model during training. For that, write "
                "your own loop around Booster.update."
            )
        # A LightGBM-style objective reads the Dataset itself, so it does see changes.
        if trainer.is_stale and not trainer.config.objective.is_lightgbm_style:
            warn(
                "The training set was changed during training, which this run doesn't see. For "
                "that, write your own loop around Booster.update."
            )
        self._scores_before_update = None
        trainer.boost()
        results = evaluate_round()
        row = {f"{each.dataset_name} {each.metric_name}": each.metric_value for each in results}
        self.state.metadata.history[self.state.forest.num_rounds] = row
        return results

    def drop_rounds_after(self, num_rounds: int) -> None:
        """Cut the model and its history back. Training can't continue from there."""
        self.state.forest.rewind(num_rounds)
        self.state.metadata.history = self.state.history_until(num_rounds)

    def restore_best_round(self, num_rounds: int) -> None:
        """Undo what DART's later rounds did to the first ones, which means dropping them."""
        if self.state.forest.rescaling_log is not None:
            self.state.forest = self.state.forest.as_of_round(num_rounds)

    def finish(self, results: list[Any], *, keep_training: bool = False) -> None:
        """Store `results` as `best_score`.

        Without `keep_training`, also free the data and drop the rounds after the best one.
        """
        for dataset_name, metric_name, value, *_ in results:
            self.state.metadata.best_score.setdefault(dataset_name, {})[metric_name] = value
        self._conformalize()
        if not keep_training:
            self.release()
            self.state.forest = self.state.select_rounds()
        elif self.trainer is not None and self.trainer.forest is not self.state.forest:
            self._set_trainer(_trainer_like(self.trainer, self.state.forest))

    def _conformalize(self) -> None:
        """Store the errors of the out-of-fold scores that the preset has for a distribution."""
        if self.trainer is None or self.plan is None or self.plan.out_of_fold is None:
            return
        targets = TrainingData(self.trainer.dataset).targets
        objective = self.trainer.config.objective
        self.state.set_calibration(calibrate_out_of_fold(objective, self.plan.out_of_fold, targets))

    def release(self) -> None:
        """Free the training data and the buffers."""
        self._set_trainer(None)
        self.valid_sets = {}
        self.plan = None

    def update(self, train_set: Dataset | None, fobj: Any) -> None:
        """Add a round. A new trainer takes over if the data or the objective has changed."""
        trainer = self.require_trainer() if self._is_edited else self.trainer
        dataset = train_set or self.require_trainer().dataset
        params = override_params(self.state.metadata.params, {"objective": fobj})
        if trainer is None or not _can_continue(trainer, dataset, fobj):
            config = trainer.config if trainer and fobj is None else parse_config(params)
            forest = self.state.forest
            if forest.trees:
                trainer = Trainer(config, dataset, forest, saved=self._save_scores())
            else:
                trainer = Trainer(config, dataset)
            self._set_trainer(trainer)
            self._record_params(params)  # so that `refit` uses `fobj` too
        saved = self._save_scores() if self._expects_rollback else None
        self._scores_before_update = None  # in case the round fails
        with Progress(params), trainer.pool:
            trainer.boost()
        self._scores_before_update = saved
        self.state.metadata.best_iteration = 0

    def rollback(self) -> None:
        """Remove the last round."""
        forest = self.state.forest.as_of_round(self.state.forest.num_rounds - 1)
        if self.trainer is None:
            self.state.forest = forest
        else:  # Subtracting trees would leave rounding errors, so scores are restored or predicted.
            self._set_trainer(_trainer_like(self.trainer, forest, self._scores_before_update))
            self._expects_rollback = True
        metadata = self.state.metadata
        metadata.history = self.state.history_until(forest.num_rounds)
        if not 0 < metadata.best_iteration <= forest.num_rounds:
            metadata.best_iteration = 0
            metadata.best_score = {}
        if metadata.calibration:
            metadata.calibration = metadata.calibration.after_cut_to(forest.num_rounds)

    def reset_parameter(self, params: Mapping[str, Any]) -> None:
        """Change parameters for the rounds to come."""
        trainer = self.require_trainer()
        changes, merged = parse_changes(trainer.config, self.state.metadata.params, params)
        trainer.reset(changes)
        self._record_params(merged)

    def evaluate(self, sets: dict[str, Dataset], feval: Any) -> list[Result]:
        """Evaluate the configured metrics and `feval` on any sets, once."""
        with self.require_trainer().pool:
            return self._make_evaluator(sets, feval).evaluate()

    def _make_evaluator(self, sets: dict[str, Dataset], feval: Any) -> Evaluator:
        trainer = self.require_trainer()
        return Evaluator(trainer, sets, collect_metrics(trainer.config, feval))

    def _record_params(self, params: dict[str, Any]) -> None:
        """Replace the model's parameters. That is done in place, since callbacks see the dict."""
        self.state.metadata.params.clear()
        self.state.metadata.params.update(params)

    def _save_scores(self) -> SavedScores | None:
        return self.trainer.save_scores() if isinstance(self.trainer, Trainer) else None

    def _set_trainer(self, trainer: RoundTrainer | None) -> None:
        self._scores_before_update = None
        self._is_edited = False
        self.trainer = trainer
        self.evaluate_round = None
        if trainer is not None:
            self.state.forest = trainer.forest


def _warn_if_objective_is_forgotten(
    params: Mapping[str, Any], forest: Forest, init_forest: Forest
) -> None:
    """Warn if continued training falls back on the default objective, and had another."""
    is_default = params.get("objective") is None
    if is_default and init_forest.trees and init_forest.objective_name != forest.objective_name:
        warn(
            f"`init_model` was trained with `{init_forest.objective_name}`, but no objective is "
            f"given, so the new rounds use `{forest.objective_name}`. Pass the objective again."
        )


def _trainer_like(
    trainer: RoundTrainer, forest: Forest, saved: SavedScores | None = None
) -> Trainer:
    """Return a new trainer with the same parameters and data, which continues from `forest`."""
    return Trainer(trainer.config, trainer.dataset, forest, saved=saved)


def _can_continue(trainer: RoundTrainer, dataset: Dataset, fobj: Any) -> bool:
    """Tell whether the next round can build on this trainer's scores and objective."""
    if trainer.dataset is not dataset or trainer.is_stale:
        return False
    return fobj is None or bool(fobj == trainer.config.objective.source)
