"""Exact TreeSHAP, for many rows at once.

On the path to a leaf, let z be the share of training rows that pass a feature's splits, and o be 1
if the explained row passes them. With f(t) = z + (o − z)·t, the leaf gives feature i

    value · ∫₀¹ (oᵢ − zᵢ)/fᵢ(t) · Πⱼ fⱼ(t) dt

The integrand is a polynomial, so a few Gauss–Legendre points give it exactly. One walk of the tree
carries the product down and the sum over leaves up. Each edge is credited with that sum, less what
the feature's previous edge on the path already claims for it.
"""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, inline, kernel, u64
from boostjit._parallel import ThreadPool
from boostjit.data.values import Values
from boostjit.forest.prediction.packed import PackedTrees, goes_right
from boostjit.forest.prediction.traversal import map_blocks

_ROWS = 64
_MAX_CELLS = 1 << 22  # in a walk's `products`
_LEAST_SHARE = 1e-100  # keeps f(t) from being 0 on a branch that no training row took

_EDGE = np.dtype(
    [("node", np.int64), ("column", np.int64), ("previous", np.int64), ("share", np.float64)]
)


class _Walk(NamedTuple):
    """The first axis is the depth. Depth 0 is the root, and stands for "no previous edge"."""

    edges: Array
    passes: Array  # (depths, rows): o
    products: Array  # (depths, points, rows)
    sums: Array
    latest: Array  # by column instead: the depth of its last edge on the path


@inline
def _descend(walk: _Walk, depth: int, packed: PackedTrees, block: Array, points: Array) -> None:
    """Fill in `depth`, whose node is already set."""
    edge, parent = walk.edges[depth], walk.edges[depth - 1].node
    edge.column = packed.steps[parent].column
    edge.previous, walk.latest[edge.column] = walk.latest[edge.column], depth
    before = walk.edges[edge.previous].share
    edge.share = max(before * packed.shares[edge.node], _LEAST_SHARE)
    passed, passes, values = walk.passes[edge.previous], walk.passes[depth], block[edge.column]
    is_right = edge.node != packed.steps[parent].left
    for row in range(u64(len(values))):
        follows = goes_right(packed.steps, packed.words, parent, values[row]) == is_right
        passes[row] = passed[row] * follows

    is_leaf = packed.steps[edge.node].left == edge.node
    value = packed.values[edge.node] if is_leaf else 0.0
    for q in range(len(points)):
        t = points[q]
        old = before + (1 - before) * t
        goes_on, drops_out = (edge.share + (1 - edge.share) * t) / old, edge.share * (1 - t) / old
        stays_out = edge.share / before
        source, product, total = (
            walk.products[depth - 1, q],
            walk.products[depth, q],
            walk.sums[depth, q],
        )
        for row in range(u64(len(values))):
            factor = goes_on if passes[row] else drops_out if passed[row] else stays_out
            product[row] = source[row] * factor
            total[row] = source[row] * factor * value


@inline
def _ascend(walk: _Walk, depth: int, points: Array, weights: Array, out: Array) -> None:
    edge = walk.edges[depth]
    walk.latest[edge.column] = edge.previous
    before, credit = walk.edges[edge.previous].share, out[edge.column]
    passed, passes = walk.passes[edge.previous], walk.passes[depth]
    for q in range(len(points)):
        t = points[q]
        claimed = (1 - before) / (before + (1 - before) * t)
        goes_on = weights[q] * ((1 - edge.share) / (edge.share + (1 - edge.share) * t) - claimed)
        drops_out = weights[q] * (-1 / (1 - t) - claimed)
        total, above = walk.sums[depth, q], walk.sums[depth - 1, q]
        for row in range(u64(len(credit))):
            credit[row] += total[row] * (goes_on if passes[row] else drops_out * passed[row])
            above[row] += total[row]


@kernel
def _explain(
    packed: PackedTrees,
    first: int,
    stop: int,
    block: Array,
    points: Array,
    weights: Array,
    walk: _Walk,
    out: Array,
) -> None:
    """Add to `out`, of shape (outputs, used features, rows)."""
    edges, steps = walk.edges, packed.steps
    for tree in range(first, stop):
        edges[0].node, depth = packed.roots[tree], 0
        while True:
            if steps[edges[depth].node].left != edges[depth].node:
                edges[depth + 1].node = steps[edges[depth].node].left
                depth += 1
            else:
                while depth > 0:
                    _ascend(walk, depth, points, weights, out[tree % len(out)])
                    if edges[depth].node == steps[edges[depth - 1].node].left:
                        break
                    depth -= 1
                if depth == 0:
                    break
                edges[depth].node += 1
            _descend(walk, depth, packed, block, points)


def explain(
    packed: PackedTrees, trees: range, num_outputs: int, values: Values, pool: ThreadPool
) -> Array:
    """Return contributions of shape (rows, outputs, used features)."""
    depth = int(packed.depths[trees.start : trees.stop].max(initial=0))
    num_points = min(depth, len(packed.features)) // 2 + 1
    max_rows = min(_ROWS, _MAX_CELLS // ((depth + 1) * num_points))
    if not max_rows:
        raise ValueError(
            f"A tree of depth {depth:,}, in a model that uses {len(packed.features):,} features, "
            "is too deep for pred_contrib. Train with a max_depth of at most 2,800."
        )
    points, weights = np.polynomial.legendre.leggauss(num_points)
    points, weights = (points + 1) / 2, weights / 2
    result = np.empty((values.num_rows, num_outputs, len(packed.features)))

    def visit(block: Array, start: int) -> None:
        rows = block.shape[1]
        shape = depth + 1, len(points), rows
        edges, latest = np.ones(depth + 1, _EDGE), np.zeros(len(block), np.int64)
        walk = _Walk(edges, np.ones(shape[::2]), np.ones(shape), np.zeros(shape), latest)
        out = np.zeros((num_outputs, *block.shape))
        _explain(packed, trees.start, trees.stop, block, points, weights, walk, out)
        result[start : start + rows] = out.transpose(2, 0, 1)

    map_blocks(packed, values, pool, visit, max_rows)
    return result


def expected_values(packed: PackedTrees, trees: range, num_outputs: int) -> Array:
    """Return each output's mean over the training rows, without the intercept."""
    return np.asarray(packed.means[trees.start : trees.stop].reshape(-1, num_outputs).sum(axis=0))
