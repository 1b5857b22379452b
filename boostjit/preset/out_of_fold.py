"""Cross-validating some of a distribution's outputs, with the others at their out-of-fold values.

A model's errors on its own training rows are too small, so a scale that is fitted to them is
overconfident. Here each output only ever sees values of the others that were predicted without the
row's label.
"""

import math
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.dataset import Dataset
from boostjit.data.folds import Fold
from boostjit.forest.forest import Forest
from boostjit.gbdt.scores import predict_dataset
from boostjit.gbdt.trainer import Trainer, bind_to_forest
from boostjit.objectives.binding import BoundObjective
from boostjit.objectives.bound import LossError
from boostjit.objectives.constants import ConstantSearch
from boostjit.objectives.losses import RowLoss
from boostjit.preset.averaging import pool_for_trainers
from boostjit.preset.folds import Folds
from boostjit.preset.holdout import PATIENCE, RunSpec
from boostjit.preset.stage_loss import NEGLIGIBLE_SHARE, StageLoss
from boostjit.progress.report import Progress

# The loss is evaluated after each of the first rounds, and then whenever they grow by this share.
_CHECK_GROWTH = 0.2
_MAX_ROUNDS_PER_CHECK = 10
_MIN_PATIENCE = 8
_FINAL_SWEEPS = 5
# A run goes on only while the mean loss falls by this many nats, or this share of its fall so far.
_MIN_GAIN = 5e-4
_MIN_RELATIVE_GAIN = 0.01


class ShiftPath(NamedTuple):
    """What is added to each output on all rows, as a stage goes on."""

    rounds: list[int]  # those after which the shifts were estimated, from 0
    shifts: list[Array]  # (outputs,) each

    def at(self, progress: float) -> Array:
        """Return the shifts after a share of the rounds, from 0 to 1."""
        point = progress * self.rounds[-1]
        return np.array([np.interp(point, self.rounds, each) for each in np.transpose(self.shifts)])


class Trial(NamedTuple):
    """The best round of one cross-validated run."""

    stage_loss: StageLoss
    loss: float  # the mean over the held-out rows
    path: ShiftPath
    # For each fold that ran, what its new trees add on all rows: (its outputs, rows).
    added: list[Array]

    @property
    def rounds(self) -> int:
        return self.path.rounds[-1]


class _FoldRun:
    """One fold's trainer, started from the current scores."""

    def __init__(self, trainer: Trainer, fold: Fold, test: Dataset, outputs: list[int]) -> None:
        self.trainer = trainer
        self._fold = fold
        self._test = test
        self._outputs = outputs
        self._start = self._scores()

    def advance(self, num_rounds: int) -> Array:
        """Train on, and return what all new trees add, of shape (its outputs, rows)."""
        for _ in range(num_rounds):
            self.trainer.boost()
        return np.asarray(self._scores() - self._start)

    def _scores(self) -> Array:
        train, test = self._fold
        scores = np.empty((len(self._outputs), len(train) + len(test)))
        scores[:, train] = self.trainer.scores_of(self.trainer.dataset)[self._outputs]
        scores[:, test] = self.trainer.scores_of(self._test)[self._outputs]
        return scores


