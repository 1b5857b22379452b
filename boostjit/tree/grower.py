"""The buffers that trees are grown in, and the way from them to a finished tree."""

import math
from collections.abc import Callable
from contextlib import nullcontext

import numpy as np

from boostjit._jit import Array, Team, aligned_zeros, kernel
from boostjit._jit.crowding import Crowding
from boostjit.data.binned import BinnedData
from boostjit.data.storage import TILE_COLUMNS
from boostjit.params import Settings
from boostjit.sampling.features import FeatureDraw
from boostjit.sampling.rows import Bag
from boostjit.tree import lookahead
from boostjit.tree.constraints import make_constraints
from boostjit.tree.exchange import Exchange
from boostjit.tree.fixed_point import CELL, Quantizer, Scale
from boostjit.tree.gain import node_value
from boostjit.tree.grow import Growth, grow
from boostjit.tree.partition import make_partition
from boostjit.tree.pool import MIN_SLOTS
from boostjit.tree.records import NONE, OPEN_NODE, SPLIT, Rules
from boostjit.tree.scores import add_leaf_values, label_rows
from boostjit.tree.split import Scratch
from boostjit.tree.sums import Histograms
from boostjit.tree.tree import LEAF, NODE, Tree

_DEFAULT_POOL_MEGABYTES = 1024
_WORK_PER_THREAD = 100_000  # cell updates in the root; less doesn't repay waking a thread
_ROWS_PER_THREAD = 20_000
_NEVER = 1 << 62


