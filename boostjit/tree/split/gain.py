"""The second-order objective: what a leaf is worth, and what a split gains."""

import math

from boostjit._jit import Record, helper, inline
from boostjit.tree.histogram.quantize import Scale
from boostjit.tree.params import TreeParams

# A gain this small beside the parent's score is rounding error.
_NOISE = 1e-14


@inline
def _shrink(grad: float, l1: float) -> float:
    return grad - min(max(grad, -l1), l1)


@inline
def newton_step(grad: float, hess: float, l1: float, node: Record) -> float:
    """Return the w that minimises Gw + ½Hw² + α|w| within the node's bounds. H includes λ."""
    return float(min(max(-_shrink(grad, l1) / hess if hess > 0 else 0.0, node.low), node.high))


@inline
def _score(grad: float, hess: float, l1: float, step: float) -> float:
    """Return twice the fall in that objective: G²/H without α and bounds."""
    return -step * (2 * (grad + math.copysign(l1, step)) + hess * step)


@inline
def node_value(node: Record, params: TreeParams, scale: Scale) -> float:
    hess = node.hess * scale.hess_unit + params.l2
    return newton_step(node.grad * scale.grad_unit, hess, params.l1, node)


@inline
def node_score(node: Record, params: TreeParams, scale: Scale) -> float:
    grad, hess = node.grad * scale.grad_unit, node.hess * scale.hess_unit + params.l2
    return _score(grad, hess, params.l1, node_value(node, params, scale))


@inline
def gain_to_beat(node: Record, params: TreeParams, scale: Scale) -> float:
    return max(params.min_gain, _NOISE * node_score(node, params, scale))


@helper
def offer(
    best: Record,
    node: Record,
    feature: int,
    direction: int,
    left_grad: int,
    left_hess: int,
    left_count: int,
    l2: float,
    params: TreeParams,
    scale: Scale,
) -> bool:
    """Make this split the `best` if it is allowed and better; the caller then says where it cuts.

    Of equal gains the lowest feature wins, and within a feature the first one offered.
    """
    hess, other_hess = left_hess * scale.hess_unit, (node.hess - left_hess) * scale.hess_unit
    if min(left_count, node.count - left_count) < params.min_rows:
        return False
    if min(hess, other_hess) < params.min_hess:
        return False
    grad, other_grad = left_grad * scale.grad_unit, (node.grad - left_grad) * scale.grad_unit
    hess, other_hess, l1 = hess + l2, other_hess + l2, params.l1
    step, other_step = (
        newton_step(grad, hess, l1, node),
        newton_step(other_grad, other_hess, l1, node),
    )
    if direction * (other_step - step) < 0:
        return False
    children = _score(grad, hess, l1, step) + _score(other_grad, other_hess, l1, other_step)
    gain = children - node_score(node, params, scale)
    if not (gain > best.gain or (gain == best.gain and feature < best.feature)):
        return False
    best.gain, best.feature = gain, feature
    best.left_grad, best.left_hess, best.left_count = left_grad, left_hess, left_count
    return True