class OutOfFold:
    """The out-of-fold raw scores of data that has no zero-weight rows, as stages are accepted.

    A row's scores are the sum of those of `init_forest`, of `from_trees` and of `shifts`.
    """

    def __init__(self, folds: Folds) -> None:
        config = folds.config
        self._folds = folds
        self._fold_rows = folds.rows
        with ThreadPool(config.settings.thread_count) as pool:
            self.objective = bind_to_forest(config, folds.data, folds.init_forest, pool)
            self._base = predict_dataset(folds.init_forest, folds.data.dataset, pool)
        self.from_trees = np.zeros_like(self._base)  # (outputs, rows); replaced, never edited
        self.shifts = np.zeros(len(self._base))  # (outputs,)
        # A fold's own trees, on its training rows too. A later stage continues from those.
        self._by_fold = [np.zeros_like(self._base) for _ in self._fold_rows]

    @property
    def scores(self) -> Array:
        """The raw scores, of shape (outputs, rows)."""
        return np.asarray(self._base + self.from_trees + self.shifts[:, None])

    def run(self, stage_loss: StageLoss, spec: RunSpec, max_rounds: int, num_folds: int) -> Trial:
        """Boost some outputs until the held-out loss stops falling, and return its lowest point.

        Meanwhile the other outputs are shifted to suit the held-out rows.
        """
        config = replace(self._folds.config, settings=spec.settings, derived=spec.derived)
        forests = self._folds.forests(num_folds, with_derived=bool(spec.derived))
        budget = self._folds.budget
        held_out = _HeldOutRows(stage_loss, self.objective, self._fold_rows[:num_folds])
        start = (self._base + self.from_trees)[:, held_out.rows]
        path = ShiftPath([0], [self.shifts])
        best = Trial(stage_loss, math.inf, path, [])
        stopping = _Stopping(held_out.mean_loss(start, self.shifts), max_rounds)
        with Progress() as progress, pool_for_trainers(config, num_folds) as pool:
            began = monotonic()
            runs = [
                self._start_fold(k, config, forests[k], stage_loss, pool.inner_pools[k])
                for k in range(num_folds)
            ]
            budget.setup_seconds = (monotonic() - began) / num_folds
            while count := stopping.rounds_to_next_check(path.rounds[-1]):
                progress.show_activity("Fitting the distribution in stages")
                began = monotonic()
                added = pool.map(partial(_FoldRun.advance, num_rounds=count), runs)
                budget.record_rounds(count * num_folds, monotonic() - began)
                scores = self.held_out_scores(stage_loss, added)
                shifts, loss = held_out.fit_shifts(scores, path.shifts[-1])
                for run in runs:
                    run.trainer.add_offset((shifts - path.shifts[-1])[:, None])
                path = ShiftPath([*path.rounds, path.rounds[-1] + count], [*path.shifts, shifts])
                stopping.record(path.rounds[-1], loss)
                if loss < best.loss or not best.added:
                    best = Trial(stage_loss, loss, path, added)
                if budget.search_is_over:
                    break
        return best

    def average(self, best: Trial, others: list[Trial]) -> Trial:
        """Return a trial of all folds, averaged fold by fold with other trials if that helps."""
        added = [
            np.mean([each.added[k] for each in (best, *others) if k < len(each.added)], axis=0)
            for k in range(len(self._fold_rows))
        ]
        averaged = best._replace(added=added)
        held_out = _HeldOutRows(best.stage_loss, self.objective, self._fold_rows)
        scores = self.held_out_scores(best.stage_loss, added)
        shifts, loss = held_out.fit_shifts(scores, best.path.shifts[-1])
        path = ShiftPath(best.path.rounds, [*best.path.shifts[:-1], shifts])
        return averaged._replace(loss=loss, path=path) if loss < best.loss else best

    def is_significant(self, trial: Trial) -> bool:
        """Tell whether a trial of all folds lowers the loss by more than one standard error."""
        after = self._base + self._from_trees_after(trial) + trial.path.shifts[-1][:, None]
        loss = trial.stage_loss.contaminate(self.objective)
        weight = loss.targets.weight_or_ones()
        with np.errstate(all="ignore"):
            gains = weight * (_losses(loss, self.scores) - _losses(loss, after))
            return bool(gains.mean() > gains.std() / math.sqrt(len(gains)))

    def accept(self, trial: Trial) -> None:
        """Add the trees and the shifts of a trial of all folds."""
        self.from_trees = self._from_trees_after(trial)
        self.shifts = trial.path.shifts[-1]
        for scores, added in zip(self._by_fold, trial.added, strict=True):
            scores[trial.stage_loss.moved_outputs] += added

    def refit_shifts(self, fixed: tuple[int, ...], outlier_share: float) -> None:
        """Refit the shifts of all but the `fixed` outputs, allowing for outliers if that helps.

        Allowing for them in a model that is right would make its tails too light.
        """
        fits = []
        for share in (NEGLIGIBLE_SHARE, outlier_share):
            held_out = _HeldOutRows(StageLoss(fixed, share), self.objective, self._fold_rows)
            scores = (self._base + self.from_trees)[:, held_out.rows]
            shifts = self.shifts
            for _ in range(_FINAL_SWEEPS):
                shifts, loss = held_out.fit_shifts(scores, shifts)
            fits.append((loss, shifts))
        self.shifts = min(fits, key=lambda fit: fit[0])[1]

    def _from_trees_after(self, trial: Trial) -> Array:
        from_trees = self.from_trees.copy()
        outputs = np.array(trial.stage_loss.moved_outputs)[:, None]
        for fold, added in zip(self._fold_rows, trial.added, strict=True):
            from_trees[outputs, fold.test] += added[:, fold.test]
        return from_trees

    def _start_fold(
        self,
        index: int,
        config: TrainConfig,
        forest: Forest,
        stage_loss: StageLoss,
        pool: ThreadPool,
    ) -> _FoldRun:
        train, test = self._folds.sets(index)
        own = list(stage_loss.outputs)
        trainer = Trainer(config, train, forest, pool, adapt=stage_loss.adapt)
        offset = self.from_trees.copy()
        offset[own] = self._by_fold[index][own]
        trainer.add_offset(offset[:, self._fold_rows[index].train] + self.shifts[:, None])
        return _FoldRun(trainer, self._fold_rows[index], test, own)

    def held_out_scores(self, stage_loss: StageLoss, added: list[Array]) -> Array:
        """Return the scores of the first folds' held-out rows with new trees, without shifts."""
        by_fold = []
        for fold, new in zip(self._fold_rows, added, strict=False):
            scores = self._base[:, fold.test] + self.from_trees[:, fold.test]
            scores[stage_loss.moved_outputs] += new[:, fold.test]
            by_fold.append(scores)
        return np.hstack(by_fold)


