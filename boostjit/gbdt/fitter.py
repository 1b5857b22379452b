"""From one output's gradients to a finished tree, and from that to new scores."""

from collections.abc import Iterable
from typing import NamedTuple

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.data.binning.binned import BinnedData
from boostjit.gbdt.leaf_values import Stepper
from boostjit.gbdt.scores import TrackedSet
from boostjit.objectives.losses import GradientSums
from boostjit.params import Settings
from boostjit.sampling.features import FeatureSample
from boostjit.sampling.rows import RowSample
from boostjit.tree.histogram.quantize import FloatGradients, QuantizedGradients, Quantizer
from boostjit.tree.learner import TreeGradients, TreeLearner
from boostjit.tree.split.constraints import enforce_monotonicity
from boostjit.tree.tree import Tree


class Round(NamedTuple):
    """What the trees of one round share. Arrays have the shape (outputs, rows)."""

    raw: Array  # the scores that the derivatives were taken at
    grad: Array
    hess: Array
    totals: list[GradientSums]
    sample: RowSample
    rate: float
    previous: list[Tree]  # the last round's trees, if there was one
    streamed: (
        QuantizedGradients | None
    )  # if set, it stands for `grad` and `hess`, which weren't written


class Fitter:
    """Works on one tree at a time, with the threads of `pool`."""

    def __init__(
        self, data: BinnedData, settings: Settings, stepper: Stepper, pool: ThreadPool
    ) -> None:
        self._data, self._stepper, self._pool = data, stepper, pool
        self._grower = TreeLearner(data, settings, pool)
        self.quantizer, self.params = Quantizer(data.by_row.num_rows, pool), self._grower.params

    def fit(self, now: Round, output: int, features: FeatureSample) -> Tree:
        grad, hess, totals = now.grad[output], now.hess[output], now.totals[output]
        curvature, params = self._stepper.curvature(hess, totals), self.params
        if curvature.unit is not None:
            params = params.in_units_of(curvature.unit)
        values = now.streamed or FloatGradients(
            grad, curvature.hess, totals.abs_grad, curvature.total
        )
        self._grown = self._grower.grow(TreeGradients(values, now.sample, curvature.unit), features)
        tree = self._grown.tree
        self._stepper.set_leaves(
            tree, lambda _: self._grown.leaf_of_row(), curvature, (grad, hess), now.raw, output, now.sample,
            params, now.rate, now.previous[output] if now.previous else None,
        )  # fmt: skip
        enforce_monotonicity(tree, self._grower.constraints)
        tree.nodes["value"] *= now.rate
        return tree._replace(rate=now.rate)

    def add_to_scores(
        self, tree: Tree, output: int, sample: RowSample, raw: Array, tracked: Iterable[TrackedSet]
    ) -> None:
        """Add the tree that was fitted last to the training scores `raw`, and to the others."""
        self._grown.add_to_training_scores(tree.nodes["value"], raw[output])
        for each in tracked:
            self._grown.add_to_scores(tree.nodes["value"], each.binned, each.raw[output])
