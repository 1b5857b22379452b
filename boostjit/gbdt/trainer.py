"""Training one forest on one training set."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.binning.binned import BinnedData, binning_key
from boostjit.data.dataset import Dataset
from boostjit.data.training_data import TrainingData
from boostjit.forest.forest import Forest
from boostjit.gbdt.assembly import LoopAssembler
from boostjit.gbdt.columns import TrainingColumns, prepare_columns
from boostjit.gbdt.feature_values import FeatureValues
from boostjit.gbdt.kinds import as_init_forest
from boostjit.gbdt.monitor import TrainingMonitor
from boostjit.gbdt.scores import ScoreUpdater, predict_scores
from boostjit.objectives.binding import BoundObjective, bind_objective
from boostjit.objectives.links import Link
from boostjit.objectives.optional_columns import optional_column_in_use
from boostjit.params import change_settings
from boostjit.tree.tree import Tree

# Besides those for binning, the settings that `reset` can't change.
_FIXED_SETTINGS = (
    "objective",
    "metric",
    "eval_at",
    "num_class",
    "reg_sqrt",
    "num_threads",
    "categorical_encoding",
    "preset",
)


class RoundTrainer(Protocol):
    """What a training session needs: a `Trainer`, an average of several, or one on a cluster."""

    config: TrainConfig
    forest: Forest

    @property
    def dataset(self) -> Dataset:
        """The training set."""

    @property
    def pool(self) -> ThreadPool:
        """The threads. Callers enter it as a context around their calls."""

    @property
    def is_stale(self) -> bool:
        """Whether a round was interrupted halfway, or the training set has changed."""

    def boost(self) -> None:
        """Add one round to `forest`."""

    def reset(self, params: Mapping[str, Any]) -> None:
        """Change some settings for the rounds to come."""

    def scores_of(self, dataset: Dataset) -> Array:
        """Return the raw scores of all of a Dataset's rows, in an array that is kept up to date."""


class SavedScores(NamedTuple):
    """A trainer's scores after some round, which spare the next trainer from predicting them."""

    scores: ScoreUpdater
    binned: BinnedData  # the rows that they belong to
    init_score: Array | None  # the offset that they include
    monitor: TrainingMonitor | None  # has watched them so far; None if the training set changed


