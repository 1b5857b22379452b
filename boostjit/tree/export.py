"""Converting the state of a fully grown tree to a `Tree`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, kernel
from boostjit._jit.decorators import without_dispatch
from boostjit.data.binning.binned import BinnedData
from boostjit.tree.histogram.cells import Scale
from boostjit.tree.params import TreeParams
from boostjit.tree.records import NONE, SPLIT, Growth
from boostjit.tree.split.gain import node_value
from boostjit.tree.tree import LEAF, NODE, Tree


class BinEdges(NamedTuple):
    """What turns a split's bin into a threshold, for all features in the schema's order."""

    edges: Array  # (bins of all features,) float64: each bin's upper edge
    starts: Array  # (features + 1,) int64: where each feature's edges begin
    is_categorical: Array  # (features,) bool


class TreeExporter:
    """Converts the trees that are grown on one set of binned data."""

    def __init__(self, data: BinnedData) -> None:
        self._bin_edges = BinEdges(
            edges=np.concatenate([bins.edges for bins in data.bins]),
            starts=np.cumsum([0] + [len(bins.edges) for bins in data.bins]),
            is_categorical=np.array([feature.categorical for feature in data.schema.features]),
        )
        self._kernel: Callable[..., int] = _write_tree

    def export(self, growth: Growth, params: TreeParams, scale: Scale) -> tuple[Tree, Array]:
        """Return the tree in `growth`, and its SPLIT records in the order they were made."""
        num_nodes = int(growth.progress["num_nodes"][0])
        num_splits = num_nodes // 2
        nodes = np.zeros(num_nodes, NODE)
        splits = np.empty(num_splits, SPLIT)
        categories = np.empty(num_splits * growth.best_categories.shape[2], np.int32)
        num_categories = self._kernel(
            growth.nodes[0],
            growth.best_splits,
            growth.best_categories,
            self._bin_edges,
            params,
            scale,
            nodes,
            splits,
            categories,
        )
        if self._kernel is _write_tree:  # later calls have arguments of the same types
            self._kernel = without_dispatch(_write_tree)
        return Tree(nodes, categories[:num_categories].copy()), splits


@kernel
def _write_tree(
    growing_nodes: Array,
    best_splits: Array,
    best_categories: Array,
    bin_edges: BinEdges,
    params: TreeParams,
    scale: Scale,
    nodes: Array,
    splits: Array,
    categories: Array,
) -> int:
    """Fill `nodes`, `splits` and `categories`, and return how many categories were written.

    Quantized sums become floats, and bins become thresholds.
    """
    num_categories = 0
    for index in range(len(nodes)):
        grown = growing_nodes[index]
        node = nodes[index]
        node.count = grown.count
        node.hess = grown.hess * scale.hess_unit
        # Only a root can be below min_hess, since no split may make such a child.
        node.value = 0.0 if node.hess < params.min_hess else node_value(grown, params, scale)
        if grown.left == NONE:
            node.left = LEAF
            continue

        split = best_splits[grown.best_thread, index]
        splits[grown.left >> 1] = split
        node.left = grown.left
        node.feature = split.feature
        node.gain = split.gain
        node.missing_left = split.missing_left
        node.categorical = bin_edges.is_categorical[split.feature]
        first_edge = bin_edges.starts[split.feature]
        if node.categorical:
            node.threshold = bin_edges.starts[split.feature + 1] - first_edge
            node.first_category = num_categories
            node.num_categories = split.bin
            for position in range(split.bin):
                categories[num_categories] = best_categories[grown.best_thread, index, position]
                num_categories += 1
        else:
            node.threshold = bin_edges.edges[first_edge + split.bin]
    return num_categories
