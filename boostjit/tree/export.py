"""From the state of a grown tree to a finished one."""

import numpy as np

from boostjit._jit import Array, kernel
from boostjit.data.binning.binned import BinnedData
from boostjit.tree.grow import Growth
from boostjit.tree.histogram.quantize import Scale
from boostjit.tree.params import TreeParams
from boostjit.tree.records import NONE, SPLIT
from boostjit.tree.split.gain import node_value
from boostjit.tree.tree import LEAF, NODE, Tree


class Exporter:
    def __init__(self, data: BinnedData) -> None:
        self._edges = np.concatenate([bins.edges for bins in data.bins])
        self._edge_starts = np.cumsum([0] + [len(bins.edges) for bins in data.bins])
        self._categorical = np.array([feature.categorical for feature in data.schema.features])

    def export(
        self, growth: Growth, num_splits: int, params: TreeParams, scale: Scale
    ) -> tuple[Tree, Array]:
        nodes = np.zeros(2 * num_splits + 1, NODE)
        categories = np.empty(num_splits * growth.categories.shape[2], np.int32)
        splits = np.empty(num_splits, SPLIT)
        features = self._edges, self._edge_starts, self._categorical
        grown = growth.nodes[0], growth.proposals, growth.categories
        used = _export(*grown, *features, params, scale, nodes, categories, splits)
        return Tree(nodes, categories[:used].copy()), splits


@kernel
def _export(
    open_nodes: Array,
    proposals: Array,
    proposed_levels: Array,
    edges: Array,
    edge_starts: Array,
    categorical: Array,
    params: TreeParams,
    scale: Scale,
    nodes: Array,
    categories: Array,
    splits: Array,
) -> int:
    """Turn units into floats and bins into thresholds. Return the number of `categories` written."""
    used = 0
    for index in range(len(nodes)):
        grown, node = open_nodes[index], nodes[index]
        node.count, node.hess = grown.count, grown.hess * scale.hess_unit
        node.value = node_value(grown, params, scale)
        if node.hess < params.min_hess:  # only a root can be that light
            node.value = 0.0
        node.left = LEAF
        if grown.left == NONE:
            continue
        split = proposals[grown.finder, index]
        splits[grown.left // 2] = split
        node.left, node.feature, node.gain = grown.left, split.feature, split.gain
        node.categorical, node.missing_left = categorical[split.feature], split.missing_left
        if node.categorical:
            node.threshold = edge_starts[split.feature + 1] - edge_starts[split.feature]
            node.first_category, node.num_categories = used, split.bin
            for position in range(split.bin):
                categories[used] = proposed_levels[grown.finder, index, position]
                used += 1
        else:
            node.threshold = edges[edge_starts[split.feature] + split.bin]
    return used
