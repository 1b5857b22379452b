"""Leaf values and split gains under the second-order objective.

A leaf whose rows have the sums G and H, and whose value is w, has the objective

    Gw + ½(H + λ)w² + α|w|

Its *leaf gain* is −2 times the minimum of that: G²/(H + λ) without α and bounds on w. The *gain* of
a split is the leaf gains of the children minus that of the parent.
"""

import math
from typing import NamedTuple

from boostjit._jit import Record, helper, inline
from boostjit.tree.histogram.cells import Scale, Sums
from boostjit.tree.params import TreeParams

_RELATIVE_NOISE = 1e-14  # a gain below this share of the parent's leaf gain is rounding error


class SplitContext(NamedTuple):
    """What all candidate splits of one node are judged by."""

    node: Sums  # the sums of the node's rows
    bounds: tuple[float, float]  # the lowest and the highest value that its children may have
    leaf_gain: float
    min_gain: float  # a split must gain more than this
    params: TreeParams
    scale: Scale


@inline
def _newton_step(grad: float, hess: float, l1: float, bounds: tuple[float, float]) -> float:
    """Return the w that minimises the objective within `bounds`. `hess` includes λ."""
    thresholded_grad = grad - min(max(grad, -l1), l1)
    step = -thresholded_grad / hess if hess > 0 else 0.0
    min_value, max_value = bounds
    return min(max(step, min_value), max_value)


@inline
def _leaf_gain(grad: float, hess: float, l1: float, step: float) -> float:
    """Return −2 times the objective at w = `step`. `hess` includes λ."""
    return -step * (2 * (grad + math.copysign(l1, step)) + hess * step)


@inline
def node_value(node: Record, params: TreeParams, scale: Scale) -> float:
    """Return the value that `node` has as a leaf."""
    grad = node.grad * scale.grad_unit
    hess = node.hess * scale.hess_unit + params.l2
    return _newton_step(grad, hess, params.l1, (node.min_value, node.max_value))


@inline
def make_split_context(node: Record, params: TreeParams, scale: Scale) -> SplitContext:
    """Return the context for splitting `node`, a GROWING_NODE."""
    bounds = (node.min_value, node.max_value)
    grad = node.grad * scale.grad_unit
    hess = node.hess * scale.hess_unit + params.l2
    leaf_gain = _leaf_gain(grad, hess, params.l1, _newton_step(grad, hess, params.l1, bounds))
    min_gain = max(params.min_gain, _RELATIVE_NOISE * leaf_gain)
    sums = Sums(node.grad, node.hess, node.count)
    return SplitContext(sums, bounds, leaf_gain, min_gain, params, scale)


@helper
def try_split(
    best: Record, context: SplitContext, feature: int, direction: int, left: Sums, l2: float
) -> bool:
    """Make the split with these `left` sums the `best` one, if it is allowed and better.

    Return whether it was; the caller must then set `best.bin` and `best.missing_left`. `direction`
    is the feature's monotone constraint, and `l2` the children's λ. Of equal gains the lowest
    feature wins, and within a feature the split that was tried first.
    """
    node = context.node
    params = context.params
    scale = context.scale
    if left.count < params.min_rows or node.count - left.count < params.min_rows:
        return False
    left_hess = left.hess * scale.hess_unit
    right_hess = (node.hess - left.hess) * scale.hess_unit
    if left_hess < params.min_hess or right_hess < params.min_hess:
        return False

    left_grad = left.grad * scale.grad_unit
    right_grad = (node.grad - left.grad) * scale.grad_unit
    left_step = _newton_step(left_grad, left_hess + l2, params.l1, context.bounds)
    right_step = _newton_step(right_grad, right_hess + l2, params.l1, context.bounds)
    if direction * (right_step - left_step) < 0:
        return False

    left_gain = _leaf_gain(left_grad, left_hess + l2, params.l1, left_step)
    right_gain = _leaf_gain(right_grad, right_hess + l2, params.l1, right_step)
    gain = left_gain + right_gain - context.leaf_gain
    is_better = gain > best.gain or (gain == best.gain and feature < best.feature)
    if is_better:
        best.gain = gain
        best.feature = feature
        best.left_grad = left.grad
        best.left_hess = left.hess
        best.left_count = left.count
    return is_better
