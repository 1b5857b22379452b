"""The boosting loop."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from boostjit._jit import Array, Team
from boostjit.boosting.encoding import prepare_columns, settings_for_columns
from boostjit.boosting.recipe import Recipe
from boostjit.boosting.start import find_start
from boostjit.boosting.steps import Stepper
from boostjit.boosting.tracked import TrackedSet, current_scores
from boostjit.data.binned import binning_key
from boostjit.data.dataset import Dataset
from boostjit.forest.forest import Forest
from boostjit.objectives.array_style import ArrayLoss
from boostjit.objectives.bound import naming_the_round
from boostjit.objectives.links import Link
from boostjit.objectives.losses import Totals
from boostjit.params import Settings, change_settings
from boostjit.sampling.features import FeatureSampler
from boostjit.sampling.rows import Bag, RowSampler
from boostjit.tree.constraints import restore_monotony
from boostjit.tree.grower import Grower
from boostjit.tree.scores import Follower
from boostjit.tree.tree import Tree

_FIXED = ("objective", "metric", "eval_at", "num_class", "num_threads")


class Trainer:
    """Adds rounds to `forest`. Rows of weight 0 are left out from the start."""

    def __init__(
        self, recipe: Recipe, data: Dataset, earlier: Forest | None = None, team: Team | None = None
    ) -> None:
        self.recipe, self.data, self.team = recipe, data, team or Team(recipe.settings.thread_count)
        targets = data._weighted_targets()
        intercept = earlier.intercept if earlier else None
        with self.team:
            with naming_the_round(0):
                start = find_start(recipe, targets, intercept, self.team)
            if earlier is not None:
                require_same_outputs(earlier, start.link, recipe)
            schema, encoder, table, self._binned = prepare_columns(
                recipe, data, start, earlier, self.team
            )
            name = str(getattr(recipe.objective, "__name__", "custom"))
            self.forest = Forest(schema, start.link, start.intercept, name, encoder=encoder)
            self.forest.uses_offset = targets.init_score is not None
            self.forest.trees += earlier.trees if earlier else []
            self._raw = current_scores(self.forest, table, targets.init_score, self.team)
            self._tracked: dict[Dataset, TrackedSet] = {}
            self._loss = start.loss or ArrayLoss(
                recipe.objective, data, targets, self.scores_of(data)
            )
        self._grad, self._hess = np.empty_like(self._raw), np.empty_like(self._raw)
        self._character, self._targets, self._is_sound = start.character, data._targets, True
        self._out_of_bag: Follower | None = None
        self._configure(recipe.settings)

    def _configure(self, settings: Settings) -> None:
        settings = settings_for_columns(settings, self.forest.encoder)
        self._grower = Grower(self._binned, settings, self.team)
        self._rows = RowSampler(settings, self._raw.shape[1])
        self._features = FeatureSampler(settings, self._binned)
        self._stepper = Stepper(self._loss, self._character, settings.leaf_step, self.team)

    def reset(self, params: Mapping[str, Any]) -> None:
        """Change some of the engine's settings."""
        old = self.recipe.settings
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
        self.recipe = replace(self.recipe, settings=new)

    def is_current(self, data: Dataset) -> bool:
        """Tell whether the next round can build on this trainer's scores."""
        return self._is_sound and data is self.data and data._targets is self._targets

    def scores_of(self, data: Dataset) -> Array:
        """Return the raw scores of all of a Dataset's rows, in an array that stays up to date."""
        if data is self.data and data.num_data() == self._raw.shape[1]:
            return self._raw
        if data not in self._tracked:
            self._tracked[data] = TrackedSet(data, self.forest, self._binned, self.team)
        return self._tracked[data].raw

    def boost(self) -> None:
        """Add one round: a tree for each output."""
        iteration, outputs = self.forest.num_rounds, range(self.forest.num_outputs)
        self._is_sound = False  # until the round is whole
        with naming_the_round(iteration + 1):
            totals = self._derivatives(outputs)
            stand_in = any(
                self._stepper.needs_stand_in(each, self._raw.shape[1]) for each in totals
            )
            bag = self._rows.draw(
                iteration, self._grad, None if stand_in else self._hess, self.team
            )
            trees = []
            for output in outputs:
                if output and self._stepper.goes_in_turn(stand_in):
                    [totals[output]] = self._derivatives(outputs[output : output + 1])
                trees.append(self._fit_tree(iteration, output, totals[output], bag))
                self._update_scores(trees[-1], output, bag)
        self.forest.trees += trees
        self._is_sound = True

    def _derivatives(self, outputs: range) -> list[Totals]:
        return self._loss.finite_derivatives(self._raw, self._grad, self._hess, outputs, self.team)

    def _fit_tree(self, iteration: int, output: int, totals: Totals, bag: Bag) -> Tree:
        grad, hess, rules = self._grad[output], self._hess[output], self._grower.rules
        curvature = self._stepper.curvature(hess, totals)
        if curvature.unit is not None:
            rules = rules.in_units_of(curvature.unit)
        features = self._features.draw(iteration, output)
        tree = self._grower.grow(
            grad, curvature.hess, (totals.abs_grad, curvature.total), bag, features, rules
        )
        rate = self.recipe.settings.learning_rate
        previous = self.forest.trees[output - len(self._raw)] if iteration else None
        self._stepper.set_leaves(
            tree, self._grower.leaf_of_each_row, curvature, (grad, hess), self._raw, output, bag,
            rules, rate, previous,
        )  # fmt: skip
        restore_monotony(tree, self._grower.constraints)
        tree.nodes["value"] *= rate
        return tree._replace(rate=rate)

    def _update_scores(self, tree: Tree, output: int, bag: Bag) -> None:
        self._grower.add_last_tree(tree.nodes, self._raw[output])
        if not (bag.is_partial or self._tracked):
            return
        splits = self._grower.last_splits()
        if bag.is_partial:
            self._out_of_bag = self._out_of_bag or Follower(self._binned.by_column, self.team.size)
            self._out_of_bag.add_tree(tree.nodes, splits, self._raw[output], self.team, bag.marks)
        for tracked in self._tracked.values():
            tracked.follower.add_tree(tree.nodes, splits, tracked.raw[output], self.team)


def require_same_outputs(earlier: Forest, link: Link, recipe: Recipe) -> None:
    # An identity link may only mean that a LightGBM-style function named none.
    is_open = set(earlier.link) == {"identity"} or getattr(recipe.objective, "link", None) is None
    if len(link) != earlier.num_outputs or not (is_open or link == earlier.link):
        raise ValueError(
            f"The model to go on from has {earlier.num_outputs} output(s) with the link "
            f"{earlier.link[0]!r}, but this objective has {len(link)} with {link[0]!r}. Pass the "
            f"objective that it was trained with: {earlier.objective_name}."
        )
