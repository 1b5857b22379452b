"""The sum of trees with linear leaves, for which ONNX has no operator.

A TreeEnsemble finds each row's leaf in each tree. That leaf's number then selects a row from tables
of terms, where a term is a column and its coefficient.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import onnx

from boostjit._jit import Array
from boostjit.formats.onnx.columns import Columns
from boostjit.formats.onnx.graph import Graph, Tensor
from boostjit.formats.onnx.trees import TreeEnsembles
from boostjit.tree.tree import LEAF, Tree

# The intermediate tensors hold a value for each row, tree and term, so they take a few trees each.
_TREES_PER_BATCH = 32


class _Terms(NamedTuple):
    """The leaves of some trees. Each has its constant, its other terms, and zeros as padding."""

    operands: Array  # (leaves, terms) int32: positions in the matrix, whose column 0 holds ones
    coefficients: Array  # (leaves, terms) float64
    plain_values: Array  # (leaves,) float64: what a leaf adds if one of its columns isn't finite


class LinearTrees:
    """Adds the nodes for a forest's trees with linear leaves."""

    def __init__(
        self, graph: Graph, columns: Columns, ensembles: TreeEnsembles, trees: Sequence[Tree]
    ) -> None:
        self._graph = graph
        self._ensembles = ensembles
        self._used = np.unique(
            np.concatenate([each.linear.features for each in trees if each.linear])
        )
        operands = [columns[column] for column in self._used.tolist()]
        ones = graph.op("Expand", 1.0, graph.op("Shape", operands[0]))
        matrix = graph.stack([ones, *operands])
        # With infinities as NaN, a leaf's sum shows whether all its columns were finite.
        self._matrix = graph.finite_or_nan(matrix)

    def add_to(self, scores: Tensor, trees: Sequence[Tree]) -> Tensor:
        """Return `scores`, of shape (rows, 1), plus the values of one output's linear trees."""
        for start in range(0, len(trees), _TREES_PER_BATCH):
            batch = trees[start : start + _TREES_PER_BATCH]
            scores = self._graph.op("Add", scores, self._sum(batch))
        return scores

    def _sum(self, trees: Sequence[Tree]) -> Tensor:
        graph = self._graph
        terms = self._tabulate(trees)
        leaves = self._ensembles.sums(_with_leaf_numbers(trees), range(len(trees)), len(trees))
        leaves = graph.op("Cast", leaves, to=onnx.TensorProto.INT64)  # (rows, trees)

        operands = graph.op("Flatten", graph.op("Gather", terms.operands, leaves), axis=1)
        values = graph.op("GatherElements", self._matrix, operands, axis=1)
        coefficients = graph.op("Gather", terms.coefficients, leaves)  # (rows, trees, terms)
        values = graph.op("Reshape", values, graph.op("Shape", coefficients))
        linear = graph.op("ReduceSum", graph.op("Mul", values, coefficients), [2], keepdims=0)

        plain = graph.op("Gather", terms.plain_values, leaves)
        by_tree = graph.op("Where", graph.op("IsNaN", linear), plain, linear)
        return graph.op("ReduceSum", by_tree, [1], keepdims=1)

    def _tabulate(self, trees: Sequence[Tree]) -> _Terms:
        """Return the terms of all leaves, in the order of the trees and of their nodes."""
        width = 1 + max(int(np.diff(tree.linear.starts).max()) for tree in trees if tree.linear)
        tables = [self._tabulate_tree(tree, width) for tree in trees]
        return _Terms(*map(np.concatenate, zip(*tables, strict=True)))

    def _tabulate_tree(self, tree: Tree, width: int) -> _Terms:
        linear = tree.linear
        assert linear is not None
        num_nodes = len(tree.nodes)
        nodes = np.repeat(np.arange(num_nodes), np.diff(linear.starts))  # of each term
        slots = 1 + np.arange(len(nodes)) - linear.starts[nodes]

        operands = np.zeros((num_nodes, width), np.int32)
        operands[nodes, slots] = 1 + self._used.searchsorted(linear.features)
        coefficients = np.zeros((num_nodes, width))
        coefficients[:, 0] = linear.constants
        coefficients[nodes, slots] = linear.coefficients
        is_leaf = tree.nodes["left"] == LEAF
        return _Terms(operands[is_leaf], coefficients[is_leaf], tree.nodes["value"][is_leaf])


def without_empty_models(tree: Tree) -> Tree:
    """Return a tree with constant leaves if no leaf's linear model has a term."""
    if tree.linear is None or len(tree.linear.features):
        return tree
    return tree.with_values(tree.linear.constants)._replace(linear=None)


def _with_leaf_numbers(trees: Sequence[Tree]) -> list[Tree]:
    """Return trees whose leaves' values count through all their leaves, from 0."""
    numbered = []
    num_earlier = 0
    for tree in trees:
        numbered.append(tree.with_values(num_earlier + np.cumsum(tree.nodes["left"] == LEAF) - 1))
        num_earlier += tree.num_leaves
    return numbered