class Trainer:
    """Trains a forest on one Dataset, from scratch or on top of `init_forest`.

    It takes over `saved`, the scores of `init_forest`, unless the rows or their offset changed.
    `adapt` changes the objective that the trees are grown on, as a stage of the preset does.
    """

    def __init__(
        self,
        config: TrainConfig,
        dataset: Dataset,
        init_forest: Forest | None = None,
        pool: ThreadPool | None = None,
        saved: SavedScores | None = None,
        adapt: Callable[[BoundObjective], BoundObjective] | None = None,
    ) -> None:
        self.config = config
        self.dataset = dataset
        self.pool = pool or ThreadPool(config.settings.thread_count)
        self._data = TrainingData(dataset)
        self._is_mid_round = False
        init_score = self._data.targets.init_score
        if init_forest is not None:
            init_forest = as_init_forest(init_forest, config.settings)
        with self.pool:
            objective = bind_to_forest(config, self._data, init_forest, self.pool)
            columns = prepare_columns(config, self._data, objective, init_forest, self.pool)
            self._objective = objective if adapt is None else adapt(objective)
            self._binned = columns.binned
            self.forest = self._make_forest(columns, init_forest)
            monitor = None
            if saved and saved.binned is self._binned and saved.init_score is init_score:
                self._scores = saved.scores
                if saved.monitor and saved.monitor.watches(config.objective):
                    monitor = saved.monitor
            else:
                raw = predict_scores(self.forest, columns.table, init_score, self.pool)
                self._scores = ScoreUpdater(
                    self._data, raw, FeatureValues(columns.table, self.forest.columns)
                )
            self._objective.loss.set_dataset_scores(partial(self.scores_of, dataset))
        self._assembler = LoopAssembler(
            forest=self.forest,
            scores=self._scores,
            objective=self._objective,
            targets=self._data.targets,
            binned=self._binned,
            pool=self.pool,
            is_stage=adapt is not None,
        )
        self._loops = self._assembler.assemble(config.settings, monitor)
        self._trees_ahead: deque[Tree] = deque()  # in the scores, but not yet in the forest
        self._unobserved_until = 0

    @property
    def is_stale(self) -> bool:
        return self._is_mid_round or self._data.has_changed

    def boost(self) -> None:
        """Add one round: a tree for each output."""
        self._is_mid_round = True  # stays set after an error, when the scores hold part of a round
        if self._loops.compiled is not None and not self._trees_ahead:
            max_rounds = self._unobserved_until - self.forest.num_rounds
            self._trees_ahead += self._loops.compiled.run(max_rounds)
        if self._trees_ahead:
            self.forest.trees.append(self._trees_ahead.popleft())
        else:
            self._loops.boost()
        self._is_mid_round = False

    def run_unobserved(self, num_rounds: int) -> None:
        """Promise so many calls of `boost`, between which nothing reads scores or sets anything.

        The scores may then run ahead of the forest, which saves returning to Python every round.
        """
        self._unobserved_until = self.forest.num_rounds + num_rounds

    def scores_of(self, dataset: Dataset) -> Array:
        """Return the raw scores of all of a Dataset's rows, in an array that is kept up to date."""
        return self._scores.track(dataset, self.forest, self._binned, self.pool)

    def add_offset(self, offset: Array) -> None:
        """Add to the training scores an offset, (outputs, rows or 1), that the forest lacks."""
        self._scores.train += offset

    def save_scores(self) -> SavedScores | None:
        """Return a copy of the scores, or None if they hold part of a round."""
        if self._is_mid_round:
            return None
        return SavedScores(
            scores=self._scores.copy(),
            binned=self._binned,
            init_score=self._data.targets.init_score,
            monitor=None if self._data.has_changed else self._loops.loop.monitor,
        )

    def reset(self, params: Mapping[str, Any]) -> None:
        """Change some settings for the rounds to come. If they are refused, nothing changes."""
        old = self.config.settings
        new = change_settings(old, params)
        changes_fixed = any(getattr(new, name) != getattr(old, name) for name in _FIXED_SETTINGS)
        changes_fixed |= (new.boosting == "rf") != (old.boosting == "rf")
        if changes_fixed or binning_key(new) != binning_key(old):
            raise InputError(
                f"Binning, seeds, threads, averaging, the objective and the metrics can't change "
                f"during training, but {dict(params)} would. Use train(..., init_model=) instead."
            )
        if replace(new, learning_rate=old.learning_rate) == old:  # a schedule needs no new buffers
            self._loops.loop.learning_rate = new.learning_rate
        else:
            self._loops = self._assembler.assemble(new, self._loops.loop.monitor)
        self.config = replace(self.config, settings=new)

    def _make_forest(self, columns: TrainingColumns, init_forest: Forest | None) -> Forest:
        is_auto = self.config.settings.leaf_step == "auto"
        forest = Forest(
            schema=columns.schema,
            link=self._objective.link,
            intercept=self._objective.intercept,
            objective_name=str(getattr(self.config.objective.source, "__name__", "custom")),
            uses_offset=self._data.targets.init_score is not None,
            trees=list(init_forest.trees) if init_forest else [],
            encoder=columns.encoder,
            output_names=self.config.objective.output_names,
            support=self.config.objective.support,
            uses_natural_gradient=is_auto and bool(self._objective.traits.quadratic_outputs),
            is_averaged=self.config.settings.boosting == "rf",
            optional_column=optional_column_in_use(self.config.objective, self._data.targets.extra),
        )
        if init_forest and init_forest.rescaling_log:
            forest.rescaling_log = init_forest.rescaling_log.copy()
        return forest


def bind_to_forest(
    config: TrainConfig, data: TrainingData, forest: Forest | None, pool: ThreadPool
) -> BoundObjective:
    """Bind the objective to `data`. If a `forest` is given, keep its intercept and outputs."""
    if forest is None:
        return bind_objective(config.objective, data, config.settings, pool)
    objective = bind_objective(config.objective, data, config.settings, pool, forest.intercept)
    # An identity link may only mean that a LightGBM-style function declared none.
    accepts_any_link = set(forest.link) == {"identity"} or config.objective.link is None
    fits_link = accepts_any_link or objective.link == forest.link
    if ("sqrt" in objective.link) != ("sqrt" in forest.link) and forest.trees:
        raise InputError(
            f"The existing model was trained with reg_sqrt={'sqrt' in forest.link}, so its trees "
            "fit only that. Pass the same value, or train a new model."
        )
    if objective.num_outputs != forest.num_outputs or not fits_link:
        raise InputError(
            f"The existing model has {_describe_outputs(forest.link)}, but this objective has "
            f"{_describe_outputs(objective.link)}. Pass the objective that it was trained with: "
            f"{forest.objective_name}."
        )
    return objective


def _describe_outputs(link: Link) -> str:
    if len(set(link)) > 1:
        return f"{len(link)} outputs with the links {link}"
    return f"{len(link)} output{'s' * (len(link) > 1)} with the link {link[0]!r}"
