"""From one output's gradients to a finished tree, and from that to new scores."""

from collections.abc import Iterable
from typing import NamedTuple

from boostjit._jit import Array, Team
from boostjit.boosting.steps import Stepper
from boostjit.boosting.tracked import TrackedSet
from boostjit.data.binned import BinnedData
from boostjit.data.storage import ByColumn
from boostjit.objectives.losses import Totals
from boostjit.params import Settings
from boostjit.sampling.features import FeatureDraw
from boostjit.sampling.rows import Bag
from boostjit.tree.constraints import restore_monotony
from boostjit.tree.fixed_point import Quantized, Quantizer
from boostjit.tree.grower import Grower
from boostjit.tree.scores import Follower
from boostjit.tree.tree import Tree


class Round(NamedTuple):
    """What the trees of one round share. Arrays have the shape (outputs, rows)."""

    raw: Array  # the scores that the derivatives were taken at
    grad: Array
    hess: Array
    totals: list[Totals]
    bag: Bag
    rate: float
    previous: list[Tree]  # the last round's trees, if there was one
    streamed: Quantized | None  # if set, it stands for `grad` and `hess`, which weren't written


class Fitter:
    """Works on one tree at a time, with the threads of `team`."""

    def __init__(self, data: BinnedData, settings: Settings, stepper: Stepper, team: Team) -> None:
        self._data, self._stepper, self._team = data, stepper, team
        self._grower = Grower(data, settings, team)
        self.quantizer, self.rules = Quantizer(data.by_row.num_rows, team), self._grower.rules
        self._followers: dict[int, Follower] = {}

    def fit(self, now: Round, output: int, features: FeatureDraw) -> Tree:
        grad, hess, totals = now.grad[output], now.hess[output], now.totals[output]
        curvature, rules = self._stepper.curvature(hess, totals), self.rules
        if curvature.unit is not None:
            rules = rules.in_units_of(curvature.unit)
        gradients = now.streamed or self.quantizer.quantize(
            grad, curvature.hess, (totals.abs_grad, curvature.total), now.bag, rules.least_hess
        )
        tree = self._grower.grow(gradients, now.bag, features, rules)
        self._stepper.set_leaves(
            tree, self._grower.leaf_of_each_row, curvature, (grad, hess), now.raw, output, now.bag,
            rules, now.rate, now.previous[output] if now.previous else None,
        )  # fmt: skip
        restore_monotony(tree, self._grower.constraints)
        tree.nodes["value"] *= now.rate
        return tree._replace(rate=now.rate)

    def add_to_scores(
        self, tree: Tree, output: int, bag: Bag, raw: Array, tracked: Iterable[TrackedSet]
    ) -> None:
        """Add the tree that was fitted last to the training scores `raw`, and to the others."""
        self._grower.add_last_tree(tree.nodes, raw[output])
        if bag.is_partial:
            self._follow(tree, self._data.by_column, raw[output], bag.marks)
        for each in tracked:
            self._follow(tree, each.binned, each.raw[output], None)

    def _follow(self, tree: Tree, rows: ByColumn, raw: Array, skip: Array | None) -> None:
        if id(rows) not in self._followers:
            self._followers[id(rows)] = Follower(rows, self._team.size)
        splits = self._grower.last_splits()
        self._followers[id(rows)].add_tree(tree.nodes, splits, raw, self._team, skip)
