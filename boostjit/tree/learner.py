"""Growing one tree after another on the same data."""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np

from boostjit._jit import Array
from boostjit._jit.decorators import without_dispatch
from boostjit._parallel import ThreadPool
from boostjit._parallel.throttle import ThreadThrottle
from boostjit.data.binning.binned import BinnedData
from boostjit.params import Settings
from boostjit.sampling.features import FeatureSample
from boostjit.sampling.rows import RowSample
from boostjit.tree.export import Exporter
from boostjit.tree.grow import grow
from boostjit.tree.histogram.allreduce import Exchange
from boostjit.tree.histogram.quantize import QuantizedGradients
from boostjit.tree.records import NONE, TreeParams, make_tree_params
from boostjit.tree.scores import add_leaf_values, label_rows
from boostjit.tree.split.constraints import make_constraints
from boostjit.tree.tree import Tree
from boostjit.tree.workspace import Workspace

_WORK_PER_THREAD = 100_000  # cell updates in the root; less doesn't repay waking a thread
_ROWS_TO_SHARE = 40_000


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

    def _allocate(self, planes: int) -> Workspace:
        threads = self._throttle.threads
        return Workspace(self._data, self._settings, self.params, self._pool, threads, planes)

    def grow(
        self,
        gradients: QuantizedGradients,
        sample: RowSample,
        draw: FeatureSample,
        params: TreeParams,
    ) -> Tree:
        """Return a tree with Newton's leaf values, not yet shrunk by the learning rate."""
        planes = len(gradients.pairs)
        if (self._space.threads, self._space.planes) != (self._throttle.threads, planes):
            self._space = self._allocate(planes)
        space, data, shared = self._space, self._data, self._exchange
        space.want(draw.allowed)
        histogram_pool = space.histograms.histogram_pool
        with (
            shared.open(histogram_pool, draw.allowed, space.first_trial)
            if shared
            else nullcontext() as wire
        ):
            self._throttle.run(
                self._pool, self._grow or grow, space.growth, space.histograms, space.partition,
                data.by_column, data.by_row, gradients, sample.marks, draw, self.constraints,
                space.scratch, params, wire,
            )  # fmt: skip
        self._grow = self._grow or without_dispatch(grow)
        self._num_splits = int((space.growth.order[0] == NONE).argmax())
        return self._exporter.export(space.growth, self._num_splits, params, gradients.scale)

    def last_splits(self) -> tuple[Array, Array]:
        """Return the last tree's SPLITs in order, and their levels, for a `RowRouter`."""
        parents = self._space.growth.order[0, : self._num_splits]
        finders = self._space.growth.nodes[0]["finder"][parents]
        return self._space.growth.proposals[finders, parents], self._space.growth.categories[
            finders, parents
        ]

    def add_last_tree(self, nodes: Array, raw: Array) -> None:
        """Add the leaf values in `nodes` to the scores of the rows that the last tree grew on."""
        self._on_each_shard(add_leaf_values, nodes, raw)

    def leaf_of_each_row(self, nodes: Array) -> Array:
        """Return each row's leaf in the last tree, or `len(nodes)` if it was out of the bag."""
        leaves = np.full(len(self._space.partition.rows), len(nodes), np.uint32)
        self._on_each_shard(label_rows, nodes, leaves)
        return leaves

    def _on_each_shard(self, function: Callable[..., None], nodes: Array, out: Array) -> None:
        if len(out) >= _ROWS_TO_SHARE:
            self._pool.run(self._space.threads, function, self._space.partition, nodes, out)
        else:
            for shard in range(self._space.threads):
                function(shard, self._space.partition, nodes, out)