class _HeldOutRows:
    """The loss on the held-out rows of some folds."""

    def __init__(self, stage_loss: StageLoss, objective: BoundObjective, folds: list[Fold]) -> None:
        self.rows = np.concatenate([fold.test for fold in folds])
        self._loss = stage_loss.contaminate(objective).take(self.rows, with_values=True)
        weight = objective.loss.targets.weight
        self._weight = None if weight is None else weight[self.rows]
        self._search = ConstantSearch(self._loss, self._weight, objective.link, ThreadPool(1))
        self._others = [k for k in range(objective.num_outputs) if k not in stage_loss.outputs]

    def fit_shifts(self, scores: Array, start: Array) -> tuple[Array, float]:
        """Return shifts in which the outputs without new trees suit `scores`, and their loss."""
        shifts = start.copy()
        for output in self._others:
            shifts[output] += self._search.best_shift(scores + shifts[:, None], output)
        return shifts, self.mean_loss(scores, shifts)

    def mean_loss(self, scores: Array, shifts: Array) -> float:
        losses = _losses(self._loss, scores + shifts[:, None])
        return float(np.average(losses, weights=self._weight))


def _losses(loss: RowLoss, scores: Array) -> Array:
    try:
        return loss.values(np.ascontiguousarray(scores))
    except LossError:
        return np.full(scores.shape[1], np.inf)


class _Stopping:
    """Decides when a run's held-out loss is evaluated, and when the run ends."""

    def __init__(self, initial_loss: float, max_rounds: int) -> None:
        self._initial_loss = initial_loss
        self._max_rounds = max_rounds
        self._loss = initial_loss  # at the last clear improvement
        self._rounds = 0

    def record(self, rounds: int, loss: float) -> None:
        min_gain = min(_MIN_GAIN, _MIN_RELATIVE_GAIN * (self._initial_loss - self._loss))
        if loss < self._loss - min_gain:
            self._loss = loss
            self._rounds = rounds

    def rounds_to_next_check(self, done: int) -> int:
        """Return how many more rounds to train before the loss is evaluated, or 0 to stop."""
        if done >= self._rounds + min(max(self._rounds, _MIN_PATIENCE), PATIENCE):
            return 0
        count = min(max(1, round(_CHECK_GROWTH * done)), _MAX_ROUNDS_PER_CHECK)
        return min(count, self._max_rounds - done)
