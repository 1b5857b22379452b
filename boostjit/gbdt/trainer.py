"""The boosting loop."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from boostjit._cached import cached_property
from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.binning.binned import binning_key
from boostjit.data.dataset import Dataset
from boostjit.encoding.training import prepare_columns, settings_for_columns
from boostjit.forest.forest import Forest
from boostjit.gbdt.fitter import Fitter, Round
from boostjit.gbdt.fused import FusedGradients
from boostjit.gbdt.leaf_values import Stepper
from boostjit.gbdt.scores import TrackedSet, current_scores
from boostjit.objectives.array_style import ArrayLoss
from boostjit.objectives.binding import find_start
from boostjit.objectives.bound import naming_the_round
from boostjit.objectives.links import Link
from boostjit.objectives.losses import GradientSums, RowLoss
from boostjit.params import Settings, change_settings
from boostjit.sampling.features import FeatureSampler
from boostjit.sampling.rows import RowSample, RowSampler
from boostjit.tree.histogram.quantize import QuantizedGradients
from boostjit.tree.tree import Tree

_FIXED = (
    "objective",
    "metric",
    "eval_at",
    "num_class",
    "num_threads",
    "categorical_encoding",
    "preset",
)
_SMALL_TREE = 4_000_000  # cell updates in its root


class Trainer:
    """Adds rounds to `forest`. Rows of weight 0 are left out from the start."""

    def __init__(
        self,
        config: TrainConfig,
        data: Dataset,
        init_forest: Forest | None = None,
        pool: ThreadPool | None = None,
    ) -> None:
        self.config, self.data, self.pool = (
            config,
            data,
            pool or ThreadPool(config.settings.thread_count),
        )
        targets = data._weighted_targets()
        intercept = init_forest.intercept if init_forest else None
        with self.pool:
            with naming_the_round(0):
                start = find_start(config, targets, intercept, self.pool)
            if init_forest is not None:
                require_same_outputs(init_forest, start.link, config)
            schema, encoder, table, self._binned = prepare_columns(
                config, data, start, init_forest, self.pool
            )
            name = str(getattr(config.objective, "__name__", "custom"))
            self.forest = Forest(schema, start.link, start.intercept, name, encoder=encoder)
            self.forest.uses_offset = targets.init_score is not None
            self.forest.trees += init_forest.trees if init_forest else []
            self._raw = current_scores(self.forest, table, targets.init_score, self.pool)
            self._tracked: dict[Dataset, TrackedSet] = {}
            self._loss = start.loss or ArrayLoss(
                config.objective, data, targets, self.scores_of(data)
            )
        self._character, self._targets, self._is_sound = start.character, data._targets, True
        self._configure(config.settings)

    def _configure(self, settings: Settings) -> None:
        """Settings that are refused leave the trainer as it was."""
        settings = settings_for_columns(settings, self.forest.encoder)
        rows = RowSampler(settings, self.data._weighted_targets())
        features = FeatureSampler(settings, self._binned.is_splittable)
        stepper = Stepper(self._loss, self._character, settings.leaf_step, self.pool)
        # The first has the whole team. Small trees are quicker with one thread and fitter each.
        fitters = [Fitter(self._binned, settings, stepper, self.pool)]
        lanes = min(self.pool.size, len(self._raw)) if self.pool.comm.size == 1 else 1
        if lanes > 1 and self._binned.num_updates * self.pool.size < _SMALL_TREE * lanes:
            for alone in (ThreadPool(1) for _ in range(lanes)):
                own = Stepper(self._loss, self._character, settings.leaf_step, alone)
                fitters.append(Fitter(self._binned, settings, own, alone))
        self._rows, self._features, self._stepper, self._fitters = rows, features, stepper, fitters
        self._stream = self._make_stream(settings)

    def _make_stream(self, settings: Settings) -> FusedGradients | None:
        needs_floats = settings.data_sample_strategy == "goss" or self._stepper.goes_in_turn(False)
        if needs_floats or len(self._raw) > 1 or not isinstance(self._loss, RowLoss):
            return None
        fitter = self._fitters[0]
        return FusedGradients(self._loss, fitter.quantizer, fitter.params.min_leaf_hess, self.pool)

    def reset(self, params: Mapping[str, Any]) -> None:
        """Change some of the engine's settings."""
        old = self.config.settings
        new = change_settings(old, params)
        if binning_key(new) != binning_key(old) or any(
            getattr(new, n) != getattr(old, n) for n in _FIXED
        ):
            raise ValueError(
                f"Binning, seeds, threads, the objective and the metrics can't change during "
                f"training, but {dict(params)} would. Go on with train(..., init_model=) instead."
            )
        if replace(new, learning_rate=old.learning_rate) != old:
            self._configure(new)
        self.config = replace(self.config, settings=new)

    def is_current(self, data: Dataset) -> bool:
        """Tell whether the next round can build on this trainer's scores."""
        return self._is_sound and data is self.data and data._targets is self._targets

    def scores_of(self, data: Dataset) -> Array:
        """Return the raw scores of all of a Dataset's rows, in an array that stays up to date."""
        if data is self.data and data.num_data() == self._raw.shape[1]:
            return self._raw
        if data not in self._tracked:
            self._tracked[data] = TrackedSet(data, self.forest, self._binned, self.pool)
            self._share_own_scores()
        return self._tracked[data].raw

    def _share_own_scores(self) -> None:
        """Tracked beside their weightless rows, the training rows would see their own labels."""
        if self.forest.encoder and self.data in self._tracked:
            self._tracked[self.data].raw[:, self.data._weighted_rows()] = self._raw

    def boost(self) -> None:
        """Add one round: a tree for each output."""
        self._is_sound = False  # until the round is whole
        with naming_the_round(self.forest.num_rounds + 1):
            now = self._streamed_round() or self._round_of_floats()
            in_turn = len(now.raw) == 1 or self._stepper.goes_in_turn(
                self._has_stand_in(now.totals)
            )
            trees = self._add_in_turn(now) if in_turn else self._add_together(now)
        self._share_own_scores()
        self.forest.trees += trees
        self._is_sound = True

    def _streamed_round(self) -> Round | None:
        if self._stream:
            unwritten = self._stream.unwritten
            sample = self._rows.draw(self.forest.num_rounds, unwritten, None, self.pool)
            if found := self._stream.run(self._raw, sample):
                return self._round(unwritten, unwritten, sample, *found)
            self._stream = None  # later rounds are likely to need the floats too
        return None

    def _round_of_floats(self) -> Round:
        totals, (grad, hess) = self._derivatives(range(len(self._raw))), self._floats
        telling_hess = None if self._has_stand_in(totals) else hess
        sample = self._rows.draw(self.forest.num_rounds, grad, telling_hess, self.pool)
        return self._round(grad, hess, sample, totals, None)

    def _round(
        self,
        grad: Array,
        hess: Array,
        sample: RowSample,
        totals: list[GradientSums],
        streamed: QuantizedGradients | None,
    ) -> Round:
        rate, previous = self.config.settings.learning_rate, self.forest.trees[-len(totals) :]
        return Round(self._raw, grad, hess, totals, sample, rate, previous, streamed)

    @cached_property
    def _floats(self) -> tuple[Array, Array]:
        return np.empty_like(self._raw), np.empty_like(self._raw)

    def _has_stand_in(self, totals: list[GradientSums]) -> bool:
        return any(self._stepper.needs_stand_in(each, self._raw.shape[1]) for each in totals)

    def _derivatives(self, outputs: range) -> list[GradientSums]:
        return self._loss.finite_derivatives(self._raw, *self._floats, outputs, self.pool)

    def _add_tree(self, fitter: Fitter, now: Round, output: int) -> Tree:
        tree = fitter.fit(now, output, self._features.draw(self.forest.num_rounds, output))
        fitter.add_to_scores(tree, output, now.sample, self._raw, self._tracked.values())
        return tree

    def _add_in_turn(self, now: Round) -> list[Tree]:
        """Each output's tree sees the scores that the previous one left."""
        trees = []
        for output in range(len(now.raw)):
            if output:
                [now.totals[output]] = self._derivatives(range(output, output + 1))
            trees.append(self._add_tree(self._fitters[0], now, output))
        return trees

    def _add_together(self, now: Round) -> list[Tree]:
        """All trees see the round's first scores, so that their order doesn't matter."""
        now, outputs = now._replace(raw=now.raw.copy()), range(len(now.raw))
        idle = self._fitters[1:]
        if not idle:
            return [self._add_tree(self._fitters[0], now, output) for output in outputs]

        def add(output: int) -> Tree:
            fitter = idle.pop()
            try:
                return self._add_tree(fitter, now, output)
            finally:
                idle.append(fitter)

        return self.pool.map(add, outputs)


def require_same_outputs(init_forest: Forest, link: Link, config: TrainConfig) -> None:
    # An identity link may only mean that a LightGBM-style function named none.
    is_open = (
        set(init_forest.link) == {"identity"} or getattr(config.objective, "link", None) is None
    )
    if len(link) != init_forest.num_outputs or not (is_open or link == init_forest.link):
        raise ValueError(
            f"The model to go on from has {init_forest.num_outputs} output(s) with the link "
            f"{init_forest.link[0]!r}, but this objective has {len(link)} with {link[0]!r}. Pass the "
            f"objective that it was trained with: {init_forest.objective_name}."
        )