def make_rules(settings: Settings, num_rows: int) -> Rules:
    min_rows = min(max(1, settings.min_data_in_leaf), _NEVER // 4)
    max_depth = min(settings.max_depth, num_rows) if settings.max_depth > 0 else _NEVER
    return Rules(
        levelwise=settings.grow_policy == "levelwise",
        max_leaves=max(1, min(settings.num_leaves, 1 << min(max_depth, 62), num_rows // min_rows)),
        max_depth=max_depth,
        min_rows=min_rows,
        min_hess=settings.min_sum_hessian_in_leaf,
        min_gain=settings.min_gain_to_split,
        l1=settings.lambda_l1,
        l2=settings.lambda_l2,
        max_step=settings.max_delta_step if settings.max_delta_step > 0 else math.inf,
        max_cat_to_onehot=min(settings.max_cat_to_onehot, _NEVER),
        min_rows_per_group=min(settings.min_data_per_group, _NEVER),
        min_level_rows=max(1.0, settings.cat_smooth),
        cat_prior=settings.cat_smooth,
        cat_l2=settings.cat_l2,
    )


class Grower:
    """Grows one tree after another on the same data. It sees gradients, never the objective."""

    def __init__(self, data: BinnedData, settings: Settings, team: Team) -> None:
        self._data, self._settings, self._team = data, settings, team
        stored, num_rows = data.by_column, data.by_row.num_rows
        self.rules = make_rules(settings, team.peers.count(num_rows))
        self.constraints = make_constraints(settings, data.schema)
        self._exchange = Exchange(stored, team.peers) if team.peers.size > 1 else None
        self._looks_ahead = self._exchange is not None and lookahead.suits(self.rules)
        # Each node may have two trial children.
        self.max_nodes = (2 * self.rules.max_leaves - 1) * (3 if self._looks_ahead else 1)

        self._num_codes = int(stored.columns["num_codes"].sum())
        work = data.num_updates + 16 * self._num_codes
        threads = max(1, min(team.size, work // _WORK_PER_THREAD))
        # Waiting for other machines would look like crowding.
        self._crowding = Crowding(threads, adapts=self._exchange is None)

        most_levels = stored.features["num_bins"][stored.features["categorical"]].max(initial=1)
        self._max_levels = min(settings.max_cat_threshold, int(most_levels))
        self._quantizer = Quantizer(num_rows)
        self._allocate(planes=1)
        self._edges = np.concatenate([bins.edges for bins in data.bins])
        self._edge_starts = np.cumsum([0] + [len(bins.edges) for bins in data.bins])
        self._categorical = np.array([feature.categorical for feature in data.schema.features])
        self._allowed: Array | None = None

    def _allocate(self, planes: int) -> None:
        stored = self._data.by_column
        self._threads = threads = self._crowding.threads
        self._partition = make_partition(stored, threads, self.max_nodes)
        num_cells = int(stored.columns["first_cell"][-1])
        megabytes = self._settings.histogram_pool_size
        cap = (megabytes if megabytes > 0 else _DEFAULT_POOL_MEGABYTES) * 2**20
        # The number of slots decides which nodes are summed, so all machines need the same.
        room = min(self._team.peers.gather(int(cap / CELL.itemsize / planes / num_cells)))
        has_trials = self._looks_ahead and room >= 2 * self.rules.max_leaves
        self._first_trial = self.max_nodes // 3 if has_trials else NONE
        slots = max(MIN_SLOTS, min(self.rules.max_leaves * (1 + has_trials), room))
        min_rows_to_shard = self._min_rows_to_shard()
        self._histograms = Histograms(
            aligned_zeros((slots, planes, num_cells), CELL),
            aligned_zeros(
                (2, threads if min_rows_to_shard < _NEVER else 0, planes, num_cells), CELL
            ),
            self._share_columns(),
            min_rows_to_shard,
            np.ones(len(stored.columns) - 1, np.bool_),
            self._team.signals,
        )
        # The padding keeps one thread's entries off the cache lines of the next thread's.
        self._growth = Growth(
            aligned_zeros((threads, self.max_nodes), OPEN_NODE),
            aligned_zeros((threads, self.max_nodes), SPLIT),
            np.zeros((threads, self.max_nodes, self._max_levels), np.int32),
            np.zeros((threads, self.rules.max_leaves + 8), np.int64),
            np.zeros((threads, slots), np.int64),
            np.zeros((threads, self.rules.max_leaves + 8), np.int64),
        )
        most_bins = int(stored.features["num_bins"].max()) // 8 * 8 + 16
        self._scratch = Scratch(
            aligned_zeros((threads, planes, most_bins), CELL),
            np.zeros((threads, 2, self._max_levels), np.int64),
            np.zeros((threads, 2, self._max_levels)),
            aligned_zeros((threads, 4, most_bins), np.int64),
            np.zeros((threads, len(stored.features) + 64), np.bool_),
        )
        self._allowed = None

    def _share_columns(self) -> Array:
        """Cut the columns into one range per thread, each about as slow to sum and search."""
        stored = self._data.by_column
        cost = stored.columns["num_codes"][:-1] + 8 * np.diff(stored.columns["first_feature"])
        cost[: len(stored.narrow) + len(stored.wide)] += 128
        middles = np.cumsum(cost) - cost / 2
        return np.searchsorted(middles, np.linspace(0, cost.sum(), self._threads + 1))

    def _min_rows_to_shard(self) -> int:
        """Dividing a node by shard reads each row once, but costs each thread a whole histogram."""
        rows = self._data.by_row
        has_tile_each = rows.num_narrow >= 2 * TILE_COLUMNS * self._threads
        if self._threads == 1 or (has_tile_each and not len(rows.row_cells)):
            return _NEVER
        return 8 * self._threads * self._num_codes * rows.num_rows // max(1, self._data.num_updates)

    def grow(
        self,
        grad: Array,
        hess: Array,
        sizes: tuple[float, float],
        bag: Bag,
        draw: FeatureDraw,
        rules: Rules,
    ) -> Tree:
        """Return a tree with Newton's leaf values, not yet shrunk by the learning rate.

        `sizes` holds Σ|grad| and Σ|hess|.
        """
        least_hess = rules.min_hess + rules.l2
        gradients = self._quantizer.quantize(grad, hess, sizes, bag, least_hess, self._team)
        planes = self._histograms.pool.shape[1]
        if len(gradients.pairs) != planes or self._crowding.threads != self._threads:
            self._allocate(len(gradients.pairs))
        stored, allowed = self._data.by_column, draw.allowed
        if allowed is not self._allowed:
            self._allowed = allowed
            self._histograms.wanted[:] = np.logical_or.reduceat(
                allowed[stored.features["index"]], stored.columns["first_feature"][:-1]
            )
        shared, pool = self._exchange, self._histograms.pool
        with shared.open(pool, allowed, self._first_trial) if shared else nullcontext() as wire:
            self._crowding.run(
                self._team, grow, self._growth, self._histograms, self._partition, stored,
                self._data.by_row, gradients, bag.marks, draw, self.constraints, self._scratch,
                rules, wire,
            )  # fmt: skip
        return self._finish(rules, gradients.scale)

    def _finish(self, rules: Rules, scale: Scale) -> Tree:
        self._num_splits = int((self._growth.order[0] == NONE).argmax())
        nodes = np.zeros(2 * self._num_splits + 1, NODE)
        levels = np.empty(self._num_splits * self._max_levels, np.int32)
        used = _export(
            self._growth,
            self._edges,
            self._edge_starts,
            self._categorical,
            rules,
            scale,
            nodes,
            levels,
        )
        return Tree(nodes, levels[:used].copy())

    def last_splits(self) -> tuple[Array, Array]:
        """Return the last tree's SPLITs in order, and their levels, for a `Follower`."""
        parents = self._growth.order[0, : self._num_splits]
        finders = self._growth.nodes[0]["finder"][parents]
        return self._growth.proposals[finders, parents], self._growth.levels[finders, parents]

    def add_last_tree(self, nodes: Array, raw: Array) -> None:
        """Add the leaf values in `nodes` to the scores of the rows that the last tree grew on."""
        self._on_each_shard(add_leaf_values, nodes, raw)

    def leaf_of_each_row(self, nodes: Array) -> Array:
        """Return each row's leaf in the last tree, or `len(nodes)` if it was out of the bag."""
        leaves = np.full(len(self._partition.rows), len(nodes), np.uint32)
        self._on_each_shard(label_rows, nodes, leaves)
        return leaves

    def _on_each_shard(self, function: Callable[..., None], nodes: Array, out: Array) -> None:
        if len(out) >= 2 * _ROWS_PER_THREAD:
            self._team.run(self._threads, function, self._partition, nodes, out)
        else:
            for shard in range(self._threads):
                function(shard, self._partition, nodes, out)


@kernel
def _export(
    growth: Growth,
    edges: Array,
    edge_starts: Array,
    categorical: Array,
    rules: Rules,
    scale: Scale,
    nodes: Array,
    levels: Array,
) -> int:
    """Turn units into floats and bins into thresholds. Return the number of `levels` written."""
    used = 0
    for index in range(len(nodes)):
        grown, node = growth.nodes[0, index], nodes[index]
        node.count, node.hess = grown.count, grown.hess * scale.hess_unit
        node.value = node_value(grown, rules, scale)
        if node.hess < rules.min_hess:  # only a root can be that light
            node.value = 0.0
        node.left = LEAF
        if grown.left == NONE:
            continue
        split = growth.proposals[grown.finder, index]
        node.left, node.feature, node.gain = grown.left, split.feature, split.gain
        node.categorical, node.missing_left = categorical[split.feature], split.missing_left
        if node.categorical:
            node.threshold = edge_starts[split.feature + 1] - edge_starts[split.feature]
            node.first_level, node.num_levels = used, split.bin
            for position in range(split.bin):
                levels[used] = growth.levels[grown.finder, index, position]
                used += 1
        else:
            node.threshold = edges[edge_starts[split.feature] + split.bin]
    return used
