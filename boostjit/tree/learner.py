"""Growing one tree after another on the same data."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

from boostjit._cached import cached_property
from boostjit._jit.decorators import without_dispatch
from boostjit._parallel import ThreadPool
from boostjit._parallel.throttle import ThreadThrottle
from boostjit.data.binning.binned import BinnedData
from boostjit.params import Settings
from boostjit.sampling.features import FeatureSample
from boostjit.sampling.rows import RowSample
from boostjit.tree.export import Exporter
from boostjit.tree.grow import grow
from boostjit.tree.grown import GrownTree
from boostjit.tree.histogram.allreduce import Exchange
from boostjit.tree.histogram.quantize import FloatGradients, QuantizedGradients, Quantizer
from boostjit.tree.params import make_tree_params
from boostjit.tree.records import NONE
from boostjit.tree.routing import RowRouter
from boostjit.tree.split.constraints import make_constraints
from boostjit.tree.workspace import Workspace

_WORK_PER_THREAD = 100_000  # cell updates in the root; less doesn't repay waking a thread


@dataclass(slots=True)
class TreeGradients:
    """The gradients that one tree is grown on."""

    values: FloatGradients | QuantizedGradients
    sample: RowSample  # the rows that count
    hess_unit: float | None  # if set, λ and the other limits on hessians are multiples of this


class TreeLearner:
    """It sees gradients, never the objective."""

    def __init__(self, data: BinnedData, settings: Settings, pool: ThreadPool) -> None:
        self._data, self._settings, self._pool = data, settings, pool
        self.params = make_tree_params(settings, pool.comm.total_rows(data.by_row.num_rows))
        self.constraints = make_constraints(settings, data.schema)
        self._exporter = Exporter(data)
        self._exchange = Exchange(data.by_column, pool.comm) if pool.comm.size > 1 else None
        threads = min(pool.size, (data.num_updates + 16 * data.num_codes) // _WORK_PER_THREAD)
        # Waiting for other machines would look like crowding.
        self._throttle = ThreadThrottle(max(1, threads), adapts=self._exchange is None)
        self._space = self._allocate(planes=1)
        self._grow: Callable[..., None] | None = None
        self._router = RowRouter(pool)
        self._last_tree: GrownTree | None = None

    def _allocate(self, planes: int) -> Workspace:
        threads = self._throttle.threads
        return Workspace(self._data, self._settings, self.params, self._pool, threads, planes)

    @cached_property
    def _quantizer(self) -> Quantizer:
        return Quantizer(self._data.by_row.num_rows, self._pool)

    def grow(self, gradients: TreeGradients, features: FeatureSample) -> GrownTree:
        """Return a tree with Newton's leaf values, not yet shrunk by the learning rate."""
        params = self.params.in_units_of(gradients.hess_unit)
        sample, quantized = gradients.sample, gradients.values
        if isinstance(quantized, FloatGradients):
            quantized = self._quantizer.quantize(quantized, sample, params.min_leaf_hess)
        if self._last_tree is not None:
            self._last_tree.release_partition()
        planes = len(quantized.pairs)
        if (self._space.threads, self._space.planes) != (self._throttle.threads, planes):
            self._space = self._allocate(planes)
        space, data, shared = self._space, self._data, self._exchange
        space.want(features.allowed)
        histogram_pool = space.histograms.histogram_pool
        with (
            shared.open(histogram_pool, features.allowed, space.first_trial)
            if shared
            else nullcontext() as wire
        ):
            self._throttle.run(
                self._pool, self._grow or grow, space.growth, space.histograms, space.partition,
                data.by_column, data.by_row, quantized, sample.marks, features, self.constraints,
                space.scratch, params, wire,
            )  # fmt: skip
        self._grow = self._grow or without_dispatch(grow)
        num_splits = int((space.growth.order[0] == NONE).argmax())
        tree, splits = self._exporter.export(space.growth, num_splits, params, quantized.scale)
        self._last_tree = GrownTree(
            tree, splits, data.by_column, sample, space.partition, self._router
        )
        return self._last_tree
