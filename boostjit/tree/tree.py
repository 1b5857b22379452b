"""A finished tree."""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array

LEAF = -1

# Node 0 is the root, and the k-th split made nodes 2k + 1 (left) and 2k + 2 (right).
NODE = np.dtype(
    [
        # A number goes left if it is at most the threshold. A category goes left if it is among
        # the node's levels; there the threshold is the number of levels that were known, and a
        # later one counts as missing.
        ("threshold", np.float64),
        ("value", np.float64),  # what a leaf adds to the raw score, learning rate included
        ("gain", np.float64),
        ("hess", np.float64),
        ("count", np.int64),
        ("feature", np.int32),
        ("left", np.int32),  # or LEAF
        ("first_category", np.int32),
        ("num_categories", np.int32),
        ("categorical", np.bool_),
        ("missing_left", np.bool_),
    ],
    align=True,
)


class Tree(NamedTuple):
    nodes: Array
    categories: Array  # int32; each categorical node has a run of them
    rate: float = 1.0  # the learning rate that its values include

    @property
    def num_leaves(self) -> int:
        return (len(self.nodes) + 1) // 2

    @classmethod
    def constant(cls) -> "Tree":
        nodes = np.zeros(1, NODE)
        nodes["left"] = LEAF
        return cls(nodes, np.empty(0, np.int32))

    def with_values(self, values: Array) -> "Tree":
        nodes = self.nodes.copy()
        nodes["value"] = values
        return self._replace(nodes=nodes)

    def shifted(self, amount: float) -> "Tree":
        return self.with_values(self.nodes["value"] + amount)

    def scaled(self, factor: float) -> "Tree":
        return self.with_values(self.nodes["value"] * factor)._replace(rate=self.rate * factor)

    def split_nodes(self) -> Array:
        """Return the nodes that were split, in that order."""
        return np.argsort(self.nodes["left"], kind="stable")[self.num_leaves :]

    def category_sets(self, nodes: Array) -> list[Array]:
        """Return the categories that each of `nodes` sends left."""
        runs = (
            self.nodes["first_category"][nodes].tolist(),
            self.nodes["num_categories"][nodes].tolist(),
        )
        return [self.categories[first : first + count] for first, count in zip(*runs, strict=True)]

    def leaf_numbers(self) -> Array:
        """Number the nodes as LightGBM numbers the leaves of this tree once it is exported.

        Split k makes leaf k + 1, and the other child keeps its parent's number.
        """
        numbers = [0] * len(self.nodes)
        mirrored = (self.nodes["categorical"] & self.nodes["missing_left"]).tolist()
        for k, parent in enumerate(self.split_nodes().tolist()):
            pair = numbers[parent], k + 1
            numbers[2 * k + 1 : 2 * k + 3] = pair[::-1] if mirrored[parent] else pair
        return np.array(numbers, np.int32)

    def leaf_nodes(self) -> Array:
        """Return the leaves in the order of their numbers."""
        leaves = np.flatnonzero(self.nodes["left"] == LEAF)
        return np.asarray(leaves[np.argsort(self.leaf_numbers()[leaves])])

    def mean_values(self) -> Array:
        """Return each node's mean of the leaves below it, weighted by their hessians."""
        values, hess = self.nodes["value"].tolist(), np.abs(self.nodes["hess"]).tolist()
        for k, parent in reversed(list(enumerate(self.split_nodes().tolist()))):
            left, right = 2 * k + 1, 2 * k + 2
            share = hess[left] / (hess[left] + hess[right]) if hess[left] else 0.0
            values[parent] = share * values[left] + (1 - share) * values[right]
        return np.array(values)
